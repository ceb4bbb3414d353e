"""What one run of the program keeps track of."""

import shlex
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from mixirt.errors import MixirtWarning


@dataclass
class Run:
    command: str  # as typed
    caught: list[warnings.WarningMessage]
    force: bool = False  # whether outputs may overwrite files that mixirt did not write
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
