"""Find near-duplicates: images that were re-encoded, resized, or shifted slightly, such as the frames of a burst.

Perceptual hashes of the thumbnails give candidate pairs, and the correlation of their fine detail verifies each pair.
All sums are of integers that float32 represents exactly, so every machine finds the same pairs.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Pixels
from pixelproof.splitting.components import find_components
from pixelproof.splitting.correlation import correlate_pairs
from pixelproof.splitting.perceptual_hash import Hashes, compute_hashes, find_candidates

THUMBNAIL_SIZE = 32
CHUNK_SIZE = 128

# These limits are Hamming distances between hashes of 256 bits.
MAX_HASH_DISTANCE = 56
MAX_COPY_HASH_DISTANCE = 16
MAX_BURST_HASH_DISTANCE = 80  # This applies between an image and a component that it may extend.

MIN_MATCH_CORRELATION = 0.75
MIN_COPY_CORRELATION = 0.98
MIN_HALF_PIXEL_CORRELATION = 0.55  # An offset of half a pixel can lower a true match to about 0.65.

# Sensor noise dominates the detail of a smooth image, so nearly equal hashes need only a weak correlation.
MAX_SMOOTH_HASH_DISTANCE = 8
MIN_SMOOTH_CORRELATION = 0.4

Mask = NDArray[np.bool_]


def compute_thumbnail(image: Image.Image) -> bytes:
    """Return the pixels of `image` in 8-bit grayscale, resized to THUMBNAIL_SIZE by THUMBNAIL_SIZE."""
    if image.mode != "L":
        image = image.convert("L")
    if image.size != (THUMBNAIL_SIZE, THUMBNAIL_SIZE):
        image = image.resize((THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.BILINEAR)
    return image.tobytes()


def compute_thumbnails(images: Pixels) -> Pixels:
    """Convert images of shape (image_count, channels, height, width) to thumbnails of shape (image_count, 32, 32).

    The images are stacked vertically and resized in one call.
    """
    image_count, channel_count, _, width = images.shape
    planes = [Image.fromarray(images[:, channel].reshape(-1, width)) for channel in range(channel_count)]
    stacked_image = Image.merge("RGB", planes).convert("L") if channel_count == 3 else planes[0]
    resized_image = stacked_image.resize((THUMBNAIL_SIZE, THUMBNAIL_SIZE * image_count), Image.Resampling.BOX)
    return np.asarray(resized_image).reshape(image_count, THUMBNAIL_SIZE, THUMBNAIL_SIZE)


def find_near_duplicates(thumbnails: Pixels, rows: Indices, is_detailed: Mask) -> tuple[Indices, Mask]:
    """Link the near-duplicates among `thumbnails[rows]`, so that each burst is one connected component.

    Args:
        thumbnails: Shape (image_count, THUMBNAIL_SIZE, THUMBNAIL_SIZE).
        rows: The indices of the thumbnails to search. There must be at least one.
        is_detailed: Shape (image_count,). It is false for an image whose original is too small to correlate reliably.
            Such an image is linked only to its copies.

    Returns:
        The pairs of indices into `thumbnails`, of shape (pair_count, 2), and whether each pair is a copy.
    """
    hashes, is_flat = _analyze_thumbnails(thumbnails, rows)
    pairs = np.zeros((0, 2), np.int64)
    is_copy = np.zeros(0, bool)
    component_ids = rows
    is_linked = np.zeros(len(rows), bool)
    is_active = np.ones(len(rows), bool)
    # The first pass links an image only to its nearest candidates, which leaves a long burst in several components.
    # Each further pass searches between components, as Boruvka's algorithm does, until none merge.
    for pass_index in itertools.count():
        is_first_pass = pass_index == 0
        if is_first_pass:
            max_distances = np.where(is_flat, MAX_COPY_HASH_DISTANCE, MAX_HASH_DISTANCE)
        else:
            max_distances = np.where(is_flat | ~is_detailed[rows], MAX_COPY_HASH_DISTANCE, MAX_BURST_HASH_DISTANCE)
        is_anchor = is_linked | is_first_pass
        candidates = find_candidates(
            hashes[is_active], max_distances[is_active], component_ids[is_active], is_anchor[is_active]
        )
        new_pairs, is_new_copy = _verify_candidates(
            thumbnails, rows[is_active], hashes[is_active], is_flat[is_active], candidates, is_first_pass=is_first_pass
        )
        is_accepted = is_new_copy | is_detailed[new_pairs].all(1)
        if not is_accepted.any():
            break
        pairs = np.concatenate([pairs, new_pairs[is_accepted]])
        is_copy = np.concatenate([is_copy, is_new_copy[is_accepted]])
        component_ids = find_components(len(thumbnails), pairs)[rows]
        is_linked = np.bincount(component_ids)[component_ids] > 1
        is_active = is_linked | is_first_pass  # Images that are unlinked after the second pass are not searched again.
    return pairs, is_copy


def _analyze_thumbnails(thumbnails: Pixels, rows: Indices) -> tuple[Hashes, Mask]:
    """Return the hash of each of `thumbnails[rows]`, and whether it is flat. Only one chunk is in memory at a time."""
    hash_chunks = []
    flat_masks = []
    for start in range(0, len(rows), CHUNK_SIZE):
        chunk = thumbnails[rows[start : start + CHUNK_SIZE]]
        hash_chunks.append(compute_hashes(chunk))
        flat_masks.append(_detect_flat_images(chunk))
    return np.concatenate(hash_chunks), np.concatenate(flat_masks)


def _detect_flat_images(thumbnails: Pixels) -> Mask:
    """Return whether more than half of each thumbnail's pixels equal their predecessor, as in an image of a digit.

    Unrelated flat images correlate strongly, so a flat image is linked only to its copies.
    """
    pixels = thumbnails.reshape(len(thumbnails), -1)
    return (pixels[:, 1:] == pixels[:, :-1]).sum(1, np.int16) > THUMBNAIL_SIZE**2 // 2


def _verify_candidates(
    thumbnails: Pixels, rows: Indices, hashes: Hashes, is_flat: Mask, candidates: Indices, *, is_first_pass: bool
) -> tuple[Indices, Mask]:
    """Return the pairs whose detail correlates, as indices into `thumbnails`, and whether each is a copy.

    `hashes`, `is_flat` and `candidates` have one entry for each of `rows`. `candidates` is the result of
    `find_candidates`, so it contains indices into `rows`, or -1.

    In the first pass, an image's candidates are tested until one does not match. In later passes, they are tested until
    one matches, also at half-pixel shifts.
    """
    matched_pairs = []
    copy_masks = []
    is_pending = np.ones(len(rows), bool)
    for candidate_column in candidates.T:
        queries = np.flatnonzero(is_pending & (candidate_column >= 0))
        neighbors = candidate_column[queries]
        pairs = np.column_stack([rows[queries], rows[neighbors]])
        is_textured = ~is_flat[queries] & ~is_flat[neighbors]
        unshifted, best_shifted = correlate_pairs(thumbnails, pairs)
        if not is_first_pass:
            is_borderline = (best_shifted >= MIN_HALF_PIXEL_CORRELATION) & (best_shifted < MIN_MATCH_CORRELATION)
            is_refined = is_textured & is_borderline
            best_shifted[is_refined] = _correlate_at_half_pixel_shifts(thumbnails, pairs[is_refined])
        hash_distances = np.bitwise_count(hashes[queries] ^ hashes[neighbors]).sum(1)
        thresholds = np.where(hash_distances <= MAX_SMOOTH_HASH_DISTANCE, MIN_SMOOTH_CORRELATION, MIN_MATCH_CORRELATION)
        is_copy = unshifted >= MIN_COPY_CORRELATION
        is_match = is_copy | (is_textured & (best_shifted >= thresholds))
        is_pending[queries] = is_match if is_first_pass else ~is_match
        matched_pairs.append(pairs[is_match])
        copy_masks.append(is_copy[is_match])
    return np.concatenate(matched_pairs), np.concatenate(copy_masks)


def _correlate_at_half_pixel_shifts(thumbnails: Pixels, pairs: Indices) -> NDArray[np.float64]:
    """Return each pair's best correlation after a vertical, horizontal or diagonal shift of half a pixel."""
    correlations = [correlate_pairs(thumbnails, pairs, axes).best_shifted for axes in ((1,), (2,), (1, 2))]
    best_correlations: NDArray[np.float64] = np.max(correlations, 0)
    return best_correlations
