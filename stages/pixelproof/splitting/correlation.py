"""Measure the similarity of two thumbnails as the normalized cross-correlation of their fine detail."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Floats, Pixels
from pixelproof.splitting.blur import build_blur_matrix

MAX_SHIFT = 2  # The shift is in pixels, along each axis.
MARGIN = 4  # This many pixels at each edge are ignored, so that a common border does not correlate.
NARROW_BLUR_WEIGHTS = (2, 12, 2)
WIDE_BLUR_WEIGHTS = (1, 4, 6, 4, 1)
BLUR_GAIN = 256  # Each kernel sums to 16, and is applied along both axes.
MAX_DETAIL_MAGNITUDE = 24  # Clipping prevents a few sharp edges from dominating the correlation.
PAIR_CHUNK_SIZE = 128


class Correlations(NamedTuple):
    """Each pair's correlation, from -1 to 1, without a shift and at the best shift of up to MAX_SHIFT pixels."""

    unshifted: NDArray[np.float64]
    best_shifted: NDArray[np.float64]


def correlate_pairs(thumbnails: Pixels, pairs: Indices, half_pixel_axes: tuple[int, ...] = ()) -> Correlations:
    """Return the correlations of `pairs`, which has shape (pair_count, 2) and contains indices into `thumbnails`.

    The second image of each pair is first shifted by half a pixel along `half_pixel_axes`: 1 is vertical, 2 horizontal.
    """
    unshifted = np.zeros(len(pairs))
    best_shifted = np.zeros(len(pairs))
    for start in range(0, len(pairs), PAIR_CHUNK_SIZE):
        chunk = slice(start, start + PAIR_CHUNK_SIZE)
        first_images, second_images = thumbnails[pairs[chunk].T]
        for axis in half_pixel_axes:
            second_images = (second_images.astype(np.uint16) + np.roll(second_images, 1, axis)) // 2
        correlations = _correlate_at_all_shifts(first_images, second_images)
        unshifted[chunk] = correlations[0]
        best_shifted[chunk] = correlations.max(0)
    return Correlations(unshifted, best_shifted)


def _correlate_at_all_shifts(first_images: Pixels, second_images: Pixels) -> NDArray[np.float64]:
    """Return correlations of shape (shift_count, pair_count). Row 0 is for no shift."""
    pair_count, size, _ = first_images.shape
    # The images are flattened, so a shift in two dimensions is one offset, and the shifted pixels are one slice.
    shifts = product(range(-MAX_SHIFT, MAX_SHIFT + 1), repeat=2)
    offsets = sorted((row_shift * size + column_shift for row_shift, column_shift in shifts), key=abs)
    interior_size = size - 2 * MARGIN
    interior_mask = np.pad(np.ones((interior_size, interior_size), np.float32), MARGIN).ravel()
    # `start` is the flat index of the first interior pixel, at row MARGIN and column MARGIN.
    start = MARGIN * (size + 1)
    end = size**2 - start

    first = (_extract_detail(first_images).reshape(pair_count, -1) * interior_mask)[:, start:end]
    second = _extract_detail(second_images).reshape(pair_count, -1)
    dot_products = np.array([np.vecdot(first, second[:, start + offset : end + offset]) for offset in offsets], float)
    shifted_masks = np.array([np.roll(interior_mask, offset) for offset in offsets])
    first_energies = np.vecdot(first, first)
    second_energies = (shifted_masks @ (second * second).T).astype(float)
    # Adding 1 prevents a division by zero for an image without detail.
    correlations: NDArray[np.float64] = dot_products / np.sqrt(second_energies * first_energies + 1)
    return correlations


def _extract_detail(images: Pixels) -> Floats:
    """Apply a band-pass filter, which is a narrow blur minus a wide blur. Round and clip the result."""
    values = images.astype(np.float32)
    narrow_matrix = build_blur_matrix(NARROW_BLUR_WEIGHTS, images.shape[1])
    wide_matrix = build_blur_matrix(WIDE_BLUR_WEIGHTS, images.shape[1])
    difference = narrow_matrix @ values @ narrow_matrix.T - wide_matrix @ values @ wide_matrix.T
    detail: Floats = np.rint(difference / BLUR_GAIN).clip(-MAX_DETAIL_MAGNITUDE, MAX_DETAIL_MAGNITUDE)
    return detail
