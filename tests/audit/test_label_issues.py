"""The scores of the audit's check for wrong labels."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from pixelproof.audit import label_issues
from pixelproof.audit.label_issues import compute_label_issue_scores
from synthetic_features import generate_clusters


def test_label_issue_scores_are_fitted_on_training_labels_only():
    features, labels = generate_clusters(300)
    corrupted_labels = np.concatenate([labels[:200], (labels[200:] + 1) % 4])
    clean_scores = compute_label_issue_scores(features, labels, train_count=200, class_count=4).scores
    corrupted_scores = compute_label_issue_scores(features, corrupted_labels, train_count=200, class_count=4).scores
    assert np.array_equal(clean_scores[:200], corrupted_scores[:200])
    assert corrupted_scores[200:].mean() > 0.5 > clean_scores[200:].mean()


def test_label_issue_scores_match_explicit_leave_one_out_regression():
    features, labels = generate_clusters(40)
    unit_features = normalize(features)
    scores, suggested_labels = compute_label_issue_scores(features, labels, 40, class_count=4, round_count=1)
    for row in range(40):
        reference = KernelRidge(0.1, kernel="rbf", gamma=0.5)
        reference.fit(np.delete(unit_features, row, 0), np.eye(4)[np.delete(labels, row)])
        (predictions,) = reference.predict(unit_features[[row]])
        margin = predictions[suggested_labels[row]] - predictions[labels[row]]
        assert scores[row] == pytest.approx(0.5 + margin / 3, abs=1e-4)
        assert predictions[suggested_labels[row]] == np.delete(predictions, labels[row]).max()


def test_label_issue_score_is_zero_for_the_only_image_of_a_class():
    features, labels = generate_clusters(40)
    labels[0] = 4
    assert compute_label_issue_scores(features, labels, train_count=40, class_count=5).scores[0] == 0


def test_label_issue_scores_find_wrong_labels_in_every_partition(monkeypatch):
    monkeypatch.setattr(label_issues, "MAX_PARTITION_SIZE", 80)
    features, true_labels = generate_clusters(300)
    features += 6 * np.eye(60, dtype=np.float32)[true_labels]
    wrong_rows = [0, 5, 10, 101, 102, 250, 251, 252]
    labels = true_labels.copy()
    labels[wrong_rows] = (labels[wrong_rows] + 1) % 4
    scores, suggested_labels = compute_label_issue_scores(features, labels, train_count=240, class_count=4)
    assert sorted(np.argsort(-scores)[: len(wrong_rows)]) == wrong_rows
    assert np.array_equal(suggested_labels[wrong_rows], true_labels[wrong_rows])


def test_second_round_reduces_the_scores_of_correct_labels_among_wrong_ones():
    features, true_labels = generate_clusters(300)
    features += 4 * np.eye(60, dtype=np.float32)[true_labels]
    is_wrong = np.arange(300) % 5 == 0
    labels = np.where(is_wrong, (true_labels + 1) % 4, true_labels)
    one_round_scores = compute_label_issue_scores(features, labels, 300, class_count=4, round_count=1).scores
    default_scores = compute_label_issue_scores(features, labels, 300, class_count=4).scores
    assert default_scores[~is_wrong].mean() < one_round_scores[~is_wrong].mean() - 0.02
