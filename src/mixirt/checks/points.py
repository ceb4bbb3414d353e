"""A fit in the form that every check reads.

    P(pattern) = Σ over points of prior[profile, point] · Π over answers of prob[cell, point]

A cell is one category of one item, and a profile is one combination of covariates and known group. A support
point belongs to one class, and has values of its latent variables (Bock & Aitkin, 1981). With several of
those the points are quasi-random. They then serve for margins, but too few lie near any one person, so each
pattern's posterior comes from its own importance draws.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mixirt.arrays import Bools, Floats, Ints, slices
from mixirt.checks.significance import bands
from mixirt.checks.skip_rules import signed_terms, with_skips_lowest
from mixirt.estimation import design_variance as survey
from mixirt.likelihood.integration import Quadrature, integrator
from mixirt.likelihood.integration.dense import DenseIntegrator
from mixirt.likelihood.integration.resolution import style_spacing
from mixirt.likelihood.item_probabilities import ItemProbabilities
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.quadrature import Axis
from mixirt.model.items import SLOPE
from mixirt.results.fitted import Fitted
from mixirt.results.rotation import standardised
from mixirt.results.scores import Rows

MOST_CATEGORIES = 11
_FLOOR = 1e-80  # no answer is quite impossible, so that one can be divided out of a posterior again
_STEP = 1e-5
_VALUES_AT_ONCE = 2**20
_MOST_PRODUCTS = 2**24  # patterns times points, past which each pattern's own draws are quicker
_MOST_PRIORS = 2**24  # profiles times points
_MOST_POINTS = 2**16
_FEW_DRAWS = 16
_PERSON_STEP = 0.02


class Forms(NamedTuple):
    """The distinct combinations of items answered and profile, sorted by the items answered."""

    answered: Bools  # [form, item]
    profile: Ints  # [form]
    weight: Floats  # [form]
    of_pattern: Ints


@dataclass(frozen=True)
class Posteriors:
    """Of a run of patterns. The columns of a table are shared points, or else each pattern's own in turn."""

    rows: slice
    weight: Floats  # [pattern, point]
    prob: Floats  # [cell, column]
    spec: Ints  # [column]
    # On fewer draws, with the derivatives[direction, cell, column] of `prob` by the items' own parameters.
    with_derivatives: Callable[[], tuple["Posteriors", Floats]]

    def by_pattern(self, table: Floats) -> Floats:
        """[pattern or 1, k, point], from table[k, column]."""
        return table.reshape(len(table), -1, self.weight.shape[1]).swapaxes(0, 1)

    def sums(self, weights: Floats, table: Floats) -> Floats:
        """[pattern, k]: table[k, column] summed under weights[pattern, point]."""
        own = self.by_pattern(table)
        return weights @ table.T if len(own) == 1 else np.vecdot(own, weights[:, None])

    def at(self, table: Floats, cells: Ints) -> Floats:
        """[pattern, k, point]: the rows cells[pattern, k] of table[cell, column]."""
        own = self.by_pattern(table)
        return np.asarray(own[np.arange(len(own))[:, None], cells])

    def products(self, left: Floats, right: Floats) -> Floats:
        """[pattern, j, k]: the posterior mean of left[pattern or 1, j, point] · right[…, k, point]."""
        return left * self.weight[:, None] @ right.swapaxes(1, 2)


