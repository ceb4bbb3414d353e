"""What one cell means, however it was typed."""

import math
import re
import unicodedata
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mixirt.arrays import Ints

Cell = float | str | None  # a number, trimmed text, or nothing

BLANKS = frozenset({"", ".", "*", "na", "n/a", "nan", "null", "<na>", "#n/a", "#null!"})
TRUTHS = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}
NON_ANSWER = re.compile(  # value labels of codes that are not on the scale
    r"\W*(refus|missing|no answer|not (applicable|asked|ascertained|reached)|do(n.?t| not) know|skip(ped)?$)",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf)", re.IGNORECASE)


def meaning(cell: Any) -> Cell:
    if isinstance(cell, Real | np.bool_):
        return None if math.isnan(cell) else float(cell)
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    text = unicodedata.normalize("NFC", " ".join(str(cell).replace("\0", "").split()))
    if text.casefold() in BLANKS:
        return None
    signed = text.replace("−", "-")
    is_long_id = len(text) > 15 and text.isdigit()
    return float(signed) if NUMBER.fullmatch(signed) and not is_long_id else text


def shown(cell: Cell) -> str:
    """A cell as text, with 1.0 as '1'."""
    return f"{cell:.15g}" if isinstance(cell, float) else cell or ""


def folded(cell: Any) -> str:
    """The form in which cells are compared: 1, '1' and '1.0' are equal, and so are 'Often ' and 'often'."""
    return shown(meaning(cell)).casefold()


def distinct(column: pd.Series) -> tuple[list[Cell], Ints]:
    """A column's different cells in order of appearance, and each row's position among them.

    Work is then done once per different cell, not once per row. The list ends with None, which the
    position -1 of an empty cell picks.
    """
    positions, cells = pd.factorize(column, size_hint=64)
    return [*map(meaning, cells.tolist()), None], positions


def first(rows: Any) -> int:
    """The position of the first true entry."""
    return int(np.argmax(rows))
