"""Interrupt and resume training. PIXELPROOF_TEST_KILLS sets how often the first test kills its run."""

import logging
import os
import random
import re
import resource
import signal
import time

import psutil
import pytest
import torch

from in_process import Training, create_noise_dataset
from interruptions import (
    CHECKPOINT_PATH,
    ENDLESS_RUN,
    TRAIN_COMMAND,
    read_checkpoint_step,
    read_output,
    start_training,
    stop_process_group,
)
from projects import wait_until

KILL_COUNT = int(os.environ.get("PIXELPROOF_TEST_KILLS", 4))
# This run uses every feature that has state. It saves at every step, so that a kill is likely to interrupt a save.
STATEFUL_RUN = {
    "network": "fast",
    "architecture": {"widths": [8, 16]},
    "epochs": 10 + 3 * KILL_COUNT,
    "augment": {"shift": 1, "rotate": 10, "flip": True},
    "skip_easy": 0.2,
    "validation": 0.2,
    "keep": "best",
    "log": {"every": 7, "test_every": "epoch"},
    "checkpoint": {"steps": 1},
}


def limit_file_size():
    """Make any write beyond 5,000 bytes fail, as it would on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))


def train_until_checkpoint(project):
    """Train until a new checkpoint exists, kill the process, and return its output."""
    return stop_process_group(start_training(project))


def test_resumed_run_matches_uninterrupted_run(project, tmp_path):
    project.set_run("long", **STATEFUL_RUN)
    uninterrupted = project.copy(tmp_path / "uninterrupted")
    uninterrupted.run_stage_script("train", "long")

    generator = random.Random(0)
    for _ in range(KILL_COUNT):
        process = start_training(project)
        time.sleep(generator.uniform(0, 0.06))
        stop_process_group(process)
    process = start_training(project, ["dvc", "repro", "train@long"])
    assert "Traceback" not in stop_process_group(process, signal.SIGINT)
    assert process.returncode != 0
    step = read_checkpoint_step(project)
    assert "long.safetensors: File too large" in project.run_failing(*TRAIN_COMMAND, preexec_fn=limit_file_size)

    assert f"resuming from step {step}" in project.run("dvc", "repro", "train@long")
    assert project.hash_outputs() == uninterrupted.hash_outputs()
    assert not list((project / CHECKPOINT_PATH).parent.iterdir())


def test_interrupt_inside_destructor_stops_stage(project):
    project.append(
        "stages/pixelproof/networks/mlp.py",
        "import signal\ntype('Temporary', (), {'__del__': lambda _: signal.raise_signal(signal.SIGINT)})()\n",
    )
    assert project.run_failing("python", "stages/train.py", "mlp") == "interrupted\n"


@pytest.mark.parametrize(
    "optimizer",
    [{"name": "adam"}, {"name": "sgd", "momentum": 0.9}, {"name": "nadam"}, {"name": "lbfgs", "lr": 0.01}],
    ids=lambda optimizer: optimizer["name"],
)
@pytest.mark.parametrize("arithmetic", ["exact", "native"])
def test_resume_restores_optimizer_and_dropout(tmp_path, optimizer, arithmetic, caplog):
    caplog.set_level(logging.INFO, "pixelproof")
    dataset = create_noise_dataset(tmp_path / "data", 50, 8)

    def train_network():
        settings = {"epochs": 3, "batch_size": 16, "checkpoint": {"steps": 7}}
        training = Training(dataset, network="cnn", optimizer=optimizer, arithmetic=arithmetic, **settings)
        training.network.insert(7, torch.nn.Dropout())
        training.fit()
        return training.network

    uninterrupted = train_network()
    assert "resuming" not in caplog.text
    resumed = train_network()  # `Training` does not discard its checkpoint, so this call resumes from it.
    assert "resuming from step 7" in caplog.text
    assert all(map(torch.equal, resumed.parameters(), uninterrupted.parameters()))


def test_resume_rejects_stale_or_corrupt_checkpoint(project):
    stale_message = "was saved with other parameters, data, code"
    project.set_run("long", **ENDLESS_RUN)
    train_until_checkpoint(project)
    assert "resuming" in train_until_checkpoint(project)

    next((project / "images/0").iterdir()).unlink()
    project.run_stage_script("preprocess", "digits")
    assert stale_message in train_until_checkpoint(project)

    project.set_run("long", seed=2)
    assert stale_message in train_until_checkpoint(project)

    project.append("stages/pixelproof/networks/mlp.py")
    assert stale_message in train_until_checkpoint(project)

    content = bytearray((project / CHECKPOINT_PATH).read_bytes())
    content[-100] ^= 1
    (project / CHECKPOINT_PATH).write_bytes(content)
    assert re.search("is corrupt.*Training restarts", train_until_checkpoint(project))


@pytest.mark.parametrize("cause, expected_status", [("interrupt", 130), ("failure", 1)])
def test_stopped_parallel_repro_leaves_valid_lock_and_no_process(project, cause, expected_status):
    project.set_run("long", **ENDLESS_RUN)
    project.set_run("other", **ENDLESS_RUN)
    process = start_training(project, ["pixelproof", "repro", "-j", "2"])
    other_checkpoint_path = project / CHECKPOINT_PATH.replace("long", "other")
    wait_until(lambda: other_checkpoint_path.exists() or psutil.cpu_count() == 1)
    descendants = psutil.Process(process.pid).children(recursive=True)
    if cause == "interrupt":
        os.killpg(process.pid, signal.SIGINT)
    else:
        next(child for child in descendants if child.cmdline()[1:] == ["stages/train.py", "long"]).kill()

    assert "Traceback" not in read_output(process)
    assert process.returncode == expected_status
    _, alive = psutil.wait_procs(descendants, timeout=5)
    assert not alive
    assert project.run_dvc_repro("evaluate@cnn") == set()
