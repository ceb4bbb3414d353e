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
from mixirt.estimation.climb import Climb
from mixirt.estimation.climber import Effort
from mixirt.estimation.search import Search
from mixirt.estimation.starts import ABSENT, embedded, from_margins, grown
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.resolution import choose_grid
from mixirt.model import Model, Params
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
    likelihood: Likelihood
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
        count = self.likelihood.layout.model.classes
        return count > 1 and bool(self.likelihood.expect(self.x).people[:count].min() < FEWEST_PEOPLE)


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
            modes = [Mode(self._likelihood(c.likelihood.layout, c.x), c.x) for c in self._climbs(model)]
            if not modes:
                raise MixirtError(f"No start gave the model ({model.name}) a finite likelihood.")
            if len(modes) > 1:
                modes.sort(key=lambda mode: -mode.log_mass)
                modes = [mode for mode in modes if mode.log_mass >= modes[0].log_mass - _NEGLIGIBLE]
            self._found[model] = modes
        return self._found[model]

    def _climbs(self, model: Model) -> Iterator[Climb]:
        """Starts grow from the heaviest mode of the model one step smaller."""
        search, layout = self.search, self.search.layout(model)
        smaller = [parent for parent in reductions(model, layout.items)[:1] if search.allows(parent)]
        if not smaller:
            return _distinct([self._climb(layout, from_margins(layout, search.sketch))])
        parent = self.of(smaller[0])[0]
        inner = parent.likelihood.layout
        params = inner.unpack(parent.x)
        search.on_progress(f"Finding modes: {model.name}")
        rng = np.random.default_rng([search.seed, zlib.crc32(model.name.encode())])
        fresh = grown(layout, inner, params, search.sketch, rng)
        count = self.starts or min(Effort.usual(layout).per_round, 12)
        climbs = [self._largest_first(self._climb(layout, s)) for _, s in itertools.islice(fresh, count)]
        kept = list(itertools.islice(_distinct(climbs), _MOST_WEIGHED))
        if layout.n_classes > inner.n_classes:
            empty = self._left_empty(layout, _with_an_empty_class(layout, inner, params))
            kept += [empty, self._largest_first(self._climb(layout, layout.unpack(empty.x)))]
        return _distinct(kept)

    def _left_empty(self, layout: Layout, params: Params) -> Climb:
        """Where a class too many usually ends up: with hardly anyone in it, and parameters as in their prior.

        That is no peak, for a free climb would fit the class to a few odd people, and then to more.
        So the share and the rest take turns.
        """
        x, table = layout.pack(params), layout.table
        is_share = np.isin(np.arange(len(x)), table.source[layout.slots["class_logit"][1:]])
        for free in (~is_share, is_share):
            climb = Climb(self._likelihood(layout, x), x, free=free)
            climb.run(_TOLERANCE, _MOST_ITERATIONS)
            x = climb.x
        return climb

    def _climb(self, layout: Layout, params: Params) -> Climb:
        x = layout.pack(params)
        climb = Climb(self._likelihood(layout, x), x)
        climb.run(_TOLERANCE, _MOST_ITERATIONS)
        return climb

    def _largest_first(self, climb: Climb) -> Climb:
        """Priors are stated on the first class's scale, so with shared items it matters which class that is.

        Chains that disagreed on it would sample slightly different posteriors, and never meet.
        """
        layout = climb.likelihood.layout
        order = np.argsort(-climb.expected.people[: layout.model.classes], kind="stable")
        if order[0] == 0:
            return climb
        params = layout.unpack(climb.x).of_classes(order.tolist())
        params.class_logit[:] -= params.class_logit[0].copy()
        return self._climb(layout, params)

    def _likelihood(self, layout: Layout, x: Floats) -> Likelihood:
        return Likelihood(layout, self.search.patterns, choose_grid(layout, self.search.patterns, x))


def _distinct(climbs: list[Climb]) -> Iterator[Climb]:
    """The highest first. Two modes may be equally high by chance, so their classes must agree too."""
    seen: list[tuple[float, Floats]] = []
    for climb in sorted((c for c in climbs if np.isfinite(c.value)), key=lambda climb: -climb.value):
        marks = _class_marks(climb)
        if all(v - climb.value > _SAME_HEIGHT or np.abs(m - marks).max() > _SAME_SHARE for v, m in seen):
            seen.append((climb.value, marks))
            yield climb


def _class_marks(climb: Climb) -> Floats:
    """Free of labels: the sorted shares, then for each answer the chance that two classmates both give it."""
    people, count = climb.expected.people, climb.likelihood.layout.n_classes
    counts = climb.expected.counts[:, : climb.likelihood.curves.n_ordinary]
    by_class = counts.reshape(len(counts), count, -1).sum(axis=2)  # [cell, class]
    marks: Floats = np.concatenate([np.sort(people), by_class**2 @ (1 / (people[:count] + 1e-9))])
    return marks / float(people.sum())


def _with_an_empty_class(layout: Layout, inner: Layout, params: Params) -> Params:
    start = embedded(layout, inner, params)
    start.class_logit[:-1], start.class_logit[-1] = 0, 0
    start.class_logit[:-1, : params.class_logit.shape[1]] = params.class_logit
    start.class_logit[-1, 0] = params.class_logit[:, 0].max() + ABSENT
    return start
