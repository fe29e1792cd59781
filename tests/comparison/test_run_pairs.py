"""Seed groups, the pairing of runs, and verdicts, on constructed results."""

from dataclasses import replace

import numpy as np
import pytest

from pixelproof.comparison.results import Result
from pixelproof.comparison.run_pairs import pair_runs
from pixelproof.comparison.seed_groups import build_seed_groups
from pixelproof.formats.image_lists import ImageList
from pixelproof.formats.predictions import Predictions

IMAGE_COUNT = 150


def build_result(run_name="run", seed=1, error_count=0, labels="a" * IMAGE_COUNT, **overrides):
    """Return a result that predicts the class `z` for the first `error_count` images, and the label for the others."""
    image_names = [str(index) for index in range(len(labels))]
    predicted = ["z"] * error_count + list(labels[error_count:])
    predictions = Predictions(image_names, list(labels), predicted, [1] * len(labels))
    return replace(Result(run_name, seed, {"network": run_name}, {}, [], predictions, None, None, []), **overrides)


def build_test_images(first_index=0):
    fingerprints = [str(first_index + index) for index in range(IMAGE_COUNT)]
    return ImageList(fingerprints, np.arange(IMAGE_COUNT))


def compare_results(before, after, run_names=()):
    (comparison,) = pair_runs(build_seed_groups(before), build_seed_groups(after), list(run_names))
    return comparison


@pytest.mark.parametrize(
    "overrides",
    [
        {"settings": {"network": "other"}},
        {"inputs": {"stages/train.py": "1"}},
        {"labels": "b" * IMAGE_COUNT},
        {"test_images": build_test_images()},
        {"stale_stages": ["train@run: its command changed"]},
    ],
    ids=lambda overrides: next(iter(overrides)),
)
def test_build_seed_groups_separates_results_with_another_difference(overrides):
    results = [build_result(seed=1, **overrides), build_result(seed=2), build_result(seed=3)]
    assert [group.seeds for group in build_seed_groups(results)] == [{1}, {2, 3}]
    assert [group.seeds for group in build_seed_groups(results[::-1])] == [{2, 3}, {1}]


def test_seed_group_counts_repeated_seed_once():
    (group,) = build_seed_groups([build_result(seed=1), build_result(seed=1), build_result(seed=2)])
    assert group.correct.shape == (2, IMAGE_COUNT)


@pytest.mark.parametrize(
    "overrides, expected_label",
    [
        ({"error_count": 20}, "identical"),
        ({"error_count": 0, "seed": 2}, "noise"),
        ({"error_count": 0, "settings": {}}, "better (1 seed)"),
        ({"error_count": 40, "inputs": {"stages/train.py": "1"}}, "worse (1 seed)"),
        ({"error_count": 21, "settings": {}}, "within noise"),
        ({"stale_stages": ["train@run: its command changed"]}, "stale"),
        ({"test_images": build_test_images(IMAGE_COUNT)}, "not comparable"),
    ],
)
def test_verdict_label(overrides, expected_label):
    before = build_result(error_count=20, test_images=build_test_images())
    assert compare_results([before], [build_result(**overrides)]).determine_verdict().label == expected_label


def test_verdict_is_not_identical_if_test_images_were_added():
    comparison = compare_results([build_result()], [build_result(labels="a" * (IMAGE_COUNT + 2))])
    assert comparison.determine_verdict().label == "within noise"
    assert "2 added, 0 removed, 0 relabeled" in comparison.describe_data_changes()[0]


def test_verdict_does_not_cover_seed_noise_of_single_seed_side():
    before = [build_result("first", seed) for seed in (1, 2)]
    after = [build_result("second", error_count=20)]
    comparison = compare_results(before, after, ["first", "second"])
    verdict = comparison.determine_verdict()
    assert verdict.label == "worse (1 seed)"
    assert "After has one seed, so its seed noise is not covered" in verdict.explanation
    assert comparison.difference == compare_results(before[:1], after, ["first", "second"]).difference


def test_pair_runs_lists_runs_without_counterpart():
    before = build_seed_groups([build_result("removed"), build_result("common")])
    after = build_seed_groups([build_result("added"), build_result("common")])
    labels = [(pair.name, pair.determine_verdict().label) for pair in pair_runs(before, after, [])]
    assert labels == [("common", "identical"), ("added", "only after"), ("removed", "only before")]


def test_pair_runs_splits_group_that_contains_both_runs():
    results = [build_result("first", 1, settings={}), build_result("second", 2, error_count=15, settings={})]
    assert compare_results(results, results, ["first", "second"]).format_accuracies() == ["100.00%", "90.00%"]


def test_class_changes_are_sorted_by_magnitude_and_limited():
    labels = "abcd" + "a" * 7 + "b" * 3 + "c"
    comparison = compare_results([build_result(labels=labels)], [build_result(labels=labels, error_count=4)])
    assert comparison.describe_class_changes() == ["d (100.0% → 0.0%)", "c (100.0% → 50.0%)", "b (100.0% → 75.0%)"]


def test_build_seed_groups_separates_results_with_other_image_order():
    first = build_result(seed=1)
    reordered = replace(first.predictions, images=first.predictions.images[::-1])
    assert len(build_seed_groups([first, build_result(seed=2, predictions=reordered)])) == 2


def test_changes_list_added_input_only_if_nothing_else_changed():
    before = build_result(inputs={"data/processed/a.digest": "1"})
    added = build_result(inputs=before.inputs | {"helper.py": "1"})
    changed = build_result(inputs={"data/processed/a.digest": "2", "helper.py": "1"})
    assert compare_results([before], [added]).changes == ["helper.py was added"]
    assert compare_results([before], [changed]).changes == ["data/processed/a changed"]
