"""The settings of one entry of `datasets` in params.yaml. docs/parameters.md describes each key."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, TypeAdapter, field_validator

from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.preprocessing import Fit
from pixelproof.params import Settings

NO_COLUMN = "none"

SideLength = Annotated[int, Field(ge=1, le=2048)]


def _coerce_to_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _coerce_to_pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value, value]


def _coerce_to_backbone(value: Any) -> Any:
    """Convert true to the default backbone settings, and false to None."""
    if isinstance(value, dict | FrozenBackbone):
        return value
    is_enabled = TypeAdapter(bool).validate_python(value)
    return {} if is_enabled else None


def is_column_disabled(column_name: str | None) -> bool:
    """Return whether `column_name`, a field of `Columns`, states that no column has that role."""
    return column_name is not None and column_name.lower() == NO_COLUMN


class Columns(Settings):
    """The names of a table's columns. None means that the column is detected, and "none" that there is no such column.

    The columns of a table without a header are named "1", "2" and so on.
    """

    file: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | None = None


class Source(Settings):
    """Where a data set is, and how to read, split and preprocess it. `size` is (height, width)."""

    path: str = Field(min_length=1)
    size: Annotated[tuple[SideLength, SideLength], BeforeValidator(_coerce_to_pair)] | None = None
    fit: Fit = "pad"
    color: Literal["auto", "grey", "gray", "rgb"] = "auto"
    mean: Annotated[list[float], BeforeValidator(_coerce_to_list), Field(min_length=1)] | None = None
    std: Annotated[list[PositiveFloat], BeforeValidator(_coerce_to_list), Field(min_length=1)] | None = None
    classes: list[str] | None = Field(None, min_length=2)
    test_share: float = Field(0.2, gt=0, lt=1)
    split_seed: int = Field(0, ge=0)
    duplicates: Literal["near", "exact"] = "near"
    group_pattern: str | None = None
    labels: Literal["auto", "folders", "inner_folders", "file_names"] = "auto"
    exclude: Annotated[list[str], BeforeValidator(_coerce_to_list)] = Field(default_factory=list)
    table: str | None = None
    columns: Columns = Columns()
    skip_unreadable: bool = False
    dtype: Literal["float32", "uint8"] = "float32"
    audit: Annotated[FrozenBackbone | None, BeforeValidator(_coerce_to_backbone)] = None

    @field_validator("path")
    @classmethod
    def _reject_home_shorthand(cls, path: str) -> str:
        if path.startswith("~"):
            raise ValueError("DVC does not expand ~. Write the full path.")
        return path

    @field_validator("classes")
    @classmethod
    def _reject_duplicate_classes(cls, classes: list[str]) -> list[str]:
        if len(set(classes)) < len(classes):
            raise ValueError("a class is listed twice. Remove the duplicate.")
        return classes

    @field_validator("group_pattern")
    @classmethod
    def _check_pattern_syntax(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(
                f"{pattern} is not a valid regular expression ({error}). Fix it, and enclose it in single quotes."
            ) from None
        return pattern

    def choose_channel_count(self, detected_count: int) -> int:
        """Return the channel count that `color` selects, which is `detected_count` if `color` is "auto"."""
        if self.color == "auto":
            return detected_count
        return 3 if self.color == "rgb" else 1
