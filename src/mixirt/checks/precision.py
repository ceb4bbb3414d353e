"""How well the test measures: the sum-score-to-trait table, and reliability."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.checks.points import Points
from mixirt.estimation.scores import class_columns
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.resolution import choose_grid


def with_item(chances: Floats, marks: Ints, prob: Floats) -> Floats:
    """Lord and Wingersky's step: chances[score, point] of a sum, once it takes in prob[category, point]."""
    longer = np.zeros((len(chances) + marks[-1], chances.shape[1]))
    for mark, own in zip(marks, prob, strict=True):
        longer[mark : mark + len(chances)] += chances * own
    return longer


@dataclass(frozen=True)
class _Support:
    """The model's support points, with masses averaged over the sample's covariates."""

    prob: Floats  # [cell, point]; a cell is one category of one item
    mass: Floats  # [point]

    @classmethod
    def of(cls, likelihood: Likelihood, x: Floats) -> "_Support":
        slots, width = likelihood.layout.table.slots(x), likelihood.curves.width
        weight, tape = likelihood.patterns.profile_weight, likelihood.masses.forward(slots)
        pieces = (slice(start, start + 4096) for start in range(0, len(weight), 4096))
        mass = np.sum(
            [weight[piece] @ likelihood.masses.mass(tape, piece, width) for piece in pieces], axis=0
        )
        return cls(likelihood.curves.at(x), mass / weight.sum())


class Precision:
    """Whatever concerns sum scores is for someone who answers every item, drawn from the whole sample."""

    def __init__(self, points: Points) -> None:
        self._points, fitted = points, points.fitted
        needed = choose_grid(points.layout, points.patterns, points.x, len(points.names))
        self._grid = fitted.solution.grid.respaced(min(needed.spacing, fitted.solution.grid.spacing)).finer()
        self._support = _Support.of(Likelihood(points.layout, points.patterns, self._grid), points.x)

    @cached_property
    def _by_score(self) -> tuple[Ints, Floats, Floats]:
        """The possible scores, joint[score, point], and its part outside the special classes."""
        points, stride = self._points, np.gcd.reduce(self._points.marks)
        chances: Floats = np.ones((1, len(self._support.mass)))
        for item in range(len(points.names)):
            cells = points.cells(item)
            chances = with_item(chances, points.marks[cells] // stride, self._support.prob[cells])
        joint = chances * self._support.mass
        ordinary = joint[:, : points.layout.n_classes * len(self._grid)]
        possible = np.flatnonzero(ordinary.sum(axis=1) > 1e-300)
        return stride * possible, joint[possible], ordinary[possible]

    @cached_property
    def score_table(self) -> pd.DataFrame:
        (score, joint, ordinary), layout = self._by_score, self._points.layout
        theta, se = _moments(ordinary, self._points.theta(self._grid.first).ravel())
        special = joint[:, ordinary.shape[1] :][:, : layout.n_special]
        classes = np.hstack([ordinary.reshape(len(score), layout.n_classes, -1).sum(axis=2), special])
        share = joint.sum(axis=1)
        columns = class_columns(self._points.fitted.scale, classes / share[:, None])
        del columns["class"]
        return pd.DataFrame({"score": score, "theta": theta, "se": se, "share": share, **columns})

    def reliability(self) -> pd.DataFrame:
        points, table, support = self._points, self.score_table, self._support
        means = points.by_item(points.marks[:, None] * support.prob)  # [item, point]
        noise = points.by_item(points.marks[:, None] ** 2 * support.prob) - means**2
        by_score = self._by_score[2].sum(axis=1)
        values = {
            "trait score (EAP)": _signal_share(*self._eap()),
            "trait score from the sum": _signal_share(
                table["theta"].to_numpy(), table["se"].to_numpy() ** 2, by_score
            ),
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
        points, patterns, count = self._points, self._points.patterns, len(self._points.names)
        people, sums, products = np.zeros((3, count, count))
        for start in range(0, len(patterns), 8192):
            codes, weight = patterns.codes[start : start + 8192], patterns.weight[start : start + 8192, None]
            answered = (codes >= 0).astype(float)
            marks = points.marks[points.lowest + codes] * answered
            people += (weight * answered).T @ answered
            sums += (weight * marks).T @ answered
            products += (weight * marks).T @ marks
        if not people.all():
            return np.nan
        covariance = products / people - sums * sums.T / people**2
        return float(count / (count - 1) * (1 - np.trace(covariance) / covariance.sum()))

    def _eap(self) -> tuple[Floats, Floats, Floats]:
        """Per pattern: the trait's mean and variance, and the people outside the special classes."""
        points = self._points
        theta, parts = points.theta(points.fitted.solution.grid.first).ravel(), []
        for rows, posterior in points.posteriors():
            ordinary = posterior[:, : len(theta)]
            mean, sd = _moments(ordinary, theta)
            parts.append((mean, sd**2, points.patterns.weight[rows] * ordinary.sum(axis=1)))
        means, variances, people = map(np.concatenate, zip(*parts, strict=True))
        return means, variances, people


def _moments(joint: Floats, theta: Floats) -> tuple[Floats, Floats]:
    total = np.maximum(joint.sum(axis=1), 1e-300)
    mean = joint @ theta / total
    return mean, np.sqrt(np.maximum(joint @ theta**2 / total - mean**2, 0))


def _signal_share(mean: Floats, variance: Floats, weight: Floats) -> float:
    signal = weight @ (mean - np.average(mean, weights=weight)) ** 2
    return float(signal / (signal + weight @ variance))
