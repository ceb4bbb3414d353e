"""A regression of class and trait on background variables, with the item parameters held (Mislevy 1991).

For person i with regressors x_i, and a class c:

    P(c | x_i) ∝ π_ic · exp(g_c'x_i)        θ | c, x_i = μ_ic + σ_c · (b_c'x_i + s_c · e)

where π, μ and σ are the fitted model's. The residual e has the density φ(e)^(1 - λ_c) · f_c(e)^λ_c, between
the normal and the class's own standardised density f_c, since the regressors may or may not explain its
shape. g, b, s and λ maximise the weighted marginal likelihood, with a weak normal prior.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.special import softmax

from mixirt.arrays import Bools, Floats

PRECISION = np.array([1 / 4, 1 / 4, 1, 4])  # of the priors on g, b, log s and λ - 1
_SMOOTHING = 0.1  # in SDs, so that a sharp edge of a density can move between the nodes


@dataclass(frozen=True)
class Shape:
    """A class's trait distribution in the population: its SD, and log(f / φ) on even standardised nodes."""

    sd: float
    nodes: Floats
    log_ratio: Floats
    slope: Floats

    @classmethod
    def of(cls, theta: Floats, mass: Floats) -> "Shape":
        order = np.argsort(theta)
        theta, mass = theta[order], (mass[order] + 1e-300) / (mass + 1e-300).sum()
        sd = np.sqrt(mass @ (theta - mass @ theta) ** 2) + 1e-9
        z = (theta - mass @ theta) / sd
        own, normal = (
            gaussian_filter1d(part, _SMOOTHING / (z[1] - z[0])) + 1e-12
            for part in (mass, softmax(-(z**2) / 2))
        )
        spline, nodes = (
            CubicSpline(z, np.log(own / normal + 1e-3), bc_type="clamped"),
            np.linspace(z[0], z[-1], 4000),
        )
        return cls(float(sd), nodes, spline(nodes), spline(nodes, 1))

    def at(self, e: Floats) -> tuple[Floats, Floats]:
        """The log ratio and its slope, interpolated. The ratio is constant beyond the nodes."""
        if np.ptp(self.log_ratio) < 1e-4:
            return np.zeros(1), np.zeros(1)
        place = np.clip((e - self.nodes[0]) / (self.nodes[1] - self.nodes[0]), 0, len(self.nodes) - 1.001)
        left = place.astype(np.intp)
        place -= left
        log_ratio, slope = (part[left] + place * np.diff(part)[left] for part in (self.log_ratio, self.slope))
        return log_ratio, slope


@dataclass(frozen=True)
class People:
    """What the fitted model says of some rows, class by class."""

    share: Floats  # [row, class], before the answers
    likelihood: list[Floats]  # by class, [row, point]
    deviation: list[Floats]  # by class, [row, point]: θ less the row's prior mean; NaN without a trait

    @classmethod
    def of(cls, members: list[Bools], theta: Floats, prior: Floats, posterior: Floats) -> "People":
        shares, likelihoods, deviations = [], [], []
        for own in members:
            shares.append(prior[:, own].sum(axis=1) + 1e-300)
            likelihoods.append(posterior[:, own] / (prior[:, own] + 1e-300))
            deviations.append(theta[own] - (prior[:, own] @ theta[own] / shares[-1])[:, None])
        return cls(np.column_stack(shares), likelihoods, deviations)


