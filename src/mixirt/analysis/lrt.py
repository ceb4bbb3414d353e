"""Likelihood-ratio tests between nested models.

G² = 2 · (log L₁ - log L₀) is referred to chi-square, halved for a share on its boundary (Self and Liang
1987), or to a parametric bootstrap (McLachlan 1987). Under a survey design it is divided by the mean design
effect of the tested parameters and referred to F (Rao and Scott 1984).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import null_space
from scipy.special import bdtr, bdtrc, chdtrc, fdtrc
from threadpoolctl import threadpool_limits

from mixirt.arrays import Bools, Floats
from mixirt.errors import ModelError
from mixirt.estimation.covariance import jacobian
from mixirt.estimation.multistart import Effort, Search
from mixirt.estimation.solution import Solution
from mixirt.estimation.starting_values import embedded
from mixirt.likelihood.integration import choose_quadrature
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.patterns import Covariates, Patterns
from mixirt.parallel import cores, parallel_map
from mixirt.results.fitted import Fitted
from mixirt.results.simulation import draw_answers, draw_people

LEVEL = 0.05  # the bootstrap stops once it is clear on which side of this the p-value lies
_CLEAR = 0.025


@dataclass(frozen=True)
class LikelihoodRatio:
    """`statistic` is twice the gain in log-likelihood, divided by `scaling` under a survey design."""

    null: str
    alternative: str
    statistic: float
    df: int
    p_value: float
    method: str
    scaling: float = 1.0
    simulated: tuple[float, ...] = field(default=(), repr=False)  # the bootstrap's statistics

    @property
    def draws(self) -> int:
        return len(self.simulated)

    def __str__(self) -> str:
        scaled = f" (scaled by {self.scaling:.2f} for the survey design)" if self.scaling != 1 else ""
        draws = f", {self.draws} draws" if self.draws else ""
        return (
            f"[{self.null}] against [{self.alternative}]\n"
            f"Likelihood ratio {self.statistic:.2f}{scaled} for {self.df} more "
            f"parameter{'s' * (self.df > 1)}, "
            f"p = {self.p_value:.3g} ({self.method}{draws})"
        )


def added_priors(inner: Fitted, outer: Fitted) -> list[str]:
    """The kinds of parameter whose prior keeps the larger model away from the smaller."""
    return sorted(
        outer.parameterisation.constraints.priors.keys() - inner.parameterisation.constraints.priors.keys()
    )


def count_under_priors(fitted: Fitted) -> int:
    table = fitted.parameterisation.table
    return sum(parameter.prior_kind in table.priors for parameter in table.parameters)


def is_nested(inner: Fitted, outer: Fitted) -> bool:
    """Whether `outer` can mimic `inner` at a point picked at random, and so everywhere."""
    if (
        inner.n_params >= outer.n_params
        or inner.parameterisation.n_classes > outer.parameterisation.n_classes
    ):
        return False
    if added_priors(inner, outer):
        return False
    x = inner.solution.x + np.random.default_rng(0).normal(0, 0.1, inner.n_params)
    logliks = []
    for fitted, at in ((inner, x), (outer, _embedding(inner, outer)(x))):
        patterns = fitted.sample.patterns
        quadrature = choose_quadrature(fitted.parameterisation, patterns, at).finer().finer()
        logliks.append(
            Integrator(fitted.parameterisation, patterns, quadrature).pattern_logliks(at)[patterns.of_row]
        )
    return bool(np.abs(logliks[0] - logliks[1]).mean() < 1e-4)


def _embedding(inner: Fitted, outer: Fitted) -> Callable[[Floats], Floats]:
    return lambda x: outer.parameterisation.pack(
        embedded(outer.parameterisation, inner.parameterisation, inner.parameterisation.unpack(x))
    )


def not_below(inner: Fitted, outer: Fitted, search: Search) -> Fitted:
    """`outer`, climbed again from `inner` if it ended lower."""
    if outer.loglik >= inner.loglik - 1e-4:
        return outer
    given = [("the earlier fit", outer.solution.params)]
    solution = search.maximise(outer.parameterisation, [inner.solution], Effort.exactly(4), given)
    return Fitted(replace(solution, starts=outer.solution.starts + solution.starts), outer.sample, outer.seed)


def boundary_shares(inner: Fitted, outer: Fitted) -> int | None:
    """How many shares the null puts at 0, or None if the null is not a regular point of the alternative."""
    small, large = inner.model, outer.model
    added = outer.parameterisation.n_special - inner.parameterisation.n_special
    extras = [[item.family.extras for item in fitted.parameterisation.items] for fitted in (inner, outer)]
    regular = (
        small.classes == large.classes
        and bool(small.second_factor) == bool(large.second_factor)
        and (small.trait == large.trait or outer.parameterisation.density.regular)
        and extras[0] == extras[1]
        and (added == 0 or (added == 1 and outer.n_params - inner.n_params == 1))
    )
    return added if regular else None


def asymptotic(inner: Fitted, outer: Fitted) -> LikelihoodRatio:
    if (at_zero := boundary_shares(inner, outer)) is None:
        raise ModelError(
            "The chi-square distribution does not hold between these models, because the larger one's added "
            "parameters vanish or lie on a boundary in the smaller. Use bootstrap=True."
        )
    df, gain = outer.n_params - inner.n_params, max(2 * (outer.loglik - inner.loglik), 0.0)
    scaling, p_value, method = 1.0, float(chdtrc(df, gain)), "chi-square"
    if outer.has_design:
        effects = _design_effects(inner, outer)
        # A sparse cell can make the sandwich collapse, so the design is never taken to add information.
        scaling, matched_df = max(float(effects.mean()), 1.0), effects.sum() ** 2 / (effects**2).sum()
        freedom = outer.covariance.degrees_of_freedom
        p_value = float(fdtrc(matched_df, freedom, gain / scaling / df))
        method = f"Rao-Scott F on {matched_df:.1f} and {freedom:.0f} degrees of freedom"
    if at_zero:
        p_value, method = p_value / 2 if gain > 1e-3 else 1.0, f"{method}, halved for a share on its boundary"
    names = inner.model.description, outer.model.description
    return LikelihoodRatio(*names, gain / scaling, df, p_value, method, scaling)


def _design_effects(inner: Fitted, outer: Fitted) -> Floats:
    """The design's variance over the model's, in each direction that the null restricts."""
    if any(problem.is_degenerate for problem in outer.problems):
        return np.array([outer.effective_params / outer.n_params])
    tested = null_space(jacobian(_embedding(inner, outer), inner.solution.x).T, rcond=1e-6)
    naive = outer.covariance.inverse_information
    assert naive is not None
    ratio = np.linalg.solve(tested.T @ naive @ tested, tested.T @ outer.covariance.matrix @ tested)
    return np.linalg.eigvals(ratio).real


def bootstrap(inner: Fitted, outer: Fitted, most: int, search: Search) -> LikelihoodRatio:
    """Data are drawn from the fitted null, with each person's covariates and unanswered items.

    They are simple random samples, so under a design the observed ratio is divided by the null model's
    mean design effect.
    """
    scaling = max(inner.effective_params / inner.n_params, 1.0)
    observed = max(2 * (outer.loglik - inner.loglik), 0.0) / scaling
    simulated: list[float] = []
    for statistic in _simulated_ratios(inner, outer, most, search):
        simulated.append(statistic)
        draws, beyond = len(simulated), sum(value >= observed - 1e-3 for value in simulated)
        search.on_progress(f"Bootstrap: {beyond} of {draws} draws beyond the observed ratio")
        clearly_above = beyond >= 5 and bdtrc(beyond - 1, draws, LEVEL) < _CLEAR / 5
        if clearly_above or bdtr(beyond, draws, LEVEL) < _CLEAR:
            break
    names, df = (inner.model.description, outer.model.description), outer.n_params - inner.n_params
    return LikelihoodRatio(
        *names, observed, df, (1 + beyond) / (1 + draws), "bootstrap", scaling, tuple(simulated)
    )


def _simulated_ratios(inner: Fitted, outer: Fitted, most: int, search: Search) -> Iterator[float]:
    """In a fixed order, and in batches, so that little is thrown away when the caller stops."""
    sample = inner.sample
    people = np.repeat(np.arange(sample.rows.sum()), sample.data.counts[sample.rows].astype(int))
    replicate = _Replicate(
        inner.solution,
        outer.solution,
        sample.codes[people] < 0,
        sample.covariates[people],
        outer.sample.covariates[people],
    )
    workers = search.workers or cores()
    for first in range(0, most, 4 * workers):
        seeds = [[search.seed, number] for number in range(first, min(first + 4 * workers, most))]
        yield from parallel_map(replicate, seeds, workers, processes=True)


@dataclass(frozen=True)
class _Replicate:
    null: Solution
    alternative: Solution
    unanswered: Bools
    null_covariates: Covariates
    covariates: Covariates

    def __call__(self, seed: list[int]) -> float:
        rng, parameterisation, truth = (
            np.random.default_rng(seed),
            self.null.parameterisation,
            self.null.params,
        )
        codes = draw_answers(
            parameterisation, truth, draw_people(parameterisation, truth, self.null_covariates, rng), rng
        )
        codes[self.unanswered] = -1

        def search(solution: Solution, covariates: Covariates) -> Search:
            schema = solution.parameterisation.schema
            patterns = Patterns.collapse(codes, schema.sizes, np.ones(len(codes)), covariates)
            return Search(schema, patterns, int(rng.integers(2**31)), workers=1)

        with threadpool_limits(1):
            null = search(self.null, self.null_covariates).maximise(
                parameterisation, [], Effort.exactly(1), [("truth", truth)]
            )
            # As thorough a search as the observed ratio had, or its draws would fall short.
            starts = len(self.alternative.starts)
            effort = replace(Effort.exactly(min(starts, 24)), continued=min(starts, 4), most_iterations=300)
            larger = search(self.alternative, self.covariates).maximise(
                self.alternative.parameterisation, [null], effort
            )
        return max(2 * (larger.loglik - null.loglik), 0.0)
