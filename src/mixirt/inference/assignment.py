"""Proportional class assignment, the second of three steps (Vermunt 2010).

With posterior probabilities p_ic, the share of class c that is assigned to class k is
Σ w_i · p_ic · p_ik / Σ w_i · p_ic.
"""

from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import ModelError
from mixirt.inference.support import Support
from mixirt.likelihood.patterns import Covariates, Patterns
from mixirt.results.fitted import Fitted


@dataclass(frozen=True)
class Assigned:
    """The columns are posterior means: of being in each class, of the trait within one's class, and then of
    the rest of a quadratic in the trait for each class.
    """

    columns: Floats  # [pattern, column]
    products: Floats  # [column, column]: their mean products, which hold the errors of assignment


class Assignment:
    """It rests on the answers alone, with the model's covariates averaged out.

    Otherwise a variable that goes with those covariates would be counted once here and again in step three.
    """

    def __init__(self, fitted: Fitted) -> None:
        parameterisation, sample, quadrature = (
            fitted.parameterisation,
            fitted.sample,
            fitted.solution.quadrature,
        )
        _check(fitted)
        order = fitted.linking.full_order
        self.numbers: list[int] = class_numbers(fitted.linking)[order].tolist()
        self.n_classes = parameterisation.n_classes
        self.patterns, self._population = (
            sample.patterns,
            Support(parameterisation, sample.patterns, quadrature),
        )
        self._support = self._population
        if len(sample.patterns.profiles) > 1:
            given = sample.covariates
            centred = Covariates(0 * given.trait, 0 * given.classes, 0 * given.zero, given.group)
            self.patterns = Patterns.collapse(
                sample.codes, sample.schema.sizes, sample.weights[sample.rows], centred
            )
            self._support = Support(parameterisation, self.patterns, quadrature)
        self._member = (self._support.member[:, None] == order).astype(float)  # [point, class]
        self._z = self._member[:, : self.n_classes] * self._support.z[:, None] * np.sign(fitted.reported.sd)

    def at(self, x: Floats) -> Assigned:
        people = self._population.prior_expectation(x, self._member).people
        factor: Floats | float = 1.0
        if self._support is not self._population:
            factor = np.minimum(
                people / (self._support.prior_expectation(x, self._member).people + 1e-200), 1e100
            )
        ordinary = self._member[:, : self.n_classes]
        linear, square = (
            power - ordinary * (people @ power) / (people @ ordinary) for power in (self._z, self._z**2)
        )
        features = np.column_stack([self._member, linear.sum(axis=1), linear[:, 1:], square])
        columns, weight = self._support.posterior_expectation(x, features, factor).means, self.patterns.weight
        return Assigned(columns, (columns.T * weight) @ columns / weight.sum())


def confusion(products: Floats, count: int) -> Floats:
    """[true class, assigned class]: the share of each class that is assigned to each."""
    joint = products[:count, :count]
    shares: Floats = joint / joint.sum(axis=1, keepdims=True)
    return shares


def _check(fitted: Fitted) -> None:
    if fitted.parameterisation.groups:
        raise ModelError(
            "three_step is for latent classes, and known groups are not latent. Fit the model without "
            "groups, or name the predictors in zero_on."
        )
    if len(fitted.shares) < 2:
        raise ModelError(
            "three_step needs two or more classes, and this model has one. Add zero_inflated=True or "
            "classes=2; to relate the trait itself to covariates, use trait_on."
        )
    for problem in fitted.evident_problems:
        if problem.kind in ("empty class", "share on its boundary"):
            raise ModelError(f"three_step needs people in every class. {problem}")
