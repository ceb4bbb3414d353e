"""Overall fit: M2 or C2, with RMSEA and SRMSR."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtr, chndtrinc

from mixirt.arrays import Bools
from mixirt.checks.covariances import Covariances
from mixirt.checks.leftover import Leftover
from mixirt.checks.margins import LEAST_PEOPLE, Margins
from mixirt.checks.points import Points
from mixirt.checks.significance import MOST_VALUES, ChiSquare

MOST_MARGINS = 2_000


@dataclass(frozen=True)
class Overall:
    name: str
    statistic: float
    df: float
    p: float
    rmsea: float
    rmsea_lower: float  # of a 90% interval
    rmsea_upper: float
    srmsr: float


class OverallFit:
    """Any set of margins gives a valid test, so of too many pairs a fixed sample is used."""

    def __init__(self, points: Points) -> None:
        groups = [Margins(points, group) for group in np.unique(points.patterns.profiles.group).tolist()]
        self.groups, self._points = groups, points
        self._name = "M2" if self._points.sizes.max() == 2 else "C2"
        self._people = np.sum([margins.people * margins.paired for margins in groups], axis=0)
        self._all_pairs = np.flatnonzero(self._people)
        most = MOST_MARGINS / math.sqrt(len(groups))  # in each group
        if self._points.fitted.has_design:
            most = min(MOST_MARGINS, MOST_VALUES / len(self._points.fitted.sample.rows)) / len(groups)
        self._room = max(int(most - (self._points.sizes - 1).sum()), 0)
        self.uses_every_pair = len(self._all_pairs) <= self._room

    @cached_property
    def _pairs(self) -> Bools:
        pairs = np.zeros(self._people.shape, bool)
        pairs.flat[np.random.default_rng(0).permutation(self._all_pairs)[: self._room]] = True
        return pairs

    @cached_property
    def leftover(self) -> Leftover:
        return Leftover(self.groups, np.arange(len(self._pairs) if self._room else 0), self._pairs)

    @cached_property
    def covariances(self) -> list[Covariances]:
        return [Covariances.of(margins) for margins in self.groups]

    @cached_property
    def result(self) -> Overall:
        test = self.leftover.test()
        rmsea, lower, upper = self._rmsea(test)
        return Overall(self._name, test.statistic, test.df, test.p, rmsea, lower, upper, self._srmsr())

    @property
    def notes(self) -> list[str]:
        name, used, pairs = self._name, int(self._pairs.sum()), len(self._all_pairs)
        if not pairs:
            return [f"There is no {name}: no two items were both answered by {LEAST_PEOPLE} people or more."]
        if self.leftover.df < 1 and self.uses_every_pair:
            return [
                f"There is no {name}: the model has as many parameters as the items and their pairs have "
                f"margins ({self.leftover.size}), so nothing is left to test."
            ]
        if self.leftover.df < 1:
            return [
                f"There is no {name}: with this many items, groups or survey rows it would take too long."
            ]
        if not self.uses_every_pair:
            return [
                f"{name} and RMSEA use a fixed random sample of {used:,} of the {pairs:,} pairs of items."
            ]
        return []

    def _rmsea(self, test: ChiSquare) -> list[float]:
        """With its interval. Misfit builds up with the people who answered a pair, so they stand for n."""
        if math.isnan(test.p):
            return [math.nan] * 3
        shifts = [max(test.statistic - test.df, 0)]
        for level in (0.95, 0.05):
            reached = chdtr(test.df, test.statistic) > level
            shifts.append(_noncentrality(test, level) if reached else 0)
        people = self._people[self._pairs].mean()
        return [math.sqrt(test.scale * shift / (self.leftover.df * people)) for shift in shifts]

    def _srmsr(self) -> float:
        squares = people = 0.0
        for margins, covariances in zip(self.groups, self.covariances, strict=True):
            gap = covariances.correlation_gaps()
            counted = margins.paired & np.isfinite(gap)
            squares += float(margins.people[counted] @ gap[counted] ** 2)
            people += margins.people[counted].sum()
        return math.sqrt(squares / people) if people else math.nan


def _noncentrality(test: ChiSquare, level: float) -> float:
    """At which the statistic is the `level` quantile. Far out the distribution is normal."""
    shift = test.statistic - test.df
    if shift > 1e6:
        return shift + math.copysign(1.645, 0.5 - level) * math.sqrt(2 * test.df + 4 * shift)
    return float(chndtrinc(test.statistic, test.df, level))
