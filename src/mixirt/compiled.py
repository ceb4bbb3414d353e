"""The one way that mixirt compiles a function."""

import hashlib
import inspect
import multiprocessing
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., object])

# Infinities and NaN carry meaning here (an impossible answer, a wild step), so fastmath keeps them.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the result on disk."""
    return _compile(function, nogil=False)


def compiled_unlocked(function: Function) -> Function:
    """For long loops: other threads run meanwhile. On a short one, passing the lock costs more than that."""
    return _compile(function, nogil=True)


def compiled_without_allocation(function: Function) -> Function:
    """As `compiled_unlocked`, for a loop that makes no arrays. It then counts no references to them."""
    return _compile(function, nogil=True, _nrt=False)


def compiled_inline(function: Function) -> Function:
    """A part of a `compiled_without_allocation` loop. It is stored with its caller."""
    options = {**_OPTIONS, "_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    _file_digest(function.__code__.co_filename)
    return cast(Function, numba.njit(**options)(function))


def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that a function's code names, with those of the functions inside it."""
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in names_in(part)]
    return list(dict.fromkeys([*code.co_names, *inner]))


def _compile(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    _file_digest(function.__code__.co_filename)  # now, in case the file changes while this process runs
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own notices a change to the function's file, but none to what it inlines from other files."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        inlined = [_file_digest(__file__), *_inlined(self._py_func, set())]
        return super()._index_key(signature, codegen), hashlib.sha256(b"".join(inlined)).hexdigest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (AttributeError, ImportError):  # an earlier version's index names a type that is gone
            self.flush()
            return None


def _inlined(function: Any, seen: set[Any]) -> list[bytes]:
    """The digest of the function's file, the constants that it reads, and the same for all that it calls."""
    seen.add(function)
    names, found = names_in(function.__code__), [_file_digest(function.__code__.co_filename)]
    values = [function.__globals__.get(name) for name in names]
    modules = [value for value in values if inspect.ismodule(value) and value.__name__.startswith("mixirt.")]
    for value in values + [vars(module).get(name) for module in modules for name in names]:
        if isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
            found.append(repr(value.tolist() if isinstance(value, np.ndarray) else value).encode())
        elif callable(value) and inspect.isfunction(called := inspect.unwrap(value)):
            is_ours = called.__module__.startswith("mixirt.")
            found += _inlined(called, seen) if is_ours and called not in seen else []
    return found


@cache
def _file_digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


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
                f"Compiling mixirt for this machine, which takes up to about 30 s. {later}", file=sys.stderr
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
