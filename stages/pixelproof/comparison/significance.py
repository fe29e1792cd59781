"""Confidence intervals for an accuracy, and the test of whether two accuracies differ by more than noise.

Related test images, such as copies, the frames of a burst or one patient's scans, are not independent. The functions
therefore take `group_ids`, nonnegative integers of shape (image_count,), and treat the groups as the independent
observations. An array of type `Correct` has, for each prediction, whether it equals the label.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pixelproof.formats.dataset import Indices

SIGNIFICANCE_LEVEL = 0.05
Z = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)  # about 1.96
BISECTION_STEP_COUNT = 30  # This gives the p-value to within 2**-30.
MIN_DEGREES_OF_FREEDOM = 0.1  # At this value the interval already spans every possible difference.

Correct = NDArray[np.bool_]
Float64Array = NDArray[np.float64]


@dataclass(frozen=True)
class Difference:
    """A difference of accuracies, from -1 to 1.

    `low` and `high` bound the confidence interval of `value`, which excludes 0 exactly when `is_significant` is true.
    """

    value: float
    low: float
    high: float
    p_value: float

    @property
    def is_significant(self) -> bool:
        """Whether the p-value is below SIGNIFICANCE_LEVEL."""
        return self.p_value < SIGNIFICANCE_LEVEL

    def format_p_value(self) -> str:
        """Return two significant digits, and never round a significant p-value up to the significance level."""
        if self.p_value < 0.001:
            return "<0.001"
        return f"{min(self.p_value, 0.049) if self.is_significant else self.p_value:.2g}"

    def format_interval(self) -> str:
        """Return the interval in percentage points, with enough decimals that no bound is rounded to zero."""
        bounds = [100 * self.low, 100 * self.high]
        decimals = max([2, *(-math.floor(math.log10(abs(bound))) for bound in bounds if bound)])
        return " to ".join(f"{bound:+.{decimals}f}" for bound in bounds)


def compute_effective_group_count(group_ids: Indices) -> float:
    """Return Kish's effective sample size if each group's images are perfectly correlated.

    It ranges from 1 to the number of groups, which it equals if all groups have the same size.
    """
    sizes = np.bincount(group_ids)
    return len(group_ids) ** 2 / int(sizes @ sizes)


def compute_accuracy_interval(correct: Correct, group_ids: Indices) -> tuple[float, float]:
    """Return Wilson's 95% interval for the mean of `correct`, at the effective sample size of Korn and Graubard.

    `correct` has shape (image_count,). Both bounds are from 0 to 1.
    """
    accuracy = float(correct.mean())
    effective_group_count = compute_effective_group_count(group_ids)
    sample_size = effective_group_count
    if effective_group_count > 1:
        if variance := _compute_mean_variance(correct - accuracy, group_ids):
            # Few groups can hide their correlation by chance, so two perfectly correlated groups are added.
            estimated_size = 1 / (variance / (accuracy * (1 - accuracy)) + 2 / effective_group_count**2)
            sample_size = min(max(effective_group_count, estimated_size), len(correct))
        group_count = len(np.unique(group_ids))
        if group_count > effective_group_count:  # Unequal sizes reduce the degrees of freedom.
            sample_size *= (_compute_t_quantile(group_count - 1) / _compute_t_quantile(effective_group_count - 1)) ** 2
    center = (accuracy * sample_size + Z**2 / 2) / (sample_size + Z**2)
    margin = Z * math.sqrt(accuracy * (1 - accuracy) * sample_size + Z**2 / 4) / (sample_size + Z**2)
    return max(0, center - margin), min(1, center + margin)


def format_accuracy(correct: Correct, group_ids: Indices) -> str:
    """Return the accuracy, the image count and the interval as text. `correct` has shape (image_count,)."""
    low, high = compute_accuracy_interval(correct, group_ids)
    group_count = len(np.unique(group_ids))
    groups = f" in {group_count:,} independent group(s)" if group_count < len(correct) else ""
    return f"{correct.mean():.2%} of {len(correct):,} images{groups} (95% interval {100 * low:.1f} to {high:.1%})"


def compare_accuracies(before: Correct, after: Correct, group_ids: Indices) -> Difference:
    """Test the mean accuracy of `after` minus that of `before` with a paired t statistic, which gives the interval.

    `before` and `after` have shape (seed_count, image_count). The variance has a term for the choice of test groups,
    and a term for the training seed of each side that has several seeds. A side with one seed is a fixed model: the
    result does not cover its seed noise.
    """
    image_differences = after.mean(0) - before.mean(0)
    value = float(image_differences.mean())
    effective_group_count = compute_effective_group_count(group_ids)
    if effective_group_count == 1:
        return Difference(value, -1, 1, 1)  # One group gives no variance estimate: any difference is possible.

    multi_seed_sides = [side for side in (before, after) if len(side) > 1]
    seed_variances = np.array([side.mean(1).var(ddof=1) / len(side) for side in multi_seed_sides])
    seed_variance = float(seed_variances.sum())
    group_variance = _compute_mean_variance(image_differences - value, group_ids)
    # The interaction of seeds and groups is part of both variances, and must count once.
    interaction_variance = sum(_compute_interaction_variance(side, group_ids) for side in multi_seed_sides)
    group_variance -= min(interaction_variance, seed_variance, group_variance)
    group_variance += _compute_prior_variance(image_differences, group_ids)
    # Each term is a variance and its degrees of freedom.
    terms = [(group_variance, effective_group_count - 1)]
    if seed_variance:
        seed_degrees = np.array([len(side) - 1 for side in multi_seed_sides])
        welch_degrees = seed_variance**2 / (seed_variances**2 / seed_degrees).sum()
        terms.append((seed_variance, welch_degrees))

    def compute_margin(level: float) -> float:
        """Return the interval's half-width at significance `level`. Each term has its own t quantile (Banerjee)."""
        return math.sqrt(sum(variance * _compute_t_quantile(degrees, level) ** 2 for variance, degrees in terms))

    margin = compute_margin(SIGNIFICANCE_LEVEL)
    # The p-value is the level at which the interval reaches 0. Bisection on one side of the significance level keeps
    # it consistent with the interval under any rounding.
    low_level, high_level = (0.0, SIGNIFICANCE_LEVEL) if abs(value) > margin else (SIGNIFICANCE_LEVEL, 1.0)
    for _ in range(BISECTION_STEP_COUNT):
        level = (low_level + high_level) / 2
        if abs(value) > compute_margin(level):
            high_level = level
        else:
            low_level = level
    return Difference(value, max(-1, value - margin), min(1, value + margin), (low_level + high_level) / 2)


