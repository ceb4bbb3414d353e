"""The share above a severity in one part of the population."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import minimize

from mixirt.arrays import Bools, Floats
from mixirt.data import group_levels
from mixirt.errors import ModelError
from mixirt.inference.severity import Severity
from mixirt.inference.support import Support
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.patterns import Patterns

EVERYONE = "overall"
_TILT_PRECISION = 1 / 3**2  # of a weak normal prior, which keeps a small group's tilt finite


@dataclass(frozen=True)
class Share:
    estimate: Floats  # [cut]
    influence: Floats  # [pattern, cut]: the error is its weighted mean
    prior_variance: Floats  # [cut]: what the tilt's prior adds, in a group that says little
    factor: Floats  # [point]
    pull: Floats  # [point, cut]: how the estimate follows people to each point, through the tilt


class Domain:
    """Everyone, or a group.

    Posteriors under the model's own masses would shrink a group towards the rest. So a group's masses are
    tilted to fit it: its own share of each class, and its own mean and spread within each.
    """

    def __init__(
        self, sample: EstimationData, severity: Severity, name: str, members: Bools | None = None
    ) -> None:
        self.name, self.members = name, np.ones(sample.rows.sum(), bool) if members is None else members
        weights = sample.weights[sample.rows][self.members]
        self.weight, self.n = float(weights.sum()), int(sample.data.counts[sample.rows][self.members].sum())
        self.patterns = sample.patterns
        if members is not None:
            codes, covariates = sample.codes[members], sample.covariates[members]
            scaled = weights * self.n / self.weight
            self.patterns = Patterns.collapse(codes, sample.schema.sizes, scaled, covariates)
        self.support = support = Support(severity.parameterisation, self.patterns, severity.quadrature)
        classes = np.eye(support.member.max() + 1)[support.member]
        ordinary, z = classes[:, : severity.parameterisation.n_classes], support.z[:, None]
        moments = np.hstack([classes, ordinary * z, ordinary * (z**2 - 1) / 2])
        self._features = moments[:, : 0 if members is None else None]  # the model fits everyone already
        self._tilt: Floats = np.zeros(self._features.shape[1])

    def share(self, x: Floats, above: Floats) -> Share:
        """The mean posterior probability of `above[point, cut]`."""
        factor, size = self._fitted_factor(x), len(self._tilt)
        features = np.hstack([self._features, above])
        after, before = (
            self.support.posterior_expectation(x, features, factor),
            self.support.prior_expectation(x, self._features, factor),
        )
        scatter = after.scatter(features)
        information = before.scatter(self._features) - scatter[:size, :size] + _TILT_PRECISION * np.eye(size)
        response = np.linalg.solve(information, scatter[:size, size:])  # [feature, cut]
        scores = after.means[:, :size] - before.means[self.patterns.profile]
        values = after.means[:, size:] + scores @ response
        return Share(
            np.clip(after.totals[size:] / self.n, 0, 1),
            values - self.patterns.weight @ values / self.n,
            _TILT_PRECISION * (response**2).sum(axis=0) / self.n**2,
            factor,
            self._features @ response,
        )

    def nearby(self, x: Floats, above: Floats, share: Share) -> Floats:
        """To first order and up to a constant, what `share` would become at other parameters."""
        totals = self.support.posterior_expectation(x, above + share.pull, share.factor).totals
        if len(self._tilt):
            totals = totals - self.support.prior_expectation(x, share.pull, share.factor).totals
        return totals / self.n

    def _factor(self, tilt: Floats) -> Floats:
        exponent = self._features @ tilt
        factor: Floats = np.exp(np.maximum(exponent - exponent.max(), -600))
        return factor

    def _fitted_factor(self, x: Floats) -> Floats:
        features = self._features

        @lru_cache(1)
        def loss(*values: float) -> tuple[float, Floats, Floats]:
            tilt = np.array(values)
            after, before = (
                e_step(x, features, self._factor(tilt))
                for e_step in (self.support.posterior_expectation, self.support.prior_expectation)
            )
            return (
                before.log_norm - after.log_norm + _TILT_PRECISION * float(tilt @ tilt) / 2,
                before.totals - after.totals + _TILT_PRECISION * tilt,
                before.scatter(features) - after.scatter(features) + _TILT_PRECISION * np.eye(len(tilt)),
            )

        def part(order: int) -> Callable[..., Any]:
            return lambda tilt: loss(*tilt)[order]

        if len(self._tilt):
            self._tilt = minimize(part(0), self._tilt, method="trust-exact", jac=part(1), hess=part(2)).x
        return self._factor(self._tilt)


def domains_by(sample: EstimationData, severity: Severity, by: str | None) -> tuple[list[Domain], Bools]:
    """Everyone and then each group, and the fitted rows that are in no group."""
    domains = [Domain(sample, severity, EVERYONE)]
    if by is None:
        return domains, np.zeros(sample.rows.sum(), bool)
    if not isinstance(by, str):
        raise ModelError(f"by is one column's name, not {by!r}. To cross columns, make one of them both.")
    names, index = sample.data.table.levels(column := sample.data.table.find(by, "by"))
    index = index[sample.rows]
    for level in group_levels(sample.data, column, sample.rows):
        domains.append(Domain(sample, severity, level, index == names.index(level)))
    return domains, index < 0
