"""Build the tables that both reports show. Every cell is a formatted string."""

import pandas as pd

from pixelproof.comparison.significance import compare_accuracies, compute_accuracy_interval
from pixelproof.report.leaderboard import Leaderboard
from pixelproof.report.results import CoefficientsByMethod, RunResult

MISSING_VALUE = "–"
SI_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def build_leaderboard_table(leaderboard: Leaderboard) -> pd.DataFrame:
    """Return a table with a row for each run. A column in which no run has a value is omitted."""
    table = pd.DataFrame([_build_leaderboard_row(run, leaderboard) for run in leaderboard.runs])
    return table.loc[:, (table != MISSING_VALUE).any()]


def build_class_accuracy_table(leaderboard: Leaderboard) -> pd.DataFrame:
    """Return a table with a row for each class, which has its number of test images and each run's accuracy."""
    class_names = leaderboard.dataset_preview["classes"]
    test_counts = leaderboard.dataset_preview["counts"]["test"]
    columns = {"Class": class_names, "Test images": [f"{count:,}" for count in test_counts]}
    for run in leaderboard.runs:
        columns[run.name] = [_format_percent(run.class_accuracies.get(name), decimals=1) for name in class_names]
    return pd.DataFrame(columns)


def build_curve_fit_table(fits: CoefficientsByMethod) -> pd.DataFrame:
    """Return a table with the coefficients that each method found."""
    rows = [(method, f"{fit['w']:.8f}", f"{fit['b']:.8f}") for method, fit in fits.items()]
    return pd.DataFrame(rows, columns=["Method", "w", "b"])


def _build_leaderboard_row(run: RunResult, leaderboard: Leaderboard) -> dict[str, str]:
    low, high = compute_accuracy_interval(run.predictions.correct, leaderboard.group_ids)
    training_flops = run.metadata.training_flops  # A probe stores 0, because its operations are not counted.
    return {
        "Run": run.name,
        "Accuracy": _format_percent(run.metrics["accuracy"]),
        "95% interval": f"{100 * low:.2f}–{high:.2%}",
        "Against the best": _format_comparison_with_best(run, leaderboard),
        "Without duplicates": _format_percent(run.metrics.get("accuracy_without_duplicates")),
        "With views": _format_percent(run.metrics.get("accuracy_with_views")),
        "Published": _format_percent(run.published_accuracy),
        "Loss": f"{run.metrics['loss']:.4f}",
        "Macro F1": f"{run.metrics['macro_f1']:.4f}",
        "Parameters": f"{run.metadata.parameters:,}",
        "Training FLOPs": _format_with_si_prefix(training_flops) if training_flops else MISSING_VALUE,
    }


def _format_comparison_with_best(run: RunResult, leaderboard: Leaderboard) -> str:
    """Return the result and the p-value of the paired test of `run` against the leaderboard's first run."""
    best_run = leaderboard.runs[0]
    if run is best_run:
        return "best" if len(leaderboard.runs) > 1 else MISSING_VALUE
    # `[None]` adds the seed axis: each run is one seed.
    difference = compare_accuracies(
        best_run.predictions.correct[None], run.predictions.correct[None], leaderboard.group_ids
    )
    verdict = "worse" if difference.is_significant else "tie"
    p_value = difference.format_p_value()
    if p_value.startswith("<"):
        return f"{verdict}, p < {p_value.removeprefix('<')}"
    return f"{verdict}, p = {p_value}"


def _format_percent(fraction: float | None, decimals: int = 2) -> str:
    return MISSING_VALUE if fraction is None else f"{fraction:.{decimals}%}"


def _format_with_si_prefix(number: int) -> str:
    """Return `number` with three significant digits and an SI prefix, such as "1.51 T"."""
    rounded = float(f"{number:.3g}")
    digit_count = len(f"{rounded:.0f}")
    exponent = min((digit_count - 1) // 3, len(SI_PREFIXES) - 1)
    return f"{rounded / 1000**exponent:.3g} {SI_PREFIXES[exponent]}".rstrip()
