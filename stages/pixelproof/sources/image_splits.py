"""Determine the split of each image file from tables, directories or file names."""

import posixpath
from dataclasses import replace

from pixelproof.errors import InputError
from pixelproof.sources.collection import SourceSummary, format_names
from pixelproof.sources.directory_labels import DirectoryLayout, get_directory
from pixelproof.sources.label_tables import LabelTable, merge_column
from pixelproof.sources.listing import Listing
from pixelproof.sources.settings import Source
from pixelproof.sources.split_names import find_split_in_name, find_split_in_path
from pixelproof.sources.split_resolution import SplitCandidate, resolve_splits

SPLIT_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".mat", ".xlsx")


def resolve_image_splits(
    names: list[str],
    tables: list[LabelTable],
    layout: DirectoryLayout,
    listing: Listing,
    source: Source,
    summary: SourceSummary,
) -> list[str | None]:
    """Return the split of each of `names`, or None for each if the source has no split. Update `summary`.

    In order of priority, the splits come from a table's column, the tables' names, the directories and the file names.
    """
    candidates = [
        _build_column_candidate(names, tables, source),
        _build_table_name_candidate(names, tables, source),
        SplitCandidate("directories", [layout.splits[get_directory(name)] for name in names]),
    ]
    has_splits = any(any(candidate.splits) for candidate in candidates)
    if not has_splits and all(find_split_in_name(posixpath.basename(name)) for name in names):
        file_name_splits = [find_split_in_name(posixpath.basename(name)) for name in names]
        candidates.append(SplitCandidate("file names", file_name_splits))
    splits = resolve_splits(names, candidates, source, summary)
    if set(splits) == {None}:
        _reject_unread_split_files(listing, tables, source)
    return splits


def _build_column_candidate(names: list[str], tables: list[LabelTable], source: Source) -> SplitCandidate:
    """Return the splits that the split columns of `tables` assign to `names`."""
    origin = format_names(
        table.roles.describe_column(table.roles.split_column)
        for table in tables
        if table.roles.split_column is not None
    )
    splits = merge_column(tables, "split", source)
    return SplitCandidate(origin, [splits.get(name) for name in names])


def _build_table_name_candidate(names: list[str], tables: list[LabelTable], source: Source) -> SplitCandidate:
    """Return the splits that tables such as train.csv, which have no split column, give to `names`.

    Raise InputError if there are such tables, but another table labels further images and gives them no split.
    """
    tables_with_split = []
    tables_without_split = []
    for table in tables:
        if table.roles.split_column is not None:
            continue
        if split := find_split_in_path(table.name):
            items = [(line_number, item._replace(split=split)) for line_number, item in table.numbered_items]
            tables_with_split.append(replace(table, numbered_items=items))
        else:
            tables_without_split.append(table)

    splits = merge_column(tables_with_split, "split", source)
    table_list = format_names(table.name for table in tables_with_split)
    if tables_with_split:
        for table in tables_without_split:
            if table.roles.label_columns and any(item.name not in splits for _, item in table.numbered_items):
                raise InputError(
                    f"In {source.path}, the names of {table_list} specify splits, but that of {table.name} does not. "
                    f"Add train, val or test to its name, or set `exclude: [{table.name}]`."
                )
    return SplitCandidate(f"the names of {table_list}", [splits.get(name) for name in names])


def _reject_unread_split_files(listing: Listing, tables: list[LabelTable], source: Source) -> None:
    """Raise InputError if a file in the top two levels may define a split, but is not among the parsed `tables`."""
    table_names = {table.name for table in tables}
    unread_names = [
        name
        for name in listing.non_image_names
        if name not in table_names
        and name.count("/") < 2
        and name.lower().endswith(SPLIT_FILE_SUFFIXES)
        and ("split" in name.lower() or find_split_in_name(posixpath.basename(name)) == "test")
    ]
    if unread_names:
        raise InputError(
            f"{source.path} contains {format_names(unread_names)}, which may define a split in an unsupported format. "
            f"Convert it to a CSV with the columns file, label and split, or set `exclude: [{unread_names[0]}]` to "
            "have a split generated."
        )
