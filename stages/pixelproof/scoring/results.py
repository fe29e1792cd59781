"""Compute and write the results of the evaluate stage."""

from typing import Any

import numpy as np

from pixelproof.core import paths
from pixelproof.core.files import read_json, write_csv, write_json
from pixelproof.core.stage import Stage
from pixelproof.formats.dataset import Dataset, Split
from pixelproof.formats.predictions import Predictions
from pixelproof.formats.preprocessing import Floats
from pixelproof.scoring import metrics
from pixelproof.scoring.learning_curve import compute_test_accuracies, write_learning_curve

CLASS_SCORE_COLUMNS = ("class", "precision", "recall", "f1", "support")


def compute_run_metrics(
    predictions: Predictions,
    logits: Floats,
    averaged_logits: Floats | None,
    dataset: Dataset,
    training_record: dict[str, Any],
) -> dict[str, float]:
    """Return the contents of reports/metrics/<run>.json for the test split of `dataset`.

    `logits` has shape (image_count, class_count). `averaged_logits` is the result of test-time augmentation, if any.
    `training_record` is the content of models/<run>/training.json.
    """
    labels = dataset.splits["test"].labels
    run_metrics = {
        "accuracy": metrics.compute_accuracy(predictions),
        "loss": metrics.compute_mean_loss(logits, labels),
        "macro_f1": metrics.compute_macro_f1(predictions),
    }
    if averaged_logits is not None:
        run_metrics["accuracy_with_views"] = metrics.compute_fraction(averaged_logits.argmax(1) == labels)
    leaked_rows = dataset.find_leaked_test_rows()
    if 0 < len(leaked_rows) < len(labels):
        correct_without_duplicates = np.delete(predictions.correct, leaked_rows)
        run_metrics["accuracy_without_duplicates"] = metrics.compute_fraction(correct_without_duplicates)
    if "validation_accuracy" in training_record:
        run_metrics["validation_accuracy"] = training_record["validation_accuracy"]
    return run_metrics


def write_prediction_reports(stage: Stage, run_name: str, predictions: Predictions, classes: list[str]) -> None:
    """Write the predictions, the mistakes and the per-class metrics as outputs of `stage`."""
    write_json(stage.output(paths.per_class(run_name)), metrics.compute_class_accuracies(predictions, classes))
    class_scores = metrics.compute_class_scores(predictions, classes)
    write_csv(stage.output(paths.class_scores(run_name)), CLASS_SCORE_COLUMNS, class_scores)
    predictions.save(stage.output(paths.predictions(run_name)))
    predictions.save(stage.output(paths.mistakes(run_name)), predictions.find_mistakes())


def write_training_reports(stage: Stage, run_name: str, test_split: Split, portability_record: dict[str, Any]) -> None:
    """Write the learning curve and the training record under reports/, from the logs under models/<run_name>/.

    `portability_record` describes the inference. It replaces the one from training if training was portable.

    The train stage does not write these reports itself, because `dvc push` omits the outputs that git tracks, and no
    other machine could then restore that stage from the run cache.
    """
    test_accuracies = compute_test_accuracies(stage.input(paths.logged_test_predictions(run_name)), test_split)
    logged_curve_path = stage.input(paths.logged_curve(run_name))
    write_learning_curve(stage.output(paths.curve(run_name)), logged_curve_path, test_accuracies)
    training_record = read_json(stage.input(paths.logged_training(run_name)))
    if not training_record["tied_to_machine_by"]:
        training_record |= portability_record
    write_json(stage.output(paths.training(run_name)), training_record)
