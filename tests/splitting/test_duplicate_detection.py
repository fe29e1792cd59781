"""Copies, bursts and videos form one group each, and independent images do not."""

import numpy as np
import pytest
from PIL import Image
from split_datasets import (
    count_groups,
    find_leaked_scene_ids,
    get_scene_ids,
    write_burst,
    write_fixed_camera_images,
    write_scenes,
)

from in_process import list_dataset_contents, preprocess_path
from pixelproof.splitting.components import find_components
from pixelproof.splitting.duplicate_pairs import find_duplicate_pairs
from projects import generate_scene, save_image, write_digit_directories


def test_edited_copies_form_one_group_per_scene(tmp_path):
    root = tmp_path / "images"
    for scene_id in range(60):
        scene = Image.fromarray(generate_scene(scene_id, 200))
        variants = [scene.crop((10 + shift, 10, 190 + shift, 190)) for shift in (0, 2, 5)]
        original = variants[0]
        variants += [original.resize((90, 90)), original.convert("L"), original.point(lambda value: value + 20)]
        for index, variant in enumerate(variants):
            save_image(root / f"{'xy'[index % 2]}/{scene_id}.{index}.jpg", variant, quality=95 - 7 * index)
    dataset = preprocess_path(root, size=32)
    assert count_groups(dataset) == 60
    assert get_scene_ids(dataset, "test")
    assert not find_leaked_scene_ids(dataset)
    assert find_leaked_scene_ids(preprocess_path(root, size=32, duplicates="exact"))


@pytest.mark.parametrize("duplicates", ["near", "exact"])
def test_identical_pixels_in_different_formats_stay_in_one_split(tmp_path, duplicates):
    root = tmp_path / "images"
    write_digit_directories(root, 100)
    for path in list(root.glob("*/*")):
        Image.open(path).convert("RGB").save(path.with_suffix(".bmp"))
    contents = list_dataset_contents(preprocess_path(root, duplicates=duplicates))
    train_images = {pixels for split, _, pixels in contents if split == "train"}
    test_images = {pixels for split, _, pixels in contents if split == "test"}
    assert len(train_images | test_images) == 100
    assert not train_images & test_images


def test_video_frames_stay_in_one_split(tmp_path):
    for video_id in range(4):
        scene = Image.fromarray(generate_scene(video_id, 160))
        for frame_index in range(110):
            left = frame_index // 2
            frame = scene.crop((left, 0, left + 96, 96 + frame_index % 2))
            save_image(tmp_path / f"images/{video_id % 2}/{video_id}.{frame_index}.png", frame)
    assert not find_leaked_scene_ids(preprocess_path(tmp_path / "images", test_share=0.5))


@pytest.mark.parametrize("burst_count, frame_count", [(24, 25), (4, 250)])
def test_each_burst_is_one_group_and_each_class_is_tested(tmp_path, burst_count, frame_count):
    generator = np.random.default_rng(burst_count)
    for index in range(burst_count):
        write_burst(tmp_path / f"images/{index % 2}", index, frame_count, generator)
    dataset = preprocess_path(tmp_path / "images", size=16)
    assert count_groups(dataset) == burst_count
    assert not find_leaked_scene_ids(dataset)
    assert all(dataset.metadata.counts["test"])
    assert all(dataset.metadata.counts["train"])


def test_burst_that_dominates_its_class_or_has_mixed_labels_is_one_group(tmp_path):
    generator = np.random.default_rng(0)
    write_burst(tmp_path / "images/a", 100, 120, generator)
    write_burst(tmp_path / "images", 101, 80, generator, labels="b" * 40 + "c" * 40)
    for index in range(30):
        write_burst(tmp_path / "images" / "abc"[index % 3], index, 1, generator)
    assert count_groups(preprocess_path(tmp_path / "images", size=16)) == 32


