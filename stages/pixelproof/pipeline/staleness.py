"""Determine why a stage is stale.

`dvc status` requires the data and the models. This module uses the hashes in dvc.lock for cached outputs instead, so it
also works in a fresh clone and on a commit.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from pixelproof.comparison.params_diff import find_changes
from pixelproof.pipeline.graph import Entry, Node, is_inside, is_within_any, list_with_ancestors
from pixelproof.pipeline.hashing import DIRECTORY_HASH_SUFFIX, compute_directory_hash
from pixelproof.pipeline.internals import Project
from pixelproof.pipeline.project import run_git


class Staleness:
    """Finds and caches the reasons why the stages of `project` are stale.

    `assumed_outputs` count as outputs of the pipeline in the hash of a directory that contains them.

    Attributes:
        unchecked_paths: The data paths encountered so far whose content is unavailable. They count as unchanged.
    """

    def __init__(self, project: Project, assumed_outputs: Iterable[Entry] = ()) -> None:
        self.unchecked_paths: set[str] = set()
        self._project = project
        self._outputs = {output.path: output for node in project.nodes.values() for output in node.outs}
        self._outputs |= {output.path: output for output in assumed_outputs}
        # The directories that contain an output at any depth, except for the project root.
        self._output_ancestors = {str(parent) for path in self._outputs for parent in PurePosixPath(path).parents[:-1]}
        self._reasons: dict[str, list[str]] = {}

    def describe_stale_stages(self, names: list[str] | None = None) -> list[str]:
        """Return a line `<stage>: <reasons>` for each stale stage among `names` and their ancestors, or among all."""
        nodes = list_with_ancestors(self._project.nodes, self._project.nodes if names is None else names)
        return [f"{node.name}: {'; '.join(self.list_reasons(node))}" for node in nodes if self.list_reasons(node)]

    def list_reasons(self, node: Node) -> list[str]:
        """Return the reasons why `node` is stale. A stale ancestor is not a reason until its outputs are recorded."""
        if node.name not in self._reasons:
            self._reasons[node.name] = list(self._iterate_reasons(node))
        return self._reasons[node.name]

    def predict_file_hashes(self, directory: str) -> dict[str, str] | None:
        """Return the file hashes that the dependency `directory` has once the outputs in it match dvc.lock.

        dvc.lock does not list the files of an output directory. The result is None if `directory` contains one that is
        absent or modified.
        """
        file_hashes = self._project.compute_file_hashes(directory)
        for path, output in self._outputs.items():
            if not is_inside(path, directory):
                continue
            if not str(output.recorded_hash).endswith(DIRECTORY_HASH_SUFFIX):
                file_hashes[path.removeprefix(f"{directory}/")] = str(output.recorded_hash)
            elif self._project.compute_hash(path) != output.recorded_hash:
                self.unchecked_paths.add(path)
                return None
        return file_hashes

    def _iterate_reasons(self, node: Node) -> Iterator[str]:
        entries = [*node.deps, *node.outs]
        is_recorded = node.recorded_params or any(entry.recorded_hash for entry in entries)
        if (entries or node.current_params) and not is_recorded:
            yield "it has never run"
            return
        if not node.is_source:
            yield from self._iterate_input_reasons(node)
        yield from self._iterate_output_reasons(node)

    def _iterate_input_reasons(self, node: Node) -> Iterator[str]:
        if node.has_changed_command:
            yield "its command changed"
        for change in find_changes(node.recorded_params, node.current_params):
            yield str(change)
        for dependency in node.deps:
            if self._has_dependency_changed(dependency):
                yield f"{dependency.path} changed{self._describe_added_files(dependency)}"

    def _iterate_output_reasons(self, node: Node) -> Iterator[str]:
        for output in node.outs:
            if not output.recorded_hash:
                yield f"{output.path} is a new output"
            elif not output.is_cached:
                current_hash = self._project.compute_hash(output.path)
                if current_hash is None:
                    yield f"{output.path} is missing"
                elif current_hash != output.recorded_hash:
                    yield f"{output.path} does not match dvc.lock"
            elif node.is_source and self._has_content_changed(output):
                yield f"{output.path} changed"

    def _has_dependency_changed(self, dependency: Entry) -> bool:
        if not dependency.recorded_hash:
            return True
        if dependency.path in self._outputs:
            return dependency.recorded_hash != self._outputs[dependency.path].recorded_hash
        if dependency.path in self._output_ancestors:
            file_hashes = self.predict_file_hashes(dependency.path)
            return file_hashes is not None and compute_directory_hash(file_hashes) != dependency.recorded_hash
        return self._has_content_changed(dependency)

    def _describe_added_files(self, dependency: Entry) -> str:
        """Return a parenthesis that names the files added to a directory of outputs, if they are its only change."""
        if dependency.path not in self._output_ancestors:
            return ""
        file_hashes = self.predict_file_hashes(dependency.path) or {}
        added_paths = [path for path in file_hashes if not is_within_any(f"{dependency.path}/{path}", self._outputs)]
        output_hashes = {path: file_hash for path, file_hash in file_hashes.items() if path not in added_paths}
        if added_paths and compute_directory_hash(output_hashes) == dependency.recorded_hash:
            return f" (no stage writes {', '.join(sorted(added_paths))})"
        return ""

    def _has_content_changed(self, entry: Entry) -> bool:
        """Return whether code or data that no command writes differs from its recorded hash.

        If the content is unavailable, add the path to `unchecked_paths` and return False.
        """
        path = entry.path
        is_commit = self._project.commit is not None
        is_external = os.path.isabs(path) or path.startswith("../") or "://" in path
        current_hash = None if is_external and is_commit else self._project.compute_hash(path)
        if current_hash == entry.recorded_hash:
            return False
        if path.endswith(".py") or is_inside(path, "stages"):
            return True
        if current_hash is None:
            # A missing path that git tracks was deleted. Any other is data that this machine or commit does not have.
            is_conclusive = not is_external and not is_commit and _has_tracked_files(path)
        else:
            # The hash of a directory in a commit differs from the recorded one if git tracks only a part of it.
            is_conclusive = not is_commit or not _has_untracked_files(path)
        if not is_conclusive:
            self.unchecked_paths.add(path)
        return is_conclusive


def _has_tracked_files(path: str) -> bool:
    return bool(run_git("ls-files", "--", path))


def _has_untracked_files(path: str) -> bool:
    return bool(run_git("ls-files", "--others", "--exclude-from=.dvcignore", "--", path))
