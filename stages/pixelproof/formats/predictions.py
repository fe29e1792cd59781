"""A run's predictions on its test split, and their CSV file. Later stages and commands read it and run no network."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pixelproof.core.files import unescape_cell, write_csv
from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Floats

COLUMN_NAMES = ["image", "actual", "predicted", "confidence"]
CONFIDENCE_DECIMALS = 4


# The softmax functions use NumPy, because importing `scipy.special` would add 0.3 s to the start of several stages.
def compute_log_probabilities(logits: Floats) -> NDArray[np.float64]:
    """Return the log-softmax of `logits`, which has the shape (image_count, class_count)."""
    shifted_logits = logits.astype(np.float64) - logits.max(1, keepdims=True)
    return shifted_logits - np.log(np.exp(shifted_logits).sum(1, keepdims=True))


def compute_probabilities(logits: Floats) -> NDArray[np.float64]:
    """Return the softmax of `logits`, which has the shape (image_count, class_count)."""
    exponentials = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True))
    return exponentials / exponentials.sum(1, keepdims=True)


@dataclass(frozen=True)
class Predictions:
    """A table with one row per test image.

    Attributes:
        images: The image names.
        actual: The true class names.
        predicted: The predicted class names.
        confidence: The softmax probability of the predicted class, from 0 to 1.
    """

    images: list[str]
    actual: list[str]
    predicted: list[str]
    confidence: list[float]

    @classmethod
    def from_logits(cls, logits: Floats, images: list[str], labels: list[int], classes: list[str]) -> "Predictions":
        """Create predictions from `logits` of shape (image_count, class_count). `labels` are indices into `classes`."""
        return cls(
            images=images,
            actual=[classes[label] for label in labels],
            predicted=[classes[label] for label in logits.argmax(1)],
            confidence=compute_probabilities(logits).max(1).round(CONFIDENCE_DECIMALS).tolist(),
        )

    @classmethod
    def parse(cls, content: bytes, file_name: str) -> "Predictions":
        """Parse the content of a predictions file. Raise InputError with `file_name` if it is corrupt."""
        try:
            _header, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
            columns = [[unescape_cell(cell) for cell in column] for column in zip(*rows, strict=True)]
            images, actual, predicted, confidence = columns
            return cls(images, actual, predicted, [float(cell) for cell in confidence])
        except (ValueError, csv.Error):
            raise InputError(f"{file_name} is corrupt. Rebuild it with `dvc repro`.") from None

    @classmethod
    def load(cls, path: Path) -> "Predictions":
        """Read the predictions file at `path`."""
        return cls.parse(path.read_bytes(), str(path))

    @property
    def correct(self) -> NDArray[np.bool_]:
        """For each image, whether the predicted class is the true class."""
        return np.array([actual == predicted for actual, predicted in zip(self.actual, self.predicted, strict=True)])

    def find_mistakes(self) -> list[int]:
        """Return the indices of the misclassified images, in order of decreasing confidence."""
        return sorted(np.flatnonzero(~self.correct).tolist(), key=lambda index: -self.confidence[index])

    def save(self, path: Path, indices: list[int] | None = None) -> None:
        """Write the rows at `indices`, or all rows, to the CSV file at `path`."""
        rows = list(zip(self.images, self.actual, self.predicted, self.confidence, strict=True))
        if indices is not None:
            rows = [rows[index] for index in indices]
        write_csv(path, COLUMN_NAMES, rows)
