"""Match a data set's `exclude` patterns, and reject a pattern that matches nothing."""

import difflib
import os
from pathlib import Path

from pathspec import GitIgnoreSpec

from pixelproof.errors import InputError
from pixelproof.sources.collection import normalize_text

MAX_SUGGESTION_CANDIDATE_COUNT = 20_000


def compile_exclude_patterns(patterns: list[str]) -> GitIgnoreSpec:
    """Compile .gitignore patterns, for matching against paths that `normalize_text` has normalized."""
    return GitIgnoreSpec.from_lines(map(normalize_text, patterns))


def check_exclude_patterns(root: Path, patterns: list[str]) -> None:
    """Raise InputError if a pattern matches no file or directory under `root`. Hidden files count as matches."""
    if not patterns:
        return
    names = _list_all_entries(root)
    for pattern in patterns:
        if not _has_match(pattern, names):
            raise InputError(
                f"params.yaml: the `exclude` entry {pattern} matches nothing in {root}. Correct or remove it. "
                f"{_suggest_correction(pattern, names)}"
            )


def _list_all_entries(root: Path) -> list[str]:
    """Return the normalized relative paths of all entries under `root`. The path of a directory ends with a slash."""
    names = []
    for directory, directory_names, file_names in os.walk(root):
        prefix = "".join(f"{part}/" for part in Path(directory).relative_to(root).parts)
        entries = [*(f"{name}/" for name in directory_names), *file_names]
        names += [normalize_text(prefix + entry) for entry in entries]
    return names


def _has_match(pattern: str, names: list[str]) -> bool:
    try:
        spec = compile_exclude_patterns([pattern.removeprefix("!")])
    except ValueError:  # A trailing backslash is invalid syntax.
        return False
    return any(spec.match_file(name) for name in names)


def _suggest_correction(pattern: str, names: list[str]) -> str:
    """Return a hint about the syntax of `pattern`, or one that names the most similar of `names`."""
    syntax_hint = "Patterns are relative to that directory and written as in .gitignore."
    if set(pattern) & set("[#\\"):
        return f"{syntax_hint} Separate directories with /, and write a literal [ or a leading # as \\[ or \\#."
    if similar_names := difflib.get_close_matches(pattern, names[:MAX_SUGGESTION_CANDIDATE_COUNT], n=1):
        return f"Did you mean {similar_names[0]}?"
    return syntax_hint
