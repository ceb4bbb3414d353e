"""The candidate models fitted to one sample, and the criterion that ranks them.

    BIC = -2 log L / d + k · log(n / d)

for k parameters (Schwarz 1978), where d is the mean design effect, or 1 without a survey design.
"""

import logging
import math
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mixirt.analysis.lrt import is_below, is_nested, not_below
from mixirt.analysis.structure import Residuals, selection_penalty
from mixirt.estimation.effort import Effort
from mixirt.estimation.multistart import Search
from mixirt.estimation.solution import Solution
from mixirt.estimation.starting_values import Start, carried_over
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration.resolution import is_sampled
from mixirt.model import Model
from mixirt.model.classes import SpecialClass
from mixirt.model.items import LOADING, SLOPE
from mixirt.model.nesting import reductions
from mixirt.results.fitted import Fitted
from mixirt.results.problems import Problem

Change = dict[str, Any]  # to a model's options

ONCE = Effort(per_round=1, continued=1, most_starts=1, most_iterations=500)
TWICE = Effort(per_round=2, continued=2, most_starts=2, most_iterations=500)
SEVERAL = Effort(per_round=3, continued=2, most_starts=6, most_iterations=500)

# Differences in BIC
PLAUSIBLE = 10.0  # a model this close to the best is not ruled out
WEAK = 6.0  # a further part must win by more than this
_TIE = 2.0

_STABILISING = ("normal:0,3", "normal:0,1.5")  # priors on slopes, in turn; they allow reversed items
_HANDFUL, _SMALLEST_SHARE = 15, 0.01  # of a latent class
_MOST_SAMPLED_ITERATIONS = 60  # a candidate that needs more is barely identified, and would take minutes
_SMALLEST_SPECIAL = 10  # people


@dataclass(frozen=True)
class Criterion:
    """BIC. Under a survey design the deviance and n are divided by one mean design effect."""

    n: int
    design_effect: float = 1.0

    @classmethod
    def from_fit(cls, fitted: Fitted) -> "Criterion":
        """Luck with few PSUs can put the estimate under 1, and must not make extra parameters cheap."""
        return cls(fitted.n, max(fitted.effective_params / fitted.n_params, 1.0))

    def __call__(self, fitted: Fitted) -> float:
        return -2 * fitted.loglik / self.design_effect + self.penalty(fitted.n_params)

    def penalty(self, n_params: int) -> float:
        return n_params * math.log(max(self.n / self.design_effect, 2))

    def loglik_to_match(self, rival: Fitted, n_params: int) -> float:
        return rival.loglik + self.penalty(n_params - rival.n_params) * self.design_effect / 2


def _flaws(fitted: Fitted, problems: Iterable[Problem]) -> set[str]:
    """Items that imply each other stay steep under any prior. Without their factor, classes take over."""
    model = fitted.model
    is_held = isinstance(model.priors, Mapping) and model.priors.get(SLOPE) == _STABILISING[-1]
    excused = {"runaway slope"} if is_held and (model.classes == 1 or model.specific) else set()
    return {problem.kind for problem in problems if problem.is_degenerate} - excused


def is_sound(fitted: Fitted) -> bool:
    """It converged and is not degenerate, as far as shows without the information matrix.

    Nor does any class hold a mere handful of people.
    """
    if _flaws(fitted, fitted.evident_problems):
        return False
    parameterisation = fitted.parameterisation
    latent = [fitted.shares[number + 1] for number in range(parameterisation.n_classes)]
    if len(latent) > 1 and min(latent) < max(_HANDFUL / fitted.n, _SMALLEST_SHARE):
        return False
    shares = (fitted.special_share(special.name) for special in parameterisation.specials)
    return not any(0.5 < share * fitted.n < _SMALLEST_SPECIAL for share in shares)


def has_runaway_slope(fitted: Fitted) -> bool:
    return "runaway slope" in _flaws(fitted, fitted.evident_problems)


def is_determined(fitted: Fitted) -> bool:
    """Its information matrix is sound too. With over two latent variables, that is too costly to check."""
    problems = fitted.evident_problems if fitted.parameterisation.latent.names[2:] else fitted.problems
    return not _flaws(fitted, problems)


