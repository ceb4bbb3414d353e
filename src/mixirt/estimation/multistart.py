"""The search for a model's highest maximum: nested models first, then many starts, then a finer grid."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mixirt.errors import MixirtError, ModelError
from mixirt.estimation.climber import ROUGH, Climber, Effort
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.solution import SAME_MAXIMUM, Solution, StartOutcome
from mixirt.estimation.start_statistics import StartStatistics
from mixirt.estimation.starting_values import Start, embedded, from_margins, grown
from mixirt.likelihood.estimation_data import EstimationData, Schema
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.model import Model
from mixirt.model.nesting import reductions

_NO_GAIN = 0.5  # in log-likelihood, over a nested model
_NUDGE = 0.1

Tried = list[tuple[str, Lbfgs]]  # each with how its start was made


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

    @cached_property
    def _layouts(self) -> dict[Model, Parameterisation]:
        return {}

    @cached_property
    def statistics(self) -> StartStatistics:
        return StartStatistics(self.patterns)

    def on(self, sample: EstimationData) -> "Search":
        """A fresh search with the same settings."""
        return replace(self, schema=sample.schema, patterns=sample.patterns, solutions={})

    def parameterisation(self, model: Model) -> Parameterisation:
        if model not in self._layouts:
            parameterisation = Parameterisation(model, self.schema)
            parameterisation.check_identifiable()
            self._layouts[model] = parameterisation
        return self._layouts[model]

    def fit(self, model: Model, starts: int | None = None, given: Sequence[Start] = ()) -> Solution:
        """Fit every model nested in `model`, smallest first, and then `model` itself.

        With `starts` the search is that long and no longer, and passes through only one chain of models.
        """
        if model not in self.solutions:
            parameterisation = self.parameterisation(model)
            smaller = reductions(model, parameterisation.items)[: 1 if starts else None]
            if starts == 1:
                smaller = [] if given else [_plainer_trait(model, inner) for inner in smaller]
            parents = [self.fit(parent, starts) for parent in smaller if self.allows(parent)]
            effort = Effort.usual(parameterisation)
            if starts and (given or effort.most_starts > 1):
                effort = Effort.exactly(starts)
            self.solutions[model] = self.maximise(parameterisation, parents, effort, given)
        return self.solutions[model]

    def allows(self, model: Model) -> bool:
        try:
            self.parameterisation(model)
        except ModelError:
            return False
        return True

    def maximise(
        self,
        parameterisation: Parameterisation,
        parents: Sequence[Solution],
        effort: Effort,
        given: Sequence[Start] = (),
        floors: Sequence[Solution] = (),
    ) -> Solution:
        """The best maximum reached from `given` and from the parents.

        Parents and `floors` are nested in the model, so it is not allowed to end below any of them.
        """
        climber = Climber(parameterisation, self.patterns, effort, self.workers)
        starts, numbers = itertools.chain(given, self._starts(parameterisation, parents)), itertools.count(1)
        tried: Tried = []
        while True:
            origins, values = zip(*itertools.islice(starts, effort.per_round), strict=True)
            climbs = climber.round(
                values, lambda: self.on_progress(f"{parameterisation.model.name}, start {next(numbers)}")
            )
            tried += zip(origins, climbs, strict=True)
            best = max((climb for _, climb in tried), key=lambda climb: climb.value)
            recurred = sum(climb.value > best.value - SAME_MAXIMUM for _, climb in tried) > 1
            if recurred or len(tried) >= effort.most_starts or best.value < effort.hopeless_below:
                break
        if not np.isfinite(best.value):
            raise MixirtError(f"No start gave the model ({parameterisation.model.name}) a finite likelihood.")
        solution = climber.confirm(best)
        if nested := [*parents, *floors]:
            solution = _above(max(nested, key=lambda inner: inner.loglik), solution, best, climber, tried)
        outcomes = tuple(
            StartOutcome(origin, climb.loglik, climb.iterations, climb.converged) for origin, climb in tried
        )
        return replace(solution, starts=outcomes, recurred=recurred or effort.most_starts == effort.per_round)

    def _starts(self, parameterisation: Parameterisation, parents: Sequence[Solution]) -> Iterator[Start]:
        if not parents:
            yield "the items' margins", (margins := from_margins(parameterisation, self.statistics))
        rng = np.random.default_rng([self.seed, zlib.crc32(parameterisation.model.name.encode())])
        sources = [
            grown(
                parameterisation,
                parent.parameterisation,
                parent.params,
                self.statistics,
                rng,
                parent.quadrature,
            )
            for parent in parents
        ] or [
            itertools.islice(
                grown(parameterisation, parameterisation, margins, self.statistics, rng), 1, None
            )
        ]
        # The first parent lacks the part with the most maxima, so it gets every second turn.
        turns = [source for other in sources[1:] for source in (sources[0], other)] or sources
        yield from map(next, itertools.cycle(turns))


def _above(inner: Solution, solution: Solution, best: Lbfgs, climber: Climber, tried: Tried) -> Solution:
    """`solution`, unless it is below a nested model's maximum, or stuck at it. New climbs join `tried`."""
    floor = inner.loglik - 1e-4
    if solution.loglik < floor:
        climb = climber.begin(embedded(climber.parameterisation, inner.parameterisation, inner.params))
        tried.append((f"{inner.model.name}, unchanged", climb))
        if (rival := climber.confirm(climb)).loglik > solution.loglik:
            solution, best = rival, climb
    if solution.loglik < inner.loglik + _NO_GAIN:
        # The smaller model's maximum is a stationary point of this one too, and may be a saddle.
        climb = Lbfgs(best.likelihood, best.x + _NUDGE * np.sin(np.arange(len(best.x)) ** 2))
        rival = climber.confirm(climb)
        if climb.value > best.value + ROUGH:
            tried.append(("the best, nudged", climb))
            return rival if rival.loglik > floor else replace(solution, converged=False)
    return solution


def _plainer_trait(model: Model, inner: Model) -> Model:
    """A lone start does better straight from the normal than through a chain of ever richer curves."""
    return inner if inner.trait == model.trait else inner.replace(trait="normal")
