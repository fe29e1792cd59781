"""List the files under a directory, and separate the images from the other files."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from pixelproof.core.dvcignore import list_visible_entries
from pixelproof.errors import InputError
from pixelproof.images.decoding import is_image_file
from pixelproof.sources.collection import normalize_text
from pixelproof.sources.exclusion import compile_exclude_patterns

# Operating systems and tools create entries with these names. They are compared in lower case.
IGNORED_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "@eadir", "__pycache__"}
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif")
# These formats cannot be decoded. Such a file is listed as an image, so that it causes an error, unless the same
# directory has a supported image with the same stem.
RAW_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2")
UNSUPPORTED_IMAGE_SUFFIXES = (*RAW_SUFFIXES, ".dcm", ".jp2", ".jxl", ".svg", ".psd")


class Listing:
    """The files under `root`, without hidden entries and `IGNORED_NAMES`.

    A name is a path relative to `root`, with forward slashes. Names have the same order on every operating system.

    Attributes:
        image_names: The files that are images, judging by their extension or else by their content.
        non_image_names: The remaining files.
        excluded_names: The files that an `exclude` pattern matches, and all entries under a matched directory.
        empty_directories: The subdirectories that have no entries other than ignored ones.
    """

    def __init__(self, root: Path, exclude: list[str] | None = None, *, tracked: bool = True) -> None:
        """List `root`, omitting what the .gitignore patterns in `exclude` match.

        `tracked` means that DVC tracks `root`. DVC detects no changes in files that .dvcignore matches or behind
        symbolic links to directories, so the former are then omitted, and the latter raise InputError.
        """
        self.root = root
        self.image_names: list[str] = []
        self.non_image_names: list[str] = []
        self.excluded_names: list[str] = []
        self.empty_directories: list[str] = []
        self._is_tracked = tracked
        self._exclude_spec = compile_exclude_patterns(exclude) if exclude else None

        names = list(self._walk_directory(root, prefix=""))
        supported_stems = {posixpath.splitext(name)[0] for name in names if name.lower().endswith(IMAGE_SUFFIXES)}
        for name in names:
            if self._is_image(name, supported_stems):
                self.image_names.append(name)
            else:
                self.non_image_names.append(name)

    def _is_image(self, name: str, supported_stems: set[str]) -> bool:
        if name.lower().endswith(IMAGE_SUFFIXES):
            return True
        if name.lower().endswith(UNSUPPORTED_IMAGE_SUFFIXES):
            return posixpath.splitext(name)[0] not in supported_stems
        return is_image_file(self.root / name)

    def _walk_directory(self, directory: str | Path, prefix: str) -> Iterator[str]:
        """Yield the files under `directory`, each preceded by `prefix`. Record excluded files and empty directories."""
        entries = self._list_entries(directory)
        if not entries and prefix:
            self.empty_directories.append(prefix.removesuffix("/"))
        for entry in entries:
            name = f"{prefix}{entry.name}/" if entry.is_dir() else f"{prefix}{entry.name}"
            if self._exclude_spec and self._exclude_spec.match_file(normalize_text(name)):
                paths = Path(entry.path).rglob("*") if entry.is_dir() else [Path(entry.path)]
                self.excluded_names += sorted(path.relative_to(self.root).as_posix() for path in paths)
            elif not entry.is_dir():
                yield name
            elif self._is_tracked and entry.is_symlink():
                raise InputError(
                    f"{entry.path} is a symbolic link to a directory, and DVC does not detect changes behind links. "
                    "Replace the link with a copy of the directory."
                )
            else:
                yield from self._walk_directory(entry.path, prefix=name)

    def _list_entries(self, directory: str | Path) -> list[os.DirEntry[str]]:
        """Return the entries of `directory` that are neither hidden nor ignored, sorted by name."""
        if self._is_tracked:
            entries = list_visible_entries(directory)
        else:
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        return [
            entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in IGNORED_NAMES
        ]
