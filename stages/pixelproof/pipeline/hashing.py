"""Compute DVC's hashes without DVC, for paths that are not in the stage graph or are outside the project."""

import hashlib
import json
from pathlib import Path

from pixelproof.core.dvcignore import iterate_visible_files

DIRECTORY_HASH_SUFFIX = ".dir"


def compute_path_hash(path: Path) -> str | None:
    """Return DVC's hash of the file or directory at `path`, or None if it does not exist."""
    if path.is_dir():
        files = map(Path, iterate_visible_files(path))
        file_hashes = {file.relative_to(path).as_posix(): str(compute_path_hash(file)) for file in files}
        return compute_directory_hash(file_hashes)
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def compute_directory_hash(file_hashes: dict[str, str]) -> str:
    """Return DVC's hash of a directory. `file_hashes` maps the relative POSIX path of each file to its MD5 hash."""
    listing = [{"md5": file_hash, "relpath": path} for path, file_hash in sorted(file_hashes.items())]
    content = json.dumps(listing, sort_keys=True).encode()
    return hashlib.md5(content, usedforsecurity=False).hexdigest() + DIRECTORY_HASH_SUFFIX
