"""Compare a recomputed run with its recorded result. docs/reproducibility.md derives the tolerances.

A portable run gives the same bytes on every machine, so it must be identical. A machine-dependent run that is
recomputed in another environment need only be within the tolerances.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pixelproof.comparison.params_diff import find_changes
from pixelproof.comparison.significance import compute_effective_group_count
from pixelproof.core import paths
from pixelproof.core.files import read_json
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Indices
from pixelproof.formats.predictions import Predictions
from pixelproof.scoring import metrics

IDENTICAL = "identical"
WITHIN_TOLERANCE = "within tolerance"
DIFFERENT = "different"

MAX_STANDARD_ERRORS = 4
# The larger loss may be at most MAX_LOSS_RATIO * the smaller loss + LOSS_ABSOLUTE_TOLERANCE.
MAX_LOSS_RATIO = 1.5
LOSS_ABSOLUTE_TOLERANCE = 0.02
_TEST_ACCURACY_KEYS = ("accuracy", "accuracy_with_views")
_NONDETERMINISM_REMEDY = "look for code that uses the time, `os.urandom` or a random number generator without a seed"


class Verification(NamedTuple):
    """The verdict on a run or a stage, and the lines that explain it."""

    verdict: str
    remarks: list[str]


@dataclass(frozen=True)
class RecordedResult:
    """The reports of one run.

    Attributes:
        machine_dependencies: The causes that make the run machine-dependent. A portable run has none.
        environment: The hardware and library versions of a machine-dependent run.
        inconsistencies: A line for each metric that does not follow from `predictions`.
    """

    metrics: dict[str, float]
    predictions: Predictions
    machine_dependencies: list[str]
    environment: dict[str, str]
    inconsistencies: list[str]

    @classmethod
    def read_reports(cls, root: Path, run_name: str) -> "RecordedResult":
        """Read the reports of `run_name` in the project at `root`."""
        try:
            run_metrics = {key: float(value) for key, value in read_json(root / paths.metrics(run_name)).items()}
            predictions = Predictions.load(root / paths.predictions(run_name))
            training = read_json(root / paths.training(run_name))
            class_accuracies = read_json(root / paths.per_class(run_name))
            return cls(
                metrics=run_metrics,
                predictions=predictions,
                machine_dependencies=training["tied_to_machine_by"],
                environment=dict(training["environment"]),
                inconsistencies=_find_inconsistent_metrics(run_metrics, class_accuracies, predictions),
            )
        except (FileNotFoundError, KeyError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"The recorded results of {run_name} are missing or corrupt. Run `dvc repro` first."
            ) from None


def verify_run(
    run_name: str, recorded: RecordedResult, recomputed: RecordedResult, differing_paths: list[str], group_ids: Indices
) -> Verification:
    """Return the verdict IDENTICAL, WITHIN_TOLERANCE or DIFFERENT on `run_name`.

    Args:
        differing_paths: The run's outputs whose recomputed hash is not the recorded one.
        group_ids: The group of each test image, with shape (image_count,).
    """
    environment_changes = describe_environment_changes(recorded.environment, recomputed.environment)
    if recorded.machine_dependencies:
        # These files describe the environment, so they differ on any other machine.
        environment_paths = [paths.training(run_name).as_posix(), paths.logged_training(run_name).as_posix()]
        differing_paths = [path for path in differing_paths if path not in environment_paths]
    if not differing_paths and not recorded.inconsistencies:
        return Verification(IDENTICAL, environment_changes)

    failures = list(recorded.inconsistencies)
    if differing_paths:
        mismatch = describe_differing_paths(differing_paths)
        if not recorded.machine_dependencies:
            failures.append(f"{mismatch}, though the run is portable: {_explain_portability_failure(recomputed)}")
        elif not environment_changes:
            failures.append(f"{mismatch} in the same environment: {_NONDETERMINISM_REMEDY}")
    if not _has_same_test_set(recorded.predictions, recomputed.predictions):
        failures.append("the test images or their labels are not the recorded ones")
    metric_failures, metric_remarks = _compare_metrics(recorded.metrics, recomputed.metrics, group_ids)
    failures += metric_failures
    return Verification(DIFFERENT if failures else WITHIN_TOLERANCE, [*failures, *metric_remarks, *environment_changes])


def describe_environment_changes(recorded: dict[str, str], current: dict[str, str]) -> list[str]:
    """Return a line for each value that differs between two environments."""
    return [f"environment: {change}" for change in find_changes(recorded, current)]


def describe_differing_paths(differing_paths: list[str]) -> str:
    """Return a clause that names the outputs whose recomputed hash is not the recorded one."""
    return f"{', '.join(differing_paths)} did not match the recorded hash"


def compute_accuracy_tolerance(accuracy: float, sample_size: float) -> float:
    """Return MAX_STANDARD_ERRORS standard errors of `accuracy` (0 to 1) on `sample_size` independent observations."""
    # Laplace smoothing gives an accuracy of 0 or 1 a nonzero tolerance.
    smoothed_accuracy = (accuracy * sample_size + 1) / (sample_size + 2)
    return MAX_STANDARD_ERRORS * math.sqrt(max(0, smoothed_accuracy * (1 - smoothed_accuracy)) / sample_size)


def _explain_portability_failure(recomputed: RecordedResult) -> str:
    if recomputed.machine_dependencies:
        return f"here it is machine-dependent because of {', '.join(recomputed.machine_dependencies)}"
    return f"install the versions in requirements.lock, and {_NONDETERMINISM_REMEDY}"


def _has_same_test_set(first: Predictions, second: Predictions) -> bool:
    return first.images == second.images and first.actual == second.actual


def _compare_metrics(
    recorded: dict[str, float], recomputed: dict[str, float], group_ids: Indices
) -> tuple[list[str], list[str]]:
    """Return the lines for the metrics that exceed their tolerance, and those for the accuracies within it."""
    failures = []
    remarks = []
    for key in _TEST_ACCURACY_KEYS:
        if key not in recorded or key not in recomputed:
            continue
        tolerance = compute_accuracy_tolerance(recorded[key], compute_effective_group_count(group_ids))
        values = f"{recorded[key]:.2%} recorded, {recomputed[key]:.2%} now"
        line = f"{key}: {values}; the tolerance is {100 * tolerance:.2f} points"
        if abs(recomputed[key] - recorded[key]) <= tolerance:
            remarks.append(line)
        else:
            failures.append(line)
    losses = (recorded["loss"], recomputed["loss"])
    if not max(losses) <= MAX_LOSS_RATIO * min(losses) + LOSS_ABSOLUTE_TOLERANCE:
        values = f"{recorded['loss']:.4f} recorded, {recomputed['loss']:.4f} now"
        failures.append(f"loss: {values}; the tolerance is a factor of {MAX_LOSS_RATIO}")
    return failures, remarks


def _find_inconsistent_metrics(
    run_metrics: dict[str, float], class_accuracies: dict[str, float], predictions: Predictions
) -> list[str]:
    """Recompute the metrics from `predictions`. This detects any edit to one, even if dvc.lock was updated to match."""
    recorded = {"accuracy": run_metrics["accuracy"], "macro_f1": run_metrics["macro_f1"], "per_class": class_accuracies}
    derived = {
        "accuracy": metrics.compute_accuracy(predictions),
        "macro_f1": metrics.compute_macro_f1(predictions),
        "per_class": metrics.compute_class_accuracies(predictions, sorted(set(predictions.actual))),
    }
    return [
        f"{change.key} is recorded as {change.before}, but the saved predictions give {change.after}"
        for change in find_changes(recorded, derived)
    ]
