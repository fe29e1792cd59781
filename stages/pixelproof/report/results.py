"""Load the saved results that the report shows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pixelproof.core import paths
from pixelproof.core.files import read_json
from pixelproof.formats.model import ModelMetadata
from pixelproof.formats.predictions import Predictions
from pixelproof.formats.result_digests import check_result_digests

# The JSON object that the samples stage writes, with the audit stage's preview added under the key "audit".
DatasetPreview = dict[str, Any]
# The coefficients "w" and "b" that each method of the fit_curve stage found.
CoefficientsByMethod = dict[str, dict[str, float]]
# A function such as `Stage.input`, which receives a path relative to the project and returns the path to read.
InputResolver = Callable[[Path], Path]


class Confusion(NamedTuple):
    """A cell of the confusion matrix that is not on the diagonal."""

    actual: str
    predicted: str
    image_count: int


@dataclass(frozen=True)
class RunResult:
    """The results of one run. Accuracies range from 0 to 1, and tiles are results of `Tile.build_preview`."""

    name: str
    metadata: ModelMetadata
    metrics: dict[str, float]
    class_accuracies: dict[str, float]  # A class without test images has no entry.
    predictions: Predictions
    learning_curve: pd.DataFrame
    grid_tiles: list[dict[str, Any]]
    mistake_tiles: list[dict[str, Any]]
    published_accuracy: float | None

    @cached_property
    def confusion_matrix(self) -> pd.DataFrame:
        """The image counts, with a row for each actual class and a column for each predicted class."""
        counts = pd.crosstab(pd.Series(self.predictions.actual), pd.Series(self.predictions.predicted))
        return counts.reindex(index=self.metadata.classes, columns=self.metadata.classes, fill_value=0)

    def list_confusions(self) -> list[Confusion]:
        """Return the nonzero cells outside the diagonal of the confusion matrix, the most frequent first."""
        counts = self.confusion_matrix.stack()
        confusions = [
            Confusion(actual, predicted, image_count)
            for (actual, predicted), image_count in counts[counts > 0].items()
            if actual != predicted
        ]
        return sorted(confusions, key=lambda confusion: -confusion.image_count)


def load_run_result(run_name: str, published_accuracy: float | None, resolve_input: InputResolver) -> RunResult:
    """Read the files that the evaluate and render stages wrote for `run_name`."""
    check_result_digests(run_name, resolve_input)
    preview = read_json(resolve_input(paths.run_preview(run_name)))
    return RunResult(
        name=run_name,
        metadata=ModelMetadata.model_validate(preview["metadata"]),
        metrics=read_json(resolve_input(paths.metrics(run_name))),
        class_accuracies=read_json(resolve_input(paths.per_class(run_name))),
        predictions=Predictions.load(resolve_input(paths.predictions(run_name))),
        learning_curve=pd.read_csv(resolve_input(paths.curve(run_name))),
        grid_tiles=preview["grid_tiles"],
        mistake_tiles=preview["mistake_tiles"],
        published_accuracy=published_accuracy,
    )


def load_dataset_preview(dataset_name: str, resolve_input: InputResolver) -> DatasetPreview:
    """Read the previews that the samples and audit stages wrote for `dataset_name`."""
    preview: DatasetPreview = read_json(resolve_input(paths.dataset_preview(dataset_name)))
    preview["audit"] = read_json(resolve_input(paths.audit_preview(dataset_name)))
    return preview
