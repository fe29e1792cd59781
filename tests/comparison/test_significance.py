"""Intervals and verdicts, against SciPy and by simulation."""

import numpy as np
import pytest
from scipy import stats

from pixelproof.comparison.significance import Difference, compare_accuracies, compute_accuracy_interval
from significance import TEST_SETS, simulate_comparisons


def build_pair(image_count, gained_count, lost_count):
    before = np.ones((1, image_count), bool)
    after = before.copy()
    before[0, :gained_count] = False
    after[0, gained_count : gained_count + lost_count] = False
    return before, after, np.arange(image_count)


@pytest.mark.parametrize("correct_count, image_count", [(0, 5), (5, 5), (9825, 10_000), (41, 100)])
@pytest.mark.parametrize("copy_count", [1, 10])
def test_accuracy_interval_is_wilsons_for_the_distinct_images(correct_count, image_count, copy_count):
    group_ids = np.arange(image_count).repeat(copy_count)
    expected = stats.binomtest(correct_count, image_count).proportion_ci(method="wilson")
    assert compute_accuracy_interval(group_ids < correct_count, group_ids) == pytest.approx(expected)


@pytest.mark.parametrize("gained_count, lost_count", [(5, 0), (6, 0), (8, 1), (9, 2), (30, 16), (120, 90)])
def test_p_value_of_two_models_is_close_to_mcnemars(gained_count, lost_count):
    expected = stats.binomtest(gained_count, gained_count + lost_count).pvalue
    assert compare_accuracies(*build_pair(1000, gained_count, lost_count)).p_value == pytest.approx(expected, rel=0.25)


def test_comparison_matches_welchs_test_where_seeds_dominate():
    generator = np.random.default_rng(0)
    before = generator.random((4, 200_000)) < generator.normal(0.6, 0.03, (4, 1))
    after = generator.random((6, 200_000)) < generator.normal(0.65, 0.03, (6, 1))
    expected = stats.ttest_ind(after.mean(1), before.mean(1), equal_var=False)
    actual = compare_accuracies(before, after, np.arange(200_000))
    assert actual.p_value == pytest.approx(expected.pvalue, rel=0.02)
    assert (actual.low, actual.high) == pytest.approx(expected.confidence_interval(), abs=2e-4)


def test_comparison_matches_the_paired_t_test_of_many_equal_groups():
    generator = np.random.default_rng(0)
    before, after = generator.random((2, 1, 300, 8)) < generator.beta(3, 1, (2, 1, 300, 1))
    expected = stats.ttest_rel(after[0].mean(1), before[0].mean(1)).confidence_interval()
    actual = compare_accuracies(before.reshape(1, -1), after.reshape(1, -1), np.arange(300).repeat(8))
    assert (actual.low, actual.high) == pytest.approx(expected, abs=2e-4)


def test_verdict_interval_and_p_value_agree_and_ignore_copies():
    generator = np.random.default_rng(0)
    significant_count = 0
    for _ in range(400):
        image_count = generator.integers(1, 120)
        group_ids = generator.integers(generator.integers(1, 200), size=image_count)
        before, after = (
            generator.random((generator.integers(1, 4), image_count)) < generator.uniform(0.4, 1) for _ in range(2)
        )
        difference = compare_accuracies(before, after, group_ids)
        low, high = map(float, difference.format_interval().split(" to "))
        assert difference.low <= difference.value <= difference.high
        assert difference.is_significant == (not low <= 0 <= high)
        assert difference.is_significant == (float(difference.format_p_value().lstrip("<")) < 0.05)
        significant_count += difference.is_significant

        copied = compare_accuracies(before.repeat(7, 1), after.repeat(7, 1), group_ids.repeat(7))
        assert (copied.low, copied.high, copied.p_value) == pytest.approx(
            (difference.low, difference.high, difference.p_value), abs=1e-6
        )
    assert 50 < significant_count < 350


def test_formatting_does_not_round_across_the_significance_level():
    difference = Difference(0.01, 0.00003, 0.01997, 0.0498)
    assert (difference.format_interval(), difference.format_p_value()) == ("+0.003 to +1.997", "0.049")


@pytest.mark.parametrize(
    "test_set, seed_counts, seed_std",
    [
        ("1,000 independent images", (1, 1), 0),
        ("1,000 independent images", (3, 3), 0.2),
        ("1,000 independent images", (1, 2), 0.2),
        ("60 groups of 10 copies", (1, 1), 0),
        ("20 groups of 25 images", (1, 1), 0),
        ("80 groups of 1 to 40 images", (1, 1), 0),
        ("80 groups of 1 to 40 images", (3, 3), 0.1),
    ],
)
def test_simulated_error_rates_are_nominal(test_set, seed_counts, seed_std):
    null_rates = simulate_comparisons(*TEST_SETS[test_set], seed_counts, seed_std, 0, trial_count=800)
    assert 0.002 < 1 - null_rates.difference_covered < 0.065
    assert seed_counts[0] > 1 or null_rates.accuracy_covered > 0.92
    gain_rates = simulate_comparisons(*TEST_SETS[test_set], seed_counts, seed_std, 1.2, trial_count=400)
    assert gain_rates.difference_covered > 0.9
    assert gain_rates.significant > 0.6
