"""The marginal likelihood, as the one protocol that estimation, sampling, scores and checks stand on.

    P(pattern | x) = Σ over class specs of share(spec | x) · ∫ Π over answers of P(answer | θ, spec) dF(θ | x)

An integrator supplies the E-step. By Fisher's identity its expected counts give the exact gradient, and each
pattern's posterior gives that pattern's score. Nothing here assumes that patterns are independent of one
another beyond these methods, so an integrator over clusters could wrap one over people.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.likelihood.item_probabilities import ItemProbabilities, ItemTables
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Quadrature
from mixirt.parallel import parallel_map

if TYPE_CHECKING:
    from mixirt.likelihood.integration.dense import DenseIntegrator

# A wild trial step may overflow. It shows as a value that is not finite, and the caller steps back.
quietly = np.errstate(all="ignore")

# Once glibc has seen a block this large freed, it keeps smaller ones for reuse (see M_MMAP_THRESHOLD in
# mallopt(3)). Otherwise page faults on fresh tables take up to half of each pass.
np.empty(31 * 2**20, np.uint8)


@dataclass
class EStep:
    """What one pass over the data leaves behind."""

    x: Floats
    loglik: float
    objective: float  # the log-likelihood plus priors and penalties
    gradient: Floats  # of the objective
    spec_counts: Floats  # [profile, spec]: the expected number of people
    counts: Floats  # [cell, point]: the expected number of answers
    tables: ItemTables  # the probabilities at those points
    spec_of_point: Ints

    @cached_property
    def answer_counts(self) -> Floats:
        """[cell, spec]"""
        first = self.spec_of_point.searchsorted(range(self.spec_counts.shape[1]))
        return np.add.reduceat(self.counts[:, : len(self.spec_of_point)], first, axis=1)

    @property
    def conditional_loglik(self) -> float:
        """log P(answers | everyone's latent variables and class), averaged over those given the answers."""
        return float(np.vdot(self.counts, np.log(self.tables.prob + 1e-300)))


class PosteriorPoints(NamedTuple):
    """The posteriors of a run of patterns, as weighted points. An axis of length 1 serves all patterns."""

    rows: slice
    weight: Floats  # [pattern, point]; each row sums to 1
    spec: Ints  # [pattern or 1, point]
    theta: Floats  # [pattern or 1, point, latent variable], on the scale of estimation; 0 in a spec with none
    # Of variables that are summed out at each point. It is shaped like `theta`, which is then their mean.
    variance: Floats | None = None


class Confirmation(NamedTuple):
    loglik: float  # the most accurate value at hand
    error: float
    finer: "Integrator | None"  # one to go on with, if this one is not accurate enough


class Integrator(ABC):
    """Safe to call from several threads at once. Its results do not depend on `workers`."""

    method: ClassVar[str]  # in words
    iterations_between_checks: ClassVar[int] = 60  # of the optimiser, before `adapted` is called again

    def __init__(
        self,
        parameterisation: Parameterisation,
        patterns: Patterns,
        quadrature: Quadrature,
        workers: int | None,
    ) -> None:
        self.parameterisation, self.patterns = parameterisation, patterns
        self.quadrature, self.workers = quadrature, workers
        self.membership = Membership.of(parameterisation, patterns.profiles)

    @abstractmethod
    def e_step(self, x: Floats) -> EStep: ...

    @abstractmethod
    def pattern_logliks(self, x: Floats) -> Floats: ...

    @abstractmethod
    def pattern_scores(self, x: Floats) -> Floats:
        """[pattern, parameter]: the gradient of each pattern's log-likelihood."""

    @abstractmethod
    def posterior_points(self, x: Floats) -> Iterator[PosteriorPoints]:
        """For every pattern, in runs."""

    @abstractmethod
    def on_support_points(self, x: Floats, count: int = 4096) -> "DenseIntegrator":
        """The model as points that all people share, given which their answers are independent.

        Margins and sum-score distributions are sums over these. With up to two latent variables they are as
        accurate as the likelihood; with more, they are `count` quasi-random points in each class.
        """

    @abstractmethod
    def adapted(self, x: Floats) -> "Integrator":
        """Itself if it still suits the parameters x, or else one that does."""

    @abstractmethod
    def refined(self, x: Floats) -> "Integrator":
        """A more accurate one."""

    @abstractmethod
    def confirmation(self, x: Floats, loglik: float) -> Confirmation:
        """How far its own `loglik` at x can be trusted."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Roughly, the multiplications in one E-step."""

    def loglik(self, x: Floats) -> float:
        return float(self.pattern_logliks(x) @ self.patterns.weight)

    def complete_information(self, e_step: EStep) -> list[tuple[Ints, Floats]]:
        """Blocks of the information given everyone's class and θ: slots[case, k], and their matrices.

        The slots include those of `LatentSlots.expansion`, which shift or stretch everyone's θ.
        """
        rough = self.on_support_points(e_step.x, 256)
        return rough.complete_information(rough.e_step(e_step.x))

    def observed_information(self, x: Floats) -> Floats:
        """Minus the Hessian of the objective, so it includes any prior's curvature."""
        hessian = self.hessian_along(x, np.eye(len(x)), self.workers)
        return -(hessian + hessian.T) / 2

    def hessian_along(self, x: Floats, directions: Floats, workers: int | None = 1) -> Floats:
        """[direction, parameter], by differences of the gradient."""
        return forward_differences(lambda at: self.e_step(at).gradient, x, directions, workers)

    def posterior_moments(self, x: Floats, maps: Floats, counted: Bools) -> tuple[Floats, Floats]:
        """probability[pattern, spec], and the posterior sums[power 0 to 2, pattern, output] of some outputs.

        An output is maps[spec, output] · (θ, 1), and is summed over the specs that are counted[spec, output].
        """
        probability, sums, specs = [], [], np.arange(len(maps))
        for _, weight, spec, theta, variance in self.posterior_points(x):
            own = np.zeros((3, len(weight), maps.shape[1]))
            probability.append(np.zeros((len(weight), len(maps))))
            for k in specs[np.isin(specs, spec)]:
                points = np.flatnonzero((spec == k).any(axis=0))
                inside = weight[:, points] * (spec[:, points] == k)
                value = theta[:, points] @ maps[k, :, :-1].T + maps[k, :, -1]  # [pattern or 1, point, output]
                square = value**2
                if variance is not None:
                    square = square + variance[:, points] @ maps[k, :, :-1].T ** 2
                probability[-1][:, k] = inside.sum(axis=1)
                own[0] += probability[-1][:, k, None] * counted[k]
                for total, power in zip(own[1:], (value, square), strict=True):
                    weighted = inside @ power[0] if len(power) == 1 else (inside[:, None] @ power)[:, 0]
                    total += weighted * counted[k]
            sums.append(own)
        return np.concatenate(probability), np.concatenate(sums, axis=1)

    def class_posteriors(self, x: Floats) -> Floats:
        """[pattern, reported class], with the classes in the parameterisation's order."""
        shape = len(self.parameterisation.specs), 0, len(self.parameterisation.latent.names) + 1
        probability, _ = self.posterior_moments(x, np.empty(shape), np.empty(shape[:2], bool))
        by_class: Floats = probability @ self.parameterisation.to_reported
        return by_class

    @quietly
    def _by_louis(
        self,
        x: Floats,
        items: ItemProbabilities,
        missing_information: Callable[[Floats], Floats],
        moves_points: Bools | bool = False,
    ) -> Floats:
        """The observed information: by Louis's (1982) formula for the items' own parameters.

        The others, and any that `moves_points[parameter]`, take differences of the gradient.
        """
        constraints, e_step = self.parameterisation.constraints, self.e_step(x)
        own = np.array([p.item is not None for p in constraints.parameters]) & ~np.asarray(moves_points)
        number, position = constraints.sets

        def given_the_counts(at: Floats) -> Floats:
            (slots, natural, derivative), by_slot = constraints.expand(at), np.zeros(len(constraints.offset))
            items.backward(slots, items.forward(slots, e_step.tables.theta), e_step.counts, by_slot)
            return self._completed(at, natural, derivative, 0.0, by_slot)[1]

        hessian = np.zeros((len(x), len(x)))
        if own.any():  # given the counts, items do not touch each other, so one difference serves them all
            turns = (position == np.arange(position[own].max() + 1)[:, None]) * own
            within = forward_differences(given_the_counts, x, turns)[position * own]
            within *= number == number[:, None]
            hessian = (within + within.T) / 2 + missing_information(x)
        if not own.all():
            rest = self.hessian_along(x, np.eye(len(x))[~own])
            rest[:, ~own] = (rest[:, ~own] + rest[:, ~own].T) / 2
            hessian[~own], hessian[:, ~own] = rest, rest.T
        return -hessian

    def _answer_scores(self, slots: Floats, rows: slice, by_spec: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Free slots of the special classes' probabilities, with each pattern's gradient[pattern, slot]."""
        parameterisation = self.parameterisation
        item = np.repeat(np.arange(len(parameterisation.sizes)), parameterisation.sizes)  # [cell]
        for spec, answers in enumerate(parameterisation.answer_slots):
            if len(cells := np.flatnonzero((answers >= 0) & parameterisation.constraints.is_free[answers])):
                chosen = (
                    self.patterns.codes[rows, item[cells]]
                    == cells - parameterisation.first_cells[item[cells]]
                )
                yield answers[cells], chosen * by_spec[:, spec, None] / slots[answers[cells]]

    def _completed(
        self, x: Floats, natural: Floats, derivative: Floats, loglik: float, by_slot: Floats
    ) -> tuple[float, Floats]:
        """The objective and its gradient."""
        log_prior, by_natural, by_x = self.parameterisation.prior(x, natural)
        gradient = self.parameterisation.constraints.contract(by_slot, by_natural, derivative)
        return loglik + log_prior, gradient + by_x


def forward_differences(
    function: Callable[[Floats], Floats], x: Floats, directions: Floats, workers: int | None = 1
) -> Floats:
    """[direction, output]: the derivative of an exact gradient, good to about six digits."""
    here, step = function(x), 2e-7
    moved = parallel_map(function, list(x + step * directions), workers)
    return (np.reshape(moved, (-1, len(here))) - here) / step
