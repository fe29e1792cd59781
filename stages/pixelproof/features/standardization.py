"""Statistics that scale each feature to zero mean and unit variance."""

import numpy as np

from pixelproof.formats.preprocessing import Floats

MIN_RELATIVE_STD = 0.1  # This is a fraction of the average std of all features.
EPSILON = 1e-6


def compute_standardization(features: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the std of each column of `features`, which has shape (image_count, feature_count).

    The std has a positive lower bound, so that the noise in a nearly constant feature is not amplified.
    """
    std = features.std(0)
    return features.mean(0), np.maximum(std, MIN_RELATIVE_STD * std.mean() + EPSILON)