@pytest.mark.parametrize("noise_std", [8, 16])
def test_static_noisy_burst_with_mixed_labels_is_one_group(tmp_path, noise_std):
    generator = np.random.default_rng(0)
    root = write_scenes(tmp_path / "images", range(40))
    for index in range(60):
        pixels = generate_scene(999) + generator.normal(0, noise_std, (96, 96, 3))
        save_image(root / f"{'ab'[index % 5 == 0]}/999.{index}.png", pixels.clip(0, 255).astype(np.uint8))
    assert count_groups(preprocess_path(root, size=16)) == 41


def test_fixed_camera_subjects_are_split_independently(tmp_path):
    write_fixed_camera_images(tmp_path / "images", range(150))
    dataset = preprocess_path(tmp_path / "images")
    assert 15 < len(dataset.read_names("test")) < 45
    assert "a fixed camera" in dataset.metadata.reading


def test_fixed_camera_with_rare_class_has_separate_groups(tmp_path):
    write_fixed_camera_images(tmp_path / "images", range(120), minority_period=15)
    assert count_groups(preprocess_path(tmp_path / "images", size=16)) > 110


@pytest.mark.parametrize("original_size, is_linked", [(24, True), (23, False)])
def test_find_duplicate_pairs_links_shifted_images_only_if_originals_are_detailed(original_size, is_linked):
    scene = generate_scene(0, 33)[..., 0]
    thumbnails = np.stack([scene[:32, :32], scene[:32, 1:]])
    areas = np.full(2, original_size**2)
    pairs, _ = find_duplicate_pairs(thumbnails, np.arange(2), areas, labels=np.zeros(2, np.int64))
    assert (len(pairs) > 0) == is_linked


def find_thumbnail_components(thumbnails, labels=None):
    """Return the component of each thumbnail, as a list. All originals are large enough to be detailed."""
    image_count = len(thumbnails)
    labels = np.zeros(image_count, np.int64) if labels is None else labels
    thumbnails = np.stack(thumbnails).clip(0, 255).astype(np.uint8)
    pairs, _ = find_duplicate_pairs(thumbnails, np.arange(image_count), np.full(image_count, 96 * 96), labels)
    return find_components(image_count, pairs).tolist()


@pytest.mark.parametrize("black_row_count, expected", [(12, [0, 0]), (18, [0, 1])])
def test_find_duplicate_pairs_does_not_link_similar_flat_images(black_row_count, expected):
    scene = generate_scene(0, 32)[..., 0].astype(float)
    noisy_scene = scene + np.random.default_rng(0).normal(0, 8, scene.shape)
    scene[:black_row_count] = 0
    noisy_scene[:black_row_count] = 0
    assert find_thumbnail_components([scene, noisy_scene]) == expected


def test_find_duplicate_pairs_extends_burst_by_frame_at_half_pixel_offset():
    texture = np.random.default_rng(0).normal(0, 30, (68, 68))
    scene = 0.5 * generate_scene(0, 68)[..., 0] + 64 + texture

    def capture_frame(offset):
        """Return a thumbnail at half the scene's resolution, so that an odd `offset` is a half-pixel shift."""
        return scene[:64, offset : offset + 64].reshape(32, 2, 32, 2).mean((1, 3))

    assert find_thumbnail_components([capture_frame(0), capture_frame(1)]) == [0, 1]
    assert find_thumbnail_components([capture_frame(0), capture_frame(0), capture_frame(1)]) == [0, 0, 0]


def test_find_duplicate_pairs_links_low_contrast_copy_from_fixed_camera():
    thumbnails = []
    for index in range(60):
        pixels = generate_scene(0)
        pixels[30:60, 30:60] = generate_scene(index + 1, 30) * 3
        thumbnails.append(np.asarray(Image.fromarray(pixels).convert("L").resize((32, 32), Image.Resampling.BILINEAR)))
    thumbnails.append(thumbnails[0] * 0.5)
    component_ids = find_thumbnail_components(thumbnails, labels=np.arange(61) % 2)
    assert len(set(component_ids)) > 50
    assert component_ids[-1] == 0
