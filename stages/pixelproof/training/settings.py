"""The settings of a run, which docs/parameters.md describes.

This module does not import torch, so that invalid settings are rejected without delay.
"""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from pixelproof.params import Settings
from pixelproof.training.custom_settings import CustomRunSettings

Fraction = Annotated[float, Field(ge=0, lt=1)]
# These networks use exact arithmetic unless the run sets `arithmetic`.
EXACT_BY_DEFAULT = ("mlp", "cnn", "convnet", "lenet", "wide", "fast")
# These are the run settings that affect a probe.
PROBE_KEYS = {"dataset", "network", "architecture", "seed", "class_weights"}
# These are the settings of each built-in optimizer, in addition to `lr` and `weight_decay`.
OPTIMIZER_KEYS = {
    "sgd": {"momentum", "nesterov"},
    "adam": {"betas"},
    "muon": {"momentum", "betas", "adam_lr", "renormalize"},
}


def _parse_interval(value: Any) -> int | str:
    """Return `value` as a positive number of steps, or as the string "epoch"."""
    text = str(value).lower()
    if text == "epoch":
        return text
    if not (text.isdecimal() and int(text) > 0):
        raise ValueError(f"{value!r} is not an interval. Use a positive number of steps, or `epoch`.")
    return int(text)


Interval = Annotated[int | Literal["epoch"], BeforeValidator(_parse_interval)]


def _parse_option_value(value: Any) -> Any:
    """Convert a string to an int, a float or a bool if it has that form, and a list to a tuple of converted items.

    Values from params.yaml are strings, and there is no schema for the arguments of an arbitrary optimizer.
    """
    if isinstance(value, list | tuple):
        return tuple(map(_parse_option_value, value))
    if not isinstance(value, str):
        return value
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(value)
    return {"true": True, "false": False}.get(value.lower(), value)


class Optimizer(Settings):
    """The optimizer's name and hyperparameters. `options` holds any further arguments for its constructor."""

    name: Annotated[str, StringConstraints(to_lower=True)] = "adam"
    lr: float = Field(0.001, gt=0)
    weight_decay: float = Field(0, ge=0)
    momentum: Fraction = 0
    nesterov: bool = False
    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    adam_lr: float = Field(0.001, gt=0)
    renormalize: bool = False
    options: dict[str, Annotated[Any, BeforeValidator(_parse_option_value)]] = Field(default_factory=dict)

    @property
    def is_built_in(self) -> bool:
        """Whether `name` is in `OPTIMIZER_KEYS` and `options` is empty. Validation then does not need torch."""
        return self.name in OPTIMIZER_KEYS and not self.options

    def build_arguments(self) -> dict[str, Any]:
        """Return the constructor's keyword arguments. An optimizer not in `OPTIMIZER_KEYS` keeps its own defaults."""
        if self.name in OPTIMIZER_KEYS:
            keys = {"lr", "weight_decay", *OPTIMIZER_KEYS[self.name]}
        else:
            keys = self.model_fields_set - {"name", "options"}
        return self.model_dump(include=keys) | self.options

    @model_validator(mode="before")
    @classmethod
    def _move_unknown_keys_to_options(cls, values: Any) -> Any:
        if not isinstance(values, dict) or str(values.get("name") or "adam").lower() in OPTIMIZER_KEYS:
            return values
        unknown = {key: value for key, value in values.items() if key not in cls.model_fields}
        if not unknown:
            return values
        known = {key: value for key, value in values.items() if key in cls.model_fields}
        return known | {"options": unknown | dict(values.get("options") or {})}

    @model_validator(mode="after")
    def _reject_unused_keys(self) -> Self:
        # If `name` is omitted, the network's recipe selects the optimizer, and the merged settings are checked later.
        if "name" not in self.model_fields_set or self.name not in OPTIMIZER_KEYS:
            return self
        accepted_keys = {"name", "lr", "weight_decay", *OPTIMIZER_KEYS[self.name]}
        if self.name != "muon":
            accepted_keys.add("options")
        unused_keys = self.model_fields_set - accepted_keys
        if unused_keys:
            raise ValueError(f"{self.name} does not take {' or '.join(sorted(unused_keys))}. Remove it.")
        return self


