"""Choosing the items of a short form, and measuring what it loses.

The form minimises the mean over θ of 1 / (1 + σ²·I(θ)), with I the test information and σ² the factor's
variance. That is about the share of the variance that stays error. Items are added one at a time, and then
exchanged while that helps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mixirt.arrays import Floats
from mixirt.errors import ModelError
from mixirt.results.information import Information
from mixirt.scoring.score_tables import ScoreTables
from mixirt.scoring.t_scores import norms, pooled

SCALES = ("theta", "t_score", "score")
_FARTHEST = 6.0  # SDs from the mean


@dataclass(frozen=True)
class Aim:
    """Where one factor should be measured well: in the population, over a range, or at a cut-off."""

    factor: int
    information: Information
    weight: Floats  # [class, theta]
    variance: float
    cutoff: float | None

    @classmethod
    def of(cls, tables: ScoreTables, factor: int, pool: list[int], ends: Floats | None, on: str) -> "Aim":
        """`ends` holds the two ends of a range, or a cut-off alone."""
        draw, shares = tables.draw, tables.fitted.regular_shares
        means, covariance = pooled(draw, shares)
        mean = means[factor]
        sd = covariance[factor, factor] ** 0.5
        weight = shares[:, None]
        if ends is None:
            theta = mean + sd * np.linspace(-5, 5, 51)
            weight = weight * draw.density(theta)[:, factor]
        else:
            is_of_the_sum = on == "score" or len(ends) == 1
            if is_of_the_sum and not tables.rises_with(pool, *(own[:, 1 + factor] for own in tables.outputs)):
                raise ModelError(
                    "The sum of these items falls as the trait rises, so it has no cut-off above which "
                    "people are cases. Give the items with negative slopes in `reverse`, and fit again."
                )
            given, ends = ends, _as_theta(tables, factor, pool, ends, on)
            if not (np.abs(ends - mean) < _FARTHEST * sd).all():
                raise ModelError(
                    f"{' to '.join(f'{end:g}' for end in given)} is beyond the population, with on={on!r}. "
                    "Say which scale is meant: on='theta', on='t_score' or on='score'."
                )
            theta = np.linspace(ends[0], ends[-1], 21 if ends[1:].size else 1)
            weight = weight * np.ones(len(theta))
        cutoff = float(theta[0]) if len(theta) == 1 else None
        return cls(factor, Information(draw, factor, theta), weight / weight.sum(), sd**2, cutoff)

    def error(self, counted: Floats) -> float:
        return float(np.sum(self.weight / (1 + self.variance * self.information.of(counted))))


def _as_theta(tables: ScoreTables, factor: int, pool: list[int], values: Floats, on: str) -> Floats:
    """A cut-off on the sum score lies between that score and the one below."""
    if on == "score":
        score, joint = tables.joint(pool)
        theta, has = (own[:, 1 + factor] for own in tables.outputs)
        places = values - 0.5 if len(values) == 1 else values
        return np.asarray(np.interp(places, score, joint @ (has * theta) / (joint @ has), np.nan, np.nan))
    mean, sd = norms(tables.draw, tables.fitted.regular_shares)[:, 1 + factor]
    return values if on == "theta" else mean + sd * (values - 50) / 10


def chosen_items(
    aims: Sequence[Aim], n_items: int, pool: list[int], kept: list[int], length: int
) -> list[int]:
    def error(items: list[int]) -> float:
        counted = np.bincount(items, minlength=n_items).astype(float)
        return sum(aim.error(counted) for aim in aims)

    def best_addition(items: list[int]) -> list[int]:
        return min(([*items, j] for j in pool if j not in items), key=error)

    form, before = kept, np.inf
    while len(form) < length:
        form = best_addition(form)
    while (now := error(form)) < before - 1e-12:
        before = now
        for leaving in form[len(kept) :]:
            form = best_addition([j for j in form if j != leaving])
    return sorted(form)


@np.errstate(invalid="ignore", divide="ignore")
def measures(tables: ScoreTables, aim: Aim, items: list[int], pool: list[int]) -> dict[str, float]:
    """Of the form with these items. All but the first two are exact, and for its sum score."""
    parameterisation, prior = tables.parameterisation, tables.prior
    counted = np.bincount(items, minlength=len(parameterisation.items)).astype(float)
    score, joint = tables.joint(items)
    theta, has = (own[:, 1 + aim.factor] for own in tables.outputs)
    total, first, second = (joint @ (has * theta**power) for power in range(3))
    variance = second.sum() / total.sum() - (first.sum() / total.sum()) ** 2
    error = (second.sum() - np.nansum(first**2 / total)) / total.sum()
    sd = norms(tables.draw, tables.fitted.regular_shares)[1, 1 + aim.factor]
    found = {
        "items": sum(aim.factor in parameterisation.items[j].factors for j in items),
        "information": np.sum(aim.weight * aim.information.of(counted)),
        "reliability": 1 - error / variance,
        "error of the T-score": 10 * np.sqrt(error) / sd,
    }
    if not parameterisation.schema.coding.skip_rules:  # the rest is then independent given the point
        mean, noise = tables.moments(items)  # [point]: the sum's mean and its error variance
        whole, whole_noise = tables.moments(pool)
        (own, common), (_, other) = np.cov(mean, whole, aweights=prior, bias=True)
        found["correlation with the full sum"] = (common + prior @ noise) / np.sqrt(
            (own + prior @ noise) * (other + prior @ whole_noise)
        )
    if aim.cutoff is not None:
        severity = np.array([spec.severity for spec in parameterisation.specs], float)[tables.spec]
        # The step is as wide as the points are apart, so that no point lies just on one side of it.
        width = np.sqrt(aim.variance) * (0.012 if len(parameterisation.latent.names) == 1 else 0.05)
        above = ndtr((np.where(has, theta, severity) - aim.cutoff) / width)
        cases, others = (joint @ np.nan_to_num(own) for own in (above, 1 - above))
        is_positive = np.maximum.accumulate(np.nan_to_num(first / total, nan=-np.inf)) >= aim.cutoff
        found["cut-off score"] = score[is_positive][0] if is_positive.any() else np.nan
        found["sensitivity"] = cases[is_positive].sum() / cases.sum()
        found["specificity"] = others[~is_positive].sum() / others.sum()
    return found


def loss_table(tables: ScoreTables, aims: Sequence[Aim], form: list[int], pool: list[int]) -> pd.DataFrame:
    """With several factors, each is measured by the sum of its own items."""
    parameterisation, rows = tables.parameterisation, []
    for aim in aims:
        full, short = (
            [j for j in own if aim.factor in parameterisation.items[j].factors] for own in (pool, form)
        )
        found = {"full": measures(tables, aim, full, full)}
        found["short"] = measures(tables, aim, short, full) if short else {"items": 0}
        own = pd.DataFrame(found).rename_axis("measure").reset_index()
        rows.append(own.assign(factor=parameterisation.latent.factors[aim.factor]))
    table = pd.concat(rows, ignore_index=True)[["factor", "measure", "full", "short"]]
    return table if parameterisation.n_factors > 1 else table.drop(columns="factor")
