"""Resolution of run names and paths to model files."""

import hashlib
from pathlib import Path

import pytest

from pixelproof.errors import InputError
from pixelproof.prediction import model_lookup
from pixelproof.prediction.model_lookup import find_model_file

MODEL_PATH = Path("models/mlp/model.safetensors")


@pytest.fixture(autouse=True)
def enter_project(tmp_path, monkeypatch):
    """Change to a minimal project with one model file, whose hash dvc.lock records."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_STAGE", raising=False)
    monkeypatch.setattr(model_lookup, "find_project_root", lambda: tmp_path)
    MODEL_PATH.parent.mkdir(parents=True)
    MODEL_PATH.write_bytes(b"recorded")
    Path("dvc.lock").write_text(
        "schema: '2.0'\n"
        "stages:\n"
        "  train@mlp:\n"
        "    cmd: python stages/train.py mlp\n"
        f"    outs: [{{path: {MODEL_PATH.as_posix()}, md5: {hashlib.md5(b'recorded').hexdigest()}}}]\n"
    )


def test_find_model_file_checks_hash_only_for_run_name_outside_stage(monkeypatch):
    assert find_model_file("mlp") == MODEL_PATH
    MODEL_PATH.write_bytes(b"retrained")
    with pytest.raises(InputError, match=r"is not the model that dvc\.lock records"):
        find_model_file("mlp")
    assert find_model_file("models/mlp") == MODEL_PATH
    assert find_model_file(str(MODEL_PATH)) == MODEL_PATH
    monkeypatch.setenv("DVC_STAGE", "custom")
    assert find_model_file("mlp") == MODEL_PATH


def test_find_model_file_rejects_run_name_without_lock():
    Path("dvc.lock").unlink()
    with pytest.raises(InputError, match="records no model of mlp"):
        find_model_file("mlp")


def test_find_model_file_rejects_onnx_file():
    Path("mlp.onnx").touch()
    with pytest.raises(InputError, match="is an ONNX file"):
        find_model_file("mlp.onnx")
