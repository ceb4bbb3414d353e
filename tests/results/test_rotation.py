"""Exploratory factors."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from structures import data_for, fit_for

import mixirt as mx


def slopes(fit):
    return fit.items.query("parameter == 'discrimination'").pivot_table("estimate", "item", "factor")


def test_no_other_rotation_is_simpler_by_the_quartimin_criterion():
    fit = fit_for("exploratory")
    r = fit.correlations["estimate"].item()
    unrotated = slopes(fit).to_numpy() @ np.linalg.cholesky([[1, r], [r, 1]])
    unrotated /= np.sqrt(1.702**2 + (unrotated**2).sum(axis=1, keepdims=True))

    def quartimin(angles):
        return ((unrotated @ np.linalg.inv([np.cos(angles), np.sin(angles)]).T) ** 2).prod(axis=1).sum()

    best = min(minimize(quartimin, [at, at + 1.3]).fun for at in np.arange(0, 3, 0.5))
    assert quartimin([0, np.arccos(r)]) == pytest.approx(best, abs=1e-8)


def test_the_order_of_the_items_changes_nothing():
    fit, data = fit_for("exploratory"), data_for("exploratory")
    other = mx.fit(fit.model, data.frame[data.items[::-1]])
    ours, theirs = (
        f.items.sort_values(["item", "parameter", "factor"], ignore_index=True) for f in (fit, other)
    )
    pd.testing.assert_frame_equal(ours, theirs, atol=3e-3)


@pytest.mark.slow
def test_standard_errors_match_the_spread_of_rotated_loadings():
    model = mx.Model("2pl", factors=2)
    first, second = [1.8, 1.5, 2.0, 1.6, 1.7, 0, 0.3, 0], [0, 0.3, 0, 0, 0, 1.5, 1.3, 1.6]
    truth = {"discrimination": {"F1": first, "F2": second}, "intercepts": [[0.3], [-0.3]] * 4}
    tables = []
    for seed in range(150):
        fit = mx.fit(model, mx.simulate(model, truth | {"correlations": 0.4}, 3000, seed), workers=1)
        tables.append(pd.concat([fit.items, fit.correlations], ignore_index=True)[["estimate", "se"]])
    by_row = pd.concat(tables).groupby(level=0)
    ratio = by_row["se"].mean() / by_row["estimate"].std()
    print(ratio.describe())
    assert ratio.between(0.8, 1.25).all()  # the SD of 150 estimates is itself uncertain by 6%
    assert ratio.mean() == pytest.approx(1, abs=0.05)
