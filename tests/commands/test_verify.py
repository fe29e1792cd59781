"""`pixelproof verify` on a project with the real stages."""

import json
import re
import shutil

from projects import SSE4

NOISY_NETWORK = """
import os, random
import numpy as np
from torch import nn

class Noisy(nn.Linear):
    def forward(self, images):
        return super().forward(images.flatten(1) * (1 + 0.1 * self.training * ({noise})))

def build(shape, classes):
    return Noisy(64, classes)
"""


def test_verify_recomputes_without_modifying_workspace(built, tmp_path):
    clone = built.clone(tmp_path / "clone")
    output = clone.run("pixelproof", "verify")
    assert output.endswith("mlp: identical\ncnn: identical\n")
    assert re.search(r"\[train@cnn\] .*trained in", output)
    status_lines = clone.run("git", "status", "--porcelain", "--ignored").splitlines()
    assert {line for line in status_lines if not line.endswith("__pycache__/")} <= {"!! .dvc/tmp/"}


def test_verify_on_other_cpu_requires_exact_run_identical_and_native_run_within_tolerance(project):
    project.set_run("native", network="cnn", arithmetic="native")
    project.run_pixelproof_repro()
    environment = dict(project.read_json("reports/training/native.json")["environment"])
    assert re.search(r"cpu family|CPU part", environment["device"])
    project.environment |= SSE4
    output = project.run("pixelproof", "verify")
    assert "cnn: identical" in output
    assert "native: within tolerance" in output
    assert "CPU_ISA: unset → SSE41" in output


def test_verify_passes_seeded_and_fails_unseeded_randomness(project):
    noise_expressions = {"seeded": "random.random() + np.random.rand()", "unseeded": "os.urandom(1)[0] / 255"}
    for name, noise in noise_expressions.items():
        (project / f"stages/pixelproof/networks/{name}.py").write_text(NOISY_NETWORK.format(noise=noise))
        project.set_run(name, network=name)
    project.set_run("exact", network="unseeded", arithmetic="exact")
    project.run_pixelproof_repro("seeded", "unseeded", "exact")
    output = project.run_failing("pixelproof", "verify", "seeded", "unseeded", "exact")
    assert "\nseeded: identical" in output
    assert re.search(r"unseeded: different\n.*in the same environment", output)
    assert re.search(r"exact: different\n.*though the run is portable", output)


def test_verify_fails_edited_metric_and_rejects_stale_run(project):
    metrics = project.read_json("reports/metrics/mlp.json")
    metrics["accuracy"] += 0.0001
    (project / "reports/metrics/mlp.json").write_text(json.dumps(metrics))
    project.run("dvc", "commit", "--force", "evaluate@mlp", "render@mlp")
    project.append("stages/pixelproof/networks/cnn.py")
    assert "train@cnn: stages/pixelproof/networks/cnn.py changed" in project.run_failing("pixelproof", "verify")
    output = project.run_failing("pixelproof", "verify", "mlp")
    assert re.search(r"mlp: different\n  accuracy is recorded as .* but the saved predictions give", output)


def test_verify_preserves_params_text_and_finds_data_outside_project(project):
    # A YAML round trip would rewrite these class names as `false` and `true`.
    for class_name, digit in (("False", "0"), ("True", "1")):
        shutil.copytree(project / "images" / digit, project.root.parent / "truth" / class_name)
    project.replace("params.yaml", "path: images", "path: ../truth\n    classes: [False, True]")
    project.run_pixelproof_repro("mlp")
    assert "mlp: identical" in project.run("pixelproof", "verify", "mlp")
