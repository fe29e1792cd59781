"""Test what happens between optimizer steps: logging, validation, best weights, and their checkpoints."""

import pytest
import torch

from in_process import Training, create_noise_dataset, preprocess_arrays
from pixelproof.runtime.inference import compute_logits
from projects import load_digit_arrays

# On noise, the validation accuracy of this run is highest long before the last epoch.
OVERFITTING_RUN = {"network": "mlp", "arithmetic": "native", "epochs": 20, "validation": 0.3, "optimizer": {"lr": 0.05}}


def compute_accuracy(network, subset):
    """Return the accuracy of `network` on `subset`."""
    predictions = compute_logits(network, subset.split.images, rows=subset.rows).argmax(1)
    return (predictions == subset.labels).mean()


def assert_same_state(actual_network, expected_network):
    """Assert that the parameters and buffers of two networks are identical."""
    torch.testing.assert_close(actual_network.state_dict(), expected_network.state_dict(), rtol=0, atol=0)


def test_train_accuracy_covers_all_batches_of_the_interval(tmp_path):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(110))
    # At this learning rate the predictions do not change.
    training = Training(
        dataset, network="mlp", epochs=1, batch_size=16, optimizer={"lr": 1e-12}, log={"every": "epoch"}
    )
    expected = compute_accuracy(training.network, training.data.train)
    assert expected > 0
    assert training.fit().get_column("train_accuracy") == [expected]


def test_monitoring_the_test_split_does_not_change_the_weights(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 40, 8)
    unmonitored = Training(dataset, network="fast", epochs=2, batch_size=8)
    monitored = Training(dataset, network="fast", epochs=2, batch_size=8, log={"test_every": 1})
    unmonitored.fit()
    monitored.fit()
    assert_same_state(monitored.network, unmonitored.network)


@pytest.mark.parametrize("keep", ["best", "last"])
def test_keep_selects_the_weights_and_the_reported_validation_accuracy(tmp_path, keep):
    training = Training(create_noise_dataset(tmp_path / "data", 200, 8), keep=keep, **OVERFITTING_RUN)
    curve = training.fit()
    accuracies = curve.get_column("validation_accuracy")
    assert max(accuracies) > accuracies[-1]
    expected = max(accuracies) if keep == "best" else accuracies[-1]
    assert compute_accuracy(training.network, training.data.validation) == expected
    assert curve.build_summary() == {"validation_accuracy": round(expected, 6)}


def test_keep_best_prefers_the_later_of_equal_epochs(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 200, 8)
    settings = OVERFITTING_RUN | {"epochs": 3, "optimizer": {"lr": 1e-7}}
    best = Training(dataset, keep="best", **settings)
    last = Training(dataset, keep="last", **settings)
    assert len(set(best.fit().get_column("validation_accuracy"))) == 1
    last.fit()
    assert_same_state(best.network, last.network)


def test_validation_images_are_excluded_from_training(tmp_path):
    data = Training(create_noise_dataset(tmp_path / "data", 200, 8), **OVERFITTING_RUN).data
    assert len(data.validation.rows) == 60
    assert sorted([*data.validation.rows, *data.train.rows]) == list(range(200))


def test_resumed_run_restores_the_curve_the_sampler_and_the_best_weights(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 200, 8)
    # An epoch has 7 steps, so the only checkpoint is in the middle of epoch 18 of 20.
    settings = OVERFITTING_RUN | {"keep": "best", "skip_easy": 0.2, "batch_size": 16, "checkpoint": {"steps": 122}}
    settings["log"] = {"every": 5, "test_every": "epoch"}
    uninterrupted = Training(dataset, **settings)
    expected = uninterrupted.fit()
    accuracies = expected.get_column("validation_accuracy")
    assert max(accuracies[:17]) > max(accuracies[17:])

    resumed = Training(dataset, **settings)
    is_training_by_call = []
    resumed.network.register_forward_hook(lambda network, *_: is_training_by_call.append(network.training))
    actual = resumed.fit()
    assert sum(is_training_by_call) == 140 - 122
    assert actual.rows == expected.rows
    torch.testing.assert_close(actual.test_predictions, expected.test_predictions)
    assert_same_state(resumed.network, uninterrupted.network)


def test_loop_passes_scores_to_the_importance_sampler(tmp_path):
    training = Training(create_noise_dataset(tmp_path / "data", 40, 8), network="mlp", epochs=4, skip_easy=0.2)
    scores = training.fit().batches.state_dict()["scores"]
    assert ((scores > 0) & (scores < 1)).all()
