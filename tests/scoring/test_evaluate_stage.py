"""Run the train and evaluate stages in the test's own process, and check the files that they write."""

import csv
from pathlib import Path

import pytest
import torch
import yaml

import evaluate
import train
from in_process import preprocess_arrays
from pixelproof.core.files import read_json
from pixelproof.core.stage import Stage
from pixelproof.runtime.inference import compute_logits
from pixelproof.scoring.loading import load_network
from projects import load_digit_arrays

# The training split has 100 images, so an epoch has 4 steps.
BASE_RUN = {"dataset": "digits", "network": "mlp", "device": "cpu", "threads": 1, "epochs": 2, "batch_size": 25}


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    """Change to a directory that has the preprocessed data set `digits`, and return that data set."""
    monkeypatch.chdir(tmp_path)
    dataset = preprocess_arrays(tmp_path / "idx", *load_digit_arrays(200), test=100)
    Path("data/processed").mkdir(parents=True)
    Path("data/processed/digits").symlink_to(dataset.directory)
    Path("data/processed/digits.digest").write_text(dataset.metadata.digest)
    yield dataset
    torch.set_flush_denormal(False)  # A stage in native arithmetic enables this for the whole process.


def train_and_evaluate(run_name, **settings):
    """Write params.yaml with one run, and run both stages with `evaluate.views` enabled."""
    run = BASE_RUN | {"arithmetic": "native", "optimizer": {"lr": 0.02}} | settings
    params = {"datasets": {"digits": {}}, "runs": {run_name: run}, "evaluate": {"views": True}}
    Path("params.yaml").write_text(yaml.dump(params))
    train.train_run(Stage("train"), run_name)
    evaluate.evaluate_run(Stage("evaluate"), run_name)


def compute_test_accuracy(run_name, split, image_count):
    """Return the accuracy of the saved model on the fixed sample of `image_count` test images."""
    network, _ = load_network(Path(f"models/{run_name}/model.safetensors"))
    is_correct = compute_logits(network, split.images).argmax(1) == split.labels
    return is_correct[split.sample_rows(image_count)].mean()


def read_curve(path):
    """Return the rows of a curve file by step."""
    return {int(row["step"]): row for row in csv.DictReader(Path(path).read_text().splitlines())}


def test_curve_has_the_test_accuracy_of_each_monitored_step(dataset):
    train_and_evaluate("one_epoch", epochs=1)
    train_and_evaluate("two_epochs", log={"every": 3, "test_every": "epoch", "test_images": 40})
    first_accuracy = compute_test_accuracy("one_epoch", dataset.splits["test"], 40)
    last_accuracy = compute_test_accuracy("two_epochs", dataset.splits["test"], 40)
    assert first_accuracy != last_accuracy

    rows = read_curve("reports/curves/two_epochs.csv")
    assert list(rows[3]) == ["step", "epoch", "loss", "train_accuracy", "validation_accuracy", "test_accuracy"]
    assert [row["epoch"] for row in rows.values()] == ["0.75", "1.0", "1.5", "2.0"]
    test_accuracies = {step: row["test_accuracy"] for step, row in rows.items()}
    assert test_accuracies == {3: "", 4: str(first_accuracy), 6: "", 8: str(last_accuracy)}


def test_accuracy_with_views_averages_the_flipped_logits(dataset):
    train_and_evaluate("flipped", epochs=5, augment={"flip": True})
    network, _ = load_network(Path("models/flipped/model.safetensors"))
    split = dataset.splits["test"]
    images = torch.tensor(split.images[:])
    predictions = (network(images) + network(images.flip(3))).argmax(1).numpy()

    run_metrics = read_json(Path("reports/metrics/flipped.json"))
    assert run_metrics["accuracy_with_views"] == (predictions == split.labels).mean()
    assert run_metrics["accuracy"] == compute_test_accuracy("flipped", split, None)
    assert run_metrics["accuracy"] != run_metrics["accuracy_with_views"]


def test_metrics_end_with_the_validation_accuracy_if_training_recorded_one(dataset):
    train_and_evaluate("validated", validation=0.2)
    expected = read_json(Path("reports/training/validated.json"))["validation_accuracy"]
    assert list(read_json(Path("reports/metrics/validated.json")).items())[-1] == ("validation_accuracy", expected)

    train_and_evaluate("unvalidated")
    assert "validation_accuracy" not in read_json(Path("reports/metrics/unvalidated.json"))
