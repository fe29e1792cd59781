"""The reasons for which a stage is stale, and what `repro` and `verify` do with them, in the minimal project."""

import shutil

import pytest
from dvc.utils.serialize import modify_yaml

from pixelproof.errors import InputError


@pytest.mark.parametrize(
    "path, old_text, new_text, expected_line",
    [
        ("params.yaml", "seed: 1", "seed: 1, epochs: 2", "train@first: runs.first.epochs: unset → 2"),
        ("dvc.yaml", "stub.py report", "stub.py  report", "report: its command changed"),
        ("dvc.yaml", "reports/summary.md", "reports/new.md", "report: reports/new.md is a new output"),
        ("images/0.txt", "pixels", "other", "preprocess@photos: images changed"),
        ("reports/summary.md", "Report", "Edit", "report: reports/summary.md does not match dvc.lock"),
    ],
)
def test_staleness_gives_reason_in_workspace_and_commit(minimal, path, old_text, new_text, expected_line):
    minimal.replace(path, old_text, new_text)
    assert expected_line in minimal.list_stale_stages()
    assert minimal.list_stale_stages("HEAD") == []
    minimal.commit()
    assert expected_line in minimal.list_stale_stages("HEAD")


def test_staleness_uses_recorded_hash_of_parent_output(minimal):
    minimal.append("images/0.txt", "more")
    minimal.reproduce_with_dvc("preprocess@photos")
    shutil.rmtree(minimal / "data")
    expected = [f"train@{run}: data/processed/photos.digest changed" for run in ("first", "second")]
    assert sorted(minimal.list_stale_stages()) == expected


def test_staleness_distinguishes_deleted_from_unavailable_data(minimal):
    shutil.rmtree(minimal / "images")
    assert minimal.list_stale_stages() == ["preprocess@photos: images changed"]
    minimal.commit()
    assert "note: images is not here" in minimal.run_check()


def test_staleness_accepts_commit_with_partially_tracked_data(minimal):
    (minimal / "images/untracked.txt").write_text("more")
    minimal.append(".gitignore", "untracked.txt\n")
    minimal.run_repro()
    minimal.commit()
    assert minimal.list_stale_stages("HEAD") == []


def test_repro_in_clone_rebuilds_missing_outputs_with_same_lock(minimal, tmp_path):
    clone = minimal.clone(tmp_path / "clone")
    assert "[train@first] started" in clone.run_repro()
    assert clone.run("git", "status", "--porcelain") == ""
    assert clone.read_dvc_status() == {}


def test_repro_without_lock_writes_same_lock_as_dvc(minimal):
    expected_lock = (minimal / "dvc.lock").read_bytes()
    (minimal / "dvc.lock").unlink()
    minimal.run_repro()
    assert (minimal / "dvc.lock").read_bytes() == expected_lock


def test_repro_preserves_file_added_to_output_directory(minimal):
    (minimal / "data/processed/photos/notes.txt").write_text("user content")
    with pytest.raises(InputError, match=r"(?s)would delete these files.*notes\.txt"):
        minimal.run_repro()
    assert (minimal / "data/processed/photos/notes.txt").exists()


@pytest.mark.parametrize("section", ["plots", "outs"])
def test_uncached_report_can_move_to_another_section(minimal, section):
    with modify_yaml(minimal / "dvc.yaml") as pipeline:
        stage = pipeline["stages"]["evaluate"]["do"]
        stage[section] += stage.pop("metrics")
    assert minimal.list_stale_stages() == []
    assert "validation_accuracy" in minimal.read_json("reports/metrics/first.json")
    assert "first: identical" in minimal.run_verify("first")
    minimal.append("reports/metrics/first.json", "\n")
    assert minimal.list_stale_stages() == ["evaluate@first: reports/metrics/first.json does not match dvc.lock"]


def test_verify_fails_for_nondeterministic_stage(minimal):
    assert minimal.run_verify().endswith("\n\nfirst: identical\nsecond: identical\n")
    minimal.replace("stages/stub.py", '"Report\\n"', "str(Path.cwd())")
    minimal.run_repro()
    with pytest.raises(SystemExit):
        minimal.run_verify()
