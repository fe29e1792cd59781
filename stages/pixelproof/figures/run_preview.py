"""Load a run's test images as tiles with their predictions, and build the run's preview for the report."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pixelproof.errors import InputError
from pixelproof.figures.tiles import Tile
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import ModelMetadata
from pixelproof.formats.predictions import Predictions

MAX_MISTAKE_COUNT = 20


def check_predictions_match(predictions: Predictions, predictions_path: Path, dataset: Dataset) -> None:
    """Raise InputError unless `predictions` has the image names and labels of the test split, in the same order."""
    class_names = [dataset.metadata.classes[label] for label in dataset.splits["test"].labels]
    if predictions.images != dataset.read_names("test") or predictions.actual != class_names:
        raise InputError(
            f"{predictions_path} does not match the test images and labels in {dataset.directory}. Run `dvc repro`."
        )


def load_prediction_tiles(
    dataset: Dataset, predictions: Predictions, metadata: ModelMetadata, rows: Iterable[int]
) -> list[Tile]:
    """Return the test images at the indices `rows`, each with its label and prediction."""
    return [
        Tile(
            pixels=dataset.splits["test"].images.read_pixels(row),
            name=predictions.images[row],
            actual=predictions.actual[row],
            predicted=predictions.predicted[row],
            confidence=predictions.confidence[row],
            is_calibrated=metadata.is_probe,
        )
        for row in rows
    ]


def build_run_preview(
    dataset: Dataset, predictions: Predictions, metadata: ModelMetadata, grid_tiles: list[Tile]
) -> dict[str, Any]:
    """Return a JSON object with the model's metadata, `grid_tiles` and the tiles of the most confident mistakes."""
    mistake_rows = predictions.find_mistakes()[:MAX_MISTAKE_COUNT]
    mistake_tiles = load_prediction_tiles(dataset, predictions, metadata, mistake_rows)
    return {
        "metadata": metadata.model_dump(mode="json"),
        "grid_tiles": [tile.build_preview() for tile in grid_tiles],
        "mistake_tiles": [tile.build_preview() for tile in mistake_tiles],
    }
