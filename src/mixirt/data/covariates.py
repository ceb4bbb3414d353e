"""Covariates as a design matrix, and known groups."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data.cells import distinct, first, folded, meaning
from mixirt.data.labels import first_phrase
from mixirt.data.missing_codes import MIN_ANSWERS, is_customary_code, refuse_codes, refuse_undeclared
from mixirt.data.responses import Responses
from mixirt.errors import DataError, listing, suggestion

MAX_LEVELS = 100


class Terms(BaseModel):
    """Covariates as terms such as `age`, `region[north]` and `age:region[north]`, without an intercept."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: tuple[str, ...] = ()  # and interactions
    names: tuple[str, ...] = ()
    center: tuple[float, ...] = ()  # [term], weighted mean
    spread: tuple[float, ...] = ()  # [term], weighted SD
    levels: dict[str, tuple[str, ...]] = {}  # of the categorical columns, the reference first
    interactions: dict[str, tuple[str, ...]] = {}  # the columns that each multiplies

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        count = sum(len(self._names(column)) for column in self.columns)
        if {len(self.names), len(self.center), len(self.spread)} not in ({0}, {count}):
            raise ValueError("each term needs a name, a centre and a spread")
        return self

    @property
    def sources(self) -> list[str]:
        """The columns of the data that the terms are made from."""
        return list(dict.fromkeys(part for column in self.columns for part in self._parts(column)))

    def positions(self, column: str) -> list[int]:
        """Those of a column's terms, or of an interaction's."""
        owners = [owner for owner in self.columns for _ in self._names(owner)]
        return [position for position, owner in enumerate(owners) if owner == column]

    def levels_in(self, values: Floats) -> Iterator[tuple[str, Bools, list[int]]]:
        """From values[row, term], each level of a column: the column, members[row], and the terms it enters.

        The levels of an interaction are its cells. A level enters the terms that must move for it to move
        alone: the reference level all of its column's, and any other only its own.
        """
        for column in self.columns:
            own = np.sort([k for part in {column, *self._parts(column)} for k in self.positions(part)])
            if len(np.unique(values[:: len(values) // 200 + 1, own], axis=0)) > len(own) + 1:
                continue  # plainly a measurement, which spares sorting it all
            levels, level = np.unique(values[:, own], axis=0, return_inverse=True)
            if len(levels) <= len(own) + 1:
                moves = np.abs(np.linalg.pinv(np.insert(levels, 0, 1, axis=1))[1:].T)  # [level, term]
                for k, move in enumerate(moves):
                    yield column, level.ravel() == k, own[move > 1e-6 * move.max()].tolist()

    def crossed_with(self, column: str) -> list[int]:
        """The positions of the terms in which a column interacts with others."""
        return [
            k for name, parts in self.interactions.items() if column in parts for k in self.positions(name)
        ]

    def conditional_on(self, column: str, values: Floats) -> list[int]:
        """The positions of the main effects that rest on the level of a column that has these values[term].

        The main effect of a column that it interacts with is the effect where this column's terms are 0.
        """
        own = self.positions(column)
        as_typed = (values * self.spread + self.center)[own]
        if np.isclose(as_typed, 1).any() and (column in self.levels or self.center[own[0]] < 1):
            return []  # the 1 of a dummy variable
        others = {part for parts in self.interactions.values() if column in parts for part in parts}
        return [k for other in sorted(others - {column}) for k in self.positions(other)]

    def _parts(self, column: str) -> tuple[str, ...]:
        return self.interactions.get(column, (column,))

    def _names(self, column: str) -> list[str]:
        levels = [self.levels[part][1:] for part in self._parts(column) if part in self.levels]
        return [f"{column}[{':'.join(own)}]" for own in product(*levels)] if levels else [column]

    @classmethod
    def learn(cls, data: Responses, columns: Iterable[str], rows: Bools, weights: Floats) -> Self:
        """`weights` has an entry for every row of the data, or for each of `rows`."""
        columns = tuple(covariate_columns(data, columns))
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
        sources = _sources(data, columns)
        terms = cls(
            columns=columns,
            levels={name: group_levels(data, name, rows) for name in sources if _is_categorical(data, name)},
            interactions={column: parts for column in columns if (parts := _interacting(data, column))},
        )
        names = [name for column in columns for name in terms._names(column)]
        matrix = terms._expand(data, rows)[rows]
        center = np.average(matrix, axis=0, weights=weights)
        spread = np.sqrt(np.average((matrix - center) ** 2, axis=0, weights=weights))
        for name, constant in zip(names, spread <= 1e-12 * np.abs(center), strict=True):
            if constant:
                raise DataError(f"Covariate {name!r} is constant in the rows to fit. Leave it out.")
        _refuse_collinear((matrix - center) / spread * np.sqrt(weights / weights.sum())[:, None], names)
        learnt = {"names": tuple(names), "center": tuple(center.tolist()), "spread": tuple(spread.tolist())}
        return terms.model_copy(update=learnt)

    def matrix(self, data: Responses, within: Bools | bool = True) -> Floats:
        """`[row, term]` in the user's units, NaN where missing. An unknown level is refused only `within`."""
        matrix = self._expand(data, _fittable(data) & complete_rows(data, self.sources) & within)
        if len(matrix) < MIN_ANSWERS and data.truth is None:
            self._refuse_far_codes(data, matrix)
        return matrix

    def _refuse_far_codes(self, data: Responses, matrix: Floats) -> None:
        """A few new rows are too few to show a gap, so they are judged by the fitted mean and SD."""
        for term, center, spread, numbers in zip(self.names, self.center, self.spread, matrix.T, strict=True):
            is_learned = term in self.sources and (center, spread) != (0, 1)
            if is_learned and (name := data.table.find(term, "covariate")) not in data.table.valid:
                far = np.unique(numbers[np.abs(numbers - center) > 6 * spread]).tolist()
                if codes := list(filter(is_customary_code, far)):
                    refuse_codes(data.table, name, numbers, ~np.isnan(numbers), codes)

    def _expand(self, data: Responses, checked: Bools) -> Floats:
        own: dict[str, Floats] = {}  # [term, row]
        for column in self.sources:
            if levels := self.levels.get(column):
                index = _level_index(data, column, levels, checked)
                own[column] = np.where(index < 0, np.nan, index == np.arange(1, len(levels))[:, None])
            else:
                own[column] = _finite_numbers(data, column)[None]
        terms = [
            np.prod(factors, axis=0)
            for column in self.columns
            for factors in product(*(own[part] for part in self._parts(column)))
        ]
        return np.column_stack([np.empty((len(data.frame), 0)), *terms])


def covariate_columns(data: Responses, columns: Iterable[str], role: str = "covariate") -> list[str]:
    """A list's columns and interactions "a:b". Ranges "a to z" and patterns omit items, id and design."""
    found: list[str] = []
    for selection in map(str, columns):
        for part in [selection] if data.table.match(selection) else filter(str.strip, selection.split(",")):
            if parts := _interacting(data, part, role):
                found.append(":".join(parts))
            elif names := data.table.select(part, role, skip=data.reserved):
                found += names
            else:
                raise DataError(f"{part!r} ({role}) selects no column but items, the id or the design.")
    return list(dict.fromkeys(found))


def _interacting(data: Responses, entry: str, role: str = "covariate") -> tuple[str, ...]:
    """The columns that "a:b" multiplies, and none for any other entry. A column's name may hold a colon."""
    if ":" not in entry or data.table.match(entry):
        return ()
    if role == "outcomes":
        raise DataError(
            f"An outcome cannot be an interaction. For a range, write {entry.replace(':', ' to ')!r}."
        )
    return tuple(data.table.find(part.strip(), role) for part in entry.split(":"))


def _sources(data: Responses, columns: Iterable[str]) -> list[str]:
    entries = covariate_columns(data, columns)
    return list(dict.fromkeys(name for entry in entries for name in _interacting(data, entry) or [entry]))


def complete_rows(data: Responses, columns: Iterable[str]) -> Bools:
    """`[row]`: whether none of these covariates is missing. An undeclared missing code is refused."""
    complete = np.ones(len(data.frame), bool)
    for name in _sources(data, columns):
        _refuse_undeclared(data, name)
        if pd.api.types.is_numeric_dtype(data.frame[name]):
            complete &= ~np.isnan(data.table.numbers(name))
        else:
            complete &= data.table.levels(name)[1] >= 0
    return complete


def non_answer_notices(data: Responses, columns: Iterable[str]) -> list[str]:
    """For each covariate, the words or labels that were read as no answer without being declared."""
    notices = []
    for name in _sources(data, columns):
        if name in data.table.source.value_labels or not pd.api.types.is_numeric_dtype(data.frame[name]):
            cells = distinct(data.frame[name])[0]
            dropped = data.table.missing_cells(name, cells)
            if found := sorted({repr(first_phrase(words)) for cell in cells if (words := dropped.get(cell))}):
                notices.append(
                    f"Read {listing(found)} as no answer in {name}. To keep one, list it in `codes`."
                )
    return notices


def group_levels(data: Responses, column: str, rows: Bools) -> tuple[str, ...]:
    """The levels found in `rows`, sorted, with the `categorical` reference first."""
    name = data.table.find(column, "groups")
    _refuse_undeclared(data, name)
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
        if (position := _position(reference, levels)) < 0:
            raise DataError(
                f"The reference level {reference!r} is not in column {name!r} among the rows to fit. "
                + suggestion(reference, levels)
            )
        levels.insert(0, levels.pop(position))
    return tuple(levels)


def _position(level: str, levels: Sequence[str]) -> int:
    """-1 if it is none of them. Spreadsheets drop leading zeros, so 7 is '007' if it can be nothing else."""
    text, keys = level.casefold(), [other.casefold() for other in levels]
    if text in keys:
        return keys.index(text)
    alike = [key for key in keys if folded(key) == folded(text)]
    return keys.index(alike[0]) if len(alike) == 1 and folded(text) in (text, alike[0]) else -1


def group_index(data: Responses, column: str, levels: Sequence[str], within: Bools | bool = True) -> Ints:
    """`[row]`: the position in `levels`, -1 where missing."""
    return _level_index(data, column, levels, _fittable(data) & within)


def _refuse_undeclared(data: Responses, name: str) -> None:
    if data.truth is None:  # resampling leaves gaps by chance, and simulated data have no missing codes
        refuse_undeclared(data.table, name, _fittable(data))


def _fittable(data: Responses) -> Bools:
    """The rows that could enter a fit. Elsewhere a level that the fit never saw is as good as missing."""
    rows = data.answered & (data.counts > 0)
    return rows & data.design.inside & (data.design.weights > 0) if data.design else rows


def _level_index(data: Responses, column: str, levels: Sequence[str], checked: Bools) -> Ints:
    name = data.table.find(column, "covariate")
    found, index = data.table.levels(name, keep={level.casefold() for level in levels})
    positions: Ints = np.array([*(_position(level, levels) for level in found), -1])[index]
    if (unseen := checked & (positions < 0) & (index >= 0)).any():
        level = found[index[row := first(unseen)]]
        remedy = f"The fit never saw it. {suggestion(level, levels)}"
        raise data.table.refusal(name, row, f"the level {level!r}", remedy)
    return positions


def _is_categorical(data: Responses, name: str) -> bool:
    column = data.frame[name]
    if name in data.recipe.categorical:
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):  # but pandas makes one of ages with a label "Refused"
        has_words = any(isinstance(meaning(category), str) for category in column.dtype.categories)
        return not has_words or any(isinstance(cell, str) for cell in data.table.cells(name)[0])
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
