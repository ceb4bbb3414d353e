"""The marginal likelihood: curves and masses, put through the kernel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.curves import Curves, Tape
from mixirt.likelihood.grid import Grid
from mixirt.likelihood.kernel import Sweep
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.masses import Masses, MassTape
from mixirt.likelihood.sample import Patterns

_MASSES_AT_ONCE = 2**14  # [profile, point] entries, to stay in the cache
_POSTERIORS_AT_ONCE = 2**20  # [pattern, point] entries, to bound memory

# A wild trial step may overflow. It shows as a value that is not finite, and the caller steps back.
_quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class Expectation:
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

    def __init__(self, layout: Layout, patterns: Patterns, grid: Grid) -> None:
        self.layout, self.patterns, self.grid = layout, patterns, grid
        self.curves = Curves(layout, grid.first, grid.second)
        self.masses = Masses(layout, grid, patterns.profiles)
        self._pieces = list(self._cut(len(patterns)))

    def refined(self) -> "Likelihood":
        return Likelihood(self.layout, self.patterns, self.grid.finer())

    @_quietly
    def expect(self, x: Floats) -> Expectation:
        slots, natural, stretch = self.layout.table.expand(x)
        prob, curve_tape = self.curves.forward(slots)
        mass_tape = self.masses.forward(slots)
        sweep, loglik = Sweep(self.patterns.tree, prob, counting=True), 0.0
        for rows, profiles, group in self._pieces:
            mass, weight = (
                self.masses.mass(mass_tape, profiles, self.curves.width),
                self.patterns.weight[rows],
            )
            by_row, people = sweep.run(rows, group, mass, weight)
            self.masses.collect(mass_tape, profiles, mass, people)
            loglik += float(by_row @ weight)
        return Expectation(loglik, slots, natural, stretch, prob, sweep.counts(), curve_tape, mass_tape)

    @_quietly
    def objective(self, x: Floats, expected: Expectation | None = None) -> tuple[float, Floats]:
        """The log-likelihood plus priors and penalties, and its exact gradient."""
        expected = expected or self.expect(x)
        by_slot = np.zeros(len(expected.slots))
        self.curves.backward(expected.slots, expected.curve_tape, expected.counts, by_slot)
        self.masses.backward(expected.slots, expected.mass_tape, by_slot)
        table = self.layout.table
        log_prior, by_natural, by_x = table.log_prior(x, expected.natural)
        return expected.loglik + log_prior, table.contract(by_slot, by_natural, expected.stretch) + by_x

    @_quietly
    def complete_information(self, expected: Expectation) -> list[tuple[Ints, Floats]]:
        """Blocks of the information that the data would carry if everyone's point were known."""
        return [
            *self.curves.information(expected.slots, expected.curve_tape, expected.counts),
            *self.masses.information(expected.slots, expected.mass_tape),
        ]

    def loglik(self, x: Floats) -> float:
        return float(self.pattern_logliks(x) @ self.patterns.weight)

    @_quietly
    def pattern_logliks(self, x: Floats) -> Floats:
        sweep, tape = self._start(x)
        masses = (self.masses.mass(tape, profiles, self.curves.width) for _, profiles, _ in self._pieces)
        pieces = zip(self._pieces, masses, strict=True)
        weight = self.patterns.weight
        return np.concatenate([sweep.run(rows, group, mass, weight)[0] for (rows, _, group), mass in pieces])

    def posteriors(self, x: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """In chunks: the patterns, posterior[pattern, class, node] and posterior[pattern, special class]."""
        sweep, tape = self._start(x)
        width, ordinary = self.curves.width, self.curves.n_ordinary
        for rows, profiles, group in self._cut(max(_POSTERIORS_AT_ONCE // width, 1)):
            posterior = np.empty((len(group), width))
            sweep.run(rows, group, self.masses.mass(tape, profiles, width), self.patterns.weight, posterior)
            by_node = posterior[:, :ordinary].reshape(len(group), self.layout.n_classes, -1)
            yield rows, by_node, posterior[:, ordinary : ordinary + self.layout.n_special]

    def class_posteriors(self, x: Floats) -> Floats:
        """[pattern, class and special class]"""
        return np.vstack(
            [np.hstack([nodes.sum(axis=2), special]) for _, nodes, special in self.posteriors(x)]
        )

    @_quietly
    def _start(self, x: Floats) -> tuple[Sweep, MassTape]:
        slots = self.layout.table.expand(x)[0]
        prob, _ = self.curves.forward(slots)
        return Sweep(self.patterns.tree, prob, counting=False), self.masses.forward(slots)

    def _cut(self, most_rows: int) -> Iterator[tuple[slice, slice, Ints]]:
        """Runs of patterns, with the run of profiles that they use and each pattern's place in it."""
        profile, start = self.patterns.profile, 0
        most_profiles = max(_MASSES_AT_ONCE // self.curves.width, 1)
        while start < len(profile):
            first = int(profile[start])
            stop = min(start + most_rows, int(np.searchsorted(profile, first + most_profiles)))
            yield slice(start, stop), slice(first, int(profile[stop - 1]) + 1), profile[start:stop] - first
            start = stop
