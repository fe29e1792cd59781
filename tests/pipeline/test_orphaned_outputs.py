"""`pixelproof check --prune` after a run is removed, in the minimal project."""

import pytest

from pixelproof.errors import InputError

LISTING_STAGE = """
  listing:
    cmd: ls reports/metrics > listing.txt
    deps: [reports/metrics]
    outs: [{listing.txt: {cache: false}}]
"""


def remove_second_run(project):
    with project.edit_params() as params:
        del params["runs"]["second"]


def rebuild_report_lock(project):
    """Return the content of dvc.lock after DVC itself has rerun the report stage."""
    with project.open_dvc_repo() as repo:
        repo.reproduce("report", force=True, single_item=True)
    return (project / "dvc.lock").read_text()


def test_prune_after_repro_keeps_report_current(minimal, tmp_path):
    (minimal / "reports/metrics/notes.txt").write_text("user content")
    remove_second_run(minimal)
    assert minimal.reproduce_with_dvc() == {"report"}
    with pytest.raises(InputError, match=r"(?s)^These belong to removed.*run\.second\.preview\.json"):
        minimal.run_check()
    assert "removed reports/metrics/second.json" in minimal.run_check(prune=True)
    assert not [path for path in minimal.hash_outputs() if "second" in path]
    assert minimal.read_dvc_status() == {}
    minimal.commit()
    minimal.clone(tmp_path / "clone").run_check()
    pruned_lock = (minimal / "dvc.lock").read_text()
    assert pruned_lock == rebuild_report_lock(minimal)


def test_prune_in_clone_without_previews_writes_same_lock(minimal, tmp_path):
    remove_second_run(minimal)
    minimal.reproduce_with_dvc()
    minimal.commit()
    clone = minimal.clone(tmp_path / "clone")
    clone.run_check(prune=True)
    minimal.run_check(prune=True)
    assert (clone / "dvc.lock").read_text() == (minimal / "dvc.lock").read_text()


def test_prune_before_repro_leaves_report_stale(minimal):
    remove_second_run(minimal)
    with pytest.raises(InputError, match=r"report: runs\.second"):
        minimal.run_check(prune=True)
    assert minimal.reproduce_with_dvc() == {"report"}
    minimal.run_check()


def test_prune_does_not_record_directory_with_other_changes(minimal):
    remove_second_run(minimal)
    minimal.reproduce_with_dvc()
    (minimal / "reports/metrics/added.json").write_text("{}")
    with pytest.raises(InputError, match=r"report: .*reports/metrics changed"):
        minimal.run_check(prune=True)


def test_prune_makes_other_stage_that_reads_directory_stale(minimal):
    minimal.append("dvc.yaml", LISTING_STAGE)
    remove_second_run(minimal)
    minimal.reproduce_with_dvc()
    with pytest.raises(InputError):
        minimal.run_check(prune=True)
    assert minimal.list_stale_stages() == ["listing: reports/metrics changed"]


def test_prune_preserves_modified_output_and_output_in_use(minimal):
    remove_second_run(minimal)
    minimal.replace(
        "dvc.yaml", "      - data/previews\n", "      - data/previews\n      - reports/per_class/second.json\n"
    )
    (minimal / "reports/metrics/second.json").write_text("{}")
    minimal.reproduce_with_dvc()
    assert "kept reports/metrics/second.json" in minimal.run_check(prune=True)
    remaining_paths = {path for path in minimal.hash_outputs() if "second" in path}
    assert remaining_paths == {"reports/metrics/second.json", "reports/per_class/second.json"}


@pytest.mark.parametrize("is_reproduced", [False, True])
def test_prune_removes_preview_of_run_from_another_branch(minimal, is_reproduced):
    (minimal / "data/previews/run.other.preview.json").write_text("{}")
    if is_reproduced:
        minimal.reproduce_with_dvc()
    with pytest.raises(InputError, match=r"(?s)--prune.*run\.other\.preview\.json"):
        minimal.run_check()
    minimal.run_check(prune=True)
    assert minimal.run("git", "status", "--porcelain") == ""
