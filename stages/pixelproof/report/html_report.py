"""Render reports/index.html, a self-contained page that makes no network requests and runs no scripts."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pixelproof.report.leaderboard import Leaderboard
from pixelproof.report.learning_curves import MAX_CURVE_COUNT, draw_learning_curves
from pixelproof.report.notes import build_leaderboard_notes, build_learning_curve_notes
from pixelproof.report.recipe import format_recipe
from pixelproof.report.results import CoefficientsByMethod
from pixelproof.report.tables import build_class_accuracy_table, build_curve_fit_table, build_leaderboard_table

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
CHART_TITLES_BY_COLUMN = {
    "loss": "Training loss",
    "train_accuracy": "Training accuracy",
    "validation_accuracy": "Validation accuracy",
    "test_accuracy": "Test accuracy, if logged",
}
MAX_MATRIX_CLASS_COUNT = 30  # With more classes, a list of the most frequent confusions is easier to read.
MAX_CONFUSION_COUNT = 25


def render_html_report(
    title: str, leaderboards: list[Leaderboard], fits: CoefficientsByMethod, fit_plot_png: bytes
) -> str:
    """Return the text of index.html. It omits the curve fit if `fits` is empty."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        build_class_accuracy_table=build_class_accuracy_table,
        build_leaderboard_notes=build_leaderboard_notes,
        build_leaderboard_table=build_leaderboard_table,
        build_learning_curve_notes=build_learning_curve_notes,
        draw_charts=_draw_charts,
        format_recipe=format_recipe,
        MAX_CONFUSION_COUNT=MAX_CONFUSION_COUNT,
        MAX_CURVE_COUNT=MAX_CURVE_COUNT,
        MAX_MATRIX_CLASS_COUNT=MAX_MATRIX_CLASS_COUNT,
    )
    return environment.get_template("page.html").render(
        title=title,
        leaderboards=leaderboards,
        fit_table=build_curve_fit_table(fits),
        fit_plot_url=_encode_data_url("image/png", fit_plot_png),
    )


def _draw_charts(leaderboard: Leaderboard) -> dict[str, str]:
    """Return the data URL of a chart for each metric that a run logged, by the chart's title."""
    chart_urls = {}
    for column, title in CHART_TITLES_BY_COLUMN.items():
        if svg := draw_learning_curves(leaderboard.runs, column, title):
            chart_urls[title] = _encode_data_url("image/svg+xml", svg)
    return chart_urls


def _encode_data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
