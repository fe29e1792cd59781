"""Import torch with process-wide settings that affect speed but never results."""

import atexit
import ctypes
import gc
import importlib
import os
import platform
import sys

from pixelproof.core.cpu import count_usable_cores

# These are parameter numbers of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def import_torch(*, spin: bool = True) -> None:
    """Configure OpenMP and the allocator, and import torch.

    Call this before any other import of torch, because OpenMP reads its settings only once. If `spin` is true, idle
    OpenMP threads busy-wait briefly before they sleep. Pass False if other work needs the cores.
    """
    _configure_openmp(spin=spin)
    _configure_allocator()
    # Garbage collection over torch's objects, during the import and at exit, takes a third of the import time.
    gc.disable()
    importlib.import_module("torch")
    gc.freeze()
    gc.enable()
    atexit.register(_unfreeze_if_triton_is_loaded)


def _configure_openmp(*, spin: bool) -> None:
    """Shorten the busy-wait of idle threads. The default of milliseconds is ten times slower on a loaded machine."""
    if "OMP_WAIT_POLICY" in os.environ:
        return
    os.environ["OMP_WAIT_POLICY"] = "passive"
    if spin and count_usable_cores() > 1:
        os.environ.setdefault("GOMP_SPINCOUNT", "20000")  # This is the number of busy-wait iterations.


def _configure_allocator() -> None:
    """Make glibc retain freed memory. Otherwise each step releases its buffers, and the next one incurs page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)  # Up to 1 GiB of free heap memory is retained.
        libc.mallopt(_M_MMAP_MAX, 0)  # Large blocks also use the heap, because `free` unmaps an mmap block.


def _unfreeze_if_triton_is_loaded() -> None:
    """Triton's bindings print a report of leaked objects unless the garbage collector frees them at exit."""
    if "triton" in sys.modules:
        gc.unfreeze()
