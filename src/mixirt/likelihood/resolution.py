"""Choosing a grid that resolves a model at given parameters."""

import math
from functools import lru_cache

import numpy as np

from mixirt.arrays import Floats
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.item_probabilities import ItemProbabilities
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.prior_weights import FARTHEST_SHIFT
from mixirt.model.densities import Density

FINEST_SPACING = 0.04
_WIDEST_SPACING = 0.6
_LADDER = 0.9  # spacings come from a ladder, so that nearby fits use the very same grid
_TAIL = 3e-7  # the mass left beyond each end
_FARTHEST = 20.0

_PROBE_STEP = 0.2
_PROBE: Floats = _PROBE_STEP * np.arange(-16, 17)
_DENSITY_STEP = 0.1
_DENSITY_NODES: Floats = _DENSITY_STEP * np.arange(-128, 128)


def choose_quadrature(
    parameterisation: Parameterisation, patterns: Patterns, x: Floats, answers: int | None = None
) -> Quadrature:
    """A spacing h misses a posterior of SD s by about exp(-2π²s²/h²), and a slope a by exp(-2π²/(a·h))."""
    params = parameterisation.unpack(x)
    shapes = set(map(tuple, params.shape.tolist()))
    lows, highs, sharpnesses = zip(
        *(_extent(parameterisation.density, shape) for shape in shapes), strict=True
    )
    low, high, sharpness = min(lows), max(highs), max(sharpnesses)
    # Nobody answers more items than the longest booklet holds.
    information = (
        _item_information(parameterisation, x)
        * (answers or patterns.most_answers)
        / len(parameterisation.items)
    )
    slope = np.abs(params.slope * params.sd[:, None]) + 1e-3
    spacing = _on_ladder(min(1.3 / np.sqrt(information.sum(axis=0).max() + sharpness**2), 1.6 / slope.max()))
    second = 0.0
    if parameterisation.model.second_factor:
        across = (information * (params.loading / slope).T[..., None] ** 2).sum(axis=0).max()
        second = _on_ladder(min(1.4 / np.sqrt(across + 1), 1.6 / (np.abs(params.loading).max() + 1e-3)), 1.2)
    if parameterisation.model.trait_on:
        shift = (patterns.profiles.trait @ params.trait_slope.T / params.sd).clip(
            -FARTHEST_SHIFT, FARTHEST_SHIFT
        )
        low, high = low + shift.min(), high + shift.max()
    return Quadrature(
        spacing,
        low=math.floor(max(low, -_FARTHEST) / spacing),
        high=math.ceil(min(high, _FARTHEST) / spacing),
        second_spacing=second and max(second, 0.2),
    )


def _on_ladder(spacing: float, widest: float = _WIDEST_SPACING) -> float:
    rungs = max(np.ceil(np.log(max(spacing, FINEST_SPACING) / widest) / np.log(_LADDER) - 0.3), 0)
    return float(widest * _LADDER**rungs)


@lru_cache(maxsize=64)
def _extent(density: Density, shape: tuple[float, ...]) -> tuple[float, float, float]:
    """The density's two ends, and 1 / SD of the normal whose spectrum dies out where its own does."""
    mass = density.heights(np.array(shape), _DENSITY_NODES)[0]
    mass = mass / mass.sum()
    low, high = _DENSITY_NODES[np.searchsorted(np.cumsum(mass), [_TAIL, 1 - _TAIL])]
    spectrum, faint = np.abs(np.fft.rfft(mass)), 2e-3
    frequency = np.flatnonzero(spectrum > faint)[-1] * 2 * np.pi / (len(mass) * _DENSITY_STEP)
    return min(low, -4.0), max(high, 4.0), frequency / np.sqrt(-2 * np.log(faint))


@lru_cache(maxsize=8)
def _probing(parameterisation: Parameterisation) -> ItemProbabilities:
    return ItemProbabilities(parameterisation, _PROBE, np.zeros(len(_PROBE)))


def _item_information(parameterisation: Parameterisation, x: Floats) -> Floats:
    """[item, class, probe], per unit of the standardised trait."""
    curves = _probing(parameterisation)
    prob = curves.at(x)[:, : curves.n_ordinary]
    root = np.sqrt(prob).reshape(len(prob), parameterisation.n_classes, -1)
    return np.add.reduceat(
        ((root[..., 1:] - root[..., :-1]) * (2 / _PROBE_STEP)) ** 2, parameterisation.first_cells
    )
