"""Run git, the validation script and other subprocesses in a project."""

import subprocess
import sys
from pathlib import Path

from pixelproof.errors import InputError
from pixelproof.params import Params

VALIDATE_SCRIPT = "stages/validate.py"


def run_command(*command: str, directory: Path = Path()) -> bytes:
    """Run `command` in `directory` and return its stdout. If it fails, raise InputError with its stderr."""
    process = subprocess.run(command, cwd=directory, input=b"", capture_output=True, check=False)
    if process.returncode:
        raise InputError(process.stderr.decode(errors="replace").strip().removeprefix("error: "))
    return process.stdout


def run_git(*arguments: str, directory: Path = Path()) -> str | None:
    """Run git in `directory` and return its stdout, or None if git fails or is not installed."""
    try:
        return run_command("git", *arguments, directory=directory).decode(errors="surrogateescape")
    except (InputError, FileNotFoundError):
        return None


def load_validated_params() -> Params:
    """Return the content of params.yaml. Raise InputError if the project's validation script rejects it."""
    params = Params()
    run_command(sys.executable, VALIDATE_SCRIPT)
    return params
