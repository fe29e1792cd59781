"""Find rows that have equal keys, such as the fingerprints of identical images."""

import numpy as np

from pixelproof.formats.dataset import Fingerprints, Indices


def find_first_equal_rows(keys: Fingerprints | Indices, ranks: Indices) -> Indices:
    """For each row, return the row with the same key that has the lowest rank. The lowest row breaks a tie."""
    order = np.argsort(ranks, kind="stable")
    _, first_positions, key_ids = np.unique(keys[order], return_index=True, return_inverse=True)
    # `np.argsort(order)` is the inverse permutation, which restores the order of the rows.
    first_rows: Indices = order[first_positions[key_ids]][np.argsort(order)]
    return first_rows


def find_identical_pairs(fingerprints: Fingerprints) -> Indices:
    """Pair each repeated fingerprint's row with the row of its first occurrence. The shape is (pair_count, 2)."""
    first_rows = find_first_equal_rows(fingerprints, np.zeros(len(fingerprints), np.int64))
    repeated_rows = np.flatnonzero(first_rows != np.arange(len(fingerprints)))
    return np.column_stack([repeated_rows, first_rows[repeated_rows]])
