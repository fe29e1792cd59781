"""Read images with 16 bits per channel and map them to 8 bits. Cameras and scanners often use only 10 or 12 bits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from pixelproof.formats.preprocessing import Levels

TIFF_PHOTOMETRIC_TAG = 262
TIFF_WHITE_IS_ZERO = 0
# A raw mode is Pillow's name for a file's pixel layout. B, L and N mean big-endian, little-endian and native.
SWAPPED_RAW_MODES = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B"}
OUTLIER_FRACTION = 0.001  # This fraction is ignored at each end, so that dead and hot pixels do not set the range.

Int32Array = NDArray[np.int32]


def read_16_bit_values(image: Image.Image, open_image: Callable[[], ImageFile.ImageFile] | None) -> Int32Array | None:
    """Return the values of a 16-bit image, of shape (height, width) or (height, width, 3), or None if it has 8 bits.

    Args:
        image: An image that has not been loaded yet. Loading discards the raw mode, which shows the bit depth.
        open_image: Opens the same file again. If it is None, a color image is treated as an 8-bit image.
    """
    # The modes I and I;16 are grayscale integers, of which Pillow keeps all bits.
    if image.mode.startswith("I"):
        values = np.asarray(image).astype(np.int32)
        is_inverted = getattr(image, "tag_v2", {}).get(TIFF_PHOTOMETRIC_TAG) == TIFF_WHITE_IS_ZERO
        return 65535 - values if is_inverted else values
    tiles = getattr(image, "tile", None)
    if not open_image or not tiles or _swap_byte_order(tiles[0].args) == tiles[0].args:
        return None
    # Pillow keeps only the high byte of a color channel. With the opposite byte order, it returns the low byte.
    low_bytes = open_image()
    low_bytes.tile = [tile._replace(args=_swap_byte_order(tile.args)) for tile in low_bytes.tile]
    return np.asarray(image).astype(np.int32) * 256 + np.asarray(low_bytes)  # type: ignore[no-any-return]


def _swap_byte_order(decoder_arguments: Any) -> Any:
    """Return a Pillow tile's arguments with the opposite byte order, or unchanged if the raw mode is not 16-bit RGB."""
    if isinstance(decoder_arguments, tuple) and decoder_arguments:
        return _swap_byte_order(decoder_arguments[0]), *decoder_arguments[1:]
    if isinstance(decoder_arguments, str):
        return SWAPPED_RAW_MODES.get(decoder_arguments, decoder_arguments)
    return decoder_arguments


def compute_value_range(values: Int32Array) -> Levels:
    """Return the range `(low, high)` of `values` without the outliers. `high` is always greater than `low`."""
    low, high = map(int, np.quantile(values, [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION], method="nearest"))
    return low, max(high, low + 1)


def choose_levels(value_ranges: list[Levels]) -> Levels:
    """Return the levels of a data set: a range `(low, high)` that contains all its images' `value_ranges`.

    If the values cover more than half of the range from 0 to their maximum, the result is the full range of a bit
    depth, such as (0, 4095), so that new images rarely change it.
    """
    low = min(low for low, _ in value_ranges)
    high = max(high for _, high in value_ranges)
    if 0 <= low < high / 2:
        return 0, max(255, 2 ** high.bit_length() - 1)
    return low, high


def convert_to_8_bit(values: Int32Array, levels: Levels) -> Image.Image:
    """Map the range `levels` linearly to 0-255, rounding to the nearest integer. Values outside it are clipped."""
    low, high = levels
    # This computes floor(x + 0.5) in integer arithmetic, as (floor(2 * x) + 1) // 2.
    doubled_values = (values.clip(low, high).astype(np.int64) - low) * (2 * 255) // (high - low)
    return Image.fromarray(((doubled_values + 1) // 2).astype(np.uint8))
