"""Train a probe on a data set: load the backbone, get the features from the cache and fit the head."""

from torch import nn

from pixelproof.features.cache import load_features
from pixelproof.features.extractor import FeatureExtractor
from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import LayerSummary
from pixelproof.probe.fitting import HeadFitResult, fit_head
from pixelproof.probe.network import Probe


def fit_probe(
    dataset: Dataset, backbone: FrozenBackbone, seed: int, *, is_balanced: bool
) -> tuple[Probe, HeadFitResult]:
    """Return a probe that is fitted to the training split of `dataset`, and the result of `fit_head`."""
    class_count = len(dataset.metadata.classes)
    train_split = dataset.splits["train"]
    extractor = FeatureExtractor(backbone, dataset.metadata.preparation.shape, with_weights=True)
    features = load_features(dataset, backbone, lambda: extractor)["train"]
    fit_result = fit_head(features, train_split.labels, train_split.groups, class_count, seed, is_balanced=is_balanced)
    probe = Probe(extractor, class_count)
    probe.head.load_head(fit_result.head)
    return probe, fit_result


def summarize_layers(probe: Probe) -> list[LayerSummary]:
    """Return the two entries of a probe's `ModelMetadata.layers`: the backbone and the head."""
    return [
        LayerSummary(
            kind=f"{type(probe.extractor.body).__name__}, frozen",
            output=[probe.extractor.feature_count],
            parameters=_count_parameters(probe.extractor),
        ),
        LayerSummary(kind="Linear", output=[len(probe.head.bias)], parameters=_count_parameters(probe.head)),
    ]


def _count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
