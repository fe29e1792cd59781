"""Find validation and test images that appear to show the same object as an image of another split."""

from collections.abc import Iterable, Sequence

import numpy as np

from pixelproof.audit.records import NEAR_DUPLICATE, Finding, ImageLocation
from pixelproof.features.neighbors import find_nearest
from pixelproof.formats.dataset import RelatedPair
from pixelproof.formats.preprocessing import Floats

MAX_DUPLICATE_DISTANCE = 0.2  # This is a cosine distance between standardized features.


def find_near_duplicates(
    features: Floats, locations: Sequence[ImageLocation], train_count: int, related_pairs: Iterable[RelatedPair]
) -> list[Finding]:
    """Return at most one finding for each image. Its score is the cosine similarity to the nearest training image.

    Args:
        features: The standardized features of all images, of shape (image_count, feature_count).
        locations: The location of each row of `features`.
        train_count: The number of leading rows that are training images.
        related_pairs: The pairs that preprocessing found. Those that cross splits take precedence, with the score 1.
    """
    nearest_rows, distances = find_nearest(features[train_count:], features[:train_count])
    findings: dict[ImageLocation, Finding] = {}
    for index in np.flatnonzero(distances < MAX_DUPLICATE_DISTANCE).tolist():
        location = locations[train_count + index]
        similarity = float(1 - distances[index])
        findings[location] = Finding(NEAR_DUPLICATE, similarity, location, duplicate=locations[nearest_rows[index]])
    for pair in related_pairs:
        if pair.split != pair.other_split:
            location = ImageLocation(pair.split, pair.row)
            duplicate = ImageLocation(pair.other_split, pair.other_row)
            findings[location] = Finding(NEAR_DUPLICATE, 1.0, location, duplicate=duplicate)
    return list(findings.values())
