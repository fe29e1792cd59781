"""Decide whether a process trains a run itself, or launches one worker process per rank under torchrun."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pixelproof.errors import InputError
from pixelproof.training.settings import Run


@dataclass(frozen=True)
class TorchrunVariables:
    """The environment variables that torchrun sets for a worker. Any other process has the default values."""

    is_worker: bool = False
    rank: int = 0
    local_rank: int = 0
    world_size: int = 1

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        """Parse RANK, LOCAL_RANK and WORLD_SIZE from `environment`."""
        return cls(
            is_worker="RANK" in environment,
            rank=int(environment.get("RANK", 0)),
            local_rank=int(environment.get("LOCAL_RANK", 0)),
            world_size=int(environment.get("WORLD_SIZE", 1)),
        )


def should_launch_workers(run_name: str, run: Run, torchrun: TorchrunVariables) -> bool:
    """Return whether `run` needs several processes, and this process is not already one of them.

    Raise InputError if torchrun launched a number of processes other than `run.processes`.
    """
    if run.processes > 1 and not torchrun.is_worker:
        return True
    if torchrun.world_size != run.processes:
        raise InputError(
            f"params.yaml: runs.{run_name}.processes is {run.processes}, but {torchrun.world_size} were launched. "
            "Change the setting or torchrun's arguments."
        )
    return False
