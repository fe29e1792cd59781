"""List files as DVC sees them. DVC does not hash a file that a .dvcignore file of the project matches."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec


def list_visible_entries(directory: str | Path) -> list[os.DirEntry[str]]:
    """Return the entries of `directory` that DVC does not ignore, sorted by name.

    The current directory must be the project's root. DVC ignores nothing outside the project.
    """
    with os.scandir(directory) as iterator:
        entries = sorted(iterator, key=lambda entry: entry.name)
    rules = _find_ignore_rules(Path(os.path.abspath(directory)))
    return [entry for entry in entries if not _is_ignored(entry, rules)]


def iterate_visible_files(path: str | Path) -> Iterator[str]:
    """Yield `path` if it is a file, or the visible files under it. Like DVC, this follows no link to a directory."""
    if not os.path.isdir(path):
        if os.path.exists(path):
            yield str(path)
        return
    for entry in list_visible_entries(path):
        if not entry.is_dir():
            yield entry.path
        elif not entry.is_symlink():
            yield from iterate_visible_files(entry.path)


def _find_ignore_rules(directory: Path) -> list[tuple[GitIgnoreSpec, str]]:
    """Return the patterns that apply in `directory`, innermost first, each with the path from its file to there."""
    project_root = Path.cwd()
    rules = []
    for ancestor in (directory, *directory.parents):
        if ancestor.is_relative_to(project_root) and (patterns := _read_patterns(ancestor)):
            prefix = "".join(f"{part}/" for part in directory.relative_to(ancestor).parts)
            rules.append((patterns, prefix))
    return rules


def _is_ignored(entry: os.DirEntry[str], rules: list[tuple[GitIgnoreSpec, str]]) -> bool:
    name = f"{entry.name}/" if entry.is_dir() else entry.name
    for patterns, prefix in rules:
        is_match = patterns.check_file(prefix + name).include
        if is_match is not None:
            return is_match
    return False


@cache
def _read_patterns(directory: Path) -> GitIgnoreSpec | None:
    path = directory / ".dvcignore"
    return GitIgnoreSpec.from_lines(path.read_text(encoding="utf-8").splitlines()) if path.is_file() else None
