"""LeNet-5's layer sizes, with ReLU and max pooling."""

from torch import nn

SMALLEST_SIDE = 16


def build(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels, height, width = shape
    rows, columns = (height - 12) // 4, (width - 12) // 4  # left after both convolutions and poolings
    return nn.Sequential(
        nn.Conv2d(channels, 6, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * rows * columns, 120),
        nn.ReLU(),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, classes),
    )
