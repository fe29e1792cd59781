"""`pixelproof predict`, run as a process."""

import csv
import re

from PIL import Image

from projects import Project


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_predict_outside_project_matches_evaluate_stage(built, tmp_path):
    model_path = built / "models/cnn/model.safetensors"
    arguments = ["predict", model_path, built / "images", "--output", "out.csv", "--grid", "grid.png"]
    Project(tmp_path).run("pixelproof", *arguments)
    rows_by_path = {row["path"]: row for row in read_csv_rows(tmp_path / "out.csv")}
    assert len(rows_by_path) == 300
    assert Image.open(tmp_path / "grid.png").height > 1000
    for expected_row in read_csv_rows(built / "reports/predictions/cnn.csv"):
        row = rows_by_path[str(built / "images" / expected_row["image"])]
        assert list(row) == ["path", "label", "confidence"]
        assert row["label"] == expected_row["predicted"]
        assert row["confidence"] == expected_row["confidence"]


def test_predict_lists_all_unreadable_inputs_and_keeps_previous_output(project):
    (project / "bad.png").write_bytes(b"no")
    project.run("pixelproof", "predict", "mlp", "images/1", "--output", "out.csv")
    previous_content = (project / "out.csv").read_text()
    command = ["pixelproof", "predict", "mlp", "images/0/000.png", "bad.png", "absent.png", "--output", "out.csv"]
    assert re.search(r"bad.png: not an image.*\n  absent.png: No such file", project.run_failing(*command))
    assert (project / "out.csv").read_text() == previous_content

    assert "skipped 2" in project.run(*command, "--skip-unreadable", "--top", 2)
    (row,) = read_csv_rows(project / "out.csv")
    assert list(row) == ["path", "label", "confidence", "label_2", "confidence_2"]
    assert float(row["confidence"]) >= float(row["confidence_2"])


def test_predict_validates_output_paths(tmp_path):
    directory = Project(tmp_path)
    assert "among the inputs" in directory.run_failing("pixelproof", "predict", "mlp", "a.png", "--grid", "a.png")
    assert "ends in .csv" in directory.run_failing("pixelproof", "predict", "mlp", "images", "--output", "a.png")
