"""The learning rate schedule: a linear warmup, a hold at the peak, and a linear or cosine decay to zero."""

import math

from torch.optim import Optimizer

from pixelproof.training import settings


class Schedule:
    """Sets an optimizer's learning rates. They depend only on the step, so there is no state to checkpoint.

    The peak rate of each parameter group is its `lr` when the schedule is created.
    """

    def __init__(self, optimizer: Optimizer, schedule_settings: settings.Schedule, step_count: int) -> None:
        self.optimizer = optimizer
        self.settings = schedule_settings
        self.step_count = step_count
        self.peak_rates = [group["lr"] for group in optimizer.param_groups]

    def set_learning_rates(self, step: int) -> None:
        """Set each parameter group's learning rate for the zero-based `step`.

        A constant schedule without warmup sets nothing, so that another scheduler can control the rates.
        """
        if self.settings.name != "constant" or self.settings.warmup:
            factor = compute_rate_factor(self.settings, step, self.step_count)
            for group, peak_rate in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
                group["lr"] = peak_rate * factor


def compute_rate_factor(schedule: settings.Schedule, step: int, step_count: int) -> float:
    """Return the learning rate of the zero-based `step` as a fraction of the peak rate, from 0 to 1.

    `schedule.warmup` and `schedule.hold` are fractions of `step_count`, both measured from step 0. The decay starts
    when both have ended.
    """
    warmup_step_count = round(schedule.warmup * step_count)
    if step < warmup_step_count:
        return (step + 1) / warmup_step_count
    decay_start = max(warmup_step_count, round(schedule.hold * step_count))
    if schedule.name == "constant" or step <= decay_start:
        return 1
    decay_progress = (step - decay_start) / (step_count - decay_start)
    if schedule.name == "linear":
        return 1 - decay_progress
    # The value is rounded because the last bit of a cosine differs between platforms.
    return round((1 + math.cos(math.pi * decay_progress)) / 2, 6)
