"""Describe this machine without importing torch, and without any value that identifies the host."""

import hashlib
import os
import platform
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

# Each of these environment variables makes a math library select other kernels, as a different processor would.
KERNEL_SELECTION_VARIABLES = (
    "ATEN_CPU_CAPABILITY",
    "ONEDNN_MAX_CPU_ISA",
    "MKL_CBWR",
    "MKL_ENABLE_INSTRUCTIONS",
    "OPENBLAS_CORETYPE",
)
# These fields of /proc/cpuinfo identify a processor model. The last three exist on ARM, and the others on x86.
CPUINFO_MODEL_FIELDS = (
    "vendor_id",
    "cpu family",
    "model",
    "stepping",
    "cache size",
    "CPU implementer",
    "CPU part",
    "CPU variant",
)


def describe_machine(libraries: Iterable[str] = ()) -> dict[str, str]:
    """Return the hardware and software that can change the rounding of a native result on the CPU.

    The result includes the versions of torch, NumPy and each distribution that `libraries` names.
    """
    return {
        "python": platform.python_version(),
        **{name: _get_installed_version(name) for name in ("torch", "numpy", *libraries)},
        "system": " ".join([platform.system(), platform.machine(), *platform.libc_ver()]).strip(),
        "device": describe_processor(),
        **{name: os.environ[name] for name in KERNEL_SELECTION_VARIABLES if name in os.environ},
    }


def describe_processor(cpuinfo_path: Path = Path("/proc/cpuinfo")) -> str:
    """Return the processor's name, its model fields and a hash of its feature flags.

    The name alone is ambiguous, because cloud providers report one name, such as "AMD EPYC", for many models.
    """
    if not cpuinfo_path.exists():
        return platform.processor()
    first_processor_block = cpuinfo_path.read_text().split("\n\n")[0]
    fields = {}
    for line in first_processor_block.splitlines():
        key, _, value = line.partition(":")
        fields[key.strip()] = value.strip()
    feature_flags = fields.get("flags") or fields.get("Features", "")
    details = [f"{key} {fields[key]}" for key in CPUINFO_MODEL_FIELDS if key in fields]
    details.append(f"features {hashlib.sha256(feature_flags.encode()).hexdigest()[:8]}")
    return f"{fields.get('model name', 'CPU')} ({', '.join(details)})"


def _get_installed_version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return "none"