@dataclass
class CandidateModels:
    """Unlike `fit`, it visits only the nested models that it is told to, so a search stays staged."""

    sample: EstimationData
    search: Search
    given: Model = field(default_factory=Model)  # with the user's own factors, if any
    criterion: Criterion = field(init=False)
    fits: dict[Model, Fitted] = field(default_factory=dict)
    _residuals: dict[Fitted, Residuals] = field(default_factory=dict)

    def stage(self, what: str) -> None:
        logging.getLogger("mixirt").info("Trying %s (%d models fitted so far)", what, len(self.fits))

    def begin(self, model: Model) -> Fitted:
        fitted = self.fits[model] = self._fitted(self.search.fit(model))
        self.criterion = Criterion.from_fit(fitted)
        return fitted

    def fit(
        self, model: Model, parents: Sequence[Fitted | None], effort: Effort, given: Sequence[Start] = ()
    ) -> Fitted | None:
        """None if there are too few items for the model. `parents` are nested in it, and seed its starts."""
        if model not in self.fits and self.search.allows(model):
            parameterisation = self.search.parameterisation(model)
            if is_sampled(parameterisation, self.search.patterns):
                effort = replace(
                    effort, most_iterations=min(effort.most_iterations, _MOST_SAMPLED_ITERATIONS)
                )
            seeds = [parent.solution for parent in parents if parent]
            floors = [
                self.fits[inner].solution
                for inner in reductions(model, parameterisation.items)
                if inner in self.fits
            ]
            solution = self.search.maximise(
                parameterisation, seeds, replace(effort, is_rough=True), given, floors
            )
            self.fits[model] = self._fitted(solution)
        return self.fits.get(model)

    def finished(self, fitted: Fitted) -> Fitted:
        """Several latent variables are integrated roughly while models are compared. This is as in `fit`."""
        return self.continued(fitted, ONCE) if fitted.parameterisation.latent.names[1:] else fitted

    def continued(self, fitted: Fitted, effort: Effort) -> Fitted:
        start = fitted.model.name, fitted.solution.params
        self.fits[fitted.model] = self._fitted(
            self.search.maximise(fitted.parameterisation, [], effort, [start])
        )
        return self.fits[fitted.model]

    def afresh(self, model: Model) -> Fitted | None:
        """Started from the items' margins."""
        return self.stabilised(self.fit(model, [], ONCE))

    def changed(self, fitted: Fitted, **change: Any) -> Fitted | None:
        """Its model with these options changed, started from it. None if the items do not allow that."""
        if (model := fitted.model.replace(**change)) in self.fits or not self.search.allows(model):
            return self.fits.get(model)
        start = carried_over(
            self.search.parameterisation(model),
            fitted.parameterisation,
            fitted.solution.params,
            self.search.statistics,
        )
        return self.fit(model, [], ONCE, [(fitted.model.name, start)])

    def stabilised(self, fitted: Fitted | None) -> Fitted | None:
        """Itself, or where a slope has run away, the same model with a weak prior on the slopes."""
        for prior in _STABILISING:
            if fitted and has_runaway_slope(fitted):
                kinds = [SLOPE, *[LOADING.name] * bool(fitted.model.specific)]
                fitted = self.changed(fitted, priors=dict.fromkeys(kinds, prior))
        return fitted

    def unstabilised(self, fitted: Fitted) -> Fitted:
        """Without its prior on the slopes if it can do without: a later part may have removed the cause."""
        if fitted.model.priors == "default":
            return fitted
        free = self.stabilised(self.changed(fitted, priors="default"))
        return free if free and is_sound(free) else fitted

    def determined(self, fitted: Fitted, changes: Iterable[Change] = ()) -> Fitted:
        """Itself, or where its information is singular, the best of these changes that mends that.

        A rough fit is finished first, since beside the maximum the information can seem singular.
        """
        if is_determined(fitted) or is_determined(fitted := self.finished(fitted)):
            return fitted
        others = (self.changed(fitted, **change) for change in changes)
        ranked = sorted((other for other in others if other and is_sound(other)), key=self.extended)
        return next(filter(is_determined, ranked), fitted)

    def improved(self, fitted: Fitted, changes: Iterable[Change]) -> Fitted:
        """With each change in turn that gives a better model."""
        for change in changes:
            other = self.stabilised(self.changed(fitted, **change))
            if other and other.n_params > fitted.n_params and self.margin(other, fitted) > WEAK:
                # A new part can leave an earlier one empty.
                other = other if is_sound(other) else self.improved(other, plainer(fitted.model))
            fitted = self.preferred([fitted, other])
        return fitted

    def extended(self, fitted: Fitted) -> float:
        """The criterion, with a penalty for any structure that was picked from the data."""
        penalty = selection_penalty(fitted.model, self.given, len(fitted.parameterisation.items))
        return self.criterion(fitted) + penalty

    def preferred(self, fits: Iterable[Fitted | None]) -> Fitted:
        """The best sound one. It gives way to one with more parameters only on more than weak evidence."""
        best, *others = sorted(filter(None, fits), key=lambda fitted: fitted.n_params)
        for other in others:
            gain = self.extended(best) - self.extended(other) - WEAK * (other.n_params > best.n_params)
            if (gain > 0 or not is_sound(best)) and is_sound(other):
                best = other
        return best

    def chosen(self, fits: Sequence[Fitted]) -> Fitted:
        """The simplest about as good as the best, if its information matrix is sound too."""
        ranked = sorted(fits, key=self.extended)
        # Between equals a zero class is preferred to a long low tail, which is harder to interpret.
        tied = [fitted for fitted in ranked if self.extended(fitted) < self.extended(ranked[0]) + _TIE]
        tied.sort(key=lambda fitted: (fitted.n_params, fitted.parameterisation.density.size))
        return next((f for f in tied + ranked if is_determined(f)), tied[0])

    def residuals(self, fitted: Fitted) -> Residuals:
        if fitted not in self._residuals:
            self._residuals[fitted] = Residuals(fitted, self.criterion.design_effect)
        return self._residuals[fitted]

    def on(self, sample: EstimationData) -> "CandidateModels":
        """For the same people with covariates, ranked by the same criterion."""
        other = CandidateModels(sample, self.search.on(sample), self.given)
        other.criterion = self.criterion
        return other

    def _fitted(self, solution: Solution) -> Fitted:
        return Fitted(solution, self.sample, self.search.seed, self.search.workers)

    def compatible_share(self, special: type[SpecialClass]) -> float:
        """The share of people whose answers a special class could have given."""
        parameterisation = next(iter(self.fits.values())).parameterisation
        own = special(True, parameterisation.items, parameterisation.latent.factors)
        possible = np.concatenate([own.probabilities(item) for item in parameterisation.items]) > 0
        return self.search.statistics.compatible_share(possible)

    def challenging(self, rival: Fitted, model: Model, effort: Effort) -> Effort:
        """`effort`, cut short if the first starts do not get even halfway to beating `rival`."""
        if not self.search.allows(model):
            return effort
        needed = self.criterion.loglik_to_match(rival, len(self.search.parameterisation(model)))
        return replace(effort, hopeless_below=min((needed + rival.loglik) / 2, needed - 10))

    def enforce_nesting(self, keep: Collection[Fitted] = ()) -> None:
        """Refit wherever a model ended below one inside it, as can happen when that came later."""
        ranked = sorted(self.fits, key=lambda model: self.fits[model].n_params)
        for small, large in combinations(ranked, 2):
            inner, outer = self.fits[small], self.fits[large]
            is_rough = bool(outer.parameterisation.latent.names[1:])
            below = is_below(inner, outer) and outer not in keep and inner.loglik - outer.loglik > is_rough
            if below and _may_contain(large, small) and is_nested(inner, outer):
                self.fits[large] = not_below(inner, outer, self.search)

    def best(self, fits: Iterable[Fitted | None]) -> Fitted:
        return min(filter(None, fits), key=self.criterion)

    def margin(self, winner: Fitted, loser: Fitted) -> float:
        return self.criterion(loser) - self.criterion(winner)

    def like(self, fitted: Fitted) -> list[Fitted]:
        """Those with its classes, factors and style."""
        options = operator.attrgetter("classes", "factors", "specific", "style")
        return [other for model, other in self.fits.items() if options(model) == options(fitted.model)]


