"""Shared and fixed parameters restrict what they name, and nothing else."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import mixirt as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
PLACES = np.linspace(-1.2, 1.2, 8)
BINARY = {"difficulty": PLACES, "discrimination": np.resize([1.2, 1.7], 8)}


@cache
def two_groups():
    """No item differs, and the second group has an SD of 1.6."""
    people, truth = pd.DataFrame({"g": np.arange(3000) % 2}), BINARY | {"mean": [0, 0.5], "sd": [1, 1.6]}
    return mx.simulate(mx.Model("2pl", groups="g"), truth, covariates=people, seed=1)


def test_shared_locations_leave_the_groups_sds_free():
    scalar, located = (
        mx.fit(mx.Model("2pl", groups="g", shared=s), two_groups()) for s in (None, "difficulty")
    )
    assert located.classes["sd"].iloc[1] == pytest.approx(1.6, abs=0.2)
    assert mx.lrt(scalar, located).df == 8
    anchors = {"item1.difficulty": -1, "item8.difficulty": 1}  # these only set the scale
    anchored = mx.fit(located.model.replace(fixed=anchors), two_groups())
    assert (anchored.n_params, anchored.loglik) == (located.n_params, pytest.approx(located.loglik, abs=0.01))


@pytest.mark.parametrize(
    ("fixed", "column", "value"),
    [({"reference.mean": 1, "reference.sd": 2}, "mean", 1), ({"item1.difficulty": 0.5}, "sd", 1)],
)
def test_values_that_only_set_the_scale_describe_the_population_under_a_covariate(fixed, column, value):
    people = pd.DataFrame({"x": np.random.default_rng(0).normal(3, 1, 2000)})
    model = mx.Model("2pl", trait_on="x")
    data = mx.simulate(model, BINARY | {"trait_on": {"x": 1.2}, "mean": -3.6}, covariates=people, seed=1)
    fit = mx.fit(model.replace(fixed=fixed), data)
    assert fit.classes[column].item() == pytest.approx(value)
    assert fit.classes["sd"].item() == pytest.approx(fixed.get("reference.sd", 1))
    if "item1.difficulty" in fixed:
        assert fit.items.query("parameter == 'difficulty'")["estimate"].iloc[0] == pytest.approx(0.5)


@pytest.mark.parametrize("family", ["rsm", "grsm"])
def test_fixed_rating_scale_items_give_the_others_their_steps(family):
    data = mx.simulate(
        "graded", {"thresholds": [[b, b + 1 + b / 2] for b in PLACES], "discrimination": 1.5}, 800
    )
    free = mx.fit(family, data)
    own = free.items.query("item in ['item1', 'item2'] and parameter.str.startswith('threshold')")
    fixed = {f"{row.item}.{row.parameter}": row.estimate for row in own.itertuples()}
    assert mx.fit(mx.Model(family, fixed=fixed), data).loglik == pytest.approx(free.loglik, abs=0.01)
    with pytest.raises(mx.ModelError, match="those fixed for item1 and item2 differ"):
        mx.fit(mx.Model(family, fixed=fixed | {"item1.threshold_2": fixed["item1.threshold_2"] + 0.3}), data)


def test_nesting_is_seen_when_two_locations_set_the_scale():
    data = mx.simulate("2pl", BINARY, 1000, seed=1)
    anchored = mx.Model("2pl", fixed={"item1.difficulty": -3, "item8.difficulty": 3})
    tests = [mx.lrt(mx.fit("rasch", data), mx.fit(model, data)) for model in ("2pl", anchored)]
    assert tests[1].statistic == pytest.approx(tests[0].statistic, abs=0.01)


def test_guessing_held_at_0_is_tested_as_the_2pl_is():
    data, model = mx.simulate("2pl", BINARY, 600, seed=3), mx.Model("3pl", priors="none")
    larger, held = mx.fit(model, data), mx.fit(model.replace(fixed={"guessing": 0}), data)
    with pytest.raises(mx.ModelError, match="on a boundary"):
        mx.lrt(held, larger, bootstrap=False)
    tests = [mx.lrt(null, larger, bootstrap=19, workers=1) for null in (mx.fit("2pl", data), held)]
    np.testing.assert_allclose(tests[1].simulated, tests[0].simulated, atol=0.05)


def test_two_values_for_the_reference_class_are_refused():
    with pytest.raises(mx.ModelError, match="different values"):
        mx.fit(mx.Model("2pl", fixed={"mean": 0, "reference.mean": 1}), two_groups())
