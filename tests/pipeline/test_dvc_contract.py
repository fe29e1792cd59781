"""The behavior that pipeline/internals.py requires of DVC's private API. These tests must pass on a new DVC release."""

import hashlib
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import dvc.stage.run
import pytest
from dvc.repo import Repo

from pixelproof.errors import InputError
from pixelproof.pipeline import internals
from pixelproof.pipeline.hashing import compute_path_hash
from pixelproof.pipeline.internals import open_project, replace_attribute, resolve_revision

PIXELS_HASH = hashlib.md5(b"pixels").hexdigest()


@pytest.fixture
def current_project(minimal, monkeypatch):
    monkeypatch.chdir(minimal.root)
    return minimal


def test_replace_attribute_restores_original_after_exception():
    owner = SimpleNamespace(value="original")
    with pytest.raises(RuntimeError, match="replacement"), replace_attribute(owner, "value", "replacement"):
        raise RuntimeError(owner.value)
    assert owner.value == "original"


def test_project_fails_if_dvc_removed_replaced_attribute(current_project, monkeypatch):
    monkeypatch.delattr(dvc.stage.run, "cmd_run")
    with pytest.raises(AttributeError, match="cmd_run"), open_project() as project, project.delegate_commands(print):
        pass


def test_nodes_describe_stages_in_dependency_order(current_project):
    current_project.replace("dvc.yaml", "report\n", "report\n    always_changed: true\n    wdir: .\n")
    current_project.replace("dvc.yaml", "${item.seed}\n", "${item.seed} --new\n      frozen: true\n")
    current_project.replace("dvc.yaml", "summary.md: {cache: false", "summary.md: {persist: true, cache: false")
    with open_project() as project:
        nodes = project.nodes
    names = list(nodes)
    assert all(names.index(parent) < names.index(node.name) for node in nodes.values() for parent in node.parent_names)

    preprocess = nodes["preprocess@photos"]
    assert preprocess.commands == ["python -S stages/stub.py preprocess photos images"]
    assert [dependency.path for dependency in preprocess.deps] == ["images", "stages/stub.py"]
    assert preprocess.recorded_params == preprocess.current_params == {"datasets.photos": {"path": "images"}}
    assert [output.is_cached for output in preprocess.outs] == [True, True, False]
    assert preprocess.outs[1].recorded_hash == PIXELS_HASH
    assert not (preprocess.has_changed_command or preprocess.is_frozen or preprocess.is_always_changed)
    assert nodes["train@first"].has_changed_command
    assert nodes["train@first"].is_frozen
    assert nodes["train@first"].parent_names == []  # DVC removes the edges of a frozen stage.
    assert nodes["evaluate@first"].parent_names == ["train@first"]
    assert nodes["report"].is_always_changed
    assert nodes["report"].outs[0].is_persistent


def test_params_with_list_index_are_read_by_dvc(current_project):
    current_project.append("params.yaml", "sizes: [3, 5]\n")
    current_project.replace("dvc.yaml", "      - runs\n", "      - sizes.1\n")
    with open_project() as project:
        assert project.nodes["report"].current_params == {"sizes.1": 5}


def test_hashes_match_dvc_and_cache(current_project):
    directory = "data/processed/photos"
    with open_project() as project:
        directory_hash = project.compute_hash(directory)
        assert directory_hash == compute_path_hash(Path(directory))
        assert project.is_in_cache(directory_hash)
        assert not project.is_in_cache("0" * 32)
        Path(directory, "added.txt").write_text("pixels")
        assert project.read_recorded_file_hashes(directory) == {"images.txt": PIXELS_HASH}
        assert project.compute_file_hashes(directory) == {"images.txt": PIXELS_HASH, "added.txt": PIXELS_HASH}


def test_project_at_commit_reads_files_from_git(current_project):
    commit = resolve_revision("HEAD")
    assert commit == current_project.run("git", "rev-parse", "HEAD").strip()
    assert resolve_revision("missing") is None
    Path("images/0.txt").write_text("edited")
    with open_project(commit) as project:
        assert project.read_file("images/0.txt") == b"pixels"
        assert project.read_file("models/first/training.json") is None
        assert project.compute_file_hashes("images") == {"0.txt": PIXELS_HASH}


def test_build_commands_run_in_given_workspace(current_project, tmp_path):
    current_project.replace("dvc.yaml", "python -S stages/stub.py report", "echo $DVC_STAGE $DVC_ROOT; pwd")
    with open_project() as project:
        (command,), popen_options = project.build_commands("report", tmp_path)
    assert subprocess.check_output(command, text=True, **popen_options) == f"report {tmp_path}\n{tmp_path}\n"


def test_reproduce_stage_delegates_commands_with_lock_released(current_project):
    current_project.replace("params.yaml", "seed: 1", "seed: 3")
    stage_names = []

    def run_commands(stage_name):
        with Repo() as other_repo, other_repo.lock:
            stage_names.append(stage_name)
        Path("reports/summary.md").write_text("pixels")

    with open_project() as project, project.delegate_commands(run_commands), project.acquire_repo_lock():
        assert not project.reproduce_stage("train@second")
        assert project.reproduce_stage("report")
    assert stage_names == ["report"]
    with open_project() as project:
        assert project.nodes["report"].outs[0].recorded_hash == PIXELS_HASH


def test_source_stage_is_recorded_and_unprotected(current_project):
    Path("added.txt").write_text("old content")
    with current_project.open_dvc_repo() as repo:
        repo.add("added.txt")
    Path("added.txt").write_text("pixels")
    with open_project() as project, project.delegate_commands(print), project.acquire_repo_lock():
        assert project.reproduce_stage("added.txt.dvc")
    Path("added.txt").unlink()
    os.link(f".dvc/cache/files/md5/{PIXELS_HASH[:2]}/{PIXELS_HASH[2:]}", "added.txt")
    with open_project() as project:
        (output,) = project.nodes["added.txt.dvc"].outs
        assert (output.path, output.recorded_hash) == ("added.txt", PIXELS_HASH)
        project.unprotect_output("added.txt")
    assert Path("added.txt").stat().st_nlink == 1


def test_each_yaml_file_is_parsed_once(current_project, monkeypatch):
    parsed_names = []

    def record_calls(parse):
        def parse_and_record(text, path, *arguments):
            parsed_names.append(os.path.basename(path))
            return parse(text, path, *arguments)

        return parse_and_record

    internals._parse_yaml_cached.cache_clear()
    monkeypatch.setattr(internals, "_original_parse_yaml", record_calls(internals._original_parse_yaml))
    monkeypatch.setattr(internals, "parse_lock", record_calls(internals.parse_lock))
    current_project.list_stale_stages()
    assert [parsed_names.count(name) for name in ("dvc.lock", "params.yaml", "pixelproof.lock")] == [1, 1, 1]
    assert internals._parse_yaml_cached.cache_info().hits >= 7  # Four stages list keys of each params file.


@pytest.mark.parametrize("suffix", ["a: [", "unknown_key: 1\n"], ids=["syntax", "schema"])
def test_invalid_pipeline_file_raises_input_error(current_project, suffix):
    current_project.append("dvc.yaml", suffix)
    with pytest.raises(InputError, match=r"dvc\.yaml is not valid"):
        current_project.list_stale_stages()


def test_project_without_write_access_leaves_dvc_directory_unchanged(current_project, monkeypatch):
    current_project.run("rm", "-r", ".dvc/tmp", ".dvc/.gitignore")
    original_access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).endswith(".dvc") and original_access(path, mode))
    assert current_project.list_stale_stages() == []
    assert sorted(os.listdir(".dvc")) == ["cache", "config"]
