"""The rows of a data set that enter a fit, and what a fit remembers of their form."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data import (
    Coding,
    Recipe,
    Responses,
    Terms,
    complete_rows,
    group_index,
    group_levels,
    non_answer_notices,
)
from mixirt.data.recoding import as_coded
from mixirt.data.responses import AnyOf
from mixirt.errors import DataError, listing
from mixirt.likelihood.patterns import Covariates, Patterns
from mixirt.likelihood.start_statistics import StartStatistics
from mixirt.model import Model
from mixirt.model.items import item_families
from mixirt.model.occasions import columns_by_occasion, repeats
from mixirt.model.selectors import matching

_DOMINANT_WEIGHT = 0.1


class Schema(BaseModel):
    """What a fit learned of its data's form, so that new rows can be read alike. It holds no answers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    coding: Coding
    recipe: Recipe = Recipe()
    terms: dict[str, Terms] = {}  # by the option of `Model` that names them
    group_column: str | None = None
    groups: tuple[str, ...] = ()
    unasked: dict[str, tuple[int, ...]] = {}  # by item, the groups in which nobody answered it
    markers: dict[int, tuple[str, ...]] = {}  # by the number of exploratory factors, an item for each
    is_table: bool = False  # whether it comes from a table of parameters, and so saw no answers

    @property
    def sizes(self) -> Ints:
        """Each item's number of categories."""
        return np.array([len(categories) for categories in self.coding.categories])

    @property
    def covariate_columns(self) -> list[str]:
        columns = [column for part in self.terms.values() for column in part.sources]
        return list(dict.fromkeys(filter(None, [*columns, self.group_column])))

    def read(self, data: Any, items: Sequence[str] | None = None) -> Responses:
        """New rows, or one person's answers by item, in the codes of the fitted data.

        A bare table is read as the fitted data were.
        """
        if isinstance(data, Mapping | pd.Series) and not any(np.ndim(data[key]) for key in dict(data)):
            data = pd.DataFrame([dict(data)])
        if not isinstance(data, Responses):
            data = Responses(data, items or AnyOf(self.coding.items), recipe=self.full_recipe)
        return as_coded(data, self.recipe, self.coding, self.is_table)

    @property
    def full_recipe(self) -> Recipe:
        """A table of parameters, or a fit of format 1, has its reversals only in its coding."""
        return self.recipe.model_copy(update={"reverse": self.recipe.reverse or tuple(self.coding.reversed)})

    def covariates(self, data: Responses, within: Bools | bool = True) -> Covariates:
        """For every row of the data, NaN or -1 where missing. An unknown level is refused only `within`."""
        within = complete_rows(data, self.covariate_columns) & within
        terms = {option: (t.matrix(data, within) - t.center) / t.spread for option, t in self.terms.items()}
        if self.group_column:
            return Covariates(terms, group_index(data, self.group_column, self.groups, within))
        return Covariates(terms, np.zeros(len(within), np.intp))


