"""Test that the log files of training are joined into the reported learning curve."""

import numpy as np
import pytest

from in_process import create_noise_dataset
from pixelproof.errors import InputError
from pixelproof.scoring.learning_curve import compute_test_accuracies, write_learning_curve
from pixelproof.training.log_files import LogRow, write_log_files

HEADER = "step,epoch,loss,train_accuracy,validation_accuracy,test_accuracy"


@pytest.fixture
def split(tmp_path):
    """Return a test split of 10 images."""
    return create_noise_dataset(tmp_path / "data", 20, 4).splits["test"]


def join_log_files(directory, split):
    """Return the text of the reported curve for curve.csv and predictions.npy in `directory`."""
    test_accuracies = compute_test_accuracies(directory / "predictions.npy", split)
    write_learning_curve(directory / "report.csv", directory / "curve.csv", test_accuracies)
    return (directory / "report.csv").read_bytes().decode()


def test_test_accuracy_is_joined_by_step(tmp_path, split):
    labels = split.labels[split.sample_rows(4)]
    one_wrong = (labels + np.array([0, 1, 0, 0])) % 10
    rows = [
        LogRow(1, 1 / 3, {"loss": 2 / 3, "train_accuracy": 0.5, "test_accuracy": 0.123}, one_wrong),
        LogRow(3, 1.0, {"loss": -1e-6, "train_accuracy": 0.5, "validation_accuracy": 0.25}),
        LogRow(60_000, 20_000.0, {"loss": 0.0, "train_accuracy": 1.0}, labels),
    ]
    write_log_files(tmp_path / "curve.csv", tmp_path / "predictions.npy", rows)

    assert (tmp_path / "curve.csv").read_text().splitlines()[:2] == [
        "step,epoch,loss,train_accuracy,validation_accuracy",
        "1,0.3333,0.666667,0.5,",
    ]
    assert join_log_files(tmp_path, split) == (
        f"{HEADER}\n1,0.3333,0.666667,0.5,,0.75\n3,1.0,-1e-06,0.5,0.25,\n60000,20000.0,0.0,1.0,,1.0\n"
    )


def test_curve_without_test_predictions_has_an_empty_test_accuracy_column(tmp_path, split):
    row = LogRow(1, 1, {"loss": 0.5, "train_accuracy": 1.0, "validation_accuracy": 0.75})
    write_log_files(tmp_path / "curve.csv", tmp_path / "predictions.npy", [row])
    assert join_log_files(tmp_path, split) == f"{HEADER}\n1,1,0.5,1.0,0.75,\n"


def test_old_log_files_without_test_predictions_are_accepted(tmp_path, split):
    curve_text = f"{HEADER}\n1,1,0.5,1.0,0.75,\n"
    (tmp_path / "curve.csv").write_text(curve_text)
    np.save(tmp_path / "predictions.npy", np.zeros((0, 0), "<i2"))
    assert join_log_files(tmp_path, split) == curve_text


def test_old_test_predictions_without_steps_are_rejected(tmp_path, split):
    np.save(tmp_path / "predictions.npy", np.zeros((2, 10), "<i2"))
    with pytest.raises(InputError, match="has no steps"):
        compute_test_accuracies(tmp_path / "predictions.npy", split)
