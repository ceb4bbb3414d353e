"""Likelihood-ratio tests between nested models.

G² = 2 · (log L₁ - log L₀) is referred to chi-square, halved for a parameter on its boundary (Self and Liang
1987), or to a parametric bootstrap (McLachlan 1987). Under a survey design it is divided by the mean design
effect of the tested parameters and referred to F (Rao and Scott 1984).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from scipy.linalg import null_space
from scipy.special import bdtr, bdtrc, chdtrc, fdtrc
from threadpoolctl import threadpool_limits

from mixirt.arrays import Bools, Floats, Ints
from mixirt.errors import ModelError
from mixirt.estimation.covariance import jacobian
from mixirt.estimation.effort import Effort
from mixirt.estimation.multistart import Search
from mixirt.estimation.solution import Solution
from mixirt.estimation.starting_values import embedded
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates, Patterns
from mixirt.model.parameters import Transform
from mixirt.parallel import cores, parallel_map
from mixirt.results.fitted import Fitted
from mixirt.results.problems import LONE_LEVEL
from mixirt.results.simulation import as_asked, draw_answers, draw_people

LEVEL = 0.05  # the bootstrap stops once it is clear on which side of this the p-value lies
_CLEAR = 0.025
_MOST_STARTS = 24  # for the larger model, in each draw


@dataclass(frozen=True)
class LikelihoodRatio:
    """What `mx.lrt` returns.

    `statistic` is twice the gain in log-likelihood, divided by `scaling` under a survey design. `df` counts
    the added parameters, and `method` names the distribution that `p_value` comes from.

    Examples:
        >>> import mixirt as mx
        >>> test = mx.lrt(mx.fit("pcm", mx.example()), mx.fit("gpcm", mx.example()))
        >>> test.null, test.alternative, test.df
        ('pcm', 'gpcm', 8)
    """

    null: str
    alternative: str
    statistic: float
    df: int
    p_value: float
    method: str
    scaling: float = 1.0
    simulated: tuple[float, ...] = field(default=(), repr=False)  # the bootstrap's statistics
    error: float = field(default=0.0, repr=False)  # importance sampling's, in `statistic`

    @property
    def draws(self) -> int:
        """The number of data sets that the bootstrap drew, or 0 if the test used none.

        Examples:
            >>> import mixirt as mx
            >>> test = mx.lrt(mx.fit("pcm", mx.example()), mx.fit("gpcm", mx.example()))
            >>> test.method, test.draws
            ('chi-square', 0)
        """
        return len(self.simulated)

    def __str__(self) -> str:
        scaled = f" (scaled by {self.scaling:.2f} for the survey design)" if self.scaling != 1 else ""
        error = f" (± {self.error:.2f} from the integration)" if self.error else ""
        draws = f", {self.draws} draws" if self.draws else ""
        return (
            f"[{self.null}] against [{self.alternative}]\n"
            f"Likelihood ratio {self.statistic:.2f}{error}{scaled} for {self.df} more "
            f"parameter{'s' * (self.df > 1)}, "
            f"p = {self.p_value:.3g} ({self.method}{draws})"
        )


def added_priors(inner: Fitted, outer: Fitted) -> list[str]:
    """The kinds of parameter whose prior keeps the larger model away from the smaller."""
    return sorted(outer.parameterisation.prior.by_kind.keys() - inner.parameterisation.prior.by_kind.keys())


def count_under_priors(fitted: Fitted) -> int:
    parameterisation = fitted.parameterisation
    return int(parameterisation.constraints.of_kind(*parameterisation.prior.by_kind).sum())


def sampling_error(inner: Fitted, outer: Fitted) -> float:
    """Of the difference in log-likelihood, where either comes from importance sampling."""
    return math.hypot(*(f.solution.quadrature_error for f in (inner, outer) if f.solution.quadrature.draws))


def is_below(inner: Fitted, outer: Fitted) -> bool:
    """Whether `outer` has the lower log-likelihood, by more than the integration can explain."""
    return outer.loglik < inner.loglik - 1e-4 - 3 * sampling_error(inner, outer)


def is_nested(inner: Fitted, outer: Fitted) -> bool:
    """Whether `outer` can mimic `inner` at a point picked at random, and so everywhere."""
    small, large = inner.parameterisation, outer.parameterisation
    if (
        len(small) >= len(large)
        or small.model.classes > large.model.classes
        or len(small.latent.names) > len(large.latent.names)
        or not np.array_equal(small.sizes, large.sizes)
        or added_priors(inner, outer)
    ):
        return False
    x = inner.solution.x + np.random.default_rng(0).normal(0, 0.1, inner.n_params)
    logliks, tolerance = [], 1e-4
    for fitted, at in ((inner, x), (outer, embedding(small, large)(x))):
        patterns = fitted.sample.patterns
        rule = integrator(fitted.parameterisation, patterns, at)
        rough, fine = (each.pattern_logliks(at)[patterns.of_row] for each in (rule, rule.refined(at)))
        logliks.append(fine)
        tolerance += np.abs(fine - rough).mean()
    return bool(np.abs(logliks[0] - logliks[1]).mean() < tolerance)


def embedding(small: Parameterisation, large: Parameterisation) -> Callable[[Floats], Floats]:
    """From the smaller model's free parameters to the larger's."""
    return lambda x: large.pack(embedded(large, small, small.unpack(x)))


def not_below(inner: Fitted, outer: Fitted, search: Search) -> Fitted:
    """`outer`, fitted again from `inner` if it ended lower."""
    if not is_below(inner, outer):
        return outer
    given = [("the earlier fit", outer.solution.params)]
    solution = search.maximise(outer.parameterisation, [inner.solution], Effort.exactly(4), given)
    return Fitted(replace(solution, starts=outer.solution.starts + solution.starts), outer.sample, outer.seed)


def on_boundary(inner: Fitted, outer: Fitted) -> bool | None:
    """Whether the null puts its one restricted parameter on a boundary: a share at 0, or a correlation at 1.

    None if no chi-square holds, because parameters vanish in the null or the information is singular there.
    """
    small, large = inner.parameterisation, outer.parameterisation

    def irregular_parts(own: Parameterisation) -> tuple[object, ...]:
        extras = [  # one that is held at the end of its range is as good as absent
            [
                e
                for e in item.family.extras
                if e.kind.transform != Transform.UNIT or item.fixed.get(e.name) not in (0, 1)
            ]
            for item in own.items
        ]
        return own.model.classes, len(own.latent.specific), own.model.style, extras

    # With several factors, the direction of a non-normal variable vanishes where it is normal.
    is_regular_shape = large.density.regular and not large.latent.n_directions
    if irregular_parts(small) != irregular_parts(large) or not (
        small.density == large.density or is_regular_shape
    ):
        return None
    if small.model.special == large.model.special and small.n_factors == large.n_factors:
        return False
    return True if len(large) - len(small) == 1 else None


def asymptotic(inner: Fitted, outer: Fitted) -> LikelihoodRatio:
    if (is_halved := on_boundary(inner, outer)) is None:
        raise ModelError(
            "The chi-square distribution does not hold between these models, because the larger one's added "
            "parameters vanish or lie on a boundary in the smaller. Use bootstrap=True."
        )
    _refuse_uninformative_groups(inner, outer)
    df, gain = outer.n_params - inner.n_params, max(2 * (outer.loglik - inner.loglik), 0.0)
    scaling, p_value, method = 1.0, float(chdtrc(df, gain)), "chi-square"
    if outer.has_design:
        effects = _design_effects(inner, outer)
        # A sparse cell can make the sandwich collapse, so the design is never taken to add information.
        scaling, matched_df = max(float(effects.mean()), 1.0), effects.sum() ** 2 / (effects**2).sum()
        freedom = outer.covariance.degrees_of_freedom
        p_value = float(fdtrc(matched_df, freedom, gain / scaling / df))
        method = f"Rao-Scott F on {matched_df:.1f} and {freedom:.0f} degrees of freedom"
    error = 2 * sampling_error(inner, outer)
    if is_halved:
        p_value = p_value / 2 if gain > 1e-3 + error else 1.0
        added = "share" if inner.model.special != outer.model.special else "parameter"
        method = f"{method}, halved for a {added} on its boundary"
    names = inner.model.description, outer.model.description
    return LikelihoodRatio(*names, gain / scaling, df, p_value, method, scaling, error=error / scaling)


def _refuse_uninformative_groups(inner: Fitted, outer: Fitted) -> None:
    """Their own item parameters would add degrees of freedom but no evidence, and so hide the others' DIF."""
    parameterisation, patterns = outer.parameterisation, outer.sample.patterns
    before, after = (
        sum(bool(own.item) and own.owner is not None for own in fit.parameterisation.constraints.parameters)
        for fit in (inner, outer)
    )
    if after <= before or not parameterisation.classes.are_groups:
        return
    group_of = patterns.profiles.group[patterns.profile]
    at_end = {"lowest": patterns.extreme(False), "highest": patterns.extreme(True)}
    for g, group in enumerate(parameterisation.groups):
        for end, is_extreme in at_end.items():
            if is_extreme[group_of == g].all():
                raise ModelError(
                    f"Everyone in the group {group!r} gives only the {end} answers, so it says nothing of "
                    "how the items work, and would weaken the test. Merge it with another, or leave it out."
                )


