"""Prevalence, plausible values, three steps and Wald tests, against people whose true values are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from survey_cases import fit, plain

import mixirt as mx

PLACES = np.linspace(-1.2, 1.0, 6)


@cache
def battery(count=2, zero=False, careless=0.0, n=4000):
    """Factors that correlate 0.5 within the sexes. Women are higher on the first alone."""
    rng = np.random.default_rng(count)
    female = rng.integers(2, size=n)
    theta = rng.multivariate_normal(np.zeros(count), (np.eye(count) + 1) / 2, n)
    theta[:, 0] += 0.8 * female
    is_zero = zero & (rng.random((n, count)) < 0.15 + 0.2 * np.outer(female, np.arange(count) == 1))
    theta = np.where(is_zero, np.nan, theta)
    theta = (theta - np.nanmean(theta, axis=0)) / np.nanstd(theta, axis=0)
    answers = (rng.random((n, count, 6)) < expit(2 * (theta[..., None] - PLACES))).reshape(n, -1)
    is_careless = rng.random(n) < careless + careless * female
    answers[is_careless] = rng.random(answers[is_careless].shape) < 0.5
    theta[is_careless] = np.nan
    frame = pd.DataFrame(answers.astype(int)).add_prefix("q")
    frame = frame.assign(
        female=female, cost=2 * is_careless + np.nan_to_num(theta[:, 1]) + rng.normal(size=n)
    )
    factors = {name: f"q{6 * d}:q{6 * d + 5}" for d, name in enumerate("abc"[:count])}
    model = mx.Model("2pl", factors=factors, zero_inflated=zero and "each", careless=careless > 0)
    return frame, pd.DataFrame(theta, columns=list(factors)), fit(model, plain(frame), starts=1)


def gap(values, female):
    return np.nanmean(values[female == 1]) - np.nanmean(values[female == 0])


@pytest.mark.parametrize(("count", "zero"), [(2, False), (2, True), (3, False)])
def test_plausible_values_keep_correlations_and_group_differences(count, zero):
    frame, theta, found = battery(count, zero)
    drawn = found.plausible_values(draws=10, condition_on="female")
    a, b, composite = (drawn.filter(regex=rf"theta_{name}\d").to_numpy() for name in ("a_", "b_", ""))
    female = frame["female"]
    assert [gap(a, female), gap(b, female)] == pytest.approx([gap(theta[k], female) for k in "ab"], abs=0.06)
    assert pd.Series(a.ravel()).corr(pd.Series(b.ravel())) == pytest.approx(
        theta["a"].corr(theta["b"]), abs=0.05
    )
    assert [np.nanstd(a), np.nanstd(composite)] == pytest.approx([1, 1], abs=0.04)
    assert gap(np.isnan(b), female) == pytest.approx(gap(theta["b"].isna(), female), abs=0.03)
    assert (np.isnan(composite) == np.isnan(a + b)).all()


@pytest.mark.parametrize(("count", "zero", "careless"), [(2, True, 0), (2, False, 0.1), (3, False, 0)])
def test_prevalence_by_factor_and_in_all(count, zero, careless):
    frame, theta, found = battery(count, zero, careless)
    counted = theta["a"].notna() | (not careless)
    scores = np.nan_to_num(expit(2 * (theta.to_numpy()[..., None] - PLACES))).sum(axis=2)
    for keywords, is_case in [
        ({"above": 4, "on": "score", "factor": "a"}, scores[:, 0] > 4),
        ({"above": 4, "on": "score", "factor": "b"}, scores[:, 1] > 4),
        ({"above": 4 * count, "on": "score"}, scores.sum(axis=1) > 4 * count),
        ({"above": 1, "factor": "b"}, theta["b"] > 1),
        ({"above": 1}, (total := theta.sum(axis=1, skipna=False)) > total.std()),
    ]:
        table = found.prevalence(by="female", **keywords)[1:]
        truth = pd.Series(is_case)[counted].groupby(frame["female"]).mean().to_numpy()
        assert (np.abs(table["estimate"] - truth) < 3 * table["se"]).all(), keywords
        assert table["se"].between(0.003, 0.025).all()


def test_three_steps_with_a_careless_class_and_two_factors():
    result = battery(2, False, 0.1)[2].three_step("female", "cost")
    effect = result.effects.set_index("term").loc["female"]
    assert effect["on"] == "careless"
    assert abs(effect["estimate"] - np.log(0.2 / 0.8 * 0.9 / 0.1)) < 3 * effect["se"] < 1
    assert (np.abs(result.means["estimate"] - [0, 2]) < 3 * result.means["se"]).all()


def test_wald_takes_the_tables_of_several_factors():
    frame, _, found = battery()
    found = fit(found.model.replace(trait_on="female"), plain(frame), start=found, starts=1)
    assert [found.wald("female", on=on).df for on in (None, "trait", "b")] == [2, 2, 1]
    assert found.wald("female", on="a").p_value < 1e-9 < 0.01 < found.wald("female", on="b").p_value
    for table in (
        found.correlations,
        found.factors.query("parameter == 'residual_sd'")[:1],
        found.items[-1:],
    ):
        assert found.wald(table).statistic == pytest.approx((table["estimate"] / table["se"]).item() ** 2)


@cache
def two_classes():
    """Classes of opposite item difficulties, and a trait that is higher in one group."""
    rng, n = np.random.default_rng(1), 5000
    group, x = rng.integers(2, size=n), rng.normal(size=n)
    second = rng.random(n) < expit(-1.2 + 0.5 * x + 0.8 * group)
    theta = rng.normal(size=n) + 0.5 * group
    logit = theta[:, None] + np.outer(2 * second - 1, np.resize([1.5, -1.5, 0], 12))
    answers = (rng.random(logit.shape) < expit(logit)).astype(int)
    columns = {"cost": second + rng.normal(size=n), "year": 2015 + (theta + 2 * rng.normal(size=n)).round()}
    return pd.DataFrame(answers).add_prefix("q").assign(group=group, x=x, **columns)


@pytest.mark.parametrize("options", [{"groups": "group"}, {"trait": "none"}], ids=str)
def test_classes_crossed_with_groups_or_without_a_trait(options):
    frame = two_classes()
    found = fit(mx.Model("rasch", classes=2, **options), plain(frame), starts=2)
    result = found.three_step(["x", "group"], "cost")
    for table, truth in [(result.effects[1:], [0.5, 0.8]), (result.means, [0, 1])]:
        assert (np.abs(table["estimate"] - truth) < 3 * table["se"]).all()
    second = found.plausible_values(condition_on=["x", "group"]).filter(like="class_") == 2
    chance = expit(-1.2 + 0.5 * frame["x"] + 0.8 * frame["group"])
    expected = chance.cov(frame["x"]) / np.sqrt(chance.mean() * (1 - chance.mean()))
    assert second.corrwith(frame["x"]).mean() == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "rsm", "style": True},
        {"family": "nominal"},
        {"family": "sequential", "speeded": True},
        {"specific": {"s": "q0:q2", "t": "q6:q8"}, "zero_inflated": True},
        {"factors": 2},
        {"factors": {"a": "q0:q5", "b": "q6:q11"}, "trait": "skew-normal", "trait_on": "female"},
    ],
    ids=lambda options: "-".join(options),
)
def test_prevalence_plausible_values_and_scores_agree(options):
    frame = battery()[0]
    items = frame.filter(like="q")
    frame = frame[:1000].assign(**(items[:1000] + items.sort_values("q0")[::4].to_numpy() * items[:1000]))
    found = fit(mx.Model(**options), plain(frame), starts=1)
    drawn, scores = found.plausible_values(draws=100, condition_on="none"), found.score()
    for name in scores.filter(regex="^theta"):
        own = drawn.filter(regex=rf"{name}_\d")
        assert own.mean(axis=1).corr(scores[name]) > 0.9
        assert own.std(axis=1).mean() == pytest.approx(scores[name.replace("theta", "se")].mean(), rel=0.04)
    share = found.prevalence(0.7)["estimate"][0]
    assert share == pytest.approx((drawn.filter(regex=r"theta_\d") > 0.7).mean(axis=None), abs=0.004)
    conditioned = found.plausible_values(condition_on="female").filter(regex=r"theta_\d")
    assert (conditioned > 0.7).mean(axis=None) == pytest.approx(share, abs=0.015)


@pytest.mark.parametrize(
    "options", [{"zero_inflated": True}, {"groups": "group"}, {"classes": 2, "family": "rasch"}], ids=str
)
def test_a_covariate_does_not_move_the_scale(options):
    """A year such as 2015 lies far from 0, and shifts the trait too."""
    frame = two_classes().copy()
    frame.loc[::8, "q0":"q11"] *= "zero_inflated" not in options
    model = mx.Model(**{"family": "2pl"} | options)
    without = fit(model, plain(frame), starts=2)
    fits = without, fit(model.replace(trait_on="year"), plain(frame), start=without, starts=1)
    shares, means, draws = np.transpose(
        [
            (
                found.prevalence(1)["estimate"][0],
                found.score()["theta"].mean(),
                found.plausible_values(condition_on="x").filter(like="theta_").mean(axis=None),
            )
            for found in fits
        ]
    )
    assert shares[0] == pytest.approx(shares[1], abs=0.006)
    assert [means[0], draws[0]] == pytest.approx([means[1], draws[1]], abs=0.04)
