"""Run stages concurrently in dependency order, within the cores that this process may use."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import psutil

from pixelproof.core.cpu import count_usable_cores
from pixelproof.errors import InputError
from pixelproof.params import Params
from pixelproof.pipeline.graph import Node
from pixelproof.training.settings import Run

STOP_TIMEOUT_SECONDS = 5
_POLL_INTERVAL_SECONDS = 0.05
_STOP_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_SIGKILL_EXIT_STATUSES = (-9, 137)  # Popen reports the first, and a shell reports the second.
_LONG_STAGE_PREFIXES = ("download@", "preprocess@", "train@")


class Scheduler:
    """Runs stages in threads, and forwards the output of their processes.

    Args:
        params: Supplies the core count of each `train` stage. Every other stage reserves one core.
        max_job_count: The maximum number of concurrent stages. It is capped at the number of usable cores, which is
            also the default.
        output_stream: Receives the output of the stages.
    """

    def __init__(self, params: Params, max_job_count: int | None, output_stream: TextIO) -> None:
        self._core_count = count_usable_cores()
        self._max_job_count = min(max_job_count or self._core_count, self._core_count)
        self._output_stream = output_stream
        self._required_core_counts = {
            f"train@{run}": params.parse_settings(f"runs.{run}", Run).required_core_count
            for run in params.list_names("runs")
        }
        self._processes: set[psutil.Popen] = set()
        self._interrupted_processes: set[psutil.Process] = set()
        self._is_stopping = False

    def run_stages(self, nodes: list[Node], run_stage: Callable[[Node], object]) -> None:
        """Call `run_stage` in a thread for each of `nodes`, after its parents among `nodes` have finished.

        If a call raises, the running stages are stopped and the exception propagates. SIGINT, SIGTERM and SIGHUP stop
        them too, and raise KeyboardInterrupt.
        """
        pending = list(nodes)
        running: dict[Future[object], Node] = {}
        with _defer_stop_signals() as received_signals, ThreadPoolExecutor(self._max_job_count) as executor:
            try:
                while (pending or running) and not received_signals:
                    while node := self._select_next_stage(pending, list(running.values())):
                        pending.remove(node)
                        running[executor.submit(run_stage, node)] = node
                    for future in wait(running, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                        del running[future]
                        if not received_signals:
                            future.result()
                if received_signals:
                    raise KeyboardInterrupt
            finally:
                self._stop_stages(running)

    def run_commands(self, stage_name: str, commands: list[Any], popen_options: dict[str, Any]) -> None:
        """Run a stage's `commands` in sequence and forward their output. Raise InputError if one fails."""
        self.write_line(stage_name, "started")
        popen_options = popen_options | {
            "env": popen_options["env"] | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        for command in commands:
            with psutil.Popen(command, **popen_options, encoding="utf-8", errors="replace") as process:
                self._processes.add(process)
                for line in process.stdout:
                    if line.strip():
                        self.write_line(stage_name, line.rstrip())
            self._processes.discard(process)
            if process.returncode in _SIGKILL_EXIT_STATUSES and not self._is_stopping:
                raise InputError(
                    f"{stage_name} was killed, possibly for lack of memory. Try `-j 1`, or a smaller batch_size."
                )
            # A stage that catches the interrupt and exits with status 0 has not finished either.
            if process.returncode or self._is_stopping:
                raise InputError(f"{stage_name} failed; see above. Run the command again to resume from this stage.")

    def write_line(self, stage_name: str, line: str) -> None:
        """Write `line` to the output stream with the prefix `[stage_name]`, unless the stages are being stopped."""
        if self._is_stopping:
            return
        # If the stream is closed, the caller must continue to read the stage's pipe, or the stage would block.
        with suppress(OSError):
            self._output_stream.write(f"[{stage_name}] {line}\n")
            self._output_stream.flush()

    def _select_next_stage(self, pending: list[Node], running: list[Node]) -> Node | None:
        """Return a stage that can start now. One that requires more cores than there are runs alone."""
        if len(running) >= self._max_job_count:
            return None
        unfinished_names = {node.name for node in pending + running}
        free_core_count = self._core_count - sum(map(self._get_required_core_count, running))
        ready = [node for node in pending if unfinished_names.isdisjoint(node.parent_names)]
        # params.yaml has already been validated, so the `validate` stages need not be first. Long stages are first.
        ready.sort(key=lambda node: not node.name.startswith(_LONG_STAGE_PREFIXES))
        for node in ready:
            if not running or self._get_required_core_count(node) <= free_core_count:
                return node
        return None

    def _get_required_core_count(self, node: Node) -> int:
        return self._required_core_counts.get(node.name, 1)

    def _stop_stages(self, futures: Collection[Future[object]]) -> None:
        """Interrupt the running processes, kill them after STOP_TIMEOUT_SECONDS, and wait for `futures`."""
        self._is_stopping = bool(futures)
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        while wait(futures, _POLL_INTERVAL_SECONDS).not_done:
            # Windows cannot send SIGINT to a single process.
            self._signal_processes(kill=time.monotonic() > deadline or os.name == "nt")

    def _signal_processes(self, *, kill: bool) -> None:
        """Kill each stage process and its descendants or, if `kill` is false, send SIGINT to each once."""
        for parent in list(self._processes):
            with suppress(psutil.NoSuchProcess):
                for process in [*parent.children(recursive=True), parent]:
                    if kill:
                        process.kill()
                    elif process not in self._interrupted_processes:
                        process.send_signal(signal.SIGINT)
                        self._interrupted_processes.add(process)


@contextmanager
def _defer_stop_signals() -> Iterator[list[int]]:
    """Yield a list that collects the stop signals received within the block, so that none interrupts a write."""
    received_signals: list[int] = []
    signal_numbers = [getattr(signal, name) for name in _STOP_SIGNAL_NAMES if hasattr(signal, name)]
    previous_handlers = {
        number: signal.signal(number, lambda received, _: received_signals.append(received))
        for number in signal_numbers
    }
    try:
        yield received_signals
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
