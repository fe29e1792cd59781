"""Stages that list library digests of pixelproof.lock as params, in the minimal project."""

import pytest

from pixelproof.comparison.seed_groups import build_seed_groups
from pixelproof.errors import InputError
from pixelproof.pipeline.revisions import read_results

# DVC's and pixelproof's YAML parsers must both read the initial digests of `core` and `scoring` as strings.
INITIAL_DIGESTS = {"core": "123e45", "training": "aaaaaa", "scoring": "000123", "figures": "cccccc"}


def change_digest(project, package):
    project.replace("pixelproof.lock", INITIAL_DIGESTS[package], "ffffff")


@pytest.mark.parametrize(
    "package, stage_groups",
    [("core", ["evaluate", "train"]), ("training", ["train"]), ("scoring", ["evaluate"]), ("figures", [])],
)
def test_changed_digest_makes_only_stages_that_list_it_stale(minimal, package, stage_groups):
    change_digest(minimal, package)
    stage_names = [f"{group}@{run}" for group in stage_groups for run in ("first", "second")]
    expected = [f"{name}: pixelproof.lock: library.{package} changed" for name in stage_names]
    assert sorted(minimal.list_stale_stages()) == expected
    assert sorted(minimal.read_dvc_status()) == stage_names


def test_changed_digest_is_named_if_stage_lists_whole_section(minimal):
    minimal.replace("dvc.yaml", "      - runs\n", "      - pixelproof.lock: [library]\n")
    minimal.run_repro()
    change_digest(minimal, "figures")
    assert minimal.list_stale_stages() == ["report: pixelproof.lock: library.figures changed"]


def test_check_reports_missing_or_invalid_library_lock(minimal):
    minimal.append("pixelproof.lock", "a: [")
    with pytest.raises(InputError, match=r"pixelproof\.lock"):
        minimal.run_check()
    (minimal / "pixelproof.lock").unlink()
    with pytest.raises(InputError, match=r"train@first: pixelproof\.lock: library\.core changed"):
        minimal.run_check()


@pytest.mark.parametrize("package", ["training", "scoring"])
def test_compare_names_changed_package_and_does_not_pool_its_seeds(minimal, monkeypatch, package):
    monkeypatch.chdir(minimal.root)
    minimal.replace("params.yaml", "seed: 1", "seed: 3")
    minimal.run_repro("first")
    assert {1, 3} in [group.seeds for group in build_seed_groups(read_results("HEAD,workspace"))]

    change_digest(minimal, package)
    minimal.run_repro("first")
    assert {1, 3} not in [group.seeds for group in build_seed_groups(read_results("HEAD,workspace"))]
    output = minimal.run_compare("HEAD")
    assert f"\nfirst\n  pixelproof.lock: library.{package} changed\n  Every prediction" in output
    assert "ffffff" not in output


def test_verify_copies_params_file_that_git_does_not_track(minimal):
    minimal.run("git", "rm", "--quiet", "--cached", "pixelproof.lock")
    assert "first: identical" in minimal.run_verify("first")
