"""Spreading work over processes, where threads would only queue for the interpreter."""

import atexit
import math
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import cache
from typing import Any, Generic

from mixirt.threads import Result, Task, cores

_EARNED_AFTER = 1.0  # seconds of work that could have been shared
_WORTH_SHARING, _LONGEST_BATCH = 0.02, 0.2  # seconds
_MOST_HELPERS = 7  # each takes about 200 MB
_IDLE_SECONDS = 60
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}

_shareable_seconds = 0.0
_has_rehearsed = False


def in_processes(
    work: Callable[[Task], Result], tasks: Sequence[Task], workers: int | None, in_order: bool = True
) -> Generator[Result, None, None]:
    """For work that is long enough to wait for the processes to start."""
    from joblib import Parallel, delayed, parallel_config

    each_worker = {"inner_max_num_threads": 1, "initializer": _end_with, "initargs": (os.getpid(),)}
    with parallel_config("loky", n_jobs=workers or cores(), max_nbytes=None, **each_worker):
        parallel = Parallel(return_as="generator" if in_order else "generator_unordered", batch_size=1)
    yield from parallel(map(delayed(work), tasks))


def with_helpers(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    workers: int | None,
    seconds_each: float,
    on_task: Callable[[], None],
) -> list[Result]:
    """For short work. This process does it from the front, and any helpers that are ready from the back.

    Helpers start once there has been enough work to earn them, and nobody waits for them to start.
    """
    global _shareable_seconds
    count = min((workers or cores()) - 1, _MOST_HELPERS)
    if multiprocessing.parent_process() or len(tasks) < 2 or seconds_each * len(tasks) < _WORTH_SHARING:
        count = 0
    job, results = _Job(work, tasks, count, math.ceil(_LONGEST_BATCH / seconds_each)), {}
    try:
        while (number := job.next_own()) is not None:
            if count and _shareable_seconds >= _EARNED_AFTER:
                job.call_helpers()
            on_task()
            began = time.perf_counter()
            results[number] = work(tasks[number])
            _shareable_seconds += (time.perf_counter() - began) * bool(count)
    finally:
        job.close()
    for numbers, future in job.handed_over:
        # What a helper failed at is done here, where a real error then shows.
        done = _do_each(work, [tasks[k] for k in numbers]) if future.exception() else future.result()
        results.update(zip(numbers, done, strict=True))
        for _ in numbers:
            on_task()
    return [results[number] for number in range(len(tasks))]


class _Job(Generic[Task, Result]):
    def __init__(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], helpers: int, most: int
    ) -> None:
        self.handed_over: list[tuple[list[int], Future[list[Result]]]] = []
        self._work, self._tasks, self._helpers, self._most = work, tasks, helpers, most
        self._left, self._lock, self._called = deque(range(len(tasks))), threading.RLock(), False

    def next_own(self) -> int | None:
        with self._lock:
            return self._left.popleft() if self._left else None

    def close(self) -> None:
        with self._lock:
            self._left.clear()

    def call_helpers(self) -> None:
        """Each answers when it has rehearsed, and is then given work."""
        if not self._called:
            self._called = True
            with suppress(BrokenExecutor, OSError):
                for _ in range(self._helpers):
                    ready = _pool(self._helpers).submit(_rehearse, self._work, self._tasks[0])
                    ready.add_done_callback(self._hand_over)

    def _hand_over(self, _: object) -> None:
        """In ever smaller batches: large ones cost less to send, and small ones end together."""
        with self._lock:
            size = min(math.ceil(len(self._left) / (2 * self._helpers + 2)), self._most)
            if not (numbers := list(self._left)[len(self._left) - size :]):
                return
            with suppress(RuntimeError):  # the pool is broken, or Python is ending
                future = _pool(self._helpers).submit(_do_each, self._work, [self._tasks[k] for k in numbers])
                for _ in numbers:
                    self._left.pop()
                self.handed_over.append((numbers, future))
                future.add_done_callback(self._hand_over)


def _do_each(work: Callable[[Task], Result], tasks: list[Task]) -> list[Result]:
    return [work(task) for task in tasks]


def _rehearse(work: Callable[[Task], object], task: Task) -> None:
    """A helper's first task loads the compiled code, which takes far longer than the task itself."""
    global _has_rehearsed
    if not _has_rehearsed:
        _has_rehearsed = True
        work(task)


@cache
def _pool(helpers: int) -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(
        helpers, timeout=_IDLE_SECONDS, env=_ONE_THREAD, initializer=_become_helper, initargs=[os.getpid()]
    )


def _become_helper(caller: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to deal with
    _end_with(caller)


def _end_with(caller: int) -> None:
    """If that is killed, a worker could otherwise wait for ever to hand in its result."""

    def watch(parent: int) -> None:
        with suppress(OSError):
            while os.getppid() == parent:
                os.kill(caller, 0)  # it may have gone before this began
                time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # elsewhere, signal 0 is no mere question
        threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


atexit.register(_pool.cache_clear)  # while the modules that a pool needs in order to end are still there
