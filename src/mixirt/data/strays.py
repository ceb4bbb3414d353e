"""Telling an undeclared missing code from a rarely chosen answer.

An honest scale thins out before it leaves a gap. A missing code stands beyond a gap whose near edge is
still well used, or far from every answer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

ENOUGH = 30  # answers; fewer leave gaps by chance


def stray_codes(tallies: Mapping[str, Counter[int]]) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each item that holds stray codes, with the strays and the codes of the scale proper."""
    pooled = sum(tallies.values(), Counter[int]())
    scale = _scale(pooled)
    strays = sorted(set(pooled) - set(scale))
    for item, tally in tallies.items():
        if not tally.keys().isdisjoint(strays):
            yield item, strays, scale
    for item, tally in tallies.items():  # a short item's 9 can hide among the answers to longer ones
        above = sorted(tally.keys() & {7, 8, 9})
        below = sorted(tally.keys() - above)
        if above and below[1:] and above[0] - below[-1] > 3 and tally[below[-1]] >= ENOUGH:
            yield item, above, below


def _is_customary(code: int) -> bool:
    """Whether surveys mark missing answers with codes like this one."""
    return code < 0 or code in (7, 8, 9) or code >= 66


def _scale(tally: Counter[int]) -> list[int]:
    """The codes that are reached from the commonest plain one without crossing a break."""
    codes = sorted(tally)
    if not codes or _is_evenly_spaced(codes):
        return codes
    plain = [code for code in codes if not _is_customary(code)] or codes
    low = high = codes.index(max(plain, key=tally.__getitem__))
    while low > 0 and not _is_break(tally, codes[low], codes[:low][::-1], width=high - low + 1):
        low -= 1
    while codes[high + 1 :] and not _is_break(tally, codes[high], codes[high + 1 :], width=high - low + 1):
        high += 1
    scale = codes[low : high + 1]
    # A scale with negative codes is balanced around 0, so a -1 below 0 to 3 is no answer.
    is_lopsided = scale[0] < 0 and scale[-1] > 1 - scale[0] and tally.total() >= 3 * ENOUGH
    return [code for code in scale if code >= 0] if is_lopsided else scale


def _is_evenly_spaced(codes: list[int]) -> bool:
    """As are 0, 25, 50, 75 and 100, or -1 and 1."""
    gaps = {high - low for low, high in pairwise(codes)}
    return codes == [-1, 1] or (len(codes) > 2 and len(gaps) == 1 and gaps != {1} and codes != [1, 5, 9])


def _is_break(tally: Counter[int], edge: int, beyond: list[int], width: int) -> bool:
    """Whether the scale, `width` codes so far, ends at `edge`. `beyond` starts with the next code."""
    gap, answers = abs(beyond[0] - edge) - 1, tally.total()
    customary = all(map(_is_customary, beyond)) and not (beyond[0] < 0 and -beyond[0] in tally)
    if answers < ENOUGH:
        return customary and (gap > 20 or (beyond[0] < -5 and gap > 4))
    if customary:
        return gap * tally[edge] >= ENOUGH or gap >= (3 if answers >= 3 * ENOUGH else max(3, width))
    return gap >= max(5, width) or (gap > 2 and beyond[0] > 5 and tally[edge] >= 3 * ENOUGH)
