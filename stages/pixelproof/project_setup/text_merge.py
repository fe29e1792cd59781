"""Three-way merges and patches of text files. `edited` and `new` both derive from `base`."""

import difflib
import subprocess
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pixelproof.project_setup.template import write_files


class _Change(NamedTuple):
    """The replacement of the base's lines from `start` up to, and excluding, `end`."""

    start: int
    end: int
    lines: list[bytes]


def merge_with_git(edited: bytes, base: bytes, new: bytes) -> tuple[bytes, bool]:
    """Return the result of `git merge-file`, and whether it has conflicts. If git fails, return `(edited, True)`."""
    versions = {"yours": edited, "before": base, "pixelproof": new}
    with TemporaryDirectory() as directory:
        write_files(Path(directory), versions)
        command = ["git", "merge-file", "--stdout", "--diff3", *versions]
        result = subprocess.run(command, cwd=directory, capture_output=True, check=False)
    return result.stdout or edited, result.returncode != 0


def merge_adjacent_changes(edited: bytes, base: bytes, new: bytes) -> bytes | None:
    """Return the merged content, or None if both sides change one line. Unlike git, this accepts adjacent changes.

    If both sides insert lines at one position, those of `edited` come first.
    """
    lines = base.splitlines(keepends=True)
    edited_changes = _list_changes(lines, edited)
    changes = edited_changes + [change for change in _list_changes(lines, new) if change not in edited_changes]
    changes.sort(key=lambda change: (change.start, change.end))
    if any(later.start < earlier.end for earlier, later in pairwise(changes)):
        return None
    for change in reversed(changes):
        lines[change.start : change.end] = change.lines
    return b"".join(lines)


def format_patch(path: str, base: bytes, edited: bytes) -> bytes:
    """Return a unified diff of the file `path`, in the format that `git apply` reads."""
    base_lines = base.splitlines(keepends=True)
    edited_lines = edited.splitlines(keepends=True)
    diff = difflib.diff_bytes(
        difflib.unified_diff, base_lines, edited_lines, f"a/{path}".encode(), f"b/{path}".encode()
    )
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in diff)


def _list_changes(base_lines: list[bytes], content: bytes) -> list[_Change]:
    lines = content.splitlines(keepends=True)
    opcodes = difflib.SequenceMatcher(None, base_lines, lines, autojunk=False).get_opcodes()
    return [
        _Change(start, end, lines[new_start:new_end])
        for tag, start, end, new_start, new_end in opcodes
        if tag != "equal"
    ]
