"""The edits that docs/architecture.md shows, and the imports of a project's own code."""

import numpy as np
import pytest

from manual import apply_manual_section
from projects import Project, load_digit_arrays

NETWORKS = "stages/pixelproof/networks"
LOOP = "stages/pixelproof/training/loop.py"

RECORD_BETA_SAMPLES = """
import atexit
samples = set()
sample_beta = np.random.beta
def record_sample(*arguments):
    sample = sample_beta(*arguments)
    samples.add(sample)
    return sample
np.random.beta = record_sample
atexit.register(lambda: print(len(samples), "distinct samples"))
"""

CLASSIFY_SCRIPT = """
import os, sys
from pixelproof.errors import InputError
from pixelproof.prediction import Classifier

os.chdir(sys.argv[1])
try:
    classifier = Classifier("cnn")
except InputError as error:
    sys.exit(str(error))
predictions = classifier.predict(["images"] * 15)  # There are enough files for worker processes.
correct_count = sum(prediction.label == prediction.path.split(os.sep)[-2] for prediction in predictions)
print("accuracy:", correct_count / len(predictions))
"""


def test_manual_adds_a_network(project):
    apply_manual_section(project, "Add a network")
    assert project.run_pixelproof_repro() == {"train@tiny", "evaluate@tiny", "render@tiny", "report"}
    assert project.read_json("reports/metrics/tiny.json")["accuracy"] > 0.7


def test_manual_changes_the_loss(project):
    apply_manual_section(project, "Change the loss")
    project.append(LOOP, RECORD_BETA_SAMPLES)
    output = project.run("pixelproof", "repro", "cnn")
    step_count = (project / "reports/curves/cnn.csv").read_text().splitlines()[-1].split(",")[0]
    assert f" {step_count} distinct samples" in output
    assert project.read_json("reports/metrics/cnn.json")["accuracy"] > 0.7


def test_manual_adds_a_setting(project):
    old_loss = project.read_json("reports/metrics/mlp.json")["loss"]
    apply_manual_section(project, "Add a setting")
    project.run_pixelproof_repro("mlp", "penalized")
    assert project.read_json("reports/metrics/mlp.json")["loss"] == old_loss

    penalized_loss = project.read_json("reports/metrics/penalized.json")["loss"]
    project.set_run("penalized", logit_penalty=0)
    project.run_pixelproof_repro("penalized")
    assert project.read_json("reports/metrics/penalized.json")["loss"] < penalized_loss

    project.set_run("penalized", logit_penalty=-1)
    assert "runs.penalized.logit_penalty" in project.run_failing("pixelproof", "check")


def test_manual_adds_an_optimizer(project):
    apply_manual_section(project, "Add an optimizer")
    project.run_pixelproof_repro("signs")
    assert project.read_json("reports/metrics/signs.json")["accuracy"] > 0.7


def test_manual_adds_a_stage(project):
    apply_manual_section(project, "Add a stage")
    assert "low_confidence@cnn: it has never run" in project.run_failing("pixelproof", "check")
    assert project.run_pixelproof_repro() == {"low_confidence@mlp", "low_confidence@cnn"}
    assert project.is_current()
    assert project.read_json("reports/low_confidence/cnn.json")["count"] > 0

    project.replace("stages/low_confidence.py", '"count": count', '"count": __import__("os").getpid()')
    project.run_pixelproof_repro()
    output = project.run_failing("pixelproof", "verify", "cnn")
    assert "low_confidence@cnn: different" in output
    assert "\ncnn: identical" in output


def test_manual_adds_a_source(project):
    apply_manual_section(project, "Add a source")
    images, labels = load_digit_arrays()
    (project / "records").mkdir()
    np.column_stack([labels, images.reshape(-1, 64)]).astype(np.uint8).tofile(project / "records/digits.rec")
    with project.edit_params() as params:
        params["datasets"]["digits"] = {"path": "records"}
    project.run_pixelproof_repro("cnn")
    assert project.read_json("reports/metrics/cnn.json")["accuracy"] > 0.7
    project.append("stages/pixelproof/sources/records.py")
    assert "preprocess@digits: stages/pixelproof/sources changed" in project.run_failing("pixelproof", "check")


@pytest.mark.parametrize(
    "helper_path, import_line",
    [
        (f"{NETWORKS}/blocks.py", "from pixelproof.networks import blocks"),
        ("stages/pixelproof/layers.py", "from pixelproof import layers"),
        ("stages/helper.py", "nn.Flatten.forward = lambda self, x: __import__('helper') and x.flatten(1)"),
    ],
    ids=["network", "package", "during training"],
)
def test_undeclared_import_is_rejected_with_the_line_to_add(project, helper_path, import_line):
    (project / helper_path).write_text("WIDTH = 1\n")
    project.append(f"{NETWORKS}/mlp.py", f"{import_line}\n")
    output = project.run_failing("python", "stages/train.py", "mlp")
    assert f"Add to the deps of train in dvc.yaml:\n  - {helper_path}" in output

    project.replace("dvc.yaml", "        - stages/train.py\n", f"        - stages/train.py\n        - {helper_path}\n")
    project.run_dvc_repro("train@mlp")
    project.run("pixelproof", "predict", "mlp", "images/0")
    project.append(helper_path)
    assert f"train@mlp: {helper_path} changed" in project.run_failing("pixelproof", "check")


def test_own_stage_imports_a_module_of_the_project_package(unbuilt):
    (unbuilt / "stages/pixelproof/helpers.py").write_text("VALUE = 12345\n")
    (unbuilt / "stages/mine.py").write_text("from pixelproof.helpers import VALUE\nprint(VALUE)\n")
    assert unbuilt.run_stage_script("mine") == "12345\n"


@pytest.mark.parametrize("name", ["training/augment.py", "images.py"])
def test_module_with_the_name_of_a_library_module_is_rejected(unbuilt, name):
    (unbuilt / "stages/pixelproof" / name).write_text("")
    assert f"{name} has the name of a module of the library" in unbuilt.run_failing("pixelproof", "repro")


def test_undeclared_library_import_is_rejected_with_the_line_to_add(project):
    project.append(f"{NETWORKS}/mlp.py", "import pixelproof.images.decoding\n")
    output = project.run_failing("python", "stages/train.py", "mlp")
    assert "Add to the params of train in dvc.yaml:\n  - pixelproof.lock: [library.images]" in output
    parameter_line = "        - runs.${key}\n"
    project.replace("dvc.yaml", parameter_line, f"{parameter_line}      {output.splitlines()[-1]}\n")
    assert project.run_dvc_repro("train@mlp") == {"train@mlp"}


def test_prediction_uses_the_network_of_the_project_or_rejects(project, tmp_path):
    # The weights fit the library's own cnn too, which would predict badly without the negation.
    project.append(f"{NETWORKS}/cnn.py", "nn.Flatten.forward = lambda self, features: -features.flatten(1)\n")
    project.run_pixelproof_repro("cnn")
    (tmp_path / "classify.py").write_text(CLASSIFY_SCRIPT)
    assert float(project.run("python", tmp_path / "classify.py", ".").split("accuracy:")[1]) > 0.7
    assert "has code of its own" in Project(tmp_path).run_failing("python", "classify.py", project.root)

    lines = Project(project / "images").run("pixelproof", "predict", "cnn", "3").splitlines()
    assert sum(line.split()[1] == "3" for line in lines) > 0.6 * len(lines)
