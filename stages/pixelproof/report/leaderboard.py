"""Group the runs by their test set, and rank each group by accuracy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelproof.formats.dataset import Indices
from pixelproof.report.results import DatasetPreview, RunResult


@dataclass(frozen=True)
class Leaderboard:
    """The runs that were evaluated on one test set, in descending order of accuracy.

    `dataset_previews` has an entry for each data set with that test set. They have the same test images, labels,
    classes and image counts, and may differ in their preprocessing.
    """

    name: str
    runs: list[RunResult]
    dataset_previews: dict[str, DatasetPreview]

    @property
    def dataset_name(self) -> str:
        """The name of the first data set, which represents all of them in the report."""
        return next(iter(self.dataset_previews))

    @property
    def dataset_preview(self) -> DatasetPreview:
        """The preview of the first data set."""
        return self.dataset_previews[self.dataset_name]

    @cached_property
    def group_ids(self) -> Indices:
        """For each test image, the index of the first image of its group."""
        return np.array(self.dataset_preview["test_group_ids"])

    @cached_property
    def max_class_error_rate(self) -> float:
        """The highest error rate of any run in any class. It scales the page's bars, so it is never 0."""
        return max(1e-9, 1 - min(min(run.class_accuracies.values()) for run in self.runs))


def build_leaderboards(runs: list[RunResult], dataset_previews: dict[str, DatasetPreview]) -> list[Leaderboard]:
    """Return a leaderboard for each test set. Data sets that only normalize or resize differently share one."""
    names_by_test_set: dict[str, list[str]] = {}
    for name, preview in dataset_previews.items():
        test_set_key = repr([preview["test_set_digest"], preview["classes"], preview["counts"]])
        names_by_test_set.setdefault(test_set_key, []).append(name)

    ranked_runs = sorted(runs, key=lambda run: (-run.metrics["accuracy"], run.name))
    leaderboards = []
    for dataset_names in names_by_test_set.values():
        other_dataset_names = [name for name in dataset_previews if name not in dataset_names]
        leaderboard = Leaderboard(
            name=_choose_leaderboard_name(dataset_names, other_dataset_names),
            runs=[run for run in ranked_runs if run.metadata.recipe["dataset"] in dataset_names],
            dataset_previews={name: dataset_previews[name] for name in dataset_names},
        )
        leaderboards.append(leaderboard)
    return leaderboards


def _choose_leaderboard_name(dataset_names: list[str], other_dataset_names: list[str]) -> str:
    """Return the common leading words of `dataset_names`, such as "mnist" for "mnist_unit" and "mnist_standard".

    If there are none, or if one of `other_dataset_names` also starts with them, return all the names.
    """
    common_words = []
    for words in zip(*(name.split("_") for name in dataset_names), strict=False):
        if len(set(words)) > 1:
            break
        common_words.append(words[0])
    prefix = "_".join(common_words)
    if prefix and not any(name.startswith(prefix) for name in other_dataset_names):
        return prefix
    return ", ".join(dataset_names)
