"""Covariates and known groups as users bring them."""

import numpy as np
import pandas as pd
import pytest
from survey_cases import ZERO, fit, people, plain, read, with_covariates

import mixirt as mx

INCOME = ZERO.replace(trait_on="income", zero_on="income")


@pytest.mark.parametrize(("unit", "origin"), [(40_000, 0), (1e12, 0), (1e-6, 0), (1, 2000)])
def test_a_covariates_scale_changes_only_its_own_slope(unit, origin):
    frames = people(), people().assign(income=people()["income"] * unit + origin)
    usual, scaled = (fit(INCOME, read(frame)) for frame in frames)
    assert scaled.loglik == pytest.approx(usual.loglik, abs=1e-5)
    assert not scaled.problems
    slopes = [found.effects.query("term == 'income'")[["estimate", "se"]] for found in (usual, scaled)]
    np.testing.assert_allclose(slopes[1] * unit, slopes[0], rtol=1e-3)
    assert scaled.wald("income").p_value == pytest.approx(usual.wald("income").p_value, rel=1e-3)
    pd.testing.assert_frame_equal(*(f.prevalence(5, on="score") for f in (usual, scaled)), rtol=1e-3)
    assert "1.000  1.000  1.000" not in str(scaled)


def test_slopes_and_odds_ratios_recover_the_truth_with_a_flexible_trait():
    model = ZERO.replace(trait="skew-normal", trait_on="female", zero_on=["income", "female"])
    found = fit(model, plain(people(12_000, slope=0.5, skewed=True)), starts=2)
    effects = found.effects.query("term != 'Intercept'")
    assert (np.abs(effects["estimate"] - [0.5, 0.5, -0.7]) < 3 * effects["se"]).all()
    assert effects["se"].max() < 0.1
    np.testing.assert_allclose(found.odds_ratios["upper"], np.exp(effects["upper"][1:]))


def test_rows_with_a_missing_covariate_are_counted():
    found = fit(INCOME, read(people().assign(income=people()["income"].mask(people().index < 40))))
    assert found.n == len(people()) - 40
    assert "Left out 40 people with a missing covariate" in str(found)


def test_scores_use_the_covariates():
    twins = people()[:1].loc[[0, 0]].assign(female=[0, 1], **{f"q{k}": 0 for k in range(7)})
    scores = with_covariates().score(twins)
    assert scores["p_zero"].iloc[0] > scores["p_zero"].iloc[1]


@pytest.mark.parametrize(
    "options",
    [
        {"trait_on": ["female", "male"]},
        {"zero_on": ["female", "male"]},
        {"groups": "female", "trait_on": "male"},
        {"groups": "female", "zero_on": "male"},
    ],
)
def test_collinear_covariates_are_named(options):
    with pytest.raises(mx.DataError, match=r"'male'.*collinear|collinear.*'male'"):
        fit(ZERO.replace(**options), read(people().assign(male=1 - people()["female"])))


@pytest.mark.parametrize("part", ["zero_on", "trait_on"])
def test_a_separating_covariate_is_named(part):
    total = people().filter(like="q").sum(axis=1)
    flag = total > 4 if part == "zero_on" else (total == 0) & (people().index % 40 == 0)
    model = mx.Model("2pl", zero_inflated=part == "zero_on", **{part: "flag"})
    found = fit(model, read(people().assign(flag=flag.astype(int))))
    assert any(problem.kind == "separation" and "flag" in problem for problem in found.problems)
    assert found.effects.query("term == 'flag'")["se"].isna().all()
    with pytest.raises(mx.ModelError, match="no standard error"):
        found.wald("flag")


@pytest.mark.parametrize("level", ["a", "z"])  # the reference, and another
def test_a_separating_level_leaves_the_scale_and_the_other_estimates_alone(level):
    frame = people()
    is_apart = (frame.filter(like="q").sum(axis=1) == 0) & (frame.index % 40 == 0)
    frame = frame.assign(kind=np.where(is_apart, level, np.where(frame["female"], "f", "m")))
    model = mx.Model("2pl", trait_on=["kind", "income"])
    found, without = (fit(model, plain(own)) for own in (frame, frame[~is_apart]))
    assert [problem.kind for problem in found.problems] == ["separation"]
    columns = ["estimate", "se"]
    np.testing.assert_allclose(found.items[columns], without.items[columns], atol=5e-3)
    np.testing.assert_allclose(*(f.effects[columns].iloc[-1] for f in (found, without)), rtol=0.01, atol=1e-4)


def test_analyze_takes_covariates_under_a_design():
    covariates = {"trait_on": "female", "zero_on": "female", "class_on": "female"}
    analysis = mx.analyze(read(people(slope=0.5)), family="2pl", max_classes=2, workers=1, **covariates)
    assert (analysis.verdict.finding, analysis.verdict.zero_inflated) == ("one population", True)
    assert (analysis.best.model.trait_on, analysis.best.model.zero_on) == (("female",), ("female",))
    assert "no latent classes to relate to female" in analysis.verdict.text
    assert analysis.best.wald("female").p_value < 0.01


def test_known_groups_recover_their_means_spreads_and_zero_shares():
    frame = people(12_000, slope=0.5)
    found = fit(ZERO.replace(groups="female"), plain(frame))
    zero = frame["theta"].isna().groupby(frame["female"]).mean()
    errors = found.groups["estimate"] - [0, 1, zero[0], 0.5, 1, zero[1]]
    assert (errors.abs() <= 3 * found.groups["se"] + 1e-9).all()
    assert str(found).count("discrimination") == 1


def test_a_level_found_only_in_rows_that_lack_another_covariate():
    first = people().index < 2
    frame = people().assign(
        region=people()["region"].mask(first, "south"), income=people()["income"].mask(first)
    )
    found = fit(ZERO.replace(trait_on="region", zero_on="income"), read(frame))
    assert found.n == found.score()["theta"].notna().sum() == len(frame) - 2
    assert found.prevalence(1, by="region")["group"].tolist() == ["overall", "east", "north", "west"]
    assert len(fit(data=read(frame)).three_step(["region", "income"]).odds_ratios) == 3


@pytest.mark.parametrize("female", [0, 1])  # the cell is in the reference column, or outside it
def test_a_separating_cell_of_an_interaction_leaves_the_scale_alone(female):
    frame = people()
    is_apart = (
        (frame.filter(like="q").sum(axis=1) == 0) & (frame.index % 20 == 0) & (frame["female"] == female)
    )
    frame = frame.assign(rare=1 * (is_apart | ((frame["female"] != female) & (frame.index % 10 == 0))))
    found = fit(mx.Model("2pl", trait_on=["rare", "female", "rare:female"]), plain(frame))
    without = fit(mx.Model("2pl", trait_on=["rare", "female"]), plain(frame[~is_apart]))
    np.testing.assert_allclose(found.items["estimate"], without.items["estimate"], atol=5e-3)
    assert found.effects["se"].isna().tolist() == [not female, False, True]
    assert "left out of the trait's means" in found.problems[0]


def test_dif_refuses_a_group_that_gives_only_the_lowest_answers():
    frame = people()
    is_apart = (frame.filter(like="q").sum(axis=1) == 0) & (frame.index % 20 == 0)
    found = fit(mx.Model("2pl", groups="g"), plain(frame.assign(g=np.where(is_apart, 2, frame["female"]))))
    with pytest.raises(mx.ModelError, match="group '2' gives only the lowest"):
        found.dif()
