"""Sets of items that might be the stems of a skip rule, found as a greedy set cover (Chvátal, 1979).

For each target item, stems are added until nearly everyone who is active on the target is above the lowest
answer of one of them. People with few symptoms weigh most, for they show which items are needed.
"""

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.data.missing_codes import MIN_ANSWERS

ERROR_RATE = 0.01  # the share of answers that may contradict a rule
_MOST_STEMS = 10
_FEWEST_SKIPPED = 0.03  # of the people
_PADDING = 32  # items, so that a row is added in whole vectors


def candidate_stems(answered: Bools, above: Bools, at_lowest: Bools, counts: Floats) -> list[tuple[int, ...]]:
    """From flags[item, row]. A target is active where it is above its lowest answer, or else not blank."""
    weighted, found = _weighted(above, counts), set[tuple[int, ...]]()
    fewest = max(float(MIN_ANSWERS), _FEWEST_SKIPPED * counts.sum())
    searches = [(above, np.arange(len(above)))]
    if not answered.all():
        searches.append((answered, np.flatnonzero(~answered @ counts >= MIN_ANSWERS)))
    for active, targets in searches:
        covers = np.full((len(targets) * _MOST_STEMS, _MOST_STEMS), -1)
        count = _cover(targets, active, weighted, at_lowest, counts, fewest, covers)
        found.update(tuple(sorted(set(stems) - {-1})) for stems in covers[:count].tolist())
    return sorted(found)


@compiled
def _weighted(above: Bools, counts: Floats) -> Floats:
    """[row, item]: above · count / 2 ** symptoms."""
    symptoms = np.zeros(len(counts), np.int32)
    for item in range(len(above)):
        for row in range(len(counts)):
            symptoms[row] += above[item, row]
    weighted = np.zeros((len(counts), -(-len(above) // _PADDING) * _PADDING), np.float32)
    for row in range(len(counts)):
        weight = np.float32(counts[row] / (1 << min(symptoms[row], 60)))
        for item in range(len(above) if symptoms[row] else 0):
            weighted[row, item] = weight * above[item, row]
    return weighted


@compiled
def _cover(
    targets: Ints,
    active: Bools,
    weighted: Floats,
    at_lowest: Bools,
    counts: Floats,
    fewest: float,
    found: Ints,
) -> int:
    """Fill in found[candidate, stem], which is padded with -1, and say how many candidates there are."""
    n_found, stems = 0, np.empty(_MOST_STEMS, np.int64)
    for target in targets:
        own = active[target]
        against = people(counts, own, own)
        allowed, uncovered = ERROR_RATE * against, rows_of(own)
        for step in range(_MOST_STEMS if against >= MIN_ANSWERS else 0):
            gain, best = np.zeros(weighted.shape[1], np.float32), target
            for row in uncovered:
                for item in range(len(gain)):
                    gain[item] += weighted[row, item]
            gain[target] = 0
            for item in range(len(gain)):
                best = item if gain[item] > gain[best] else best
            stems[step] = best
            skipped = on_all(at_lowest, stems[: step + 1])
            if best == target or people(counts, skipped, skipped) < fewest:
                break
            uncovered, against = _among(uncovered, skipped), people(counts, skipped, own)
            if against <= allowed:
                kept, n_found = found[n_found], n_found + 1
                for k in range(step + 1):
                    kept[k] = stems[k]
                for k in range(step):  # later stems may have made an earlier one needless
                    kept[k] = -1
                    if people(counts, on_all(at_lowest, kept), own) > against:
                        kept[k] = stems[k]
            if against == 0:
                break
    return n_found


@compiled
def on_all(flags: Bools, items: Ints) -> Bools:
    """[row]: whether flags[item, row] holds on all of these items. An item of -1 is passed over."""
    holds = np.empty(flags.shape[1], np.bool_)
    for row in range(len(holds)):
        holds[row] = True
    for item in items:
        for row in range(len(holds) if item >= 0 else 0):
            holds[row] &= flags[np.uint64(item), row]
    return holds


@compiled
def people(counts: Floats, first: Bools, second: Bools) -> float:
    """In the rows where both hold."""
    total = 0.0
    for row in range(len(counts)):
        count = counts[row]
        total += count if first[row] & second[row] else 0.0
    return total


@compiled
def rows_of(holds: Bools) -> Ints:
    rows, kept = np.empty(len(holds), np.uint64), np.uint64(0)
    for row in range(len(rows)):
        rows[kept] = row
        kept += np.uint64(holds[row])
    return rows[:kept]


@compiled
def _among(rows: Ints, holds: Bools) -> Ints:
    """Those of `rows` where it holds, which overwrite the rest."""
    kept = 0
    for row in rows:
        rows[np.uint64(kept)] = row
        kept += holds[row]
    return rows[:kept]
