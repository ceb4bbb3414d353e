import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from scipy.stats import norm
from survey_cases import ZERO, base, fit, people, plain, read

import mixirt as mx


def textbook_second_step():
    assigned, weight = base().score()[["p_zero", "p_class_1"]].to_numpy(), people()["weight"].to_numpy()
    joint = (assigned.T * weight) @ assigned
    return assigned, joint / joint.sum(axis=1, keepdims=True), weight / weight.sum()


def maximum(objective, start):
    return minimize(lambda beta: -objective(beta), start, method="BFGS", tol=1e-9).x


def within_errors(table, truth):
    return (np.abs(table["estimate"].to_numpy() - truth) < 3 * table["se"]).all()


def test_bch_is_the_textbooks():
    assigned, errors, weight = textbook_second_step()
    corrected, income = assigned @ np.linalg.inv(errors) * weight[:, None], people()["income"].to_numpy()
    result = base().three_step("income", ["cost", "region"], method="bch")
    values = pd.get_dummies(people()[["cost", "region"]]).to_numpy(float)
    means = corrected.T @ values / corrected.sum(axis=0)[:, None]
    np.testing.assert_allclose(result.assignment, errors, atol=1e-4)
    np.testing.assert_allclose(result.means["estimate"], [*means[:, 0], *means[:, 1:].ravel()], atol=1e-3)
    odds = maximum(
        lambda b: (corrected * np.log(expit(np.outer(b[0] + b[1] * income, [1, -1])))).sum(), [0, 0]
    )
    np.testing.assert_allclose(result.effects["estimate"], odds, atol=1e-3)
    assert result.tests["df"].tolist() == [1, 1, 2]


def test_ml_is_the_textbooks():
    assigned, errors, weight = textbook_second_step()
    income, cost, treated = people()[["income", "cost", "treated"]].to_numpy().T[..., None]

    def estimated(joint, start):
        return maximum(lambda b: weight @ (assigned * np.log(joint(b) @ errors)).sum(axis=1), start)

    odds = estimated(lambda b: expit((b[0] + b[1] * income) * [1, -1]), [0, 0])
    costs = estimated(lambda b: softmax([b[4], 0]) * norm.pdf(cost, b[:2], np.exp(b[2:4])), [9, 10, 0, 0, 0])
    rates = estimated(lambda b: softmax([b[2], 0]) * expit(b[:2] * (2 * treated - 1)), [0, 0, 0])
    result = base().three_step("income", ["cost", "treated"], method="ml")
    np.testing.assert_allclose(result.effects["estimate"], odds, atol=1e-3)
    np.testing.assert_allclose(result.means["estimate"], [*costs[:2], *expit(rates[:2])], atol=1e-3)
    np.testing.assert_allclose(result.odds_ratios["odds_ratio"], np.exp(odds[1]), rtol=1e-3)


@pytest.mark.parametrize("model", [ZERO, ZERO.replace(zero_on="female")], ids=["plain", "with a covariate"])
def test_recovers_the_truth_where_modal_assignment_does_not(model):
    frame = people(12_000)
    found = fit(model, plain(frame))
    before = found.classes
    for method in ("ml", "bch"):
        result = found.three_step(["income", "female"], ["cost", "treated"], method=method)
        assert within_errors(result.effects, [-1.3, 0.5, -0.7])
        assert within_errors(result.means, [8, 10, 0.2, 0.5])
        assert not result.problems
    modal = frame["cost"][found.score()["class"] == 0].mean()
    assert modal - 8 > 5 * result.means["se"][0]
    pd.testing.assert_frame_equal(found.classes, before)


def test_several_classes_are_laid_out_as_in_one_step():
    covariates = pd.DataFrame({"x": np.random.default_rng(2).standard_normal(6000)})
    model = mx.Model("rasch", classes=2, zero_inflated=True, ceiling_inflated=True)
    places = np.linspace(-1, 1, 10)
    params = {"difficulty": [places, places + np.resize([2, -2], 10)], "shares": [0.35, 0.65]}
    params |= {"zero_share": 0.2, "ceiling_share": 0.1, "class_on": {"x": -0.8}, "zero_on": {"x": 0.5}}
    data = mx.simulate(model.replace(class_on="x", zero_on="x"), params, covariates=covariates)
    result = fit(model, data, starts=3).three_step("x")
    slopes = result.effects.query("term == 'x'")
    assert slopes[["on", "class"]].to_numpy().tolist() == [["class", 2], ["zero", 0], ["ceiling", 3]]
    assert within_errors(slopes, [0.8, 0.5, 0])
    assert result.tests["df"][0] == 3
    assert "Odds ratios" in str(result)


def test_an_outcome_that_goes_with_the_trait():
    frame = people(12_000)
    frame = frame.assign(cost=frame["cost"] + frame["theta"].fillna(0))
    found = fit(ZERO, plain(frame))
    with pytest.warns(mx.FitWarning, match="'cost' also goes with the trait"):
        assert not within_errors(found.three_step(outcomes="cost", method="bch").means, [8, 10])
    allowed = found.three_step(outcomes="cost")
    assert within_errors(allowed.means, [8, 10])
    assert not allowed.problems


def test_a_predictor_that_goes_with_the_trait():
    found = fit(ZERO, plain(people(12_000, slope=-1.0)))
    effects = found.three_step(["income", "female"]).effects
    assert within_errors(effects, [-1.3, 0.5, -0.7])
    assert effects["se"].max() < 0.15
    assert not within_errors(found.three_step(["income", "female"], method="ml").effects, [-1.3, 0.5, -0.7])


