"""Test the decision whether to launch worker processes."""

import pytest

from pixelproof.errors import InputError
from pixelproof.training.settings import Run
from pixelproof.training.torchrun import TorchrunVariables, should_launch_workers

WORKER_ENVIRONMENT = {"RANK": "3", "LOCAL_RANK": "1", "WORLD_SIZE": "4"}


def test_variables_are_parsed_from_the_environment():
    assert TorchrunVariables.from_environment({}) == TorchrunVariables()
    expected = TorchrunVariables(is_worker=True, rank=3, local_rank=1, world_size=4)
    assert TorchrunVariables.from_environment(WORKER_ENVIRONMENT) == expected


@pytest.mark.parametrize(
    "process_count, environment, expected", [(1, {}, False), (4, {}, True), (4, WORKER_ENVIRONMENT, False)]
)
def test_workers_are_launched_only_from_outside_torchrun(process_count, environment, expected):
    run = Run(dataset="digits", network="mlp", processes=process_count)
    assert should_launch_workers("mine", run, TorchrunVariables.from_environment(environment)) == expected


def test_mismatched_world_size_is_rejected():
    run = Run(dataset="digits", network="mlp", processes=2)
    with pytest.raises(InputError, match="processes is 2, but 4 were launched"):
        should_launch_workers("mine", run, TorchrunVariables.from_environment(WORKER_ENVIRONMENT))
