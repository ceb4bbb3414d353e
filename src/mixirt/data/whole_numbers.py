"""The quick way through item columns that hold nothing but small whole numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixirt.arrays import Ints
from mixirt.compiled import compiled_unlocked

NO_ANSWER = -(2**15)
_BAND = 8192  # rows
_FEW_CODES = 12
_COMPILED_FOR = {np.dtype(letter) for letter in "bBhHiIlLqQfd"}


def copy_whole_numbers(columns: Sequence[pd.Series], values: Ints) -> set[int]:
    """Fill `values[row, column]`, and give the columns for which that lost nothing."""
    plain = {
        position: np.asarray(column.values, None if dtype in _COMPILED_FOR else float)
        for position, column in enumerate(columns)
        if isinstance(dtype := column.dtype, np.dtype) and dtype.kind in "iuf"
    }
    # A table stored row by row is crossed in bands, each of which stays in the cache.
    band = len(values) if all(numbers.flags.c_contiguous for numbers in plain.values()) else _BAND
    for start in range(0, len(values), band):
        rows = slice(start, start + band)
        plain = {
            position: numbers
            for position, numbers in plain.items()
            if _copy_if_whole(np.ascontiguousarray(numbers[rows]), values[rows, position])
        }
    return set(plain)


def tally(codes: Ints) -> Counter[int]:
    """How often each code occurs in a column."""
    low, counts = _count(np.ascontiguousarray(codes))
    return Counter({code: count for code, count in enumerate(counts.tolist(), low) if count})


@compiled_unlocked
def _copy_if_whole(numbers: np.ndarray, codes: Ints) -> bool:
    lost = 0
    for row in range(len(numbers)):
        number = np.float64(numbers[row])
        code = np.int32(number if abs(number) < -NO_ANSWER else 0.5)
        codes[row] = code if code == number else NO_ANSWER
        lost += (code != number) & (number == number)
    return lost == 0


@compiled_unlocked
def _count(codes: Ints) -> tuple[int, Ints]:
    """The lowest code, and the counts from there on."""
    low, high = np.int16(-NO_ANSWER - 1), np.int16(NO_ANSWER)
    for row in range(len(codes)):
        high = max(high, codes[row])
        low = min(low, np.int16(-NO_ANSWER - 1) if codes[row] == NO_ANSWER else codes[row])
    counts = np.zeros(max(int(high) - int(low) + 1, 0), np.int64)
    if len(counts) > _FEW_CODES:
        for row in range(len(codes)):
            if codes[row] != NO_ANSWER:
                counts[codes[row] - low] += 1
    else:  # a vectorised pass for each is quicker
        for position in range(len(counts)):
            code, count = np.int16(low + position), np.int32(0)
            for row in range(len(codes)):
                count = np.int32(count + (codes[row] == code))
            counts[position] = count
    return int(low), counts
