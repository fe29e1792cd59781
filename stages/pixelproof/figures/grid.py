"""Draw a grid of captioned images. A mistake is marked by a frame, a cross and bold text, and not only by color."""

import math
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import IdentityTransform

from pixelproof.figures.canvas import GRAY, TEXT_COLOR, VERMILION, open_png_figure
from pixelproof.figures.tiles import Tile

# These lengths are in pixels.
TILE_SIZE = 96
TILE_GAP = 20
FRAME_PADDING = 3
CAPTION_PADDING = 2
LINE_HEIGHT = 16
TITLE_HEIGHT = 52
TITLE_BASELINE_OFFSET = 32
MIN_FIGURE_WIDTH = 560

# These limits apply to each field of a caption, such as a class name.
MAX_LINE_LENGTH = 15
MAX_LINE_COUNT = 5


class _StyledText(NamedTuple):
    text: str
    color: str
    weight: str = "normal"


def draw_grid(path: Path, tiles: list[Tile], title: str, columns: int) -> None:
    """Write a PNG file that shows `tiles` in rows of at most `columns` tiles. `tiles` must not be empty."""
    column_count = min(columns, len(tiles))
    row_count = math.ceil(len(tiles) / column_count)
    column_width = TILE_SIZE + TILE_GAP
    row_height = TILE_SIZE + LINE_HEIGHT * max(len(_build_caption_lines(tile)) for tile in tiles) + TILE_GAP
    width = max(MIN_FIGURE_WIDTH, TILE_GAP + column_count * column_width)
    height = TITLE_HEIGHT + row_count * row_height
    with open_png_figure(path, width, height, title) as figure:
        title_baseline = height - TITLE_BASELINE_OFFSET
        figure.text(TILE_GAP, title_baseline, title, size=12, weight="bold", transform=IdentityTransform())
        for index, tile in enumerate(tiles):
            row, column = divmod(index, column_count)
            left = TILE_GAP + column * column_width
            bottom = height - TITLE_HEIGHT - row * row_height - TILE_SIZE
            _draw_tile(figure, tile, left, bottom)


def _draw_tile(figure: Figure, tile: Tile, left: int, bottom: int) -> None:
    """Draw `tile` and its caption. `left` and `bottom` locate the image's square, in pixels from the lower left."""
    pixel_transform = IdentityTransform()
    image = tile.resize_image(TILE_SIZE).convert("RGB")
    figure.figimage(np.asarray(image), left + (TILE_SIZE - image.width) // 2, bottom + (TILE_SIZE - image.height) // 2)
    if tile.is_mistake:
        frame_size = TILE_SIZE + 2 * FRAME_PADDING
        corner = (left - FRAME_PADDING, bottom - FRAME_PADDING)
        frame = Rectangle(corner, frame_size, frame_size, fill=False, color=VERMILION, linewidth=2.5)
        frame.set_transform(pixel_transform)
        figure.add_artist(frame)
    center = left + TILE_SIZE / 2
    for line_number, line in enumerate(_build_caption_lines(tile), 1):
        baseline = bottom - CAPTION_PADDING - line_number * LINE_HEIGHT
        figure.text(
            center,
            baseline,
            line.text,
            size=8.5,
            ha="center",
            color=line.color,
            weight=line.weight,
            transform=pixel_transform,
        )


def _build_caption_lines(tile: Tile) -> list[_StyledText]:
    """Return the caption of `tile`, with each field wrapped to the width of a tile."""
    return [field._replace(text=line) for field in _build_caption_fields(tile) for line in _wrap_text(field.text)]


def _build_caption_fields(tile: Tile) -> list[_StyledText]:
    """Return the label of a tile without a prediction, or else the prediction, its confidence and the label or name."""
    if tile.predicted is None:
        return [_StyledText(tile.actual or "", TEXT_COLOR)]
    confidence = _StyledText(tile.format_confidence(), GRAY)
    if tile.actual is None:
        return [_StyledText(tile.predicted, TEXT_COLOR), confidence, _StyledText(tile.name, GRAY)]
    label = f"true: {tile.actual}"
    if tile.is_mistake:
        return [_StyledText(f"✗ {tile.predicted}", VERMILION, "bold"), confidence, _StyledText(label, TEXT_COLOR)]
    return [_StyledText(f"✓ {tile.predicted}", TEXT_COLOR), confidence, _StyledText(label, GRAY)]


def _wrap_text(text: str) -> list[str]:
    """Wrap `text` at spaces, hyphens and underscores into at most `MAX_LINE_COUNT` lines.

    Excess lines are omitted from the middle, because names often differ only in their suffixes.
    """
    # The temporary space after each underscore lets textwrap break the line there.
    lines = [line.replace("_ ", "_") for line in textwrap.wrap(text.replace("_", "_ "), MAX_LINE_LENGTH)]
    if len(lines) <= MAX_LINE_COUNT:
        return lines
    return [*lines[: MAX_LINE_COUNT - 2], "…", lines[-1]]
