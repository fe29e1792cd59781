"""Find and delete the outputs and lock entries of removed stages. DVC neither reports nor deletes them."""

import copy
from pathlib import Path
from typing import Any

from pixelproof.core import paths
from pixelproof.core.dvcignore import iterate_visible_files
from pixelproof.core.files import remove_path
from pixelproof.pipeline.graph import Entry, is_inside, is_within_any
from pixelproof.pipeline.hashing import compute_directory_hash, compute_path_hash
from pixelproof.pipeline.internals import Project, dump_yaml
from pixelproof.pipeline.lock_writer import LockWriter
from pixelproof.pipeline.staleness import Staleness

REPORT_STAGE = "report"


class OrphanedOutputs:
    """The stages that dvc.lock records but the pipeline no longer defines, and their outputs.

    Attributes:
        stage_names: The names of the removed stages.
        removable_paths: Their outputs that still have the recorded hash, and the previews that no stage writes.
        modified_paths: Their outputs that have another hash. These are never deleted.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._output_paths = {output.path for node in project.nodes.values() for output in node.outs}
        self._dependency_paths = {
            dependency.remote_target or dependency.path for node in project.nodes.values() for dependency in node.deps
        }
        self._lock_writer = LockWriter(Path("dvc.lock"), dump_yaml)
        locked_stages = self._lock_writer.read_stages()
        self.stage_names = [name for name in locked_stages if name not in project.nodes]
        self.removable_paths: list[str] = []
        self.modified_paths: list[str] = []
        self._missing_outputs: list[Entry] = []
        for stage_name in self.stage_names:
            for output in locked_stages[stage_name].get("outs", []):
                self._classify_output(Entry(output["path"], output.get("md5")))
        self.removable_paths += self._find_unrecorded_previews()

    def prune_outputs(self) -> None:
        """Delete `removable_paths`, and remove `stage_names` from dvc.lock.

        The report stage depends on whole directories, whose hashes change with the deletion. It never reads an orphaned
        file, so if it was current, the new hashes are recorded and it stays current. Any other stage may read every
        file of a directory, and becomes stale.
        """
        if not self.removable_paths and not self.stage_names:
            return
        was_report_current = self._is_report_current()
        for path in self.removable_paths:
            _remove_output(Path(path))
        updated_entries = {REPORT_STAGE: self._build_report_entry()} if was_report_current else {}
        if updated_entries or self.stage_names:
            self._lock_writer.update_stages(updated_entries, self.stage_names)

    def _classify_output(self, output: Entry) -> None:
        path = Path(output.path)
        is_in_project = path.resolve().is_relative_to(Path.cwd().resolve())
        if not is_in_project or self._is_in_use(output.path):
            return
        if not path.exists():
            self._missing_outputs.append(output)
        elif compute_path_hash(path) == output.recorded_hash:
            self.removable_paths.append(output.path)
        else:
            self.modified_paths.append(output.path)

    def _find_unrecorded_previews(self) -> list[str]:
        """Return the previews that neither the pipeline nor dvc.lock names, as after a checkout of another branch.

        git ignores the previews, so such a file would give the report a dependency hash that no clone can match.
        """
        preview_paths = sorted(path.as_posix() for path in paths.PREVIEWS.glob(f"*{paths.PREVIEW_SUFFIX}"))
        recorded_paths = {*self.removable_paths, *self.modified_paths}
        return [path for path in preview_paths if path not in recorded_paths and not self._is_in_use(path)]

    def _is_report_current(self) -> bool:
        """Return whether the report stage is current, or would be with the orphaned outputs that a clone lacks."""
        report = self._project.nodes.get(REPORT_STAGE)
        if report is None or report.is_source or REPORT_STAGE not in self._lock_writer.read_stages():
            return False
        return any(
            not Staleness(self._project, outputs).list_reasons(report) for outputs in ([], self._missing_outputs)
        )

    def _build_report_entry(self) -> dict[str, Any]:
        """Return the report's lock entry with the current hash of each directory that contained an orphaned output."""
        orphaned_paths = [*self.removable_paths, *(output.path for output in self._missing_outputs)]
        lock_entry: dict[str, Any] = copy.deepcopy(self._lock_writer.read_stages()[REPORT_STAGE])
        dependency_paths = {dependency.path for dependency in self._project.nodes[REPORT_STAGE].deps}
        for dependency in lock_entry.get("deps", []):
            directory = dependency["path"]
            if directory in dependency_paths and any(is_inside(path, directory) for path in orphaned_paths):
                dependency.update(self._compute_directory_fields(directory))
        return lock_entry

    def _compute_directory_fields(self, directory: str) -> dict[str, Any]:
        """Return the fields of dvc.lock for `directory`, or none if its files are unknown. Outputs may be absent."""
        file_hashes = Staleness(self._project).predict_file_hashes(directory)
        if file_hashes is None:
            return {}
        output_sizes = {
            output.path: output.recorded_size for node in self._project.nodes.values() for output in node.outs
        }
        total_size = 0
        for relative_path in file_hashes:
            path = f"{directory}/{relative_path}"
            total_size += (output_sizes[path] or 0) if path in output_sizes else Path(path).stat().st_size
        return {"md5": compute_directory_hash(file_hashes), "size": total_size, "nfiles": len(file_hashes)}

    def _is_in_use(self, path: str) -> bool:
        """Return whether `path` overlaps an output of the pipeline, or is or contains one of its dependencies."""
        if is_within_any(path, self._output_paths):
            return True
        used_paths = self._output_paths | self._dependency_paths
        return any(is_within_any(used_path, [path]) for used_path in used_paths)


def _remove_output(path: Path) -> None:
    """Delete the output `path`, and each directory that is then empty: those under `path`, `path` and its parent.

    Files that .dvcignore excludes are not part of the recorded hash, so they are not deleted.
    """
    for file in list(iterate_visible_files(path)):
        remove_path(Path(file))
    for directory in [*sorted(path.rglob("*"), reverse=True), path, path.parent]:
        if directory.is_dir() and not any(directory.iterdir()):
            directory.rmdir()
