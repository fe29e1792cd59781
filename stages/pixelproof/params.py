"""Parse params.yaml, and convert its sections to validated settings.

A section is a top-level key, such as `runs`. An entry is a named item of a section, such as `runs.mlp`. Anchors and
`${...}` are rejected, so that DVC and the stages read the same values.
"""

import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from pixelproof.errors import InputError, suggest_choice

# These sections consist of entries, whose names the user chooses.
NAMED_SECTIONS = ("downloads", "datasets", "runs", "presets")
MAX_FILE_BYTES = 2_000_000
_ENTRY_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]{0,63}")
_RESERVED_ENTRY_NAMES = ("true", "false", "null")
_NULL_SCALARS = ("", "~", "null", "Null", "NULL")


class Settings(BaseModel):
    """The base class for the immutable settings in one mapping of params.yaml.

    An unknown key is an error. A key with a null value gets its default. `Literal` values are case-insensitive.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_raw_values(cls, raw_values: Any) -> Any:
        if not isinstance(raw_values, dict):
            return raw_values
        values = {}
        for key, value in raw_values.items():
            if key not in cls.model_fields:
                context = {"key": key, "hint": suggest_choice(key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "{key} is not a setting. {hint}", context)
            if isinstance(value, str) and _is_literal_type(cls.model_fields[key].annotation):
                values[key] = value.lower()
            elif value is not None:
                values[key] = value
        return values


def _is_literal_type(annotation: Any) -> bool:
    """Return whether `annotation` is a `Literal` or has one as an argument, as in `Literal["a"] | None`."""
    return any(get_origin(member) is Literal for member in (annotation, *get_args(annotation)))


def validate_settings[S: Settings](settings_type: type[S], values: Any, key: str) -> S:
    """Convert the mapping `values`, which may be None, to `settings_type`.

    Raise InputError if a value is invalid. The message has one line per error, and starts each setting's path with
    `key`, the dotted path of `values` in params.yaml.
    """
    try:
        return settings_type.model_validate({} if values is None else values)
    except ValidationError as error:
        raise InputError("\n".join(_format_validation_error(details, key) for details in error.errors())) from None


def _format_validation_error(details: ErrorDetails, key: str) -> str:
    location = "params.yaml: " + ".".join([key, *map(str, details["loc"])])
    match details["type"]:
        case "unknown_key":
            return f"{location}.{details['msg']}"
        case "missing":
            return f"{location} is missing. Add it."
        case "value_error":
            return f"{location}: {details['ctx']['error']}"
        case "model_type":
            return f"{location} is {details['input']!r}, but should be a mapping, as in {{key: value}}."
    return f"{location} is {details['input']!r}, but {details['msg'].removeprefix('Input ')}."


class Params:
    """The parsed content of params.yaml.

    Attributes:
        tree: The content as nested dicts and lists. Scalars other than null remain strings until a `Settings` type
            converts them, because PyYAML implements YAML 1.1, which does not parse 1e-5 as a number.
    """

    def __init__(self, path: Path = Path("params.yaml")) -> None:
        if not path.is_file():
            raise InputError(
                f"{path} not found. Run this in a project directory, or create a project with `pixelproof init`."
            )
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Remove all content other than settings.")
        self.tree = _parse_yaml(path.read_bytes())
        for section in NAMED_SECTIONS:
            _check_entry_names(section, self.tree.get(section) or {})

    def list_names(self, section: str) -> list[str]:
        """Return the names of the entries in `section`, in file order. A missing or null section has none."""
        return list(self.tree.get(section) or {})

    def get_raw(self, key: str) -> Any:
        """Return the unconverted value at `key`, which has the form `section` or `section.name`.

        A missing section gives None. A missing name raises InputError.
        """
        section, _, name = key.partition(".")
        if not name:
            return self.tree.get(section)
        names = self.list_names(section)
        if name not in names:
            raise InputError(f"params.yaml: {section} has no entry {name}. {suggest_choice(name, names)}")
        return self.tree[section][name]

    def parse_settings[S: Settings](self, key: str, settings_type: type[S]) -> S:
        """Return the value at `key`, validated and converted to `settings_type`."""
        return validate_settings(settings_type, self.get_raw(key), key)


def _check_entry_names(section: str, entries: Any) -> None:
    if not isinstance(entries, dict):
        raise InputError(
            f"params.yaml: {section} should be a mapping of named entries. Write each as `name: {{key: value}}`."
        )
    for name in entries:
        if not _ENTRY_NAME_PATTERN.fullmatch(name) or name in _RESERVED_ENTRY_NAMES:
            raise InputError(
                f"params.yaml: {name!r} in {section} is not a usable name. Use a lowercase letter followed by up to "
                "63 lowercase letters, digits or underscores. The names true, false and null are reserved."
            )


def _parse_yaml(content: bytes) -> dict[str, Any]:
    try:
        text = content.decode("utf-8-sig")
        _reject_anchors(text)
        root = yaml.compose(text, yaml.CBaseLoader)
    except UnicodeDecodeError:
        raise InputError("params.yaml is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"params.yaml is not valid YAML: {cause}. Fix that line, and indent with spaces.") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError("params.yaml should be a mapping with the sections downloads, datasets and runs.")
    return _convert_mapping(root)


def _reject_anchors(text: str) -> None:
    for event in yaml.parse(text, yaml.CBaseLoader):
        if getattr(event, "anchor", None):
            raise _create_line_error(
                event, "`dvc exp run -S` mishandles anchors (& and *). Replace them with literal values."
            )


def _convert_node(node: yaml.Node) -> Any:
    """Convert `node` to a list, a dict, a string or None."""
    if isinstance(node, yaml.SequenceNode):
        return [_convert_node(item_node) for item_node in node.value]
    if isinstance(node, yaml.MappingNode):
        return _convert_mapping(node)
    if "${" in node.value:
        raise _create_line_error(node, "${...} is not interpolated in this file. Replace it with a literal value.")
    is_quoted = bool(getattr(node, "style", None))
    if not is_quoted and node.value in _NULL_SCALARS:
        return None
    return node.value


def _convert_mapping(node: yaml.MappingNode) -> dict[str, Any]:
    mapping = {}
    for key_node, value_node in node.value:
        key = str(key_node.value)
        if key in mapping:
            raise _create_line_error(key_node, f"{key} is a duplicate key. Remove one occurrence.")
        # The typos `{lr: 0,001}` and `{lr:0.001}` are valid YAML. Each contains a key without a value.
        if value_node.value == "" and key.isdecimal():
            raise _create_line_error(
                key_node, f"{key} follows a comma, so it is parsed as a key. Write decimals with a point, as in 0.001."
            )
        if value_node.value == "" and ":" in key_node.value:
            raise _create_line_error(key_node, f"{key} needs a space after its colon.")
        mapping[key] = _convert_node(value_node)
    return mapping


def _create_line_error(element: yaml.Node | yaml.Event, message: str) -> InputError:
    line_number = element.start_mark.line + 1  # type: ignore[union-attr]
    return InputError(f"params.yaml, line {line_number}: {message}")