def _design_effects(inner: Fitted, outer: Fitted) -> Floats:
    """The design's variance over the model's, in each direction that the null restricts, priors aside.

    Where the added parameters vanish in the null there are no such directions, and the null's mean serves.
    """
    df = outer.n_params - inner.n_params
    if (is_halved := on_boundary(inner, outer)) is None:
        return np.full(df, inner.effective_params / inner.n_params)
    within = jacobian(embedding(inner.parameterisation, outer.parameterisation), inner.solution.x)
    tested, own = null_space(within.T, rcond=1e-6), outer.covariance
    if not is_halved:
        _refuse_lone_levels(outer, np.linalg.norm(tested, axis=1) > 1e-3)
    assert own.inverse_information is not None and own.without_design is not None
    naive, simple, robust = (
        tested.T @ matrix @ tested
        for matrix in (own.inverse_information, own.without_design, own.matrix - own.from_priors)
    )
    precision = np.linalg.pinv(naive, hermitian=True)
    determined = max(float(np.sum(precision * simple)), 1e-6) / len(naive)  # 1, without priors
    effects: Floats = np.linalg.eigvals(precision @ robust).real / determined
    if any(problem.is_degenerate for problem in outer.problems):  # a sandwich can collapse at a boundary
        effects += max(outer.effective_params / outer.n_params - effects.mean(), 0)
    return effects


