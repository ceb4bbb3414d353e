"""What every piece of long work shares: checked options, progress, and one BLAS thread."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from mixirt.arguments import whole_number
from mixirt.data import Responses
from mixirt.errors import DataNotice, MixirtError, ModelError, suggestion
from mixirt.estimation.multistart import Search
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Model
from mixirt.report.text import printable

DEFAULT_SEED = 1
_MOST_STARTS = 10_000
_DEFAULT_BOOTSTRAP_DRAWS = 499


def as_model(model: Model | str) -> Model:
    if not isinstance(model, Model | str):
        raise ModelError(f"Expected a model such as mx.Model('2pl'), not {type(model).__name__}.")
    return Model(model) if isinstance(model, str) else model


def as_responses(data: Any) -> Responses:
    """A bare table is read with the defaults."""
    if isinstance(data, str | Path):
        raise MixirtError(
            f"Expected answers, not a path. Read the file first: mx.read({str(data)!r}, items=...)."
        )
    return data if isinstance(data, Responses) else Responses(data)


def checked_seed(seed: int) -> int:
    return whole_number("seed", seed, 0, 2**63 - 1)


def checked_starts(starts: int | None, most: int = _MOST_STARTS) -> int | None:
    return None if starts is None else whole_number("starts", starts, 1, most)


def checked_workers(workers: int | None) -> int | None:
    return None if workers is None else whole_number("workers", workers, 1, 4096)


def bootstrap_draws(bootstrap: bool | int) -> int:
    """The most draws that a bootstrap test may take; 0 for none."""
    if isinstance(bootstrap, bool):
        return _DEFAULT_BOOTSTRAP_DRAWS if bootstrap else 0
    return whole_number("bootstrap", bootstrap, 19, 100_000)


def refuse_unknown(function: Callable[..., Any], unknown: Mapping[str, object]) -> None:
    for option in unknown:
        known = [name for name in signature(function).parameters if name not in ("self", "unknown")]
        raise ModelError(f"{function.__name__} has no option {option!r}. {suggestion(option, known)}")


def warn(message: str, category: type[Warning]) -> None:
    """Point at the user's own line."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("mixirt", "contextlib"):
        level, frame = level + 1, frame.f_back
    warnings.warn(str(message), category, stacklevel=level)


def give_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        warn(notice, DataNotice)


@contextmanager
def searching(sample: EstimationData, seed: int, workers: int | None) -> Iterator[Search]:
    seed, workers = checked_seed(seed), checked_workers(workers)
    give_notices(sample.notices)
    with progress() as show, one_blas_thread():
        yield Search(sample.schema, sample.patterns, seed, workers, show)


def one_blas_thread() -> Any:
    """The matrices are small: more threads only fight ours, and make results depend on the machine."""
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> Any:
    return ThreadpoolController()


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A line on standard error that says what is being done, if that is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda text: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("Starting")
        yield lambda text: display.update(task, description=printable(text))
