"""Compare the metrics with scikit-learn's."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sklearn_metrics

from pixelproof.formats.predictions import Predictions
from pixelproof.scoring import metrics

CLASS_NAMES = ["zebra", "cat", "007", "ant", "NA", "dog", "bee", "yak"]  # They are deliberately not sorted.


@pytest.mark.filterwarnings("ignore")  # scikit-learn warns about classes without images or without predictions.
def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    for _ in range(60):
        image_count = rng.integers(1, 60)
        class_count = rng.integers(2, 9)
        classes = CLASS_NAMES[:class_count]
        class_indices = range(class_count)
        labels = rng.integers(class_count, size=image_count)
        logits = (rng.normal(size=(image_count, class_count)) + 1.5 * np.eye(class_count)[labels]).astype(np.float32)
        predicted = logits.argmax(1)
        predictions = Predictions.from_logits(logits, [""] * image_count, labels.tolist(), classes)

        expected_accuracy = sklearn_metrics.accuracy_score(labels, predicted)
        assert metrics.compute_accuracy(predictions) == pytest.approx(expected_accuracy, abs=1e-6)

        expected_f1 = sklearn_metrics.f1_score(labels, predicted, average="macro")
        assert metrics.compute_macro_f1(predictions) == pytest.approx(expected_f1, abs=2e-6)

        probabilities = special.softmax(logits.astype(float), 1)
        expected_loss = sklearn_metrics.log_loss(labels, probabilities, labels=class_indices)
        assert metrics.compute_mean_loss(logits, labels) == pytest.approx(expected_loss, abs=1e-6)

        precisions, recalls, f1_scores, supports = sklearn_metrics.precision_recall_fscore_support(
            labels, predicted, labels=class_indices, zero_division=np.nan
        )
        scores = metrics.compute_class_scores(predictions, classes)
        actual_scores = np.array([(score.precision, score.recall, score.f1, score.support) for score in scores], float)
        np.testing.assert_allclose(actual_scores.T, [precisions, recalls, f1_scores, supports], atol=1e-6)

        expected_accuracies = {classes[label]: recalls[label] for label in labels}
        assert metrics.compute_class_accuracies(predictions, classes) == pytest.approx(expected_accuracies, abs=1e-6)
