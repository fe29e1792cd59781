"""Change a project, or start a second trainer, while a run trains."""

import signal

import pytest

from interruptions import (
    ENDLESS_RUN,
    TRAIN_COMMAND,
    read_checkpoint_step,
    read_output,
    start_training,
    stop_process_group,
)

MODEL_PATH = "models/long/model.safetensors"


def train_with_change(project, apply_change):
    """Call `apply_change(project)` while the training process is suspended. Return its exit status and its output."""
    project.set_run("long", network="mlp", epochs=40, checkpoint={"steps": 20})
    process = start_training(project)
    process.send_signal(signal.SIGSTOP)
    apply_change(project)
    process.send_signal(signal.SIGCONT)
    output = read_output(process, timeout=120)
    return process.returncode, output


def edit_other_run(project):
    project.set_run("cnn", seed=2)
    project.append("stages/pixelproof/networks/cnn.py")


def create_ignored_file(project):
    (project / "data/processed/digits/.DS_Store").touch()


def test_train_rejects_second_process_for_same_run(project):
    project.set_run("long", **ENDLESS_RUN)
    first_process = start_training(project)
    assert "train@long is already running" in project.run_failing(*TRAIN_COMMAND)
    assert first_process.poll() is None
    stop_process_group(first_process)


@pytest.mark.parametrize(
    "apply_change, changed_input",
    [
        (lambda project: project.set_run("long", seed=2), "params.yaml: runs.long"),
        (lambda project: project.append("stages/pixelproof/training/loop.py"), "stages/pixelproof/training/loop.py"),
        (lambda project: (project / "data/processed/digits/test_names.json").unlink(), "data/processed/digits"),
    ],
    ids=["parameters", "code", "data"],
)
def test_train_fails_if_input_changes(project, apply_change, changed_input):
    exit_status, output = train_with_change(project, apply_change)
    assert exit_status == 1
    assert f"{changed_input} changed while train@long ran" in output
    assert not (project / MODEL_PATH).exists()


@pytest.mark.parametrize("apply_change", [create_ignored_file, edit_other_run])
def test_train_ignores_unrelated_change(project, apply_change):
    exit_status, output = train_with_change(project, apply_change)
    assert exit_status == 0, output
    assert (project / MODEL_PATH).exists()


def test_train_stops_early_on_edit_and_resumes_after_revert(project):
    project.set_run("long", **ENDLESS_RUN)
    process = start_training(project)
    project.append("stages/pixelproof/networks/mlp.py")
    assert "networks/mlp.py changed while train@long ran" in read_output(process, timeout=20)
    step = read_checkpoint_step(project)
    assert step > 0

    project.run("git", "checkout", "stages")
    assert f"resuming from step {step}" in stop_process_group(start_training(project))
