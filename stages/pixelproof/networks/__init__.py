"""Find and build a network by the name of its file.

Each file in this package defines `build(shape, class_count)`, where `shape` is (channels, height, width). It may also
define the following, which are looked up by name:

- `SMALLEST_SIDE` is the minimum image height and width, in pixels.
- `Architecture` is a `Settings` class for the run's `architecture` key. `build` gets an instance as a third argument.
- `recipe(shape, image_count)` returns the network's default run settings.
- `initialize(network, sample)` sets weights before training, given a batch of training images.
- `preparation(stored, architecture)` returns the `Preprocessing` that replaces `stored`, the data set's own. A network
  with this hook counts as pretrained, and reads the largest stored copy of the images.
"""

import importlib
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pixelproof.core.project import add_project_modules
from pixelproof.errors import InputError, suggest_choice
from pixelproof.formats.preprocessing import Shape
from pixelproof.params import Settings, validate_settings

if TYPE_CHECKING:
    from torch import nn

add_project_modules(__path__, __name__)


def check_network_name(name: str, location: str) -> None:
    """Raise InputError if no network file is called `name`. `location` names the source of `name` in the message."""
    available_names = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in available_names:
        raise InputError(
            f"{location} is {name}, but there is no file in stages/pixelproof/networks with that name. "
            f"{suggest_choice(name, available_names)}"
        )


def import_network_module(name: str, location: str = "the model's network") -> ModuleType:
    """Import and return the network file `name`. `location` is passed to `check_network_name`."""
    check_network_name(name, location)
    return importlib.import_module(f"{__name__}.{name}")


def validate_architecture(name: str, architecture: dict[str, Any], run_key: str) -> Settings:
    """Return `architecture` as the `Architecture` of the network `name`. Without that class, it must be empty.

    `run_key`, such as "runs.mnist_cnn", locates the settings in error messages.
    """
    settings_class = getattr(import_network_module(name), "Architecture", Settings)
    return validate_settings(settings_class, architecture, f"{run_key}.architecture")


def build_network(
    name: str, architecture: dict[str, Any], shape: Shape, class_count: int, run_key: str = "model"
) -> "nn.Module":
    """Return an untrained network that maps images of `shape` to `class_count` logits.

    Raise InputError if `name` or `architecture` is invalid, or if `shape` is below the network's `SMALLEST_SIDE`.
    """
    module = import_network_module(name)
    _, height, width = shape
    min_size = getattr(module, "SMALLEST_SIDE", 1)
    if min(height, width) < min_size:
        raise InputError(
            f"params.yaml: {run_key}.network is {name}, which needs images of at least {min_size} pixels in height "
            f"and width, but these are {height}x{width}. Increase the data set's `size`, or choose another network."
        )
    arguments: list[Any] = [shape, class_count]
    if hasattr(module, "Architecture"):
        arguments.append(validate_architecture(name, architecture, run_key))
    network: nn.Module = module.build(*arguments)
    return network
