"""Render reports/summary.md, which has the leaderboards, the accuracies by class and the curve fit."""

import pandas as pd

from pixelproof.report import markdown
from pixelproof.report.leaderboard import Leaderboard
from pixelproof.report.notes import build_leaderboard_notes
from pixelproof.report.results import CoefficientsByMethod
from pixelproof.report.tables import build_class_accuracy_table, build_curve_fit_table, build_leaderboard_table

INTRODUCTION = """\
Accuracy is measured on the test split. Its interval and the paired test against the best run account for the sampling
of test images, but not for the training seed. `dvc repro` writes this file."""


def render_markdown_report(title: str, leaderboards: list[Leaderboard], fits: CoefficientsByMethod) -> str:
    """Return the text of summary.md. It omits leaderboards without runs, and the curve fit if `fits` is empty."""
    blocks = [f"# {markdown.escape_text(title)}", INTRODUCTION]
    for leaderboard in leaderboards:
        if leaderboard.runs:
            blocks += _build_leaderboard_blocks(leaderboard)
    if fits:
        blocks += [
            "## Curve fit",
            "[y = w·x² + b](curve_fit.png), by gradient descent:",
            _format_data_frame(build_curve_fit_table(fits)),
        ]
    return "\n\n".join(blocks) + "\n"


def _build_leaderboard_blocks(leaderboard: Leaderboard) -> list[str]:
    """Return the heading, tables and paragraphs of one leaderboard's section."""
    grid_links = ", ".join(f"[{run.name}](grids/{run.name}.png)" for run in leaderboard.runs)
    return [
        f"## {leaderboard.name}",
        _format_data_frame(build_leaderboard_table(leaderboard)),
        *build_leaderboard_notes(leaderboard),
        f"Prediction grids: {grid_links}.",
        "Accuracy by class:",
        _format_data_frame(build_class_accuracy_table(leaderboard)),
    ]


def _format_data_frame(table: pd.DataFrame) -> str:
    return markdown.format_table(list(table.columns), table.to_numpy().tolist())
