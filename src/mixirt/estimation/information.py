"""The covariance of the free parameters: from the observed information, or a survey's sandwich."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.estimation import survey
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.sample import Sample

# Every x is a logit, a slope or a logarithm, so one threshold serves: below it, the standard error along a
# direction would exceed 22.
BLIND_BELOW = 2e-3


@dataclass(frozen=True)
class Uncertainty:
    covariance: Floats  # [parameter, parameter], leaving out the blind directions
    blind: Floats  # [direction, parameter]: where the data say next to nothing
    effective_params: float
    degrees_of_freedom: float = np.inf


def jacobian(function: Callable[[Floats], Floats], x: Floats, step: float = 1e-5) -> Floats:
    """[output, parameter], by central differences."""
    rows = []
    for k in range(len(x)):
        nudge = np.zeros(len(x))
        nudge[k] = step
        rows.append((function(x + nudge) - function(x - nudge)) / (2 * step))
    return np.array(rows).T


def observed_information(likelihood: Likelihood, x: Floats) -> Floats:
    """Differences of the exact gradient, good to about eight digits. It includes any prior's curvature."""
    hessian = jacobian(lambda at: likelihood.objective(at)[1], x)
    return -(hessian + hessian.T) / 2


def pattern_scores(likelihood: Likelihood, x: Floats) -> Floats:
    """[pattern, parameter]: the gradient of each pattern's log-likelihood."""
    return jacobian(likelihood.pattern_logliks, x)


def design_variance(sample: Sample, values: Floats) -> Floats:
    """The covariance of Σ weight · values[fitted row, k] under the survey design, weights summing to n."""
    design = sample.data.design
    assert design is not None
    by_row = np.zeros((len(sample.rows), values.shape[1]))
    by_row[sample.rows] = values * sample.n / (design.weights * design.counts)[sample.rows].sum()
    return survey.variance_of_totals(design, by_row)


def uncertainty_of(likelihood: Likelihood, x: Floats, sample: Sample) -> Uncertainty:
    values, vectors = np.linalg.eigh(np.nan_to_num(observed_information(likelihood, x)))
    seen = values > max(BLIND_BELOW, 1e-8 * sample.n)
    inverse, blind = vectors[:, seen] / values[seen] @ vectors[:, seen].T, vectors[:, ~seen].T
    if sample.data.design is None:
        return Uncertainty(inverse, blind, len(x))
    variance = design_variance(sample, pattern_scores(likelihood, x)[sample.patterns.of_row])
    # A blind direction is still a parameter, and is charged as an average one.
    effective = float(np.sum(inverse * variance)) * len(x) / max(seen.sum(), 1)
    freedom = survey.degrees_of_freedom(sample.data.design, sample.rows)
    return Uncertainty(inverse @ variance @ inverse, blind, effective, freedom)
