"""Noticing new rows that are coded one higher or lower than the fitted ones, such as 1 to 4 for 0 to 3.

Such rows never use one end of the scale. A fit keeps the share of its people who never did, by their mean
answer. The p-value is the product of those shares over the different new rows.
"""

from collections.abc import Sequence

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.data.answers import span
from mixirt.data.cells import subsample
from mixirt.data.whole_numbers import NO_ANSWER
from mixirt.errors import DataError

BINS = 10  # of a person's mean answer
_P_VALUE = 1e-4

Categories = Sequence[tuple[int, ...]]  # each item's codes
Shares = tuple[tuple[float, ...], ...]  # [lowest or highest code, bin]


def shares_without_end(categories: Categories, values: Ints, counts: Floats) -> Shares:
    """Of the people who never gave an end code, from values[row, item]."""
    bins, _, has_end = _end_use(categories, values)
    people, *without = (np.bincount(bins, own, BINS) + 1 for own in (counts, *counts * ~has_end))
    return tuple(map(tuple, np.maximum(without / people, 0.05).round(2).tolist()))


def refuse_shifted(categories: Categories, without_end: Shares, columns: list[Ints]) -> None:
    sample = subsample(np.ones(len(columns[0]), bool), len(columns))
    values = np.array([typed[sample] for typed in columns]).T
    if _end_use(categories, values)[2].any(axis=1).all():
        return
    bins, share_answered, has_end = _end_use(categories, np.unique(values, axis=0))
    for has, without, end, word in zip(has_end, without_end, (min, max), ("higher", "lower"), strict=True):
        if not has.any() and np.prod(np.array(without)[bins] ** share_answered) < _P_VALUE:
            known = sorted(set().union(*categories))
            raise DataError(
                f"Nobody in these rows gave the code {end(known)}, as similar fitted people did. "
                f"They seem to be coded one {word} than the model, whose codes are {span(known)}: recode "
                f'them. If they are coded alike, say so with codes="{known[0]}:{known[-1]}".'
            )


def _end_use(categories: Categories, values: Ints) -> tuple[Ints, Floats, Bools]:
    """For each row: the bin of its mean answer, its share of the items, and has_end[end, row]."""
    ends = np.array([(min(codes), max(codes)) for codes in categories], np.int16)
    return _by_row(np.ascontiguousarray(values.T), ends)


@compiled
def _by_row(by_item: Ints, ends: Ints) -> tuple[Ints, Floats, Bools]:
    n_items, n_rows = by_item.shape
    total, answers = np.zeros(n_rows, np.float32), np.zeros(n_rows, np.float32)  # each answer from 0 to 1
    has_end, bins = np.zeros((2, n_rows), np.bool_), np.empty(n_rows, np.int64)
    for item in range(n_items):
        codes, low, high = by_item[item], ends[item, 0], ends[item, 1]
        per_code = np.float32(1 / (high - low))
        for row in range(n_rows):
            given = np.float32(codes[row] != NO_ANSWER)
            answers[row] += given
            total[row] += given * (np.float32(codes[row]) - np.float32(low)) * per_code
        for row in range(n_rows):
            has_end[0, row] |= (codes[row] != NO_ANSWER) & (codes[row] <= low)
            has_end[1, row] |= codes[row] >= high
    for row in range(n_rows):
        bins[row] = min(max(int(BINS * total[row] / max(answers[row], 1) + 1e-4), 0), BINS - 1)
        answers[row] /= n_items
    return bins, answers, has_end
