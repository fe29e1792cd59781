"""Helpers for the code behind `Exact`, and for other code that steps out of its sight."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch


def unwatched[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For code that is exact as it is written, or that decides no result. `Exact` neither swaps nor notes its calls."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with torch._C.DisableTorchFunction():
            return function(*args, **kwargs)

    return call


def kept_by(context: Any) -> Any:
    """What a forward pass kept. It is let go, as autograd lets go of its own, unless the graph is to be used again."""
    kept = context.kept
    if not torch._C._autograd._get_current_graph_task_keep_graph():
        del context.kept
    return kept
