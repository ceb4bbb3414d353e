"""Rules for integrating over the standardised latent variables z.

Nodes are evenly spaced. For smooth integrands the trapezoid rule converges faster than any power of the
spacing (Trefethen & Weideman, 2014), and unlike Gauss-Hermite nodes these suit any density.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtri

from mixirt.arrays import Floats, Ints

NORMAL_REACH = 4.6  # of a normal variable other than the first
_SCATTER_SD = 1.15
_SCATTER_STEP = 0.05


@dataclass(frozen=True)
class Axis:
    """`spacing` times each whole number from `low` to `high`."""

    spacing: float
    low: int
    high: int

    @classmethod
    def spanning(cls, spacing: float, low: float, high: float) -> Self:
        return cls(spacing, math.floor(low / spacing), math.ceil(high / spacing))

    def __len__(self) -> int:
        return self.high - self.low + 1

    @property
    def nodes(self) -> Floats:
        return self.spacing * np.arange(self.low, self.high + 1.0)

    @property
    def ends(self) -> tuple[float, float]:
        return self.spacing * self.low, self.spacing * self.high

    def covers(self, other: Self) -> bool:
        """Whether it is about as fine and as wide as `other`, or more so."""
        is_wide = self.ends[0] < other.ends[0] + 0.7 and self.ends[1] > other.ends[1] - 0.7
        return is_wide and self.spacing <= 1.12 * other.spacing

    def respaced(self, spacing: float, margin: float = 0.0) -> Self:
        return self.spanning(spacing, self.ends[0] - margin, self.ends[1] + margin)


@dataclass(frozen=True)
class Quadrature:
    """An axis for each correlated dimension, and one spacing for all specific factors.

    With `draws`, each pattern is integrated by importance sampling, and the axes are those of its tables.
    """

    axes: tuple[Axis, ...]
    specific_spacing: float = 0.0
    draws: int = 0
    is_coarse: bool = False  # on purpose, so that it stays so as the parameters move

    @property
    def specific_axis(self) -> Axis:
        steps = math.ceil(NORMAL_REACH / self.specific_spacing - 0.5) if self.specific_spacing else 0
        return Axis(self.specific_spacing or 1.0, -steps, steps)

    @property
    def spacing(self) -> float:
        """The finest."""
        return min((axis.spacing for axis in self.axes), default=1.0)

    def __len__(self) -> int:
        return self.draws or math.prod(map(len, (*self.axes, self.specific_axis)))

    def covers(self, other: Self) -> bool:
        pairs = zip(self.axes, other.axes, strict=True)
        return all(a.covers(b) for a, b in pairs) and self.specific_spacing <= 1.12 * other.specific_spacing

    def respaced(self, spacing: float, margin: float = 0.0) -> Self:
        """With the first axis changed."""
        return replace(
            self, axes=(*(axis.respaced(spacing, margin) for axis in self.axes[:1]), *self.axes[1:])
        )

    def coarser(self) -> Self:
        """For the way to a maximum: `finer` undoes it. With two dimensions it has about 40% of the nodes."""
        if self.draws or self.is_coarse:
            return self
        axes = tuple(axis.respaced(min(axis.spacing / 0.7, 1.0), -0.9) for axis in self.axes)
        return type(self)(axes, self.specific_spacing * 1.15, is_coarse=True)

    def finer(self) -> Self:
        """Closer nodes over a wider range, and more draws."""
        axes = tuple(axis.respaced(0.7 * axis.spacing, 0.8 * (not self.draws)) for axis in self.axes)
        return type(self)(axes, 0.8 * self.specific_spacing, 4 * self.draws)


@dataclass(frozen=True)
class Nodes:
    """Nodes that all people share. `weight` leaves out the first variable's density, which may be any."""

    axes: tuple[Axis, ...]  # at least one, even with no latent variables
    place: Ints  # [axis, node]: its position on each
    weight: Floats  # [node]
    size: int  # the number of latent variables

    def __len__(self) -> int:
        return len(self.weight)

    @cached_property
    def values(self) -> Floats:
        """[axis, position], padded with zeros."""
        values = np.zeros((len(self.axes), max(map(len, self.axes))))
        for row, axis in zip(values, self.axes, strict=True):
            row[: len(axis)] = axis.nodes
        return values

    @cached_property
    def z(self) -> Floats:
        """[latent variable, node]"""
        return np.take_along_axis(self.values, self.place, axis=1)[: self.size]


@lru_cache(maxsize=64)
def product_nodes(axes: tuple[Axis, ...]) -> Nodes:
    size, axes = len(axes), axes or (Axis(1.0, 0, 0),)
    place = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    squares = sum(
        (axis.nodes[at] ** 2 for axis, at in zip(axes[1:], place[1:], strict=True)), np.zeros(place.shape[1])
    )
    return Nodes(axes, place, np.exp(-0.5 * squares), size)


@lru_cache(maxsize=8)
def scattered_nodes(size: int, count: int, spreads: tuple[float, ...] = ()) -> Nodes:
    """Quasi-random nodes from a normal with these SDs, for when a product of axes would be too large."""
    sd = np.array([*spreads, *[1.0] * (size - len(spreads))])[:, None] * _SCATTER_SD ** min(1, 4 / size)
    steps = np.rint(sd * ndtri(sobol_points(size, count) + 0.5**31).T / _SCATTER_STEP).astype(np.int64)
    z = _SCATTER_STEP * steps
    axes = tuple(Axis(_SCATTER_STEP, int(row.min()), int(row.max())) for row in steps)
    weight = np.exp(0.5 * ((z / sd) ** 2).sum(axis=0) - 0.5 * (z[1:] ** 2).sum(axis=0))
    return Nodes(axes, np.ascontiguousarray(steps - steps.min(axis=1, keepdims=True)), weight, size)


@lru_cache(maxsize=8)
def sobol_points(size: int, count: int) -> Floats:
    """[point, dimension] in the unit cube: a scrambled Sobol sequence, the same on every call."""
    from scipy.stats import qmc

    points: Floats = qmc.Sobol(size, seed=np.random.default_rng(0)).random(count)
    return points
