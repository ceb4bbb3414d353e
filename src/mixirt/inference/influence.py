"""Errors by linearisation (Binder 1983), for estimates that depend on the people and on the fit.

Person i's influence is d_i + G · H⁻¹ · s_i: their direct part, and their score s_i carried through the
information H and the estimate's gradient G. The covariance is that of the weighted total of the influences,
plus what any priors leave open.
"""

import numpy as np
from scipy.special import stdtrit

from mixirt.arrays import Bools, Floats
from mixirt.estimation import design_variance as survey
from mixirt.estimation.covariance import NULL_BELOW
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.results.fitted import Fitted


def covariance_of(fitted: Fitted, direct: Floats, gradient: Floats) -> Floats:
    """Of estimates whose error is Σ weight · direct[fitted row, k] + gradient[k, parameter] · (error of x).

    The same people make both errors, so each person's two parts are added before any variance is taken.
    An estimate that rests on a direction in which the data say next to nothing gets NaN.
    """
    sample, parameters = fitted.sample, fitted.covariance
    assert parameters.inverse_information is not None
    indirect = fitted.likelihood.pattern_scores(fitted.solution.x) @ (
        parameters.inverse_information @ gradient.T
    )
    covariance = _variance_of_totals(sample, direct + indirect[sample.patterns.of_row])
    covariance += gradient @ parameters.from_priors @ gradient.T
    null_variance = ((gradient @ parameters.null_space.T) ** 2).sum(axis=1) / NULL_BELOW
    unknown = null_variance > np.diag(covariance) + 1e-12
    return blanked(covariance, unknown | (not fitted.solution.converged))


def sensitivity(information: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    """G · H⁺ [value, coefficient], and the least variance[value] that the null space of H would add."""
    curvature, axes = np.linalg.eigh((information + information.T) / 2)
    identified = curvature > NULL_BELOW
    response = gradient @ (axes[:, identified] / curvature[identified]) @ axes[:, identified].T
    return response, ((gradient @ axes[:, ~identified]) ** 2).sum(axis=1) / NULL_BELOW


def blanked(covariance: Floats, unknown: Bools) -> Floats:
    return np.where(unknown | unknown[:, None], np.nan, covariance)


def critical_value(df: Floats | float) -> Floats:
    """Student's t, for a 95% interval."""
    return np.asarray(stdtrit(np.minimum(df, 1e12), 0.975))


def interval(estimate: Floats, se: Floats, df: Floats | float) -> Floats:
    """The lower and upper ends, at 95%."""
    margin = critical_value(df) * se
    return np.array([estimate - margin, estimate + margin])


def share_interval(share: Floats, se: Floats, df: Floats, n: Floats) -> Floats:
    """Wilson's, for the simple random sample that would give this error. A logit's explodes near 0.

    It is never tighter than the exact one for n people of whom none, or all, are cases.
    """
    margin = interval(share, se, df)[1] - share
    ratio = margin**2 / (share * (1 - share))  # t² over the effective sample size
    center, half = share + ratio / 2, np.hypot(margin, ratio / 2)
    lower, upper = (center - half) / (1 + ratio), (center + half) / (1 + ratio)
    exact = 0.025 ** (1 / n)  # the lower end if all are cases
    return np.array([np.minimum(lower, exact), np.maximum(upper, 1 - exact)])


def degrees_of_freedom(sample: EstimationData, members: Bools) -> float:
    """For some of the fitted rows: those of their strata, but fewer than the PSUs that hold them."""
    if (design := sample.data.design) is None:
        return np.inf
    rows = np.flatnonzero(sample.rows)[members]
    strata = sample.rows & np.isin(design.strata, design.strata[rows])
    return min(survey.degrees_of_freedom(design, strata), survey.count_psus(design, rows) - 1)


def _variance_of_totals(sample: EstimationData, values: Floats) -> Floats:
    weights = sample.weights[sample.rows]
    values = values - np.average(values, axis=0, weights=weights)  # under a prior, scores do not sum to 0
    if sample.data.design is not None:
        return survey.design_variance(sample, values)
    covariance: Floats = (values.T * weights) @ values
    return covariance
