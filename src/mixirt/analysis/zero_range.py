"""The sizes of a zero class that the data allow: a 95% profile-likelihood interval for its share."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from mixirt.estimation.lbfgs import Lbfgs
from mixirt.results.fitted import Fitted

_DROP = 1.92  # half of chi-square's 95th percentile
_HALVINGS = 6
_POINTS = 2048  # with more than two latent variables


def zero_share_range(fitted: Fitted, most: float, design_effect: float) -> tuple[float, float]:
    """`fitted` has a zero class, and `most` is the share of people who gave only the lowest answers."""
    is_share = fitted.parameterisation.constraints.of_kind("zero_share")
    likelihood = fitted.likelihood.on_support_points(fitted.solution.x, _POINTS)
    top = Lbfgs(likelihood, fitted.solution.x)
    top.run(0.01, 100)
    best, floor = top.x, top.value - _DROP * design_effect

    def limit(outside: float) -> float:
        inside, x = float(expit(best[is_share][0])), best
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            run = Lbfgs(likelihood, np.where(is_share, logit(middle), x), ~is_share)
            while run.value < floor and not run.converged and run.iterations < 100:
                run.run(0.01, end := run.iterations + 10)
                if run.iterations < end:
                    break
            inside, outside, x = (middle, outside, run.x) if run.value >= floor else (inside, middle, x)
        at = np.where(is_share, logit(max(outside, 1e-9)), x)
        return Fitted(replace(fitted.solution, x=at), fitted.sample, fitted.seed).special_share("zero")

    return limit(0.0), limit(most)
