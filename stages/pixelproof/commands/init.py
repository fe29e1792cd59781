"""`pixelproof init`: write a new project."""

import shutil
import sys
from pathlib import Path

from pixelproof.core.data_path import REMOTE_PREFIX
from pixelproof.core.files import remove_path
from pixelproof.core.library_pin import LOCK_PATH
from pixelproof.errors import InputError
from pixelproof.pipeline.project import run_command, run_git
from pixelproof.project_setup.template import (
    TEMPLATE_DIRECTORY,
    collect_template_files,
    find_data_directory,
    format_lock,
    write_files,
)

IMAGE_REMOTE = "photos"


def run_init(directory: Path, demo: bool, images: Path | None) -> None:
    """Write a project for the tutorials, for the built-in digits (`demo`), or for the labeled `images`."""
    project_root = directory.resolve()  # `missing/../name` does not exist as written, although `name` may.
    _check_project_directory(project_root)
    image_error = None
    remote_url = None
    if images:
        from pixelproof.project_setup.photo_settings import build_photo_params

        images = images.expanduser().resolve()
        _check_image_path(images, project_root)
        # DVC cannot write non-ASCII characters to its config file, so such a path goes directly into params.yaml.
        remote_url = images.as_posix() if images.as_posix().isascii() else None
        path_setting = f"{REMOTE_PREFIX}{IMAGE_REMOTE}" if remote_url else images.as_posix()
        params, image_error = build_photo_params(images, path_setting, TEMPLATE_DIRECTORY / "photos.yaml")
    else:
        params = (TEMPLATE_DIRECTORY / "demo.yaml" if demo else find_data_directory() / "params.yaml").read_bytes()

    created_directories = [path for path in (project_root, *project_root.parents) if not path.exists()]
    project_root.mkdir(parents=True, exist_ok=True)
    existing_entries = set(project_root.iterdir())
    try:
        git_note = _write_project(project_root, params, remote_url, demo=demo, tutorials=not images)
    except BaseException:
        for path in set(project_root.iterdir()) - existing_entries:
            remove_path(path)
        for path in created_directories:
            path.rmdir()
        raise

    if image_error:
        raise InputError(
            f"Wrote a project in {directory}, but fix this before `pixelproof repro`. "
            f"Keys go under datasets.photos in its params.yaml.\n{image_error}"
        )
    print(f"Wrote a project in {directory}. Go there and run `pixelproof repro`. {git_note}".strip())
    if remote_url:
        print(
            f"The images stay in {images}, outside git. On another machine, set the path of their copy with "
            f"`dvc remote modify --local {IMAGE_REMOTE} url DIRECTORY`."
        )


def _check_project_directory(project_root: Path) -> None:
    if project_root.exists():
        is_empty = project_root.is_dir() and all(path.name == ".git" for path in project_root.iterdir())
        if not is_empty:
            raise InputError(f"{project_root} exists and is not an empty directory. Choose a new one.")
    if not shutil.which("git"):
        raise InputError("git was not found, and DVC needs it. Install git.")


def _check_image_path(images: Path, project_root: Path) -> None:
    if not images.exists():
        raise InputError(f"{images} does not exist. Give the directory of your images.")
    if project_root.is_relative_to(images):
        raise InputError(f"{project_root} is inside {images}, which must not change. Choose a directory outside it.")


def _write_project(project_root: Path, params: bytes, remote_url: str | None, *, demo: bool, tutorials: bool) -> str:
    """Write the files and add them to git. Return a note on what the user must still do in git, if anything."""
    repository_root = run_git("rev-parse", "--show-toplevel", directory=project_root)
    is_ignored = run_git("check-ignore", "--quiet", "dvc.yaml", directory=project_root) is not None
    is_in_existing_repository = repository_root is not None and not is_ignored
    if not is_in_existing_repository:
        run_command("git", "init", "--quiet", "--initial-branch=main", directory=project_root)
    is_subdirectory = not (project_root / ".git").exists()
    dvc_command = [sys.executable, "-m", "dvc"]
    run_command(*dvc_command, "init", "--quiet", *(["--subdir"] if is_subdirectory else []), directory=project_root)

    files = collect_template_files(tutorials=tutorials)
    write_files(project_root, files | {"params.yaml": params, LOCK_PATH.name: format_lock(files, [])})
    if remote_url:
        run_command(*dvc_command, "remote", "add", IMAGE_REMOTE, remote_url, directory=project_root)
    if demo:
        _write_digits(project_root / "images/digits")

    run_command("git", "add", "--all", ".", directory=project_root)
    if is_in_existing_repository:
        note = f"It is part of the repository in {str(repository_root).strip()}, and staged there: commit it."
        return f"{note} GitHub reads .github/ only at the root of a repository." if is_subdirectory else note
    commit_arguments = ["-c", "user.useConfigOnly=true", "commit", "--message=Start a pixelproof project"]
    if run_git(*commit_arguments, directory=project_root) is None:
        return "git could not commit it. Experiments need a commit: set user.name and user.email, then `git commit`."
    return ""


def _write_digits(directory: Path) -> None:
    """Write scikit-learn's copy of the 1,797 digits of Alpaydin and Kaynak (UCI), one directory for each class."""
    from sklearn.datasets import load_digits

    from pixelproof.figures.png import encode_png

    digits = load_digits()
    files = {}
    for index, (levels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        # `levels` has shape (8, 8) and values from 0 to 16.
        files[f"{label}/{index:04}.png"] = encode_png((levels * 255 / 16).round().astype("uint8"))
    write_files(directory, files)
