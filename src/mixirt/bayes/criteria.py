"""Information criteria from a posterior's draws, all on the deviance scale: lower is better.

WAIC and leave-one-out follow Vehtari, Gelman & Gabry (2017), on the marginal likelihood (Merkle, Furr &
Rabe-Hesketh, 2019). The conditional criteria are those of Sen, Cohen & Kim (2016). With D the deviance:

    waic = −2 Σ (lppd − p_waic)      loo = −2 Σ elpd_loo      dic = mean D + var D / 2
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from mixirt.arrays import Floats, slices
from mixirt.bayes.diagnostics import array_stats
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns

_UNRELIABLE_K = 0.7
_PATTERNS_AT_ONCE = 2500
NAMES = (
    "waic", "waic_se", "p_waic", "loo", "loo_se", "p_loo", "loo_unreliable", "dic", "p_dic", "mean_deviance",
    "conditional_deviance", "conditional_deviance_mcse", "conditional_params", "conditional_aic",
    "conditional_bic",
)  # fmt: skip


@dataclass(frozen=True)
class Pointwise:
    """Each [pattern], with trait and class summed out, so leaving out a person leaves out all of them."""

    lppd: Floats  # the log of the posterior mean probability
    p_waic: Floats  # the posterior variance of the log probability
    elpd_loo: Floats  # the log probability given everyone else, by Pareto-smoothed importance sampling
    pareto_k: Floats

    @classmethod
    def of(cls, patterns: Patterns, logliks: Callable[[Patterns], Floats], ess: float) -> "Pointwise":
        """`logliks` gives [draw, pattern], and `ess` is the effective size of the whole sample of draws."""
        parts = []
        for rows in slices(len(patterns), _PATTERNS_AT_ONCE):
            covariates = patterns.profiles[patterns.profile[rows]]
            some = Patterns.collapse(patterns.codes[rows], patterns.sizes, patterns.weight[rows], covariates)
            loglik = logliks(some).T[some.of_row]
            log_weight, k = _smoothed_weights(loglik, min(max(ess / loglik.shape[1], 0.2), 1))
            elpd_loo = logsumexp(loglik + log_weight, axis=1) - logsumexp(log_weight, axis=1)
            lppd = logsumexp(loglik, axis=1, b=1 / loglik.shape[1])
            parts.append([lppd, loglik.var(axis=1, ddof=1), elpd_loo, k])
        return cls(*np.hstack(parts))


def _smoothed_weights(loglik: Floats, efficiency: float) -> tuple[Floats, Floats]:
    """The log weights[pattern, draw] that leave a person out, and each pattern's Pareto k."""
    try:
        with warnings.catch_warnings(action="ignore"):
            log_weight, k = array_stats().psislw(loglik, r_eff=efficiency)
    except ValueError:  # too few distinct draws to fit a tail to
        return -loglik, np.full(len(loglik), np.inf)
    failed = np.isnan(log_weight).any(axis=1)
    return np.where(failed[:, None], -loglik, log_weight), np.where(failed, np.inf, k)


def marginal_criteria(pointwise: Pointwise, weight: Floats, loglik: Floats) -> dict[str, float]:
    """DIC's count is half the deviance's variance: a plug-in at the mean means little in a mixture."""
    deviance, p_dic = -2 * float(loglik.mean()), 2 * float(loglik.var(ddof=1))
    waic, loo = -2 * (pointwise.lppd - pointwise.p_waic), -2 * pointwise.elpd_loo
    return {
        "waic": float(weight @ waic),
        "waic_se": _error_of_total(waic, weight),
        "p_waic": float(weight @ pointwise.p_waic),
        "loo": float(weight @ loo),
        "loo_se": _error_of_total(loo, weight),
        "p_loo": float(weight @ (pointwise.lppd - pointwise.elpd_loo)),
        "loo_unreliable": int(np.rint(weight[pointwise.pareto_k > _UNRELIABLE_K].sum())),
        "dic": deviance + p_dic,
        "p_dic": p_dic,
        "mean_deviance": deviance,
    }


def conditional_criteria(
    parameterisation: Parameterisation, n: int, deviance: float, error: float
) -> dict[str, float]:
    """Sen, Cohen and Kim's. They count every class's means, and no SD, whatever identifies the scale."""
    count = len(parameterisation.classes) * parameterisation.n_factors
    count += int((~parameterisation.constraints.of_kind("mean", "sd")).sum())
    return {
        "conditional_deviance": deviance,
        "conditional_deviance_mcse": error,
        "conditional_params": count,
        "conditional_aic": deviance + 2 * count,
        "conditional_bic": deviance + math.log(n) * count,
    }


def _error_of_total(values: Floats, weight: Floats) -> float:
    """The standard error of Σ weight · values[pattern] over samples of people."""
    return math.sqrt(weight @ (values - np.average(values, weights=weight)) ** 2)
