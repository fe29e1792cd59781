"""Test that a holdout has the same class proportions as the data set."""

import numpy as np

from pixelproof.splitting.holdout import select_holdout


def test_select_holdout_is_stratified():
    rng = np.random.default_rng(0)
    for _ in range(50):
        labels = rng.integers(6, size=rng.integers(30, 400))
        group_keys = rng.permutation(len(labels)).astype(np.uint64)
        fraction = rng.uniform(0.05, 0.5)
        is_selected = select_holdout(labels, group_keys, fraction, "seed")
        for label, class_size in enumerate(np.bincount(labels)):
            # A class with at least two images has both selected and unselected images.
            expected_count = max(0, min(class_size - 1, max(1, round(class_size * fraction))))
            assert is_selected[labels == label].sum() == expected_count
