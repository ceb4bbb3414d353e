"""From a row per answer, or per occasion, to a row per person."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from mixirt.arrays import Ints
from mixirt.data.cells import first, folded, meaning, shown
from mixirt.data.table import Selection, Source, Table
from mixirt.data.totals import refuse_totals_row
from mixirt.errors import DataError, listing

USUAL_NAMES = (
    r"id|(person|subject|student|respondent|participant|examinee)([ _.]?id)?",
    r"(item|question|variable)([ _.]?(id|name))?",
    r"resp|response|answer|value|score",
)


def long_columns(table: Table, long: Selection | None) -> list[str]:
    """Those of `long`, or a person, item and response known by their names. Empty for a wide table."""
    if long is not None:
        if len(columns := table.select(long, "long")) not in (2, 3, 4):
            raise DataError(
                "`long` names three columns: the person, the item and the response. With a row for each "
                "visit, it names the person and the occasion, and then any item and response columns."
            )
        return columns
    person, item, response = (
        [*filter(re.compile(usual, re.IGNORECASE).fullmatch, table.names)] for usual in USUAL_NAMES
    )
    columns = [*([table.id] if table.id else person), *item, *response]
    return columns if len(item) == len(response) == 1 and len(columns) == 3 else []


def widened(
    table: Table, columns: list[str], items: Selection | None, guess: Callable[[Table], list[str]]
) -> tuple[Source, list[str], Selection]:
    """The wide table, all its item columns, and the selection of them that `items` stands for."""
    if table.empty_rows.all():
        raise DataError("The table has a header, but every row below it is empty.")
    table = table.without_empty_rows()
    if len(columns) == 2:
        return _by_occasion(table, columns, items, guess)
    if len(columns) == 4:
        table, columns = _with_occasion_in_item(table, *columns)
    wide, found = _by_answer(table, *columns)
    return wide, found, found if items is None else items


def _with_occasion_in_item(
    table: Table, person: str, occasion: str, item: str, response: str
) -> tuple[Table, list[str]]:
    """The table with one column of ITEM_OCCASION for the two, and its person, item and response columns."""
    names, name_of = _levels(table, item)
    times, time_of = _levels(table, occasion)
    labels = pd.Index([f"{name}_{time}" for time in times for name in names])
    both = f"{item} and {occasion}"
    frame = table.frame.drop(columns=[item, occasion])
    frame[both] = pd.Categorical.from_codes(time_of * len(names) + name_of, labels)
    return Table(replace(table.source, frame=frame), table.id), [person, both, response]


def _by_occasion(
    table: Table, columns: list[str], items: Selection | None, guess: Callable[[Table], list[str]]
) -> tuple[Source, list[str], Selection]:
    person, occasion = columns
    times, row_of, others = _rows_of(table, person, occasion, "rows at occasion")
    others = others.drop(columns=[occasion], errors="ignore")
    chosen = guess(table) if items is None else []
    with suppress(DataError):  # the selection may be of the wide columns, as a saved model's is
        chosen += table.select(items or [], "items", skip=columns)
    varying = [name for name in table.names if name not in (*columns, *others)]
    # An item that is asked for by its wide name may happen not to vary, as with a single patient.
    requested = items.split(",") if isinstance(items, str) else list(items or ())
    named = [str(name) for name in others if any(f"{name}_{time}" in requested for time in times)]
    origins = {
        f"{name}_{time}": (name, rows)
        for time, rows in zip(times, row_of, strict=True)
        for name in dict.fromkeys([*chosen, *named, *varying])
    }
    found = [column for column, (name, _) in origins.items() if name in chosen]
    notice = (
        f"Read as long form: a row for each {person} and {occasion}. The items, and other columns that "
        f"change over time, now end in {listing((f'_{time}' for time in times), 12)}."
    )
    wide = _pivoted(table, others.drop(columns=[*chosen, *named], errors="ignore"), origins, notice)
    return wide, found, found or items or []


def _by_answer(table: Table, person: str, item: str, response: str) -> tuple[Source, list[str]]:
    refuse_totals_row(table, [response])
    names, row_of, others = _rows_of(table, person, item, "answers to item")
    order = np.argsort(np.where(row_of < 0, len(table.frame), row_of).min(axis=1))  # as in the file
    origins = {names[level]: (response, row_of[level]) for level in order}
    notice = f"Read as long form: a row for each {person} and {item}, with the answer in {response}."
    personal = others.drop(columns=[item, response], errors="ignore")
    return _pivoted(table, personal, origins, notice), list(origins)


def _levels(table: Table, name: str) -> tuple[list[str], Ints]:
    names, levels = table.levels(name, keep=set(map(folded, table.frame[name].unique())))
    _refuse_empty(table, name, levels)
    plain = [shown(meaning(level)) for level in names]  # so that the names outlast a spreadsheet
    return (plain if len(set(plain)) == len(names) else names), levels


def _refuse_empty(table: Table, name: str, index: Ints) -> None:
    if (index < 0).any():
        raise table.refusal(name, first(index < 0), "an empty cell", "Fill it in, or delete the row.")


def _rows_of(table: Table, person: str, key: str, repeated: str) -> tuple[list[str], Ints, pd.DataFrame]:
    """The key's levels, row[level, person] or -1, and the columns that are constant within each person."""
    frame = table.frame
    people, _ = pd.factorize(frame[person])
    _refuse_empty(table, person, people)
    names, levels = _levels(table, key)
    pairs = people * len(names) + levels
    if (again := pd.Index(pairs).duplicated()).any():
        row = first(again)
        raise DataError(
            f"{person} {frame[person].iloc[row]} has two {repeated} {names[levels[row]]!r}, "
            f"in {table.row_label(first(pairs == pairs[row]))} and {table.row_label(row)}. Keep one."
        )
    row_of = np.full((len(names), people.max() + 1), -1)
    row_of[levels, people] = np.arange(len(frame))
    by_person = frame.groupby(people)
    return names, row_of, by_person.first().loc[:, by_person.nunique().max() <= 1]


def _pivoted(
    table: Table, personal: pd.DataFrame, new: Mapping[str, tuple[str, Ints]], notice: str
) -> Source:
    """Each `new` column is taken from some rows of an old one, and has its labels."""
    source = table.source
    columns = {name: table.frame[old].array.take(rows, allow_fill=True) for name, (old, rows) in new.items()}
    return replace(
        source,
        frame=pd.concat([personal, pd.DataFrame(columns)], axis="columns"),
        value_labels=source.value_labels
        | {n: source.value_labels.get(old, {}) for n, (old, _) in new.items()},
        notices=[*source.notices, notice],
        was_long=True,
    )
