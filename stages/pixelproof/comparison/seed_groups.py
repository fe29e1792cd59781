"""Group the results that differ only by their seed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelproof.comparison.paired_predictions import ClassNames
from pixelproof.comparison.results import Result
from pixelproof.comparison.significance import Correct


@dataclass(frozen=True)
class SeedGroup:
    """One or more results that differ only by their seed."""

    results: list[Result]

    @property
    def representative(self) -> Result:
        """The first result. All results have its settings, inputs, test images and labels."""
        return self.results[0]

    @property
    def run_names(self) -> list[str]:
        """The distinct run names, in the order of `results`."""
        return list(dict.fromkeys(result.run_name for result in self.results))

    @property
    def seeds(self) -> set[int]:
        """The distinct seeds."""
        return {result.seed for result in self.results}

    @property
    def is_stale(self) -> bool:
        """Whether any result depends on a stale stage, which is one that no longer matches its entry in dvc.lock."""
        return any(result.stale_stages for result in self.results)

    @cached_property
    def predicted_classes(self) -> ClassNames:
        """The predictions, with shape (seed_count, image_count). Of results with the same seed, the last is used."""
        predictions_by_seed = {result.seed: result.predictions.predicted for result in self.results}
        return np.array(list(predictions_by_seed.values()), object)

    @property
    def correct(self) -> Correct:
        """Whether each prediction equals the label, with shape (seed_count, image_count)."""
        return np.equal(self.predicted_classes, np.array(self.representative.predictions.actual, object))


def build_seed_groups(results: list[Result]) -> list[SeedGroup]:
    """Partition `results` into groups that differ only by seed. Each stale result is a separate group."""
    groups: list[SeedGroup] = []
    for result in results:
        group = next((group for group in groups if _can_pool(group.representative, result)), None)
        if group:
            group.results.append(result)
        else:
            groups.append(SeedGroup([result]))
    return groups


def format_mean_accuracy(correct: Correct) -> str:
    """Return the mean of `correct`, of shape (seed_count, image_count), with the standard deviation over the seeds."""
    accuracies = correct.mean(1)
    if len(accuracies) == 1:
        return f"{accuracies.mean():.2%}"
    return f"{accuracies.mean():.2%} (SD {100 * accuracies.std(ddof=1):.2f}, {len(accuracies)} seeds)"


def _can_pool(first: Result, second: Result) -> bool:
    """Return whether both results are current and differ only by seed.

    The test images are compared too, because the inputs of training do not include their order and labels.
    """
    return (
        not first.stale_stages
        and not second.stale_stages
        and first.settings == second.settings
        and first.inputs == second.inputs
        and first.predictions.images == second.predictions.images
        and first.predictions.actual == second.predictions.actual
        and _get_fingerprints(first) == _get_fingerprints(second)
    )


def _get_fingerprints(result: Result) -> list[str] | None:
    return result.test_images.fingerprints if result.test_images else None
