"""Batched inference with `compute_logits`."""

import numpy as np
import torch
from torch import nn

from pixelproof.runtime.inference import compute_logits


def test_compute_logits_applies_rows_and_view_in_evaluation_mode():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(64 * 64, 3))
    images = torch.rand(50, 1, 64, 64)
    rows = np.arange(49, 9, -1)  # At this image size, the 40 rows need three batches.
    actual = compute_logits(network, images.numpy(), rows=rows, view=lambda batch: batch.flip(3))
    expected = network.eval()(images[rows].flip(3))
    np.testing.assert_allclose(actual, expected.detach(), atol=1e-5)