@dataclass(frozen=True)
class LatentRegression:
    """Its coefficients are [class, (g, b, log s, λ - 1), regressor], with the intercept first."""

    shapes: list[Shape | None]  # by class; None where it has no trait

    @classmethod
    def of(cls, members: list[Bools], theta: Floats, mass: Floats) -> "LatentRegression":
        """From each class's points, and each point's trait value or NaN and its mass in the population."""
        return cls(
            [None if np.isnan(theta[own]).any() else Shape.of(theta[own], mass[own]) for own in members]
        )

    def free(self, regressors: int) -> Bools:
        """Which of the coefficients are estimated."""
        free = np.zeros((len(self.shapes), 4, regressors), bool)
        with_trait = [shape is not None for shape in self.shapes]
        free[1:, 0] = free[with_trait, 1] = free[with_trait, 2:, 0] = True
        return free

    def posterior(self, people: People, regressors: Floats, coefficients: Floats) -> Floats:
        """[row, point], not normalised."""
        share, densities, _ = self._prior(people, regressors, coefficients, slopes=False)
        return np.hstack([share[:, [c]] * h * people.likelihood[c] for c, h in enumerate(densities)]) + 1e-300

    def scores(self, people: People, regressors: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's log-likelihood, and its gradient[row, class, kind] by the four linear predictors."""
        share, densities, slopes = self._prior(people, regressors, coefficients, slopes=True)
        joint = [share[:, [c]] * h * people.likelihood[c] for c, h in enumerate(densities)]
        by_class = np.column_stack([part.sum(axis=1) for part in joint])
        total, gradient = by_class.sum(axis=1, keepdims=True) + 1e-300, np.zeros((*share.shape, 4))
        gradient[..., 0] = by_class / total - share
        for c, own in enumerate(slopes):
            surplus = (joint[c] - by_class[:, [c]] * densities[c]) / total
            for kind, slope in enumerate(own, start=1):
                gradient[:, c, kind] = (surplus * slope).sum(axis=1)
        return np.log(total[:, 0]), gradient

    def _prior(
        self, people: People, regressors: Floats, coefficients: Floats, slopes: bool
    ) -> tuple[Floats, list[Floats], list[list[Floats]]]:
        """share[row, class]; by class, the density[row, point] and its log's slopes by b'x, log s and λ."""
        densities: list[Floats] = []
        derivatives: list[list[Floats]] = []
        for shape, deviation, own in zip(self.shapes, people.deviation, coefficients, strict=True):
            derivatives.append([])
            if shape is None:
                densities.append(np.full((1, deviation.shape[1]), 1 / deviation.shape[1]))
                continue
            spread, power = np.exp(own[2, 0]), 1 + own[3, 0]
            e = (deviation / shape.sd - (regressors @ own[1])[:, None]) / spread
            log_ratio, slope = shape.at(e)
            densities.append(softmax(power * log_ratio - e**2 / 2, axis=1))
            if slopes:
                pull = e - power * slope
                derivatives[-1] = [pull / spread, pull * e, log_ratio]
        return (
            softmax(np.log(people.share) + regressors @ coefficients[:, 0].T, axis=1),
            densities,
            derivatives,
        )


@dataclass(frozen=True)
class Estimation:
    regression: LatentRegression
    people: People
    regressors: Floats  # [row, regressor]
    weight: Floats  # [row], summing to the effective sample size

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Of the coefficients, from the normal approximation to their posterior, with s and λ held."""
        start = np.zeros(self._free.sum())
        root = np.linalg.inv(np.linalg.cholesky(self._information(start))).T  # a preconditioner

        def loss(step: Floats) -> tuple[float, Floats]:
            values = root @ step
            loglik, scores = self.regression.scores(self.people, self.regressors, self._unpacked(values))
            gradient = np.tensordot(scores, self.weight[:, None] * self.regressors, (0, 0))[self._free]
            penalty = self._precision * values
            return float(penalty @ values / 2 - self.weight @ loglik), root.T @ (penalty - gradient)

        options: Any = {"ftol": 1e-10, "gtol": 0.02, "maxcor": 30}
        values = root @ minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
        drawn = np.nonzero(self._free)[1] < 2
        factor = np.linalg.cholesky(self._information(values)[np.ix_(drawn, drawn)])
        draws = np.tile(values, (count, 1))
        draws[:, drawn] += np.linalg.solve(factor.T, rng.standard_normal((drawn.sum(), count))).T
        return np.array([self._unpacked(draw) for draw in draws])

    @cached_property
    def _free(self) -> Bools:
        return self.regression.free(self.regressors.shape[1])

    @cached_property
    def _precision(self) -> Floats:
        """Of the prior, which gives all the regressors' effect together an SD of at most 2."""
        variance = np.average((self.regressors[:, 1:] ** 2).sum(axis=1), weights=self.weight)
        precision = np.full(self._free.shape, max(variance, 1) / 4)
        precision[..., 0] = PRECISION
        return precision[self._free]

    def _unpacked(self, values: Floats) -> Floats:
        coefficients = np.zeros(self._free.shape)
        coefficients[self._free] = values
        return coefficients

    def _information(self, values: Floats) -> Floats:
        """The cross-product of the scores, plus the prior's precision."""
        scores = self.regression.scores(self.people, self.regressors, self._unpacked(values))[1]
        (classes, kinds, terms), information = np.nonzero(self._free), np.diag(self._precision)
        for rows in np.array_split(np.arange(len(scores)), len(scores) // 4096 + 1):
            part = scores[rows][:, classes, kinds] * self.regressors[rows][:, terms]
            information += (part.T * self.weight[rows]) @ part
        return information
