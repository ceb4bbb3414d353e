"""A totals row under the data is no person."""

import re

import numpy as np
import pandas as pd

from mixirt.data.table import Table
from mixirt.errors import DataError

SUMMARY = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE)


def refuse_totals_row(table: Table, items: list[str]) -> None:
    last = len(table.frame) - 1
    if last >= 5 and (_is_labelled(table, items) or _holds_sums(table, items)):
        raise DataError(f"The last row, {table.row_label(last)}, holds totals, not a person. Delete it.")


def _is_labelled(table: Table, items: list[str]) -> bool:
    columns = (table.frame[name] for name in {table.names[0], table.id} if name and name not in items)
    return any(SUMMARY.fullmatch(str(c.iloc[-1])) and (c == c.iloc[-1]).sum() == 1 for c in columns)


def _holds_sums(table: Table, items: list[str]) -> bool:
    beyond_answers = 0
    for item in items:
        if pd.api.types.is_numeric_dtype(column := table.column(item)):
            numbers = np.asarray(column, float)
            above, last = numbers[:-1], numbers[-1]
            if last != np.nansum(above):
                return False
            beyond_answers += bool(last) and not (above >= last).any()
    return beyond_answers > 1
