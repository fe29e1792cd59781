"""Combine the splits that a source's columns, table names, directories and file names assign to its images.

If the source defines no split, every image's split is None, and a later step generates the split from content hashes.
"""

from typing import NamedTuple

from pixelproof.errors import InputError
from pixelproof.sources.collection import Item, SourceSummary, format_names
from pixelproof.sources.settings import Source, is_column_disabled
from pixelproof.sources.split_names import find_split_in_path

# Each pair is (the split of higher priority, the split of lower priority). The other unequal pairs are accepted,
# because validation images are often stored in the directory of another split.
CONFLICTING_SPLITS = {("train", "test"), ("test", "train"), ("train", "validation")}


class SplitCandidate(NamedTuple):
    """The split, or None, that one origin assigns to each image. `origin` is a phrase for messages."""

    origin: str
    splits: list[str | None]


def resolve_splits(
    names: list[str], candidates: list[SplitCandidate], source: Source, summary: SourceSummary
) -> list[str | None]:
    """Return the split of each of `names`, and record the origins in `summary`.

    `candidates` are in descending order of priority. If `source.columns.split` names a column, only the first is used.
    A candidate that gives all images the same split, as a single train/ directory does, is ignored if another
    candidate distinguishes between them. If no image is in a split other than train, every result is None.

    Raise InputError if the candidates conflict, or if they give a split to only some of the images.
    """
    selected = [candidate for candidate in candidates if len(set(candidate.splits)) > 1]
    if not selected:
        selected = [candidate for candidate in candidates if any(candidate.splits)]
    if all(set(candidate.splits) <= {"train", None} for candidate in selected):
        return [None] * len(names)
    if source.columns.split and not is_column_disabled(source.columns.split):
        selected = candidates[:1]

    primary, *fallbacks = selected
    splits = primary.splits
    for fallback in fallbacks:
        for name, split, fallback_split in zip(names, splits, fallback.splits, strict=True):
            if (split, fallback_split) in CONFLICTING_SPLITS:
                raise InputError(
                    f"In {source.path}, the split of {name} is {split} according to {primary.origin}, but "
                    f"{fallback_split} according to {fallback.origin}. Fix one of them or, to give a column priority, "
                    "name it with `columns: {split: NAME}`."
                )
        splits = [split or fallback_split for split, fallback_split in zip(splits, fallback.splits, strict=True)]
    if unassigned_names := [name for name, split in zip(names, splits, strict=True) if not split]:
        raise InputError(
            f"In {source.path}, the splits come from {primary.origin}, but there is no split for "
            f"{format_names(unassigned_names)}. Assign those to train, val or test too, or list them under `exclude`."
        )
    summary.splits = f"from {' and '.join(candidate.origin for candidate in selected)}"
    return splits


def assign_row_splits(items_by_file: dict[str, list[Item]], source: Source, summary: SourceSummary) -> list[Item]:
    """Concatenate the items of files with one image per row, and resolve their splits. Update `summary`.

    `items_by_file` is keyed by relative path. An item's own split comes from a column, and has priority over the path.
    """
    items: list[Item] = []
    path_splits: list[str | None] = []
    for file_name, file_items in items_by_file.items():
        items += file_items
        path_splits += [find_split_in_path(file_name)] * len(file_items)
    candidates = [
        SplitCandidate("a column", [item.split for item in items]),
        SplitCandidate("the file names", path_splits),
    ]
    splits = resolve_splits([item.name for item in items], candidates, source, summary)
    return [item._replace(split=split) for item, split in zip(items, splits, strict=True)]
