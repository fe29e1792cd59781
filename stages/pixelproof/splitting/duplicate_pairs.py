"""Find the near-duplicates that would leak between splits, excluding images that share only a camera's background."""

import numpy as np
from numpy.typing import NDArray

from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Pixels
from pixelproof.splitting.components import find_components
from pixelproof.splitting.near_duplicates import find_near_duplicates

MIN_DETAILED_AREA = 24 * 24  # Unrelated images with fewer pixels correlate by chance.

# A component may come from a fixed camera if it has more images than both limits, and enough images whose label is not
# its most common one.
MIN_FIXED_CAMERA_COUNT = 30
MIN_FIXED_CAMERA_FRACTION = 0.2
MIN_MINORITY_COUNT = 3

# A foreground is what remains of an image without the common background. These are fractions of a component's images.
MAX_VIDEO_FRACTION = 0.25  # If more images are connected by similar foregrounds, the component is a video.
MAX_BACKGROUND_FRACTION = 0.5  # If more images have no foreground, the component is a single scene.

BLOCK_SIZE = 4
MIN_FOREGROUND_CONTRAST = 10  # This is relative to the median deviation of the blocks. Noise alone reaches about 4.
MIN_NOISE_LEVEL = 4  # This applies to the sum of a block's pixels.


def find_duplicate_pairs(thumbnails: Pixels, rows: Indices, areas: Indices, labels: Indices) -> tuple[Indices, int]:
    """Return the pairs of near-duplicates among `thumbnails[rows]`, and the count of images from a fixed camera.

    Distinct subjects in front of a fixed camera correlate because of their background. A large component with mixed
    labels is therefore searched again without its background. If that finds a large component again, or if most images
    show only the background, the component keeps all its pairs. Otherwise the remaining pairs are the copies, the
    images that show only the background, and the images with similar foregrounds.

    Args:
        thumbnails: Shape (image_count, 32, 32).
        rows: The indices of the thumbnails to search.
        areas: The pixel count of each original image, of shape (image_count,).
        labels: Shape (image_count,).
    """
    is_detailed = areas >= MIN_DETAILED_AREA
    pairs, is_copy = find_near_duplicates(thumbnails, rows, is_detailed)
    component_ids = find_components(len(thumbnails), pairs)
    row_component_ids = component_ids[rows]
    min_size = max(MIN_FIXED_CAMERA_COUNT, MIN_FIXED_CAMERA_FRACTION * len(rows))
    is_retained = np.ones(len(pairs), bool)
    added_pairs = []
    fixed_camera_count = 0
    for component_id in np.flatnonzero(np.bincount(row_component_ids) > min_size):
        members = rows[row_component_ids == component_id]
        if len(members) - np.bincount(labels[members]).max() < MIN_MINORITY_COUNT:
            continue
        foreground_pairs = _find_foreground_pairs(thumbnails[members], is_detailed[members])
        if foreground_pairs is None:
            continue
        is_retained &= is_copy | (component_ids[pairs[:, 0]] != component_id)
        added_pairs.append(members[foreground_pairs])
        fixed_camera_count += len(members)
    return np.concatenate([pairs[is_retained], *added_pairs]), fixed_camera_count


def _find_foreground_pairs(thumbnails: Pixels, is_detailed: NDArray[np.bool_]) -> Indices | None:
    """Return pairs of indices, of shape (pair_count, 2), that link images with similar foregrounds or without any.

    Return None if the images are not distinct subjects: if they are a video, or most of them show only the background.
    """
    image_count = len(thumbnails)
    residuals = _subtract_background(thumbnails)
    pairs, _ = find_near_duplicates(residuals, np.arange(image_count), is_detailed)
    if np.bincount(find_components(image_count, pairs)).max() > MAX_VIDEO_FRACTION * image_count:
        return None
    background_rows = np.flatnonzero(~_detect_foregrounds(residuals))
    if len(background_rows) > MAX_BACKGROUND_FRACTION * image_count:
        return None
    return np.concatenate([pairs, np.column_stack([background_rows[:-1], background_rows[1:]])])


def _subtract_background(thumbnails: Pixels) -> Pixels:
    """Subtract each pixel's median over the images. A pixel that equals its median becomes 128."""
    background = np.median(thumbnails, axis=0).astype(np.int16)
    return (thumbnails - background + 128).clip(0, 255).astype(np.uint8)  # type: ignore[no-any-return]


def _detect_foregrounds(residuals: Pixels) -> NDArray[np.bool_]:
    """Return whether each image of `_subtract_background` has a block of pixels that is far above its noise."""
    image_count, size, _ = residuals.shape
    blocks_per_axis = size // BLOCK_SIZE
    blocks = residuals.reshape(image_count, blocks_per_axis, BLOCK_SIZE, blocks_per_axis, BLOCK_SIZE)
    block_sums = blocks.sum((2, 4), np.int32).reshape(image_count, -1)
    deviations = np.abs(block_sums - np.median(block_sums, 1, keepdims=True))
    noise_levels = np.maximum(np.median(deviations, 1), MIN_NOISE_LEVEL)
    has_foreground: NDArray[np.bool_] = deviations.max(1) > MIN_FOREGROUND_CONTRAST * noise_levels
    return has_foreground