def _refuse_lone_levels(outer: Fitted, is_tested: Bools) -> None:
    """A level in one PSU spoils only the tests of its effects, or of the groups' own parameters."""
    tested = list(compress(outer.parameterisation.constraints.parameters, is_tested))
    for problem in (problem for problem in outer.problems if problem.kind == LONE_LEVEL):
        effects = tuple(f" on {term}" for *_, term in problem.targets)
        is_group = any(number or table == "groups" for table, number, *_ in problem.targets)
        if any(own.name.endswith(effects) or (is_group and own.owner is not None) for own in tested):
            raise ModelError(f"There is no likelihood-ratio test, because {problem.detail}")


def bootstrap(inner: Fitted, outer: Fitted, most: int, search: Search) -> LikelihoodRatio:
    """Data are drawn from the fitted null, with its skip rules and each person's covariates and blanks.

    They are simple random samples, so under a design the observed ratio is divided by the mean design
    effect.
    """
    scaling = max(float(_design_effects(inner, outer).mean()), 1.0) if outer.has_design else 1.0
    observed = max(2 * (outer.loglik - inner.loglik), 0.0) / scaling
    error = 2 * sampling_error(inner, outer) / scaling
    gain = _gain_of_the_longer_search(inner, outer, search) / scaling
    simulated: list[float] = []
    for statistic in _simulated_ratios(inner, outer, most, search):
        simulated.append(statistic + gain)
        draws, beyond = len(simulated), sum(value >= observed - 1e-3 - error for value in simulated)
        search.on_progress(f"Bootstrap: {beyond} of {draws} draws beyond the observed ratio")
        clearly_above = beyond >= 5 and bdtrc(beyond - 1, draws, LEVEL) < _CLEAR / 5
        if clearly_above or bdtr(beyond, draws, LEVEL) < _CLEAR:
            break
    names, df = (inner.model.description, outer.model.description), outer.n_params - inner.n_params
    return LikelihoodRatio(
        *names, observed, df, (1 + beyond) / (1 + draws), "bootstrap", scaling, tuple(simulated), error
    )


