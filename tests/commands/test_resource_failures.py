"""A stage that runs out of memory or loses a process exits with a message and without a traceback."""

import os
import resource
import signal

import numpy as np
import psutil
import pytest

from projects import save_image, wait_until

MEMORY_LIMIT_BYTES = 4 << 30


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))


def test_train_out_of_memory_error_names_batch_size(project):
    project.replace("stages/pixelproof/networks/mlp.py", "28", "10**9")
    output = project.run_failing("python", "stages/train.py", "mlp", preexec_fn=limit_memory)
    assert "not enough memory" in output
    assert "runs.mlp.batch_size" in output


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="With one core, no worker process is started.")
@pytest.mark.parametrize("killed_process", ["worker", "parent"])
def test_preprocess_leaves_no_worker_after_process_is_killed(unbuilt, killed_process):
    pixels = np.random.default_rng(0).integers(9, size=(2000, 2000), dtype=np.uint8)
    large_image_path = save_image(unbuilt / "large.png", pixels)
    for index in range(400):
        os.link(large_image_path, unbuilt / f"images/0/large{index}.png")
    process = unbuilt.start("python", "stages/preprocess.py", "digits")

    def find_workers():
        return [child for child in psutil.Process(process.pid).children() if "--process-name" in child.cmdline()]

    wait_until(lambda: len(find_workers()) >= 2)
    workers = find_workers()
    os.kill(workers[0].pid if killed_process == "worker" else process.pid, signal.SIGKILL)
    output, _ = process.communicate(timeout=30)  # This returns only after every process has closed the pipe.
    assert "Traceback" not in output
    if killed_process == "worker":
        assert "was killed" in output
    _, remaining_workers = psutil.wait_procs(workers, timeout=2)
    assert all(worker.status() == "zombie" for worker in remaining_workers)
