"""Latent classes against a second factor, by Vuong's (1989) test for models that are not nested.

    z = Σ w_i · d_i / sqrt(Σ w_i · (d_i - mean d)²)

where d_i is the difference between person i's log-likelihoods under the two models.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mixirt.analysis.candidate_models import CandidateModels
from mixirt.analysis.one_class import ONCE
from mixirt.arrays import Floats
from mixirt.estimation.design_variance import design_variance
from mixirt.estimation.multistart import Effort
from mixirt.estimation.starting_values import Start, embedded
from mixirt.model import Model
from mixirt.results.fitted import Fitted

VUONG_CRITICAL = 1.96
SPREAD_CRITICAL = 3.84  # the spread cannot be negative, so this is a test at 2.5%
SPREAD_DECISIVE = 25.0  # five standard errors


@dataclass(frozen=True)
class Contest:
    """`vuong` is positive where the classes fit better. `spread` is a likelihood ratio, if needed."""

    classes: Fitted
    factors: Fitted
    vuong: float
    spread: float | None = None


def two_factor_model(base: Fitted, contrast: Floats) -> Model:
    """With a specific factor. Two normal factors can be rotated, so there one item stays off it."""
    items = base.parameterisation.items
    rotates = not base.parameterisation.density.size and all(item.family.free_slope for item in items)
    anchor = int(np.abs(contrast).argmin()) if rotates else None
    loadings = {item.name: "free" for k, item in enumerate(items) if k != anchor}
    return base.model.replace(specific={"second": loadings})


def fit_two_factors(
    candidates: CandidateModels, base: Fitted, classes: Fitted | None, effort: Effort
) -> Fitted | None:
    contrast = class_contrast(classes) if classes else candidates.search.statistics.contrast(0) / 2
    model = two_factor_model(base, contrast)
    if not candidates.search.allows(model):
        return None
    return candidates.fit(model, [base], effort, [_with_loadings(candidates, model, base, contrast)])


def class_contrast(fitted: Fitted) -> Floats:
    """[item]: the direction in which the classes' logits differ most, beyond a difference in level.

    Its length is the SD of people's class profiles along it.
    """
    params, parameterisation = fitted.reported, fitted.parameterisation
    shares = np.array([fitted.shares[number + 1] for number in range(parameterisation.n_classes)])
    shares /= shares.sum()
    middle, slopes = shares @ params.mean[:, 0], params.slope[..., 0]
    level = slopes * middle + params.intercept.mean(axis=2, where=parameterisation.has_step)
    level, slope = np.clip(level, -6, 6), shares @ slopes
    level -= shares @ level
    level -= np.outer(level @ slope / (slope @ slope), slope)
    _, sizes, directions = np.linalg.svd(np.sqrt(shares)[:, None] * level, full_matrices=False)
    contrast: Floats = sizes[0] * directions[0] * np.sign(directions[0][np.abs(directions[0]).argmax()])
    return contrast


def vuong(classes: Fitted, factors: Fitted, design_effect: float) -> float:
    """Vuong's z with no BIC correction, which would hand weak classes to the factor model.

    Where the classes have the more parameters, what those would gain by chance is taken off.
    """
    sample = classes.sample
    first, second = (fitted.likelihood.pattern_logliks(fitted.solution.x) for fitted in (classes, factors))
    gain = classes.loglik - factors.loglik - max(classes.n_params - factors.n_params, 0) * design_effect / 2
    centred = first - second - np.average(first - second, weights=sample.patterns.weight)
    variance = float(sample.patterns.weight @ centred**2)
    if classes.has_design:
        variance = max(variance, float(design_variance(sample, centred[sample.patterns.of_row, None])[0, 0]))
    return gain / math.sqrt(variance + 1e-12)


def spread_within(candidates: CandidateModels, classes: Fitted) -> float:
    """The likelihood ratio for letting people vary within classes along the very difference between them.

    True classes leave no such spread. Slices cut from a skewed second dimension do.
    """
    contrast = class_contrast(classes)
    items = classes.parameterisation.schema.coding.items
    loadings = dict(zip(items, np.round(contrast, 4).tolist(), strict=True))
    model = classes.model.replace(specific={"second": loadings})
    if not np.round(contrast, 4).any() or not candidates.search.allows(model):
        return 0.0
    start = _with_loadings(candidates, model, classes, 0.4 * contrast)
    spread = candidates.fit(model, [classes], replace(ONCE, most_iterations=150), [start])
    return (
        max(2 * (spread.loglik - classes.loglik), 0) / candidates.criterion.design_effect if spread else 0.0
    )


def _with_loadings(candidates: CandidateModels, model: Model, base: Fitted, loadings: Floats) -> Start:
    start = embedded(candidates.search.parameterisation(model), base.parameterisation, base.solution.params)
    start.specific_slope[:, 0] = loadings
    return f"{base.model.name} + second factor", start
