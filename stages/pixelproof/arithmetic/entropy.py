"""Cross-entropy. It works on few values, so it uses NumPy, whose calls are cheaper."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixelproof.arithmetic.unwatched import unwatched

STEPS = 1024  # in one unit of a logit
FURTHEST = 22 * STEPS  # below the largest logit; beyond that the table holds zero
LOSS_STEP = 2.0**-16


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    is_plain = weight is None and size_average is None and reduce is None and ignore_index < 0
    if not is_plain or logits.dim() != 2 or target.dim() != 1 or min(target.tolist(), default=-1) < 0:
        return NotImplemented  # type: ignore[no-any-return]
    return _CrossEntropy.apply(logits.float(), target, reduction, label_smoothing)  # type: ignore[no-any-return]


def softmax(values: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The probabilities, and their negative logarithms."""
    below = np.rint((np.maximum.reduce(values, 1, keepdims=True) - values) * STEPS, dtype=np.float64)
    powers = _powers().take(np.fmin(below, FURTHEST).astype(np.intp))
    totals = np.add.reduce(powers, 1, keepdims=True)
    # Libraries differ in the last of a logarithm's 53 bits, and this keeps 20.
    return powers / totals, np.rint(np.log(totals) / LOSS_STEP) * LOSS_STEP + below / STEPS


@cache
def _powers() -> NDArray[np.float64]:
    powers: NDArray[np.float64] = np.rint(np.exp(np.arange(FURTHEST + 1) / -STEPS) * 2.0**30) / 2.0**30
    return powers


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, reduction: str, smoothing: float) -> Tensor:
        errors, surprises = softmax(logits.numpy(force=True))
        count, classes = errors.shape
        right = np.arange(count), labels.numpy(force=True)
        share = 1 / count if reduction == "mean" else 1
        losses = surprises[right] if reduction == "none" else np.add.reduce(surprises[right]) * share
        errors[right] -= 1 - smoothing
        if smoothing:
            errors -= smoothing / classes
            spread = np.add.reduce(surprises, 1 if reduction == "none" else None)
            losses = losses * (1 - smoothing) + spread * (share * smoothing / classes)
        context.errors = torch.from_numpy((errors * share).astype(np.float32)).to(logits.device)
        return torch.from_numpy(np.asarray(losses, np.float32)).to(logits.device)

    @staticmethod
    @unwatched
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return context.errors * (gradient[:, None] if gradient.dim() else gradient), None, None, None