def _effort_like(alternative: Solution) -> Effort:
    """As thorough a search as the observed ratio had, up to a limit."""
    starts = min(len(alternative.starts), _MOST_STARTS)
    return replace(Effort.exactly(starts), continued=min(starts, 4), most_iterations=300)


def _gain_of_the_longer_search(inner: Fitted, outer: Fitted, search: Search) -> float:
    """What the observed ratio owes to having more starts than a draw has. Without it, draws fall short."""
    if len(outer.solution.starts) <= _MOST_STARTS:
        return 0.0
    shorter = search.maximise(outer.parameterisation, [inner.solution], _effort_like(outer.solution))
    return max(2 * (outer.loglik - shorter.loglik), 0.0)


def _simulated_ratios(inner: Fitted, outer: Fitted, most: int, search: Search) -> Iterator[float]:
    """In a fixed order, and in batches, so that little is thrown away when the caller stops."""
    sample = inner.sample
    rows = np.repeat(np.arange(sample.rows.sum()), sample.data.counts[sample.rows].astype(int))
    replicate = _Replicate(
        inner.solution,
        outer.solution,
        sample.codes[rows],
        sample.covariates[rows],
        outer.sample.covariates[rows],
    )
    workers = search.workers or cores()
    for first in range(0, most, 4 * workers):
        seeds = [[search.seed, number] for number in range(first, min(first + 4 * workers, most))]
        yield from parallel_map(replicate, seeds, workers, processes=True)


@dataclass(frozen=True)
class _Replicate:
    null: Solution
    alternative: Solution
    observed: Ints
    null_covariates: Covariates
    covariates: Covariates

    def __call__(self, seed: list[int]) -> float:
        rng = np.random.default_rng(seed)
        parameterisation = self.null.parameterisation
        truth = self.null.params
        codes = draw_answers(
            parameterisation, truth, draw_people(parameterisation, truth, self.null_covariates, rng), rng
        )
        codes = as_asked(parameterisation.schema.coding, codes, self.observed)

        def search(solution: Solution, covariates: Covariates) -> Search:
            schema = solution.parameterisation.schema
            patterns = Patterns.collapse(codes, schema.sizes, np.ones(len(codes)), covariates)
            return Search(schema, patterns, int(rng.integers(2**31)), workers=1)

        with threadpool_limits(1):
            null = search(self.null, self.null_covariates).maximise(
                parameterisation, [], Effort.exactly(1), [("truth", truth)]
            )
            larger = search(self.alternative, self.covariates).maximise(
                self.alternative.parameterisation, [null], _effort_like(self.alternative)
            )
        return max(2 * (larger.loglik - null.loglik), 0.0)
