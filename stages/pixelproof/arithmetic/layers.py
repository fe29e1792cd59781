"""Convolution and dense layers, forward and backward. Each sum is shown to be exact before a kernel gets it.

One operand has at most `BITS` bits, so the other's L1 norm, times 2**BITS, bounds a sum of their products.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pixelproof.arithmetic.rounding import BITS, EXACT_UP_TO, in_steps, kernel_type, scalar, short, step_of, whole

LARGEST_NORM = EXACT_UP_TO >> BITS
GRADIENT_BITS = 9  # a few hard images set the scale, and the easy ones must not round to nothing
COARSE_GRADIENT_BITS = 7  # A layer's own quantization leaves values of this precision unchanged.
MAX_COARSE_CLASS_COUNT = 16  # With more classes, the logits' gradient goes through `ClassifierLayer`.
FEWEST_IN_BFLOAT16 = 200_000  # weights of a dense layer; bfloat16 products take longer to start

Kept = tuple[Any, ...]  # from the forward pass for the backward one
Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]  # of the input, the weight and the bias


@dataclass(slots=True)
class Convolution:
    """Results are rounded to bfloat16, whether or not the processor has kernels for it."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int

    def forward(self, images: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Kept]:
        dtype = kernel_type(images.device)
        images, image_step = whole(images)
        images = _channels_last(images, dtype)
        weight, weight_step = _filters(weight)
        step = image_step * weight_step
        filters, shift = _channels_last(weight * scalar(step), dtype), None
        # The bias joins the kernel's sum if it fits the half of the room that the filters leave.
        if bias is not None and step_of(bias, 0) <= step * EXACT_UP_TO / 2:
            shift, bias = in_steps(bias, step).mul_(scalar(step)).bfloat16().to(dtype), None
        features = torch.conv2d(images, filters, shift, self.stride, self.padding, self.dilation, self.groups)
        features = features.bfloat16() if bias is None else features.bfloat16().add_(bias.bfloat16()[:, None, None])
        return features, (images, image_step, weight, weight_step, filters)

    def backward(
        self, kept: Kept, gradient: Tensor, wanted: Sequence[bool], unpool: Callable[[Tensor], Tensor] | None = None
    ) -> Gradients:
        """`unpool` only spreads the gradient out among zeros, so it can wait until that is rounded and measured."""
        images, image_step, weight, weight_step, filters = kept
        bits = GRADIENT_BITS
        if wanted[0] and weight.numel() // weight.shape[1] << bits > LARGEST_NORM:
            bits = min(bits, (EXACT_UP_TO // int(weight.abs().sum((0, 2, 3)).max().item() or 1)).bit_length() - 1)
        gradient, step = whole(gradient, bits)
        parts = list(_parts(gradient)) if wanted[1] or wanted[2] else []
        gradient = _channels_last(unpool(gradient) if unpool else gradient, images.dtype)

        to_images = to_weight = to_bias = None
        if wanted[0]:
            scaled = _channels_last(weight * scalar(step * weight_step), images.dtype)
            to_images = self._kernel([True, False, False], gradient, images, scaled)[0].bfloat16()
        for rows, fits in parts:
            operands: Any = (gradient[rows], images[rows], filters) if len(parts) > 1 else (gradient, images, filters)
            operands = operands if fits else tuple(map(Tensor.double, operands))  # slow, but exact up to 2**53
            _, of_weight, of_bias = self._kernel([False, True, wanted[2]], *operands)
            to_weight = _added(to_weight, of_weight)
            to_bias = _added(to_bias, of_bias) if wanted[2] else None
        return to_images, _times(to_weight, step * image_step), _times(to_bias, step)

    def _kernel(self, mask: list[bool], gradient: Tensor, images: Tensor, filters: Tensor) -> Any:
        geometry = self.stride, self.padding, self.dilation, False, (0, 0), self.groups
        return torch.ops.aten.convolution_backward.default(
            gradient, images, filters, filters.shape[:1], *geometry, mask
        )


def _filters(weight: Tensor) -> tuple[Tensor, float]:
    """With as many bits as keep the sums of the forward pass within half the room."""
    bits, terms = BITS, weight.numel() // weight.shape[0]
    while True:
        numbers, step = whole(weight, bits)
        if terms << bits <= LARGEST_NORM // 2 or numbers.abs().sum((1, 2, 3)).max().item() <= LARGEST_NORM // 2:
            return numbers, step
        bits -= 1


def _parts(gradient: Tensor) -> Iterator[tuple[slice, bool]]:
    """A weight's gradient sums over images and places. Cut the batch so that each part's sums fit, where it can."""
    by_image = functional.avg_pool2d(gradient.abs(), gradient.shape[2:], divisor_override=1)
    norms = by_image.float().numpy(force=True)[:, :, 0, 0].cumsum(0, np.float64)
    start, most = 0, LARGEST_NORM * (1 - 2**-7)  # each image's norm was rounded to bfloat16
    unit = max(1, len(norms) // 16)  # each new size of a part costs a new kernel
    while len(norms):
        fitting = len(norms) if norms[-1].max() <= most else int(norms.max(1).searchsorted(most, "right"))
        count = fitting if fitting == len(norms) else fitting // unit * unit or fitting or 1
        yield slice(start, start + count), fitting > 0
        start, norms = start + count, norms[count:] - norms[count - 1]


def _added(so_far: Tensor | None, part: Tensor) -> Tensor:
    return short(part).float() if so_far is None else so_far.add_(short(part))


def _times(values: Tensor | None, step: float) -> Tensor | None:
    return None if values is None else values.mul_(scalar(step))


def _channels_last(values: Tensor, dtype: torch.dtype) -> Tensor:
    return values.to(dtype, memory_format=torch.channels_last)


class Dense:
    """Small layers give float32. Large ones round to bfloat16, whose kernels are several times faster."""

    def forward(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Kept]:
        is_large = weight.numel() >= FEWEST_IN_BFLOAT16
        features, feature_step = whole(features.float())
        weight, weight_step = whole(weight.bfloat16() if is_large else weight)
        weight = weight.to(kernel_type(weight.device)) if is_large else weight
        result = _product(features, BITS, weight.T, is_large).mul_(scalar(feature_step * weight_step))
        return result if bias is None else result.add_(bias), (features, feature_step, weight, weight_step, is_large)

    def backward(self, kept: Kept, gradient: Tensor, wanted: Sequence[bool], unpool: None = None) -> Gradients:
        features, feature_step, weight, weight_step, is_large = kept
        bits = BITS if is_large else GRADIENT_BITS
        gradient, step = whole(gradient, bits)
        to_features = to_weight = to_bias = None
        if wanted[0]:
            to_features = _product(gradient, bits, weight, is_large).mul_(scalar(step * weight_step))
        if wanted[1]:
            scaled = features * scalar(step * feature_step)
            to_weight = _product(gradient.T, bits, scaled.to(weight.dtype) if is_large else scaled, is_large)
        if wanted[2]:
            to_bias = gradient.sum(0) if gradient.shape[0] << bits <= EXACT_UP_TO else gradient.double().sum(0).float()
        return to_features, to_weight, _times(to_bias, step)


@dataclass(slots=True)
class ClassifierLayer:
    """Wraps the layer that outputs the logits, and doubles the precision of its incoming gradient.

    With C classes, that gradient has one entry near 1 for each image and C - 1 entries near 1 / C. A single
    quantization to `GRADIENT_BITS` would round the small entries to zero, although they hold half of the L1 norm.
    """

    layer: Convolution | Dense

    def forward(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Kept]:
        return self.layer.forward(features, weight, bias)

    def backward(
        self, saved: Kept, gradient: Tensor, needs_gradient: Sequence[bool], unpool: None = None
    ) -> tuple[Tensor | None, ...]:
        """Backpropagate the quantized `gradient` and its residual separately, and add the results."""
        integers, scale = whole(gradient, COARSE_GRADIENT_BITS)
        coarse_gradient = integers * scalar(scale)
        coarse_results = self.layer.backward(saved, coarse_gradient, needs_gradient)
        residual_results = self.layer.backward(saved, gradient - coarse_gradient, needs_gradient)
        return tuple(
            None if coarse is None or residual is None else coarse + residual
            for coarse, residual in zip(coarse_results, residual_results, strict=True)
        )


def _product(left: Tensor, left_bits: int, right: Tensor, is_large: bool) -> Tensor:
    if left.shape[1] << left_bits <= LARGEST_NORM or left.abs().sum(1).max().item() <= LARGEST_NORM:
        result = torch.mm(left.to(right.dtype) if is_large else left, right)
    else:
        result = torch.mm(left.double(), right.double()).float()
    return result.bfloat16().float() if is_large else result
