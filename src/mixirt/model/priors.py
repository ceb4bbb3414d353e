"""Prior distributions, written as in 'beta:5,17', and the presets that name one for every parameter."""

import math
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.errors import ModelError, suggestion

# What a prior may be put on, and the ranges that such a prior may have.
SUPPORTS = {
    "discrimination": ("real", "positive"),
    "difficulty": ("real",),
    "scaled_difficulty": ("real",),  # a·b; it applies where there is no prior on difficulty
    "guessing": ("unit",),
    "loading": ("real",),
    "mean": ("real",),
    "sd": ("positive",),
    "shape": ("real",),
    "effect": ("real",),
    "shares": ("simplex",),
    "zero_share": ("unit",),
    "ceiling_share": ("unit",),
}

# A wide prior on each b is not weak: stretching the scale by s gives K of them s ** K times the room, and
# so pulls every discrimination down. a·b does not change with the scale.
_WEAK = {
    "discrimination": "lognormal:0.3,0.75",
    "scaled_difficulty": "normal:0,4",
    "guessing": "beta:5,17",
    "loading": "normal:0,1.5",
    "mean": "normal:0,2",
    "sd": "lognormal:0,0.75",
    "shape": "normal:0,2",
    "effect": "normal:0,1.5",
    "shares": "dirichlet:2",
    "zero_share": "beta:1,1",
    "ceiling_share": "beta:1,1",
}
_SEN_2016 = {
    "discrimination": "half-normal:1",
    "difficulty": "normal:0,1",
    "guessing": "beta:5,17",
    "mean": "normal:0,1",
    "shares": "dirichlet:0.5",
}
COMPLETE_PRESETS = {"weak": _WEAK, "sen2016": _WEAK | _SEN_2016}
PRESETS = ("default", "none", *COMPLETE_PRESETS)
MOST_STICKS = 10  # stick-breaking sums over the subsets of the classes

_FORMS = {  # the arguments and the support of each distribution
    "normal": (("MEAN", "SD"), "real"),
    "half-normal": (("SD",), "positive"),
    "lognormal": (("MEAN", "SD"), "positive"),
    "beta": (("A", "B"), "unit"),
    "dirichlet": (("WEIGHT",), "simplex"),
    "stick-breaking": (("CONCENTRATION",), "simplex"),
}
FLAT, _NORMAL, _LOGNORMAL, _BETA, _BETA_OF_LOGIT = range(5)


@dataclass(frozen=True)
class Prior:
    name: str
    arguments: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "Prior":
        name, _, listed = str(text).lower().replace(" ", "").partition(":")
        if name not in _FORMS:
            raise ModelError(f"Unknown prior {text!r}. {suggestion(name, _FORMS)}")
        labels = _FORMS[name][0]
        try:
            arguments = {label: float(word) for label, word in zip(labels, listed.split(","), strict=True)}
        except ValueError:
            raise ModelError(f"The prior {text!r} is not of the form '{name}:{','.join(labels)}'.") from None
        for label, value in arguments.items():
            if not math.isfinite(value) or (label != "MEAN" and value <= 0):
                raise ModelError(f"In the prior {text!r}, {label} cannot be {value:g}.")
        return cls(name, tuple(arguments.values()))

    def __str__(self) -> str:
        return f"{self.name}:{','.join(f'{value:g}' for value in self.arguments)}"

    @property
    def support(self) -> str:
        """'real', 'positive', 'unit' or 'simplex'"""
        return _FORMS[self.name][1]

    def coded(self, on_logit: bool) -> tuple[int, float, float]:
        """For `log_densities`. With `on_logit`, a beta prior is on the share whose log odds are given."""
        beta = _BETA_OF_LOGIT if on_logit else _BETA
        code = {"normal": _NORMAL, "half-normal": _NORMAL, "lognormal": _LOGNORMAL, "beta": beta}[self.name]
        first, second = (0.0, *self.arguments)[-2:]
        return code, first, second

    def of_class_logits(self, logits: Floats) -> tuple[float, Floats]:
        """The log density of the later classes' log odds against the first, and its gradient."""
        return _of_class_logits(logits, self.arguments[0], self.name == "stick-breaking")


@compiled
def log_densities(code: Ints, first: Floats, second: Floats, values: Floats) -> tuple[float, Floats]:
    """The sum of each value's log density, up to a constant, and its gradient."""
    total, gradient = 0.0, np.zeros(len(values))
    for k in range(len(values)):
        value, a, b = values[k], first[k], second[k]
        if code[k] == _NORMAL:
            total -= 0.5 * ((value - a) / b) ** 2
            gradient[k] = (a - value) / b**2
        elif code[k] == _LOGNORMAL:
            log = np.log(value)
            total -= 0.5 * ((log - a) / b) ** 2 + log
            gradient[k] = ((a - log) / b**2 - 1) / value
        elif code[k] == _BETA:
            total += (a - 1) * np.log(value) + (b - 1) * np.log1p(-value)
            gradient[k] = (a - 1) / value - (b - 1) / (1 - value)
        elif code[k] == _BETA_OF_LOGIT:
            total += a * value - (a + b) * np.logaddexp(0.0, value)
            gradient[k] = a - (a + b) / (1 + np.exp(-value))
    return total, gradient


@compiled
def _of_class_logits(logits: Floats, weight: float, sticks: bool) -> tuple[float, Floats]:
    log_share, log_total = np.zeros(len(logits) + 1), 0.0
    for c in range(len(logits)):
        log_share[c + 1], log_total = logits[c], np.logaddexp(log_total, logits[c])
    log_share -= log_total
    share = np.exp(log_share)
    if sticks:
        value, by_log_share = _sticks_in_any_order(share, weight)
    else:
        value, by_log_share = (weight - 1) * log_share.sum(), np.full(len(share), weight - 1)
    by_log_share += 1  # from shares to log odds, the Jacobian is the product of the shares
    return value + log_share.sum(), (by_log_share - share * by_log_share.sum())[1:]


@compiled
def _sticks_in_any_order(share: Floats, concentration: float) -> tuple[float, Floats]:
    """Each class takes a Beta(1, concentration) part of what is left, and the last takes the rest.

    Labels mean nothing, so the density is summed over every order of breaking, subset by subset. Without
    that, each labelling would be a mode of its own weight. The gradient is by the log shares.
    """
    count = len(share)
    density, left, pull = np.zeros(2**count), np.zeros(2**count), np.zeros(2**count)
    for subset in range(1, 2**count):
        for c in range(count):
            if subset >> c & 1:
                left[subset] += share[c]
                density[subset] += density[subset ^ 1 << c] if subset != 1 << c else share[c] ** concentration
        density[subset] /= left[subset]
    pull[-1], gradient = 1 / density[-1], np.zeros(count)
    for subset in range(2**count - 1, 0, -1):
        for c in range(count):
            if subset >> c & 1:
                power = (concentration if subset == 1 << c else 0.0) - share[c] / left[subset]
                gradient[c] += pull[subset] * density[subset] * power
                pull[subset ^ 1 << c] += pull[subset] / left[subset]
    return np.log(density[-1]), gradient
