"""Infer the splits and labels of image files from the directories that contain them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from pixelproof.errors import InputError
from pixelproof.sources.collection import format_names, normalize_text
from pixelproof.sources.settings import Source
from pixelproof.sources.split_names import find_split_in_name, parse_split_name

# A directory with such a name, for example "images" or "batch_2", is unlikely to be a class.
GENERIC_NAME_PATTERN = re.compile(
    r"(all|data(sets?)?|im(age|g)s?|photos|pictures|raw|examples|samples|masks|thumbnails|output|unlabell?ed)"
    r"|.*(batch|part|folder|chunk|shard|fold|session|export|upload|images)[\W_]*\d+",
    re.IGNORECASE,
)
# If the subdirectories of one class contain a larger fraction of all images, they are probably the real classes.
MAX_NESTED_FRACTION = 0.75


class DirectoryLayout:
    """The split and the possible class names of each directory that contains images.

    All dictionaries are keyed by the directory's path relative to the root. The key of the root itself is "".

    Attributes:
        image_counts: The number of images directly inside the directory.
        splits: The split that a component of the directory's path names, or None.
        class_components: The components of the path that remain without the split and the parents that all share.
    """

    def __init__(self, image_names: Iterable[str], source: Source, *, provides_labels: bool) -> None:
        """Analyze the relative paths `image_names`. `provides_labels` is false if the labels have another origin."""
        self._source = source
        self._provides_labels = provides_labels
        self.image_counts = Counter(get_directory(name) for name in image_names)
        self.splits: dict[str, str | None] = dict.fromkeys(self.image_counts)
        self.class_components = {
            directory: directory.split("/") if directory else [] for directory in self.image_counts
        }
        split_depth = self._find_split_depth(list(self.class_components.values()))
        if split_depth is not None:
            self._extract_splits(split_depth)
        self._remove_common_parents()

    def infer_labels(self) -> dict[str, str]:
        """Return the label of each directory that belongs to a class.

        Raise InputError if the classes are ambiguous, unless `source.labels` or `source.classes` is set.
        """
        label_index = -1 if self._source.labels == "inner_folders" else 0
        labels = {
            directory: normalize_text(components[label_index])
            for directory, components in self.class_components.items()
            if components
        }
        if self._source.labels == "auto" and not self._source.classes:
            labels = self._remove_placeholder_labels(labels)
            self._reject_ambiguous_classes(list(labels))
        return labels

    def _find_split_depth(self, paths: list[list[str]]) -> int | None:
        """Return the index of the path component that names the split, or None if no component does.

        Each of `paths` is the list of a directory's components, such as ["train", "cat"].
        """
        for depth in range(max(map(len, paths), default=0)):
            names = {path[depth] for path in paths if len(path) > depth}
            parent_names = {path[depth] for path in paths if len(path) > depth + 1}
            splits = {find_split_in_name(name) for name in names}
            is_deepest_level = not parent_names
            is_only_level = is_deepest_level and depth == 0
            if self._provides_labels and is_only_level and (None in splits or self._source.classes):
                continue  # In this layout "train" is a class, as in bus/ and train/.
            # Every name contains a split. If it is always the same one, a partial match such as "test_tube" is ignored.
            if None not in splits and (len(splits) > 1 or all(parse_split_name(name) for name in names)):
                return depth

            # Directories that are not splits may be siblings of the splits, as in train/, test/ and extra/.
            has_configured_class = not names.isdisjoint(self._source.classes or ())
            if self._provides_labels and (is_deepest_level or has_configured_class):
                continue
            train_has_subdirectories = any(parse_split_name(name) == "train" for name in parent_names)
            if "train" in splits and (train_has_subdirectories or len(splits - {None}) > 1):
                return depth
        return None

    def _extract_splits(self, depth: int) -> None:
        """Move the component at index `depth` from `class_components` to `splits`, wherever it names a split."""
        for directory, components in self.class_components.items():
            split = find_split_in_name(components[depth]) if len(components) > depth else None
            if split:
                self.splits[directory] = split
                split_name = components.pop(depth)
                # Archives are often extracted as train/train/.
                while components[depth : depth + 1] == [split_name] and self._has_single_child(directory, depth):
                    del components[depth]
            elif depth == 0 and len(set(components)) == 1:
                components.clear()  # This is a sibling of the splits without class subdirectories, such as predict/.

    def _has_single_child(self, directory: str, depth: int) -> bool:
        """Return whether all images under the ancestor of `directory` at `depth` are in the same child of it."""
        child_path = directory.split("/")[: depth + 2]
        paths = (other_directory.split("/") for other_directory in self.image_counts)
        return all(path[: depth + 2] == child_path for path in paths if path[: depth + 1] == child_path[:-1])

    def _remove_common_parents(self) -> None:
        """Remove the leading components that all directories share, unless such a component is the only class."""
        while True:
            paths = self.class_components.values()
            first_components = {components[0] for components in paths if components}
            if len(first_components) != 1:
                return
            parent_name = first_components.pop()
            if parent_name in (self._source.classes or ()):
                return
            has_subdirectories = any(len(components) > 1 for components in paths)
            if not has_subdirectories and not GENERIC_NAME_PATTERN.fullmatch(parent_name):
                return
            self.class_components = {
                directory: components[1:] for directory, components in self.class_components.items()
            }

    def _remove_placeholder_labels(self, labels: dict[str, str]) -> dict[str, str]:
        """Return `labels` without directories such as test/unknown/, whose generic name only the test split has."""
        non_test_labels = {label for directory, label in labels.items() if self.splits[directory] != "test"}
        placeholders = {
            label
            for label in set(labels.values()) - non_test_labels
            if label == "unknown" or GENERIC_NAME_PATTERN.fullmatch(label)
        }
        return {directory: label for directory, label in labels.items() if label not in placeholders}

    def _reject_ambiguous_classes(self, directories: list[str]) -> None:
        """Raise InputError if the outermost class components of `directories` may not be the classes."""
        children_by_class: dict[str, set[str]] = defaultdict(set)
        for directory in directories:
            class_name, *descendants = self.class_components[directory]
            children = children_by_class[class_name]
            if descendants and not GENERIC_NAME_PATTERN.fullmatch(descendants[0]):
                children.add(descendants[0])
        self._reject_shared_children(children_by_class)
        self._reject_dominant_nested_class(children_by_class, directories)
        self._reject_generic_class_names(list(children_by_class))

    def _reject_shared_children(self, children_by_class: dict[str, set[str]]) -> None:
        """Reject a layout such as site1/cat/, site1/dog/, site2/cat/ and site2/dog/."""
        nested_classes = [name for name, children in children_by_class.items() if len(children) > 1]
        child_counts = Counter(child for name in nested_classes for child in children_by_class[name])
        shared_children = sorted(child for child, count in child_counts.items() if count > 1)
        if len(shared_children) > 1:
            raise InputError(
                f"In {self._source.path}, the classes could be {format_names(nested_classes)}, or "
                f"{format_names(shared_children)}. Set `labels: folders` for the outer directories, or "
                "`labels: inner_folders` for the inner directories."
            )

    def _reject_dominant_nested_class(self, children_by_class: dict[str, set[str]], directories: list[str]) -> None:
        """Reject a layout such as pets/cat/ and pets/dog/ next to a few images in examples/."""
        nested_classes = [name for name, children in children_by_class.items() if len(children) > 1]
        if len(nested_classes) != 1 or len(children_by_class) == 1:
            return
        nested_class = nested_classes[0]
        nested_count = 0
        for directory in directories:
            class_name, *descendants = self.class_components[directory]
            if class_name == nested_class and descendants:
                nested_count += self.image_counts[directory]
        total_count = sum(self.image_counts[directory] for directory in directories)
        if nested_count > MAX_NESTED_FRACTION * total_count:
            raise InputError(
                f"Most images in {self._source.path} are under {nested_class}, whose subdirectories "
                f"{format_names(sorted(children_by_class[nested_class]))} look like the classes. Set `path` to that "
                f"directory or, if {format_names(children_by_class)} are the classes, set `labels: folders`."
            )

    def _reject_generic_class_names(self, class_names: list[str]) -> None:
        """Reject classes that are named like a held-out split or match `GENERIC_NAME_PATTERN`."""
        # Like "train", the word "valid" is also a plausible class name.
        rejected_names = [
            name for name in class_names if parse_split_name(name) in ("test", "validation") and name.lower() != "valid"
        ]
        rejected_names += [name for name in class_names if GENERIC_NAME_PATTERN.fullmatch(name)]
        if rejected_names:
            raise InputError(
                f"{self._source.path} has the directory {format_names(rejected_names)}, which does not look like a "
                "class. Set `path` to the parent directory of the classes, move the classes into train/ if it is a "
                f"split, add a CSV with the columns file and label, set `exclude: [{rejected_names[0]}]` or, if it is "
                "a class, set `labels: folders`."
            )


def get_directory(name: str) -> str:
    """Return the relative path `name` without its last component, or "" if it has only one."""
    return name.rpartition("/")[0]