def test_agrees_with_one_step_on_income_and_depression(shared):
    path, columns = shared / "data" / "nhanes2011_2018_phq9.csv", ["female", "age", "income_poverty_ratio"]
    data = mx.read(path, items="interest:self_harm", weight="weight", strata="stratum", psu="psu")
    found = fit(mx.Model("graded", zero_inflated=True, trait="mixture:2"), data)
    one_step = fit(found.model.replace(trait_on=columns, zero_on=columns), data, start=found, starts=1)
    expected, got = one_step.effects.query("on == 'zero'")[1:], found.three_step(columns).effects[1:]
    assert (np.abs(got["estimate"].to_numpy() - expected["estimate"].to_numpy()) < got["se"]).all()


def test_a_zero_class_that_is_nobodys_likeliest(shared):
    path = shared / "data" / "nhanes2011_2018_phq9.csv"
    data = mx.read(path, items="interest:self_harm", weight="weight", strata="stratum", psu="psu")
    found = fit(mx.Model("graded", zero_inflated=True), data)
    assert (found.score()["class"] != 0).all()
    result = found.three_step("age", "income_poverty_ratio")
    assert pd.concat([result.effects, result.means])["se"].between(0, 1, "neither").all()


def test_scales_and_missing_values():
    frame = people().assign(
        dollars=people()["income"] * 40_000 + 5, gappy=people()["cost"].mask(people().index < 30)
    )
    found = fit(data=read(frame))
    usual, scaled = (found.three_step(name, name) for name in ("income", "dollars"))
    np.testing.assert_allclose(scaled.effects["se"][1] * 40_000, usual.effects["se"][1], rtol=1e-4)
    np.testing.assert_allclose(scaled.means["estimate"], usual.means["estimate"] * 40_000 + 5, rtol=1e-6)
    with pytest.warns(mx.DataNotice, match="Left out 30 people without a value for gappy"):
        result = found.three_step(outcomes=["gappy", "cost"])
    assert result.tests["n"].tolist() == [len(frame) - 30, len(frame)]
    assert result.odds_ratios.empty


@pytest.mark.parametrize("method", ["ml", "bch"])
def test_a_separating_predictor_gets_no_error(method):
    frame = people().assign(flag=(people().filter(like="q").sum(axis=1) > 4).astype(int))
    with pytest.warns(mx.FitWarning, match="no sound estimate for 'flag'"):
        result = fit(data=read(frame)).three_step("flag", method=method)
    assert np.isnan(result.effects["se"][1])
    assert "Problems" in str(result)


@pytest.mark.slow
def test_a_predictor_that_nearly_separates_is_named(shared):
    path = shared / "data" / "nhanes2007_phq9_sleepiness.csv"
    data = mx.read(path, items="interest:sleepy_phone", weight="weight", strata="stratum", psu="psu")
    factors = {"depression": "interest:self_harm", "sleepiness": "sleepy_*"}
    fitted = mx.fit(mx.Model("graded", factors=factors, zero_inflated="each"), data)
    with pytest.warns(mx.FitWarning, match="no sound estimate for 'female'"):
        assert fitted.three_step("female").effects["se"].isna().all()


def test_ml_gives_no_error_for_an_outcome_that_is_constant_in_a_class():
    frame = people().assign(days=people()["cost"].where(people()["theta"].notna(), 0))
    with pytest.warns(mx.FitWarning, match="no sound estimate for 'days'"):
        assert fit(data=read(frame)).three_step(outcomes="days", method="ml").means["se"].isna().all()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: base().three_step(), "needs some columns"),
        (lambda: base().three_step("q1"), "found from 'q1'"),
        (lambda: base().three_step("incom"), "Did you mean 'income'"),
        (lambda: base().three_step(people()["income"]), "a name or a list"),
        (lambda: base().three_step("income", method="modal"), "method cannot be"),
        (lambda: base().three_step("income", method="ml", allow_for_trait=True), "needs method='bch'"),
        (lambda: base().three_step(outcome="cost"), "Did you mean 'outcomes'"),
        (lambda: fit("2pl").three_step("income"), "two or more classes"),
        (lambda: fit(ZERO.replace(groups="female")).three_step("income"), "known groups"),
        (lambda: fit(data=read(people().query("q0 + q1 + q2 > 0"))).three_step("income"), "in every class"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(mx.MixirtError, match=message):
        ask()


def test_more_levels_than_the_design_can_test():
    found = fit(data=read(people().assign(town=people().index % 13), categorical="town"))
    with pytest.warns(mx.DataNotice, match="too few degrees of freedom to test 'town'"):
        result = found.three_step(outcomes="town")
    assert result.tests["p_value"].isna().all()
    assert result.means["se"].notna().all()


def test_an_outcome_may_follow_the_trait_differently_among_speeded_people():
    truth = {"difficulty": np.tile([-1.5, -0.5, -1, 0], 3), "discrimination": 1.7, "speeded_share": 0.25}
    model = mx.Model("2pl", speeded=True)
    drawn = mx.simulate(model, truth | {"onset_mean": 7, "onset_sd": 1.4, "chance": 0.2}, 12_000, seed=1)
    noise = np.random.default_rng(0).normal(0, 0.5, 12_000)
    frame = drawn.frame.assign(outcome=np.where(drawn.truth["class"] == 1, drawn.truth["theta"], 0) + noise)
    means = mx.fit(model, mx.Responses(frame, "item*"), starts=1).three_step(outcomes="outcome").means
    assert (means["estimate"].abs() < 3 * means["se"]).all() and (means["se"] < 0.05).all()
