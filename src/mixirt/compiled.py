"""The one way that mixirt compiles a function."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Infinities and NaN carry meaning here (an impossible answer, a wild step), so fastmath keeps them.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the interpreter lock."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))
