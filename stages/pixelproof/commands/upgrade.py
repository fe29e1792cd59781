"""`pixelproof upgrade`: pin the installed library in the current project, and update the project's files."""

import shutil
from contextlib import suppress
from pathlib import Path

from pixelproof.core.library_pin import LOCK_PATH, compute_library_digests
from pixelproof.core.project import LIBRARY_DIRECTORY, PROJECT_PACKAGE
from pixelproof.core.stage_dependencies import PIPELINE_PATH
from pixelproof.errors import InputError, format_list
from pixelproof.pipeline.internals import open_project
from pixelproof.pipeline.project import run_git
from pixelproof.pipeline.staleness import Staleness
from pixelproof.project_setup.template import (
    TEMPLATE_DIRECTORY,
    ProjectLock,
    collect_template_files,
    compute_blob_id,
    format_lock,
    read_lock,
    write_files,
)
from pixelproof.project_setup.upgrade_plan import UpgradePlan, UpgradePlanner
from pixelproof.project_setup.versions import FIRST_VERSION, read_project_version, read_version


def run_upgrade() -> None:
    """Upgrade the project in the current directory. Exit with status 1 if its owner must resolve something."""
    lock = _read_upgradable_lock()
    template_files = collect_template_files(tutorials=lock.tutorials)
    blob_ids = {path: compute_blob_id(content) for path, content in template_files.items()}
    if lock.files == blob_ids and lock.library == compute_library_digests():
        print(f"This project already has pixelproof {read_version()}.")
        return

    plan = UpgradePlanner(lock, template_files).build_plan()
    write_files(Path(), plan.written_files)
    edited_paths = [
        path for path, content in template_files.items() if Path(path).is_file() and Path(path).read_bytes() != content
    ]
    LOCK_PATH.write_bytes(format_lock(template_files, edited_paths))
    _remove_files(plan.removed_paths)
    _print_summary(lock.version, plan, _untrack_cached_images())
    if plan.problems:
        with suppress(InputError):  # dvc.yaml may be among the problems.
            _refresh_dvc_state()
        raise InputError(
            f"The upgrade is done, except for these:{format_list(plan.problems)}\n"
            "Resolve them, and then run `make repro` and `pixelproof compare HEAD`."
        )
    print(f"These runs will retrain: {', '.join(_refresh_dvc_state()) or 'none'}.")
    print(
        "Run `make repro` or `pixelproof repro`, and then `pixelproof compare HEAD` to see the effect on the results."
    )


def _read_upgradable_lock() -> ProjectLock:
    """Return the record of the project's files. Raise InputError if the project cannot be upgraded safely."""
    if PROJECT_PACKAGE.resolve() == LIBRARY_DIRECTORY:
        raise InputError("This pixelproof is the project's own copy. Run `upgrade` from a newer one's environment.")
    project_version = read_project_version(Path())
    if project_version > read_version():
        raise InputError(
            f"This project has pixelproof {project_version}, which is newer than the installed {read_version()}. "
            "Install the project's version with `make install`."
        )
    is_first_release = project_version == FIRST_VERSION and not LOCK_PATH.exists()
    if not LOCK_PATH.exists() and not is_first_release:
        raise InputError(f"{LOCK_PATH} is missing. Restore it or, in a clone of pixelproof itself, use `git pull`.")
    status = run_git("status", "--porcelain", ".")
    if status != "":
        changes = format_list((status or "").splitlines())
        raise InputError(f"Commit your work first, so that git can undo the upgrade.{changes}")
    return read_lock(TEMPLATE_DIRECTORY / f"version-{FIRST_VERSION}.json" if is_first_release else LOCK_PATH)


def _remove_files(paths: list[str]) -> None:
    """Delete the files, and each of their directories that then contains nothing but Python's bytecode cache."""
    for path in paths:
        Path(path).unlink()
    directories = {directory for path in paths for directory in Path(path).parents} - {Path()}
    for directory in sorted(directories, reverse=True):
        if all(entry.name == "__pycache__" for entry in directory.iterdir()):
            shutil.rmtree(directory)


def _print_summary(old_version: str, plan: UpgradePlan, untracked_images: list[str]) -> None:
    counts = f"{len(plan.written_files)} files written, {len(plan.removed_paths)} removed"
    print(f"Upgraded from pixelproof {old_version} to {read_version()}: {counts}.")
    paths_by_title = {
        "These files have your edits and the new version's changes:": plan.merged_paths,
        "In these files of yours, only the library's names were updated:": plan.renamed_paths,
        "These files of yours are unchanged:": plan.kept_paths,
        "DVC now stores these images. They stay on disk, but are removed from git:": untracked_images,
    }
    for title, paths in paths_by_title.items():
        if paths:
            print(f"{title}{format_list(paths)}")
    for note in plan.notes:
        print(f"note: {note}")
    print("`pixelproof manual` lists the changelog. To undo the upgrade, run `git stash --include-untracked`.")


def _untrack_cached_images() -> list[str]:
    """Remove from git's index the images that DVC now stores, and return their paths. DVC rejects a tracked output."""
    pipeline_lines = [line.strip() for line in PIPELINE_PATH.read_bytes().splitlines()]
    image_paths: list[str] = []
    for directory in ("reports/grids", "reports/samples"):
        if f"- {directory}/${{key}}.png".encode() in pipeline_lines:
            image_paths += filter(None, (run_git("ls-files", "-z", "--", f"{directory}/*.png") or "").split("\0"))
    if image_paths:
        run_git("rm", "--cached", "--quiet", "--", *image_paths)
    return image_paths


def _refresh_dvc_state() -> list[str]:
    """Replace links to DVC's cache, which 0.1 made in `dvc add` directories, with copies.

    Return the names of the runs whose train stage, or an ancestor of it, is stale.
    """
    with open_project() as project:
        for node in project.nodes.values():
            if not node.commands:
                for output in node.outs:
                    project.unprotect_output(output.path)
        staleness = Staleness(project)
        train_stages = [name for name in project.nodes if name.startswith("train@")]
        return [name.removeprefix("train@") for name in train_stages if staleness.describe_stale_stages([name])]
