"""Data-parallel training of one run in several processes. With the usual single process, nothing is communicated.

A rank is the zero-based index of a process, and also denotes that process. Callers name the context `world`.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed, nn

from pixelproof.errors import InputError


@dataclass(frozen=True)
class DistributedContext:
    """The device and rank of this process, and the collective operations of its process group."""

    device: torch.device
    rank: int = 0  # Only rank 0 logs, saves checkpoints and writes outputs.
    size: int = 1  # This is the world size: the number of processes.

    def move_to_device(self, array: NDArray[Any]) -> Tensor:
        """Return `array` as a contiguous tensor on `device`. On the CPU, the two may share memory."""
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        return tensor if self.device.type == "cpu" else tensor.to(self.device, non_blocking=True)

    def wrap_network(self, network: nn.Module, get_gradient_weight: Callable[[], float]) -> Callable[[Tensor], Tensor]:
        """Return a forward function for `network` whose gradients are a weighted average over all ranks.

        `get_gradient_weight` returns this rank's fraction of the current batch, multiplied by the world size.
        """
        # `find_unused_parameters` also stops DistributedDataParallel from rebuilding its gradient buckets after the
        # first step. With rebuilt buckets, a resumed run would sum the gradients in a different order.
        parallel_network = nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)

        def forward(images: Tensor) -> Tensor:
            logits: Tensor = parallel_network(images)
            logits.register_hook(lambda gradient: gradient * get_gradient_weight())
            return logits

        return forward

    def all_reduce(self, values: Any) -> Any:
        """Return the elementwise float64 sum of `values` over all ranks. A single process gets `values` unchanged."""
        if self.size == 1:
            return values
        tensor = self.move_to_device(np.array(values, np.float64))
        distributed.all_reduce(tensor)
        return tensor.numpy(force=True)

    def broadcast[Value](self, value: Value) -> Value:
        """Return the `value` of rank 0 on every rank."""
        objects = [value]
        if self.size > 1:
            distributed.broadcast_object_list(objects)
        return objects[0]

    @contextmanager
    def join_process_group(self, fingerprint: str) -> Iterator[None]:
        """Connect to the other ranks for the duration of the block. Raise InputError if their fingerprints differ."""
        if self.size == 1:
            yield
            return
        distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        fingerprints = [""] * self.size
        distributed.all_gather_object(fingerprints, fingerprint)
        if len(set(fingerprints)) > 1:
            raise InputError(
                "The hosts differ in code, parameters or data. "
                "Check out the same commit and run `dvc pull` on every host."
            )
        yield
        distributed.destroy_process_group()


def launch_processes(process_count: int, thread_count: int, script_arguments: list[str]) -> None:
    """Run a script under torchrun in `process_count` local processes of `thread_count` threads, and wait for them.

    `script_arguments` holds the path of the script, followed by its arguments.
    """
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.run import parse_args, run

    os.environ["OMP_NUM_THREADS"] = str(thread_count)
    # This hides the warning that `find_unused_parameters` is unnecessary. `wrap_network` sets it for another reason.
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    torchrun_options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={process_count}"]
    try:
        run(parse_args([*torchrun_options, *script_arguments]))
    except SignalException:
        raise KeyboardInterrupt from None
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        raise InputError(
            f"The training process of rank {rank} exited with status {failure.exitcode}. `dvc repro` resumes the run."
        ) from None
