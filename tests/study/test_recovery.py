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


def studied(folder, model, params, fitted=None, link="none", **more):
    data = {"model": model, "params": params, "n": 4000, "items": 8}
    data |= {"covariates": {"sex": "levels:0.5,0.5"} if "groups" in model else {}} | more
    spec = {"data": data, "link": link, "fits": {"fit": {"model": fitted or model, "options": {"starts": 2}}}}
    results = mx.study.run(spec, folder, replications=1, workers=1, plots=False)
    assert results.failures["error"].tolist() == []
    assert len(results.summary)
    return results


def recovered(*arguments, **keywords):
    return studied(*arguments, **keywords).estimates.set_index(["class", "item", "parameter"])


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


X = {"x": "normal", "sex": "levels:0.5,0.5"}
FALLING = {"intercepts": [[0.5, -0.5]] * 8, "category_slopes": [[-0.8, -1.6]] * 8}
BACKWARDS = {"difficulty": "even:-1,1.5", "discrimination": -1.5}
MIRRORED = {  # the model and its parameters
    "covariates": ({"family": "2pl", "trait_on": ["x"]}, BACKWARDS | {"mean": 0.4, "trait_on": {"x": 0.5}}),
    "groups": ({"family": "2pl", "groups": "sex"}, BACKWARDS | {"mean": [0.3, 1], "sd": [1, 1.3]}),
    "classes": (
        {"family": "2pl", "classes": 2, "shared": ["discrimination"]},
        {"difficulty": ["even:-1,1", "even:2,-2"], "discrimination": -1.5, "shares": [0.35, 0.65]},
    ),
    "balanced": ({"family": "2pl"}, BACKWARDS | {"discrimination": [1.5, -1.5] * 4}),
    "balanced the other way": ({"family": "2pl"}, BACKWARDS | {"discrimination": [-1.5, 1.5] * 4}),
    "nominal": ({"family": "nominal"}, FALLING | {"mean": 0.7, "sd": 1.2}),
    "nominal factors": (
        {"family": "nominal", "factors": HALVES},
        FALLING
        | {"category_slopes": [[1, 2]] * 4 + [[-1, -2]] * 4, "correlations": -0.4, "mean": {"b": 0.6}},
    ),
    "one of two factors": (
        {"family": "2pl", "factors": HALVES},
        TWO_FACTORS | {"discrimination": {"a": -1.6, "b": 1.6}, "correlations": -0.4},
    ),
    "specific": (
        {"family": "2pl", "specific": {"s": "item1:item4"}},
        BINARY | {"discrimination": {"trait": 1.5, "s": [1.5, -1.5, 1.5, -1.5]}},
    ),
    "specific the other way": (
        {"family": "2pl", "specific": {"s": "item1:item4"}},
        BINARY | {"discrimination": {"trait": 1.5, "s": [-1.5, 1.5, -1.5, 1.5]}},
    ),
    "a fixed mean": ({"family": "2pl", "fixed": {"mean": 0.5}}, BACKWARDS),
    "a fixed difficulty": ({"family": "2pl", "fixed": {"item1.difficulty": -1}}, BACKWARDS),
}


@pytest.mark.parametrize("case", MIRRORED)
def test_a_mirror_image_is_no_error(case, tmp_path):
    results = studied(tmp_path, *MIRRORED[case], covariates=X)
    assert_near_the_truth(results.estimates)
    assert results.replications["score_correlation"][0] > 0.7


@pytest.mark.parametrize("case", ["balanced", "nominal", "nominal factors"])
def test_mean_mean_linking_takes_slopes_of_either_sign_and_items_without_locations(case, tmp_path):
    rows = recovered(tmp_path, *MIRRORED[case], link="mean-mean")
    assert_near_the_truth(rows.query("item.str.startswith('item')"))


def test_a_mirrored_exploratory_factor_is_matched(tmp_path):
    assert_near_the_truth(recovered(tmp_path, *MIRRORED["one of two factors"], {"factors": 2}))


@pytest.mark.parametrize("fitted", ["rasch", {"fixed": {"item1.discrimination": 1}}])
def test_fixed_slopes_that_only_choose_the_unit_are_no_error(fitted, tmp_path):
    rows = recovered(tmp_path, {"family": "2pl"}, BINARY | {"mean": 0.3}, fitted)
    assert rows["estimate"][1, "item1", "discrimination"] == pytest.approx(1.6)
    assert_near_the_truth(rows)


def test_a_rasch_slope_against_unequal_ones_is_biased_over_all_items(tmp_path):
    results = studied(tmp_path, {"family": "2pl"}, BINARY | {"discrimination": [1, 2] * 4}, "rasch")
    assert results.summary.set_index(["measure", "of"])["value"]["bias", "discrimination"] == 0.5


def test_the_true_onset_of_guessing_is_the_spec_s(tmp_path):
    params = {"difficulty": "even:-1,-2", "speeded_share": 0.3, "chance": 0.2, "onset_mean": 8, "onset_sd": 2}
    rows = recovered(tmp_path, {"family": "rasch", "speeded": True}, params, items=20, n=1000)
    assert [rows["truth"][2, "", name] for name in ("onset_mean", "onset_sd")] == pytest.approx(
        [8, 2], abs=1e-3
    )
    assert_near_the_truth(rows)


