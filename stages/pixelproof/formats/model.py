"""The file format of a trained model: its weights, and all the metadata that prediction needs."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from pixelproof.errors import InputError
from pixelproof.formats import tensor_file
from pixelproof.formats.migrations import migrate_model
from pixelproof.formats.preprocessing import Preprocessing
from pixelproof.formats.tensor_file import Arrays

FORMAT_VERSION = 2


class LayerSummary(BaseModel, frozen=True):
    """A layer's type name, its output shape for one image, and its parameter count."""

    kind: str
    output: list[int]
    parameters: int


class ModelMetadata(BaseModel, frozen=True):
    """The metadata in a model file. The field names are part of the file format.

    Attributes:
        network: The name of the module in networks/ that builds the network.
        architecture: The values of that module's `Architecture` settings.
        classes: The class names, in the order of the logits.
        preparation: The preprocessing that the network expects for its input.
        dataset_digest: The `digest` of the data set that the model was trained on.
        recipe: The run's settings that had an effect, including defaults. Settings without an effect are absent.
        layers: The layers in execution order.
        parameters: The total parameter count.
        training_flops: The number of floating-point operations in training. It is 0 for a probe.
        shadows_builtin_probe: Whether `network` is "probe" but refers to a user-defined module. Only `migrate_model`
            sets it, and it is not stored.
    """

    network: str
    architecture: dict[str, Any]
    classes: list[str]
    preparation: Preprocessing
    dataset_digest: str
    recipe: dict[str, Any]
    layers: list[LayerSummary]
    parameters: int
    training_flops: int
    shadows_builtin_probe: bool = Field(default=False, exclude=True)

    @property
    def is_probe(self) -> bool:
        """Whether the model is a linear probe. Only a probe has a calibrated confidence and a novelty score."""
        return self.network == "probe" and not self.shadows_builtin_probe


def save_model(path: Path, weights: Arrays, metadata: ModelMetadata) -> None:
    """Write a model file. `weights` is the network's state dict as NumPy arrays."""
    tensor_file.write_arrays(path, weights, {"format_version": FORMAT_VERSION, **metadata.model_dump(mode="json")})


def load_metadata(path: Path) -> ModelMetadata:
    """Return the metadata of a model file. The weights are not read, so the checksum is not verified."""
    _, metadata = load_model(path, with_weights=False)
    return metadata


def load_model(path: Path, *, with_weights: bool = True) -> tuple[Arrays, ModelMetadata]:
    """Return the weights and the metadata of a model file. The weights are empty unless `with_weights` is true.

    The content of a file that an earlier release wrote is converted to the current format.

    Raise InputError if the file is corrupt, is not a model file, or has a newer format than `FORMAT_VERSION`.
    """
    try:
        weights: Arrays = {}
        header = tensor_file.read_metadata(path)
        _check_format_version(path, header.get("format_version"))
        if with_weights:
            weights, header = tensor_file.read_arrays(path)
        weights, header = migrate_model(weights, header)
        return weights, ModelMetadata.model_validate(header)
    except tensor_file.CorruptFileError as error:
        cause = str(error)
    except (ValidationError, LookupError, TypeError):
        cause = "its metadata is incomplete"
    raise InputError(f"{path} is corrupt or not a model: {cause}. Copy it again, or retrain it with `dvc repro`.")


def _check_format_version(path: Path, version: object) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {version}, but this version of pixelproof supports formats up to "
            f"{FORMAT_VERSION}. Upgrade pixelproof."
        )
