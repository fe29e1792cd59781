"""Find the differences between two nested mappings, such as two versions of a run's settings."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pixelproof.core.library_pin import LOCK_PATH

# A user's project pins the library with this params file. Each of its values has the form `{"<digest>": {}}`.
LIBRARY_LOCK_NAME = LOCK_PATH.name
MAX_VALUE_LENGTH = 70
_ELLIPSIS = " ..."


class Change(NamedTuple):
    """The two values of the dotted `key`. A value is None on the side that lacks the key."""

    key: str
    before: Any
    after: Any

    def __str__(self) -> str:
        if _is_library_key(self.key):
            return f"{self.key} changed"
        return f"{self.key}: {_format_value(self.before)} → {_format_value(self.after)}"


def qualify_param_key(file_path: str, key: str) -> str:
    """Return the name of the parameter `key` of the params file `file_path`. Keys of params.yaml have no prefix."""
    return key if file_path == "params.yaml" else f"{file_path}: {key}"


def find_changes(before: Any, after: Any, key: str = "") -> Iterator[Change]:
    """Yield a Change for each value that differs, recursing where both sides are mappings. `key` is their prefix."""
    is_digest = _is_library_key(key) and (_is_digest(before) or _is_digest(after))
    if isinstance(before, dict) and isinstance(after, dict) and not is_digest:
        for name in before | after:
            yield from find_changes(before.get(name), after.get(name), f"{key}.{name}" if key else name)
    elif before != after:
        yield Change(key, before, after)


def _is_library_key(key: str) -> bool:
    return key.startswith(qualify_param_key(LIBRARY_LOCK_NAME, ""))


def _is_digest(value: Any) -> bool:
    return isinstance(value, dict) and list(value.values()) == [{}]


def _format_value(value: Any) -> str:
    if value is None:
        return "unset"
    text = json.dumps(value, ensure_ascii=False, default=str).replace('"', "")
    if len(text) > MAX_VALUE_LENGTH:
        return text[: MAX_VALUE_LENGTH - len(_ELLIPSIS)] + _ELLIPSIS
    return text
