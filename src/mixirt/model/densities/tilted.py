"""Densities whose logarithm is a curve of free shape plus the quadratic that standardises it."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from mixirt.arrays import Floats
from mixirt.compiled import compiled
from mixirt.model.densities.base import Density


class Tilted(Density):
    """log f(z) = shape · basis(z) + tilt · (z, z²), with the tilt solved for mean 0 and variance 1."""

    regular = True

    @abstractmethod
    def basis(self, nodes: Floats) -> Floats:
        """[parameter, node]. No combination of the rows is a quadratic."""

    def tilt(self, shape: Floats) -> tuple[Floats, Floats]:
        """The tilt, and its derivative[parameter, tilt]."""
        basis, powers, _ = _tabulated(self, self.lattice[0], self.lattice[-1], len(self.lattice))
        return _solve_tilt(np.ascontiguousarray(shape), basis, powers)

    def heights(self, shape: Floats, nodes: Floats) -> tuple[Floats, Floats]:
        basis, powers, inside = _tabulated(self, nodes[0], nodes[-1], len(nodes))
        tilt, tilt_derivative = self.tilt(shape)
        log_height = shape @ basis + tilt @ powers
        height = inside * np.exp(log_height - log_height.max())
        return height, height * (basis + tilt_derivative @ powers)

    def piles_up(self, shape: Floats) -> bool:
        mass, place = self.masses(shape, self.lattice)[0], self.lattice
        ends = [(mass[side * place > 5].sum(), mass[abs(side * place - 4.5) < 0.5].sum()) for side in (-1, 1)]
        return any(outer > max(2 * inner, 0.003) for outer, inner in ends)

    def starts(self, rng: np.random.Generator) -> Iterator[Floats]:
        # The normal is no stationary point of these curves, so it is a good start.
        yield np.zeros(self.size)
        bulk = self.basis(np.linspace(-2.5, 2.5, 11))
        while True:
            yield rng.normal(0, 0.7, self.size) / np.maximum(np.ptp(bulk, axis=1), 1.0)

    def embed(self, inner: Density, shape: Floats) -> Floats | None:
        if isinstance(inner, Tilted) and inner != self and np.array_equal(inner.lattice, self.lattice):
            span = np.hstack([self.basis(self.lattice).T, np.vander(self.lattice, 3)])
            curves = inner.basis(self.lattice).T
            mapping = np.linalg.lstsq(span, curves)[0]
            if np.allclose(span @ mapping, curves, atol=1e-6):
                embedded: Floats = mapping[: self.size] @ shape
                return embedded
        return super().embed(inner, shape)


@lru_cache(maxsize=256)
def _tabulated(density: Tilted, low: float, high: float, size: int) -> tuple[Floats, Floats, Floats]:
    """The basis, (z, z² - 1), and the part of each node's cell that lies within the density's range."""
    nodes, step = np.linspace(low, high, size, retstep=True)
    lattice = density.lattice
    edge = lattice[-1] + (lattice[1] - lattice[0]) / 2
    inside = np.clip((edge - np.abs(nodes)) / step + 0.5, 0, 1)
    nodes = np.clip(nodes, lattice[0], lattice[-1])
    return np.ascontiguousarray(density.basis(nodes)), np.array([nodes, nodes**2 - 1]), inside


@compiled
def _solve_tilt(shape: Floats, basis: Floats, powers: Floats) -> tuple[Floats, Floats]:
    """Newton's method on the log normaliser, which is convex and least where E z = E (z² - 1) = 0."""
    size, n_nodes = basis.shape
    curve, mass = np.zeros(n_nodes), np.empty(n_nodes)
    for k in range(size):
        for node in range(n_nodes):
            curve[node] += shape[k] * basis[k, node]
    linear, square, step_linear, step_square, least = 0.0, -0.5, 0.0, 0.0, np.inf
    total = uu = uv = vv = determinant = 1.0
    for _ in range(500):
        top = -np.inf
        for node in range(n_nodes):
            mass[node] = curve[node] + linear * powers[0, node] + square * powers[1, node]
            top = max(top, mass[node])
        total = u = v = uu = uv = vv = 0.0
        for node in range(n_nodes):
            mass[node] = np.exp(mass[node] - top)
            first, second = mass[node] * powers[0, node], mass[node] * powers[1, node]
            total, u, v = total + mass[node], u + first, v + second
            uu, uv = uu + first * powers[0, node], uv + first * powers[1, node]
            vv += second * powers[1, node]
        if top + np.log(total) > least + 1e-12:
            step_linear, step_square = step_linear / 2, step_square / 2
            linear, square = linear + step_linear, square + step_square
            continue
        least, u, v = top + np.log(total), u / total, v / total
        uu, uv, vv = uu / total - u * u + 1e-12, uv / total - u * v, vv / total - v * v + 1e-12
        determinant = uu * vv - uv * uv
        if abs(u) + abs(v) < 1e-12:
            break
        step_linear, step_square = (vv * u - uv * v) / determinant, (uu * v - uv * u) / determinant
        shrink = max(1.0, abs(step_linear) / 3, abs(step_square))
        step_linear, step_square = step_linear / shrink, step_square / shrink
        linear, square = linear - step_linear, square - step_square
    else:
        linear = np.nan  # a wild shape: the optimiser steps back
    tilt, derivative = np.empty(2), np.empty((size, 2))
    tilt[0], tilt[1] = linear, square
    for k in range(size):
        u = v = 0.0
        for node in range(n_nodes):
            u += mass[node] * basis[k, node] * powers[0, node] / total
            v += mass[node] * basis[k, node] * powers[1, node] / total
        derivative[k, 0], derivative[k, 1] = (uv * v - vv * u) / determinant, (uv * u - uu * v) / determinant
    return tilt, derivative
