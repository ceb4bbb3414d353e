"""Spreading work over threads, at one level only."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_CELLS_A_TASK = 2_000_000
_thread = threading.local()


def cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    workers: int | None,
    stop: threading.Event | None = None,
) -> list[Result]:
    """In the order of `tasks`. Called from within such work, it stays on the thread that it is on.

    Ctrl-C sets `stop`, for long work to heed.
    """
    count = min(workers or cores(), len(tasks))
    if count < 2 or getattr(_thread, "is_worker", False):
        return [work(task) for task in tasks]
    with ThreadPoolExecutor(count, initializer=lambda: setattr(_thread, "is_worker", True)) as pool:
        try:
            return list(pool.map(work, tasks))
        except KeyboardInterrupt:
            if stop:
                stop.set()
            raise


def in_slices(work: Callable[[slice], object], length: int, cells_each: int, workers: int | None) -> None:
    """Over runs of `length` things. The work must be exact, and mostly outside the interpreter."""
    step = max(_CELLS_A_TASK // max(cells_each, 1), 1)
    in_threads(work, [slice(start, min(start + step, length)) for start in range(0, length, step)], workers)
