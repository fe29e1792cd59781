"""Choosing the range of 16-bit values that is mapped to 8 bits."""

import struct
import zlib

import numpy as np
import pytest

from in_process import preprocess_path
from pixelproof.images.bit_depth import choose_levels, compute_value_range, convert_to_8_bit
from pixelproof.images.decoding import load_pixels
from projects import save_image


def test_compute_value_range_ignores_dead_and_hot_pixels():
    values = np.repeat(np.array([0, 100, 900, 65535], np.int32), [1, 5000, 5000, 1])
    assert compute_value_range(values) == (100, 900)


@pytest.mark.parametrize(
    "value_ranges, expected",
    [([(10, 3000), (50, 900)], (0, 4095)), ([(0, 40)], (0, 255)), ([(30000, 31000), (29000, 30500)], (29000, 31000))],
)
def test_choose_levels_uses_full_bit_depth_unless_range_is_narrow(value_ranges, expected):
    assert choose_levels(value_ranges) == expected


def test_convert_to_8_bit_rounds_and_clips():
    image = convert_to_8_bit(np.array([[0, 101, 102, 1100, 5000]], np.int32), (100, 1100))
    assert np.asarray(image).tolist() == [[0, 0, 1, 255, 255]]


def test_preprocessing_maps_all_images_with_levels_of_training_split(tmp_path):
    for name, max_value in {"train/a/0.png": 1023, "train/b/1.png": 341, "test/a/2.png": 60000}.items():
        save_image(tmp_path / "images" / name, np.array([[0, max_value]], np.uint16))
    dataset = preprocess_path(tmp_path / "images", dtype="uint8")
    assert dataset.metadata.preparation.levels == (0, 1023)
    assert np.load(dataset.directory / "train_images.npy").ravel().tolist() == [0, 255, 0, 85]


def encode_16_bit_rgb_png(values):
    """Encode `values`, of shape (height, width, 3). Pillow cannot write this format."""
    height, width, _ = values.shape
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\x00" + row.astype(">u2").tobytes() for row in values)),
        b"IEND": b"",
    }
    content = b"\x89PNG\r\n\x1a\n"
    for chunk_type, data in chunks.items():
        content += len(data).to_bytes(4) + chunk_type + data + zlib.crc32(chunk_type + data).to_bytes(4)
    return content


def test_load_pixels_reads_low_bytes_of_16_bit_color_image():
    expected = np.random.default_rng(0).integers(256, size=(3, 4, 5))
    content = encode_16_bit_rgb_png(4 * expected.transpose(1, 2, 0))
    assert np.array_equal(load_pixels(content, (3, 4, 5), "pad", levels=(0, 4 * 255)), expected)
