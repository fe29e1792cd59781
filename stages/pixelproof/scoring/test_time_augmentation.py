"""Test-time augmentation: average a network's logits over flipped and shifted views of each image."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from torch import Tensor, nn

from pixelproof.arithmetic.mode import Exact
from pixelproof.formats.dataset import ImageArray
from pixelproof.formats.preprocessing import Floats
from pixelproof.runtime.inference import compute_logits

# These are the weights of a view in the mean. The values are from Keller Jordan's cifar10-airbench.
UNSHIFTED_WEIGHT = 2
SHIFTED_WEIGHT = 1


def average_logits_over_views(
    network: nn.Module, images: ImageArray, exact_mode: Exact | None, original_logits: Floats, augment: dict[str, Any]
) -> Floats:
    """Return the weighted mean of the logits of up to six views, with shape (image_count, class_count).

    `augment` holds the run's augmentation settings. Flips and shifts are used only if training used them.
    `original_logits` are the logits of the unmodified `images`, which are not computed again.
    """
    flips = (False, True) if augment["flip"] else (False,)
    offsets = (0, -1, 1) if augment["shift"] else (0,)
    weighted_logits = []
    total_weight = 0
    for is_flipped, offset in product(flips, offsets):
        logits = original_logits
        if is_flipped or offset:
            logits = compute_logits(network, images, exact_mode, view=partial(_create_view, is_flipped, offset))
        weight = SHIFTED_WEIGHT if offset else UNSHIFTED_WEIGHT
        weighted_logits.append(weight * logits)
        total_weight += weight
    return np.asarray(sum(weighted_logits) / total_weight)


def _create_view(is_flipped: bool, offset: int, images: Tensor) -> Tensor:
    """Shift `images` by `offset` pixels (-1, 0 or 1) along both axes, replicating the edge, then flip if requested."""
    height, width = images.shape[2:]
    padded = nn.functional.pad(images, (1, 1, 1, 1), "replicate")
    start = 1 + offset
    shifted = padded[:, :, start : start + height, start : start + width]
    return shifted.flip(3) if is_flipped else shifted
