"""The lists of test and training images under reports/, by which `compare` relates two commits without their data.

An image is identified by a fingerprint of its original content, which its name, `size` and `color` do not change. Each
file starts with the image count of each class, which `dvc plots` draws.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelproof.core.files import write_json
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Indices


class ImageList(NamedTuple):
    """The fingerprint of each test image, and its group id, which is the index of the first image of its group."""

    fingerprints: list[str]
    group_ids: Indices


def compute_group_ids(keys: Iterable[Hashable]) -> Indices:
    """Return, for each key, the index of its first occurrence."""
    first_indices: dict[Hashable, int] = {}
    return np.array([first_indices.setdefault(key, index) for index, key in enumerate(keys)], np.int64)


def write_test_images(
    path: Path, fingerprints: list[str], group_keys: Iterable[Hashable], class_counts: dict[str, int]
) -> None:
    """Write the fingerprints in the order of the predictions, and the indices of each group of several images."""
    indices_by_group = defaultdict(list)
    for index, key in enumerate(group_keys):
        indices_by_group[key].append(index)
    groups = [indices for indices in indices_by_group.values() if len(indices) > 1]
    content: dict[str, Any] = {"counts": _format_counts(class_counts), "fingerprints": fingerprints}
    if groups:  # `dvc plots` fails on a file that contains an empty list.
        content["groups"] = groups
    write_json(path, content)


def parse_test_images(content: bytes, path: Path) -> ImageList:
    """Parse `content`, which was read from `path`. Identical images are always in one group."""
    try:
        stored = json.loads(content)
        group_ids = compute_group_ids(stored["fingerprints"])
        for indices in stored.get("groups", []):
            group_ids[indices] = indices[0]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is corrupt. Rebuild it with `pixelproof repro`.") from None
    return ImageList(stored["fingerprints"], group_ids)


def write_train_images(path: Path, fingerprints: list[str], labels: Indices, classes: list[str]) -> None:
    """Write each class's sorted fingerprints as one string, which keeps the file compact."""
    fingerprints_by_class: list[list[str]] = [[] for _ in classes]
    for fingerprint, label in zip(fingerprints, labels.tolist(), strict=True):
        fingerprints_by_class[label].append(fingerprint)
    joined_fingerprints = [" ".join(sorted(class_fingerprints)) for class_fingerprints in fingerprints_by_class]
    counts = _format_counts(dict(zip(classes, map(len, fingerprints_by_class), strict=True)))
    write_json(path, {"counts": counts, "classes": classes, "fingerprints": joined_fingerprints})


def parse_train_images(content: bytes) -> list[tuple[str, str]]:
    """Return each training image's fingerprint and class name."""
    stored = json.loads(content)
    return [
        (fingerprint, class_name)
        for class_name, joined_fingerprints in zip(stored["classes"], stored["fingerprints"], strict=True)
        for fingerprint in joined_fingerprints.split()
    ]


def _format_counts(class_counts: dict[str, int]) -> list[dict[str, Any]]:
    return [{"class": class_name, "images": count} for class_name, count in class_counts.items()]
