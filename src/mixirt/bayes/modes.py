"""The posterior's modes, weighed by the mass around them. Chains start from those that matter."""

import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import softmax

from mixirt.arrays import Floats
from mixirt.bayes.target import Target
from mixirt.errors import MixirtError
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.multistart import Effort, Search
from mixirt.estimation.starting_values import embedded, from_margins, grown
from mixirt.likelihood.integration import choose_quadrature
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model, Parameters
from mixirt.model.classes import ABSENT
from mixirt.model.nesting import reductions

# A chain cannot be trusted to leave a mode, so none starts where it would stand for next to no mass.
_NEGLIGIBLE = math.log(100)
FEWEST_PEOPLE = 10  # in a class that is not called empty
_MOST_WEIGHED = 4
_LEAST_CURVATURE = 0.3
_NUDGE = 1e-5
_TOLERANCE, _MOST_ITERATIONS, _SAME_HEIGHT, _SAME_SHARE = 0.01, 150, 0.3, 0.01


@dataclass(frozen=True)
class Mode:
    likelihood: Integrator
    x: Floats

    @cached_property
    def root(self) -> Floats:
        """`root @ root.T` is the covariance of the normal that fits here, in the sampler's coordinates."""
        target = Target(self.likelihood)
        centre = target(target.position_of(self.x))
        # One-sided differences are good enough for a metric, at half the cost.
        nudged = centre.position + _NUDGE * np.eye(len(self.x))
        hessian = np.array([target(position).gradient - centre.gradient for position in nudged]) / _NUDGE
        values, vectors = np.linalg.eigh(np.nan_to_num(hessian + hessian.T) / 2)
        root: Floats = vectors / np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE))
        return root

    @cached_property
    def log_mass(self) -> float:
        """By Laplace's approximation, up to a constant. A low, wide mode often outweighs a high one."""
        target = Target(self.likelihood)
        return target(target.position_of(self.x)).log_density + float(np.linalg.slogdet(self.root)[1])

    @property
    def has_empty_class(self) -> bool:
        """Such a class can fill in many ways, so the posterior has more modes than a search finds."""
        count = self.likelihood.parameterisation.model.classes
        return count > 1 and bool(self.likelihood.e_step(self.x).people[:count].min() < FEWEST_PEOPLE)


def allotted(modes: list[Mode], chains: int) -> list[tuple[Mode, float]]:
    """For each chain a mode and its share of the mass: one chain to each, and the rest by that share."""
    weight = softmax([mode.log_mass for mode in modes])
    which = list(range(min(len(modes), chains)))
    while len(which) < chains:
        which.append(int(np.argmax(weight * chains - np.bincount(which))))
    return [(modes[k], float(weight[k])) for k in which]