def _compute_t_quantile(degrees_of_freedom: float, level: float = SIGNIFICANCE_LEVEL) -> float:
    """Return the two-sided critical value of Student's t distribution at significance `level`."""
    from scipy.special import stdtrit

    return float(stdtrit(max(degrees_of_freedom, MIN_DEGREES_OF_FREEDOM), 1 - level / 2))


def _compute_mean_variance(residuals: Float64Array, group_ids: Indices) -> float:
    """Return the cluster-robust variance (CR2) of a mean over images, given each image's residual from that mean."""
    image_count = len(group_ids)
    leverages = np.bincount(group_ids) / image_count
    return float((np.bincount(group_ids, residuals) ** 2 / (1 - leverages)).sum()) / image_count**2


def _compute_interaction_variance(correct: Correct, group_ids: Indices) -> float:
    """Return the variance of the mean of `correct` that is due to how each seed performs on each group."""
    seed_count = len(correct)
    residuals = correct - correct.mean(0) - correct.mean(1, keepdims=True) + correct.mean()
    return sum(_compute_mean_variance(row, group_ids) for row in residuals) / (seed_count - 1) / seed_count


def _compute_prior_variance(image_differences: Float64Array, group_ids: Indices) -> float:
    """Return the variance of two added groups, one in favor of each side, as in Bonett and Price's interval.

    Without them, a few disagreements in one direction would be significant, and none would give an interval of width 0.
    An added group has the typical size, and the typical difference of the groups on which the sides disagree.
    """
    group_sums = np.abs(np.bincount(group_ids, image_differences))
    is_discordant = group_sums > 1e-9
    mean_difference = 1.0
    if is_discordant.any():
        mean_difference = float(group_sums.sum() / np.bincount(group_ids)[is_discordant].sum())
    return 2 * (mean_difference / compute_effective_group_count(group_ids)) ** 2
