"""Tile captions and thumbnails."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from pixelproof.figures.tiles import Tile


def generate_pixels(height, width):
    return np.random.default_rng(0).integers(256, size=(3, height, width), dtype=np.uint8)


def decode_thumbnail(tile):
    header, content = tile.build_preview()["source"].split(",")
    image = Image.open(io.BytesIO(base64.b64decode(content)))
    assert header == f"data:{image.get_format_mimetype()};base64"
    return image


@pytest.mark.parametrize(
    ("confidence", "is_calibrated", "expected"),
    [(None, False, ""), (0.5, False, "score 0.500"), (0.5, True, "50.0% sure"), (1.0, True, "99.9% sure")],
)
def test_tile_shows_percentage_only_for_calibrated_confidence(confidence, is_calibrated, expected):
    tile = Tile(generate_pixels(4, 4), "a.png", "cat", "dog", confidence, is_calibrated)
    assert tile.build_preview()["certainty"] == expected


@pytest.mark.parametrize(
    ("actual", "predicted", "expected"),
    [("cat", "dog", True), ("cat", "cat", False), ("cat", None, False), (None, "dog", False)],
)
def test_is_mistake_requires_label_and_different_prediction(actual, predicted, expected):
    assert Tile(generate_pixels(4, 4), "a.png", actual, predicted).is_mistake is expected


def test_resize_image_enlarges_small_image_without_interpolation():
    pixels = generate_pixels(4, 8)
    expected = pixels.transpose(1, 2, 0).repeat(3, 0).repeat(3, 1)
    assert np.array_equal(Tile(pixels, "a.png").resize_image(24), expected)


def test_build_preview_encodes_small_image_losslessly():
    pixels = generate_pixels(20, 48)
    assert np.array_equal(decode_thumbnail(Tile(pixels, "a.png")), pixels.transpose(1, 2, 0))


def test_build_preview_reduces_large_image_to_jpeg_thumbnail():
    thumbnail = decode_thumbnail(Tile(generate_pixels(100, 200), "a.png"))
    assert thumbnail.format == "JPEG"
    assert thumbnail.size == (96, 48)
