"""`pixelproof check`: test that params.yaml, dvc.lock and the committed results agree, without data or a cache."""

from pixelproof import networks
from pixelproof.errors import InputError, format_list
from pixelproof.params import Params
from pixelproof.pipeline.internals import open_project
from pixelproof.pipeline.orphaned_outputs import OrphanedOutputs
from pixelproof.pipeline.project import load_validated_params
from pixelproof.pipeline.staleness import Staleness
from pixelproof.training.settings import Run


def run_check(prune: bool) -> None:
    """Raise InputError if params.yaml is invalid, a stage is stale, or a removed stage left outputs.

    If `prune` is true, those outputs are deleted first.
    """
    params = load_validated_params()
    _validate_architectures(params)
    if prune:
        _prune_orphans()
    with open_project() as project:
        orphans = _describe_orphans(OrphanedOutputs(project))
        staleness = Staleness(project)
        stale_stages = staleness.describe_stale_stages()
    for path in sorted(staleness.unchecked_paths):
        print(f"note: {path} is not here, so its content was not checked")

    problems = []
    if stale_stages:
        problems.append(
            f"These stages are stale. Run `pixelproof repro`, then commit what changed.{format_list(stale_stages)}"
        )
    if orphans:
        problems.append(
            f"These belong to removed runs or data sets. Run `pixelproof check --prune`.{format_list(orphans)}"
        )
    if problems:
        raise InputError("\n".join(problems))
    print(f"params.yaml is valid, and all {len(project.nodes)} stages in dvc.lock are current.")


def _validate_architectures(params: Params) -> None:
    """Validate each `architecture`. Its settings class is in the network's module, so this imports torch."""
    for section in ("runs", "presets"):
        for name in params.list_names(section):
            run = params.parse_settings(f"{section}.{name}", Run)
            if run.architecture:
                networks.validate_architecture(run.network, run.architecture, f"{section}.{name}")


def _prune_orphans() -> None:
    with open_project() as project:
        orphans = OrphanedOutputs(project)
        orphans.prune_outputs()
    for description in _describe_orphans(orphans):
        print(f"removed {description}")
    for path in orphans.modified_paths:
        print(f"kept {path}, which was modified after its stage wrote it")


def _describe_orphans(orphans: OrphanedOutputs) -> list[str]:
    return [*orphans.removable_paths, *(f"{name} in dvc.lock" for name in orphans.stage_names)]