@dataclass(frozen=True)
class EstimationData:
    """The rows of a data set that enter a fit."""

    data: Responses
    schema: Schema
    rows: Bools  # [row of the data]
    weights: Floats  # [row of the data]: count times sampling weight, summing to n; 0 outside `rows`
    patterns: Patterns
    n: int
    notices: tuple[str, ...]

    @classmethod
    def prepare(
        cls, data: Responses, model: Model, within: Bools | None = None, workers: int | None = 1
    ) -> Self:
        """For `model`, and for any model with the same covariates and groups or fewer."""
        data, columns = data.with_evident_skips(), covariates_of(model)
        weights = data.counts * data.design.weights * data.design.inside if data.design else data.counts
        answered = data.answered & (weights > 0)
        rows = answered & complete_rows(data, columns) & (True if within is None else within)
        if not rows.any():
            for column in columns:
                if not complete_rows(data, [column]).any():
                    raise DataError(f"Covariate {column!r} has no values. Leave it out.")
            need = f" and a value for {listing(columns)}" if columns else ""
            raise DataError(f"No row has an answer{need}. Check `items` and `missing`.")
        left_out = int(data.counts[answered & ~rows].sum())
        coding = Coding.learn(data, rows, *coding_needs(data, model), _keyed_alike(data, model))
        codes = coding.encode(data, rows, workers)
        rows &= codes.max(axis=1) >= 0
        n = int(data.counts[rows].sum())
        weights = np.where(rows, weights, 0)
        weights = weights * (n / weights.sum())
        schema = Schema(
            coding=coding,
            recipe=data.recipe.on_scales(coding.offered) if data.recipe.labels else data.recipe,
            terms={option: Terms.learn(data, own, rows, weights) for option, own in model.covariates.items()},
            group_column=model.groups,
            groups=group_levels(data, model.groups, rows) if model.groups else (),
        )
        fitted = slice(None) if rows.all() else rows
        covariates = schema.covariates(data, rows)[fitted]
        patterns = Patterns.collapse(codes.T[:, fitted].T, schema.sizes, weights[fitted], covariates, workers)
        _refuse_terms_of_the_groups(schema, patterns.profiles)
        learnt = {"unasked": _unasked(schema, patterns), "markers": _markers(model, coding.items, patterns)}
        schema = schema.model_copy(update=learnt)
        notices = [*data.shareable_notices, *coding.notices, *non_answer_notices(data, columns)]
        if left_out:
            notices.append(f"Left out {left_out:,} people with a missing covariate.")
        if data.design and n >= 100:
            each = weights / np.maximum(data.counts, 1) / n
            if each.max() > _DOMINANT_WEIGHT:
                notices.append(f"One person holds {each.max():.0%} of all the weight. Check the largest.")
        return cls(data, schema, rows, weights, patterns, n, tuple(notices))

    def without(self, items: Collection[str]) -> Self:
        """The same people on fewer items."""
        coding = self.schema.coding
        kept = [position for position, item in enumerate(coding.items) if item not in items]
        by_item = {
            name: tuple(getattr(coding, name)[k] for k in kept) for name in ("items", "categories", "steps")
        }
        coding = coding.model_copy(update=by_item | {"set_aside": (*coding.set_aside, *items)})
        schema = self.schema.model_copy(update={"coding": coding})
        patterns = Patterns.collapse(
            self.codes[:, kept], schema.sizes, self.weights[self.rows], self.covariates
        )
        return replace(self, schema=schema, patterns=patterns)

    def among(self, kept: Bools) -> Self:
        """The same items for some people, given as `kept[fitted row]`."""
        rows = self.rows.copy()
        rows[rows] = kept
        n = int(self.data.counts[rows].sum())
        weights = self.weights * rows * n / self.weights[rows].sum()
        patterns = Patterns.collapse(
            self.codes[kept], self.schema.sizes, weights[rows], self.covariates[kept]
        )
        return replace(self, rows=rows, weights=weights, patterns=patterns, n=n)

    def same_people(self, other: Self) -> bool:
        """With the same answers and the same design."""
        designs = [vars(sample.data.design) if sample.data.design else {} for sample in (self, other)]
        parts = designs[0].keys() - {"weights", "replicates"}  # whose scale does not matter
        return (
            np.array_equal(self.rows, other.rows)
            and np.allclose(self.weights, other.weights)
            and self.schema.coding.items == other.schema.coding.items
            and np.array_equal(self.codes, other.codes)
            and designs[0].keys() == designs[1].keys()
            and all(np.array_equal(designs[0][part], designs[1][part]) for part in parts)
        )

    @property
    def codes(self) -> Ints:
        """[fitted row, item]"""
        return self.patterns.codes[self.patterns.of_row]

    @property
    def covariates(self) -> Covariates:
        """Of the fitted rows."""
        return self.patterns.profiles[self.patterns.profile[self.patterns.of_row]]


def coding_needs(data: Responses, model: Model) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    """The sets of items that need the same categories, and the items whose categories have no order."""
    families = item_families(model, data.items).items()
    rated = tuple(item for item, family in families if family.common_steps)
    alike = (*repeats(columns_by_occasion(model, data.items)), *[rated] * bool(rated))
    return alike, tuple(item for item, family in families if not family.has_thresholds)


def _keyed_alike(data: Responses, model: Model) -> list[set[str]] | None:
    """The items of each named factor. Exploratory factors have no direction that an item could oppose."""
    if isinstance(model.factors, int):
        return [] if model.factors > 1 else None
    members = ({item for s in own for item in matching(s, data.items)} for own in model.factors.values())
    return list(members) or None


def covariates_of(model: Model) -> list[str]:
    return [*chain(*model.covariates.values()), *filter(None, [model.groups])]


def _markers(model: Model, items: tuple[str, ...], patterns: Patterns) -> dict[int, tuple[str, ...]]:
    """Items far from collinear in the principal components, so that estimation is well conditioned."""
    if not isinstance(model.factors, int):
        return {}
    from scipy.linalg import qr

    loadings = StartStatistics(patterns).principal_loadings(model.factors)
    pivots = {
        count: qr(loadings[:, :count].T, pivoting=True)[2][:count] for count in range(2, model.factors + 1)
    }
    return {count: tuple(items[j] for j in chosen) for count, chosen in pivots.items()}


def _unasked(schema: Schema, patterns: Patterns) -> dict[str, tuple[int, ...]]:
    if not schema.groups:
        return {}
    first_patterns = np.searchsorted(patterns.profiles.group[patterns.profile], range(len(schema.groups)))
    unanswered = np.maximum.reduceat(patterns.codes, first_patterns) < 0  # [group, item]
    columns = zip(schema.coding.items, unanswered.T, strict=True)
    return {item: tuple(np.flatnonzero(groups).tolist()) for item, groups in columns if groups.any()}


def _refuse_terms_of_the_groups(schema: Schema, profiles: Covariates) -> None:
    if not schema.groups:
        return
    for terms, values in zip(schema.terms.values(), profiles.terms.values(), strict=True):
        known = (profiles.group[:, None] == np.arange(len(schema.groups))).astype(float)
        for name, term in zip(terms.names, values.T, strict=True):
            if np.abs(term - known @ np.linalg.lstsq(known, term)[0]).max() < 1e-7:
                raise DataError(
                    f"Covariate {name!r} is collinear with the groups {schema.group_column!r}, which already "
                    "have their own mean and shares. Leave it out."
                )
            known = np.column_stack([known, term])
