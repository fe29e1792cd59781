"""A linear head on the features of a frozen backbone. It needs few images, and is fitted in seconds."""

from pixelproof.features.extractor import FeatureExtractor
from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.preprocessing import Preprocessing, Shape
from pixelproof.probe.network import Probe

Architecture = FrozenBackbone


def build(shape: Shape, class_count: int, architecture: FrozenBackbone) -> Probe:
    """Return a probe without pretrained weights, into which a model file is loaded."""
    return Probe(FeatureExtractor(architecture, shape, with_weights=False), class_count)


def preparation(stored: Preprocessing, architecture: FrozenBackbone) -> Preprocessing:
    """Disable the data set's normalization, because the extractor applies that of its backbone."""
    channel_count, _, _ = stored.shape
    return stored.model_copy(update={"mean": (0.0,) * channel_count, "std": (1.0,) * channel_count})
