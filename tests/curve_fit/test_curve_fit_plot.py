"""The plot of the curve fit."""

import numpy as np
from PIL import Image, ImageColor

from pixelproof.curve_fit.plot import LINE_COLORS, draw_fits


def test_draw_fits_draws_each_parabola_from_its_own_coefficients(tmp_path):
    x = np.linspace(-1, 1, 50)
    fits = {"numpy": {"w": 0.0, "b": 1.0}, "autograd": {"w": -1.0, "b": 0.0}}
    draw_fits(tmp_path / "fit.png", x, 3 * x**2 + 2, fits)

    pixels_below_legend = np.asarray(Image.open(tmp_path / "fit.png"))[150:]
    numpy_rows, autograd_rows = (
        np.flatnonzero((pixels_below_legend == ImageColor.getrgb(color)).all(2).any(1)) for color in LINE_COLORS
    )
    assert np.ptp(numpy_rows) < 4  # With w = 0, the line is horizontal.
    assert np.ptp(autograd_rows) > 40
    assert numpy_rows.max() < autograd_rows.min()
