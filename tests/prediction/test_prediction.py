"""`Classifier` and the lookup of run names, with the models of a built project."""

import numpy as np
import pytest
from PIL import Image

from pixelproof.errors import InputError
from pixelproof.images.workers import MAX_FILES_PER_TASK, MIN_PARALLEL_TASK_COUNT
from pixelproof.prediction import Classifier
from projects import load_digit_arrays


def test_classifier_predicts_same_for_pixel_table_and_image_files(built, tmp_path, monkeypatch):
    monkeypatch.chdir(built.root)
    images, _ = load_digit_arrays(3)
    header = ";".join(f"pixel{index}" for index in range(64))
    np.savetxt(tmp_path / "pixels.csv", images.reshape(3, -1), "%d", ";", header=header, comments="")
    classifier = Classifier("cnn")
    file_predictions = classifier.predict(*(f"images/{digit}/00{digit}.png" for digit in range(3)), top=10)
    table_predictions = classifier.predict(tmp_path / "pixels.csv", top=10)
    assert [prediction.top for prediction in table_predictions] == [prediction.top for prediction in file_predictions]
    assert sum(confidence for _, confidence in file_predictions[0].top) == pytest.approx(1)


def test_classifier_predicts_same_for_in_memory_images_and_files(built):
    classifier = Classifier(built / "models/cnn/model.safetensors")
    path = built / "images/3/003.png"
    (expected,) = classifier.predict(path)
    image = Image.open(path)
    array = np.asarray(image)
    with path.open("rb") as file:
        inputs = [image, array, array / 255, path.read_bytes(), file, np.stack([array] * 3), [str(path)]]
        predictions = classifier.predict(inputs)
    assert [prediction.top for prediction in predictions] == [expected.top] * 9
    for invalid_input in (array - 300.0, b"not an image", 5):
        with pytest.raises(InputError, match="<image 1>"):
            classifier.predict(invalid_input)


def test_classifier_uses_worker_processes_in_script_without_main_guard(built, tmp_path):
    (tmp_path / "script.py").write_text(
        "from pixelproof.prediction import Classifier\n"
        "print('started')\n"
        "labels = [prediction.label for prediction in Classifier('cnn').predict(['images'] * 15)]\n"
        "assert labels == [prediction.label for prediction in Classifier('cnn').predict('images')] * 15\n"
        "print(len(labels))\n"
    )
    assert MIN_PARALLEL_TASK_COUNT * MAX_FILES_PER_TASK < 4500
    assert built.run("python", tmp_path / "script.py").split() == ["started", "4500"]


def test_classifier_suggests_similar_run_name(built, monkeypatch):
    monkeypatch.chdir(built.root)
    with pytest.raises(InputError, match="Did you mean cnn"):
        Classifier("cnnn")


def test_run_name_refers_only_to_model_recorded_in_lock(project, monkeypatch):
    image_path = project / "images/3/003.png"
    expected_predictions = Classifier(project / "models/mlp/model.safetensors").predict(image_path)
    project.set_run("mlp", optimizer={"name": "adam", "lr": 1e-6})
    project.set_run("added", network="mlp", epochs=1)
    project.run_pixelproof_repro("mlp", "added")
    project.run("git", "checkout", ".")

    for arguments in (["predict", "mlp", "images/3"], ["score", "mlp", "images"]):
        assert "is not the model that dvc.lock records" in project.run_failing("pixelproof", *arguments)
    monkeypatch.chdir(project.root)
    with pytest.raises(InputError, match=r"dvc\.lock records no model of added"):
        Classifier("added")
    with pytest.raises(InputError, match="`dvc checkout train@mlp`"):
        Classifier("mlp")
    assert Classifier("models/mlp/model.safetensors").predict(image_path) != expected_predictions
    project.run("dvc", "checkout", "train@mlp")
    assert Classifier("mlp").predict(image_path) == expected_predictions
