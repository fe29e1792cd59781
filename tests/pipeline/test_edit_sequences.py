"""Random sequences of edits to a project, with `pixelproof check` and a rebuild after each step.

Each edit function returns the path of a user file that no command may change afterwards, or None.
"""

import os
import random
import signal

import numpy as np
import pytest

from projects import save_image

SEQUENCE_COUNT = int(os.environ.get("PIXELPROOF_TEST_SEQUENCES", 2))


def edit_parameter(project, rng):
    project.set_run("mlp", seed=rng.randrange(1, 3))


def edit_code(project, rng):
    module_path = rng.choice(["networks/mlp.py", "networks/wide.py", "training/loss.py"])
    project.append(f"stages/pixelproof/{module_path}")


def add_image(project, rng):
    pixels = np.random.default_rng(rng.randrange(999)).integers(256, size=(8, 8), dtype=np.uint8)
    return save_image(project / "images/4" / f"new{rng.randrange(999)}.png", pixels)


def relabel_image(project, rng):
    path = rng.choice(sorted((project / "images/1").iterdir()))
    return path.rename(project / "images/7" / path.name)


def add_unrelated_file(project, rng):
    directory = rng.choice(["models", "models/mlp", "reports/grids", "reports/metrics", "data/previews", "images/2"])
    path = project / directory / rng.choice(["notes.txt", ".DS_Store"])
    path.write_text("user content")
    return path


def interrupt_repro(project, rng):
    project.set_run("mlp", epochs=rng.choice([1, 2, 4]))
    process = project.start("pixelproof", "repro")
    stage_name = rng.choice(["train@mlp", "evaluate@mlp", "render@mlp"])
    for line in process.stdout:
        if line.startswith(f"[{stage_name}]"):
            break
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate(timeout=60)
    assert "Traceback" not in output


def restore_one_path(project, rng):
    project.run("git", "checkout", "HEAD", "--", rng.choice(["reports", "dvc.lock", "params.yaml"]))


EDITS = [edit_parameter, edit_code, add_image, relabel_image, add_unrelated_file, interrupt_repro, restore_one_path]


def read_recorded_results(project):
    paths = [project / "dvc.lock", *(project / "reports").rglob("*")]
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("seed", range(SEQUENCE_COUNT))
def test_check_passes_if_and_only_if_rebuild_changes_nothing(project, seed):
    rng = random.Random(seed)
    user_files = {}
    with project.edit_params() as params:
        del params["runs"]["cnn"]
    project.run_failing("pixelproof", "check", "--prune")
    project.run_pixelproof_repro()
    project.commit()

    remaining_edits = rng.sample(EDITS, len(EDITS))
    while remaining_edits:
        edit_count = min(len(remaining_edits), rng.choice([1, 1, 2]))
        edits = [remaining_edits.pop() for _ in range(edit_count)]
        for edit in edits:
            user_path = edit(project, rng)
            if user_path:
                user_files[user_path] = user_path.read_bytes()
        results_before = read_recorded_results(project)
        was_current = project.is_current()
        if rng.random() < 0.5:
            project.run_dvc_repro()
        else:
            project.run_pixelproof_repro()
        assert was_current == (read_recorded_results(project) == results_before), [edit.__name__ for edit in edits]
        assert all(path.read_bytes() == content for path, content in user_files.items())
    assert project.is_current()
