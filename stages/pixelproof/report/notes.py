"""Build the notes that explain how a run's settings or the data affect a leaderboard and its learning curves."""

import numpy as np

from pixelproof.report.leaderboard import Leaderboard


def build_leaderboard_notes(leaderboard: Leaderboard) -> list[str]:
    """Return a note for each of these that applies: label smoothing, groups of test images, and leaked test images."""
    notes = []
    if run_names := _format_runs_with_setting(leaderboard, "label_smoothing"):
        notes.append(
            f"Label smoothing ({run_names}) reduces confidence by design. That increases the loss even for correct "
            "predictions, so compare such runs by accuracy."
        )
    image_count = len(leaderboard.group_ids)
    group_count = len(np.unique(leaderboard.group_ids))
    if group_count < image_count:
        notes.append(
            f"The {image_count:,} test images form {group_count:,} independent group(s). The intervals and "
            "tests count related images as one observation."
        )
    if leaked_count := leaderboard.dataset_preview["leaked_test_image_count"]:
        notes.append(
            f"{leaked_count:,} test image(s) have a duplicate, a near-duplicate or an image of the same group in the "
            f"training or validation split. reports/duplicates/{leaderboard.dataset_name}.csv lists them."
        )
    return notes


def build_learning_curve_notes(leaderboard: Leaderboard) -> list[str]:
    """Return a note for each setting that makes the learning curves of some runs incomparable with the others."""
    notes = []
    if run_names := _format_runs_with_setting(leaderboard, "label_smoothing"):
        notes.append(f"Label smoothing ({run_names}) raises the minimum of the training loss.")
    if run_names := _format_runs_with_setting(leaderboard, "skip_easy"):
        notes.append(
            f"Runs with skip_easy ({run_names}) compute their training metrics mostly on difficult images, so those "
            "metrics are worse."
        )
    # A probe's recipe has no `log` section.
    run_names = ", ".join(run.name for run in leaderboard.runs if run.metadata.recipe.get("log", {}).get("test_images"))
    if run_names:
        notes.append(
            f"Runs with log.test_images ({run_names}) log the accuracy on a sample of the test images, so its final "
            "value can differ from the leaderboard."
        )
    return notes


def _format_runs_with_setting(leaderboard: Leaderboard, key: str) -> str:
    """Return the comma-separated names of the runs in which the setting `key` is enabled."""
    return ", ".join(run.name for run in leaderboard.runs if run.metadata.recipe.get(key))
