"""What one run of the program keeps track of."""

import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mixirt.errors import MixirtWarning


@dataclass
class Run:
    command: str  # as typed
    caught: list[warnings.WarningMessage]
    inputs: list[Path] = field(default_factory=list)  # which no output may overwrite
    keywords: list[str] = field(default_factory=list)  # the command's options, by their Python names


_RUN: ContextVar[Run] = ContextVar("run")


def current() -> Run:
    return _RUN.get()


@contextmanager
def running(arguments: Sequence[str]) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MixirtWarning)
        token = _RUN.set(Run(shlex.join(["mixirt", *arguments]), caught))
        try:
            yield
        finally:
            _RUN.reset(token)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Numba raises this event only for a function that it did not find on disk."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, started: Any) -> None:
            function = started.data["dispatcher"]
            if not self.announced and function.py_func.__module__.startswith("mixirt."):
                self.announced = True
                is_kept = function.stats.cache_path is not None
                later = (
                    "The result is kept for later runs."
                    if is_kept
                    else "To keep the result, set NUMBA_CACHE_DIR to a writable folder."
                )
                print(f"Compiling for this machine, which takes up to about 20 s. {later}", file=sys.stderr)

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
