"""Taking one model from its starts to a maximum, on grids that keep up with the parameters."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.solution import Solution
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.resolution import FINEST_SPACING, choose_quadrature
from mixirt.model import Parameters
from mixirt.parallel import Task, parallel_map

GRID_TOLERANCE = 0.02  # between the log-likelihoods on a grid and on a finer one
UNRESOLVED = 0.1  # the same, where no finer grid is allowed
_RIPPLE = 1e-4  # the same, per person
_MOST_NODES = 4000
ROUGH, _CLOSE, _EXACT = 1e-2, 1e-4, 1e-7  # what may be left to gain
_LEG = 60  # iterations between looks at the grid
_THREADS_PAY = 2_000_000  # visits × points per pass; below this, threads only queue for the interpreter


@dataclass(frozen=True)
class Effort:
    """Starts come in rounds. Each gets a short run, and the best of the round are continued."""

    per_round: int
    continued: int
    most_starts: int
    short_run: int = 25  # iterations
    most_iterations: int = 2000
    hopeless_below: float = -np.inf  # a log-likelihood under which further rounds are not worth their time

    @classmethod
    def usual(cls, parameterisation: Parameterisation) -> "Effort":
        model = parameterisation.model
        if model.classes > 1:
            return cls(
                per_round=6 * model.classes, continued=2 + model.classes, most_starts=30 * model.classes
            )
        if parameterisation.density.size or model.second_factor:
            per_round = max(6, 2 * len(parameterisation.density.typical()))
            return cls(per_round, continued=4, most_starts=4 * per_round)
        if parameterisation.n_special or any(item.family.extras for item in parameterisation.items):
            return cls(per_round=2, continued=2, most_starts=8)
        return cls(per_round=1, continued=1, most_starts=1)

    @classmethod
    def exactly(cls, starts: int) -> "Effort":
        return cls(per_round=starts, continued=max(min(starts, 4), starts // 2), most_starts=starts)


@dataclass(frozen=True)
class Climber:
    parameterisation: Parameterisation
    patterns: Patterns
    effort: Effort
    workers: int | None
    stop: threading.Event | None = field(default_factory=threading.Event)

    def begin(self, params: Parameters) -> Lbfgs:
        x = self.parameterisation.pack(params)
        return Lbfgs(self._likelihood(choose_quadrature(self.parameterisation, self.patterns, x)), x)

    def round(self, starts: Sequence[Parameters], on_start: Callable[[], None]) -> list[Lbfgs]:
        """A short run from each start, and the best of them continued."""
        climbs = self._each(Climber._short_run, starts, on_start)
        best = sorted(range(len(climbs)), key=lambda k: -climbs[k].value)[: self.effort.continued]
        continued = self._each(Climber._continued, [climbs[k] for k in best], lambda: None)
        for climb in climbs:
            climb.converged &= climb.tolerance <= _CLOSE
        for k, climb in zip(best, continued, strict=True):
            climbs[k] = climb
        return climbs

    def confirm(self, climb: Lbfgs) -> Solution:
        """Climb to the very top, on finer grids until the next would change nothing."""
        self._settle(climb, _EXACT)
        while True:
            quadrature, finer = climb.likelihood.quadrature, climb.likelihood.refined()
            loglik = finer.loglik(climb.x)
            error = abs(loglik - climb.loglik)
            if (
                error < GRID_TOLERANCE
                or finer.quadrature.spacing < FINEST_SPACING
                or len(finer.quadrature) > _MOST_NODES
            ):
                # A grid that does not resolve the likelihood gives it ripples, each with a top of its own.
                rippled = error >= max(UNRESOLVED, _RIPPLE * self.patterns.weight.sum())
                return Solution(
                    self.parameterisation, climb.x, quadrature, loglik, climb.converged and not rippled, error
                )
            climb.move_to(finer)
            climb.run(_EXACT, max(self.effort.most_iterations, climb.iterations + 100), self.stop)

    def _likelihood(self, quadrature: Quadrature) -> Likelihood:
        return Likelihood(self.parameterisation, self.patterns, quadrature, self.workers)

    def _short_run(self, params: Parameters) -> Lbfgs:
        climb = self.begin(params)
        climb.run(ROUGH, self.effort.short_run, self.stop)
        return climb

    def _continued(self, climb: Lbfgs) -> Lbfgs:
        self._settle(climb, _CLOSE)
        return climb

    def _settle(self, climb: Lbfgs, tolerance: float) -> None:
        """Climb on, moving to a finer or wider grid whenever the parameters have outgrown this one."""
        most = self.effort.most_iterations
        while np.isfinite(climb.value):
            if not climb.likelihood.quadrature.covers(wanted := climb.wanted_grid):
                climb.move_to(self._likelihood(wanted))
            elif climb.converged and climb.tolerance <= tolerance:
                return
            end = climb.iterations + _LEG
            climb.run(tolerance, min(end, most), self.stop)
            if climb.iterations >= most or (climb.iterations < end and not climb.converged):
                return

    def _each(
        self,
        step: Callable[["Climber", Task], Lbfgs],
        tasks: Sequence[Task],
        on_task: Callable[[], None],
    ) -> list[Lbfgs]:
        points = (
            32 * self.parameterisation.n_classes * (8 if self.parameterisation.model.second_factor else 1)
        )
        workers = 1 if self.patterns.tree.leaves.size * points < _THREADS_PAY else self.workers

        def work(task: Task) -> Lbfgs:
            on_task()
            return step(self, task)

        return parallel_map(work, tasks, workers, stop=self.stop)
