"""Observed against expected sum scores, each person's being the sum of the items that they answered."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from mixirt.arrays import Bools, Floats, Ints
from mixirt.checks.points import Points, distinct_rows
from mixirt.checks.significance import MOST_VALUES, ChiSquare, adjusted, bands, two_sided
from mixirt.compiled import compiled

LEAST_EXPECTED = 10  # people in a band of scores
_MOST_BANDS = 40
_MOST_GRADIENTS = 2 * MOST_VALUES
_ABSORBED = 0.01

Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class AllZero:
    """The share of people who gave the lowest answer to every item that they answered."""

    observed: float
    expected: float
    p: float


class SumScores:
    def __init__(self, points: Points) -> None:
        self._points, self._forms, patterns = points, points.forms, points.patterns
        self._stride = math.gcd(*points.marks.tolist())
        self._marks = points.marks // self._stride
        self._score = np.zeros(len(patterns), np.intp)  # [pattern]
        for item, codes in enumerate(patterns.codes.T):
            self._score += np.append(self._marks[points.cells(item)], 0)[codes]
        self._all_zero = patterns.codes.max(axis=1) == 0
        self._affordable = len(patterns) * len(points.x) <= _MOST_GRADIENTS

    @cached_property
    def table(self) -> pd.DataFrame:
        expected = self._forms.weight @ self._chances
        observed = np.bincount(self._score, self._points.patterns.weight, len(expected))
        score = self._stride * np.arange(len(expected))
        return pd.DataFrame({"score": score, "observed": observed, "expected": expected})

    @cached_property
    def test(self) -> ChiSquare:
        """Pearson's statistic on bands of scores, adjusted as by Li & Cai (2018)."""
        count = self._band[-1] + 1
        if not self._affordable or count < 2:
            return ChiSquare()
        residual, covariance, _ = self._corrected
        sd = np.sqrt(np.bincount(self._band, self.table["expected"]))
        squares, covariance = np.sum((residual[:-1] / sd) ** 2), covariance[:-1, :-1] / np.outer(sd, sd)
        if np.trace(covariance) < _ABSORBED * count:
            return ChiSquare()
        return adjusted(squares, covariance, self._points.design_freedom, count - 1)

    @cached_property
    def all_zero(self) -> AllZero:
        fitted, p = self._points.fitted, math.nan
        seen = float(self._points.patterns.weight @ self._all_zero)
        share = float(self._forms.weight @ self._zero_chance) / fitted.n
        if share * fitted.n < LEAST_EXPECTED:
            if not fitted.has_design:  # so few have no pull on the parameters
                count = round(seen)
                tails = bdtr(count, fitted.n, share), bdtrc(count - 1, fitted.n, share)
                p = min(2 * float(np.min(tails)), 1)
        elif self._affordable:
            residual, covariance, left = self._corrected
            if left[-1] > _ABSORBED:
                p = two_sided(residual / np.sqrt(np.diag(covariance)), self._points.design_freedom)[-1]
        return AllZero(seen / fitted.n, share, math.nan if fitted.model.zero_inflated else float(p))

    @property
    def notes(self) -> list[str]:
        notes = []
        if not self._forms.answered.all():
            notes.append(
                "Each person's sum score, observed and expected, is over the items that they answered."
            )
        if not self._affordable:
            return [
                *notes,
                f"Sum scores have no test: patterns times parameters exceed {_MOST_GRADIENTS:,}.",
            ]
        if math.isnan(self.test.p):
            notes.append("Sum scores have no test: there are too few people, or the model fits them exactly.")
        if math.isnan(self.all_zero.p):
            rare = self.all_zero.expected * self._points.fitted.n < LEAST_EXPECTED
            by_design = rare and not self._points.fitted.model.zero_inflated
            why = (
                "too few are expected to correct it for the design"
                if by_design
                else "the model fits it freely"
            )
            notes.append(f"The all-zero share has no test: {why}.")
        return notes

    @cached_property
    def _band(self) -> Ints:
        return bands(self.table["expected"].to_numpy(), LEAST_EXPECTED, _MOST_BANDS)

    @cached_property
    def _chances(self) -> Floats:
        """[form, score]. A sum's Fourier transform is the product of its items' transforms."""
        points, forms = self._points, self._forms
        highest = int((forms.answered @ self._marks[points.lowest + points.sizes - 1]).max())
        length = highest + 1 + highest % 2  # odd, so that even chances give no transform of zero
        waves = np.exp(-2j * np.pi / length * np.outer(self._marks, np.arange(length // 2 + 1)))
        used = np.flatnonzero(points.mass.any(axis=0))
        cells = map(points.cells, range(len(points.sizes)))
        factors = np.array([np.einsum("kp,kf->pf", points.prob[own][:, used], waves[own]) for own in cells])
        factors[np.abs(factors) < 1e-12] = 1e-12
        mass = np.ascontiguousarray(points.mass[:, used])
        spectra = _spectra(np.ascontiguousarray(forms.answered), forms.profile, mass, factors)
        chances: Floats = np.fft.irfft(spectra, length)[:, : highest + 1]
        return np.where(chances > 1e-14, chances, 0)

    @cached_property
    def _zero_chance(self) -> Floats:
        """[form]"""
        points, forms = self._points, self._forms
        chance, logs = np.empty(len(forms.weight)), np.log(points.prob[points.lowest])
        for start in range(0, len(chance), 8192):
            rows = slice(start, start + 8192)
            answered, place = distinct_rows(forms.answered[rows])
            chance[rows] = np.vecdot(np.exp(answered @ logs)[place], points.mass[forms.profile[rows]])
        return chance

    @cached_property
    def _corrected(self) -> tuple[Floats, Floats, Floats]:
        """For the bands, then all-zero: the residuals, their covariance, and the share of variance left.

        Fitting takes from each person's residual its regression on their gradient.
        """
        points, weight = self._points, self._points.patterns.weight
        member = self._band[:, None] == np.arange(self._band[-1] + 1)
        chance = np.column_stack([self._chances @ member, self._zero_chance])
        own = np.column_stack([member[self._score], self._all_zero]) - chance[self._forms.of_pattern]
        gradients = points.gradients()
        values, vectors = np.linalg.eigh(gradients.T * weight @ gradients)
        seen = values > 1e-10 * values[-1]
        gradients = gradients @ (vectors[:, seen] / np.sqrt(values[seen]))
        left = own - gradients @ (gradients.T @ (weight[:, None] * own))
        residual, whole = weight @ left, np.maximum(weight @ own**2, 1e-300)
        # A person's own pull on the regression shrinks their residual.
        sample = points.fitted.sample
        people = np.bincount(points.patterns.of_row, sample.data.counts[sample.rows])
        left /= np.sqrt(np.maximum(1 - weight / people * np.vecdot(gradients, gradients), 0.05))[:, None]
        # The model knows a rare band's variance better than the few people in it do.
        rescale = np.sqrt(self._forms.weight @ np.abs(chance * (1 - chance)) / whole)
        if points.fitted.has_design:  # but an excess there may be one cluster's, which the model cannot know
            rescale = np.maximum(rescale, 1)
        return residual, points.variance_of_totals(left * rescale), weight @ left**2 / whole


@compiled
def _spectra(answered: Bools, profile: Ints, mass: Floats, factors: Complexes) -> Complexes:
    """[form, frequency] from factors[item, point, frequency]. With few gaps, dividing them out is quicker."""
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
                spectra[form, wave] += mass[profile[form], point] * product[point * n_waves + wave]
    return spectra
