"""Decode a batch of files or arrays to resized pixels, thumbnails and fingerprints. Worker processes run this code."""

from dataclasses import dataclass, field

from pixelproof.conversion.fingerprints import compute_content_fingerprint, compute_fingerprint
from pixelproof.formats.preprocessing import Fit, Levels, Pixels, Shape
from pixelproof.images.decoding import (
    ImageDecodeError,
    convert_to_image,
    convert_to_pixels,
    decode_for_shape,
    read_image_bytes,
)
from pixelproof.images.workers import ImageFile
from pixelproof.splitting.near_duplicates import compute_thumbnail, compute_thumbnails


@dataclass
class ImageProperties:
    """Columns for consecutive images. `errors` has an entry for every image, the others only for the readable ones.

    Attributes:
        fingerprints: 8 bytes for each image's resized pixels.
        content_fingerprints: 8 bytes for each original image. They do not depend on the requested shape.
        original_areas: The pixel count of each original image.
        file_sizes: The size of each file in bytes, or 0 for an image from an array.
        value_ranges: The range of each 16-bit image's values, or None for an 8-bit image.
        errors: The reason why each image is unreadable, or None.
    """

    fingerprints: bytearray = field(default_factory=bytearray)
    content_fingerprints: bytearray = field(default_factory=bytearray)
    original_areas: list[int] = field(default_factory=list)
    file_sizes: list[int] = field(default_factory=list)
    value_ranges: list[Levels | None] = field(default_factory=list)
    errors: list[str | None] = field(default_factory=list)

    def append_columns(self, other: "ImageProperties") -> None:
        """Append the entries of `other` to each column."""
        for name, column in vars(self).items():
            column.extend(getattr(other, name))


@dataclass
class DecodedBatch:
    """The concatenated pixels and thumbnails of a batch's readable images, and the images' properties."""

    pixels: bytearray = field(default_factory=bytearray)
    thumbnails: bytearray = field(default_factory=bytearray)
    properties: ImageProperties = field(default_factory=ImageProperties)


def decode_file_batch(files: list[ImageFile], shape: Shape, fit: Fit) -> DecodedBatch:
    """Decode `files` to `shape`. Each 16-bit image is mapped to 8 bits with its own value range."""
    batch = DecodedBatch()
    properties = batch.properties
    for file in files:
        try:
            content = read_image_bytes(file)
            decoded = decode_for_shape(content, shape, levels=None)
        except ImageDecodeError as error:
            properties.errors.append(str(error))
            continue
        pixels = convert_to_pixels(decoded.image, shape, fit).tobytes()
        batch.pixels += pixels
        batch.thumbnails += compute_thumbnail(decoded.image)
        properties.fingerprints += compute_fingerprint(pixels)
        properties.content_fingerprints += compute_content_fingerprint(content, decoded.image)
        properties.original_areas.append(decoded.original_area)
        properties.file_sizes.append(len(content))
        properties.value_ranges.append(decoded.levels)
        properties.errors.append(None)
    return batch


def decode_array_batch(images: Pixels, shape: Shape, fit: Fit) -> DecodedBatch:
    """Convert `images`, of shape (image_count, channels, height, width), to `shape`."""
    image_count, _, height, width = images.shape
    pixel_buffers = [image.tobytes() for image in images]
    content_fingerprints = bytearray().join(map(compute_fingerprint, pixel_buffers))
    fingerprints = content_fingerprints
    if images.shape[1:] != shape:
        pixel_buffers = [convert_to_pixels(convert_to_image(image), shape, fit).tobytes() for image in images]
        fingerprints = bytearray().join(map(compute_fingerprint, pixel_buffers))
    properties = ImageProperties(
        fingerprints=fingerprints,
        content_fingerprints=content_fingerprints,
        original_areas=[height * width] * image_count,
        file_sizes=[0] * image_count,
        value_ranges=[None] * image_count,
        errors=[None] * image_count,
    )
    return DecodedBatch(bytearray().join(pixel_buffers), bytearray(compute_thumbnails(images).data), properties)
