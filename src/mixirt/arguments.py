"""Checks of what users pass as options. Each gives the value in one form, or refuses it by name."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any

from mixirt.errors import ModelError, suggestion

Names = str | Iterable[str]


def whole_number(option: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ModelError(f"{option} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def one_of(option: str, value: object, choices: Iterable[str]) -> str:
    if (word := str(value).strip().lower()) not in choices:
        raise ModelError(f"{option} cannot be {value!r}. {suggestion(value, choices)}")
    return word


def as_flag(option: str, value: object, words: tuple[str, ...] = ()) -> bool | str:
    if value not in (True, False, *words):
        allowed = " or ".join(["true", "false", *map(repr, words)])
        raise ModelError(f"{option} must be {allowed}, not {value!r}.")
    return value if isinstance(value, str) else bool(value)


def as_names(option: str, value: object) -> tuple[str, ...]:
    if value is None or isinstance(value, str):
        return (value,) if value else ()
    if not isinstance(value, Iterable):
        raise ModelError(f"{option} must be a list of names, not {value!r}.")
    return tuple(dict.fromkeys(map(str, value)))


def as_mapping(option: str, value: object, check: Callable[[str, Any], object]) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise ModelError(f"{option} must map names to values, not {value!r}.")
    return MappingProxyType({str(key): check(str(key), entry) for key, entry in value.items()})


def as_number(key: str, value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"The value for {key!r} must be a finite number, not {value!r}.")
    return float(value)
