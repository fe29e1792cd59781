"""`pixelproof check` on a project with the real stages."""

import re
import shutil

from projects import Project


def test_check_passes_in_clone_without_data(built, tmp_path):
    clone = built.clone(tmp_path / "clone")
    assert "are current" in clone.run("pixelproof", "check")
    shutil.rmtree(clone / "images")
    assert "images changed" in clone.run_failing("pixelproof", "check")
    clone.commit()
    assert "images is not here" in clone.run("pixelproof", "check")


def test_check_lists_each_stale_stage_with_reason(built, tmp_path):
    clone = built.clone(tmp_path / "clone")
    clone.set_run("cnn", seed=2)
    clone.set_run("new", network="mlp")
    clone.append("stages/pixelproof/networks/mlp.py")
    clone.append("reports/metrics/cnn.json", "\n")
    (clone / "reports/curve_fit.png").unlink()
    next((clone / "images/0").iterdir()).unlink()
    clone.replace("dvc.yaml", "python stages/fit_curve.py", "python -B stages/fit_curve.py")
    output = clone.run_failing("pixelproof", "check")
    for expected_line in [
        "train@cnn: runs.cnn.seed: 1 → 2",
        "train@new: it has never run",
        "train@mlp: stages/pixelproof/networks/mlp.py changed",
        "evaluate@cnn: reports/metrics/cnn.json does not match dvc.lock",
        "preprocess@digits: images changed",
        "fit_curve: its command changed; reports/curve_fit.png is missing",
    ]:
        assert expected_line in output
    assert "render@cnn" not in output


def test_check_detects_partial_reproduction(project, tmp_path):
    project.set_run("mlp", seed=2)
    project.run_dvc_repro("train@mlp")
    project.commit()
    output = project.clone(tmp_path / "clone").run_failing("pixelproof", "check")
    assert re.search(r"evaluate@mlp: models/mlp\S* changed", output)
    assert "mlp at workspace is stale" in project.run("pixelproof", "compare", "HEAD~")


def test_check_prunes_removed_run_before_repro(project):
    with project.edit_params() as params:
        del params["runs"]["cnn"]
    output = project.run_failing("pixelproof", "check")
    assert "reports/metrics/cnn.json" in output
    assert "train@cnn in dvc.lock" in output
    project.run_failing("pixelproof", "check", "--prune")
    assert project.run_pixelproof_repro() == {"report"}
    project.run("pixelproof", "check")
    assert not [path for path in project.hash_outputs() if "cnn" in path]


def test_check_prunes_removed_run_after_repro_without_another_repro(project, tmp_path):
    with project.edit_params() as params:
        del params["runs"]["cnn"]
    assert project.run_dvc_repro() == {"report"}
    output = project.run_failing("pixelproof", "check")
    assert "data/previews/run.cnn.preview.json" in output
    assert "stale" not in output
    project.run("pixelproof", "check", "--prune")
    assert project.run("dvc", "status", "--json").strip() == "{}"
    project.commit()
    assert project.clone(tmp_path / "clone").is_current()


def test_check_rejects_params_that_dvc_accepts(project):
    project.append("params.yaml", "more: &shared {}\n")
    assert "anchors" in project.run_failing("pixelproof", "check")
    project.run("git", "checkout", "params.yaml")
    project.set_run(2024, network="mlp")
    assert "'2024' in runs" in project.run_failing("pixelproof", "check")


def test_check_detects_change_in_directory_tracked_by_dvc(project):
    project.run("git", "rm", "-rq", "--cached", "images")
    project.run("git", "commit", "--message=Untrack")
    project.run("dvc", "add", "images")
    shutil.rmtree(project / "images")
    project.run("dvc", "checkout", "images.dvc")
    assert project.is_current()
    # With a hard link, an edit to an image would modify DVC's cache.
    assert {file.stat().st_nlink for file in (project / "images").rglob("*.png")} == {1}
    (project / "images/3").rename(project / "images/three")
    assert "images.dvc: images changed" in project.run_failing("pixelproof", "check")
    assert "train@mlp" in project.run_pixelproof_repro()
    assert project.is_current()


def test_check_passes_in_clone_despite_untracked_files_and_line_endings(project, tmp_path):
    for untracked_path in ("models/notes.txt", "models/cnn/cnn.onnx", "data/previews/a.txt"):
        (project / untracked_path).write_text("user content")
    assert project.is_current()
    (project / "reports/metrics/notes.json").write_bytes(b"{}\r\n")
    (project / "images/0/notes.txt").write_bytes(b"one\r\ntwo\r\n")
    network_path = project / "stages/pixelproof/networks/mlp.py"
    network_path.write_bytes(network_path.read_bytes().replace(b"\n", b"\r\n"))
    project.run_pixelproof_repro()
    project.commit()
    project.run("git", "-c", "core.autocrlf=true", "clone", "--quiet", ".", tmp_path / "clone")
    assert project.is_current()
    assert Project(tmp_path / "clone").is_current()
