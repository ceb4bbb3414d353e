"""Local dependence: what two items share beyond the trait and class."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from mixirt.arrays import Bools, Floats, Ints
from mixirt.checks.leftover import Leftover
from mixirt.checks.margins import Margins
from mixirt.checks.overall import MOST_MARGINS, OverallFit
from mixirt.checks.significance import MOST_VALUES, holm, two_sided

LEAST_EXPECTED = 5  # people in the rarest corner of a pair's table
_MOST_DESIGN_WORK = 100_000_000  # rows times margins, over all blocks


def residual_correlations(overall: OverallFit) -> tuple[Floats, Floats]:
    """[item, item]: the correlation that the model leaves over, and the people behind it; 0 for too few.

    It is the observed covariance less the model's, over the two items' SDs given the trait and class.
    """
    people, surplus, unit = np.zeros((3, *overall.groups[0].people.shape))
    for margins, covariances in zip(overall.groups, overall.covariances, strict=True):
        counted = margins.people * (margins.paired | margins.paired.T)
        people += counted
        surplus += counted * np.where(counted > 0, covariances.observed - covariances.expected, 0)
        unit += counted * np.outer(margins.within_sd, margins.within_sd)
    return surplus / np.maximum(unit, 1e-12), people


def pair_table(overall: OverallFit) -> tuple[pd.DataFrame, list[str]]:
    points, (residual, people) = overall.groups[0].points, residual_correlations(overall)
    rarest = np.sum([m.people * m.paired * _rarest_corner(m) for m in overall.groups], axis=0)
    first, second = pairs = np.nonzero(np.triu(people))
    every_z, notes = _pair_z(overall)
    z, sparse = every_z[pairs], rarest[pairs] < LEAST_EXPECTED
    if not notes and (absorbed := np.isnan(z) & ~sparse).any():
        notes.append(f"No test for {_counted(absorbed)}: the model's parameters could absorb any residual.")
    if sparse.any():
        notes.append(
            f"No test for {_counted(sparse)}: fewer than {LEAST_EXPECTED} people are expected to give some "
            "combination of low and high answers."
        )
    z[sparse] = np.nan
    p = two_sided(z, points.design_freedom)
    table = pd.DataFrame({"item_1": points.names[first], "item_2": points.names[second]}).assign(
        people=people[pairs], residual=residual[pairs], z=z, p=p, p_holm=holm(p)
    )
    return table.sort_values("residual", key=lambda r: -r.abs(), kind="stable", ignore_index=True), notes


def _pair_z(overall: OverallFit) -> tuple[Floats, list[str]]:
    """[item, item]. On a long test each pair is judged among the items of two blocks."""
    groups, points = overall.groups, overall.groups[0].points
    z = np.full((len(points.names), len(points.names)), np.nan)
    if overall.uses_every_pair:
        pairs, values = overall.leftover.pair_z()
        z.flat[pairs] = values
        return z, []
    blocks = np.array_split(np.arange(len(z)), max(len(z) // (5 * max(points.layout.model.classes, 2)), 2))
    sets = [np.append(*two) for two in combinations(blocks, 2)]
    if points.fitted.has_design and _too_much(groups, sets):
        return z, [
            "Pairs of items have no tests: too many items and survey rows to correct them for the design."
        ]
    for items in sets:
        pairs, values = Leftover(groups, items, np.ones(z.shape, bool)).pair_z()
        z.flat[pairs] = np.where(np.isnan(z.flat[pairs]), values, z.flat[pairs])
    return z, []


def _too_much(groups: Sequence[Margins], sets: Sequence[Ints]) -> bool:
    rows = len(groups[0].points.fitted.sample.rows)
    sizes = [sum(len(margins.select(items, margins.paired)[0]) for margins in groups) for items in sets]
    return max(sizes) > min(MOST_MARGINS, 2 * MOST_VALUES / rows) or rows * sum(sizes) > _MOST_DESIGN_WORK


def _rarest_corner(margins: Margins) -> Floats:
    """[item, item]: the least likely of four combinations, with each item split as evenly as can be."""
    points = margins.points
    splits = (np.cumsum(margins.prob[points.cells(item)], axis=0)[:-1] for item in range(len(points.names)))
    low = np.array([below[np.abs(below @ margins.mass - 0.5).argmin()] for below in splits])
    corners = [one * margins.mass @ other.T for one in (low, 1 - low) for other in (low, 1 - low)]
    rarest: Floats = np.min(corners, axis=0)
    return rarest


def _counted(pairs: Bools) -> str:
    return "1 pair of items" if pairs.sum() == 1 else f"{pairs.sum():,} pairs of items"
