"""Reject a Python or a platform for which requirements.lock has no wheels.

The Makefile runs this module before anything is installed, so it must work on old versions of Python.
"""

import platform
import sys


def describe_unsupported_platform(
    python_version: "tuple[int, int]", system: str, architecture: str, macos_version: str
) -> "str | None":
    """Return the cause and the remedy if the platform is unsupported, and otherwise None."""
    if python_version < (3, 14):
        return (
            f"pixelproof needs Python 3.14 or later, and {sys.executable} is {python_version[0]}.{python_version[1]}. "
            "Remove .venv if it exists, and run `make install PYTHON=python3.14`."
        )
    if system == "Darwin" and (architecture != "arm64" or int(macos_version.split(".")[0]) < 14):
        return f"PyTorch needs Apple silicon and macOS 14 or later, but this is {architecture} on {macos_version}."
    if system != "Darwin" and (system, architecture) not in (
        ("Linux", "x86_64"),
        ("Linux", "aarch64"),
        ("Windows", "AMD64"),
    ):
        return f"PyTorch has no wheels for {system} on {architecture}. Use Linux, Windows on x86-64, or Apple silicon."
    return None


if __name__ == "__main__":
    sys.exit(
        describe_unsupported_platform(
            sys.version_info[:2], platform.system(), platform.machine(), platform.mac_ver()[0]
        )
    )
