"""Check that runs with unusual settings reduce the loss, and that divergence is reported."""

import numpy as np
import pytest
import torch

from in_process import Training, create_noise_dataset, preprocess_arrays
from pixelproof.arithmetic.rounding import has_bfloat16
from pixelproof.errors import InputError
from pixelproof.runtime.inference import compute_logits
from projects import load_digit_arrays


def compute_epoch_losses(dataset, **settings):
    """Train a network, and return the mean loss of each epoch."""
    return Training(dataset, log={"every": "epoch"}, **settings).fit().get_column("loss")


def test_balanced_loss_with_label_smoothing_still_predicts_the_majority_class(tmp_path):
    images, labels = load_digit_arrays(1000)
    is_minority = (labels == 0) & (np.arange(1000) % 8 == 0)
    dataset = preprocess_arrays(tmp_path / "data", images, is_minority)
    training = Training(dataset, network="mlp", epochs=30, class_weights="balanced", label_smoothing=0.2)
    training.fit()
    split = dataset.splits["train"]
    assert (compute_logits(training.network, split.images).argmax(1) == split.labels).mean() > 0.85


def test_lbfgs_converges_without_a_closure(tmp_path):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(60))
    optimizer = {"name": "lbfgs", "lr": 0.3}
    losses = compute_epoch_losses(dataset, network="mlp", arithmetic="native", epochs=20, optimizer=optimizer)
    assert losses[-1] < losses[0] / 4


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v3_small", "alexnet", "googlenet"])
def test_torchvision_classifier_trains_from_scratch(tmp_path, name):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(22))
    training = Training(
        dataset, network="torchvision", architecture={"name": name}, epochs=1, optimizer={"name": "sgd"}
    )
    initial_weight = next(training.network.parameters()).clone()
    training.fit()
    assert training.run.arithmetic == "native"
    assert not torch.equal(initial_weight, next(training.network.parameters()))
    assert compute_logits(training.network, dataset.splits["test"].images).shape == (10, 10)


@pytest.mark.parametrize("network", ["mlp", "cnn", "fast"])
@pytest.mark.parametrize(
    "train_count, batch_size", [(33, 16), (20, 500)], ids=["last batch of one", "smaller than a batch"]
)
def test_training_converges_with_a_partial_batch(tmp_path, network, train_count, batch_size):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(train_count + 10))
    losses = compute_epoch_losses(dataset, network=network, epochs=8, batch_size=batch_size)
    assert losses[-1] < losses[0]


@pytest.mark.skipif(not has_bfloat16(torch.device("cpu")), reason="this CPU does not support bfloat16")
@pytest.mark.parametrize("network", ["mlp", "cnn", "fast"])
def test_mixed_precision_losses_are_close_to_float32(tmp_path, network):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(330))
    settings = {"network": network, "arithmetic": "native", "epochs": 4, "batch_size": 32}
    float32_losses = compute_epoch_losses(dataset, mixed_precision=False, **settings)
    mixed_losses = compute_epoch_losses(dataset, mixed_precision=True, **settings)
    assert mixed_losses != float32_losses
    assert mixed_losses == pytest.approx(float32_losses, rel=0.05)
    assert mixed_losses[-1] < mixed_losses[0]


@pytest.mark.parametrize(
    "network, arithmetic, lr", [("mlp", "exact", 1e9), ("mlp", "native", 1e30), ("fast", "exact", 1e30)]
)
def test_divergent_loss_is_reported(tmp_path, network, arithmetic, lr):
    dataset = create_noise_dataset(tmp_path / "data", 40, 12)
    training = Training(dataset, network=network, arithmetic=arithmetic, optimizer={"name": "sgd", "lr": lr})
    with pytest.raises(InputError, match=r"diverged.*the loss is.*Lower optimizer\.lr"):
        training.fit()


def test_non_finite_weights_after_the_last_step_are_reported(tmp_path):
    training = Training(create_noise_dataset(tmp_path / "data", 40, 8), network="mlp", arithmetic="native", epochs=1)
    training.network[-1].bias.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(InputError, match=r"diverged.*the weights contain NaN"):
        training.fit()
