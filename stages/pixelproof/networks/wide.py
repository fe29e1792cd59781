"""Two wide convolutions and a hidden layer of 1,024 units."""

from torch import nn

SMALLEST_SIDE = 16


def build(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels, height, width = shape
    rows, columns = (height - 12) // 4, (width - 12) // 4  # left after both convolutions and poolings
    return nn.Sequential(
        nn.Conv2d(channels, 28, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(28, 56, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(56 * rows * columns, 1024),
        nn.ReLU(),
        nn.Linear(1024, classes),
    )
