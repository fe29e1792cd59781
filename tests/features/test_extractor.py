"""The features that a frozen backbone computes."""

import numpy as np
import pytest
import torch

from pixelproof.features.extractor import FeatureExtractor
from pixelproof.formats.backbone import FrozenBackbone
from synthetic_features import TINY_BACKBONE_NAME


@pytest.mark.parametrize(
    "name, expected_count",
    [("vit_small_patch16_dinov3.lvd1689m", 6 * 384), ("deit_tiny_distilled_patch16_224", 6 * 192), ("resnet18", 512)],
)
def test_feature_count_depends_on_the_backbones_tokens_and_not_on_its_class(name, expected_count):
    extractor = FeatureExtractor(FrozenBackbone(name=name), (3, 112, 112), with_weights=False)
    assert extractor.feature_count == expected_count


def test_extractor_upscales_small_images_to_a_multiple_of_the_patch_size():
    extractor = FeatureExtractor(FrozenBackbone(name="deit_tiny_patch16_224"), (3, 30, 60), with_weights=False)
    assert extractor.input_size == (80, 160)


def test_extract_features_matches_forward_and_adds_nothing_to_the_state_dict():
    torch.manual_seed(0)
    extractor = FeatureExtractor(FrozenBackbone(name=TINY_BACKBONE_NAME), (1, 28, 28), with_weights=False)
    original_keys = list(extractor.state_dict())
    images = np.random.default_rng(0).integers(128, size=(3, 1, 28, 28), dtype=np.uint8)
    actual = np.stack(list(extractor.extract_features(images)))
    expected = extractor(torch.from_numpy(images) / 255).numpy()
    assert actual == pytest.approx(expected, abs=0.1)  # `extract_features` may use bfloat16.
    assert list(extractor.state_dict()) == original_keys
