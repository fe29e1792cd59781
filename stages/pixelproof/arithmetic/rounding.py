"""Round operands so far that a sum of their products is exact, and so the same in any order and from any kernel."""

import math
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

BITS = 8  # of an operand: bfloat16 holds every whole number up to 2**8
EXACT_UP_TO = 2**24  # and float32, in which all kernels add, every one up to this
SMALLEST_EXPONENT = -30  # keeps every product clear of denormal floats, which some kernels flush to zero

_NO_FRACTION = {kind: torch.tensor(1.5 / torch.finfo(kind).eps, dtype=kind) for kind in (torch.float32, torch.float64)}


@cache
def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    is_present = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return bool(is_present and torch.ops.mkldnn._is_mkldnn_bf16_supported())


@cache
def kernel_type(device: torch.device) -> torch.dtype:
    """Either gives the same sums. On CUDA, bfloat16 kernels round before they add the bias."""
    return torch.bfloat16 if device.type == "cpu" and has_bfloat16(device) else torch.float32


@lru_cache(maxsize=1024)
def scalar(value: float) -> Tensor:
    """A Python number as an operand costs more than a small tensor's whole operation."""
    with torch.inference_mode(False):
        return torch.tensor(value, dtype=torch.float32)


def step_of(values: Tensor, bits: int) -> float:
    """The power of two by which these values have at most `bits` bits. A maximum has no order to depend on."""
    in_memory_order = values.permute(0, 2, 3, 1) if values.dim() == 4 else values
    low, high = torch.aminmax(in_memory_order)
    return 2.0 ** (max(math.frexp(max(-low.item(), high.item()))[1], SMALLEST_EXPONENT) - bits)


def steps_of(largest: Tensor, bits: int) -> Tensor:
    """Likewise for several maxima at once."""
    largest = largest.clamp(min=2.0**SMALLEST_EXPONENT)
    return largest / largest.frexp().mantissa * 2.0**-bits


def whole(values: Tensor, bits: int = BITS) -> tuple[Tensor, float]:
    """Whole numbers up to 2**bits, and what each one stands for."""
    step = step_of(values, bits)
    return in_steps(values, step), step


def in_steps(values: Tensor, step: float) -> Tensor:
    """`round` wakes all threads for a few thousand values. Adding a number whose last bit is 1 rounds alike."""
    if (large := _NO_FRACTION.get(values.dtype)) is None or not values.is_cpu:
        return (values * scalar(1 / step)).round_()
    return torch.add(large, values, alpha=1 / step).sub_(large)  # the product is exact, fused or not


def short(values: Tensor) -> Tensor:
    """Round to bfloat16 by the same steps from any type."""
    return (values.float() if values.dtype is torch.float64 else values).bfloat16()


def root(values: Tensor) -> Tensor:
    """On the CPU, PyTorch's own goes to MKL, which need not round correctly."""
    return torch.from_numpy(np.asarray(np.sqrt(values.numpy()))) if values.is_cpu else values.sqrt()


def total(values: Tensor, dim: int | list[int] | None = None, keepdim: bool = False) -> Tensor:
    """A sum in float64, of values rounded as little as that allows."""
    numbers, step = whole(values.double(), 53 - max(20, values.numel().bit_length()))
    return numbers.sum(dim, keepdim=keepdim) * step


def fine_product(left: Tensor, right: Tensor) -> Tensor:
    """A matrix product in float64, which leaves each operand about 20 bits."""
    bits = (53 - left.shape[-1].bit_length()) // 2
    (left, left_step), (right, right_step) = whole(left.double(), bits), whole(right.double(), bits)
    return (left @ right).mul_(left_step * right_step)
