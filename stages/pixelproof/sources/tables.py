"""The `Table` type, and a parser for delimited text as spreadsheets and scripts write it.

The parser detects the delimiter and the header, and tolerates title rows, blank rows and spaces around cells.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from pixelproof.errors import InputError
from pixelproof.sources.collection import normalize_text

TABLE_SUFFIXES = (".csv", ".tsv")
DELIMITERS = ",;\t| "  # They are tried in this order.
MAX_HEADER_SEARCH_ROW_COUNT = 30
# This character is appended to the input as a last row. If it ends up inside a cell, a quote was not closed.
END_SENTINEL = "\uffff"

RowPredicate = Callable[[list[str]], bool]


class Row(NamedTuple):
    """The cells of one row. `line_number` starts at 1, and is the last line of a row that spans several."""

    line_number: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A table of text cells, from a file in any supported format.

    Attributes:
        column_names: The cells of the header, or "1", "2" and so on if `has_header` is false.
        iterate_rows: Returns a new iterator over the data rows. Every row has at least one cell per column.
    """

    path: Path
    column_names: list[str]
    iterate_rows: Callable[[], Iterator[Row]]
    has_header: bool = True

    def get_required_cell(self, row: Row, column: int, role: str) -> str:
        """Return the stripped and normalized cell. Raise InputError, naming `role`, unless it has exactly one line."""
        text = normalize_text(row.cells[column].strip())
        if not text:
            raise self.create_error(row.line_number, f"the {role} is empty. Enter a value, or remove the row.")
        if line_break_count := len(text.splitlines()) - 1:
            raise self.create_error(
                row.line_number - line_break_count, f"the {role} spans several lines. Check for an unclosed quote."
            )
        return text

    def create_error(self, line_number: int, message: str) -> InputError:
        """Return an InputError whose `message` is prefixed with the table's path and `line_number`."""
        return InputError(f"{self.path}, line {line_number}: {message}")


def read_text_table(path: Path, is_header: RowPredicate, is_data: RowPredicate) -> Table | None:
    """Return the table that starts within the first `MAX_HEADER_SEARCH_ROW_COUNT` nonblank rows of the file, or None.

    The table starts at the first row whose cells satisfy `is_header` or `is_data`. In the second case, the preceding
    row is the header if it has at least as many cells and contains no file name.
    """
    for delimiter in DELIMITERS:
        preceding_row: Row | None = None
        for raw_row in islice(_parse_rows(path, delimiter, ignore_syntax_errors=True), MAX_HEADER_SEARCH_ROW_COUNT):
            row = _trim_trailing_blanks(raw_row)
            if is_header(row.cells):
                return _build_table_with_header(path, delimiter, row)
            if is_data(row.cells):
                return _build_table_from_data_row(path, delimiter, row, preceding_row)
            # A row of dashes or other punctuation must not replace the header candidate above it.
            if preceding_row is None or all(re.search(r"\w", cell) for cell in row.cells[1:]):
                preceding_row = row
    return None


def _trim_trailing_blanks(row: Row) -> Row:
    last_index = max(index for index, cell in enumerate(row.cells) if cell.strip())
    return Row(row.line_number, row.cells[: last_index + 1])


def _build_table_with_header(path: Path, delimiter: str, header: Row) -> Table:
    iterate_rows = partial(_iterate_data_rows, path, delimiter, header.line_number + 1, len(header.cells))
    return Table(path, header.cells, iterate_rows)


def _build_table_from_data_row(path: Path, delimiter: str, data_row: Row, preceding_row: Row | None) -> Table:
    """Return the table whose first recognized row is `data_row`. `preceding_row` may be a header, data or a title."""
    column_count = len(data_row.cells)
    first_line_number = data_row.line_number
    if preceding_row is not None:
        # A row with a file name is not a header. It is a data row whose file is missing.
        if len(preceding_row.cells) >= column_count and not _has_file_name(preceding_row.cells):
            return _build_table_with_header(path, delimiter, preceding_row)
        if len(preceding_row.cells) == column_count:
            first_line_number = preceding_row.line_number
    column_names = [str(number) for number in range(1, column_count + 1)]
    iterate_rows = partial(_iterate_data_rows, path, delimiter, first_line_number, column_count)
    return Table(path, column_names, iterate_rows, has_header=False)


def _has_file_name(cells: list[str]) -> bool:
    return any(re.search(r"\.[a-z]{3,4}$", cell.strip(), re.IGNORECASE) for cell in cells)


def _iterate_data_rows(path: Path, delimiter: str, first_line_number: int, column_count: int) -> Iterator[Row]:
    """Yield the rows from `first_line_number` on, each padded with empty cells to at least `column_count` cells."""
    for line_number, cells in _parse_rows(path, delimiter):
        if line_number < first_line_number:
            continue
        if any(cell.strip() for cell in cells[column_count:]):
            raise InputError(
                f"{path}, line {line_number}: the row has more cells than the header. "
                f"Quote each cell that contains {delimiter!r}."
            )
        yield Row(line_number, cells + [""] * (column_count - len(cells)))


def _parse_rows(path: Path, delimiter: str, *, ignore_syntax_errors: bool = False) -> Iterator[Row]:
    """Yield the nonblank rows of the UTF-8 file at `path`.

    With `ignore_syntax_errors`, a syntax error ends the iteration instead of raising InputError. Delimiter detection
    needs that, because a wrong delimiter can cause such an error.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(chain(file, ["\n", END_SENTINEL]), delimiter=delimiter, skipinitialspace=True)
        row_start_line_number = 1
        try:
            for cells in reader:
                if cells == [END_SENTINEL]:
                    return
                if cells and cells[-1].endswith(END_SENTINEL):
                    raise csv.Error("a cell extends to the end of the file")
                row_start_line_number = reader.line_num + 1
                if any(map(str.strip, cells)):
                    yield Row(reader.line_num, cells)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
        except csv.Error as error:
            if not ignore_syntax_errors:
                raise InputError(
                    f"{path}, line {row_start_line_number}: {error}. Check for an unclosed quote."
                ) from None
