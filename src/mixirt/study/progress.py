"""How far a study has come, and the time left: a bar on a terminal, and a line a minute in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from mixirt.report.text import printable

LOG_SECONDS = 60.0


@dataclass
class Tally:
    name: str
    to_do: int
    total: int  # data sets, with those of earlier runs
    done: int = 0
    failed: int = 0
    began: float = field(default_factory=time.monotonic)

    @property
    def stored(self) -> int:
        return self.total - self.to_do + self.done

    def __str__(self) -> str:
        parts = [f"{printable(self.name)}: {self.stored:,} of {self.total:,} data sets"]
        if self.failed:
            parts.append(f"{self.failed:,} failed fits")
        if self.done:
            left = (time.monotonic() - self.began) * (self.to_do - self.done) / self.done
            parts.append(f"{timedelta(seconds=round(left))} left")
        return ", ".join(parts)


@contextmanager
def counting(name: str, to_do: int, total: int) -> Iterator[Callable[[int], None]]:
    """Call what it gives after each data set, with the number of its fits that failed."""
    tally = Tally(name, to_do, total)
    with _bar(tally) if sys.stderr and sys.stderr.isatty() else _log(tally) as show:

        def advance(failed: int) -> None:
            tally.done, tally.failed = tally.done + 1, tally.failed + failed
            show()

        yield advance


@contextmanager
def _bar(tally: Tally) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(file=sys.stderr), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(str(tally), total=tally.total, completed=tally.stored)
        yield lambda: bar.update(task, description=str(tally), completed=tally.stored)


@contextmanager
def _log(tally: Tally) -> Iterator[Callable[[], None]]:
    last = tally.began

    def show() -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_SECONDS and sys.stderr:
            last = time.monotonic()
            print(tally, file=sys.stderr, flush=True)

    yield show
