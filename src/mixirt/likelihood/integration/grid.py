"""What the integrators on common nodes share: prior weights, and keeping the nodes fine enough."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.integration.prior_weights import Priors, PriorWeights, Sums
from mixirt.likelihood.integration.resolution import FINEST_SPACING, choose_quadrature
from mixirt.likelihood.item_probabilities import ItemProbabilities, ItemTables
from mixirt.likelihood.latent_values import LatentSlots, LatentValues
from mixirt.likelihood.marginal import Confirmation, EStep, Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import Nodes, Quadrature

TOLERANCE = 0.02  # between the log-likelihoods by a rule and by a finer one
_MOST_NODES = 4000, 16_000  # with one correlated dimension, and with two


class Evaluation(NamedTuple):
    """The model at one x, before any answers are looked at."""

    slots: Floats
    tables: ItemTables
    priors: Priors
    outcome_prob: Floats  # [profile, outcome], of class membership


class GridIntegrator(Integrator):
    """The support points are each spec's `nodes` in turn. A spec with no latent variables has one point."""

    # A subclass sets these: the item probabilities, and z[latent variable, node] of their tables.
    items: ItemProbabilities
    z: Floats
    spec_of_table_point: Ints

    def __init__(
        self,
        parameterisation: Parameterisation,
        patterns: Patterns,
        quadrature: Quadrature,
        workers: int | None,
        nodes: Nodes,
    ) -> None:
        super().__init__(parameterisation, patterns, quadrature, workers)
        self.nodes, self.weights = nodes, PriorWeights(parameterisation, nodes, patterns.profiles)
        sizes = np.where(parameterisation.owners >= 0, len(nodes), 1)
        self.spec = np.repeat(np.arange(len(sizes)), sizes)  # [point]
        self.first_points = sizes.cumsum() - sizes  # [spec]
        self.node = np.arange(len(self.spec)) - self.first_points[self.spec]  # [point]
        self.latent_slots = LatentSlots.of(parameterisation)
        # Most models fix the trait's mean and SD, which spares some work in every pass.
        offset = parameterisation.constraints.offset
        self._fixed_latent = LatentValues(offset, self.latent_slots) if self.latent_slots.are_fixed else None

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.parameterisation, self.patterns, self.quadrature, self.workers)

    def adapted(self, x: Floats) -> Self:
        wanted = choose_quadrature(self.parameterisation, self.patterns, x)
        wanted = wanted.coarser() if self.quadrature.is_coarse else wanted
        return self if self.quadrature.covers(wanted) else self._by(wanted)

    def refined(self, x: Floats) -> Self:
        return self._by(self.quadrature.finer())

    def confirmation(self, x: Floats, loglik: float) -> Confirmation:
        finer = self.refined(x)
        better, rule = finer.loglik(x), finer.quadrature
        error = abs(better - loglik)
        is_last = rule.spacing < FINEST_SPACING or len(finer.nodes) > _MOST_NODES[len(rule.axes) > 1]
        return Confirmation(
            better, error, None if error < TOLERANCE or is_last or len(rule) > 200_000 else finer
        )

    def evaluate(self, slots: Floats) -> Evaluation:
        priors, outcome_prob = self._priors(slots)
        theta = self._fixed_theta if self._fixed_latent else priors.latent.at(self.z)
        return Evaluation(slots, self.items.forward(slots, theta), priors, outcome_prob)

    def theta(self, latent: LatentValues, z: Floats) -> Floats:
        """[point, latent variable], from z at the nodes. It is 0 in a spec with no latent variables."""
        owner = self.parameterisation.owners[self.spec]
        return np.where((owner >= 0)[:, None], latent.at(z)[owner, :, self.node], 0.0)

    @cached_property
    def _fixed_theta(self) -> Floats:
        assert self._fixed_latent
        return self._fixed_latent.at(self.z)

    def _priors(self, slots: Floats) -> tuple[Priors, Floats]:
        share, outcome_prob = self.membership.forward(slots)
        latent = self._fixed_latent or LatentValues(slots, self.latent_slots)
        return self.weights.forward(slots, share, latent), outcome_prob

    def _by(self, quadrature: Quadrature) -> Self:
        kind: Callable[..., Self] = type(self)  # a subclass makes its own nodes
        return kind(self.parameterisation, self.patterns, quadrature, self.workers)

    def _e_step(
        self, x: Floats, transforms: list[Floats], at: Evaluation, loglik: float, counts: Floats, sums: Sums
    ) -> EStep:
        """From the expected counts to the gradient. `transforms` is the rest of `Constraints.expand`."""
        by_slot = np.zeros(len(at.slots))
        by_theta = self.items.backward(at.slots, at.tables, counts, by_slot)
        if not self._fixed_latent:
            at.priors.latent.backward(self.z, by_theta, by_slot)
        self.weights.backward(at.priors, sums, by_slot)
        self.membership.backward(at.outcome_prob, sums.by_spec, by_slot)
        penalised = loglik + self.weights.penalty(at.slots, at.priors.latent, by_slot)
        objective, gradient = self._completed(x, transforms[0], transforms[1], penalised, by_slot)
        return EStep(
            x, loglik, objective, gradient, sums.by_spec, counts, at.tables, self.spec_of_table_point
        )

    def _prior_scores(self, at: Evaluation, rows: slice, posterior: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Slots[...] of the shares and the latent distribution, with their gradients[pattern, ...]."""
        profile = self.patterns.profile[rows]
        sums = Sums.blank(at.priors, len(profile), len(profile))
        weights = self.weights.weights(at.priors, profile, posterior.shape[1])
        self.weights.collect(at.priors, profile, weights, posterior, sums)
        yield self.membership.scores(at.outcome_prob, profile, sums.by_spec)
        yield from self.weights.scores(at.priors, profile, sums)
