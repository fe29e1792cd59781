"""Helpers that start a training process in a project, watch its checkpoint and interrupt it."""

import os
import signal

from pixelproof.formats import tensor_file
from projects import wait_until

# All helpers refer to the run named "long".
CHECKPOINT_PATH = ".pixelproof/checkpoints/long.safetensors"
TRAIN_COMMAND = ("python", "stages/train.py", "long")
ENDLESS_RUN = {"network": "mlp", "epochs": 100_000, "checkpoint": {"seconds": 0.05}}


def read_checkpoint_step(project):
    """Return the step count of the checkpoint, or 0 if there is no checkpoint."""
    path = project / CHECKPOINT_PATH
    return tensor_file.read_metadata(path)["step"] if path.exists() else 0


def start_training(project, command=TRAIN_COMMAND):
    """Start `command` in a new process group, and return the process as soon as it has saved a new checkpoint."""
    initial_step = read_checkpoint_step(project)
    process = project.start(*command, start_new_session=True)
    wait_until(lambda: read_checkpoint_step(project) not in (0, initial_step) or process.poll() is not None)
    assert process.poll() is None, process.communicate()[0]
    return process


def read_output(process, timeout=60):
    """Wait for `process` to exit, and return its output."""
    output, _ = process.communicate(timeout=timeout)
    return output


def stop_process_group(process, signal_number=signal.SIGKILL):
    """Send `signal_number` to the process group that `process` leads, and return the output of `process`."""
    os.killpg(process.pid, signal_number)
    return read_output(process)
