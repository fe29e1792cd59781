"""Derive the images' groups from their names with the setting `group_pattern`."""

import re

from pixelproof.errors import InputError
from pixelproof.sources.collection import Item, SourceSummary, format_names
from pixelproof.sources.settings import Source


def apply_group_pattern(items: list[Item], source: Source, summary: SourceSummary) -> list[Item]:
    """Return `items` with the groups that `source.group_pattern` extracts from their names. Update `summary`.

    An item's group is the pattern's first capturing group or, if it has none, the whole match. Raise InputError if a
    name does not match. Without a pattern, return `items` unchanged.
    """
    if not source.group_pattern:
        return items
    pattern = re.compile(source.group_pattern)
    capture_index = 1 if pattern.groups else 0
    grouped_items = []
    unmatched_names = []
    for item in items:
        if match := pattern.search(item.name):
            grouped_items.append(item._replace(group=match[capture_index]))
        else:
            unmatched_names.append(item.name)
    if unmatched_names:
        raise InputError(
            f"The group_pattern {source.group_pattern} does not match {format_names(unmatched_names)}. Fix the pattern."
        )
    summary.groups = f"the pattern {source.group_pattern}"
    return grouped_items
