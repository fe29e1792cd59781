"""The predictions file and the image lists under reports/."""

from pathlib import Path

import numpy as np
import pytest

from pixelproof.errors import InputError
from pixelproof.formats.image_lists import parse_test_images, parse_train_images, write_test_images, write_train_images
from pixelproof.formats.predictions import Predictions


def test_from_logits_stores_class_names_and_rounded_softmax():
    logits = np.array([[1000, 1001], [2, 0]], np.float32)
    predictions = Predictions.from_logits(logits, ["a", "b"], [1, 1], ["cat", "dog"])
    assert predictions == Predictions(["a", "b"], ["dog", "dog"], ["dog", "cat"], [0.7311, 0.8808])


@pytest.mark.parametrize("row", [b"", b"a,cat,cat", b"a,cat,cat,high", b"\xff,cat,cat,1"])
def test_parse_rejects_corrupt_predictions(row):
    with pytest.raises(InputError, match=r"run\.csv is corrupt"):
        Predictions.parse(b"image,actual,predicted,confidence\n" + row, "run.csv")


def test_save_writes_only_rows_at_indices(tmp_path):
    predictions = Predictions(["a", "b", "c"], ["cat"] * 3, ["dog", "cat", "dog"], [0.6, 0.7, 0.9])
    predictions.save(tmp_path / "mistakes.csv", predictions.find_mistakes())
    assert Predictions.load(tmp_path / "mistakes.csv").images == ["c", "a"]
    predictions.save(tmp_path / "mistakes.csv", [])
    assert (tmp_path / "mistakes.csv").read_text() == "image,actual,predicted,confidence\n"


def test_mistakes_file_lists_misclassified_images_by_decreasing_confidence(built):
    header, *lines = (built / "reports/predictions/mlp.csv").read_text().splitlines()
    predictions = Predictions.load(built / "reports/predictions/mlp.csv")
    indices = [index for index, label in enumerate(predictions.actual) if label != predictions.predicted[index]]
    indices.sort(key=lambda index: -predictions.confidence[index])
    assert indices
    assert (built / "reports/mistakes/mlp.csv").read_text().splitlines() == [header, *(lines[i] for i in indices)]
    assert all((built / "images" / predictions.images[index]).exists() for index in indices)


def test_test_image_list_groups_copies_and_equal_group_keys(tmp_path):
    path = tmp_path / "test_images.json"
    write_test_images(path, ["aa", "bb", "aa", "cc", "dd"], [10, 20, 30, 20, 40], {"cat": 5})
    image_list = parse_test_images(path.read_bytes(), path)
    assert image_list.fingerprints == ["aa", "bb", "aa", "cc", "dd"]
    assert image_list.group_ids.tolist() == [0, 1, 0, 1, 4]


@pytest.mark.parametrize("content", [b"{", b"[]", b"{}", b'{"fingerprints": ["aa"], "groups": [[0, 1]]}'])
def test_parse_test_images_rejects_corrupt_content(content):
    with pytest.raises(InputError, match=r"digits\.json is corrupt"):
        parse_test_images(content, Path("digits.json"))


def test_train_image_list_is_sorted_by_class_and_fingerprint(tmp_path):
    path = tmp_path / "train_images.json"
    write_train_images(path, ["cc", "bb", "aa"], np.array([0, 2, 0]), ["cat", "dog", "fox"])
    assert parse_train_images(path.read_bytes()) == [("aa", "cat"), ("cc", "cat"), ("bb", "fox")]
