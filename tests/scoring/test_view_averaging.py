"""Compare test-time augmentation with a reference that uses SciPy's shift and NumPy's flip."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn

from pixelproof.scoring.test_time_augmentation import average_logits_over_views

# Each view is (is_flipped, offset, weight).
FLIP_VIEWS = [(False, 0, 1 / 2), (True, 0, 1 / 2)]
SHIFT_VIEWS = [(False, 0, 1 / 2), (False, -1, 1 / 4), (False, 1, 1 / 4)]
FLIPPED_SHIFT_VIEWS = [(True, 0, 1 / 2), (True, -1, 1 / 4), (True, 1, 1 / 4)]


def compute_view_logits(network, images, is_flipped=False, offset=0):
    """Return the logits of `images` after a diagonal shift by `offset` pixels and an optional horizontal flip."""
    view = ndimage.shift(images, (0, 0, offset, offset), order=0, mode="nearest")
    if is_flipped:
        view = np.flip(view, 3)
    return network(torch.from_numpy(view.copy())).detach().numpy()


@pytest.mark.parametrize(
    "augment, views",
    [
        ({"flip": False, "shift": 0}, [(False, 0, 1)]),
        ({"flip": True, "shift": 0}, FLIP_VIEWS),
        ({"flip": False, "shift": 3}, SHIFT_VIEWS),
        ({"flip": True, "shift": 3}, SHIFT_VIEWS + FLIPPED_SHIFT_VIEWS),
    ],
    ids=["none", "flip", "shift", "flip and shift"],
)
def test_averaged_logits_match_the_reference(augment, views):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 5 * 7, 16), nn.ReLU(), nn.Linear(16, 4))
    images = np.random.default_rng(0).normal(size=(6, 3, 5, 7)).astype(np.float32)
    view_logits = [compute_view_logits(network, images, is_flipped, offset) for is_flipped, offset, _ in views]
    expected = np.average(view_logits, axis=0, weights=[weight for _, _, weight in views])

    actual = average_logits_over_views(network, images, None, compute_view_logits(network, images), augment)
    np.testing.assert_allclose(actual, expected, atol=1e-6)
