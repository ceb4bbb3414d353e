"""What one model's starts have reached so far, and which maximum to make the next move from.

A maximum is chosen by its value less 4 · log(1 + its visits), with a little noise. So the search works on the
highest until they are exhausted, and then turns to lower ones, which may lead to a higher one elsewhere.
"""

import numpy as np

from mixirt.arrays import Floats
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.solution import SAME_MAXIMUM, StartOutcome

_OVERHEAD = 5e5  # the fixed cost of a pass, in multiplications
_SAME_SHARE = 0.003
# In log-likelihood:
_VISIT_COST, _NOISE = 4.0, 0.5
_SAME_VALUE, _GAIN = 0.1, 0.25
_RIVAL, _WITHIN_REACH = 3.0, 12.0  # below the best: of a maximum that rivals it, and of a run that yet may


class Maxima:
    """It keeps only the best run, as each holds its own tables."""

    best: Lbfgs

    def __init__(self) -> None:
        self.outcomes: list[StartOutcome] = []
        self.work = 0.0  # in multiplications
        self.since_gain = self.since_rival = 0  # starts since the best value rose, and since a new rival
        self._values: list[tuple[float, bool]] = []  # [start], with whether it was a move
        self._heights, self._visits = np.empty(0), np.empty(0)  # [maximum]
        self._places: list[Floats] = []  # [maximum]: its x
        self._shares: list[Floats] = []  # [maximum]

    def add(self, origin: str, run: Lbfgs, is_move: bool = False) -> None:
        record, known = self.best.value if self.outcomes else -np.inf, self._find(run)
        if run.value > record or not self.outcomes:
            self.best = run
        self.outcomes.append(StartOutcome(origin, run.loglik, run.iterations, run.converged))
        self._values.append((run.value, is_move))
        self.work += run.iterations * (run.likelihood.cost + _OVERHEAD)
        self.since_gain = 0 if run.value > record + _GAIN else self.since_gain + 1
        is_rival = run.converged and known is None and run.value > record - _RIVAL
        self.since_rival = 0 if is_rival else self.since_rival + 1
        if known is not None:
            self._visits[known] += 0.5
        elif np.isfinite(run.value):
            self._heights, self._visits = np.append(self._heights, run.value), np.append(self._visits, 0)
            self._places.append(run.x)
            self._shares.append(_shares(run))

    def worth_continuing(self, ranked: list[Lbfgs], fewest: int) -> list[Lbfgs]:
        """Of some short runs, highest first: those that may end at a new maximum near the best."""
        record, unfinished = self.best.value, [run for run in ranked if not run.converged]
        finished = [run for run in ranked if run.converged and run.value > record - _RIVAL]
        return [
            *(run for run in finished if run.value > record or self._find(run) is None),
            *(run for k, run in enumerate(unfinished) if k < fewest or run.value > record - _WITHIN_REACH),
        ]

    @property
    def rivals(self) -> int:
        """How many maxima lie close to the best."""
        return int((self._heights > self.best.value - _RIVAL).sum()) - 1

    def times_reached(self, with_moves: bool) -> int:
        """How many starts ended at the best value."""
        floor = self.best.value - SAME_MAXIMUM
        return sum(value > floor and (with_moves or not is_move) for value, is_move in self._values)

    def chosen(self, rng: np.random.Generator) -> Floats:
        noise = _NOISE * rng.gumbel(size=len(self._heights))
        which = np.argmax(self._heights - _VISIT_COST * np.log1p(self._visits) + noise)
        self._visits[which] += 1
        return self._places[which]

    def _find(self, run: Lbfgs) -> int | None:
        """Maxima lie too close together to be told apart by their values alone."""
        near = np.flatnonzero(abs(self._heights - run.value) < _SAME_VALUE).tolist()
        shares = _shares(run)
        return next((k for k in near if abs(self._shares[k] - shares).max() < _SAME_SHARE), None)


def _shares(run: Lbfgs) -> Floats:
    """Of the classes, in order of size."""
    counts = run.e_step.spec_counts.sum(axis=0)
    return np.sort(counts / counts.sum())
