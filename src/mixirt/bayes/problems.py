"""What is wrong with a posterior's draws, by name."""

from collections.abc import Iterator

import pandas as pd

from mixirt import errors
from mixirt.bayes.diagnostics import HIGHEST_R_HAT, LEAST_ESS
from mixirt.bayes.modes import FEWEST_PEOPLE
from mixirt.errors import listing
from mixirt.results.problems import Problem

WARNINGS: dict[str, type[errors.FitWarning]] = {
    "separate modes": errors.ConvergenceWarning,
    "poor mixing": errors.ConvergenceWarning,
    "few effective draws": errors.ConvergenceWarning,
    "divergences": errors.ConvergenceWarning,
    "coarse grid": errors.ConvergenceWarning,
    "empty class": errors.EmptyClassWarning,
}


def unsettled(problems: list[Problem]) -> set[str]:
    """The kinds that are faults of the sampling. An empty class is a finding."""
    return {problem.kind for problem in problems} - {"empty class"}


def problems_of(
    mixing: pd.DataFrame,
    chains: pd.DataFrame,
    quadrature_error: float,
    tolerance: float,
    sizes: dict[int, float],
) -> Iterator[Problem]:
    if chains["mode"].max() > 1:
        groups = [
            f"chain{'s' * (len(group) > 1)} {listing(group['chain'])} "
            f"(log-likelihood {group['loglik'].mean():,.1f})"
            for _, group in chains.groupby("mode")
        ]
        yield Problem(
            "separate modes",
            f"the chains sit in {len(groups)} different modes: {'; '.join(groups)}. The tables pool them by "
            "their numbers of chains, not by their probabilities. Chain 1 began in the mode that seemed "
            "heaviest. Look at each with of_chains([...]).",
        )
    if high := int((mixing["r_hat"] > HIGHEST_R_HAT).sum()):
        worst = mixing.iloc[int(mixing["r_hat"].argmax())]
        yield Problem(
            "poor mixing",
            f"R-hat exceeds {HIGHEST_R_HAT} for {high} of {mixing['r_hat'].count()} quantities, and is "
            f"{worst['r_hat']:.3f} for {worst['name']}. Take more draws, or simplify the model.",
        )
    ess = mixing[["ess", "ess_tail"]].min(axis=1)
    if ess.min() < LEAST_ESS:
        yield Problem(
            "few effective draws",
            f"{mixing['name'].iloc[int(ess.argmin())]} has {ess.min():.0f} in its bulk or its tails, where "
            f"{LEAST_ESS} are wanted. Take more draws.",
        )
    if count := int(chains["divergences"].sum()):
        yield Problem(
            "divergences",
            f"{count:,} of the trajectories broke down, so a narrow part of the posterior may have been "
            "missed. Use firmer priors, or fewer classes or components.",
        )
    if quadrature_error > 2 * tolerance:
        yield Problem(
            "coarse grid",
            f"finer integration changes the draws' log-likelihoods with an SD of "
            f"{quadrature_error:.2f}. Use a longer warm-up, or a firmer prior on the discriminations.",
        )
    for number, expected in sizes.items():
        if expected < FEWEST_PEOPLE and len(sizes) > 1:
            yield Problem(
                "empty class",
                f"class {number} holds about {expected:.1f} people, so its parameters mostly repeat "
                "their priors.",
            )
