"""Pair the runs of two revisions, and give each pair a verdict. docs/comparing.md defines the verdicts.

The two sides of a pair are `before` and `after`. Each is a `SeedGroup`: the results that differ only by their seed.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelproof.comparison.paired_predictions import PairedPredictions, describe_train_images
from pixelproof.comparison.params_diff import find_changes
from pixelproof.comparison.seed_groups import SeedGroup, format_mean_accuracy
from pixelproof.comparison.significance import Difference, compare_accuracies

MAX_LISTED_CLASS_COUNT = 3


class Verdict(NamedTuple):
    """The `label` for the table's Verdict column, and sentences that explain it."""

    label: str
    explanation: str = ""


class _ClassAccuracy(NamedTuple):
    name: str
    before: float
    after: float


@dataclass(frozen=True)
class Comparison:
    """The results of a run before and after a change. A side is None if that revision has no results of the run."""

    name: str
    before: SeedGroup | None
    after: SeedGroup | None

    @cached_property
    def changes(self) -> list[str]:
        """A line for each setting and each input (code, training data or library) that differs between the sides.

        An added or removed input usually follows from a changed setting, so it is listed only if nothing else is.
        """
        if not self.before or not self.after:
            return []
        before = self.before.representative
        after = self.after.representative
        lines = [str(change) for change in find_changes(before.settings, after.settings)]
        input_changes = list(find_changes(before.inputs, after.inputs))
        for change in input_changes:
            is_on_both_sides = change.before and change.after
            if is_on_both_sides:
                lines.append(f"{change.key.removesuffix('.digest')} changed")
        return lines or [f"{change.key} was {'added' if change.after else 'removed'}" for change in input_changes]

    @cached_property
    def paired(self) -> PairedPredictions | None:
        """The predictions for the common test images, or None if there are none or a side is missing or stale."""
        if not self.before or not self.after or self.before.is_stale or self.after.is_stale:
            return None
        paired = PairedPredictions(
            self.before.representative,
            self.after.representative,
            self.before.predicted_classes,
            self.after.predicted_classes,
        )
        return paired if len(paired.labels) else None

    @cached_property
    def difference(self) -> Difference | None:
        """The significance test, or None if the sides cannot be paired, have no `changes` or are identical."""
        if not self.paired or not self.changes or self.is_identical:
            return None
        return compare_accuracies(self.paired.correct_before, self.paired.correct_after, self.paired.group_ids)

    @property
    def is_identical(self) -> bool:
        """Whether both sides have the same test images and the same predictions."""
        paired = self.paired
        return bool(paired and not paired.added_count and not paired.removed_count and paired.has_equal_predictions)

    def format_accuracies(self) -> list[str]:
        """Return the accuracies before and after, on the common test images if there are any.

        The text of a missing or stale side is empty.
        """
        if self.paired:
            return [format_mean_accuracy(self.paired.correct_before), format_mean_accuracy(self.paired.correct_after)]
        sides = (self.before, self.after)
        return [format_mean_accuracy(side.correct) if side and not side.is_stale else "" for side in sides]

    def determine_verdict(self) -> Verdict:
        """Return whether the difference between the sides is more than noise, or why that cannot be tested."""
        if any(side and side.is_stale for side in (self.before, self.after)):
            return Verdict("stale")
        if not self.before or not self.after:
            return Verdict("only after" if self.after else "only before")
        if not self.paired:
            return Verdict("not comparable", "The sides have no test image in common, so no paired test is possible.")
        if self.is_identical:
            return Verdict("identical", "Every prediction is the same." if self.changes else "")
        if self.paired.has_equal_predictions:
            return Verdict("within noise", "On the images that both sides share, every prediction is the same.")
        if not self.difference:
            return Verdict("noise", _explain_noise(self.before, self.after))
        return _interpret_difference(self.difference, self.paired)

    def describe_data_changes(self) -> list[str]:
        """Return sentences on how the training images and the test images differ."""
        if not self.before or not self.after:
            return []
        sentences = describe_train_images(self.before.representative, self.after.representative)
        if self.paired:
            sentences += self.paired.describe_test_images()
        return sentences

    def describe_class_changes(self) -> list[str]:
        """Return the accuracies of up to MAX_LISTED_CLASS_COUNT changed classes, largest absolute change first."""
        paired = self.paired
        if not paired:
            return []
        indices_by_class = defaultdict(list)
        for index, label in enumerate(paired.labels):
            indices_by_class[label].append(index)
        accuracies = [
            _ClassAccuracy(name, paired.correct_before[:, indices].mean(), paired.correct_after[:, indices].mean())
            for name, indices in indices_by_class.items()
        ]
        # The rounding makes changes that differ only by floating-point error equal, so that the name breaks the tie.
        accuracies.sort(key=lambda accuracy: (-round(abs(accuracy.after - accuracy.before), 9), accuracy.name))
        largest_changes = accuracies[:MAX_LISTED_CLASS_COUNT]
        return [f"{name} ({before:.1%} → {after:.1%})" for name, before, after in largest_changes if before != after]


