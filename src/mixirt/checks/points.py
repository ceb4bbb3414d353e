"""A fit in the form that every check reads. No other module of this package touches the engine.

    P(pattern) = Σ over points of mass[profile, point] · Π over answers of prob[cell, point]

A cell is one category of one item, and a profile is one combination of covariates and known group. A support
point belongs to one class and has a trait value or none. The checks know nothing else of the model.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mixirt.arrays import Bools, Floats, Ints
from mixirt.checks.significance import bands
from mixirt.estimation import design_variance as survey
from mixirt.estimation.design_variance import design_variance
from mixirt.likelihood.integration import choose_quadrature, integrator
from mixirt.likelihood.integration.dense import DenseIntegrator
from mixirt.results.fitted import Fitted
from mixirt.results.scores import Rows, class_probabilities

MOST_CATEGORIES = 11
_FLOOR = 1e-80  # no answer is quite impossible, so that one can be divided out of a posterior again
_STEP = 1e-5
_VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class Support:
    """The support points, with masses averaged over the sample's profiles."""

    prob: Floats  # [cell, point]
    mass: Floats  # [point]
    member: Bools  # [point, class]
    theta: Floats  # [point], on the reported scale; NaN in a class without a trait


@dataclass(frozen=True)
class Forms:
    """The distinct combinations of items answered and profile, sorted by the items answered."""

    answered: Bools  # [form, item]
    profile: Ints  # [form]
    weight: Floats  # [form]
    of_pattern: Ints


