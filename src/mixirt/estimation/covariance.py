"""The covariance of the free parameters: from the observed information, or a survey's sandwich."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.estimation import survey
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.marginal import Likelihood

# Every x is a logit, a slope or a logarithm, so one threshold serves: below it, the standard error along a
# direction would exceed 22.
NULL_BELOW = 2e-3
_FAINT = 0.5


@dataclass(frozen=True)
class Covariance:
    covariance: Floats  # [parameter, parameter], leaving out the blind directions
    null_space: Floats  # [direction, parameter]: where the data say next to nothing
    effective_params: float
    degrees_of_freedom: float = np.inf
    inverse_information: Floats | None = None  # the covariance without the design; a saved fit lacks it


def jacobian(function: Callable[[Floats], Floats], x: Floats, step: float = 1e-5) -> Floats:
    """[output, parameter], by central differences."""
    rows = []
    for k in range(len(x)):
        nudge = np.zeros(len(x))
        nudge[k] = step
        rows.append((function(x + nudge) - function(x - nudge)) / (2 * step))
    return np.array(rows).T


def quick_jacobian(function: Callable[[Floats], Floats], x: Floats, step: float) -> Floats:
    """By forward differences: half the work, and good to about six digits."""
    here = function(x)
    return np.array([function(x + step * (np.arange(len(x)) == k)) - here for k in range(len(x))]).T / step


def observed_information(likelihood: Likelihood, x: Floats) -> Floats:
    """Differences of the exact gradient. It includes any prior's curvature."""
    hessian = quick_jacobian(lambda at: likelihood.objective(at)[1], x, 2e-7)
    return -(hessian + hessian.T) / 2


def pattern_scores(likelihood: Likelihood, x: Floats) -> Floats:
    """[pattern, parameter]: the gradient of each pattern's log-likelihood."""
    return jacobian(likelihood.pattern_logliks, x)


def design_variance(sample: EstimationData, values: Floats) -> Floats:
    """The covariance of Σ weight · values[fitted row, k] under the survey design, weights summing to n."""
    design = sample.data.design
    assert design is not None
    by_row = np.zeros((len(sample.rows), values.shape[1]))
    by_row[sample.rows] = values * sample.n / (design.weights * design.counts)[sample.rows].sum()
    return survey.variance_of_totals(design, by_row)


def _curvatures(likelihood: Likelihood, x: Floats) -> tuple[Floats, Floats]:
    """The information's eigenvalues and eigenvectors[parameter, k].

    The grid's own error, and standing just beside a ridge that bends, each lend a flat direction some
    curvature. So the faintest are measured again on a finer grid, one Newton step nearer the top.
    """
    values, vectors = np.linalg.eigh(np.nan_to_num(observed_information(likelihood, x)))
    if (faint := values < max(_FAINT, 1e-5 * likelihood.patterns.weight.sum())).any():
        firm, loose, fine = vectors[:, ~faint], vectors[:, faint], likelihood.refined().refined()
        step = np.nan_to_num(firm @ (fine.objective(x)[1] @ firm / values[~faint]))
        if np.abs(step).max() < 0.05:
            origin = np.zeros(faint.sum())
            again = np.nan_to_num(jacobian(lambda t: fine.objective(x + step + loose @ t)[1], origin))
            values[faint], turn = np.linalg.eigh(-(loose.T @ again + again.T @ loose) / 2)
            vectors[:, faint] = loose @ turn
    return values, vectors


def covariance_at(likelihood: Likelihood, x: Floats, sample: EstimationData) -> Covariance:
    values, vectors = _curvatures(likelihood, x)
    # Where only a penalty holds the shape of a density, as in an empty tail, that is by design.
    held = np.zeros(len(x))
    for which, _ in likelihood.parameterisation.table.quadratics:
        held += (vectors[which] ** 2).sum(axis=0)
    seen = values > np.where(held > 0.9, 1e-6, max(NULL_BELOW, 1e-8 * sample.n))
    inverse, null_space = vectors[:, seen] / values[seen] @ vectors[:, seen].T, vectors[:, ~seen].T
    if sample.data.design is None:
        return Covariance(inverse, null_space, len(x), inverse_information=inverse)
    variance = design_variance(sample, pattern_scores(likelihood, x)[sample.patterns.of_row])
    # A blind direction is still a parameter, and is charged as an average one.
    effective = float(np.sum(inverse * variance)) * len(x) / max(seen.sum(), 1)
    freedom = survey.degrees_of_freedom(sample.data.design, sample.rows)
    return Covariance(inverse @ variance @ inverse, null_space, effective, freedom, inverse)
