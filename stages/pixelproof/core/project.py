"""Find the current project, and make the modules that its owner edits importable as parts of the library.

The library is the installed pixelproof package. A project is a directory with dvc.yaml and stages/pixelproof/, and its
owner is the user who edits it.
"""

import sys
from functools import cache
from pathlib import Path

import pixelproof
from pixelproof.errors import InputError

LIBRARY_DIRECTORY = Path(__file__).resolve().parents[1]
PROJECT_PACKAGE = Path("stages/pixelproof")
EXTENSIBLE_PACKAGES = ("networks", "training", "sources")
# The library modules of which a project gets a copy for its owner to edit.
EDITABLE_MODULES = (
    "networks/[!._]*.py",
    "training/loop.py",
    "training/loss.py",
    "training/optimizers.py",
    "training/custom_settings.py",
    "sources/custom_readers.py",
)


def find_project_root() -> Path | None:
    """Return the project that contains the current directory, searching upwards as git and DVC do."""
    for directory in (Path.cwd(), *Path.cwd().parents):
        if (directory / "dvc.yaml").is_file() and (directory / PROJECT_PACKAGE).is_dir():
            return directory
    return None


def has_library_copy(project_root: Path) -> bool:
    """Return whether the project contains the whole library, as a clone of pixelproof or a project before 0.3 does."""
    return (project_root / PROJECT_PACKAGE / "errors.py").is_file()


def add_project_modules(package_path: list[str], package_name: str) -> None:
    """Put the project's directory for one of `EXTENSIBLE_PACKAGES` first on `package_path`, the package's `__path__`.

    The project's stages/ and stages/pixelproof/ are searched last, so that its modules can import the owner's other
    files from any program.
    """
    project_root = _find_imported_project()
    if project_root is None or has_library_copy(project_root):
        return
    project_package = project_root / PROJECT_PACKAGE
    package_path.insert(0, str(project_package / package_name.rpartition(".")[2]))
    if str(project_package) not in pixelproof.__path__:
        pixelproof.__path__.append(str(project_package))
        sys.path.append(str(project_package.parent))


def shadows_library_module(relative_path: Path) -> bool:
    """Return whether a module at this path in stages/pixelproof/ has the name of a non-editable library module."""
    if relative_path.name == "__init__.py" or any(relative_path.match(pattern) for pattern in EDITABLE_MODULES):
        return False
    library_path = LIBRARY_DIRECTORY / relative_path
    return library_path.exists() or (library_path.with_suffix("") / "__init__.py").exists()


def check_imported_project() -> None:
    """Raise InputError if this process imports other code than the current project's.

    For a project with a copy of the library, all modules are compared. For any other, only networks/ is.
    """
    project_root = find_project_root()
    if project_root is None:
        return
    project_package = project_root / PROJECT_PACKAGE
    if has_library_copy(project_root):
        if _read_sources(project_package) != _read_sources(LIBRARY_DIRECTORY):
            raise InputError(
                f"The project in {project_root} contains its own copy of pixelproof, and Python imported the one in "
                f"{LIBRARY_DIRECTORY}. Use the project's .venv, which `make install` builds, or run "
                "`pixelproof upgrade`."
            )
    elif project_root != _find_imported_project():
        imported_root = _find_imported_project()
        imported_package = imported_root / PROJECT_PACKAGE if imported_root else LIBRARY_DIRECTORY
        if _read_sources(project_package / "networks") != _read_sources(imported_package / "networks"):
            raise InputError(
                f"pixelproof was imported outside the project in {project_root}, which has code of its own. Start "
                "Python in that project, or change to its directory before the first import of pixelproof."
            )


@cache
def _find_imported_project() -> Path | None:
    """Return the project that was current at the first call. A process imports the modules of only that project."""
    return find_project_root()


def _read_sources(directory: Path) -> dict[Path, bytes]:
    """Return the content of the Python modules under `directory`, by relative path."""
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("[!._]*.py")}
