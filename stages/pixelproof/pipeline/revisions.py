"""Read the recorded results of commits, experiments and the workspace."""

import fnmatch
from typing import Any

from pixelproof.comparison.params_diff import LIBRARY_LOCK_NAME, qualify_param_key
from pixelproof.comparison.results import Result
from pixelproof.core import paths
from pixelproof.core.lock_file import parse_lock
from pixelproof.errors import InputError
from pixelproof.formats.image_lists import ImageList, parse_test_images
from pixelproof.formats.predictions import Predictions
from pixelproof.pipeline.graph import is_inside
from pixelproof.pipeline.internals import Project, open_project, resolve_revision
from pixelproof.pipeline.project import run_git
from pixelproof.pipeline.staleness import Staleness
from pixelproof.training.settings import Run

WORKSPACE = "workspace"
_GLOB_CHARACTERS = "*?["


def read_results(revisions: str) -> list[Result]:
    """Return the result of every evaluated run in `revisions`.

    `revisions` is a comma-separated list of git revisions, experiment names, glob patterns of experiment names, and
    `workspace`. A commit without dvc.lock has no results.
    """
    results = []
    for commit in _resolve_revisions(revisions):
        if commit is None or run_git("cat-file", "-e", f"{commit}:./dvc.lock") is not None:
            with open_project(commit) as project:
                results += _read_project_results(project)
    return results


def _resolve_revisions(revisions: str) -> list[str | None]:
    """Return the commit hashes of `revisions`, with None for the workspace."""
    commits: list[str | None] = []
    for name in revisions.split(","):
        if name == WORKSPACE:
            commits.append(None)
        elif any(character in name for character in _GLOB_CHARACTERS):
            commits += _find_experiment_commits(name)
        elif commit := resolve_revision(name):
            commits.append(commit)
        else:
            raise InputError(
                f"{name} is not a commit, branch or experiment of this repository. See `git log` and `dvc exp list`. "
                "In a shallow clone, fetch it first."
            )
    return commits


def _find_experiment_commits(pattern: str) -> list[str]:
    # DVC stores an experiment as refs/exps/<2 digits of its baseline commit>/<the other digits>/<name>.
    listing = run_git("for-each-ref", "--format=%(objectname) %(refname)", "refs/exps/??/*/*") or ""
    commits = []
    for line in listing.splitlines():
        commit, reference = line.split(" ", 1)
        if fnmatch.fnmatchcase(reference.split("/")[-1], pattern):
            commits.append(commit)
    if not commits:
        raise InputError(f"No experiment matches {pattern}. `dvc exp list --all-commits` shows their names.")
    return commits


def _read_project_results(project: Project) -> list[Result]:
    lock_content = project.read_file("dvc.lock")
    locked_stages = parse_lock(lock_content.decode())["stages"] if lock_content else {}
    staleness = Staleness(project)
    results = []
    for stage_name in project.nodes:
        group, _, run_name = stage_name.partition("@")
        if group == "evaluate" and stage_name in locked_stages and f"train@{run_name}" in locked_stages:
            stale_stages = staleness.describe_stale_stages([stage_name])
            results.append(_read_result(project, run_name, locked_stages, stale_stages))
    return results


def _read_result(project: Project, run_name: str, locked_stages: dict[str, Any], stale_stages: list[str]) -> Result:
    train_entry = locked_stages[f"train@{run_name}"]
    settings = dict(train_entry["params"]["params.yaml"][f"runs.{run_name}"])
    seed = settings.pop("seed", None)
    dataset = settings["dataset"]
    preprocess_entry = locked_stages.get(f"preprocess@{dataset}", {})
    settings["data"] = preprocess_entry.get("params", {}).get("params.yaml", {}).get(f"datasets.{dataset}")
    preprocess_hashes = _get_dependency_hashes(preprocess_entry)
    return Result(
        run_name=run_name,
        seed=Run.model_fields["seed"].default if seed in (None, "") else int(seed),
        settings=settings,
        inputs=_collect_inputs(train_entry, locked_stages[f"evaluate@{run_name}"]),
        source_hashes=[md5 for path, md5 in preprocess_hashes.items() if not is_inside(path, "stages")],
        predictions=_read_predictions(project, run_name, is_stale=bool(stale_stages)),
        test_images=None if stale_stages else _read_test_images(project, dataset),
        train_images=None if stale_stages else project.read_file(paths.train_images(dataset)),
        stale_stages=stale_stages,
    )


def _collect_inputs(train_entry: dict[str, Any], evaluate_entry: dict[str, Any]) -> dict[str, Any]:
    """Return the hashes of the training stage's dependencies, the evaluation stage's code, and their library."""
    evaluate_hashes = _get_dependency_hashes(evaluate_entry)
    code_hashes = {path: md5 for path, md5 in evaluate_hashes.items() if is_inside(path, "stages")}
    library_digests = _get_library_digests(train_entry) | _get_library_digests(evaluate_entry)
    return _get_dependency_hashes(train_entry) | code_hashes | library_digests


def _get_library_digests(lock_entry: dict[str, Any]) -> dict[str, Any]:
    digests = lock_entry.get("params", {}).get(LIBRARY_LOCK_NAME, {})
    return {qualify_param_key(LIBRARY_LOCK_NAME, key): digest for key, digest in digests.items()}


def _get_dependency_hashes(lock_entry: dict[str, Any]) -> dict[str, Any]:
    return {dependency["path"]: dependency.get("md5") for dependency in lock_entry.get("deps", [])}


def _read_predictions(project: Project, run_name: str, *, is_stale: bool) -> Predictions:
    """Return the predictions of `run_name`. If the run is stale, a missing or corrupt file gives empty predictions."""
    path = paths.predictions(run_name)
    try:
        return Predictions.parse(project.read_file(path) or b"", str(path))
    except InputError:
        if not is_stale:
            raise
        return Predictions([], [], [], [])


def _read_test_images(project: Project, dataset_name: str) -> ImageList | None:
    path = paths.test_images(dataset_name)
    content = project.read_file(path)
    return parse_test_images(content, path) if content else None
