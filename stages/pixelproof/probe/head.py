"""Compute a probe's logits and novelty scores from features.

This is the only implementation. It runs on NumPy arrays, without importing torch, and on tensors for ONNX export.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from pixelproof.features.array_operations import ArrayOrTensor, convert_to_accumulation_dtype, convert_to_float32
from pixelproof.features.neighbors import find_nearest
from pixelproof.formats.tensor_file import Arrays

KEY_PREFIX = "head."


class HeadOutputs(NamedTuple):
    """A probe's outputs for a batch of images."""

    logits: ArrayOrTensor  # (image_count, class_count)
    distances: ArrayOrTensor  # (image_count,), from 0 to 2
    is_familiar: ArrayOrTensor  # (image_count,), boolean


@dataclass(frozen=True)
class Head:
    """Everything that a probe learns. The field names, after `KEY_PREFIX`, are keys of the model file.

    Attributes:
        mean: The mean of the training features, of shape (feature_count,).
        spread: Their standard deviation, of shape (feature_count,).
        weight: The calibrated weights for standardized features, of shape (class_count, feature_count).
        bias: The calibrated biases, of shape (class_count,).
        memory: The reference features of training images, as float16 unit vectors, one in each row.
        limit: The novelty threshold, a scalar. It is the maximum distance of a familiar image.
        neighbor_count: The number of nearest references over which a distance is averaged.
    """

    mean: ArrayOrTensor
    spread: ArrayOrTensor
    weight: ArrayOrTensor
    bias: ArrayOrTensor
    memory: ArrayOrTensor
    limit: ArrayOrTensor
    neighbor_count: int

    @classmethod
    def from_weights(cls, weights: Mapping[str, ArrayOrTensor], prefix: str = KEY_PREFIX) -> Self:
        """Create a head from the entries of `weights` whose keys are `prefix` followed by a field name."""
        values = {field.name: weights[prefix + field.name] for field in fields(cls)}
        values["neighbor_count"] = int(values["neighbor_count"])
        return cls(**values)

    def to_arrays(self) -> Arrays:
        """Return each field as an array, by its name."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    def compute_logits(self, features: ArrayOrTensor) -> ArrayOrTensor:
        """Map `features` of shape (image_count, feature_count) to float32 logits (image_count, class_count)."""
        standardized_features = convert_to_accumulation_dtype((features - self.mean) / self.spread)
        return convert_to_float32(standardized_features @ self.weight.T + self.bias)

    def compute_distances(self, features: ArrayOrTensor) -> ArrayOrTensor:
        """Return the mean cosine distance from each row of `features` to its `neighbor_count` nearest references."""
        return find_nearest(features, convert_to_float32(self.memory), self.neighbor_count).distances

    def compute_outputs(self, features: ArrayOrTensor) -> HeadOutputs:
        """Return the logits, the distances and the familiarity for `features` of shape (image_count, feature_count)."""
        distances = self.compute_distances(features)
        return HeadOutputs(self.compute_logits(features), distances, distances <= self.limit)
