"""Fit y = w·x² + b by gradient descent, once with an analytic gradient in NumPy and once with PyTorch's autograd."""

import math

import numpy as np
from numpy.typing import NDArray

from pixelproof.curve_fit.settings import CurveFit
from pixelproof.errors import InputError

DIVERGENCE_THRESHOLD = 1000  # This is a limit on the Euclidean norm of (w, b).

Float64Array = NDArray[np.float64]
CoefficientsByMethod = dict[str, dict[str, float]]


def fit_parabola(settings: CurveFit) -> tuple[Float64Array, Float64Array, CoefficientsByMethod]:
    """Generate noisy points of y = 3x² + 2, and fit a parabola to them with both methods.

    Return `(x, y, fits)`. `x` and `y` have shape (settings.points,), and `fits` maps "numpy" and "autograd" to the
    coefficients "w" and "b". The noise is uniform from 0 to 0.2, so b converges to about 2.1. Raise InputError if
    either method diverges.
    """
    generator = np.random.RandomState(settings.seed)  # The published coefficients come from this legacy generator.
    x = np.linspace(-1, 1, settings.points)
    y = 3 * x**2 + 2 + 0.2 * generator.rand(settings.points)
    initial_w = generator.rand()
    initial_b = generator.rand()
    with np.errstate(all="ignore"):
        fits = {
            "numpy": _fit_with_numpy(x, y, initial_w, initial_b, settings),
            "autograd": _fit_with_autograd(x, y, settings),
        }
    if not all(math.hypot(w, b) < DIVERGENCE_THRESHOLD for w, b in fits.values()):
        raise InputError(f"The curve fit diverged. Decrease fit_curve.lr (now {settings.lr:g}) in params.yaml.")
    return x, y, {method: {"w": round(w, 10), "b": round(b, 10)} for method, (w, b) in fits.items()}


def _fit_with_numpy(x: Float64Array, y: Float64Array, w: float, b: float, settings: CurveFit) -> tuple[float, float]:
    """Minimize half the sum of squared residuals, starting from `w` and `b`. Return the final `(w, b)`."""
    for _ in range(settings.steps):
        residuals = w * x**2 + b - y
        w -= settings.lr * float((residuals * x**2).sum())
        b -= settings.lr * float(residuals.sum())
    return w, b


def _fit_with_autograd(x: Float64Array, y: Float64Array, settings: CurveFit) -> tuple[float, float]:
    """Minimize the sum of squared residuals, starting from zero. Return the final `(w, b)`."""
    import torch

    x_squared = torch.from_numpy(x**2)
    targets = torch.from_numpy(y)
    coefficients = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    for _ in range(settings.steps):
        loss = (coefficients[0] * x_squared + coefficients[1] - targets).square().sum()
        (gradient,) = torch.autograd.grad(loss, coefficients)
        with torch.no_grad():
            coefficients -= settings.lr * gradient
    w, b = coefficients.tolist()
    return w, b
