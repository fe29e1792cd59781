"""The previews of data sets and runs that the samples and render stages write."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from in_process import preprocess_arrays
from pixelproof.errors import InputError
from pixelproof.figures.dataset_preview import build_dataset_preview, load_sample_tiles
from pixelproof.figures.run_preview import build_run_preview, check_predictions_match, load_prediction_tiles
from pixelproof.formats.dataset import IDENTICAL, SAME_GROUP, RelatedPair
from pixelproof.formats.model import ModelMetadata
from pixelproof.formats.predictions import Predictions

TEST_IMAGE_COUNT = 30


@pytest.fixture
def dataset(tmp_path):
    """Return noise images. The training split is sorted by class, and the test split cycles through the classes."""
    labels = np.concatenate([np.repeat([0, 1, 2], [15, 15, 2]), np.arange(TEST_IMAGE_COUNT) % 3])
    images = np.random.default_rng(0).integers(256, size=(len(labels), 8, 8))
    return preprocess_arrays(tmp_path / "data", images, labels, TEST_IMAGE_COUNT)


@pytest.fixture
def predictions(dataset):
    """Return predictions of class 0 for the first 27 images and class 9 for the rest, with increasing confidence."""
    actual = [str(row % 3) for row in range(TEST_IMAGE_COUNT)]
    confidence = [row / 100 for row in range(TEST_IMAGE_COUNT)]
    return Predictions(dataset.read_names("test"), actual, ["0"] * 27 + ["9"] * 3, confidence)


def test_load_sample_tiles_alternates_between_classes(dataset):
    assert "".join(tile.actual for tile in load_sample_tiles(dataset)) == "012" * 2 + "01" * 7


def test_build_dataset_preview_separates_cross_split_and_conflicting_pairs(dataset):
    dataset.pairs = [
        RelatedPair(IDENTICAL, "test", 0, "train", 0),  # Both labels are 0.
        RelatedPair(SAME_GROUP, "test", 1, "train", 1),  # Different labels within a group are not a conflict.
        RelatedPair(IDENTICAL, "train", 2, "train", 30),
    ]
    preview = build_dataset_preview(dataset, [], b"")

    def list_labels(key):
        return [[tile["actual"] for tile in tiles] for tiles in preview[key]["items"]]

    assert list_labels("cross_split_pairs") == [["0", "0"], ["1", "0"]]
    assert list_labels("conflicting_pairs") == [["0", "2"]]
    assert preview["leaked_test_image_count"] == 2


def test_build_dataset_preview_counts_pairs_that_it_omits(dataset):
    dataset.pairs = [RelatedPair(IDENTICAL, "test", row, "train", row) for row in range(12)]
    pairs_preview = build_dataset_preview(dataset, [], b"")["cross_split_pairs"]
    assert pairs_preview["count"] == 12
    assert len(pairs_preview["items"]) == 10


def test_test_set_digest_depends_on_original_images_and_labels_but_not_on_size(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(20, 8, 8))
    labels = np.arange(20) % 2

    def compute_digest(name, labels, test_image_list, **settings):
        dataset = preprocess_arrays(tmp_path / name, images, labels, **settings)
        return build_dataset_preview(dataset, [], test_image_list)["test_set_digest"]

    digest = compute_digest("original", labels, b"list")
    assert compute_digest("resized", labels, b"list", size=16) == digest
    assert compute_digest("relabeled", 1 - labels, b"list") != digest
    assert compute_digest("other_images", labels, b"other list") != digest


@pytest.mark.parametrize("field", ["images", "actual"])
def test_check_predictions_match_rejects_other_names_or_labels(dataset, predictions, field):
    check_predictions_match(predictions, Path("run.csv"), dataset)
    stale_predictions = replace(predictions, **{field: getattr(predictions, field)[::-1]})
    with pytest.raises(InputError, match=r"run\.csv does not match the test images"):
        check_predictions_match(stale_predictions, Path("run.csv"), dataset)


def test_build_run_preview_lists_20_most_confident_mistakes(dataset, predictions):
    metadata = ModelMetadata.model_construct(network="mlp", architecture={})
    (tile,) = load_prediction_tiles(dataset, predictions, metadata, [4])
    assert np.array_equal(tile.pixels, dataset.splits["test"].images.read_pixels(4))

    preview = build_run_preview(dataset, predictions, metadata, [tile])
    assert preview.keys() == {"metadata", "grid_tiles", "mistake_tiles"}
    (grid_tile,) = preview["grid_tiles"]
    assert (grid_tile["actual"], grid_tile["predicted"], grid_tile["certainty"]) == ("1", "0", "score 0.040")
    expected_rows = [row for row in reversed(range(TEST_IMAGE_COUNT)) if row >= 27 or row % 3][:20]
    assert [mistake["name"] for mistake in preview["mistake_tiles"]] == [
        predictions.images[row] for row in expected_rows
    ]
