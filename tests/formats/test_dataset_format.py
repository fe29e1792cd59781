"""Reading of preprocessed data sets."""

import numpy as np
import pytest

from pixelproof.errors import InputError
from pixelproof.formats.dataset import Dataset, ImageArray, Split
from pixelproof.formats.preprocessing import Preprocessing

PIXELS = np.arange(256, dtype=np.uint8).reshape(4, 1, 8, 8)
STORED_PREPROCESSING = Preprocessing(shape=(1, 8, 8), fit="pad", mean=(0.3,), std=(0.2,))
OTHER_PREPROCESSING = Preprocessing(shape=(1, 8, 8), fit="pad", mean=(0.5,), std=(0.5,))


def create_split(labels, fingerprints=()):
    return Split(images=None, labels=np.array(labels), fingerprints=np.array(fingerprints, np.uint64), groups=None)


@pytest.mark.parametrize("preprocessing", [STORED_PREPROCESSING, OTHER_PREPROCESSING], ids=["stored", "other"])
@pytest.mark.parametrize("stored", [PIXELS, STORED_PREPROCESSING.normalize(PIXELS)], ids=["uint8", "float32"])
def test_image_array_returns_requested_normalization(stored, preprocessing):
    images = ImageArray(stored, STORED_PREPROCESSING, preprocessing)
    np.testing.assert_allclose(images[:], (PIXELS / 255 - preprocessing.mean) / preprocessing.std, atol=1e-6)
    assert np.array_equal(images.read_pixels(slice(None)), PIXELS)


@pytest.mark.parametrize("labels, expected", [([0, 0, 1, 1, 2, 2], [0, 2, 4]), ([0, 0, 1, 1, 2, 0], [0, 1, 2])])
def test_select_display_rows_spaces_indices_only_if_ordered_by_class(labels, expected):
    assert create_split(labels).select_display_rows(3).tolist() == expected


def test_sample_rows_selects_images_by_fingerprint():
    assert create_split([0, 0, 0], fingerprints=[30, 10, 20]).sample_rows(2).tolist() == [1, 2]


def test_dataset_rejects_incomplete_directory(tmp_path):
    with pytest.raises(InputError, match="dvc repro --force preprocess@digits"):
        Dataset(tmp_path / "digits")
