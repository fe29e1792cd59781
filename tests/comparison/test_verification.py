"""The verdicts and tolerances of `verify_run`, on constructed results."""

from dataclasses import replace

import numpy as np
import pytest

from pixelproof.comparison.verification import DIFFERENT, IDENTICAL, WITHIN_TOLERANCE, RecordedResult, verify_run
from pixelproof.formats.predictions import Predictions

MODEL_PATH = "models/run/model.safetensors"
GROUP_IDS = np.arange(10_000)  # At an accuracy of 99%, the tolerance is 0.4 points.
RECORDED = RecordedResult(
    metrics={"accuracy": 0.99, "loss": 1.0, "validation_accuracy": 0.99},
    predictions=Predictions(["image"], ["a"], ["a"], [1]),
    machine_dependencies=["native arithmetic"],
    environment={"device": "first"},
    inconsistencies=[],
)
RECOMPUTED = replace(RECORDED, environment={"device": "second"})


@pytest.mark.parametrize(
    "changed_metrics, expected_verdict",
    [
        ({"accuracy": 0.9862}, WITHIN_TOLERANCE),
        ({"accuracy": 0.9858}, DIFFERENT),
        ({"accuracy": 0.9942}, DIFFERENT),
        ({"validation_accuracy": 0.9}, WITHIN_TOLERANCE),  # The tolerance applies only to the test images.
        ({"loss": 1.5}, WITHIN_TOLERANCE),
        ({"loss": 1.55}, DIFFERENT),
        ({"loss": 0.6}, DIFFERENT),
    ],
)
def test_machine_dependent_run_has_tolerance_in_other_environment(changed_metrics, expected_verdict):
    recomputed = replace(RECOMPUTED, metrics=RECORDED.metrics | changed_metrics)
    verification = verify_run("run", RECORDED, recomputed, [MODEL_PATH], GROUP_IDS)
    assert verification.verdict == expected_verdict
    assert verification.remarks[-1] == "environment: device: first → second"


def test_accuracy_tolerance_counts_groups_instead_of_images():
    recomputed = replace(RECOMPUTED, metrics={"accuracy": 0.98, "loss": 1.0})
    assert verify_run("run", RECORDED, recomputed, [MODEL_PATH], GROUP_IDS // 10).verdict == WITHIN_TOLERANCE


@pytest.mark.parametrize(
    "recorded, recomputed, expected_remark",
    [
        (RECORDED, RECORDED, "in the same environment"),
        (replace(RECORDED, machine_dependencies=[]), RECOMPUTED, "though the run is portable"),
        (replace(RECORDED, inconsistencies=["accuracy is edited"]), RECOMPUTED, "accuracy is edited"),
        (RECORDED, replace(RECOMPUTED, predictions=Predictions(["image"], ["b"], ["a"], [1])), "their labels"),
    ],
)
def test_run_with_equal_metrics_can_be_different(recorded, recomputed, expected_remark):
    verification = verify_run("run", recorded, recomputed, [MODEL_PATH], GROUP_IDS)
    assert verification.verdict == DIFFERENT
    assert expected_remark in verification.remarks[0]


def test_machine_dependent_run_is_identical_if_only_environment_files_differ():
    differing_paths = ["reports/training/run.json", "models/run/training.json"]
    assert verify_run("run", RECORDED, RECOMPUTED, differing_paths, GROUP_IDS).verdict == IDENTICAL


def test_perfect_accuracy_has_nonzero_tolerance():
    recorded = replace(RECORDED, metrics={"accuracy": 1.0, "loss": 1.0})
    recomputed = replace(RECOMPUTED, metrics={"accuracy": 0.9998, "loss": 1.0})
    assert verify_run("run", recorded, recomputed, [MODEL_PATH], GROUP_IDS).verdict == WITHIN_TOLERANCE
