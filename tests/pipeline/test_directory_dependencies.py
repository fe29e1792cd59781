"""A directory dependency that consists of outputs: the minimal project's `evaluate` depends on models/<run>."""

import re
import shutil

MODEL_IGNORE_RULES = "/models/*/*\n!/models/*/model.safetensors\n!/models/*/training.json\n"


def list_started_stages(output):
    return re.findall(r"\[(\S+)\] started", output)


def test_directory_of_outputs_is_current_without_its_files(minimal):
    (minimal / "models/first/training.json").unlink()
    shutil.rmtree(minimal / "models/second")
    assert minimal.list_stale_stages() == []
    assert minimal.list_stale_stages("HEAD") == []
    output = minimal.run_repro()
    assert list_started_stages(output) == []
    assert "[train@second] restored from DVC's cache" in output
    assert minimal.read_dvc_status() == {}


def test_directory_of_outputs_is_stale_after_parent_reruns(minimal):
    minimal.replace("params.yaml", "seed: 1", "seed: 3")
    minimal.reproduce_with_dvc("train@first")
    minimal.commit()
    expected_line = "evaluate@first: models/first changed"
    assert expected_line in minimal.list_stale_stages()
    assert expected_line in minimal.list_stale_stages("HEAD")
    assert list_started_stages(minimal.run_repro("first")) == ["evaluate@first"]
    minimal.run("git", "checkout", "dvc.lock")
    shutil.rmtree(minimal / "models")
    assert expected_line in minimal.list_stale_stages()


def test_added_file_makes_directory_stale_as_in_dvc(minimal):
    (minimal / "models/first/model.onnx").write_text("exported")
    assert minimal.list_stale_stages() == ["evaluate@first: models/first changed (no stage writes model.onnx)"]
    assert list(minimal.read_dvc_status()) == ["evaluate@first"]
    assert minimal.list_stale_stages("HEAD") == []
    assert list_started_stages(minimal.run_repro()) == ["evaluate@first"]
    assert minimal.list_stale_stages() == []
    assert "first: identical" in minimal.run_verify("first")
    minimal.run("git", "add", "--force", "models/first/model.onnx")
    minimal.commit()
    assert minimal.list_stale_stages("HEAD") == []


def test_added_file_that_dvcignore_excludes_has_no_effect(minimal):
    minimal.append(".dvcignore", MODEL_IGNORE_RULES)
    (minimal / "models/first/model.onnx").write_text("exported")
    assert minimal.list_stale_stages() == []
    assert minimal.read_dvc_status() == {}


def test_verify_does_not_copy_outputs_in_directory_dependency(minimal):
    # The stage fails if it finds a model from the real workspace.
    minimal.replace("stages/stub.py", "seed):\n", 'seed):\n    assert not any(Path("models", name).glob("*"))\n')
    minimal.run_repro("first")
    assert "first: identical" in minimal.run_verify("first")
