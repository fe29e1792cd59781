"""The only module that uses DVC's private API. That API is not stable, so pyproject.toml caps DVC's version.

No attribute is accessed through `hasattr` or with a default, so one that DVC has removed raises AttributeError.
tests/pipeline/test_dvc_contract.py tests each use.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlparse

import dvc.output
import dvc.stage.run
import dvc.utils.serialize
import dvc.utils.serialize._yaml
import dvc.utils.strictyaml
from dvc.config import RemoteNotFoundError
from dvc.config_schema import RelPath
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph, plan_repro
from dvc.scm import RevError, SCMError, resolve_rev
from dvc.stage import PipelineStage, serialize
from dvc.utils.strictyaml import YAMLSyntaxError, YAMLValidationError
from dvc_data.hashfile.build import build

from pixelproof.comparison.params_diff import LIBRARY_LOCK_NAME, qualify_param_key
from pixelproof.core.data_path import REMOTE_PREFIX
from pixelproof.core.lock_file import build_corrupt_lock_error, parse_lock
from pixelproof.errors import InputError
from pixelproof.pipeline.graph import Entry, Node
from pixelproof.pipeline.lock_writer import LockWriter

_CACHED_YAML_FILE_NAMES = ("dvc.lock", "params.yaml", LIBRARY_LOCK_NAME)
_original_get_cloud_fs = dvc.output.get_cloud_fs
_original_parse_yaml = dvc.utils.serialize.parse_yaml
dump_yaml: Callable[[Any], str] = dvc.utils.serialize.dumps_yaml


@contextmanager
def open_project(commit: str | None = None) -> Iterator["Project"]:
    """Open the project that contains the current directory, at `commit` or, if that is None, in the workspace.

    An exception of DVC, including one that the block raises, is converted to InputError.
    """
    logging.getLogger("dvc").setLevel(logging.ERROR)
    location = f" at {commit[:7]}" if commit else ""
    try:
        with (
            replace_attribute(dvc.utils.strictyaml, "parse_yaml", _parse_yaml),
            replace_attribute(dvc.utils.serialize._yaml, "parse_yaml", _parse_yaml),
            replace_attribute(dvc.output, "get_cloud_fs", _get_cloud_fs),
            _open_repo() as repo,
            repo.switch(commit) if commit else nullcontext(),
        ):
            yield Project(repo, commit)
    except (YAMLSyntaxError, YAMLValidationError) as error:
        file_name = os.path.basename(error.path)
        if file_name == "dvc.lock":
            raise build_corrupt_lock_error(f"dvc.lock{location}", "") from None
        raise InputError(f"{file_name}{location} is not valid. Fix the line that `dvc status` reports.") from None
    except (DvcException, SCMError) as error:
        cause = " ".join(str(exception) for exception in (error, error.__cause__) if exception)
        raise InputError(f"DVC cannot use this project{location}: {cause}") from None
    except InputError as error:
        raise InputError(str(error).replace("dvc.lock is", f"dvc.lock{location} is", 1)) from None


def resolve_revision(name: str) -> str | None:
    """Return the commit hash of the commit, branch, tag or experiment `name`, or None if it does not exist."""
    with _open_repo() as repo:
        try:
            return str(resolve_rev(repo.scm, name))
        except (RevError, SCMError):
            return None


class Project:
    """An open DVC repository. A `path` argument is the `Entry.path` of a dependency or output, except in `read_file`.

    Attributes:
        commit: The commit that the project is read from, or None for the workspace.
        nodes: The stages by name, in the order in which `dvc repro` runs them.
    """

    def __init__(self, repo: Any, commit: str | None) -> None:
        self.commit = commit
        self._repo = repo
        self._dvc_entries: dict[str, Any] = {}
        self._hashes: dict[str, str | None] = {}
        self._lock_writers: dict[str, LockWriter] = {}
        self._mutex = threading.Lock()
        graph = get_active_graph(repo.index.graph)
        pipeline_stages = [stage for stage in repo.index.stages if isinstance(stage, PipelineStage)]
        ordered_stages = dict.fromkeys([*plan_repro(graph, pipeline_stages), *repo.index.stages])
        self._stages = {self._get_stage_name(stage): stage for stage in ordered_stages}
        self.nodes = {name: self._build_node(stage, graph) for name, stage in self._stages.items()}

    def read_file(self, path: str | PurePath) -> bytes | None:
        """Return the content of the file at `path`, relative to the project root, or None if it does not exist."""
        file_system = self._repo.fs
        absolute_path = file_system.join(self._repo.root_dir, *PurePath(path).parts)
        return file_system.cat_file(absolute_path) if file_system.isfile(absolute_path) else None

    def compute_hash(self, path: str) -> str | None:
        """Return the current hash of the file or directory at `path`, or None if it does not exist."""
        if path not in self._hashes:
            entry = self._dvc_entries[path]
            self._hashes[path] = entry.get_hash().value if entry.exists else None
        return self._hashes[path]

    def compute_file_hashes(self, path: str) -> dict[str, str]:
        """Return the hash of each file in the directory `path` that .dvcignore does not exclude, by relative path.

        The result is empty if `path` is not a directory.
        """
        entry = self._dvc_entries[path]
        if not entry.isdir():
            return {}
        _, _, tree = build(entry.local_cache, entry.fs_path, entry.fs, "md5", ignore=entry.dvcignore, dry_run=True)
        return _tree_to_file_hashes(tree)

    def read_recorded_file_hashes(self, path: str) -> dict[str, str]:
        """Return the hash of each file in the recorded version of the output directory `path`, by relative path.

        Only DVC's cache stores this listing. The result is empty if the cache lacks it, or if `path` is a file.
        """
        entry = self._dvc_entries[path]
        tree = entry.get_obj() if entry.is_dir_checksum else None
        return _tree_to_file_hashes(tree) if tree else {}

    def is_in_cache(self, content_hash: str) -> bool:
        """Return whether DVC's local cache has the object with `content_hash`."""
        return os.path.exists(self._repo.cache.local.oid_to_path(content_hash))

    def is_remote_defined(self, name: str) -> bool:
        """Return whether DVC's configuration on this machine defines the remote `name`."""
        return name.lower() in self._repo.config["remote"]

    def has_entry(self, path: str) -> bool:
        """Return whether the dependency or output `path` exists."""
        return bool(self._dvc_entries[path].exists)

    def unprotect_output(self, path: str) -> None:
        """Replace the links from the output `path` to DVC's cache with copies."""
        self._dvc_entries[path].unprotect()

    def build_commands(self, stage_name: str, workspace: Path | None = None) -> tuple[list[Any], dict[str, Any]]:
        """Return a stage's commands and the keyword arguments of Popen, as DVC would start them.

        If `workspace` is given, the commands run in that copy of the project.
        """
        node = self.nodes[stage_name]
        popen_options = dvc.stage.run.prepare_kwargs(self._stages[stage_name])
        if workspace:
            popen_options["cwd"] = workspace / node.working_directory
            popen_options["env"]["DVC_ROOT"] = str(workspace)
        shell = dvc.stage.run.get_executable()
        return [dvc.stage.run._make_cmd(shell, command) for command in node.commands], popen_options

    @contextmanager
    def acquire_repo_lock(self) -> Iterator[None]:
        """Exclude other threads and other DVC processes for the duration of the block."""
        with self._mutex, self._repo.lock:
            yield

    @contextmanager
    def delegate_commands(self, run_commands: Callable[[str], None]) -> Iterator[None]:
        """Make `reproduce_stage` call `run_commands(stage_name)` instead of DVC's runner, within the block.

        The repository lock is released during that call, so other threads can reproduce other stages.
        """

        def run_unlocked(stage: Any, **_: Any) -> None:
            self._repo.lock.unlock()
            self._mutex.release()
            try:
                run_commands(self._get_stage_name(stage))
            finally:
                self._mutex.acquire()
                self._repo.lock.lock()

        with (
            replace_attribute(dvc.stage.run, "cmd_run", run_unlocked),
            replace_attribute(dvc.stage.run, "unlocked_repo", lambda function: function),
            self._repo.scm_context(quiet=True),
        ):
            yield

    def reproduce_stage(self, stage_name: str) -> bool:
        """Run a stage, or restore it from the run cache, and record it. Return False if it was already current.

        The caller must hold `acquire_repo_lock`.
        """
        stage = self._stages[stage_name]
        if not stage.reproduce():
            return False
        if isinstance(stage, PipelineStage):
            if not all(output.exists for output in stage.outs):
                # A run cache that was pulled from a remote lacks the outputs with `cache: false`.
                stage.reproduce(force=True)
            self._record_stage(stage)
        else:
            stage.dump()
        self._hashes.clear()
        return True

    def _record_stage(self, stage: Any) -> None:
        lock_path = stage.dvcfile._lockfile.path
        if lock_path not in self._lock_writers:
            self._lock_writers[lock_path] = LockWriter(Path(lock_path), dump_yaml)
        stage_order = [other.name for other in self._stages.values() if isinstance(other, PipelineStage)]
        self._lock_writers[lock_path].record_stage(stage.name, serialize.to_lockfile(stage)[stage.name], stage_order)

    def _get_stage_name(self, stage: Any) -> str:
        """Return the name that DVC's command line uses for `stage` in the project root."""
        file_path = self._get_relative_path(stage.path)
        if isinstance(stage, PipelineStage):
            return f"{file_path}:{stage.name}".removeprefix("dvc.yaml:")
        return file_path

    def _get_relative_path(self, path: str) -> str:
        return "/".join(self._repo.fs.relparts(path, self._repo.root_dir))

    def _build_node(self, stage: Any, graph: Any) -> Node:
        recorded_params: dict[str, Any] = {}
        current_params: dict[str, Any] = {}
        for dependency in stage.params:
            file_path = self._get_relative_path(dependency.fs_path)
            for key, value in (dependency.hash_info.value or {}).items():
                recorded_params[qualify_param_key(file_path, key)] = value
            for key, value in self._read_params(dependency).items():
                current_params[qualify_param_key(file_path, key)] = value
        dependencies = [] if stage.is_import else [entry for entry in stage.deps if entry not in stage.params]
        return Node(
            name=self._get_stage_name(stage),
            commands=dvc.stage.run._enforce_cmd_list(stage.cmd) if stage.cmd else [],
            working_directory=self._get_relative_path(stage.wdir),
            deps=[self._register_entry(dependency) for dependency in dependencies],
            outs=[self._register_entry(output) for output in stage.outs],
            # In DVC's graph, an edge points from a stage to a stage that it depends on.
            parent_names=[self._get_stage_name(parent) for parent in graph.successors(stage)],
            recorded_params=recorded_params,
            current_params=current_params,
            params_paths=[self._get_relative_path(dependency.fs_path) for dependency in stage.params],
            has_changed_command=isinstance(stage, PipelineStage) and stage.cmd_changed,
            is_frozen=stage.frozen,
            is_always_changed=bool(stage.cmd) and (stage.always_changed or stage.is_callback),
        )

    def _read_params(self, dependency: Any) -> dict[str, Any]:
        """Return the current values of a params dependency.

        DVC's `read_params` traverses the whole file for each key, so it is used only if a direct lookup fails.
        """
        tree = dvc.utils.serialize.load_path(dependency.fs_path, self._repo.fs) if dependency.exists else {}
        if not dependency.params:
            return dict(tree)
        values = {}
        for key in dependency.params:
            value = tree
            for part in key.split("."):
                if not isinstance(value, dict) or part not in value:
                    return dict(dependency.read_params())
                value = value[part]
            values[key] = value
        return values

    def _register_entry(self, entry: Any) -> Entry:
        """Convert DVC's `entry` and index it by path. An output takes precedence over a dependency on the same path."""
        is_remote = entry.def_path.startswith(REMOTE_PREFIX)
        is_relative = entry.protocol == "local" and not is_remote and not os.path.isabs(entry.def_path)
        path = self._get_relative_path(entry.fs_path) if is_relative else entry.def_path
        if path not in self._dvc_entries or not entry.IS_DEPENDENCY:
            self._dvc_entries[path] = entry
        return Entry(
            path=path,
            recorded_hash=entry.hash_info.value,
            recorded_size=entry.meta.size,
            is_cached=entry.use_cache,
            is_persistent=entry.persist,
            remote_target=self._resolve_remote_target(entry) if is_remote else None,
        )

    def _resolve_remote_target(self, entry: Any) -> str | None:
        remote = self._repo.config["remote"].get(urlparse(entry.def_path).netloc.lower())
        # In a commit, DVC resolves the path against git's tree instead of the disk.
        if remote is None or entry.protocol != "local" or self.commit:
            return None
        return self._get_relative_path(entry.fs_path) if isinstance(remote["url"], RelPath) else str(entry.fs_path)


