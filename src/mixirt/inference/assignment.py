"""Proportional class assignment, the second of three steps (Vermunt 2010).

With posterior probabilities p_ic, the share of class c that is assigned to class k is
Σ w_i · p_ic · p_ik / Σ w_i · p_ic.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats, Ints, slices
from mixirt.errors import ModelError
from mixirt.inference.support import Expected, Support, class_states, standardised, without_covariates
from mixirt.likelihood.e_step import EStepKernel
from mixirt.likelihood.marginal import PosteriorPoints
from mixirt.results.fitted import Fitted


@dataclass(frozen=True)
class Assigned:
    """The columns are posterior means: of being in each class, of each factor within one's class, and then of
    any zero states and the rest of a quadratic in each factor for each class.
    """

    columns: Floats  # [pattern, column]
    products: Floats  # [column, column]: their mean products, which hold the errors of assignment


class Assignment:
    """It rests on the answers alone, with the model's covariates averaged out.

    Otherwise a variable that goes with those covariates would be counted once here and again in step three.
    """

    def __init__(self, fitted: Fitted) -> None:
        _check(fitted)
        parameterisation, sample, solution = fitted.parameterisation, fitted.sample, fitted.solution
        order = fitted.linking.full_order
        self.numbers: list[int] = fitted.linking.numbers[order].tolist()
        self.n_classes, self.n_factors = parameterisation.n_classes, parameterisation.n_factors
        self._population = self._support = Support(
            parameterisation, sample.patterns, solution.x, solution.quadrature
        )
        if len(sample.patterns.profiles) > 1:
            self._support = Support(
                parameterisation, without_covariates(sample), solution.x, solution.quadrature
            )
        self.patterns, self._order = self._support.patterns, list(fitted.linking.order)
        state, firsts = class_states(parameterisation)
        self._member = parameterisation.to_reported[:, order]  # [spec, class]
        self._later_states = np.eye(len(firsts))[state, len(order) :]  # [spec, state]
        # A special class whose members have a trait, as the speeded do, gets its own quadratic.
        has_trait = parameterisation.has_variable.all(axis=1) & (parameterisation.owners >= 0)
        self._with_trait = self.n_classes + np.flatnonzero(has_trait @ self._member[:, self.n_classes :])
        self._sign = np.sign(fitted.reported.sd[: self.n_classes, : self.n_factors])

    def at(self, x: Floats) -> Assigned:
        weight = self._population.patterns.profile_weight
        z_of = standardised(self._support.parameterisation, x)

        def features(spec: Ints, theta: Floats) -> Floats:
            z = z_of(spec, theta)[..., self._order, : self.n_factors] * self._sign
            own = [
                self._member[spec, k, None] * z.sum(axis=-2) ** p for k in self._with_trait for p in (1, 2)
            ]
            z = z.reshape(*spec.shape, self._sign.size)
            return np.concatenate([self._member[spec], self._later_states[spec], *own, z, z**2], axis=-1)

        counts = sum(weight[run.rows] @ run.weight for run in self._population.priors(x))  # [point]
        points, count = next(self._population.priors(x)), len(self.numbers)
        runs = self._support.posteriors(x)
        if self._support is not self._population:
            runs = self._averaged_posteriors(x, points._replace(weight=counts / weight.sum()))
        means = Expected.of(runs, self.patterns.weight, features).means
        # Centred within the classes, so that a class's coefficient is its mean.
        values = features(points.spec, points.theta)[0]
        centres = (values[:, :count].T * counts) @ values[:, count:] / (counts @ values[:, :count])[:, None]
        rest = means[:, count:] - means[:, :count] @ centres
        states, linear, square = np.split(rest, rest.shape[1] - self._sign.size * np.array([2, 1]), axis=1)
        pooled = linear.reshape(len(linear), *self._sign.shape).sum(axis=1)
        columns = np.hstack([means[:, :count], pooled, states, linear[:, self.n_factors :], square])
        return Assigned(columns, (columns.T * self.patterns.weight) @ columns / self.patterns.weight.sum())

    def _averaged_posteriors(self, x: Floats, prior: PosteriorPoints) -> Iterator[PosteriorPoints]:
        """With the whole population's weights as everyone's prior."""
        shared, count = self._support.shared, len(prior.weight)
        kernel = EStepKernel(
            self.patterns.trie,
            shared.evaluate(shared.parameterisation.constraints.slots(x)).tables.prob,
            counting=False,
        )
        weight = np.pad(prior.weight, (0, shared.width - count))[None]
        for rows in slices(len(self.patterns), 256):
            posterior = np.empty((rows.stop - rows.start, shared.width))
            kernel.run(rows, self.patterns.profile[rows], weight, self.patterns.weight, posterior)
            yield prior._replace(rows=rows, weight=posterior[:, :count])


def confusion(products: Floats, count: int) -> Floats:
    """[true class, assigned class]: the share of each class that is assigned to each."""
    joint = products[:count, :count]
    shares: Floats = joint / joint.sum(axis=1, keepdims=True)
    return shares


def _check(fitted: Fitted) -> None:
    if fitted.parameterisation.classes.are_groups:
        raise ModelError(
            "three_step is for latent classes, and known groups are not latent. Fit the model without "
            "groups, or make the predictors covariates of the model."
        )
    if len(fitted.shares) < 2:
        raise ModelError(
            "three_step needs two or more classes, and this model has one. Add zero_inflated=True or "
            "classes=2; to relate the trait itself to covariates, use trait_on."
        )
    for problem in fitted.evident_problems:
        if problem.kind in ("empty class", "share on its boundary"):
            raise ModelError(f"three_step needs people in every class. {problem}")
