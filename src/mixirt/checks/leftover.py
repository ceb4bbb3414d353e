"""What a set of margins leaves over once the parameters have been allowed for.

Its sum of squares is M2 (Maydeu-Olivares & Joe 2006), or with ordinal items C2 (Cai & Monroe 2014). Its part
along one pair's margin is the score test for freeing that margin. Known groups have margins of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, cholesky
from scipy.linalg.lapack import dtrtri

from mixirt.arrays import Bools, Floats, Ints
from mixirt.checks.margins import Margins
from mixirt.checks.significance import ChiSquare, adjusted, chi_square, outside, reach

_RIDGE = 1e-9  # on a correlation matrix, whose rounding errors are far smaller
_ABSORBED = 1e-4  # a margin with less of its variance left is one that the model fits by construction


@dataclass(frozen=True)
class _Block:
    margins: Margins
    left: Ints
    right: Ints
    whitener: Floats  # whitener @ residuals are uncorrelated, with variance 1
    derivative: Floats  # whitened

    @classmethod
    def of(cls, margins: Margins, left: Ints, right: Ints) -> "_Block":
        covariance, derivative = margins.null(left, right)
        sd = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
        covariance /= np.outer(sd, sd)
        np.fill_diagonal(covariance, 1 + _RIDGE)
        whitener = dtrtri(cholesky(covariance, lower=True, check_finite=False), lower=1)[0] / sd
        return cls(margins, left, right, whitener, whitener @ derivative)

    @property
    def items(self) -> tuple[Ints, Ints]:
        return self.margins.items_of(self.left), self.margins.items_of(self.right)


class Leftover:
    def __init__(self, groups: Sequence[Margins], items: Ints, pairs: Bools) -> None:
        self._points, self._pairs = groups[0].points, pairs
        chosen = ((margins, *margins.select(items, pairs)) for margins in groups)
        self._blocks = [_Block.of(margins, left, right) for margins, left, right in chosen if len(left)]
        self.size = sum(len(block.left) for block in self._blocks)
        derivatives = [block.derivative for block in self._blocks]
        self._basis = reach(np.vstack([np.empty((0, len(self._points.x))), *derivatives]))
        whitened = [b.whitener @ b.margins.residuals(b.left, b.right) for b in self._blocks]
        self._residual = outside(self._basis, np.concatenate([np.empty(0), *whitened]))
        self.df = self.size - self._basis.shape[1]

    def test(self) -> ChiSquare:
        squares = float(self._residual @ self._residual)
        if self.df < 1 or not self._points.fitted.has_design:
            return chi_square(squares, self.df)
        return adjusted(squares, self._design_covariance, self._points.design_freedom, self.df)

    @np.errstate(divide="ignore", invalid="ignore")
    def pair_z(self) -> tuple[Ints, Floats]:
        """Pairs, as flat indices of [item, item], and their z: NaN where the parameters absorb the pair."""
        count, start = len(self._pairs), 0
        parts = []  # per block: its rows, its pairs, and the direction[row, pair] of a like excess in each
        for block in self._blocks:
            (first, second), margins = block.items, block.margins
            paired = np.flatnonzero(second < count)
            first, second = first[paired], second[paired]
            unit = margins.people[first, second] * margins.within_sd[first] * margins.within_sd[second]
            rows, start = slice(start, start + len(block.left)), start + len(block.left)
            parts.append((rows, first * count + second, block.whitener[:, paired] * unit))
        pairs = np.unique(np.concatenate([np.empty(0, int), *(own for _, own, _ in parts)]))
        direction = np.zeros((self.size, len(pairs)))
        for rows, own, columns in parts:
            direction[rows, np.searchsorted(pairs, own)] = columns
        whole = np.sum(direction**2, axis=0)
        variance = whole - np.sum((self._basis.T @ direction) ** 2, axis=0)
        testable = variance > _ABSORBED * whole
        if self._points.fitted.has_design and testable.any():
            variance = np.sum(direction * (self._design_covariance @ direction), axis=0)
        return pairs, self._residual @ direction / np.sqrt(np.where(testable, variance, np.nan))

    @cached_property
    def _design_covariance(self) -> Floats:
        values = np.hstack([b.margins.pattern_residuals(b.left, b.right) for b in self._blocks])
        transform = outside(self._basis, block_diag(*(block.whitener for block in self._blocks)))
        return transform @ self._points.variance_of_totals(values) @ transform.T