class Points:
    """The patterns, the support points, and the derivatives by each item's own and by common parameters.

    With `merge`, neighbouring categories are merged until no item has more than `MOST_CATEGORIES`.
    Answers to the items in `omit` count as missing.
    """

    def __init__(self, fitted: Fitted, merge: bool = True, omit: Bools | None = None) -> None:
        self._fitted, self._x = fitted, fitted.solution.x
        self._likelihood = fitted.likelihood.on_support_points(self._x)
        sample, patterns = fitted.sample, fitted.sample.patterns
        self.n, self.has_design = fitted.n, fitted.has_design
        self.names = np.array([item.name for item in fitted.parameterisation.items], object)
        self.n_rows = len(sample.rows)
        self.weight, self.profile = patterns.weight, patterns.profile  # [pattern], sorted by profile
        counts = sample.data.counts[sample.rows]
        self.people = np.bincount(patterns.of_row, counts)  # [pattern], unweighted
        self.squared_weight = np.bincount(
            patterns.of_row, sample.weights[sample.rows] ** 2 / np.maximum(counts, 1)
        )
        self.group, self.profile_weight = patterns.profiles.group, patterns.profile_weight  # [profile]

        support, first = self._support(self._likelihood), fitted.parameterisation.first_cells
        self.member, self.theta = support.member, support.theta
        shares = np.split(support.prob @ support.mass, first[1:])
        merged = [_merged_categories(share) if merge else np.arange(len(share)) for share in shares]
        self.sizes = np.array([each[-1] + 1 for each in merged])  # [item]
        self.lowest = np.cumsum(self.sizes) - self.sizes  # [item]: its first cell
        self.item = np.repeat(np.arange(len(self.sizes)), self.sizes)  # [cell]
        self.category = np.arange(len(self.item)) - self.lowest[self.item]  # [cell]
        self.n_merged = patterns.sizes - self.sizes  # [item]: the categories that it lost
        category = np.concatenate(merged).astype(patterns.codes.dtype)
        self._merge = summed(np.repeat(self.lowest, patterns.sizes) + category, np.ones(len(category)))
        answered = patterns.codes >= 0 if omit is None else (patterns.codes >= 0) & ~omit
        self.codes = np.where(answered, category[first + patterns.codes], -1)  # [pattern, item]
        self.prob = np.maximum(self._prob_at(self._x), _FLOOR)  # [cell, point]
        self.mass = self._mass_at(self._x)  # [profile, point]

    def cells(self, item: int) -> slice:
        return slice(self.lowest[item], self.lowest[item] + self.sizes[item])

    def by_item(self, by_cell: Floats) -> Floats:
        """Sums over each item's cells, along the first axis."""
        return np.add.reduceat(by_cell, self.lowest)

    @cached_property
    def item_score(self) -> Ints:
        """[unmerged cell]: what it adds to a sum score, its distance from the lowest code of its scale."""
        coding = self._fitted.parameterisation.schema.coding
        pairs = zip(coding.categories, coding.steps, strict=True)
        return np.concatenate([[steps[0] - abs(codes[1] - codes[0]), *steps] for codes, steps in pairs])

    @cached_property
    def forms(self) -> Forms:
        answered = self.codes >= 0
        key = distinct_rows(answered)[1] * len(self.mass) + self.profile
        _, example, of_pattern = np.unique(key, return_index=True, return_inverse=True)
        weight = np.bincount(of_pattern, self.weight).astype(float)
        return Forms(answered[example], self.profile[example], weight, of_pattern)

    def indicators(self, rows: slice) -> Any:
        """A sparse [pattern, cell] of the answers given."""
        codes = self.codes[rows]
        cells, ends = (self.lowest + codes)[codes >= 0], np.cumsum(np.count_nonzero(codes >= 0, axis=1))
        return csr_array((np.ones(len(cells)), cells, np.append(0, ends)), (len(codes), len(self.item)))

    def posteriors(self) -> Iterator[tuple[slice, Floats]]:
        """In chunks: the patterns, and posterior[pattern, point]."""
        logs, most = np.log(self.prob), max(_VALUES_AT_ONCE // max(self.prob.shape), 1024)
        for start in range(0, len(self.codes), most):
            rows = slice(start, min(start + most, len(self.codes)))
            mass = self.mass[self.profile[rows]]
            joint = np.where(mass > 0, self.indicators(rows) @ logs, -np.inf)
            # The bound keeps subnormal numbers, which are slow, out of later products.
            joint = mass * np.exp(np.maximum(joint - joint.max(axis=1, keepdims=True), -400))
            yield rows, joint / joint.sum(axis=1, keepdims=True)

    def at_answers(self, rows: slice, weights: Floats, table: Floats, first: int = 0) -> Floats:
        """[pattern, item from `first` on]: weights[pattern] · table[the answer's cell], or 0 if missing."""
        codes, lowest = self.codes[rows, first:], self.lowest[first:] - self.lowest[first]
        by_cell = weights @ table[self.lowest[first] :].T
        return np.asarray(np.take_along_axis(by_cell, lowest + codes, axis=1) * (codes >= 0))

    @cached_property
    def prob_by_own(self) -> Floats:
        """[turn, cell, point]: derivatives by each item's first own parameter, its second, and so on.

        Merging hides most of an item's parameters, so it keeps only the combinations that move its cells.
        """
        lists = [np.flatnonzero(self._owners == name) for name in self.names]
        turns = range(max(map(len, lists)))
        slopes = self._prob_by([np.array([own[turn] for own in lists if turn < len(own)]) for turn in turns])
        for item in np.flatnonzero(self.n_merged).tolist():
            own = slopes[:, self.cells(item)]
            root = own * np.sqrt(self.mass.mean(axis=0) / np.maximum(self.prob[self.cells(item)], 1e-8))
            values, vectors = np.linalg.eigh(np.tensordot(root, root, ([1, 2], [1, 2])))
            own[:] = np.tensordot((vectors * (values > 1e-6 * values.max(initial=0))).T[::-1], own, 1)
        return slopes[slopes.any(axis=(1, 2))]

    @cached_property
    def own(self) -> Ints:
        """[turn, item]: the numbers of the own parameters, which follow the common ones; -1 for none."""
        used = self.by_item(np.count_nonzero(self.prob_by_own, axis=2).T).T > 0
        return np.where(used, len(self._common) + np.cumsum(used).reshape(used.shape) - 1, -1)

    @property
    def n_parameters(self) -> int:
        return len(self._common) + int(np.count_nonzero(self.own >= 0))

    @cached_property
    def parameters_in_one_class(self) -> Ints:
        """[item]"""
        counts = Counter(
            each.item for each in self._fitted.parameterisation.constraints.parameters if not each.owner
        )
        return np.asarray(np.maximum([counts[name] for name in self.names] - self.n_merged, 0))

    @cached_property
    def prob_by_common(self) -> Floats:
        """[common parameter, cell, point]"""
        return self._prob_by(list(self._common[:, None]))

    def mass_by_common(self, profiles: slice = slice(None)) -> Iterator[Floats]:
        """[profile, point], for each common parameter in turn."""
        for which in self._common[:, None]:
            up, down = (self._mass_at(x, profiles) for x in self._nudged(which))
            yield (up - down) / (2 * _STEP)

    @cached_property
    def score_basis(self) -> Floats:
        """[pattern, k]: the gradients of the patterns' log-likelihoods, orthonormal under the weights."""
        gradients = np.zeros((len(self.codes), self.n_parameters))
        inverse = np.where(self.prob > _FLOOR, 1 / self.prob, 0)
        for rows, posterior in self.posteriors():
            profile, given = self.profile[rows], self.indicators(rows)
            likelihood = posterior / np.maximum(self.mass[profile], 1e-300)
            for k, slope in enumerate(self.mass_by_common(slice(profile[0], profile[-1] + 1))):
                gradients[rows, k] = np.vecdot(likelihood, slope[profile - profile[0]])
                if self.prob_by_common[k].any():
                    gradients[rows, k] += np.vecdot(posterior, given @ (self.prob_by_common[k] * inverse))
            for own, slope in zip(self.own, self.prob_by_own, strict=True):
                gradients[rows, own[own >= 0]] = self.at_answers(rows, posterior, slope * inverse)[
                    :, own >= 0
                ]
        values, vectors = np.linalg.eigh(gradients.T * self.weight @ gradients)
        kept = values > 1e-10 * values[-1]
        # A regression needs two people a predictor. Leaving out the weakest makes a test conservative.
        kept[: -int(np.minimum(self.people, 2).sum() // 2)] = False
        return np.asarray(gradients @ (vectors[:, kept] / np.sqrt(values[kept])))

    def net_of_fitting(self, values: Floats) -> tuple[Floats, Floats]:
        """Neyman's C(α) adjustment: values[pattern, k] less their regression on the gradients.

        Returns the weighted totals[k], and residuals[pattern, k] for their variance, corrected for leverage.
        """
        basis = self.score_basis
        residuals = values - basis @ (basis.T @ (self.weight[:, None] * values))
        leverage = self.weight / np.maximum(self.people, 1) * np.vecdot(basis, basis)
        return self.weight @ residuals, residuals / np.sqrt(np.maximum(1 - leverage, 0.05))[:, None]

    @cached_property
    def design_freedom(self) -> float:
        sample = self._fitted.sample
        design = sample.data.design
        return np.inf if design is None else survey.degrees_of_freedom(design, sample.rows)

    def variance_of_totals(self, values: Floats) -> Floats:
        """The covariance of the weighted totals of values[pattern, k], by the design if there is one."""
        if self.has_design:
            return design_variance(self._fitted.sample, values[self._fitted.sample.patterns.of_row])
        return values.T * self.weight @ values

    def refined(self) -> Support:
        """Unmerged, on a quadrature fine enough for someone who answers every item."""
        parameterisation, patterns, quadrature = (
            self._fitted.parameterisation,
            self._fitted.sample.patterns,
            self._likelihood.quadrature,
        )
        spacing = min(
            choose_quadrature(parameterisation, patterns, self._x, len(self.names)).spacing,
            quadrature.spacing,
        )
        rule = quadrature.respaced(spacing).finer()
        return self._support(integrator(parameterisation, patterns, self._x, rule).on_support_points(self._x))

    def class_columns(self, probability: Floats) -> dict[str, Floats]:
        """The columns of `fit.score()` for probability[row, spec]."""
        return class_probabilities(self._fitted.linking, probability)

    def person_table(self, by_pattern: dict[str, Floats]) -> pd.DataFrame:
        """A row for every input row: its id, the number of answers, and these columns."""
        sample = self._fitted.sample
        of_row, answered = sample.patterns.of_row, np.zeros(len(sample.rows), int)
        answered[sample.rows] = np.count_nonzero(self.codes >= 0, axis=1)[of_row]
        columns = {name: values[of_row] for name, values in by_pattern.items()}
        table = Rows(sample.data, sample.rows, answered, sample.patterns).table(columns)
        return table[[*table.columns.drop(list(columns)), *columns]]

    def _support(self, likelihood: DenseIntegrator) -> Support:
        points = likelihood.support_points(self._x)
        maps, has = self._fitted.linking.outputs(self._fitted.solution.params)
        theta = np.vecdot(maps[points.spec, 0, :-1], points.theta) + maps[points.spec, 0, -1]
        mass = self.profile_weight @ points.weight / self.profile_weight.sum()
        member = points.spec[:, None] == np.arange(len(maps))
        return Support(points.prob, mass, member, np.where(has[points.spec, 0], theta, np.nan))

    def _prob_at(self, x: Floats) -> Floats:
        at = self._likelihood.evaluate(self._fitted.parameterisation.constraints.slots(x))
        return np.asarray(self._merge @ at.tables.prob)[:, : len(self.theta)]

    def _mass_at(self, x: Floats, profiles: slice = slice(None)) -> Floats:
        at = self._likelihood.evaluate(self._fitted.parameterisation.constraints.slots(x))
        return self._likelihood.weights.weights(at.priors, profiles, len(self.theta))

    @cached_property
    def _owners(self) -> Any:
        return np.array(
            [parameter.item for parameter in self._fitted.parameterisation.constraints.parameters], object
        )

    @cached_property
    def _common(self) -> Ints:
        names = set(self.names)
        return np.flatnonzero([owner not in names for owner in self._owners])

    def _nudged(self, which: Ints) -> tuple[Floats, Floats]:
        nudge = np.zeros(len(self._x))
        nudge[which] = _STEP
        return self._x + nudge, self._x - nudge

    def _prob_by(self, sets: list[Ints]) -> Floats:
        slopes = np.zeros((len(sets), *self.prob.shape))
        for slope, which in zip(slopes, sets, strict=True):
            up, down = map(self._prob_at, self._nudged(which))
            slope[:] = (up - down) / (2 * _STEP)
        return slopes


def _merged_categories(share: Floats) -> Ints:
    """[category]: its merged category. They are about equally common, but for heaps such as the floor."""
    if len(share) <= MOST_CATEGORIES:
        return np.arange(len(share))
    return bands(np.minimum(share, 1 / MOST_CATEGORIES), 1e-9, MOST_CATEGORIES)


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
