"""Observed points for item curves: the answers shared out along the trait by each person's posterior."""

import numpy as np
import pandas as pd

from mixirt.checks.points import Points
from mixirt.estimation.readout import class_numbers
from mixirt.likelihood.marginal import Likelihood

BANDS = 12  # of equal width, over the middle 99% of each class
_SPACING = 0.1


def curve_table(points: Points) -> pd.DataFrame:
    grid = points.fitted.solution.grid
    grid = grid.respaced(min(grid.spacing, _SPACING))
    expectation, tables = Likelihood(points.layout, points.patterns, grid).expect(points.x), []
    for c, (theta, number) in enumerate(
        zip(points.theta(grid.first), class_numbers(points.fitted.scale), strict=False)
    ):
        own = slice(c * len(grid), (c + 1) * len(grid))
        counts = expectation.counts[:, own]
        people = points.by_item(counts)[points.item]  # [cell, node]
        below = np.cumsum(people.sum(axis=0))
        low, high = grid.place[np.searchsorted(below, np.array([0.005, 0.995]) * below[-1])]
        band = (grid.place - low) * BANDS // (high - low + 1)
        member = (band[:, None] == np.arange(BANDS)).astype(float)
        size = people @ member
        cell, band = shown = np.nonzero(size >= 1)
        sums = {"theta": people * theta, "observed": counts, "expected": people * expectation.prob[:, own]}
        means = {name: (values @ member)[shown] / size[shown] for name, values in sums.items()}
        labels = {"class": number, "item": points.names[points.item[cell]], "category": points.category[cell]}
        table = pd.DataFrame(labels | {"theta": means.pop("theta"), "people": size[shown]} | means)
        tables.append(table.iloc[np.lexsort((table["theta"], cell))])
    return pd.concat(tables).sort_values("class", kind="stable", ignore_index=True)
