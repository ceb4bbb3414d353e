"""Quadrature for bifactor, testlet and two-tier models (Gibbons & Hedeker, 1992; Cai, 2010).

Given the correlated dimensions, the specific factors are independent, so each is summed out over its own
items:

    P(pattern) = Σ over points m of weight[m] · Π over testlets t of Σ over q of w[q] · P(answers to t | m, q)

The cost is linear in the number of testlets. The inner sum is taken once for each distinct set of answers to
a testlet, from that testlet's own pattern trie. Items in no testlet make up one more, with one inner node.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mixirt.arrays import Bools, Floats, Ints, slices
from mixirt.compiled import compiled_unlocked
from mixirt.likelihood.e_step import add_up, multiply_down
from mixirt.likelihood.integration.dense import DenseIntegrator
from mixirt.likelihood.integration.grid import Evaluation, GridIntegrator
from mixirt.likelihood.integration.item_scores import ItemScores, by_parameter
from mixirt.likelihood.integration.prior_weights import Sums
from mixirt.likelihood.item_probabilities import ItemProbabilities
from mixirt.likelihood.marginal import EStep, PosteriorPoints, quietly
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.pattern_trie import PatternTrie
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Quadrature, product_nodes
from mixirt.likelihood.simd import WIDTH, load, splat, store, total

_ENTRIES_AT_ONCE = 2**23
_NEGLIGIBLE = 1e-13  # people


class _Testlet(NamedTuple):
    """Within a run of patterns."""

    items: Bools  # [item]
    cells: Ints
    weight: Floats  # [inner node]
    chosen: Floats  # [distinct answers, cell]: 1 where given
    of_pattern: Ints
    summing: csr_array  # [distinct answers, pattern]: the pattern's weight
    trie: PatternTrie | None  # of the distinct answers, unless there is a single inner node


class _Pass(NamedTuple):
    loglik: Floats  # [pattern]
    prior: Floats  # [pattern, point]
    posterior: Floats
    tables: Sequence[Floats]  # by testlet: prob[point, cell, inner node], rescaled and padded


class TwoTierIntegrator(GridIntegrator):
    method = "trapezoid quadrature, with each specific factor summed out over its own items"

    def __init__(
        self,
        parameterisation: Parameterisation,
        patterns: Patterns,
        quadrature: Quadrature,
        workers: int | None = 1,
    ) -> None:
        super().__init__(parameterisation, patterns, quadrature, workers, product_nodes(quadrature.axes))
        latent, self._inner = parameterisation.latent, quadrature.specific_axis.nodes
        count = len(self._inner)
        # No item is in two testlets, so in the tables all specific factors can take the same value.
        specific = np.tile(self._inner, (len(latent.specific), len(self.nodes)))
        self.z = np.vstack([self.nodes.z.repeat(count, axis=1), specific])
        self.spec_of_table_point = self.spec.repeat(count)
        node = (self.node[:, None] * count + np.arange(count)).ravel()
        self.items = ItemProbabilities(parameterisation, self.spec_of_table_point, node)
        members = [np.isin(latent.items, list(loadings)) for loadings in latent.specific.values()]
        weight = np.exp(-0.5 * self._inner**2)
        sets = [
            *((items, weight / weight.sum()) for items in members),
            (~np.any(members, axis=0), np.ones(1)),
        ]
        most = len(patterns)
        while most > 64 and self._entries(sets, most) > _ENTRIES_AT_ONCE:
            most = (most + 1) // 2
        runs = slices(len(patterns), most)
        self._testlets = [(rows, [self._testlet(rows, *own) for own in sets]) for rows in runs]

    @property
    def cost(self) -> float:
        return float(
            len(self.spec) * sum(4 * len(t.chosen) * len(t.weight) for _, run in self._testlets for t in run)
        )

    def on_support_points(self, x: Floats, count: int = 4096) -> DenseIntegrator:
        return DenseIntegrator.standing_in(self, x, count)

    @quietly
    def e_step(self, x: Floats) -> EStep:
        slots, *transforms = self.parameterisation.constraints.expand(x)
        at, loglik = self.evaluate(slots), 0.0
        counts = np.zeros((len(at.tables.prob), len(self.spec), len(self._inner)))
        sums = Sums.blank(at.priors, len(at.priors.share))
        for rows, testlets, found in self._passes(at):
            weight, profile = self.patterns.weight[rows], self.patterns.profile[rows]
            loglik += float(found.loglik @ weight)
            for testlet, table in zip(testlets, found.tables, strict=True):
                people = testlet.summing @ found.posterior  # [distinct answers, point]
                if testlet.trie:
                    expected = _sum_out(testlet, table, people)[1][..., : len(self._inner)]
                    counts[testlet.cells] += expected.swapaxes(0, 1)
                else:
                    counts[testlet.cells, :, 0] += testlet.chosen.T @ people
            profiles = slice(profile[0], profile[-1] + 1)
            firsts = np.flatnonzero(np.diff(profile, prepend=-1))
            expected = np.add.reduceat(weight[:, None] * found.posterior, firsts)
            self.weights.collect(at.priors, profiles, found.prior, expected, sums.of(profiles))
        return self._e_step(x, transforms, at, loglik, counts.reshape(len(counts), -1), sums)

    @quietly
    def pattern_logliks(self, x: Floats) -> Floats:
        at = self.evaluate(self.parameterisation.constraints.slots(x))
        return np.concatenate([found.loglik for _, _, found in self._passes(at)])

    @quietly
    def pattern_scores(self, x: Floats) -> Floats:
        at, count = self.evaluate(self.parameterisation.constraints.slots(x)), len(self._inner)
        latent = at.priors.latent.directions(self.z, self.latent_slots.every)
        items = ItemScores(self.parameterisation, self.items, x, at.tables, latent)
        scores = np.empty((len(self.patterns), len(x)))
        for rows, testlets, found in self._passes(at):

            def weights(
                nodes: slice,
                testlets: list[_Testlet] = testlets,
                posterior: Floats = found.posterior,
                inners: tuple[Floats, ...] = tuple(self._inner_posteriors(at, testlets)),
            ) -> Iterator[tuple[int, Bools, Floats]]:
                node, q = np.divmod(np.arange(nodes.start, nodes.stop), count)
                for spec in np.flatnonzero(self.parameterisation.owners >= 0).tolist():
                    point = self.first_points[spec] + node
                    outer = posterior[:, point]
                    for testlet, inner in zip(testlets, inners, strict=True):
                        own = inner[:, point, q % len(testlet.weight)] * np.pad(testlet.weight, (0, count))[q]
                        yield spec, testlet.items, outer * own[testlet.of_pattern]

            by_spec = np.add.reduceat(found.posterior, self.first_points, axis=1)
            others = chain(
                self._prior_scores(at, rows, found.posterior), self._answer_scores(at.slots, rows, by_spec)
            )
            scores[rows] = items.sums(self.patterns.codes[rows], weights)[0] + by_parameter(
                items.jacobian, others
            )
        return scores

    def posterior_points(self, x: Floats) -> Iterator[PosteriorPoints]:
        """Each specific factor is given by its mean and variance at each point."""
        with np.errstate(all="ignore"):
            at = self.evaluate(self.parameterisation.constraints.slots(x))
        outer, size = self.theta(at.priors.latent, self.nodes.z), len(self.z)
        most = max(_ENTRIES_AT_ONCE // (4 * size * len(self.spec)), 1)
        for rows, testlets, found in self._passes(at):
            moments = [
                inner @ (testlet.weight[:, None] * self._inner[:, None] ** [1, 2])
                for testlet, inner in zip(testlets[:-1], self._inner_posteriors(at, testlets), strict=False)
            ]
            for first in range(0, len(found.posterior), most):
                posterior = found.posterior[first : first + most]
                theta, variance = np.zeros((2, *posterior.shape, size))
                theta[..., : outer.shape[1]] = outer
                for k, (testlet, own) in enumerate(
                    zip(testlets, moments, strict=False), start=outer.shape[1]
                ):
                    theta[..., k], square = own[testlet.of_pattern[first : first + most]].transpose(2, 0, 1)
                    variance[..., k] = np.maximum(square - theta[..., k] ** 2, 0)
                some = slice(rows.start + first, rows.start + first + len(posterior))
                yield PosteriorPoints(some, posterior, self.spec[None], theta, variance)

    def _passes(self, at: Evaluation) -> Iterator[tuple[slice, list[_Testlet], _Pass]]:
        prob = at.tables.prob.reshape(len(at.tables.prob), len(self.spec), -1)
        # In units of each cell's mean, the products of even hundreds of items stay within range.
        unit = at.tables.prob.mean(axis=1) + 1e-300
        padded = np.zeros((len(self.spec), len(prob), -(-prob.shape[2] // WIDTH) * WIDTH))
        np.divide(prob.swapaxes(0, 1), unit[:, None], out=padded[..., : prob.shape[2]])
        tables = [padded.take(testlet.cells, axis=1) for testlet in self._testlets[0][1]]
        for rows, testlets in self._testlets:
            profile = self.patterns.profile[rows]
            prior = self.weights.weights(at.priors, slice(profile[0], profile[-1] + 1), len(self.spec))
            with np.errstate(divide="ignore"):
                joint = np.log(prior)[profile - profile[0]]
            for testlet, table in zip(testlets, tables, strict=True):
                if testlet.trie:
                    by_point = np.log(_sum_out(testlet, table)[0] + 1e-300)
                    by_point += testlet.chosen @ np.log(unit[testlet.cells, None])
                else:
                    by_point = testlet.chosen @ np.log(prob[testlet.cells, :, 0] + 1e-300)
                joint += by_point[testlet.of_pattern]
            top = joint.max(axis=1, keepdims=True)
            joint = np.exp(np.maximum(joint - top, -700, out=joint), out=joint)
            likelihood = joint.sum(axis=1, keepdims=True)
            joint /= likelihood
            yield rows, testlets, _Pass((top + np.log(likelihood))[:, 0], prior, joint, tables)

    def _inner_posteriors(self, at: Evaluation, testlets: list[_Testlet]) -> Iterator[Floats]:
        """By testlet: [distinct answers, point, inner node], the posterior probability over w[q]."""
        prob = at.tables.prob.reshape(len(at.tables.prob), len(self.spec), -1)
        for testlet in testlets:
            inner = np.tensordot(
                testlet.chosen, np.log(prob[testlet.cells, :, : len(testlet.weight)] + 1e-300), 1
            )
            inner = np.exp(inner - inner.max(axis=2, keepdims=True))
            yield inner / (inner @ testlet.weight)[..., None]

    def _entries(self, sets: list[tuple[Bools, Floats]], patterns: int) -> int:
        sizes = self.parameterisation.sizes
        inner = sum(min(math.prod(sizes[items].tolist()), patterns) * len(weight) for items, weight in sets)
        return len(self.spec) * (inner + 2 * patterns)

    def _testlet(self, rows: slice, items: Bools, weight: Floats) -> _Testlet:
        sizes, codes = self.parameterisation.sizes, self.patterns.codes[rows, items]
        number = np.zeros(len(codes), np.int64)
        for column in codes.T:
            number = np.unique(number * 256 + column, return_inverse=True)[1]
        distinct = codes[np.unique(number, return_index=True)[1]]
        category = np.concatenate([np.empty(0), *map(np.arange, sizes[items])])
        chosen = (distinct.repeat(sizes[items], axis=1) == category).astype(float)
        summing = csr_array((self.patterns.weight[rows], (number, np.arange(len(number)))))
        trie = (
            PatternTrie.grow(distinct.T.copy(), sizes[items].astype(np.int64), 1) if len(weight) > 1 else None
        )
        return _Testlet(items, np.flatnonzero(items.repeat(sizes)), weight, chosen, number, summing, trie)


def _sum_out(testlet: _Testlet, table: Floats, people: Floats | None = None) -> tuple[Floats, Floats]:
    """Inner sums[distinct answers, point]; or, given `people` there, counts[point, cell, inner node]."""
    assert testlet.trie
    trie, weight = testlet.trie, np.zeros(table.shape[2])
    weight[: len(testlet.weight)] = testlet.weight
    sums = np.empty((len(testlet.chosen), len(table)))
    counts = np.zeros(table.shape if people is not None else (0, 0, 0))
    _visit(
        trie.parent,
        trie.cell,
        trie.leaves,
        trie.bounds,
        table,
        weight,
        sums if people is None else people,
        counts,
    )
    return sums, counts


@compiled_unlocked
def _visit(
    parent: Ints, cell: Ints, leaves: Ints, bounds: Ints, table: Floats, weight: Floats, values: Floats,
    counts: Floats,
) -> None:  # fmt: skip
    """Without `counts` it fills in `values`, and with them it reads the people from there."""
    width = len(weight)
    products, sums = np.empty((len(parent), width)), np.empty((len(parent) if len(counts) else 0, width))
    joint = np.empty(width)
    for point in range(len(table)):
        multiply_down(parent, cell, table[point], products, sums)
        for row in range(len(values)):
            if len(counts) and not values[row, point] > _NEGLIGIBLE:
                continue
            running = splat(0.0)
            for at in range(0, width, WIDTH):
                product = load(weight, at)
                for four in range(bounds[row], bounds[row + 1]):
                    left = load(products, leaves[four, 0] * width + at) * load(
                        products, leaves[four, 1] * width + at
                    )
                    right = load(products, leaves[four, 2] * width + at) * load(
                        products, leaves[four, 3] * width + at
                    )
                    product *= left * right
                store(joint, at, product)
                running += product
            if not len(counts):
                values[row, point] = total(running)
                continue
            scale = values[row, point] / (total(running) + 1e-300)
            for four in range(bounds[row], bounds[row + 1]):
                for leaf in range(4):
                    start = leaves[four, leaf] * width
                    for at in range(0, width if start else 0, WIDTH):
                        store(sums, start + at, load(sums, start + at) + load(joint, at) * scale)
        if len(counts):
            add_up(parent, cell, sums, counts[point])
