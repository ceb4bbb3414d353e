"""What one model's starts have reached so far, and which maximum to make the next move from.

A maximum is chosen by its value less 4 · log(1 + its visits), with a little noise. So the search works on the
highest until they are exhausted, and then turns to lower ones, which may lead to a higher one elsewhere.
"""

import numpy as np

from mixirt.arrays import Floats
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.solution import SAME_MAXIMUM, StartOutcome

_OVERHEAD = 5e5  # the fixed cost of a pass, in multiplications
_VISIT_COST, _NOISE = 4.0, 0.5  # in log-likelihood
_DISTINCT, _GAIN, _RIVAL = 0.1, 0.25, 3.0  # differences in log-likelihood


class Maxima:
    """It keeps only the best run, as each holds its own tables."""

    best: Lbfgs

    def __init__(self) -> None:
        self.outcomes: list[StartOutcome] = []
        self.work = 0.0  # in multiplications
        # The number of starts since the best value rose, and since a new maximum came close to it.
        self.since_gain = self.since_rival = 0
        self._values: list[tuple[float, bool]] = []  # [start], with whether it was a move
        self._heights, self._visits = np.empty(0), np.empty(0)  # [maximum]
        self._places: list[Floats] = []

    def add(self, origin: str, run: Lbfgs, is_move: bool = False) -> None:
        record, known = self.best.value if self.outcomes else -np.inf, self.find(run.value)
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

    def find(self, value: float) -> int | None:
        return next(iter(np.flatnonzero(abs(self._heights - value) < _DISTINCT).tolist()), None)

    def is_worth_continuing(self, run: Lbfgs) -> bool:
        """After a short run: unless it is at a known maximum, or at one far below the best."""
        below = self._heights - run.value
        is_known = ((below >= 0) & (below < _DISTINCT)).any()
        return not (is_known or (run.converged and run.value < self.best.value - 2 * _RIVAL))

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
