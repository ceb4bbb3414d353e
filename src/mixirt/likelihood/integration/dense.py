"""Quadrature on support points that all people share (Bock & Aitkin, 1981).

P(pattern) = Σ over points m of weight[profile, m] · Π over answers of prob[cell, m]
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Self

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.e_step import EStepKernel
from mixirt.likelihood.integration.grid import Evaluation, GridIntegrator
from mixirt.likelihood.integration.item_scores import ItemScores, Weights, by_parameter
from mixirt.likelihood.integration.prior_weights import Priors, Sums
from mixirt.likelihood.item_probabilities import ItemProbabilities
from mixirt.likelihood.marginal import EStep, Integrator, PosteriorPoints, quietly
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Nodes, Quadrature, product_nodes, scattered_nodes
from mixirt.likelihood.simd import WIDTH
from mixirt.parallel import parallel_map

_WEIGHTS_AT_ONCE = 2**14  # [profile, point] entries, to stay in the cache
_POSTERIORS_AT_ONCE = 2**20  # [pattern, point] entries, to bound memory
_PATTERNS_A_PART = 20_000  # a pass is cut into parts by the data alone, so threads change no digit
_MOST_PARTS = 16

Piece = tuple[slice, slice, Ints]  # a run of patterns, their run of profiles, and each pattern's place in it


class DenseIntegrator(GridIntegrator):
    method = "trapezoid quadrature"

    def __init__(
        self,
        parameterisation: Parameterisation,
        patterns: Patterns,
        quadrature: Quadrature,
        workers: int | None = 1,
        nodes: Nodes | None = None,
    ) -> None:
        if nodes is None:
            nodes = product_nodes(
                (*quadrature.axes, *[quadrature.specific_axis] * len(parameterisation.latent.specific))
            )
        super().__init__(parameterisation, patterns, quadrature, workers, nodes)
        self.width = -(-len(self.spec) // WIDTH) * WIDTH  # of the arrays over points, which are padded
        self.items, self.z = ItemProbabilities(parameterisation, self.spec, self.node, self.width), nodes.z
        self.spec_of_table_point = self.spec
        count = min(2 * (len(patterns) // (2 * _PATTERNS_A_PART)), _MOST_PARTS) or 1
        self._edges = list(pairwise(len(patterns) * part // count for part in range(count + 1)))
        self._parts = [list(self._pieces(len(patterns), *ends)) for ends in self._edges]

    @classmethod
    def standing_in(cls, exact: Integrator, x: Floats, count: int) -> Self:
        """On quasi-random nodes, for a model with too many latent variables for a product of axes."""
        parameterisation, params = exact.parameterisation, exact.parameterisation.unpack(x)
        root = parameterisation.latent.root(params)
        effects = np.linalg.pinv(root) @ params.trait_slope  # [class, z, term]
        spreads = np.sqrt(1 + (effects**2).sum(axis=2).max(axis=0)).clip(max=3)
        spreads[0] *= 1.3 if parameterisation.density.size else 1
        nodes = scattered_nodes(len(parameterisation.latent.names), count, tuple(spreads.round(1).tolist()))
        return cls(parameterisation, exact.patterns, exact.quadrature, exact.workers, nodes)

    @property
    def cost(self) -> float:
        return float(self.patterns.trie.leaves.size * self.width)

    def on_support_points(self, x: Floats, count: int = 4096) -> Self:
        return self

    @quietly
    def e_step(self, x: Floats) -> EStep:
        slots, *transforms = self.parameterisation.constraints.expand(x)
        at = self.evaluate(slots)
        if len(self._parts) == 1:
            return self._e_step(x, transforms, at, *self._count(at, self._parts[0]))
        logliks, counts, sums = zip(
            *parallel_map(lambda p: self._count(at, p), self._parts, self.workers), strict=True
        )
        total = Sums(*(np.sum(each, axis=0) for each in zip(*sums, strict=True)))
        return self._e_step(x, transforms, at, sum(logliks), np.sum(counts, axis=0), total)

    def _count(self, at: Evaluation, part: list[Piece]) -> tuple[float, Floats, Sums]:
        kernel, loglik = EStepKernel(self.patterns.trie, at.tables.prob, counting=True), 0.0
        sums = Sums.blank(at.priors, len(at.priors.share))
        for rows, profiles, place in part:
            prior, weight = self.weights.weights(at.priors, profiles, self.width), self.patterns.weight[rows]
            by_pattern, expected = kernel.run(rows, place, prior, weight)
            self.weights.collect(at.priors, profiles, prior, expected, sums.of(profiles))
            loglik += float(by_pattern.dot(weight))
        return loglik, kernel.counts(), sums

    @quietly
    def pattern_logliks(self, x: Floats) -> Floats:
        at = self.evaluate(self.parameterisation.constraints.slots(x))

        def of_part(part: list[Piece]) -> list[Floats]:
            kernel, logliks = EStepKernel(self.patterns.trie, at.tables.prob, counting=False), []
            for rows, profiles, place in part:
                prior = self.weights.weights(at.priors, profiles, self.width)
                logliks.append(kernel.run(rows, place, prior, self.patterns.weight)[0])
            return logliks

        return np.concatenate([*chain(*parallel_map(of_part, self._parts, self.workers))])

    def posterior_points(self, x: Floats) -> Iterator[PosteriorPoints]:
        with np.errstate(all="ignore"):
            at = self.evaluate(self.parameterisation.constraints.slots(x))
        theta = self.theta(at.priors.latent, self.z)[None]
        for rows, posterior in self.posteriors(at.tables.prob, at.priors):
            yield PosteriorPoints(rows, posterior[:, : len(self.spec)], self.spec[None], theta)

    def posteriors(
        self, prob: Floats, priors: Priors, start: int = 0, end: int | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """In runs: the patterns, and posterior[pattern, point], padded to `width`."""
        kernel = EStepKernel(self.patterns.trie, prob, counting=False)
        most = max(_POSTERIORS_AT_ONCE // self.width, 256)
        end = len(self.patterns) if end is None else end
        for first in range(start, end, most):
            rows = slice(first, min(first + most, end))
            posterior = np.empty((rows.stop - first, self.width))
            for some, profiles, place in self._pieces(most, first, rows.stop):
                prior = self.weights.weights(priors, profiles, self.width)
                own = posterior[some.start - first : some.stop - first]
                kernel.run(some, place, prior, self.patterns.weight, own)
            yield rows, posterior

    @quietly
    def pattern_scores(self, x: Floats) -> Floats:
        at = self.evaluate(self.parameterisation.constraints.slots(x))
        latent = at.priors.latent.directions(self.z, self.latent_slots.every)
        items = ItemScores(self.parameterisation, self.items, x, at.tables, latent)
        scores = np.empty((len(self.patterns), len(x)))
        for rows, posterior in self.posteriors(at.tables.prob, at.priors):
            by_spec = np.add.reduceat(posterior, self.first_points, axis=1)
            others = chain(
                self._prior_scores(at, rows, posterior), self._answer_scores(at.slots, rows, by_spec)
            )
            scores[rows] = items.sums(self.patterns.codes[rows], self._by_spec(posterior))[0]
            scores[rows] += by_parameter(items.jacobian, others)
        return scores

    def observed_information(self, x: Floats) -> Floats:
        return self._by_louis(x, self.items, self._missing_information)

    @quietly
    def complete_information(self, e_step: EStep) -> list[tuple[Ints, Floats]]:
        slots = self.parameterisation.constraints.slots(e_step.x)
        priors, outcome_prob = self._priors(slots)
        expansion = priors.latent.directions(self.z, self.latent_slots.expansion)
        return [
            *self.items.information(slots, e_step.tables, e_step.counts, expansion),
            *self.weights.information(priors, e_step.spec_counts @ self.parameterisation.to_owner),
            *self.membership.information(outcome_prob, e_step.spec_counts),
        ]

    def _missing_information(self, x: Floats) -> Floats:
        at = self.evaluate(self.parameterisation.constraints.slots(x))
        items = ItemScores(self.parameterisation, self.items, x, at.tables)

        @quietly
        def of_part(ends: tuple[int, int]) -> Floats:
            missing = np.zeros((len(x), len(x)))
            for rows, posterior in self.posteriors(at.tables.prob, at.priors, *ends):
                weight = self.patterns.weight[rows]
                means, squares = items.sums(self.patterns.codes[rows], self._by_spec(posterior), weight)
                means *= np.sqrt(weight)[:, None]
                missing += squares - means.T @ means
            return missing

        total: Floats = np.sum(parallel_map(of_part, self._edges, self.workers), axis=0)
        return total

    def _by_spec(self, posterior: Floats) -> Weights:
        specs = np.flatnonzero(self.parameterisation.owners >= 0).tolist()
        return lambda nodes: ((k, True, posterior[:, self.first_points[k] :][:, nodes]) for k in specs)

    def _pieces(self, most_rows: int, start: int, end: int) -> Iterator[Piece]:
        profile = self.patterns.profile
        most_profiles = max(_WEIGHTS_AT_ONCE // self.width, 16)
        while start < end:
            first = int(profile[start])
            stop = min(start + most_rows, end, int(np.searchsorted(profile, first + most_profiles)))
            yield slice(start, stop), slice(first, int(profile[stop - 1]) + 1), profile[start:stop] - first
            start = stop
