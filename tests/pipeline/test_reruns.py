"""Which stages DVC reruns after each type of change."""

import gzip
import hashlib
import json
import re

from projects import build_idx_files, load_digit_arrays

LINEAR_NETWORK = """
from torch import nn

def build(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, classes))
"""


def list_dependent_stages(run):
    return {f"train@{run}", f"evaluate@{run}", f"render@{run}", "report"}


def test_parameter_change_reruns_only_its_run_and_revert_uses_run_cache(project):
    original_hashes = project.hash_outputs()
    assert project.run_dvc_repro() == set()

    project.set_run("cnn", optimizer={"name": "adam", "lr": 0.0001})
    assert project.run_dvc_repro() == list_dependent_stages("cnn")
    metrics_diff = json.loads(project.run("dvc", "metrics", "diff", "--json"))
    changed_paths = {path for path, changes in metrics_diff.items() if changes}
    assert changed_paths == {"reports/metrics/cnn.json", "reports/per_class/cnn.json"}
    assert metrics_diff["reports/metrics/cnn.json"]["accuracy"]["diff"] < 0

    project.run("git", "checkout", "params.yaml")
    assert project.run_dvc_repro() == {"evaluate@cnn", "report"}
    assert project.hash_outputs() == original_hashes


def test_network_edit_retrains_only_its_runs(project):
    (project / "stages/pixelproof/networks/mlp.py").write_text(LINEAR_NETWORK)
    assert project.run_dvc_repro() == list_dependent_stages("mlp")


def test_temporary_experiment_runs_its_own_copy_of_network(project):
    project.append("stages/pixelproof/networks/mlp.py", 'print("network from", __file__)\n')
    override = "runs.mlp.optimizer.lr=1e-5"
    output = project.run("dvc", "exp", "run", "--temp", "--name", "tiny", "-S", override, "evaluate@mlp")
    assert re.search(r"network from .*/\.dvc/tmp/exps/", output)
    comparison = project.run("pixelproof", "compare", "HEAD", "tiny")
    assert "optimizer.lr: 0.01 → 1e-05" in comparison
    assert "networks/mlp.py changed" in comparison
    assert "Worse by" in comparison


def test_preset_becomes_run_on_downloaded_data(project, tmp_path):
    mirror = tmp_path / "mirror"
    (mirror / "tiny").mkdir(parents=True)
    pinned_files = []
    for name, content in build_idx_files(*load_digit_arrays(), 50).items():
        (mirror / "tiny" / f"{name}.gz").write_bytes(gzip.compress(content))
        sha256 = hashlib.sha256(content).hexdigest()
        pinned_files.append({"name": name, "archive": f"{name}.gz", "bytes": len(content), "sha256": sha256})
    with project.edit_params() as params:
        params["downloads"] = {"tiny": {"files": pinned_files}}
        params["datasets"]["tiny"] = {"path": "data/raw/tiny"}
        params["presets"] = {"long": {"dataset": "tiny", "network": "fast", "threads": 1, "epochs": 2}}
    project.environment["PIXELPROOF_MIRROR"] = str(mirror)
    project.run("dvc", "exp", "run", "-S", "+runs.long=${presets.long}")
    assert project.read_json("reports/metrics/long.json")["accuracy"] > 0.6
    assert "| long |" in (project / "reports/summary.md").read_text()


def test_report_builds_in_project_without_runs(unbuilt):
    with unbuilt.edit_params() as params:
        params["runs"] = {}
    assert "report" in unbuilt.run_dvc_repro()
    assert unbuilt.is_current()


def test_report_reruns_if_only_a_curve_changes_and_rejects_an_edited_result(project):
    project.replace("reports/metrics/cnn.json", '"loss": ', '"loss": 1')
    assert "reports/metrics/cnn.json is not the file that evaluate@cnn wrote" in project.run_failing(
        "python", "stages/report.py"
    )
    project.run("git", "checkout", "reports")

    project.replace("stages/pixelproof/training/loop.py", "record_step(step, loss,", "record_step(step, 2 * loss,")
    executed_stages = project.run_pixelproof_repro()
    assert "report" in executed_stages and "render@cnn" not in executed_stages
