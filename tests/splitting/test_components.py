"""Connected components, with each node mapped to the lowest node of its component."""

import sys

import numpy as np
import pytest

from pixelproof.splitting.components import find_components


def test_find_components_returns_lowest_reachable_node():
    generator = np.random.default_rng(0)
    for _ in range(100):
        node_count = generator.integers(2, 60)
        edges = generator.integers(node_count, size=(generator.integers(1, node_count), 2))
        adjacency = np.eye(node_count, dtype=bool)
        adjacency[edges[:, 0], edges[:, 1]] = True
        is_reachable = np.linalg.matrix_power(adjacency | adjacency.T, node_count)
        assert np.array_equal(find_components(node_count, edges), is_reachable.argmax(1))


@pytest.mark.parametrize("edges", [np.zeros((0, 2), np.int64), np.array([[0, 0], [2, 2]])])
def test_find_components_does_not_import_scipy_for_isolated_nodes(monkeypatch, edges):
    monkeypatch.setitem(sys.modules, "scipy.sparse.csgraph", None)
    assert find_components(3, edges).tolist() == [0, 1, 2]
