"""Numbers written as text, with either decimal mark and with or without thousands marks."""

import math
import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from mixirt.data.cells import BLANKS
from mixirt.errors import DataError

THOUSANDS = {".": ", '\u2019", ",": ". '\u2019"}  # by decimal mark
NUMERALS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d?\d?(?:[{thousands}]\d\d\d)+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, thousands in THOUSANDS.items()
}
TO_PLAIN = {mark: str.maketrans(mark, ".", thousands) for mark, thousands in THOUSANDS.items()}
LABEL = re.compile(r"0\d+|\d{16,}")  # digits that a number would not keep


def with_numbers(
    frame: pd.DataFrame, id: str | None, decimal: str | None, point_is_usual: bool
) -> pd.DataFrame:
    """The table with its numbers as numbers and its blanks as NaN. Ids stay as typed."""
    if decimal not in (None, *THOUSANDS):
        raise DataError(f"`decimal` is '.' or ',', not {decimal!r}.")
    columns = [_Column(str(name), cells) for name, cells in frame.items()]
    proven = {decimal} if decimal else {c.marks[0] for c in columns if len(c.marks) == 1 and c.is_numeric}
    converted = [
        column.as_id() if column.name == id else column.as_numbers(column.mark(proven, point_is_usual))
        for column in columns
    ]
    return pd.concat(converted, axis="columns").set_axis(frame.index)


class _Column:
    """A column by its different cells: text, or the numbers that a workbook stores."""

    def __init__(self, name: str, column: pd.Series) -> None:
        self.name = name
        self.positions, cells = pd.factorize(column)
        self.cells = [cell if isinstance(cell, int | float) else str(cell).strip() for cell in cells.tolist()]
        self.plain = {
            cell: normalize("NFKC", cell).replace("−", "-")
            for cell in self.cells
            if isinstance(cell, str) and cell.lower() not in BLANKS
        }
        self.fits = {
            mark: {cell for cell, text in self.plain.items() if numeral.fullmatch(text)}
            for mark, numeral in NUMERALS.items()
        }
        most = max(map(len, self.fits.values()))
        self.marks = [mark for mark, fit in self.fits.items() if len(fit) == most]
        self.is_numeric = most == len(self.plain)

    def mark(self, proven: set[str], point_is_usual: bool) -> str:
        """The decimal mark that this column proves, or else the one that the rest of the file does."""
        for marks in (self.marks, list(proven)):
            if len(marks) == 1:
                return marks[0]
        for cell in self.plain if self.is_numeric else ():
            if "," in cell or ("." in cell and not point_is_usual):
                raise DataError(
                    f"Column {self.name!r} has {cell!r}, whose mark could set off decimals or thousands. "
                    "Give the decimal mark: decimal='.' or decimal=','."
                )
        return "."

    def as_id(self) -> pd.Series:
        ids = [cell if isinstance(cell, str) else str(cell).removesuffix(".0") for cell in self.cells]
        if all(id.isdecimal() and not LABEL.fullmatch(id) for id in ids if id):
            return self._by_row(pd.array([int(id) if id else None for id in ids], "Int64"))
        return self._by_row(np.array([id or None for id in ids], object))

    def as_numbers(self, mark: str) -> pd.Series:
        cells = [self._number(cell, mark) if isinstance(cell, str) else cell for cell in self.cells]
        if any(isinstance(cell, str) for cell in cells):
            return self._by_row(np.array(cells, object))
        numbers = np.array(cells, float)
        is_whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
        return self._by_row(numbers.astype(int) if is_whole else numbers)

    def _number(self, cell: str, mark: str) -> float | str:
        if cell in self.fits[mark] and not LABEL.fullmatch(cell):
            return float(self.plain[cell].translate(TO_PLAIN[mark]))
        return cell if cell in self.plain else math.nan

    def _by_row(self, by_cell: Any) -> pd.Series:
        return pd.Series(by_cell.take(self.positions), name=self.name)
