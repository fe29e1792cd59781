"""Derive a data set's `Preprocessing` from its images: the 16-bit range, the channels and the normalization."""

import math
from collections.abc import Iterable

import numpy as np

from pixelproof.conversion.spool import Spool
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import FULL_16_BIT_RANGE, Levels, Pixels, Preprocessing
from pixelproof.images.bit_depth import choose_levels
from pixelproof.sources.settings import Source

MNIST_SAMPLE_COUNT = 500
MNIST_IMAGE_SIZE = 28
MNIST_DIGIT_SIZE = 20
MNIST_CENTER = 14.5  # This is the middle of the pixel with index 14.
MAX_DIGIT_SIZE_ERROR = 0.08  # This is a fraction of the image size.
MIN_CONFORMING_FRACTION = 0.9
# These thresholds are pixel values from 0 to 255.
FOREGROUND_THRESHOLD = 64
BACKGROUND_THRESHOLD = 16


def choose_training_levels(value_ranges: list[Levels | None], train_rows: Indices) -> Levels:
    """Return the range of the 16-bit images at `train_rows`, or the full range if there are none."""
    train_ranges = [value_ranges[row] for row in train_rows]
    return choose_levels([value_range for value_range in train_ranges if value_range] or [FULL_16_BIT_RANGE])


def derive_preprocessing(
    spool: Spool, train_rows: Indices, levels: Levels, source: Source, settings_key: str
) -> Preprocessing:
    """Return the preprocessing for `spool`, whose 16-bit images must already be stored with `levels`.

    A mean or standard deviation that `source` does not set is computed from the images at `train_rows`.
    """
    is_grayscale = spool.shape[0] == 1 or (source.color == "auto" and _has_equal_channels(spool))
    channel_count = 1 if is_grayscale else 3
    mean = source.mean
    std = source.std
    if mean is None or std is None:
        train_chunks = spool.iterate_chunks(train_rows, channel_count)
        train_mean, train_std = _compute_channel_statistics(train_chunks, channel_count)
        mean = mean or train_mean
        std = std or train_std
    sample_rows = train_rows[:: max(1, len(train_rows) // MNIST_SAMPLE_COUNT)]
    has_mnist_area = bool((spool.original_areas[sample_rows] == MNIST_IMAGE_SIZE**2).all())
    return Preprocessing(
        shape=(channel_count, *spool.shape[1:]),
        fit=source.fit,
        mean=_broadcast_to_channels(mean, channel_count, f"{settings_key}.mean"),
        std=_broadcast_to_channels(std, channel_count, f"{settings_key}.std"),
        is_mnist=has_mnist_area and _has_mnist_layout(spool.open_thumbnails()[sample_rows]),
        levels=levels,
    )


def _has_equal_channels(spool: Spool) -> bool:
    return all((chunk == chunk[:, :1]).all() for chunk in spool.iterate_chunks(np.arange(len(spool))))


def _compute_channel_statistics(chunks: Iterable[Pixels], channel_count: int) -> tuple[list[float], list[float]]:
    """Return each channel's mean and standard deviation on a scale from 0 to 1, rounded to 6 decimals.

    The sums are exact integers, so the result is the same on every machine. A standard deviation of 0 becomes 1.
    """
    sums = np.zeros(channel_count, np.uint64)
    square_sums = np.zeros(channel_count, np.uint64)
    pixel_count = 0
    for chunk in chunks:
        values = chunk.reshape(len(chunk), channel_count, -1)
        sums += values.sum(2, dtype=np.uint32).sum(0, dtype=np.uint64)
        square_sums += np.square(values, dtype=np.uint16).sum((0, 2), dtype=np.uint64)
        pixel_count += values[:, 0].size
    means = []
    stds = []
    for value_sum, square_sum in zip(sums.tolist(), square_sums.tolist(), strict=True):
        std = math.sqrt(pixel_count * square_sum - value_sum**2) / pixel_count
        means.append(round(value_sum / pixel_count / 255, 6))
        stds.append(round(std / 255, 6) or 1.0)
    return means, stds


def _broadcast_to_channels(values: list[float], channel_count: int, settings_key: str) -> tuple[float, ...]:
    """Return one value for each channel. Raise InputError unless `values` has 1 or `channel_count` entries."""
    if len(values) not in (1, channel_count):
        raise InputError(
            f"params.yaml: {settings_key} has {len(values)} values, but the images have {channel_count} channel(s). "
            "Give one value, or one for each channel, or set `color`."
        )
    return tuple(values * (channel_count // len(values)))


def _has_mnist_layout(thumbnails: Pixels) -> bool:
    """Return whether the images are normalized as MNIST's are.

    There, a bright foreground on black fills a box of 20 of the 28 pixels, and its center of mass is in the middle.
    `thumbnails` has shape (image_count, size, size).
    """
    size = thumbnails.shape[1]
    pixel_centers = np.arange(size) + 0.5
    extents = []
    center_offsets = []
    for axis in (1, 2):
        is_foreground = thumbnails.max(axis) > FOREGROUND_THRESHOLD
        # The extent is the size without the leading and trailing rows or columns that have no foreground.
        extents.append(size - is_foreground.argmax(1) - is_foreground[:, ::-1].argmax(1))
        masses = thumbnails.sum(axis, np.int64) + 1  # Adding 1 prevents a division by zero for a black image.
        centers = (masses * pixel_centers).sum(1) / masses.sum(1) / size
        center_offsets.append(np.abs(centers - MNIST_CENTER / MNIST_IMAGE_SIZE))
    fills_box = np.abs(np.maximum(*extents) / size - MNIST_DIGIT_SIZE / MNIST_IMAGE_SIZE) < MAX_DIGIT_SIZE_ERROR
    is_centered = np.maximum(*center_offsets) < 1 / MNIST_IMAGE_SIZE
    conforming_fraction = (fills_box & is_centered).mean()
    return bool(conforming_fraction > MIN_CONFORMING_FRACTION and np.median(thumbnails) < BACKGROUND_THRESHOLD)
