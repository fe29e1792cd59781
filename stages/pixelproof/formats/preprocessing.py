"""The parameters that convert an image to a network's input. Both data sets and model files store them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

Shape = tuple[int, int, int]  # The order is channels, height, width.
Fit = Literal["pad", "crop", "stretch"]
Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Levels = tuple[int, int]
FULL_16_BIT_RANGE = (0, 65535)


class Preprocessing(BaseModel, frozen=True):
    """The size and normalization of a network's input. The field names are part of the file formats.

    Attributes:
        shape: The channel count, height and width.
        fit: How an image with another aspect ratio is resized to `shape`.
        mean: The value that is subtracted from each channel, after pixels are scaled to the range 0 to 1.
        std: The value by which each channel is then divided.
        is_mnist: Whether the training images have MNIST's format, to which prediction then converts photos of digits.
        levels: The values of a 16-bit image that are mapped to 0 and 255.
    """

    shape: Shape
    fit: Fit
    mean: tuple[float, ...]
    std: tuple[float, ...]
    is_mnist: bool = False
    levels: Levels = FULL_16_BIT_RANGE

    def normalize(self, pixels: Pixels) -> Floats:
        """Return `(pixels / 255 - mean) / std` as float32. `pixels` has the shape (..., channels, height, width)."""
        # Each step is a single IEEE 754 operation, so the result is identical on every processor.
        values = pixels.astype(np.float32)
        values /= 255
        values -= _reshape_per_channel(self.mean)
        values /= _reshape_per_channel(self.std)
        return values

    def denormalize(self, values: Floats) -> Pixels:
        """Return the uint8 pixels from which `normalize` computed `values`."""
        scaled_pixels = values * _reshape_per_channel(self.std) + _reshape_per_channel(self.mean)
        pixels: Pixels = np.rint(scaled_pixels * 255).astype(np.uint8)
        return pixels


def _reshape_per_channel(values: tuple[float, ...]) -> Floats:
    """Return `values` with the shape (channels, 1, 1), which broadcasts over images."""
    return np.array(values, np.float32).reshape(-1, 1, 1)
