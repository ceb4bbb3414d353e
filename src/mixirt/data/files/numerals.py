"""Numbers written as text, with either decimal mark and with or without thousands marks."""

import numpy as np
import pandas as pd

from mixirt.arrays import Bools
from mixirt.data.cells import BLANKS
from mixirt.errors import DataError

THOUSANDS = {".": "[, '’]", ",": "[. '’]"}  # by decimal mark  # noqa: RUF001
LABEL = r"0\d+|\d{16,}"  # digits that a number would not keep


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
    """A column by its different cells."""

    def __init__(self, name: str, column: pd.Series) -> None:
        self.name = name
        self.positions, cells = pd.factorize(column)
        self.cells = np.asarray(cells, object)
        self.stored: Bools = np.array([isinstance(cell, int | float) for cell in self.cells])  # by a workbook
        self.text = pd.Series([str(cell).strip() for cell in self.cells], dtype="string[pyarrow]")
        self.plain = self.text.str.normalize("NFKC").str.replace("−", "-")
        self.blank = self.text.str.lower().isin(BLANKS).to_numpy(bool)
        self.fits = {mark: self._matches(_numeral(mark)) for mark in THOUSANDS}
        most = max(fit.sum() for fit in self.fits.values())
        self.marks = [mark for mark, fit in self.fits.items() if fit.sum() == most]
        self.is_numeric = most + self.stored.sum() + self.blank.sum() == len(cells)

    def _matches(self, pattern: str) -> Bools:
        return self.plain.str.fullmatch(pattern).to_numpy(bool) & ~self.stored

    def mark(self, proven: set[str], point_is_usual: bool) -> str:
        """The decimal mark that this column proves, or else the one that the rest of the file does."""
        for marks in (self.marks, list(proven)):
            if len(marks) == 1:
                return marks[0]
        doubtful = self.fits["."] & self._matches(".*,.*" if point_is_usual else ".*[.,].*")
        if self.is_numeric and doubtful.any():
            raise DataError(
                f"Column {self.name!r} has {self.text[doubtful].iloc[0]!r}, whose mark could set off decimals "
                "or thousands. Give the decimal mark: decimal='.' or decimal=','."
            )
        return "."

    def as_id(self) -> pd.Series:
        text = self.text.mask(self.stored, self.text.str.removesuffix(".0")).replace("", None)
        if text.dropna().str.fullmatch(r"0|[1-9][0-9]{0,14}").all():
            return self._spread(text.astype("Int64"))
        return self._spread(text)

    def as_numbers(self, mark: str) -> pd.Series:
        written = self.fits[mark]
        numbers = np.full(len(self.cells), np.nan)
        numbers[self.stored] = self.cells[self.stored]
        bare = self.plain[written].str.replace(THOUSANDS[mark], "", regex=True).str.replace(",", ".")
        numbers[written] = bare.to_numpy(float)
        words = self._matches(LABEL) | ~(written | self.stored | self.blank)
        if words.any():
            return self._spread(pd.Series(np.where(words, self.text.to_numpy(object), numbers)))
        whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
        return self._spread(pd.Series(numbers.astype(int) if whole else numbers))

    def _spread(self, by_cell: pd.Series) -> pd.Series:
        return pd.Series(by_cell.array.take(self.positions), name=self.name)


def _numeral(mark: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{THOUSANDS[mark]}[0-9]{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
