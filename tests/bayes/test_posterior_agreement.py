"""Posteriors against JAGS, maximum likelihood, ArviZ and sums written out by hand."""

import numpy as np
import pandas as pd
import pytest
import structures
from arviz_stats.base import array_stats
from posterior_cases import NODES, STORED, at_nodes, two_classes
from scipy.special import entr, logsumexp

import mixirt as mx

QUARTILE = 0.674  # a mean is no mode, but the maximum should lie in the posterior's central half


@pytest.mark.parametrize("family", ["rasch", "2pl"])
def test_means_sds_and_the_conditional_deviance_agree_with_jags(family):
    """The stored values are made by validation/bayes_jags.py."""
    posterior, jags = two_classes(family), pd.read_csv(STORED / f"jags_{family}.csv", index_col="name")
    draws = posterior.draws[jags.index]
    series = draws.to_numpy().T.reshape(len(jags), 2, -1)
    mean_z = (draws.mean() - jags["mean"]) / np.hypot(array_stats.mcse(series), jags["mean_mcse"])
    sd_z = (draws.std() - jags["sd"]) / np.hypot(array_stats.mcse(series, method="sd"), jags["sd_mcse"])
    assert mean_z.abs().max() < 3.5
    # Ours is already averaged over traits and classes, so it has the same mean and a smaller SD.
    assert sd_z.drop("conditional deviance").abs().max() < 3.5
    criteria, count = posterior.conditional_criteria, {"rasch": 1, "2pl": 2}[family] * 6 * 2 + 2 * 2 - 1
    deviance = draws["conditional deviance"].mean()
    assert criteria["conditional_aic"] == pytest.approx(deviance + 2 * count)
    assert criteria["conditional_bic"] == pytest.approx(deviance + np.log(200) * count)


@pytest.mark.parametrize("share", [0.08, 0.0])
def test_a_zero_inflated_graded_model_agrees_with_maximum_likelihood(share):
    model = mx.Model("graded", zero_inflated=True)
    items = {
        "discrimination": np.linspace(1.2, 2.4, 9),
        "thresholds": np.resize([-1.0, -0.4, 0.2], 9)[:, None] + [0, 0.8, 1.5],
    }
    data = (
        mx.simulate(model, items | {"zero_share": share}, 500) if share else mx.simulate("graded", items, 500)
    )
    posterior = mx.sample(model, data, chains=2, warmup=100, draws=300, workers=1)
    fit = mx.fit(model, data, workers=1)
    ours, theirs, zero = posterior.items, fit.items, posterior.classes.set_index("class").loc[0]
    gap = ((ours["estimate"] - theirs["estimate"]) / ours["se"]).abs()
    assert gap.max() < QUARTILE
    assert (ours["se"] / theirs["se"]).between(0.8, 1.25).all()
    assert posterior.diagnostics["divergences"] == 0
    if share:
        assert posterior.zero_share == pytest.approx(fit.zero_share, abs=QUARTILE * zero["se"])
    else:
        assert zero["upper"] < 0.04


