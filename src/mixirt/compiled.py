"""The one way that mixirt compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numba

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
    compiler = partial(numba.njit, nogil=nogil, fastmath=_FAST_MATH, error_model="numpy")
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(Function, compiler()(function))
