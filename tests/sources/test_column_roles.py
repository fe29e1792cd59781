"""Test the detection of a table's label, split and group columns."""

from pathlib import Path

import pytest

from pixelproof.errors import InputError
from pixelproof.sources.collection import Item
from pixelproof.sources.columns import detect_column_roles
from pixelproof.sources.settings import Columns
from pixelproof.sources.tables import Row, Table

PATIENT_TABLE = ["label,patient", "x,p1", "y,p1", "x,p2", "y,p3"]


def parse_items(lines, **column_settings):
    """Return the items, with empty names, of a table whose header and rows are the comma-separated `lines`."""
    header, *body = lines
    rows = [Row(line_number, line.split(",")) for line_number, line in enumerate(body, start=2)]
    table = Table(Path("labels.csv"), header.split(","), lambda: iter(rows))
    roles = detect_column_roles(table, rows, [], Columns(**column_settings))
    return [roles.parse_item("", row) for row in rows]


def test_undeclared_group_column_is_rejected():
    with pytest.raises(InputError, match="group: patient"):
        parse_items(PATIENT_TABLE)


def test_group_column_can_be_declared_or_disabled():
    assert [item.group for item in parse_items(PATIENT_TABLE, group="patient")] == ["p1", "p1", "p2", "p3"]
    assert {item.group for item in parse_items(PATIENT_TABLE, group="none")} == {None}


def test_column_that_duplicates_labels_is_not_a_group():
    items = parse_items(["label,plant", "x,elm", "y,oak", "x,elm"])
    assert {item.group for item in items} == {None}


def test_one_hot_column_named_train_is_a_class():
    assert parse_items(["bus,train", "1,0", "0,1"]) == [Item("", "bus"), Item("", "train")]


def test_is_train_column_next_to_one_hot_columns_is_the_split():
    items = parse_items(["bus,car,is_train", "1,0,1", "0,1,0"])
    assert items == [Item("", "bus", "train"), Item("", "car", "test")]
