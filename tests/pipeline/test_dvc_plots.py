"""`dvc plots` on the outputs that dvc.yaml declares."""

import json

import pytest


def test_dvc_plots_show_renders_every_plot(project):
    plots = json.loads(project.run("dvc", "plots", "show", "--json"))
    assert not plots.get("errors")
    rows = plots["data"]["reports/predictions/cnn.csv"][0]["content"]["data"]["values"]
    plotted_accuracy = sum(row["actual"] == row["predicted"] for row in rows) / len(rows)
    assert plotted_accuracy == pytest.approx(project.read_json("reports/metrics/cnn.json")["accuracy"], abs=1e-6)
    assert plots["data"]["reports/curves/cnn.csv"][0]["content"]["data"]["values"]


def test_clone_is_current_and_renders_plot_diff_after_pull(project, tmp_path):
    project.run("dvc", "remote", "add", "--default", "storage", tmp_path / "remote")
    project.commit()
    project.run("dvc", "push")
    clone = project.clone(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert json.loads(clone.run("dvc", "status", "--json")) == {}
    assert clone.hash_outputs() == project.hash_outputs()
    assert clone.run("git", "status", "--porcelain") == ""
    clone.set_run("mlp", seed=2)
    clone.run_pixelproof_repro("mlp")
    plots = json.loads(clone.run("dvc", "plots", "diff", "--json"))
    assert not plots.get("errors")
    assert len(plots["data"]["reports/grids/mlp.png"]) == 2
