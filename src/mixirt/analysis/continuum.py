"""Kinds or degrees? Two latent classes against their own continuous counterpart.

Write the two classes' parameters as ψ(t) = ψ_a + t · (ψ_b - ψ_a), so that t is 0 or 1. The counterpart has
the same parameters, but its t is a shifted lognormal variable: it has one mode, and may be skewed. Any other
classes stay as they are. Both models are fitted, and compared by Vuong's (1989) statistic

    z = Σ w_i · d_i / sqrt(Σ w_i · (d_i - mean d)²)

where d_i is the difference between person i's log-likelihoods under the two. Classes that win must also fit
better than a counterpart whose t is spread evenly, since two points pass for short tails.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self, cast

import numpy as np
import pandas as pd
from scipy.special import exprel, softmax

from mixirt.arrays import Floats, Ints
from mixirt.estimation.design_variance import design_variance
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.marginal import EStep, Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model.membership import SHARES
from mixirt.model.spec import MAX_CLASSES
from mixirt.results.fitted import Fitted

VUONG_CRITICAL = 1.5  # set by simulation; where either model is true, a likelihood ratio of about 100
CLEAR = 10.0  # a lead in log-likelihood at which the counterpart needs no more fitting

_NODES = np.linspace(-3, 3, 9)
_BELL, _FLAT = softmax(-(_NODES**2) / 2), softmax(0 * _NODES)
_LARGEST_LOG_SD = 0.8  # of the lognormal, whose skewness is then 3.7
_SHOWN = np.linspace(-3, 3, 15)  # in SDs of t
_MOST_ITERATIONS = 150
_SETTLED = 0.02  # the part of the classes' lead that five more iterations may still take
MOST_CLASSES = MAX_CLASSES - len(_NODES)


def _positions(share: float, weights: Floats = _BELL) -> Floats:
    """[node]: t, with the mean and variance, and nearly the skewness, of a class that holds `share`."""
    sd = math.sqrt(share * (1 - share)) + 1e-9
    skewed = _NODES * exprel(_NODES * _LARGEST_LOG_SD * math.tanh((1 - 2 * share) / sd / 3 / _LARGEST_LOG_SD))
    skewed -= weights @ skewed
    positions: Floats = share + sd * skewed / math.sqrt(weights @ skewed**2)
    return positions


class _AlongTheDifference:
    """The classes with two of them replaced by a row of classes, one at each of several values of t."""

    def __init__(self, classes: Fitted, pair: tuple[int, int], count: int) -> None:
        self.narrow, self.pair = classes.parameterisation, list(pair)
        # The first class sets the scale, so it stays, with no members if it is one of the pair.
        self.kept = [c for c in range(self.narrow.n_classes) if c == 0 or c not in pair]
        model = classes.model.replace(classes=len(self.kept) + count, priors="none")
        self.wide = Parameterisation(model, self.narrow.schema)
        ours, theirs = self.narrow.constraints, self.wide.constraints
        self.logits, self._wide_logits = (np.flatnonzero(c.of_kind(SHARES.name)) for c in (ours, theirs))
        # [wide parameter, narrow class]. A mean or SD that is fixed takes the last place, which holds 0.
        place = {(p.kind, p.name, p.item, p.owner): k for k, p in enumerate(ours.parameters)}
        self._source: Ints = np.array(
            [
                [
                    place.get((p.kind, p.name, p.item, None if p.owner is None else c), len(ours))
                    for c in range(self.narrow.n_classes)
                ]
                for p in theirs.parameters
            ]
        )
        self._owner = np.array([p.owner or 0 for p in theirs.parameters])

    def shares(self, x: Floats) -> Floats:
        shares: Floats = softmax(np.append(0, x[self.logits]))
        return shares

    def second_share(self, x: Floats) -> float:
        """Within the pair."""
        own = self.shares(x)[self.pair]
        return float(own[1] / own.sum())

    def _mixing(self, positions: Floats) -> Floats:
        """[wide parameter, narrow class]"""
        one = np.eye(self.narrow.n_classes)
        along = np.outer(1 - positions, one[self.pair[0]]) + np.outer(positions, one[self.pair[1]])
        mixing: Floats = np.vstack([one[self.kept], along])[self._owner]
        mixing[self._wide_logits] = 0
        return mixing

    def widened(self, x: Floats, positions: Floats, weights: Floats) -> Floats:
        wide: Floats = (np.append(x, 0)[self._source] * self._mixing(positions)).sum(axis=1)
        shares = self.shares(x)
        kept = np.where(np.isin(self.kept, self.pair), 1e-9, shares[self.kept])
        logs = np.log(np.append(kept, shares[self.pair].sum() * weights))
        wide[self._wide_logits] = logs[1:] - logs[0]
        return wide

    def at_the_nodes(self, x: Floats, weights: Floats) -> Floats:
        return self.widened(x, _positions(self.second_share(x), weights), weights)

    def narrowed(self, gradient: Floats, positions: Floats) -> Floats:
        """The gradient by x, but for the class shares."""
        parts = gradient[:, None] * self._mixing(positions)
        return np.bincount(self._source.ravel(), parts.ravel(), len(self.narrow) + 1)[:-1].astype(float)


@dataclass(frozen=True)
class _Counterpart:
    """Its likelihood at the classes' parameters, with as much of an integrator as L-BFGS uses."""

    row: _AlongTheDifference
    classes: Integrator
    nodes: Integrator
    weights: Floats

    @classmethod
    def of(cls, classes: Fitted, pair: tuple[int, int], weights: Floats) -> Self:
        row, own = _AlongTheDifference(classes, pair, len(_NODES)), classes.likelihood
        x = row.at_the_nodes(classes.solution.x, weights)
        return cls(row, own, integrator(row.wide, own.patterns, x, own.quadrature, own.workers), weights)

    @property
    def parameterisation(self) -> Parameterisation:
        return self.row.narrow

    def wide(self, x: Floats) -> Floats:
        return self.row.at_the_nodes(x, self.weights)

    def e_step(self, x: Floats) -> EStep:
        row, constraints, wide = self.row, self.row.narrow.constraints, self.wide
        found = self.nodes.e_step(wide(x))
        gradient = row.narrowed(found.gradient, _positions(row.second_share(x), self.weights))
        for k in row.logits:
            step = 1e-5 * (np.arange(len(x)) == k)
            gradient[k] = found.gradient @ (wide(x + step) - wide(x - step)) / 2e-5
        slots, natural, derivative = constraints.expand(x)
        log_prior, by_natural, by_x = row.narrow.prior(x, natural)
        gradient += constraints.contract(0 * slots, by_natural, derivative) + by_x
        return replace(found, x=x, objective=found.loglik + log_prior, gradient=gradient)

    def complete_information(self, e_step: EStep) -> list[tuple[Ints, Floats]]:
        return self.classes.complete_information(self.classes.e_step(e_step.x))

    def adapted(self, x: Floats) -> Self:
        """Importance sampling's draws follow the parameters. A quadrature rule stays that of the classes."""
        nodes = self.nodes.adapted(self.wide(x)) if self.nodes.quadrature.draws else self.nodes
        return self if nodes is self.nodes else replace(self, nodes=nodes)


