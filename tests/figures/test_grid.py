"""The layout, captions and reproducibility of PNG grids."""

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageColor

from pixelproof.figures.canvas import VERMILION
from pixelproof.figures.grid import TILE_SIZE, _build_caption_lines, draw_grid
from pixelproof.figures.tiles import Tile

RED = (255, 0, 0)
GREEN = (0, 255, 0)
BLUE = (0, 0, 255)


def create_solid_tile(color=RED, actual="cat", predicted="cat"):
    pixels = np.tile(np.array(color, np.uint8).reshape(3, 1, 1), (1, 8, 8))
    return Tile(pixels, "a.png", actual, predicted, 0.5)


def find_pixels(path, color):
    """Return the (row, column) of each pixel of `color` in the image at `path`."""
    return np.argwhere((np.asarray(Image.open(path)) == color).all(2))


def test_draw_grid_fills_rows_from_top_left(tmp_path):
    path = tmp_path / "grid.png"
    draw_grid(path, [create_solid_tile(color) for color in (RED, GREEN, BLUE)], "title", 2)
    regions = [find_pixels(path, color) for color in (RED, GREEN, BLUE)]
    assert [len(region) for region in regions] == [TILE_SIZE**2] * 3
    (first_top, first_left), (second_top, second_left), (third_top, third_left) = (region[0] for region in regions)
    assert first_top == second_top < third_top
    assert first_left == third_left < second_left


@pytest.mark.parametrize(("predicted", "has_frame"), [("cat", False), ("dog", True)])
def test_draw_grid_frames_only_mistakes(tmp_path, predicted, has_frame):
    path = tmp_path / "grid.png"
    draw_grid(path, [create_solid_tile(predicted=predicted)], "title", 2)
    image_top, _ = find_pixels(path, RED)[0]
    assert any(row < image_top for row, _ in find_pixels(path, ImageColor.getrgb(VERMILION))) == has_frame


def test_draw_grid_ignores_user_matplotlib_configuration(tmp_path):
    tiles = [create_solid_tile(actual="$x^$ 猫")]  # The label is invalid mathtext, and the font lacks its last glyph.
    draw_grid(tmp_path / "default.png", tiles, "title", 2)
    with matplotlib.rc_context({"figure.facecolor": "black", "font.family": "monospace"}):
        draw_grid(tmp_path / "configured.png", tiles, "title", 2)
    assert (tmp_path / "configured.png").read_bytes() == (tmp_path / "default.png").read_bytes()


@pytest.mark.parametrize(
    ("actual", "predicted", "expected"),
    [
        ("cat", None, ["cat"]),
        (None, "dog", ["dog", "score 0.500", "a.png"]),
        ("cat", "cat", ["✓ cat", "score 0.500", "true: cat"]),
        ("cat", "dog", ["✗ dog", "score 0.500", "true: cat"]),
        ("american_pit_bull_terrier", None, ["american_pit_", "bull_terrier"]),
        ("".join(letter * 15 for letter in "abcdef"), None, ["a" * 15, "b" * 15, "c" * 15, "…", "f" * 15]),
    ],
)
def test_build_caption_lines_selects_and_wraps_fields(actual, predicted, expected):
    tile = create_solid_tile(actual=actual, predicted=predicted)
    assert [line.text for line in _build_caption_lines(tile)] == expected
