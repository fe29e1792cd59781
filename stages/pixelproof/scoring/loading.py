"""Rebuild a trained network from its model file."""

from contextlib import nullcontext
from pathlib import Path

import torch
from torch import nn

from pixelproof import networks
from pixelproof.arithmetic.mode import Exact
from pixelproof.errors import InputError
from pixelproof.formats.model import ModelMetadata, load_model
from pixelproof.runtime.seeds import use_temporary_seed


def create_scoring_mode(metadata: ModelMetadata) -> Exact | None:
    """Return the exact arithmetic mode for inference, or None if the model was trained in native arithmetic."""
    return Exact(is_scoring=True) if metadata.recipe.get("arithmetic") == "exact" else None


def load_network(path: Path) -> tuple[nn.Module, ModelMetadata]:
    """Return the network in the model file at `path`, on the CPU and in evaluation mode, and its metadata."""
    weights, metadata = load_model(path)
    # With the seed and arithmetic of training, `build` reproduces any random values that are not in the `state_dict`.
    with use_temporary_seed(metadata.recipe["seed"]), create_scoring_mode(metadata) or nullcontext():
        network = networks.build_network(
            metadata.network, metadata.architecture, metadata.preparation.shape, len(metadata.classes)
        )
    try:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    except RuntimeError:
        raise InputError(
            f"The weights in {path} do not match networks/{metadata.network}.py, which has changed since training. "
            "Retrain the model with `dvc repro`."
        ) from None
    return network.eval(), metadata
