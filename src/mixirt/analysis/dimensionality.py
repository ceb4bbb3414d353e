"""Sen, Cohen & Kim's screen for a single dimension."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mixirt.analysis.candidate_models import CandidateModels
from mixirt.analysis.one_class import SEVERAL
from mixirt.analysis.polychoric import polychoric
from mixirt.analysis.two_factors import fit_two_factors
from mixirt.arrays import Floats
from mixirt.errors import ModelError
from mixirt.model import Model

DOMINANT_SHARE = 0.2  # Reckase (1979)
_LOGIT_PER_PROBIT = 1.702


@dataclass(frozen=True)
class Screen:
    correlations: pd.DataFrame  # tetrachoric or polychoric
    eigenvalues: Floats  # largest first
    statistic: float  # the likelihood ratio of two factors against one, over any mean design effect
    df: int
    p_value: float
    loadings: pd.DataFrame  # standardised: `one_factor`, and the obliquely rotated `factor_1` and `factor_2`
    factor_correlation: float

    @property
    def first_share(self) -> float:
        return float(self.eigenvalues[0] / len(self.eigenvalues))

    @property
    def unidimensional(self) -> bool:
        """The paper's rule: a second factor is not significant, or the first holds 20% of the variance."""
        return self.p_value >= 0.05 or self.first_share >= DOMINANT_SHARE

    def to_dict(self) -> dict[str, Any]:
        numbers = ("unidimensional", "first_share", "statistic", "df", "p_value", "factor_correlation")
        return {name: getattr(self, name) for name in numbers} | {
            "eigenvalues": self.eigenvalues.tolist(),
            "loadings": self.loadings.to_dict("records"),
        }


def screen(candidates: CandidateModels, model: Model) -> Screen:
    one = candidates.begin(model)
    if (two := fit_two_factors(candidates, one, None, SEVERAL)) is None:
        raise ModelError("There are too few items to fit a second factor. The screen needs five or more.")
    statistic = max(2 * (two.loglik - one.loglik), 0) / candidates.criterion.design_effect
    df, items = two.n_params - one.n_params, list(one.parameterisation.schema.coding.items)
    single = _standardised(one.reported.slope.T * one.reported.sd)[:, 0]
    rotated, correlation = quartimin(
        _standardised(np.column_stack([two.reported.slope[0] * two.reported.sd[0], two.reported.loading]))
    )
    matrix = polychoric(candidates.sample.patterns)
    # Booklets leave some pairs unasked. One factor's prediction stands in for those.
    eigenvalues = np.linalg.eigvalsh(np.where(np.isnan(matrix), np.outer(single, single), matrix))[::-1]
    loadings = pd.DataFrame(
        {"item": items, "one_factor": single, "factor_1": rotated[:, 0], "factor_2": rotated[:, 1]}
    )
    correlations = pd.DataFrame(matrix, items, items)
    return Screen(
        correlations, eigenvalues, statistic, df, float(chdtrc(df, statistic)), loadings, correlation
    )


def _standardised(slopes: Floats) -> Floats:
    """Factor loadings from slopes[item, factor] on uncorrelated factors."""
    loadings: Floats = slopes / np.sqrt(_LOGIT_PER_PROBIT**2 + (slopes**2).sum(axis=1, keepdims=True))
    return loadings


def quartimin(loadings: Floats) -> tuple[Floats, float]:
    """The oblique rotation of two factors that minimises Σ (λ₁ λ₂)², and the factors' correlation."""
    from scipy.optimize import minimize

    def pattern(angles: Floats) -> Floats:
        axes = np.array([np.cos(angles), np.sin(angles)])
        rotated: Floats = loadings @ np.linalg.pinv(axes).T
        return rotated

    def complexity(angles: Floats) -> float:
        return float((pattern(angles).prod(axis=1) ** 2).sum())

    starts = ([turn, turn + np.pi / 2] for turn in np.linspace(0, np.pi / 2, 4, endpoint=False))
    angles = min((minimize(complexity, start, tol=1e-10) for start in starts), key=lambda run: run.fun).x
    rotated = pattern(angles)
    signs, order = np.where(rotated.sum(axis=0) < 0, -1, 1), np.argsort(-(rotated**2).sum(axis=0))
    return (rotated * signs)[:, order], float(np.cos(angles[0] - angles[1]) * signs.prod())
