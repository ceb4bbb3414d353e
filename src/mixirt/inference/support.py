"""Expectations over a model's support points, before and after people's answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.grid import Grid
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.patterns import Patterns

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

    def __init__(self, layout: Layout, patterns: Patterns, grid: Grid) -> None:
        self.layout, self.patterns = layout, patterns
        self._likelihood = Likelihood(layout, patterns, grid)
        self.member = point_classes(layout, grid)
        self.z = np.append(np.tile(grid.first, layout.n_classes), np.zeros(layout.n_special))

    def after(self, x: Floats, features: Floats, factor: Floats | float = 1.0) -> Expected:
        chunks = self._likelihood.posteriors(x)
        masses = (np.hstack([nodes.reshape(len(nodes), -1), special]) for _, nodes, special in chunks)
        return _expected(masses, self.patterns.weight, features, factor)

    def before(self, x: Floats, features: Floats, factor: Floats | float = 1.0) -> Expected:
        return _expected(self._masses(x), self.patterns.profile_weight, features, factor)

    def _masses(self, x: Floats) -> Iterator[Floats]:
        masses, width = self._likelihood.masses, len(self.member)
        tape, step = masses.forward(self.layout.table.slots(x)), max(_AT_ONCE // width, 1)
        for start in range(0, len(self.patterns.profiles), step):
            yield masses.mass(tape, slice(start, start + step), width)


def point_classes(layout: Layout, grid: Grid) -> Ints:
    """[point]: its class in the layout's order, the zero and ceiling classes last."""
    sizes = [len(grid)] * layout.n_classes + [1] * layout.n_special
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
