"""Prior distributions, written as in 'beta:5,17'."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import ModelError, suggestion

# Each gives the log density, up to a constant, and its derivative.
Kernel = Callable[..., tuple[Floats, Floats]]


def _normal(value: Floats, mean: float, sd: float) -> tuple[Floats, Floats]:
    distance = (value - mean) / sd
    return -0.5 * distance**2, -distance / sd


def _half_normal(value: Floats, sd: float) -> tuple[Floats, Floats]:
    return _normal(value, 0.0, sd)


def _lognormal(value: Floats, mean: float, sd: float) -> tuple[Floats, Floats]:
    log_density, derivative = _normal(np.log(value), mean, sd)
    return log_density - np.log(value), (derivative - 1) / value


def _beta(value: Floats, a: float, b: float) -> tuple[Floats, Floats]:
    return (a - 1) * np.log(value) + (b - 1) * np.log1p(-value), (a - 1) / value - (b - 1) / (1 - value)


@dataclass(frozen=True)
class _Distribution:
    kernel: Kernel
    arguments: tuple[str, ...]
    support: str


_DISTRIBUTIONS = {
    "normal": _Distribution(_normal, ("MEAN", "SD"), "real"),
    "half-normal": _Distribution(_half_normal, ("SD",), "positive"),
    "lognormal": _Distribution(_lognormal, ("MEAN", "SD"), "positive"),
    "beta": _Distribution(_beta, ("A", "B"), "unit"),
}


@dataclass(frozen=True)
class Prior:
    name: str
    arguments: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "Prior":
        name, _, listed = str(text).lower().replace(" ", "").partition(":")
        if name not in _DISTRIBUTIONS:
            raise ModelError(f"Unknown prior {text!r}. {suggestion(name, _DISTRIBUTIONS)}")
        labels = _DISTRIBUTIONS[name].arguments
        try:
            arguments = {label: float(word) for label, word in zip(labels, listed.split(","), strict=True)}
        except ValueError:
            raise ModelError(f"The prior {text!r} is not of the form '{name}:{','.join(labels)}'.") from None
        for label, value in arguments.items():
            if not math.isfinite(value) or (label != "MEAN" and value <= 0):
                raise ModelError(f"In the prior {text!r}, {label} cannot be {value:g}.")
        return cls(name, tuple(arguments.values()))

    @property
    def support(self) -> str:
        """'real', 'positive' or 'unit'"""
        return _DISTRIBUTIONS[self.name].support

    def log_density(self, value: Floats) -> tuple[Floats, Floats]:
        """Up to a constant, with its derivative."""
        return _DISTRIBUTIONS[self.name].kernel(value, *self.arguments)
