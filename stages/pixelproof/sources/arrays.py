"""Build a `Collection` from pixel arrays. The IDX, CIFAR and NumPy readers share this code."""

from pathlib import Path
from typing import NamedTuple

from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Pixels
from pixelproof.sources.collection import Collection, Item, SourceSummary, format_names
from pixelproof.sources.settings import Source
from pixelproof.sources.split_resolution import SplitCandidate, resolve_splits


class ArrayPart(NamedTuple):
    """The images and labels of one file or array.

    `pixels` is a uint8 array of shape (image_count, channels, height, width), and `labels` has one entry per image.
    `split` is "train", "validation", "test", or None if the source gives no split. Messages refer to `name`.
    """

    name: str
    split: str | None
    pixels: Pixels
    labels: list[str]


def build_collection(parts: list[ArrayPart], source: Source, classes: list[str] | None = None) -> Collection:
    """Concatenate `parts` split by split. Each image's name is its index within its split.

    `classes` are the format's own names for the labels "0", "1" and so on, if it has any.
    """
    parts = sorted(parts, key=lambda part: part.split or "")
    _check_part_shapes(parts, source)
    part_names = [part.name for part in parts]
    summary = SourceSummary(labels=format_names(part_names))
    candidate = SplitCandidate("the file or array names", [part.split for part in parts])
    part_splits = resolve_splits(part_names, [candidate], source, summary)

    labels_by_split: dict[str | None, list[str]] = {}
    for part, split in zip(parts, part_splits, strict=True):
        labels_by_split.setdefault(split, []).extend(part.labels)
    items = [
        Item(str(index), label, split)
        for split, labels in labels_by_split.items()
        for index, label in enumerate(labels)
    ]
    return Collection(
        items,
        summary,
        arrays=lambda: (part.pixels for part in parts),
        shape=parts[0].pixels.shape[1:],
        numbered_classes=classes or [],
    )


def is_transposed(path: Path) -> bool:
    """Return whether the file at `path` stores its images in column-major order, as the EMNIST files do."""
    return path.name.lower().startswith("emnist")


def _check_part_shapes(parts: list[ArrayPart], source: Source) -> None:
    """Raise InputError unless every part has one label per image, and all images have the same shape."""
    expected_shape = parts[0].pixels.shape[1:]
    for part in parts:
        if len(part.pixels) != len(part.labels):
            raise InputError(
                f"In {source.path}, {part.name} has {len(part.pixels)} images, but {len(part.labels)} labels. "
                "Download the images and the labels again."
            )
        if part.pixels.shape[1:] != expected_shape:
            raise InputError(
                f"In {source.path}, {part.name} has images of shape {list(part.pixels.shape[1:])}, but {parts[0].name} "
                f"has images of shape {list(expected_shape)}. List one of them under `exclude`."
            )
