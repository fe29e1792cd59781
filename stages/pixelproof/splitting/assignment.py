"""Sample a test split by hashing group keys, so that an image stays in its split when other images change."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pixelproof.formats.dataset import Fingerprints, Indices
from pixelproof.splitting.components import find_components
from pixelproof.splitting.holdout import hash_to_unit_interval

MIN_EXPECTED_TEST_COUNT = 5  # A class is large if `test_fraction` of its images is at least this many.


def compute_group_keys(
    group_names: Sequence[str | None], content_fingerprints: Fingerprints, image_sizes: Indices, links: Indices
) -> Fingerprints:
    """Return a key for each image that is equal for images that are linked or have the same group name.

    The key is the hash of a group name if one of those images has a name. Otherwise it is the fingerprint of the
    largest image, so that adding a smaller copy does not change it. The lowest key breaks a tie.

    Args:
        group_names: Each image's group name, or None.
        content_fingerprints: Shape (image_count,).
        image_sizes: Shape (image_count,). Only the order of the values matters.
        links: The indices of duplicate images, of shape (link_count, 2).
    """
    keys = content_fingerprints.copy()
    priorities = image_sizes.copy()
    first_row_by_name: dict[str, int] = {}
    name_links = []
    for row, name in enumerate(group_names):
        if name:
            keys[row] = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "little")
            priorities[row] = np.iinfo(np.int64).max
            name_links.append((row, first_row_by_name.setdefault(name, row)))
    all_links = np.concatenate([links, np.array(name_links, np.int64).reshape(-1, 2)])
    component_ids = find_components(len(keys), all_links)
    # The sort is by component, then descending priority, then key. Each component's first row provides its key.
    order = np.lexsort((keys, -priorities, component_ids))
    representatives = order[np.flatnonzero(np.diff(component_ids[order], prepend=-1))]
    # A component's ID is its lowest row, so it is also an index into `keys`.
    keys[component_ids[representatives]] = keys[representatives]
    return keys[component_ids]


def find_large_classes(labels: Indices, test_fraction: float) -> Indices:
    """Return the labels of the classes that are expected to have at least MIN_EXPECTED_TEST_COUNT test images."""
    return np.flatnonzero(np.bincount(labels) * test_fraction >= MIN_EXPECTED_TEST_COUNT)


def sample_test_mask(labels: Indices, group_keys: Fingerprints, test_fraction: float, seed: int) -> NDArray[np.bool_]:
    """Return which images form the test split, about `test_fraction` of them. A group is never divided.

    A group's split depends only on its key and `seed`, except where that would leave a class without training images,
    put most of a large class into the test split as one group, leave a large class without test images, or leave the
    test split empty.
    """
    hashes = hash_to_unit_interval(group_keys, f"test {seed}")
    large_labels = find_large_classes(labels, test_fraction)
    for label in large_labels:
        group_hashes, group_sizes = np.unique(hashes[labels == label], return_counts=True)
        if group_sizes.max() > max(0.5, test_fraction) * group_sizes.sum():
            # With a hash of at least 1, the group is not sampled, and `add_first_group` tries it last.
            hashes[hashes == group_hashes[group_sizes.argmax()]] += 1
    is_test = hashes < test_fraction
    # For each class without a training image, move its group with the highest hash to the training split.
    for label in np.setdiff1d(labels, labels[~is_test]):
        if is_test[labels == label].all():  # The group that was removed for an earlier label may contain this one too.
            is_test &= hashes != hashes[labels == label].max()

    def add_first_group(candidate_hashes: NDArray[np.float64]) -> None:
        """Add the group with the lowest hash that leaves training images of every class."""
        for group_hash in np.unique(candidate_hashes):
            is_member = hashes == group_hash
            if np.isin(labels[is_member], labels[~is_test & ~is_member]).all():
                is_test[is_member] = True
                return

    for label in np.setdiff1d(large_labels, labels[is_test]):
        if not is_test[labels == label].any():
            add_first_group(hashes[labels == label])
    if not is_test.any():
        add_first_group(hashes)
    return is_test
