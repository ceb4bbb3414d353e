"""The latent variables at standardised nodes, θ = mean + root · z, and the chain rule back to their slots."""

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model.latent_structure import roots


class LatentValues:
    """One evaluation. The mean and root cover the correlated dimensions; a specific factor is its own z."""

    def __init__(self, slots: Floats, mean_slots: Ints, root_slots: Ints) -> None:
        self.mean_slots, self.root_slots, self._slots = mean_slots, root_slots, slots
        # [class, dimension, z], and its derivative[class, root slot, dimension, z]
        self.root, self.root_derivative = roots(slots[root_slots], mean_slots.shape[1], True)

    @staticmethod
    def slots_of(parameterisation: Parameterisation) -> tuple[Ints, Ints]:
        slots = parameterisation.slots
        return slots["mean"], np.hstack([slots["sd"], slots["angle"], slots["direction"]])

    def at(self, z: Floats) -> Floats:
        """θ[class, latent variable, node], from z[latent variable, node]."""
        return _values(self._slots, self.mean_slots, self.root, z)

    def backward(self, z: Floats, by_theta: Floats, by_slot: Floats) -> None:
        _chain(self.mean_slots, self.root_slots, self.root_derivative, z, by_theta, by_slot)

    def directions(self, z: Floats) -> tuple[Ints, Floats]:
        """slots[class, k], and how each moves θ, [class, k, latent variable, node]."""
        slots, size = np.hstack([self.mean_slots, self.root_slots]), self.mean_slots.shape[1]
        directions = np.zeros((*slots.shape, *z.shape))
        directions[:, :size, :size] = np.eye(size)[..., None]
        directions[:, size:, :size] = self.root_derivative @ z[:size]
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
