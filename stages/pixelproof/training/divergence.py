"""Detect that training has diverged."""

import torch
from torch import nn

from pixelproof.arithmetic.unwatched import unwatched
from pixelproof.errors import InputError

MAX_LOSS = 10_000  # For comparison, a uniform prediction over a million classes has a loss of 14.


class DivergenceError(InputError):
    """The loss or the weights have grown without bound."""

    def __init__(self, step_count: int, symptom: str) -> None:
        super().__init__(f"Training diverged: after {step_count} steps, {symptom}. Lower optimizer.lr in params.yaml.")


def check_loss(loss: float, step_count: int) -> None:
    """Raise DivergenceError if `loss`, measured after `step_count` steps, is NaN or at least `MAX_LOSS`."""
    if not loss < MAX_LOSS:
        raise DivergenceError(step_count, f"the loss is {loss:.3g}")


@unwatched
def check_weights(network: nn.Module, step_count: int) -> None:
    """Raise DivergenceError if a parameter of `network`, trained for `step_count` steps, is not finite."""
    if not all(torch.isfinite(parameter).all() for parameter in network.parameters()):
        raise DivergenceError(step_count, "the weights contain NaN or infinity")
