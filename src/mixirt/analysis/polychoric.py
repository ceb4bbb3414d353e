"""Tetrachoric and polychoric correlations (Olsson 1979).

The thresholds come from the margins. ρ then maximises Σ n_jk · log P_jk(ρ), where P_jk is the bivariate
normal probability of cell jk.
"""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import ndtr, ndtri

from mixirt.arrays import Floats, slices
from mixirt.likelihood.patterns import Patterns

_LIMIT = 0.999
_GOLDEN = (np.sqrt(5) - 1) / 2


def polychoric(patterns: Patterns) -> Floats:
    """[item, item], by Olsson's two steps on each pair's complete answers. NaN where a pair has none.

    An empty cell of a 2 × 2 table counts as half a person, as it would otherwise force ±1.
    """
    n_items, size = len(patterns.sizes), int(patterns.sizes.max())
    counts = np.zeros((n_items * size, n_items * size))
    for rows in slices(len(patterns), 5000):
        codes, weight = patterns.codes[rows], patterns.weight[rows]
        chosen = (codes[..., None] == np.arange(size)).reshape(len(codes), -1).astype(float)
        counts += chosen.T * weight @ chosen
    first, second = np.triu_indices(n_items, 1)
    tables = counts.reshape(n_items, size, n_items, size)[first, :, second]  # [pair, category, category]
    varies = ((tables.sum(axis=1) > 0).sum(axis=1) > 1) & ((tables.sum(axis=2) > 0).sum(axis=1) > 1)
    binary = varies & (patterns.sizes[first] == 2) & (patterns.sizes[second] == 2)
    tables[binary, :2, :2] += 0.5 * (tables[binary, :2, :2] == 0)
    matrix = np.full((n_items, n_items), np.nan)
    for pairs in np.array_split(np.flatnonzero(varies), 1 + varies.sum() * size**2 // 50_000):
        matrix[first[pairs], second[pairs]] = matrix[second[pairs], first[pairs]] = _correlations(
            tables[pairs]
        )
    np.fill_diagonal(matrix, 1)
    return matrix


def _thresholds(counts: Floats) -> Floats:
    """[pair, edge], the outer edges included, from counts[pair, category]."""
    below = np.pad(np.cumsum(counts, axis=1), ((0, 0), (1, 0)))
    thresholds: Floats = ndtri(below / below[:, -1:]).clip(-9, 9)
    return thresholds


def _correlations(tables: Floats) -> Floats:
    """Golden-section search on every pair's likelihood at once."""
    rows, columns = _thresholds(tables.sum(axis=2)), _thresholds(tables.sum(axis=1))

    def loglik(rho: Floats) -> Floats:
        cells = np.diff(
            np.diff(bivariate_normal(rows[:, :, None], columns[:, None], rho[:, None, None]), axis=1)
        )
        value: Floats = (tables * np.log(np.maximum(cells, 1e-16))).sum(axis=(1, 2))
        return value

    low, high = np.full(len(tables), -_LIMIT), np.full(len(tables), _LIMIT)
    inner = low + _GOLDEN * (high - low)
    value = loglik(inner)
    for _ in range(28):
        mirror = low + high - inner
        mirrored = loglik(mirror)
        better = mirrored > value
        worse = np.where(better, inner, mirror)
        inner, value = np.where(better, mirror, inner), np.maximum(mirrored, value)
        low, high = np.where(worse < inner, worse, low), np.where(worse < inner, high, worse)
    return np.asarray(inner)


def bivariate_normal(h: Floats, k: Floats, rho: Floats) -> Floats:
    """P(X < h, Y < k), by Plackett's integral over the angle asin(ρ)."""
    top, total = np.arcsin(rho), ndtr(h) * ndtr(k)
    for node, weight in zip(*leggauss(20), strict=True):
        angle = top * (node + 1) / 2
        exponent = (h * k * np.sin(angle) - (h * h + k * k) / 2) / np.cos(angle) ** 2
        total = total + weight * top / (4 * np.pi) * np.exp(exponent)
    probability: Floats = total
    return probability