@dataclass(frozen=True)
class Contest:
    """`lead` is the classes' log-likelihood less the counterpart's, over any design effect."""

    classes: Fitted
    pair: tuple[int, int]
    lead: float
    z: float
    x: Floats  # of the one that fits better

    @property
    def shows_kinds(self) -> bool:
        return self.z > VUONG_CRITICAL and self.lead > 3

    @cached_property
    def distribution(self) -> pd.DataFrame:
        """`position, share`: how people are spread along the difference, with the classes at 0 and 1.

        No shape is assumed. It is estimated by EM with a little smoothing (Silverman et al., 1990).
        """
        own, x = self.classes.likelihood, self.x
        count = min(len(_SHOWN), MAX_CLASSES + 1 - self.classes.model.classes)
        row = _AlongTheDifference(self.classes, self.pair, count)
        share = row.second_share(x)
        reach = 2.5 * math.sqrt(share * (1 - share))
        positions = np.linspace(min(share - reach, -0.5), max(share + reach, 1.5), count)
        weights = np.full(count, 1 / count)
        wide = row.widened(x, positions, weights)
        posterior = integrator(row.wide, own.patterns, wide, own.quadrature).class_posteriors(wide)
        along = posterior[:, len(row.kept) :][:, :count] * count  # [pattern, node], relative likelihoods
        elsewhere = np.maximum(1 - along @ weights, 0)
        for _ in range(300):
            weights = weights * (own.patterns.weight / (along @ weights + elsewhere) @ along)
            weights = np.convolve(weights, [0.01, 0.98, 0.01], "same")
            weights /= weights.sum()
        return pd.DataFrame({"position": positions, "share": weights})


