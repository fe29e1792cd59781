"""`pixelproof score`, run as a process."""

import re
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from pixelproof.prediction import Classifier
from projects import load_digit_arrays, save_image


def test_score_reports_class_accuracy_and_training_overlap(project):
    output = project.run("pixelproof", "score", "mlp", "images")
    predictions = Classifier(project / "models/mlp/model.safetensors").predict(project / "images")
    correct = [Path(prediction.path).parent.name == prediction.label for prediction in predictions]
    train_count = sum(project.read_json("data/processed/digits/dataset.json")["counts"]["train"])
    assert f"{np.mean(correct):.2%} of 300" in output
    assert re.search(rf"\n0 +31 +{np.mean(correct[:31]):.1%}", output)
    assert f"trained on {train_count} of these 300" in output
    test_accuracy = project.read_json("reports/metrics/mlp.json")["accuracy"]
    assert f"Accuracy on the other images: {test_accuracy:.2%} of {300 - train_count}" in output


def test_score_rejects_unknown_label_in_specified_column(project):
    (project / "images/new.csv").write_text("Datei;Art\n0/000.png;0\n1/001.png;eins\n")
    output = project.run_failing("pixelproof", "score", "mlp", "images/new.csv", "--label-column", "Art")
    assert "eins, which is not a class of the model" in output


def test_score_interval_counts_copies_and_named_groups_once(built, tmp_path):
    lines = ["file,label,patient"]
    for index, (pixels, label) in enumerate(zip(*load_digit_arrays(40), strict=True)):
        for copy_index in range(5):
            save_image(tmp_path / f"images/{index}-{copy_index}.png", pixels)
            lines.append(f"{index}-{copy_index}.png,{label},P{index // 4}")
    (tmp_path / "images/labels.csv").write_text("\n".join(lines))
    output = built.run("pixelproof", "score", "mlp", tmp_path / "images")
    accuracy_percent = float(re.search(r"Accuracy: ([\d.]+)%", output)[1])
    low, high = binomtest(round(accuracy_percent * 40 / 100), 40).proportion_ci(method="wilson")
    assert f"200 images in 40 independent group(s) (95% interval {100 * low:.1f} to {high:.1%})" in output
    output = built.run("pixelproof", "score", "mlp", tmp_path / "images", "--group-column", "patient")
    assert "200 images in 10 independent group(s)" in output
