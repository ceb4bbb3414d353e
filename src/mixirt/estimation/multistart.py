"""The search for a model's highest maximum: nested models first, then many starts, then finer quadrature.

Starts come in rounds. Each gets a short run of L-BFGS, and the best of the round are continued (Biernacki,
Celeux & Govaert, 2003). With latent classes, later rounds also make moves from the maxima found so far.
"""

import itertools
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mixirt.errors import MixirtError, ModelError
from mixirt.estimation.effort import Effort
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.maxima import Maxima
from mixirt.estimation.moves import move, resampled, soften
from mixirt.estimation.solution import ExpectedCounts, Solution
from mixirt.estimation.starting_values import Start, embedded, from_margins, grown
from mixirt.likelihood.estimation_data import EstimationData, Schema
from mixirt.likelihood.integration import choose_quadrature, integrator
from mixirt.likelihood.integration.resolution import is_sampled
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.start_statistics import StartStatistics
from mixirt.model import Model, Parameters
from mixirt.model.nesting import reductions
from mixirt.parallel import Result, Task, parallel_map

UNRESOLVED = 0.1  # a quadrature error that is reported, in all
_UNRESOLVED_EACH = 1e-4  # one that rules out convergence, per person
_ROUGH, _CLOSE, _EXACT = 1e-2, 1e-4, 1e-7  # what may be left to gain
_SAMPLED = 0.05  # the same, for a rough fit by importance sampling
_ROUGH_ERROR = 5.0  # of the coarse rule by which a rough fit finds its maximum
_MOST_IDLE_DRAWS = 3  # sets in a row that show no gain
_NO_GAIN, _CLEAR_GAIN = 0.5, 3.0  # in log-likelihood, over a nested model
_NUDGE = 0.1
_RESAMPLED = 0.45  # the share of moves
_THREADS_PAY = 2_000_000  # multiplications in a pass; below this, threads only queue for the interpreter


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
    def _parameterisations(self) -> dict[Model, Parameterisation]:
        return {}

    @cached_property
    def _parents(self) -> dict[Model, Solution]:
        return {}

    @cached_property
    def statistics(self) -> StartStatistics:
        return StartStatistics(self.patterns)

    def on(self, sample: EstimationData) -> "Search":
        """A fresh search with the same settings."""
        return replace(self, schema=sample.schema, patterns=sample.patterns, solutions={})

    def parameterisation(self, model: Model) -> Parameterisation:
        """It refuses a model that is not identified, or that is past a limit."""
        if model not in self._parameterisations:
            parameterisation = Parameterisation(model, self.schema)
            is_sampled(parameterisation, self.patterns)
            parameterisation.check_identifiable()
            self._parameterisations[model] = parameterisation
        return self._parameterisations[model]

    def allows(self, model: Model) -> bool:
        try:
            self.parameterisation(model)
        except ModelError:
            return False
        return True

    def fit(self, model: Model, starts: int | None = None, given: Sequence[Start] = ()) -> Solution:
        """Fit the models nested in `model`, smallest first, and then `model` itself.

        With `starts` the search is that long and no longer, and passes through only one chain of models.
        """
        if model not in self.solutions:
            self.solutions[model] = self._fit(model, starts, given)
        return self.solutions[model]

    def _fit(
        self, model: Model, starts: int | None, given: Sequence[Start] = (), is_parent: bool = False
    ) -> Solution:
        parameterisation = self.parameterisation(model)
        is_costly = len(parameterisation.latent.names) > 2
        smaller = reductions(model, parameterisation.items)[: 1 if starts or is_costly else None]
        if starts == 1:
            smaller = [] if given else [_plainer_trait(model, inner) for inner in smaller]
        parents = [self._parent(inner, starts) for inner in smaller if self.allows(inner)]
        effort = Effort.exactly(starts) if starts else Effort.usual(parameterisation, self.statistics)
        if is_parent and effort.patience:
            effort = replace(effort, most_starts=2 * effort.per_round)
        elif is_parent and model.classes == 1:
            effort = replace(effort, confirms=False)
        return self.maximise(parameterisation, parents, effort, given)

    def _parent(self, model: Model, starts: int | None) -> Solution:
        """A model that only seeds a larger one needs less work.

        A mixture gets a shorter search, unless it has had a full one. One trait that needs only one start is
        left unconfirmed.
        """
        parameterisation = self.parameterisation(model)
        needs_one_start = Effort.usual(parameterisation, self.statistics).most_starts == 1
        starts = None if needs_one_start else starts
        is_plainest = needs_one_start and len(parameterisation.latent.names) == 1
        if not is_plainest and (model.classes == 1 or model in self.solutions):
            return self.fit(model, starts)
        if model not in self._parents:
            self._parents[model] = self._fit(model, starts, is_parent=True)
        return self._parents[model]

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
        name, numbers = parameterisation.model.name, itertools.count(1)
        runs = _Runs(parameterisation, self.patterns, effort, self.workers)
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        fresh = itertools.chain(given, self._starts(parameterisation, parents, rng))
        found = Maxima()

        def moved() -> Start:
            own, best = map(parameterisation.unpack, (found.chosen(rng), found.best.x))
            if rng.random() < _RESAMPLED:
                return resampled(parameterisation, own, self.patterns, rng)
            return move(parameterisation, own, best, self.statistics, rng)

        while not (found.outcomes and effort.is_enough(found)):
            has_moves = effort.patience and found.outcomes and np.isfinite(found.best.value)
            # Independent starts seldom help once there have been many.
            one_in = (3 if len(found.outcomes) < 200 else 6) if has_moves else 1
            count = effort.per_round // one_in
            batch = [*itertools.islice(fresh, count), *(moved() for _ in range(effort.per_round - count))]
            origins, values = zip(*batch, strict=True)
            done = runs.round(values, found, lambda: self.on_progress(f"{name}, start {next(numbers)}"))
            for number, (origin, run) in enumerate(zip(origins, done, strict=True)):
                found.add(origin, run, is_move=number >= count)
        if not np.isfinite(found.best.value):
            raise MixirtError(f"No start gave the model ({name}) a finite likelihood.")
        recurred = found.times_reached(with_moves=True) > 1 or effort.most_starts == effort.per_round
        found.best = runs.upright(found.best)
        solution = runs.confirm(found.best)
        nested = [
            # Only a close comparison needs the confirmed value.
            self.fit(p.model) if not p.is_confirmed and p.loglik > solution.loglik - _CLEAR_GAIN else p
            for p in (*parents, *floors)
        ]
        if nested:
            solution = runs.above(max(nested, key=lambda inner: inner.loglik), solution, found)
        return replace(solution, starts=tuple(found.outcomes), recurred=recurred)

    def _starts(
        self, parameterisation: Parameterisation, parents: Sequence[Solution], rng: np.random.Generator
    ) -> Iterator[Start]:
        sources = [
            grown(parameterisation, p.parameterisation, p.params, self.statistics, rng) for p in parents
        ]
        if not parents:
            margins = from_margins(parameterisation, self.statistics)
            around = grown(parameterisation, parameterisation, margins, self.statistics, rng)
            is_plain = not (parameterisation.specials or parameterisation.latent.specific)
            yield "the items' margins", margins if is_plain else next(around)[1]
            for later in (1, 2) if is_plain and parameterisation.latent.is_exploratory else ():
                yield "a later principal component", from_margins(parameterisation, self.statistics, later)
            sources = [itertools.islice(around, int(is_plain), None)]
        if parents and parents[0].model.classes < parameterisation.model.classes:
            # Starts near a parent with as many classes nearly all end alike, so each such gives one.
            yield from map(next, sources)
            del sources[1:]
        # The first parent lacks the part with the most maxima, so it gets every second turn.
        turns = [source for other in sources[1:] for source in (sources[0], other)] or sources
        yield from map(next, itertools.cycle(turns))


