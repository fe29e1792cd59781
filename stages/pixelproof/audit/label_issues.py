"""Score how probable it is that a label is wrong, by leave-one-out kernel ridge regression on features.

Kernel ridge regression gives each image's leave-one-out prediction in closed form, and a few wrong labels have little
effect on it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import inv

from pixelproof.features.neighbors import normalize_rows
from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Floats

RIDGE_PENALTY = 0.1
MAX_PARTITION_SIZE = 5000  # This limits the training images of one regression, whose cost is cubic in their number.
# An image's margin is the prediction for the best other class minus the prediction for its label.
# Over this range of margins, the next round's target changes linearly from the label to the prediction.
RELABELING_MARGINS = (0.2, 0.8)
MAX_MARGIN = 1.5  # This exceeds 1, because a regression's predictions are not confined to the range from 0 to 1.
NEUTRAL_SCORE = 0.5  # This is the score at a margin of 0.


class LabelIssueScores(NamedTuple):
    """For each image, a score from 0 to 1 and the most probable class other than its label.

    The score exceeds `NEUTRAL_SCORE` if that class is more probable than the label.
    """

    scores: Floats
    suggested_labels: Indices


def compute_label_issue_scores(
    features: Floats, labels: Indices, train_count: int, class_count: int, round_count: int = 2
) -> LabelIssueScores:
    """Score each label by how much the other training images favor a different class.

    An image whose class has no other training image has the score 0.

    Args:
        features: The standardized features, of shape (image_count, feature_count).
        labels: The class indices, of shape (image_count,), from 0 to `class_count` - 1.
        train_count: The model is fitted on `labels[:train_count]`. The other rows are only scored.
        class_count: The number of classes.
        round_count: The number of fits. Each fit after the first replaces suspect labels by the previous predictions.
    """
    scores = np.zeros(len(labels), np.float32)
    suggested_labels = labels.copy()
    for rows in _partition_rows(labels, train_count):
        partition_train_count = int((rows < train_count).sum())
        result = _score_partition(features[rows], labels[rows], partition_train_count, class_count, round_count)
        scores[rows] = result.scores
        suggested_labels[rows] = result.suggested_labels
    return LabelIssueScores(scores, suggested_labels)


def _partition_rows(labels: Indices, train_count: int) -> list[Indices]:
    """Assign the rows round-robin to partitions, stratified by the training labels. Each partition is sorted."""
    partition_count = math.ceil(train_count / MAX_PARTITION_SIZE)
    # The argsort of an argsort is each row's index in the sorted order.
    train_ranks = np.argsort(np.argsort(labels[:train_count], kind="stable"))
    ranks = np.concatenate([train_ranks, np.arange(len(labels) - train_count)])
    return [np.flatnonzero(ranks % partition_count == index) for index in range(partition_count)]


def _score_partition(
    features: Floats, labels: Indices, train_count: int, class_count: int, round_count: int
) -> LabelIssueScores:
    """Score one partition with one regression. The arguments are as in `compute_label_issue_scores`."""
    unit_features = normalize_rows(features)
    one_hot_labels = np.eye(class_count, dtype=np.float32)[labels]
    kernel = np.exp(unit_features @ unit_features[:train_count].T - 1)  # For unit vectors, this is RBF with gamma 0.5.
    kernel[np.diag_indices(train_count)] += RIDGE_PENALTY
    inverse_kernel = inv(kernel[:train_count])

    targets = one_hot_labels[:train_count]
    for _ in range(round_count):
        dual_coefficients = inverse_kernel @ targets
        leave_one_out_predictions = targets - dual_coefficients / inverse_kernel.diagonal()[:, None]
        predictions = np.concatenate([leave_one_out_predictions, kernel[train_count:] @ dual_coefficients])
        other_class_predictions = np.where(one_hot_labels > 0, -np.inf, predictions)
        margins = other_class_predictions.max(1) - (predictions * one_hot_labels).sum(1)
        relabeling_weights = np.interp(margins, RELABELING_MARGINS, (0, 1)).astype(np.float32)[:, None]
        soft_labels = (1 - relabeling_weights) * one_hot_labels + relabeling_weights * predictions.clip(0, 1)
        targets = soft_labels[:train_count]

    # These are the numbers of training images with the same label, excluding the image itself.
    same_class_counts = np.bincount(labels[:train_count], minlength=class_count)[labels]
    same_class_counts[:train_count] -= 1
    # Margins from -MAX_MARGIN to MAX_MARGIN map linearly to scores from 0 to 1.
    scores = np.clip(NEUTRAL_SCORE + margins / MAX_MARGIN / 2, 0, 1)
    return LabelIssueScores(np.where(same_class_counts > 0, scores, 0), other_class_predictions.argmax(1))
