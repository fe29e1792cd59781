"""Decode an image and convert it to a uint8 array of a requested shape."""

import io
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from pixelproof.formats.preprocessing import FULL_16_BIT_RANGE, Fit, Levels, Pixels, Shape
from pixelproof.images.bit_depth import compute_value_range, convert_to_8_bit, read_16_bit_values

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
# A brand identifies the format of a HEIF container, and is in bytes 8 to 11 of the file.
HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
MAX_PIXEL_COUNT = 250_000_000  # The largest phone cameras have 200 million pixels.
EXIF_ORIENTATION_TAG = 0x0112
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

ImageSource = str | Path | bytes | Image.Image

Image.MAX_IMAGE_PIXELS = MAX_PIXEL_COUNT
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # Its warnings about malformed tags name no file.


class ImageDecodeError(Exception):
    """An image cannot be decoded. The message gives the cause, and the caller adds the file's name."""


class DecodedImage(NamedTuple):
    """The result of `decode_image`.

    Attributes:
        image: The image in 8-bit grayscale or RGB, with its EXIF orientation applied.
        original_area: The pixel count before any decoding at a reduced size.
        levels: The 16-bit values that were mapped to black and white, or None for an 8-bit image.
    """

    image: Image.Image
    original_area: int
    levels: Levels | None


def load_pixels(source: ImageSource, shape: Shape, fit: Fit, levels: Levels = FULL_16_BIT_RANGE) -> Pixels:
    """Decode `source` to a uint8 array of `shape`, which is (channels, height, width), or raise ImageDecodeError."""
    return convert_to_pixels(decode_for_shape(source, shape, levels).image, shape, fit)


def decode_for_shape(source: ImageSource, shape: Shape, levels: Levels | None) -> DecodedImage:
    """Decode `source` for resizing to `shape`. A JPEG is reduced to no less than twice the longer side of `shape`."""
    return decode_image(source, 2 * max(shape[1:]), levels)


def decode_image(
    source: ImageSource, min_size: int | None = None, levels: Levels | None = FULL_16_BIT_RANGE
) -> DecodedImage:
    """Decode `source`, or raise ImageDecodeError.

    Args:
        source: A path, the content of a file, or a Pillow image.
        min_size: If set, a JPEG may be decoded at a reduced size whose height and width are at least this.
        levels: The 16-bit values to map to black and white. With None, the image's own value range is used.
    """
    try:
        return _decode_with_pillow(source, min_size, levels)
    except ImageDecodeError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ImageDecodeError(f"more than {MAX_PIXEL_COUNT:,} pixels; scale it down") from None
    except MemoryError:
        raise ImageDecodeError("there is not enough memory to decode it; scale it down") from None
    except UnidentifiedImageError:
        raise ImageDecodeError(f"not an image in a supported format ({', '.join(FORMATS)}, HEIC)") from None
    except Exception as error:  # Pillow's plugins raise many exception types for corrupt files.
        raise ImageDecodeError(f"corrupt or truncated ({error})") from None


def _decode_with_pillow(source: ImageSource, min_size: int | None, levels: Levels | None) -> DecodedImage:
    """Implement `decode_image`, without translating Pillow's exceptions."""
    if isinstance(source, Image.Image):
        open_image = None
        image = source
    else:
        open_image = partial(_open_image, read_image_bytes(source))
        image = open_image()
    original_area = image.width * image.height
    if original_area > MAX_PIXEL_COUNT:
        raise Image.DecompressionBombError
    if min_size and open_image:
        image.draft(None, (min_size, min_size))
    values = read_16_bit_values(image, open_image)
    if image.mode == "F" or (values is not None and np.abs(values).max() >= 2**16):
        raise ImageDecodeError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    image.load()
    transpose_method = _get_transpose_method(image)
    applied_levels = None
    if values is not None:
        applied_levels = levels or compute_value_range(values)
        image = convert_to_8_bit(values, applied_levels)
    if transpose_method is not None:
        image = image.transpose(transpose_method)
    return DecodedImage(_convert_to_opaque(image), original_area, applied_levels)


