"""Data augmentation: flip, shift, rotate, scale and resize a batch in a single resampling pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Floats
from pixelproof.training.settings import Augment, Resolution

SIZE_INCREMENT = 8  # Progressive sizes are multiples of 8 pixels, so that three 2x2 poolings divide them evenly.
ANGLE_STEPS_PER_DEGREE = 16  # Rotation angles are multiples of 1/16 degree.


def sample_transforms(settings: Augment, rng: np.random.Generator, flip_mask: NDArray[np.bool_]) -> Floats:
    """Return random affine matrices of shape (image_count, 2, 3).

    A matrix maps an output position to an input position, both in pixels from the image center. `flip_mask` has shape
    (image_count,), and selects the images that are flipped horizontally if `settings.flip` is true.
    """
    image_count = len(flip_mask)
    max_angle_steps = round(settings.rotate * ANGLE_STEPS_PER_DEGREE)
    shift_x, shift_y = rng.integers(-settings.shift, settings.shift + 1, (2, image_count))
    angle = np.radians(rng.integers(-max_angle_steps, max_angle_steps + 1, image_count) / ANGLE_STEPS_PER_DEGREE)
    zoom = 1 + settings.scale * (2 * rng.random(image_count) - 1)
    x_sign = np.where(flip_mask & settings.flip, -1, 1)
    # The values are rounded because the last bit of a sine or cosine differs between platforms.
    cos = np.cos(angle).round(6) / zoom
    sin = np.sin(angle).round(6) / zoom
    return np.array([[x_sign * cos, -sin, shift_x], [x_sign * sin, cos, shift_y]], np.float32).transpose(2, 0, 1)


def warp_images(images: Tensor, transforms: Floats, size: tuple[int, int]) -> Tensor:
    """Apply the matrices from `sample_transforms` to `images`, and return shape (image_count, channel_count, *size).

    `images` has shape (image_count, channel_count, height, width), and `size` is the output's (height, width).

    This is `grid_sample` with bilinear interpolation and reflection padding, composed of operations that round
    identically on every processor.
    """
    image_count, channel_count, height, width = images.shape
    x, y = _compute_source_coordinates(transforms, (height, width), size)
    left, right, right_weights = _find_neighbors(x, width)
    top, bottom, bottom_weights = _find_neighbors(y, height)

    def convert_to_tensor(array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(images.device)[:, None]

    def gather_pixels(rows: Indices, columns: Indices) -> Tensor:
        offsets = (convert_to_tensor(rows * width) + convert_to_tensor(columns)).flatten(2)
        pixels = images.flatten(2).gather(2, offsets.expand(-1, channel_count, -1))
        return pixels.view(image_count, channel_count, *size)

    def interpolate_pixels(start: Tensor, end: Tensor, end_weights: Floats) -> Tensor:
        return (end - start).mul_(convert_to_tensor(end_weights)).add_(start)

    def interpolate_rows(rows: Indices) -> Tensor:
        if not right_weights.any():
            return gather_pixels(rows, left)
        return interpolate_pixels(gather_pixels(rows, left), gather_pixels(rows, right), right_weights)

    if not bottom_weights.any():
        return interpolate_rows(top)
    return interpolate_pixels(interpolate_rows(top), interpolate_rows(bottom), bottom_weights)


def compute_progressive_size(settings: Resolution, progress: float, full_size: Sequence[int]) -> tuple[int, int]:
    """Return the (height, width) to train at when the fraction `progress` of the steps is complete.

    The longer side starts at about `settings.start` times its length in `full_size`, and grows by `SIZE_INCREMENT` at
    equal intervals. From the fraction `settings.until` of the steps on, the result is `full_size`.
    """
    full_height, full_width = full_size
    max_length = max(full_size)
    start_length = max(1, round(settings.start * max_length / SIZE_INCREMENT)) * SIZE_INCREMENT
    lengths = range(start_length, max_length, SIZE_INCREMENT)
    if settings.start == 1 or progress >= settings.until or not lengths:
        return full_height, full_width
    current_length = lengths[int(progress / settings.until * len(lengths))]

    def scale_length(length: int) -> int:
        return max(min(length, SIZE_INCREMENT), round(length * current_length / max_length))

    return scale_length(full_height), scale_length(full_width)


def _compute_source_coordinates(
    transforms: Floats, input_size: tuple[int, int], output_size: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Return the x and y in the input of each output pixel. Both broadcast to (image_count, *output_size)."""
    grid_y = _compute_pixel_centers(input_size[0], output_size[0])[:, None]
    grid_x = _compute_pixel_centers(input_size[1], output_size[1])
    # Each of the six matrix entries has shape (image_count, 1, 1).
    (x_from_x, x_from_y, shift_x), (y_from_x, y_from_y, shift_y) = transforms.transpose(1, 2, 0)[..., None, None]
    x = x_from_x * grid_x + shift_x
    y = y_from_y * grid_y + shift_y
    if x_from_y.any():  # Without rotation the axes are independent, and the smaller arrays are faster.
        x = x + x_from_y * grid_y
        y = y + y_from_x * grid_x
    return x, y


def _compute_pixel_centers(input_length: int, output_length: int) -> Floats:
    """Return the centers of the output pixels along one axis, in input pixels from the image center."""
    return ((np.arange(output_length) + 0.5 - output_length / 2) * (input_length / output_length)).astype(np.float32)


def _find_neighbors(coordinates: Floats, length: int) -> tuple[Indices, Indices, Floats]:
    """Return the pixel indices before and after each coordinate, and the interpolation weight of the second.

    `coordinates` are relative to the center of an axis of `length` pixels. Indices beyond an edge are reflected.
    """
    positions = coordinates + np.float32(length / 2 - 0.5)
    floors = np.floor(positions)
    indices = floors.astype(np.intp)
    reflected = np.concatenate([np.arange(length), np.arange(length)[::-1]])
    return reflected.take(indices, mode="wrap"), reflected.take(indices + 1, mode="wrap"), positions - floors
