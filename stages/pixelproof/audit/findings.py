"""Run all three checks on a data set's features: wrong labels, near-duplicates across splits, and outliers."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from pixelproof.audit.label_issues import NEUTRAL_SCORE, compute_label_issue_scores
from pixelproof.audit.near_duplicates import find_near_duplicates
from pixelproof.audit.outliers import find_outliers
from pixelproof.audit.records import FINDING_TYPES, WRONG_LABEL, Finding, ImageLocation
from pixelproof.features.standardization import compute_standardization
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.preprocessing import Floats


def find_issues(dataset: Dataset, features_by_split: dict[str, Floats]) -> list[Finding]:
    """Return the findings in the order of `FINDING_TYPES`, and within a type by descending score.

    `features_by_split` has an array of shape (image_count, feature_count) for each split of `dataset`. A data set's
    first split is the training split, and its last is the test split.
    """
    locations = [ImageLocation(name, row) for name, split in dataset.splits.items() for row in range(len(split.labels))]
    groups = np.concatenate([split.groups for split in dataset.splits.values()])
    features = np.concatenate([features_by_split[name] for name in dataset.splits])
    train_count = len(features_by_split["train"])
    mean, std = compute_standardization(features[:train_count])
    standardized_features = (features - mean) / std
    with threadpool_limits(1):  # The number of BLAS threads would change the rounding.
        findings = [
            *_find_wrong_labels(dataset, standardized_features, locations, train_count),
            *find_near_duplicates(standardized_features, locations, train_count, dataset.pairs),
            *find_outliers(features, locations, groups),
        ]
    return sorted(findings, key=lambda finding: (FINDING_TYPES.index(finding.type), -finding.score, finding.location))


def _find_wrong_labels(
    dataset: Dataset, features: Floats, locations: Sequence[ImageLocation], train_count: int
) -> list[Finding]:
    """Return the training and validation images for which another class is more probable than the label.

    Test labels are not audited. The audit uses the same features as a probe, so it would list the probe's own mistakes,
    and relabeling or removing those would inflate the test accuracy.
    """
    labels = np.concatenate([split.labels for name, split in dataset.splits.items() if name != "test"])
    class_count = len(dataset.metadata.classes)
    scores, suggested_labels = compute_label_issue_scores(features[: len(labels)], labels, train_count, class_count)
    return [
        Finding(WRONG_LABEL, float(scores[row]), locations[row], suggested_label=int(suggested_labels[row]))
        for row in np.flatnonzero(scores > NEUTRAL_SCORE).tolist()
    ]
