"""Read Parquet files with embedded image files, as Hugging Face writes them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pixelproof.errors import InputError
from pixelproof.sources.collection import Collection, Item, SourceSummary, format_names, normalize_text
from pixelproof.sources.columns import MAX_LISTED_COLUMN_COUNT, ColumnRoles, detect_column_roles
from pixelproof.sources.record_tables import build_record_table
from pixelproof.sources.settings import Source
from pixelproof.sources.split_names import find_split_in_path
from pixelproof.sources.split_resolution import assign_row_splits
from pixelproof.sources.tables import Table

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

FILES = re.compile(r".*\.parquet")
ROW_CHUNK_SIZE = 64
# The labels of a file without a label column are empty. Hugging Face writes -1 for a withheld label.
MISSING_LABELS = ("", "-1")


def read(root: Path, names: list[str], source: Source) -> Collection:
    """Read the files `names`, which are relative to `root` and match `FILES`. Rows without a label are skipped."""
    summary = SourceSummary(labels="")
    classes: list[str] = []
    items_by_file: dict[str, list[Item]] = {}
    label_masks: dict[str, list[bool]] = {}
    for name in names:
        file_items, roles = _read_items(root, name, source)
        items_by_file[name] = [item for item in file_items if item.label not in MISSING_LABELS]
        label_masks[name] = [item.label not in MISSING_LABELS for item in file_items]
        if unlabeled_count := label_masks[name].count(False):
            summary.record_skipped([name], f"{unlabeled_count:,} images with no label")
        if roles.label_columns:
            summary.labels = summary.labels or roles.describe_labels()
            summary.groups = summary.groups or roles.describe_column(roles.group_column)
            classes = classes or _read_class_names(root / name, roles.table.column_names[roles.label_columns[0]])

    def iterate_labeled_images() -> Iterator[bytes]:
        for name, label_mask in label_masks.items():
            for content, has_label in zip(_iterate_images(root / name), label_mask, strict=True):
                if has_label:
                    yield content

    items = assign_row_splits(items_by_file, source, summary)
    return Collection(items, summary, files=iterate_labeled_images, numbered_classes=classes)


def read_table(path: Path) -> Table:
    """Return all columns of the Parquet file at `path`, except the image column."""
    file = _open_file(path)
    image_column = _find_image_column(file)
    column_names = [name for name in file.schema_arrow.names if name != image_column]
    return build_record_table(path, file.read(column_names).to_pylist())


def _read_items(root: Path, name: str, source: Source) -> tuple[list[Item], ColumnRoles]:
    """Return an item for every row of the file `name`, and the roles of its columns. A test file may lack labels."""
    path = root / name
    table = read_table(path)
    rows = list(table.iterate_rows())
    roles = detect_column_roles(table, rows, reserved_columns=[], column_settings=source.columns)
    file = _open_file(path)
    lacks_required_labels = not roles.label_columns and find_split_in_path(name) != "test"
    if not _find_image_column(file) or lacks_required_labels:
        raise InputError(
            f"{path} needs an image column and a label column, but has the columns "
            f"{format_names(file.schema_arrow.names, MAX_LISTED_COLUMN_COUNT)}. "
            f"Name the label column with `columns: {{label: NAME}}`, or set `exclude: [{name}]`."
        )
    return [roles.parse_item(f"{name}:{row.line_number}", row) for row in rows], roles


def _open_file(path: Path) -> "ParquetFile":
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f'Reading {path} requires the parquet extra. Run `pip install ".[parquet]"` in the project.'
        ) from None
    try:
        return pyarrow.parquet.ParquetFile(path)
    except pyarrow.ArrowException:
        raise InputError(f"{path} is not a Parquet file, or is truncated. Download it again.") from None


def _find_image_column(file: "ParquetFile") -> str | None:
    """Return the name of the first column that is binary, or is a struct with a binary field."""
    return next((str(field.name) for field in file.schema_arrow if "binary" in str(field.type)), None)


def _iterate_images(path: Path) -> Iterator[bytes]:
    """Yield the encoded image of each row, or empty bytes for a null value."""
    file = _open_file(path)
    for batch in file.iter_batches(ROW_CHUNK_SIZE, columns=[_find_image_column(file)]):
        for cell in batch.column(0).to_pylist():
            content = cell.get("bytes") if isinstance(cell, dict) else cell
            yield content or b""


def _read_class_names(path: Path, label_column_name: str) -> list[str]:
    """Return the class names in the file's Hugging Face metadata, or an empty list if it has none."""
    schema_metadata = _open_file(path).schema_arrow.metadata or {}
    dataset_info = json.loads(schema_metadata.get(b"huggingface", "{}")).get("info", {})
    class_names = dataset_info.get("features", {}).get(label_column_name, {}).get("names", [])
    return [normalize_text(name) for name in class_names]
