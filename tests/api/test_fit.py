"""Every output against every kind of model."""

import json

import numpy as np
import pandas as pd
import pytest
from kinds import KINDS, data_for, fit_for, textbook_joint, textbook_likelihood
from scipy.special import entr

import mixirt as mx

THETA = np.linspace(-11, 11, 441)
VALUES = ["estimate", "se", "lower", "upper"]
ONE_FACTOR = [kind for kind in KINDS if kind != "second factor"]
every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_tables_are_complete(kind):
    fit = fit_for(kind)
    assert fit.converged
    assert fit.problems == []
    assert list(fit.items) == ["class", "item", "parameter", *VALUES, "factor"]
    assert list(fit.trait) == ["class", "parameter", *VALUES]
    assert list(fit.effects) == ["on", "class", "term", *VALUES]
    assert list(fit.classes)[:7] == ["class", "share", "se", "lower", "upper", "mean", "sd"]
    for table in (fit.items, fit.trait, fit.effects, fit.classes.rename(columns={"share": "estimate"})):
        assert np.isfinite(table[VALUES]).all(axis=None)
        assert table.eval("lower <= estimate <= upper").all()
    assert fit.classes["share"].sum() == pytest.approx(1)
    assert fit.bic == pytest.approx(-2 * fit.loglik + fit.n_params * np.log(fit.n))
    assert fit.aic == pytest.approx(-2 * fit.loglik + 2 * fit.n_params)
    assert fit.sabic == pytest.approx(-2 * fit.loglik + fit.n_params * np.log((fit.n + 2) / 24))
    assert f"{fit.loglik:,.2f}" in str(fit)
    assert "item9" in str(fit)


@pytest.mark.parametrize("kind", ONE_FACTOR)
def test_likelihood_and_scores_follow_from_the_public_tables(kind):
    fit, scores = fit_for(kind), fit_for(kind).score()
    joint, special = textbook_joint(fit, data_for(kind).frame, THETA)
    total = joint.sum(axis=(1, 2)) + special.sum(axis=1)
    assert np.log(total).sum() == pytest.approx(fit.loglik, abs=0.05)

    probability = np.hstack([special, joint.sum(axis=2)]) / total[:, None]
    np.testing.assert_allclose(scores.filter(like="p_"), probability, atol=1e-3)
    posterior = joint.sum(axis=1) / joint.sum(axis=(1, 2))[:, None]
    np.testing.assert_allclose(scores["theta"], posterior @ THETA, atol=2e-3)
    np.testing.assert_allclose(scores["se"] ** 2, posterior @ THETA**2 - (posterior @ THETA) ** 2, atol=4e-3)
    if len(fit.classes) > 1:
        entropy = 1 - entr(probability).sum() / fit.n / np.log(len(fit.classes))
        assert fit.entropy == pytest.approx(entropy, abs=1e-3)
    counts = fit.classification.set_index("class")["n"]
    assert counts[counts > 0].to_dict() == pytest.approx(scores["class"].value_counts().to_dict(), abs=1)


@pytest.mark.parametrize("kind", ONE_FACTOR)
def test_map_is_the_posterior_mode(kind):
    fit, theta = fit_for(kind), np.linspace(-7, 7, 7001)
    frame = data_for(kind).frame.iloc[:25]
    joint, _ = textbook_joint(fit, frame, theta)
    likeliest = joint[np.arange(25), joint.sum(axis=2).argmax(axis=1)]
    # A histogram's mode may sit on a corner, where a parabola places it less well.
    tolerance = 0.02 if kind == "histogram" else 0.006
    np.testing.assert_allclose(
        fit.score(frame, "map")["theta"], theta[likeliest.argmax(axis=1)], atol=tolerance
    )


@pytest.mark.parametrize("kind", ONE_FACTOR)
def test_wle_solves_warm_s_equation(kind):
    fit, frame = fit_for(kind), data_for(kind).frame.iloc[:6]
    scores, step = fit.score(frame, "wle"), 1e-3
    for row, (_, score) in enumerate(scores.iterrows()):
        number = 1 + score.filter(like="p_class").astype(float).argmax()
        theta, answers = score["theta"] + step * np.array([-1, 0, 1]), frame.iloc[[row]]
        given = answers[data_for(kind).items].dropna(axis=1).columns
        each = pd.DataFrame(
            [{item: k} for item in given for k in range(int(data_for(kind).frame[item].max()) + 1)]
        )
        left, prob, right = textbook_likelihood(
            fit, each.reindex(columns=data_for(kind).items), number, theta
        ).T
        first, second = (right - left) / (2 * step), (right - 2 * prob + left) / step**2
        information = (first**2 / prob).sum()
        slope = np.gradient(np.log(textbook_likelihood(fit, answers, number, theta)[0]), step)[1]
        assert slope + (first * second / prob).sum() / (2 * information) == pytest.approx(0, abs=5e-3)
        assert score["se"] == pytest.approx(information**-0.5, rel=2e-3)


