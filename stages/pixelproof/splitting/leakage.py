"""List the related images that are in different splits, and the duplicates that have different labels."""

from collections.abc import Sequence

import numpy as np

from pixelproof.formats.dataset import IDENTICAL, NEAR_DUPLICATE, SAME_GROUP, Fingerprints, Indices, RelatedPair
from pixelproof.splitting.components import find_components
from pixelproof.splitting.exact_duplicates import find_first_equal_rows


def find_related_pairs(
    rows_by_split: dict[str, Indices],
    labels: Indices,
    fingerprints: Fingerprints,
    group_names: Sequence[str | None],
    links: Indices,
) -> list[RelatedPair]:
    """Pair each image with earlier related images that are in another split or have another label.

    An image is earlier if its split precedes the other's in `rows_by_split`, or if it has a lower row in the same
    split. Each image gets at most one pair for each conflict: another split, another label, or both.

    Args:
        rows_by_split: The rows of each split's images. Together they contain each row once.
        labels: Shape (image_count,).
        fingerprints: Shape (image_count,). They are equal for identical images.
        group_names: Each image's group name, or None. Images of one group may have different labels.
        links: The rows of duplicate images, of shape (link_count, 2).
    """
    split_names = list(rows_by_split)
    split_ids = np.zeros(len(labels), np.int64)
    indices_in_split = np.zeros(len(labels), np.int64)
    for split_id, rows in enumerate(rows_by_split.values()):
        split_ids[rows] = split_id
        indices_in_split[rows] = np.arange(len(rows))

    conflicts = [
        *_find_duplicate_conflicts(split_ids, labels, fingerprints, links),
        *_find_group_conflicts(split_ids, group_names),
    ]
    pair_by_conflict: dict[tuple[int, bool, bool], RelatedPair] = {}
    for row, other_row, relation in conflicts:
        crosses_splits = split_ids[row] != split_ids[other_row]
        has_other_label = relation != SAME_GROUP and labels[row] != labels[other_row]
        key = (row, crosses_splits, has_other_label)
        if key not in pair_by_conflict:
            pair_by_conflict[key] = RelatedPair(
                relation,
                split_names[split_ids[row]],
                int(indices_in_split[row]),
                split_names[split_ids[other_row]],
                int(indices_in_split[other_row]),
            )
    return [pair_by_conflict[key] for key in sorted(pair_by_conflict)]


def _find_duplicate_conflicts(
    split_ids: Indices, labels: Indices, fingerprints: Fingerprints, links: Indices
) -> list[tuple[int, int, str]]:
    """Return `(row, earlier_row, relation)` for duplicates that differ in split or label, with direct links first."""
    # Of identical images, a link refers to the one with the lowest row, which need not be in the earliest split.
    # `redirected_pairs` refer to the one in the earliest split instead.
    earliest_copies = find_first_equal_rows(fingerprints, split_ids)
    copy_pairs = np.column_stack([np.arange(len(labels)), earliest_copies])
    direct_pairs = np.concatenate([copy_pairs, links, links[:, ::-1]])
    redirected_pairs = np.column_stack([direct_pairs[:, 0], earliest_copies[direct_pairs[:, 1]]])

    # A frame whose nearest frames are in its own split is still related to the rest of its burst.
    earliest_frames = find_first_equal_rows(find_components(len(labels), links), split_ids)
    later_frames = np.flatnonzero(split_ids[earliest_frames] != split_ids)
    burst_pairs = np.column_stack([later_frames, earliest_frames[later_frames]])

    candidates = np.concatenate([direct_pairs, redirected_pairs, burst_pairs])
    rows, other_rows = candidates.T
    is_in_later_split = split_ids[rows] > split_ids[other_rows]
    is_later_in_same_split = (split_ids[rows] == split_ids[other_rows]) & (rows > other_rows)
    is_conflict = is_in_later_split | (is_later_in_same_split & (labels[rows] != labels[other_rows]))
    return [
        (row, other_row, IDENTICAL if earliest_copies[row] == earliest_copies[other_row] else NEAR_DUPLICATE)
        for row, other_row in candidates[is_conflict].tolist()
    ]


def _find_group_conflicts(split_ids: Indices, group_names: Sequence[str | None]) -> list[tuple[int, int, str]]:
    """Return `(row, earlier_row, relation)` for each image whose named group has an image in an earlier split."""
    earliest_row_by_name: dict[str, int] = {}
    conflicts = []
    for row in np.argsort(split_ids, kind="stable").tolist():
        name = group_names[row]
        if name:
            earliest_row = earliest_row_by_name.setdefault(name, row)
            if split_ids[row] != split_ids[earliest_row]:
                conflicts.append((row, earliest_row, SAME_GROUP))
    return conflicts
