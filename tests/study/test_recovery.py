"""Each kind of model, generated from a spec and set beside the values that the spec gives."""

import numpy as np
import pytest

import mixirt as mx

HALVES = {"a": "item1:item4", "b": "item5:item8"}
BINARY = {"difficulty": "even:-1,1", "discrimination": 1.6}
ORDINAL = {"thresholds": [[b - 0.6, b + 0.6] for b in np.linspace(-0.7, 0.7, 8)]}
TWO_FACTORS = BINARY | {"correlations": 0.4, "sd": {"a": 1.5, "b": 0.8}, "mean": {"a": 0.5}}

CASES = {  # the model, its parameters, and some true values by class, item and parameter
    "rsm": ({"family": "rsm"}, ORDINAL | {"sd": 1.4, "mean": 0.5}, {(1, "item1", "location"): -0.7}),
    "nominal": (
        {"family": "nominal"},
        {"intercepts": [[0.5, -0.5]] * 8, "category_slopes": [[0.6, 1.2]] * 8, "sd": 1.5, "mean": 0.4},
        {(1, "item2", "discrimination_2"): 1.2, (1, "item2", "intercept_1"): 0.5},
    ),
    "no trait": (
        {"trait": "none", "classes": 2},
        {"probabilities": [[[0.8, 0.2]] * 8, [[0.3, 0.7]] * 8], "shares": [0.3, 0.7]},
        {(1, "", "share"): 0.3, (2, "item1", "probability_1"): 0.7},
    ),
    "careless": (
        {"family": "graded", "careless": True},
        ORDINAL | {"discrimination": 3, "careless_share": 0.15},
        {(2, "", "careless_share"): 0.15},
    ),
    "zero states": (
        {"family": "2pl", "factors": HALVES, "zero_inflated": "each"},
        TWO_FACTORS | {"difficulty": "even:-1,0", "zero_share": {"a": 0.3, "b": 0.2}, "zero_odds_ratio": 4},
        {
            (1, "a, b", "correlation"): 0.4,
            (0, "a", "factor_zero_share"): 0.3,
            (0, "a, b", "zero_odds_ratio"): 4,
        },
    ),
    "specific": (
        {"family": "2pl", "specific": {"s": "item1:item4"}},
        BINARY | {"discrimination": {"trait": "even:1,2", "s": -1.2}, "sd": 1.3},
        {(1, "item1", "specific_discrimination (s)"): -1.2, (1, "item8", "discrimination"): 2},
    ),
    "style": (
        {"family": "graded", "style": True},
        ORDINAL | {"discrimination": 1.5, "style_sd": 0.5},
        {(1, "style", "sd"): 0.5},
    ),
    "groups and classes": (
        {"family": "rasch", "classes": 2, "groups": "sex"},
        {"difficulty": ["even:-2.5,2.5", "even:2.5,-2.5"], "shares": [[0.3, 0.7], [0.5, 0.5]]},
        {(1, "0", "group_share"): 0.3, (2, "sex[1]", "class_on"): -np.log(7 / 3)},
    ),
}


def recovered(folder, model, params, fitted=None, link="none"):
    data = {"model": model, "params": params, "n": 4000, "items": 8}
    data["covariates"] = {"sex": "levels:0.5,0.5"} if "groups" in model else {}
    spec = {"data": data, "link": link, "fits": {"fit": {"model": fitted or model, "options": {"starts": 2}}}}
    results = mx.study.run(spec, folder, replications=1, workers=1, plots=False)
    assert results.failures["error"].tolist() == []
    assert len(results.summary)
    return results.estimates.set_index(["class", "item", "parameter"])


def assert_near_the_truth(rows):
    """Within about four standard errors; and what the model fixes, exactly."""
    error, width = (rows["estimate"] - rows["truth"]).abs(), rows["upper"] - rows["lower"]
    assert rows[~(error <= width + 1e-6)].empty


@pytest.mark.parametrize("case", CASES)
def test_the_truth_is_the_spec_s_and_the_estimates_are_near_it(case, tmp_path):
    model, params, expected = CASES[case]
    rows = recovered(tmp_path, model, params)
    assert rows.index.is_unique
    assert rows["truth"][list(expected)].tolist() == pytest.approx(list(expected.values()), abs=1e-6)
    assert_near_the_truth(rows)


@pytest.mark.parametrize("factors", [2, {"x": HALVES["b"], "y": HALVES["a"]}])
def test_factors_with_other_names_are_matched_by_their_slopes(factors, tmp_path):
    rows = recovered(tmp_path, {"family": "2pl", "factors": HALVES}, TWO_FACTORS, {"factors": factors})
    assert {(1, "item1", "discrimination (a)"), (1, "item8", "discrimination (b)")} <= set(rows.index)
    assert rows["truth"][1, "a, b", "correlation"] == pytest.approx(0.4)
    assert_near_the_truth(rows)


def test_mean_mean_linking_is_by_factor(tmp_path):
    rows = recovered(tmp_path, {"family": "2pl", "factors": HALVES}, TWO_FACTORS, link="mean-mean")
    means = rows.groupby("parameter")["estimate"].mean()
    assert means[["discrimination (a)", "discrimination (b)", "difficulty"]].tolist() == pytest.approx(
        [1.6, 1.6, 0]
    )


def test_too_few_factors_leave_only_the_shares(tmp_path):
    model = {"family": "2pl", "factors": HALVES}
    rows = recovered(tmp_path, model, TWO_FACTORS, {"zero_inflated": True})
    assert rows["truth"].to_dict() == {(0, "", "zero_share"): 0}
