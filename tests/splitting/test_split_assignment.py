"""The sampled test split keeps groups together, covers the classes, and is stable while the data set changes."""

import numpy as np
import pytest
from PIL import Image
from split_datasets import get_scene_ids, write_burst, write_scenes

from in_process import preprocess_path
from pixelproof.errors import InputError
from pixelproof.splitting.assignment import compute_group_keys, sample_test_mask
from projects import generate_scene, save_image

EXIF_RATING_TAG = 0x4746


def test_split_depends_on_seed_but_not_on_size_or_color(tmp_path):
    root = write_scenes(tmp_path / "images", range(120))
    test_ids = get_scene_ids(preprocess_path(root), "test")
    assert 12 < len(test_ids) < 36
    assert get_scene_ids(preprocess_path(root, size=21, color="gray"), "test") == test_ids
    assert get_scene_ids(preprocess_path(root, split_seed=1), "test") != test_ids


def test_split_is_stable_when_images_are_added_removed_renamed_or_copied(tmp_path):
    root = write_scenes(tmp_path / "images", range(120))
    before = preprocess_path(root, size=16)
    write_scenes(root, range(120, 150))
    removed_ids = range(0, 20, 2)
    for scene_id in removed_ids:
        (root / f"a/{scene_id}.jpg").unlink()
        (root / f"b/{scene_id + 1}.jpg").rename(root / f"a/{scene_id + 1}.renamed.jpg")
        save_image(root / f"a/{scene_id + 20}.small.jpg", generate_scene(scene_id + 20)[::2, ::2])
    after = preprocess_path(root, size=16)
    retained_ids = set(range(120)) - set(removed_ids)
    for split in ("train", "test"):
        assert get_scene_ids(after, split) & retained_ids == get_scene_ids(before, split) & retained_ids


def test_split_is_stable_when_metadata_or_lossless_compression_changes(tmp_path):
    def write_and_split(rating, **save_options):
        exif = Image.Exif()
        exif[EXIF_RATING_TAG] = rating
        for scene_id in range(60):
            suffix = "png" if scene_id < 30 else "jpg"
            path = tmp_path / f"images/{scene_id % 2}/{scene_id}.{suffix}"
            save_image(path, generate_scene(scene_id), exif=exif, **save_options)
        return get_scene_ids(preprocess_path(tmp_path / "images"), "test")

    assert write_and_split(1) == write_and_split(5, compress_level=0)


def test_named_groups_stay_in_one_split_and_id_column_requires_setting(tmp_path):
    scene_ids = range(100, 200)
    root = write_scenes(tmp_path / "images", scene_ids, "{scene_id}.jpg")
    rows = "".join(f"{scene_id}.jpg,{'ab'[scene_id % 2]},L{scene_id // 5}\n" for scene_id in scene_ids)
    (root / "labels.csv").write_text(f"image,dx,Lesion ID\n{rows}")
    with pytest.raises(InputError, match="group: Lesion ID"):
        preprocess_path(root)

    def find_divided_groups(group_size, **settings):
        dataset = preprocess_path(root, **settings)
        train_groups = {scene_id // group_size for scene_id in get_scene_ids(dataset, "train")}
        test_groups = {scene_id // group_size for scene_id in get_scene_ids(dataset, "test")}
        return train_groups & test_groups

    assert find_divided_groups(5, columns={"group": "none"})
    assert not find_divided_groups(5, columns={"group": "lesion id"})
    assert not find_divided_groups(10, columns={"group": "none"}, group_pattern=r"^(\d\d)")


@pytest.mark.parametrize("independent_count", [0, 30])
def test_sampled_split_is_rejected_if_class_is_one_burst(tmp_path, independent_count):
    generator = np.random.default_rng(0)
    write_burst(tmp_path / "images/a", 100, 40, generator)
    write_burst(tmp_path / "images/b", 101, 40, generator)
    for index in range(independent_count):
        write_burst(tmp_path / "images/b", index, 1, generator)
    with pytest.raises(InputError, match=r"one burst.*no usable test split.*`duplicates: exact`"):
        preprocess_path(tmp_path / "images", size=16)
    assert all(preprocess_path(tmp_path / "images", size=16, duplicates="exact").metadata.counts["test"])


def test_group_with_most_of_its_class_stays_in_training_split(tmp_path):
    root = tmp_path / "images"
    paths = []
    for index in range(120):
        label = index % 2
        group = "large" if index < 80 else index
        paths.append(save_image(root / f"{label}/{label}{group}.{index}.png", generate_scene(index, 8)))
    settings = {"group_pattern": r"/(\w+)\.", "test_share": 0.3}
    for seed in range(12):
        dataset = preprocess_path(root, split_seed=seed, **settings)
        assert not any("large" in name for name in dataset.read_names("test"))
    for path in paths[84:]:
        path.unlink()
    with pytest.raises(InputError, match="no usable test split"):
        preprocess_path(root, **settings)


def test_compute_group_keys_prefers_group_name_then_largest_image():
    fingerprints = np.array([10, 20, 30, 40, 50, 60], np.uint64)
    image_sizes = np.array([1, 2, 9, 1, 1, 1])
    group_names = [None, None, None, "patient", "patient", None]
    keys = compute_group_keys(group_names, fingerprints, image_sizes, np.array([[0, 1], [2, 3]]))
    (name_key,) = compute_group_keys(["patient"], fingerprints[:1], image_sizes[:1], np.zeros((0, 2), np.int64))
    assert keys.tolist() == [20, 20, name_key, name_key, name_key, 60]


def test_sample_test_mask_leaves_training_images_of_every_class():
    labels = np.arange(20) // 2
    for seed in range(20):
        is_test = sample_test_mask(labels, np.arange(20, dtype=np.uint64), 0.8, seed)
        assert set(labels[~is_test]) == set(labels)


def test_sample_test_mask_selects_test_images_of_every_large_class():
    group_keys = np.arange(300, dtype=np.uint64) // 10
    labels = np.arange(300) // 30
    for seed in range(20):
        assert set(labels[sample_test_mask(labels, group_keys, 0.2, seed)]) == set(labels)
