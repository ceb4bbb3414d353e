"""Observed against expected sum scores, each person's being the sum of the items that they answered.

    E[exp(−iω · sum)] = Σ over points of prior · Π over answered items of E[exp(−iω · score) | point]

Inverting that transform gives the expected counts. The test is Pearson's on bands of scores, adjusted in mean
and variance for the fitted parameters (after Li & Cai 2018).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from mixirt.arrays import Bools, Floats, Ints, slices
from mixirt.checks.points import Points, distinct_rows
from mixirt.checks.significance import ChiSquare, adjusted, bands, two_sided
from mixirt.compiled import compiled

LEAST_EXPECTED = 10  # people in a band of scores
_MOST_BANDS = 40
_VALUES_AT_ONCE = 2**20
_ABSORBED = 0.01  # with less of its variance left, a residual is one that the model fits by construction

Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class AllZero:
    """The `observed` and `expected` share who gave the lowest answer to every item they answered, and `p`."""

    observed: float
    expected: float
    p: float


class SumScores:
    """`merged` holds the same patterns as `points`, and supplies their scores."""

    def __init__(self, points: Points, merged: Points) -> None:
        self._points, self._merged, self._forms = points, merged, points.forms
        self._stride = math.gcd(*points.item_score.tolist())
        self._item_score = points.item_score // self._stride
        self._score = np.zeros(len(points.codes), np.intp)  # [pattern]
        for item, codes in enumerate(points.codes.T):
            self._score += np.append(self._item_score[points.cells(item)], 0)[codes]
        self._all_zero = ((points.codes < 0) | (points.codes == points.floor)).all(axis=1)
        highest = self._item_score[points.lowest + points.sizes - 1]
        self._count = int((self._forms.answered @ highest).max()) + 1  # of possible sums
        self._length = self._count | 1  # odd, so that even chances give no transform of zero

    @cached_property
    def table(self) -> pd.DataFrame:
        spectrum = np.concatenate([self._forms.weight @ spectra for _, spectra in self._transforms()])
        expected = np.fft.irfft(spectrum, self._length)[: self._count]
        expected[expected < 1e-14 * self._points.n] = 0
        observed = np.bincount(self._score, self._points.weight, len(expected))
        score = self._stride * np.arange(len(expected))
        return pd.DataFrame({"score": score, "observed": observed, "expected": expected})

    @cached_property
    def test(self) -> ChiSquare:
        count = self._band[-1] + 1
        if count < 2:
            return ChiSquare()
        residual, covariance, _ = self._corrected
        sd = np.sqrt(np.bincount(self._band, self.table["expected"]))
        squares, covariance = np.sum((residual[:-1] / sd) ** 2), covariance[:-1, :-1] / np.outer(sd, sd)
        if np.trace(covariance) < _ABSORBED * count:
            return ChiSquare()
        return adjusted(squares, covariance, self._points.design_df, count - 1)

    @cached_property
    def all_zero(self) -> AllZero:
        n, p = self._points.n, math.nan
        observed = float(self._points.weight @ self._all_zero)
        share = float(self._forms.weight @ self._zero_chance) / n
        if share * n < LEAST_EXPECTED:
            if not self._points.has_design:  # so few have no pull on the parameters
                count = round(observed)
                tails = bdtr(count, n, share), bdtrc(count - 1, n, share)
                p = min(2 * float(np.min(tails)), 1)
        else:
            residual, covariance, left = self._corrected
            if left[-1] > _ABSORBED:
                p = two_sided(residual[-1:] / np.sqrt(covariance[-1, -1]), self._points.design_df)[0]
        return AllZero(observed / n, share, float(p))

    @property
    def notes(self) -> list[str]:
        notes = ["A skipped item counts as its lowest answer."] if self._points.is_filled else []
        if not self._forms.answered.all():
            notes.append(
                "Each person's sum score, observed and expected, is over the items that they answered."
            )
        if math.isnan(self.test.p):
            notes.append("Sum scores have no test: there are too few people, or the model fits them exactly.")
        if math.isnan(self.all_zero.p):
            rare = self.all_zero.expected * self._points.n < LEAST_EXPECTED
            why = (
                "too few are expected to correct it for the design" if rare else "the parameters reproduce it"
            )
            notes.append(f"The all-zero share has no test: {why}.")
        return notes

    @cached_property
    def _band(self) -> Ints:
        return bands(self.table["expected"].to_numpy(), LEAST_EXPECTED, _MOST_BANDS)

    def _transforms(self) -> Iterator[tuple[Ints, Complexes]]:
        """In chunks: frequencies, and the transform[form, frequency] of the sum's distribution."""
        points, forms, every = self._points, self._forms, np.arange(self._length // 2 + 1)
        used = np.flatnonzero(points.prior.any(axis=0))
        prior, answered = np.ascontiguousarray(points.prior[:, used]), np.ascontiguousarray(forms.answered)
        size = len(every) * max(len(used) * len(points.names), len(answered))
        for frequencies in np.array_split(every, min(size // _VALUES_AT_ONCE + 1, len(every))):
            waves = np.exp(-2j * np.pi / self._length * np.outer(self._item_score, frequencies))
            cells = map(points.cells, range(len(points.sizes)))
            factors = np.array([points.prob[own][:, used].T @ waves[own] for own in cells], complex)
            factors[np.abs(factors) < 1e-12] = 1e-12
            yield frequencies, _spectra(answered, forms.profile, prior, factors)

    def _chances_of(self, member: Bools) -> Floats:
        """[form, band] from member[score, band], by Parseval's theorem."""
        weights = np.fft.rfft(member, self._length, axis=0).conj() * 2 / self._length
        weights[0] /= 2
        chances = np.zeros((len(self._forms.weight), member.shape[1]))
        for frequencies, spectra in self._transforms():
            chances += (spectra @ weights[frequencies]).real
        return chances

    @cached_property
    def _zero_chance(self) -> Floats:
        """[form]"""
        points, forms = self._points, self._forms
        chance, logs = np.empty(len(forms.weight)), np.log(points.prob[points.lowest + points.floor])
        for rows in slices(len(chance), _VALUES_AT_ONCE // logs.shape[1] + 1):
            answered, place = distinct_rows(forms.answered[rows])
            chance[rows] = np.vecdot(np.exp(answered @ logs)[place], points.prior[forms.profile[rows]])
        return chance

    @cached_property
    def _corrected(self) -> tuple[Floats, Floats, Floats]:
        """For the bands, then all-zero: the residuals, their covariance, and the share of variance left."""
        points, weight = self._points, self._points.weight
        member = self._band[:, None] == np.arange(self._band[-1] + 1)
        chance = np.column_stack([self._chances_of(member), self._zero_chance])
        own = np.column_stack([member[self._score], self._all_zero]) - chance[self._forms.of_pattern]
        residual, left = self._merged.net_of_fitting(own)
        whole = np.maximum(weight @ own**2, 1e-300)
        # The model knows a rare band's variance better than the few people in it do.
        rescale = np.sqrt(self._forms.weight @ np.abs(chance * (1 - chance)) / whole)
        if points.has_design:  # but an excess there may be one cluster's, which the model cannot know
            rescale = np.maximum(rescale, 1)
        return residual, points.variance_of_totals(left * rescale), weight @ left**2 / whole


@compiled
def _spectra(answered: Bools, profile: Ints, prior: Floats, factors: Complexes) -> Complexes:
    """[form, frequency] from factors[item, point, frequency]. Few missing items are divided out."""
    n_items, n_points, n_waves = factors.shape
    flat, size = factors.reshape(n_items, -1), n_points * n_waves
    inverse, whole, product = 1 / flat, np.ones(size, np.complex128), np.empty(size, np.complex128)
    for item in range(n_items):
        whole *= flat[item]
    spectra = np.zeros((len(profile), n_waves), np.complex128)
    for form in range(len(profile)):
        count, changed = 0, form == 0
        for item in range(n_items):
            count += answered[form, item]
            changed |= answered[form, item] != answered[form - 1, item]
        if changed:
            dividing = 2 * count > n_items
            table = inverse if dividing else flat
            for at in range(size):
                product[at] = whole[at] if dividing else 1
            for item in range(n_items):
                if answered[form, item] != dividing:
                    for at in range(size):
                        product[at] *= table[item, at]
        for point in range(n_points):
            for wave in range(n_waves):
                spectra[form, wave] += prior[profile[form], point] * product[point * n_waves + wave]
    return spectra
