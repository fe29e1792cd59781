"""Tune PyTorch's thread count during training. Only exact runs do this, because their bytes do not depend on it.

More threads are slower on a small batch, and on a loaded machine, where each kernel waits for a descheduled thread.
"""

import time
from collections.abc import Callable

import torch

BASELINE_SECONDS = 1.0  # This is the minimum time between a rejected trial and the next trial.
BASELINE_SECONDS_AFTER_CHANGE = BASELINE_SECONDS / 4
TRIAL_SECONDS = 0.06
MAX_TRIAL_OVERHEAD = 0.02  # This is the fraction of the training time that rejected trials may cost.


class ThreadCountTuner:
    """A hill climber over the thread counts 1, 2, 4, ... and `max_thread_count`, which is the initial count.

    It alternates between a baseline measurement of the best known count and a short trial of an adjacent count, and
    keeps the count with the shorter step time. `clock` returns the time in seconds.
    """

    def __init__(self, max_thread_count: int, clock: Callable[[], float] = time.perf_counter) -> None:
        powers_of_two = {2**exponent for exponent in range(max_thread_count.bit_length())}
        self._thread_counts = sorted(powers_of_two | {max_thread_count})
        self._clock = clock
        self._search_direction = -1  # The next trial has fewer threads for -1, and more for 1.
        self._best_index = len(self._thread_counts) - 1
        self._best_step_seconds = 0.0
        self._start_time: float | None = None
        self._start_measurement(self._best_index, BASELINE_SECONDS)

    def record_step(self) -> None:
        """Record that a training step has finished, and change the thread count if a measurement is complete."""
        now = self._clock()
        if self._start_time is None:  # The first step is not timed, because it builds kernels for the new count.
            self._start_time = now
            return
        self._timed_step_count += 1
        elapsed_seconds = now - self._start_time
        if elapsed_seconds < self._measurement_seconds or len(self._thread_counts) == 1:
            return
        step_seconds = elapsed_seconds / self._timed_step_count
        if self._current_index == self._best_index:
            self._finish_baseline(step_seconds)
        else:
            self._finish_trial(step_seconds)

    def _finish_baseline(self, step_seconds: float) -> None:
        """Store the step time of the best count, and start a trial of an adjacent count."""
        self._best_step_seconds = step_seconds
        if not 0 <= self._best_index + self._search_direction < len(self._thread_counts):
            self._search_direction *= -1
        self._start_measurement(self._best_index + self._search_direction, TRIAL_SECONDS)

    def _finish_trial(self, step_seconds: float) -> None:
        """Accept the trial's count if it was faster. Otherwise, reverse the search and delay the next trial."""
        if step_seconds < self._best_step_seconds:
            self._best_index = self._current_index
            self._start_measurement(self._best_index, BASELINE_SECONDS_AFTER_CHANGE)
            return
        self._search_direction *= -1
        # The added 1 counts the trial's first step, which was not timed.
        lost_seconds = (step_seconds - self._best_step_seconds) * (self._timed_step_count + 1)
        self._start_measurement(self._best_index, max(BASELINE_SECONDS, lost_seconds / MAX_TRIAL_OVERHEAD))

    def _start_measurement(self, index: int, seconds: float) -> None:
        """Switch to the thread count at `index`, and time its steps for at least `seconds`."""
        self._current_index = index
        self._measurement_seconds = seconds
        self._timed_step_count = 0
        self._start_time = None
        torch.set_num_threads(self._thread_counts[index])
