"""Measure by simulation the false-positive rate of `compare` and the coverage of the 95% intervals."""

import argparse
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pixelproof.comparison.significance import compare_accuracies, compute_accuracy_interval

TRIAL_COUNT = 2000
RECIPE_STD = 0.3  # This is the standard deviation of the interaction of a recipe and an image.
INTERACTION_STD = 0.4  # This is the standard deviation of the interaction of a seed and an image.
# Each entry holds the group sizes, and the correlation of the images within a group.
TEST_SETS = {
    "150 independent images": ([1] * 150, 0),
    "1,000 independent images": ([1] * 1000, 0),
    "60 groups of 10 copies": ([10] * 60, 1),
    "20 groups of 25 images": ([25] * 20, 0.6),
    "80 groups of 1 to 40 images": ([1] * 40 + [3] * 20 + [10] * 15 + [40] * 5, 0.6),
    "80 groups of 1 to 40 copies": ([1] * 40 + [3] * 20 + [10] * 15 + [40] * 5, 1),
    "5 groups of 40 images": ([40] * 5, 0.6),
    "100 copies and 50 independent images": ([100] + [1] * 50, 1),
}
# Each entry holds the seed counts of the two sides, and the standard deviation of a seed's effect.
SEED_DESIGNS = [((1, 1), 0), ((1, 2), 0.2), ((1, 5), 0.1), ((2, 2), 0.2), ((3, 3), 0), ((3, 3), 0.2)]


class Rates(NamedTuple):
    """The fractions of trials with a significant difference, and in which each interval covers the true value."""

    significant: float
    difference_covered: float
    accuracy_covered: float  # This is for the first side's first seed, so it is valid only if that side has one seed.


def simulate_comparisons(group_sizes, correlation, seed_counts, seed_std, gain, trial_count=TRIAL_COUNT):
    """Return the `Rates` over trials in which an image is correct if a sum of normal effects is positive.

    The second side's sum is higher by `gain`. A side with one seed is a fixed model, and has no seed effect.
    """
    generator = np.random.default_rng(0)
    group_ids = np.arange(len(group_sizes)).repeat(group_sizes)

    def sample_effects(row_count):
        group_effects = generator.normal(size=(row_count, len(group_sizes)))[:, group_ids]
        image_effects = generator.normal(size=(row_count, len(group_ids)))
        return np.sqrt(correlation) * group_effects + np.sqrt(1 - correlation) * image_effects

    outcomes = []
    for _ in range(trial_count):
        shared_effects = sample_effects(1)
        sides = []
        true_accuracies = []
        for seed_count, mean in zip(seed_counts, (1, 1 + gain), strict=True):
            side_std = seed_std if seed_count > 1 else 0
            effects = shared_effects + RECIPE_STD * sample_effects(1) + INTERACTION_STD * sample_effects(seed_count)
            sides.append(mean + effects + generator.normal(0, side_std, (seed_count, 1)) > 0)
            true_accuracies.append(NormalDist().cdf(mean / np.linalg.norm([1, RECIPE_STD, INTERACTION_STD, side_std])))
        difference = compare_accuracies(*sides, group_ids)
        low, high = compute_accuracy_interval(sides[0][0], group_ids)
        is_covered = difference.low <= true_accuracies[1] - true_accuracies[0] <= difference.high
        outcomes.append([difference.is_significant, is_covered, low <= true_accuracies[0] <= high])
    return Rates(*np.mean(outcomes, 0))


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Test set | False positives | Coverage of a difference | Coverage of an accuracy |\n|---|--:|--:|--:|")
    for name, test_set in TEST_SETS.items():
        false_positive_rates = []
        coverages = []
        for seed_counts, seed_std in SEED_DESIGNS:
            null_rates = simulate_comparisons(*test_set, seed_counts, seed_std, 0)
            # With one seed on one side only, equal means are not equal accuracies, so the true difference is tested.
            false_positive_rates.append(1 - null_rates.difference_covered)
            coverages.append(simulate_comparisons(*test_set, seed_counts, seed_std, 0.4).difference_covered)
        accuracy_coverage = simulate_comparisons(*test_set, (1, 1), 0, 0).accuracy_covered
        print(f"| {name} | {max(false_positive_rates):.1%} | {min(coverages):.1%} | {accuracy_coverage:.1%} |")


if __name__ == "__main__":
    main()
