"""A safetensors file with named arrays, JSON metadata and a checksum of both. Models and checkpoints use it."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

Arrays = dict[str, NDArray[Any]]

# All metadata is stored under one key, because safetensors writes several keys in a nondeterministic order.
METADATA_KEY = "pixelproof"


class CorruptFileError(Exception):
    """A file is not a valid tensor file. The message is a clause with the cause, for use in a longer message."""


def write_arrays(path: Path, arrays: Arrays, metadata: dict[str, Any]) -> None:
    """Write `arrays` and the JSON-serializable `metadata` to `path`. Equal arguments give identical bytes."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {**metadata, "checksum": _compute_checksum(arrays, metadata)}
    path.write_bytes(save(arrays, {METADATA_KEY: json.dumps(header, sort_keys=True)}))


def read_metadata(path: Path) -> dict[str, Any]:
    """Return the metadata, including its unverified `checksum`, without reading the arrays."""
    try:
        with safe_open(path, "numpy") as file:
            safetensors_metadata = file.metadata() or {}
            return dict(json.loads(safetensors_metadata[METADATA_KEY]))
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise CorruptFileError("it is truncated, or pixelproof did not write it") from error


def read_arrays(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """Return the arrays and the metadata. Raise CorruptFileError if they do not match the stored checksum."""
    metadata = read_metadata(path)
    stored_checksum = metadata.pop("checksum", None)
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (`file` is not a dict.)
    if stored_checksum != _compute_checksum(arrays, metadata):
        raise CorruptFileError("its content does not match its checksum")
    return arrays, metadata


def _compute_checksum(arrays: Arrays, metadata: dict[str, Any]) -> int:
    """Return the CRC-32 of `metadata` and of each array's name, dtype, shape and data."""
    checksum = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.data, checksum)
    return checksum
