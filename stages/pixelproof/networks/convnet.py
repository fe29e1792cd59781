"""A network of two narrow convolutions and one linear layer."""

from torch import nn

SMALLEST_SIDE = 16


def build(shape: tuple[int, int, int], class_count: int) -> nn.Module:
    """Return a network that maps images of `shape` (channels, height, width) to `class_count` logits."""
    channels, height, width = shape
    # Each convolution removes 4 rows and columns, and each pooling halves the remainder: ((size - 4) // 2 - 4) // 2.
    feature_height = (height - 12) // 4
    feature_width = (width - 12) // 4
    return nn.Sequential(
        nn.Conv2d(channels, 10, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(10, 20, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(20 * feature_height * feature_width, class_count),
    )
