"""Find the connected components of an undirected graph."""

import numpy as np

from pixelproof.formats.dataset import Indices


def find_components(node_count: int, edges: Indices) -> Indices:
    """Return, for each node, the lowest node of its connected component. `edges` has shape (edge_count, 2)."""
    if (edges[:, 0] == edges[:, 1]).all():
        return np.arange(node_count)
    # Importing SciPy takes about 0.2 s, which a graph without edges between distinct nodes does not need.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    adjacency = coo_array((np.ones(len(edges)), edges.T), shape=(node_count, node_count))
    _, component_ids = connected_components(adjacency, directed=False)
    _, lowest_nodes = np.unique(component_ids, return_index=True)
    component_roots: Indices = lowest_nodes[component_ids]
    return component_roots
