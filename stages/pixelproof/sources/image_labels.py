"""Determine the label of each image file from tables, directories or file names."""

import posixpath
import re
from collections import defaultdict

from pixelproof.errors import InputError, format_list
from pixelproof.sources.collection import SourceSummary, format_names
from pixelproof.sources.columns import MAX_LISTED_COLUMN_COUNT
from pixelproof.sources.directory_labels import DirectoryLayout, get_directory
from pixelproof.sources.file_name_labels import parse_labels_from_names
from pixelproof.sources.label_tables import LabelTable, merge_column
from pixelproof.sources.listing import Listing
from pixelproof.sources.settings import Source
from pixelproof.sources.split_names import find_split_in_name, find_split_in_path

# A table with such a name may override the class directories without `table` being set.
GROUND_TRUTH_NAME_PATTERN = re.compile("label|metadata|annotation|classes|truth", re.IGNORECASE)


def read_labels_from_tables(
    tables: list[LabelTable], listing: Listing, source: Source, summary: SourceSummary
) -> tuple[dict[str, str], DirectoryLayout]:
    """Return the label of each image that `tables` list, and the layout of those images. Update `summary`."""
    labels = merge_column(tables, "label", source)
    layout = DirectoryLayout(labels, source, provides_labels=False)
    summary.labels = format_names(table.roles.describe_labels() for table in tables)
    summary.record_skipped([name for name in listing.image_names if name not in labels], "no label in any table")
    if override_count := _compare_with_class_directories(tables, labels, layout, listing, source):
        summary.labels += f", which overrides the directories of {override_count:,} image(s)"
    return labels, layout


def read_labels_from_paths(
    listing: Listing, source: Source, summary: SourceSummary
) -> tuple[dict[str, str], DirectoryLayout]:
    """Return each image's label from its directory or file name, and the layout of all images. Update `summary`."""
    uses_directories = source.labels != "file_names"
    layout = DirectoryLayout(listing.image_names, source, provides_labels=uses_directories)
    labels_by_directory = layout.infer_labels() if uses_directories else {}
    labels = {
        name: labels_by_directory[get_directory(name)]
        for name in listing.image_names
        if get_directory(name) in labels_by_directory
    }
    unlabeled_names = [name for name in listing.image_names if name not in labels]
    if labels:
        summary.labels = "directories"
        labels |= _match_names_to_classes(unlabeled_names, set(labels.values()))
    else:
        summary.labels = "file names"
        labels = parse_labels_from_names(unlabeled_names, skip_plausibility_check=not uses_directories)
    _check_unlabeled_images(labels, layout, listing, source, summary)
    _reject_empty_classes(list(labels_by_directory), set(labels.values()), listing, source)
    return labels, layout


def reject_unrecognized_columns(tables: list[LabelTable]) -> None:
    """Raise InputError if one of `tables`, which have no known label column, has a column that could be the label."""
    for table in tables:
        roles = table.roles
        column_names = roles.table.column_names
        optional_columns = [column for column in (roles.split_column, roles.group_column) if column is not None]
        if len(column_names) > 1 + len(optional_columns):  # The one required column contains the file names.
            raise InputError(
                f"{roles.table.path} lists the images, but none of its columns "
                f"({format_names(column_names, MAX_LISTED_COLUMN_COUNT)}) is recognized as the label. Name it with "
                "`columns: {label: NAME}` or, if the directories are the classes, set `labels: folders` and, to use "
                f"the table's splits or groups, `table: {table.name}`."
            )


