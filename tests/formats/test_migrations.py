"""Files that the released versions wrote load in the current version and give the same predictions.

Each release is extracted from git's history and trains its models with its own stage scripts.
"""

import hashlib
import importlib.util
import io
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import yaml

from pixelproof import networks
from pixelproof.formats import tensor_file
from pixelproof.formats.image_lists import parse_test_images
from pixelproof.formats.model import load_metadata
from pixelproof.formats.predictions import Predictions
from pixelproof.prediction import Classifier
from projects import REPOSITORY, Project, generate_scene, save_image

COMMIT_OF_0_1 = "07e95e8"
COMMIT_OF_0_2_0 = "2f7a080"
BACKBONE_NAMES = {
    "resnet": "timm/test_resnet.r160_in1k",
    "vit": "timm/test_vit.r160_in1k",
    "deit": "timm/deit_tiny_distilled_patch16_224.fb_in1k",  # Its class is a subclass of `VisionTransformer`.
}
SHORT_TRAINING = {"epochs": 1, "batch_size": 4, "threads": 1, "device": "cpu", "mixed_precision": False}

# The architecture has a `revision`, like that of the built-in probe.
USER_DEFINED_PROBE = """\
from torch import nn

from pixelproof.params import Settings

SMALLEST_SIDE = 1


class Architecture(Settings):
    revision: str = "main"


def build(shape, classes, architecture):
    return nn.Sequential(nn.Flatten(), nn.Linear(shape[0] * shape[1] * shape[2], classes))
"""

# All stages of a release run in one process, so that torch and timm are imported only once.
TRAIN_AND_PREDICT_SCRIPT = """\
import json
import runpy
import sys
from pathlib import Path

run_names = sys.argv[1:]
for stage, name in [("preprocess", "scenes"), *(("train", run_name) for run_name in run_names)]:
    sys.argv = [f"stages/{stage}.py", name]
    runpy.run_path(sys.argv[0], run_name="__main__")

from pixelproof.prediction import Classifier

for run_name in run_names:
    predictions = Classifier(f"models/{run_name}/model.safetensors").predict("new_images")
    records = [vars(prediction) | {"pixels": None} for prediction in predictions]
    Path(f"{run_name}.json").write_text(json.dumps(records))
"""


@pytest.fixture(scope="module")
def hub_cache(tmp_path_factory):
    """Return a Hugging Face cache directory with random weights for each of `BACKBONE_NAMES`."""
    import timm
    import torch
    from safetensors.torch import save_file

    directory = tmp_path_factory.mktemp("hub")
    torch.manual_seed(0)
    for name in BACKBONE_NAMES.values():
        repository_directory = directory / f"models--{name.replace('/', '--')}"
        weights_path = repository_directory / "snapshots" / ("0" * 40) / "model.safetensors"
        weights_path.parent.mkdir(parents=True)
        save_file(timm.create_model(name.removeprefix("timm/")).state_dict(), weights_path)
        (repository_directory / "refs").mkdir()
        (repository_directory / "refs/main").write_text("0" * 40)
    return directory


def build_architecture(hub_cache, backbone, **settings):
    name = BACKBONE_NAMES[backbone]
    (weights_path,) = hub_cache.glob(f"models--{name.replace('/', '--')}/snapshots/*/model.safetensors")
    return {"name": name, "sha256": hashlib.sha256(weights_path.read_bytes()).hexdigest(), **settings}


