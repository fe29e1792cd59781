"""Plot both fitted parabolas over the noisy points."""

from pathlib import Path

from pixelproof.curve_fit.descent import CoefficientsByMethod, Float64Array
from pixelproof.figures.canvas import BLUE, GRAY, VERMILION, open_png_figure

LINE_COLORS = (BLUE, VERMILION)
LINE_STYLES = ("-", (0, (4, 4)))  # The second line is dashed, because it covers the first.


def draw_fits(path: Path, x: Float64Array, y: Float64Array, fits: CoefficientsByMethod) -> None:
    """Write a PNG file that shows the points and the two fits that `fit_parabola` returned."""
    with open_png_figure(path, width=720, height=440) as figure:
        axes = figure.subplots()
        axes.scatter(x, y, s=12, color=GRAY, alpha=0.6, linewidths=0, label="y = 3x² + 2 + noise")
        for (method, fit), color, line_style in zip(fits.items(), LINE_COLORS, LINE_STYLES, strict=True):
            label = f"{method}: y = {fit['w']:.4f}x² + {fit['b']:.4f}"
            axes.plot(x, fit["w"] * x**2 + fit["b"], color=color, linestyle=line_style, linewidth=2, label=label)
        axes.set(xlabel="x", ylabel="y", title="A parabola fitted by gradient descent")
        axes.legend(frameon=False, loc="upper center")
        figure.tight_layout()
