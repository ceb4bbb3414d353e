"""Kinds or degrees? Two latent classes against their own continuous counterpart.

Write the two classes' parameters as ψ(t) = ψ_a + t · (ψ_b - ψ_a), so that t is 0 or 1. The counterpart has
the same parameters, but its t is a shifted lognormal variable: it has one mode, and may be skewed. Any other
classes stay as they are. Both models are fitted, and compared by Vuong's (1989) statistic

    z = Σ w_i · d_i / sqrt(Σ w_i · (d_i - mean d)²)

where d_i is the difference between person i's log-likelihoods under the two. On real instruments the members
of a class also vary along t. So classes that lose as two points compete again as two humps, first narrow and
then wide, which costs no further parameter. Classes that win must also fit better than a counterpart whose t
is spread evenly, since two points pass for short tails.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple, Self, cast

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

_FEWEST_NODES, _MOST_NODES = 9, 15  # with few, well-separated classes could each take a node
_LARGEST_LOG_SD = 0.8  # of the lognormal, whose skewness is then 3.7
_OUTLIERS, _FAR_OUT = 0.05, 0.8
_MOST_OVERLAP = 0.5  # of two classes that could show as two humps
_SHOWN = 15  # positions in the estimated distribution
_MOST_ITERATIONS, _MOST_SAMPLED_ITERATIONS = 150, 30
_DRAWS = 16  # a node, where importance sampling is needed
_SETTLED = 0.02  # the part of a rival's lead that five more iterations may still take
MOST_CLASSES = MAX_CLASSES - _FEWEST_NODES

# A distribution of t, as positions[node] and weights[node], given the share of the second class.
Shape = Callable[[float], tuple[Floats, Floats]]


class Form(NamedTuple):
    """How far the members of a class vary along t, and what the classes must then reach to win."""

    sd: float
    lead: float
    z: float


_POINTS = Form(0.0, lead=3.0, z=VUONG_CRITICAL)
# Other misfit makes most of the variance of their lead, so the lead must be clear instead.
_NARROW_HUMPS = Form(0.2, lead=CLEAR, z=1.0)
# They are closer to one mode, so both their lead and its variance are smaller.
_WIDE_HUMPS = Form(0.28, lead=CLEAR / 2, z=1.3)


def _one_mode(share: float, count: int = _FEWEST_NODES, is_flat: bool = False) -> tuple[Floats, Floats]:
    """With the mean and variance, and nearly the skewness, of two classes."""
    sd, nodes = math.sqrt(share * (1 - share)) + 1e-9, np.linspace(-3, 3, count)
    weights = softmax(0 * nodes if is_flat else -(nodes**2) / 2)
    skewed = nodes * exprel(nodes * _LARGEST_LOG_SD * math.tanh((1 - 2 * share) / sd / 3 / _LARGEST_LOG_SD))
    skewed -= weights @ skewed
    return share + sd * skewed / math.sqrt(weights @ skewed**2), weights


def _two_humps(share: float, sd: float) -> tuple[Floats, Floats]:
    """Normals at 0 and 1, by three Gauss-Hermite nodes each. A few people lie far out, as in the one mode."""
    within = np.append(sd * math.sqrt(3) * np.array([-1, 0, 1]), -_FAR_OUT)
    weights = np.append((1 - _OUTLIERS) * np.array([1, 4, 1]) / 6, _OUTLIERS)
    return np.append(within, 1 - within), np.outer([1 - share, share], weights).ravel()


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

    def at_the_nodes(self, x: Floats, shape: Shape) -> Floats:
        return self.widened(x, *shape(self.second_share(x)))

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
    shape: Shape

    @classmethod
    def of(cls, classes: Fitted, pair: tuple[int, int], shape: Shape) -> Self:
        row, own = _AlongTheDifference(classes, pair, len(shape(0.5)[0])), classes.likelihood
        x = row.at_the_nodes(classes.solution.x, shape)
        rule = own.quadrature.coarser() if row.narrow.latent.names[1:] else own.quadrature
        rule = replace(rule, draws=min(rule.draws, _DRAWS))
        return cls(row, own, integrator(row.wide, own.patterns, x, rule, own.workers), shape)

    @property
    def parameterisation(self) -> Parameterisation:
        return self.row.narrow

    def wide(self, x: Floats) -> Floats:
        return self.row.at_the_nodes(x, self.shape)

    def e_step(self, x: Floats) -> EStep:
        row, constraints, wide = self.row, self.row.narrow.constraints, self.wide
        found = self.nodes.e_step(wide(x))
        gradient = row.narrowed(found.gradient, self.shape(row.second_share(x))[0])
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
    form: Form = _POINTS
    completed: Fitted | None = None  # the same classes with further parts, or fitted more exactly

    @property
    def winner(self) -> Fitted:
        """The model to deliver if the classes are established."""
        return self.completed or self.classes

    @property
    def shows_kinds(self) -> bool:
        return self.z > self.form.z and self.lead > self.form.lead

    @cached_property
    def distribution(self) -> pd.DataFrame:
        """`position, share`: how people are spread along the difference, with the classes at 0 and 1.

        No shape is assumed. It is estimated by EM with a little smoothing (Silverman et al., 1990).
        """
        own, x = self.classes.likelihood, self.x
        count = min(_SHOWN, MAX_CLASSES + 1 - self.classes.model.classes)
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


def kinds_or_degrees(classes: Fitted, design_effect: float, with_humps: bool = True) -> Contest:
    """Each class against the one that it overlaps most. Gives the first contest lost, or else the closest."""
    own, count = classes.likelihood, classes.model.classes
    posterior = own.class_posteriors(classes.solution.x)[:, :count]
    overlap = posterior.T * own.patterns.weight @ posterior
    overlap = overlap / np.sqrt(np.outer(np.diag(overlap), np.diag(overlap))) * (1 - np.eye(count))
    pairs = {(min(c, other), max(c, other)) for c, other in enumerate(overlap.argmax(axis=1).tolist())}
    won = []
    for pair in sorted(pairs, key=lambda pair: -overlap[pair]):
        forms = [_POINTS]
        if with_humps and overlap[pair] < _MOST_OVERLAP and not classes.solution.quadrature.draws:
            # A row of several wide humps is all but one mode.
            forms += [_NARROW_HUMPS, _WIDE_HUMPS] if count == 2 else [_NARROW_HUMPS]
        if not (contest := _contest(classes, pair, forms, design_effect)).shows_kinds:
            return contest
        won.append(contest)
    return min(won, key=lambda contest: contest.z)


class _Rival:
    """The classes with some distribution of t in place of a pair of them. With no `shape`, as they are."""

    def __init__(
        self,
        classes: Fitted,
        pair: tuple[int, int],
        shape: Shape | None = None,
        form: Form = _POINTS,
        start: Floats | None = None,
    ) -> None:
        self.classes, self.pair, self.form = classes, pair, form
        self.x = classes.solution.x if start is None else start
        self._run = shape and Lbfgs(cast("Integrator", _Counterpart.of(classes, pair, shape)), self.x)

    @property
    def loglik(self) -> float:
        return self._run.loglik if self._run else float(self.logliks @ self.classes.sample.patterns.weight)

    @cached_property
    def logliks(self) -> Floats:
        """[pattern]"""
        if not self._run:
            return self.classes.likelihood.pattern_logliks(self.x)
        counterpart = cast("_Counterpart", self._run.likelihood)
        nodes, x = counterpart.nodes, counterpart.wide(self.x)
        is_rough = nodes.quadrature.is_coarse or nodes.quadrature.draws
        return (nodes.refined(x) if is_rough else nodes).pattern_logliks(x)

    def chase(
        self, goal: float, design_effect: float, reach: float = CLEAR, settled: float = _SETTLED
    ) -> None:
        """Fit until it is `reach` ahead of the log-likelihood `goal`, or gains too little to matter."""
        run, is_sampled = self._run, self.classes.solution.quadrature.draws
        most = _MOST_SAMPLED_ITERATIONS if is_sampled else _MOST_ITERATIONS
        while run and run.iterations < most and run.loglik < goal + reach * design_effect:
            end, before = run.iterations + 5, run.loglik
            run.run(0.01, end)
            self.x = run.x
            vars(self).pop("logliks", None)
            is_settled = run.iterations < end or run.loglik - before < settled * abs(goal - run.loglik)
            if is_settled:
                break
            run.adapt()

    def against(self, other: "_Rival", design_effect: float) -> Contest:
        difference = self.logliks - other.logliks
        lead, z = float(difference @ self.classes.sample.patterns.weight), _z(self.classes, difference, 0)
        x = self.x if lead > 0 else other.x
        return Contest(self.classes, self.pair, lead / design_effect, z, x, self.form)


def _node_count(classes: Fitted) -> int:
    is_cheap = len(classes.parameterisation.latent.names) < 2
    return min(_MOST_NODES, MAX_CLASSES + 1 - classes.model.classes) if is_cheap else _FEWEST_NODES


def _contest(classes: Fitted, pair: tuple[int, int], forms: Sequence[Form], design_effect: float) -> Contest:
    """That of the first form in which the classes win, or else of the form that fits best."""
    points, one_mode = _Rival(classes, pair), partial(_one_mode, count=_node_count(classes))
    bell, flat = _Rival(classes, pair, one_mode), None
    bell.chase(points.loglik, design_effect)
    lost: list[tuple[_Rival, _Rival]] = []
    for form in forms:
        if not (rival := _humps_ahead_of(bell, form, design_effect) if form.sd else points):
            continue
        if not (contest := rival.against(bell, design_effect)).shows_kinds:
            lost.append((rival, bell))
            continue
        flat = flat or _Rival(classes, pair, partial(one_mode, is_flat=True))
        if _stays_ahead(rival, flat, design_effect):
            return contest
        lost.append((rival, flat))
    return max((one.against(other, design_effect) for one, other in lost), key=lambda contest: contest.lead)


def _stays_ahead(rival: _Rival, flat: _Rival, design_effect: float) -> bool:
    """Humps were fitted only as far as it took to pass the one mode, so they get two more turns."""
    flat.chase(rival.loglik, design_effect)
    for _ in range(2):
        if rival.form.sd and flat.loglik > rival.loglik:
            rival.chase(flat.loglik, design_effect)
            flat.chase(rival.loglik, design_effect)
    return rival.loglik > flat.loglik


def _humps_ahead_of(bell: _Rival, form: Form, design_effect: float) -> _Rival | None:
    """Each is fitted in turn, only as far as it takes to pass the other.

    The humps start from the one mode's parameters, so that the two differ in little but their shape.
    """
    shape = partial(_two_humps, sd=form.sd)
    for _ in range(3):
        humps, before = _Rival(bell.classes, bell.pair, shape, form, bell.x), bell.loglik
        humps.chase(bell.loglik, design_effect, reach=2 * CLEAR, settled=0.1)
        if humps.loglik < bell.loglik + form.lead / 2 * design_effect:
            return None
        bell.chase(humps.loglik, design_effect)
        if bell.loglik < before + 1:
            return humps
    humps.chase(bell.loglik, design_effect, reach=np.inf)
    return humps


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
    shapes = [_one_mode(skew) for skew in (share, (share + 0.5) / 2, share / 2)]

    def density(positions: Floats, weights: Floats) -> Floats:
        mixed: Floats = softmax(-((measured - positions) ** 2) / 2, axis=0) @ weights + 1e-300
        return mixed

    for distance in np.arange(1, 12, 0.1).tolist():
        truth = density(np.array([0, distance]), np.array([1 - share, share]))
        rivals = [density(np.array([share * distance]), np.ones(1))] + [
            density(distance * (share + stretch * (positions - weights @ positions)), weights)
            for (positions, weights), stretch in product(shapes, np.arange(0.7, 1.6, 0.1))
        ]
        plain, *others = (n * float(truth @ np.log(truth / rival)) for rival in rivals)
        if plain > penalty / 2 + CLEAR and min(others) > CLEAR:
            return float(distance)
    return math.inf
