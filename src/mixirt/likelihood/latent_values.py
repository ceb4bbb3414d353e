"""The latent variables at standardised nodes, θ = mean + root · z, and the chain rule back to their slots."""

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.parameterisation import Parameterisation, kept
from mixirt.model.latent_structure import roots


class LatentSlots:
    """Where a model keeps the distribution of its correlated dimensions. Each array is [class, k]."""

    def __init__(self, parameterisation: Parameterisation) -> None:
        slots, constraints = parameterisation.slots, parameterisation.constraints
        self.mean = slots["mean"]
        self.root = np.concatenate([slots["sd"], slots["angle"], slots["direction"]], axis=1)
        self.every = np.concatenate([self.mean, self.root], axis=1)
        is_free = constraints.is_free[self.every]
        self.are_fixed = not is_free.any()
        # The preconditioner's expansion parameters, one for each mean and SD, are numbered on from the last
        # slot. A class whose own is free moves with the class that sets its scale.
        count, reported = 2 * self.mean.shape[1], parameterisation.classes.reported
        leader = reported[:, None] * ~is_free[reported, :count]
        self.expansion: Ints = len(constraints.offset) + leader * count + np.arange(count)
        # [class and mean or SD, its slot and its expansion parameter]
        self.with_expansion = np.array([self.every[:, :count].ravel(), self.expansion.ravel()]).T.copy()
        self.n_expansions = int(leader.max(initial=0) + 1) * count

    @staticmethod
    @kept
    def of(parameterisation: Parameterisation) -> "LatentSlots":
        return LatentSlots(parameterisation)


class LatentValues:
    """One evaluation. The mean and root cover the correlated dimensions; a specific factor is its own z."""

    def __init__(self, slots: Floats, own: LatentSlots) -> None:
        self.own, self._slots = own, slots
        # [class, dimension, z], and its derivative[class, root slot, dimension, z]
        self.root, self.root_derivative = roots(slots[own.root], own.mean.shape[1], True)

    def at(self, z: Floats) -> Floats:
        """θ[class, latent variable, node], from z[latent variable, node]."""
        return _values(self._slots, self.own.mean, self.root, z)

    def backward(self, z: Floats, by_theta: Floats, by_slot: Floats) -> None:
        _chain(self.own.mean, self.own.root, self.root_derivative, z, by_theta, by_slot)

    def directions(self, z: Floats, slots: Ints) -> tuple[Ints, Floats]:
        """`slots[class, k]`, and how each moves θ, [class, k, latent variable, node].

        They stand for the first k of `own.every`.
        """
        size = self.own.mean.shape[1]
        directions = np.zeros((*slots.shape, *z.shape))
        for d in range(size):
            directions[:, d, d] = 1
        directions[:, size:, :size] = self.root_derivative[:, : slots.shape[1] - size] @ z[:size]
        return slots, directions


@compiled
def _values(slots: Floats, mean: Ints, root: Floats, z: Floats) -> Floats:
    theta, size = np.empty((len(mean), *z.shape)), mean.shape[1]
    for c in range(len(mean)):
        for d in range(len(z)):
            for node in range(z.shape[1]):
                theta[c, d, node] = slots[mean[c, d]] if d < size else z[d, node]
            for e in range(size if d < size else 0):
                for node in range(z.shape[1]):
                    theta[c, d, node] += root[c, d, e] * z[e, node]
    return theta


@compiled
def _chain(mean: Ints, root: Ints, derivative: Floats, z: Floats, by_theta: Floats, by_slot: Floats) -> None:
    for c in range(len(mean)):
        for d in range(mean.shape[1]):
            for node in range(z.shape[1]):
                by_slot[mean[c, d]] += by_theta[c, d, node]
            for e in range(mean.shape[1]):
                by_root = 0.0
                for node in range(z.shape[1]):
                    by_root += by_theta[c, d, node] * z[e, node]
                for k in range(root.shape[1]):
                    by_slot[root[c, k]] += by_root * derivative[c, k, d, e]
