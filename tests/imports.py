"""Find the files of this repository that a Python file imports, by reading its source."""

import ast
from pathlib import Path

STAGES = Path(__file__).parents[1] / "stages"
LIBRARY = STAGES / "pixelproof"


def find_imported_files(path):
    """Return the modules and package initializers that any import statement in `path` loads directly."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    candidates = set()
    for name in names:
        module_path = STAGES
        for part in name.split("."):
            module_path /= part
            candidates |= {module_path.with_suffix(".py"), module_path / "__init__.py"}
    return {candidate for candidate in candidates if candidate.is_file()}


def find_import_closure(path):
    """Return `path` and every file that it imports, directly or indirectly."""
    visited_paths = set()
    pending_paths = [path]
    while pending_paths:
        path = pending_paths.pop()
        if path not in visited_paths:
            visited_paths.add(path)
            pending_paths += find_imported_files(path)
    return visited_paths
