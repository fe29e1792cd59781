"""Other releases of pixelproof: the published ones from git's history, and modified copies of the current one."""

import io
import shutil
import subprocess
import sys
import tarfile

import pytest

from pixelproof.project_setup.template import collect_template_files
from projects import REPOSITORY, Project

FIRST_RELEASE = "07e95e8"
SECOND_RELEASE = "2f7a080"


def extract_release(commit, directory):
    """Write the repository's files at `commit` to `directory`, and return it."""
    archive = subprocess.run(["git", "archive", commit], cwd=REPOSITORY, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this clone does not have commit {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(directory, filter="data")
    return directory


def create_released_project(commit, directory):
    """Return a project that the release at `commit` wrote with its own `init`."""
    release = extract_release(commit, directory / "release")
    program = "from pixelproof.commands.main import main; main()"
    Project(release / "stages").run(sys.executable, "-c", program, "init", directory / "old")
    return Project(directory / "old")


def install_library_copy(project, directory):
    """Unpack the current library's wheel into `directory`, and make it the one that `project` imports.

    Return the directory as a `Project`, so that a test can edit the library.
    """
    wheel = next(content for path, content in collect_template_files().items() if path.endswith(".whl"))
    directory.mkdir()
    (directory / "library.zip").write_bytes(wheel)
    shutil.unpack_archive(directory / "library.zip", directory)
    project.environment["PYTHONPATH"] = str(directory)
    return Project(directory)
