"""The project commands delete or overwrite only files that they created."""

import shutil

import pytest

from pixelproof.commands import init
from projects import Project


def test_init_rejects_nonempty_directory_under_any_equivalent_path(tmp_path):
    (tmp_path / "existing/.git").mkdir(parents=True)
    (tmp_path / "existing/notes.txt").write_text("user content")
    (tmp_path / "link").symlink_to("existing")
    for equivalent_path in ("typo/../existing", "link", "existing/typo/.."):
        assert "not an empty" in Project(tmp_path).run_failing("pixelproof", "init", equivalent_path)
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".git", "existing", "link", "notes.txt"]


def test_init_removes_created_directories_on_failure(tmp_path, monkeypatch):
    def raise_error(**_):
        raise RuntimeError("injected failure")

    monkeypatch.setattr(init, "collect_template_files", raise_error)
    with pytest.raises(RuntimeError, match="injected failure"):
        init.run_init(tmp_path / "new/project", demo=False, images=None)
    assert not list(tmp_path.iterdir())


def test_init_uses_enclosing_git_repository(tmp_path, built):
    repository = Project(tmp_path)
    repository.run("git", "init", "--quiet")
    assert "part of the repository" in repository.run("pixelproof", "init", "vision")
    nested_project = Project(tmp_path / "vision")
    shutil.copy(built / "params.yaml", nested_project.root)
    shutil.copytree(built / "images", nested_project / "images")
    nested_project.run_pixelproof_repro("mlp")
    repository.commit()
    assert not (nested_project / ".git").exists()
    assert "identical" in nested_project.run("pixelproof", "compare", "HEAD")


def test_prune_deletes_only_files_recorded_in_lock(project):
    with project.edit_params() as params:
        del params["runs"]["cnn"]
    user_paths = [
        project / "models/best/model.safetensors",
        project / "models/cnn/notes.txt",
        project / "reports/grids/for_slides.png",
        project / "reports/grids/cnn.png",
    ]
    for path in user_paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("user content")
    assert "kept reports/grids/cnn.png" in project.run_failing("pixelproof", "check", "--prune")
    assert all(path.read_text() == "user content" for path in user_paths)
    assert not (project / "models/cnn/model.safetensors").exists()
    assert project.run_pixelproof_repro() == {"report"}
    assert project.is_current()


def test_repro_keeps_user_file_in_output_directory(project):
    (project / "data/processed/digits/notes.txt").write_text("user content")
    assert "notes.txt" in project.run_failing("pixelproof", "repro")
    assert (project / "data/processed/digits/notes.txt").exists()
