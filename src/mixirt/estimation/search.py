"""The search for a model's highest maximum: nested models first, then many starts, then a finer grid."""

import itertools
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import MixirtError, ModelError
from mixirt.estimation.climb import Climb
from mixirt.estimation.sketch import Sketch
from mixirt.estimation.starts import Start, embedded, from_margins, grown
from mixirt.likelihood.grid import Grid
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.resolution import FINEST_SPACING, choose_grid
from mixirt.likelihood.sample import Sample, Schema
from mixirt.model import Model, Params
from mixirt.model.nesting import reductions
from mixirt.threads import Result, Task, in_threads

GRID_TOLERANCE = 0.02  # between the log-likelihoods on a grid and on a finer one
UNRESOLVED = 0.1  # the same, where no finer grid is allowed
SAME_MAXIMUM = 0.05
_ROUGH, _CLOSE, _EXACT = 1e-2, 1e-4, 1e-7  # what may be left to gain
_NO_GAIN, _NUDGE = 0.5, 0.1
_THREADS_PAY = 2_000_000  # visits × points per pass; below this, threads only queue for the interpreter


@dataclass(frozen=True)
class StartOutcome:
    origin: str
    loglik: float
    iterations: int
    converged: bool  # false too for a short run that was not among the best, and so was not continued


