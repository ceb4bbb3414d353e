"""The user's table: its columns by name, and its rows as messages point at them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data.cells import Cell, CodeList, as_label, distinct, first, folded, meaning, shown
from mixirt.data.labels import non_answers, yes_no
from mixirt.errors import DataError, listing, suggestion

Selection = str | Iterable[str]  # names, ranges such as "a:z" and patterns such as "q*"

LINE = "line in the file"  # the name of the index in which a reader hands over line numbers


class PrivateNotice(str):
    """A notice that quotes the user's rows or cells. Reports and saved results get `shareable` instead."""

    shareable: str

    @classmethod
    def of(cls, shareable: str, detail: str) -> "PrivateNotice":
        notice = cls(f"{shareable} {detail}")
        notice.shareable = shareable
        return notice


@dataclass(frozen=True)
class Source:
    """A table, with what its file says about it."""

    frame: pd.DataFrame
    labels: dict[str, str] = field(default_factory=dict)  # by column
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # by column, then by code
    notices: list[str] = field(default_factory=list)
    paths: tuple[Path, ...] = ()
    was_long: bool = False  # then its rows are not those that the user sees
    row_names: tuple[str, ...] = ()  # the columns that were a data frame's index, and so are no items


class Table:
    def __init__(self, source: Any, id: str | None = None) -> None:
        self.source = source if isinstance(source, Source) else Source(_as_frame(source))
        frame, typed = self.source.frame, self.source.frame.columns.tolist()
        self.names = [str(name).strip() for name in typed]
        if repeated := [repr(name) for name, count in Counter(self.names).items() if count > 1]:
            raise DataError(f"The column name {listing(repeated)} is repeated. Give each column its own.")
        is_tidy = type(frame.columns) is pd.Index and not frame.columns.name and self.names == typed
        self.frame = frame.set_axis(frame.columns if is_tidy else self.names, axis="columns")
        self._places = frame.index
        if frame.index.name == LINE:
            self.frame = self.frame.reset_index(drop=True)
        elif id is not None and id in frame.index.names and id not in self.names:
            self.frame = self.frame.reset_index(id)
            self.names.insert(0, id)
        self._known = set(self.names)
        self._columns: dict[str, pd.Series] = {}
        self.id = None if id is None else self.find(id, "id")
        self.missing: dict[str, CodeList] = {}  # by column, as declared
        self.valid: dict[str, CodeList] = {}

    def match(self, name: object) -> str | None:
        """The column of that name, letter case and stray spaces aside."""
        return match(name, self._known)

    def find(self, name: object, role: str) -> str:
        if not isinstance(name, str | int):
            raise DataError(f"`{role}` takes the name of a column, not a {type(name).__name__}.")
        if (found := self.match(name)) is None:
            raise DataError(f"There is no column {name!r} ({role}). {suggestion(name, self.names)}")
        return found

    def select(self, selection: Selection, role: str, skip: Collection[str] = ()) -> list[str]:
        """The columns selected. Ranges and patterns pass over those in `skip`."""
        if isinstance(selection, str):
            selection = [selection] if self.match(selection) else selection.split(",")
        chosen: list[str] = []
        for part in (str(part).strip() for part in selection):
            if name := self.match(part):
                chosen.append(name)
            elif len(words := part.split()) > 1 and all(map(self.match, words)):
                chosen += self.select(words, role)
            elif part:
                chosen += [name for name in self._expand(part, role) if name not in skip]
        return list(dict.fromkeys(chosen))

    def _expand(self, part: str, role: str) -> list[str]:
        if re.search(r"[*?]", part):
            named = [name for name in self.names if name not in self.source.row_names]
            if names := [name for name in named if fnmatchcase(_caseless(name), _caseless(part))]:
                _refuse_other_case(part, names, role)
                return names
            raise DataError(
                f"No column matches {part!r} ({role}). The columns are {listing(self.names, 12)}."
            )
        start, stop = self._ends(part)
        low, high = (self.names.index(self.find(end, role)) for end in (start, stop or start))
        if low > high:
            raise DataError(f"Column {start!r} comes after {stop!r} ({role}). Write '{stop}:{start}'.")
        return self.names[low : high + 1]

    def _ends(self, part: str) -> tuple[str, str]:
        """Of 'a:z'; or of 'a TO z' as in SPSS, or 'a-z' as in Stata. A name may hold such a mark itself."""
        for mark in re.finditer(r"[:-]|\sto\s", part, re.IGNORECASE):
            start, stop = part[: mark.start()], part[mark.end() :]
            if self.match(start) and self.match(stop):
                return start, stop
        start, _, stop = part.partition(":")
        return start, stop

    def column(self, name: str) -> pd.Series:
        """It is kept, as pandas takes longer to hand out a column than most checks take to read it."""
        if name not in self._columns:
            self._columns[name] = self.frame[name]
        return self._columns[name]

    @cached_property
    def empty_rows(self) -> Bools:
        """`[row]`: whether every cell is empty."""
        rows = np.arange(len(self.frame))
        for _, column in self.frame.items():
            cells = column.iloc[rows]
            rows = rows[cells.isna().to_numpy() | cells.isin([""]).to_numpy()]
            if not rows.size:
                break
        return np.bincount(rows, minlength=len(self.frame)) > 0

    def without_empty_rows(self) -> "Table":
        return Table(replace(self.source, frame=self.source.frame[~self.empty_rows]), self.id)

    def row_label(self, row: int) -> str:
        places = []
        if self._places.name == LINE:
            places.append(f"line {self._places[row]}")
        elif not self.source.paths:
            places.append(f"index {self._places[row]}")
        if self.id is not None and pd.notna(person := self.frame[self.id].iloc[row]):
            places.append(f"{self.id} {shown(person) if isinstance(person, float) else person}")
        if self.source.was_long and self.id is not None:
            return f"the answers of {places[-1]}"
        return f"row {row + 1} ({', '.join(places)})" if places else f"row {row + 1}"

    def refusal(self, name: str, row: int, holds: str, remedy: str) -> DataError:
        return DataError(f"Column {name!r} has {holds} in {self.row_label(row)}. {remedy}")

    def value_labels(self, name: str) -> dict[Cell, str]:
        """The file's labels for a column's codes, in the order of the codes."""
        labels = {meaning(code): label for code, label in self.source.value_labels.get(name, {}).items()}
        return {code: labels[code] for code in sorted(labels.keys() - {None}, key=_sort_key)}

    def answer_labels(self, name: str) -> dict[Cell, str]:
        """The value labels, without those of codes that mean no answer."""
        if name not in self.source.value_labels:
            return {}
        dropped = self.missing_cells(name)
        return {code: label for code, label in self.value_labels(name).items() if code not in dropped}

    def missing_cells(self, name: str, cells: Collection[Cell] = ()) -> dict[Cell, str | None]:
        """Those of `cells` and of the labelled codes that mean no answer.

        Each comes with the words that say so, or with None if `missing` declares it.
        """
        labels, column = self.value_labels(name), self.frame[name]
        missing, valid = self.missing.get(name, CodeList()), self.valid.get(name, CodeList())
        words: dict[Cell, str] = {
            cell: cell for cell in cells if isinstance(cell, str) and cell not in labels
        }
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
            ordered = [meaning(category) for category in column.dtype.categories]
            scales = [labels, {cell: shown(cell) for cell in ordered}]
        else:
            scales = [labels, *({cell: word} for cell, word in words.items())]
        found: dict[Cell, str | None] = {
            cell: label
            for scale in scales
            for cell, label in non_answers(scale).items()
            if cell not in valid and label not in valid
        }
        return found | {c: None for c in (*cells, *labels) if c in missing or labels.get(c) in missing}

    def cells(self, name: str, keep: Collection[str] = ()) -> tuple[list[Cell], Ints]:
        """As `distinct`, with None for each cell that means no answer, unless its words are in `keep`."""
        cells, positions = distinct(self.frame[name])
        dropped = {
            cell
            for cell, words in self.missing_cells(name, cells).items()
            if words is None or words.casefold() not in keep
        }
        return [None if cell in dropped else cell for cell in cells], positions

    def numbers(self, name: str) -> Floats:
        """A column of numbers, NaN for no answer. Yes and true count as 1, no and false as 0."""
        column = self.frame[name]
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float, na_value=np.nan)
            labelled = [code for code in self.missing_cells(name) if isinstance(code, float)]
            is_missing = np.isin(values, labelled) | self.missing.get(name, CodeList()).holds(values)
            return np.where(is_missing, np.nan, values)
        cells, positions = self.cells(name)
        numbers = [yes_no(cell) if isinstance(cell, str) else cell for cell in cells]
        for position, cell in enumerate(cells):
            if cell is not None and numbers[position] is None:
                remedy = "It must hold numbers: correct or empty the cell."
                raise self.refusal(name, first(positions == position), f"the text {cell!r}", remedy)
        return np.array(numbers, float)[positions]

    def levels(self, name: str, keep: Collection[str] = ()) -> tuple[list[str], Ints]:
        """A column's sorted levels as text, letter case aside, and each row's level (-1 for no answer)."""
        column = self.frame[name]
        cells, positions = self.cells(name, keep)
        if not pd.api.types.is_numeric_dtype(column):
            typed = [*pd.factorize(column)[1], None]
            cells = [None if cell is None else as_label(own) for cell, own in zip(cells, typed, strict=True)]
        spellings = {shown(cell).casefold(): cell for cell in reversed(cells) if cell is not None}
        if isinstance(column.dtype, pd.CategoricalDtype):
            keys = (shown(as_label(category)).casefold() for category in column.dtype.categories)
            order = [key for key in dict.fromkeys(keys) if key in spellings]
        else:
            order = sorted(spellings, key=lambda key: (_sort_key(meaning(spellings[key])), key))
        rank = {key: level for level, key in enumerate(order)}
        level_of = np.array([rank.get(shown(cell).casefold(), -1) for cell in cells])
        given = self.source.value_labels[name] if self.level_labels(name) else {}
        labels = {as_label(code): label for code, label in given.items()}
        return [labels.get(spellings[key], shown(spellings[key])) for key in order], level_of[positions]

    def level_labels(self, name: str) -> dict[Cell, str]:
        """The file's value labels for a column, if they tell all its answers apart."""
        labels = self.answer_labels(name)
        if not labels or len(set(map(folded, labels.values()))) < len(labels):
            return {}
        return labels if set(self.cells(name)[0]) - {None} <= labels.keys() else {}


