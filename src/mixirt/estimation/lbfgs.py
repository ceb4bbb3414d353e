"""L-BFGS (Nocedal & Wright, 2006, algorithm 7.4), preconditioned by the complete-data information.

The preconditioner makes the first step about as good as an EM step, which SciPy's L-BFGS-B cannot be told.
`benchmarks/own_code.py` measures the gain over it, and docs/performance.md gives it.
"""

import math
import threading

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.estimation.preconditioner import preconditioner
from mixirt.likelihood.marginal import EStep, Integrator

_MEMORY = 100
_LONGEST_STEP = 2.0  # in any one parameter
_SAME_PLACE = 0.05  # a move that is shorter in every parameter calls for no other quadrature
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
        self.x, self.iterations, self._free = x, 0, free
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
        sets = self.likelihood.parameterisation.constraints.sets
        while self.iterations < most:
            if stop and stop.is_set():
                raise Interrupted
            last = self._values[-1] - self._values[max(-2, -len(self._values))]
            is_due = self.iterations % 25 == 0 or (self.iterations in (3, 10) and last > _NEARLY_DONE)
            if is_due and self._preconditioned_at != self.iterations:
                self._inverse = preconditioner(self.likelihood, self.e_step)
                self._preconditioned_at = self.iterations
            direction, largest, promised, plain = _direction(
                self.gradient, self._steps, self._changes, self._remembered, self._inverse, *sets
            )
            recent = self._values[-1] - self._values[max(-_WINDOW, -len(self._values))]
            # On a ridge the predicted gain never quite vanishes: there, no gain for many steps is the sign.
            stalled = len(self._values) >= _WINDOW and recent < max(20 * tolerance, 1e-4) and plain < 1e-2
            if stalled and tolerance < _STRICT and self.value > self._stalled_at + 1e-3:
                # The stored pairs may be at fault, so a stall counts only if it recurs without them.
                self._stalled_at, self._remembered, self._values = self.value, 0, [self.value]
                self._inverse = preconditioner(self.likelihood, self.e_step)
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

    def _accept(self, e_step: EStep) -> None:
        self.e_step, self.x, self.value, self.loglik = e_step, e_step.x, e_step.objective, e_step.loglik
        self.gradient = e_step.gradient if self._free is None else e_step.gradient * self._free

    def _search_line(self, direction: Floats, slope: float, largest: float) -> bool:
        """Take a step that meets the weak Wolfe conditions, or failing that any that gains."""
        longest = _LONGEST_STEP / largest
        length, low, high, best, curvature = min(1.0, longest), 0.0, np.inf, None, 0.0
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
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@compiled
def _precondition(vector: Floats, inverse: Floats, block: Ints, position: Ints) -> Floats:
    blocks, result = np.zeros(inverse.shape[:2]), np.empty(len(vector))
    for k in range(len(vector)):
        blocks[block[k], position[k]] = vector[k]
    for k in range(len(vector)):
        result[k] = _dot(inverse[block[k], position[k]], blocks[block[k]])
    return result


@compiled
def _direction(
    gradient: Floats,
    steps: Floats,
    changes: Floats,
    remembered: int,
    inverse: Floats,
    block: Ints,
    position: Ints,
) -> tuple[Floats, float, float, float]:
    """By the two-loop recursion, with its largest entry, its predicted gain, and the preconditioner's own."""
    memory, oldest = len(steps), max(remembered - len(steps), 0)
    vector, weight, curvature = gradient.copy(), np.empty(memory), np.empty(memory)
    for age in range(remembered - 1, oldest - 1, -1):
        at = age % memory
        curvature[at] = _dot(steps[at], changes[at])
        weight[at] = _dot(steps[at], vector) / curvature[at]
        for k in range(len(vector)):
            vector[k] -= weight[at] * changes[at, k]
    vector = _precondition(vector, inverse, block, position)
    if remembered:
        at = (remembered - 1) % memory
        scale = curvature[at] / _dot(changes[at], _precondition(changes[at], inverse, block, position))
        for k in range(len(vector)):
            vector[k] *= scale
    for age in range(oldest, remembered):
        at = age % memory
        correction = weight[at] - _dot(changes[at], vector) / curvature[at]
        for k in range(len(vector)):
            vector[k] += correction * steps[at, k]
    plain = _dot(gradient, _precondition(gradient, inverse, block, position))
    largest = 0.0
    for entry in vector:
        largest = max(largest, abs(entry))
    return vector, largest, _dot(gradient, vector) / 2, plain / 2
