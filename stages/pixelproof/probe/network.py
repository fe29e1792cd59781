"""A probe as a torch module, whose state dict is the content of the model file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pixelproof.features.extractor import FeatureExtractor
from pixelproof.formats.preprocessing import Pixels
from pixelproof.probe.head import Head, HeadOutputs


class HeadState(nn.Module):
    """The fields of a `Head` as parameters and buffers. `Head` does the computation."""

    def __init__(self, feature_count: int, class_count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(class_count, feature_count))
        self.bias = nn.Parameter(torch.zeros(class_count))
        self.mean = nn.Buffer(torch.ones(feature_count))
        self.spread = nn.Buffer(torch.ones(feature_count))
        self.memory: Tensor = nn.Buffer(torch.ones(1, feature_count))
        self.limit = nn.Buffer(torch.ones(()))
        self.neighbor_count = nn.Buffer(torch.tensor(1))
        self._constant_neighbor_count = 1  # An exported graph needs `neighbor_count` as a Python integer.

    def load_head(self, head: Head) -> None:
        """Copy the NumPy arrays of `head` into this module."""
        self.load_state_dict({name: torch.from_numpy(array) for name, array in head.to_arrays().items()})

    def get_array_head(self) -> Head:
        """Return a head that computes on NumPy arrays."""
        arrays = {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}
        return Head.from_weights(arrays, prefix="")

    def get_tensor_head(self) -> Head:
        """Return a head that computes on tensors, which the ONNX exporter can trace."""
        return Head(
            mean=self.mean,
            spread=self.spread,
            weight=self.weight,
            bias=self.bias,
            memory=self.memory,
            limit=self.limit,
            neighbor_count=self._constant_neighbor_count,
        )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        # The number of references depends on the training set, so the buffer takes the stored shape and dtype.
        self.memory = torch.empty_like(state_dict.get(f"{prefix}memory", self.memory))
        super()._load_from_state_dict(state_dict, prefix, *arguments)
        self._constant_neighbor_count = int(self.neighbor_count)


class Probe(nn.Module):
    """A frozen feature extractor followed by a linear head."""

    def __init__(self, extractor: FeatureExtractor, class_count: int) -> None:
        super().__init__()
        self.extractor = extractor
        self.head = HeadState(extractor.feature_count, class_count)

    def forward(self, images: Tensor) -> Tensor:
        """Map `images` of shape (batch, channels, height, width), from 0 to 1, to logits (batch, class_count)."""
        logits: Tensor = self.head.get_tensor_head().compute_logits(self.extractor(images))
        return logits

    def compute_outputs(self, images: Tensor) -> HeadOutputs:
        """Return the logits of `forward` together with the novelty outputs, as tensors."""
        return self.head.get_tensor_head().compute_outputs(self.extractor(images))

    def predict_images(self, images: Iterable[Pixels]) -> HeadOutputs:
        """Return NumPy outputs for uint8 `images`, computed in the same way as in training and evaluation."""
        features = np.stack(list(self.extractor.extract_features(images)))
        return self.head.get_array_head().compute_outputs(features)
