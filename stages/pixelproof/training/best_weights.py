"""The `keep: best` setting: save the weights of the epoch with the highest validation accuracy."""

import copy
from typing import Any

from torch import Tensor, nn

from pixelproof.arithmetic.unwatched import unwatched


class BestWeights:
    """Holds a copy of the network's state at its highest validation accuracy. It does nothing unless `is_enabled`."""

    def __init__(self, network: nn.Module, *, is_enabled: bool) -> None:
        self.network = network
        self.is_enabled = is_enabled
        self._accuracy = 0.0
        self._weights: dict[str, Tensor] = {}

    def update(self, validation_accuracy: float | None) -> None:
        """Copy the network's state if `validation_accuracy` is at least the best so far. None means not measured."""
        if self.is_enabled and validation_accuracy is not None and validation_accuracy >= self._accuracy:
            self._accuracy = validation_accuracy
            self._weights = unwatched(copy.deepcopy)(self.network.state_dict())

    @unwatched
    def restore(self) -> None:
        """Load the copied state, if there is one, into the network."""
        if self._weights:
            self.network.load_state_dict(self._weights)

    def state_dict(self) -> dict[str, Any]:
        """Return the state to checkpoint."""
        return {"accuracy": self._accuracy, "weights": self._weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`."""
        self._accuracy = state["accuracy"]
        self._weights = state["weights"]
