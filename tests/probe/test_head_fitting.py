"""The logistic regression, the calibration and the novelty threshold of a probe's head."""

import numpy as np
import pytest
from sklearn import linear_model

from pixelproof.formats.predictions import compute_probabilities
from pixelproof.probe.calibration import fit_logit_scale
from pixelproof.probe.fitting import INVERSE_PENALTIES, fit_head
from pixelproof.probe.logistic_regression import LogisticRegression, compute_linear_logits
from synthetic_features import generate_clusters


def fit_ungrouped_head(features, labels, *, is_balanced):
    groups = np.arange(len(labels), dtype=np.uint64)
    return fit_head(features, labels, groups, labels.max() + 1, seed=1, is_balanced=is_balanced).head


def test_logistic_regression_matches_scikit_learn():
    features, labels = generate_clusters(300)
    sample_weights = np.linspace(0.5, 1.5, 300)
    coefficients = LogisticRegression(features, labels, 4, sample_weights).fit_coefficients(0.05, np.ones(300, bool))
    reference = linear_model.LogisticRegression(alpha=1 / 0.05, tol=1e-8)
    reference.fit(features.astype(float), labels, sample_weights)
    actual = compute_probabilities(compute_linear_logits(features, coefficients))
    assert actual == pytest.approx(reference.predict_proba(features), abs=0.01)


def test_fit_head_calibrates_confidence_despite_duplicate_training_images():
    features, labels = generate_clusters(300)
    groups = np.arange(300, dtype=np.uint64).repeat(4)
    result = fit_head(features.repeat(4, 0), labels.repeat(4), groups, 4, seed=1, is_balanced=False)
    test_features, test_labels = generate_clusters(4000, seed=1)
    outputs = result.head.compute_outputs(test_features)
    probabilities = compute_probabilities(outputs.logits)
    accuracy = (probabilities.argmax(1) == test_labels).mean()
    assert 0.7 < accuracy < 0.95
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.04)
    assert result.out_of_fold_accuracy == pytest.approx(accuracy, abs=0.05)
    assert outputs.is_familiar.mean() == pytest.approx(0.95, abs=0.025)


def test_fit_head_selects_a_weak_penalty_if_the_signal_has_low_variance():
    # Only the small difference between two strongly correlated features separates the classes.
    labels = np.arange(300) % 2
    generator = np.random.default_rng(0)
    features = generator.normal(size=(300, 10)).astype(np.float32)
    features[:, 1] = features[:, 0] + 0.5 * labels
    result = fit_head(features, labels, np.arange(300, dtype=np.uint64), 2, seed=1, is_balanced=False)
    assert result.inverse_penalty == max(INVERSE_PENALTIES)


def test_logit_scale_smooths_the_confidence_of_a_perfect_classifier():
    labels = np.arange(8) % 2
    logits = np.eye(2, dtype=np.float32)[labels]
    calibration = fit_logit_scale(logits, labels)
    assert compute_probabilities(logits * calibration.logit_scale).max(1) == pytest.approx(9 / 10, abs=0.005)


def test_fit_head_with_balanced_weights_increases_the_recall_of_a_small_class():
    features, labels = generate_clusters(400)
    is_selected = (labels != 0) | (np.arange(400) < 60)
    test_features, test_labels = generate_clusters(2000, seed=1)
    recalls = {}
    for is_balanced in (False, True):
        head = fit_ungrouped_head(features[is_selected], labels[is_selected], is_balanced=is_balanced)
        recalls[is_balanced] = (head.compute_logits(test_features[test_labels == 0]).argmax(1) == 0).mean()
    assert recalls[True] > recalls[False] + 0.1


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0, 0, 1, 1, 1, 2]], ids=["two images", "a class of one image"])
def test_fit_head_is_finite_with_very_few_images(labels):
    features, _ = generate_clusters(len(labels))
    head = fit_ungrouped_head(features, np.array(labels), is_balanced=True)
    assert np.isfinite(head.compute_logits(features)).all()
    assert np.isfinite(head.limit)


@pytest.mark.parametrize("copy_count", [1, 10])
def test_novelty_rejects_neighbors_of_atypical_images_and_accepts_a_small_class(copy_count):
    generator = np.random.default_rng(0)
    centers = generator.normal(size=(4, 100))

    def sample_cluster(index, count):
        return (centers[index] + generator.normal(0, 0.8, (count, 100))).astype(np.float32)

    # Class 0 contains four images of the out-of-distribution cluster 3, and class 2 has only eight images.
    features = np.concatenate([sample_cluster(*cluster) for cluster in [(0, 146), (3, 4), (1, 150), (2, 8)]])
    labels = np.arange(3).repeat([150, 150, 8])
    rows = np.arange(len(labels)).repeat(copy_count)
    head = fit_head(features[rows], labels[rows], rows.astype(np.uint64), 3, seed=1, is_balanced=False).head
    familiar_rates = [head.compute_outputs(sample_cluster(index, 500)).is_familiar.mean() for index in range(4)]
    assert min(familiar_rates[:2]) > 0.9
    assert familiar_rates[2] > 0.6
    assert familiar_rates[3] < 0.1