def _may_contain(large: Model, small: Model) -> bool:
    """A quick look that spares most pairs the numerical test."""
    return (
        small.classes <= large.classes
        and small.special.keys() <= large.special.keys()
        and (large.priors, large.fixed) == (small.priors, small.fixed)
        and (small.factors, small.specific, small.style) == (large.factors, large.specific, large.style)
        and large.density.embed(small.density, np.zeros(small.density.size)) is not None
    )


def plainer(model: Model) -> list[Change]:
    """The changes that make the trait normal, remove one special class each, and remove the style."""
    changes: list[Change] = [{"trait": "normal"}] * bool(model.density.size)
    return [*changes, *({option: False} for option in [*model.special, *["style"] * model.style])]


def named(fits: Iterable[Fitted]) -> dict[str, Fitted]:
    """By their models' names and covariates, made longer where two would be the same."""
    fits, by_name = list(fits), {}
    for fitted in fits:
        name, options = fitted.model.name, fitted.model.to_dict()
        twins = [other.model.to_dict() for other in fits if other.model.name == name]
        details = [
            f"{option.replace('_', ' ')} {_brief(value)}"
            for option, value in options.items()
            if option in ("fixed", "priors", *fitted.model.covariates)
            or any(twin.get(option) != value for twin in twins)
        ]
        by_name[", ".join([name, *details])] = fitted
    return by_name


def _brief(value: object) -> str:
    if isinstance(value, Mapping):
        return " ".join(f"{key}={_brief(entry)}" for key, entry in value.items())
    return " ".join(value) if isinstance(value, list) else str(value)


def comparison(fits: Mapping[str, Fitted], criterion: Criterion) -> pd.DataFrame:
    """A row per model, best first. `delta_bic` is on `design_bic` where there is one."""
    rows = []
    for name, fitted in fits.items():
        model = fitted.model
        design = {"design_bic": criterion(fitted)} if fitted.has_design else {}
        if fitted.has_design:
            design = {"effective_params": fitted.effective_params, "design_aic": fitted.design_aic} | design
        rows.append(
            {
                "model": name,
                "classes": model.classes,
                "trait": model.trait,
                "zero_share": fitted.special_share("zero"),
                "n": fitted.n,
                "n_params": fitted.n_params,
                "loglik": fitted.loglik,
                **fitted.criteria,
                **design,
                "delta_bic": criterion(fitted),
                "converged": fitted.solution.converged,
                "problems": ", ".join(dict.fromkeys(p.kind for p in fitted.evident_problems)),
            }
        )
    table = pd.DataFrame(rows).sort_values("delta_bic", kind="stable", ignore_index=True)
    table["delta_bic"] -= table["delta_bic"].min()
    return table
