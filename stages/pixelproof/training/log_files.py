"""Write the two log files under models/<run>/. The evaluate stage joins them by step in scoring/learning_curve.py.

The logs hold test predictions instead of test accuracies, so that training does not depend on the test labels.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pixelproof.core.files import write_csv
from pixelproof.formats.dataset import Indices

LOGGED_METRICS = ("loss", "train_accuracy", "validation_accuracy")
EPOCH_DECIMALS = 4
METRIC_DECIMALS = 6


class LogRow(NamedTuple):
    """One row of the learning curve.

    Attributes:
        step: The number of completed steps.
        epoch: The number of completed epochs, which can be fractional.
        metrics: The values by name. Only those in `LOGGED_METRICS` are written, and a missing one gives an empty cell.
        test_predictions: The predicted class index of each monitored test image, if they were computed at this step.
    """

    step: int
    epoch: float
    metrics: Mapping[str, float]
    test_predictions: Indices | None = None


def write_log_files(curve_path: Path, predictions_path: Path, rows: Sequence[LogRow]) -> None:
    """Write the metrics of `rows` to a CSV file, and their test predictions to a .npy file.

    The .npy file holds a structured array with the fields `step` and `predictions`. It has one record for each row that
    has test predictions.
    """
    write_csv(curve_path, ["step", "epoch", *LOGGED_METRICS], [_format_cells(row) for row in rows])
    predictions_by_step = {row.step: row.test_predictions for row in rows if row.test_predictions is not None}
    image_count = max(map(len, predictions_by_step.values()), default=0)
    record_dtype = np.dtype([("step", "<i8"), ("predictions", "<i2", (image_count,))])
    with predictions_path.open("wb") as file:
        np.save(file, np.array(list(predictions_by_step.items()), record_dtype))


def _format_cells(row: LogRow) -> list[float | str]:
    cells: list[float | str] = [row.step, round(row.epoch, EPOCH_DECIMALS)]
    for name in LOGGED_METRICS:
        cells.append(round(row.metrics[name], METRIC_DECIMALS) if name in row.metrics else "")
    return cells
