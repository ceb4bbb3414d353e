"""Further families, special classes and several latent variables, against the textbook."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from structures import STRUCTURES, data_for, fit_for
from textbook import brute_force

import mixirt as mx

every_structure = pytest.mark.parametrize("name", STRUCTURES)
QUICK = ("nominal", "speeded", "no trait", "exploratory", "zero states", "style", "testlets")
some_quickly = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in STRUCTURES]
)
TABLES = ("items", "classes", "trait", "factors", "correlations", "zero_patterns", "guessing", "effects")


def by_the_textbook(fit, frame):
    return brute_force(fit, frame, defaultdict(lambda: fit.model.family))


@every_structure
def test_likelihood_and_scores_follow_from_the_public_tables(name):
    fit, scores = fit_for(name), fit_for(name).score()
    exact = by_the_textbook(fit, data_for(name).frame)
    is_sampled = bool(fit.record.solution.quadrature.draws)
    assert fit.converged
    assert exact["loglik"].sum() == pytest.approx(fit.loglik, abs=0.3 if is_sampled else 0.05)
    names = fit.classes.get("name", pd.Series()).to_dict()
    for row, number in fit.classes["class"].items():
        column = "p_" + names.get(row, f"class {number}" if number else "zero").replace(" ", "_")
        if len(fit.classes) > 1:
            np.testing.assert_allclose(scores[column], exact[f"p_{number}"].fillna(0), atol=2e-3)
    for column in exact.filter(regex="^(theta|se)_"):
        ours = scores[column.removesuffix("_trait")]
        np.testing.assert_allclose(ours, exact[column], atol=0.03 if is_sampled else 5e-3, err_msg=column)


@every_structure
def test_the_truth_is_recovered(name):
    (model, truth), fit = STRUCTURES[name], fit_for(name)
    assert fit.problems == []

    def near(table, value):
        estimate = table["estimate" if "estimate" in table else "share"]
        assert len(table)
        assert (np.abs(estimate - value) < 4 * table["se"]).all(), table

    first = fit.items[fit.items["class"] == 1]
    for key, rows in (("difficulty", "diff"), ("thresholds", "thresh"), ("intercepts", "inter")):
        own = first[first["parameter"].str.startswith(rows)]
        if key in truth and len(own) >= np.size(truth[key]) / model.classes and not model.trait_on:
            near(own, np.ravel(truth[key])[: len(own)])
    if "correlations" in truth and not model.trait_on:
        near(fit.correlations, truth["correlations"])
    if "probabilities" in truth:
        near(fit.items, np.ravel(truth["probabilities"]))
    if "style_sd" in truth:
        near(fit.factors.query("factor == 'style' and parameter == 'sd'"), truth["style_sd"])
    for key in truth.keys() & {"chance", "onset_mean", "onset_sd"}:
        near(fit.guessing[fit.guessing["parameter"] == key], truth[key])
    for key in truth.keys() & {"careless_share", "speeded_share"}:
        near(fit.classes[fit.classes["name"] == key.removesuffix("_share")], truth[key])
        assert getattr(fit, key) == fit.classes.set_index("name")["share"][key.removesuffix("_share")]
    if model.zero_inflated == "each":
        near(fit.factors.query("parameter == 'zero_share'"), list(truth["zero_share"].values()))
        assert fit.zero_odds_ratios.eval("lower < 4 < upper").item()


@some_quickly
def test_simulation_from_a_fit_has_calibrated_scores(name):
    fit = fit_for(name)
    data = fit.simulate(6000, seed=4)
    scores = fit.score(data)
    for column in data.truth.filter(like="theta").dropna(axis=1, how="all"):
        error = ((data.truth[column] - scores[column]) / scores[column.replace("theta", "se")]).dropna()
        assert [error.mean(), error.std()] == pytest.approx([0, 1], abs=0.06), column
    shares = data.truth["class"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(shares, fit.classes["share"], atol=0.025)
    np.testing.assert_allclose(
        data.frame[data.items].mean(), data_for(name).frame[data.items].mean(), atol=0.1
    )


@pytest.mark.parametrize(
    "name", [name for name, (model, _) in STRUCTURES.items() if not (model.groups or model.trait_on)]
)
def test_a_table_of_items_simulates_what_the_fit_does(name):
    fit, (model, truth) = fit_for(name), STRUCTURES[name]
    if name == "factor mixture":  # the classes' means are linked, so they are not the true 0
        truth = truth | {
            kind: fit.factors[fit.factors["parameter"] == kind]
            .groupby("factor")["estimate"]
            .agg(list)
            .to_dict()
            for kind in ("mean", "sd")
        }
    item_keys = ("diff", "disc", "thresh", "inter", "category", "prob", "guess", "upper", "log_slope")
    others = {key: value for key, value in truth.items() if not key.startswith(item_keys)}
    ours = mx.simulate(model, others | {"items": fit.items}, 20_000).frame
    theirs = fit.simulate(20_000).frame[list(ours)]
    np.testing.assert_allclose(ours.mean(), theirs.mean(), atol=0.08)
    np.testing.assert_allclose(ours.corr(), theirs.corr(), atol=0.07)


@some_quickly
def test_a_saved_fit_opens_whole(name, tmp_path):
    fit, rows = fit_for(name), data_for(name).frame[:40]
    fit.save(path := tmp_path / "model.json")
    again = mx.load(path)
    assert (again.model, str(again)) == (fit.model, str(fit))
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(again, table), getattr(fit, table))
    pd.testing.assert_frame_equal(again.score(rows), fit.score(rows))


@pytest.mark.parametrize("name", ["rsm", "grsm"])
def test_rating_scales_share_their_steps(name):
    table = fit_for(name).items.pivot_table("estimate", "item", "parameter")
    steps = table.filter(like="threshold").sub(table["location"], axis=0)
    np.testing.assert_allclose(steps - steps.iloc[0], 0, atol=1e-9)
    np.testing.assert_allclose(steps.sum(axis=1), 0, atol=1e-9)
    assert fit_for(name).n_params == 9 + 2 + (1 if name == "rsm" else 9)


def test_latent_class_analysis_is_a_fixed_point_of_goodman_s_em():
    fit, frame = fit_for("no trait"), data_for("no trait").frame
    posterior = by_the_textbook(fit, frame)
    for row in fit.items.itertuples():
        weight = posterior[f"p_{row[1]}"][frame[row.item].notna()]
        share = weight[frame[row.item] == int(row.parameter[-1])].sum() / weight.sum()
        assert row.estimate == pytest.approx(share, abs=1e-3)


def test_simulated_zero_states_have_the_given_shares_and_odds_ratio():
    truth = mx.simulate(*STRUCTURES["zero states"], 100_000).truth
    table = pd.crosstab(truth["theta_a"].isna(), truth["theta_b"].isna())
    assert truth[["theta_a", "theta_b"]].isna().mean().tolist() == pytest.approx([0.2, 0.35], abs=0.005)
    assert stats.fisher_exact(table).statistic == pytest.approx(4, rel=0.06)
    assert truth["theta_a"].corr(truth["theta_b"]) == pytest.approx(0.5, abs=0.012)
