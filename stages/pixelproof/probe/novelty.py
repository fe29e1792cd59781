"""Fit the reference features and the distance threshold by which a probe recognizes unfamiliar images."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixelproof.features.neighbors import SEMANTIC_FEATURE_COUNT, find_nearest, normalize_rows
from pixelproof.formats.dataset import Fingerprints, Indices
from pixelproof.formats.preprocessing import Floats
from pixelproof.splitting.holdout import hash_to_unit_interval

# The threshold accepts this fraction of the training images, each compared with the images of other groups.
FAMILIAR_FRACTION = 0.95
MAX_REFERENCE_COUNT = 8192
# With few neighbors, a few atypical training images make everything that resembles them familiar.
MAX_NEIGHBOR_COUNT = 20
MIN_IMAGES_PER_NEIGHBOR = 4  # The neighbor count is the number of sampled images divided by this, up to the maximum.
MAX_REPEAT_COUNT = 4


class NoveltyModel(NamedTuple):
    """An image is familiar if its mean distance to the `neighbor_count` nearest references is at most `threshold`."""

    references: NDArray[np.float16]  # (reference_count, at most SEMANTIC_FEATURE_COUNT), unit vectors
    threshold: Floats  # a scalar
    neighbor_count: int


def fit_novelty(features: Floats, labels: Indices, groups: Fingerprints) -> NoveltyModel:
    """Fit a novelty model to the training `features` of shape (image_count, feature_count).

    `labels` and `groups` have shape (image_count,). The references are the features of a sample of these images.
    """
    sampled_rows = _sample_rows(groups)
    neighbor_count = int(np.clip(len(sampled_rows) // MIN_IMAGES_PER_NEIGHBOR, 1, MAX_NEIGHBOR_COUNT))
    reference_rows = sampled_rows.repeat(_compute_repeat_counts(labels[sampled_rows], neighbor_count))
    references = normalize_rows(features[reference_rows, :SEMANTIC_FEATURE_COUNT]).astype(np.float16)
    neighbors = find_nearest(
        features[sampled_rows],
        references.astype(np.float32),
        neighbor_count,
        groups=(groups[sampled_rows], groups[reference_rows]),
    )
    threshold = np.quantile(neighbors.distances, FAMILIAR_FRACTION, method="higher")
    return NoveltyModel(references, np.array(threshold, np.float32), neighbor_count)


def _sample_rows(groups: Fingerprints) -> Indices:
    """Return a deterministic sample of at most `MAX_REFERENCE_COUNT` rows, in ascending order.

    The number of rows from each group is limited. Otherwise all neighbors could be copies of one image.
    """
    shuffled_rows = np.argsort(hash_to_unit_interval(np.arange(len(groups), dtype=np.uint64), "memory"))
    # This is the lowest limit at which groups of equal size still supply enough rows for MAX_NEIGHBOR_COUNT.
    max_rows_per_group = math.ceil(MIN_IMAGES_PER_NEIGHBOR * MAX_NEIGHBOR_COUNT / len(np.unique(groups)))
    row_counts = Counter[int]()
    sampled_rows = []
    for row, group in zip(shuffled_rows.tolist(), groups[shuffled_rows].tolist(), strict=True):
        row_counts[group] += 1
        if row_counts[group] <= max_rows_per_group:
            sampled_rows.append(row)
    return np.sort(sampled_rows[:MAX_REFERENCE_COUNT])


def _compute_repeat_counts(labels: Indices, neighbor_count: int) -> Indices:
    """Return how often each image occurs among the references, from 1 to `MAX_REPEAT_COUNT`.

    The images of a class that is much smaller than the others are repeated. Most of their nearest references would
    otherwise belong to other classes, which would make the whole class unfamiliar.
    """
    class_sizes = np.bincount(labels)[labels]
    sufficient_size = min(np.median(class_sizes), MIN_IMAGES_PER_NEIGHBOR * neighbor_count)
    repeat_counts: Indices = np.clip(sufficient_size // class_sizes, 1, MAX_REPEAT_COUNT).astype(np.int64)
    return repeat_counts
