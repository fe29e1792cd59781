"""Find and read the tables that list image files with their labels, splits or groups."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pixelproof.errors import InputError, format_list
from pixelproof.sources import parquet
from pixelproof.sources.collection import Item, SourceSummary
from pixelproof.sources.columns import (
    ColumnRoles,
    create_column_count_error,
    detect_column_roles,
    find_candidate_columns,
    simplify_column_name,
)
from pixelproof.sources.file_index import FileIndex
from pixelproof.sources.listing import IMAGE_SUFFIXES, Listing
from pixelproof.sources.record_tables import JSON_SUFFIXES, read_json_table
from pixelproof.sources.settings import Columns, Source, is_column_disabled
from pixelproof.sources.split_names import find_split_in_name, find_split_in_path
from pixelproof.sources.tables import TABLE_SUFFIXES, Row, Table, read_text_table

PREDICTION_COLUMN_PATTERN = re.compile(r"confidence|prob(a|ability)?|pred(icted|iction)?(label|class)?")
PREDICTION_FILE_PATTERN = re.compile(r"submission|predict|preds?\b", re.IGNORECASE)
SAMPLE_ROW_COUNT = 50  # The file column is detected from about this many evenly spaced rows.


@dataclass(frozen=True)
class LabelTable:
    """A parsed table of image files. `name` and the name of each item are paths relative to the root.

    Attributes:
        numbered_items: A pair (line_number, item) for each row whose image is not excluded.
    """

    name: str
    roles: ColumnRoles
    numbered_items: list[tuple[int, Item]]


class SkipReason(StrEnum):
    """The reason why a candidate file is not used as a label table. The summary shows the value."""

    NO_FILE_COLUMN = "lists no image"
    PREDICTION_FILE_NAME = "a model's predictions"
    PREDICTION_COLUMN = "a model's predictions; set `table` to use it"


def read_label_tables(listing: Listing, source: Source, summary: SourceSummary) -> list[LabelTable]:
    """Return the tables that list images of `listing`, and record all other non-image files in `summary` as skipped.

    Tables are read only if the labels may come from one, or if `source` requests a table or one of its columns.
    """
    requested_columns = [
        name for name in (source.columns.split, source.columns.group) if name and not is_column_disabled(name)
    ]
    results: dict[str, LabelTable | SkipReason] = {}
    needs_tables = source.labels == "auto" or source.table or requested_columns
    if needs_tables and (candidate_names := _find_candidate_tables(listing, source)):
        file_index = FileIndex(listing)
        results = {name: _read_label_table(name, file_index, source) for name in candidate_names}

    tables = []
    names_by_skip_reason = defaultdict(list)
    for name, result in results.items():
        if isinstance(result, LabelTable):
            tables.append(result)
        else:
            names_by_skip_reason[result].append(name)
    if source.table and not tables:
        raise InputError(f"The table {source.table} lists no image in {source.path}. Add a column of file names.")
    if requested_columns and not tables:
        raise InputError(
            f"The column {requested_columns[0]} is requested, but no table in {source.path} lists the images. Add one."
        )
    for reason, names in names_by_skip_reason.items():
        summary.record_skipped(names, reason)
    summary.record_skipped([name for name in listing.non_image_names if name not in results], "not an image")
    return tables


def merge_column(tables: list[LabelTable], role: Literal["label", "split", "group"], source: Source) -> dict[str, str]:
    """Return each image's nonempty value for `role` in `tables`. Raise InputError if two rows disagree."""
    values: dict[str, str] = {}
    conflicts = []
    for table in tables:
        for line_number, item in table.numbered_items:
            value = getattr(item, role)
            if not value:
                continue
            first_value = values.setdefault(item.name, value)
            if value != first_value:
                conflicts.append(f"{table.name}, line {line_number}: {item.name} is both {first_value} and {value}")
    if conflicts:
        raise InputError(
            f"In {source.path}, some files have more than one {role}. Keep one row per file, or select one table with "
            f"`table: NAME`:{format_list(conflicts)}"
        )
    return values


def _find_candidate_tables(listing: Listing, source: Source) -> list[str]:
    """Return `source.table` if it is set, and otherwise the files of `listing` whose names suggest a table."""
    if source.table:
        if not (listing.root / source.table).resolve().is_relative_to(listing.root.resolve()):
            raise InputError(
                f"The table {source.table} is outside {listing.root}, so DVC would not detect changes to it. Move it "
                "into that directory."
            )
        return [source.table]
    table_names = [name for name in listing.non_image_names if _is_table_name(name)]
    if not table_names:
        return []
    # A sidecar file, such as 1.json or 1.jpg.json next to 1.jpg, describes only that image.
    sidecar_stems = {*listing.image_names, *(posixpath.splitext(name)[0] for name in listing.image_names)}
    return [name for name in table_names if posixpath.splitext(name)[0] not in sidecar_stems]


