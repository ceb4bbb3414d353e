"""Expectations over a model's support points, under the prior and the posterior."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Quadrature
from mixirt.results.linking import Linking

_AT_ONCE = 2**18  # [profile, point] entries


@dataclass(frozen=True)
class Expected:
    """A case is a pattern, or a covariate profile."""

    log_norm: float  # Σ weight · log Σ mass · factor
    means: Floats  # [case, feature]
    weight: Floats  # [case]
    people: Floats  # [point]

    @property
    def totals(self) -> Floats:
        return self.weight @ self.means

    def scatter(self, features: Floats) -> Floats:
        """[feature, feature]: the weighted sum of the covariances within cases."""
        within: Floats = (features.T * self.people) @ features - (self.means.T * self.weight) @ self.means
        return within


class Support:
    """The points are each class's nodes in turn, then the zero and the ceiling class.

    Every expectation is of features[point, feature], with each point's mass multiplied by factor[point].
    """

    def __init__(
        self, parameterisation: Parameterisation, patterns: Patterns, quadrature: Quadrature
    ) -> None:
        self.parameterisation, self.patterns = parameterisation, patterns
        self._likelihood = Integrator(parameterisation, patterns, quadrature)
        self.member = point_classes(parameterisation, quadrature)
        self.z = np.append(
            np.tile(quadrature.first, parameterisation.n_classes), np.zeros(parameterisation.n_special)
        )

    def posterior_expectation(self, x: Floats, features: Floats, factor: Floats | float = 1.0) -> Expected:
        return _expected(self.posteriors(x), self.patterns.weight, features, factor)

    def prior_expectation(self, x: Floats, features: Floats, factor: Floats | float = 1.0) -> Expected:
        return _expected(self.priors(x), self.patterns.profile_weight, features, factor)

    def posteriors(self, x: Floats) -> Iterator[Floats]:
        """[pattern, point], in chunks."""
        for _, nodes, special in self._likelihood.posteriors(x):
            yield np.hstack([nodes.reshape(len(nodes), -1), special])

    def priors(self, x: Floats, first: int = 0, stop: int | None = None) -> Iterator[Floats]:
        """[profile, point], in chunks."""
        masses, width = self._likelihood.masses, len(self.member)
        tape, step = masses.forward(self.parameterisation.constraints.slots(x)), max(_AT_ONCE // width, 1)
        for start in range(first, stop := stop or len(self.patterns.profiles), step):
            yield masses.mass(tape, slice(start, min(start + step, stop)), width)


class SupportPoints:
    """Each point's class and trait value, with its prior and posterior masses for the rows to score.

    Points that differ only in a second factor are merged.
    """

    def __init__(self, scale: Linking, x: Floats, patterns: Patterns, quadrature: Quadrature) -> None:
        parameterisation = scale.parameterisation
        self._x, self._support = x, Support(parameterisation, patterns, quadrature)
        keys = np.column_stack([self._support.member, self._support.z])
        self._firsts = np.flatnonzero(np.diff(keys, axis=0, prepend=np.nan).any(axis=1))
        self.number: Ints = class_numbers(scale)[self._support.member[self._firsts]]
        self.theta, following = (  # NaN in a class without a trait
            np.append(
                scale.theta(parameterisation.unpack(x), nodes), np.full(parameterisation.n_special, np.nan)
            )
            for nodes in (quadrature.axis, quadrature.axis + quadrature.spacing)
        )
        self.width: Floats = following - self.theta

    @property
    def members(self) -> list[Bools]:
        """By class, in the order of the points: which points it holds."""
        return [self.number == number for number in dict.fromkeys(self.number)]

    def masses(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """In chunks: the patterns, prior[pattern, point] and posterior[pattern, point]."""
        start, profile = 0, self._support.patterns.profile
        for posterior in self._support.posteriors(self._x):
            chunk = slice(start, start := start + len(posterior))
            first, last = profile[chunk][[0, -1]]
            prior = self._merged(np.vstack(list(self._support.priors(self._x, first, last + 1))))
            yield chunk, prior[profile[chunk] - first], self._merged(posterior)

    @property
    def population(self) -> Floats:
        """[point]: the expected number of rows, before their answers."""
        return self._merged(
            self._support.prior_expectation(self._x, np.empty((len(self._support.z), 0))).people
        )

    def _merged(self, mass: Floats) -> Floats:
        return np.add.reduceat(mass, self._firsts, axis=-1)


def point_classes(parameterisation: Parameterisation, quadrature: Quadrature) -> Ints:
    """[point]: its class in the layout's order, the zero and ceiling classes last."""
    sizes = [len(quadrature)] * parameterisation.n_classes + [1] * parameterisation.n_special
    return np.repeat(np.arange(len(sizes)), sizes)


def _expected(chunks: Iterable[Floats], weight: Floats, features: Floats, factor: Floats | float) -> Expected:
    scaled = (np.column_stack([np.ones(len(features)), features]).T * factor).T
    parts, people, start = [], np.zeros(len(features)), 0
    for mass in chunks:
        parts.append(mass @ scaled)
        people += (weight[start : start + len(mass)] / parts[-1][:, 0]) @ mass
        start += len(mass)
    sums = np.vstack(parts)
    return Expected(float(weight @ np.log(sums[:, 0])), sums[:, 1:] / sums[:, :1], weight, people * factor)
