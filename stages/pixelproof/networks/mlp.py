"""A multilayer perceptron with one hidden layer of 28 units."""

from torch import nn

SMALLEST_SIDE = 1


def build(shape: tuple[int, int, int], class_count: int) -> nn.Module:
    """Return a network that maps images of `shape` (channels, height, width) to `class_count` logits."""
    channels, height, width = shape
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(channels * height * width, 28),
        nn.ReLU(),
        nn.Linear(28, class_count),
    )
