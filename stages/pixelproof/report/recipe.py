"""Format a run's effective settings (its recipe) as YAML values that can be copied into params.yaml."""

import json
import re
from typing import Any

LEADING_KEYS = ("dataset", "network", "seed")
_UNQUOTED_STRING_PATTERN = re.compile(r"[\w./-]+")


def format_recipe(recipe: dict[str, Any]) -> dict[str, str]:
    """Return the YAML text of each setting in `recipe`, with `LEADING_KEYS` first and without empty sections.

    A disabled setting is included, because a network's default may enable it.
    """
    ordered_recipe = {key: recipe[key] for key in LEADING_KEYS} | recipe
    return {key: _format_yaml_value(value) for key, value in ordered_recipe.items() if value != {}}


def _format_yaml_value(value: Any) -> str:
    """Return `value` in YAML's flow style. Entries of a mapping whose value is None are omitted."""
    if isinstance(value, dict):
        entries = [f"{key}: {_format_yaml_value(item)}" for key, item in value.items() if item is not None]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, str) and _UNQUOTED_STRING_PATTERN.fullmatch(value):
        return value
    return json.dumps(value).removesuffix(".0")
