"""The on-disk cache of features."""

import shutil

import numpy as np
import pytest

from in_process import create_noise_dataset
from pixelproof.core import paths
from pixelproof.features import cache
from pixelproof.formats.backbone import FrozenBackbone

IMAGE_COUNT = 30
IMAGES_PER_SHARD = 10


class FakeExtractor:
    """Returns each image's pixels as its features, and counts the images."""

    def __init__(self):
        self.image_count = 0

    def extract_features(self, images):
        for pixels in images:
            self.image_count += 1
            yield pixels.ravel().astype(np.float32)


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "IMAGES_PER_SHARD", IMAGES_PER_SHARD)
    return create_noise_dataset(tmp_path / "raw", IMAGE_COUNT - 10, 8)  # It adds ten test images.


def count_cache_misses(dataset, **backbone_settings):
    """Load the features, assert that each row belongs to its image, and return the number of computed rows."""
    extractor = FakeExtractor()
    features = cache.load_features(dataset, FrozenBackbone(**backbone_settings), lambda: extractor)
    for name, split in dataset.splits.items():
        assert np.array_equal(features[name], split.images.read_pixels(slice(None)).reshape(len(split.labels), -1))
    return extractor.image_count


def test_cache_computes_each_image_once(dataset):
    assert count_cache_misses(dataset) == IMAGE_COUNT
    assert count_cache_misses(dataset) == 0


def test_cache_recomputes_only_a_corrupt_shard(dataset):
    count_cache_misses(dataset)
    next(paths.FEATURE_CACHE.rglob("*.safetensors")).write_bytes(b"corrupt")
    assert count_cache_misses(dataset) == IMAGES_PER_SHARD


@pytest.mark.parametrize("backbone_settings", [{"name": "resnet18"}, {"sha256": "0" * 64}, {"features": "pooled"}])
def test_cache_key_depends_on_the_backbone(dataset, backbone_settings):
    count_cache_misses(dataset)
    assert count_cache_misses(dataset, **backbone_settings) == IMAGE_COUNT


@pytest.mark.parametrize("file_name", ["extractor.py", "hub.py"])
def test_cache_key_depends_on_the_extractors_source_code(dataset, tmp_path, monkeypatch, file_name):
    copied_paths = [tmp_path / path.name for path in cache.EXTRACTOR_SOURCE_PATHS]
    for source_path in cache.EXTRACTOR_SOURCE_PATHS:
        shutil.copy(source_path, tmp_path)
    monkeypatch.setattr(cache, "EXTRACTOR_SOURCE_PATHS", copied_paths)
    count_cache_misses(dataset)
    (tmp_path / file_name).write_text("# edited\n")
    assert count_cache_misses(dataset) == IMAGE_COUNT
