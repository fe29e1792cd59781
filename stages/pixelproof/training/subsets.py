"""Select the images that a run uses for training, for validation and for monitoring the test accuracy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pixelproof.errors import InputError
from pixelproof.formats.dataset import Dataset, Indices, Split
from pixelproof.splitting.holdout import compute_validation_mask
from pixelproof.training.settings import Run


@dataclass(frozen=True)
class Subset:
    """A selection of row indices of a split. The images are not copied."""

    split: Split
    rows: Indices

    @classmethod
    def from_split(cls, split: Split) -> Self:
        """Return the subset that has all rows of `split`."""
        return cls(split, np.arange(len(split.labels)))

    @property
    def labels(self) -> Indices:
        """The class indices of the selected rows."""
        return self.split.labels[self.rows]


@dataclass(frozen=True)
class Subsets:
    """The data of one run. Predictions for `monitored_test` are only logged, and never affect the weights."""

    train: Subset
    validation: Subset | None
    monitored_test: Subset | None
    class_count: int


def choose_subsets(dataset: Dataset, run: Run) -> Subsets:
    """Return the run's subsets.

    Validation uses the data set's own split. Without one, the fraction `run.validation` of the training split is held
    out. `monitored_test` is a sample of the test split, and is None unless `run.log.test_every` is set.
    """
    train_split = dataset.splits["train"]
    train = Subset.from_split(train_split)
    validation = None
    if "validation" in dataset.splits:
        validation = Subset.from_split(dataset.splits["validation"])
    elif run.validation:
        validation_mask = compute_validation_mask(train_split, run.validation)
        if not validation_mask.any():
            raise InputError(
                f"{run.dataset} has only one training image per class, so none can be held out for validation. "
                "Add images."
            )
        train = Subset(train_split, np.flatnonzero(~validation_mask))
        validation = Subset(train_split, np.flatnonzero(validation_mask))
    monitored_test = None
    if run.log.test_every:
        test_split = dataset.splits["test"]
        monitored_test = Subset(test_split, test_split.sample_rows(run.log.test_images))
    return Subsets(train, validation, monitored_test, len(dataset.metadata.classes))
