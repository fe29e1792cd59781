"""Parse dvc.lock without importing DVC."""

import re
from typing import Any

import yaml

from pixelproof.errors import InputError


class _Loader(yaml.CSafeLoader):
    """A loader for the part of YAML 1.2 that DVC writes, in which `1e-05` is a number and `no` is a string."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _tag, _pattern in {
    "null": r"null|~|",
    "bool": r"true|false",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?(\d+\.\d*|\d+(?=e))(e[-+]?\d+)?|-?\.inf|\.nan",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def build_corrupt_lock_error(name: str, text: str) -> InputError:
    """Return the error for the lock file `name`, whose content `text` cannot be parsed."""
    if re.search(r"^(<{7}|>{7}) ", text, re.MULTILINE):
        return InputError(
            f"{name} is in a merge conflict. Take one side with `git checkout --ours dvc.lock`, then run "
            "`pixelproof repro`."
        )
    return InputError(
        f"{name} is corrupt or truncated, as by Ctrl-C or a full disk while DVC wrote it. Run `git checkout dvc.lock` "
        "(or delete it, if it was never committed), then `pixelproof repro`, which finds finished work in DVC's cache."
    )


def parse_lock(text: str, name: str = "dvc.lock") -> dict[str, Any]:
    """Parse the content of the lock file `name`. Raise InputError if it is truncated or has a merge conflict."""
    try:
        lock = yaml.load(text, _Loader)
        # A file that is truncated inside a line lacks the final newline. One that is truncated after an entry's `path`
        # and `hash` (the algorithm's name) leaves that entry with only those two keys.
        entries = (
            entry for stage in lock["stages"].values() for entry in stage.get("deps", []) + stage.get("outs", [])
        )
        if text.endswith("\n") and all(len(entry) > 2 or "hash" not in entry for entry in entries):
            return dict(lock)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError):
        pass
    raise build_corrupt_lock_error(name, text)