def extract_release(commit, directory):
    command = ["git", "archive", commit, "stages", "reports"]
    archive = subprocess.run(command, cwd=REPOSITORY, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"This clone does not contain commit {commit}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(directory, filter="data")
    return Project(directory)


def train_and_predict(release, runs, hub_cache):
    """Train `runs` with the release's code, and write each run's predictions for new_images/ to RUN.json."""
    for seed in range(14):
        tint = (1, 0.5, 0.5) if seed % 2 else (0.5, 0.5, 1)
        directory = f"images/class_{seed % 2}" if seed < 12 else "new_images"
        save_image(release / directory / f"{seed}.png", generate_scene(seed, 32, tint))
    params = {
        "datasets": {"scenes": {"path": "images"}},
        "runs": {name: {"dataset": "scenes", **settings} for name, settings in runs.items()},
    }
    (release / "params.yaml").write_text(yaml.safe_dump(params))
    (release / "dvc.yaml").write_text("stages: {}\n")
    (release / "stages/train_and_predict.py").write_text(TRAIN_AND_PREDICT_SCRIPT)
    release.environment |= {"HF_HUB_CACHE": str(hub_cache), "HF_HUB_OFFLINE": "1"}
    release.run("python", "stages/train_and_predict.py", *runs)


@pytest.fixture(scope="module")
def release_0_1(tmp_path_factory, hub_cache):
    release = extract_release(COMMIT_OF_0_1, tmp_path_factory.mktemp("release"))
    (release / "stages/pixelproof/networks/probe.py").write_text(USER_DEFINED_PROBE)
    runs = {name: {**SHORT_TRAINING, "network": name} for name in ("mlp", "cnn", "probe")}
    for backbone in ("resnet", "deit"):
        architecture = build_architecture(hub_cache, backbone, enlarge_to=32, frozen=1)
        runs[f"pretrained_{backbone}"] = {**SHORT_TRAINING, "network": "pretrained", "architecture": architecture}
    train_and_predict(release, runs, hub_cache)
    return release


@pytest.fixture(scope="module")
def release_0_2_0(tmp_path_factory, hub_cache):
    release = extract_release(COMMIT_OF_0_2_0, tmp_path_factory.mktemp("release"))
    architecture = build_architecture(hub_cache, "deit", enlarge_to=32, frozen=1)
    runs = {
        "mlp": {**SHORT_TRAINING, "network": "mlp"},
        "pretrained_deit": {**SHORT_TRAINING, "network": "pretrained", "architecture": architecture},
        "probe_vit": {"network": "probe", "architecture": build_architecture(hub_cache, "vit")},
        "probe_deit": {"network": "probe", "architecture": build_architecture(hub_cache, "deit")},
    }
    train_and_predict(release, runs, hub_cache)
    return release


def get_model_path(release, run_name):
    return release / f"models/{run_name}/model.safetensors"


def use_network_of_release(release, network_name, monkeypatch):
    """Replace a built-in network with the release's file, as in a project whose owner added or edited that file."""
    module_name = f"{networks.__name__}.{network_name}"
    module_path = release / f"stages/pixelproof/networks/{network_name}.py"
    spec = importlib.util.spec_from_file_location(module_name, module_path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, module_name, module)
    spec.loader.exec_module(module)


def assert_same_predictions(release, run_name):
    predictions = Classifier(get_model_path(release, run_name)).predict(release / "new_images")
    for actual, expected in zip(predictions, release.read_json(f"{run_name}.json"), strict=True):
        assert actual.label == expected["label"]
        assert actual.confidence == pytest.approx(expected["confidence"], abs=1e-5)
        assert actual.familiar == expected.get("familiar")
        assert actual.distance == pytest.approx(expected.get("distance"), abs=1e-5)


@pytest.mark.parametrize("run_name", ["mlp", "cnn", "pretrained_resnet", "pretrained_deit"])
def test_model_of_0_1_gives_same_predictions(release_0_1, run_name):
    assert tensor_file.read_metadata(get_model_path(release_0_1, run_name))["format_version"] == 1
    assert_same_predictions(release_0_1, run_name)


def test_model_of_0_1_has_values_that_format_1_did_not_store(release_0_1):
    metadata = load_metadata(get_model_path(release_0_1, "pretrained_deit"))
    assert metadata.recipe["arithmetic"] == "native"
    assert metadata.preparation.levels == (0, 65535)


def test_user_defined_probe_of_0_1_is_not_builtin_probe(release_0_1, monkeypatch):
    use_network_of_release(release_0_1, "probe", monkeypatch)
    assert not load_metadata(get_model_path(release_0_1, "probe")).is_probe
    assert_same_predictions(release_0_1, "probe")


def test_pretrained_resnet_of_0_1_loads_with_network_file_of_0_1(release_0_1, monkeypatch):
    use_network_of_release(release_0_1, "pretrained", monkeypatch)
    assert_same_predictions(release_0_1, "pretrained_resnet")


@pytest.mark.parametrize("run_name", ["mlp", "pretrained_deit", "probe_vit", "probe_deit"])
def test_model_of_0_2_0_gives_same_predictions(release_0_2_0, run_name):
    assert tensor_file.read_metadata(get_model_path(release_0_2_0, run_name))["format_version"] == 2
    assert_same_predictions(release_0_2_0, run_name)


@pytest.mark.parametrize("run_name, expected_features", [("probe_vit", "auto"), ("probe_deit", "pooled")])
def test_load_metadata_migrates_probe_of_0_2_0(release_0_2_0, run_name, expected_features):
    metadata = load_metadata(get_model_path(release_0_2_0, run_name))
    assert metadata.is_probe
    assert metadata.architecture["features"] == expected_features


@pytest.mark.parametrize("commit", [COMMIT_OF_0_1, COMMIT_OF_0_2_0])
def test_committed_predictions_give_committed_accuracy(commit, tmp_path):
    release = extract_release(commit, tmp_path)
    predictions = Predictions.load(release / "reports/predictions/mnist_cnn.csv")
    assert predictions.correct.mean() == pytest.approx(release.read_json("reports/metrics/mnist_cnn.json")["accuracy"])


def test_committed_test_images_of_0_2_0_load_without_groups(tmp_path):
    release = extract_release(COMMIT_OF_0_2_0, tmp_path)
    path = release / "reports/test_images/mnist_standard.json"
    assert b"groups" not in path.read_bytes()
    assert np.array_equal(parse_test_images(path.read_bytes(), path).group_ids, np.arange(10_000))
