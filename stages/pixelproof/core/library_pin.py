"""The digests by which a project's pixelproof.lock pins the installed library.

The library is divided into components, each with one digest. A stage lists the components that it imports as DVC
parameters, so an upgrade reruns only the stages whose code changed. Each package is a component. The component `core`
also covers errors.py and params.py, and the component `settings` covers the schema of params.yaml in all packages.
"""

import hashlib
import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from pixelproof.core.project import LIBRARY_DIRECTORY, PROJECT_PACKAGE, shadows_library_module
from pixelproof.errors import InputError

LOCK_PATH = Path("pixelproof.lock")
_DIGEST_LENGTH = 32  # hexadecimal digits


def read_library_files() -> dict[str, bytes]:
    """Return the content of each file of the installed library, by sorted POSIX path relative to its directory."""
    files = {}
    # Hidden files and directories, editor backups (`name~`) and bytecode are skipped.
    for path in LIBRARY_DIRECTORY.rglob("[!.]*[!~]"):
        name = path.relative_to(LIBRARY_DIRECTORY).as_posix()
        if not re.search(r"(^|/)(\.|__pycache__)", name) and path.is_file():
            files[name] = path.read_bytes()
    return dict(sorted(files.items()))


def list_components(library_path: PurePosixPath) -> list[str]:
    """Return the components that cover a file or package, given relative to the library. The narrowest is first."""
    package = library_path.parts[0]
    if package in ("__init__.py", "errors.py", "params.py"):
        return ["core"]
    if package in ("__main__.py", "VERSION"):
        return ["commands"]
    has_settings = (LIBRARY_DIRECTORY / package / "settings.py").exists()
    if has_settings and library_path.name in ("__init__.py", "settings.py"):
        return ["settings", package]
    return [package]


def compute_library_digests() -> dict[str, dict[str, Any]]:
    """Return `{component: {digest: {}}}` for the installed library.

    A digest is stored as the key of an empty mapping. DVC tracks that value, but `dvc exp show` adds no column for it.
    """
    hashes: dict[str, Any] = {}
    for name, content in read_library_files().items():
        for component in list_components(PurePosixPath(name)):
            # The name and the length delimit each file, so that a renamed file or moved code changes the digest.
            hashes.setdefault(component, hashlib.sha256()).update(b"%b %d\n%b" % (name.encode(), len(content), content))
    return {component: {hashes[component].hexdigest()[:_DIGEST_LENGTH]: {}} for component in sorted(hashes)}


def build_invalid_lock_error(path: Path) -> InputError:
    """Return the error for a pixelproof.lock at `path` that is missing or cannot be parsed."""
    cause = "is missing"
    if path.exists():
        cause = "has merge conflict markers" if re.search(rb"(?m)^<{7} ", path.read_bytes()) else "is corrupt"
    return InputError(
        f"{path.name} {cause}. Find its last valid version with `git log -- {path.name}`, restore that with "
        f"`git checkout COMMIT -- {path.name}`, and commit it."
    )


def check_installed_library(project_root: Path) -> None:
    """Raise InputError unless the installed library has the digests in the project's pixelproof.lock, and no
    module of the project has the name of a library module that is not editable.

    Every project's stages/pixelproof/__init__.py calls this function, so its name and signature must not change.
    """
    try:
        lock = json.loads((project_root / LOCK_PATH).read_bytes())
        pinned_version = lock["version"]
        pinned_digests = dict(lock["library"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        raise build_invalid_lock_error(project_root / LOCK_PATH) from None
    if compute_library_digests() == pinned_digests:
        _check_module_names(project_root / PROJECT_PACKAGE)
        return
    installed_version = (LIBRARY_DIRECTORY / "VERSION").read_text().strip()
    difference = "has different code" if installed_version == pinned_version else f"is version {installed_version}"
    raise InputError(
        f"{LOCK_PATH} pins pixelproof {pinned_version}, but the library in {LIBRARY_DIRECTORY} {difference}. To "
        "install the pinned one, run `make install` and activate .venv, or run `pip install --force-reinstall "
        f"--no-deps stages/vendor/pixelproof-{pinned_version}-py3-none-any.whl`. To pin the installed one, run "
        "`pixelproof upgrade`."
    )


def _check_module_names(project_package: Path) -> None:
    for path in project_package.rglob("*.py"):
        relative_path = path.relative_to(project_package)
        if shadows_library_module(relative_path):
            name = (PROJECT_PACKAGE / relative_path).as_posix()
            raise InputError(f"{name} has the name of a module of the library. Rename it.")
