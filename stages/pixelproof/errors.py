"""The exception for faults that users can fix, and the handler that reports it without a traceback."""

import difflib
import io
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_OUT_OF_MEMORY_PATTERN = re.compile(
    r"(can.t|cannot) allocate memory|not enough memory|out of memory|bad_alloc", re.IGNORECASE
)
_INTERRUPTED_EXIT_STATUS = 130


class InputError(Exception):
    """A fault that the user can fix. The message names the file or key, the cause and the remedy."""


def suggest_choice(value: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice most similar to `value`, or all `choices` if none is similar."""
    choices_by_lower_case = {choice.lower(): choice for choice in choices}
    if matches := difflib.get_close_matches(value.lower(), choices_by_lower_case, n=1):
        return f"Did you mean {choices_by_lower_case[matches[0]]}?"
    if not choices_by_lower_case:
        return "There are none yet."
    return f"Choose from: {', '.join(choices_by_lower_case.values())}."


def format_list(lines: Iterable[str]) -> str:
    """Return `lines` as an indented list that can be appended to a message. Each line is preceded by a newline."""
    return "".join(f"\n  {line}" for line in lines)


@contextmanager
def translate_memory_errors(remedy: str) -> Iterator[None]:
    """Raise InputError with `remedy` if the block runs out of memory.

    PyTorch reports that as a RuntimeError, and the operating system as an OSError.
    """
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY_PATTERN.search(str(error)):
            raise InputError(f"There is not enough memory. {remedy}") from None
        raise


@contextmanager
def report_errors() -> Iterator[None]:
    """Wrap an entry point: print the library's log, and exit with a message on InputError, OSError or Ctrl-C."""
    sys.unraisablehook = _exit_on_interrupt
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # On Windows, a redirected stream cannot encode most text.
    logger = logging.getLogger("pixelproof")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False  # A library that configures the root logger would repeat each message.
    try:
        with translate_memory_errors("Close other programs, or make the job smaller."):
            yield
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {prefix}{error.strerror or error}. Fix that and run the command again.")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(_INTERRUPTED_EXIT_STATUS)  # DVC records a stage that exits with status 0 as finished.


def _exit_on_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Exit on Ctrl-C inside a destructor, which Python ignores. All writes are atomic, so no file is lost."""
    if unraisable.exc_type is KeyboardInterrupt:
        print("interrupted", file=sys.stderr, flush=True)
        os._exit(_INTERRUPTED_EXIT_STATUS)
    sys.__unraisablehook__(unraisable)
