"""Compare the training loop and its optimizers with a reference loop in standard PyTorch."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from in_process import Training, create_noise_dataset, preprocess_arrays
from pixelproof.params import Params
from pixelproof.training import optimizers, settings
from projects import REPOSITORY, load_digit_arrays
from reference_tutorials import TUTORIALS


def train_reference(network, optimizer, training, scheduler=None, class_weights=None, label_smoothing=0):
    """Train `network` on the batches of `training`, and return the loss and the batch size of each step."""
    batches = training.create_batches()
    split = training.data.train.split
    history = []
    for step in range(batches.step_count):
        rows = batches.get_rows(step)
        labels = torch.tensor(split.labels[rows])
        logits = network(torch.tensor(split.images[rows]))
        losses = functional.cross_entropy(logits, labels, reduction="none", label_smoothing=label_smoothing)
        if class_weights is not None:
            losses = losses * class_weights[labels]
        loss = losses.mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if scheduler:
            scheduler.step()
        history.append((loss.item(), len(rows)))
    return history


def convert_to_float64(training):
    """Convert the images and the network. In float32, processor-dependent rounding can change a ReLU or max pooling."""
    train = training.data.train
    split = replace(train.split, images=train.split.images[:].astype(np.float64))
    training.data = replace(training.data, train=replace(train, split=split))
    training.network.double()


def assert_weights_close(actual_network, expected_network, initial_network):
    """Assert that the difference of each parameter is small relative to its change during training."""
    networks = (actual_network, expected_network, initial_network)
    for actual, expected, initial in zip(*(network.parameters() for network in networks), strict=True):
        assert (actual - expected).norm() < 1e-5 * (expected - initial).norm()


@pytest.mark.parametrize("name", TUTORIALS)
def test_tutorial_run_matches_its_reference_implementation(tmp_path, name):
    tutorial = TUTORIALS[name]
    run = Params(REPOSITORY / "params.yaml").parse_settings(f"runs.{name}", settings.Run)
    assert (run.batch_size, run.epochs) == (tutorial.batch_size, tutorial.epochs)
    image_format = {"color": "rgb", "size": 32} if tutorial.data == "cifar10" else {"size": 28}
    images, labels = load_digit_arrays(10 + max(12, 2 * run.batch_size + 1))
    dataset = preprocess_arrays(tmp_path / "data", images, labels, mean=tutorial.mean, std=tutorial.std, **image_format)
    run_settings = run.model_dump(exclude={"dataset"}, exclude_unset=True) | {"epochs": 2, "arithmetic": "native"}
    training = Training(dataset, **run_settings)
    convert_to_float64(training)

    torch.manual_seed(run.seed)
    reference = tutorial.network().double()
    initial = copy.deepcopy(reference)
    assert all(map(torch.equal, training.network.parameters(), reference.parameters()))
    training.fit()
    train_reference(reference, tutorial.optimizer(reference.parameters()), training)
    assert_weights_close(training.network, reference, initial)


@pytest.mark.parametrize(
    "name, arguments, optimizer_class",
    [
        ("sgd", {"lr": 0.1}, torch.optim.SGD),
        ("sgd", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}, torch.optim.SGD),
        ("adam", {"lr": 0.01, "betas": (0.8, 0.9), "weight_decay": 0.1}, torch.optim.AdamW),
    ],
)
def test_optimizer_schedule_and_loss_settings_match_pytorch(tmp_path, name, arguments, optimizer_class):
    images, labels = load_digit_arrays(60)
    labels = np.minimum(labels, 2)
    training = Training(
        preprocess_arrays(tmp_path / "data", images, labels),
        network="cnn",
        arithmetic="native",
        epochs=2.5,
        batch_size=16,
        optimizer={"name": name, **arguments},
        schedule={"name": "cosine"},
        label_smoothing=0.1,
        class_weights="balanced",
    )
    convert_to_float64(training)
    reference = copy.deepcopy(training.network)
    initial = copy.deepcopy(training.network)
    training.fit()

    optimizer = optimizer_class(reference.parameters(), **arguments)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
    class_weights = torch.tensor(50 / 3 / np.bincount(labels[:50]))
    history = train_reference(reference, optimizer, training, scheduler, class_weights, label_smoothing=0.1)
    assert len(history) == 10
    assert_weights_close(training.network, reference, initial)


@pytest.mark.parametrize("renormalize", [False, True])
@pytest.mark.parametrize("rows, columns", [(12, 20), (40, 6), (8, 8)], ids=["wide", "tall", "square"])
def test_muon_matches_pytorch(rows, columns, renormalize):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(columns, rows), nn.Linear(rows, 3))
    options = settings.Optimizer(name="muon", lr=0.1, momentum=0.6, weight_decay=0.1, renormalize=renormalize)
    optimizer = optimizers.make_optimizer(network, settings.Run(dataset="any", network="any", optimizer=options))

    expected = nn.Parameter(network[0].weight.detach().clone())
    weight_decay = 0 if renormalize else 0.1
    rate_scale = max(1, rows / columns) ** 0.5  # PyTorch multiplies the learning rate of a tall matrix by this.
    reference_optimizer = torch.optim.Muon(
        [expected], lr=0.1 / rate_scale, momentum=0.6, weight_decay=weight_decay * rate_scale, ns_steps=3
    )
    squared_update_sum = 0
    for _ in range(4):
        for parameter in network.parameters():
            parameter.grad = torch.randn_like(parameter)
        expected.grad = network[0].weight.grad.clone()
        if renormalize:
            expected.data *= rows**0.5 / expected.norm()
        previous = expected.detach().clone()
        optimizer.step()
        reference_optimizer.step()
        squared_update_sum += (expected - previous).square().sum()
    # The tolerance is large because PyTorch's Muon computes in bfloat16.
    assert (network[0].weight - expected).norm() < 0.04 * squared_update_sum.sqrt()


@pytest.mark.parametrize("name", sorted(optimizers.OPTIMIZERS.keys() - {"sparseadam", "muon", "lbfgs", "adam"}))
def test_torch_optimizer_is_selected_by_name(tmp_path, name):
    class_name = next(class_name for class_name in torch.optim.__all__ if class_name.lower() == name)
    arguments = {"lr": 0.01}
    if name == "rmsprop":
        arguments |= {"alpha": 0.9, "centered": True}
    # Values from params.yaml are strings.
    options = {"name": class_name} | {key: str(value).lower() for key, value in arguments.items()}
    dataset = create_noise_dataset(tmp_path / "data", 40, 8)
    training = Training(dataset, network="mlp", arithmetic="native", epochs=2, batch_size=16, optimizer=options)
    reference = copy.deepcopy(training.network)
    training.fit()
    train_reference(reference, getattr(torch.optim, class_name)(reference.parameters(), **arguments), training)
    assert all(map(torch.equal, training.network.parameters(), reference.parameters()))


def test_logged_loss_is_the_mean_since_the_previous_interval(tmp_path):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(60))
    log = {"every": 3, "test_every": "epoch"}
    training = Training(dataset, network="mlp", arithmetic="native", epochs=2, batch_size=16, log=log)
    reference = copy.deepcopy(training.network)
    rows = training.fit().rows
    losses, batch_sizes = np.array(train_reference(reference, torch.optim.Adam(reference.parameters()), training)).T

    assert list(rows) == [3, 4, 6, 8]
    # The row of step 4 exists only for the test accuracy, so it does not start a new interval.
    for start, end in [(0, 3), (3, 4), (3, 6), (6, 8)]:
        expected = np.average(losses[start:end], weights=batch_sizes[start:end])
        assert rows[end]["loss"] == pytest.approx(expected, abs=1e-5)
