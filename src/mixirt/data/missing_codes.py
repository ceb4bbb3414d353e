"""Telling an undeclared missing code from a rare but honest value.

An honest distribution thins out before it leaves a gap. A missing code stands beyond a gap whose near
edge is still well used, or far from every value.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

import numpy as np
from scipy.special import bdtr

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data.cells import CodeList, first, shown
from mixirt.data.table import Table
from mixirt.errors import listing

MIN_ANSWERS = 30  # fewer leave gaps by chance
_CUSTOMARY = re.compile(r"-[1-9]|-?([789]|9+[1-9]|([5-8])\2+[6-9]?|9+[4-8]?\.9+)|-1{2,}")


def is_customary_code(number: float) -> bool:
    """Whether surveys mark a missing value with numbers like this: -1, 7, 88, 99.9, 997 or -9999."""
    return bool(_CUSTOMARY.fullmatch(f"{number:.15g}" if number % 1 == 0 else f"{number:.6g}"))


def refuse_undeclared(
    table: Table, name: str, rows: Bools, is_code: Callable[[float], bool] | None = None
) -> None:
    """Refuse a value in `rows` of a column, other than an item, that `codes` omits or that stands apart.

    `is_code` narrows the search to some numbers, for a column such as the strata, whose values are arbitrary.
    """
    if table.frame[name].dtype.kind in "iuf":
        numbers = table.numbers(name)
    else:
        cells, positions = table.cells(name)
        numbers = np.array([cell if isinstance(cell, float) else np.nan for cell in cells])[positions]
    rows = rows & np.isfinite(numbers)
    if (valid := table.valid.get(name, CodeList())).ranges:
        if (invalid := rows & ~valid.holds(numbers)).any():
            holds = f"the value {shown(float(numbers[first(invalid)]))}, which `codes` does not list,"
            raise table.refusal(name, first(invalid), holds, "Correct it, or add it to `missing` or `codes`.")
    elif not table.level_labels(name):
        codes = [code for code in outlying_codes(numbers[rows]) if is_code is None or is_code(code)]
        if codes:
            refuse_codes(table, name, numbers, rows, codes)


def refuse_codes(table: Table, name: str, numbers: Floats, rows: Bools, codes: list[float]) -> None:
    row = first(rows & np.isin(numbers, codes))
    low, high = shown(np.floor(numbers[rows].min())), shown(np.ceil(numbers[rows].max()))
    declared = [shown(a) for a, b in table.missing.get(name, CodeList()).ranges if a == b]
    remedy = (
        f"It stands apart from the rest, like a missing code. To read {listing(map(shown, codes))} as "
        f'no answer, give missing={{"{name}": [{", ".join([*declared, *map(shown, codes)])}]}}. '
        f'If every value is real, give codes={{"{name}": "{low}:{high}"}}.'
    )
    raise table.refusal(name, row, f"the code {shown(float(numbers[row]))}", remedy)


def outlying_codes(numbers: Floats) -> list[float]:
    """The values at either end of a column that look like missing codes and do not continue the rest."""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) < 3:  # any two values make a dummy variable
        return [
            code for code in values.tolist() if len(values) == 2 and code < -9 and is_customary_code(code)
        ]
    positions = range(len(values))
    low = next((k for k in positions if not is_customary_code(values[k])), None)
    if low is None:
        low = high = int(counts.argmax())
    else:
        high = next(k for k in reversed(positions) if not is_customary_code(values[k]))
    if not (low and values[low - 1] < 0 <= values[low] and _are_negative_codes(values, counts, low)):
        while low > 0 and not _is_gap(-values[: high + 1][::-1], counts[: high + 1][::-1], high - low):
            low -= 1
    while high + 1 < len(values) and not _is_gap(values[low:], counts[low:], high - low):
        high += 1
    if high - low >= 10:  # any value that several people share, far beyond the range of the rest
        low += counts[low] > 2 and values[low + 1] - values[low] > 2 * (values[high] - values[low + 1])
        high -= counts[high] > 2 and values[high] - values[high - 1] > 2 * (values[high - 1] - values[low])
    apart = [*values[:low].tolist(), *values[high + 1 :].tolist()]
    return apart if len(numbers) >= MIN_ANSWERS else [code for code in apart if not -66 < code < 555]


def _are_negative_codes(values: Floats, counts: Ints, negatives: int) -> bool:
    """Whether the first `negatives` values, under a column that is otherwise not negative, need no gap."""
    if negatives > 3 and (np.diff(values[negatives - 4 : negatives + 1]) == 1).all():
        return False  # a centred variable
    if values.tolist() == [-1, 0, 1]:
        return bool(counts[0] < 0.05 * counts.sum())  # too rare for effect coding
    if _runs_through_zero(values, counts, negatives):
        return False
    if values[negatives] > 0:
        return bool(values[0] != -values[-1])  # unless it is a contrast, such as -3, -1, 1, 3
    return bool(values[-1] >= -4 * values[0])


def _runs_through_zero(values: Floats, counts: Ints, negatives: int) -> bool:
    """Whether whole numbers go on below 0 with no jump in their counts, as a centred or signed variable's do.

    A lone -1 is the commonest of missing codes, so it passes only as the last few of a thin tail.
    """
    below, zero, above = (counts[values == value].sum() for value in (-1, 0, 1))
    if values[negatives - 1] < -2 or values[negatives] > 2 or (values % 1).any():
        return False
    if negatives == 1 and (below > 3 or 2 * max(below, zero) > counts.max()):
        return False
    neighbours = [(below, zero), (zero, below), (zero, zero or above)]
    return all(bdtr(fewer, fewer + more, 1 / 3) > 0.01 for fewer, more in neighbours)  # at least half as many


def _is_gap(values: Floats, counts: Ints, edge: int) -> bool:
    """Whether the rising `values` beyond position `edge` are too far off to be the tail of those up to it.

    In an exponential tail of mean s, the chance that m people all lie over g beyond the rest is exp(-mg/s).
    s is the mean excess of the highest 30, plus an allowance for rounding that shrinks as ties grow.
    """
    step = np.median(np.diff(values[: edge + 1][-6:])) if edge else 1.0
    gap = values[edge + 1] - values[edge] - step
    highest = slice(max(edge + 1 - MIN_ANSWERS, 0), edge + 1)
    top = np.repeat(values[highest], counts[highest].clip(max=MIN_ANSWERS))
    top = top[-min(MIN_ANSWERS, max(len(top) // 2, 2)) :]
    mean_excess = (top - top[0]).mean() + step / (1 + np.log(counts[edge]))
    is_empty_by_chance = gap / step * counts[: edge + 1][-3:].mean() < 5  # so few were expected in it
    return bool(gap >= step and not is_empty_by_chance and counts[edge + 1 :].sum() * gap > 6 * mean_excess)


def outlying_item_codes(tallies: Mapping[str, Counter[int]]) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each item that holds undeclared missing codes, with those and the codes of the scale proper."""
    pooled = Counter[int]()
    for tally in tallies.values():
        pooled.update(tally)
    scale = _scale(pooled)
    apart = sorted(set(pooled) - set(scale))
    for item, tally in tallies.items():
        if not tally.keys().isdisjoint(apart):
            yield item, apart, scale
    for item, tally in tallies.items():  # a short item's 9 can hide among the answers to longer ones
        above = sorted(tally.keys() & {7, 8, 9})
        below = sorted(tally.keys() - above)
        if above and below[1:] and above[0] - below[-1] > 3 and tally[below[-1]] >= MIN_ANSWERS:
            yield item, above, below