def plain_selection(selection: Any) -> Any:
    """A pandas index, an array or a generator as a list, which has a truth value and can be read twice."""
    if isinstance(selection, Iterable) and not isinstance(selection, str | tuple | Mapping):
        return list(selection)
    return selection


def _refuse_other_case(pattern: str, names: list[str], role: str) -> None:
    """Letter case aside, 'M*' matches M1 and m2, which are of one series, but also migrant."""
    series = {name: re.split(r"\d", _caseless(name))[0] for name in names}
    exact = [name for name in names if fnmatchcase(name, pattern)]
    meant = {series[name] for name in exact}
    if exact and (unmeant := [repr(name) for name in names if series[name] not in meant]):
        raise DataError(
            f"{pattern!r} ({role}) matches {listing(exact, 3)}, but in another letter case also "
            f"{listing(unmeant)}. Give a list or a range, such as '{exact[0]}:{exact[-1]}'."
        )


def _sort_key(cell: Cell) -> tuple[float, str]:
    """Numbers by size, then words."""
    return (cell, "") if isinstance(cell, float) else (np.inf, shown(cell).casefold())


def match(name: object, names: Collection[str]) -> str | None:
    wanted = str(name).strip()
    if wanted in names:
        return wanted
    alike = [other for other in names if _caseless(other) == _caseless(wanted)]
    return alike[0] if len(alike) == 1 else None


def _caseless(name: str) -> str:
    """macOS may store an accent apart from its letter."""
    return normalize("NFC", name).casefold()


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, np.ndarray) and source.ndim == 1 and not source.dtype.names:
        source = source[None]
    if isinstance(source, str | PathLike):
        raise DataError(f"Responses takes a table. To open a file, call mixirt.read({str(source)!r}).")
    if isinstance(source, pd.Series):
        return source.to_frame().T.infer_objects()
    if hasattr(source, "to_pandas"):  # Polars and Arrow
        return pd.DataFrame(source.to_pandas())
    if isinstance(source, Mapping) and all(np.ndim(cell) == 0 for cell in source.values()):
        source = [source]
    try:
        frame = pd.DataFrame(source, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"Give a table with a row per person and a column per item ({error}).") from error
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = pd.Index([f"item{number + 1}" for number in frame.columns])
    return frame
