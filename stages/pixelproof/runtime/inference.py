"""Run a network in batches over images that need not fit in memory."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from pixelproof.arithmetic.mode import Exact
from pixelproof.arithmetic.unwatched import unwatched
from pixelproof.formats.dataset import ImageArray, Indices
from pixelproof.formats.preprocessing import Floats

# The activations of a batch of this size fit in the CPU cache. A GPU uses the same size, because the batch size can
# change the rounding of the logits.
PIXELS_PER_BATCH = 64 * 32 * 32  # This equals 64 images of 32x32.
MIN_BATCH_SIZE = 8


@torch.no_grad()
def compute_logits(
    network: nn.Module,
    images: Floats | ImageArray,
    exact: Exact | None = None,
    rows: Indices | None = None,
    view: Callable[[Tensor], Tensor] | None = None,
) -> Floats:
    """Return float32 logits of shape (len(rows), class_count).

    Args:
        network: The classifier. It is switched to evaluation mode, and stays in that mode.
        images: Normalized images of shape (image_count, channels, height, width).
        exact: The exact arithmetic mode in which `network` runs, or None for native arithmetic.
        rows: The indices of the images to classify. The default is all images.
        view: A transform, such as a flip, that is applied to each batch before `network`.
    """
    network.eval()
    first_parameter = next(network.parameters())
    if rows is None:
        rows = np.arange(len(images))
    batch_size = max(MIN_BATCH_SIZE, PIXELS_PER_BATCH // math.prod(images.shape[2:]))
    logit_batches = []
    for start in range(0, len(rows), batch_size):
        batch = torch.from_numpy(images[rows[start : start + batch_size]])
        batch = batch.to(first_parameter)  # This converts both the dtype and the device.
        if view:
            batch = view(batch)
        with exact or nullcontext():
            logits = network(batch)
        logit_batches.append(unwatched(Tensor.numpy)(logits.float(), force=True))
    return np.concatenate(logit_batches)
