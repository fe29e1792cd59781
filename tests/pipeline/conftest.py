"""A minimal project whose stages are stubs, so that tests can run the commands and DVC in this process."""

import contextlib
import io
import shutil
from pathlib import Path

import pytest
from dvc.repo import Repo

from pixelproof.commands.check import run_check
from pixelproof.commands.compare import run_compare
from pixelproof.commands.repro import run_repro
from pixelproof.commands.verify import run_verify
from pixelproof.pipeline.internals import open_project
from pixelproof.pipeline.staleness import Staleness
from projects import ENVIRONMENT, Project

GITIGNORE = "/data/\n/models/\n"


class MinimalProject(Project):
    """The `run_<command>` methods call the command in this process, and return its stdout."""

    def copy(self, root):
        return MinimalProject(super().copy(root).root)

    def clone(self, root):
        return MinimalProject(super().clone(root).root)

    def run_check(self, prune=False):
        return self._call_command(run_check, prune)

    def run_repro(self, *runs):
        return self._call_command(run_repro, list(runs), None)

    def run_verify(self, *runs):
        return self._call_command(run_verify, list(runs), None)

    def run_compare(self, before, after="workspace"):
        return self._call_command(run_compare, before, after, None, False)

    def list_stale_stages(self, commit=None):
        with contextlib.chdir(self.root), open_project(commit) as project:
            return Staleness(project).describe_stale_stages()

    @contextlib.contextmanager
    def open_dvc_repo(self):
        with contextlib.chdir(self.root), Repo() as repo:
            yield repo

    def read_dvc_status(self):
        with self.open_dvc_repo() as repo:
            return repo.status()

    def reproduce_with_dvc(self, *targets):
        """Run `dvc repro`, and return the names of the stages that it ran or restored."""
        with self.open_dvc_repo() as repo:
            return {stage.addressing for stage in repo.reproduce(list(targets))}

    def _call_command(self, command, *arguments):
        with contextlib.chdir(self.root), contextlib.redirect_stdout(io.StringIO()) as stdout:
            command(*arguments)
        return stdout.getvalue()


def set_test_environment(monkeypatch):
    for name in ("PATH", "DVC_NO_ANALYTICS", "GIT_CONFIG_GLOBAL"):
        monkeypatch.setenv(name, ENVIRONMENT[name])


@pytest.fixture(scope="session")
def minimal_template(tmp_path_factory):
    project = MinimalProject(tmp_path_factory.mktemp("minimal") / "project")
    shutil.copytree(Path(__file__).with_name("minimal_project"), project.root)
    (project / "pipeline.yaml").rename(project / "dvc.yaml")
    (project / ".gitignore").write_text(GITIGNORE)
    (project / "images").mkdir()
    (project / "images/0.txt").write_text("pixels")
    project.run("git", "init", "--quiet")
    with pytest.MonkeyPatch.context() as monkeypatch:
        set_test_environment(monkeypatch)
        Repo.init(str(project.root)).close()
        project.reproduce_with_dvc()
    project.commit()
    return project


@pytest.fixture
def minimal(minimal_template, tmp_path, monkeypatch):
    """A copy of the minimal project, reproduced and committed. Its runs are `first` and `second`."""
    set_test_environment(monkeypatch)
    return minimal_template.copy(tmp_path / "project")
