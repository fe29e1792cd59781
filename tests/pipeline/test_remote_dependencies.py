"""A data set with the path `remote://NAME`, where the remote is a local directory, in the minimal project."""

import contextlib
import shutil

import pytest

from pixelproof.errors import InputError
from pixelproof.pipeline.internals import open_project
from pixelproof.pipeline.temporary_workspace import create_temporary_workspace


def define_remote(project, url, config_name="config.local"):
    """Define the remote `shared`. DVC resolves a relative `url` against the directory .dvc."""
    project.append(f".dvc/{config_name}", f"['remote \"shared\"']\n    url = {url}\n")


def move_dataset_to_remote(project, path="remote://shared"):
    """Move the images to the directory ../storage/photos, set the data set's `path`, reproduce and commit."""
    shutil.move(project / "images", project.root.parent / "storage/photos")
    project.replace("params.yaml", "path: images", f"path: {path!r}")
    project.run_repro()
    project.commit()


@pytest.fixture
def remote_project(minimal, tmp_path):
    define_remote(minimal, tmp_path / "storage/photos")
    move_dataset_to_remote(minimal)
    return minimal


@pytest.mark.parametrize(
    "url, config_name, path",
    [
        ("{tmp_path}/storage/photos", "config.local", "remote://shared"),
        ("../../storage/photos", "config.local", "remote://shared"),
        ("../../storage", "config", "remote://shared/photos"),
    ],
    ids=["absolute", "relative", "subdirectory"],
)
def test_commands_resolve_remote(minimal, tmp_path, url, config_name, path):
    define_remote(minimal, url.format(tmp_path=tmp_path), config_name)
    move_dataset_to_remote(minimal, path)
    assert "storage" not in (minimal / "dvc.lock").read_text()
    assert "note" not in minimal.run_check()
    assert minimal.read_dvc_status() == {}
    assert "first: identical" in minimal.run_verify("first")
    assert f"data.path: images → {path}" in minimal.run_compare("HEAD~", "HEAD")

    (tmp_path / "storage/photos/1.txt").write_text("more")
    assert minimal.list_stale_stages() == [f"preprocess@photos: {path} changed"]
    assert minimal.list_stale_stages("HEAD") == []


def test_clone_with_undefined_remote_passes_check_and_reproduces_after_defining_it(remote_project, tmp_path):
    clone = remote_project.clone(tmp_path / "clone")
    assert "note: remote://shared is not here" in clone.run_check()
    assert clone.run_compare("HEAD").count("identical") == 2
    for run_command in (clone.run_repro, clone.run_verify):
        with pytest.raises(InputError, match="`dvc remote add --local shared DIRECTORY`"):
            run_command()
    assert clone.run("git", "status", "--porcelain") == ""

    define_remote(clone, shutil.move(tmp_path / "storage/photos", tmp_path / "other_location"))
    clone.run_repro()
    assert clone.run("git", "status", "--porcelain") == ""


@pytest.mark.parametrize("removed_path", ["storage", "project/.dvc/config.local"], ids=["absent", "undefined"])
def test_unavailable_remote_blocks_only_stages_that_read_it(remote_project, tmp_path, removed_path):
    (tmp_path / removed_path).rename(tmp_path / "removed")
    assert "note: remote://shared is not here" in remote_project.run_check()
    remote_project.replace("params.yaml", "seed: 1", "seed: 3")
    assert "[train@first] started" in remote_project.run_repro()

    original_hashes = remote_project.hash_outputs()
    remote_project.append("stages/stub.py")
    with pytest.raises(InputError, match="preprocess@photos reads remote://shared, but"):
        remote_project.run_repro()
    assert remote_project.hash_outputs() == original_hashes


def test_temporary_workspace_links_remote_with_relative_url(minimal, tmp_path):
    define_remote(minimal, "../../storage")
    move_dataset_to_remote(minimal, "remote://shared/photos")
    with contextlib.chdir(minimal.root), open_project() as project:
        nodes = list(project.nodes.values())
        with create_temporary_workspace(nodes, []) as workspace:
            assert (workspace.parent / "storage/photos").readlink() == tmp_path / "storage/photos"
    assert (tmp_path / "storage/photos/0.txt").exists()
