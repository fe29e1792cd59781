"""Pair the test predictions of two results image by image, and count how their data differs.

The two sides are `before` and `after`. Images are paired by fingerprint, which is a hash of their content, or by name
if a side has no fingerprints.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from pixelproof.comparison.results import Result
from pixelproof.comparison.significance import compare_accuracies
from pixelproof.formats.image_lists import parse_train_images
from pixelproof.splitting.components import find_components

ClassNames = NDArray[np.object_]


class PairedPredictions:
    """The test images that two results have in common, scored with the labels of `after`.

    Args:
        before, after: One result of each side, which supplies the images, labels and groups.
        predicted_before, predicted_after: Class names of shape (seed_count, image_count).

    Attributes:
        labels, labels_before: The common images' class names in `after` and in `before`, of shape (common_count,).
        correct_before, correct_after: Whether each prediction equals `labels`, with shape (seed_count, common_count).
        group_ids: The group of related images that each common image is in, with shape (common_count,).
        added_count, removed_count: The number of test images that only `after` has, and that only `before` has.
        is_paired_by_name: Whether the data changed but a side has no fingerprints, so that the pairs may be wrong.
    """

    def __init__(
        self, before: Result, after: Result, predicted_before: ClassNames, predicted_after: ClassNames
    ) -> None:
        before_keys = before.predictions.images
        after_keys = after.predictions.images
        if before.test_images and after.test_images:
            before_keys = before.test_images.fingerprints
            after_keys = after.test_images.fingerprints
        before_rows = _index_occurrences(before_keys)
        after_rows = _index_occurrences(after_keys)
        common_keys = [key for key in after_rows if key in before_rows]
        before_indices = [before_rows[key] for key in common_keys]
        after_indices = [after_rows[key] for key in common_keys]

        self.labels = np.array(after.predictions.actual, object)[after_indices]
        self.labels_before = np.array(before.predictions.actual, object)[before_indices]
        self.predicted_before = predicted_before[:, before_indices]
        self.predicted_after = predicted_after[:, after_indices]
        self.correct_before = np.equal(self.predicted_before, self.labels)
        self.correct_after = np.equal(self.predicted_after, self.labels)
        self.added_count = len(after_rows) - len(common_keys)
        self.removed_count = len(before_rows) - len(common_keys)
        has_fingerprints = bool(before.test_images and after.test_images)
        self.is_paired_by_name = not has_fingerprints and before.source_hashes != after.source_hashes

        # Two images are in one group if either side relates them.
        links = [np.zeros((0, 2), np.int64)]
        for result, indices in ((before, before_indices), (after, after_indices)):
            if result.test_images:
                group_ids = result.test_images.group_ids[indices]
                _, first_indices, inverse = np.unique(group_ids, return_index=True, return_inverse=True)
                # Each row links an image to the first common image of its group.
                links.append(np.column_stack([np.arange(len(indices)), first_indices[inverse]]))
        self.group_ids = find_components(len(common_keys), np.concatenate(links))

    @property
    def seed_counts(self) -> tuple[int, int]:
        """The number of seeds before and after."""
        return len(self.predicted_before), len(self.predicted_after)

    @property
    def has_equal_predictions(self) -> bool:
        """Whether both sides have the same number of seeds and the same prediction for every common image."""
        return np.array_equal(self.predicted_before, self.predicted_after)

    def describe_test_images(self) -> list[str]:
        """Return sentences on how the test images and their labels differ."""
        sentences = []
        image_count = len(self.labels)
        relabeled_count = int((self.labels_before != self.labels).sum())
        if self.added_count or self.removed_count or relabeled_count:
            sentences.append(
                f"The test images changed: {self.added_count:,} added, {self.removed_count:,} removed, "
                f"{relabeled_count:,} relabeled. The table is for the {image_count:,} on both sides, by the new "
                "labels."
            )
        if relabeled_count:
            sentences.append(f"Accuracy by the old labels: {self._describe_accuracies(self.labels_before)}.")
            sentences.append(f"Accuracy by the new labels: {self._describe_accuracies(self.labels)}.")
        if self.is_paired_by_name:
            sentences.append("The data changed and one side has no fingerprints, so images are paired by name.")
        return sentences

    def _describe_accuracies(self, labels: ClassNames) -> str:
        before = np.equal(self.predicted_before, labels)
        after = np.equal(self.predicted_after, labels)
        if self.has_equal_predictions:
            return f"{after.mean():.2%} on both sides"
        interval = compare_accuracies(before, after, self.group_ids).format_interval()
        return f"{before.mean():.2%} → {after.mean():.2%} (95% interval {interval} points)"


def describe_train_images(before: Result, after: Result) -> list[str]:
    """Return a sentence with the counts of added, removed and relabeled training images, if there are any."""
    if before.train_images is None or after.train_images is None or before.train_images == after.train_images:
        return []
    images_before = Counter(parse_train_images(before.train_images))
    images_after = Counter(parse_train_images(after.train_images))
    # An image is a (fingerprint, class) pair, so a relabeled image has its fingerprint in both differences.
    only_before = Counter(fingerprint for fingerprint, _ in (images_before - images_after).elements())
    only_after = Counter(fingerprint for fingerprint, _ in (images_after - images_before).elements())
    if not only_before and not only_after:
        return []
    added_count = (only_after - only_before).total()
    removed_count = (only_before - only_after).total()
    relabeled_count = (only_before & only_after).total()
    return [
        f"The training images changed: {added_count:,} added, {removed_count:,} removed, {relabeled_count:,} relabeled."
    ]


def _index_occurrences(keys: list[str]) -> dict[tuple[str, int], int]:
    """Map each (key, occurrence number) to its index, so that the copies of an image are paired in order."""
    occurrence_counts = Counter[str]()
    indices = {}
    for index, key in enumerate(keys):
        indices[key, occurrence_counts[key]] = index
        occurrence_counts[key] += 1
    return indices
