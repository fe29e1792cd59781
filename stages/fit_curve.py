"""Fit a parabola with NumPy and with autograd, and plot both fits.  Usage: python stages/fit_curve.py"""

from pixelproof.core import paths
from pixelproof.core.files import write_json
from pixelproof.core.stage import Stage, run_stage
from pixelproof.curve_fit.descent import fit_parabola
from pixelproof.curve_fit.plot import draw_fits
from pixelproof.curve_fit.settings import CurveFit


def fit_curve(stage: Stage) -> None:
    """Write the coefficients that both methods found, and their plot."""
    settings = stage.settings("fit_curve", CurveFit)
    with stage.publishing():
        x, y, fits = fit_parabola(settings)
        write_json(stage.output(paths.CURVE_FIT), fits)
        draw_fits(stage.output(paths.CURVE_FIT_PLOT), x, y, fits)
    for method, fit in fits.items():
        print(f"{method}: w = {fit['w']:.8f}, b = {fit['b']:.8f}")


if __name__ == "__main__":
    run_stage(fit_curve)
