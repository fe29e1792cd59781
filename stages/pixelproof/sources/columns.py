"""Detect which columns of a table contain the label, the split and the group, and parse their cells."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from pixelproof.errors import InputError
from pixelproof.sources.collection import Item, format_names
from pixelproof.sources.settings import Columns, is_column_disabled
from pixelproof.sources.split_names import find_split_in_name, parse_split_name, split_into_words
from pixelproof.sources.tables import Row, Table

Role = Literal["file", "label", "split", "group"]

# Each role has tiers of simplified column names, in order of priority. Two matches in one tier are ambiguous.
KNOWN_COLUMN_NAMES: dict[Role, tuple[tuple[str, ...], ...]] = {
    "file": (
        ("file", "filename", "path", "filepath", "imagepath", "imagefile", "imagename", "fname"),
        ("image", "img", "photo", "picture"),
        ("imageid", "imgid", "id"),
        ("name",),
    ),
    "label": (
        ("label", "labels", "class", "classname"),
        ("category", "target", "breed", "species"),
        ("labelname", "choice", "diagnosis", "dx", "tag", "tags", "finelabel", "groundtruth"),
        ("classid", "labelid", "categoryid"),
    ),
    "split": (("split", "subset", "set", "partition", "usage"),),
    "group": (),
}
GROUP_COLUMN_PATTERN = re.compile(
    r"(patient|subject|lesion|case|study|person|participant|object|specimen|slide|video|individual|animal|writer"
    r"|user|group|sequence|seq|burst|session|scene|plant)(id|uid|no|nr|num|number|name|code)?|pid"
)
BOOLEAN_BY_TEXT = {
    "true": True,
    "1": True,
    "1.0": True,
    "yes": True,
    "false": False,
    "0": False,
    "0.0": False,
    "no": False,
}
FLAG_STOP_WORDS = ("is", "in", "for", "image", "img")  # These may surround a split's name, as in is_training_image.
MAX_SPLIT_VALUE_COUNT = 6  # A column with more distinct values is not inferred to be the split column.
MIN_ID_VALUE_COUNT = 10  # A column such as store_id needs this many distinct values to count as a group column.
MAX_LISTED_COLUMN_COUNT = 12


@dataclass(frozen=True)
class ColumnRoles:
    """The indices of the columns of `table` that contain the label, the split and the group.

    Attributes:
        label_columns: One index, several if the labels are one-hot encoded, or none if the table has no labels.
        split_if_true: If `split_column` is a boolean column such as is_test, the split that a true value selects.
    """

    table: Table
    label_columns: list[int]
    split_column: int | None
    split_if_true: str | None
    group_column: int | None

    def parse_item(self, name: str, row: Row) -> Item:
        """Return the item that `row` describes. Its label is empty if the table has no labels."""
        return Item(name, self._parse_label(row), self._parse_split(row), self._parse_group(row))

    def describe_column(self, column: int | None) -> str:
        """Return a phrase that names `column` and the table, or an empty string if `column` is None."""
        if column is None:
            return ""
        return f"the column {self.table.column_names[column].strip()} of {self.table.path.name}"

    def describe_labels(self) -> str:
        """Return a phrase that names the label column or columns."""
        if len(self.label_columns) == 1:
            return self.describe_column(self.label_columns[0])
        return f"the one-hot columns of {self.table.path.name}"

    def _parse_label(self, row: Row) -> str:
        if not self.label_columns:
            return ""
        if len(self.label_columns) == 1:
            return self.table.get_required_cell(row, self.label_columns[0], "label")
        labels = [
            self.table.column_names[column].strip()
            for column in self.label_columns
            if BOOLEAN_BY_TEXT[row.cells[column].strip().lower()]
        ]
        if len(labels) != 1:
            problem = f"several labels ({format_names(labels)})" if labels else "no label"
            raise self.table.create_error(
                row.line_number,
                f"the row has {problem}. Mark exactly one, or name the label column with `columns: {{label: NAME}}`.",
            )
        return labels[0]

    def _parse_split(self, row: Row) -> str | None:
        if self.split_column is None:
            return None
        text = self.table.get_required_cell(row, self.split_column, "split")
        if self.split_if_true and text.lower() in BOOLEAN_BY_TEXT:
            split_if_false = "test" if self.split_if_true == "train" else "train"
            return self.split_if_true if BOOLEAN_BY_TEXT[text.lower()] else split_if_false
        if split := find_split_in_name(text):
            return split
        raise self.table.create_error(
            row.line_number,
            f"{text!r} is not a split name. Write train, val or test, or set `columns: {{split: none}}`.",
        )

    def _parse_group(self, row: Row) -> str | None:
        if self.group_column is None:
            return None
        return row.cells[self.group_column].strip() or None


def simplify_column_name(name: str) -> str:
    """Return `name` in lower case with only its letters and digits, so that "Image ID" equals "image_id"."""
    return re.sub(r"[\W_]", "", name.lower())


def find_candidate_columns(column_names: list[str], role: Role, column_settings: Columns) -> list[int]:
    """Return the indices of the `column_names` that could have `role`, judging by the names only.

    If `column_settings` names a column for `role`, only that name matches. Otherwise, the result is the matches of the
    first tier of `KNOWN_COLUMN_NAMES` that has any.
    """
    configured_name = getattr(column_settings, role)
    tiers = [(simplify_column_name(configured_name),)] if configured_name else KNOWN_COLUMN_NAMES[role]
    for tier in tiers:
        if matches := [index for index, name in enumerate(column_names) if simplify_column_name(name) in tier]:
            return matches
    return []


def create_column_count_error(table: Table, role: Role, candidate_count: int) -> InputError:
    """Return the error for a `table` in which `candidate_count` columns match `role`, instead of exactly one."""
    return InputError(
        f"{table.path}: {candidate_count} columns could be the {role}, among "
        f"{format_names(table.column_names, MAX_LISTED_COLUMN_COUNT)}. "
        f"Name one in the data set's entry, as in `columns: {{{role}: NAME}}`."
    )


def detect_column_roles(
    table: Table, rows: list[Row], reserved_columns: Iterable[int], column_settings: Columns
) -> ColumnRoles:
    """Assign the roles label, split and group to columns of `table`, by their names and their values.

    `rows` are all rows of the table, or a sample. `reserved_columns` already have a role, such as the file name.
    Raise InputError if a role is ambiguous, or if a column looks like a group but `column_settings.group` is not set.
    """
    return _RoleDetector(table, rows, reserved_columns, column_settings).detect_roles()


class _RoleDetector:
    """Assigns one role after another. A column that has a role is not a candidate for the later roles."""

    def __init__(
        self, table: Table, rows: list[Row], reserved_columns: Iterable[int], column_settings: Columns
    ) -> None:
        self._table = table
        self._column_settings = column_settings
        self._unassigned_columns = sorted(set(range(len(table.column_names))) - set(reserved_columns))
        self._values = {
            column: [row.cells[column].strip().lower() for row in rows] for column in self._unassigned_columns
        }
        self._distinct_values = {column: set(values) - {""} for column, values in self._values.items()}
        self._label_column: int | None = None

    def detect_roles(self) -> ColumnRoles:
        """Return the roles of the table's columns. Call this method only once."""
        self._label_column = self._assign_column("label")
        split_column = self._assign_column("split", fallback_predicate=self._is_split_column)
        if self._column_settings.group:
            group_column = self._assign_column("group")
        else:
            self._reject_undeclared_group_column()
            group_column = None
        split_if_true = None if split_column is None else self._parse_split_flag(split_column)
        return ColumnRoles(self._table, self._select_label_columns(), split_column, split_if_true, group_column)

    def _assign_column(self, role: Role, fallback_predicate: Callable[[int], bool] | None = None) -> int | None:
        """Return the column for `role`, if any, and mark it as assigned.

        `fallback_predicate` selects the column if no name is configured and no known name matches.
        """
        configured_name = getattr(self._column_settings, role)
        if is_column_disabled(configured_name):
            return None
        name_matches = find_candidate_columns(self._table.column_names, role, self._column_settings)
        candidates = [column for column in name_matches if column in self._unassigned_columns]
        if not candidates and not configured_name and fallback_predicate:
            candidates = [column for column in self._unassigned_columns if fallback_predicate(column)]
        # The label column may be absent, because the table of a test split often has no labels.
        is_missing = not candidates and configured_name and role != "label"
        if len(candidates) > 1 or is_missing:
            raise create_column_count_error(self._table, role, len(candidates))
        if not candidates:
            return None
        self._unassigned_columns.remove(candidates[0])
        return candidates[0]

    def _select_label_columns(self) -> list[int]:
        """Return the value of `ColumnRoles.label_columns`. A label column whose cells are all empty gives [].

        If no label column is found or configured, the unassigned columns are the labels if they are one-hot encoded,
        or if the table has no header and only one is left.
        """
        if self._label_column is not None:
            return [self._label_column] if self._distinct_values[self._label_column] else []
        if self._column_settings.label:
            return []
        is_only_unnamed_column = not self._table.has_header and len(self._unassigned_columns) == 1
        return self._unassigned_columns if self._is_one_hot() or is_only_unnamed_column else []

    def _reject_undeclared_group_column(self) -> None:
        for column in self._unassigned_columns:
            if self._is_group_column(column):
                name = self._table.column_names[column].strip()
                raise InputError(
                    f"{self._table.path} has the column {name}, and several images share its values. Set "
                    f"`columns: {{group: {name}}}` to keep such images in the same split, or "
                    "`columns: {group: none}` if they are unrelated."
                )

    def _parse_split_flag(self, column: int) -> str | None:
        """Return the split that a boolean column such as is_test is named after, or None for any other column."""
        if not self._distinct_values[column] <= BOOLEAN_BY_TEXT.keys():
            return None
        words = split_into_words(self._table.column_names[column])
        return parse_split_name("".join(word for word in words if word not in FLAG_STOP_WORDS))

    def _is_one_hot(self) -> bool:
        """Return whether several columns are unassigned, and all of their values are booleans."""
        columns = self._unassigned_columns
        return len(columns) > 1 and all(set(self._values[column]) <= BOOLEAN_BY_TEXT.keys() for column in columns)

    def _is_split_column(self, column: int) -> bool:
        """Return whether `column` contains split names, or is a boolean column that is named after a split."""
        distinct_values = self._distinct_values[column]
        if len(distinct_values) <= MAX_SPLIT_VALUE_COUNT:
            splits = {find_split_in_name(value) for value in distinct_values} - {None}
            if "train" in splits and len(splits) > 1:
                return True
        if not self._parse_split_flag(column):
            return False
        # Among one-hot columns, "train" is a class, whereas "is_train" is a split flag.
        words = split_into_words(self._table.column_names[column])
        is_class = self._label_column is None and self._is_one_hot() and "is" not in words
        return not is_class

    def _is_group_column(self, column: int) -> bool:
        """Return whether `column` is named like an identifier and has repeated values, but is not a label alias."""
        name = self._table.column_names[column]
        words = split_into_words(name)
        distinct_count = len(self._distinct_values[column])
        has_subject_name = GROUP_COLUMN_PATTERN.fullmatch(simplify_column_name(name)) is not None
        is_identifier = len(words) > 1 and words[-1] == "id" and distinct_count >= MIN_ID_VALUE_COUNT
        if not (has_subject_name or is_identifier) or self._is_label_alias(column):
            return False
        nonempty_count = sum(1 for value in self._values[column] if value)
        return 1 < distinct_count < nonempty_count

    def _is_label_alias(self, column: int) -> bool:
        """Return whether the values of `column` correspond one-to-one to the labels."""
        if self._label_column is None:
            return False
        pair_count = len(set(zip(self._values[column], self._values[self._label_column], strict=True)))
        return pair_count == len(self._distinct_values[column]) == len(self._distinct_values[self._label_column])