def test_an_interaction_is_the_product_of_its_covariates(tmp_path):
    effects = {"x": 0.3, "sex": 0.5, "x:sex": 0.4}
    model = {"family": "2pl", "trait_on": list(effects)}
    rows = recovered(tmp_path / "both", model, BINARY | {"trait_on": effects}, covariates=X)
    assert rows["truth"][1, "x:sex", "trait_on"] == pytest.approx(0.4)
    assert_near_the_truth(rows)
    assert_near_the_truth(recovered(tmp_path / "fit", {"family": "2pl"}, BINARY, model, covariates=X))
    with pytest.raises(mx.ModelError, match="Remove 'x:sex' from covariates"):
        studied(tmp_path / "drawn", {"family": "2pl"}, BINARY, model, covariates=X | {"x:sex": "normal"})


@pytest.mark.parametrize(
    ("family", "first", "left"),
    [
        ("nominal", [30, 30, 30], []),
        ("nominal", [0, -30, 0], ["discrimination_1", "discrimination_3", "intercept_1", "intercept_3"]),
        ("gpcm", [0, -30, 30], []),
        ("gpcm", [30, 0, 0], ["discrimination", "threshold_2", "threshold_3"]),
        ("graded", [1, 1e-9, 0], ["discrimination", "threshold_1", "threshold_3"]),
    ],
)
def test_an_unused_category_leaves_only_the_parameters_that_keep_their_meaning(family, first, left, tmp_path):
    slopes = {"category_slopes": [[0.5, 1, 1.5]] * 8} if family == "nominal" else {"discrimination": 1.2}
    rows = recovered(tmp_path, {"family": family}, slopes | {"intercepts": [first] + [[1, 0, -1]] * 7})
    assert rows.query("item == 'item1'").reset_index()["parameter"].tolist() == left
    assert_near_the_truth(rows)


def test_every_effect_on_the_classes_is_against_the_spec_s_first(tmp_path):
    low, high = [[0.9, 0.1]] * 4, [[0.1, 0.9]] * 4
    params = {"probabilities": [low + low, high + high, low + high], "shares": [0.2, 0.3, 0.5]}
    model = {"trait": "none", "classes": 3, "class_on": ["x"]}
    rows = recovered(tmp_path, model, params | {"class_on": {"x": [0.6, -0.3]}}, covariates=X)
    rows = rows.query("parameter == 'class_on'").sort_index()
    assert rows["truth"].tolist() == pytest.approx([0.6, -0.3])
    assert rows["estimate"].tolist() == pytest.approx([0.6, -0.3], abs=0.2)
    assert rows["lower"].isna().tolist() == [True, False]


def test_a_group_that_was_not_drawn_is_named(tmp_path):
    data = {"model": {"family": "2pl", "groups": "g"}, "n": 50, "items": 8}
    data |= {"params": BINARY | {"mean": [0, 1, 2]}, "covariates": {"g": "levels:0.5,1e-9,0.5"}}
    with pytest.raises(mx.MixirtError, match="Nobody was drawn in group '1' of 'g'"):
        mx.study.replay({"data": data})


def test_categories_must_agree_with_written_thresholds():
    data = {"model": "graded", "n": 50, "categories": 5, "params": ORDINAL | {"discrimination": 1}}
    with pytest.raises(mx.ModelError, match="categories is 5, but the parameters give 3"):
        mx.study.replay({"data": data})


def test_with_covariates_the_true_share_is_the_population_s_and_not_the_sample_s(tmp_path):
    model = {"family": "2pl", "zero_inflated": True, "zero_on": ["g"]}
    params = BINARY | {
        "zero_share": 0.1,
        "zero_on": {"g": np.log(81)},
    }  # 10% in one half and 90% in the other
    data = {"model": model, "n": 300, "items": 8, "params": params, "covariates": {"g": "levels:0.5,0.5"}}
    results = mx.study.run(
        {"data": data, "fits": {"true": {"model": model}}}, tmp_path, replications=10, workers=1, plots=False
    )
    truth = results.estimates.query("parameter == 'zero_share'")["truth"]
    np.testing.assert_allclose(truth, 0.5, atol=0.015)  # the samples' own shares have an SD of 0.023


@pytest.mark.parametrize(
    "options", [{"shared": ["mean"]}, {"shared": ["sd"]}, {"fixed": {"mean": 1, "sd": 2}}]
)
def test_means_and_sds_that_restrict_nothing_are_undone_like_any_convention(options, tmp_path):
    places = np.linspace(-1.5, 1.5, 10)
    params = {"difficulty": [places.tolist(), places[::-1].tolist()], "discrimination": 1.7}
    params |= {"shares": [0.65, 0.35], "mean": [0, 0.7], "sd": [1, 1.4]}
    spec = {
        "name": "conventions",
        "data": {"model": {"family": "2pl", "classes": 2}, "n": 20_000, "params": params},
        "fits": {"fit": {"model": {"classes": 2, **options}, "options": {"starts": 2}}},
    }
    summary = mx.study.run(spec, tmp_path / "study", replications=2, workers=1, plots=False).summary
    errors = summary.query("measure == 'rmse' and of in ('difficulty', 'discrimination')")["value"]
    assert len(errors) == 2 and (errors < 0.13).all()
