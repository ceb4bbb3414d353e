"""Item log probabilities tabulated along indexes, which importance sampling reads in place of the curves.

    index = loadings · θ,    θ = coefficients · (1, covariates, z)

An index is a factor, or the predictor of an item that loads on several latent variables. A draw of z then
costs one lookup for each index, however many items there are.
"""

from typing import NamedTuple

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.integration.interpolation import Tables
from mixirt.likelihood.integration.prior_weights import LATTICE_REACH, LATTICE_STEP, DensityTable
from mixirt.likelihood.item_probabilities import ItemProbabilities, ItemTables
from mixirt.likelihood.latent_values import LatentSlots, LatentValues
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates
from mixirt.likelihood.quadrature import Quadrature
from mixirt.likelihood.simd import WIDTH


class Evaluation(NamedTuple):
    slots: Floats
    items: ItemTables
    tables: Tables
    latent: LatentValues
    coefficients: Floats  # [class, latent variable, 1 and terms and z]: θ as a linear function
    loadings: Floats  # [class, index and style, latent variable], per step of the tables
    height_derivative: Floats  # [shape, parameter, lattice point]
    share: Floats  # [profile, spec]
    outcome_prob: Floats


class IndexTables:
    """The tables' nodes are placed for the parameters in `slots`, and stay there."""

    def __init__(
        self, parameterisation: Parameterisation, profiles: Covariates, quadrature: Quadrature, slots: Floats
    ) -> None:
        self.parameterisation, self.quadrature = parameterisation, quadrature
        self._size = len(parameterisation.latent.names)
        self._membership = Membership.of(parameterisation, profiles)
        self.terms = profiles.of(parameterisation.model, "trait_on")
        self.density = DensityTable(parameterisation, np.arange(-LATTICE_REACH, LATTICE_REACH, LATTICE_STEP))
        self._define_indexes()
        self._place_tables(slots)

    def evaluate(self, slots: Floats) -> Evaluation:
        parameterisation, latent = self.parameterisation, LatentValues(slots, self._latent_slots)
        items, coefficients = self.items.forward(slots, self.theta), self._coefficients(slots, latent)
        loadings = self._loadings(slots) / self.step[..., None]
        log_prob = items.prob + 1e-300
        height, derivative = self.density.at(slots)
        # In units of the standard normal's peak, since the kernel divides by exp(-z² / 2).
        area = height.sum(axis=1, keepdims=True) * LATTICE_STEP / np.sqrt(2 * np.pi)
        relative = derivative.sum(axis=2, keepdims=True) / height.sum(axis=1)[:, None, None]
        tables = Tables(
            parameterisation.first_cells,
            self.index_of_item,
            parameterisation.owners,
            self._first_points,
            np.log(log_prob, out=log_prob),
            *self._shape,
            loadings @ coefficients[..., -self._size :],
            (height / area)[: None if parameterisation.density.size else 0],
        )
        derivative = (derivative - relative * height[:, None]) / area[..., None]
        return Evaluation(
            slots, items, tables, latent, coefficients, loadings, derivative, *self._membership.forward(slots)
        )

    def gradients(self, at: Evaluation, c: int, moments: Floats) -> list[tuple[Ints, Floats]]:
        """Slots of class c's indexes, with gradients[row, ...], from moments[row, index, regressor]."""
        own = slice(len(self._factors), -1)
        correlated = at.latent.root.shape[1]
        n_terms = self.terms.shape[1]
        by_theta = (at.loadings[c].T @ moments)[:, :correlated]
        by_root = by_theta[..., 1 + n_terms : 1 + n_terms + correlated]
        return [
            (self.slope_slots[c], moments[:, own] @ at.coefficients[c].T / self.step[c, own, None]),
            (at.latent.own.mean[c], by_theta[..., 0]),
            (self.parameterisation.slots["trait_slope"][c], by_theta[..., 1 : 1 + n_terms]),
            (at.latent.own.root[c], np.einsum("kde,rde->rk", at.latent.root_derivative[c], by_root)),
        ]

    def _define_indexes(self) -> None:
        """Items on one factor alone have that factor as their index. Any other item has its own predictor."""
        parameterisation, latent = self.parameterisation, self.parameterisation.latent
        variables = [latent.variables_of(j) for j in range(len(latent.items))]
        self._factors = sorted({own[0] for own in variables if len(own) == 1})
        self._own = [j for j, own in enumerate(variables) if len(own) > 1]
        self.index_of_item = np.array(
            [
                self._factors.index(own[0]) if len(own) == 1 else len(self._factors) + self._own.index(j)
                for j, own in enumerate(variables)
            ]
        )
        slopes, specific = (
            parameterisation.slots[name][..., self._own, :] for name in ("slope", "specific_slope")
        )
        self.slope_slots = np.dstack([slopes, np.broadcast_to(specific, (len(slopes), *specific.shape))])

    def _loadings(self, slots: Floats) -> Floats:
        """[class, index and style, latent variable]"""
        rows = np.eye(self._size)[[*self._factors, self.parameterisation.n_factors % self._size]]
        rows[-1] *= self.parameterisation.model.style
        rows = np.broadcast_to(rows, (len(self.slope_slots), *rows.shape))
        return np.concatenate([rows[:, :-1], slots[self.slope_slots], rows[:, -1:]], axis=1)

    def _coefficients(self, slots: Floats, latent: LatentValues) -> Floats:
        correlated, n_terms = latent.root.shape[1], self.terms.shape[1]
        coefficients = np.tile(
            np.eye(self._size, 1 + n_terms + self._size, 1 + n_terms), (len(latent.root), 1, 1)
        )
        own = [
            slots[latent.own.mean][..., None],
            slots[self.parameterisation.slots["trait_slope"]],
            latent.root,
        ]
        coefficients[:, :correlated, : 1 + n_terms + correlated] = np.dstack(own)
        return coefficients

    def _place_tables(self, slots: Floats) -> None:
        """Each table is centred on its index's mean, and spaced in its SDs."""
        parameterisation, axes = self.parameterisation, self.quadrature.axes
        self._latent_slots = LatentSlots.of(parameterisation)
        index = self._loadings(slots) @ self._coefficients(slots, LatentValues(slots, self._latent_slots))
        by_terms = self.terms @ index[..., 1 : -self._size].swapaxes(1, 2)  # [class, profile, index]
        sd = np.sqrt((index[..., -self._size :] ** 2).sum(axis=2)) + np.abs(by_terms).max(axis=1) / 7 + 0.05
        spare = -len(axes[0]) % WIDTH
        along = axes[0].spacing * (axes[0].low - spare // 2 + np.arange(len(axes[0]) + spare))
        across = axes[1].nodes if axes[1:] else np.zeros(1)
        self._shape = len(across), len(along)
        nodes = [np.tile(along, len(across))] * (sd.shape[1] - 1) + [across.repeat(len(along))]
        values = index[..., :1] + sd[..., None] * np.array(nodes)  # [class, index and style, node]
        self.start = values[..., 0]
        self.step = sd * ([axes[0].spacing] * (sd.shape[1] - 1) + [axes[-1].spacing])
        self.theta = np.zeros((len(values), self._size + len(self._own), values.shape[2]))
        self.theta[:, [*self._factors, *range(self._size, self.theta.shape[1])]] = values[:, :-1]
        if parameterisation.model.style:
            self.theta[:, parameterisation.n_factors] = values[:, -1]
        sizes = np.where(parameterisation.owners >= 0, values.shape[2], 1)
        self.spec_of_point, self._first_points = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes
        node = np.arange(sizes.sum()) - self._first_points[self.spec_of_point]
        own_rows = np.full(len(parameterisation.items), -1)
        own_rows[self._own] = self._size + np.arange(len(self._own))
        self.items = ItemProbabilities(parameterisation, self.spec_of_point, node, own_rows=own_rows.tolist())
