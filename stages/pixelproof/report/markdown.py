"""Format Markdown in which user-supplied text is never interpreted as markup."""

import re
from collections.abc import Iterable, Sequence

# An underscore between two alphanumeric characters is not markup. It is left unescaped, because run names have many.
_MARKUP_CHARACTER_PATTERN = re.compile(r"[\\`*\[\]<>|&$~#!]|(?<![^\W_])_|_(?![^\W_])")


def escape_text(text: str) -> str:
    """Return `text` on a single line, with a backslash before each markup character."""
    return _MARKUP_CHARACTER_PATTERN.sub(r"\\\g<0>", " ".join(text.split()))


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of escaped cells. The first column is aligned left, and the other columns right."""
    delimiter_row = "|---|" + "--:|" * (len(header) - 1)
    return "\n".join([_format_row(header), delimiter_row, *map(_format_row, rows)])


def _format_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(map(escape_text, cells)) + " |"
