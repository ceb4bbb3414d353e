"""The one way that mixirt compiles a function."""

import multiprocessing
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])

# Infinities and NaN carry meaning here (an impossible answer, a wild step), so fastmath keeps them.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the result on disk."""
    return _compile(function, nogil=False)


def compiled_unlocked(function: Function) -> Function:
    """For long loops: other threads run meanwhile. On a short one, passing the lock costs more than that."""
    return _compile(function, nogil=True)


def _compile(function: Function, nogil: bool) -> Function:
    compiler = partial(
        numba.njit, nogil=nogil, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(Function, compiler()(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba raises its event only for a function that it did not find on disk."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"]
        is_ours = function.py_func.__module__.startswith("mixirt.")
        if is_ours and not self.has_spoken and sys.stderr and not multiprocessing.parent_process():
            self.has_spoken = True
            later = (
                "The result is kept for later runs."
                if function.stats.cache_path
                else "To keep the result, set NUMBA_CACHE_DIR to a writable folder."
            )
            print(
                f"Compiling mixirt for this machine, which takes up to about 20 s. {later}", file=sys.stderr
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
