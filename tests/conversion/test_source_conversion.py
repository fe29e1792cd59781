"""Test the conversion of image sources to tensors: statistics, size, color, bit depth and unreadable files."""

import shutil
from types import SimpleNamespace

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from in_process import list_dataset_contents, preprocess_path
from pixelproof.errors import InputError
from projects import generate_scene, save_image, write_digit_directories
from sample_sources import IMAGES, NOISE_IMAGES, SAMPLES, write_cifar_files, write_image_files

TIFF_WHITE_IS_ZERO = {262: 0}  # Tag 262 is PhotometricInterpretation.


def test_mean_and_std_are_computed_from_training_split(tmp_path):
    preprocessing = preprocess_path(write_cifar_files(tmp_path / "cifar")).metadata.preparation
    train_images = NOISE_IMAGES[:20] / 255
    assert preprocessing.mean == pytest.approx(train_images.mean(axis=(0, 2, 3)), abs=1e-6)
    assert preprocessing.std == pytest.approx(train_images.std(axis=(0, 2, 3)), abs=1e-6)


def test_shape_is_inferred_from_images_unless_configured(tmp_path):
    root = write_image_files(tmp_path / "images", "x/a", "x/b", "y/c", "y/d")
    assert preprocess_path(root).metadata.preparation.shape == (1, 32, 32)
    save_image(root / "y/e.jpg", np.full((300, 200, 3), (255, 0, 0), np.uint8))
    assert preprocess_path(root).metadata.preparation.shape == (3, 64, 64)
    assert preprocess_path(root, size=[10, 20], color="grey").metadata.preparation.shape == (1, 10, 20)


@pytest.mark.parametrize("bit_depth, is_inverted", [(10, False), (12, False), (16, False), (16, True)])
def test_high_bit_depth_images_keep_relative_brightness(tmp_path, bit_depth, is_inverted):
    max_value = 2**bit_depth - 1
    brightness_factors = np.linspace(1.2, 0.3, len(SAMPLES))[:, None, None]
    gray_images = (IMAGES[..., 0] * brightness_factors).clip(0, 255).astype(np.uint8)
    gray_images[0, 0, 0] = 255
    for index, label, split in SAMPLES:
        path = tmp_path / f"images/{split}/{label}/{index}.tif"
        values = np.rint(gray_images[index] * (max_value / 255)).astype(np.uint16)
        if is_inverted:
            save_image(path, max_value - values, tiffinfo=TIFF_WHITE_IS_ZERO)
        else:
            save_image(path, values)
    dataset = preprocess_path(tmp_path / "images")
    assert dataset.metadata.preparation.levels == (0, max_value)
    expected_contents = sorted((split, label, gray_images[index].tobytes()) for index, label, split in SAMPLES)
    assert list_dataset_contents(dataset) == expected_contents


def test_heic_images_are_decoded(tmp_path):
    for index, label, split in SAMPLES:
        directory = tmp_path / "images" / split / label
        directory.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(generate_scene(index, 64))
        pillow_heif.from_pillow(image).save(directory / f"IMG_{index:04}.HEIC", quality=95)
    first_image = preprocess_path(tmp_path / "images").splits["train"].images.read_pixels(0).transpose(1, 2, 0)
    assert np.abs(first_image - generate_scene(0, 64).astype(int)).mean() < 8


def test_unreadable_files_are_all_listed_and_skipped_only_on_request(tmp_path):
    root = tmp_path / "digits"
    write_digit_directories(root, 900)  # These are enough files for several decoding tasks.
    expected_contents = list_dataset_contents(preprocess_path(root))
    unreadable_names = ["0/empty.png", "5/photo.heic", "9/truncated.jpg"]
    for name in unreadable_names:
        (root / name).write_bytes(b"")
    with pytest.raises(InputError, match="skip_unreadable") as error:
        preprocess_path(root)
    for name in unreadable_names:
        assert name in str(error.value)
    assert list_dataset_contents(preprocess_path(root, skip_unreadable=True)) == expected_contents


def test_insufficient_disk_space_is_detected_before_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=400_000))
    with pytest.raises(InputError, match=r"datasets\.mine\.size"):
        preprocess_path(write_cifar_files(tmp_path / "cifar"))
    assert not list(tmp_path.glob("*/tensors"))
