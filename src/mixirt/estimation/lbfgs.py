"""L-BFGS (Nocedal & Wright, 2006, algorithm 7.4), preconditioned by the complete-data information.

The preconditioner makes the first step about as good as an EM step, which SciPy's L-BFGS-B cannot be told.
`benchmarks/own_code.py` measures the gain over it, and docs/performance.md gives it.
"""

import math
import threading

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.estimation.preconditioner import dot, preconditioner, times
from mixirt.likelihood.marginal import EStep, Integrator

_MEMORY = 100
_LONGEST_STEP, _LEAST_REACH = 2.0, 0.1  # in any one parameter
_LARGEST_SCALE = 2.0  # of the preconditioner; after a step along a ridge, more would overshoot in all else
_SAME_PLACE = 0.1  # a move that is shorter in every parameter calls for no other quadrature
_NEARLY_DONE = 0.01  # after a smaller gain, an early renewal of the preconditioner does not pay
_STRICT = 1e-5  # a tolerance below this is meant to be final
_WINDOW = 15  # iterations over which a stall is judged


class Interrupted(Exception):
    """Another thread asked for the work to stop."""


class Lbfgs:
    """One run. It can be paused and resumed, also with another integrator, and keeps its curvature pairs.

    If some parameters are named `free`, only they move. They must be whole sets of the preconditioner.
    """

    value: float  # of the objective
    gradient: Floats

    def __init__(self, likelihood: Integrator, x: Floats, free: Bools | None = None) -> None:
        self.x, self.iterations, self._free, self._reach = x, 0, free, _LONGEST_STEP
        self._steps, self._changes = np.empty((2, _MEMORY // 4, len(x)))  # they grow with use
        self._remembered, self._adapted_at, self._preconditioned_at = 0, x, -1
        self.move_to(likelihood)

    def move_to(self, likelihood: Integrator) -> None:
        self.likelihood = likelihood
        self._accept(likelihood.e_step(self.x))
        if not np.isfinite(self.value + self.gradient.sum()):
            self.value = -np.inf
        self._values, self._stalled_at = [self.value], -np.inf
        self.converged, self.tolerance = False, np.inf

    def adapt(self) -> bool:
        """Change the integrator if the parameters have outgrown it, and say whether they had."""
        if abs(self._adapted_at - self.x).max() <= _SAME_PLACE:
            return False
        before, self._adapted_at = self.likelihood, self.x
        if (adapted := before.adapted(self.x)) is not before:
            self.move_to(adapted)
        return adapted is not before

    def run(self, tolerance: float, most: int, stop: threading.Event | None = None) -> None:
        """Until less than `tolerance` is left to gain, or `most` iterations in all."""
        self.converged, self.tolerance = False, tolerance
        if not math.isfinite(self.value):
            return
        # The last steps must see what is left to gain along a ridge.
        largest_scale = math.inf if tolerance < _STRICT else _LARGEST_SCALE
        while self.iterations < most:
            if stop and stop.is_set():
                raise Interrupted
            last = self._gain_over(2)
            is_due = self.iterations % 25 == 0 or (self.iterations in (3, 10) and last > _NEARLY_DONE)
            if is_due and self._preconditioned_at != self.iterations:
                self._precondition()
            direction, largest, promised, plain = _direction(
                self.gradient, self._steps, self._changes, self._remembered, largest_scale, *self._inverse
            )
            # On a ridge the predicted gain never quite vanishes: there, no gain for many steps is the sign.
            stalled = plain < 1e-2 and len(self._values) >= _WINDOW
            stalled = stalled and self._gain_over(_WINDOW) < max(20 * tolerance, 1e-4)
            if stalled and tolerance < _STRICT and self.value > self._stalled_at + 1e-3:
                # The stored pairs may be at fault, so a stall counts only if it recurs without them.
                self._stalled_at, self._remembered, self._values = self.value, 0, [self.value]
                self._precondition()
                continue
            if stalled or (max(promised, plain) < tolerance and last < 10 * tolerance):
                self.converged = True
                return
            self.iterations += 1
            if not (promised > 0 and self._search_line(direction, 2 * promised, largest)):
                if not self._remembered:
                    self.converged = plain < 1e-3  # rounding hides any gain that is left
                    return
                self._remembered = 0

    def _gain_over(self, values: int) -> float:
        return self.value - self._values[-min(values, len(self._values))]

    def _precondition(self) -> None:
        self._inverse, self._preconditioned_at = preconditioner(self.likelihood, self.e_step), self.iterations
        if self._free is not None:
            self._inverse.directions[:, ~self._free] = 0

    def _accept(self, e_step: EStep) -> None:
        self.e_step, self.x, self.value, self.loglik = e_step, e_step.x, e_step.objective, e_step.loglik
        self.gradient = e_step.gradient if self._free is None else e_step.gradient * self._free

    def _search_line(self, direction: Floats, slope: float, largest: float) -> bool:
        """Take a step that meets the weak Wolfe conditions, or failing that any that gains."""
        longest = _LONGEST_STEP / largest
        length, low, high, best, curvature = min(1.0, longest, self._reach / largest), 0.0, np.inf, None, 0.0
        for _ in range(14):
            trial = self.likelihood.e_step(self.x + length * direction)
            gain, onward = trial.objective - self.value, float(direction.dot(trial.gradient))
            if gain > 1e-4 * length * slope and math.isfinite(onward):
                best, low, curvature = trial, length, slope - onward
                if onward < 0.9 * slope or length == longest or high < np.inf:
                    break
                length = min(4 * length, longest)
            elif best:
                break
            else:
                high = length
                vertex = 0.5 * slope * length / (slope * length - gain) if np.isfinite(gain) else 0.0
                length = low + length * min(max(vertex, 0.1), 0.6)
        if best is None:
            return False
        # After a step that had to be cut short, the next begins no more than twice as long.
        self._reach = max(2 * low * largest, self._reach if high == np.inf else _LEAST_REACH)
        x, gradient = self.x, self.gradient
        self._accept(best)
        if curvature > 1e-4 * slope:
            self._remember(self.x - x, gradient - self.gradient)
        self._values.append(self.value)
        return True

    def _remember(self, step: Floats, change: Floats) -> None:
        at = self._remembered % _MEMORY
        if at == len(self._steps):
            room = np.empty((_MEMORY // 4, len(step)))
            self._steps, self._changes = (
                np.concatenate([so_far, room]) for so_far in (self._steps, self._changes)
            )
        self._steps[at], self._changes[at] = step, change
        self._remembered += 1


@compiled
def _direction(
    gradient: Floats, steps: Floats, changes: Floats, remembered: int, largest_scale: float,
    blocks: Floats, block: Ints, position: Ints, directions: Floats,
) -> tuple[Floats, float, float, float]:  # fmt: skip
    """By the two-loop recursion, with its largest entry, its predicted gain, and the preconditioner's own."""
    inverse = blocks, block, position, directions
    memory, oldest = len(steps), max(remembered - len(steps), 0)
    vector, weight, curvature = gradient.copy(), np.empty(memory), np.empty(memory)
    for age in range(remembered - 1, oldest - 1, -1):
        at = age % memory
        curvature[at] = dot(steps[at], changes[at])
        weight[at] = dot(steps[at], vector) / curvature[at]
        for k in range(len(vector)):
            vector[k] -= weight[at] * changes[at, k]
    vector = times(vector, *inverse)
    if remembered:
        at = (remembered - 1) % memory
        scale = min(curvature[at] / dot(changes[at], times(changes[at], *inverse)), largest_scale)
        for k in range(len(vector)):
            vector[k] *= scale
    for age in range(oldest, remembered):
        at = age % memory
        correction = weight[at] - dot(changes[at], vector) / curvature[at]
        for k in range(len(vector)):
            vector[k] += correction * steps[at, k]
    plain = dot(gradient, times(gradient, *inverse))
    largest = 0.0
    for entry in vector:
        largest = max(largest, abs(entry))
    return vector, largest, dot(gradient, vector) / 2, plain / 2
