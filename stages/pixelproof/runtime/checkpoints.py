"""Save `state_dict`s during training, so that a resumed run gives the same bytes as an uninterrupted one.

Tensors are stored as safetensors arrays and all other values as JSON. Nothing is pickled.
"""

import logging
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pixelproof.core.files import get_temporary_path, replace_atomically
from pixelproof.formats import tensor_file

logger = logging.getLogger(__name__)

MAX_SAVE_TIME_FRACTION = 0.01


class CheckpointStore:
    """The checkpoint file of one run, and the schedule on which it is overwritten.

    Args:
        path: The checkpoint file.
        fingerprint: A digest of everything that determines the result: parameters, data, code and environment.
        steps: The number of steps between checkpoints, or None to use `seconds`.
        seconds: The minimum time between checkpoints. The interval grows if saving would take more than
            `MAX_SAVE_TIME_FRACTION` of the training time.
    """

    def __init__(self, path: Path, fingerprint: str, steps: int | None, seconds: float) -> None:
        self.path = path
        self.fingerprint = fingerprint
        self._interval_steps = steps
        self._interval_seconds = seconds
        self._next_save_time = time.monotonic() + seconds

    def is_due(self, step_count: int) -> bool:
        """Return whether a checkpoint should be saved after `step_count` completed steps."""
        if self._interval_steps:
            return step_count % self._interval_steps == 0
        return time.monotonic() >= self._next_save_time

    def save(self, step_count: int, states: dict[str, Any]) -> None:
        """Atomically replace the checkpoint with `states`, as they are after `step_count` completed steps."""
        start_time = time.monotonic()
        arrays = tensor_file.Arrays()
        metadata = {"fingerprint": self.fingerprint, "step": step_count, "states": _serialize_state(states, arrays)}
        with replace_atomically(self.path) as temporary_path:
            tensor_file.write_arrays(temporary_path, arrays, metadata)
        save_seconds = time.monotonic() - start_time
        self._next_save_time = start_time + max(self._interval_seconds, save_seconds / MAX_SAVE_TIME_FRACTION)

    def load(self) -> tuple[int, dict[str, Any]]:
        """Return `(step_count, states)`, or `(0, {})` if the file is missing, corrupt or has another fingerprint."""
        if not self.path.exists():
            return 0, {}
        try:
            arrays, metadata = tensor_file.read_arrays(self.path)
        except tensor_file.CorruptFileError as error:
            logger.warning("%s is corrupt: %s. Training restarts.", self.path, error)
            return 0, {}
        if metadata["fingerprint"] != self.fingerprint:
            logger.warning("%s was saved with other parameters, data, code or hardware. Training restarts.", self.path)
            return 0, {}
        logger.info("resuming from step %d", metadata["step"])
        return metadata["step"], _deserialize_state(metadata["states"], arrays)

    def discard(self) -> None:
        """Delete the checkpoint, and the temporary file that a process leaves if it is killed while it saves."""
        self.path.unlink(missing_ok=True)
        get_temporary_path(self.path).unlink(missing_ok=True)


class ModuleState:
    """An adapter that extends a network's `state_dict` with the state that PyTorch omits.

    That state consists of non-persistent buffers, and of numbers and tensors in ordinary attributes.
    """

    def __init__(self, network: nn.Module) -> None:
        self.network = network

    def state_dict(self) -> dict[str, Any]:
        """Return the network's `state_dict` as "weights", and "attributes" keyed by `(module_path, name)`."""
        attributes = {}
        for module_path, module in self.network.named_modules():
            buffers = dict(module.named_buffers(recurse=False, remove_duplicate=False))
            for name, value in (vars(module) | buffers).items():
                if type(value) in (int, float, bool) or (isinstance(value, Tensor) and not value.requires_grad):
                    attributes[module_path, name] = value
        return {"weights": self.network.state_dict(), "attributes": attributes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`. A tensor is updated in place unless its shape has changed."""
        device = next(self.network.parameters()).device
        for (module_path, name), saved_value in state["attributes"].items():
            module = self.network.get_submodule(module_path)
            current_value = getattr(module, name, None)
            if not isinstance(saved_value, Tensor):
                setattr(module, name, saved_value)
            elif isinstance(current_value, Tensor) and current_value.shape == saved_value.shape:
                current_value.detach().copy_(saved_value)
            else:
                setattr(module, name, saved_value.to(device))
        self.network.load_state_dict(state["weights"])


def _serialize_state(value: Any, arrays: tensor_file.Arrays) -> Any:
    """Return `value` in a form that JSON can encode, and add the content of each of its tensors to `arrays`."""
    if isinstance(value, Tensor):
        array_name = str(len(arrays))
        tensor = value.float() if value.dtype is torch.bfloat16 else value  # NumPy has no bfloat16.
        arrays[array_name] = tensor.numpy(force=True)
        return {"tensor": [array_name, str(value.dtype).removeprefix("torch."), value.stride()]}
    if isinstance(value, dict):
        pairs = [[_serialize_state(key, arrays), _serialize_state(item, arrays)] for key, item in value.items()]
        return {"dict": pairs}
    if isinstance(value, list):
        return {"list": [_serialize_state(item, arrays) for item in value]}
    if isinstance(value, tuple):
        return {"tuple": [_serialize_state(item, arrays) for item in value]}
    return value


def _deserialize_state(value: Any, arrays: tensor_file.Arrays) -> Any:
    """Invert `_serialize_state`. All tensors are created on the CPU."""
    match value:
        case {"tensor": [array_name, dtype_name, strides]}:
            tensor = torch.tensor(arrays[array_name], dtype=getattr(torch, dtype_name))
            if 0 in strides:  # The elements of an expanded tensor overlap in memory, so it cannot be written to.
                return tensor
            # The strides are restored because they determine the summation order of native kernels.
            return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)
        case {"dict": pairs}:
            return {_deserialize_state(key, arrays): _deserialize_state(item, arrays) for key, item in pairs}
        case {"list": items}:
            return [_deserialize_state(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_deserialize_state(item, arrays) for item in items)
    return value
