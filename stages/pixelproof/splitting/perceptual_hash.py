"""Compute perceptual hashes of thumbnails, and find each hash's approximate nearest neighbors by Hamming distance."""

import hashlib
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Pixels
from pixelproof.splitting.blur import build_blur_matrix

HASH_BYTES = 32
BLOCK_WEIGHTS = (1, 2, 3, 4, 3, 2, 1)
BLOCK_CENTERS = slice(3, 28, 3)  # These are 9 of a thumbnail's 32 rows or columns.
TABLE_COUNT = 48
KEY_BYTES = 4
MAX_SORT_OFFSET = 2  # A hash is compared with this many of its successors in each sorted table.
MAX_CANDIDATE_COUNT = 4  # This limit applies to each hash.

# A candidate is packed into one int64, so that sorting orders by query index, then distance, then neighbor index.
# The query is the hash whose neighbors are searched.
QUERY_SHIFT = 32
DISTANCE_SHIFT = 24
NEIGHBOR_MASK = 2**DISTANCE_SHIFT - 1

Hashes = NDArray[np.uint64]


def compute_hashes(thumbnails: Pixels) -> Hashes:
    """Return a 256-bit hash of each thumbnail. The shapes are (image_count, 32, 32) and (image_count, 4).

    Each bit is the sign of a fixed random projection of the gradients between overlapping blocks.
    """
    image_count, size, _ = thumbnails.shape
    block_matrix = build_blur_matrix(BLOCK_WEIGHTS, size)[BLOCK_CENTERS]
    # BLOCK_WEIGHTS sums to 16 along each axis, so a block's value is 16 times its weighted mean, rounded down.
    blocks = np.floor(block_matrix @ thumbnails.astype(np.float32) @ block_matrix.T / 16)
    gradients = np.concatenate([np.diff(blocks, axis=axis).reshape(image_count, -1) for axis in (1, 2)], 1)
    projection_bits = _generate_random_bytes("signs", gradients.shape[1], 8 * HASH_BYTES) & 1
    projection = projection_bits.astype(np.float32) * 2 - 1
    return np.packbits(gradients @ projection > 0, axis=1).view(np.uint64)


def find_candidates(
    hashes: Hashes, max_distances: Indices, component_ids: Indices, is_anchor: NDArray[np.bool_]
) -> Indices:
    """Return the indices of each hash's approximate nearest neighbors, by locality-sensitive hashing.

    Each of TABLE_COUNT tables sorts the hashes by KEY_BYTES of their bytes, and only hashes that are then at most
    MAX_SORT_OFFSET positions apart are compared. All arguments have length hash_count, which is at most 2**24.

    Args:
        hashes: The result of `compute_hashes`, of shape (hash_count, 4).
        max_distances: Each hash's limit, from 0 to 256. A pair's Hamming distance is at most the lower of its two.
        component_ids: Each hash's component. Hashes of the same component are not paired.
        is_anchor: A pair is returned only if this is true for at least one of its hashes.

    Returns:
        An array of shape (hash_count, MAX_CANDIDATE_COUNT). Each row starts with the nearest and is padded with -1.
    """
    hash_count = len(hashes)
    words = hashes.T.copy()
    limits = max_distances.astype(np.int16)
    packed_candidates = np.zeros(0, np.int64)
    byte_permutations = np.argsort(_generate_random_bytes("tables", TABLE_COUNT, HASH_BYTES), kind="stable")
    for byte_indices in byte_permutations[:, :KEY_BYTES]:
        order = _argsort_by_bytes(hashes, byte_indices)
        sorted_words = words.take(order, 1)
        sorted_limits = limits[order]
        new_candidates = []
        for offset in range(1, MAX_SORT_OFFSET + 1):
            distances = np.bitwise_count(sorted_words[:, offset:] ^ sorted_words[:, :-offset]).sum(0, np.int16)
            positions = np.flatnonzero(distances <= np.minimum(sorted_limits[offset:], sorted_limits[:-offset]))
            first = order[positions]
            second = order[positions + offset]
            is_eligible = (component_ids[first] != component_ids[second]) & (is_anchor[first] | is_anchor[second])
            new_candidates += _pack_pairs(first[is_eligible], second[is_eligible], distances[positions[is_eligible]])
        packed_candidates = np.concatenate([packed_candidates, *new_candidates])
        if len(packed_candidates) > 4 * MAX_CANDIDATE_COUNT * hash_count:  # Pruning bounds the memory use.
            packed_candidates, _ = _select_nearest_candidates(packed_candidates)
    packed_candidates, ranks = _select_nearest_candidates(packed_candidates)
    candidates = np.full((hash_count, MAX_CANDIDATE_COUNT), -1)
    candidates[packed_candidates >> QUERY_SHIFT, ranks] = packed_candidates & NEIGHBOR_MASK
    return candidates


@cache
def _generate_random_bytes(seed: str, *shape: int) -> NDArray[np.uint8]:
    """Return pseudorandom bytes of `shape`. They come from SHAKE-128, so they do not depend on the NumPy version."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(math.prod(shape)), np.uint8).reshape(shape)


def _argsort_by_bytes(hashes: Hashes, byte_indices: Indices) -> Indices:
    """Return the stable order of `hashes` by 31 bits of the four bytes at `byte_indices`."""
    keys = np.ascontiguousarray(hashes.view(np.uint8)[:, byte_indices]).view("<u4")[:, 0].astype(np.int64) >> 1
    # The key is in the high bits and the index in the low bits, so one sort of int64 values gives a stable order.
    # The key has only 31 bits, so that the sign bit remains 0.
    return np.sort((keys << 32) | np.arange(len(hashes))) & (2**32 - 1)


def _pack_pairs(first: Indices, second: Indices, distances: NDArray[np.int16]) -> list[Indices]:
    """Return the packed candidates for both directions of the pairs."""
    distance_bits = distances.astype(np.int64) << DISTANCE_SHIFT
    return [(first << QUERY_SHIFT) | distance_bits | second, (second << QUERY_SHIFT) | distance_bits | first]


def _select_nearest_candidates(packed_candidates: Indices) -> tuple[Indices, Indices]:
    """Return each query's nearest MAX_CANDIDATE_COUNT distinct candidates, and their ranks within that query."""
    sorted_candidates = np.sort(packed_candidates)
    distinct_candidates = sorted_candidates[np.diff(sorted_candidates, prepend=-1) > 0]
    positions = np.arange(len(distinct_candidates))
    is_query_start = np.diff(distinct_candidates >> QUERY_SHIFT, prepend=-1) > 0
    # A rank is the offset from the position of the query's first candidate.
    ranks = positions - np.maximum.accumulate(np.where(is_query_start, positions, 0))
    is_selected = ranks < MAX_CANDIDATE_COUNT
    return distinct_candidates[is_selected], ranks[is_selected]
