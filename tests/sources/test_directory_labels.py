"""Test the labels and splits that are inferred from the paths of image files."""

import re

import pytest

from in_process import preprocess_path
from pixelproof.errors import InputError
from sample_sources import read_collection, write_image_files


def test_class_indices_are_shared_by_all_splits(tmp_path):
    names = ["train/10/a", "train/2/b", "train/e\u0301/c", "Valid/10/d", "test/\u00e9/sub/e.txt"]
    metadata = preprocess_path(write_image_files(tmp_path / "images", *names)).metadata
    assert metadata.classes == ["2", "10", "\u00e9"]
    assert metadata.counts == {"train": [1, 1, 1], "validation": [0, 1, 0], "test": [0, 0, 1]}


def test_validation_split_replaces_missing_test_split(tmp_path):
    dataset = preprocess_path(write_image_files(tmp_path / "images", "train/x/a", "train/y/b", "val/y/c"))
    assert dataset.metadata.counts == {"train": [1, 1], "test": [0, 1]}


def test_class_may_have_split_name(tmp_path):
    root = write_image_files(tmp_path / "images", "train/a", "train/b", "bus/c", "bus/d", "valid/e", "valid/f")
    assert preprocess_path(root).metadata.classes == ["bus", "train", "valid"]


@pytest.mark.parametrize(
    "names, message",
    [
        (["x/a", "x/b"], "only the class x"),
        (["x/a", "y/b"], "no usable test split is left"),
        (["x/a", "y/b", "c.png"], "outside any class directory, such as c.png"),
        (["train/x/a", "train/y/b", "test/z/c"], "no training image of z"),
        (["train/cat/a", "train/dog/b", "test/cats/c"], "Did you mean cat?"),
        (["train/cat/a", "train/dog/b", "test/Cat/c"], "'Cat' and 'cat'"),
        (["train/x/a", "train/y/b", "test/x/d", "extra/x/c"], "no split for extra/x/c"),
        (["train/cat.0", "train/dog.0", "test/1", "test/2"], "set `labels: file_names`"),
        (["x\r/a", "x\r/b", "y/c", "y/d"], "'x\\r'"),
        (["x/a", "y/b", "z/.hidden"], "classes without an image"),
    ],
)
def test_invalid_directory_layout_is_rejected(tmp_path, names, message):
    with pytest.raises(InputError, match=re.escape(message)):
        preprocess_path(write_image_files(tmp_path / "images", *names))


@pytest.mark.parametrize("setting, expected_labels", [("folders", ["a", "a", "b"]), ("inner_folders", ["x", "y", "x"])])
def test_labels_setting_selects_directory_level(tmp_path, setting, expected_labels):
    root = write_image_files(tmp_path / "images", "a/x/1.png", "a/y/2.png", "b/x/3.png")
    assert [item.label for item in read_collection(root, labels=setting).items] == expected_labels


def test_directory_whose_subdirectories_contain_most_images_is_rejected(tmp_path):
    names = [f"pets/{label}/{index}.png" for label in ("cat", "dog") for index in range(2)]
    root = write_image_files(tmp_path / "images", *names, "logos/1.png")
    with pytest.raises(InputError, match="under pets, whose subdirectories cat, dog look like the classes"):
        read_collection(root)


def test_unknown_directory_in_test_split_is_not_a_class(tmp_path):
    root = write_image_files(tmp_path / "images", "train/x/a.png", "train/y/b.png", "test/unknown/c.png")
    collection = read_collection(root)
    assert [item.label for item in collection.items] == ["x", "y"]
    assert collection.summary.skipped == ["test/unknown (1 images with no label)"]


def test_camera_prefixes_are_labels_only_on_request(tmp_path):
    names = [f"{prefix}_{index}.png" for prefix in ("DSC", "IMG") for index in range(3)]
    root = write_image_files(tmp_path / "images", *names)
    with pytest.raises(InputError, match="outside any class directory"):
        read_collection(root)
    assert {item.label for item in read_collection(root, labels="file_names").items} == {"DSC", "IMG"}


@pytest.mark.parametrize("pattern, expected_groups", [(r"p(\d)_\d", ["1", "1", "2"]), (r"p\d", ["p1", "p1", "p2"])])
def test_group_pattern_gives_first_capture_or_whole_match(tmp_path, pattern, expected_groups):
    root = write_image_files(tmp_path / "images", "x/p1_1.png", "x/p1_2.png", "y/p2_1.png")
    assert [item.group for item in read_collection(root, group_pattern=pattern).items] == expected_groups
