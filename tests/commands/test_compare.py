"""`pixelproof compare` on a project with the real stages."""

import re
import shutil

import numpy as np

from pixelproof.formats.predictions import Predictions
from projects import save_image

NEGATE_LOGITS = """
from pixelproof.formats.predictions import Predictions
original_from_logits = Predictions.from_logits
Predictions.from_logits = lambda logits, *args, **kwargs: original_from_logits(-logits, *args, **kwargs)
"""


def read_verdicts(project, *arguments):
    """Run `pixelproof compare`, and return the last column of its table by run."""
    table = project.run("pixelproof", "compare", *arguments).split("\n\n")[1]
    rows = [re.split(" {2,}", line) for line in table.splitlines()[1:]]
    return {cells[0]: cells[-1] for cells in rows}


def run_compare_unwrapped(project, *arguments):
    """Run `pixelproof compare`, and return its output on one line with single spaces."""
    return " ".join(project.run("pixelproof", "compare", *arguments).split())


def read_accuracy(project, run):
    return project.read_json(f"reports/metrics/{run}.json")["accuracy"]


def test_compare_reports_stale_runs(project):
    project.append("stages/pixelproof/networks/mlp.py")
    assert read_verdicts(project, "HEAD") == {"mlp": "stale", "cnn": "identical"}
    project.commit()
    project.run("git", "checkout", "HEAD~", "--", "stages")
    assert read_verdicts(project, "HEAD") == {"mlp": "stale", "cnn": "identical"}
    (project / "reports/predictions/cnn.csv").unlink()  # An interrupted evaluate stage leaves this state.
    assert read_verdicts(project, "HEAD~") == {"mlp": "identical", "cnn": "stale"}
    next((project / "images/0").iterdir()).unlink()
    assert read_verdicts(project, "HEAD~") == {"mlp": "stale", "cnn": "stale"}


def test_compare_reports_commit_without_reports_as_stale(project):
    project.set_run("mlp", optimizer={"name": "adam", "lr": 1e-7})
    project.run_pixelproof_repro("mlp")
    project.run("git", "commit", "--message=Omit the reports", "params.yaml", "dvc.lock")
    output = run_compare_unwrapped(project, "HEAD~", "HEAD")
    assert re.search(r" mlp [\d.]+% stale ", output)
    assert "reports/predictions/mlp.csv does not match dvc.lock" in output


def test_compare_tests_change_to_evaluate_script_for_significance(project):
    project.replace(
        "stages/evaluate.py", '\nif __name__ == "__main__":', f'{NEGATE_LOGITS}\nif __name__ == "__main__":'
    )
    project.run_pixelproof_repro("mlp")
    assert read_verdicts(project, "HEAD", "--runs", "mlp") == {"mlp": "worse (1 seed)"}


def test_compare_reports_runs_that_differ_by_seed_as_noise(project):
    project.set_run("again", network="mlp", seed=2, optimizer={"name": "adam", "lr": 0.01})
    project.run_pixelproof_repro("again")
    project.environment["PYTHONIOENCODING"] = "cp1252"  # This encoding has no arrow character.
    output = project.run("pixelproof", "compare", "workspace", "--runs", "mlp", "again")
    assert re.search(rf"{read_accuracy(project, 'mlp'):.2%} +{read_accuracy(project, 'again'):.2%} .*  noise\n", output)


def test_compare_pools_seeds_and_names_covered_noise(project):
    project.set_run("mlp", seed=2)
    project.run_dvc_repro("evaluate@mlp")
    assert "Only the seeds differ" in project.run("pixelproof", "compare", "HEAD")
    project.commit()

    project.set_run("mlp", optimizer={"name": "adam", "lr": 0.00001})
    project.set_run("mlp_again", network="mlp", seed=3, optimizer={"name": "adam", "lr": 0.00001})
    project.run_pixelproof_repro("mlp", "mlp_again")
    output = run_compare_unwrapped(project, "HEAD,HEAD~", "--md")
    mean_accuracy = (read_accuracy(project, "mlp") + read_accuracy(project, "mlp_again")) / 2
    std_pattern = r"\(SD [\d.]+, 2 seeds\)"
    assert re.search(
        rf"\| mlp \| [\d.]+% {std_pattern} \| {mean_accuracy:.2%} {std_pattern} \| -.* \| worse \|", output
    )
    assert "noise from the training seed and the choice of test images" in output
    assert "Classes that moved most" in output

    output = run_compare_unwrapped(project, "HEAD", "HEAD", "--runs", "mlp", "cnn")
    assert "network: mlp → cnn" in output
    assert "Seed noise is not covered" in output
    assert "is not a commit, branch or experiment" in project.run_failing("pixelproof", "compare", "missing")


def test_compare_pairs_test_images_by_content(project):
    test_names = project.read_json("data/processed/digits/test_names.json")
    generator = np.random.default_rng(0)
    cases = [(test_names[:5], "added, 5 removed, 0 relabeled"), (test_names, "not comparable")]
    for replaced_names, expected_text in cases:
        for name in replaced_names:
            save_image(project / "images" / name, generator.integers(256, size=(8, 8), dtype=np.uint8))
        project.run_pixelproof_repro("mlp")
        output = run_compare_unwrapped(project, "HEAD", "--runs", "mlp")
        assert expected_text in output
        assert "worse" not in output
        assert "identical" not in output


def test_intervals_ignore_copies_of_test_images(project):
    def read_statistics():
        comparison_row = project.run("pixelproof", "compare", "workspace", "--runs", "mlp", "cnn").splitlines()[3]
        summary = (project / "reports/summary.md").read_text()
        summary_rows = re.findall(r"^\| (?:mlp|cnn) \|(?:[^|]*\|){3}", summary, re.MULTILINE)
        assert len(summary_rows) == 2
        interval = re.search(r"\(95% interval.*", project.run("pixelproof", "repro", "mlp"))[0]
        return comparison_row, summary_rows, interval

    expected = read_statistics()
    test_names = project.read_json("data/processed/digits/test_names.json")
    for name in test_names:
        for index in range(4):
            shutil.copy(project / "images" / name, project / f"images/{name}.{index}.png")
    project.run_pixelproof_repro()
    assert len(project.read_json("data/processed/digits/test_names.json")) == 5 * len(test_names)
    assert read_statistics() == expected


def test_compare_reports_changed_training_images_and_both_test_labelings(project):
    train_paths = [project / "images" / name for name in project.read_json("data/processed/digits/train_names.json")]
    mistakes = Predictions.load(project / "reports/mistakes/mlp.csv")
    old_accuracy = read_accuracy(project, "mlp")
    (project / "images" / mistakes.images[0]).rename(project / f"images/{mistakes.predicted[0]}/corrected.png")
    project.run_pixelproof_repro("mlp")
    new_accuracy = read_accuracy(project, "mlp")
    output = run_compare_unwrapped(project, "HEAD", "--runs", "mlp")
    assert new_accuracy > old_accuracy
    assert "training images changed" not in output
    assert f"by the old labels: {old_accuracy:.2%}" in output
    assert f"by the new labels: {new_accuracy:.2%}" in output

    for path in train_paths[:3]:
        path.unlink()
    for index, path in enumerate(train_paths[3:5]):
        path.rename(project / f"images/9/relabeled{index}.png")
    train_paths[5].rename(train_paths[5].with_stem("renamed"))
    shutil.copy(train_paths[6], train_paths[6].with_stem("copy"))
    project.run_pixelproof_repro("mlp")
    output = run_compare_unwrapped(project, "HEAD", "--runs", "mlp")
    assert "The training images changed: 1 added, 3 removed, 2 relabeled." in output
