"""The scale on which a fit is reported, and the order of its classes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mixirt.arrays import Floats
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Parameters

# Pools the items' evidence[class, k] on the unit (stage 0) or the origin (stage 1) into one value per class.
Pool = Callable[[int, Floats], Floats]


def median(stage: int, evidence: Floats) -> Floats:
    pooled: Floats = np.median(evidence, axis=1)
    return pooled


@dataclass(frozen=True)
class Linking:
    """`order[k]` is the layout's index of reported class k + 1."""

    parameterisation: Parameterisation
    order: tuple[int, ...]

    @classmethod
    def by_size(cls, parameterisation: Parameterisation, shares: Floats) -> "Linking":
        """Known groups keep their own order."""
        order = np.argsort(-shares[: parameterisation.n_classes], kind="stable")
        return (
            cls.unsorted(parameterisation)
            if parameterisation.groups
            else cls(parameterisation, tuple(order.tolist()))
        )

    @classmethod
    def unsorted(cls, parameterisation: Parameterisation) -> "Linking":
        return cls(parameterisation, tuple(range(parameterisation.n_classes)))

    @property
    def full_order(self) -> list[int]:
        """`order`, and then the zero and ceiling classes."""
        return [*self.order, *range(len(self.order), len(self.order) + self.parameterisation.n_special)]

    @property
    def is_linked_by_medians(self) -> bool:
        parameterisation, ties = self.parameterisation, self.parameterisation.identification
        return parameterisation.n_classes > 1 and not (
            ties.common_origin or ties.by_priors or parameterisation.model.scale == "raw"
        )

    def report(self, params: Parameters, pool: Pool = median) -> Parameters:
        """Classes in order and on the reported scale, with `mean` and `trait_slope` for covariates as given.

        A class whose items run against the first class's gets a negative `sd`: its density is mirrored.
        """
        params = self._uncentred(params)
        return params.rescaled(*self._link(params, pool))

    def link(self, params: Parameters, pool: Pool = median) -> tuple[Floats, Floats]:
        """unit[class] and origin[class], in reported order: the reported trait is unit · θ + origin."""
        return self._link(self._uncentred(params), pool)

    def theta(self, params: Parameters, nodes: Floats) -> Floats:
        """[class, node]: standardised nodes on the reported scale, with the classes in the layout's order."""
        unit, origin = (part[np.argsort(self.order), None] for part in self.link(params))
        theta: Floats = unit * (params.mean[:, None] + params.sd[:, None] * nodes) + origin
        return theta

    def _link(self, params: Parameters, pool: Pool) -> tuple[Floats, Floats]:
        parameterisation = self.parameterisation
        ties, scale = parameterisation.identification, parameterisation.model.scale
        unit: Floats = np.ones(parameterisation.n_classes)
        origin: Floats = np.zeros(parameterisation.n_classes)
        if scale == "raw":
            unit = unit if ties.unit_is_fixed else 1 / params.sd
            return unit, -unit * params.mean
        location = params.location[:, parameterisation.has_step]
        if self.is_linked_by_medians:
            if not ties.common_unit:
                unit = pool(0, params.slope / np.where(params.slope[0] == 0, 1e-12, params.slope[0]))
            origin = pool(1, location[0] - unit[:, None] * location)
        if not ties.unit_is_fixed:
            unit, origin = unit / params.sd[0], origin / params.sd[0]
        if scale == "sum-zero":
            return unit, -unit * location.mean(axis=1)
        return unit, origin if ties.origin_is_fixed else origin - unit[0] * params.mean[0]

    def _uncentred(self, params: Parameters) -> Parameters:
        params = params.of_classes(list(self.order))
        if not self.parameterisation.model.trait_on:
            return params
        terms = self.parameterisation.schema.trait_terms
        slope = params.trait_slope / terms.spread
        return replace(params, trait_slope=slope, mean=params.mean - slope @ terms.center)
