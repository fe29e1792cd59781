"""Draw the learning curves of the HTML report as SVG charts.

matplotlib is slow to import, so it is imported only when there is a curve to draw. A project of probes has none.
"""

import io
import math
from typing import TYPE_CHECKING

from pixelproof.report.results import RunResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# This is Okabe and Ito's palette. Each line also has its own marker, so it can be identified without color.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^DvPX*"
CHART_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10.5,
    "svg.hashsalt": "pixelproof",  # Without a fixed salt, the element IDs are random.
    "text.color": "#1c2330",  # This is --text-color in page.css.
    "text.parse_math": False,
}
MAX_CURVE_COUNT = 12
MAX_POINT_COUNT = 400
MAX_LEGEND_LABEL_LENGTH = 23
LEGEND_COLUMN_COUNT = 2
LOG_SCALE_RATIO_THRESHOLD = 8  # The loss axis is logarithmic if the ratio of its maximum to its minimum exceeds this.


def draw_learning_curves(runs: list[RunResult], column: str, title: str) -> bytes | None:
    """Return an SVG chart of the metric `column` for the first `MAX_CURVE_COUNT` runs, or None if none logged it.

    Probes are omitted, because they have no training steps.
    """
    runs_by_rank = {
        rank: run
        for rank, run in enumerate(runs[:MAX_CURVE_COUNT])
        if run.learning_curve[column].notna().any() and not run.metadata.is_probe
    }
    if not runs_by_rank:
        return None

    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", CHART_STYLE]):
        legend_row_count = math.ceil(len(runs_by_rank) / LEGEND_COLUMN_COUNT)
        # The size is in inches. Each row of the legend adds 0.22 to the height.
        figure = Figure(figsize=(4.8, 3.3 + 0.22 * legend_row_count), layout="constrained")
        axes = figure.subplots()
        for rank, run in runs_by_rank.items():
            _plot_curve(axes, run, column, rank)
        _configure_axes(axes, column, title)
        figure.legend(loc="outside lower center", ncols=LEGEND_COLUMN_COUNT, frameon=False, fontsize=9.5)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def _plot_curve(axes: "Axes", run: RunResult, column: str, rank: int) -> None:
    """Plot `column` against the percentage of the run's steps. `rank` selects the same style in every chart."""
    points = run.learning_curve.dropna(subset=column)
    stride = len(points) // MAX_POINT_COUNT + 1
    points = points.iloc[::-stride].iloc[::-1]  # Subsampling starts at the end, so it always keeps the last point.
    # Each line gets about five markers, one of them on its last point.
    marker_stride = max(1, len(points) // 5)
    axes.plot(
        100 * points["step"] / run.learning_curve["step"].iloc[-1],
        points[column],
        label=_abbreviate_name(run.name),
        color=COLORS[rank % len(COLORS)],
        marker=MARKERS[rank % len(MARKERS)],
        markevery=slice(-1, None, -marker_stride),
        markersize=5.5,
        linewidth=1.3,
    )


def _abbreviate_name(name: str) -> str:
    """Replace the middle of `name` with an ellipsis if it is too long for the legend."""
    return name if len(name) <= MAX_LEGEND_LABEL_LENGTH else f"{name[:12]}…{name[-10:]}"


def _configure_axes(axes: "Axes", column: str, title: str) -> None:
    """Set the title, scales and tick formats. The curves must be plotted first, because their range sets the scale."""
    from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

    axes.set(xlabel="Percentage of training steps", xlim=(0, 102))
    axes.set_title(title, loc="left", size=11.5, weight="bold")
    axes.xaxis.set_major_formatter(PercentFormatter(decimals=0))
    if column != "loss":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif 0 < LOG_SCALE_RATIO_THRESHOLD * axes.dataLim.ymin < axes.dataLim.ymax:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(color="#e4e7ec")
