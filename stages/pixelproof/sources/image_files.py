"""Read a directory of image files, whose labels and splits come from tables, directories or file names.

If these origins contradict each other, reading fails with a message that names the setting that resolves the conflict.
"""

from pixelproof.sources.collection import Collection, Item, SourceSummary, format_names, normalize_text
from pixelproof.sources.image_labels import read_labels_from_paths, read_labels_from_tables, reject_unrecognized_columns
from pixelproof.sources.image_splits import resolve_image_splits
from pixelproof.sources.label_tables import merge_column, read_label_tables
from pixelproof.sources.listing import Listing
from pixelproof.sources.settings import Source


def read_image_files(listing: Listing, source: Source) -> Collection:
    """Return the labeled images of `listing`. With `labels: auto`, a table's labels take priority over the paths."""
    summary = SourceSummary(labels="")
    tables = read_label_tables(listing, source, summary)
    labeled_tables = [table for table in tables if table.roles.label_columns]
    if labeled_tables and source.labels == "auto":
        labels, layout = read_labels_from_tables(labeled_tables, listing, source, summary)
        names = sorted(labels)  # The order of a table's rows must not affect the result.
    else:
        if source.labels == "auto":
            reject_unrecognized_columns(tables)
        labels, layout = read_labels_from_paths(listing, source, summary)
        names = list(labels)

    splits = resolve_image_splits(names, tables, layout, listing, source, summary)
    groups = merge_column(tables, "group", source)
    summary.groups = format_names(
        table.roles.describe_column(table.roles.group_column)
        for table in tables
        if table.roles.group_column is not None
    )
    items = [
        Item(normalize_text(name), labels[name], split, groups.get(name))
        for name, split in zip(names, splits, strict=True)
    ]
    return Collection(items, summary, files=lambda: (f"{listing.root}/{name}" for name in names))
