"""`pixelproof verify`: recompute the results without any cache, and compare them with the recorded ones."""

import sys
from contextlib import chdir
from pathlib import Path

from pixelproof.comparison.verification import (
    DIFFERENT,
    IDENTICAL,
    RecordedResult,
    Verification,
    describe_differing_paths,
    describe_environment_changes,
    verify_run,
)
from pixelproof.core import paths
from pixelproof.core.files import read_json
from pixelproof.errors import InputError, format_list
from pixelproof.params import Params
from pixelproof.pipeline.graph import Node, list_with_ancestors
from pixelproof.pipeline.hashing import compute_path_hash
from pixelproof.pipeline.internals import Project, open_project
from pixelproof.pipeline.project import load_validated_params
from pixelproof.pipeline.remote_dependencies import check_remote_dependencies
from pixelproof.pipeline.runs import read_test_group_ids, select_stages
from pixelproof.pipeline.scheduler import Scheduler
from pixelproof.pipeline.staleness import Staleness
from pixelproof.pipeline.temporary_workspace import create_temporary_workspace
from pixelproof.sources.settings import Source

RUN_STAGE_GROUPS = ("train", "evaluate", "render")
NOT_COMPARED = "not compared, because it is machine-dependent"


def run_verify(runs: list[str], jobs: int | None) -> None:
    """Rerun the stages of `runs`, or all stages if it is empty, in a temporary workspace, at most `jobs` at a time.

    Print the verdicts, and exit with status 1 if one is `different`.
    """
    params = load_validated_params()
    with open_project() as project:
        nodes = select_stages(project.nodes, params, runs)
        _check_stages_current(project, nodes)
        recorded_results = {
            run_name: RecordedResult.read_reports(Path(), run_name) for run_name in runs or params.list_names("runs")
        }
        rerun_nodes = [node for node in nodes if node.outs and not node.is_source]
        _check_outputs_relative(rerun_nodes)
        for node in rerun_nodes:
            check_remote_dependencies(project, node)
        with create_temporary_workspace(list(project.nodes.values()), _list_dataset_paths(params)) as workspace:
            differing_paths = _rerun_stages(project, rerun_nodes, workspace, Scheduler(params, jobs, sys.stdout))
            run_verifications = _verify_runs(recorded_results, differing_paths, params, workspace)
            stage_verifications = _verify_other_stages(project.nodes, differing_paths, run_verifications, workspace)

    verifications = stage_verifications | run_verifications
    print()
    for name, verification in verifications.items():
        print(f"{name}: {verification.verdict}{format_list(verification.remarks)}")
    if any(verification.verdict == DIFFERENT for verification in verifications.values()):
        sys.exit(1)


def _check_stages_current(project: Project, nodes: list[Node]) -> None:
    stale_stages = Staleness(project).describe_stale_stages([node.name for node in nodes])
    if stale_stages:
        raise InputError(
            f"These stages are stale, so there is nothing to verify. Run `pixelproof repro`.{format_list(stale_stages)}"
        )


def _check_outputs_relative(nodes: list[Node]) -> None:
    for node in nodes:
        for output in node.outs:
            if Path(output.path).is_absolute():
                raise InputError(f"verify would overwrite {output.path}. Give that output a relative path in dvc.yaml.")


def _list_dataset_paths(params: Params) -> list[str]:
    sources = [params.parse_settings(f"datasets.{name}", Source) for name in params.list_names("datasets")]
    return [Path(source.path).as_posix() for source in sources]


def _rerun_stages(project: Project, nodes: list[Node], workspace: Path, scheduler: Scheduler) -> dict[str, list[str]]:
    """Run `nodes` in `workspace`. Return, by stage name, the outputs whose hash is not the recorded one."""

    def run_stage(node: Node) -> None:
        scheduler.run_commands(node.name, *project.build_commands(node.name, workspace))

    scheduler.run_stages(nodes, run_stage)
    with chdir(workspace):  # The .dvcignore files apply relative to the current directory.
        return {node.name: _find_differing_outputs(node) for node in nodes}


def _find_differing_outputs(node: Node) -> list[str]:
    return [output.path for output in node.outs if compute_path_hash(Path(output.path)) != output.recorded_hash]


def _verify_runs(
    recorded_results: dict[str, RecordedResult], differing_paths: dict[str, list[str]], params: Params, workspace: Path
) -> dict[str, Verification]:
    verifications = {}
    for run_name, recorded in recorded_results.items():
        run_paths = [path for group in RUN_STAGE_GROUPS for path in differing_paths.get(f"{group}@{run_name}", [])]
        recomputed = RecordedResult.read_reports(workspace, run_name)
        group_ids = read_test_group_ids(params, run_name)
        verifications[run_name] = verify_run(run_name, recorded, recomputed, run_paths, group_ids)
    return verifications


def _verify_other_stages(
    nodes: dict[str, Node],
    differing_paths: dict[str, list[str]],
    run_verifications: dict[str, Verification],
    workspace: Path,
) -> dict[str, Verification]:
    """Return a verdict for each stage with differing outputs that `run_verifications` does not cover.

    A stage gets none if it depends on a run that is not identical, or on a run or audit from another environment,
    because its outputs are then expected to differ. Such an audit itself gets NOT_COMPARED.
    """
    verifications = _find_audits_from_other_environments(differing_paths, workspace)
    diverged_names = set(verifications)
    for run_name, verification in run_verifications.items():
        if verification.verdict != IDENTICAL or verification.remarks:
            diverged_names.add(f"train@{run_name}")
    covered_names = {f"{group}@{run_name}" for group in RUN_STAGE_GROUPS for run_name in run_verifications}
    for name, stage_paths in differing_paths.items():
        if not stage_paths or name in covered_names:
            continue
        if diverged_names.isdisjoint(node.name for node in list_with_ancestors(nodes, [name])):
            verifications[name] = Verification(DIFFERENT, [describe_differing_paths(stage_paths)])
    return verifications


def _find_audits_from_other_environments(
    differing_paths: dict[str, list[str]], workspace: Path
) -> dict[str, Verification]:
    """Return NOT_COMPARED for each differing audit whose environment changed. Any other audit must be identical."""
    verifications = {}
    for name, stage_paths in differing_paths.items():
        group, _, dataset = name.partition("@")
        if group == "audit" and dataset and stage_paths:
            recorded = _read_audit_environment(Path(), dataset)
            current = _read_audit_environment(workspace, dataset)
            if changes := describe_environment_changes(recorded, current):
                verifications[name] = Verification(NOT_COMPARED, changes)
    return verifications


def _read_audit_environment(root: Path, dataset_name: str) -> dict[str, str]:
    return dict(read_json(root / paths.audit_summary(dataset_name)).get("environment", []))
