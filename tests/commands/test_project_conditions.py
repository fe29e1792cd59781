"""The commands in a subdirectory, in a read-only project, and with a corrupt project file."""

import os
import re
import sys

import pytest

from projects import Project


def insert_merge_conflict(text):
    return text.replace("stages:\n", "stages:\n<<<<<<< HEAD\n=======\n>>>>>>> a\n")


def truncate_inside_hash(text):
    return text[: text.index("md5: ", len(text) // 2) + 9]


def append_invalid_yaml(text):
    return text + "a: ["


@pytest.mark.parametrize(
    "file_name, corrupt_text, expected_message",
    [
        ("dvc.lock", insert_merge_conflict, "merge conflict"),
        ("dvc.lock", truncate_inside_hash, "git checkout dvc.lock"),
        ("dvc.lock", lambda text: "", "git checkout dvc.lock"),
        ("params.yaml", append_invalid_yaml, "params.yaml is not valid YAML"),
        ("dvc.yaml", append_invalid_yaml, "dvc.yaml"),
    ],
    ids=["conflict", "truncated", "empty", "params", "pipeline"],
)
def test_commands_report_corrupt_file_with_remedy(project, file_name, corrupt_text, expected_message):
    path = project / file_name
    path.write_text(corrupt_text(path.read_text()))
    for command in (["compare", "HEAD"], ["check"], ["repro"]):
        assert expected_message in project.run_failing("pixelproof", *command)


def test_commands_work_in_subdirectory(project):
    (project / "notebooks").mkdir()
    subdirectory = Project(project / "notebooks")
    comparison = subdirectory.run("pixelproof", "compare", "HEAD")
    assert re.findall(r"^(\w+) .*  identical$", comparison, re.MULTILINE) == ["mlp", "cnn"]
    assert subdirectory.is_current()
    prediction = subdirectory.run("pixelproof", "predict", "cnn", "../images/3/003.png")
    assert prediction.startswith("../images/3/003.png  3 ")


def test_verify_and_compare_work_in_read_only_clone(built, tmp_path):
    clone = built.clone(tmp_path / "clone")
    # File modes apply to root only without CAP_DAC_OVERRIDE.
    prefix = ["setpriv", "--inh-caps=-dac_override", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    clone.run("chmod", "-R", "a-w", ".")
    try:
        clone.run(*prefix, "test", "!", "-w", "params.yaml")
        assert "mlp: identical" in clone.run(*prefix, sys.executable, "-m", "pixelproof", "verify", "mlp")
        assert "identical" in clone.run(*prefix, sys.executable, "-m", "pixelproof", "compare", "HEAD")
    finally:
        clone.run("chmod", "-R", "u+w", ".")
