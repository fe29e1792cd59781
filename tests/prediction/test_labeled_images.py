"""The library behind `pixelproof score`: label matching, grouping and the overlap with training images."""

from pathlib import Path

import numpy as np
import pytest

from in_process import Training, preprocess_arrays, save_trained_model
from pixelproof.core import paths
from pixelproof.errors import InputError
from pixelproof.prediction import Classifier
from pixelproof.prediction.labeled_images import match_labels_to_classes, read_labeled_images, score_collection
from pixelproof.prediction.related_images import find_training_overlap
from pixelproof.sources.collection import Collection, Item, SourceSummary
from pixelproof.splitting.holdout import compute_validation_mask
from projects import generate_scene, save_image

IMAGES = np.stack([generate_scene(seed, 32)[..., 0] for seed in range(30)])
LABELS = np.arange(30) % 2
TEST_COUNT = 10
VALIDATION_FRACTION = 0.2


def match_labels(labels, classes, source_class_names=()):
    items = [Item(f"{index}.png", label) for index, label in enumerate(labels)]
    collection = Collection(items, SourceSummary("a test"), numbered_classes=list(source_class_names))
    return match_labels_to_classes(collection, classes, Path("labels.csv"))


@pytest.mark.parametrize(
    "labels, classes, source_class_names, expected",
    [
        (["CAT", "dog"], ["Cat", "dog"], [], ["Cat", "dog"]),
        (["a", "A"], ["a", "A"], [], ["a", "A"]),
        (["10", "2"], ["cat", "dog"], [], ["dog", "cat"]),
        (["0"], ["cat", "dog"], ["dog", "cat"], ["dog"]),
        (["1"], ["0", "1"], ["cat", "dog"], ["1"]),
    ],
    ids=["case_insensitive", "exact_match_first", "numeric_order", "source_class_names", "numeric_classes"],
)
def test_match_labels_returns_model_class_names(labels, classes, source_class_names, expected):
    assert match_labels(labels, classes, source_class_names) == expected


@pytest.mark.parametrize(
    "labels, classes, expected_message",
    [
        (["cats"], ["cat", "dog"], "cats, which is not a class of the model. Did you mean cat"),
        (["0"], ["cat", "dog"], "1 distinct numeric labels, but the model has 2 classes"),
        (["1", "2"], ["0", "1"], "label 2, which is not a class of the model"),
    ],
)
def test_match_labels_rejects_unknown_or_ambiguous_labels(labels, classes, expected_message):
    with pytest.raises(InputError, match=expected_message):
        match_labels(labels, classes)


@pytest.fixture(scope="module")
def project_root(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def dataset(project_root):
    return preprocess_arrays(project_root / "idx", IMAGES, LABELS, TEST_COUNT)


@pytest.fixture(scope="module")
def classifier(project_root, dataset):
    """Return a classifier that was trained on `dataset`, which `project_root` then contains."""
    training = Training(dataset, network="mlp", epochs=1, arithmetic="native", validation=VALIDATION_FRACTION)
    model_path = save_trained_model(training, dataset, project_root / "model.safetensors")
    dataset_path = project_root / paths.tensors("scenes")
    dataset_path.parent.mkdir(parents=True)
    dataset_path.symlink_to(dataset.directory)
    return Classifier(model_path)


def test_score_collection_groups_related_images_and_skips_unreadable_ones(classifier, tmp_path):
    rows = [
        ("original", IMAGES[0], "0", "P1"),
        ("copy", IMAGES[0], "0", "P2"),
        ("near_duplicate", IMAGES[0] // 2 * 2, "0", "P3"),
        ("first_visit", IMAGES[1], "1", "P4"),
        ("second_visit", IMAGES[3], "1", "P4"),
        ("unrelated", IMAGES[2], "0", "P5"),
    ]
    (tmp_path / "corrupt.png").write_bytes(b"not an image")
    lines = ["file,label,patient", "corrupt.png,1,P0"]
    for name, pixels, label, patient in rows:
        save_image(tmp_path / f"{name}.png", pixels)
        lines.append(f"{name}.png,{label},{patient}")
    table_path = tmp_path / "labels.csv"
    table_path.write_text("\n".join(lines))

    collection = read_labeled_images(table_path, group_column="patient")
    result = score_collection(classifier, collection, table_path, skip_unreadable=True)
    names = [Path(name).stem for name in result.predictions.images]
    assert dict(zip(names, result.predictions.actual, strict=True)) == {name: label for name, _, label, _ in rows}
    groups = {frozenset(np.array(names)[result.group_ids == group_id]) for group_id in result.group_ids}
    assert groups == {
        frozenset({"original", "copy", "near_duplicate"}),
        frozenset({"first_visit", "second_visit"}),
        frozenset({"unrelated"}),
    }


def test_find_training_overlap_excludes_validation_and_test_images(classifier, dataset, project_root, tmp_path):
    collection = read_labeled_images(project_root / "idx")
    result = score_collection(classifier, collection, project_root / "idx")
    validation_mask = compute_validation_mask(dataset.splits["train"], VALIDATION_FRACTION)
    assert validation_mask.any()
    training_mask = find_training_overlap(classifier.metadata, result.signatures, project_root)
    is_in_train_split = np.array([item.split == "train" for item in collection.items])
    assert training_mask[is_in_train_split].tolist() == (~validation_mask).tolist()
    assert training_mask[~is_in_train_split].tolist() == [False] * TEST_COUNT

    other_metadata = classifier.metadata.model_copy(update={"dataset_digest": "another digest"})
    assert find_training_overlap(other_metadata, result.signatures, project_root) is None
    assert find_training_overlap(classifier.metadata, result.signatures, tmp_path) is None
