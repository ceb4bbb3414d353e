"""The posterior's modes, weighed by the mass around them. Chains start from those that matter."""

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixirt.arrays import Floats
from mixirt.bayes.target import Target
from mixirt.errors import MixirtError
from mixirt.estimation.climb import Climb
from mixirt.estimation.search import Effort, Search
from mixirt.estimation.starts import embedded, from_margins, grown
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.resolution import choose_grid
from mixirt.model import Model, Params
from mixirt.model.nesting import reductions

# A chain cannot be trusted to leave a mode, so none starts where it would stand for next to no mass.
# The margin, in log mass, is wide because Laplace's approximation is rough.
NEGLIGIBLE = 7.0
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


def find_modes(search: Search, model: Model, starts: int | None) -> list[Mode]:
    """The heaviest first. Starts grow from the heaviest mode of the model one step smaller."""
    layout = search.layout(model)
    smaller = [parent for parent in reductions(model, layout.items)[:1] if search.allows(parent)]
    if not smaller:
        return [_mode_of(search, _climb(search, layout, from_margins(layout, search.sketch)))]
    parent = find_modes(search, smaller[0], starts)[0]
    inner = parent.likelihood.layout
    params = inner.unpack(parent.x)
    search.on_progress(f"Finding modes: {model.name}")
    rng = np.random.default_rng([search.seed, zlib.crc32(model.name.encode())])
    fresh = grown(layout, inner, params, search.sketch, rng)
    count = starts or min(Effort.usual(layout).per_round, 12)
    climbs = [_climb(search, layout, start) for _, start in itertools.islice(fresh, count)]
    kept = list(itertools.islice(_distinct(climbs), _MOST_WEIGHED))
    if layout.n_classes > inner.n_classes:
        kept.append(_climb(search, layout, _with_an_empty_class(layout, inner, params)))
    if not (modes := [_mode_of(search, climb) for climb in _distinct(kept)]):
        raise MixirtError(f"No start gave the model ({model.name}) a finite likelihood.")
    if len(modes) == 1:
        return modes
    heaviest = max(mode.log_mass for mode in modes)
    return sorted((m for m in modes if m.log_mass >= heaviest - NEGLIGIBLE), key=lambda m: -m.log_mass)


def _climb(search: Search, layout: Layout, params: Params) -> Climb:
    x = layout.pack(params)
    climb = Climb(Likelihood(layout, search.patterns, choose_grid(layout, search.patterns, x)), x)
    climb.run(_TOLERANCE, _MOST_ITERATIONS)
    return climb


def _distinct(climbs: list[Climb]) -> Iterator[Climb]:
    """The highest first. Two modes may be equally high by chance, so the shares must agree too."""
    seen: list[tuple[float, Floats]] = []
    for climb in sorted((c for c in climbs if np.isfinite(c.value)), key=lambda climb: -climb.value):
        shares = np.sort(climb.expected.people) / climb.expected.people.sum()
        if all(v - climb.value > _SAME_HEIGHT or np.abs(s - shares).max() > _SAME_SHARE for v, s in seen):
            seen.append((climb.value, shares))
            yield climb


def _mode_of(search: Search, climb: Climb) -> Mode:
    layout = climb.likelihood.layout
    return Mode(Likelihood(layout, search.patterns, choose_grid(layout, search.patterns, climb.x)), climb.x)


def _with_an_empty_class(layout: Layout, inner: Layout, params: Params) -> Params:
    """Where a class too many usually ends up. No split leads there, as it is no peak of the likelihood."""
    start = embedded(layout, inner, params)
    start.class_logit[:-1], start.class_logit[-1] = 0, 0
    start.class_logit[:-1, : params.class_logit.shape[1]] = params.class_logit
    start.class_logit[-1, 0] = params.class_logit[:, 0].max() - 7
    return start
