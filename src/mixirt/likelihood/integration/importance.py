"""Randomised quasi-Monte Carlo importance sampling, for models with many latent variables.

    P(pattern, spec) ≈ share · Σ over draws n of r[n] · P(answers | z[n]) · f(z[n]) / g(z[n])

g is the normal that expectation propagation fits to that pattern's posterior. The draws have the tails of
Student's t, and r[n] is the normal density over the t's, scaled to sum to 1 (Owen, 2013, chapters 9 and 17).
Repeating the sum with other draws gives its standard error.
"""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain, pairwise, starmap
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from mixirt.arrays import Bools, Floats, slices
from mixirt.likelihood.integration.dense import DenseIntegrator
from mixirt.likelihood.integration.index_tables import Evaluation, IndexTables
from mixirt.likelihood.integration.item_scores import ItemScores, by_parameter
from mixirt.likelihood.integration.resolution import choose_quadrature, style_spacing
from mixirt.likelihood.integration.sampler import MOST_DRAWS, Proposals, Sampler, Wanted
from mixirt.likelihood.marginal import Confirmation, EStep, Integrator, PosteriorPoints, quietly
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Quadrature
from mixirt.parallel import parallel_map

TOLERANCE = 0.1  # the standard error of the log-likelihood that is aimed at
_FINAL_DRAWS = 128  # a pattern, for the last steps to the maximum; the log-likelihood there gets more
_MOST_WORK = 1e9  # table lookups in one evaluation, past which the error is stated rather than reduced
_PROPOSAL_REACH = 0.15  # the change in any parameter after which the proposals are fitted again
_STEP = 5e-3  # of differences of the gradient
_ENTRIES_AT_ONCE = 2**22
_MOST_PARTS = 16
_NEGLIGIBLE = 1e-9  # a draw's posterior weight


