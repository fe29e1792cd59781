"""Write files atomically, and with the same bytes on every operating system."""

import csv
import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# A spreadsheet evaluates a cell that starts with one of these characters, unless the cell is a number. A cell that
# starts with an apostrophe is escaped too, which makes the escaping reversible.
_FORMULA_PREFIX = re.compile(r"(?![+-]\d+(\.\d+)?$)[=+\-@\t\r']")


def remove_path(path: Path) -> None:
    """Delete a file, a symbolic link or a directory tree. A missing `path` is not an error."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def get_temporary_path(path: Path) -> Path:
    """Return the path at which `replace_atomically` has the new content of `path` written."""
    return path.with_name(f".partial-{path.name}")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which replaces `path` only if the block succeeds.

    Only a file is replaced in one step. If the new content is a directory, `path` is deleted before the rename.
    """
    temporary_path = get_temporary_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_path(temporary_path)
    try:
        yield temporary_path
        if temporary_path.is_dir():
            remove_path(path)
        temporary_path.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # The error for a full disk has no file name.
        raise
    finally:
        remove_path(temporary_path)


def compute_file_digest(path: Path, algorithm: str) -> str:
    """Return the hexadecimal digest of a file's content. `algorithm` is a name that hashlib knows, such as md5."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def write_text(path: Path, text: str) -> None:
    """Write `text` as UTF-8, without translating line endings."""
    path.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    """Write `value` as indented JSON. NaN and infinity raise ValueError."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    """Return the parsed content of a JSON file."""
    return json.loads(path.read_bytes())


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a UTF-8 CSV file. A cell that a spreadsheet would evaluate as a formula gets a leading apostrophe."""
    with path.open("w", encoding="utf-8", newline="") as file:
        default_writer = csv.writer(file, lineterminator="\n")
        quoting_writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        default_writer.writerow(header)
        for row in rows:
            cells = [f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell for cell in row]
            # Before Python 3.13, the default writer does not quote a carriage return, and readers end the row there.
            has_carriage_return = any(isinstance(cell, str) and "\r" in cell for cell in cells)
            writer = quoting_writer if has_carriage_return else default_writer
            writer.writerow(cells)


def unescape_cell(cell: str) -> str:
    """Return the original text of a cell that `write_csv` wrote."""
    return cell.removeprefix("'")
