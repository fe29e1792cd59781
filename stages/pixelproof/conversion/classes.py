"""Determine the class names that all splits share, and validate the labels."""

import re
from collections import Counter, defaultdict

import numpy as np

from pixelproof.errors import InputError, suggest_choice
from pixelproof.formats.dataset import Indices
from pixelproof.sources.collection import Item, normalize_text
from pixelproof.sources.settings import Source

MAX_CLASS_COUNT = 5000
MAX_LABEL_DIGITS = 18  # Every number of this length fits in an int64.


def assign_class_indices(items: list[Item], source: Source, default_names: list[str]) -> tuple[list[str], Indices]:
    """Return the class names and each item's index into them. Raise InputError if the labels are invalid.

    The names are `source.classes` if that is set, otherwise `default_names`, which a format such as CIFAR-10 defines
    for the labels 0, 1 and so on. Without either, they are the distinct labels in natural sort order.
    """
    distinct_labels = sorted({item.label for item in items}, key=_compute_natural_sort_key)
    _check_class_count(distinct_labels, source)
    class_names = [normalize_text(name) for name in source.classes or default_names] or distinct_labels
    _check_control_characters(class_names, source)
    if not source.classes:
        _check_consistent_spelling(distinct_labels, source)
        _check_single_labels(distinct_labels, source)

    index_by_label = {name: index for index, name in enumerate(class_names)}
    is_numeric = all(label.isdecimal() and len(label) <= MAX_LABEL_DIGITS for label in distinct_labels)
    if is_numeric and not index_by_label.keys() >= set(distinct_labels):
        class_names, index_by_label = _map_numeric_labels(distinct_labels, class_names, is_default=not source.classes)
    for label in distinct_labels:
        if label not in index_by_label:
            raise InputError(f"{source.path} has the label {label}, which its `classes` do not cover. Add it there.")
    class_indices = np.array([index_by_label[item.label] for item in items])
    _check_training_coverage(items, class_indices, class_names, source)
    return class_names, class_indices


def _map_numeric_labels(
    labels: list[str], class_names: list[str], *, is_default: bool
) -> tuple[list[str], dict[str, int]]:
    """Return the class names to use, and the class index of each of `labels` that has a name.

    If the user listed one name for each distinct number, they correspond in ascending order. Otherwise a number is an
    index into `class_names`, and unused names are dropped. They are not dropped if a number is out of range, or if the
    user's names are used and the numbers do not start at 0; the caller then reports the mismatch.

    Args:
        labels: The distinct labels, which are all decimal numbers.
        class_names: The names to assign.
        is_default: Whether the format defines `class_names`, rather than the user.
    """
    numbers = sorted({int(label) for label in labels})
    rank_by_label = {label: numbers.index(int(label)) for label in labels}
    if len(numbers) == len(class_names) and not is_default:
        return class_names, rank_by_label
    if numbers[-1] >= len(class_names) or (numbers[0] > 0 and not is_default):
        return class_names, {label: int(label) for label in labels if int(label) < len(class_names)}
    return [class_names[number] for number in numbers], rank_by_label


def _check_class_count(labels: list[str], source: Source) -> None:
    """Raise InputError unless there are from 2 to MAX_CLASS_COUNT distinct `labels`."""
    if len(labels) > MAX_CLASS_COUNT:
        raise InputError(
            f"{source.path} has {len(labels):,} classes; the limit is {MAX_CLASS_COUNT:,}. Check the labels."
        )
    if len(labels) < 2:
        content = f"only the class {labels[0]}" if labels else "no labeled image"
        raise InputError(
            f"{source.path} contains {content}. "
            "Set `path` to a directory with a subdirectory of images for each of at least two classes."
        )


def _check_control_characters(class_names: list[str], source: Source) -> None:
    """Raise InputError if a class name contains an ASCII control character."""
    for name in class_names:
        if re.search(r"[\x00-\x1f\x7f]", name):
            raise InputError(
                f"{source.path} has the class {name!r}, with a line break or another control character. Rename it."
            )


def _check_consistent_spelling(labels: list[str], source: Source) -> None:
    """Raise InputError if two labels differ only in case or in surrounding whitespace."""
    spellings_by_key = defaultdict(list)
    for label in labels:
        spellings_by_key[label.casefold().strip()].append(label)
    for spellings in spellings_by_key.values():
        if len(spellings) > 1:
            raise InputError(
                f"{source.path} has the classes {spellings[0]!r} and {spellings[1]!r}. Use one spelling or, if they "
                "are different classes, list all classes under `classes`."
            )


def _check_single_labels(labels: list[str], source: Source) -> None:
    """Raise InputError if a label appears to be a list of several labels.

    `cat dog` is rejected if `cat` and `dog` are labels too. `golden retriever` is accepted as one class.
    """
    words_by_label = {label: set(re.split(r"[\s,;|+/]+", label)) for label in labels}
    word_counts = Counter(word for words in words_by_label.values() for word in words)

    def is_combination(label: str) -> bool:
        words = words_by_label[label]
        if len(words) < 2:
            return False
        if words <= words_by_label.keys():
            return True
        if any(word_counts[word] == 1 for word in words):
            return False
        # Every word also occurs in another label. That is not sufficient, because names such as `red fox` share words.
        # It also needs a list separator, or at least two labels whose words are a proper subset of its own.
        has_list_separator = ";" in label or "|" in label
        return has_list_separator or sum(other_words < words for other_words in words_by_label.values()) > 1

    for label in labels:
        # This matches [cat, dog] and {"choices": ["cat", "dog"]}.
        is_list_literal = re.fullmatch(r"(\{.*)?\[.*,.*\]\}?", label)
        if is_list_literal or is_combination(label):
            raise InputError(
                f"{source.path} has the label {label!r}, which looks like several labels. Give each image one label "
                "or, if this is one class, list all classes under `classes`."
            )


def _check_training_coverage(items: list[Item], class_indices: Indices, class_names: list[str], source: Source) -> None:
    """Raise InputError if a class has no item that is in the training split or has no split yet."""
    trained_names = {
        class_names[class_index]
        for item, class_index in zip(items, class_indices.tolist(), strict=True)
        if item.split in (None, "train")
    }
    untrained_names = [name for name in class_names if name not in trained_names]
    if not untrained_names:
        return
    message = (
        f"{source.path} has no training image of {', '.join(untrained_names)}. Add training images, or remove the "
        "class from the other splits and from `classes`."
    )
    suggestion = suggest_choice(untrained_names[0], trained_names)
    has_close_match = suggestion.endswith("?")
    raise InputError(f"{message} {suggestion}" if has_close_match else message)


def _compute_natural_sort_key(label: str) -> tuple[list[str | int], str]:
    """Return a key that compares sequences of digits as numbers, so that 2 sorts before 10."""
    parts = re.split(rf"(\d{{1,{MAX_LABEL_DIGITS}}})", label)  # The parts at odd indices are the digits.
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], label
