"""Read IDX files, the format of MNIST and similar data sets. The files may be compressed with gzip."""

import gzip
import math
import re
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Pixels
from pixelproof.sources.arrays import ArrayPart, build_collection, is_transposed
from pixelproof.sources.collection import Collection, format_names
from pixelproof.sources.settings import Source
from pixelproof.sources.split_names import find_split_in_path, parse_split_name

FILES = re.compile(r".*images[-.]idx3-ubyte(\.gz)?")
UINT8_TYPE_CODE = 0x08
# DEFLATE compresses by at most 1032 to 1. The limit keeps a corrupt header from causing a huge allocation.
MAX_COMPRESSION_RATIO = 1100
MAX_LISTED_DATASET_COUNT = 8


def read(root: Path, names: list[str], source: Source) -> Collection:
    """Read the image files `names`, which are relative to `root` and match `FILES`, and their label files.

    If a file exists both compressed and uncompressed, only the uncompressed one is read.
    """
    names = [name for name in names if not name.endswith(".gz") or name.removesuffix(".gz") not in names]
    _check_single_dataset(root, names)
    return build_collection([_read_part(root, name) for name in names], source)


def read_array(path: Path, dimension_count: int) -> Pixels:
    """Return the uint8 array in the IDX file at `path`. An uncompressed file is memory-mapped.

    Raise InputError if the array does not have `dimension_count` dimensions, or if its size differs from the header's.
    """
    # The header is a 4-byte magic number, followed by each dimension's size as a big-endian uint32.
    header_size = 4 + 4 * dimension_count
    magic_number = bytes([0, 0, UINT8_TYPE_CODE, dimension_count])
    file_size = path.stat().st_size
    is_compressed = path.suffix == ".gz"
    content = b""
    try:
        with gzip.open(path) if is_compressed else path.open("rb") as file:
            header = file.read(header_size)
            if len(header) < header_size or not header.startswith(magic_number):
                raise InputError(
                    f"{path} is not an IDX file of bytes with {dimension_count} dimension(s). Download it again."
                )
            shape = tuple(np.frombuffer(header[len(magic_number) :], ">u4").tolist())
            if is_compressed:
                # One additional byte is requested in order to detect trailing data.
                content = file.read(min(math.prod(shape), MAX_COMPRESSION_RATIO * file_size) + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is corrupt or truncated. Download it again.") from None

    expected_size = header_size + math.prod(shape)
    actual_size = header_size + len(content) if is_compressed else file_size
    if 0 in shape or actual_size != expected_size:
        raise InputError(
            f"{path} is corrupt or truncated: it has {actual_size:,} bytes, and its header specifies "
            f"{expected_size:,}. Download it again."
        )
    if is_compressed:
        return np.frombuffer(content, np.uint8).reshape(shape)
    return np.asarray(np.memmap(path, np.uint8, mode="r", offset=header_size, shape=shape))


def _check_single_dataset(root: Path, names: list[str]) -> None:
    """Raise InputError if the prefixes of `names` differ in more than the split, as those of the EMNIST sets do."""
    names_by_dataset = defaultdict(list)
    for name in names:
        prefix_words = re.split("[-_/]", name.rpartition("images")[0])
        dataset = "-".join(word for word in prefix_words if word and not parse_split_name(word))
        names_by_dataset[dataset].append(name)
    if len(names_by_dataset) > 1:
        datasets = sorted(names_by_dataset)
        dataset_list = format_names((dataset or "one without a name" for dataset in datasets), MAX_LISTED_DATASET_COUNT)
        exclude_patterns = ", ".join(f"/{name}" for dataset in datasets[1:] for name in names_by_dataset[dataset])
        raise InputError(
            f"{root} contains several data sets: {dataset_list}. "
            f"Set `path` to one of them or, to read the first, set `exclude: [{exclude_patterns}]`."
        )


def _read_part(root: Path, images_name: str) -> ArrayPart:
    pixels = read_array(root / images_name, dimension_count=3)[:, np.newaxis]
    if is_transposed(root / images_name):
        pixels = pixels.swapaxes(2, 3)
    labels = read_array(_find_labels_path(root, images_name), dimension_count=1).tolist()
    return ArrayPart(images_name, find_split_in_path(images_name), pixels, [str(label) for label in labels])


def _find_labels_path(root: Path, images_name: str) -> Path:
    """Return the path of the label file for `images_name`. It is the uncompressed one, unless only the other exists."""
    prefix, _, suffix = images_name.rpartition("images")
    uncompressed_path = root / f"{prefix}labels{suffix.replace('idx3', 'idx1').removesuffix('.gz')}"
    compressed_path = uncompressed_path.with_name(f"{uncompressed_path.name}.gz")
    if compressed_path.exists() and not uncompressed_path.exists():
        return compressed_path
    return uncompressed_path
