"""Express a separable blur as a matrix product, which is exact in float32 for small integer weights."""

from functools import cache

import numpy as np

from pixelproof.formats.preprocessing import Floats


@cache
def build_blur_matrix(weights: tuple[int, ...], size: int) -> Floats:
    """Return a matrix of shape (size, size) such that `matrix @ image @ matrix.T` blurs a square image.

    `weights` is a one-dimensional kernel of odd length, and is not normalized. The edge pixels are repeated.
    """
    radius = len(weights) // 2
    padded_identity = np.pad(np.eye(size, dtype=np.float32), ((radius, radius), (0, 0)), "edge")
    matrix = np.zeros((size, size), np.float32)
    for offset, weight in enumerate(weights):
        matrix += weight * padded_identity[offset : offset + size]
    return matrix
