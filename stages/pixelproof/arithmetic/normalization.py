"""Batch norm. `addcmul` is safe here: the product of two bfloat16 numbers is exact in float32, fused or not."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pixelproof.arithmetic.rounding import BITS, EXACT_UP_TO, root, short, steps_of, whole
from pixelproof.arithmetic.unwatched import kept_by, unwatched

SIDE = 16  # a window of 16x16 products of two 8-bit numbers is the most that float32 adds exactly
assert SIDE**2 * 4**BITS <= EXACT_UP_TO


def batch_norm(
    features: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if features.dim() not in (2, 4):
        return NotImplemented  # type: ignore[no-any-return]
    planes = features if features.dim() == 4 else features[:, :, None, None]
    if training:
        result: Tensor = _FromBatch.apply(planes, weight, bias, running_mean, running_var, momentum, eps)
    elif torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in (features, weight, bias)):
        return NotImplemented  # type: ignore[no-any-return]
    else:
        assert running_mean is not None and running_var is not None
        factor = (torch.ones_like(running_var) if weight is None else weight) / root(running_var + eps)
        shift = (0 if bias is None else bias) - running_mean * factor
        result = (planes * factor[:, None, None]).add_(shift[:, None, None]).to(features.dtype)
    return result if features.dim() == 4 else result.flatten(1).float()


class _FromBatch(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor | None, bias: Tensor | None, *running: Any) -> Tensor:
        running_mean, running_variance, momentum, epsilon = running
        features, step = whole(features) if features.dtype is torch.bfloat16 else _whole_by_channel(features)
        features = features.to(torch.bfloat16, memory_format=torch.channels_last)
        count = features.numel() // features.shape[1]
        mean = _channel_sums(features) * (1 / count)
        variance = (_channel_sums(features * features) * (1 / count) - mean * mean).clamp_(min=0)
        inverse = root(variance + epsilon / (step * step)).reciprocal_()
        if running_mean is not None:
            unbiased = variance * (step * step * count / max(1, count - 1))
            for kept, now in ((running_mean, mean * step), (running_variance, unbiased)):
                kept.mul_(1 - momentum).add_((now * momentum).float())
        factor = short(inverse if weight is None else inverse * weight)
        context.kept = features, step, mean, inverse, factor.double(), count
        return torch.addcmul(_planes((0 if bias is None else bias) - mean * factor), features, _planes(factor))

    @staticmethod
    @unwatched
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, feature_step, mean, inverse, factor, count = kept_by(context)
        gradient, step = whole(gradient)
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        to_bias = _channel_sums(gradient)
        to_weight = (_channel_sums(gradient * features) - mean * to_bias) * inverse
        slope, factor = to_weight * inverse * (1 / count), factor * (step / feature_step)
        shift = factor * (slope * mean - to_bias * (1 / count))
        result = torch.addcmul(_planes(shift), features, _planes(-factor * slope)).addcmul_(gradient, _planes(factor))
        wanted = zip((to_weight, to_bias), context.needs_input_grad[1:], strict=False)
        return result, *((sums * step).float() if is_wanted else None for sums, is_wanted in wanted), *[None] * 4


def _whole_by_channel(features: Tensor) -> tuple[Tensor, Any]:
    """What does not come from a convolution may have channels of very unequal size."""
    steps = steps_of(features.abs().amax((0, 2, 3)), BITS)
    return (features / steps[:, None, None]).round_(), steps.double()


def _channel_sums(numbers: Tensor) -> Tensor:
    """Pooling adds each window in float32 and rounds once, which `sum` does not promise."""
    window = [min(side, SIDE) for side in numbers.shape[2:]]
    return functional.avg_pool2d(numbers, window, ceil_mode=True, divisor_override=1).double().sum((0, 2, 3))


def _planes(values: Tensor) -> Tensor:
    return short(values)[:, None, None]
