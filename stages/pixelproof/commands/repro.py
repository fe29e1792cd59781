"""`pixelproof repro`: do what `dvc repro` does, but run independent stages concurrently."""

import sys

from pixelproof.comparison.significance import format_accuracy
from pixelproof.core import paths
from pixelproof.errors import InputError, format_list
from pixelproof.formats.predictions import Predictions
from pixelproof.params import Params
from pixelproof.pipeline.graph import Node
from pixelproof.pipeline.internals import Project, open_project
from pixelproof.pipeline.project import VALIDATE_SCRIPT, load_validated_params
from pixelproof.pipeline.remote_dependencies import check_remote_dependencies
from pixelproof.pipeline.runs import read_test_group_ids, select_stages
from pixelproof.pipeline.scheduler import Scheduler
from pixelproof.pipeline.staleness import Staleness


def run_repro(runs: list[str], jobs: int | None) -> None:
    """Bring the stages of `runs` up to date, or all stages if `runs` is empty, with at most `jobs` at a time."""
    params = load_validated_params()
    with open_project() as project:
        staleness = Staleness(project)
        outdated_stages = _find_outdated_stages(project, staleness, select_stages(project.nodes, params, runs))
        if outdated_stages:
            _reproduce_stages(project, list(outdated_stages.values()), Scheduler(params, jobs, sys.stdout))
    if not outdated_stages:
        for path in sorted(staleness.unchecked_paths):
            print(f"note: {path} is not here, so its content was not checked")
    _print_accuracies(params, runs, set(outdated_stages))
    if runs:
        print(f"Up to date: {', '.join(runs)}. To rebuild the report too, run the command without a run name.")
    else:
        print(f"Everything is up to date. The report is {paths.HTML_REPORT.resolve()}")


def _find_outdated_stages(project: Project, staleness: Staleness, nodes: list[Node]) -> dict[str, Node]:
    """Return, by name, the stages among `nodes` that DVC may have to run or restore. `nodes` has parents first."""
    outdated_stages: dict[str, Node] = {}
    for node in nodes:
        if (
            any(name in outdated_stages for name in node.parent_names)
            or node.is_always_changed
            or staleness.list_reasons(node)
            or not _has_cached_outputs(project, node)
        ):
            outdated_stages[node.name] = node
    return outdated_stages


def _has_cached_outputs(project: Project, node: Node) -> bool:
    """Return whether each cached output is in the workspace and in DVC's cache. A fresh clone lacks them."""
    return all(
        project.compute_hash(output.path) == output.recorded_hash and project.is_in_cache(str(output.recorded_hash))
        for output in node.outs
        if output.is_cached
    )


def _reproduce_stages(project: Project, nodes: list[Node], scheduler: Scheduler) -> None:
    started_names: set[str] = set()

    def run_commands(stage_name: str) -> None:
        started_names.add(stage_name)
        # `load_validated_params` has already run the validation script, which covers all runs.
        if project.nodes[stage_name].commands != [f"python {VALIDATE_SCRIPT}"]:
            scheduler.run_commands(stage_name, *project.build_commands(stage_name))

    def reproduce_stage(node: Node) -> None:
        with project.acquire_repo_lock():
            check_remote_dependencies(project, node)
            _check_no_unrecorded_files(project, node)
            if project.reproduce_stage(node.name) and node.name not in started_names:
                scheduler.write_line(node.name, "recorded in DVC" if node.is_source else "restored from DVC's cache")

    with project.delegate_commands(run_commands):
        scheduler.run_stages(nodes, reproduce_stage)


def _check_no_unrecorded_files(project: Project, node: Node) -> None:
    """Raise InputError if a file was added to an output directory, which DVC deletes before the stage runs."""
    if node.is_source:
        return
    for output in node.outs:
        recorded_hashes = {} if output.is_persistent else project.read_recorded_file_hashes(output.path)
        if not recorded_hashes:
            continue
        unrecorded_paths = [
            path
            for path, file_hash in project.compute_file_hashes(output.path).items()
            if path not in recorded_hashes and not project.is_in_cache(file_hash)
        ]
        if unrecorded_paths:
            raise InputError(
                f"{node.name} would delete these files in {output.path}. Move them to another directory."
                f"{format_list(unrecorded_paths)}"
            )


def _print_accuracies(params: Params, requested_run_names: list[str], outdated_names: set[str]) -> None:
    """Print the accuracy of each run that was requested or reproduced, or that is the project's only run."""
    all_run_names = params.list_names("runs")
    is_selected = bool(requested_run_names) or len(all_run_names) == 1
    for run_name in requested_run_names or all_run_names:
        if f"evaluate@{run_name}" in outdated_names or (is_selected and paths.predictions(run_name).exists()):
            correct = Predictions.load(paths.predictions(run_name)).correct
            print(f"{run_name}: {format_accuracy(correct, read_test_group_ids(params, run_name))}")
