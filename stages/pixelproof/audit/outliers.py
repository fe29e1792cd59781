"""Find images that are unusually far from every image outside their own group."""

from collections.abc import Sequence

import numpy as np

from pixelproof.audit.records import OUTLIER, Finding, ImageLocation
from pixelproof.features.neighbors import find_nearest
from pixelproof.formats.dataset import Fingerprints
from pixelproof.formats.preprocessing import Floats

# The larger of these two limits applies.
MAX_OUTLIER_COUNT = 5
MAX_OUTLIER_FRACTION = 0.01


def find_outliers(features: Floats, locations: Sequence[ImageLocation], groups: Fingerprints) -> list[Finding]:
    """Return the images whose nearest-neighbor distance exceeds the third quartile plus the interquartile range.

    Only the farthest are returned, up to `MAX_OUTLIER_COUNT` or `MAX_OUTLIER_FRACTION` of the images.

    `features` has shape (image_count, feature_count), and `locations` and `groups` have an entry for each row. The
    score is the cosine distance to the nearest image of another group, clipped to 1.
    """
    distances = find_nearest(features, features, groups=(groups, groups)).distances
    first_quartile, third_quartile = np.quantile(distances, [0.25, 0.75])
    threshold = third_quartile + (third_quartile - first_quartile)
    max_count = max(MAX_OUTLIER_COUNT, int(MAX_OUTLIER_FRACTION * len(features)))
    farthest_rows = np.argsort(-distances, kind="stable")[:max_count]
    outlier_rows = farthest_rows[distances[farthest_rows] > threshold]
    return [Finding(OUTLIER, min(1.0, float(distances[row])), locations[row]) for row in outlier_rows]