@pytest.mark.parametrize(
    "name",
    [pytest.param(k, marks=pytest.mark.slow) for k in structures.STRUCTURES if k not in ("4pl", "monotone")],
)
def test_in_a_large_sample_every_structure_agrees_with_maximum_likelihood(name):
    """The 4PL and the monotone curve are left out, as their priors still matter with this many people."""
    model, data = structures.STRUCTURES[name][0], structures.data_for(name, 3000)
    posterior = mx.sample(model, data, chains=2, warmup=100, draws=150, starts=3, workers=1)
    ours, theirs = posterior.record.estimates, mx.fit(model, data, starts=3, workers=1).record.estimates
    free = (ours["se"] > 0) & (theirs["se"] > 0)
    assert ((ours["estimate"] - theirs["estimate"]) / ours["se"])[free].abs().max() < QUARTILE
    assert (ours["se"] / theirs["se"])[free].median() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("name", "column", "truth"),
    [
        ("zero states", "class 1: correlation of a and b", 0.5),
        ("careless", "careless class: share", 0.15),
        ("groups by classes", "class 1: group 0: share", 0.8),
        ("style", "class 1: sd (style)", 0.5),
    ],
)
def test_the_truth_is_recovered_and_scores_agree_with_the_fits(name, column, truth):
    model, data = structures.STRUCTURES[name][0], structures.data_for(name)
    posterior = mx.sample(model, data, chains=1, warmup=60, draws=100, starts=2, workers=1)
    draws, place = posterior.draws[column], posterior.draws.columns.get_loc(column)
    assert abs(draws.mean() - truth) < 3 * draws.std()
    assert draws.std() == pytest.approx(structures.fit_for(name).record.estimates["se"][place], rel=0.3)
    ours, theirs = posterior.score(draws=25), structures.fit_for(name).score()
    assert list(ours) == list(theirs)
    gaps = (ours - theirs).drop(columns="class").abs().mean()
    gaps[gaps.index.str.startswith("t_score")] /= 10  # their SD
    assert gaps.max() < 0.05


def test_replicates_follow_the_skip_rules():
    """A replicate that kept the observed gaps, whatever its own stem, would have too few zeros."""
    frame = mx.simulate("2pl", {"discrimination": 1.5, "difficulty": np.linspace(0, 1, 6)}, 800).frame.copy()
    frame.loc[frame["item1"] == 0, "item3":"item6"] = np.nan
    data = mx.Responses(frame, asked_if={"item3:item6": "item1"})
    check = mx.sample("2pl", data, chains=1, warmup=60, draws=100).check(100)
    assert min(check.sum_score_p, check.pairs_p) > 0.05
    zeros = check.sum_scores.iloc[0]
    assert zeros["lower"] < zeros["observed"] < zeros["upper"]


@pytest.fixture(scope="module")
def by_hand():
    """joint[draw, row, class, node] and theta[draw, class, node], from the reported draws."""
    posterior = two_classes("2pl")
    answers = pd.read_csv(STORED / "answers_2pl.csv").filter(like="q").to_numpy()
    joint, theta = [], []
    for number in (1, 2):
        own = posterior.draws.filter(like=f"class {number}:")
        slope, place, mean, share = (
            own.filter(like=name).to_numpy() for name in ("discrimination", "difficulty", "mean", "share")
        )
        joint.append(
            share[..., None] * [at_nodes(answers, *draw) for draw in zip(slope, place, mean, strict=True)]
        )
        theta.append(mean + NODES)
    return np.stack(joint, axis=2), np.stack(theta, axis=1)


def test_the_marginal_criteria_match_their_definitions_and_arviz(by_hand):
    arviz = pytest.importorskip("arviz")
    posterior = two_classes("2pl")
    counts, criteria = pd.read_csv(STORED / "answers_2pl.csv")["count"], posterior.criteria
    loglik = np.log(by_hand[0].sum(axis=(2, 3))).repeat(counts, axis=1)  # [draw, person]
    deviance = -2 * loglik.sum(axis=1)
    waic = -2 * (logsumexp(loglik, axis=0, b=1 / len(loglik)) - loglik.var(axis=0, ddof=1))
    assert criteria["waic"] == pytest.approx(waic.sum(), abs=0.02)
    assert criteria["waic_se"] == pytest.approx(waic.std() * np.sqrt(200), abs=0.02)
    assert criteria["dic"] == pytest.approx(deviance.mean() + deviance.var() / 2, abs=0.2)
    exported = posterior.to_arviz(log_likelihood=True)
    assert exported.log_likelihood["answers"].to_numpy().reshape(loglik.shape) == pytest.approx(
        loglik, abs=1e-3
    )
    loo = arviz.loo(exported)
    elpd = loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo  # renamed in ArviZ 1.0
    assert criteria["loo"] == pytest.approx(-2 * elpd, abs=0.1)
    unsmoothed = 2 * logsumexp(-loglik, axis=0, b=1 / len(loglik)).sum()
    assert criteria["loo"] == pytest.approx(unsmoothed, abs=1)
    difficulties = posterior.items.query("parameter == 'difficulty'")
    for column, diagnostic in (("r_hat", arviz.rhat), ("ess", arviz.ess)):
        assert diagnostic(exported)["difficulty"].to_numpy() == pytest.approx(difficulties[column].to_numpy())


