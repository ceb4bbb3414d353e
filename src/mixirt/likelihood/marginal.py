"""The marginal likelihood: curves and masses, put through the kernel."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.e_step import EStepKernel
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.item_probabilities import ItemProbabilities, Tape
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.prior_weights import MassTape, PriorWeights
from mixirt.parallel import parallel_map

_MASSES_AT_ONCE = 2**14  # [profile, point] entries, to stay in the cache
_POSTERIORS_AT_ONCE = 2**20  # [pattern, point] entries, to bound memory
_PATTERNS_A_PART = 20_000  # a pass is cut into parts by the data alone, so threads change no digit
_MOST_PARTS = 16

Piece = tuple[slice, slice, Ints]  # a run of patterns, their run of profiles, and each pattern's place in it

# A wild trial step may overflow. It shows as a value that is not finite, and the caller steps back.
_quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class EStep:
    """What one pass over the data leaves behind."""

    loglik: float
    slots: Floats
    natural: Floats
    stretch: Floats
    prob: Floats  # [cell, point]
    counts: Floats  # [cell, point]: the expected number of answers
    curve_tape: Tape
    mass_tape: MassTape

    @property
    def people(self) -> Floats:
        """The expected number in each class, then in the zero and ceiling classes."""
        people: Floats = self.mass_tape.people.sum(axis=0)
        return people


class Likelihood:
    """Safe to call from several threads at once."""

    def __init__(
        self,
        parameterisation: Parameterisation,
        patterns: Patterns,
        quadrature: Quadrature,
        workers: int | None = 1,
    ) -> None:
        self.parameterisation, self.patterns, self.quadrature, self.workers = (
            parameterisation,
            patterns,
            quadrature,
            workers,
        )
        self.curves = ItemProbabilities(parameterisation, quadrature.first, quadrature.second)
        self.masses = PriorWeights(parameterisation, quadrature, patterns.profiles)
        count = min(2 * (len(patterns) // (2 * _PATTERNS_A_PART)), _MOST_PARTS) or 1
        edges = [len(patterns) * part // count for part in range(count + 1)]
        self._parts = [list(self._cut(len(patterns), *ends)) for ends in pairwise(edges)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihood, (self.parameterisation, self.patterns, self.quadrature, self.workers)

    def refined(self) -> "Likelihood":
        return Likelihood(self.parameterisation, self.patterns, self.quadrature.finer(), self.workers)

    @_quietly
    def e_step(self, x: Floats) -> EStep:
        slots, natural, stretch = self.parameterisation.table.expand(x)
        prob, curve_tape = self.curves.forward(slots)
        tape = self.masses.forward(slots)
        if len(self._parts) == 1:
            loglik, counts, _ = self._count(prob, tape, self._parts[0])
            return EStep(loglik, slots, natural, stretch, prob, counts, curve_tape, tape)
        sums = parallel_map(lambda part: self._count(prob, tape.blank(), part), self._parts, self.workers)
        logliks, all_counts, tapes = zip(*sums, strict=True)
        tape.absorb(tapes)
        counts = np.sum(all_counts, axis=0)
        return EStep(sum(logliks), slots, natural, stretch, prob, counts, curve_tape, tape)

    def _count(self, prob: Floats, tape: MassTape, part: list[Piece]) -> tuple[float, Floats, MassTape]:
        sweep, loglik = EStepKernel(self.patterns.tree, prob, counting=True), 0.0
        for rows, profiles, group in part:
            mass, weight = self.masses.mass(tape, profiles, prob.shape[1]), self.patterns.weight[rows]
            by_row, people = sweep.run(rows, group, mass, weight)
            self.masses.collect(tape, profiles, mass, people)
            loglik += float(np.vdot(by_row, weight))
        return loglik, sweep.counts(), tape

    @_quietly
    def objective(self, x: Floats, expected: EStep | None = None) -> tuple[float, Floats]:
        """The log-likelihood plus priors and penalties, and its exact gradient."""
        expected = expected or self.e_step(x)
        by_slot = np.zeros(len(expected.slots))
        self.curves.backward(expected.slots, expected.curve_tape, expected.counts, by_slot)
        self.masses.backward(expected.slots, expected.mass_tape, by_slot)
        table = self.parameterisation.table
        log_prior, by_natural, by_x = table.log_prior(x, expected.natural)
        return expected.loglik + log_prior, table.contract(by_slot, by_natural, expected.stretch) + by_x

    @_quietly
    def complete_information(self, expected: EStep) -> list[tuple[Ints, Floats]]:
        """Blocks of the information that the data would carry if everyone's point were known."""
        return [
            *self.curves.information(expected.slots, expected.curve_tape, expected.counts),
            *self.masses.information(expected.slots, expected.mass_tape),
        ]

    def loglik(self, x: Floats) -> float:
        return float(self.pattern_logliks(x) @ self.patterns.weight)

    @_quietly
    def pattern_logliks(self, x: Floats) -> Floats:
        (prob, tape), weight = self._forward(x), self.patterns.weight

        def of_part(part: list[Piece]) -> list[Floats]:
            sweep = EStepKernel(self.patterns.tree, prob, counting=False)
            return [
                sweep.run(rows, group, self.masses.mass(tape, profiles, prob.shape[1]), weight)[0]
                for rows, profiles, group in part
            ]

        return np.concatenate([*chain(*parallel_map(of_part, self._parts, self.workers))])

    def posteriors(self, x: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """In chunks: the patterns, posterior[pattern, class, node] and posterior[pattern, special class]."""
        prob, tape = self._forward(x)
        sweep = EStepKernel(self.patterns.tree, prob, counting=False)
        width, ordinary = self.curves.width, self.curves.n_ordinary
        for rows, profiles, group in self._cut(max(_POSTERIORS_AT_ONCE // width, 1), 0, len(self.patterns)):
            posterior = np.empty((len(group), width))
            sweep.run(rows, group, self.masses.mass(tape, profiles, width), self.patterns.weight, posterior)
            by_node = posterior[:, :ordinary].reshape(len(group), self.parameterisation.n_classes, -1)
            yield rows, by_node, posterior[:, ordinary : ordinary + self.parameterisation.n_special]

    def class_posteriors(self, x: Floats) -> Floats:
        """[pattern, class and special class]"""
        return np.vstack(
            [np.hstack([nodes.sum(axis=2), special]) for _, nodes, special in self.posteriors(x)]
        )

    @_quietly
    def _forward(self, x: Floats) -> tuple[Floats, MassTape]:
        slots = self.parameterisation.table.slots(x)
        return self.curves.forward(slots)[0], self.masses.forward(slots)

    def _cut(self, most_rows: int, start: int, end: int) -> Iterator[Piece]:
        profile = self.patterns.profile
        most_profiles = max(_MASSES_AT_ONCE // self.curves.width, 1)
        while start < end:
            first = int(profile[start])
            stop = min(start + most_rows, end, int(np.searchsorted(profile, first + most_profiles)))
            yield slice(start, stop), slice(first, int(profile[stop - 1]) + 1), profile[start:stop] - first
            start = stop
