"""The version of the installed library, and the version that a project uses."""

import json
from pathlib import Path

from packaging.version import InvalidVersion, Version

from pixelproof.core.library_pin import LOCK_PATH, build_invalid_lock_error
from pixelproof.core.project import LIBRARY_DIRECTORY, PROJECT_PACKAGE, has_library_copy
from pixelproof.errors import InputError

FIRST_VERSION = Version("0.1.0")  # This release had no VERSION file.


def read_version(library_directory: Path = LIBRARY_DIRECTORY) -> Version:
    """Return the version of the library in `library_directory`."""
    path = library_directory / "VERSION"
    try:
        return Version(path.read_text().strip()) if path.exists() else FIRST_VERSION
    except InvalidVersion:
        raise InputError(f"{path} does not contain one version number. Resolve its conflict, or restore it.") from None


def read_project_version(project_root: Path) -> Version:
    """Return the version of the library that a project pins or contains."""
    if has_library_copy(project_root):
        return read_version(project_root / PROJECT_PACKAGE)
    try:
        return Version(json.loads((project_root / LOCK_PATH).read_bytes())["version"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        raise build_invalid_lock_error(project_root / LOCK_PATH) from None
