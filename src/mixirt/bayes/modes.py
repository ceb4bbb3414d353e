"""The posterior's modes, from which the chains start.

Each is weighed by Laplace's approximation to the probability around it: p(mode) · |Hessian|^(-1/2).
"""

import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import softmax

from mixirt.arrays import Bools, Floats
from mixirt.bayes.labels import reordered
from mixirt.bayes.target import Target
from mixirt.errors import MixirtError
from mixirt.estimation.effort import Effort
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.moves import move
from mixirt.estimation.multistart import Search
from mixirt.estimation.starting_values import Start, embedded, from_margins, grown
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.marginal import EStep, Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model, Parameters
from mixirt.model.classes import ABSENT
from mixirt.model.nesting import reductions

# A chain cannot be trusted to leave a mode, so none starts where it would stand for next to no mass.
_NEGLIGIBLE = math.log(100)
FEWEST_PEOPLE = 10  # in a class that is not called empty
_MOST_WEIGHED = 4
_LEAST_CURVATURE = 0.3
_STEP, _SAMPLED_STEP = 1e-5, 1e-3  # the gradient of importance sampling has small jumps, to be averaged over
_TOLERANCE, _MOST_ITERATIONS = 0.01, 150  # of L-BFGS
_SAME_LOG_DENSITY, _SAME_SHARE = 0.3, 0.01  # within these, two maxima are one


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
        step = _SAMPLED_STEP if self.likelihood.quadrature.draws else _STEP
        stepped = centre.position + step * np.eye(len(self.x))
        hessian = np.array([target(position).gradient - centre.gradient for position in stepped]) / step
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
        sizes = _class_sizes(self.likelihood.parameterisation, self.likelihood.e_step(self.x))
        return self.likelihood.parameterisation.model.classes > 1 and bool(sizes.min() < FEWEST_PEOPLE)


