"""The quick way through item columns that hold nothing but small whole numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixirt.arrays import Ints

NO_ANSWER = -(2**15)
_BAND = 8192  # rows
_FEW_CODES = 12


def copy_whole_numbers(columns: Sequence[pd.Series], values: Ints) -> set[int]:
    """Fill `values[row, column]`, and give the columns for which that lost nothing."""
    plain = {
        position: column.to_numpy()
        for position, column in enumerate(columns)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
    }
    # A table stored row by row is crossed in bands, each of which stays in the cache.
    band = len(values) if all(numbers.flags.c_contiguous for numbers in plain.values()) else _BAND
    with np.errstate(invalid="ignore"):
        for start in range(0, len(values), band):
            rows = slice(start, start + band)
            plain = {c: numbers for c, numbers in plain.items() if _copied(numbers[rows], values[rows, c])}
    return set(plain)


def _copied(numbers: np.ndarray, codes: Ints) -> bool:
    numbers = np.ascontiguousarray(numbers)
    codes[:] = numbers
    if codes.min() == NO_ANSWER:
        return False
    differs = codes != numbers
    if not differs.any():
        return True
    np.putmask(codes, differs, NO_ANSWER)
    return np.array_equal(differs, np.isnan(numbers))


def tally(codes: Ints) -> Counter[int]:
    """How often each code occurs in a column."""
    high = int(codes.max(initial=NO_ANSWER))
    if high == NO_ANSWER:
        return Counter()
    low = int((codes - np.int16(1)).min()) + 1  # NO_ANSWER wraps round to the top
    if high - low < _FEW_CODES:
        return +Counter({code: int(np.count_nonzero(codes == code)) for code in range(low, high + 1)})
    found, counts = np.unique(codes[codes != NO_ANSWER], return_counts=True)
    return Counter(dict(zip(found.tolist(), counts.tolist(), strict=True)))
