"""The Lo-Mendell-Rubin test of K latent classes against K - 1 (Lo, Mendell & Rubin, 2001).

Where two models fit equally well, G² = 2 · (log L₁ - log L₀) tends to Σ λ_k · χ²₁ (Vuong, 1989, theorem 3.3).
The λ are the eigenvalues of B · diag(H₁⁻¹, -H₀⁻¹), where H is each model's observed information and B is the
covariance of their total scores, side by side. Under a survey design B is design-based. The adjusted form
refers G² / (1 + 1 / (added parameters · log n)) to the same distribution.

Vuong's conditions fail when a class is added, and p is not uniform under the null (Vermunt, 2024).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from mixirt.analysis.lrt import LikelihoodRatio, sampling_error
from mixirt.arrays import Floats
from mixirt.errors import ModelError
from mixirt.estimation.design_variance import design_variance
from mixirt.results.fitted import Fitted


@dataclass(frozen=True, kw_only=True)
class LoMendellRubin(LikelihoodRatio):
    """`statistic` and `p_value` are the unadjusted ones. `mean` and `sd` are the reference distribution's."""

    adjusted_statistic: float
    adjusted_p_value: float
    mean: float
    sd: float

    def __str__(self) -> str:
        return (
            f"{super().__str__()}\n"
            f"Adjusted (Lo-Mendell-Rubin) {self.adjusted_statistic:.2f}, p = {self.adjusted_p_value:.3g}\n"
            "This test often finds a class too many. Confirm a small p-value by the bootstrap."
        )


def lo_mendell_rubin(inner: Fitted, outer: Fitted) -> LoMendellRubin:
    if outer.model.classes != inner.model.classes + 1:
        raise ModelError(
            "The Lo-Mendell-Rubin test is of K latent classes against K - 1, but these models have "
            f"{outer.model.classes} and {inner.model.classes}. Leave out method."
        )
    weights, df = _weights(inner, outer), outer.n_params - inner.n_params
    statistic, error = max(2 * (outer.loglik - inner.loglik), 0.0), 2 * sampling_error(inner, outer)
    adjusted = statistic / (1 + 1 / (df * math.log(outer.n)))
    # With no gain the added class is empty or a copy, and the weights are rounding errors.
    p_value, adjusted_p_value = (
        weighted_chi_square_tail(value, weights) if statistic > 1e-3 + error else 1.0
        for value in (statistic, adjusted)
    )
    return LoMendellRubin(
        inner.model.description,
        outer.model.description,
        statistic,
        df,
        p_value,
        "Vuong-Lo-Mendell-Rubin" + ", design-based" * outer.has_design,
        error=error,
        adjusted_statistic=adjusted,
        adjusted_p_value=adjusted_p_value,
        mean=float(weights.sum()),
        sd=math.sqrt(2 * weights @ weights),
    )


def _weights(inner: Fitted, outer: Fitted) -> Floats:
    sample = outer.sample
    scores = np.hstack(
        [f.likelihood.pattern_scores(f.solution.x)[f.sample.patterns.of_row] for f in (outer, inner)]
    )  # [fitted row, parameter of either model]
    if outer.has_design:
        variance = design_variance(sample, scores)
    else:
        variance = scores.T * sample.weights[sample.rows] @ scores
    larger, smaller = outer.covariance.inverse_information, inner.covariance.inverse_information
    assert larger is not None and smaller is not None
    return np.linalg.eigvals(variance @ block_diag(larger, -smaller)).real


def weighted_chi_square_tail(value: float, weights: Floats) -> float:
    """P(Σ weights · χ²₁ > value), for a value of 0 or more and weights of either sign.

    It is ∫ exp(K(s) - s · value) / s ds / (2πi), with K the cumulant generating function. The path crosses
    the real axis at the saddle point, which keeps small probabilities accurate, and leans to the right, which
    damps the oscillation (Rice, 1980).
    """
    from scipy.integrate import quad
    from scipy.optimize import brentq

    if (largest := weights.max()) <= 0:
        return 0.0
    value, weights = value / largest, weights / largest
    saddle = brentq(lambda s: (weights / (1 - 2 * s * weights)).sum() - value - 1 / s, 1e-14, 0.5 - 1e-14)
    curvature = 2 * ((weights / (1 - 2 * saddle * weights)) ** 2).sum() + saddle**-2
    step = np.exp(0.4j * np.pi) / math.sqrt(curvature)

    def integrand(u: float) -> float:
        s = saddle + math.expm1(u) * step  # on a logarithmic scale, as the decay is slow with few weights
        return float((np.exp(u - np.log(1 - 2 * s * weights).sum() / 2 - s * value) / s * step).imag)

    area = quad(integrand, 0, 50, epsabs=0, epsrel=1e-7, limit=200, points=[1, 3])[0]
    return float(np.clip(area / np.pi, 0, 1))
