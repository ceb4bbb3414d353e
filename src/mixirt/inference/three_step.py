"""Three-step analysis: fitted classes are related to predictors and outcomes, and are not changed by them.

`assignment` is the second step. The estimators of the third are in `estimating_equations` and `two_step`.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from mixirt.arrays import Bools, Floats
from mixirt.data import Terms, complete_rows, covariate_columns
from mixirt.errors import DataError, ModelError, listing
from mixirt.estimation.design_variance import count_psus
from mixirt.inference.assignment import Assignment, confusion
from mixirt.inference.estimating_equations import (
    Bch,
    Estimated,
    MaximumLikelihood,
    Regression,
    Step,
    estimate,
)
from mixirt.inference.influence import blanked, degrees_of_freedom, interval
from mixirt.inference.structural_models import Categories, Means, Membership, Normals, StructuralModel
from mixirt.inference.two_step import TwoStep
from mixirt.inference.wald import joint_test
from mixirt.results.fitted import Fitted
from mixirt.results.linking import special_names

METHODS: dict[str, type[Step]] = {"ml": MaximumLikelihood, "bch": Bch}
_TRAIT_LEVEL = 0.01
_LARGEST_SE = 5.0  # of the log odds per SD of a predictor; past it the predictor separates, as in a fit
_ESTIMATES = ["estimate", "se", "lower", "upper"]
_CAUSES = {
    "predictor": "the classes are poorly separated, or a predictor separates them. Merge levels, drop a "
    "predictor, or fit in one step",
    "outcome": "it hardly varies in some class. Merge its values into categories",
}


@dataclass(frozen=True)
class Related:
    effects: pd.DataFrame  # log odds, laid out as in a fit with class_on and zero_on
    means: pd.DataFrame  # each outcome's mean in each class, or the share of each of its levels
    tests: pd.DataFrame  # per variable: that it is unrelated to the classes, and to the trait within them
    assignment: pd.DataFrame  # a row per true class: the share of it that is assigned to each class
    problems: list[str]
    notices: list[str]


@dataclass(frozen=True)
class _Variables:
    """All the predictors together, or one outcome."""

    terms: Terms
    rows: Bools  # [fitted row]
    values: Floats  # [used row, term], in the user's units
    df: float
    n: int

    @property
    def standardised(self) -> Floats:
        return (self.values - self.terms.center) / self.terms.spread


class ThirdStep:
    def __init__(self, fitted: Fitted, method: str | None, allow_for_trait: bool | None) -> None:
        if allow_for_trait and method == "ml":
            raise ModelError("allow_for_trait needs method='bch'.")
        self.fitted, self.is_default = fitted, method is None and allow_for_trait is None
        self.allow_for_trait = bool(allow_for_trait) or self.is_default
        self.method = "bch" if self.allow_for_trait else method
        self.assignment = Assignment(fitted)
        self.assigned, self.count = self.assignment.at(fitted.solution.x), len(self.assignment.numbers)
        self.width = len(self.assigned.products) if self.allow_for_trait else self.count
        if np.linalg.cond(self.assigned.products[: self.width, : self.width]) > 1e7:
            raise ModelError("The answers cannot tell these classes apart. Fit a model with fewer.")
        self.tests: list[dict[str, Any]] = []
        self.problems: list[str] = []
        self.notices: list[str] = []

    def run(self, predictors: Sequence[str], outcomes: Sequence[str]) -> Related:
        together = [self._read(predictors, are_predictors=True)] if predictors else []
        apart = [
            self._read([name]) for name in covariate_columns(self.fitted.sample.data, outcomes, "outcomes")
        ]
        steps = [self._step(v, "predictor", self._membership(v)) for v in together]
        steps += [self._step(v, "outcome", self._distribution(v)) for v in apart]
        width = self.count + self.assignment.n_factors
        on_traits = [
            Regression(Means(v.standardised), step.rows, step.pattern, step.weight, self.count, width)
            for v, step in zip(together + apart, steps, strict=True)
        ]
        found = []
        if together and self.is_default:
            found = [TwoStep(self.fitted, self._membership(together[0]), together[0].rows).estimate()]
        found += estimate(self.fitted, self.assignment, steps[len(found) :] + on_traits)
        results = list(zip(together + apart, found[: len(steps)], found[len(steps) :], strict=True))
        effects = [self._effects(*result) for result in results[: len(together)]]
        means = [self._means(*result) for result in results[len(together) :]]
        numbers = self.assignment.numbers
        errors = pd.DataFrame(confusion(self.assigned.products, self.count), numbers, numbers)
        return Related(
            _stacked(effects, ["on", "class", "term", *_ESTIMATES, "p_value"]),
            _stacked(means, ["outcome", "level", "class", *_ESTIMATES]),
            pd.DataFrame(self.tests),
            errors.sort_index().sort_index(axis=1).rename_axis(index="class", columns="assigned"),
            self.problems,
            self.notices,
        )

    def _read(self, names: Sequence[str], are_predictors: bool = False) -> _Variables:
        sample, data = self.fitted.sample, self.fitted.sample.data
        columns = covariate_columns(data, names, "three_step")
        if items := [repr(column) for column in columns if column in sample.schema.coding.items]:
            raise DataError(f"The classes were found from {listing(items)}. Relate them to other columns.")
        terms = Terms.learn(data, columns, sample.rows, sample.weights)
        rows = sample.rows & complete_rows(data, columns)
        n = int(data.counts[rows].sum())
        if n < sample.n:
            self.notices.append(f"Left out {sample.n - n:,} people without a value for {listing(columns)}.")
        used, values = rows[sample.rows], terms.matrix(data)[rows]
        for column, members, _ in terms.levels_in(values) if data.design and are_predictors else ():
            if data.design and count_psus(data.design, np.flatnonzero(rows)[members]) < 2:
                raise DataError(
                    f"The people of a level of {column!r} lie in one PSU, so the design gives no standard "
                    "error for how they differ from the rest. Merge levels."
                )
        return _Variables(terms, used, values, degrees_of_freedom(sample, used), n)

    def _method_for(self, role: str) -> str:
        return self.method or ("ml" if role == "predictor" else "bch")

    def _step(self, variables: _Variables, role: str, model: StructuralModel) -> Step:
        sample, rows = self.fitted.sample, variables.rows
        pattern, weight = self.assignment.patterns.of_row[rows], sample.weights[sample.rows][rows]
        return METHODS[self._method_for(role)](model, rows, pattern, weight, self.count, self.width)

    def _membership(self, variables: _Variables) -> Membership:
        return Membership(np.insert(variables.standardised, 0, 1, axis=1), self.assignment.n_classes)

    def _distribution(self, outcome: _Variables) -> StructuralModel:
        values = _indicators(outcome) if _is_discrete(outcome) else outcome.standardised
        if self.method != "ml":
            return Means(values)
        return (Categories if _is_discrete(outcome) else Normals)(values, self.count)

    def _effects(self, predictors: _Variables, found: Estimated, on_trait: Estimated) -> pd.DataFrame:
        terms, classes = predictors.terms, self.assignment.numbers[1:]
        position = np.arange(len(found.values)).reshape(len(classes), -1)[:, 1:]  # [class, term]
        separates = np.zeros(len(found.values), bool)
        separates[position] = np.diag(found.covariance)[position] > _LARGEST_SE**2
        found = Estimated(found.values, blanked(found.covariance, separates))
        for column in terms.columns:
            own = np.eye(len(found.values))[position[:, terms.positions(column)].ravel()]
            self._test(predictors, column, "predictor", _combined(found, own), on_trait)
        as_given = np.diag(np.append(1, 1 / np.array(terms.spread)))
        as_given[0, 1:] = -np.array(terms.center) / terms.spread
        special = special_names(self.fitted.parameterisation)
        labels = [(special.get(k, "class"), k, term) for k in classes for term in ("Intercept", *terms.names)]
        table = pd.DataFrame(labels, columns=["on", "class", "term"])
        table[_ESTIMATES] = _columns(_combined(found, np.kron(np.eye(len(classes)), as_given)), predictors)
        ratio = np.abs(table["estimate"] / table["se"]).to_numpy()
        return table.assign(p_value=2 * stdtr(min(predictors.df, 1e12), -ratio))

    def _means(self, outcome: _Variables, found: Estimated, on_trait: Estimated) -> pd.DataFrame:
        terms, name = outcome.terms, outcome.terms.columns[0]
        size, classes = len(found.values) // self.count, np.eye(self.count)
        differences = np.kron(np.diff(classes, axis=0), np.eye(size)[-len(terms.names) :])
        self._test(outcome, name, "outcome", _combined(found, differences), on_trait)
        levels, offset = terms.levels.get(name, ("",)), 0.0
        weights: Floats = np.eye(size)
        if name not in terms.levels:
            discrete = _is_discrete(outcome)
            offset = 0.0 if discrete else terms.center[0]
            weights = np.unique(outcome.values)[None] if discrete else np.array([terms.spread])
        labels = [(name, level, k) for k in self.assignment.numbers for level in levels]
        table = pd.DataFrame(labels, columns=["outcome", "level", "class"])
        table[_ESTIMATES] = _columns(_combined(found, np.kron(classes, weights), offset), outcome)
        if not table["estimate"].round(9).between(outcome.values.min(), outcome.values.max()).all():
            self.problems.append(
                f"An estimate for {name!r} lies outside its possible range, as BCH's can in a class that is "
                "small or poorly separated."
            )
        return table.sort_values("class", kind="stable")

    def _test(
        self, variables: _Variables, column: str, role: str, differences: Estimated, on_trait: Estimated
    ) -> None:
        position = np.arange(len(on_trait.values)).reshape(-1, len(variables.terms.names))[self.count :]
        slopes = np.eye(len(on_trait.values))[position[:, variables.terms.positions(column)].ravel()]
        test, trait = (
            joint_test(part.values, part.covariance, variables.df)
            for part in (differences, _combined(on_trait, slopes))
        )
        method = self._method_for(role)
        name = f"{method}+trait" if self.allow_for_trait else method
        if self.is_default and role == "predictor":
            name = "two-step"
        labels = {"variable": column, "role": role, "method": name, "n": variables.n}
        self.tests.append(labels | asdict(test) | {"trait_p_value": trait.p_value})
        if np.isnan(differences.covariance).any():
            self.problems.append(f"There is no sound estimate for {column!r}: {_CAUSES[role]}.")
        if test.denominator_df < 1:
            self.notices.append(
                f"The design has too few degrees of freedom to test {column!r} as a whole. Merge its levels."
            )
        if trait.p_value < _TRAIT_LEVEL and not self.allow_for_trait:
            self.problems.append(
                f"{column!r} also goes with the trait within classes (p = {trait.p_value:.2g}), which "
                f"{method.upper()} mistakes for a difference between classes. Use the default method."
            )


def _is_discrete(outcome: _Variables) -> bool:
    return bool(outcome.terms.levels) or len(np.unique(outcome.values)) == 2


def _indicators(outcome: _Variables) -> Floats:
    """[used row, level], the reference level first."""
    later = outcome.values == outcome.values.max()
    return np.column_stack([~later.any(axis=1), later]).astype(float)


def _combined(found: Estimated, weights: Floats, offset: float = 0.0) -> Estimated:
    """weights @ values + offset. An unknown error spoils only the combinations that use it."""
    unknown = np.abs(weights) @ np.isnan(np.diag(found.covariance)) > 0
    covariance = weights @ np.nan_to_num(found.covariance) @ weights.T
    return Estimated(weights @ found.values + offset, blanked(covariance, unknown))


def _columns(found: Estimated, variables: _Variables) -> Floats:
    se = np.sqrt(np.maximum(np.diag(found.covariance), 0))
    return np.column_stack([found.values, se, *interval(found.values, se, variables.df)])


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    if tables:
        return pd.concat(tables, ignore_index=True)
    return pd.DataFrame(columns=columns).astype(dict.fromkeys(_ESTIMATES, float))
