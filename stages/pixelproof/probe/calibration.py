"""Calibrate a probe's confidence by temperature scaling."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from pixelproof.formats.dataset import Indices
from pixelproof.formats.predictions import compute_log_probabilities
from pixelproof.formats.preprocessing import Floats
from pixelproof.probe.logistic_regression import ABSENT_CLASS_LOGIT

LOG2_SCALE_BOUNDS = (-4, 5)  # The factor for the logits ranges from 1/16 to 32.
LOG2_SCALE_TOLERANCE = 0.01


class Calibration(NamedTuple):
    """A factor for the logits, which is the inverse of a temperature, and the cross-entropy that it achieves."""

    logit_scale: float
    loss: float


def fit_logit_scale(logits: Floats, labels: Indices) -> Calibration:
    """Find the factor that minimizes the cross-entropy of out-of-fold `logits` of shape (image_count, class_count).

    As in Platt scaling, the targets are smoothed: the most probable other class gets 1 / (image_count + 2), so that a
    few correct predictions do not yield a confidence of 1. Images whose class was absent from the fit are ignored.
    """
    # An absent class has a logit near ABSENT_CLASS_LOGIT, so half of that value separates it from the other classes.
    is_class_present = logits[np.arange(len(labels)), labels] > ABSENT_CLASS_LOGIT / 2
    if not is_class_present.any():
        return Calibration(logit_scale=1.0, loss=0.0)
    logits = logits[is_class_present]
    labels = labels[is_class_present]
    rows = np.arange(len(labels))
    smoothing = 1 / (len(labels) + 2)
    is_label = np.arange(logits.shape[1]) == labels[:, None]
    best_other_classes = np.where(is_label, -np.inf, logits).argmax(1)

    def compute_loss(log2_scale: float) -> float:
        log_probabilities = compute_log_probabilities(logits * np.float32(2**log2_scale))
        label_terms = (1 - smoothing) * log_probabilities[rows, labels]
        other_terms = smoothing * log_probabilities[rows, best_other_classes]
        return float(-(label_terms + other_terms).mean())

    options = {"xatol": LOG2_SCALE_TOLERANCE}
    result = minimize_scalar(compute_loss, bounds=LOG2_SCALE_BOUNDS, method="bounded", options=options)
    return Calibration(logit_scale=float(2**result.x), loss=float(result.fun))
