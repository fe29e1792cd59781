"""The thread count tuner, on a simulated clock."""

import pytest
import torch

from pixelproof.runtime.thread_tuner import ThreadCountTuner

# These are the milliseconds per step for each thread count.
IDLE_MACHINE = {8: 1, 4: 2, 2: 4, 1: 8}
LOADED_MACHINE = {8: 50, 4: 30, 2: 5, 1: 8}


@pytest.fixture(autouse=True)
def restore_thread_count():
    thread_count = torch.get_num_threads()
    yield
    torch.set_num_threads(thread_count)


def measure_slowdowns(phases, step_count):
    """Simulate `step_count` steps in each of `phases`. Return each phase's time relative to its best thread count."""
    now = 0
    tuner = ThreadCountTuner(max(phases[0]), lambda: now)
    slowdowns = []
    for step_milliseconds in phases:
        start_time = now
        for _ in range(step_count):
            now += step_milliseconds[torch.get_num_threads()] / 1000
            tuner.record_step()
        optimal_seconds = step_count * min(step_milliseconds.values()) / 1000
        slowdowns.append((now - start_time) / optimal_seconds)
    return slowdowns


def test_tuner_adapts_to_changing_load():
    assert max(measure_slowdowns([IDLE_MACHINE, LOADED_MACHINE, IDLE_MACHINE], 20_000)) < 1.25


def test_tuner_limits_time_lost_to_slow_trials():
    assert max(measure_slowdowns([{2: 1, 1: 500}], 200_000)) < 1.05


def test_tuner_keeps_single_thread():
    assert measure_slowdowns([{1: 1}], 3000) == [pytest.approx(1)]
