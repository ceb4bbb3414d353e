"""Reliability, and the table from sum scores to the trait (Lord & Wingersky 1984).

    reliability = Var(E[value | data]) / (Var(E[value | data]) + E[Var(value | data)])

The value is the trait, among people who have one, or the sum score given the point.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.checks.points import Points
from mixirt.compiled import compiled


@compiled
def with_item(chances: Floats, scores: Ints, prob: Floats) -> Floats:
    """Lord and Wingersky's step: chances[score, point] of a sum, once it takes in prob[category, point]."""
    longer = np.zeros((len(chances) + scores[-1], chances.shape[1]))
    for total in range(len(chances)):
        for category in range(len(scores)):
            row = total + scores[category]
            for point in range(chances.shape[1]):
                longer[row, point] += chances[total, point] * prob[category, point]
    return longer


class Reliability:
    """Whatever concerns sum scores is for someone who answers every item, drawn from the whole sample."""

    def __init__(self, points: Points) -> None:
        self._points, self._support = points, points.refined()

    @cached_property
    def _by_score(self) -> tuple[Ints, Floats]:
        """The possible scores, and joint[score, point]."""
        points, support, stride = self._points, self._support, np.gcd.reduce(self._points.item_score)
        joint, prob = support.mass[None], np.ascontiguousarray(support.prob)
        for cells in map(points.cells, range(len(points.names))):
            joint = with_item(joint, points.item_score[cells] // stride, prob[cells])
            joint[joint < 1e-280] = 0  # subnormal numbers are slow
        possible = np.flatnonzero(joint.any(axis=1))
        return stride * possible, joint[possible]

    @cached_property
    def score_table(self) -> pd.DataFrame:
        score, joint = self._by_score
        theta, variance, _ = _moments(joint, self._support.theta)
        share = joint.sum(axis=1)
        columns = self._points.class_columns(joint @ self._support.member / share[:, None])
        return pd.DataFrame({"score": score, "theta": theta, "se": variance**0.5, "share": share, **columns})

    def table(self) -> pd.DataFrame:
        points, support = self._points, self._support
        means = points.by_item(points.item_score[:, None] * support.prob)  # [item, point]
        noise = points.by_item(points.item_score[:, None] ** 2 * support.prob) - means**2
        parts = [
            _moments(points.weight[rows, None] * each, points.theta) for rows, each in points.posteriors()
        ]
        values = {
            "trait score (EAP)": _signal_share(*map(np.concatenate, zip(*parts, strict=True))),
            "trait score from the sum": _signal_share(*_moments(self._by_score[1], support.theta)),
            "sum score, by the model": _signal_share(means.sum(axis=0), noise.sum(axis=0), support.mass),
            "sum score, Cronbach's alpha": self._alpha,
        }
        return pd.DataFrame({"measure": list(values), "value": list(values.values())})

    @property
    def notes(self) -> list[str]:
        notes = []
        if np.isnan(self._alpha):
            notes.append("There is no Cronbach's alpha: some pairs of items were never answered together.")
        if not self._points.forms.answered.all():
            notes.append("The score table and the sum's reliability are for someone who answers every item.")
        return notes

    @cached_property
    def _alpha(self) -> float:
        """From pairwise covariances."""
        points, count = self._points, len(self._points.names)
        people, sums, products = np.zeros((3, count, count))
        for start in range(0, len(points.codes), 8192):
            codes, weight = points.codes[start : start + 8192], points.weight[start : start + 8192, None]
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
def _moments(joint: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """Each [row] of joint[row, point]: the trait's mean and variance, and the mass of the points with one."""
    total, first, second = (joint @ np.where(np.isnan(theta), 0, theta**power) for power in range(3))
    return first / total, np.maximum(second / total - (first / total) ** 2, 0), total


def _signal_share(mean: Floats, variance: Floats, weight: Floats) -> float:
    if not weight.any():
        return np.nan
    mean, variance, weight = (values[weight > 0] for values in (mean, variance, weight))
    signal = weight @ (mean - np.average(mean, weights=weight)) ** 2
    return float(signal / (signal + weight @ variance))
