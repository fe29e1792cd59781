"""What stands in for each of PyTorch's functions. One that returns NotImplemented does not cover those arguments."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pixelproof.arithmetic.activations import activate
from pixelproof.arithmetic.entropy import cross_entropy
from pixelproof.arithmetic.layers import ClassifierLayer, Convolution, Dense
from pixelproof.arithmetic.normalization import batch_norm
from pixelproof.arithmetic.rounding import total
from pixelproof.arithmetic.scoring import closely
from pixelproof.arithmetic.unwatched import kept_by, unwatched

Function = Callable[..., Any]
Layer = Convolution | Dense | ClassifierLayer
STORED = (torch.float32, torch.bfloat16)


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor | None, layer: Layer) -> Tensor:
        context.layer = layer
        result, context.kept = layer.forward(features, weight, bias)
        return result

    @staticmethod
    @unwatched
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *context.layer.backward(kept_by(context), gradient, context.needs_input_grad), None


def conv2d(
    is_scoring: bool, classifier_width: int | None, input: Tensor, weight: Tensor, bias: Tensor | None = None,
    stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1,
) -> Any:  # fmt: skip
    if padding == "valid" or (padding == "same" and all(side % 2 for side in weight.shape[2:])):
        sides = zip(weight.shape[2:], pair(dilation), strict=True)
        padding = [side // 2 * gap * (padding == "same") for side, gap in sides]
    if isinstance(padding, str) or input.dim() != 4 or not _are_covered(input, weight):
        return NotImplemented
    geometry = pair(stride), pair(padding), pair(dilation), groups
    if is_scoring:
        return closely(lambda images, filters: torch.conv2d(images, filters, None, *geometry), input, weight, bias)
    layer = Convolution(*geometry)
    return _Layer.apply(input, weight, bias, ClassifierLayer(layer) if weight.shape[0] == classifier_width else layer)


def linear(
    is_scoring: bool, classifier_width: int | None, input: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Any:
    if weight.dim() != 2 or not _are_covered(input, weight):
        return NotImplemented
    rows = input.reshape(-1, input.shape[-1])
    layer = ClassifierLayer(Dense()) if weight.shape[0] == classifier_width else Dense()
    result = closely(functional.linear, rows, weight, bias) if is_scoring else _Layer.apply(rows, weight, bias, layer)
    return result if input.dim() == 2 else result.view(*input.shape[:-1], -1)


def _are_covered(input: Tensor, weight: Tensor) -> bool:
    return input.dtype in STORED and weight.dtype is torch.float32 and input.numel() > 0


def pair(value: int | Sequence[int]) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value[0], value[-1])


def _max_pool2d(input: Tensor, kernel_size: Any, stride: Any = None, *more: Any, **options: Any) -> Any:
    """Where windows overlap, the backward pass adds."""
    is_apart = all(map(int.__le__, pair(kernel_size), pair(stride or kernel_size)))
    if not is_apart or more or pair(options.get("dilation", 1)) != (1, 1):
        return NotImplemented
    return functional.max_pool2d(input, kernel_size, stride, **options)


def _activation(name: str, is_scoring: bool, input: Tensor, inplace: bool = False, approximate: str = "none") -> Any:
    if approximate != "none" or input.dtype not in STORED:
        return NotImplemented
    source = input.clone() if inplace else input
    result = activate(name, source, is_close=is_scoring)
    return input.copy_(result) if inplace else result


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False, *, dims: int = 99) -> Tensor:
    if not training:
        return input
    shape = [size if dim < dims else 1 for dim, size in enumerate(input.shape)]
    mask = ((torch.rand(shape) >= p) * (1 / (1 - p) if p < 1 else 0.0)).to(input)
    return input.mul_(mask) if inplace else input * mask


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, dims: list[int]) -> Tensor:
        context.shape = values.shape
        return total(values, dims, keepdim=True).to(torch.promote_types(values.dtype, torch.float32))

    @staticmethod
    @unwatched
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.expand(context.shape), None


def _sum(input: Tensor, dim: Any = None, keepdim: bool = False, *, is_mean: bool = False, **others: Any) -> Any:
    dim, keepdim = others.pop("axis", dim), others.pop("keepdims", keepdim)
    if not input.is_floating_point() or not input.numel():
        return (input.mean if is_mean else input.sum)(dim, keepdim, **others)
    if others or not input.dim():
        return NotImplemented
    dims = list(range(input.dim())) if dim is None else [dim] if isinstance(dim, int) else list(dim)
    result = _Sum.apply(input, dims)
    result = result * (result.numel() / input.numel()) if is_mean else result
    return result if keepdim else result.squeeze(dims)


def _adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Any:
    return _sum(input, (-2, -1), True, is_mean=True) if pair(output_size) == (1, 1) else NotImplemented


def _uniform(tensor: Tensor, a: float = 0, b: float = 1, generator: torch.Generator | None = None) -> Tensor:
    """The stock draws, but scaled and shifted in two steps, which some processors would fuse."""
    with torch.no_grad():
        return tensor.copy_(torch.rand(tensor.shape, generator=generator).mul_(b - a).add_(a))


def _kaiming_uniform(
    tensor: Tensor, a: float, mode: str, nonlinearity: Any, generator: torch.Generator | None
) -> Tensor:
    fan = tensor.numel() // max(1, tensor.shape[mode == "fan_out"])
    bound = nn.init.calculate_gain(nonlinearity, a) * math.sqrt(3 / max(1, fan))
    return _uniform(tensor, -bound, bound, generator)


def replacements(*, is_scoring: bool, classifier_width: int | None) -> dict[Function, Function]:
    forms: dict[Function, list[Function]] = {
        partial(conv2d, is_scoring, classifier_width): [functional.conv2d],
        partial(linear, is_scoring, classifier_width): [functional.linear],
        batch_norm: [functional.batch_norm],
        cross_entropy: [functional.cross_entropy],
        _max_pool2d: [functional.max_pool2d],
        _adaptive_avg_pool2d: [functional.adaptive_avg_pool2d],
        partial(_activation, "silu", is_scoring): [functional.silu],
        partial(_activation, "gelu", is_scoring): [functional.gelu],
        partial(_activation, "tanh", is_scoring): [torch.tanh, Tensor.tanh],
        partial(_activation, "sigmoid", is_scoring): [torch.sigmoid, Tensor.sigmoid],
        _dropout: [functional.dropout],
        partial(_dropout, dims=2): [functional.dropout2d],
        _sum: [torch.sum, Tensor.sum],
        partial(_sum, is_mean=True): [torch.mean, Tensor.mean],
        _uniform: [nn.init.uniform_, Tensor.uniform_],
        _kaiming_uniform: [nn.init.kaiming_uniform_],
    }
    return {stock: ours for ours, stocks in forms.items() for stock in stocks}
