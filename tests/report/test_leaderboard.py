"""Leaderboards and their tables and notes, built from synthetic results."""

import pandas as pd
import pytest

from pixelproof.formats.model import ModelMetadata
from pixelproof.formats.predictions import Predictions
from pixelproof.report.leaderboard import build_leaderboards
from pixelproof.report.notes import build_leaderboard_notes, build_learning_curve_notes
from pixelproof.report.results import RunResult
from pixelproof.report.tables import build_class_accuracy_table, build_leaderboard_table

IMAGE_COUNT = 100
CLASS_NAMES = ["cat", "dog", "fox"]


def create_dataset_preview(test_set_digest="a", **overrides):
    return {
        "test_set_digest": test_set_digest,
        "classes": CLASS_NAMES,
        "counts": {"train": [5, 5, 5], "test": [IMAGE_COUNT, 0, 0]},
        "test_group_ids": list(range(IMAGE_COUNT)),
        "leaked_test_image_count": 0,
        **overrides,
    }


def create_run(name, wrong_predictions=(), training_flops=0, published_accuracy=None, **settings):
    """Return a run whose test images are all cats, and whose first predictions are `wrong_predictions`."""
    predicted = [*wrong_predictions, *["cat"] * (IMAGE_COUNT - len(wrong_predictions))]
    accuracy = predicted.count("cat") / IMAGE_COUNT
    recipe = {"dataset": "pets", **settings}
    return RunResult(
        name=name,
        metadata=ModelMetadata.model_construct(
            classes=CLASS_NAMES, recipe=recipe, parameters=1234, training_flops=training_flops
        ),
        metrics={"accuracy": accuracy, "loss": 0.5, "macro_f1": 0.25},
        class_accuracies={"cat": accuracy},
        predictions=Predictions([""] * IMAGE_COUNT, ["cat"] * IMAGE_COUNT, predicted, [1.0] * IMAGE_COUNT),
        learning_curve=pd.DataFrame(),
        grid_tiles=[],
        mistake_tiles=[],
        published_accuracy=published_accuracy,
    )


def build_leaderboard(*runs, **preview_overrides):
    (leaderboard,) = build_leaderboards(list(runs), {"pets": create_dataset_preview(**preview_overrides)})
    return leaderboard


def test_build_leaderboards_groups_by_test_set_and_ranks_by_accuracy_then_name():
    previews = {
        "pets_unit": create_dataset_preview("a"),
        "farm": create_dataset_preview("b"),
        "pets_small": create_dataset_preview("a"),
    }
    runs = [
        create_run("worst", ["dog"], dataset="pets_unit"),
        create_run("second", dataset="pets_small"),
        create_run("other", dataset="farm"),
        create_run("first", dataset="pets_unit"),
    ]
    leaderboards = build_leaderboards(runs, previews)
    run_names = {leaderboard.name: [run.name for run in leaderboard.runs] for leaderboard in leaderboards}
    assert run_names == {"pets": ["first", "second", "worst"], "farm": ["other"]}


@pytest.mark.parametrize(
    ("digests", "expected_names"),
    [
        ({"cats_small": "a", "dogs_small": "a"}, ["cats_small, dogs_small"]),
        ({"pets_unit": "a", "pets_small": "a", "pets": "b"}, ["pets_unit, pets_small", "pets"]),
    ],
)
def test_build_leaderboards_lists_dataset_names_if_prefix_is_empty_or_ambiguous(digests, expected_names):
    previews = {name: create_dataset_preview(digest) for name, digest in digests.items()}
    assert [leaderboard.name for leaderboard in build_leaderboards([], previews)] == expected_names


def test_leaderboard_table_compares_each_run_with_best():
    runs = [create_run("best"), create_run("similar", ["dog"]), create_run("worse", ["dog"] * 30)]
    best, similar, worse = build_leaderboard_table(build_leaderboard(*runs))["Against the best"]
    assert best == "best"
    assert similar.startswith("tie, p = 0.")
    assert worse == "worse, p < 0.001"


def test_leaderboard_table_omits_columns_without_values():
    table = build_leaderboard_table(build_leaderboard(create_run("only", ["dog"] * 10, published_accuracy=0.5)))
    assert table.to_dict("records") == [
        {
            "Run": "only",
            "Accuracy": "90.00%",
            "95% interval": "82.56–94.48%",  # This is Wilson's interval for 90 of 100.
            "Published": "50.00%",
            "Loss": "0.5000",
            "Macro F1": "0.2500",
            "Parameters": "1,234",
        }
    ]


def test_leaderboard_table_counts_each_group_as_one_observation():
    runs = [create_run("best"), create_run("other", ["dog"] * 10)]
    group_ids = [row - row % 10 for row in range(IMAGE_COUNT)]  # All 10 mistakes are in one group.
    ungrouped_row = build_leaderboard_table(build_leaderboard(*runs)).iloc[1]
    grouped_row = build_leaderboard_table(build_leaderboard(*runs, test_group_ids=group_ids)).iloc[1]
    assert ungrouped_row["Against the best"].startswith("worse")
    assert grouped_row["Against the best"].startswith("tie")
    assert grouped_row["95% interval"] == "59.58–98.21%"  # This is Wilson's interval for 9 of 10.


@pytest.mark.parametrize(("flops", "expected"), [(999, "999"), (999_999, "1 M"), (1_514 * 10**9, "1.51 T")])
def test_leaderboard_table_formats_flops_with_si_prefix(flops, expected):
    table = build_leaderboard_table(build_leaderboard(create_run("only", training_flops=flops)))
    assert table["Training FLOPs"].item() == expected


def test_class_accuracy_table_marks_classes_without_test_images():
    table = build_class_accuracy_table(build_leaderboard(create_run("only", ["dog"])))
    assert table.to_numpy().tolist() == [["cat", "100", "99.0%"], ["dog", "0", "–"], ["fox", "0", "–"]]


def test_list_confusions_sorts_off_diagonal_cells_by_count():
    assert create_run("only", ["dog", "fox", "fox"]).list_confusions() == [("cat", "fox", 2), ("cat", "dog", 1)]


def test_notes_are_empty_if_nothing_applies():
    leaderboard = build_leaderboard(create_run("default", label_smoothing=0.0, log={}))
    assert build_leaderboard_notes(leaderboard) == []
    assert build_learning_curve_notes(leaderboard) == []


def test_leaderboard_notes_report_smoothing_groups_and_leakage():
    runs = [create_run("default"), create_run("smoothed", label_smoothing=0.1)]
    group_ids = [row - row % 2 for row in range(IMAGE_COUNT)]
    leaderboard = build_leaderboard(*runs, test_group_ids=group_ids, leaked_test_image_count=7)
    smoothing_note, group_note, leakage_note = build_leaderboard_notes(leaderboard)
    assert "Label smoothing (smoothed)" in smoothing_note
    assert "100 test images form 50 independent" in group_note
    assert leakage_note.startswith("7 test image(s)")
    assert "reports/duplicates/pets.csv" in leakage_note


def test_learning_curve_notes_name_affected_runs():
    leaderboard = build_leaderboard(
        create_run("a", label_smoothing=0.1), create_run("b", skip_easy=0.5), create_run("c", log={"test_images": 10})
    )
    smoothing_note, skipping_note, sampling_note = build_learning_curve_notes(leaderboard)
    assert "Label smoothing (a)" in smoothing_note
    assert "skip_easy (b)" in skipping_note
    assert "log.test_images (c)" in sampling_note