@every_kind
def test_new_rows_score_as_fitted_rows_do(kind):
    fit, frame = fit_for(kind), data_for(kind).frame
    scores = fit.score()
    assert scores["id"].tolist() == frame["id"].tolist()
    one = fit.score(frame.iloc[[17], ::-1])
    pd.testing.assert_frame_equal(one, scores.iloc[[17]], atol=1e-4)
    blank = fit.score(frame.iloc[[17]].assign(**dict.fromkeys(data_for(kind).items, np.nan)))
    assert blank["answered"].item() == 0
    assert blank["se"].item() > one["se"].item()


@every_kind
def test_plausible_values_draw_the_class_and_the_trait(kind):
    fit, frame = fit_for(kind), data_for(kind).frame.iloc[:30]
    draws, scores = fit.plausible_values(frame, 1500), fit.score(frame)
    theta, member = draws.filter(regex=r"^theta_\d+$"), draws.filter(like="class_")
    np.testing.assert_allclose((member == 0).mean(axis=1), scores["p_zero"], atol=0.05)
    np.testing.assert_allclose((member == 1).mean(axis=1), scores["p_class_1"], atol=0.05)
    assert (theta.isna().to_numpy() == ~member.isin(fit.items["class"].unique()).to_numpy()).all()
    z = (theta.mean(axis=1) - scores["theta"]) / scores["se"] * np.sqrt(theta.count(axis=1))
    assert z.abs().max() < 4
    assert (theta.std(axis=1) / scores["se"]).median() == pytest.approx(1, abs=0.02)


@every_kind
def test_simulation_is_from_the_fitted_model(kind):
    fit = fit_for(kind)
    data = fit.simulate(20_000, seed=4)
    shares = data.truth["class"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(shares, fit.classes["share"], atol=0.012)
    error = (data.truth["theta"] - (scores := fit.score(data))["theta"]) / scores["se"]
    assert error.mean() == pytest.approx(0, abs=0.03)
    assert error.std() == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(
        data.frame[data.items].mean(), data_for(kind).frame[data.items].mean(), atol=0.05
    )


@every_kind
def test_density_has_the_reported_moments_and_a_band(kind):
    fit = fit_for(kind)
    for number, curve in fit.density().groupby("class"):
        trait = fit.trait[fit.trait["class"] == number].set_index("parameter")["estimate"]
        square, mean, area = np.trapezoid(
            curve["density"].to_numpy() * np.vander(curve["theta"], 3).T, curve["theta"]
        )
        assert [area, mean, square - mean**2] == pytest.approx([1, trait["mean"], trait["sd"] ** 2], abs=5e-3)
        assert curve.eval("0 <= lower <= density <= upper").all()
        assert curve.eval("upper > lower").any() or not fit.record.parameterisation.density.size


@every_kind
def test_a_saved_fit_opens_whole_and_restarts_at_its_maximum(kind, tmp_path):
    fit, data = fit_for(kind), data_for(kind)
    fit.save(path := tmp_path / "model.json")
    json.loads(path.read_text(), parse_constant=pytest.fail)
    again = mx.load(path)
    assert (again.model, str(again)) == (fit.model, str(fit))
    for table in ("items", "classes", "trait", "effects", "starts", "classification"):
        pd.testing.assert_frame_equal(getattr(again, table), getattr(fit, table), check_exact=True)
    pd.testing.assert_frame_equal(again.density(), fit.density())
    pd.testing.assert_frame_equal(again.score(data), fit.score(data))
    assert again.simulate(50, covariates=data).n == 50
    refit = mx.fit(fit.model, data, start=path, starts=1)
    assert refit.loglik == pytest.approx(fit.loglik, abs=0.02)


@pytest.mark.parametrize("kind", [kind for kind, (_, params) in KINDS.items() if isinstance(params, dict)])
def test_the_truth_is_recovered(kind):
    (model, params), fit = KINDS[kind], fit_for(kind)
    if model.trait_on and model.classes == 1:  # the truth is given on the scale of the residual
        fit = mx.fit(model.replace(scale="raw"), data_for(kind), start=fit, starts=1)
    first = fit.items[fit.items["class"] == 1]
    places = first[first["parameter"].str.startswith(("diff", "thresh")) & (first["se"] > 0)]
    truth = (
        np.atleast_2d(params["difficulty"])[0]
        if "difficulty" in params
        else np.concatenate(params["thresholds"])
    )
    truth = np.delete(truth, 1) if model.fixed else truth
    assert (np.abs(places["estimate"] - truth) < 4 * places["se"]).all()
    for effect in fit.effects.query("term != 'Intercept' and term != 'woman[1]'").itertuples():
        assert abs(effect.estimate - params[f"{effect.on}_on"][effect.term]) < 3.5 * effect.se