def _could_be_missing(code: int) -> bool:
    """Whether an item's code is too low or high to be an answer on most scales."""
    return code < 0 or code in (7, 8, 9) or code >= 66


def _scale(tally: Counter[int]) -> list[int]:
    """The codes that are reached from the commonest plain one without crossing a break."""
    codes = sorted(tally)
    if not codes or _is_evenly_spaced(codes):
        return codes
    plain = [code for code in codes if not _could_be_missing(code)] or codes
    low = high = codes.index(max(plain, key=tally.__getitem__))
    while low > 0 and not _is_break(tally, codes[low], codes[:low][::-1], width=high - low + 1):
        low -= 1
    while codes[high + 1 :] and not _is_break(tally, codes[high], codes[high + 1 :], width=high - low + 1):
        high += 1
    scale = codes[low : high + 1]
    # A scale with negative codes is balanced around 0, so a -1 below 0 to 3 is no answer.
    is_lopsided = scale[0] < 0 and scale[-1] > 1 - scale[0] and tally.total() >= 3 * MIN_ANSWERS
    return [code for code in scale if code >= 0] if is_lopsided else scale


def _is_evenly_spaced(codes: list[int]) -> bool:
    """As are 0, 25, 50, 75 and 100, or -1 and 1."""
    gaps = {high - low for low, high in pairwise(codes)}
    return codes == [-1, 1] or (len(codes) > 2 and len(gaps) == 1 and gaps != {1} and codes != [1, 5, 9])


def _is_break(tally: Counter[int], edge: int, beyond: list[int], width: int) -> bool:
    """Whether the scale, `width` codes so far, ends at `edge`. `beyond` starts with the next code."""
    gap, answers = abs(beyond[0] - edge) - 1, tally.total()
    customary = all(map(_could_be_missing, beyond)) and not (beyond[0] < 0 and -beyond[0] in tally)
    if answers < MIN_ANSWERS:
        return customary and (gap > 20 or (beyond[0] < -5 and gap > 4))
    if customary:
        return gap * tally[edge] >= MIN_ANSWERS or gap >= (3 if answers >= 3 * MIN_ANSWERS else max(3, width))
    return gap >= max(5, width) or (gap > 2 and beyond[0] > 5 and tally[edge] >= 3 * MIN_ANSWERS)
