"""Test the learning rate schedule."""

import pytest
import torch

from pixelproof.training import settings
from pixelproof.training.schedule import Schedule


@pytest.mark.parametrize(
    "options, expected_factors",
    [
        ({"name": "linear", "warmup": 0.2, "hold": 0.6}, [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]),
        ({"name": "constant", "warmup": 0.4}, [0.25, 0.5, 0.75, 1, 1, 1, 1, 1, 1, 1]),
    ],
)
def test_schedule_scales_the_rate_of_each_parameter_group(options, expected_factors):
    optimizer = torch.optim.SGD([{"params": [torch.zeros(1)], "lr": peak_rate} for peak_rate in (1, 4)])
    schedule = Schedule(optimizer, settings.Schedule(**options), len(expected_factors))
    for step, factor in enumerate(expected_factors):
        schedule.set_learning_rates(step)
        assert [group["lr"] for group in optimizer.param_groups] == [factor, 4 * factor]