class Schedule(Settings):
    """The learning rate schedule. The warmup ends at the fraction `warmup` of the steps, and the hold at `hold`."""

    name: Literal["constant", "linear", "cosine"] = "constant"
    warmup: Fraction = 0
    hold: Fraction = 0


class Augment(Settings):
    """Limits of random augmentation: `shift` in pixels, `rotate` in degrees, and `scale` as a fraction of the size."""

    flip: bool = False
    shift: int = Field(0, ge=0, le=256)
    rotate: float = Field(0, ge=0, le=180)
    scale: Fraction = 0


class Resolution(Settings):
    """Progressive resizing, from the fraction `start` of the image size until the fraction `until` of the steps."""

    start: float = Field(1, ge=0.25, le=1)
    until: Fraction = 0.7


class Log(Settings):
    """The intervals at which the loss and the test accuracy are logged, and the size of the test sample."""

    every: Interval | None = None
    test_every: Interval | None = None
    test_images: int | None = Field(None, ge=1)


class Checkpoint(Settings):
    """The checkpoint interval. `steps` takes precedence over `seconds`."""

    steps: int | None = Field(None, ge=1)
    seconds: float = Field(10, gt=0)


class Run(CustomRunSettings):
    """One entry of `runs` in params.yaml."""

    dataset: str
    network: str
    architecture: dict[str, Any] = Field(default_factory=dict)
    arithmetic: Literal["exact", "native"] | None = None
    seed: int = Field(1, ge=0, lt=2**32)
    epochs: float = Field(10, gt=0, le=100_000)
    batch_size: int = Field(64, ge=1, le=1_000_000)
    optimizer: Optimizer = Optimizer()
    schedule: Schedule = Schedule()
    label_smoothing: Fraction = 0
    class_weights: Literal["equal", "balanced"] = "equal"
    augment: Augment = Augment()
    resolution: Resolution = Resolution()
    skip_easy: Fraction = 0
    validation: Fraction = 0
    keep: Literal["last", "best"] = "last"
    threads: int = Field(2, ge=1, le=256)
    processes: int = Field(1, ge=1, le=1024)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mixed_precision: bool = False
    log: Log = Log()
    checkpoint: Checkpoint = Checkpoint()

    @property
    def is_probe(self) -> bool:
        """Whether the run fits a linear head on frozen features, and so does not use the training loop."""
        return self.network == "probe"

    @model_validator(mode="after")
    def _reject_unused_keys(self) -> Self:
        if not self.is_probe:
            return self
        accepted_keys = PROBE_KEYS | {"threads", "device"}
        if self.arithmetic == "native":
            accepted_keys.add("arithmetic")
        unused_keys = self.model_fields_set - accepted_keys
        if unused_keys:
            raise ValueError(f"a probe does not use {' or '.join(sorted(unused_keys))}. Remove it.")
        return self

    @property
    def default_arithmetic(self) -> str:
        """The arithmetic that applies if neither the run nor the network's recipe sets one."""
        return "exact" if self.network in EXACT_BY_DEFAULT else "native"

    @property
    def required_core_count(self) -> int:
        """The number of CPU cores to reserve. A single-process exact run adapts to the free cores, so it needs one."""
        is_exact = (self.arithmetic or self.default_arithmetic) == "exact"
        return 1 if is_exact and self.processes == 1 else self.threads * self.processes

    def dump_effective_settings(self) -> dict[str, Any]:
        """Return every setting that affects the run, including defaults, as JSON-compatible values."""
        if self.is_probe:
            return self.model_dump(mode="json", include=PROBE_KEYS, exclude_none=True)
        unused_keys = set()
        if self.arithmetic == "exact":
            unused_keys.add("mixed_precision")
            if self.processes == 1:
                unused_keys.add("threads")
        values = self.model_dump(mode="json", exclude=unused_keys, exclude_none=True)
        optimizer_keys = {"name", *self.optimizer.build_arguments()}
        if self.optimizer.options:
            optimizer_keys.add("options")
        values["optimizer"] = {key: value for key, value in values["optimizer"].items() if key in optimizer_keys}
        return values
