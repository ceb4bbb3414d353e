"""Covariates as a design matrix, and known groups."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data.cells import first, meaning
from mixirt.data.responses import Responses
from mixirt.errors import DataError, listing, suggestion

MAX_LEVELS = 100


class Terms(BaseModel):
    """Covariate columns expanded to terms such as `age` and `region[north]`, without an intercept."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    center: tuple[float, ...] = ()  # [term], weighted mean
    spread: tuple[float, ...] = ()  # [term], weighted SD
    levels: dict[str, tuple[str, ...]] = {}  # of the categorical columns, the reference first

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        count = sum(len(self.levels[column]) - 1 if column in self.levels else 1 for column in self.columns)
        if any(part and len(part) != count for part in (self.names, self.center, self.spread)) or not (
            len(self.names) == len(self.center) == len(self.spread)
        ):
            raise ValueError("each term needs a name, a centre and a spread")
        return self

    @classmethod
    def learn(cls, data: Responses, columns: Iterable[str], rows: Bools, weights: Floats) -> Self:
        """`weights` has an entry for every row of the data, or for each of `rows`."""
        columns = tuple(data.table.find(column, "covariate") for column in columns)
        if not columns:
            return cls()
        weights = weights[rows] if len(weights) == len(rows) else weights
        complete = complete_rows(data, columns)
        weights, rows = weights[complete[rows]], rows & complete
        if not weights.any():
            empty = [column for column in columns if not complete_rows(data, [column]).any()]
            raise DataError(
                f"No row to fit has a value for {listing(map(repr, empty or columns))}. Leave it out."
            )
        levels = {
            column: group_levels(data, column, rows) for column in columns if _is_categorical(data, column)
        }
        names = [
            name
            for column in columns
            for name in (
                [f"{column}[{level}]" for level in levels[column][1:]] if column in levels else [column]
            )
        ]
        matrix = cls(columns=columns, levels=levels)._expand(data, rows)[rows]
        center = np.average(matrix, axis=0, weights=weights)
        spread = np.sqrt(np.average((matrix - center) ** 2, axis=0, weights=weights))
        for name, constant in zip(names, spread <= 1e-12 * np.abs(center), strict=True):
            if constant:
                raise DataError(f"Covariate {name!r} is constant in the rows to fit. Leave it out.")
        _refuse_collinear((matrix - center) / spread * np.sqrt(weights / weights.sum())[:, None], names)
        return cls(
            columns=columns, names=tuple(names), center=center.tolist(), spread=spread.tolist(), levels=levels
        )

    def matrix(self, data: Responses, within: Bools | bool = True) -> Floats:
        """`[row, term]` in the user's units, NaN where missing. An unknown level is refused only `within`."""
        return self._expand(data, _fittable(data) & complete_rows(data, self.columns) & within)

    def _expand(self, data: Responses, checked: Bools) -> Floats:
        blocks: list[Floats] = [np.empty((len(data.frame), 0))]
        for column in self.columns:
            if levels := self.levels.get(column):
                index = _level_index(data, column, levels, checked)[:, None]
                blocks.append(np.where(index < 0, np.nan, index == np.arange(1, len(levels))))
            else:
                blocks.append(_finite_numbers(data, column)[:, None])
        return np.hstack(blocks)


def complete_rows(data: Responses, columns: Iterable[str]) -> Bools:
    """`[row]`: whether none of these covariates is missing."""
    complete = np.ones(len(data.frame), bool)
    for column in columns:
        name = data.table.find(column, "covariate")
        if pd.api.types.is_numeric_dtype(data.frame[name]):
            complete &= data.frame[name].notna().to_numpy()
        else:
            complete &= data.table.levels(name)[1] >= 0
    return complete


def group_levels(data: Responses, column: str, rows: Bools) -> tuple[str, ...]:
    """The levels found in `rows`, sorted, with the `categorical` reference first."""
    name = data.table.find(column, "groups")
    every, index = data.table.levels(name)
    index = index[rows & (index >= 0)]
    levels = [every[level] for level in np.unique(index)]
    if len(levels) < 2:
        raise DataError(f"Column {name!r} is constant in the rows to fit. It needs two or more levels.")
    if len(levels) > MAX_LEVELS or len(levels) > max(10, data.counts[rows].sum() / 2):
        raise DataError(
            f"Column {name!r} has {len(levels):,} different values in {len(index):,} rows, like an id or a "
            f"measurement. Categories need several people each, and at most {MAX_LEVELS} levels: merge them."
        )
    if (reference := data.recipe.categorical.get(name)) is not None:
        if reference.casefold() not in map(str.casefold, levels):
            raise DataError(
                f"The reference level {reference!r} is not in column {name!r} among the rows to fit. "
                + suggestion(reference, levels)
            )
        levels.sort(key=lambda level: level.casefold() != reference.casefold())
    return tuple(levels)


def group_index(data: Responses, column: str, levels: Sequence[str], within: Bools | bool = True) -> Ints:
    """`[row]`: the position in `levels`, -1 where missing."""
    return _level_index(data, column, levels, _fittable(data) & within)


def _fittable(data: Responses) -> Bools:
    """The rows that could enter a fit. Elsewhere a level that the fit never saw is as good as missing."""
    rows = data.answered & (data.counts > 0)
    return rows & data.design.inside & (data.design.weights > 0) if data.design else rows


def _level_index(data: Responses, column: str, levels: Sequence[str], checked: Bools) -> Ints:
    name = data.table.find(column, "covariate")
    found, index = data.table.levels(name)
    known = {level.casefold(): position for position, level in enumerate(levels)}
    positions: Ints = np.array([*(known.get(level.casefold(), -1) for level in found), -1])[index]
    if (unseen := checked & (positions < 0) & (index >= 0)).any():
        level = found[index[row := first(unseen)]]
        remedy = f"The fit never saw it. {suggestion(level, levels)}"
        raise data.table.refusal(name, row, f"the level {level!r}", remedy)
    return positions


def _is_categorical(data: Responses, name: str) -> bool:
    column = data.frame[name]
    if name in data.recipe.categorical or isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(column):
        return bool(data.table.level_labels(name))
    levels, index = data.table.levels(name)
    is_text = np.array([isinstance(meaning(level), str) for level in levels])[index[index >= 0]]
    if 0 < is_text.mean() < 0.5:
        row = int(np.flatnonzero(index >= 0)[first(is_text)])
        remedy = (
            "Its other cells are numbers: correct or empty the cell, or name the column in `categorical`."
        )
        raise data.table.refusal(name, row, f"the text {levels[index[row]]!r}", remedy)
    return bool(is_text.any())


def _finite_numbers(data: Responses, column: str) -> Floats:
    numbers = data.table.numbers(name := data.table.find(column, "covariate"))
    if (infinite := np.isinf(numbers)).any():
        raise data.table.refusal(name, first(infinite), "an infinite value", "Correct or empty the cell.")
    for code, label in data.table.non_answers(name).items():
        if (numbers == code).any():
            remedy = "Declare it missing in the file, or empty those cells."
            raise data.table.refusal(name, first(numbers == code), f"{code:g}, labelled {label!r},", remedy)
    return numbers


def _refuse_collinear(unit_columns: Floats, names: list[str]) -> None:
    variances, directions = np.linalg.eigh(unit_columns.T @ unit_columns)
    if variances[0] < 1e-10:
        involved = [
            repr(name) for name, part in zip(names, directions[:, 0], strict=True) if abs(part) > 1e-4
        ]
        raise DataError(
            f"Covariates {listing(involved)} are collinear: one follows from the rest. Leave one out."
        )
