"""Linking two calibrations through common items: θ_target = slope · θ_source + intercept.

Each method makes some features of the anchors agree, in least squares (Kolen & Brennan, 2014, chapter 6):

    stocking-lord   the sum of the expected scores, over the target population
    haebara         each category's probability, over the target population
    mean-mean       the sums of the discriminations and of the thresholds
    mean-sigma      the sums of the thresholds and of their squares

Errors are by the delta method, for independent samples (Ogasawara, 2001). An anchor is tested for drift by
Lord's (1980) chi-square, with the constants' own error allowed for.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.optimize import least_squares
from scipy.special import fdtrc

from mixirt.arrays import Floats, Ints
from mixirt.checks.significance import holm
from mixirt.errors import ModelError, listing
from mixirt.estimation.covariance import jacobian
from mixirt.model import Parameters
from mixirt.model.items import ItemSpec
from mixirt.results.fitted import Fitted

METHODS = ("stocking-lord", "haebara", "mean-mean", "mean-sigma")
LEAST_GAP = 0.03  # between an anchor's two expected-score curves, as a share of its range, that is flagged
_Z = np.linspace(-5, 5, 41)
_WEIGHT = np.exp(-0.5 * _Z**2) / np.exp(-0.5 * _Z**2).sum()


@dataclass(frozen=True)
class Anchor:
    """One item in one calibration. Its parameters are each step's slope, then intercept, then any extras."""

    item: ItemSpec
    position: int
    steps: tuple[int, ...]  # those that both calibrations have
    points: Ints  # [common step]: what it adds to the item's score; 1, unless the options have no order

    def parameters(self, reported: Parameters, c: int) -> Floats:
        j, count = self.position, len(self.item.steps)
        slopes = reported.scoring[c, j, :count] * reported.slope[c, j].sum()
        extras = [reported[extra.name][c, j] for extra in self.item.family.extras]
        return np.concatenate([slopes, reported.intercept[c, j, :count], extras])

    def moved(self, values: Floats, constants: Floats) -> Floats:
        slopes, intercepts, extras = self._parts(values)
        return np.concatenate(
            [slopes / constants[0], intercepts - slopes * constants[1] / constants[0], extras]
        )

    def common(self, values: Floats) -> Floats:
        slopes, intercepts, extras = self._parts(values)
        return np.concatenate([slopes[self._common_steps], intercepts[self._common_steps], extras])

    def curves(self, values: Floats, theta: Floats) -> Floats:
        """[common step, theta]: the chance of reaching it."""
        slopes, intercepts, extras = (own[:, None] for own in self._parts(values))
        prob = self.item.family.probabilities(np.clip(slopes * theta + intercepts, -300, 300), extras)
        return np.asarray(prob[::-1].cumsum(axis=0)[-2::-1][self._common_steps])

    def features(self, method: str, theta: Floats, values: Floats) -> Floats:
        if method == "stocking-lord":
            return np.asarray(self.points @ self.curves(values, theta) * np.sqrt(_WEIGHT))
        if method == "haebara":
            chances = np.diff(self.curves(values, theta), axis=0, prepend=1, append=0)
            return np.asarray(chances * np.sqrt(_WEIGHT)).ravel()
        slopes, intercepts, _ = self._parts(values)
        thresholds = -(intercepts / slopes)[self._common_steps]
        return np.array(
            [thresholds.sum(), slopes.mean() if method == "mean-mean" else thresholds @ thresholds]
        )

    @property
    def _common_steps(self) -> list[int]:
        return [self.item.steps.index(step) for step in self.steps]

    def _parts(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        count = len(self.item.steps)
        return values[:count], values[count : 2 * count], values[2 * count :]


class Side:
    """The anchors of one calibration, with their parameters and the covariance of those."""

    def __init__(self, fitted: Fitted, c: int, anchors: list[Anchor]) -> None:
        self.anchors, self.values = anchors, [anchor.parameters(fitted.reported, c) for anchor in anchors]
        names = [anchor.item.name for anchor, own in zip(anchors, self.values, strict=True) for _ in own]
        self.covariance: Floats = np.zeros((len(names), len(names)))
        self.is_known, self.freedom = np.ones(len(names), bool), fitted.covariance.degrees_of_freedom
        if fitted.covariance.matrix.any():
            found = fitted.delta.of(
                lambda *at: np.concatenate([a.parameters(at[-1], c) for a in anchors]), items=names
            )
            self.covariance, self.is_known = found.covariance, np.isfinite(found.se)


class FactorLink:
    """For one factor. The vector ψ is the source's anchor parameters, and then the target's."""

    def __init__(self, source: Side, target: Side, method: str, mean: float, sd: float) -> None:
        self._source, self._target, self._method, self._theta = source, target, method, mean + sd * _Z
        self._covariance = block_diag(source.covariance, target.covariance)
        self.freedom = min(source.freedom, target.freedom, 1e9)  # of a survey design
        anchors = [*source.anchors, *target.anchors]
        # Rasch-type items fix the unit in both.
        self._has_slope = any(anchor.item.family.free_slope for anchor in anchors)
        if method.startswith("mean") and (own := [a.item.name for a in anchors if not a.item.has_location]):
            raise ModelError(f"{method} needs thresholds, which {listing(set(own))} lack. Use 'haebara'.")
        if method == "mean-sigma" and self._has_slope and sum(len(a.steps) for a in source.anchors) < 2:
            raise ModelError("mean-sigma needs at least two thresholds. Give more anchors.")

    def solve(self, used: Sequence[int]) -> tuple[Floats, Floats]:
        """The slope and the intercept from these anchors, and their derivatives[constant, ψ]."""
        source, target, is_summed = self._source, self._target, self._method != "haebara"
        estimated = slice(0 if self._has_slope else 1, 2)  # of the constants
        kept = slice(1 if self._method.startswith("mean") and not self._has_slope else None)  # of features

        def features(side: Side, k: int, values: Floats) -> Floats:
            return side.anchors[k].features(self._method, self._theta, values)[kept]

        def moved(constants: Floats, k: int, values: Floats) -> Floats:
            return features(source, k, source.anchors[k].moved(values, constants))

        def residuals(free: Floats) -> Floats:
            own = [moved(complete(free), k, source.values[k]) - wanted[k] for k in used]
            return np.asarray(np.sum(own, axis=0) if is_summed else np.concatenate(own))

        def complete(free: Floats) -> Floats:
            """The slope and the intercept. A slope that is not free is 1."""
            return np.append(1.0, free)[-2:]

        wanted = {k: features(target, k, target.values[k]) for k in used}
        start, lowest = self._start(used)[estimated], np.array([1e-3, -np.inf])[estimated]
        found = least_squares(
            residuals, start, "3-point", (lowest, np.inf), xtol=1e-12, ftol=1e-14, gtol=1e-14
        )
        constants, blocks = complete(found.x), []
        for side, sign, of in (
            (source, 1, partial(moved, constants)),
            (target, -1, partial(features, target)),
        ):
            own = [
                sign * jacobian(partial(of, k), values)
                if k in used
                else np.zeros((len(wanted[used[0]]) * is_summed, len(values)))
                for k, values in enumerate(side.values)
            ]
            blocks.append(np.hstack(own) if is_summed else block_diag(*own))
        derivatives = np.zeros((2, len(self._covariance)))
        derivatives[estimated] = -np.linalg.pinv(np.asarray(found.jac, float)) @ np.hstack(blocks)
        return constants, derivatives

    def errors(self, derivatives: Floats) -> Floats:
        """NaN if neither calibration has errors, or if an anchor's parameter is not determined."""
        is_known = self._covariance.any() and self._source.is_known.all() and self._target.is_known.all()
        return np.where(is_known, np.sqrt(np.vecdot(derivatives @ self._covariance, derivatives)), np.nan)

    def drift(self) -> pd.DataFrame:
        """A drifting anchor biases the link, and so makes the others look off. The tests therefore use a link
        from which flagged anchors are dropped, worst first, as long as a majority remains.
        """
        count = len(self._source.anchors)
        used = list(range(count))
        while True:
            table = self._tests(*self.solve(used))
            flagged = table.loc[used].query("drift")
            if flagged.empty or 2 * (len(used) - 1) <= count:
                return table
            used.remove(flagged.sort_values(["chi2", "gap"]).index[-1])

    def _start(self, used: Sequence[int]) -> Floats:
        """The ratio of the slopes, and the shift that then matches the intercepts."""

        def lines(side: Side) -> Floats:
            """[slope | intercept, common step]"""
            pairs = ((side.anchors[k], side.values[k]) for k in used)
            return np.hstack([a.common(values)[: 2 * len(a.steps)].reshape(2, -1) for a, values in pairs])

        (slopes, intercepts), (new_slopes, new_intercepts) = lines(self._source), lines(self._target)
        if slopes @ new_slopes <= 0:
            raise ModelError(
                "The anchors run in opposite directions in the two calibrations. Reverse one's items."
            )
        shift = new_slopes @ (intercepts - new_intercepts) / (new_slopes @ new_slopes)
        return np.array([np.linalg.norm(slopes) / np.linalg.norm(new_slopes), shift])

    def _tests(self, constants: Floats, derivatives: Floats) -> pd.DataFrame:
        source, target, rows = self._source, self._target, []
        ends = np.cumsum([0, *map(len, source.values + target.values)])
        for k, (one, other) in enumerate(zip(source.anchors, target.anchors, strict=True)):
            own, theirs = (np.arange(ends[i], ends[i + 1]) for i in (k, k + len(source.anchors)))
            difference = partial(_difference, one, other, len(own))
            point = np.concatenate([constants, source.values[k], target.values[k]])
            by_point = jacobian(difference, point)
            gradient = by_point[:, :2] @ derivatives
            gradient[:, [*own, *theirs]] += by_point[:, 2:]
            variances, axes = np.linalg.eigh(gradient @ self._covariance @ gradient.T)
            kept = variances > max(1e-9 * variances[-1], 1e-10)
            components = difference(point) @ axes[:, kept]
            chi2 = np.sum(components**2 / variances[kept]) if kept.any() else np.nan
            apart = one.curves(one.moved(source.values[k], constants), self._theta)
            apart = one.points @ (apart - other.curves(target.values[k], self._theta)) / len(one.points)
            rows.append((one.item.name, apart @ _WEIGHT, np.sqrt(apart**2 @ _WEIGHT), chi2, kept.sum()))
        table = pd.DataFrame(rows, columns=["item", "difference", "gap", "chi2", "df"])
        # The adjusted Wald F (Korn & Graubard, 1990), which is the chi-square test without a design.
        df = table["df"].to_numpy(float)
        denominator = self.freedom - df + 1
        p = fdtrc(df, denominator, table["chi2"].to_numpy() / np.maximum(df, 1) * denominator / self.freedom)
        p_holm = holm(p)
        is_significant = ~(p_holm >= 0.05)  # without a test, the gap alone decides
        return table.assign(p=p, p_holm=p_holm, drift=(table["gap"] > LEAST_GAP) & is_significant)


def _difference(one: Anchor, other: Anchor, count: int, point: Floats) -> Floats:
    """`point` is the two constants, the source's `count` parameters, and the target's."""
    return one.common(one.moved(point[2 : 2 + count], point[:2])) - other.common(point[2 + count :])


def anchor_pairs(
    source: Fitted, target: Fitted, names: Sequence[str]
) -> dict[int, list[tuple[Anchor, Anchor]]]:
    """By the source's factor. An anchor is on one factor in each, and at the first of any occasions."""
    found: dict[int, list[tuple[Anchor, Anchor]]] = {}
    if any(fitted.parameterisation.latent.is_exploratory for fitted in (source, target)):
        raise ModelError(
            "Exploratory factors differ by a rotation, not just by scale. Name each factor's items."
        )
    own, theirs = (
        {
            item.name: (item, j)
            for j, item in enumerate(fitted.parameterisation.items)
            if len(item.factors) == 1 and item.factors[0] in fitted.parameterisation.latent.first_occasion
        }
        for fitted in (source, target)
    )
    scores = target.parameterisation.by_item(target.parameterisation.category_scores(target.reported))
    for name in (name for name in names if name in own and name in theirs):
        (one, _), (other, j) = own[name], theirs[name]
        steps = tuple(step for step in one.steps if step in other.steps)
        is_plain = len(one.steps) == len(other.steps) == 1 and one.family.extras == other.family.extras
        if not is_plain and type(one.family).probabilities is not type(other.family).probabilities:
            raise ModelError(
                f"{name!r} is a {one.family.name} item in the source but {other.family.name} in the target. "
                "Fit both with one family, or leave it out of `anchors`."
            )
        if steps:
            points = np.diff(scores[j][np.isin(other.scores, (other.scores[0], *steps))].argsort().argsort())
            found.setdefault(one.factors[0], []).append(
                (Anchor(*own[name], steps, points), Anchor(*theirs[name], steps, points))
            )
    if not found:
        raise ModelError(
            "The calibrations share no item that is on one factor in each. Give common items the same names."
        )
    for d, pairs in found.items():
        if len({other.item.factors for _, other in pairs}) > 1:
            raise ModelError(
                f"The anchors of the source's {source.parameterisation.latent.factors[d]!r} are on several "
                "factors in the target. Name those of one factor in `anchors`."
            )
    return found


def on_new_scale(fitted: Fitted, constants: Floats, norms: Floats) -> Fitted:
    """From constants[slope | intercept, factor], which its standard errors take as known."""
    linking, linked = fitted.linking, copy(fitted)
    change = np.array([np.ones(fitted.reported.sd.shape), np.zeros(fitted.reported.sd.shape)])
    change = change if linking.change is None else linking.change.copy()
    change[..., : constants.shape[1]] *= constants[0]
    change[1, :, : constants.shape[1]] += constants[1]
    for name in ("reported", "estimates"):
        vars(linked).pop(name, None)
    linked.linking = replace(linking, change=change, norms=norms)
    linked.delta = replace(fitted.delta, summaries=replace(fitted.delta.summaries, linking=linked.linking))
    return linked
