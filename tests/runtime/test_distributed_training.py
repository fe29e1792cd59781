"""Train one run in two processes, and compare it with the same run in one process."""

import numpy as np
import psutil

from interruptions import read_checkpoint_step, read_output, start_training
from pixelproof.formats.model import load_model


def assert_weights_close(project, actual_run_name, expected_run_name):
    actual_weights, _ = load_model(project / f"models/{actual_run_name}/model.safetensors")
    expected_weights, _ = load_model(project / f"models/{expected_run_name}/model.safetensors")
    for name, expected in expected_weights.items():
        np.testing.assert_allclose(actual_weights[name], expected, atol=2e-5)


def read_losses(project, run_name):
    return np.genfromtxt(project / f"models/{run_name}/curve.csv", delimiter=",", names=True)["loss"]


def test_two_processes_match_one_and_resume_exactly(project, tmp_path):
    image_count = sum(project.read_json("data/processed/digits/dataset.json")["counts"]["train"])
    # An odd batch size is split unevenly, and a last batch of one image leaves one process idle.
    batch_size = next(size for size in range(image_count - 1, 0, -1) if image_count % size == 1 and size % 2 == 1)
    run = {
        "network": "cnn",
        "epochs": 60,
        "batch_size": batch_size,
        "optimizer": {"name": "sgd", "lr": 0.002, "momentum": 0.5},
        "augment": {"shift": 1},
        "checkpoint": {"steps": 3},
        "arithmetic": "native",
    }
    project.set_run("single", **run)
    project.set_run("long", **run, processes=2)
    uninterrupted = project.copy(tmp_path / "uninterrupted")
    assert uninterrupted.run("dvc", "repro", "train@single", "train@long").count("long: trained in") == 1
    assert_weights_close(uninterrupted, "long", "single")
    np.testing.assert_allclose(read_losses(uninterrupted, "long"), read_losses(uninterrupted, "single"), atol=1e-4)

    process = start_training(project)
    workers = [child for child in psutil.Process(process.pid).children() if child.environ().get("RANK")]
    workers[1].kill()
    assert "`dvc repro` resumes the run" in read_output(process, timeout=45)
    assert process.returncode == 1
    _, alive = psutil.wait_procs(workers, timeout=5)
    assert not alive

    step = read_checkpoint_step(project)
    assert f"resuming from step {step}" in project.run_stage_script("train", "long")
    expected_hashes = {path: digest for path, digest in uninterrupted.hash_outputs().items() if "single" not in path}
    assert project.hash_outputs() == expected_hashes


def test_two_processes_match_one_with_importance_sampling(project):
    run = {
        "network": "mlp",
        "epochs": 3,
        "skip_easy": 0.4,
        "optimizer": {"name": "sgd", "lr": 0.01},
        "arithmetic": "native",
    }
    for name, process_count in (("single", 1), ("distributed", 2)):
        project.set_run(name, **run, processes=process_count)
        project.run_stage_script("train", name)
    assert_weights_close(project, "distributed", "single")
