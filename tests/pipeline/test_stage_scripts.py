"""How the stage scripts handle invalid input and optional settings."""

import pytest


@pytest.mark.parametrize(
    "invalid_settings, expected_message",
    [({"dataset": "digit"}, "Did you mean digits?"), ({"network": "cnm"}, "Did you mean cnn?")],
)
def test_validate_rejects_unknown_reference_before_outputs_are_deleted(project, invalid_settings, expected_message):
    original_hashes = project.hash_outputs()
    project.set_run("mlp", seed=2)
    project.set_run("cnn", **invalid_settings)
    assert expected_message in project.run_failing("dvc", "repro")
    assert project.hash_outputs() == original_hashes


def test_validate_rejects_unknown_key_before_any_stage_runs(unbuilt):
    unbuilt.set_run("cnn", epoch=3)
    assert "runs.cnn.epoch is not a setting. Did you mean epochs?" in unbuilt.run_failing("dvc", "repro")
    assert unbuilt.hash_outputs() == {}


def test_failed_stage_preserves_existing_outputs(project):
    original_hashes = project.hash_outputs()
    project.set_run("mlp", optimizer={"name": "sgd", "lr": 1e12})
    assert "diverged" in project.run_failing("python", "stages/train.py", "mlp")
    (project / "images/3/broken.png").write_bytes(b"")
    assert "3/broken.png" in project.run_failing("python", "stages/preprocess.py", "digits")
    assert "Did you mean mlp?" in project.run_failing("python", "stages/render.py", "mpl")
    assert "Usage" in project.run_failing("python", "stages/evaluate.py")
    assert project.hash_outputs() == original_hashes


def test_evaluate_rejects_model_trained_on_other_data(project):
    with project.edit_params() as params:
        params["datasets"]["digits"]["mean"] = 0.1
    project.run_stage_script("preprocess", "digits")
    output = project.run_failing("python", "stages/evaluate.py", "mlp")
    assert "was not trained on" in output
    assert "data/processed/digits" in output


def test_evaluate_with_views_adds_metric_and_keeps_others(project):
    original_metrics = project.read_json("reports/metrics/mlp.json")
    with project.edit_params() as params:
        params["evaluate"] = {"views": True}
    project.run_stage_script("evaluate", "mlp")
    expected_metrics = original_metrics | {"accuracy_with_views": original_metrics["accuracy"]}
    assert project.read_json("reports/metrics/mlp.json") == expected_metrics
