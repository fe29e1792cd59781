"""Render an MNIST-style digit as a simulated photo: dark ink on unevenly lit paper, off center, upsampled and noisy."""

import numpy as np
from PIL import Image


def save_as_photo(digit, path, generator):
    """Save a photo of `digit`, a uint8 array of shape (height, width) with light strokes on black, to `path`.

    The NumPy `generator` determines the photo's size, layout, lighting, noise, tint and JPEG quality.
    """
    width, height = generator.integers(240, 640, 2)
    digit_size = int(min(width, height) * generator.uniform(0.35, 0.95))
    left = generator.integers(0, width - digit_size + 1)
    top = generator.integers(0, height - digit_size + 1)
    canvas = Image.new("L", (width, height))
    canvas.paste(Image.fromarray(digit).resize((digit_size, digit_size), Image.Resampling.BICUBIC), (left, top))
    ink_opacity = np.asarray(canvas, np.float32) / 255

    rows, columns = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    light_row, light_column = generator.uniform(-0.2, 1.2, 2)
    squared_distance = (rows - light_row) ** 2 + (columns - light_column) ** 2
    peak_brightness = generator.uniform(170, 250)
    falloff = generator.uniform(0.2, 0.5)
    illumination = peak_brightness * (1 - falloff * squared_distance / squared_distance.max())

    contrast = generator.uniform(0.5, 0.9)
    noise = generator.uniform(2, 10) * generator.standard_normal(ink_opacity.shape, np.float32)
    gray = illumination * (1 - contrast * ink_opacity) + noise
    tint = generator.uniform(0.88, 1, 3).astype(np.float32)
    rgb = gray.astype(np.float32)[..., None] * tint
    Image.fromarray(rgb.clip(0, 255).astype(np.uint8)).save(path, quality=int(generator.integers(50, 92)))
