"""The entry point of the `pixelproof` command. A subcommand's module is imported only when it runs."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

from pixelproof.commands.arguments import build_parser
from pixelproof.core.project import LIBRARY_DIRECTORY, PROJECT_PACKAGE, find_project_root, has_library_copy
from pixelproof.errors import InputError, report_errors
from pixelproof.project_setup.versions import read_project_version, read_version

# These use the installed library even in a project that contains its own copy.
INSTALLED_LIBRARY_COMMANDS = ("init", "upgrade", "manual", "--version")
# These commands work outside a project. They keep the current directory, because their arguments are relative to it.
STANDALONE_COMMANDS = ("init", "manual", "predict", "score", "export")


@report_errors()
def main() -> None:
    """Parse the command line, and call `run_<command>` in the module of that command."""
    arguments = sys.argv[1:]
    command = arguments[0] if arguments else None
    project_root = find_project_root()
    # Stages run `python`, which must be this interpreter even if its environment is not activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if project_root and _has_other_library(project_root) and command not in INSTALLED_LIBRARY_COMMANDS:
        sys.exit(_run_with_project_library(project_root, arguments))

    version_text = f"pixelproof {read_version()}"
    if project_root and command == "--version" and read_project_version(project_root) != read_version():
        version_text += f" (this project has {read_project_version(project_root)})"
    options = vars(build_parser(version_text).parse_args(arguments))
    command = options.pop("command")
    if command not in STANDALONE_COMMANDS:
        if not project_root:
            raise InputError("This directory is in no project. Go to one, or make one with `pixelproof init`.")
        os.chdir(project_root)
    try:
        getattr(importlib.import_module(f"pixelproof.commands.{command}"), f"run_{command}")(**options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader of stdout, such as `head`, has exited.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _has_other_library(project_root: Path) -> bool:
    return has_library_copy(project_root) and (project_root / PROJECT_PACKAGE).resolve() != LIBRARY_DIRECTORY


def _run_with_project_library(project_root: Path, arguments: list[str]) -> int:
    """Run the command with the project's own copy of the library, which its stages import. Return the exit status."""
    project_version = read_project_version(project_root)
    if read_version() > project_version:
        print(
            f"note: this project has pixelproof {project_version}, and {read_version()} is installed. "
            "`pixelproof upgrade` updates the project.",
            file=sys.stderr,
            flush=True,
        )
    search_path = filter(None, [str(project_root / "stages"), os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(search_path)
    command = [sys.executable, "-P", "-c", "from pixelproof.commands.main import main; main()", *arguments]
    if os.name == "posix":
        os.execv(sys.executable, command)  # The new program receives this process's signals.
    return subprocess.call(command)
