"""Read .npz and .npy files with one image array and one label array per split, as MedMNIST and Keras provide them."""

import re
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Pixels
from pixelproof.images.decoding import ImageDecodeError, convert_to_uint8
from pixelproof.sources.arrays import ArrayPart, build_collection
from pixelproof.sources.collection import Collection, format_names, normalize_text
from pixelproof.sources.settings import Source
from pixelproof.sources.split_names import find_split_in_path

FILES = re.compile(r".*\.np[yz]")
CHANNEL_COUNTS = (1, 3)
MAX_LISTED_ARRAY_COUNT = 8

ArraysByName = dict[str, NDArray[Any]]


def read(root: Path, names: list[str], source: Source) -> Collection:
    """Read the files `names`, which are relative to `root` and match `FILES`.

    An array's key or else its file's path determines its split. Its shape determines whether it has images or labels.
    """
    arrays_by_split: dict[str | None, ArraysByName] = defaultdict(dict)
    for name in names:
        for key, array in _load_arrays(root / name).items():
            split = find_split_in_path(f"{name}/{key}")
            arrays_by_split[split][f"{name} {key}".strip()] = array

    parts = []
    skipped_names: list[str] = []
    for split, arrays in arrays_by_split.items():
        image_names, label_names = _classify_arrays(arrays)
        is_metadata = split is None and not image_names  # An example is an array of class names.
        is_unlabeled_test_split = split == "test" and len(image_names) == 1 and not label_names
        if len(arrays_by_split) > 1 and (is_metadata or is_unlabeled_test_split):
            skipped_names.extend(arrays)
            continue
        if len(image_names) != 1 or len(label_names) != 1:
            descriptions = (f"{name} {list(array.shape)}" for name, array in arrays.items())
            raise InputError(
                f"{source.path} contains {format_names(descriptions, MAX_LISTED_ARRAY_COUNT)}. Each split needs "
                "one image array with 3 or 4 dimensions and one label array of the same length. Save them as "
                "train_images, train_labels and so on, or list the other files under `exclude`."
            )
        pixels = _convert_images(arrays[image_names[0]], image_names[0])
        labels = _convert_labels(arrays[label_names[0]], label_names[0])
        parts.append(ArrayPart(image_names[0], split, pixels, labels))
    if not parts:
        raise InputError(
            f"{source.path} contains no labeled images. Save an image array and a label array as train_images and "
            "train_labels."
        )
    collection = build_collection(parts, source)
    collection.summary.record_skipped(skipped_names, "no labeled images")
    return collection


def _load_arrays(path: Path) -> ArraysByName:
    """Return the arrays in the file at `path` by key. The only array of a .npy file is memory-mapped, with key ""."""
    try:
        if path.suffix == ".npy":
            return {"": np.load(path, mmap_mode="r")}
        with np.load(path) as archive:
            return dict(archive)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path} is corrupt, or contains pickled objects, which are never read. Save numeric or string arrays."
        ) from None


def _classify_arrays(arrays: ArraysByName) -> tuple[list[str], list[str]]:
    """Return the names of the `arrays` that could contain images, and the names of those that could contain labels."""
    image_names = [name for name, array in arrays.items() if array.ndim in (3, 4)]
    image_count = len(arrays[image_names[0]]) if image_names else 0
    label_names = [name for name, array in arrays.items() if array.ndim in (1, 2) and len(array) == image_count]
    return image_names, label_names


def _convert_images(array: NDArray[Any], name: str) -> Pixels:
    """Convert an `array` in NHW, NHWC or NCHW layout to uint8 values in NCHW layout.

    The letters are the axes: image count, channels, height and width. An ambiguous shape is read as NHWC.
    """
    if array.ndim == 3:
        array = array[:, np.newaxis]
    elif array.shape[3] in CHANNEL_COUNTS:
        array = array.transpose(0, 3, 1, 2)
    if array.shape[1] not in CHANNEL_COUNTS:
        raise InputError(f"{name} has the shape {list(array.shape)}. Save images with 1 or 3 channels.")
    try:
        return convert_to_uint8(array)
    except ImageDecodeError as error:
        raise InputError(f"{name}: {error}.") from None


def _convert_labels(array: NDArray[Any], name: str) -> list[str]:
    """Return one label per row of `array`, which has one value per row or is one-hot encoded."""
    if array.ndim == 2 and array.shape[1] > 1:
        is_one_hot = np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()
        if not is_one_hot:
            raise InputError(f"{name} has several labels for an image, or none. Save exactly one label per image.")
        array = array.argmax(axis=1)
    if array.dtype.kind == "S":
        array = array.astype(str)
    values = array.ravel()
    if (
        values.dtype.kind == "f"
    ):  # These are the shortest decimals that distinguish the values, without a trailing ".0".
        return [np.format_float_positional(value, trim="-") for value in values]
    return [normalize_text(str(value)) for value in values.tolist()]
