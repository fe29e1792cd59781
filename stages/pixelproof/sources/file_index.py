"""Resolve the file references in a label table to image files."""

import posixpath
import re
from collections import defaultdict
from pathlib import PureWindowsPath
from urllib.parse import unquote

from pixelproof.sources.collection import normalize_text
from pixelproof.sources.listing import IMAGE_SUFFIXES, Listing
from pixelproof.sources.split_names import find_split_in_name, find_split_in_path
from pixelproof.sources.tables import Table

UPLOAD_PREFIX_PATTERN = re.compile(r"^[0-9a-f]{8}-")  # Label Studio prepends this to the name of an uploaded file.


class FileIndex:
    """Looks up image files by the references that tables use.

    A reference is a path or its trailing components, with or without the extension, in any letter case.

    Attributes:
        excluded_images: The images that `exclude` matches. They are indexed so that their rows can be dropped.
    """

    def __init__(self, listing: Listing) -> None:
        self.root = listing.root
        self.excluded_images = {name for name in listing.excluded_names if name.lower().endswith(IMAGE_SUFFIXES)}
        self._names_by_key: dict[str, list[str]] = defaultdict(list)
        for name in [*listing.image_names, *sorted(self.excluded_images)]:
            for subpath in _list_trailing_subpaths(normalize_text(name).lower()):
                for key in {subpath, posixpath.splitext(subpath)[0]}:
                    self._names_by_key[key].append(name)

    def find_matches(self, reference: str, table_directory: str = "") -> list[str]:
        """Return the images that `reference` could denote. A match relative to `table_directory` has priority."""
        path = _normalize_reference(reference).lower()
        relative_path = posixpath.normpath(f"{table_directory.lower()}/{path}") if table_directory else path
        if matches := self._names_by_key.get(relative_path) or self._names_by_key.get(path):
            return matches

        # The reference may have extra leading components, as a path from another machine or a labeling tool does.
        is_external = _is_outside_root(path)
        # Label Studio refers to a local file as /data/local-files/?d=PATH, with PATH percent-encoded.
        subpaths = _list_trailing_subpaths(unquote(path).replace("?d=", ""))
        if is_external:
            subpaths.append(UPLOAD_PREFIX_PATTERN.sub("", subpaths[-1]))
        for subpath in subpaths:
            names = self._names_by_key.get(subpath, [])
            if matches := [name for name in names if is_external or name.lower() == subpath]:
                return matches
        return []

    def resolve_reference(
        self, reference: str, split: str | None, table_directory: str, table: Table, line_number: int
    ) -> str:
        """Return the path under the root of the image that `reference` denotes, in a row of `table` with `split`.

        If no image matches, return the normalized reference, so that it is later reported with the unreadable files.
        Raise InputError if the reference is ambiguous, or if it is unmatched and points outside the root.
        """
        path = _normalize_reference(reference)
        matches = self.find_matches(reference, table_directory)
        if not matches and _is_outside_root(path):
            raise table.create_error(
                line_number,
                f"{reference} is outside {self.root}, so DVC would not detect changes to it. Move it into that "
                "directory.",
            )
        if len(matches) > 1:
            matches = self._select_preferred_matches(matches, posixpath.join(table_directory, path), split)
        if "/" not in path and split == "train" and find_split_in_name(table.path.name) == "train":
            # If train/12.jpg is missing, the reference 12.jpg must not resolve to test/12.jpg.
            matches = [name for name in matches if find_split_in_path(posixpath.dirname(name)) != "test"]
        if len(matches) > 1 and not self.excluded_images.issuperset(matches):
            raise table.create_error(
                line_number, f"{reference} could be {matches[0]} or {matches[1]}. Write its full path."
            )
        return matches[0] if matches else path

    def _select_preferred_matches(self, matches: list[str], full_path: str, split: str | None) -> list[str]:
        """Prefer the `matches` at `full_path`, then those in a directory of `split`, then those not excluded."""

        def is_exact_match(name: str) -> bool:
            normalized_name = normalize_text(name)
            return full_path in (normalized_name, posixpath.splitext(normalized_name)[0])

        def is_in_split(name: str) -> bool:
            directory_names = name.split("/")[:-1]
            return split is not None and split in map(find_split_in_name, directory_names)

        def is_included(name: str) -> bool:
            return name not in self.excluded_images

        for is_preferred in (is_exact_match, is_in_split, is_included):
            matches = [name for name in matches if is_preferred(name)] or matches
        return matches


def _normalize_reference(reference: str) -> str:
    """Return `reference` as a normalized path with forward slashes."""
    return posixpath.normpath(normalize_text(reference.strip()).replace("\\", "/"))


def _is_outside_root(path: str) -> bool:
    """Return whether the normalized `path` is absolute, starts with "../", is a URL or has a Windows drive."""
    return path.startswith(("/", "../")) or ":/" in path or (":" in path and bool(PureWindowsPath(path).anchor))


def _list_trailing_subpaths(path: str) -> list[str]:
    """Return, for example, ["a/b/c", "b/c", "c"] for the `path` "a/b/c"."""
    components = path.split("/")
    return ["/".join(components[start:]) for start in range(len(components))]
