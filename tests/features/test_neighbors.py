"""Nearest-neighbor search and standardization of features."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_distances

from pixelproof.features import neighbors
from pixelproof.features.standardization import compute_standardization


def test_find_nearest_matches_scikit_learn_across_chunks_and_excludes_the_querys_group(monkeypatch):
    monkeypatch.setattr(neighbors, "SIMILARITY_CHUNK_SIZE", 7 * 30)
    features = np.random.default_rng(0).normal(0.5, size=(30, 800)).astype(np.float32)
    groups = np.arange(30, dtype=np.uint64) // 2
    expected_distances = cosine_distances(features[:, :768])
    expected_distances[groups[:, None] == groups] = 1
    actual = neighbors.find_nearest(features, features, neighbor_count=3, groups=(groups, groups))
    assert np.array_equal(actual.nearest_indices, expected_distances.argmin(1))
    assert actual.distances == pytest.approx(np.sort(expected_distances)[:, :3].mean(1), abs=1e-5)


def test_normalize_rows_leaves_a_row_of_zeros_unchanged():
    assert neighbors.normalize_rows(np.array([[0.0, 0.0], [3.0, 4.0]])).tolist() == [[0, 0], [0.6, 0.8]]


def test_standardization_does_not_amplify_a_constant_feature():
    mean, std = compute_standardization(np.array([[0, 5], [4, 5]], np.float32))
    assert mean.tolist() == [2, 5]
    assert std == pytest.approx([2, 0.1], abs=1e-5)
