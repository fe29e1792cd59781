"""Select the compute device, make it deterministic, and describe it."""

import logging
import os
import sys
import warnings
from typing import Any

import torch

from pixelproof.arithmetic import selftest
from pixelproof.arithmetic.rounding import has_bfloat16
from pixelproof.core.cpu import count_usable_cores
from pixelproof.errors import InputError
from pixelproof.runtime.environment import describe_machine

logger = logging.getLogger(__name__)


def configure_device(requested_device: str, thread_count: int, *, is_exact: bool, index: int = 0) -> torch.device:
    """Apply PyTorch's process-wide settings for a run, and return the device that the run uses.

    Args:
        requested_device: "cpu", "cuda" or "auto". "auto" selects the GPU if it is usable and, for an exact run, if it
            passes the self-test.
        thread_count: The number of CPU threads of a native run. An exact run uses all cores.
        is_exact: Whether the run uses exact arithmetic.
        index: The index of the GPU, which is the local rank in distributed training.
    """
    # Denormal floats make Adam several times slower, but processors differ in how they flush them, so only native runs
    # flush. The flag must be set before any thread starts.
    torch.set_flush_denormal(not is_exact)
    torch.set_num_threads(count_usable_cores() if is_exact else thread_count)
    if requested_device == "cpu":
        return torch.device("cpu")

    gpu = torch.device("cuda", index)
    if not is_gpu_usable(gpu):
        # All ranks must use one type of device, so a rank cannot fall back to the CPU if rank 0 has a GPU.
        if requested_device == "cuda" or (index > 0 and is_gpu_usable(torch.device("cuda", 0))):
            raise InputError(
                f"params.yaml: the run needs {index + 1} CUDA device(s), but this PyTorch build can use fewer. "
                "Set the run's `device` to cpu, or decrease its `processes`."
            )
        return torch.device("cpu")

    _enable_deterministic_kernels(gpu)
    if requested_device == "cuda" or not is_exact or selftest.passes(gpu):
        return gpu
    logger.warning("note: this GPU fails the self-test of exact arithmetic, so the run uses the CPU")
    return torch.device("cpu")


def is_gpu_usable(gpu: torch.device) -> bool:
    """Return whether a kernel runs on `gpu`. PyTorch also lists GPUs that are too old or too new for its kernels."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return gpu.index < torch.cuda.device_count() and bool(torch.ones(1, device=gpu).add(1).item())
        except (RuntimeError, AssertionError):
            return False


def _enable_deterministic_kernels(gpu: torch.device) -> None:
    """Make `gpu` the current CUDA device, disable TF32 in cuDNN, and make nondeterministic kernels raise an error."""
    # cuBLAS is deterministic only with a fixed workspace. This value selects 8 buffers of 4096 KiB.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.set_deterministic_debug_mode("error")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.allow_tf32 = False
    torch.cuda.set_device(gpu)


def describe_environment(device: torch.device) -> dict[str, str]:
    """Return the hardware and library versions that can change the rounding of a native result on `device`."""
    imported_libraries = [name for name in ("timm", "torchvision") if name in sys.modules]
    environment = describe_machine(imported_libraries)
    if device.type == "cuda":
        environment["device"] = torch.cuda.get_device_name(device)
    elif sys.platform != "linux":
        environment["device"] = str(torch.cpu.get_capabilities().get("cpu_name"))
    environment["instructions"] = torch.backends.cpu.get_cpu_capability()
    environment["bfloat16"] = "yes" if has_bfloat16(device) else "no"
    return environment


def build_portability_record(machine_dependencies: list[str], device: torch.device) -> dict[str, list[Any]]:
    """Return the fields of training.json that state why a result is machine-dependent, and on which machine.

    A portable run has no `machine_dependencies`, and its record does not describe the machine. Both values are lists,
    because DVC omits lists from its tables of metrics.
    """
    environment = list(describe_environment(device).items()) if machine_dependencies else []
    return {"tied_to_machine_by": machine_dependencies, "environment": environment}
