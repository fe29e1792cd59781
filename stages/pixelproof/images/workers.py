"""Decode many image files in worker processes, one for each usable core."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import psutil

from pixelproof.core.cpu import count_usable_cores
from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Pixels
from pixelproof.images.decoding import ImageDecodeError

TARGET_BYTES_PER_TASK = 500_000
MAX_FILES_PER_TASK = 256
MAX_PENDING_TASKS_PER_WORKER = 4
MIN_PARALLEL_TASK_COUNT = 16  # Fewer tasks finish sooner than the worker processes start.
PARENT_POLL_SECONDS = 0.2

ImageFile = str | bytes  # A file is represented by its path or by its content.
ImageLoader = Callable[[ImageFile], Pixels]


def decode_files(files: Iterable[ImageFile], load_image: ImageLoader) -> Iterator[Pixels | ImageDecodeError]:
    """Yield `load_image(file)` for each file, in order. An ImageDecodeError is yielded instead of raised."""
    return chain.from_iterable(map_in_workers(files, partial(_decode_task_files, load_image)))


def map_in_workers[Result](
    files: Iterable[ImageFile], process_task: Callable[[list[ImageFile]], Result]
) -> Iterator[Result]:
    """Divide `files` into tasks of consecutive files, and yield `process_task(task)` for each task, in order.

    `process_task` must be picklable. The number of results in memory is bounded. With few tasks or only one core, all
    tasks run in the calling process.
    """
    remaining_tasks = _split_into_tasks(iter(files))
    first_tasks = list(islice(remaining_tasks, MIN_PARALLEL_TASK_COUNT))
    tasks = chain(first_tasks, remaining_tasks)
    worker_count = count_usable_cores() if len(first_tasks) == MIN_PARALLEL_TASK_COUNT else 1
    if worker_count == 1:
        yield from map(process_task, tasks)
    else:
        yield from _map_in_process_pool(tasks, process_task, worker_count)


def _map_in_process_pool[Result](
    tasks: Iterable[list[ImageFile]], process_task: Callable[[list[ImageFile]], Result], worker_count: int
) -> Iterator[Result]:
    """Yield the result of each task, in order. Raise InputError if a worker process is killed."""
    # Unlike multiprocessing's spawn and forkserver methods, loky does not import the caller's script in a worker, so
    # that script needs no `__main__` guard. Unlike fork, it is safe in a process that has threads.
    from loky import ProcessPoolExecutor

    first_file_by_future: dict[Future[Result], ImageFile] = {}

    def wait_for_oldest_result() -> Result:
        future = next(iter(first_file_by_future))
        result = future.result()
        del first_file_by_future[future]  # If `result` raises, the entry remains for the error message.
        return result

    try:
        with ProcessPoolExecutor(worker_count, initializer=_initialize_worker, initargs=(os.getpid(),)) as pool:
            for task in tasks:
                first_file_by_future[pool.submit(process_task, task)] = task[0]
                if len(first_file_by_future) > MAX_PENDING_TASKS_PER_WORKER * worker_count:
                    yield wait_for_oldest_result()
            while first_file_by_future:
                yield wait_for_oldest_result()
    except BrokenExecutor:
        oldest_file = next(iter(first_file_by_future.values()), None)
        location = f" at or shortly after {oldest_file}" if isinstance(oldest_file, str) else ""
        raise InputError(
            f"A process that decodes images was killed{location}, possibly because it ran out of memory. "
            "Scale very large images down, and run the command again."
        ) from None


def _split_into_tasks(files: Iterator[ImageFile]) -> Iterator[list[ImageFile]]:
    """Yield lists of about TARGET_BYTES_PER_TASK bytes. Each list's size is estimated from its first file."""
    for first_file in files:
        additional_count = min(TARGET_BYTES_PER_TASK // (_get_file_size(first_file) + 1), MAX_FILES_PER_TASK - 1)
        yield [first_file, *islice(files, additional_count)]


def _get_file_size(file: ImageFile) -> int:
    """Return the size in bytes, or 0 if the file does not exist."""
    if isinstance(file, bytes):
        return len(file)
    return os.path.getsize(file) if os.path.isfile(file) else 0


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process reports the interrupt.
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when process `parent_pid` has terminated. A parent that is killed cannot stop its workers."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)


def _decode_task_files(load_image: ImageLoader, files: Sequence[ImageFile]) -> list[Pixels | ImageDecodeError]:
    results: list[Pixels | ImageDecodeError] = []
    for file in files:
        try:
            results.append(load_image(file))
        except ImageDecodeError as error:
            results.append(error)
    return results
