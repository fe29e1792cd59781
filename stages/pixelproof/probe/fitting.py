"""Fit a probe's head to features, with the penalty and the calibration chosen by cross-validation."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pixelproof.features.standardization import compute_standardization
from pixelproof.formats.dataset import Fingerprints, Indices
from pixelproof.formats.predictions import compute_log_probabilities
from pixelproof.formats.preprocessing import Floats
from pixelproof.probe.calibration import fit_logit_scale
from pixelproof.probe.head import Head
from pixelproof.probe.logistic_regression import Float64Array, LogisticRegression
from pixelproof.probe.novelty import fit_novelty
from pixelproof.splitting.holdout import assign_folds

FOLD_COUNT = 5
INVERSE_PENALTIES = [0.002, 0.01, 0.05, 0.25]  # These are the candidates for C, the inverse L2 penalty strength.


class HeadFitResult(NamedTuple):
    """A fitted head, the selected entry of `INVERSE_PENALTIES`, and metrics on the training images."""

    head: Head
    inverse_penalty: float
    train_loss: float
    train_accuracy: float
    out_of_fold_accuracy: float


def fit_head(
    features: Floats, labels: Indices, groups: Fingerprints, class_count: int, seed: int, *, is_balanced: bool
) -> HeadFitResult:
    """Fit a head whose penalty has the lowest calibrated out-of-fold loss.

    Args:
        features: The training features, of shape (image_count, feature_count).
        labels: The class indices, of shape (image_count,), from 0 to `class_count` - 1.
        groups: The group keys, of shape (image_count,). The images of a group are assigned to the same fold.
        class_count: The number of classes, including any that have no training image.
        seed: The seed of the assignment to folds.
        is_balanced: If true, each class has the same total weight in the loss.
    """
    mean, std = compute_standardization(features)
    sample_weights = _compute_balanced_weights(labels, class_count) if is_balanced else np.ones(len(labels))
    regression = LogisticRegression((features - mean) / std, labels, class_count, sample_weights)
    fold_indices = assign_folds(labels, groups, FOLD_COUNT, f"folds {seed}")
    with threadpool_limits(1):  # The number of BLAS threads would change the rounding.
        out_of_fold_logits = regression.compute_out_of_fold_logits(INVERSE_PENALTIES, fold_indices)
        calibrations = [fit_logit_scale(logits, labels) for logits in out_of_fold_logits]
        best_index = int(np.argmin([calibration.loss for calibration in calibrations]))
        coefficients = regression.fit_coefficients(INVERSE_PENALTIES[best_index], np.ones(len(labels), bool))
        coefficients *= np.float32(calibrations[best_index].logit_scale)
        novelty_model = fit_novelty(features, labels, groups)
        head = Head(
            mean=mean,
            spread=std,
            weight=coefficients[:-1].T.copy(),
            bias=coefficients[-1],
            memory=novelty_model.references,
            limit=novelty_model.threshold,
            neighbor_count=novelty_model.neighbor_count,
        )
        train_logits = head.compute_logits(features)
    return HeadFitResult(
        head=head,
        inverse_penalty=INVERSE_PENALTIES[best_index],
        train_loss=float(-compute_log_probabilities(train_logits)[np.arange(len(labels)), labels].mean()),
        train_accuracy=_compute_accuracy(train_logits, labels),
        out_of_fold_accuracy=_compute_accuracy(out_of_fold_logits[best_index], labels),
    )


def _compute_balanced_weights(labels: Indices, class_count: int) -> Float64Array:
    """Return a weight for each image that is inversely proportional to the size of its class."""
    class_sizes = np.bincount(labels, minlength=class_count)
    return len(labels) / class_count / class_sizes[labels]


def _compute_accuracy(logits: Floats, labels: Indices) -> float:
    return float((logits.argmax(1) == labels).mean())
