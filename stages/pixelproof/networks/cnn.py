"""A network of two padded convolutions and one linear layer."""

from torch import nn

SMALLEST_SIDE = 4


def build(shape: tuple[int, int, int], class_count: int) -> nn.Module:
    """Return a network that maps images of `shape` (channels, height, width) to `class_count` logits."""
    channels, height, width = shape
    # The padded convolutions preserve the size, and each of the two poolings halves it.
    feature_height = height // 4
    feature_width = width // 4
    return nn.Sequential(
        nn.Conv2d(channels, 16, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * feature_height * feature_width, class_count),
    )
