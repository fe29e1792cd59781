"""The stages of dvc.yaml and of `dvc add`, as immutable values that do not depend on DVC's classes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pixelproof.core.data_path import REMOTE_PREFIX


@dataclass(frozen=True)
class Entry:
    """A dependency or an output of a stage.

    Attributes:
        path: A POSIX path relative to the project root, unless dvc.yaml gives an absolute path or a URL.
        recorded_hash: The hash in dvc.lock, or None if dvc.lock has none.
        recorded_size: The size in bytes in dvc.lock, or None if dvc.lock has none.
        is_cached: Whether the entry is an output that is stored in DVC's cache instead of git.
        is_persistent: Whether the entry is an output that DVC does not delete before its stage runs.
        remote_target: The local path that a `remote://NAME/...` path resolves to. It is relative to the project root if
            the remote's url is relative. It is None for any other path, and if the remote is undefined or not local.
    """

    path: str
    recorded_hash: str | None
    recorded_size: int | None = None
    is_cached: bool = False
    is_persistent: bool = False
    remote_target: str | None = None

    @property
    def remote_name(self) -> str | None:
        """The name of the DVC remote in a `remote://NAME/...` path, or None for any other path."""
        if not self.path.startswith(REMOTE_PREFIX):
            return None
        return self.path.removeprefix(REMOTE_PREFIX).partition("/")[0]


@dataclass(frozen=True)
class Node:
    """A stage of the pipeline.

    Attributes:
        commands: The shell commands. The list is empty for a stage of `dvc add` or `dvc import`.
        working_directory: The directory in which the commands run, relative to the project root.
        parent_names: The names of the stages that write this stage's dependencies.
        recorded_params, current_params: The parameter values in dvc.lock and in the params files, by key. A key of a
            file other than params.yaml has the form `<file>: <key>`.
        params_paths: The paths of the params files, relative to the project root.
        is_always_changed: Whether DVC runs the stage on every `repro`.
    """

    name: str
    commands: list[str]
    working_directory: str
    deps: list[Entry]
    outs: list[Entry]
    parent_names: list[str]
    recorded_params: dict[str, Any]
    current_params: dict[str, Any]
    params_paths: list[str]
    has_changed_command: bool
    is_frozen: bool
    is_always_changed: bool

    @property
    def is_source(self) -> bool:
        """Whether DVC records the stage's outputs without running a command, as for `dvc add` or a frozen stage."""
        return self.is_frozen or not self.commands


def list_with_ancestors(nodes: dict[str, Node], names: Iterable[str]) -> list[Node]:
    """Return the stages called `names` and all their ancestors, in the order of `nodes`."""
    visited_names = set()
    pending_names = list(names)
    while pending_names:
        name = pending_names.pop()
        if name not in visited_names:
            visited_names.add(name)
            pending_names += nodes[name].parent_names
    return [node for name, node in nodes.items() if name in visited_names]


def is_inside(path: str, directory: str) -> bool:
    """Return whether the POSIX `path` is a descendant of `directory`. The file system is not accessed."""
    return path.startswith(f"{directory}/")


def is_within_any(path: str, roots: Iterable[str]) -> bool:
    """Return whether the POSIX `path` equals one of `roots` or is a descendant of one."""
    return any(path == root or is_inside(path, root) for root in roots)
