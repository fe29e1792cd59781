"""Log the learning curve: the loss, and the training, validation and test accuracy."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pixelproof.arithmetic.unwatched import unwatched
from pixelproof.formats.dataset import Indices
from pixelproof.runtime.inference import compute_logits
from pixelproof.training.batches import Batches, convert_to_arrays
from pixelproof.training.divergence import check_loss
from pixelproof.training.log_files import METRIC_DECIMALS, LogRow
from pixelproof.training.session import Session
from pixelproof.training.settings import Interval, Run
from pixelproof.training.subsets import Subset, Subsets

DEFAULT_ROW_COUNT = 25  # Without `log.every`, the loss is logged at most this many times.
DIVERGENCE_CHECK_INTERVAL_STEPS = 100


class MetricsLogger:
    """Collects the learning curve at the intervals that the run's `log` settings specify.

    Attributes:
        rows: The metrics of each row of the curve, by the number of completed steps. The loss and the training accuracy
            are means over the images since the previous `log.every` row.
        test_predictions: The predicted class indices for the monitored test images, by the number of completed steps.
            The evaluate stage compares them with the labels.
    """

    def __init__(self, network: nn.Module, run: Run, data: Subsets, batches: Batches, session: Session) -> None:
        self.network = network
        self.run = run
        self.data = data
        self.batches = batches
        self.session = session
        self.rows: dict[int, dict[str, float]] = {}
        self.test_predictions: dict[int, Tensor] = {}
        self._loss_steps = self._select_steps(run.log.every or math.ceil(batches.step_count / DEFAULT_ROW_COUNT))
        self._validation_steps = self._select_steps("epoch" if data.validation else None)
        self._test_steps = self._select_steps(run.log.test_every)
        self._logged_steps = self._loss_steps | self._validation_steps | self._test_steps
        self._reset_totals()

    def record_step(self, step: int, loss: Tensor, logits: Tensor, labels: Tensor) -> None:
        """Add the batch of the zero-based `step` to the running means, and log a row if one is due.

        Raise DivergenceError if the mean loss is too large or NaN.
        """
        self._add_to_totals(loss, logits, labels)
        completed_steps = step + 1
        if completed_steps in self._logged_steps or completed_steps % DIVERGENCE_CHECK_INTERVAL_STEPS == 0:
            mean_loss = self._loss_sum / self._image_count
            check_loss(mean_loss, completed_steps)
            if completed_steps in self._logged_steps:
                self._log_row(completed_steps, mean_loss)

    def get_validation_accuracy(self, step: int) -> float | None:
        """Return the validation accuracy after the zero-based `step`, or None if it was not measured at that step."""
        row = self.rows.get(step + 1)
        return row.get("validation_accuracy") if row else None

    def get_column(self, name: str) -> list[float]:
        """Return the logged values of the metric `name`, in step order."""
        return [row[name] for row in self.rows.values() if name in row]

    def build_summary(self) -> dict[str, Any]:
        """Return training.json's `validation_accuracy` field for the saved weights, or {} without validation data."""
        accuracies = self.get_column("validation_accuracy")
        if not accuracies:
            return {}
        accuracy = max(accuracies) if self.run.keep == "best" else accuracies[-1]
        return {"validation_accuracy": round(accuracy, METRIC_DECIMALS)}

    def build_log_rows(self) -> list[LogRow]:
        """Return the rows for `write_log_files`."""
        predictions = {step: tensor.numpy() for step, tensor in self.test_predictions.items()}
        return [
            LogRow(step, step / self.batches.steps_per_epoch, metrics, predictions.get(step))
            for step, metrics in self.rows.items()
        ]

    def state_dict(self) -> dict[str, Any]:
        """Return the state to checkpoint."""
        return {
            "rows": self.rows,
            "test_predictions": self.test_predictions,
            "totals": (self._loss_sum, self._correct_count, self._image_count),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`."""
        self.rows = state["rows"]
        self.test_predictions = state["test_predictions"]
        self._loss_sum, self._correct_count, self._image_count = state["totals"]

    def _reset_totals(self) -> None:
        self._loss_sum = 0.0
        self._correct_count = 0.0
        self._image_count = 0.0

    @unwatched
    def _add_to_totals(self, loss: Tensor, logits: Tensor, labels: Tensor) -> None:
        logit_array, class_indices = convert_to_arrays(logits, labels)
        batch_size = len(class_indices)
        rank_totals = [loss.item() * batch_size, np.count_nonzero(logit_array.argmax(1) == class_indices), batch_size]
        if not self.batches.rank_weight:  # This rank's only image is a duplicate of another rank's.
            rank_totals = [0, 0, 0]
        loss_sum, correct_count, image_count = self.session.world.all_reduce(rank_totals)
        self._loss_sum += float(loss_sum)
        self._correct_count += float(correct_count)
        self._image_count += float(image_count)

    def _log_row(self, completed_steps: int, mean_loss: float) -> None:
        row = {"loss": mean_loss, "train_accuracy": self._correct_count / self._image_count}
        if self.data.validation and completed_steps in self._validation_steps:
            predictions = self._predict_classes(self.data.validation)
            row["validation_accuracy"] = float((predictions == self.data.validation.labels).mean())
        if self.data.monitored_test and completed_steps in self._test_steps:
            predictions = self._predict_classes(self.data.monitored_test)
            self.test_predictions[completed_steps] = torch.from_numpy(predictions.astype(np.int16))
            row["test_accuracy"] = float((predictions == self.data.monitored_test.labels).mean())
        self.rows[completed_steps] = row
        self.session.show_metrics(row)
        if completed_steps in self._loss_steps:
            self._reset_totals()

    def _predict_classes(self, subset: Subset) -> Indices:
        logits = compute_logits(self.network, subset.split.images, rows=subset.rows)
        self.network.train()  # `compute_logits` leaves the network in evaluation mode.
        return logits.argmax(1)

    def _select_steps(self, interval: Interval | None) -> set[int]:
        """Return the multiples of `interval` and the last step, as counts of completed steps. None selects no step."""
        if not interval:
            return set()
        stride = self.batches.steps_per_epoch if interval == "epoch" else interval
        return {*range(stride, self.batches.step_count, stride), self.batches.step_count}