@dataclass
class ModeSearch:
    """Remembers each model's modes for the models that contain it."""

    search: Search
    starts: int | None = None
    _found: dict[Model, list[Mode]] = field(default_factory=dict)

    def of(self, model: Model) -> list[Mode]:
        """The heaviest first."""
        if model not in self._found:
            modes = [
                Mode(self._likelihood(c.likelihood.parameterisation, c.x), c.x) for c in self._climbs(model)
            ]
            if not modes:
                raise MixirtError(f"No start gave the model ({model.name}) a finite likelihood.")
            if len(modes) > 1:
                modes.sort(key=lambda mode: -mode.log_mass)
                modes = [mode for mode in modes if mode.log_mass >= modes[0].log_mass - _NEGLIGIBLE]
            self._found[model] = modes
        return self._found[model]

    def _climbs(self, model: Model) -> Iterator[Lbfgs]:
        """Starts grow from the heaviest mode of the model one step smaller."""
        search, parameterisation = self.search, self.search.parameterisation(model)
        smaller = [
            parent for parent in reductions(model, parameterisation.items)[:1] if search.allows(parent)
        ]
        if not smaller:
            return _distinct(
                [self._climb(parameterisation, from_margins(parameterisation, search.statistics))]
            )
        parent = self.of(smaller[0])[0]
        inner = parent.likelihood.parameterisation
        params = inner.unpack(parent.x)
        search.on_progress(f"Finding modes: {model.name}")
        rng = np.random.default_rng([search.seed, zlib.crc32(model.name.encode())])
        fresh = grown(parameterisation, inner, params, search.statistics, rng)
        count = self.starts or min(Effort.usual(parameterisation).per_round, 12)
        climbs = [
            self._largest_first(self._climb(parameterisation, s)) for _, s in itertools.islice(fresh, count)
        ]
        kept = list(itertools.islice(_distinct(climbs), _MOST_WEIGHED))
        if parameterisation.n_classes > inner.n_classes:
            empty = self._left_empty(parameterisation, _with_an_empty_class(parameterisation, inner, params))
            kept += [
                empty,
                self._largest_first(self._climb(parameterisation, parameterisation.unpack(empty.x))),
            ]
        return _distinct(kept)

    def _left_empty(self, parameterisation: Parameterisation, params: Parameters) -> Lbfgs:
        """Where a class too many usually ends up: with hardly anyone in it, and parameters as in their prior.

        That is no peak, for a free climb would fit the class to a few odd people, and then to more.
        So the share and the rest take turns.
        """
        x, table = parameterisation.pack(params), parameterisation.table
        is_share = np.isin(np.arange(len(x)), table.source[parameterisation.slots["class_logit"][1:]])
        for free in (~is_share, is_share):
            climb = Lbfgs(self._likelihood(parameterisation, x), x, free=free)
            climb.run(_TOLERANCE, _MOST_ITERATIONS)
            x = climb.x
        return climb

    def _climb(self, parameterisation: Parameterisation, params: Parameters) -> Lbfgs:
        x = parameterisation.pack(params)
        climb = Lbfgs(self._likelihood(parameterisation, x), x)
        climb.run(_TOLERANCE, _MOST_ITERATIONS)
        return climb

    def _largest_first(self, climb: Lbfgs) -> Lbfgs:
        """Priors are stated on the first class's scale, so with shared items it matters which class that is.

        Chains that disagreed on it would sample slightly different posteriors, and never meet.
        """
        parameterisation = climb.likelihood.parameterisation
        order = np.argsort(-climb.expected.people[: parameterisation.model.classes], kind="stable")
        if order[0] == 0:
            return climb
        params = parameterisation.unpack(climb.x).of_classes(order.tolist())
        params.class_logit[:] -= params.class_logit[0].copy()
        return self._climb(parameterisation, params)

    def _likelihood(self, parameterisation: Parameterisation, x: Floats) -> Integrator:
        return Integrator(
            parameterisation,
            self.search.patterns,
            choose_quadrature(parameterisation, self.search.patterns, x),
        )


def _distinct(climbs: list[Lbfgs]) -> Iterator[Lbfgs]:
    """The highest first. Two modes may be equally high by chance, so their classes must agree too."""
    seen: list[tuple[float, Floats]] = []
    for climb in sorted((c for c in climbs if np.isfinite(c.value)), key=lambda climb: -climb.value):
        marks = _class_marks(climb)
        if all(v - climb.value > _SAME_HEIGHT or np.abs(m - marks).max() > _SAME_SHARE for v, m in seen):
            seen.append((climb.value, marks))
            yield climb


def _class_marks(climb: Lbfgs) -> Floats:
    """Free of labels: the sorted shares, then for each answer the chance that two classmates both give it."""
    people, count = climb.expected.people, climb.likelihood.parameterisation.n_classes
    counts = climb.expected.counts[:, : climb.likelihood.curves.n_ordinary]
    by_class = counts.reshape(len(counts), count, -1).sum(axis=2)  # [cell, class]
    marks: Floats = np.concatenate([np.sort(people), by_class**2 @ (1 / (people[:count] + 1e-9))])
    return marks / float(people.sum())


def _with_an_empty_class(
    parameterisation: Parameterisation, inner: Parameterisation, params: Parameters
) -> Parameters:
    start = embedded(parameterisation, inner, params)
    start.class_logit[:-1], start.class_logit[-1] = 0, 0
    start.class_logit[:-1, : params.class_logit.shape[1]] = params.class_logit
    start.class_logit[-1, 0] = params.class_logit[:, 0].max() + ABSENT
    return start