def pair_runs(before: list[SeedGroup], after: list[SeedGroup], run_names: list[str]) -> list[Comparison]:
    """Return a comparison for each pair of groups, followed by one for each group that has no counterpart.

    `run_names` has at most two elements. If it is empty, groups that have a run name in common are paired. Otherwise
    the groups of `before` that contain its first name are paired with the groups of `after` that contain its last.
    """
    if run_names:
        before = _select_groups(before, run_names[0], run_names[-1])
        after = _select_groups(after, run_names[-1], run_names[0])
    pairs = []
    for after_group in after:
        for before_group in before:
            common_names = [run_name for run_name in after_group.run_names if run_name in before_group.run_names]
            if run_names or common_names:
                name = " → ".join(dict.fromkeys(run_names)) if run_names else common_names[0]
                pairs.append(Comparison(name, before_group, after_group))
    only_after = [group for group in after if all(group is not pair.after for pair in pairs)]
    only_before = [group for group in before if all(group is not pair.before for pair in pairs)]
    return [
        *pairs,
        *(Comparison(", ".join(group.run_names), None, group) for group in only_after),
        *(Comparison(", ".join(group.run_names), group, None) for group in only_before),
    ]


def _select_groups(groups: list[SeedGroup], run_name: str, other_run_name: str) -> list[SeedGroup]:
    """Return the groups that contain `run_name`.

    A group that also contains `other_run_name` is reduced to the results of `run_name`.
    """
    selected = []
    for group in groups:
        if run_name not in group.run_names:
            continue
        if run_name != other_run_name and other_run_name in group.run_names:
            selected.append(SeedGroup([result for result in group.results if result.run_name == run_name]))
        else:
            selected.append(group)
    return selected


def _explain_noise(before: SeedGroup, after: SeedGroup) -> str:
    """Return the cause of different predictions from the same settings and inputs."""
    if before.seeds == after.seeds:
        return (
            "The settings, seeds, code and data are the same, so the cause is the machine or an unseeded random "
            "number generator."
        )
    pooled_accuracy = format_mean_accuracy(SeedGroup(before.results + after.results).correct)
    return f"Only the seeds differ, so this is seed noise. The pooled accuracy is {pooled_accuracy}."


def _interpret_difference(difference: Difference, paired: PairedPredictions) -> Verdict:
    """Return the verdict of a significance test, with sentences that say which sources of noise it covers."""
    magnitude = f"{abs(100 * difference.value):.2f} points"
    if difference.is_significant:
        direction = "better" if difference.value > 0 else "worse"
        label = f"{direction} (1 seed)" if min(paired.seed_counts) == 1 else direction
        finding = f"{direction.capitalize()} by {magnitude}: more than"
    else:
        label = "within noise"
        finding = f"A gap of {magnitude} could be"

    sentences = [f"{finding} {_describe_covered_noise(paired)}"]
    if not difference.is_significant and 2 in paired.seed_counts:
        sentences.append("Two seeds estimate the seed noise poorly: train a third.")
    image_count = len(paired.labels)
    image_group_count = len(np.unique(paired.group_ids))
    if image_group_count < image_count:
        sentences.append(f"The {image_count:,} test images count as {image_group_count:,} independent group(s).")
    return Verdict(label, " ".join(sentences))


def _describe_covered_noise(paired: PairedPredictions) -> str:
    """Return the sources of noise that the test covers, as the end of a sentence such as "A gap could be ..."."""
    seed_count_before, seed_count_after = paired.seed_counts
    has_one_seed_before = seed_count_before == 1
    has_one_seed_after = seed_count_after == 1
    if has_one_seed_before and has_one_seed_after:
        gained_count = (paired.correct_after & ~paired.correct_before).sum()
        lost_count = (paired.correct_before & ~paired.correct_after).sum()
        return (
            f"noise from the choice of test images ({gained_count} newly right, {lost_count} newly wrong). "
            "Seed noise is not covered: for that, train several seeds of each."
        )
    if has_one_seed_before or has_one_seed_after:
        single_seed_side = "Before" if has_one_seed_before else "After"
        multi_seed_side = "After" if has_one_seed_before else "Before"
        return (
            f"noise from the choice of test images and the training seed of {multi_seed_side}. "
            f"{single_seed_side} has one seed, so its seed noise is not covered: for that, train several."
        )
    return "noise from the training seed and the choice of test images."