@dataclass(frozen=True)
class Solution:
    """A maximum. `grid` is the one it was found on; `loglik` comes from the finer one that confirmed it."""

    layout: Layout
    x: Floats
    grid: Grid
    loglik: float
    converged: bool
    grid_error: float
    starts: tuple[StartOutcome, ...] = ()
    recurred: bool = True  # the best value came from more than one start, or only one was called for

    @property
    def model(self) -> Model:
        return self.layout.model

    @cached_property
    def params(self) -> Params:
        return self.layout.unpack(self.x)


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
    def usual(cls, layout: Layout) -> "Effort":
        model = layout.model
        if model.classes > 1:
            return cls(
                per_round=6 * model.classes, continued=2 + model.classes, most_starts=30 * model.classes
            )
        if layout.density.size or model.second_factor:
            per_round = max(6, 2 * len(layout.density.typical()))
            return cls(per_round, continued=4, most_starts=4 * per_round)
        if layout.n_special or any(item.family.extras for item in layout.items):
            return cls(per_round=2, continued=2, most_starts=8)
        return cls(per_round=1, continued=1, most_starts=1)

    @classmethod
    def exactly(cls, starts: int) -> "Effort":
        return cls(per_round=starts, continued=max(min(starts, 4), starts // 2), most_starts=starts)


@dataclass
class Search:
    """Fits models to one set of patterns, and remembers each fit for the models that contain it.

    Results depend on the seed and the model, never on the number of workers.
    """

    schema: Schema
    patterns: Patterns
    seed: int = 1
    workers: int | None = None
    on_progress: Callable[[str], None] = lambda text: None
    solutions: dict[Model, Solution] = field(default_factory=dict)
    stop: threading.Event = field(default_factory=threading.Event)

    @cached_property
    def _layouts(self) -> dict[Model, Layout]:
        return {}

    @cached_property
    def sketch(self) -> Sketch:
        return Sketch(self.patterns)

    def on(self, sample: Sample) -> "Search":
        """A fresh search with the same settings."""
        return replace(self, schema=sample.schema, patterns=sample.patterns, solutions={})

    def layout(self, model: Model) -> Layout:
        if model not in self._layouts:
            layout = Layout(model, self.schema)
            layout.check_identifiable()
            self._layouts[model] = layout
        return self._layouts[model]

    def fit(self, model: Model, starts: int | None = None, given: Sequence[Start] = ()) -> Solution:
        """Fit every model nested in `model`, smallest first, and then `model` itself.

        With `starts` the search is that long and no longer, and passes through only one chain of models.
        """
        if model not in self.solutions:
            layout = self.layout(model)
            smaller = reductions(model, layout.items)[: 1 if starts else None]
            if starts == 1:
                smaller = [] if given else [_plainer_trait(model, inner) for inner in smaller]
            parents = [self.fit(parent, starts) for parent in smaller if self.allows(parent)]
            effort = Effort.usual(layout)
            effort = (
                effort
                if starts is None or (effort.most_starts == 1 and not given)
                else Effort.exactly(starts)
            )
            self.solutions[model] = self.climb_from(layout, parents, effort, given)
        return self.solutions[model]

    def allows(self, model: Model) -> bool:
        try:
            self.layout(model)
        except ModelError:
            return False
        return True

    def climb_from(
        self,
        layout: Layout,
        parents: Sequence[Solution],
        effort: Effort,
        given: Sequence[Start] = (),
        floors: Sequence[Solution] = (),
    ) -> Solution:
        """The best maximum reached from `given` and from the parents.

        Parents and `floors` are nested in the model, so it is not allowed to end below any of them.
        """
        starts = itertools.chain(given, self._starts(layout, parents))
        origins: list[str] = []
        climbs: list[Climb] = []
        while True:
            names, values = zip(*itertools.islice(starts, effort.per_round), strict=True)
            origins += names
            climbs += self._round(layout, values, effort, len(climbs))
            best = max(climbs, key=lambda climb: climb.value)
            recurred = sum(climb.value > best.value - SAME_MAXIMUM for climb in climbs) > 1
            if recurred or len(climbs) >= effort.most_starts or best.value < effort.hopeless_below:
                break
        if not np.isfinite(best.value):
            raise MixirtError(f"No start gave the model ({layout.model.name}) a finite likelihood.")
        solution = self._confirm(best, effort)
        for parent in sorted([*parents, *floors], key=lambda inner: -inner.loglik)[:1]:
            if solution.loglik < parent.loglik - 1e-4:
                climb = self._begin(layout, embedded(layout, parent.layout, parent.params))
                rival = self._confirm(climb, effort)
                origins.append(f"{parent.model.name}, unchanged")
                climbs.append(climb)
                if rival.loglik > solution.loglik:
                    solution, best = rival, climb
            if solution.loglik < parent.loglik + _NO_GAIN:
                # The smaller model's maximum is a stationary point of this one too, and may be a saddle.
                climb = Climb(
                    best.likelihood, best.x + _NUDGE * np.sin(np.arange(len(best.x)) ** 2), self.stop
                )
                rival = self._confirm(climb, effort)
                if climb.value > best.value + _ROUGH:
                    origins.append("the best, nudged")
                    climbs.append(climb)
                    is_higher = rival.loglik > parent.loglik - 1e-4
                    solution = rival if is_higher else replace(solution, converged=False)
        outcomes = tuple(
            StartOutcome(origin, climb.expected.loglik, climb.iterations, climb.converged)
            for origin, climb in zip(origins, climbs, strict=True)
        )
        return replace(solution, starts=outcomes, recurred=recurred or effort.most_starts == effort.per_round)

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task], size: int) -> list[Result]:
        """`size` is the number of support points that the work involves."""
        workers = self.workers if self.patterns.tree.leaves.size * size >= _THREADS_PAY else 1
        return in_threads(work, tasks, workers, self.stop.set)

    def _starts(self, layout: Layout, parents: Sequence[Solution]) -> Iterator[Start]:
        if not parents:
            yield "the items' margins", (margins := from_margins(layout, self.sketch))
        rng = np.random.default_rng([self.seed, zlib.crc32(layout.model.name.encode())])
        sources = [
            grown(layout, parent.layout, parent.params, self.sketch, rng, parent.grid) for parent in parents
        ] or [itertools.islice(grown(layout, layout, margins, self.sketch, rng), 1, None)]
        # The first parent lacks the part with the most maxima, so it gets every second turn.
        turns = [source for other in sources[1:] for source in (sources[0], other)] or sources
        yield from map(next, itertools.cycle(turns))

    def _begin(self, layout: Layout, params: Params) -> Climb:
        x = layout.pack(params)
        grid = choose_grid(layout, self.patterns, x)
        return Climb(Likelihood(layout, self.patterns, grid, self.workers), x, self.stop)

    def _round(self, layout: Layout, starts: Sequence[Params], effort: Effort, before: int) -> list[Climb]:
        numbers = itertools.count(before + 1)

        def sprint(params: Params) -> Climb:
            self.on_progress(f"{layout.model.name}, start {next(numbers)}")
            climb = self._begin(layout, params)
            climb.run(_ROUGH, effort.short_run)
            return climb

        def finish(climb: Climb) -> None:
            self._settle(climb, _CLOSE, effort.most_iterations)

        size = 32 * layout.n_classes * (8 if layout.model.second_factor else 1)
        climbs = self.map(sprint, starts, size)
        ranked = sorted(climbs, key=lambda climb: -climb.value)
        for climb in ranked[effort.continued :]:
            climb.converged = False
        self.map(finish, ranked[: effort.continued], size)
        return climbs

    def _settle(self, climb: Climb, tolerance: float, most: int) -> None:
        """Climb on, moving to a finer or wider grid whenever the parameters have outgrown this one."""
        layout = climb.likelihood.layout
        while np.isfinite(climb.value):
            if not climb.likelihood.grid.covers(wanted := climb.wanted_grid):
                climb.move_to(Likelihood(layout, self.patterns, wanted, self.workers))
            elif climb.converged and climb.tolerance <= tolerance:
                return
            before = climb.iterations
            climb.run(tolerance, min(climb.iterations + 60, most))
            if climb.iterations >= most or (climb.iterations < before + 60 and not climb.converged):
                return

    def _confirm(self, climb: Climb, effort: Effort) -> Solution:
        layout = climb.likelihood.layout
        self._settle(climb, _EXACT, effort.most_iterations)
        while True:
            grid, finer = climb.likelihood.grid, climb.likelihood.refined()
            loglik = finer.loglik(climb.x)
            error = abs(loglik - climb.expected.loglik)
            if error < GRID_TOLERANCE or finer.grid.spacing < FINEST_SPACING or len(finer.grid) > 4000:
                # A grid that does not resolve the likelihood gives it ripples, each with a top of its own.
                return Solution(layout, climb.x, grid, loglik, climb.converged and error < UNRESOLVED, error)
            climb.move_to(finer)
            climb.run(_EXACT, max(effort.most_iterations, climb.iterations + 100))


def _plainer_trait(model: Model, inner: Model) -> Model:
    """A lone start does better straight from the normal than through a chain of ever richer curves."""
    return inner if inner.trait == model.trait else inner.replace(trait="normal")
