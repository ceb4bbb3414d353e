"""Davidian curves: the square of a polynomial times a normal density."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import hermite_e
from scipy.special import factorial

from mixirt.arrays import Floats
from mixirt.model.densities.base import LATTICE, ClosedForm, Complexes, Density
from mixirt.model.densities.mixture import Mixture


@dataclass(frozen=True)
class Davidian(ClosedForm):
    """A Davidian curve: the normal density times a squared polynomial of some `degree`.

    The shape holds the coefficients of the orthonormal Hermite polynomials; the constant's is 1.

    Examples:
        >>> import mixirt as mx
        >>> mx.Model("2pl", trait=mx.Davidian(4)).trait
        'davidian:4'
    """

    degree: int = 4

    keyword = "davidian"
    usage = "davidian:DEGREE"

    def __post_init__(self) -> None:
        self._require("DEGREE", self.degree, 1, 10)

    def __str__(self) -> str:
        return f"davidian:{self.degree}"

    @property
    def size(self) -> int:
        return self.degree

    @cached_property
    def _powers(self) -> Floats:
        """[polynomial, power]"""
        powers = np.zeros((self.degree + 1, self.degree + 1))
        for k, unit in enumerate(np.eye(self.degree + 1)):
            powers[k, : k + 1] = hermite_e.herme2poly(unit) / np.sqrt(factorial(k))
        return powers

    @cached_property
    def _quadrature(self) -> tuple[Floats, Floats]:
        """Powers[power, node] and weights[node, moment] that give the first moments exactly."""
        nodes, weights = hermite_e.hermegauss(self.degree + 2)
        powers = np.vander(nodes, self.degree + 1, increasing=True).T
        return powers, weights[:, None] * np.vander(nodes, 3, increasing=True)

    def formula(self, shape: Complexes, nodes: Floats) -> Complexes:
        coefficients = self._powers[0] + shape @ self._powers[1:]  # [case, power]
        powers, weights = self._quadrature
        total, first, second = ((coefficients @ powers) ** 2 @ weights).T[..., None]
        mean = first / total
        raw = mean + np.sqrt(second / total - mean * mean) * nodes
        polynomial = coefficients[:, -1:]
        for power in range(self.degree - 1, -1, -1):
            polynomial = polynomial * raw + coefficients[:, power, None]
        height: Complexes = polynomial * polynomial * np.exp(-0.5 * raw * raw)
        return height

    def parameters(self, shape: Floats) -> dict[str, float]:
        return {f"coefficient_{k}": float(value) for k, value in enumerate(shape, start=1)}

    def shape_of(self, values: Floats) -> Floats:
        return values

    def typical(self) -> list[Floats]:
        return [shape.copy() for shape in self._typical]

    @cached_property
    def _typical(self) -> list[Floats]:
        """Curves with a dip or a shoulder, then the nearest curves to the typical mixtures."""
        dips = [(0.0, 0.5), (0.6, 0.5), (-0.6, 0.5)] if self.degree > 1 else [(1.0,), (-1.0,)]
        mixture, shapes = Mixture(2), [np.pad(dip, (0, self.degree - len(dip))) for dip in dips]
        basis = self._powers @ np.vander(LATTICE, self.degree + 1, increasing=True).T
        for shape in mixture.typical() if self.degree > 2 else ():  # before that, the nearest is the normal
            coefficients = basis @ np.sqrt(mixture.masses(shape, LATTICE)[0] * np.exp(-0.5 * LATTICE**2))
            shapes.append(coefficients[1:] / coefficients[0])
        return shapes

    def starts(self, rng: np.random.Generator) -> Iterator[Floats]:
        while True:
            shape = rng.normal(0, 0.5 / np.sqrt(np.arange(1, self.degree + 1)))
            yield shape
            yield shape * (-1.0) ** np.arange(1, self.degree + 1)  # its mirror image

    def simpler(self) -> tuple[Density, ...]:
        return (Davidian(self.degree - 1),) if self.degree > 1 else ()

    def embed(self, inner: Density, shape: Floats) -> Floats | None:
        if isinstance(inner, Davidian) and inner.degree <= self.degree:
            return np.pad(shape, (0, self.degree - inner.degree))
        return super().embed(inner, shape)

    def bounds(self) -> Floats:
        return np.full(self.size, 20.0)
