"""`pixelproof compare`: report what changed between two revisions, and whether the difference is more than noise."""

import textwrap
from collections import Counter
from dataclasses import dataclass

from pixelproof.comparison.results import Result
from pixelproof.comparison.run_pairs import Comparison, pair_runs
from pixelproof.comparison.seed_groups import build_seed_groups
from pixelproof.errors import InputError, suggest_choice
from pixelproof.params import Params
from pixelproof.pipeline.revisions import WORKSPACE, read_results
from pixelproof.report.markdown import escape_text, format_table

COLUMN_NAMES = ["Run", "Before", "After", "Points", "95% interval", "p", "Verdict"]
TEXT_WIDTH = 100


@dataclass(frozen=True)
class _Summary:
    """The command's output, independent of its format. `details` maps a row's title to lines that explain the row."""

    title: str
    rows: list[list[str]]
    details: dict[str, list[str]]
    warnings: list[str]


def run_compare(before: str, after: str, runs: list[str] | None, markdown: bool) -> None:
    """Print a comparison of the results of the revisions `before` and `after`, as Markdown or as plain text.

    `runs` selects one run, or a run of `before` and a run of `after`. By default all runs are compared.
    """
    runs = runs or []
    if len(runs) > 2:
        raise InputError("--runs takes one run, or two to compare with each other.")
    Params()  # This reports an invalid params.yaml more clearly than DVC does.
    before_results = read_results(before)
    after_results = before_results if after == before else read_results(after)
    if not before_results and not after_results:
        raise InputError(
            f"Neither {before} nor {after} has results. Run `dvc repro`, then commit dvc.lock and reports/."
        )
    if runs:
        _check_run_exists(runs[0], before_results, before)
        _check_run_exists(runs[-1], after_results, after)

    warnings = _describe_stale_results(before_results, before, runs)
    if after != before:
        warnings += _describe_stale_results(after_results, after, runs)
    if not before_results:
        warnings.append(f"{before} has no results. To create a baseline, commit dvc.lock and reports/.")
    comparisons = pair_runs(build_seed_groups(before_results), build_seed_groups(after_results), runs)
    summary = _build_summary(f"Test accuracy, {before} → {after}", comparisons, warnings)
    if markdown:
        _print_markdown(summary)
    else:
        _print_text(summary)


def _check_run_exists(run_name: str, results: list[Result], revision: str) -> None:
    available_names = [result.run_name for result in results]
    if run_name not in available_names:
        raise InputError(f"{revision} has no results of {run_name}. {suggest_choice(run_name, available_names)}")


def _describe_stale_results(results: list[Result], revision: str, run_names: list[str]) -> list[str]:
    if revision == WORKSPACE:
        remedy = "Run `pixelproof repro`."
    else:
        remedy = "To use it, check it out, run `pixelproof repro`, and commit dvc.lock with reports/."
    return [
        f"{result.run_name} at {revision} is stale. {remedy} ({'; '.join(result.stale_stages)})"
        for result in results
        if result.stale_stages and (not run_names or result.run_name in run_names)
    ]


def _build_summary(title: str, comparisons: list[Comparison], warnings: list[str]) -> _Summary:
    rows = []
    details = {}
    for row_title, comparison in zip(_build_row_titles(comparisons), comparisons, strict=True):
        rows.append([row_title, *_format_cells(comparison)])
        if lines := _list_details(comparison):
            details[row_title] = lines
    return _Summary(title, rows, details, warnings)


def _build_row_titles(comparisons: list[Comparison]) -> list[str]:
    """Return the name of each comparison. A name that occurs several times, as in a sweep, gets a number."""
    total_counts = Counter(comparison.name for comparison in comparisons)
    running_counts = Counter[str]()
    titles = []
    for comparison in comparisons:
        name = comparison.name
        running_counts[name] += 1
        titles.append(f"{name} ({running_counts[name]})" if total_counts[name] > 1 else name)
    return titles


def _format_cells(comparison: Comparison) -> list[str]:
    """Return the cells of all columns but the first."""
    paired = comparison.paired
    difference = comparison.difference
    return [
        *comparison.format_accuracies(),
        f"{100 * (paired.correct_after.mean() - paired.correct_before.mean()):+.2f}" if paired else "",
        difference.format_interval() if difference else "",
        difference.format_p_value() if difference else "",
        comparison.determine_verdict().label,
    ]


def _list_details(comparison: Comparison) -> list[str]:
    lines = [*comparison.describe_data_changes(), *comparison.changes]
    if class_changes := comparison.describe_class_changes():
        lines.append(f"Classes that moved most: {', '.join(class_changes)}")
    if explanation := comparison.determine_verdict().explanation:
        lines.append(explanation)
    return lines


def _print_text(summary: _Summary) -> None:
    print(f"{summary.title}\n")
    table = [COLUMN_NAMES, *summary.rows]
    column_widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, column_widths, strict=True)).rstrip())
    for row_title, lines in summary.details.items():
        print(f"\n{row_title}")
        for line in lines:
            print(textwrap.fill(line, TEXT_WIDTH, initial_indent="  ", subsequent_indent="  "))
    for warning in summary.warnings:
        print(f"\nwarning: {warning}")


def _print_markdown(summary: _Summary) -> None:
    print(f"### {escape_text(summary.title)}\n\n{format_table(COLUMN_NAMES, summary.rows)}")
    for row_title, lines in summary.details.items():
        print(f"\n**{escape_text(row_title)}**\n")
        for line in lines:
            print(f"- {escape_text(line)}")
    for warning in summary.warnings:
        print(f"\n> **Warning:** {escape_text(warning)}")
