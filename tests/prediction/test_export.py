"""ONNX export, and the manual's example of how to use the exported file."""

import importlib.util
import json
import re
import sys

import numpy as np
import onnx
import pytest
import torch
from PIL import ExifTags, Image

from in_process import Training, preprocess_arrays, preprocess_path, save_trained_model
from pixelproof.errors import InputError
from pixelproof.prediction import Classifier
from pixelproof.prediction.export import check_onnx_packages, export_onnx
from projects import REPOSITORY, Project, generate_scene, load_digit_arrays, save_image

requires_onnxruntime = pytest.mark.skipif(sys.version_info >= (3, 15), reason="onnxruntime has no build for 3.15")


@requires_onnxruntime
def test_export_includes_the_normalization_the_class_names_and_the_opset(built, tmp_path):
    import onnxruntime

    model_path = built / "models/cnn/model.safetensors"
    onnx_path = tmp_path / "cnn.onnx"
    Project(tmp_path).run("pixelproof", "export", model_path, "--output", onnx_path.name)
    assert list(tmp_path.iterdir()) == [onnx_path]
    assert b"site-packages" not in onnx_path.read_bytes()
    assert {entry.domain: entry.version for entry in onnx.load(onnx_path).opset_import} == {"": 20}

    session = onnxruntime.InferenceSession(onnx_path)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    images, _ = load_digit_arrays(7)
    (probabilities,) = session.run(None, {"images": images[:, None].astype(np.float32) / 255})
    predictions = Classifier(model_path).predict([built / f"images/{index}/00{index}.png" for index in range(7)])
    for row, prediction in zip(probabilities, predictions, strict=True):
        assert classes[row.argmax()] == prediction.label
        assert row.max() == pytest.approx(prediction.confidence, abs=1e-4)


@requires_onnxruntime
def test_export_converts_the_fast_network(tmp_path):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(130), test=50, size=16)
    model_path = save_trained_model(Training(dataset, network="fast", epochs=1), dataset, tmp_path / "model")
    assert export_onnx(Classifier(model_path), tmp_path / "fast.onnx") < 1e-5


@requires_onnxruntime
@pytest.mark.parametrize("fit, color", [("pad", "rgb"), ("crop", "grey"), ("stretch", "rgb")])
def test_manual_example_matches_predict_on_non_square_images(tmp_path, monkeypatch, fit, color):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # The image must be rotated by 90 degrees.
    image_paths = []
    for index, (height, width) in enumerate([(300, 131), (97, 300), (200, 150), (41, 290)] * 4):
        path = tmp_path / f"images/{index % 2}/{index}.{'png' if index % 3 else 'jpg'}"
        pixels = generate_scene(index, 300)[:height, :width]
        options = {"exif": exif} if index > 11 else {}
        image_paths.append(save_image(path, pixels, **options))
    dataset = preprocess_path(tmp_path / "images", size=[14, 20], fit=fit, color=color)
    model_path = save_trained_model(Training(dataset, network="mlp", epochs=2), dataset, tmp_path / "model")
    classifier = Classifier(model_path)
    export_onnx(classifier, tmp_path / "digits.onnx")

    monkeypatch.chdir(tmp_path)
    example = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/prediction.md").read_text(), re.S)[-1]
    for path, prediction in zip(image_paths, classifier.predict(image_paths), strict=True):
        namespace = {}
        exec(example.replace("images/digits/7/0007.png", path.as_posix()), namespace)
        assert np.array_equal(np.rint(namespace["images"][0] * 255), prediction.pixels)
        assert namespace["probabilities"].max() == pytest.approx(prediction.confidence, abs=1e-4)


@requires_onnxruntime
def test_export_rejects_data_dependent_control_flow_in_one_line(project):
    patch = "nn.ReLU.forward = lambda self, x: x.relu() if x.mean() > 0 else x.tanh()\n"
    project.append("stages/pixelproof/networks/mlp.py", patch)
    output = project.run_failing("pixelproof", "export", "mlp", "--output", "mlp.onnx")
    assert len(output.splitlines()) == 1
    assert "control flow depends on the values" in output
    assert not list(project.root.glob("*.onnx"))


@requires_onnxruntime
def test_export_writes_nothing_if_onnxruntime_differs_from_pytorch(tmp_path):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(60))
    model_path = save_trained_model(Training(dataset, network="mlp", epochs=1), dataset, tmp_path / "model")
    classifier = Classifier(model_path)
    classifier.network.register_forward_hook(
        lambda module, inputs, logits: -logits if torch.compiler.is_exporting() else logits
    )
    with pytest.raises(InputError, match="onnxruntime and PyTorch differ"):
        export_onnx(classifier, tmp_path / "mlp.onnx")
    assert not (tmp_path / "mlp.onnx").exists()


def test_export_explains_that_python_3_15_lacks_onnxruntime(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    with pytest.raises(InputError, match=r"no build for Python 3\.15.*PYTHON=python3\.14"):
        check_onnx_packages()
