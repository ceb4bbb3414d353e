"""The covariance of the free parameters.

It is H⁻¹, with H the observed information. Under a survey design it is the sandwich H⁻¹VH⁻¹, with V the
design-based variance of the total score (Binder, 1983).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.estimation.design_variance import degrees_of_freedom, design_variance
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.marginal import Integrator

# Every x is a logit, a slope, an angle or a logarithm, so one threshold serves: below it, the standard error
# along a direction would exceed 22.
NULL_BELOW = 2e-3
_WEAK = 0.5
_ERROR_EACH = 1e-6  # of the quadrature, a person; ten times as much can move a standard error by 1%


@dataclass(frozen=True)
class Covariance:
    matrix: Floats  # [parameter, parameter], leaving out the null space
    null_space: Floats  # [direction, parameter]: where the data say next to nothing
    effective_params: float
    degrees_of_freedom: float = np.inf
    inverse_information: Floats | None = None  # the covariance without the design; a saved fit lacks it


def jacobian(function: Callable[[Floats], Floats], x: Floats, step: float = 1e-5) -> Floats:
    """[output, parameter], by central differences."""
    return np.array([function(x + nudge) - function(x - nudge) for nudge in step * np.eye(len(x))]).T / (
        2 * step
    )


def covariance_at(
    likelihood: Integrator, x: Floats, sample: EstimationData, error: float = 0.0
) -> Covariance:
    """`error` is that of the quadrature, in the log-likelihood."""
    is_coarse = not likelihood.quadrature.draws and error > _ERROR_EACH * sample.n
    information = (likelihood.refined(x) if is_coarse else likelihood).observed_information(x)
    values, vectors = _curvatures(information, likelihood, x)
    # Where only a penalty holds the shape of a density, as in an empty tail, that is by design.
    held = np.zeros(len(x))
    for which, _ in likelihood.parameterisation.prior.quadratics:
        held += (vectors[which] ** 2).sum(axis=0)
    seen = values > np.where(held > 0.9, 1e-6, max(NULL_BELOW, 1e-8 * sample.n))
    root, null_space = vectors[:, seen] / np.sqrt(values[seen]), vectors[:, ~seen].T
    inverse = root @ root.T
    if sample.data.design is None:
        return Covariance(inverse, null_space, len(x), inverse_information=inverse)
    variance = design_variance(sample, likelihood.pattern_scores(x)[sample.patterns.of_row])
    # A direction in the null space is still a parameter, and is charged as an average one.
    effective = float(np.sum(inverse * variance)) * len(x) / max(seen.sum(), 1)
    freedom = degrees_of_freedom(sample.data.design, sample.rows)
    return Covariance(inverse @ variance @ inverse, null_space, effective, freedom, inverse)


def _curvatures(information: Floats, likelihood: Integrator, x: Floats) -> tuple[Floats, Floats]:
    """The information's eigenvalues and eigenvectors[parameter, k].

    Quadrature error, and standing just beside a ridge that bends, each lend a flat direction some curvature.
    So the weakest are measured again by a finer rule, one Newton step nearer the maximum, and once more if
    that took most of some direction's curvature away.
    """
    values, vectors = np.linalg.eigh(np.nan_to_num(information))
    if not (weak := values < max(_WEAK, 1e-5 * likelihood.patterns.weight.sum())).any():
        return values, vectors
    firm, fine = vectors[:, ~weak], likelihood.refined(x)
    fine = fine.refined(x) if len(likelihood.parameterisation.latent.names) < 2 else fine
    step = np.nan_to_num(firm @ (fine.e_step(x).gradient @ firm / values[~weak]))
    if np.abs(step).max() < 0.05:
        before = values[weak]
        values[weak], vectors[:, weak] = _measured(fine, x + step, vectors[:, weak])
        weak[weak] = (values[weak] > NULL_BELOW) & (values[weak] < before / 4)
        if weak.any():
            values[weak], vectors[:, weak] = _measured(fine.refined(x), x + step, vectors[:, weak])
    return values, vectors


def _measured(likelihood: Integrator, x: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """The same within the span of directions[parameter, k]."""
    hessian = np.nan_to_num(likelihood.hessian_along(x, directions.T)) @ directions
    values, turn = np.linalg.eigh(-(hessian + hessian.T) / 2)
    return values, directions @ turn
