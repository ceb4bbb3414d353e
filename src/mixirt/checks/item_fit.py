"""Item fit: each answer against its probability given the person's other answers and covariates.

An answer is read as steps: at step k, those who reached category k go on or stop. Given the other answers the
steps are independent coin tosses, whichever items a person was asked. People are banded by their chance of
going on, and the bands' residuals, less what the item's own parameters could absorb, make a chi-square:

    residual[step, band] = Σ weight · (went on − chance) / √Σ weight · chance · (1 − chance)

This is Hosmer and Lemeshow's construction, applied to the conditional probabilities.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.checks.points import Points
from mixirt.checks.significance import ChiSquare, adjusted, bands, chi_square, column_basis, holm, project_out
from mixirt.errors import listing

LEAST_VARIANCE = 4.0  # of a band's count, as from 16 people with even chances
_SPARE_BANDS = 8  # per step, beyond those that the item's parameters use up
_SLICES, _PER_LOGIT = 1000, 50  # bands are made of thin slices of the log odds, so one pass will do


def item_table(points: Points, unselected: Points) -> tuple[pd.DataFrame, list[str]]:
    """`unselected` omits items whose being asked betrays other answers. The rest are tested without them."""
    kept = unselected.codes.max(axis=0) >= 0
    tallies = [_Tally(unselected if alone else points, item) for item, alone in enumerate(kept)]
    for source in {points, unselected}:
        for rows, posterior in source.posteriors():
            for tally in tallies:
                if tally.points is source:
                    tally.add(rows, posterior)
    tests = [tally.test() for tally in tallies]
    p = np.array([test.p for test in tests])
    table = pd.DataFrame(
        {"item": points.names, "people": points.forms.weight @ points.forms.answered}
    ).assign(chi2=[test.statistic for test in tests], df=[test.df for test in tests], p=p, p_holm=holm(p))
    notes = []
    if np.isnan(p).any():
        notes.append(
            f"No test for {listing(points.names[np.isnan(p)])}: too few people, or too few distinct patterns "
            "of other answers, for the number of parameters."
        )
    return table.assign(**_sizes_of_misfit(points)), notes


class _Tally:
    """One item's residual, variance and derivatives, summed by step and slice."""

    def __init__(self, points: Points, item: int) -> None:
        self.points, self._item, cells = points, item, points.cells(item)
        self._prob = points.prob[cells]
        own = points.prob_by_own[points.own[:, item] >= 0, cells]
        curves = np.concatenate([self._prob[None], own]).swapaxes(0, 1)
        self._reached = np.cumsum(curves[::-1], axis=0)[::-1]  # [category, value and derivatives, point]
        self._sums = np.zeros((len(self._prob) - 1, 2 + len(own), _SLICES))
        # For a design: the step, and its patterns, slices and residuals.
        self._kept: list[tuple[int, Ints, Ints, Floats]] = []

    def add(self, rows: slice, posterior: Floats) -> None:
        for step, patterns, residual, chance, slopes in self._steps(rows, posterior):
            log_odds = np.log(chance / (1 - chance))
            place = np.clip(log_odds * _PER_LOGIT + _SLICES / 2, 0, _SLICES - 1).astype(np.int16)
            weight = self.points.weight[patterns]
            for sums, values in zip(
                self._sums[step], [residual, chance * (1 - chance), *slopes], strict=True
            ):
                sums += np.bincount(place, weight * values, _SLICES)
            if self.points.has_design:
                self._kept.append((step, patterns.astype(np.int32), place, residual))

    def _steps(self, rows: slice, posterior: Floats) -> Iterator[tuple[int, Ints, Floats, Floats, Floats]]:
        codes = self.points.codes[rows, self._item]
        chose = [np.flatnonzero(codes == category) for category in range(len(self._prob))]
        table = self._reached.reshape(-1, posterior.shape[1])
        # Dividing by the answer's own probability leaves the posterior given the other answers, unnormalised.
        parts = [(table / prob) @ posterior[who].T for who, prob in zip(chose, self._prob, strict=True)]
        reached, who = np.hstack(parts).reshape(*self._reached.shape[:2], -1), np.concatenate(chose)
        start = 0
        for step in range(len(chose) - 1):
            here, beyond = reached[step, :, start:], reached[step + 1, :, start:]
            chance = np.clip(beyond[0] / here[0], 1e-12, 1 - 1e-12)
            slopes = (beyond[1:] - chance * here[1:]) / here[0]
            yield step, rows.start + who[start:], (codes[who[start:]] > step) - chance, chance, slopes
            start += len(chose[step])

    def test(self) -> ChiSquare:
        steps, parameters = len(self._sums), self._sums.shape[1] - 2
        band, count = np.empty((steps, _SLICES), np.intp), 0
        for step, sums in enumerate(self._sums):
            band[step] = count + bands(sums[1], LEAST_VARIANCE, _SPARE_BANDS - (-parameters // steps))
            count = band[step, -1] + 1
        totals = np.array([np.bincount(band.ravel(), sums.ravel()) for sums in self._sums.swapaxes(0, 1)])
        used = totals[1] >= LEAST_VARIANCE
        sd = np.sqrt(totals[1, used])
        basis = column_basis((totals[2:, used] / sd).T)
        residual, df = project_out(basis, totals[0, used] / sd), len(sd) - basis.shape[1]
        squares = float(residual @ residual)
        if df < 1 or not self._kept:
            return chi_square(squares, df)
        values = np.zeros((len(self.points.codes), count))
        for step, patterns, place, own in self._kept:
            values[patterns, band[step, place]] = own
        covariance = self.points.variance_of_totals(values[:, used]) / np.outer(sd, sd)
        covariance = project_out(basis, project_out(basis, covariance).T)
        return adjusted(squares, covariance, self.points.design_freedom, df)


def _sizes_of_misfit(points: Points) -> dict[str, Floats]:
    """RMSD, infit and outfit over the posteriors, but for points at which the item's answer is certain."""
    prob, counts = points.prob, np.zeros(points.prob.shape)
    for rows, posterior in points.posteriors():
        counts += points.indicators(rows).T @ (points.weight[rows, None] * posterior)
    counts *= (np.maximum.reduceat(prob, points.lowest) < 1)[points.item]
    people = points.by_item(counts)  # [item, point]
    residuals = counts / np.maximum(people, 1e-300)[points.item] - prob
    score = points.category[:, None]
    squares = (score - points.by_item(score * prob)[points.item]) ** 2
    seen, variance, total = (
        points.by_item(counts * squares),
        points.by_item(prob * squares),
        people.sum(axis=1),
    )
    return {
        "rmsd": np.sqrt((people * points.by_item(residuals**2)).sum(axis=1) / (total * points.sizes)),
        "infit": seen.sum(axis=1) / (people * variance).sum(axis=1),
        "outfit": (seen / variance).sum(axis=1) / total,
    }
