"""Synthetic features and a tiny backbone, for the tests of features/, probe/ and audit/."""

import numpy as np

TINY_BACKBONE_NAME = "timm/test_vit.r160_in1k"
CLUSTER_CLASS_COUNT = 4
CLUSTER_FEATURE_COUNT = 60


def generate_clusters(image_count, seed=0):
    """Return `(features, labels)` from overlapping Gaussian classes. The class centers do not depend on `seed`."""
    centers = np.random.default_rng(99).normal(size=(CLUSTER_CLASS_COUNT, CLUSTER_FEATURE_COUNT)) * 0.35
    labels = np.arange(image_count) % CLUSTER_CLASS_COUNT
    noise = np.random.default_rng(seed).normal(size=(image_count, CLUSTER_FEATURE_COUNT))
    return (centers[labels] + noise).astype(np.float32), labels
