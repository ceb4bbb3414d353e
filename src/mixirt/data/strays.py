"""Telling an undeclared missing code from a rarely chosen answer.

An honest scale thins out before it leaves a gap. A missing code stands beyond a gap whose near edge is
still well used, or far from every answer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

USUAL_MISSING = frozenset({7, 8, 9, 77, 88, 97, 98, 99})  # and any negative number
ENOUGH_ANSWERS = 30
WELL_USED = 10


def stray_codes(tallies: Mapping[str, Counter[int]]) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each item that holds stray codes, with the strays and the codes of the scale proper."""
    pooled = sum(tallies.values(), Counter[int]())
    scale = _scale(pooled)
    strays = sorted(set(pooled) - set(scale))
    for item, tally in tallies.items():
        if not tally.keys().isdisjoint(strays):
            yield item, strays, scale
    for item, tally in tallies.items():  # a short item's 9 can hide among the answers to longer ones
        for edge, beyond in pairwise(codes := sorted(tally)):
            above = [code for code in codes if code > edge]
            if (
                beyond - edge > 3
                and tally[edge] >= 3 * WELL_USED
                and set(above) <= USUAL_MISSING
                and edge > codes[0]
            ):
                yield item, above, [code for code in codes if code <= edge]


def _scale(tally: Counter[int]) -> list[int]:
    codes = sorted(tally)
    if not codes or _evenly_spaced(codes):
        return codes
    plain = [code for code in codes if code >= 0 and code not in USUAL_MISSING] or codes
    low = high = codes.index(max(plain, key=tally.__getitem__))
    while low > 0 and not _is_break(tally, codes[low], codes[low - 1], width=high - low + 1):
        low -= 1
    while high + 1 < len(codes) and not _is_break(tally, codes[high], codes[high + 1], width=high - low + 1):
        high += 1
    scale = codes[low : high + 1]
    # A scale with negative codes is balanced around 0, so -1 below 0 to 3 is no answer.
    if scale[0] == -1 and scale[-1] > 2 and tally.total() >= ENOUGH_ANSWERS:
        return scale[1:]
    return scale


def _evenly_spaced(codes: list[int]) -> bool:
    """As are 0, 25, 50, 75 and 100, or -1 and 1."""
    gaps = {high - low for low, high in pairwise(codes)}
    return codes == [-1, 1] or (len(codes) > 2 and len(gaps) == 1 and gaps != {1})


def _is_break(tally: Counter[int], edge: int, beyond: int, width: int) -> bool:
    """Whether the scale, `width` codes so far, ends at `edge` and so leaves out its neighbour `beyond`."""
    unchosen = abs(beyond - edge) - 1
    usual = beyond in USUAL_MISSING or (beyond < 0 and -beyond not in tally)
    if tally.total() < ENOUGH_ANSWERS:
        return usual and (unchosen > 20 or (beyond < -5 and unchosen > 4))
    if usual and unchosen and tally[edge] >= WELL_USED:
        return True
    return unchosen >= max(width, 3 if usual else 5) or (
        unchosen > 2 and width > 1 and tally[edge] >= 10 * WELL_USED and beyond > 5
    )