class ImportanceIntegrator(Integrator):
    """Its tables are placed for the parameters `x`, and so are its proposals, unless they are given."""

    method = "quasi-Monte Carlo importance sampling"
    iterations_between_checks = 6

    @quietly
    def __init__(
        self,
        parameterisation: Parameterisation,
        patterns: Patterns,
        quadrature: Quadrature,
        workers: int | None,
        x: Floats,
        proposals: Proposals | None = None,
    ) -> None:
        super().__init__(parameterisation, patterns, quadrature, workers)
        slots = parameterisation.constraints.slots(x)
        self._x, self._indexes = x, IndexTables(parameterisation, patterns.profiles, quadrature, slots)
        self._sampler = Sampler(self._indexes, patterns, slots, proposals)
        # Each part adds into a table of its own, which should cost little beside its cases.
        fewest = max(parameterisation.sizes.sum() * len(self._indexes.spec_of_point) // 400, 256)
        count = min(2 * (len(self._sampler.spec) // (2 * fewest)), _MOST_PARTS) or 1
        self._parts = slices(len(self.patterns), -(-len(patterns) // count))
        if not proposals:
            at = self._evaluate(x)
            parallel_map(lambda rows: self._sampler.fit_proposals(at, rows), self._parts, workers)

    def __reduce__(self) -> tuple[object, ...]:
        placed = self._x, self._sampler.proposals
        return type(self), (self.parameterisation, self.patterns, self.quadrature, self.workers, *placed)

    @property
    def cost(self) -> float:
        return 100 * self._sampler.lookups(self.quadrature.draws)

    def on_support_points(self, x: Floats, count: int = 4096) -> DenseIntegrator:
        return DenseIntegrator.standing_in(self, x, count)

    def adapted(self, x: Floats) -> Self:
        if self._suits(x):
            return self
        rule, wanted = self.quadrature, choose_quadrature(self.parameterisation, self.patterns, x)
        return self._by(rule if rule.covers(wanted) else replace(wanted, draws=rule.draws), x)

    def refined(self, x: Floats) -> Self:
        return self._by(self.quadrature.finer(), x)

    def confirmation(self, x: Floats, loglik: float) -> Confirmation:
        draws, lookups = self.quadrature.draws, self._sampler.lookups
        if draws < _FINAL_DRAWS and lookups(4 * draws) < _MOST_WORK / 4:
            return Confirmation(loglik, np.inf, self.refined(x))
        fine, weight, draws = self._by(self.quadrature.finer().finer(), x), self.patterns.weight, 2 * draws
        while True:
            one, other = (fine._logliks(x, draws, salt) for salt in (1, 2))
            error = float(np.sqrt(((weight * (one - other)) ** 2).sum()) / 2)
            if not error > TOLERANCE or draws >= MOST_DRAWS or lookups(2 * draws) > _MOST_WORK:
                return Confirmation(float(weight @ (np.logaddexp(one, other) - np.log(2))), error, None)
            draws *= 4 if error > 1.7 * TOLERANCE and lookups(4 * draws) <= _MOST_WORK else 2

    @quietly
    def e_step(self, x: Floats) -> EStep:
        slots, natural, derivative = self.parameterisation.constraints.expand(x)
        indexes, sampler, weight = self._indexes, self._sampler, self.patterns.weight
        at, by_slot = indexes.evaluate(slots), np.zeros(len(slots))

        def of_part(rows: slice) -> tuple[Floats, Floats, Floats, Floats, Floats]:
            sums = sampler.integrate(at, rows, Wanted.GRADIENT, self.quadrature.draws)
            own = sampler.cases_of(rows)
            moments = [sampler.moments(sums, own, c).sum(axis=0) for c in range(len(at.coefficients))]
            return sums.loglik, sums.posterior, np.array(moments), sums.counts, sums.by_height

        parts = parallel_map(of_part, self._parts, self.workers)
        logliks, posteriors, *summed = zip(*parts, strict=True)
        moments, counts, by_height = (reduce(operator.iadd, own) for own in summed)
        indexes.items.backward(slots, at.items, counts, by_slot)
        for c, own in enumerate(moments):
            for which, values in indexes.gradients(at, c, own[None]):
                np.add.at(by_slot, which, values[0])
        by_slot[indexes.density.slots] += (at.height_derivative @ by_height[0, ..., None])[..., 0]
        spec_counts = np.zeros(at.share.shape)
        np.add.at(
            spec_counts, (sampler.profile, sampler.spec), np.hstack(posteriors) * weight[sampler.pattern]
        )
        self.membership.backward(at.outcome_prob, spec_counts, by_slot)
        loglik = float(np.concatenate(logliks) @ weight)
        # Interpolation overshoots where the style is far stronger than the tables were made for.
        for axis in self.quadrature.axes[1:]:
            if axis.spacing > 2 * style_spacing(self.parameterisation.unpack(x)):
                loglik = np.nan
        objective, gradient = self._completed(x, natural, derivative, loglik, by_slot)
        return EStep(x, loglik, objective, gradient, spec_counts, counts, at.items, indexes.spec_of_point)

    def pattern_logliks(self, x: Floats) -> Floats:
        return self._logliks(x, self.quadrature.draws, 0)

    @quietly
    def pattern_scores(self, x: Floats) -> Floats:
        at = self._evaluate(x)
        items = ItemScores(self.parameterisation, self._indexes.items, x, at.items)
        per_pattern = (self._indexes.theta[0].size + at.tables.height.size) * len(self.parameterisation.specs)
        runs = slices(len(self.patterns), 4 * _ENTRIES_AT_ONCE // per_pattern)
        return np.vstack([self._scores(at, items, rows) for rows in runs])

    def _scores(self, at: Evaluation, items: ItemScores, rows: slice) -> Floats:
        indexes, sampler, owners = self._indexes, self._sampler, self.parameterisation.owners
        sums, own = sampler.integrate(at, rows, Wanted.SCORES, self.quadrature.draws), sampler.cases_of(rows)
        spec, every = sampler.spec[own], np.ones(len(sums.posterior), bool)

        def by_pattern(values: Floats, cases: Bools) -> Floats:
            """From values for some of the cases to their sums[pattern, ...]."""
            result = np.zeros((rows.stop - rows.start, *values.shape[1:]))
            np.add.at(result, sampler.pattern[own][cases] - rows.start, values)
            return result

        def weights(nodes: slice) -> Iterator[tuple[int, Bools, Floats]]:
            for k in np.flatnonzero(owners >= 0).tolist():
                marginals = by_pattern(sums.marginals[spec == k, :, nodes], spec == k)
                yield from (
                    (k, indexes.index_of_item == g, marginals[:, g]) for g in range(marginals.shape[1])
                )

        by_spec = by_pattern(sums.posterior[:, None] * np.eye(len(owners))[spec], every)
        parts = [self.membership.scores(at.outcome_prob, self.patterns.profile[rows], by_spec)]
        for c in range(len(at.coefficients)):
            parts += indexes.gradients(at, c, by_pattern(sampler.moments(sums, own, c), owners[spec] == c))
        if indexes.density.slots.size:
            by_shape = np.einsum("skl,psl->psk", at.height_derivative, sums.by_height, optimize=True)
            parts.append((indexes.density.slots, by_pattern(by_shape, every)))
        others = chain(parts, self._answer_scores(at.slots, rows, by_spec))
        return items.sums(sampler.codes[rows], weights)[0] + by_parameter(items.jacobian, others)

    def observed_information(self, x: Floats) -> Floats:
        """Its sampling error falls with the number of people, so small data get more draws than large."""
        constraints, lookups = self.parameterisation.constraints, self._sampler.lookups
        moves_points = constraints.filling(self._indexes.slope_slots)
        passes = 30 + 2 * (moves_points | [p.item is None for p in constraints.parameters]).sum()
        draws = next((n for n in (128, 64) if lookups(n) < _MOST_WORK / 50), 32)
        draws = min(draws, self.quadrature.draws)
        if draws == _FINAL_DRAWS and passes * lookups(4 * draws) < _MOST_WORK / 2:
            draws *= 4
        own = self._by(replace(self.quadrature, draws=draws), x)
        return own._by_louis(x, own._indexes.items, own._missing_information, moves_points)

    def hessian_along(self, x: Floats, directions: Floats, workers: int | None = 1) -> Floats:
        """By central differences. The gradient jumps whenever a draw passes a node of the tables.

        A short step would miss those jumps, or magnify a single one. This one averages over many.
        """
        up, down = ([self.e_step(at).gradient for at in x + step * directions] for step in (_STEP, -_STEP))
        hessian: Floats = np.subtract(up, down) / (2 * _STEP)
        return hessian

    def _missing_information(self, x: Floats) -> Floats:
        """The posterior covariance of the items' scores, summed over people."""
        at, sampler = self._evaluate(x), self._sampler
        items = ItemScores(self.parameterisation, self._indexes.items, x, at.items)
        entries = len(x) * sampler.draws(self.quadrature.draws) * np.diff(sampler.first)  # [pattern]

        @quietly
        def of_part(part: slice) -> Floats:
            squares = [np.zeros([to_x.shape[0]] * 2) for to_x in items.to_x]
            missing = np.zeros((len(x), len(x)))
            run = entries[part].cumsum() // (_ENTRIES_AT_ONCE // 4)
            edges = part.start + np.flatnonzero(np.diff(run, prepend=-1, append=-1))
            for rows in starmap(slice, pairwise(edges.tolist())):
                means = np.zeros((rows.stop - rows.start, len(x)))
                for c, (scores, summing) in enumerate(self._weighted_scores(at, items, rows)):
                    squares[c] += scores.T @ scores
                    means += summing @ scores @ items.to_x[c]
                missing -= means.T @ means
            for own, to_x in zip(squares, items.to_x, strict=True):
                missing += to_x.T @ (own @ to_x)
            return missing

        total: Floats = np.sum(parallel_map(of_part, self._parts, self.workers), axis=0)
        return total

    def _weighted_scores(
        self, at: Evaluation, items: ItemScores, rows: slice
    ) -> Iterator[tuple[Floats, csr_array]]:
        """By class: scores[draw, column] times the root of their weight, and a matrix for their means."""
        sampler, weight = self._sampler, self.patterns.weight[rows]
        cases = sampler.cases(at, rows)
        sums = sampler.integrate(at, rows, Wanted.OWN_DRAWS, self.quadrature.draws)
        pattern = sampler.pattern[sampler.cases_of(rows)] - rows.start  # [case]
        case = np.arange(len(pattern)).repeat(sampler.draws(self.quadrature.draws, rows)[pattern])  # [draw]
        owner = np.where(sums.share > _NEGLIGIBLE, self.parameterisation.owners[cases.spec][case], -1)
        for c, rise in enumerate(at.tables.rise):
            own, share = case[owner == c], sums.share[owner == c]
            position = cases.base[own] + sums.z[owner == c] @ rise.T
            scores = items.at_draws(c, cases.codes[pattern], cases.spec, own, position, at.tables)
            summing = csr_array(
                (np.sqrt(share), (pattern[own], np.arange(len(own)))), (len(weight), len(own))
            )
            yield scores * np.sqrt(share * weight[pattern[own]])[:, None], summing

    def posterior_points(self, x: Floats) -> Iterator[PosteriorPoints]:
        at, sampler, draws = self._evaluate(x), self._sampler, self.quadrature.draws
        size, most_cases = sampler.size, int(np.diff(sampler.first).max())
        for rows in slices(len(self.patterns), _ENTRIES_AT_ONCE // (draws * most_cases * size)):
            sums, own = sampler.integrate(at, rows, Wanted.EVEN_DRAWS, draws), sampler.cases_of(rows)
            pattern, owner, count = sampler.pattern[own], sampler.owner[own], rows.stop - rows.start
            coefficients = (at.coefficients[owner] * (owner >= 0)[:, None, None]).swapaxes(1, 2)
            mean = sampler.regressors(own)[:, None] @ coefficients[:, :-size]
            place = pattern - rows.start, np.arange(own.start, own.stop) - sampler.first[pattern]
            shape = count, most_cases, draws
            weight, spec, theta = np.zeros(shape), np.zeros(shape, np.int64), np.zeros((*shape, size))
            weight[place], spec[place] = sums.share.reshape(-1, draws), sampler.spec[own, None]
            theta[place] = mean + sums.z.reshape(-1, draws, size) @ coefficients[:, -size:]
            yield PosteriorPoints(
                rows, weight.reshape(count, -1), spec.reshape(count, -1), theta.reshape(count, -1, size)
            )

    @quietly
    def _evaluate(self, x: Floats) -> Evaluation:
        return self._indexes.evaluate(self.parameterisation.constraints.slots(x))

    @quietly
    def _logliks(self, x: Floats, draws: int, salt: int) -> Floats:
        at = self._evaluate(x)

        def of_part(rows: slice) -> Floats:
            return self._sampler.integrate(at, rows, Wanted.LOGLIK, draws, salt).loglik

        return np.concatenate(parallel_map(of_part, self._parts, self.workers))

    def _by(self, quadrature: Quadrature, x: Floats) -> Self:
        x, proposals = (self._x, self._sampler.proposals) if self._suits(x) else (x, None)
        return type(self)(self.parameterisation, self.patterns, quadrature, self.workers, x, proposals)

    def _suits(self, x: Floats) -> bool:
        """Whether the proposals still do. Far out, a parameter matters less."""
        return bool(np.abs(np.tanh(x / 4) - np.tanh(self._x / 4)).max() < _PROPOSAL_REACH / 4)
