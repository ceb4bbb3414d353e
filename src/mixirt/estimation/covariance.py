"""The covariance of the free parameters.

It is H⁻¹, with H the observed information. Under a survey design it is the sandwich H⁻¹(V + P)H⁻¹, with V the
design-based variance of the total score (Binder, 1983). P is the priors' part of H. Without it, an estimate
that a prior holds would seem precise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import DataError
from mixirt.estimation.design_variance import count_psus, degrees_of_freedom, design_variance
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.parameterisation import Parameterisation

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
    prior_curvature: Callable[[], Floats] | None = None  # gives P, which few results need
    # Under a design, what H⁻¹VH⁻¹ would be in a simple random sample.
    without_design: Floats | None = None

    @cached_property
    def from_priors(self) -> Floats:
        """H⁻¹PH⁻¹"""
        assert self.inverse_information is not None and self.prior_curvature
        return self.inverse_information @ self.prior_curvature() @ self.inverse_information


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
    held, prior = np.zeros(len(x)), likelihood.parameterisation.prior
    for which, _ in prior.quadratics:
        held += (vectors[which] ** 2).sum(axis=0)
    seen = values > np.where(held > 0.9, 1e-6, max(NULL_BELOW, 1e-8 * sample.n))
    root, null_space = vectors[:, seen] / np.sqrt(values[seen]), vectors[:, ~seen].T
    inverse = root @ root.T
    curvature = partial(_prior_curvature, likelihood.parameterisation, x)
    plain = Covariance(inverse, null_space, len(x), np.inf, inverse, curvature)
    if (design := sample.data.design) is None:
        return plain
    if count_psus(design, sample.rows) < 2:
        raise DataError(
            "The people to analyse all lie in one PSU, so the design gives no variance. Widen the "
            "subpopulation, or fit them without the design."
        )
    scores = likelihood.pattern_scores(x)
    variance = design_variance(sample, scores[sample.patterns.of_row])
    determined, simple = float(seen.sum()), inverse
    if prior.by_kind or prior.quadratics:  # off the likelihood's own maximum, H is not the scores' variance
        squares = scores.T * sample.patterns.weight @ scores
        determined, simple = float(np.sum(inverse * squares)), inverse @ squares @ inverse
    return replace(
        plain,
        matrix=inverse @ variance @ inverse + plain.from_priors,
        # A parameter that a prior holds, or in the null space, is charged at the others' mean design effect.
        effective_params=float(np.sum(inverse * variance)) * len(x) / max(determined, 1),
        degrees_of_freedom=degrees_of_freedom(design, sample.rows),
        without_design=simple,
    )


def _prior_curvature(parameterisation: Parameterisation, x: Floats) -> Floats:
    """Minus the Hessian of the log prior, with the soft bounds; 0 in a direction where it is convex."""
    constraints = parameterisation.constraints

    def gradient(at: Floats) -> Floats:
        _, natural, derivative = constraints.expand(at)
        _, by_natural, by_x = parameterisation.prior(at, natural)
        return constraints.contract(np.zeros(len(constraints.offset)), by_natural, derivative) + by_x

    hessian = jacobian(gradient, x)
    if not hessian.any():
        return hessian
    values, vectors = np.linalg.eigh(-(hessian + hessian.T) / 2)
    return np.asarray(vectors * values.clip(0) @ vectors.T)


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
