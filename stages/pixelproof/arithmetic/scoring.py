"""Layers for scoring: close to float32, and with a scale for each image, so that its neighbours cannot sway it."""

from collections.abc import Callable

import torch
from torch import Tensor

from pixelproof.arithmetic.rounding import EXACT_UP_TO, steps_of

Kernel = Callable[[Tensor, Tensor], Tensor]


def closely(kernel: Kernel, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Each operand is split into a coarse part and the rest. Three of their four products matter, and each is exact."""
    room = (EXACT_UP_TO // weight[0].numel()).bit_length() - 1
    if room < 12:  # so many terms that float32 would leave too few bits
        features, weight, room = features.double(), weight.double(), room + 29
    else:
        features = features.float()
    (coarse, rest), (coarse_weight, rest_of_weight) = _split(features, room - room // 2), _split(weight, room // 2)
    result = kernel(rest, coarse_weight).add_(kernel(coarse, rest_of_weight)).add_(kernel(coarse, coarse_weight))
    return result.float() if bias is None else result.float().add_(bias.view(-1, *[1] * (weight.dim() - 2)))


def _split(values: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    if values.dim() == 4:
        values = values.to(memory_format=torch.channels_last)
    rows = (values.permute(0, 2, 3, 1) if values.dim() == 4 else values).flatten(1)
    step = steps_of(torch.maximum(rows.amax(1), -rows.amin(1)), bits).view(-1, *[1] * (values.dim() - 1))
    coarse, fine_step = (values / step).round_().mul_(step), step * 2.0 ** -(bits + 1)
    return coarse, (values - coarse).div_(fine_step).round_().mul_(fine_step)
