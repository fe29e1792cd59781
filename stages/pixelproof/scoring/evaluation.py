"""Compute a saved model's logits for the test split of a data set. torch is imported only if a network must run."""

from pathlib import Path
from typing import Any, NamedTuple

from pixelproof.features.cache import load_features
from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import ModelMetadata, load_model
from pixelproof.formats.preprocessing import Floats
from pixelproof.probe.head import Head
from pixelproof.runtime.torch_import import import_torch


class EvaluationLogits(NamedTuple):
    """The logits of the test images, of shape (image_count, class_count).

    Attributes:
        logits: The logits of the unmodified images.
        averaged_logits: The logits averaged over test-time augmentations, or None if those were not computed.
        portability_record: The result of `build_portability_record` for the inference. It is empty unless the model
            uses exact arithmetic.
    """

    logits: Floats
    averaged_logits: Floats | None
    portability_record: dict[str, Any]


def compute_test_logits(
    model_path: Path, metadata: ModelMetadata, dataset: Dataset, *, views: bool
) -> EvaluationLogits:
    """Run the model at `model_path` on the test split. `views` adds test-time augmentation, except for a probe."""
    if metadata.is_probe:
        return _compute_probe_logits(model_path, metadata, dataset)
    return _compute_network_logits(model_path, metadata, dataset, views=views)


def _compute_probe_logits(model_path: Path, metadata: ModelMetadata, dataset: Dataset) -> EvaluationLogits:
    """Apply the head to cached features. The backbone is loaded only if some features are not in the cache."""
    backbone = FrozenBackbone(**metadata.architecture)
    features = load_features(dataset, backbone, lambda: _load_network(model_path).extractor)
    weights, _ = load_model(model_path)
    logits = Head.from_weights(weights).compute_logits(features["test"])
    return EvaluationLogits(logits, averaged_logits=None, portability_record={})


def _compute_network_logits(
    model_path: Path, metadata: ModelMetadata, dataset: Dataset, *, views: bool
) -> EvaluationLogits:
    network = _load_network(model_path)  # This imports torch, so it precedes the imports below.
    from pixelproof.runtime.devices import build_portability_record, configure_device
    from pixelproof.runtime.inference import compute_logits
    from pixelproof.runtime.seeds import seed_generators
    from pixelproof.scoring.loading import create_scoring_mode
    from pixelproof.scoring.test_time_augmentation import average_logits_over_views

    exact_mode = create_scoring_mode(metadata)
    run_settings = metadata.recipe
    requested_device = "cpu" if run_settings["device"] == "cpu" else "auto"
    device = configure_device(requested_device, run_settings.get("threads", 1), is_exact=exact_mode is not None)
    seed_generators(run_settings["seed"], device=device)
    images = dataset.splits["test"].images
    logits = compute_logits(network.to(device), images, exact_mode)
    averaged_logits = None
    if views:
        averaged_logits = average_logits_over_views(network, images, exact_mode, logits, run_settings["augment"])
    portability_record = build_portability_record(sorted(exact_mode.uncovered), device) if exact_mode else {}
    return EvaluationLogits(logits, averaged_logits, portability_record)


def _load_network(model_path: Path) -> Any:
    import_torch()  # This must be the first import of torch, because it sets OpenMP's environment variables.
    from pixelproof.scoring.loading import load_network

    network, _ = load_network(model_path)
    return network
