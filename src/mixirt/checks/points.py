"""A fit as every check reads it: support points, their masses, and how both move with the parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mixirt.arrays import Bools, Floats, Ints
from mixirt.estimation import survey
from mixirt.estimation.fitted import Fitted
from mixirt.estimation.information import design_variance
from mixirt.likelihood.kernel import Sweep

# No answer is quite impossible, even in the zero class, so one can be divided out of a posterior again.
_FLOOR = 1e-80
_STEP = 1e-5
_POSTERIORS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Forms:
    """The distinct combinations of items answered and covariate profile, sorted by the items answered."""

    answered: Bools  # [form, item]
    profile: Ints  # [form]
    weight: Floats  # [form]
    of_pattern: Ints


class Points:
    """A cell is one category of one item. Parameters are an item's own, or else common."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.likelihood, self.x = fitted, fitted.likelihood, fitted.solution.x
        self.layout, self.patterns = fitted.layout, fitted.sample.patterns
        self.names = np.array([item.name for item in self.layout.items], object)
        self.sizes = self.patterns.sizes
        self.lowest = self.layout.first_cells  # [item]: its first cell
        self.item = np.repeat(np.arange(len(self.sizes)), self.sizes)  # [cell]
        self.category = np.arange(len(self.item)) - self.lowest[self.item]  # [cell]
        self.prob = np.maximum(self.likelihood.curves.at(self.x), _FLOOR)  # [cell, point]
        self.mass = self.mass_at(self.x)  # [profile, point]

    def mass_at(self, x: Floats) -> Floats:
        masses = self.likelihood.masses
        tape = masses.forward(self.layout.table.slots(x))
        return masses.mass(tape, slice(None), self.likelihood.curves.width)

    def cells(self, item: int) -> slice:
        return slice(self.lowest[item], self.lowest[item] + self.sizes[item])

    def by_item(self, by_cell: Floats) -> Floats:
        """Sums over each item's cells, along the first axis."""
        return np.add.reduceat(by_cell, self.lowest)

    @cached_property
    def marks(self) -> Ints:
        """[cell]: what it adds to a sum score, which is its distance from the lowest code of its scale."""
        coding = self.layout.schema.coding
        pairs = zip(coding.categories, coding.steps, strict=True)
        return np.concatenate([[steps[0] - abs(codes[1] - codes[0]), *steps] for codes, steps in pairs])

    @cached_property
    def forms(self) -> Forms:
        answered, profile = self.patterns.codes >= 0, self.patterns.profile
        key = distinct_rows(answered)[1] * len(self.mass) + profile
        _, example, of_pattern = np.unique(key, return_index=True, return_inverse=True)
        weight = np.bincount(of_pattern, self.patterns.weight).astype(float)
        return Forms(answered[example], profile[example], weight, of_pattern)

    def posteriors(self) -> Iterator[tuple[slice, Floats]]:
        """In chunks: the patterns, and posterior[pattern, point]."""
        patterns, width = self.patterns, self.prob.shape[1]
        sweep, most = Sweep(patterns.tree, self.prob, counting=False), max(_POSTERIORS_AT_ONCE // width, 2048)
        for start in range(0, len(patterns), most):
            rows = slice(start, min(start + most, len(patterns)))
            profile = patterns.profile[rows]
            posterior = np.empty((len(profile), width))
            mass = self.mass[profile[0] : profile[-1] + 1]
            sweep.run(rows, profile - profile[0], mass, patterns.weight, posterior)
            yield rows, posterior

    @cached_property
    def own(self) -> Ints:
        """[turn, item]: each item's own parameters, padded with -1."""
        owners = np.array([parameter.item for parameter in self.layout.table.parameters], object)
        lists = [np.flatnonzero(owners == name) for name in self.names]
        own = np.full((max(map(len, lists)), len(lists)), -1)
        for item, parameters in enumerate(lists):
            own[: len(parameters), item] = parameters
        return own

    @cached_property
    def common(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.x)), self.own)

    @cached_property
    def prob_by_own(self) -> Floats:
        """[turn, cell, point]. Items do not touch each other, so one difference serves them all."""
        return self._prob_by([turn[turn >= 0] for turn in self.own])

    @cached_property
    def prob_by_common(self) -> Floats:
        """[common parameter, cell, point]"""
        return self._prob_by(list(self.common[:, None]))

    def mass_by_common(self, weights: Floats) -> Floats:
        """[common parameter, k, point]: the derivative of weights[k, profile] @ mass."""
        slopes = np.zeros((len(self.common), len(weights), self.mass.shape[1]))
        for slope, which in zip(slopes, self.common[:, None], strict=True):
            up, down = (weights @ self.mass_at(x) for x in self._nudged(which))
            slope[:] = (up - down) / (2 * _STEP)
        return slopes

    def gradients(self) -> Floats:
        """[pattern, parameter]: of each pattern's log-likelihood, with one pass for all the items."""
        gradients = np.zeros((len(self.patterns), len(self.x)))
        for parameter in self.common:
            up, down = map(self.likelihood.pattern_logliks, self._nudged(np.array([parameter])))
            gradients[:, parameter] = (up - down) / (2 * _STEP)
        by_log = np.where(self.prob > _FLOOR, self.prob_by_own / self.prob, 0)
        for rows, posterior in self.posteriors():
            codes = self.patterns.codes[rows]
            for turn, slopes in zip(self.own, by_log, strict=True):
                chosen = np.take_along_axis(posterior @ slopes.T, self.lowest + codes, axis=1) * (codes >= 0)
                gradients[rows, turn[turn >= 0]] = chosen[:, turn >= 0]
        return gradients

    @cached_property
    def design_freedom(self) -> float:
        sample = self.fitted.sample
        design = sample.data.design
        return np.inf if design is None else survey.degrees_of_freedom(design, sample.rows)

    def variance_of_totals(self, values: Floats) -> Floats:
        """The covariance of the weighted totals of values[pattern, k], by the design if there is one."""
        if self.fitted.has_design:
            return design_variance(self.fitted.sample, values[self.patterns.of_row])
        return values.T * self.patterns.weight @ values

    def theta(self, nodes: Floats) -> Floats:
        """[class, node] on the reported scale, with the classes in the layout's order."""
        return self.fitted.scale.theta(self.fitted.solution.params, nodes)

    def _nudged(self, which: Ints) -> tuple[Floats, Floats]:
        nudge = np.zeros(len(self.x))
        nudge[which] = _STEP
        return self.x + nudge, self.x - nudge

    def _prob_by(self, sets: list[Ints]) -> Floats:
        slopes = np.zeros((len(sets), *self.prob.shape))
        for slope, which in zip(slopes, sets, strict=True):
            up, down = map(self.likelihood.curves.at, self._nudged(which))
            slope[:] = (up - down) / (2 * _STEP)
        return slopes


def summed(place: Ints, weight: Floats) -> Any:
    """The matrix that adds up weighted rows by their place."""
    return csr_array((weight, (place, np.arange(len(place)))))


def distinct_rows(flags: Bools) -> tuple[Bools, Ints]:
    """The distinct rows of flags[row, k], and each row's place among them."""
    packed = np.packbits(flags, axis=1)
    words = np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 4)))).view(np.uint32)
    place = np.zeros(len(flags), np.int64)
    for word in words.T:
        place = pd.factorize(place << 32 | word)[0]
    example = np.empty(place.max() + 1, np.intp)
    example[place] = np.arange(len(place))
    return flags[example], place
