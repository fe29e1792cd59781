"""End-to-end tests from a directory of synthetic photos to a probe and an audit, with a tiny backbone."""

import csv
import hashlib
import json
import re
import shutil
import sys

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save

from in_process import preprocess_path
from pixelproof.formats.dataset import Dataset
from pixelproof.prediction import Classifier
from pixelproof.prediction.export import export_onnx
from projects import Project, generate_scene, save_image
from synthetic_features import TINY_BACKBONE_NAME

TINTS_BY_CLASS = {"red": (1, 0.5, 0.5), "green": (0.5, 1, 0.5), "blue": (0.5, 0.5, 1)}
BLANK_IMAGE = np.full((40, 40, 3), 250, np.uint8)


def write_photos(directory, indices):
    classes = list(TINTS_BY_CLASS)
    for index in indices:
        label = classes[index % len(classes)]
        save_image(directory / label / f"{index}.jpg", generate_scene(index, 140, TINTS_BY_CLASS[label]))


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def use_offline_hub(project, cache_directory):
    project.environment |= {"HF_HUB_CACHE": str(cache_directory), "HF_HUB_OFFLINE": "1"}


def install_tiny_backbone(project, cache_directory):
    """Write random weights to Hugging Face's cache, and select them for the audit and the run named `photos`."""
    torch.manual_seed(0)
    weights = save(timm.create_model(TINY_BACKBONE_NAME.removeprefix("timm/")).state_dict())
    repository_directory = cache_directory / f"models--{TINY_BACKBONE_NAME.replace('/', '--')}"
    commit = "0" * 40
    for name, content in {"refs/main": commit.encode(), f"snapshots/{commit}/model.safetensors": weights}.items():
        (repository_directory / name).parent.mkdir(parents=True)
        (repository_directory / name).write_bytes(content)
    backbone = {"name": TINY_BACKBONE_NAME, "sha256": hashlib.sha256(weights).hexdigest()}
    with project.edit_params() as params:
        params["datasets"]["photos"]["audit"] = dict(backbone)
        params["runs"]["photos"]["architecture"] = dict(backbone)


def test_photo_project_produces_a_probe_an_audit_and_an_onnx_file(tmp_path):
    photo_directory = tmp_path / "my photos"
    write_photos(photo_directory, range(90))
    (photo_directory / "red/0.jpg").rename(photo_directory / "blue/0.jpg")
    save_image(photo_directory / "green/diagonal.jpg", 255 * np.eye(40, dtype=np.uint8))
    original_paths = sorted(photo_directory.rglob("*"))

    output = Project(tmp_path).run("pixelproof", "init", "project", "--images", photo_directory)
    assert "dvc remote modify --local photos url" in output
    project = Project(tmp_path / "project")
    assert_project_is_complete(project)
    use_offline_hub(project, tmp_path / "hub")
    assert "Could not download timm/vit_small" in project.run_failing("pixelproof", "repro")

    install_tiny_backbone(project, tmp_path / "hub")
    *_, result_line, report_line = project.run("pixelproof", "repro").splitlines()
    assert "95% interval" in result_line
    assert report_line.endswith("index.html")
    assert sorted(photo_directory.rglob("*")) == original_paths
    assert project.read_json("reports/metrics/photos.json")["accuracy"] > 0.85
    assert np.load(project / "data/processed/photos/train_images.npy").dtype == np.uint8
    assert_audit_lists_the_injected_faults(project)
    project.commit()
    assert not project.run("git", "ls-files", "reports/*.png")
    assert project.clone(tmp_path / "clone").is_current()

    write_photos(photo_directory, range(90, 96))
    output = project.run("pixelproof", "repro")
    assert "6/6" in output  # Only the features of the new photos are computed.
    assert "leaked" not in output
    # `verify` starts with an empty feature cache.
    assert re.search(r"photos(: | +)identical", project.run("pixelproof", "verify"))

    shutil.rmtree(tmp_path / "hub")
    assert_classifier_matches_the_evaluation(project, photo_directory, tmp_path / "photos.onnx")


def assert_project_is_complete(project):
    assert not re.search("digits|fit_curve|: {}", (project / "params.yaml").read_text())
    scripts = re.findall(r"cmd: python (\S+)", (project / "dvc.yaml").read_text())
    assert set(scripts) == {f"stages/{path.name}" for path in project.root.glob("stages/*.py")}
    assert "fit_curve" not in (project / "dvc.yaml").read_text()


