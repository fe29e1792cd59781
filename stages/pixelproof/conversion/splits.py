"""Link a collection's duplicates and assign its images to splits, as the source's settings specify."""

import numpy as np
from numpy.typing import NDArray

from pixelproof.conversion.spool import Spool
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Fingerprints, Indices
from pixelproof.sources.collection import Item, SourceSummary, format_names
from pixelproof.sources.settings import Source
from pixelproof.sources.split_names import SPLITS
from pixelproof.splitting.assignment import MIN_EXPECTED_TEST_COUNT, find_large_classes, sample_test_mask
from pixelproof.splitting.duplicate_pairs import find_duplicate_pairs
from pixelproof.splitting.exact_duplicates import find_identical_pairs

MAX_UNTESTED_FRACTION = 0.25  # At most this fraction of all images may be in large classes without a test image.


def find_duplicate_links(spool: Spool, labels: Indices, source: Source, summary: SourceSummary) -> Indices:
    """Return the pairs of rows of `spool` that are duplicates, of shape (link_count, 2).

    Near-duplicates are included unless `source.duplicates` is "exact". The count of images that share only the
    background of a fixed camera is recorded in `summary`.
    """
    links = [find_identical_pairs(spool.fingerprints), find_identical_pairs(spool.content_fingerprints)]
    if source.duplicates != "exact":
        # The rows are ordered by fingerprint, so the result does not depend on the files' names.
        _, distinct_rows = np.unique(spool.content_fingerprints, return_index=True)
        pairs, fixed_camera_count = find_duplicate_pairs(
            spool.open_thumbnails(), distinct_rows, spool.original_areas, labels
        )
        links.append(pairs)
        if fixed_camera_count:
            reason = "a fixed camera; if the images form sequences, set `group_pattern` to keep each in one split"
            summary.record_skipped([f"the common background of {fixed_camera_count:,} images"], reason)
    return np.concatenate(links)


def assign_splits(
    items: list[Item], labels: Indices, group_keys: Fingerprints, source: Source, summary: SourceSummary
) -> dict[str, Indices]:
    """Return the ascending rows of each split, and record in `summary` where the test split came from.

    The items' own splits are used. Without a test split, the validation split replaces it. Without either, the test
    split is sampled.
    """
    split_ids = np.array([SPLITS.index(item.split or "train") for item in items])
    rows_by_split = {SPLITS[split_id]: np.flatnonzero(split_ids == split_id) for split_id in np.unique(split_ids)}
    if "test" in rows_by_split:
        return rows_by_split
    if "validation" in rows_by_split:
        summary.splits += ", with the validation split as the test split"
        rows_by_split["test"] = rows_by_split.pop("validation")
        return rows_by_split
    summary.splits = f"sampled by content hash, with about {source.test_share:.0%} in the test split"
    is_test = sample_test_mask(labels, group_keys, source.test_share, source.split_seed)
    _check_sampled_split(items, labels, is_test, source)
    return {"train": np.flatnonzero(~is_test), "test": np.flatnonzero(is_test)}


def _check_sampled_split(items: list[Item], labels: Indices, is_test: NDArray[np.bool_], source: Source) -> None:
    """Raise InputError if related images keep so much of the data out of the test split that it measures little."""
    is_in_large_class = np.isin(labels, find_large_classes(labels, source.test_share))
    is_untested = is_in_large_class & ~np.isin(labels, labels[is_test])
    has_one_test_class = len(np.unique(labels[is_test])) < 2
    test_count = int(is_test.sum())
    expected_test_count = len(labels) * source.test_share
    if test_count == 0:
        cause = "each class is one image, one burst of near-duplicates or one group"
    elif is_untested.mean() > MAX_UNTESTED_FRACTION or (is_untested.any() and has_one_test_class):
        class_names = format_names(items[row].label for row in np.flatnonzero(is_untested))
        cause = f"the images of the class {class_names} are one burst of near-duplicates or one group"
    # The test split is below the minimum size, although it is expected to have at least 4 times that size.
    elif test_count < MIN_EXPECTED_TEST_COUNT <= expected_test_count / 4:
        cause = f"all but {test_count} of the candidates for the test split belong to a few bursts or groups"
    else:
        return
    raise InputError(
        f"In {source.path}, {cause}. Related images stay in one split, so no usable test split is left. Add images of "
        "other scenes. If the images are independent and only look alike, set `duplicates: exact` for the data set."
    )
