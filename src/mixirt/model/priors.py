"""Prior distributions, written as in 'beta:5,17', and everything that is added to the log-likelihood.

Maximum likelihood adds the priors that the model names and a soft bound: beyond its bound a parameter costs
(distance / 4)² / 2, and inside it nothing, so a regular fit is plain maximum likelihood. Sampling adds a
prior for every parameter and the Jacobian of the transforms. Correlations take the LKJ prior (Lewandowski,
Kurowicka & Joe, 2009), under which the partial correlations are independent beta variables.

Under 'exchangeable:MEAN,SD' a class's n values are normal with that SD about a common mean, which is itself
normal(MEAN, SD). Integrating it out adds (Σ (value - MEAN))² / (2 · (n + 1) · SD²) to the log density of
independent normals.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.errors import ModelError, suggestion
from mixirt.model.constraints import Constraints
from mixirt.model.parameters import Transform

PRESETS = ("default", "none", "weak", "sen2016")
COMPLETE_PRESETS = {  # they give every kind its weak prior, but for these
    "weak": {},
    "sen2016": {
        "discrimination": "half-normal:1",
        "difficulty": "normal:0,1",
        "guessing": "beta:5,17",
        "mean": "normal:0,1",
        "shares": "dirichlet:0.5",
    },
}
BOUND_SOFTNESS = 4.0
MOST_STICKS = 10  # stick-breaking sums over the subsets of the classes

_FORMS = {  # the arguments and the support of each distribution
    "normal": (("MEAN", "SD"), "real"),
    "exchangeable": (("MEAN", "SD"), "real"),
    "half-normal": (("SD",), "positive"),
    "lognormal": (("MEAN", "SD"), "positive"),
    "beta": (("A", "B"), "unit"),
    "dirichlet": (("WEIGHT",), "simplex"),
    "stick-breaking": (("CONCENTRATION",), "simplex"),
    "lkj": (("SHAPE",), "correlation"),
}
_FLAT, _NORMAL, _LOGNORMAL, _BETA, _BETA_OF_LOGIT, _LKJ_OF_ANGLE = range(6)
_CODES = {
    "normal": _NORMAL,
    "exchangeable": _NORMAL,
    "half-normal": _NORMAL,
    "lognormal": _LOGNORMAL,
    "beta": _BETA,
    "lkj": _LKJ_OF_ANGLE,
}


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
        """'real', 'positive', 'unit', 'simplex' or 'correlation'"""
        return _FORMS[self.name][1]


class LogPrior:
    """The priors and penalties of one parameterisation.

    `quadratics` pairs some parameters with the matrix of a penalty on them. With `density_of_x` the result is
    a density of x, as sampling needs, and there are no soft bounds.
    """

    def __init__(
        self,
        constraints: Constraints,
        priors: Mapping[str, Prior],
        quadratics: Sequence[tuple[Ints, Floats]],
        bounded: bool,
        density_of_x: bool,
    ) -> None:
        self._constraints, self.quadratics, self.density_of_x = constraints, list(quadratics), density_of_x
        parameters = constraints.parameters
        self.bound = np.array([parameter.bound if bounded else np.inf for parameter in parameters])
        kinds = {parameter.kind for parameter in parameters}
        self.by_kind = {kind: prior for kind, prior in priors.items() if kind in kinds}
        self._coded = np.full(len(parameters), _FLAT), np.zeros(len(parameters)), np.zeros(len(parameters))
        self._simplexes: dict[object, tuple[Prior, list[int]]] = {}  # the class logits of each known group
        exchangeable: dict[object, tuple[Prior, list[int]]] = {}
        for k, parameter in enumerate(parameters if self.by_kind else ()):
            if not (prior := self.by_kind.get(parameter.kind)):
                continue
            if prior.support == "simplex":
                self._simplexes.setdefault(parameter.name, (prior, []))[1].append(k)
                continue
            if prior.name == "exchangeable":
                exchangeable.setdefault((parameter.kind, parameter.owner), (prior, []))[1].append(k)
            on_logit = prior.support == "unit" and parameter.transform == Transform.NONE
            self._coded[0][k] = _BETA_OF_LOGIT if on_logit else _CODES[prior.name]
            self._coded[1][k], self._coded[2][k] = (parameter.prior_power, *prior.arguments)[-2:]
        self._exchangeable = [(np.array(which), prior.arguments) for prior, which in exchangeable.values()]

    def __call__(self, x: Floats, natural: Floats) -> tuple[float, Floats, Floats]:
        """The value, and its gradients by the natural values and by x."""
        transform = self._constraints.transform
        value, by_x = _log_jacobian(x, transform) if self.density_of_x else _soft_bounds(x, self.bound)
        log_density, by_natural = (
            _log_densities(*self._coded, natural) if self.by_kind else (0, np.zeros(len(x)))
        )
        value += log_density
        for own, (mean, sd) in self._exchangeable:
            total = float(natural[own].sum()) - len(own) * mean
            relief = total / ((len(own) + 1) * sd**2)
            value += relief * total / 2
            by_natural[own] += relief
        for prior, which in self._simplexes.values():
            log_density, by_x[which] = _of_class_logits(
                x[which], prior.arguments[0], prior.name == "stick-breaking"
            )
            value += log_density
        for indices, matrix in self.quadratics:
            pull = matrix @ x[indices]
            value -= 0.5 * float(pull @ x[indices])
            by_x[indices] -= pull
        return value, by_natural, by_x

    def curvature(self, x: Floats) -> Floats:
        """Roughly, the curvature in each x that the soft bounds and priors add."""
        curvature = (np.abs(x) > self.bound) / BOUND_SOFTNESS**2
        if self.by_kind:
            _, natural, derivative = self._constraints.expand(x)
            here, on = (_log_densities(*self._coded, natural + step * derivative)[1] for step in (0, 1e-4))
            curvature += np.maximum(1e4 * (here - on) * derivative, self.density_of_x * 0.25)
        return curvature


@compiled
def _log_jacobian(x: Floats, transform: Ints) -> tuple[float, Floats]:
    value, gradient = 0.0, np.zeros(len(x))
    for k in range(len(x)):
        if transform[k] == Transform.UNIT:
            value += x[k] - 2 * np.logaddexp(0.0, x[k])
            gradient[k] = -np.tanh(x[k] / 2)
        elif transform[k] != Transform.NONE:
            value += x[k]
            gradient[k] = 1.0
    return value, gradient


@compiled
def _soft_bounds(x: Floats, bound: Floats) -> tuple[float, Floats]:
    value, gradient = 0.0, np.zeros(len(x))
    for k in range(len(x)):
        if abs(x[k]) > bound[k]:
            beyond = (abs(x[k]) - bound[k]) / BOUND_SOFTNESS
            value -= 0.5 * beyond**2
            gradient[k] = -np.sign(x[k]) * beyond / BOUND_SOFTNESS
    return value, gradient


@compiled
def _log_densities(code: Ints, first: Floats, second: Floats, values: Floats) -> tuple[float, Floats]:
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
        elif code[k] == _LKJ_OF_ANGLE:
            total += (2 * b - 1 + a) * np.log(abs(np.cos(value)))
            gradient[k] = -(2 * b - 1 + a) * np.tan(value)
    return total, gradient


@compiled
def _of_class_logits(logits: Floats, weight: float, sticks: bool) -> tuple[float, Floats]:
    """The log density of the later classes' log odds against the first, and its gradient."""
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
