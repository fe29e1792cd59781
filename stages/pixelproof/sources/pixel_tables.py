"""Read tables with one image per row and one column per pixel value, as Kaggle provides them."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Pixels, Shape
from pixelproof.sources.arrays import is_transposed
from pixelproof.sources.collection import Collection, Item, SourceSummary, format_names
from pixelproof.sources.columns import ColumnRoles, detect_column_roles, simplify_column_name
from pixelproof.sources.settings import Columns, Source
from pixelproof.sources.split_resolution import assign_row_splits
from pixelproof.sources.tables import Row, Table, read_text_table

PIXEL_COLUMN_PATTERN = re.compile(r"(pixel|pix|px|p)\d+|\d+x\d+")
MIN_NAMED_COLUMN_COUNT = 4  # This applies to column names that match PIXEL_COLUMN_PATTERN.
MIN_UNNAMED_COLUMN_COUNT = 16  # This applies if there is no header, or if the column names are integers.
LABEL_SAMPLE_ROW_COUNT = 2000
BACKGROUND_SAMPLE_ROW_COUNT = 200
ROW_CHUNK_SIZE = 256


@dataclass(frozen=True)
class PixelTable:
    """A table whose `pixel_columns`, in that order, contain images of `shape`, which is (channels, height, width)."""

    table: Table
    pixel_columns: list[int]
    shape: Shape

    def iterate_arrays(self) -> Iterator[Pixels]:
        """Yield the images as uint8 arrays of shape (batch_size, channels, height, width).

        The channels may be stored planar or interleaved. The first batch determines the layout: reading it with the
        wrong one increases the differences between adjacent pixels and channels.
        """
        channels, height, width = self.shape
        is_planar = None
        for batch in batched(self._iterate_row_bytes(), ROW_CHUNK_SIZE):
            values = np.frombuffer(b"".join(batch), np.uint8)
            planar = values.reshape(-1, channels, height, width)
            interleaved = values.reshape(-1, height, width, channels).transpose(0, 3, 1, 2)
            if is_planar is None:
                is_planar = _compute_total_variation(planar) < _compute_total_variation(interleaved)
            pixels = planar if is_planar else interleaved
            yield pixels.swapaxes(2, 3) if is_transposed(self.table.path) else pixels

    def _iterate_row_bytes(self) -> Iterator[bytes]:
        select_pixel_cells = itemgetter(*self.pixel_columns)
        for row in self.table.iterate_rows():
            cells = select_pixel_cells(row.cells)
            try:
                yield bytes(map(int, cells))  # This is the fast path for rows of plain integers.
            except ValueError:
                yield bytes(self._parse_pixel_value(cell, row.line_number) for cell in cells)

    def _parse_pixel_value(self, cell: str, line_number: int) -> int:
        """Parse an integer from 0 to 255 that may be written as a float, such as 12.0, "12,0" or 1.2e1."""
        with suppress(ValueError):
            value = float(cell.replace(",", "."))
            if 0 <= value <= 255 and value.is_integer():
                return int(value)
        raise self.table.create_error(line_number, f"{cell!r} is not a pixel value. Write integers from 0 to 255.")


def find_pixel_table(path: Path, size: tuple[int, int] | None, column_settings: Columns) -> PixelTable | None:
    """Return the pixel table in the text file at `path`, or None if the file has no pixel columns.

    `size` is the expected (height, width). If it is None or does not match the column count, the images must be square.
    """
    table = read_text_table(path, is_header=lambda cells: bool(_find_pixel_columns(cells)), is_data=_is_pixel_row)
    if table is None:
        return None
    if table.has_header:
        pixel_columns = _find_pixel_columns(table.column_names)
    else:
        pixel_columns = _infer_unnamed_pixel_columns(table, size, column_settings)
    if not pixel_columns:
        return None
    shape = _infer_shape(len(pixel_columns), size)
    if shape is None:
        raise InputError(
            f"{path} has {len(pixel_columns)} pixel columns, which do not form a square image. "
            "Set `size: [height, width]`."
        )
    return PixelTable(table, pixel_columns, shape)


def read_pixel_tables(tables: dict[str, PixelTable], source: Source) -> Collection:
    """Return the images of `tables`, which are keyed by relative path. A table without labels is skipped."""
    summary = SourceSummary(labels="")
    items_by_file: dict[str, list[Item]] = {}
    table_roles: list[ColumnRoles] = []
    for name, pixel_table in tables.items():
        metadata_table = _read_metadata_columns(pixel_table)
        rows = list(metadata_table.iterate_rows())
        roles = detect_column_roles(metadata_table, rows, reserved_columns=[], column_settings=source.columns)
        if not roles.label_columns:
            summary.record_skipped([name], "no labels")
            continue
        items_by_file[name] = [roles.parse_item(f"{name}:{number}", row) for number, row in enumerate(rows, start=1)]
        table_roles.append(roles)

    labeled_tables = [tables[name] for name in items_by_file]
    if not labeled_tables:
        raise InputError(
            f"In {source.path}, {format_names(tables)} has no label column. Name it with `columns: {{label: NAME}}`."
        )
    if len({table.shape for table in labeled_tables}) > 1:
        raise InputError(f"The tables in {source.path} differ in their pixel columns. Select one with `table: NAME`.")
    summary.labels = format_names(roles.describe_labels() for roles in table_roles)
    summary.groups = format_names(
        roles.describe_column(roles.group_column) for roles in table_roles if roles.group_column is not None
    )
    return Collection(
        assign_row_splits(items_by_file, source, summary),
        summary,
        arrays=lambda: (array for table in labeled_tables for array in table.iterate_arrays()),
        shape=labeled_tables[0].shape,
    )


def _read_metadata_columns(pixel_table: PixelTable) -> Table:
    """Return an in-memory copy of the table without its pixel columns."""
    table = pixel_table.table
    columns = sorted(set(range(len(table.column_names))) - set(pixel_table.pixel_columns))
    rows = [Row(row.line_number, [row.cells[column] for column in columns]) for row in table.iterate_rows()]
    column_names = [table.column_names[column] for column in columns]
    return replace(table, column_names=column_names, iterate_rows=partial(iter, rows))


def _is_pixel_row(cells: list[str]) -> bool:
    """Return whether there are enough `cells` for an image, and all are integers except for at most one label."""
    return len(cells) >= MIN_UNNAMED_COLUMN_COUNT and sum(not cell.strip().isdecimal() for cell in cells) <= 1


def _find_pixel_columns(column_names: list[str]) -> list[int]:
    """Return the indices of the `column_names` that denote pixels, in pixel order, or [] if there are too few."""
    # By default, pandas names columns with consecutive integers.
    numbered_columns = [index for index, name in enumerate(column_names) if name.strip().isdecimal()]
    if len(numbered_columns) >= MIN_UNNAMED_COLUMN_COUNT:
        numbers = [float(column_names[index]) for index in numbered_columns]
        if set(np.diff(numbers)) == {1}:
            return numbered_columns

    named_columns = [
        index for index, name in enumerate(column_names) if PIXEL_COLUMN_PATTERN.fullmatch(simplify_column_name(name))
    ]
    if len(named_columns) < MIN_NAMED_COLUMN_COUNT:
        return []

    def parse_numbers(index: int) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d{1,9}", column_names[index])]

    # The order must be numeric, because a tool that sorts columns by name puts pixel10 before pixel2.
    return sorted(named_columns, key=parse_numbers)


def _infer_unnamed_pixel_columns(table: Table, size: tuple[int, int] | None, column_settings: Columns) -> list[int]:
    """Return the pixel columns of a `table` without a header: all columns, or all but the label column."""
    columns = list(range(len(table.column_names)))
    # A column is the label if the columns form an image only without it, as 785 = 28 * 28 + 1 columns do.
    has_label_column = not _infer_shape(len(columns), size) and _infer_shape(len(columns) - 1, size)
    if not has_label_column:
        return columns
    if column_settings.label in table.column_names:
        return [column for column in columns if table.column_names[column] != column_settings.label]
    return columns[1:] if _is_label_first(table) else columns[:-1]


def _is_label_first(table: Table) -> bool:
    """Return whether the label is in the first column rather than the last. Raise InputError if that is ambiguous.

    The other of these two columns is a corner pixel, which is either constant or has sparse values up to 255.
    """
    rows = list(islice(table.iterate_rows(), LABEL_SAMPLE_ROW_COUNT))
    first_cells = [row.cells[0] for row in rows]
    last_cells = [row.cells[-1] for row in rows]
    if _is_label_like(first_cells) != _is_label_like(last_cells):
        return _is_label_like(first_cells)
    if _is_background(first_cells) != _is_background(last_cells):
        return _is_background(last_cells)
    raise InputError(
        f"{table.path} has no header, and its label could be in the first or the last column. Set "
        f"`columns: {{label: 1}}` or `columns: {{label: {len(table.column_names)}}}`."
    )


def _is_label_like(cells: list[str]) -> bool:
    """Return whether `cells` contain text, or several integers that cover at least about half of their range from 0."""
    values = {cell.strip() for cell in cells}
    if not all(value.isdecimal() for value in values):
        return True
    return len(values) > 1 and max(map(int, values)) <= 2 * len(values)


def _is_background(cells: list[str]) -> bool:
    return len(set(cells[:BACKGROUND_SAMPLE_ROW_COUNT])) == 1


def _infer_shape(value_count: int, size: tuple[int, int] | None) -> Shape | None:
    """Return a (channels, height, width) with `value_count` values that has `size` or is square, or None.

    `size` has priority over a square.
    """
    for channels in (1, 3):
        if size and channels * math.prod(size) == value_count:
            return (channels, *size)
    for channels in (1, 3):
        side_length = math.isqrt(value_count // channels)
        if channels * side_length**2 == value_count:
            return (channels, side_length, side_length)
    return None


def _compute_total_variation(pixels: Pixels) -> int:
    """Return the sum of the absolute differences between adjacent channels, rows and columns of a batch of images."""
    values = pixels.astype(np.int16)
    return sum(int(np.abs(np.diff(values, axis=axis)).sum()) for axis in (1, 2, 3))
