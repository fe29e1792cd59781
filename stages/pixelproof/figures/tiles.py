"""A tile is one image with its caption. The PNG grids and the HTML report's grids consist of tiles."""

import base64
import io
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from pixelproof.figures.png import encode_png
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.preprocessing import Pixels
from pixelproof.images.decoding import convert_to_image

# These sizes are those of an image's longer edge, in pixels.
MAX_THUMBNAIL_SIZE = 96
MAX_LOSSLESS_SIZE = 48

JPEG_QUALITY = 85
NEAREST_NEIGHBOR_SCALE_THRESHOLD = 1.9
MAX_DISPLAYED_PROBABILITY = 0.999  # A higher probability could be rounded to 100.0%.


@dataclass(frozen=True)
class Tile:
    """An image of shape (channel_count, height, width), with its label and its prediction if those are known.

    `actual` and `predicted` are class names. `confidence` is from 0 to 1, and `is_calibrated` is whether it estimates
    the probability that the prediction is correct.
    """

    pixels: Pixels
    name: str
    actual: str | None = None
    predicted: str | None = None
    confidence: float | None = None
    is_calibrated: bool = False

    @property
    def is_mistake(self) -> bool:
        """Whether the tile has both a label and a prediction, and they differ."""
        return None not in (self.actual, self.predicted) and self.actual != self.predicted

    def format_confidence(self) -> str:
        """Return a percentage if the confidence is calibrated. An uncalibrated softmax is shown as a score."""
        if self.confidence is None:
            return ""
        if self.is_calibrated:
            return f"{min(self.confidence, MAX_DISPLAYED_PROBABILITY):.1%} sure"
        return f"score {self.confidence:.3f}"

    def resize_image(self, size: int) -> Image.Image:
        """Return the image with a longer edge of `size` pixels.

        Above a scale factor of `NEAREST_NEIGHBOR_SCALE_THRESHOLD` there is no interpolation, so that the grid shows the
        network's actual input.
        """
        image = convert_to_image(self.pixels)
        scale = size / max(image.size)
        width = max(1, round(image.width * scale))
        height = max(1, round(image.height * scale))
        method = Image.Resampling.NEAREST if scale > NEAREST_NEIGHBOR_SCALE_THRESHOLD else Image.Resampling.LANCZOS
        return image.resize((width, height), method)

    def build_preview(self) -> dict[str, Any]:
        """Return the tile as a JSON object for the report's templates. `source` is the data URL of a thumbnail."""
        return {
            "source": self._encode_thumbnail(),
            "name": self.name,
            "actual": self.actual,
            "predicted": self.predicted,
            "certainty": self.format_confidence(),
        }

    def _encode_thumbnail(self) -> str:
        """Return a data URL, of a PNG file for images up to `MAX_LOSSLESS_SIZE` and of a JPEG file for larger ones."""
        size = max(self.pixels.shape[1:])
        thumbnail = self.resize_image(min(size, MAX_THUMBNAIL_SIZE))
        if size <= MAX_LOSSLESS_SIZE:
            media_type = "image/png"
            content = encode_png(np.asarray(thumbnail))
        else:
            media_type = "image/jpeg"
            buffer = io.BytesIO()
            thumbnail.save(buffer, "jpeg", quality=JPEG_QUALITY)
            content = buffer.getvalue()
        return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


class TileLoader:
    """Loads a data set's images as tiles. It reads each split's image names once."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._read_names = cache(dataset.read_names)

    def load_tile(self, split: str, row: int) -> Tile:
        """Return the image at index `row` of the split named `split`, with its name and label."""
        split_arrays = self._dataset.splits[split]
        class_name = self._dataset.metadata.classes[split_arrays.labels[row]]
        return Tile(split_arrays.images.read_pixels(row), self._read_names(split)[row], class_name)
