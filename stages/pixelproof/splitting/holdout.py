"""Select validation sets and cross-validation folds by hashing group keys, so that a group is never divided."""

import hashlib
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from pixelproof.formats.dataset import Fingerprints, Indices, Split

SPLITMIX64_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # Each has a shift and a multiplier.


def hash_to_unit_interval(keys: Fingerprints, seed: str) -> NDArray[np.float64]:
    """Map each uint64 key to a pseudorandom value in [0, 1) that depends only on the key and `seed`.

    The mixing rounds are those of SplitMix64.
    """
    bits = keys ^ np.frombuffer(hashlib.sha256(seed.encode()).digest()[:8], "<u8")
    for shift, multiplier in SPLITMIX64_ROUNDS:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    # The upper 53 bits are as many as a float64 represents exactly.
    return (bits >> np.uint64(11)) / 2**53


def select_holdout(labels: Indices, group_keys: Fingerprints, fraction: float, seed: str) -> NDArray[np.bool_]:
    """Return a mask of shape (image_count,) that selects about `fraction` of each class, in whole groups.

    A group counts toward the class of its first image. A class with at least two groups has both selected and
    unselected images.
    """
    _, first_rows, group_ids, group_sizes = np.unique(
        hash_to_unit_interval(group_keys, seed), return_index=True, return_inverse=True, return_counts=True
    )
    group_labels = labels[first_rows].tolist()
    remaining_quotas = np.maximum(1, np.rint(np.bincount(labels) * fraction))
    unselected_group_counts = Counter(group_labels)
    is_group_selected = np.zeros(len(first_rows), bool)
    for group_id, label in enumerate(group_labels):
        if remaining_quotas[label] > 0 and unselected_group_counts[label] > 1:
            is_group_selected[group_id] = True
            remaining_quotas[label] -= group_sizes[group_id]
            unselected_group_counts[label] -= 1
    return is_group_selected[group_ids]


def compute_validation_mask(train_split: Split, fraction: float) -> NDArray[np.bool_]:
    """Return which images of `train_split` are held out for validation. With a `fraction` of 0, none are.

    The mask does not depend on a run's seed, because runs that are compared must be scored on the same images.
    """
    if not fraction:
        return np.zeros(len(train_split.labels), bool)
    return select_holdout(train_split.labels, train_split.groups, fraction, "validation")


def assign_folds(labels: Indices, group_keys: Fingerprints, fold_count: int, seed: str) -> Indices:
    """Return each image's fold, from 0 to `fold_count - 1`. Each class's groups are assigned round-robin."""
    _, first_rows, group_ids = np.unique(
        hash_to_unit_interval(group_keys, seed), return_index=True, return_inverse=True
    )
    # The groups are in hash order. The outer argsort gives each group's index after a stable sort by label.
    group_ranks = np.argsort(np.argsort(labels[first_rows], kind="stable"))
    return group_ranks[group_ids] % fold_count
