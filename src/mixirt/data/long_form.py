"""From a row per answer to a row per person."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mixirt.data.cells import first, folded
from mixirt.data.table import Selection, Source, Table
from mixirt.data.totals import refuse_totals_row
from mixirt.errors import DataError

USUAL_NAMES = (
    r"id|(person|subject|student|respondent|participant|examinee)([ _.]?id)?",
    r"(item|question|variable)([ _.]?(id|name))?",
    r"resp|response|answer|value|score",
)


def long_columns(table: Table, long: Selection | None) -> list[str]:
    """The person, item and response columns: as given, or known by their names. Empty for a wide table."""
    if long is not None:
        if len(columns := table.select(long, "long")) != 3:
            raise DataError("`long` names three columns: the person, the item and the response.")
        return columns
    person, item, response = (
        [name for name in table.names if re.fullmatch(usual, name, re.IGNORECASE)] for usual in USUAL_NAMES
    )
    columns = [*([table.id] if table.id else person), *item, *response]
    return columns if len(item) == len(response) == 1 and len(columns) == 3 else []


def widened(table: Table, person: str, item: str, response: str) -> tuple[Source, list[str]]:
    """The wide table, with the other columns that are constant within each person, and its item columns."""
    table = table.without_empty_rows()
    refuse_totals_row(table, [response])
    frame = table.frame
    people, _ = pd.factorize(frame[person])
    names, levels = table.levels(item, keep=set(map(folded, frame[item].unique())))
    for name, index in ((person, people), (item, levels)):
        if (index < 0).any():
            raise table.refusal(name, first(index < 0), "an empty cell", "Fill it in, or delete the row.")
    pairs = people * len(names) + levels
    if (again := pd.Index(pairs).duplicated()).any():
        row = first(again)
        raise DataError(
            f"{person} {frame[person].iloc[row]} has two answers to item {names[levels[row]]!r}, "
            f"in {table.row_label(first(pairs == pairs[row]))} and {table.row_label(row)}. Keep one."
        )
    firsts = np.unique(people, return_index=True)[1]
    row_of = np.full((len(names), len(firsts)), -1)  # [item, person]
    row_of[levels, people] = np.arange(len(frame))
    answers = {
        names[level]: frame[response].array.take(row_of[level], allow_fill=True)
        for level in pd.unique(levels)
    }

    others = frame.drop(columns=[item, response]).groupby(people)
    personal = others.first().loc[:, others.nunique().max() <= 1]
    notice = f"Read as long form: a row for each {person} and {item}, with the answer in {response}."
    labels = table.source.value_labels
    wide = replace(
        table.source,
        frame=pd.concat([personal, pd.DataFrame(answers)], axis="columns"),
        value_labels=labels | dict.fromkeys(answers, labels.get(response, {})),
        notices=[*table.source.notices, notice],
        was_long=True,
    )
    return wide, list(answers)
