"""Which support points lie above a severity."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline, PPoly

from mixirt.arrays import Floats
from mixirt.errors import ModelError
from mixirt.likelihood.item_probabilities import ItemProbabilities
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.quadrature import Quadrature
from mixirt.model import Parameters
from mixirt.model.spec import one_of

SCALES = ("theta", "score")
_WIDEST_SPACING = 0.2
_MOST_CUTS = 200


@dataclass(frozen=True)
class Severity:
    """Cuts on the reported trait, or on the sum score that the trait leads one to expect."""

    parameterisation: Parameterisation
    quadrature: Quadrature
    cuts: Floats
    on: str

    @classmethod
    def checked(
        cls, parameterisation: Parameterisation, fitted_grid: Quadrature, above: Any, on: str
    ) -> Self:
        try:
            cuts = np.array(above, float, ndmin=1)
        except (TypeError, ValueError):
            cuts = np.empty(0)
        if cuts.ndim > 1 or not 0 < len(cuts) <= _MOST_CUTS or not np.isfinite(cuts).all():
            raise ModelError(f"above must be a severity, or a list of up to {_MOST_CUTS}, not {above!r}.")
        on, highest = (
            one_of("on", on, SCALES),
            sum(steps[-1] for steps in parameterisation.schema.coding.steps),
        )
        if on == "score" and not ((cuts > 0) & (cuts < highest)).all():
            raise ModelError(
                f"With on='score', above must lie between 0 and {highest}: each item counts from 0."
            )
        if on == "theta" and parameterisation.n_classes > 1 and parameterisation.model.scale == "raw":
            raise ModelError(
                "With scale='raw' each class has its own scale, so a trait value is no one severity. "
                "Use on='score', or fit with the default scale."
            )
        # A cut falls between nodes, and so needs closer ones than the likelihood does.
        quadrature = fitted_grid.respaced(min(0.7 * fitted_grid.spacing, _WIDEST_SPACING), margin=0.5)
        return cls(parameterisation, quadrature, cuts, on)

    def above(self, x: Floats, reported: Parameters, order: tuple[int, ...]) -> Floats:
        """[point, cut]: the part of each point's mass that lies above. The zero class is below every cut."""
        parameterisation, axis = self.parameterisation, self.quadrature.axis
        levels = self._scores(x) if self.on == "score" else self._theta(reported)[np.argsort(order)]
        lines = levels.reshape(
            parameterisation.n_classes, len(axis), -1
        )  # [class, first factor, second factor]
        parts = np.empty((*lines.shape, len(self.cuts)))
        for c, second in np.ndindex(len(lines), lines.shape[2]):
            curve = CubicSpline(axis, lines[c, :, second])
            parts[c, :, second] = np.column_stack([self._where_above(curve, cut) for cut in self.cuts])
        special = [0.0] * parameterisation.model.zero_inflated + [
            1.0
        ] * parameterisation.model.ceiling_inflated
        return np.vstack([parts.reshape(-1, len(self.cuts)), np.outer(special, np.ones(len(self.cuts)))])

    def _theta(self, reported: Parameters) -> Floats:
        """[reported class, node]. The nodes are centred where the covariates are at their means."""
        center = self.parameterisation.schema.trait_terms.center[: reported.trait_slope.shape[1]]
        mean = reported.mean + reported.trait_slope @ np.array(center)
        theta: Floats = mean[:, None] + reported.sd[:, None] * self.quadrature.first
        return theta

    def _scores(self, x: Floats) -> Floats:
        prob = self._curves.at(x)[:, : self._curves.n_ordinary]
        scores: Floats = (
            np.concatenate([(0, *steps) for steps in self.parameterisation.schema.coding.steps]) @ prob
        )
        return scores

    def _where_above(self, curve: CubicSpline, cut: float) -> Floats:
        """[node]: weights that integrate a cubic spline through the nodes where `curve` exceeds `cut`."""
        axis = self.quadrature.axis
        edges = np.concatenate([axis[:1], curve.solve(cut, extrapolate=False), axis[-1:]])
        areas = np.diff(self._area(edges), axis=0)  # [stretch, node]
        weights: Floats = (curve((edges[:-1] + edges[1:]) / 2) > cut) @ areas / areas.sum(axis=0)
        return weights

    @cached_property
    def _curves(self) -> ItemProbabilities:
        return ItemProbabilities(self.parameterisation, self.quadrature.first, self.quadrature.second)

    @cached_property
    def _area(self) -> PPoly:
        return CubicSpline(self.quadrature.axis, np.eye(len(self.quadrature.axis))).antiderivative()
