"""Convert the inputs of `Classifier.predict` to pixels, with the preprocessing of the model's training images."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Pixels, Preprocessing
from pixelproof.images.decoding import (
    ImageDecodeError,
    ImageSource,
    convert_to_image,
    convert_to_pixels,
    convert_to_uint8,
    load_pixels,
)
from pixelproof.images.workers import decode_files
from pixelproof.prediction.handwriting import load_digit
from pixelproof.sources import pixel_tables
from pixelproof.sources.collection import normalize_text
from pixelproof.sources.listing import Listing
from pixelproof.sources.settings import Columns
from pixelproof.sources.tables import TABLE_SUFFIXES

Input = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any] | BinaryIO | Iterable["Input"]
NamedImage = tuple[str, Pixels | ImageDecodeError]

_CHANNEL_COUNTS = (1, 3, 4)  # A three-dimensional array whose last axis has such a length is a channels-last image.


def read_inputs(inputs: Iterable[Input], preprocessing: Preprocessing, *, as_is: bool) -> Iterator[NamedImage]:
    """Yield the name of each image in `inputs`, with its uint8 pixels or the error that prevented decoding it.

    Args:
        inputs: Paths of image files, directories or pixel tables, in-memory images, and nested iterables of those.
        preprocessing: The model's preprocessing. The pixels have its `shape`.
        as_is: Disables the conversion of photos to MNIST's format.
    """
    load_image = create_image_loader(preprocessing, as_is=as_is)
    channel_count, _, _ = preprocessing.shape
    input_number = 0
    # Consecutive paths are decoded in one call, so that worker processes can share them.
    for category, values in groupby(_flatten_inputs(inputs, channel_count), _get_input_category):
        if category == "image_path":
            paths = [Path(value) for value in values]
            input_number += len(paths)
            files = [file for path in paths for file in _list_image_files(path)]
            yield from zip(map(normalize_text, files), decode_files(files, load_image), strict=True)
            continue
        for value in values:
            input_number += 1
            if category == "table_path":
                yield from _read_pixel_table(Path(value), preprocessing)
            else:
                yield _read_in_memory_image(value, f"<image {input_number}>", load_image)


def create_image_loader(preprocessing: Preprocessing, *, as_is: bool) -> partial[Pixels]:
    """Return a picklable function that converts an `ImageSource` to uint8 pixels of `preprocessing.shape`.

    If the model was trained on images in MNIST's format, the function converts to that format unless `as_is` is true.
    """
    load_image = load_digit if preprocessing.is_mnist and not as_is else load_pixels
    return partial(load_image, shape=preprocessing.shape, fit=preprocessing.fit, levels=preprocessing.levels)


def resize_to_model_input(pixels: Pixels, preprocessing: Preprocessing) -> Pixels:
    """Convert `pixels` of shape (channels, height, width) to `preprocessing.shape`."""
    if pixels.shape == preprocessing.shape:
        return pixels
    return convert_to_pixels(convert_to_image(pixels), preprocessing.shape, preprocessing.fit)


def _flatten_inputs(inputs: Iterable[Any], channel_count: int) -> Iterator[Any]:
    """Yield the items of nested iterables and batch arrays. Array-likes such as tensors become NumPy arrays."""
    for value in inputs:
        if hasattr(value, "ndim") and not isinstance(value, str):  # An item of a NumPy string array has `ndim` too.
            array = np.asarray(value)
            if _is_batch(array, channel_count):
                yield from _flatten_inputs(array, channel_count)
            else:
                yield array
        elif _is_container(value):
            yield from _flatten_inputs(value, channel_count)
        else:
            yield value


def _is_batch(array: NDArray[Any], channel_count: int) -> bool:
    """Return whether `array` contains several inputs along its first axis. `channel_count` is that of the model."""
    if array.ndim == 1:
        return array.dtype.kind in "OU"  # The items are objects or strings, such as paths.
    if array.ndim == 3:
        is_channels_last = array.shape[2] in _CHANNEL_COUNTS
        is_channels_first = array.shape[0] == channel_count
        return not (is_channels_last or is_channels_first)
    return array.ndim > 3


def _is_container(value: Any) -> bool:
    """Return whether `value` is an iterable of inputs. Strings, bytes and open files are single inputs."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray) and not hasattr(value, "read")


def _get_input_category(value: Any) -> Literal["in_memory", "table_path", "image_path"]:
    if not isinstance(value, str | os.PathLike):
        return "in_memory"
    path = Path(value)
    return "table_path" if path.suffix.lower() in TABLE_SUFFIXES and path.is_file() else "image_path"


def _read_in_memory_image(value: Any, default_name: str, load_image: Callable[[ImageSource], Pixels]) -> NamedImage:
    file_name = getattr(value, "filename", None) or getattr(value, "name", None)
    name = file_name if isinstance(file_name, str) else default_name
    try:
        return name, load_image(_convert_to_image_source(value))
    except ImageDecodeError as error:
        return name, error


def _convert_to_image_source(value: Any) -> ImageSource:
    if hasattr(value, "read"):
        value = value.read()
    if isinstance(value, Image.Image):
        return value
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, np.ndarray) and value.ndim >= 2 and value.size:
        return _convert_array_to_image(value)
    raise ImageDecodeError("it is not a path, a PIL image, a nonempty 2D or 3D array, bytes or a binary file")


def _convert_array_to_image(array: NDArray[Any]) -> Image.Image:
    """Convert an array of shape (height, width), (height, width, channels) or (channels, height, width)."""
    if array.ndim == 3 and array.shape[2] not in _CHANNEL_COUNTS:
        array = array.transpose(1, 2, 0)
    if array.shape[2:] == (1,):
        array = array[..., 0]
    is_16_bit_grayscale = array.dtype == np.uint16 and array.ndim == 2
    return Image.fromarray(array if is_16_bit_grayscale else convert_to_uint8(array))


def _list_image_files(path: Path) -> list[str]:
    """Return the image files under `path` if it is a directory, and otherwise `path` itself."""
    if not path.is_dir():
        return [str(path)]
    files = [f"{path}/{name}" for name in Listing(path, tracked=False).image_names]
    if not files:
        raise InputError(f"{path} contains no image. Specify an image file, a directory of images or a pixel table.")
    return files


def _read_pixel_table(path: Path, preprocessing: Preprocessing) -> Iterator[NamedImage]:
    table = pixel_tables.find_pixel_table(path, preprocessing.shape[1:], Columns())
    if not table:
        raise InputError(f"{path} has no pixel columns (pixel0, pixel1, ...). Add them, or specify the image files.")
    for row_number, pixels in enumerate(chain.from_iterable(table.iterate_arrays()), 1):
        yield f"{path}:{row_number}", resize_to_model_input(pixels, preprocessing)
