"""S-X2 (Orlando & Thissen 2000; Kang & Chen 2008): each item's answers at each sum score.

S-X2 = Σ over scores and categories of (observed − expected)² / expected
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints, sums_by
from mixirt.checks.points import Points
from mixirt.checks.significance import bands, chi_square
from mixirt.results.sum_distribution import with_item

LEAST_COMPLETE = 0.8  # below this share the parameters owe too much to other people for the usual df
_LEAST_EXPECTED = 1.0


def s_x2_table(points: Points) -> pd.DataFrame:
    asked = np.flatnonzero(points.forms.answered.any(axis=0))
    complete = points.codes[:, asked].min(axis=1) >= 0
    rows = np.full((len(points.names), 3), np.nan)
    if _enough(points):
        codes, weight = points.codes[complete], points.weight[complete]
        prior = np.bincount(points.profile[complete], weight, len(points.prior)) @ points.prior
        n_parameters = points.parameters_on_the_sum
        total = codes[:, asked].sum(axis=1, dtype=np.intp)
        for item, rest in _without_each(points, prior[None], asked):
            prob = points.prob[points.cells(item)]
            joint = np.column_stack(
                [np.pad((rest @ p).clip(0), (k, len(prob) - 1 - k)) for k, p in enumerate(prob)]
            )
            cell = total * len(prob) + codes[:, item]
            observed = np.bincount(cell, weight, joint.size).reshape(joint.shape)  # [score, category]
            expected = joint * (observed.sum(axis=1) / np.maximum(joint.sum(axis=1), 1e-300))[:, None]
            squares, cells, lost = _pearson(_inner(observed.astype(float)), _inner(expected))
            test = chi_square(squares, cells - max(int(n_parameters[item]) - lost, 0))
            rows[item] = test.statistic, test.df, np.nan if points.has_design else test.p
    return pd.DataFrame({"item": points.names}).join(pd.DataFrame(rows, columns=["s_x2", "df", "p"]))


def s_x2_notes(points: Points) -> list[str]:
    if not _enough(points):
        return [f"There is no S-X2: fewer than {LEAST_COMPLETE:.0%} of people answered every item."]
    return ["S-X2 has no p-values under a survey design."] if points.has_design else []


def _enough(points: Points) -> bool:
    answered, weight = points.forms.answered, points.forms.weight
    return bool(weight @ answered[:, answered.any(axis=0)].all(axis=1) >= LEAST_COMPLETE * weight.sum())


def _without_each(points: Points, joint: Floats, items: Ints) -> Iterator[tuple[int, Floats]]:
    """Each of `items`, and joint[score, point] with the rest of them taken in. Halving shares the work."""
    if len(items) == 1:
        yield int(items[0]), joint
        return
    halves = np.array_split(items, 2)
    for kept, taken in (halves, halves[::-1]):
        longer = joint
        for item in taken:
            longer = with_item(longer, points.category[points.cells(item)], points.prob[points.cells(item)])
        yield from _without_each(points, longer, kept)


def _inner(table: Floats) -> Floats:
    """[score, category] less the two end scores. One that rules out a category joins its neighbour."""
    top, highest = table.shape[1] - 1, len(table) - 1
    row = np.clip(np.arange(1, highest), top, max(highest - top, top)) - top
    return sums_by(table[1:-1], row)


def _pearson(observed: Floats, expected: Floats) -> tuple[float, int, int]:
    """The statistic and its free cells, from [score, category], with sparse neighbours merged.

    Last comes the number of thresholds that merging hides. They cannot fit the table, and so cost no df.
    """
    below = np.cumsum(expected, axis=1)
    informative = np.minimum(below[:, :-1], below[:, -1:] - below[:, :-1]).max(axis=1)
    band = bands(informative, _LEAST_EXPECTED)
    observed, expected = sums_by(observed, band), sums_by(expected, band)
    for row in np.flatnonzero(expected.min(axis=1) < _LEAST_EXPECTED):
        categories = bands(expected[row], _LEAST_EXPECTED)
        for table in (observed, expected):
            table[row] = np.bincount(categories, table[row], table.shape[1])
    used = expected > 0
    free = np.maximum(used.sum(axis=1) - 1, 0)  # [row]
    squares = np.sum((observed - expected)[used] ** 2 / expected[used])
    return squares, int(free.sum()), int(expected.shape[1] - 1 - free.max())
