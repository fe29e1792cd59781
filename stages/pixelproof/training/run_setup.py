"""Prepare a run: merge its settings with the network's defaults, and create and initialize the network.

In this module, `key` is the run's location in params.yaml, such as "runs.mnist_cnn". Error messages quote it.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from pixelproof import networks
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Dataset, DatasetMetadata
from pixelproof.formats.preprocessing import Shape
from pixelproof.params import validate_settings
from pixelproof.runtime.seeds import seed_generators
from pixelproof.training.augment import compute_progressive_size
from pixelproof.training.optimizers import check_optimizer
from pixelproof.training.settings import Run
from pixelproof.training.subsets import Subset

# These limit the sample that a network's `initialize` hook receives. 800,000 values are about 1,000 MNIST images.
SAMPLE_VALUE_COUNT = 800_000
MIN_SAMPLE_IMAGE_COUNT = 16


def resolve_run_settings(run: Run, dataset_metadata: DatasetMetadata, key: str) -> Run:
    """Return `run` with the network's defaults for the settings that it omits. Raise InputError if that is invalid."""
    defaults = _load_network_defaults(run, dataset_metadata, key)
    values = _merge_settings({} if run.is_probe else defaults, run.model_dump(exclude_unset=True))
    architecture = networks.validate_architecture(run.network, values.get("architecture", {}), key)
    values["architecture"] = architecture.model_dump()
    values.setdefault("arithmetic", run.default_arithmetic)
    run = validate_settings(Run, values, key)
    if not run.optimizer.is_built_in:
        check_optimizer(run.optimizer, f"{key}.optimizer")
    _check_validation_settings(run, dataset_metadata, key)
    return run


def apply_network_preprocessing(dataset: Dataset, run: Run, key: str) -> Dataset:
    """Return `dataset` as the run's network reads it.

    A pretrained network defines the `preparation` hook. It reads the largest stored copy of the images, with the
    normalization that the hook returns. For any other network, `dataset` is returned unchanged.
    """
    network_module = networks.import_network_module(run.network)
    if not hasattr(network_module, "preparation"):
        return dataset
    architecture = networks.validate_architecture(run.network, run.architecture, key)
    stored_preprocessing = dataset.metadata.select_largest_copy().preparation
    return Dataset(dataset.directory, network_module.preparation(stored_preprocessing, architecture))


def create_network(run: Run, dataset_metadata: DatasetMetadata, key: str) -> nn.Module:
    """Build the network from the run's seed. Raise InputError if it does not support `resolution` or `batch_size`."""
    seed_generators(run.seed)
    shape = dataset_metadata.preparation.shape
    network = networks.build_network(run.network, run.architecture, shape, len(dataset_metadata.classes), key)
    if any(map(nn.parameter.is_lazy, [*network.parameters(), *network.buffers()])):
        network.eval()
        network(torch.zeros(1, *shape))  # Lazy modules infer their shapes in the first forward pass.
    start_size = compute_progressive_size(run.resolution, 0, shape[1:])
    if start_size != shape[1:] and not _is_shape_supported(network, (shape[0], *start_size)):
        height, width = start_size
        raise InputError(
            f"params.yaml: {key}.resolution.start is {run.resolution.start:g}, but this {run.network} network does not "
            f"accept images of {height}x{width}. Remove the setting."
        )
    batch_size = min(run.batch_size, sum(dataset_metadata.counts["train"]))
    min_batch_size = 2 * run.processes
    if has_batch_norm(network) and batch_size < min_batch_size:
        raise InputError(
            f"params.yaml: {key}.batch_size must be at least 2 images per process, because {run.network} uses batch "
            f"norm. Set it to {min_batch_size} or more."
        )
    return network


def initialize_network(network: nn.Module, run: Run, train: Subset) -> None:
    """Call the network's `initialize` hook, if it has one, with evenly spaced training images.

    The hook loads pretrained weights, or fits layers to that sample of shape (image_count, channels, height, width).
    """
    network_module = networks.import_network_module(run.network)
    if hasattr(network_module, "initialize"):
        values_per_image = train.split.images[0].size
        image_count = min(max(MIN_SAMPLE_IMAGE_COUNT, SAMPLE_VALUE_COUNT // values_per_image), len(train.rows))
        rows = train.rows[np.arange(image_count) * len(train.rows) // image_count]
        network_module.initialize(network, torch.from_numpy(train.split.images[rows]))


def has_batch_norm(network: nn.Module) -> bool:
    """Set `network` to training mode, and return whether any batch norm layer then uses batch statistics."""
    return any(
        isinstance(layer, nn.modules.batchnorm._BatchNorm) and layer.training for layer in network.train().modules()
    )


def _load_network_defaults(run: Run, dataset_metadata: DatasetMetadata, key: str) -> dict[str, Any]:
    """Return the settings from the network's `recipe` hook that apply to `run`."""
    network_module = networks.import_network_module(run.network, f"params.yaml: {key}.network")
    defaults: dict[str, Any] = {}
    if hasattr(network_module, "recipe"):
        is_pretrained = hasattr(network_module, "preparation")
        input_metadata = dataset_metadata.select_largest_copy() if is_pretrained else dataset_metadata
        defaults = network_module.recipe(input_metadata.preparation.shape, sum(dataset_metadata.counts["train"]))
    default_optimizer_name = defaults.get("optimizer", {}).get("name")
    if "name" in run.optimizer.model_fields_set and run.optimizer.name != default_optimizer_name:
        defaults.pop("optimizer", None)  # The hyperparameters of one optimizer do not apply to another.
    else:
        defaults.setdefault("optimizer", {"name": run.optimizer.name})
    return defaults


def _merge_settings(defaults: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `defaults` updated recursively with `overrides`. An override of None is ignored."""
    merged = dict(defaults)
    for name, value in overrides.items():
        if isinstance(value, dict) and isinstance(defaults.get(name), dict):
            merged[name] = _merge_settings(defaults[name], value)
        elif value is not None:
            merged[name] = value
    return merged


def _check_validation_settings(run: Run, dataset_metadata: DatasetMetadata, key: str) -> None:
    has_validation_split = "validation" in dataset_metadata.counts
    if run.validation and has_validation_split:
        raise InputError(
            f"params.yaml: {key}.validation is set, but {run.dataset} already has a validation split. "
            "Remove the setting."
        )
    if run.keep == "best" and not run.validation and not has_validation_split:
        raise InputError(f"params.yaml: {key}.keep is best, which needs a validation split. Add `validation: 0.1`.")


@torch.no_grad()
def _is_shape_supported(network: nn.Module, shape: Shape) -> bool:
    network.eval()
    try:
        network(torch.zeros(1, *shape))
    except RuntimeError:
        return False
    return True
