"""Reliability, and the table from sum scores to the trait (Lord & Wingersky 1984).

    reliability = Var(E[value | data]) / (Var(E[value | data]) + E[Var(value | data)])

The value is a latent variable, among people who have it, or the sum score given the point. With specific
factors there are also McDonald's omegas and the explained common variance, from the standardised loadings λ
(Rodriguez, Reise & Haviland, 2016). A factor's part of the variance of a sum of latent responses is (Σ λ)².
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.checks.points import Points, runs
from mixirt.checks.skip_rules import with_skips_lowest
from mixirt.results.sum_distribution import sum_distribution


class Reliability:
    """Sum scores are those of someone from the whole sample who answers all that is asked."""

    def __init__(self, points: Points) -> None:
        self._points, self._support = points, points.refined()

    @cached_property
    def _by_score(self) -> tuple[Ints, Floats]:
        """The possible scores, and their chances[score, point]."""
        points, stride = self._points, np.gcd.reduce(self._points.item_score)
        scores, prob = (
            np.split(own, points.lowest[1:]) for own in (points.item_score // stride, self._support.prob)
        )
        chances = sum_distribution(scores, prob, points.rules)
        possible = np.flatnonzero(chances @ self._support.prior)
        return stride * possible, chances[possible]

    @cached_property
    def score_table(self) -> pd.DataFrame:
        score, joint = self._by_score[0], self._by_score[1] * self._support.prior
        theta, variance, _ = _moments(self._sums_by_score)
        share = joint.sum(axis=1)
        columns = self._points.class_columns(joint @ self._support.member / share[:, None])
        return pd.DataFrame({"score": score, "theta": theta, "se": variance**0.5, "share": share, **columns})

    def table(self) -> pd.DataFrame:
        points, (score, chances) = self._points, self._by_score
        by_pattern = {name: points.weight * sums for name, sums in points.score_moments().items()}
        rows: list[tuple[str, Floats]] = [(f"{name} score (EAP)", sums) for name, sums in by_pattern.items()]
        if rows:
            rows.insert(1, (f"{next(iter(by_pattern))} score from the sum", self._sums_by_score))
        rows.append(
            ("sum score, by the model", score ** np.arange(3)[:, None] @ chances * self._support.prior)
        )
        values = {name: _signal_share(*_moments(own)) for name, own in rows}
        values |= {"sum score, Cronbach's alpha": self._alpha, **dict(self._omegas())}
        return pd.DataFrame({"measure": list(values), "value": list(values.values())})

    @property
    def notes(self) -> list[str]:
        notes = []
        if np.isnan(self._alpha):
            notes.append("There is no Cronbach's alpha: some pairs of items were never answered together.")
        if self._points.rules:
            notes.append(
                "The score table and the sum's reliability count a skipped item as its lowest answer."
            )
        elif not self._points.forms.answered.all():
            notes.append("The score table and the sum's reliability are for someone who answers every item.")
        return notes

    @cached_property
    def _sums_by_score(self) -> Floats:
        """[power 0 to 2, score], of the trait where there is one."""
        theta = self._support.theta
        powers = np.where(np.isnan(theta), 0, theta ** np.arange(3)[:, None])
        return np.asarray(powers * self._support.prior @ self._by_score[1].T)

    def _omegas(self) -> Iterator[tuple[str, float]]:
        general, specific = self._points.loadings
        if not specific:
            return
        loadings = np.column_stack([general, *(own for _, own in specific.values())])

        def shares(items: list[int] | slice) -> Floats:
            common = loadings[items].sum(axis=0) ** 2
            return np.asarray(common / (common.sum() + (1 - (loadings[items] ** 2).sum(axis=1)).sum()))

        yield "omega total", shares(slice(None)).sum()
        yield "omega hierarchical", shares(slice(None))[: general.shape[1]].sum()
        yield "explained common variance", (general**2).sum() / (loadings**2).sum()
        for k, (name, (items, _)) in enumerate(specific.items(), general.shape[1]):
            yield f"omega, {name} subscale", shares(items).sum()
            yield f"omega hierarchical, {name} subscale", shares(items)[k]

    @cached_property
    def _alpha(self) -> float:
        """From pairwise covariances."""
        points, count = self._points, len(self._points.names)
        people, sums, products = np.zeros((3, count, count))
        for rows in runs(len(points.codes), 8192):
            codes, weight = with_skips_lowest(points.codes[rows], points.rules), points.weight[rows, None]
            answered = (codes >= 0).astype(float)
            scores = points.item_score[points.lowest + codes] * answered
            people += (weight * answered).T @ answered
            sums += (weight * scores).T @ answered
            products += (weight * scores).T @ scores
        if not people.all():
            return np.nan
        covariance = products / people - sums * sums.T / people**2
        return float(count / (count - 1) * (1 - np.trace(covariance) / covariance.sum()))


@np.errstate(invalid="ignore")
def _moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, the variance and the weight, from sums[power 0 to 2, row]."""
    total, first, second = sums
    return first / total, np.maximum(second / total - (first / total) ** 2, 0), total


def _signal_share(mean: Floats, variance: Floats, weight: Floats) -> float:
    if not weight.any():
        return np.nan
    mean, variance, weight = (values[weight > 0] for values in (mean, variance, weight))
    signal = weight @ (mean - np.average(mean, weights=weight)) ** 2
    return float(signal / (signal + weight @ variance))
