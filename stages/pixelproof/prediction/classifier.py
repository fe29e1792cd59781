"""Classify image files, directories and pixel tables with a saved model."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import batched
from typing import TYPE_CHECKING, cast

import numpy as np

from pixelproof.core.project import check_imported_project
from pixelproof.errors import InputError, format_list
from pixelproof.formats.predictions import compute_probabilities
from pixelproof.formats.preprocessing import Pixels
from pixelproof.images.decoding import ImageDecodeError
from pixelproof.prediction.inputs import Input, NamedImage, read_inputs
from pixelproof.prediction.model_lookup import find_model_file
from pixelproof.runtime.inference import compute_logits
from pixelproof.scoring.loading import create_scoring_mode, load_network

if TYPE_CHECKING:
    from pixelproof.probe.network import Probe

MAX_VALUES_PER_BATCH = 3_000_000  # This limits batch_size * channels * height * width.


@dataclass(frozen=True)
class Prediction:
    """The result for one image.

    Attributes:
        path: The image's path, or a generated name if the input was not a file.
        label: The most probable class.
        confidence: The softmax probability of `label`, from 0 to 1. Only a probe's confidence is calibrated.
        top: The most probable classes with their confidences, in descending order.
        pixels: The preprocessed image, as uint8 of shape (channels, height, width).
        familiar: Whether the image resembles the training images. It is None unless the model is a probe.
        distance: The mean cosine distance to the nearest training images, from 0 to 2. It is None unless the model is
            a probe.
    """

    path: str
    label: str
    confidence: float
    top: list[tuple[str, float]]
    pixels: Pixels = field(repr=False, compare=False)
    familiar: bool | None = None
    distance: float | None = None


class Classifier:
    """A saved model with its preprocessing.

    `model` is the path of a model file or of its directory, or the name of a run in the project that contains the
    working directory. After a prediction, `skipped` holds a line for each unreadable file, with its name and the cause.
    """

    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.path = find_model_file(os.fspath(model))
        check_imported_project()
        self.network, self.metadata = load_network(self.path)
        self._exact_mode = create_scoring_mode(self.metadata)
        self.skipped: list[str] = []

    def predict(
        self, *inputs: Input, top: int = 3, as_is: bool = False, skip_unreadable: bool = False
    ) -> list[Prediction]:
        """Return a prediction for each image in `inputs`.

        Args:
            inputs: Paths, PIL images, arrays, bytes, binary files and lists of those.
            top: The number of classes in each `Prediction.top`.
            as_is: If true, a photo is not converted to MNIST's format, even for a model that was trained on MNIST.
            skip_unreadable: If true, unreadable files are listed in `skipped` instead of raising InputError.
        """
        return list(self.stream(*inputs, top=top, as_is=as_is, skip_unreadable=skip_unreadable))

    def stream(
        self, *inputs: Input, top: int = 3, as_is: bool = False, skip_unreadable: bool = False
    ) -> Iterator[Prediction]:
        """Yield the predictions that `predict` returns, with only one batch of images in memory.

        One InputError that lists all unreadable files is raised at the end of the iteration.
        """
        return self.classify_images(read_inputs(inputs, self.metadata.preparation, as_is=as_is), top, skip_unreadable)

    def classify_images(self, images: Iterator[NamedImage], top: int, skip_unreadable: bool) -> Iterator[Prediction]:
        """Yield a prediction for each of `images`, which are already decoded and resized to the model's input shape.

        Unless `skip_unreadable` is true, prediction stops at the first batch with an unreadable file. The remaining
        images are still consumed, so that the InputError lists every unreadable file.
        """
        self.skipped = []
        batch_size = max(1, MAX_VALUES_PER_BATCH // math.prod(self.metadata.preparation.shape))
        for batch in batched(images, batch_size):
            readable_images = []
            for name, pixels_or_error in batch:
                if isinstance(pixels_or_error, ImageDecodeError):
                    self.skipped.append(f"{name}: {pixels_or_error}")
                else:
                    readable_images.append((name, pixels_or_error))
            if readable_images and (skip_unreadable or not self.skipped):
                yield from self._predict_batch(readable_images, top)
        if self.skipped and not skip_unreadable:
            raise InputError(
                f"{len(self.skipped)} file(s) are missing or unreadable:{format_list(self.skipped)}\n"
                "Fix or remove them, or skip them with --skip-unreadable (`skip_unreadable=True` in Python)."
            )

    def _predict_batch(self, named_images: list[tuple[str, Pixels]], top: int) -> Iterator[Prediction]:
        images = np.stack([pixels for _, pixels in named_images])
        if self.metadata.is_probe:
            outputs = cast("Probe", self.network).predict_images(images)
            logits = outputs.logits
            is_familiar = outputs.is_familiar.tolist()
            distances = outputs.distances.tolist()
        else:
            logits = compute_logits(self.network, self.metadata.preparation.normalize(images), self._exact_mode)
            is_familiar = [None] * len(images)
            distances = [None] * len(images)
        probabilities = compute_probabilities(logits)
        top_indices = np.argsort(-probabilities, axis=1, kind="stable")[:, : max(1, top)].tolist()
        for row, (name, pixels) in enumerate(named_images):
            top_classes = [(self.metadata.classes[index], probabilities.item(row, index)) for index in top_indices[row]]
            label, confidence = top_classes[0]
            yield Prediction(name, label, confidence, top_classes, pixels, is_familiar[row], distances[row])
