"""Create a temporary copy of the project with its code, parameters and data, but no output, checkpoint or cache."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pixelproof.core.dvcignore import iterate_visible_files
from pixelproof.pipeline.graph import Node, is_inside, is_within_any
from pixelproof.pipeline.project import run_git

# These are copied even if git does not track them.
_REQUIRED_PATHS = ("stages", "dvc.yaml", "params.yaml", ".dvcignore", ".dvc/config", ".dvc/config.local")


@contextmanager
def create_temporary_workspace(nodes: list[Node], dataset_paths: list[str]) -> Iterator[Path]:
    """Yield the root of a copy of the project in the current directory, and delete it after the block.

    The copy has the files that git tracks and the inputs of `nodes`, without the outputs of their commands. The inputs
    among `dataset_paths`, and those in DVC remotes with a relative url, are linked instead of copied, if the system
    allows it.
    """
    output_paths = {output.path for node in nodes if not node.is_source for output in node.outs}
    input_paths = _find_input_paths(nodes)
    remote_targets = {dependency.remote_target for node in nodes for dependency in node.deps}
    data_paths = input_paths & {*dataset_paths, *remote_targets}
    linked_paths = {path for path in data_paths if _is_safe_to_link(path, output_paths)}
    copied_paths = {*input_paths, *_REQUIRED_PATHS, *_list_tracked_files()}
    with TemporaryDirectory(prefix="pixelproof-verify-") as temporary_directory:
        # The copy is as deep as the project, so that a path such as ../photos is inside the temporary directory.
        workspace = Path(temporary_directory, *Path.cwd().parts[1:])
        for path in sorted(linked_paths):
            if not is_within_any(path, output_paths) and not _join_path(workspace, path).exists():
                _link_or_copy(Path(path), _join_path(workspace, path))
        _copy_visible_files(copied_paths, output_paths | linked_paths, workspace)
        for path in output_paths:
            _join_path(workspace, path).parent.mkdir(parents=True, exist_ok=True)
        yield workspace


def _find_input_paths(nodes: list[Node]) -> set[str]:
    """Return the existing relative paths among the dependencies, params files and source outputs of `nodes`."""
    entries = [entry for node in nodes for entry in (node.outs if node.is_source else node.deps)]
    input_paths = {entry.remote_target or entry.path for entry in entries}
    input_paths |= {path for node in nodes for path in node.params_paths}
    return {path for path in input_paths if not os.path.isabs(path) and os.path.exists(path)}


def _is_safe_to_link(path: str, output_paths: set[str]) -> bool:
    """Return False if a stage could write to the real project through a link to `path`."""
    contains_project = Path.cwd().is_relative_to(os.path.abspath(path))
    return not contains_project and not any(is_inside(output_path, path) for output_path in output_paths)


def _list_tracked_files() -> list[str]:
    return [path for path in (run_git("ls-files", "-z") or "").split("\0") if path]


def _join_path(workspace: Path, relative_path: str) -> Path:
    """Join the paths and collapse `..`, which the system cannot resolve before the directories exist."""
    return Path(os.path.normpath(workspace / relative_path))


def _copy_visible_files(copied_paths: set[str], excluded_paths: set[str], workspace: Path) -> None:
    for path in copied_paths:
        if is_within_any(path, excluded_paths):
            continue
        for file in map(Path, iterate_visible_files(path)):
            if not is_within_any(file.as_posix(), excluded_paths):
                _copy_writable(file, _join_path(workspace, file.as_posix()))


def _link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.symlink_to(source.resolve(), source.is_dir())
    except OSError:  # On Windows, creating a symbolic link requires a privilege.
        _copy_writable(source, target)


def _copy_writable(source: Path, target: Path) -> None:
    """Copy a file or directory. The copies are writable even if `source` is read-only."""
    if source.is_dir():
        for child in source.iterdir():
            _copy_writable(child, target / child.name)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(source.stat().st_mode | stat.S_IWUSR)
