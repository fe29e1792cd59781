"""A source's own split is preserved, and the related images that cross it or differ in label are listed."""

import shutil

import numpy as np
from split_datasets import write_burst, write_scenes

from in_process import preprocess_path
from pixelproof.splitting.leakage import find_related_pairs
from projects import generate_scene, save_image


def write_split_scenes(root):
    write_scenes(root, range(6), "train/{label}/{scene_id}.jpg")
    return write_scenes(root, range(6, 10), "test/{label}/{scene_id}.jpg")


def list_leaked_test_names(dataset):
    test_names = dataset.read_names("test")
    return [test_names[row] for row in dataset.find_leaked_test_rows()]


def test_related_pairs_list_leaks_and_label_conflicts(tmp_path):
    root = write_split_scenes(tmp_path / "images")
    shutil.copy(root / "train/a/0.jpg", root / "test/a/copy.jpg")
    save_image(root / "test/b/small.jpg", generate_scene(1)[::2, ::2])
    shutil.copy(root / "train/a/2.jpg", root / "train/b/mislabeled.jpg")
    shutil.copy(root / "train/a/4.jpg", root / "train/a/same_label.jpg")
    dataset = preprocess_path(root)
    names = {split: dataset.read_names(split) for split in dataset.splits}
    assert {
        (pair.relation, names[pair.split][pair.row], names[pair.other_split][pair.other_row]) for pair in dataset.pairs
    } == {
        ("identical", "test/a/copy.jpg", "train/a/0.jpg"),
        ("near-duplicate", "test/b/small.jpg", "train/b/1.jpg"),
        ("identical", "train/b/mislabeled.jpg", "train/a/2.jpg"),
    }
    assert list_leaked_test_names(dataset) == ["test/a/copy.jpg", "test/b/small.jpg"]


def test_related_pairs_list_every_test_frame_of_burst_that_crosses_split(tmp_path):
    root = write_split_scenes(tmp_path / "images")
    write_burst(root, "burst", 80, np.random.default_rng(0), labels=["train/a"] * 30 + ["test/a"] * 50)
    leaked_names = list_leaked_test_names(preprocess_path(root, size=16))
    assert set(leaked_names) == {f"test/a/burst.{index}.jpg" for index in range(30, 80)}


def test_find_related_pairs_lists_named_group_only_across_splits():
    pairs = find_related_pairs(
        rows_by_split={"train": np.array([1, 2, 4]), "test": np.array([0, 3])},
        labels=np.array([0, 0, 1, 0, 0]),
        fingerprints=np.arange(5, dtype=np.uint64),
        group_names=["patient", "patient", "patient", None, None],
        links=np.zeros((0, 2), np.int64),
    )
    assert pairs == [("same group", "test", 0, "train", 0)]