def _is_table_name(name: str) -> bool:
    """Return whether the path `name` has a table's extension, or is a text file named after labels or a split."""
    if name.lower().endswith((*TABLE_SUFFIXES, *JSON_SUFFIXES, ".parquet")):
        return True
    if not name.lower().endswith(".txt"):
        return False
    base_name = posixpath.basename(name)
    if re.search("label|split", base_name.lower()):
        return True
    # A numbered file, such as train_001.txt, is more likely the annotation of a single image.
    return find_split_in_name(base_name) is not None and not re.search(r"\d{3}", name)


def _read_label_table(name: str, file_index: FileIndex, source: Source) -> LabelTable | SkipReason:
    """Return the table at the relative path `name`, or the reason for skipping it."""
    if not source.table and PREDICTION_FILE_PATTERN.search(posixpath.basename(name)):
        return SkipReason.PREDICTION_FILE_NAME
    table = _open_table(file_index.root / name, file_index, source.columns)
    if table is None:
        return SkipReason.NO_FILE_COLUMN
    simplified_names = [simplify_column_name(column_name) for column_name in table.column_names]
    if not source.table and any(map(PREDICTION_COLUMN_PATTERN.fullmatch, simplified_names)):
        return SkipReason.PREDICTION_COLUMN

    table_directory = posixpath.dirname(name)
    rows = list(table.iterate_rows())
    file_column = _detect_file_column(table, rows, file_index, table_directory, source.columns)
    if file_column is None or not rows:
        return SkipReason.NO_FILE_COLUMN
    roles = detect_column_roles(table, rows, [file_column], source.columns)

    table_split = find_split_in_path(name)
    numbered_items = []
    for row in rows:
        reference = table.get_required_cell(row, file_column, "file")
        item = roles.parse_item(reference, row)
        split = item.split or table_split
        image_name = file_index.resolve_reference(reference, split, table_directory, table, row.line_number)
        if image_name not in file_index.excluded_images:
            numbered_items.append((row.line_number, item._replace(name=image_name)))
    return LabelTable(name, roles, numbered_items)


def _open_table(path: Path, file_index: FileIndex, column_settings: Columns) -> Table | None:
    """Open the file at `path` according to its extension. Return None if a text file contains no table of images."""
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        return read_json_table(path)
    if suffix == ".parquet":
        return parquet.read_table(path)

    def is_data(cells: list[str]) -> bool:
        return any(cell.strip() and file_index.find_matches(cell) for cell in cells)

    def is_header(cells: list[str]) -> bool:
        if len(cells) < 2 and suffix != ".txt":
            return False
        has_file_column = bool(find_candidate_columns(cells, "file", column_settings))
        has_label_column = bool(find_candidate_columns(cells, "label", column_settings))
        return has_file_column and has_label_column and not is_data(cells)

    return read_text_table(path, is_header, is_data)


def _detect_file_column(
    table: Table, rows: list[Row], file_index: FileIndex, table_directory: str, column_settings: Columns
) -> int | None:
    """Return the index of the column that refers to the image files, or None if there is no such column.

    In order of priority, it is the configured column, a column with a known name and a cell that matches an image, a
    column in which most sampled cells match, or a column with a known name and a cell with an image's extension.
    """
    columns = range(len(table.column_names))
    sample_rows = rows[:: max(1, len(rows) // SAMPLE_ROW_COUNT)]
    samples = [[row.cells[column] for row in sample_rows] for column in columns]
    match_counts = [sum(1 for cell in sample if file_index.find_matches(cell, table_directory)) for sample in samples]

    name_matches = find_candidate_columns(table.column_names, "file", column_settings)
    if column_settings.file or any(match_counts[column] for column in name_matches):
        if len(name_matches) != 1:
            raise create_column_count_error(table, "file", len(name_matches))
        return name_matches[0]

    # Small numbers, such as labels, may match file names by chance, so the count of distinct values is a factor.
    best_column = max(columns, key=lambda column: match_counts[column] * len(set(samples[column])), default=None)
    if best_column is not None and 2 * match_counts[best_column] > len(sample_rows):
        return best_column

    # The files may be missing. They are reported later, with the unreadable files.
    for column in name_matches:
        if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in samples[column]):
            return column
    return None
