"""Pillow decodes the PNG files that pixelproof encodes to the original pixels."""

import io

import numpy as np
from PIL import Image

from pixelproof.figures.png import encode_png


def test_encode_png_round_trips_all_run_lengths():
    generator = np.random.default_rng(0)
    for run_length in [*range(1, 270), 517, 2000]:
        gray_row = np.repeat(generator.integers(256, size=3, dtype=np.uint8), [run_length, 1, 2])[None]
        colors = generator.integers(256, size=(3, 4, 3), dtype=np.uint8)
        color_blocks = colors.repeat(1 + run_length % 5, 0).repeat(1 + run_length % 7, 1)
        for pixels in (gray_row, color_blocks):
            assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels, "猫"))), pixels)
