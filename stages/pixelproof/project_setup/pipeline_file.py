"""Edit dvc.yaml as a YAML document, which keeps its comments."""

import io
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from pixelproof.core.library_pin import LOCK_PATH, list_components
from pixelproof.core.project import EDITABLE_MODULES, EXTENSIBLE_PACKAGES, PROJECT_PACKAGE

_PACKAGE = PurePosixPath(PROJECT_PACKAGE.as_posix())
_MISSING = object()

ComponentLookup = Callable[[PurePosixPath], list[str]]


def parse_pipeline(content: bytes) -> Any:
    """Return the document of a dvc.yaml file."""
    return _create_yaml().load(content)


def dump_pipeline(document: Any) -> bytes:
    """Return the content of a dvc.yaml file, with a blank line between stages."""
    buffer = io.BytesIO()
    _create_yaml().dump(document, buffer)
    return re.sub(rb"(?m)^(    .*\n)(?=  [\w#])", rb"\1\n", buffer.getvalue())


def pin_library_dependencies(document: Any, find_components: ComponentLookup | None = None) -> None:
    """Replace each stage's `deps` on library files with `params` on their digests in pixelproof.lock.

    `find_components` maps a path relative to stages/pixelproof/ to the library components that replace it, or to none
    if it is a file of the owner's. The default is for the current library. A path that also exists in a project, such
    as networks/, stays in `deps`.
    """
    for definition in document["stages"].values():
        stage = definition.get("do", definition)
        components: dict[str, None] = {}
        for dependency in list(stage.get("deps", [])):
            path = PurePosixPath(dependency)
            if path.is_relative_to(_PACKAGE) or _PACKAGE.is_relative_to(path):
                library_path = path.relative_to(_PACKAGE) if path.is_relative_to(_PACKAGE) else PurePosixPath()
                path_components = (find_components or _find_current_components)(library_path)
                components |= dict.fromkeys(path_components)
                if path_components and not _is_project_path(library_path):
                    stage["deps"].remove(dependency)
        if components:
            keys = CommentedSeq(f"library.{component}" for component in components)
            keys.fa.set_flow_style()
            if "params" not in stage:
                stage.insert(list(stage).index("deps"), "params", [])
            stage["params"].append({LOCK_PATH.name: keys})


def merge_documents(edited: Any, base: Any, new: Any, key: str = "") -> list[str]:
    """Apply the changes from `base` to `new` to the mapping `edited`, in place. Lists are merged as sets.

    Return the keys that both sides changed in different ways. Those keep their edited values. `key` is the
    prefix of the returned keys, such as `stages.train.`.
    """
    conflicts = []
    for name in dict.fromkeys([*base, *new]):
        values = [mapping.get(name, _MISSING) for mapping in (edited, base, new)]
        edited_value, base_value, new_value = values
        if new_value in (base_value, edited_value):
            continue
        if all(isinstance(value, dict) for value in values):
            conflicts += merge_documents(edited_value, base_value, new_value, f"{key}{name}.")
        elif edited_value == base_value and new_value is _MISSING:
            del edited[name]
        elif all(isinstance(value, list) or value is _MISSING for value in values):
            paths = _merge_lists(edited.setdefault(name, []), base.get(name, []), new.get(name, []))
            conflicts += [f"{path} in {key}{name}" for path in paths]
        elif edited_value == base_value:
            edited[name] = new_value
        elif edited_value is not _MISSING:  # What the owner deleted stays deleted.
            conflicts.append(f"{key}{name}")
    return conflicts


def _merge_lists(items: list[Any], base_items: list[Any], new_items: list[Any]) -> list[str]:
    """Apply the changes from `base_items` to `new_items` to `items`. Return the paths whose options both changed."""
    edited_paths = {_get_item_path(item) for item in items if item not in base_items}
    # Two items for pixelproof.lock do not conflict, because DVC uses the keys of both.
    edited_paths &= {_get_item_path(item) for item in base_items} - {LOCK_PATH.name}
    for item in base_items:
        if item in items and item not in new_items:
            items.remove(item)
    added_items = [item for item in new_items if item not in base_items and item not in items]
    items.extend(item for item in added_items if _get_item_path(item) not in edited_paths)
    return sorted(edited_paths.intersection(map(_get_item_path, added_items)))


def _get_item_path(item: Any) -> str:
    """Return the path of a list item, which is either a path or a mapping from a path to its options."""
    return str(next(iter(item), "") if isinstance(item, dict) else item)


def _find_current_components(library_path: PurePosixPath) -> list[str]:
    return list_components(library_path)[:1]


def _is_project_path(library_path: PurePosixPath) -> bool:
    """Return whether a path that covers library code also exists in a project, where it covers the owner's code."""
    if library_path.as_posix() in (".", "__init__.py", *EXTENSIBLE_PACKAGES):
        return True
    if library_path.parts[0] == "networks":
        return library_path.name != "__init__.py"
    return library_path.as_posix() in EDITABLE_MODULES


def _create_yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