def kinds_or_degrees(classes: Fitted, design_effect: float) -> Contest:
    """Each class against the one that it overlaps most. Gives the first contest lost, or else the closest."""
    own, count = classes.likelihood, classes.model.classes
    posterior = own.class_posteriors(classes.solution.x)[:, :count]
    overlap = posterior.T * own.patterns.weight @ posterior
    overlap = overlap / np.sqrt(np.outer(np.diag(overlap), np.diag(overlap))) * (1 - np.eye(count))
    pairs = {(min(c, other), max(c, other)) for c, other in enumerate(overlap.argmax(axis=1).tolist())}
    contests = []
    for pair in sorted(pairs, key=lambda pair: -overlap[pair]):
        contests.append(_contest(classes, pair, _BELL, design_effect))
        if not contests[-1].shows_kinds:
            return contests[-1]
    closest = min(contests, key=lambda contest: contest.z)
    flat = _contest(classes, closest.pair, _FLAT, design_effect)
    return closest if flat.lead > 0 else flat


def _contest(classes: Fitted, pair: tuple[int, int], weights: Floats, design_effect: float) -> Contest:
    x, weight = classes.solution.x, classes.sample.patterns.weight
    ours = classes.likelihood.pattern_logliks(x)
    run = Lbfgs(cast("Integrator", _Counterpart.of(classes, pair, weights)), x)
    while run.iterations < _MOST_ITERATIONS and run.loglik < ours @ weight + CLEAR * design_effect:
        end, before = run.iterations + 5, run.loglik
        run.run(0.01, end)
        is_settled = run.iterations < end or run.loglik - before < _SETTLED * (ours @ weight - run.loglik)
        if not run.adapt() and is_settled:
            break
    counterpart = cast("_Counterpart", run.likelihood)
    difference = ours - counterpart.nodes.pattern_logliks(counterpart.wide(run.x))
    lead = float(difference @ weight) / design_effect
    return Contest(classes, pair, lead, _z(classes, difference, 0), x if lead > 0 else run.x)


def vuong(classes: Fitted, rival: Fitted, design_effect: float) -> float:
    """Positive where the classes fit better, less what any further parameters of theirs gain by chance.

    BIC's correction would hand weak classes to a factor model, which needs no parameter for each item.
    """
    first, second = (fitted.likelihood.pattern_logliks(fitted.solution.x) for fitted in (classes, rival))
    return _z(classes, first - second, max(classes.n_params - rival.n_params, 0) * design_effect / 2)


def _z(fitted: Fitted, difference: Floats, by_chance: float) -> float:
    patterns = fitted.sample.patterns
    centred = difference - np.average(difference, weights=patterns.weight)
    variance = float(patterns.weight @ centred**2)
    if fitted.has_design:
        variance = max(variance, float(design_variance(fitted.sample, centred[patterns.of_row, None])[0, 0]))
    return (float(patterns.weight @ difference) - by_chance) / math.sqrt(variance + 1e-12)


def least_separation(share: float, n: float, penalty: float) -> float:
    """The distance between two classes, in errors of measurement, from which they would usually be found.

    A person's measured position is then a mixture of two normals of variance 1. Its expected log-likelihood
    must exceed that of one normal by half the BIC `penalty`, and that of every counterpart by `CLEAR`.
    """
    measured = np.linspace(-6, 18, 240)[:, None]

    def density(positions: Floats, weights: Floats) -> Floats:
        mixed: Floats = softmax(-((measured - positions) ** 2) / 2, axis=0) @ weights + 1e-300
        return mixed

    for distance in np.arange(1, 12, 0.1).tolist():
        truth = density(np.array([0, distance]), np.array([1 - share, share]))
        rivals = [density(np.array([share * distance]), np.ones(1))] + [
            density(distance * (share + stretch * (_positions(skew) - skew)), _BELL)
            for skew, stretch in product((share, (share + 0.5) / 2, share / 2), np.arange(0.7, 1.6, 0.1))
        ]
        plain, *others = (n * float(truth @ np.log(truth / rival)) for rival in rivals)
        if plain > penalty / 2 + CLEAR and min(others) > CLEAR:
            return float(distance)
    return math.inf
