"""Test the affine augmentation and progressive resizing."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from pixelproof.training import augment
from pixelproof.training.settings import Augment, Resolution


@pytest.mark.parametrize("size", [(9, 12), (5, 7)])
@pytest.mark.parametrize(
    "options", [{"flip": True, "shift": 3}, {"flip": True, "shift": 2, "rotate": 40, "scale": 0.3}]
)
def test_warp_images_matches_grid_sample(options, size):
    rng = np.random.default_rng(0)
    images = torch.rand(20, 3, 9, 12)
    transforms = augment.sample_transforms(Augment(**options), rng, rng.random(20) < 0.5)
    # `affine_grid` measures coordinates in half widths and half heights, not in pixels.
    normalized = torch.tensor(transforms) * torch.tensor([6, 4.5, 1]) / torch.tensor([[6], [4.5]])
    grid = functional.affine_grid(normalized, [20, 3, *size], align_corners=False)
    expected = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    torch.testing.assert_close(augment.warp_images(images, transforms, size), expected, atol=1e-5, rtol=0)


def test_sample_transforms_covers_the_configured_ranges():
    settings = Augment(shift=2, rotate=30, scale=0.2)
    transforms = augment.sample_transforms(settings, np.random.default_rng(0), np.ones(5000, bool))
    angles = np.degrees(np.arctan2(transforms[:, 1, 0], transforms[:, 0, 0]))
    zooms = np.linalg.det(transforms[:, :, :2]) ** -0.5
    assert set(transforms[:, :, 2].ravel()) == {-2, -1, 0, 1, 2}
    assert (angles.min(), angles.max()) == pytest.approx((-30, 30), abs=0.2)
    assert (zooms.min(), zooms.max()) == pytest.approx((0.8, 1.2), abs=0.01)


def test_progressive_size_grows_in_equal_intervals():
    settings = Resolution(start=0.5, until=0.5)
    sizes = [augment.compute_progressive_size(settings, progress, (24, 32)) for progress in (0, 0.24, 0.25, 0.49, 0.5)]
    assert sizes == [(12, 16), (12, 16), (18, 24), (18, 24), (24, 32)]