class Points:
    """The patterns, the support points, and the derivatives by each item's own and by common parameters.

    Categories are in the order of their scores. With `merge`, neighbours are merged until no item has more
    than `MOST_CATEGORIES`. Answers to the items in `omit` count as missing. With `fill`, skipped items count
    as their lowest answer, if the rules are few enough; such points give margins, and no posteriors.
    `draws` replaces the usual number of each pattern's own draws.
    """

    def __init__(
        self,
        fitted: Fitted,
        merge: bool = True,
        omit: Bools | bool = False,
        fill: bool = False,
        draws: int = 0,
    ) -> None:
        self._given_draws = draws
        self._fitted, self._x, self._parameterisation = fitted, fitted.solution.x, fitted.parameterisation
        sample, patterns, first = fitted.sample, fitted.sample.patterns, fitted.parameterisation.first_cells
        self.n, self.n_rows, self.has_design = fitted.n, len(sample.rows), fitted.has_design
        self.names = np.array([item.name for item in fitted.parameterisation.items], object)
        self.n_variables = len(self._parameterisation.latent.names)
        self.n_specs = len(self._parameterisation.specs)
        self._n_factors = self._parameterisation.n_factors
        self.weight, self.profile = patterns.weight, patterns.profile  # [pattern], sorted by profile
        counts = sample.data.counts[sample.rows]
        self.count = np.bincount(patterns.of_row, counts)  # [pattern], unweighted
        squares = sample.weights[sample.rows] ** 2 / np.maximum(counts, 1)
        self.squared_weight = np.bincount(patterns.of_row, squares)
        self.group, self.profile_weight = patterns.profiles.group, patterns.profile_weight  # [profile]

        self._shared = self._shared_points()
        self.rules = fitted.parameterisation.schema.coding.skip_rules
        self._terms = signed_terms(self.rules, _MOST_POINTS // len(self._shared.spec)) if fill else []
        self.is_filled = len(self._terms) > 1
        self._answers = np.where(omit, -1, patterns.codes).astype(patterns.codes.dtype)
        if self.is_filled:
            self._answers = np.where(omit, -1, with_skips_lowest(self._answers, self.rules))

        scores = fitted.parameterisation.by_item(fitted.parameterisation.category_scores(fitted.reported))
        self.item_score = np.concatenate([np.sort(own) for own in scores])  # [unmerged cell]
        merged: list[Ints] = [np.argsort(np.argsort(own)) for own in scores]
        if merge and patterns.sizes.max() > MOST_CATEGORIES:
            merged = list(map(_merged_categories, merged, np.split(self._cell_shares(), first[1:])))
        self.sizes = np.array([own.max() + 1 for own in merged])  # [item]
        self.lowest = np.cumsum(self.sizes) - self.sizes  # [item]: its first cell
        self.item = np.repeat(np.arange(len(self.sizes)), self.sizes)  # [cell]
        self.category = np.arange(len(self.item)) - self.lowest[self.item]  # [cell]
        self.n_merged = patterns.sizes - self.sizes  # [item]: the categories that it lost
        category = np.concatenate(merged).astype(patterns.codes.dtype)
        self.floor = category[first]  # [item]: the category of its lowest code, as the zero class answers
        self._merge = summed(np.repeat(self.lowest, patterns.sizes) + category, np.ones(len(category)))
        self._by_item = summed(self.item, np.ones(len(self.item)))
        self.codes = np.where(self._answers >= 0, category[first + self._answers], -1)  # [pattern, item]
        self.prob, self.prior = self._tables(self._x)  # [cell, point] and [profile, point]

    def cells(self, item: int) -> slice:
        return slice(self.lowest[item], self.lowest[item] + self.sizes[item])

    def by_item(self, by_cell: Floats) -> Floats:
        """Sums over each item's cells, along the first axis."""
        return np.asarray(self._by_item @ by_cell)

    @cached_property
    def forms(self) -> Forms:
        answered = self.codes >= 0
        key = distinct_rows(answered)[1] * len(self.prior) + self.profile
        _, example, of_pattern = np.unique(key, return_index=True, return_inverse=True)
        weight = np.bincount(of_pattern, self.weight).astype(float)
        return Forms(answered[example], self.profile[example], weight, of_pattern)

    def indicators(self, rows: slice) -> Any:
        """A sparse [pattern, cell] of the answers given."""
        codes = self.codes[rows]
        cells, ends = (self.lowest + codes)[codes >= 0], np.cumsum(np.count_nonzero(codes >= 0, axis=1))
        return csr_array((np.ones(len(cells)), cells, np.append(0, ends)), (len(codes), len(self.item)))

    def posteriors(self, width: int = 1) -> Iterator[Posteriors]:
        """In runs short enough to hold `width` values for each pattern and point, or item."""
        if self._sampler is None:
            return self._shared_posteriors(width)
        return (self._own_posteriors(*run) for run in self._draws(width))

    def person_points(self) -> tuple[Floats, Ints]:
        """prob[cell, point], and each pattern's point: its posterior mean within its likeliest class.

        The means are rounded, so that people share points and with them the work of person fit.
        """
        specs, found = np.arange(self.n_specs), []
        for _, weight, spec, theta, _ in (self._sampler or self._shared).posterior_points(self._x):
            likeliest = np.argmax([(weight * (spec == k)).sum(axis=1) for k in specs], axis=0)[:, None]
            weight = weight * (spec == likeliest)
            mean = (weight[:, None] @ theta)[:, 0] / weight.sum(axis=1, keepdims=True)
            found.append(np.hstack([likeliest, np.rint(mean / _PERSON_STEP).astype(int)]))
        places, point = np.unique(np.vstack(found), axis=0, return_inverse=True)
        return self._prob_of(places[:, :1], _PERSON_STEP * places[:, None, 1:], self._x), point.ravel()

    @cached_property
    def loadings(self) -> tuple[Floats, dict[str, tuple[list[int], Floats]]]:
        """Class 1's standardised loadings[item, k] on its factors made uncorrelated; and by specific factor,
        its items and the loadings[item] on it. Occasions have none, as nobody sums answers over them.
        """
        params, latent, count = self._fitted.reported, self._parameterisation.latent, self._n_factors
        values, vectors = np.linalg.eigh(self._fitted.linking.covariances(params)[0, :count, :count])
        slopes = np.hstack(
            [params.slope[0, :, :count] @ vectors * np.abs(values) ** 0.5, params.specific_slope]
        )
        size = np.abs(params.scoring[0]).mean(axis=1, where=self._parameterisation.has_step)
        loadings = standardised(size[:, None] * slopes)
        specific = zip(latent.specific.items(), loadings.T[count:], strict=True)
        return loadings[:, :count], {
            name: ([latent.items.index(item) for item in items], own)
            for (name, items), own in specific
            if not latent.nuisance
        }

    @cached_property
    def subscale(self) -> Ints:
        """[item]: the specific factor that it has most of, or else the factor."""
        params, count = self._fitted.reported, self._n_factors
        sds = self._fitted.linking.population.sds(params)[0, :count]
        sizes = [np.zeros(len(self.names)), params.slope[0, :, :count] * sds, 1e6 * params.specific_slope]
        return np.asarray(np.abs(np.column_stack(sizes)).argmax(axis=1))

    def score_moments(self) -> dict[str, Floats]:
        """By score, the posterior sums[power 0 to 2, pattern]. The first is `theta`, if there is one."""
        count, names = self._n_factors, list(self._parameterisation.latent.names)
        outputs = self._fitted.linking.outputs(self._fitted.solution.params)
        sums = self._fitted.likelihood.posterior_moments(self._x, *outputs)[1].transpose(2, 0, 1)
        if count > 1:
            names = ["composite", *names]
        else:  # `theta` is then the factor itself
            sums = sums[1:]
        found = zip(names, sums, strict=True)
        return {name: own for name, own in found if name not in self._parameterisation.latent.nuisance}

    @cached_property
    def prob_by_own(self) -> Floats:
        """[direction, cell, point]: derivatives by each item's first own parameter, its second, etc."""
        return self._prob_by(self._directions)

    @cached_property
    def own(self) -> Ints:
        """[direction, item]: the numbers of the own parameters, which follow the common ones; -1 for none."""
        used = np.array([self._directions[:, self._owners == name].any(axis=1) for name in self.names]).T
        return np.where(used, len(self._common) + np.cumsum(used).reshape(used.shape) - 1, -1)

    @property
    def n_parameters(self) -> int:
        return len(self._common) + int(np.count_nonzero(self.own >= 0))

    @cached_property
    def parameters_on_the_sum(self) -> Ints:
        """[item]: those that shape its curves against the sum score: one class's, with one slope."""
        own = [each for each in self._parameterisation.constraints.parameters if not each.owner]
        counts = Counter(each.item for each in own if not each.name.startswith(SLOPE))
        counts.update({each.item for each in own if each.name.startswith(SLOPE)})
        return np.asarray(np.maximum([counts[name] for name in self.names] - self.n_merged, 0))

    def by_common(self, profiles: slice = slice(None)) -> Iterator[tuple[Floats, Floats]]:
        """The derivatives of `prob` and of these profiles' `prior`, by each common parameter in turn."""
        for k in self._common:
            step = _STEP * (np.arange(len(self._x)) == k)
            up, down = self._tables(self._x + step, profiles), self._tables(self._x - step, profiles)
            yield (up[0] - down[0]) / (2 * _STEP), (up[1] - down[1]) / (2 * _STEP)

    def net_of_fitting(self, values: Floats) -> tuple[Floats, Floats]:
        """Neyman's C(α) adjustment: values[pattern, k] less their regression on the patterns' scores.

        Returns the weighted totals[k], and residuals[pattern, k] for their variance, corrected for leverage.
        """
        basis = self._score_basis
        residuals = values - basis @ (basis.T @ (self.weight[:, None] * values))
        leverage = self.weight / np.maximum(self.count, 1) * np.vecdot(basis, basis)
        return self.weight @ residuals, residuals / np.sqrt(np.maximum(1 - leverage, 0.05))[:, None]

    @cached_property
    def design_df(self) -> float:
        design, rows = self._fitted.sample.data.design, self._fitted.sample.rows
        return np.inf if design is None else survey.degrees_of_freedom(design, rows)

    def variance_of_totals(self, values: Floats) -> Floats:
        """The covariance of the weighted totals of values[pattern, k], by the design if there is one."""
        if self.has_design:
            return survey.design_variance(self._fitted.sample, values[self._fitted.sample.patterns.of_row])
        return values.T * self.weight @ values

    def person_table(self, by_pattern: dict[str, Floats]) -> pd.DataFrame:
        """A row for every input row: its id, the number of answers, and these columns."""
        sample = self._fitted.sample
        of_row, answered = sample.patterns.of_row, np.zeros(len(sample.rows), int)
        answered[sample.rows] = np.count_nonzero(self.codes >= 0, axis=1)[of_row]
        columns = {name: values[of_row] for name, values in by_pattern.items()}
        table = Rows(sample.data, sample.rows, answered, sample.patterns).table(columns)
        return table[[*table.columns.drop(list(columns)), *columns]]

    def _shared_points(self) -> DenseIntegrator:
        """The fit's own quadrature if that is small. Otherwise more people call for more points."""
        likelihood = self._fitted.likelihood
        if isinstance(likelihood, DenseIntegrator) and (
            self.n_variables < 2 or len(self.weight) * likelihood.width <= _MOST_PRODUCTS
        ):
            return likelihood
        room = min(_MOST_POINTS // 2, _MOST_PRIORS / len(self.group)) / self.n_specs
        count = np.clip(min(room, max(self.n * self.n_variables / 2, 4096)), 1024, 16_384)
        return DenseIntegrator.standing_in(likelihood, self._x, 2 ** round(np.log2(count)))

    @cached_property
    def _sampler(self) -> Integrator | None:
        """A pattern's error counts as often as it occurs, so the fewer the patterns, the more draws."""
        likelihood, rule = self._fitted.likelihood, self._fitted.solution.quadrature
        if self._shared is likelihood:
            return None
        params = self._fitted.solution.params
        style = [Axis.spanning(0.7 * style_spacing(params), -5.5, 5.5)] if params.style_slope.size else []
        axes = rule.axes if rule.draws else (Axis.spanning(0.1, -7, 7), *style)
        draws = self._given_draws or 2 ** int(np.clip(np.log2(2**18 / len(self.weight)), 7, 11))
        patterns = replace(likelihood.patterns, codes=self._answers)
        return integrator(self._parameterisation, patterns, self._x, Quadrature(axes, draws=draws))

    def _shared_posteriors(self, width: int) -> Iterator[Posteriors]:
        logs = np.log(self.prob)
        most = _VALUES_AT_ONCE // (width * max(logs.shape[1], width)) + 1
        for rows in slices(len(self.codes), most):
            prior = self.prior[self.profile[rows]]
            joint = np.where(prior > 0, self.indicators(rows) @ logs, -np.inf)
            # The bound keeps subnormal numbers, which are slow, out of later products.
            joint = prior * np.exp(np.maximum(joint - joint.max(axis=1, keepdims=True), -400))
            yield self._on_shared(rows, joint / joint.sum(axis=1, keepdims=True))

    def _on_shared(self, rows: slice, weight: Floats) -> Posteriors:
        run = Posteriors(rows, weight, self.prob, self._shared.spec, lambda: (run, self.prob_by_own))
        return run

    def _draws(self, width: int) -> Iterator[tuple[slice, Floats, Ints, Floats]]:
        assert self._sampler
        for rows, weight, spec, theta, _ in self._sampler.posterior_points(self._x):
            most = 2 * _VALUES_AT_ONCE // max(len(self.item) * weight.shape[1], width**2) + 1
            for own in slices(len(weight), most):
                yield slice(rows.start + own.start, rows.start + own.stop), weight[own], spec[own], theta[own]

    def _own_posteriors(self, rows: slice, weight: Floats, spec: Ints, theta: Floats) -> Posteriors:
        def with_derivatives() -> tuple[Posteriors, Floats]:
            assert self._sampler
            few = np.arange(weight.shape[1]) % self._sampler.quadrature.draws < _FEW_DRAWS
            coarse = self._own_posteriors(rows, weight[:, few], spec[:, few], theta[:, few])
            moved = (
                self._prob_of(spec[:, few], theta[:, few], x) for x in self._x + _STEP * self._directions
            )
            derivatives = [(prob - coarse.prob) / _STEP for prob in moved]
            return coarse, np.reshape(derivatives, (-1, *coarse.prob.shape))

        return Posteriors(rows, weight, self._prob_of(spec, theta, self._x), spec.ravel(), with_derivatives)

    def _prob_of(self, spec: Ints, theta: Floats, x: Floats) -> Floats:
        """[cell, column], at spec[pattern, point] and theta[pattern, point, latent variable]."""
        spec, classes, node = spec.ravel(), len(self._parameterisation.classes), np.arange(spec.size)
        special = spec >= classes
        regular = np.indices((classes, len(node))).reshape(2, -1)
        items = ItemProbabilities(
            self._parameterisation, *np.hstack([regular, [spec[special], node[special]]])
        )
        theta = np.repeat(theta.reshape(len(node), self.n_variables).T[None], classes, axis=0)
        with np.errstate(all="ignore"):
            prob = items.forward(self._parameterisation.constraints.slots(x), theta).prob
        if self.n_specs > 1:
            column = np.where(special, classes * len(node) + special.cumsum() - 1, spec * len(node) + node)
            prob = prob.take(column, axis=1)
        return np.asarray(np.maximum(self._merge @ prob, _FLOOR))

    @np.errstate(all="ignore")
    def _cell_shares(self) -> Floats:
        """[unmerged cell]: the model's share of each answer in the sample."""
        shared, count = self._shared, len(self._shared.spec)
        at = shared.evaluate(self._parameterisation.constraints.slots(self._x))
        weight = self.profile_weight / self.profile_weight.sum()
        parts = slices(len(weight), _VALUES_AT_ONCE // count + 1)
        prior = np.sum([weight[own] @ shared.weights.weights(at.priors, own, count) for own in parts], 0)
        return np.asarray(at.tables.prob[:, :count] @ prior)

    @np.errstate(all="ignore")
    def _tables(self, x: Floats, profiles: slice = slice(None)) -> tuple[Floats, Floats]:
        """`prob`, and these profiles' `prior`, at the parameters x."""
        at, count = self._shared.evaluate(self._parameterisation.constraints.slots(x)), len(self._shared.spec)
        prob, prior = at.tables.prob[:, :count], self._shared.weights.weights(at.priors, profiles, count)
        if self.is_filled:
            first, sizes = self._parameterisation.first_cells, self._parameterisation.sizes
            item, is_first = np.repeat(np.arange(len(sizes)), sizes), np.isin(np.arange(len(prob)), first)
            prior = np.hstack([k * prior * prob[first[chosen]].prod(axis=0) for k, chosen, _ in self._terms])
            prob = np.vstack([np.where(np.isin(item, low), is_first, prob.T) for *_, low in self._terms]).T
        return np.maximum(self._merge @ prob, _FLOOR), prior

    @cached_property
    def _owners(self) -> Any:
        """[parameter]: its item. A stem's parameters move the signed weights, and so count as common."""
        stems = {self.names[j] for _, chosen, _ in self._terms for j in chosen}
        parameters = self._parameterisation.constraints.parameters
        return np.array([None if each.item in stems else each.item for each in parameters], object)

    @cached_property
    def _common(self) -> Ints:
        return np.flatnonzero(pd.isna(self._owners))

    @cached_property
    def _directions(self) -> Floats:
        """[direction, parameter]: each moves one own parameter of every item at once.

        Merging hides most of an item's parameters, so it keeps only the combinations that move its cells.
        """
        lists = [np.flatnonzero(self._owners == name) for name in self.names]
        directions = np.zeros((max(map(len, lists)), len(self._x)))
        for own in lists:
            directions[np.arange(len(own)), own] = 1
        if self.n_merged.any():
            roots = self._prob_by(directions)
            roots *= np.sqrt(np.abs(self.prior).mean(axis=0) / np.maximum(self.prob, 1e-8))
            for item in np.flatnonzero(self.n_merged).tolist():
                root = roots[: len(lists[item]), self.cells(item)]
                values, vectors = np.linalg.eigh(np.tensordot(root, root, ([1, 2], [1, 2])))
                kept = values > 1e-6 * values.max(initial=0)
                directions[: len(root), lists[item]] = (vectors * kept).T[::-1]
        return directions[directions.any(axis=1)]

    def _prob_by(self, directions: Floats) -> Floats:
        derivatives = np.empty((len(directions), *self.prob.shape))
        for derivative, direction in zip(derivatives, directions, strict=True):
            up, down = (self._tables(self._x + step * direction, slice(1))[0] for step in (_STEP, -_STEP))
            derivative[:] = (up - down) / (2 * _STEP)
        return derivatives

    @cached_property
    def _score_basis(self) -> Floats:
        """[pattern, k]: the gradients of the patterns' log-likelihoods, orthonormal under the weights."""
        is_merged = self.n_merged.any()
        scores = self._merged_scores() if is_merged else self._fitted.likelihood.pattern_scores(self._x)
        values, vectors = np.linalg.eigh(scores.T * self.weight @ scores)
        kept = values > 1e-10 * values[-1]
        # A regression needs two people a predictor. Leaving out the weakest makes a test conservative.
        kept[: -int(np.minimum(self.count, 2).sum() // 2)] = False
        return np.asarray(scores @ (vectors[:, kept] / np.sqrt(values[kept])))

    def _merged_scores(self) -> Floats:
        """[pattern, parameter], by Fisher's identity on the shared points."""
        scores = np.zeros((len(self.codes), self.n_parameters))
        inverse = np.where(self.prob > _FLOOR, 1 / self.prob, 0)
        for run in self._shared_posteriors(1):
            rows, profile, given = run.rows, self.profile[run.rows], self.indicators(run.rows)
            likelihood = run.weight / np.maximum(self.prior[profile], 1e-300)
            for k, (prob, prior) in enumerate(self.by_common(slice(profile[0], profile[-1] + 1))):
                scores[rows, k] = np.vecdot(likelihood, prior[profile - profile[0]])
                scores[rows, k] += np.vecdot(run.weight, given @ (prob * inverse))
            for own, prob in zip(self.own, self.prob_by_own, strict=True):
                by_item = self.by_item(given.toarray().T * (prob * inverse @ run.weight.T))
                scores[rows, own[own >= 0]] = by_item[own >= 0].T
        return scores


def _merged_categories(rank: Ints, share: Floats) -> Ints:
    """[category]: its merged category. They are about equally common, but for heaps such as the floor."""
    if len(share) <= MOST_CATEGORIES:
        return rank
    return bands(np.minimum(share[np.argsort(rank)], 1 / MOST_CATEGORIES), 1e-9, MOST_CATEGORIES)[rank]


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
