"""Nearest-neighbor search by cosine distance, which is 1 minus the cosine similarity and ranges from 0 to 2."""

from typing import NamedTuple

import numpy as np

from pixelproof.features.array_operations import ArrayOrTensor, select_largest
from pixelproof.formats.dataset import Fingerprints

SIMILARITY_CHUNK_SIZE = 1 << 24  # This is the maximum number of query-reference pairs in memory.
# Only this many leading features are compared. In a transformer's features they describe an image's content, whereas
# the remaining ones mostly describe its appearance.
SEMANTIC_FEATURE_COUNT = 768
MIN_NORM = 1e-12


class Neighbors(NamedTuple):
    """For each query, the index of the nearest reference and the mean distance to the nearest references."""

    nearest_indices: ArrayOrTensor  # (query_count,)
    distances: ArrayOrTensor  # (query_count,)


def normalize_rows(features: ArrayOrTensor) -> ArrayOrTensor:
    """Scale each row of `features` to unit Euclidean length. A row of zeros is unchanged."""
    norms = (features * features).sum(axis=1, keepdims=True) ** 0.5
    return features / norms.clip(min=MIN_NORM)


def find_nearest(
    queries: ArrayOrTensor,
    references: ArrayOrTensor,
    neighbor_count: int = 1,
    groups: tuple[Fingerprints, Fingerprints] | None = None,
) -> Neighbors:
    """Find the `neighbor_count` rows of `references` that are nearest to each row of `queries`.

    Both have the shape (row_count, feature_count), and only the first `SEMANTIC_FEATURE_COUNT` columns are compared.
    `neighbor_count` is limited to the number of references.

    `groups` holds the group keys of the queries and those of the references. If it is given, a reference in the query's
    own group is at distance 1, like an unrelated image.
    """
    queries = normalize_rows(queries[:, :SEMANTIC_FEATURE_COUNT])
    references = normalize_rows(references[:, :SEMANTIC_FEATURE_COUNT])
    neighbor_count = min(neighbor_count, len(references))

    def search_rows(rows: slice) -> Neighbors:
        similarities = queries[rows] @ references.T
        if groups:
            query_groups, reference_groups = groups
            similarities[query_groups[rows, None] == reference_groups] = 0
        return Neighbors(similarities.argmax(1), 1 - select_largest(similarities, neighbor_count).mean(1))

    if not isinstance(queries, np.ndarray):
        return search_rows(slice(None))  # A loop over chunks would fix the batch size of an exported graph.
    chunk_size = max(1, SIMILARITY_CHUNK_SIZE // len(references))
    chunks = [search_rows(slice(start, start + chunk_size)) for start in range(0, len(queries), chunk_size)]
    return Neighbors(
        np.concatenate([chunk.nearest_indices for chunk in chunks]),
        np.concatenate([chunk.distances for chunk in chunks]),
    )
