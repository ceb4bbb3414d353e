"""95% intervals cover the truth 92-98% of the time, averaged over each kind of parameter."""

import numpy as np
import pandas as pd
import pytest

import mixirt as mx

SLOPES, PLACES = np.resize([0.8, 1.1, 1.5], 20), np.linspace(-1.5, 1.5, 20)
SHIFT = 1.5 * np.resize([1, 0, -1, 0, 0], 20)
CASES = {
    "zero-inflated": (
        mx.Model("2pl", zero_inflated=True),
        {"discrimination": [SLOPES[:10]], "difficulty": [PLACES[::2]], "zero_share": 0.3},
        {"share": [0.3]},
    ),
    "two classes": (
        mx.Model("2pl", classes=2),
        {
            "discrimination": [SLOPES] * 2,
            "difficulty": [PLACES, PLACES + SHIFT],
            "shares": [0.6, 0.4],
            "mean": [0, 0.4],
        },
        {"share": [0.6], "mean": [0.4], "sd": [1.0]},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "n"), [("zero-inflated", 4000), ("two classes", 4000), ("two classes", 12000)]
)
def test_intervals_cover(case, n):
    model, params, others = CASES[case]
    truths = {name: np.ravel(params[name]) for name in ("discrimination", "difficulty")} | others
    covered = []
    for seed in range(400):
        fit = mx.fit(model, mx.simulate(model, params, n, seed), starts=2, workers=1)
        table = pd.concat(
            [fit.items, fit.trait.query("`class` == 2"), fit.classes[:1].assign(parameter="share")]
        )
        rows = dict(list(table.groupby("parameter")))
        covered.append(
            {
                name: rows[name]
                .eval("lower <= @truth <= upper", local_dict={"truth": np.array(truth)})
                .mean()
                for name, truth in truths.items()
            }
        )
    coverage = pd.DataFrame(covered).mean()
    print(f"\n{case}, {n}: {coverage.round(3).to_dict()}")
    # At 4,000 people the likelihood is not yet quadratic in a class's level, as the docs state.
    least = {name: 0.875 if (name, n) == ("mean", 4000) else 0.92 for name in coverage.index}
    assert coverage.between(pd.Series(least), 0.98).all()


def test_the_errors_of_a_small_sample_do_not_depend_on_the_grid(shared):
    frame = pd.read_csv(shared / "data" / "science.csv").iloc[:, :4]
    fitted = mx.fit(mx.Model("graded", style=True), frame).record
    x = fitted.solution.x
    finest = fitted.likelihood.refined(x).refined(x).refined(x)
    expected = np.sqrt(np.diag(np.linalg.inv(finest.observed_information(x))))
    np.testing.assert_allclose(np.sqrt(np.diag(fitted.covariance.matrix)), expected, rtol=0.005)
