"""Smooth activations, as tables over the 65,536 values of bfloat16. Each library approximates `exp` in its own way."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pixelproof.arithmetic.unwatched import unwatched

Pointwise = Callable[[Tensor], Tensor]
NEGLIGIBLE = 2.0**-100  # a later layer's rounding makes zero of anything smaller


def _normal_share(x: Tensor) -> Tensor:
    return torch.special.erfc(x * -(0.5**0.5)) / 2  # type: ignore[no-any-return]


def _silu_slope(x: Tensor) -> Tensor:
    """With the sigmoid rounded as the stock kernel rounds it, so that the two can agree."""
    share = (1 / (1 + (-x).exp().float())).double()
    return share * (1 + x * (1 - share)).float()


# Each function and its slope, as computed in float64; then the stock kernels that may stand in for the tables.
DEFINITIONS: dict[str, tuple[Pointwise, Pointwise, Pointwise, Pointwise]] = {
    "silu": (
        lambda x: x * x.sigmoid(),
        _silu_slope,
        functional.silu,
        lambda x: torch.ops.aten.silu_backward(x.new_ones(()).expand_as(x), x),
    ),
    "gelu": (
        lambda x: x * _normal_share(x),
        lambda x: _normal_share(x) + x * (x * x / -2).exp() / (2 * torch.pi) ** 0.5,
        functional.gelu,
        lambda x: torch.ops.aten.gelu_backward(x.new_ones(()).expand_as(x), x),
    ),
    "tanh": (torch.tanh, lambda x: x.cosh() ** -2, torch.tanh, lambda x: x.cosh() ** -2),
    "sigmoid": (torch.sigmoid, lambda x: (x / 2).cosh() ** -2 / 4, torch.sigmoid, lambda x: (x / 2).cosh() ** -2 / 4),
}


def activate(name: str, features: Tensor, *, is_close: bool) -> Tensor:
    if is_close:  # for scoring: from the nearest entry, along the slope
        nearest = features.bfloat16()
        value, slope = (_table(name, derivative, features.device) for derivative in (0, 1))
        places = _places(nearest)
        return (features - nearest).mul_(_look_up(slope, places)).add_(_look_up(value, places))
    result: Tensor = _Tabulated.apply(features.bfloat16(), name)
    return result.to(features.dtype)


class _Tabulated(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, name: str) -> Tensor:
        context.save_for_backward(features)
        context.function = name
        return _tabulated(name, 0, features.device)(features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _backward(context.function, gradient, *context.saved_tensors), None


@unwatched
def _backward(name: str, gradient: Tensor, features: Tensor) -> Tensor:
    return _tabulated(name, 1, gradient.device)(features).mul_(gradient)


def _every_value() -> Tensor:
    return torch.arange(2**16, dtype=torch.int32).to(torch.int16).view(torch.bfloat16)


@cache
def _table(name: str, derivative: int, device: torch.device) -> Tensor:
    return rounded(DEFINITIONS[name][derivative](_every_value().double()), derivative).to(device)


def rounded(values: Tensor, derivative: int) -> Tensor:
    """Libraries differ in the last bit of float64. The nudge moves a value off the point where that would show."""
    nudged = (values * (1 + 2.0**-40)).float()
    return nudged.bfloat16().float() if derivative else nudged


@cache
def _tabulated(name: str, derivative: int, device: torch.device) -> Pointwise:
    """The stock kernel, if on this machine it gives the table for every value there is, in vectors and singly."""
    table, values = _table(name, derivative, device).bfloat16(), _every_value().to(device)
    stock, strided = DEFINITIONS[name][2 + derivative], torch.stack([values, values], 1)[:, 0]
    if all(((stock(each) - table).abs() < NEGLIGIBLE)[values.isfinite()].all() for each in (values, strided)):
        return stock
    return lambda features: _look_up(table, _places(features))


def _places(features: Tensor) -> Tensor:
    in_memory_order = features.permute(0, 2, 3, 1) if features.dim() == 4 else features
    return in_memory_order.contiguous().view(torch.uint16).int()


def _look_up(table: Tensor, places: Tensor) -> Tensor:
    found = table.index_select(0, places.view(-1)).view(places.shape)
    return found.permute(0, 3, 1, 2) if places.dim() == 4 else found
