"""Decode a collection once into temporary files, which later passes read in chunks of bounded size."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from pixelproof.conversion.decoded_batch import DecodedBatch, ImageProperties, decode_array_batch, decode_file_batch
from pixelproof.conversion.fingerprints import compute_fingerprint
from pixelproof.core.progress import create_progress_bar
from pixelproof.errors import InputError, format_list
from pixelproof.formats.dataset import Fingerprints, Indices
from pixelproof.formats.preprocessing import Fit, Levels, Pixels, Shape
from pixelproof.images.decoding import ImageDecodeError, decode_image, load_pixels
from pixelproof.images.workers import decode_files, map_in_workers
from pixelproof.sources.collection import Collection
from pixelproof.sources.settings import Source
from pixelproof.splitting.near_duplicates import THUMBNAIL_SIZE

DEFAULT_SIZE = 64  # This is the height and width if `size` is not set and `find_native_size` returns None.
MAX_NATIVE_SIZE = 128
SIZE_SAMPLE_COUNT = 200
CHUNK_BYTES = 1 << 18

logger = logging.getLogger(__name__)


class Spool:
    """The readable images of a collection as uint8 pixels of one shape, stored in temporary files.

    A row is an index into the readable images. Each attribute below has one entry for each row.

    Attributes:
        item_indices: The index into `collection.items`.
        items: The item.
        fingerprints: The hash of the stored pixels.
        content_fingerprints: The hash of the original image, which does not depend on `shape`.
        original_areas: The pixel count of the original image.
        file_sizes: The size of the file in bytes, or 0 for an image from an array.
        value_ranges: The range of a 16-bit image's values, or None for an 8-bit image.
    """

    def __init__(self, collection: Collection, source: Source, shape: Shape, directory: Path) -> None:
        """Decode all images to files in `directory`. Raise InputError for unreadable ones, unless they are skipped."""
        self.shape = shape
        self._collection = collection
        self._source = source
        self._pixels_path = directory / "pixels"
        self._thumbnails_path = directory / "thumbnails"
        properties = self._write_files()
        self._report_unreadable_files(properties.errors)
        self.item_indices = [index for index, error in enumerate(properties.errors) if error is None]
        self.items = [collection.items[index] for index in self.item_indices]
        self.fingerprints: Fingerprints = np.frombuffer(properties.fingerprints, "<u8")
        self.content_fingerprints: Fingerprints = np.frombuffer(properties.content_fingerprints, "<u8")
        self.original_areas: Indices = np.array(properties.original_areas, np.int64)
        self.file_sizes: Indices = np.array(properties.file_sizes, np.int64)
        self.value_ranges = properties.value_ranges

    def __len__(self) -> int:
        return len(self.items)

    def open_thumbnails(self) -> Pixels:
        """Return all thumbnails as a memory-mapped array of shape (row_count, THUMBNAIL_SIZE, THUMBNAIL_SIZE)."""
        return np.asarray(np.memmap(self._thumbnails_path, np.uint8, "r")).reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE)

    def iterate_chunks(self, rows: Indices, channel_count: int | None = None) -> Iterator[Pixels]:
        """Yield the images at `rows` as arrays of shape (chunk_size, channels, height, width), of about CHUNK_BYTES.

        If `channel_count` is set, only the first `channel_count` channels are returned.
        """
        image_bytes = math.prod(self.shape)
        chunk_size = _compute_chunk_size(self.shape)
        with self._pixels_path.open("rb") as file:
            for start in range(0, len(rows), chunk_size):
                chunk_rows = rows[start : start + chunk_size]
                buffers = []
                # Each sequence of consecutive rows needs only one read.
                for consecutive_rows in np.split(chunk_rows, np.flatnonzero(np.diff(chunk_rows) != 1) + 1):
                    file.seek(int(consecutive_rows[0]) * image_bytes)
                    buffers.append(file.read(len(consecutive_rows) * image_bytes))
                yield np.frombuffer(b"".join(buffers), np.uint8).reshape(-1, *self.shape)[:, :channel_count]

    def decode_originals(
        self, rows: Sequence[int], shape: Shape, fit: Fit, levels: Levels
    ) -> Iterator[tuple[int, bytes]]:
        """Decode the original files of the ascending `rows` again, and yield each row with its pixels of `shape`."""
        assert self._collection.files
        item_indices = {self.item_indices[row] for row in rows}
        files = (file for index, file in enumerate(self._collection.files()) if index in item_indices)
        load_image = partial(load_pixels, shape=shape, fit=fit, levels=levels)
        for row, pixels in zip(rows, decode_files(files, load_image), strict=True):
            if isinstance(pixels, ImageDecodeError):
                raise InputError(f"{self._source.path} changed while it was read. Run the command again.")
            yield row, pixels.tobytes()

    def apply_levels(self, levels: Levels) -> None:
        """Replace the pixels and fingerprints of the 16-bit images with those for the data set's `levels`.

        Each image is first stored with its own value range, because `levels` depends on the training split.
        """
        rows = [row for row, value_range in enumerate(self.value_ranges) if value_range]
        with self._pixels_path.open("r+b") as file:
            for row, pixels in self.decode_originals(rows, self.shape, self._source.fit, levels):
                file.seek(row * len(pixels))
                file.write(pixels)
                self.fingerprints[row] = int.from_bytes(compute_fingerprint(pixels), "little")

    def delete_files(self) -> None:
        """Delete the temporary files. On Windows, no array from `open_thumbnails` may still be referenced."""
        self._pixels_path.unlink()
        self._thumbnails_path.unlink()

    def _write_files(self) -> ImageProperties:
        """Write the pixels and thumbnails of all readable images, and return the properties of the whole collection."""
        properties = ImageProperties()
        with (
            self._pixels_path.open("wb") as pixels_file,
            self._thumbnails_path.open("wb") as thumbnails_file,
            create_progress_bar("reading", len(self._collection.items), "image") as progress_bar,
        ):
            for batch in self._decode_batches():
                pixels_file.write(batch.pixels)
                thumbnails_file.write(batch.thumbnails)
                properties.append_columns(batch.properties)
                progress_bar.update(len(batch.properties.errors))
        return properties

    def _decode_batches(self) -> Iterator[DecodedBatch]:
        if self._collection.files:
            decode_batch = partial(decode_file_batch, shape=self.shape, fit=self._source.fit)
            yield from map_in_workers(self._collection.files(), decode_batch)
            return
        assert self._collection.arrays
        for images in self._collection.arrays():
            chunk_size = _compute_chunk_size(images.shape[1:])
            for start in range(0, len(images), chunk_size):
                yield decode_array_batch(images[start : start + chunk_size], self.shape, self._source.fit)

    def _report_unreadable_files(self, errors: list[str | None]) -> None:
        """Raise InputError if any item has an error. With `skip_unreadable`, log and record those items instead."""
        failures = [(item.name, error) for item, error in zip(self._collection.items, errors, strict=True) if error]
        if not failures:
            return
        details = format_list(f"{name}: {error}" for name, error in failures)
        message = f"{len(failures)} file(s) in {self._source.path} are missing or unreadable:{details}"
        if not self._source.skip_unreadable:
            raise InputError(f"{message}\nFix or remove them, or set `skip_unreadable: true` for the data set.")
        logger.warning("note: %s\nThey are skipped.", message)
        self._collection.summary.record_skipped([name for name, _ in failures], "unreadable")


def find_native_size(collection: Collection) -> tuple[int, int] | None:
    """Return the (height, width) at which the images can be stored without resizing, or None.

    Arrays always have such a size. Files have one if a sample of them has equal sizes of at most MAX_NATIVE_SIZE.
    """
    if not collection.files:
        return collection.shape[1:] if collection.shape else None
    sizes = set()
    stride = max(1, len(collection.items) // SIZE_SAMPLE_COUNT)
    for file in islice(collection.files(), 0, None, stride):
        with suppress(ImageDecodeError):
            # A JPEG that is decoded at a reduced size still exceeds the limit, so that size is never returned.
            image = decode_image(file, MAX_NATIVE_SIZE + 1).image
            sizes.add((image.height, image.width))
        if len(sizes) > 1 or any(max(size) > MAX_NATIVE_SIZE for size in sizes):
            return None
    return sizes.pop() if sizes else None


def _compute_chunk_size(image_shape: tuple[int, ...]) -> int:
    """Return the number of uint8 images of `image_shape` that fit in CHUNK_BYTES, and at least 1."""
    return max(1, CHUNK_BYTES // math.prod(image_shape))