@contextmanager
def replace_attribute(owner: object, name: str, replacement: object) -> Iterator[None]:
    """Set the attribute `name` of `owner` to `replacement` within the block. Raise AttributeError if there is none."""
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _open_repo() -> Iterator[Any]:
    """Open the DVC repository. In a read-only project, DVC's locks and state files go to a temporary directory."""
    if os.access(os.path.join(Repo.find_root(), Repo.DVC_DIR), os.W_OK):
        with Repo(_wait_for_lock=True) as repo:
            yield repo
        return
    with (
        TemporaryDirectory(prefix="pixelproof-dvc-") as temporary_directory,
        replace_attribute(Repo, "tmp_dir", temporary_directory),
        replace_attribute(Repo, "_ignore", lambda _: None),  # DVC's method writes to .dvc/.gitignore.
        Repo() as repo,
    ):
        yield repo


def _get_cloud_fs(config: Any, **options: Any) -> Any:
    """Replace DVC's `get_cloud_fs`, so that a path in an undefined remote resolves to a path that does not exist.

    DVC cannot load any stage if one of them names an undefined remote, but staleness needs only dvc.lock.
    """
    try:
        return _original_get_cloud_fs(config, **options)
    except RemoteNotFoundError:
        return _original_get_cloud_fs(config, url=os.path.abspath(os.path.join(Repo.DVC_DIR, "undefined-remote")))


def _parse_yaml(text: str, path: Any, typ: str = "safe") -> Any:
    """Replace DVC's `parse_yaml` with a cached version.

    DVC parses a params file again for each stage, and its parser is slow on dvc.lock. Without the cache, the time to
    open a project is quadratic in the number of runs.
    """
    file_name = os.path.basename(path)
    if typ == "safe" and file_name in _CACHED_YAML_FILE_NAMES:
        return _parse_yaml_cached(text, file_name)
    return _original_parse_yaml(text, path, typ)


@lru_cache(maxsize=16)
def _parse_yaml_cached(text: str, file_name: str) -> Any:
    return parse_lock(text, file_name) if file_name == "dvc.lock" else _original_parse_yaml(text, file_name)


def _tree_to_file_hashes(tree: Any) -> dict[str, str]:
    return {"/".join(path_parts): hash_info.value for path_parts, _, hash_info in tree}
