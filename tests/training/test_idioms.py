"""Compare stages/train.py with a plain PyTorch loop, on the networks of tests/idioms.py."""

import logging
import random

import numpy as np
import pytest
import torch
import yaml
from torch.nn import functional

import train
from idioms import IDIOMS
from in_process import preprocess_arrays
from pixelproof import networks
from pixelproof.core.files import read_json
from pixelproof.core.stage import Stage
from pixelproof.formats.model import load_model
from pixelproof.runtime.checkpoints import CheckpointStore
from pixelproof.scoring.loading import load_network
from projects import REPOSITORY, load_digit_arrays

EPOCH_COUNT = 3
BATCH_SIZE = 20
IMAGE_COUNT = 100
SEED = 1
MODEL_PATH = "models/idiom/model.safetensors"
# Each of these idioms makes an exact run machine-dependent through the given operation. All others are portable.
UNSUPPORTED_OPERATIONS = {
    "max_norm": "renorm",
    "torch_random": "randn_like",
    "inexact_custom_gradient": "sin",
    "log_softmax": "log_softmax",
    "spectral_norm": "normalize",
    "weight_norm": "weight_norm",
    "layer_subclass": "sub",
    "group_norm": "group_norm",
    "conv3d": "conv3d",
}


@pytest.fixture
def train_split(tmp_path, monkeypatch):
    """Make `tmp_path` a working directory with a preprocessed data set, and return its training split."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(networks, "__path__", [*networks.__path__, str(REPOSITORY / "tests")])
    (tmp_path / "data/processed").mkdir(parents=True)
    dataset = preprocess_arrays(tmp_path / "idx", *load_digit_arrays(IMAGE_COUNT + 10))
    (tmp_path / "data/processed/digits").symlink_to(dataset.directory)
    (tmp_path / "data/processed/digits.digest").write_text(dataset.metadata.digest)
    return dataset.splits["train"]


def run_train_stage(directory, idiom, **settings):
    """Train the network `idiom` with stages/train.py in this process, and return its saved weights."""
    run = {
        "dataset": "digits",
        "network": "idioms",
        "architecture": {"idiom": idiom},
        "seed": SEED,
        "epochs": EPOCH_COUNT,
        "batch_size": BATCH_SIZE,
        "optimizer": {"name": "sgd", "lr": 0.05, "momentum": 0.5},
        "threads": 2,
        "device": "cpu",
        **settings,
    }
    (directory / "params.yaml").write_text(yaml.dump({"datasets": {"digits": {}}, "runs": {"idiom": run}}))
    train.train_run(Stage("train"), "idiom")
    weights, _ = load_model(directory / MODEL_PATH)
    return weights


def seed_all_generators(seed):
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def run_reference_loop(idiom, split):
    """Return the initial and the final `state_dict` of a loop that shares only its seeds with the pipeline."""
    torch.set_num_threads(2)
    seed_all_generators(SEED)
    network = IDIOMS[idiom]()
    if idiom == "lazy_layer":
        network(torch.zeros(1, 1, 8, 8))
    initial_weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    optimizer = torch.optim.SGD(network.parameters(), 0.05, momentum=0.5)
    permutations = [np.random.default_rng([SEED, 0, epoch]).permutation(IMAGE_COUNT) for epoch in range(EPOCH_COUNT)]
    for step, rows in enumerate(np.concatenate(permutations).reshape(-1, BATCH_SIZE)):
        seed_all_generators(hash((SEED, step, 0)) % 2**32)
        optimizer.zero_grad()
        logits = network(torch.tensor(split.images[rows]))
        functional.cross_entropy(logits, torch.tensor(split.labels[rows])).backward()
        optimizer.step()
    return initial_weights, network.state_dict()


def apply_reference_dropout(values, probability, training, inplace):
    """Compute dropout with the mask that exact arithmetic samples, which differs from the native kernel's mask."""
    is_dropped = torch.rand(values.shape) < probability
    return values.masked_fill(is_dropped, 0) / (1 - probability)


def compute_distance(weights, other_weights):
    """Return the Euclidean distance between two `state_dict`s."""
    differences = [torch.as_tensor(weights[name]) - tensor for name, tensor in other_weights.items()]
    return sum(difference.double().square().sum() for difference in differences) ** 0.5


@pytest.mark.parametrize("idiom", IDIOMS)
def test_resumed_native_training_equals_reference_loop(tmp_path, train_split, idiom, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "pixelproof")
    save_checkpoint = CheckpointStore.save

    def save_and_interrupt(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CheckpointStore, "save", save_and_interrupt)
        run_train_stage(tmp_path, idiom, checkpoint={"steps": 7})
    actual_weights = run_train_stage(tmp_path, idiom, checkpoint={"steps": 7})
    _, expected_weights = run_reference_loop(idiom, train_split)

    assert "resuming from step 7" in caplog.text
    assert actual_weights.keys() == expected_weights.keys()
    for name, expected in expected_weights.items():
        assert np.array_equal(actual_weights[name], expected), name
    loaded_network, *_ = load_network(tmp_path / MODEL_PATH)
    assert loaded_network(torch.zeros(2, 1, 8, 8)).shape == (2, 10)


@pytest.mark.parametrize("idiom", IDIOMS)
def test_exact_training_approximates_reference_loop_and_reports_portability(tmp_path, train_split, idiom, monkeypatch):
    actual_weights = run_train_stage(tmp_path, idiom, arithmetic="exact")
    monkeypatch.setattr(functional, "dropout", apply_reference_dropout)
    initial_weights, expected_weights = run_reference_loop(idiom, train_split)
    error = compute_distance(actual_weights, expected_weights)
    assert error < 0.1 * compute_distance(initial_weights, expected_weights)

    machine_dependencies = read_json(tmp_path / "models/idiom/training.json")["tied_to_machine_by"]
    if idiom in UNSUPPORTED_OPERATIONS:
        assert UNSUPPORTED_OPERATIONS[idiom] in machine_dependencies
    else:
        assert machine_dependencies == []
