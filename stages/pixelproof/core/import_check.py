"""Reject a stage that imports code which dvc.yaml does not declare. DVC would miss an edit to that code."""

import sys
from pathlib import Path, PurePosixPath

from pixelproof.core.library_pin import LOCK_PATH, list_components
from pixelproof.core.project import LIBRARY_DIRECTORY, has_library_copy
from pixelproof.core.stage_dependencies import PIPELINE_PATH, StageDependencies
from pixelproof.errors import InputError, format_list


def check_imports_declared(dependencies: StageDependencies) -> None:
    """Raise InputError, with the lines to add, unless `dependencies` covers each imported project or library module."""
    stage_name = dependencies.stage_name
    namespaces = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    module_paths = [str(namespace["__file__"]) for namespace in namespaces if namespace.get("__file__")]
    remedies = []
    if missing_paths := _find_undeclared_project_files(module_paths, dependencies.paths):
        lines = format_list(f"- {path}" for path in missing_paths)
        remedies.append(f"Add to the deps of {stage_name} in {PIPELINE_PATH}:{lines}")
    if missing_components := _find_undeclared_components(module_paths, dependencies.library_components):
        keys = ", ".join(f"library.{component}" for component in missing_components)
        remedies.append(f"Add to the params of {stage_name} in {PIPELINE_PATH}:\n  - {LOCK_PATH}: [{keys}]")
    if remedies:
        cause = f"{stage_name} imports code that it does not declare, so DVC would miss a change to that code. "
        raise InputError(cause + "\n".join(remedies))


def _find_undeclared_project_files(module_paths: list[str], declared_paths: list[Path]) -> list[str]:
    project_root = Path.cwd().resolve()
    declared_paths = [path.resolve() for path in declared_paths]
    # Installed modules are skipped by name, because resolving thousands of paths is slow.
    enclosing_directories = {str(directory) for directory in (project_root, *project_root.parents)}
    python_prefixes = tuple({sys.prefix, sys.base_prefix} - enclosing_directories)
    undeclared_paths = set()
    for module_path in module_paths:
        if "site-packages" in module_path or module_path.startswith(python_prefixes):
            continue
        path = Path(module_path).resolve()
        is_declared = any(path.is_relative_to(declared_path) for declared_path in declared_paths)
        if path.is_relative_to(project_root) and path.is_file() and not is_declared:
            undeclared_paths.add(path.relative_to(project_root).as_posix())
    return sorted(undeclared_paths)


def _find_undeclared_components(module_paths: list[str], declared_components: set[str]) -> list[str]:
    """Return the components to declare so that `declared_components` covers each library file in `module_paths`.

    The result is empty for a project with a copy of the library, whose stages declare library files under `deps`.
    """
    if has_library_copy(Path()):
        return []
    undeclared_components = set()
    for path in (Path(module_path).resolve() for module_path in module_paths if "pixelproof" in module_path):
        if path.is_relative_to(LIBRARY_DIRECTORY):
            components = list_components(PurePosixPath(path.relative_to(LIBRARY_DIRECTORY).as_posix()))
            if declared_components.isdisjoint(components):
                undeclared_components.add(components[-1])
    return sorted(undeclared_components)
