"""Add the test accuracy to the learning curve, from the two log files that training/log_files.py writes."""

import csv
from pathlib import Path

import numpy as np

from pixelproof.errors import InputError
from pixelproof.formats.dataset import Split
from pixelproof.scoring.metrics import compute_fraction

CURVE_COLUMNS = ("step", "epoch", "loss", "train_accuracy", "validation_accuracy", "test_accuracy")


def compute_test_accuracies(predictions_path: Path, test_split: Split) -> dict[int, float]:
    """Return the accuracy of the logged test predictions at `predictions_path`, by step."""
    records = np.load(predictions_path)
    if len(records) > 0 and records.dtype.names is None:
        raise InputError(f"{predictions_path} is from an earlier version, and has no steps. Retrain with `dvc repro`.")
    accuracies = {}
    for record in records:
        predictions = record["predictions"]
        # `choose_subsets` selected the monitored test images with the same call.
        labels = test_split.labels[test_split.sample_rows(len(predictions))]
        accuracies[int(record["step"])] = compute_fraction(predictions == labels)
    return accuracies


def write_learning_curve(output_path: Path, logged_curve_path: Path, test_accuracies: dict[int, float]) -> None:
    """Copy the logged curve to `output_path`, and add `test_accuracies` to the rows of their steps."""
    # `write_csv` is not used because the cells are copied as text, and it would escape one such as -1e-06 as a formula.
    with (
        logged_curve_path.open(encoding="utf-8", newline="") as input_file,
        output_path.open("w", encoding="utf-8", newline="") as output_file,
    ):
        writer = csv.DictWriter(output_file, CURVE_COLUMNS, lineterminator="\n")
        writer.writeheader()
        for row in csv.DictReader(input_file):
            writer.writerow(row | {"test_accuracy": test_accuracies.get(int(row["step"]), "")})
