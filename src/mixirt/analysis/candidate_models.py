"""The candidate models fitted to one sample, and the criterion that ranks them.

    BIC = -2 log L / d + k · log(n / d)

for k parameters (Schwarz 1978), where d is the mean design effect, or 1 without a survey design.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from mixirt.analysis.lrt import is_below, is_nested, not_below
from mixirt.estimation.multistart import Effort, Search
from mixirt.estimation.solution import Solution
from mixirt.estimation.starting_values import Start, embedded
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Model
from mixirt.model.classes import SpecialClass
from mixirt.model.nesting import reductions
from mixirt.results.fitted import Fitted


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


def is_sound(fitted: Fitted) -> bool:
    """It converged and is not degenerate, as far as shows without the information matrix."""
    return not any(problem.is_degenerate for problem in fitted.evident_problems)


@dataclass
class CandidateModels:
    """Unlike `fit`, it visits only the nested models that it is told to, so a search stays staged."""

    sample: EstimationData
    search: Search
    criterion: Criterion = field(init=False)
    fits: dict[Model, Fitted] = field(default_factory=dict)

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
            seeds = [parent.solution for parent in parents if parent]
            floors = [
                self.fits[inner].solution
                for inner in reductions(model, parameterisation.items)
                if inner in self.fits
            ]
            solution = self.search.maximise(parameterisation, seeds, effort, given, floors)
            self.fits[model] = self._fitted(solution)
        return self.fits.get(model)

    def simplified(self, fitted: Fitted, model: Model, effort: Effort) -> Fitted | None:
        """`model`, started from a fit that contains it."""
        start = embedded(self.search.parameterisation(model), fitted.parameterisation, fitted.solution.params)
        return self.fit(model, [], effort, [(fitted.model.name, start)])

    def on(self, sample: EstimationData) -> "CandidateModels":
        """For the same people with covariates, ranked by the same criterion."""
        other = CandidateModels(sample, self.search.on(sample))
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
            below = is_below(inner, outer) and outer not in keep
            if below and _may_contain(large, small) and is_nested(inner, outer):
                self.fits[large] = not_below(inner, outer, self.search)

    def best(self, fits: Iterable[Fitted | None]) -> Fitted:
        return min(filter(None, fits), key=self.criterion)

    def margin(self, winner: Fitted, loser: Fitted) -> float:
        return self.criterion(loser) - self.criterion(winner)

    def with_classes(self, count: int) -> list[Fitted]:
        """Of the models with one trait."""
        return [f for f in self.fits.values() if f.model.classes == count and not f.model.specific]


def _may_contain(large: Model, small: Model) -> bool:
    """A quick look that spares most pairs the numerical test."""
    return (
        small.classes <= large.classes
        and small.special.keys() <= large.special.keys()
        and (large.priors, large.fixed) == (small.priors, small.fixed)
        and (not small.specific or small.specific == large.specific)
        and large.density.embed(small.density, np.zeros(small.density.size)) is not None
    )


def plainer(model: Model) -> list[dict[str, object]]:
    """The changes that each remove one special class, and lastly any that makes the trait normal."""
    changes: list[dict[str, object]] = [{option: False} for option in model.special]
    return [*changes, {"trait": "normal"}] if model.density.size else changes


def named(fits: Iterable[Fitted]) -> dict[str, Fitted]:
    """By their models' names, made longer where two would be the same."""
    fits, by_name = list(fits), {}
    for fitted in fits:
        name, options = fitted.model.name, fitted.model.to_dict()
        twins = [other.model.to_dict() for other in fits if other.model.name == name]
        details = [
            f"{option.replace('_', ' ')} {_brief(value)}"
            for option, value in options.items()
            if option in ("fixed", "priors") or any(twin.get(option) != value for twin in twins)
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
