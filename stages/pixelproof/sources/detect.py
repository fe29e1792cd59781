"""Detect the format of a data set's `path`, and read it with the matching reader."""

import re
from dataclasses import replace
from pathlib import Path

from pixelproof.errors import InputError
from pixelproof.sources import cifar, custom_readers, idx, image_files, npz, parquet, pixel_tables
from pixelproof.sources.collection import Collection, format_names
from pixelproof.sources.exclusion import check_exclude_patterns
from pixelproof.sources.group_pattern import apply_group_pattern
from pixelproof.sources.listing import Listing
from pixelproof.sources.record_tables import JSON_SUFFIXES
from pixelproof.sources.settings import Source
from pixelproof.sources.tables import TABLE_SUFFIXES

# A reader is a module with a pattern `FILES` and a function `read(root, names, source)` that returns a `Collection`.
# The readers are tried in this order.
READERS = (*custom_readers.READERS, idx, cifar, parquet, npz)
PICKLE_FILE_PATTERN = re.compile(r"(.*/)?(data_batch_\d|test_batch|train|meta|.*\.(pkl|pickle|p|pt|pth))")
# Up to this many image files next to a reader's files or to pixel tables are skipped as illustrations, such as a chart
# of the classes. If there are more, the image files are the data set.
MAX_ILLUSTRATION_COUNT = 5
MAX_LISTED_FILE_COUNT = 6


def read_source(source: Source) -> Collection:
    """Return the items of the data set at `source.path`. No image is decoded until the caller iterates over them.

    Raise InputError if the format is not recognized, or if the labels or splits are ambiguous.
    """
    path = Path(source.path)
    if path.exists():
        check_exclude_patterns(path, source.exclude)
    collection = _read_path(path, source)
    collection.summary.record_skipped(source.exclude, "excluded")
    return replace(collection, items=apply_group_pattern(collection.items, source, collection.summary))


def _read_path(path: Path, source: Source) -> Collection:
    """Read a file or directory with one of `READERS`, as pixel tables, or as image files, in that order of priority."""
    listing = None if path.is_file() else Listing(path, source.exclude)
    root = path if listing else path.parent
    image_names = listing.image_names if listing else []
    non_image_names = listing.non_image_names if listing else [path.name]

    if collection := _apply_first_matching_reader(root, non_image_names, image_names, source):
        return collection
    if collection := _read_pixel_tables(root, non_image_names, image_names, source):
        return collection
    if listing and image_names:
        return image_files.read_image_files(listing, source)
    raise InputError(_describe_unrecognized_path(path, non_image_names))


def _apply_first_matching_reader(
    root: Path, non_image_names: list[str], image_names: list[str], source: Source
) -> Collection | None:
    """Return the result of the first of `READERS` whose `FILES` matches any of `non_image_names`.

    Return None if none matches, if `source.table` is set, or if the image files take priority.
    """
    if source.table:
        return None
    for reader in READERS:
        names = [name for name in non_image_names if reader.FILES.fullmatch(name)]
        if not names:
            continue
        # IDX and CIFAR files at the top level take priority over any number of image files. Other formats do not,
        # because such a file may contain only the labels or the features of the images.
        is_first_match_top_level = "/" not in names[0]
        has_priority = reader in (idx, cifar) and is_first_match_top_level
        if has_priority or len(image_names) <= MAX_ILLUSTRATION_COUNT:
            collection: Collection = reader.read(root, names, source)
            collection.summary.record_skipped(image_names, "image files next to the arrays")
            return collection
    return None


def _read_pixel_tables(
    root: Path, non_image_names: list[str], image_names: list[str], source: Source
) -> Collection | None:
    """Read `source.table` or else all tables among `non_image_names`.

    Return None if no table under `root` has pixel columns, or if the image files take priority.
    """
    if len(image_names) > MAX_ILLUSTRATION_COUNT:
        return None
    if not source.table:
        table_names = [name for name in non_image_names if name.lower().endswith(TABLE_SUFFIXES)]
    elif (root / source.table).resolve().is_relative_to(root.resolve()):
        table_names = [source.table]
    else:
        return None

    tables = {}
    for name in table_names:
        if table := pixel_tables.find_pixel_table(root / name, source.size, source.columns):
            tables[name] = table
    if not tables:
        return None
    collection = pixel_tables.read_pixel_tables(tables, source)
    unused_names = [name for name in non_image_names + image_names if name not in tables]
    collection.summary.record_skipped(unused_names, "not a pixel table")
    return collection


def _describe_unrecognized_path(path: Path, file_names: list[str]) -> str:
    """Return the error message for a `path` that no reader accepts. `file_names` are the files in it."""
    if any(PICKLE_FILE_PATTERN.fullmatch(name) for name in file_names):
        return (
            f"{path} contains {format_names(file_names)}, which look like Python pickles. Loading a pickle can execute "
            "code, so pickles are never read. Download the binary version, or save the arrays with `numpy.savez`."
        )
    if path.is_file() and path.suffix.lower() in (*TABLE_SUFFIXES, *JSON_SUFFIXES):
        return (
            f"{path} has no pixel columns. If it lists image files, set `path` to the directory that contains both the "
            "table and the images, so that DVC tracks them."
        )
    contents = f"only {format_names(file_names, MAX_LISTED_FILE_COUNT)}" if file_names else "no files"
    return (
        f"{path} contains {contents}. Extract any archive, and set `path` to images in class directories or with a "
        "label table, to IDX, CIFAR, npz or Parquet files, or to a pixel table."
    )
