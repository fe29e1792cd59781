"""Conversion of paths, arrays and other inputs to a model's pixels."""

import numpy as np
import pytest

from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Preprocessing
from pixelproof.prediction.inputs import read_inputs
from projects import save_image

RGB_PREPROCESSING = Preprocessing(shape=(3, 6, 8), fit="pad", mean=(0, 0, 0), std=(1, 1, 1))
CHANNELS_FIRST = np.random.default_rng(0).integers(256, size=(3, 6, 8), dtype=np.uint8)
CHANNELS_LAST = CHANNELS_FIRST.transpose(1, 2, 0)


@pytest.mark.parametrize(
    "array, expected_count",
    [(CHANNELS_FIRST, 1), (CHANNELS_LAST, 1), (np.stack([CHANNELS_FIRST] * 2), 2), (np.stack([CHANNELS_LAST] * 3), 3)],
    ids=["channels_first", "channels_last", "channels_first_batch", "channels_last_batch"],
)
def test_read_inputs_detects_array_layout(array, expected_count):
    images = [pixels for _, pixels in read_inputs([array], RGB_PREPROCESSING, as_is=False)]
    assert np.array_equal(images, [CHANNELS_FIRST] * expected_count)


@pytest.mark.parametrize("path_dtype", [object, str])
def test_read_inputs_names_images_by_path_or_position(tmp_path, path_dtype):
    path = str(save_image(tmp_path / "image.png", CHANNELS_LAST))
    with open(path, "rb") as file:
        inputs = [np.array([path, path], path_dtype), CHANNELS_LAST, file, CHANNELS_LAST]
        names = [name for name, _ in read_inputs(inputs, RGB_PREPROCESSING, as_is=False)]
    assert names == [path, path, "<image 3>", path, "<image 5>"]


def test_read_inputs_scales_16_bit_array_with_model_levels():
    preprocessing = Preprocessing(shape=(1, 2, 2), fit="pad", mean=(0,), std=(1,), levels=(0, 4095))
    ((_, pixels),) = read_inputs([np.array([[0, 4095], [4095, 0]], np.uint16)], preprocessing, as_is=False)
    assert pixels.tolist() == [[[0, 255], [255, 0]]]


def test_read_inputs_rejects_directory_without_images(tmp_path):
    with pytest.raises(InputError, match="contains no image"):
        list(read_inputs([tmp_path], RGB_PREPROCESSING, as_is=False))


def test_read_inputs_rejects_table_without_pixel_columns(tmp_path):
    (tmp_path / "labels.csv").write_text("file,label\na.png,cat\n")
    with pytest.raises(InputError, match="has no pixel columns"):
        list(read_inputs([tmp_path / "labels.csv"], RGB_PREPROCESSING, as_is=False))
