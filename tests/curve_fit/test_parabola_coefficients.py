"""Test the coefficients that the curve fit tutorial computes."""

import numpy as np
import pytest

from pixelproof.curve_fit.descent import CurveFit, fit_parabola
from pixelproof.errors import InputError


def test_fit_parabola_matches_the_published_coefficients():
    x, y, fits = fit_parabola(CurveFit())
    assert [round(value, 8) for value in fits["numpy"].values()] == [2.98927619, 2.09818307]
    assert list(fits["autograd"].values()) == pytest.approx(np.polyfit(x**2, y, 1), abs=1e-5)


def test_fit_parabola_reports_divergence():
    with pytest.raises(InputError, match="diverged"):
        fit_parabola(CurveFit(lr=1))
