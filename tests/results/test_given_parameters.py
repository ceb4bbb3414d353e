"""Given parameters mean what a fit reports, and those that a model rules out are refused."""

import numpy as np
import pytest
from scipy.special import softmax

import mixirt as mx
from mixirt.results.given_parameters import given_params

SPEEDED, LONG = mx.Model("rasch", speeded=True), {"difficulty": np.zeros(20), "speeded_share": 0.3}
UNEVEN = {"thresholds": [[-1, 0, 1], [-2, 1, 1.5]]}
FOUR, SLOPED = {"difficulty": [0, 0, 0, 0]}, {"difficulty": [0, 0, 0, 0], "discrimination": 1.5}
PAIRS, PAIRED = mx.Model("2pl", factors={"a": "item1:item2", "b": "item3:item4"}), FOUR | {"correlations": 0}
MIXED = mx.Model({"*": "3pl", "item1": "rasch"})


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("rsm", UNEVEN, "same gaps"),
        ("grsm", UNEVEN | {"discrimination": [1, 2]}, "same gaps"),
        ("4pl", {"difficulty": [0], "discrimination": 1, "guessing": 0.6, "upper_asymptote": 0.3}, "below"),
        (SPEEDED, LONG | {"onset_mean": 3}, "from 6 to 18"),
        (SPEEDED, LONG | {"onset_mean": 8, "onset_sd": 5}, "from 6 to 18"),
        (SPEEDED, LONG | {"onset_sd": 2}, "'onset_sd' needs 'onset_mean'"),
        (PAIRS, PAIRED | {"discrimination": {"a": [1, 1, 2, 0], "b": 1}}, "'item3' a slope on 'a'"),
        (PAIRS, PAIRED | {"discrimination": {"a": 1, "b": 1, "c": 1}}, "'c', which is no factor"),
        (mx.Model("rasch", trait_on=["x"]), FOUR | {"trait_on": {"x": 1, "z": 1}}, "trait_on lacks 'z'"),
        (mx.Model("2pl", fixed={"item2.difficulty": 1}), SLOPED, "'item2' has no free 'difficulty'"),
        (mx.Model("2pl", fixed={"discrimination": 2}), FOUR | {"discrimination": 1}, "held at 2"),
        (MIXED, FOUR | {"discrimination": [2, 2, 2, 2], "guessing": 0.2}, "no free 'discrimination'"),
        (MIXED, SLOPED | {"guessing": [0.2] * 4}, "'item1' has no free 'guessing'"),
        (mx.Model("2pl", fixed={"sd": 2}), SLOPED | {"sd": 1}, "no free 'sd'"),
        (mx.Model("2pl", fixed={"reference.mean": 1}), SLOPED | {"mean": 0}, "no free 'mean'"),
        (SPEEDED.replace(fixed={"chance": 0.25}), LONG | {"chance": 0.5}, "no free 'chance'"),
        (
            mx.Model("2pl", zero_inflated=True),
            SLOPED | {"zero_share": 0.2, "zero_odds_ratio": 3},
            "several factors",
        ),
        (mx.Model("pcm", careless=True), UNEVEN | {"careless_share": 0.1, "chance": 0.3}, "binary items"),
    ],
)
def test_values_that_the_model_rules_out_are_refused(model, given, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.simulate(model, given, 10)


@pytest.mark.parametrize(("mean", "sd"), [(12, 0), (7, 0), (8, 1.5), (12, 5), (16, 2)])
def test_the_onset_of_guessing_has_the_given_mean_and_sd(mean, sd):
    parameterisation, params = given_params(SPEEDED, LONG | {"onset_mean": mean, "onset_sd": sd})
    params = parameterisation.unpack(parameterisation.pack(params))
    share, position = softmax(params["onset_logit"][:, 0]), parameterisation.specials[0].onsets + 1
    assert np.average(position, weights=share) == pytest.approx(mean, abs=1e-3)
    assert np.average((position - mean) ** 2, weights=share) ** 0.5 == pytest.approx(sd, abs=1e-3)


def test_a_calibration_keeps_the_given_onset():
    table = {"item": [f"q{k}" for k in range(20)], "a": [1.2] * 20, "b": [0] * 20}
    fit = mx.calibrated(table, population={"speeded_share": 0.3, "onset_mean": 8, "onset_sd": 2})
    found = fit.guessing.set_index("parameter")["estimate"]
    assert found[["onset_mean", "onset_sd"]].tolist() == pytest.approx([8, 2], abs=1e-3)


def test_one_number_is_for_the_items_that_leave_it_free():
    assert given_params(MIXED, SLOPED | {"guessing": 0.2})[1].slope.ravel().tolist() == [1, 1.5, 1.5, 1.5]


def test_fixed_values_need_not_be_given():
    model = mx.Model("rasch", careless=True, fixed={"mean": 0.5, "sd": 2, "chance": 0.25})
    _, params = given_params(model, FOUR | {"careless_share": 0.1})
    assert (params.mean.item(), params.sd.item(), params["careless_answers"][1]) == (0.5, 2, 0.25)


def test_a_fit_s_own_table_agrees_with_its_fixed_values():
    model = mx.Model("3pl", fixed={"guessing": 0.2, "item1.difficulty": 1 / 3, "item2.discrimination": 1.2})
    data = mx.simulate(model, {"difficulty": [1 / 3, 0, -1, 1, 0], "discrimination": 1.5}, 500, seed=1)
    assert mx.simulate(model, mx.fit(model, data, starts=1).items.round(3), 10).n == 10


def test_the_default_prior_seldom_puts_all_onsets_at_one_end():
    parameterisation, _ = given_params(SPEEDED, LONG)
    sd, rng = SPEEDED.replace(priors="weak").resolved_priors["onset"].arguments[1], np.random.default_rng(0)
    draws = rng.normal(0, sd, (300, len(parameterisation)))
    odds = np.exp([parameterisation.unpack(x)["onset_logit"][:, 0] for x in draws])
    assert (odds[:, [0, -1]].max(axis=1) > 0.9 * odds.sum(axis=1)).mean() < 0.1


def test_the_table_of_a_latent_class_model_points_to_the_saved_model():
    fit = mx.fit(mx.Model(trait="none", classes=2), mx.example("classes"), starts=1)
    with pytest.raises(mx.ModelError, match=r"no trait\. Use the saved model"):
        mx.calibrated(fit.items)
