import signal

import pytest
from filelock import FileLock

from pixelproof.runtime.torch_import import import_torch
from projects import ENVIRONMENT, Project

import_torch(spin=False)
# A shell starts background jobs with SIGINT ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def isolate_user_cache(tmp_path_factory):
    ENVIRONMENT["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def template_directory(tmp_path_factory, worker_id):
    """The directory with a project before and after `dvc repro`. It is built once for all workers."""
    directory = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent
    with FileLock(directory / "templates.lock"):
        if not (directory / "ready").exists():
            project = Project.create(directory / "unbuilt").copy(directory / "built")
            project.run_dvc_repro()
            project.commit()
            (directory / "ready").touch()
    return directory


@pytest.fixture
def unbuilt(template_directory, tmp_path):
    """A writable project without results."""
    return Project(template_directory / "unbuilt").copy(tmp_path / "unbuilt")


@pytest.fixture
def built(template_directory):
    """A project with committed results. All tests share it, so it must not be modified."""
    return Project(template_directory / "built")


@pytest.fixture
def project(built, tmp_path):
    """A writable project with committed results, whose path contains a space."""
    return built.copy(tmp_path / "my project")