@dataclass(frozen=True)
class _Runs:
    """Takes one model from its starts to a maximum, with an integrator that keeps up with the parameters."""

    parameterisation: Parameterisation
    patterns: Patterns
    effort: Effort
    workers: int | None
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def _is_rough(self) -> bool:
        return self.effort.is_rough and len(self.parameterisation.latent.names) > 1

    def begin(self, params: Parameters) -> Lbfgs:
        """Extreme values from another model's fit can make an answer impossible. They are then drawn in."""
        if np.isfinite((run := self._at(params)).value):
            return run
        soften(params := params.copy(), steepest=4)
        return self._at(params)

    def _at(self, params: Parameters) -> Lbfgs:
        x = self.parameterisation.pack(params)
        rule = choose_quadrature(self.parameterisation, self.patterns, x)
        rule = rule.coarser() if self._is_rough else rule
        return Lbfgs(integrator(self.parameterisation, self.patterns, x, rule, self.workers), x)

    def round(self, starts: Sequence[Parameters], found: Maxima, on_start: Callable[[], None]) -> list[Lbfgs]:
        """A short run from each start, and the best continued. A long search skips the maxima it knows."""
        first = self.begin(starts[0])

        def short_run(number: int) -> Lbfgs:
            on_start()
            run = self.begin(starts[number]) if number else first
            self._settle(run, _ROUGH, self.effort.short_run)
            return run

        runs = self._each(short_run, range(len(starts)), first)
        ranked = sorted(runs, key=lambda run: -run.value)
        is_long, count = self.effort.patience and found.outcomes, self.effort.continued
        chosen = found.worth_continuing(ranked, count // 2) if is_long else ranked[:count]
        tolerance = _CLOSE if self.effort.confirms and not self._is_rough else _ROUGH
        self._each(lambda run: self._settle(run, tolerance, self.effort.most_iterations), chosen, first)
        for run in runs:
            run.converged &= run in chosen
        return runs

    def upright(self, run: Lbfgs) -> Lbfgs:
        """A long step can land on a factor's mirror image, which fits as well. It is then turned back."""
        parameterisation = self.parameterisation
        by_class = run.e_step.spec_counts.sum(axis=0) @ parameterisation.to_owner
        slots = parameterisation.slots["slope"][by_class.argmax(), :, : parameterisation.n_factors]
        slopes = parameterisation.constraints.slots(run.x)[slots]  # [item, factor], in the largest class
        is_mirrored = np.maximum(slopes.sum(axis=0), np.sign(slopes).sum(axis=0)) < 0
        if parameterisation.latent.is_exploratory or not is_mirrored.any():
            return run
        params = parameterisation.unpack(run.x)
        turned = self.begin(parameterisation.latent.transformed(params, np.diag(1.0 - 2 * is_mirrored)))
        self._settle(turned, run.tolerance, self.effort.most_iterations)
        return turned if turned.value > run.value - _NO_GAIN else run

    def confirm(self, run: Lbfgs) -> Solution:
        """Go on to the very maximum, by finer rules until the next would change nothing."""
        if not self.effort.confirms:
            return self._solution(run, run.loglik, run.converged, np.inf)
        if self._is_rough:
            self._settle(run, _ROUGH, self.effort.most_iterations)
            finer = run.likelihood.refined(run.x)
            loglik, converged = finer.loglik(run.x), run.converged
            if run.likelihood.quadrature.draws:
                return self._solution(run, loglik, converged, abs(loglik - run.loglik))
            if abs(loglik - run.loglik) < _ROUGH_ERROR:
                return replace(self._solution(run, loglik, converged, 0.0), quadrature=finer.quadrature)
            run.move_to(finer)
            self._settle(run, _ROUGH, self.effort.most_iterations + 100)
            return self._solution(run, run.loglik, run.converged, 0.0)
        tolerance = 1e-3 if run.likelihood.quadrature.draws else _EXACT  # sampling error is far larger
        self._settle(run, tolerance, self.effort.most_iterations)
        while (found := run.likelihood.confirmation(run.x, run.loglik)).finer:
            run.move_to(found.finer)
            run.run(tolerance, max(self.effort.most_iterations, run.iterations + 100), self.stop)
        # Nodes that do not resolve the likelihood give it spurious local maxima.
        is_resolved = found.error < max(UNRESOLVED, _UNRESOLVED_EACH * self.patterns.weight.sum())
        converged = bool(run.converged and (is_resolved or run.likelihood.quadrature.draws))
        return self._solution(run, found.loglik, converged, found.error, ExpectedCounts.of(run.e_step))

    def _solution(
        self, run: Lbfgs, loglik: float, converged: bool, error: float, counts: ExpectedCounts | None = None
    ) -> Solution:
        x, rule = self.parameterisation.with_positive_specific_factors(run.x), run.likelihood.quadrature
        return Solution(self.parameterisation, x, rule, loglik, bool(converged), error, counts=counts)

    def above(self, inner: Solution, solution: Solution, found: Maxima) -> Solution:
        """`solution`, unless it is below a nested model's maximum, or stuck at it."""
        best = found.best
        sampled = [s.quadrature_error for s in (inner, solution) if s.quadrature.draws]
        floor = inner.loglik - (_NO_GAIN if self._is_rough else 1e-4) - 3 * sum(sampled)
        if solution.loglik < floor:
            run = self.begin(embedded(self.parameterisation, inner.parameterisation, inner.params))
            if (rival := self.confirm(run)).loglik > solution.loglik:
                solution, best = rival, run
            found.add(f"{inner.model.name}, unchanged", run)
        if solution.loglik < inner.loglik + _NO_GAIN:
            # The smaller model's maximum is a stationary point of this one too, and may be a saddle.
            run = Lbfgs(best.likelihood, best.x + _NUDGE * np.sin(np.arange(len(best.x)) ** 2))
            rival = self.confirm(run)
            if run.value > best.value + _ROUGH and (
                not (sampled or self._is_rough) or rival.loglik > solution.loglik
            ):
                found.add("the best, nudged", run)
                return rival if rival.loglik > floor else replace(solution, converged=False)
        return solution

    def _settle(self, run: Lbfgs, tolerance: float, most: int) -> None:
        """Run on, and change the integrator whenever the parameters have outgrown it."""
        if is_sampled := bool(run.likelihood.quadrature.draws):
            tolerance = _SAMPLED if self.effort.is_rough else _ROUGH
        record, idle = -np.inf, 0
        while np.isfinite(run.value) and run.iterations < most:
            # On a ridge, each set of new draws would move the maximum far enough to call for another.
            if idle < _MOST_IDLE_DRAWS and run.adapt():
                idle = (idle + 1) * (is_sampled and run.value < record + _SAMPLED)
                record = max(record, run.value)
            elif run.converged and run.tolerance <= tolerance:
                return
            end = run.iterations + run.likelihood.iterations_between_checks
            run.run(tolerance, min(end, most), self.stop)
            if run.iterations < end and not (run.converged and tolerance < _ROUGH):
                return

    def _each(self, work: Callable[[Task], Result], tasks: Sequence[Task], example: Lbfgs) -> list[Result]:
        workers = self.workers if example.likelihood.cost > _THREADS_PAY else 1
        return parallel_map(work, tasks, workers, stop=self.stop)


def _plainer_trait(model: Model, inner: Model) -> Model:
    """A lone start does better straight from the normal than through a chain of ever richer curves."""
    return inner if inner.trait == model.trait else inner.replace(trait="normal")