def _compare_with_class_directories(
    tables: list[LabelTable], labels: dict[str, str], layout: DirectoryLayout, listing: Listing, source: Source
) -> int:
    """Return the number of images whose entry in `labels` differs from their class directory, or 0 without any.

    A table that relabels or omits images of the class directories may contain corrections, or a model's predictions.
    Raise InputError for such a table, unless its name or `source.table` shows that it is the ground truth. Also raise
    it if `tables` list no image in the directory of a held-out split, although that split has class directories.
    """
    classes = set(labels.values())
    class_by_directory = {
        directory: components[0]
        for directory, components in layout.class_components.items()
        if components and components[0] in classes
    }
    directory_names = {name for directory in layout.image_counts for name in directory.split("/")}
    has_class_directories = len(set(class_by_directory.values())) > 1 or classes <= directory_names
    if not has_class_directories:
        return 0

    relabeled_names = [
        name for name, label in labels.items() if class_by_directory.get(get_directory(name), label) != label
    ]
    omitted_names = [
        name for name in listing.image_names if name not in labels and not classes.isdisjoint(name.split("/")[:-1])
    ]
    held_out_names = [
        name for name in omitted_names if find_split_in_path(get_directory(name)) in ("validation", "test")
    ]
    if held_out_names and set(layout.splits.values()) <= {"train", None}:
        raise InputError(
            f"{source.path} has a split in class directories, but {tables[0].name} omits its images, such as "
            f"{format_names(held_out_names)}. Add their rows, or set `labels: folders`."
        )
    if (relabeled_names or omitted_names) and not source.table:
        for table in tables:
            if not GROUND_TRUTH_NAME_PATTERN.search(table.name) and not find_split_in_name(table.name):
                verb = "relabels" if relabeled_names else "omits"
                raise InputError(
                    f"{source.path} has class directories, but {table.name} {verb} "
                    f"{format_names(relabeled_names or omitted_names)}. Set `table: {table.name}` if the table is "
                    f"correct, or `exclude: [{table.name}]`."
                )
    return len(relabeled_names)


def _match_names_to_classes(image_names: list[str], classes: set[str]) -> dict[str, str]:
    """Return the labels parsed from `image_names`, keyed by name, as for test/cat.1.jpg next to train/cat/.

    The result is empty unless all those labels are among `classes`, and all those images are in a subdirectory.
    """
    labels = parse_labels_from_names(image_names, skip_plausibility_check=True)
    if set(labels.values()) <= classes and all("/" in name for name in labels):
        return labels
    return {}


def _check_unlabeled_images(
    labels: dict[str, str], layout: DirectoryLayout, listing: Listing, source: Source, summary: SourceSummary
) -> None:
    """Record an entirely unlabeled split other than train as skipped. Raise InputError on any other unlabeled image."""
    names_by_split = defaultdict(list)
    for name in listing.image_names:
        names_by_split[layout.splits[get_directory(name)]].append(name)
    has_splits = any(layout.splits.values())
    for split, names in names_by_split.items():
        unlabeled_names = [name for name in names if name not in labels]
        if not unlabeled_names:
            continue
        if has_splits and split != "train" and labels and len(unlabeled_names) == len(names):
            locations = [get_directory(name) or name for name in unlabeled_names]
            summary.record_skipped(locations, f"{len(unlabeled_names):,} images with no label")
            continue
        non_image_clause = f", next to {format_names(listing.non_image_names)}" if listing.non_image_names else ""
        raise InputError(
            f"{source.path} has {len(unlabeled_names):,} image(s) outside any class directory, such as "
            f"{format_names(unlabeled_names)}{non_image_clause}. Move each into a directory named after its class, "
            "add a CSV with the columns file and label, set `labels: file_names` for names such as cat_12.jpg, or "
            "list the unlabeled images under `exclude`."
        )


def _reject_empty_classes(class_directories: list[str], classes: set[str], listing: Listing, source: Source) -> None:
    """Raise InputError if an empty sibling of `class_directories` looks like a class that is not among `classes`."""
    parent_directories = {get_directory(directory) for directory in class_directories}
    empty_classes = [
        directory
        for directory in listing.empty_directories
        if get_directory(directory) in parent_directories
        and not find_split_in_name(directory)
        and directory.split("/")[0] not in classes
        and posixpath.basename(directory) not in classes
    ]
    if empty_classes:
        raise InputError(
            f"{source.path} has classes without an image. Add images to these directories, or remove them:"
            f"{format_list(empty_classes)}"
        )