def test_scores_average_each_persons_posterior_over_the_draws(by_hand):
    joint, theta = (part[::5] for part in by_hand)
    mass = joint / joint.sum(axis=(2, 3), keepdims=True) / len(joint)
    mean, square = (np.einsum("drcn,dcn->r", mass, theta**power) for power in (1, 2))
    membership, scores = mass.sum(axis=(0, 3)), two_classes("2pl").score(draws=400)
    assert scores["theta"].to_numpy() == pytest.approx(mean, abs=1e-3)
    assert scores["se"].to_numpy() == pytest.approx(np.sqrt(square - mean**2), abs=1e-3)
    assert scores[["p_class_1", "p_class_2"]].to_numpy() == pytest.approx(membership, abs=1e-3)
    assert (scores["class"] == membership.argmax(axis=1) + 1).all()
    counts = pd.read_csv(STORED / "answers_2pl.csv")["count"]
    assert two_classes("2pl").entropy == pytest.approx(
        1 - counts @ entr(membership).sum(axis=1) / 200 / np.log(2), abs=1e-3
    )
    assigned = counts.groupby(scores["class"]).sum().tolist()
    assert two_classes("2pl").classification["n"].tolist() == pytest.approx(assigned, rel=1e-12)


def test_predictive_checks_pass_the_true_model_and_find_what_it_lacks():
    check = two_classes("2pl").check(100)
    assert min(check.sum_score_p, check.pairs_p) > 0.05
    assert check.sum_scores[["observed", "expected"]].sum().tolist() == pytest.approx([200, 200])
    assert "posterior predictive p" in str(check)
    frame = mx.simulate("rasch", {"difficulty": np.linspace(-2, 0, 7)}, 600).frame.copy()
    frame.loc[:250, "item6"] = frame["item5"]
    frame[-60:] = 0
    check = mx.sample("rasch", frame, chains=1, warmup=50, draws=100).check(100)
    assert max(check.sum_score_p, check.pairs_p) < 0.02
    assert check.pairs.iloc[0, :3].tolist() == ["item5", "item6", pytest.approx(frame.corr().iloc[4, 5])]
    assert check.sum_scores["observed"][0] == (frame.sum(axis=1) == 0).sum() > check.sum_scores["upper"][0]


def test_the_weak_priors_leave_a_group_difference_to_the_data():
    model, people = mx.Model("graded", groups="site"), {"site": np.arange(700) % 2}
    truth = {"discrimination": 3, "thresholds": [[0.4, 1, 1.6, 2.2]] * 28, "mean": [0, 0]}
    data = mx.simulate(model, truth, covariates=people)
    independent = {"preset": "weak", "scaled_difficulty": "normal:0,4"}
    plain, weak, pulled = (
        mx.fit(model.replace(priors=priors), data).groups.query("parameter == 'mean'").iloc[-1]
        for priors in ("default", "weak", independent)
    )
    assert abs(weak["estimate"] - plain["estimate"]) < 0.5 * plain["se"]
    assert abs(pulled["estimate"] - plain["estimate"]) > 2 * plain["se"]


@pytest.mark.filterwarnings("ignore::mixirt.FitWarning")
def test_a_share_that_the_density_fixes_has_no_interval():
    posterior = mx.sample("graded", mx.example(), chains=2, warmup=30, draws=30)
    with pytest.warns(mx.MixirtWarning, match="density alone fixes"):
        assert posterior.prevalence(1, draws=20)["upper"].isna().all()
    assert (posterior.prevalence(5, on="score", draws=20)["se"] > 0.002).all()
