"""One climb to a maximum: L-BFGS, with the complete-data information as its first guess at the curvature."""

import threading
from functools import cached_property

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.estimation.preconditioner import metric_at
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.marginal import EStep, Likelihood
from mixirt.likelihood.resolution import choose_quadrature

_MEMORY = 100
_LONGEST_STEP = 2.0  # in any one parameter
_SAME_PLACE = 0.05  # a move that is shorter in every parameter calls for no other grid
_STRICT = 1e-5  # a tolerance below this is meant to be final
_WINDOW = 15  # iterations over which a stall is judged


class Interrupted(Exception):
    """Another thread asked for the work to stop."""


class Lbfgs:
    """It can be paused and taken up again, also on another grid, with its memory of the curvature.

    If some parameters are named `free`, only they move. They must be whole blocks of the parameter table.
    """

    def __init__(self, likelihood: Likelihood, x: Floats, free: Bools | None = None) -> None:
        self.x, self.iterations, self._free = x, 0, free
        self._steps, self._changes = np.empty((2, 0, len(x)))  # they grow with use
        self._remembered = 0
        self._judged: tuple[Floats, Quadrature] | None = None
        self.move_to(likelihood)

    def move_to(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.expected, self.value, self.gradient = self._evaluate(self.x)
        self.loglik, self._values, self._stalled_at = self.expected.loglik, [self.value], -np.inf
        self.converged, self.tolerance = False, np.inf

    @cached_property
    def expected(self) -> EStep:
        return self.likelihood.e_step(self.x)

    def __getstate__(self) -> dict[str, object]:
        """`expected` is quicker to make again than to send to another process."""
        return {name: value for name, value in vars(self).items() if name != "expected"}

    @property
    def wanted_grid(self) -> Quadrature:
        if self._judged is None or abs(self._judged[0] - self.x).max() > _SAME_PLACE:
            self._judged = (
                self.x,
                choose_quadrature(self.likelihood.parameterisation, self.likelihood.patterns, self.x),
            )
        return self._judged[1]

    def run(self, tolerance: float, most: int, stop: threading.Event | None = None) -> None:
        """Until less than `tolerance` is left to gain, or `most` iterations in all."""
        self.converged, self.tolerance = False, tolerance
        if not np.isfinite(self.value + self.gradient.sum()):
            self.value = -np.inf
            return
        block, position = self.likelihood.parameterisation.table.blocks
        while self.iterations < most:
            if stop and stop.is_set():
                raise Interrupted
            if self.iterations in (0, 3, 10) or self.iterations % 25 == 0:
                self._metric = metric_at(self.likelihood, self.x, self.expected)
            direction, promised, plain = _direction(
                self.gradient,
                self._steps,
                self._changes,
                self._remembered,
                self._metric,
                block,
                position,
            )
            recent = self._values[-1] - self._values[max(-_WINDOW, -len(self._values))]
            # On a ridge the promise never quite dies: there, no gain for many steps is the sign.
            stalled = len(self._values) >= _WINDOW and recent < max(20 * tolerance, 1e-4) and plain < 1e-2
            last = self._values[-1] - self._values[max(-2, -len(self._values))]
            if stalled and tolerance < _STRICT and self.value > self._stalled_at + 1e-3:
                # It may be the memory that is stuck, so a stall counts only if a fresh start meets it again.
                self._stalled_at, self._remembered, self._values = self.value, 0, [self.value]
                self._metric = metric_at(self.likelihood, self.x, self.expected)
                continue
            if stalled or (max(promised, plain) < tolerance and last < 10 * tolerance):
                self.converged = True
                return
            self.iterations += 1
            if not (promised > 0 and self._search_line(direction)):
                if not self._remembered:
                    self.converged = plain < 1e-3  # rounding hides any gain that is left
                    return
                self._remembered = 0

    def _evaluate(self, x: Floats) -> tuple[EStep, float, Floats]:
        expected = self.likelihood.e_step(x)
        value, gradient = self.likelihood.objective(x, expected)
        return expected, value, gradient if self._free is None else gradient * self._free

    def _search_line(self, direction: Floats) -> bool:
        """Take a step that meets the weak Wolfe conditions, or failing that any that gains."""
        slope = float(direction @ self.gradient)
        longest = _LONGEST_STEP / float(abs(direction).max())
        length, low, high, best = min(1.0, longest), 0.0, np.inf, None
        for _ in range(14):
            x = self.x + length * direction
            expected, value, gradient = self._evaluate(x)
            gain, onward = value - self.value, float(direction @ gradient)
            if gain > 1e-4 * length * slope and np.isfinite(onward):
                best, low = (x, expected, value, gradient), length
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
        step, change = best[0] - self.x, self.gradient - best[3]
        if step @ change > 1e-4 * low * slope:
            self._remember(step, change)
        self.x, self.expected, self.value, self.gradient = best
        self.loglik = self.expected.loglik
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
) -> tuple[Floats, float, float]:
    """The two-loop recursion. Also the gain that it promises, and the gain that the metric alone does."""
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
    return vector, _dot(gradient, vector) / 2, plain / 2