def assert_audit_lists_the_injected_faults(project):
    rows = read_csv_rows(project / "reports/audit/photos.csv")
    assert rows[0]["path"] == "blue/0.jpg"
    assert rows[0]["finding"] == "wrong_label"
    assert rows[0]["suggested_label"] == "red"
    assert next(row["path"] for row in rows if row["finding"] == "outlier") == "green/diagonal.jpg"


def assert_classifier_matches_the_evaluation(project, photo_directory, onnx_path):
    classifier = Classifier(project / "models/photos/model.safetensors")
    rows = read_csv_rows(project / "reports/predictions/photos.csv")
    *predictions, blank_prediction = classifier.predict([photo_directory / row["image"] for row in rows], BLANK_IMAGE)
    actual = [(prediction.label, round(prediction.confidence, 4)) for prediction in predictions]
    assert actual == [(row["predicted"], float(row["confidence"])) for row in rows]
    assert np.mean([prediction.familiar for prediction in predictions]) > 0.8
    assert blank_prediction.familiar is False
    if sys.version_info < (3, 15):
        export_onnx(classifier, onnx_path)
        assert_onnx_file_matches_the_predictions(project, onnx_path, [predictions[0], blank_prediction])


def assert_onnx_file_matches_the_predictions(project, onnx_path, predictions):
    import onnxruntime

    session = onnxruntime.InferenceSession(onnx_path)
    images = np.stack([prediction.pixels for prediction in predictions]).astype(np.float32) / 255
    is_familiar, distances = session.run(["familiar", "distance"], {"images": images})
    assert is_familiar.tolist() == [prediction.familiar for prediction in predictions]
    # The tolerance is wide, because Classifier may run the backbone in bfloat16.
    assert distances == pytest.approx([prediction.distance for prediction in predictions], rel=0.1, abs=1e-3)
    metadata = session.get_modelmeta().custom_metadata_map
    assert metadata["run"] == "photos"
    assert json.loads(metadata["classes"]) == sorted(TINTS_BY_CLASS)
    assert metadata["dataset_digest"] == (project / "data/processed/photos.digest").read_text().strip()


def test_pretrained_networks_read_the_high_resolution_copy_by_default(unbuilt, tmp_path):
    write_photos(unbuilt / "photos", range(45))
    with unbuilt.edit_params() as params:
        params["datasets"] = {"photos": {"path": "photos"}}
        params["runs"] = {
            "photos": {"dataset": "photos", "network": "probe"},
            "scratch": {"dataset": "photos", "network": "mlp", "epochs": 1},
        }
    install_tiny_backbone(unbuilt, tmp_path / "hub")
    use_offline_hub(unbuilt, tmp_path / "hub")
    assert "warning" not in unbuilt.run("pixelproof", "repro", "photos", "scratch")

    for run_name, expected_shape in {"photos": (3, 154, 154), "scratch": (3, 64, 64)}.items():
        rows = read_csv_rows(unbuilt / f"reports/predictions/{run_name}.csv")
        classifier = Classifier(unbuilt / f"models/{run_name}/model.safetensors")
        predictions = classifier.predict([unbuilt / "photos" / row["image"] for row in rows])
        assert predictions[0].pixels.shape == expected_shape
        assert f"trained on {45 - len(rows)} of these 45" in unbuilt.run("pixelproof", "score", run_name, "photos")
        confidences = [round(prediction.confidence, 4) for prediction in predictions]
        assert confidences == [float(row["confidence"]) for row in rows]


def test_high_resolution_copy_equals_a_dataset_with_the_size_of_a_photo_project(tmp_path):
    photo_directory = tmp_path / "photos"
    for index in range(20):
        save_image(photo_directory / f"{index % 2}/{index}.jpg", generate_scene(index, 400)[: 200 + 10 * index])
    (photo_directory / "0/3.jpg").write_bytes(b"corrupt")
    default_dataset = preprocess_path(photo_directory, skip_unreadable=True)
    actual = Dataset(default_dataset.directory, default_dataset.metadata.high_resolution)
    expected = preprocess_path(photo_directory, skip_unreadable=True, size=154, fit="stretch", dtype="uint8")
    for name, split in expected.splits.items():
        assert np.array_equal(actual.splits[name].images.stored, split.images.stored)
        assert np.array_equal(actual.splits[name].fingerprints, split.fingerprints)
    assert preprocess_path(photo_directory, skip_unreadable=True, size=64).metadata.high_resolution is None
