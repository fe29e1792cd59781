"""`pixelproof predict`: classify images, and print the predictions or write them to a CSV file."""

import sys
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from pixelproof.commands.output_validation import check_output, write_output
from pixelproof.core.files import write_csv
from pixelproof.errors import format_list
from pixelproof.runtime.torch_import import import_torch

if TYPE_CHECKING:
    from pixelproof.prediction import Prediction

DEFAULT_TOP_FOR_CSV = 1
DEFAULT_TOP_FOR_STDOUT = 3
CSV_DECIMALS = 4
MAX_GRID_IMAGE_COUNT = 100
GRID_COLUMN_COUNT = 10
GRID_TITLE = "Model inputs after preprocessing"


def run_predict(
    model: str,
    inputs: list[Path],
    output: Path | None,
    top: int | None,
    grid: Path | None,
    as_is: bool,
    skip_unreadable: bool,
) -> None:
    """Classify `inputs` with `model`, which is a run name or a model file.

    Args:
        inputs: Image files, directories and pixel tables.
        output: The CSV file to write. If it is None, the predictions are printed.
        top: The number of classes to report for each image.
        grid: The PNG file for a grid of the first `MAX_GRID_IMAGE_COUNT` preprocessed images.
        as_is: Disables the conversion of photos to MNIST's format.
        skip_unreadable: Lists unreadable files and continues, instead of raising InputError.
    """
    check_output(output, ".csv", inputs)
    check_output(grid, ".png", inputs)
    import_torch(spin=False)  # Idle threads must not busy-wait, because other processes decode images on those cores.
    from pixelproof.prediction import Classifier

    classifier = Classifier(model)
    default_top = DEFAULT_TOP_FOR_CSV if output else DEFAULT_TOP_FOR_STDOUT
    top = min(top or default_top, len(classifier.metadata.classes))
    stream = classifier.stream(*inputs, top=top, as_is=as_is, skip_unreadable=skip_unreadable)
    grid_predictions = list(islice(stream, MAX_GRID_IMAGE_COUNT))
    predictions = chain(grid_predictions, stream)
    if output:
        _save_csv(output, predictions, top, is_probe=classifier.metadata.is_probe)
    else:
        for prediction in predictions:
            print(_format_prediction(prediction))
    if classifier.skipped:
        print(f"skipped {len(classifier.skipped)} file(s):{format_list(classifier.skipped)}", file=sys.stderr)
    if grid and grid_predictions:
        _save_grid(grid, grid_predictions)


def _format_prediction(prediction: "Prediction") -> str:
    fields = [prediction.path, *(f"{label} ({confidence:.1%})" for label, confidence in prediction.top)]
    if prediction.familiar is False:  # It is None unless the model is a probe.
        fields.append("unfamiliar: not similar to any training image")
    return "  ".join(fields)


def _save_csv(path: Path, predictions: Iterable["Prediction"], top: int, *, is_probe: bool) -> None:
    column_names = ["path", "label", "confidence"]
    for rank in range(2, top + 1):
        column_names += [f"label_{rank}", f"confidence_{rank}"]
    if is_probe:
        column_names += ["familiar", "distance"]
    with write_output(path) as temporary_path:
        write_csv(temporary_path, column_names, map(_build_csv_row, predictions))
    print(f"wrote {path}", file=sys.stderr)


def _build_csv_row(prediction: "Prediction") -> list[object]:
    row: list[object] = [prediction.path]
    for label, confidence in prediction.top:
        row += [label, round(confidence, CSV_DECIMALS)]
    if prediction.distance is not None:
        row += [prediction.familiar, round(prediction.distance, CSV_DECIMALS)]
    return row


def _save_grid(path: Path, predictions: list["Prediction"]) -> None:
    # Matplotlib is slow to import, and only --grid needs it.
    from pixelproof.figures.grid import draw_grid
    from pixelproof.figures.tiles import Tile

    tiles = [
        Tile(
            prediction.pixels,
            Path(prediction.path).name,
            predicted=f"{prediction.label} (unfamiliar)" if prediction.familiar is False else prediction.label,
            confidence=prediction.confidence,
            is_calibrated=bool(prediction.familiar),  # A probe is calibrated only for familiar images.
        )
        for prediction in predictions
    ]
    with write_output(path) as temporary_path:
        draw_grid(temporary_path, tiles, GRID_TITLE, GRID_COLUMN_COUNT)
    print(f"wrote {path}", file=sys.stderr)
