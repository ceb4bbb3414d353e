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

from mixirt.arrays import Floats, slices
from mixirt.checks.points import Points
from mixirt.checks.skip_rules import with_skips_lowest
from mixirt.results.fitted import Fitted
from mixirt.results.population_points import PopulationPoints


class Reliability:
    """Sum scores are those of someone from the whole sample who answers all that is asked."""

    def __init__(self, fitted: Fitted) -> None:
        self._points = Points(fitted, merge=False)
        self._population = PopulationPoints(fitted, fitted.sample.patterns)
        self._items = range(len(fitted.parameterisation.items))

    def score_table(self) -> pd.DataFrame:
        table = self._population.by_score(self._items)
        return table[["theta", "se", "share", *table.filter(regex="^p_")]].reset_index()

    def table(self) -> pd.DataFrame:
        points = self._points
        score, joint = self._population.joint(self._items)
        theta, has = (own[:, 0] for own in self._population.outputs)
        powers = np.arange(3)[:, None]
        by_pattern = {name: points.weight * sums for name, sums in points.score_moments().items()}
        rows: list[tuple[str, Floats]] = [(f"{name} score (EAP)", sums) for name, sums in by_pattern.items()]
        if rows:
            rows.insert(1, (f"{next(iter(by_pattern))} score from the sum", has * theta**powers @ joint.T))
        rows.append(("sum score, by the model", score**powers @ joint))
        values = {name: _reliability(own) for name, own in rows}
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
        for rows in slices(len(points.codes), 8192):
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


def _reliability(sums: Floats) -> float:
    """From sums[power 0 to 2, row] of the value, where a row is a pattern, a score or a point."""
    weight, first, second = sums[:, sums[0] > 0]
    if not len(weight):
        return np.nan
    mean = first / weight
    explained = weight @ (mean - np.average(mean, weights=weight)) ** 2
    return float(explained / (explained + np.maximum(second - first * mean, 0).sum()))