def _class_sizes(parameterisation: Parameterisation, e_step: EStep) -> Floats:
    """[regular class, as reported]: the expected number of people."""
    sizes: Floats = e_step.spec_counts.sum(axis=0) @ parameterisation.to_reported
    return sizes[: parameterisation.n_classes]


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
            modes = [self._mode(run) for run in self._maxima(model)]
            if not modes:
                raise MixirtError(f"No start gave the model ({model.name}) a finite likelihood.")
            if len(modes) > 1:
                modes.sort(key=lambda mode: -mode.log_mass)
                modes = [mode for mode in modes if mode.log_mass >= modes[0].log_mass - _NEGLIGIBLE]
            self._found[model] = modes
        return self._found[model]

    def _maxima(self, model: Model) -> Iterator[Lbfgs]:
        """Starts grow from the heaviest mode of the model one step smaller."""
        search, outer = self.search, self.search.parameterisation(model)
        smaller = [parent for parent in reductions(model, outer.items)[:1] if search.allows(parent)]
        if not smaller:
            return _distinct([self._maximised(outer, outer.pack(from_margins(outer, search.statistics)))])
        parent = self.of(smaller[0])[0]
        inner = parent.likelihood.parameterisation
        params = inner.unpack(parent.x)
        search.on_progress(f"Finding modes: {model.name}")
        rng = np.random.default_rng([search.seed, zlib.crc32(model.name.encode())])

        def tried(starts: Iterator[Start], count: int) -> list[Lbfgs]:
            return [self._largest_first(outer, outer.pack(s)) for _, s in itertools.islice(starts, count)]

        count = self.starts or min(Effort.usual(outer, search.statistics).per_round, 12)
        moved = count // 3 if model.classes > 2 else 0
        runs = tried(grown(outer, inner, params, search.statistics, rng), count - moved)
        best = outer.unpack(max(runs, key=lambda run: run.value).x)
        runs += tried((move(outer, best, best, search.statistics, rng) for _ in range(moved)), moved)
        kept = list(itertools.islice(_distinct(runs), _MOST_WEIGHED))
        if model.classes > inner.model.classes:
            empty = self._left_empty(outer, embedded(outer, inner, params))
            kept += [empty, self._largest_first(outer, empty.x)]
        return _distinct(kept)

    def _left_empty(self, parameterisation: Parameterisation, params: Parameters) -> Lbfgs:
        """Where a class too many usually ends up: with hardly anyone in it, and parameters as in their prior.

        That is no peak, for a free run would fit the class to a few odd people, and then to more. So the
        share and the rest take turns. In `params` the last two classes are halves of one.
        """
        count = parameterisation.model.classes
        logits = params.class_logit.reshape(-1, count, params.class_logit.shape[1])  # [group, class, term]
        logits[:, -2, 0] += math.log(2)
        logits[:, -1] = 0
        logits[:, -1, 0] = logits[:, :-1, 0].max(axis=1) + ABSENT
        x = parameterisation.pack(params.replace(class_logit=logits.reshape(params.class_logit.shape)))
        is_share = parameterisation.constraints.filling(parameterisation.slots["class_logit"])
        return self._maximised(parameterisation, self._maximised(parameterisation, x, ~is_share).x, is_share)

    def _maximised(self, parameterisation: Parameterisation, x: Floats, free: Bools | None = None) -> Lbfgs:
        run = Lbfgs(integrator(parameterisation, self.search.patterns, x), x, free)
        while True:
            end = run.iterations + run.likelihood.iterations_between_checks
            run.run(_TOLERANCE, min(end, _MOST_ITERATIONS))
            if run.iterations < end:
                return run
            run.adapt()

    def _largest_first(self, parameterisation: Parameterisation, x: Floats) -> Lbfgs:
        """Priors are stated on the first class's scale, so with shared items it matters which class that is.

        Chains that disagreed on it would sample slightly different posteriors, and never meet.
        """
        run = self._maximised(parameterisation, x)
        order = np.argsort(-_class_sizes(parameterisation, run.e_step), kind="stable").tolist()
        if order[0] == 0 or parameterisation.model.classes == 1:
            return run
        return self._maximised(parameterisation, reordered(parameterisation, run.x, order))

    def _mode(self, run: Lbfgs) -> Mode:
        """With an integrator placed there, and every angle within ±π/2, as the sampler keeps it."""
        parameterisation, x = run.likelihood.parameterisation, run.x
        params, latent = parameterisation.unpack(x), parameterisation.latent
        if (np.abs(params.angle) > np.pi / 2).any():
            root = latent.root(params)
            x = parameterisation.pack(latent.with_covariance(params, root @ root.swapaxes(1, 2)))
        return Mode(integrator(parameterisation, self.search.patterns, x), x)


def _distinct(runs: list[Lbfgs]) -> Iterator[Lbfgs]:
    """The highest first. Two modes may be equally high by chance, so their classes must agree too."""
    seen: list[tuple[float, Floats]] = []
    for run in sorted((run for run in runs if np.isfinite(run.value)), key=lambda run: -run.value):
        summary = _class_summary(run.likelihood.parameterisation, run.e_step)
        same = _SAME_LOG_DENSITY * (
            10 if run.likelihood.quadrature.draws else 1
        )  # each has its sampling error
        if all(v - run.value > same or np.abs(s - summary).max() > _SAME_SHARE for v, s in seen):
            seen.append((run.value, summary))
            yield run


def _class_summary(parameterisation: Parameterisation, e_step: EStep) -> Floats:
    """Free of labels: the sorted shares, then for each answer the chance that two classmates both give it."""
    sizes = e_step.spec_counts.sum(axis=0) @ parameterisation.to_reported
    by_class = e_step.answer_counts @ parameterisation.to_reported  # [cell, class]
    summary: Floats = np.concatenate([np.sort(sizes), by_class**2 @ (1 / (sizes + 1e-9))]) / sizes.sum()
    return summary
