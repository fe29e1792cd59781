"""Validation sets and folds consist of whole groups, and depend only on the group keys and the seed."""

import numpy as np

from pixelproof.splitting.holdout import assign_folds, hash_to_unit_interval, select_holdout

GROUP_KEYS = np.arange(120, dtype=np.uint64) // 3
LABELS = np.arange(120) // 30


def test_hash_to_unit_interval_returns_recorded_values():
    """Other values would change the splits of every existing project."""
    keys = np.array([0, 1, 2**64 - 1], np.uint64)
    assert hash_to_unit_interval(keys, "test 0").tolist() == [
        0.019203950387226332,
        0.6640892111145543,
        0.30515103277975253,
    ]


def test_select_holdout_selects_whole_groups_of_each_class():
    is_selected = select_holdout(LABELS, GROUP_KEYS, 0.2, "seed")
    assert not set(GROUP_KEYS[is_selected]) & set(GROUP_KEYS[~is_selected])
    assert np.bincount(LABELS[is_selected]).tolist() == [6, 6, 6, 6]


def test_select_holdout_leaves_one_group_of_each_class():
    is_selected = select_holdout(LABELS, GROUP_KEYS, 0.99, "seed")
    assert np.bincount(LABELS[~is_selected]).tolist() == [3, 3, 3, 3]


def test_assign_folds_distributes_whole_groups_of_each_class_evenly():
    folds = assign_folds(LABELS, GROUP_KEYS, 5, "seed")
    assert (folds.reshape(-1, 3) == folds[::3, None]).all()
    for label in range(4):
        assert np.bincount(folds[label == LABELS]).tolist() == [6] * 5