def read_image_bytes(source: str | Path | bytes) -> bytes:
    """Return the content of the file at `source`, or raise ImageDecodeError. Bytes are returned unchanged."""
    if isinstance(source, bytes):
        return source
    try:
        with open(source, "rb", buffering=0) as file:
            return file.readall()
    except (OSError, ValueError) as error:
        raise ImageDecodeError(getattr(error, "strerror", None) or str(error)) from None


def is_image_file(path: str | Path) -> bool:
    """Return whether the file at `path` starts with the header of a supported format. Its name is ignored."""
    with suppress(Exception), open(path, "rb") as file:
        return file.read(12)[8:] in HEIC_BRANDS or bool(Image.open(file, formats=FORMATS))
    return False


def _open_image(content: bytes) -> ImageFile.ImageFile:
    """Parse the header of `content`. The pixels are not decoded yet."""
    # An AVIF file may have the generic brand mif1 or msf1. It then lists "avif" among the brands that follow.
    is_heic = content[8:12] in HEIC_BRANDS and b"avif" not in content[:40]
    if not is_heic:
        formats = ("PNG",) if content.startswith(b"\x89PNG") else FORMATS
        return Image.open(io.BytesIO(content), formats=formats)
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise ImageDecodeError('HEIC needs an extra; run `pip install ".[heic]"` in the project') from None
    register_heif_opener()
    return Image.open(io.BytesIO(content), formats=["HEIF"])


def _get_transpose_method(image: Image.Image) -> Image.Transpose | None:
    """Return the transposition that the EXIF orientation requires, or None if there is none or the EXIF is corrupt.

    `ImageOps.exif_transpose` is not used, because it also serializes the other tags and fails on malformed ones.
    """
    if image.info:
        with suppress(Exception):
            return TRANSPOSE_BY_ORIENTATION.get(image.getexif().get(EXIF_ORIENTATION_TAG, 1))
    return None


def _convert_to_opaque(image: Image.Image) -> Image.Image:
    """Return `image` in mode L (8-bit grayscale) or RGB, with any transparency composited onto white."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def convert_to_pixels(image: Image.Image, shape: Shape, fit: Fit) -> Pixels:
    """Convert an image in mode L or RGB to a uint8 array of `shape`. `fit` resolves a different aspect ratio."""
    channel_count, height, width = shape
    if channel_count == 1 and image.mode != "L":
        image = image.convert("L")
    if image.size != (width, height):
        image = _resize_image(image, width, height, fit)
    pixels = np.frombuffer(image.tobytes(), np.uint8).reshape(height, width, -1).transpose(2, 0, 1)
    return pixels if len(pixels) == channel_count else pixels.repeat(channel_count, 0)


def _resize_image(image: Image.Image, width: int, height: int, fit: Fit) -> Image.Image:
    """Resize `image` by stretching it, by cropping its center, or by padding it with black."""
    method = Image.Resampling.BICUBIC
    if fit == "stretch":
        return image.resize((width, height), method)
    if fit == "crop":
        return ImageOps.fit(image, (width, height), method)
    # `ImageOps.pad` is not used, because it fails if the shorter side rounds to 0 pixels.
    scale = min(width / image.width, height / image.height)
    scaled_width = max(1, round(image.width * scale))
    scaled_height = max(1, round(image.height * scale))
    offset = ((width - scaled_width) // 2, (height - scaled_height) // 2)
    canvas = Image.new(image.mode, (width, height))
    canvas.paste(image.resize((scaled_width, scaled_height), method), offset)
    return canvas


def convert_to_image(pixels: Pixels) -> Image.Image:
    """Convert a uint8 array of shape (channels, height, width), with 1 or 3 channels, to a Pillow image."""
    return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


def convert_to_uint8(array: NDArray[Any]) -> Pixels:
    """Round values from 0 to 255 to uint8. Booleans, and floats whose maximum is at most 1, are first scaled by 255."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "buif" or not array.size or not 0 <= array.min() <= array.max() <= 255:
        raise ImageDecodeError("its values are not between 0 and 1, or 0 and 255; undo any normalization")
    scale = 255 if array.dtype.kind in "bf" and array.max() <= 1 else 1
    pixels: Pixels = np.rint(array * scale).astype(np.uint8)
    return pixels
