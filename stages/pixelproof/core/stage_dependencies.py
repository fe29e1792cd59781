"""Read what dvc.yaml declares for a stage, without importing DVC, which takes a second."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pixelproof.core.library_pin import LOCK_PATH, compute_library_digests
from pixelproof.errors import InputError

PIPELINE_PATH = Path("dvc.yaml")
_TEMPLATE_VARIABLE = re.compile(r"\$\{\s*([^}\s]+)\s*\}")
_UNRESOLVED = "\0"  # This character cannot occur in a path.


class StageDependencies(NamedTuple):
    """The code and data that DVC tracks for a stage."""

    stage_name: str
    paths: list[Path]
    library_components: set[str]  # the stage's parameters in pixelproof.lock, without the prefix `library.`


def read_stage_definitions() -> dict[str, dict[str, Any]]:
    """Return each stage of dvc.yaml by name. The `do` block of a `foreach` stage is merged into the definition."""
    try:
        stages = yaml.load(PIPELINE_PATH.read_bytes(), yaml.CBaseLoader)["stages"]
        return {name: {**stage, **stage.get("do", {})} for name, stage in stages.items()}
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        raise InputError(f"{PIPELINE_PATH} has no valid list of stages. `dvc status` shows the invalid line.") from None


def find_stage_dependencies(script: Path, entry_name: str | None, params: dict[str, Any]) -> StageDependencies | None:
    """Return the dependencies of the stages whose command names `script`, or None if there is no such stage.

    `entry_name` is the stage's `foreach` key, such as a run's name, and `params` is the content of params.yaml.
    """
    script_pattern = re.compile(rf"(?<![\w.-]){re.escape(script.name)}\b")
    stages = {
        name: stage for name, stage in read_stage_definitions().items() if script_pattern.search(str(stage.get("cmd")))
    }
    if not stages:
        return None
    paths = []
    components: set[str] = set()
    for stage in stages.values():
        # For `foreach: ${runs}`, DVC sets `key` to a run's name and `item` to its settings.
        entries = _look_up_key(params, str(stage.get("foreach", "")).strip("${ }"))
        entry = entries.get(entry_name) if isinstance(entries, dict) else entry_name
        variables = params | {"key": entry_name, "item": entry}
        paths += [Path(stage.get("wdir", ""), _resolve_path(str(dep), variables)) for dep in stage.get("deps", [])]
        lock_keys = _list_parameter_keys(stage, LOCK_PATH.name)
        components |= {key.removeprefix("library.") for key in lock_keys}
        # A dependency on the whole lock file, or on its whole `library` section, covers every component.
        if {"", "library"} & set(lock_keys) or LOCK_PATH in paths:
            components |= compute_library_digests().keys()
    return StageDependencies(next(iter(stages)), paths, components)


def is_section_used(section: str) -> bool:
    """Return whether a stage lists this section of params.yaml under `params`, or interpolates a value from it."""
    if not PIPELINE_PATH.exists():
        return False
    stages = list(read_stage_definitions().values())
    keys = [key for stage in stages for key in _list_parameter_keys(stage, "params.yaml")]
    keys += _TEMPLATE_VARIABLE.findall(str(stages))
    return any(re.split(r"[.\[]", key)[0] in (section, "") for key in keys)


def _list_parameter_keys(stage: dict[str, Any], file_name: str) -> list[str]:
    """Return the keys of `file_name` that `stage` lists under `params`. An empty key stands for the whole file."""
    keys: list[str] = []
    for entry in stage.get("params", []):
        keys_by_file = {"params.yaml": [entry]} if isinstance(entry, str) else entry
        if file_name in keys_by_file:
            keys += keys_by_file[file_name] or [""]
    return keys


def _resolve_path(template: str, variables: dict[str, Any]) -> Path:
    """Interpolate `variables` into `template`. If one is unknown, return the directory that precedes it."""
    path = _TEMPLATE_VARIABLE.sub(lambda match: str(_look_up_key(variables, match[1]) or _UNRESOLVED), template)
    if _UNRESOLVED in path:
        return Path(path[: path.index(_UNRESOLVED) + 1]).parent
    return Path(path)


def _look_up_key(tree: Any, dotted_key: str) -> Any:
    for part in dotted_key.split("."):
        tree = tree.get(part) if isinstance(tree, dict) else None
    return tree
