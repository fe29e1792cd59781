"""A progress bar that stays readable in a log file."""

import sys
from typing import Any

from tqdm import tqdm


def create_progress_bar(label: str, total: int | None, unit: str, **options: Any) -> "tqdm[Any]":
    """Return a tqdm bar with `options`. If stderr is not a terminal, it prints ASCII and updates every 10 seconds."""
    style = {"mininterval": 0.2} if sys.stderr.isatty() else {"mininterval": 10, "ascii": True}
    return tqdm(desc=label, total=total, unit=unit, **(options | style))
