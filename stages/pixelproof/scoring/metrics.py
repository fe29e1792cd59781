"""Accuracy, loss, precision, recall and F1, rounded to `DECIMALS` digits.

The definitions are scikit-learn's, and a test compares the results. It is not used here because importing
sklearn.metrics takes 0.9 s, which the evaluate stage would spend once for each run.
"""

from collections import Counter
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixelproof.formats.dataset import Indices
from pixelproof.formats.predictions import Predictions, compute_log_probabilities
from pixelproof.formats.preprocessing import Floats

DECIMALS = 6


class ClassScore(NamedTuple):
    """The metrics of one class. `support` is its image count. A ratio whose denominator is 0 is None, never NaN."""

    name: str
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


def compute_class_scores(predictions: Predictions, classes: list[str]) -> list[ClassScore]:
    """Return the metrics of each class in `classes`, in that order."""
    actual_counts = Counter(predictions.actual)
    predicted_counts = Counter(predictions.predicted)
    correct_counts = Counter(
        name for name, is_correct in zip(predictions.actual, predictions.correct, strict=True) if is_correct
    )
    return [
        ClassScore(
            name,
            precision=_compute_ratio(correct_counts[name], predicted_counts[name]),
            recall=_compute_ratio(correct_counts[name], actual_counts[name]),
            f1=_compute_ratio(2 * correct_counts[name], predicted_counts[name] + actual_counts[name]),
            support=actual_counts[name],
        )
        for name in classes
    ]


def compute_class_accuracies(predictions: Predictions, classes: list[str]) -> dict[str, float]:
    """Return the recall of each class in `classes` that has at least one image, by class name."""
    scores = compute_class_scores(predictions, classes)
    return {score.name: score.recall for score in scores if score.recall is not None}


def compute_accuracy(predictions: Predictions) -> float:
    """Return the fraction of `predictions` that are correct."""
    return compute_fraction(predictions.correct)


def compute_fraction(mask: NDArray[np.bool_]) -> float:
    """Return the fraction of the elements of `mask` that are true."""
    return round(float(mask.mean()), DECIMALS)


def compute_macro_f1(predictions: Predictions) -> float:
    """Return the unweighted mean F1 of the classes that occur as a label or as a prediction."""
    scores = compute_class_scores(predictions, sorted({*predictions.actual, *predictions.predicted}))
    return round(fmean(score.f1 or 0 for score in scores), DECIMALS)


def compute_mean_loss(logits: Floats, labels: Indices) -> float:
    """Return the mean cross entropy. `logits` has shape (image_count, class_count), and `labels` (image_count,)."""
    label_log_probabilities = compute_log_probabilities(logits)[np.arange(len(labels)), labels]
    return round(float(-label_log_probabilities.mean()), DECIMALS)


def _compute_ratio(numerator: int, denominator: int) -> float | None:
    return round(numerator / denominator, DECIMALS) if denominator else None
