import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import beta, f, norm
from survey_cases import PLACES, SLOPES, ZERO, base, fit, people, plain, read

import mixirt as mx
from mixirt.cli.app import run


def test_equals_a_sum_over_a_very_fine_grid():
    found, frame, theta = base(), people(), np.arange(-7.9995, 8, 0.001)
    a, b = found.items["estimate"].to_numpy().reshape(-1, 2).T[..., None]
    answers, right = frame.filter(like="q").to_numpy(), expit(a * (theta - b))
    patterns, of_row = np.unique(answers, axis=0, return_inverse=True)
    joint = np.exp(patterns @ np.log(right) + (1 - patterns) @ np.log1p(-right)) * norm.pdf(theta) * 0.001
    total = joint.sum(axis=1) + found.zero_share / (1 - found.zero_share) * ~patterns.any(axis=1)
    for on, levels, cuts in [("theta", theta, [-1, 0.33, 2.5]), ("score", right.sum(axis=0), [1, 3.5, 6])]:
        chances = joint @ (levels[:, None] > cuts) / total[:, None]
        expected = np.average(chances[of_row], axis=0, weights=frame["weight"])
        np.testing.assert_allclose(found.prevalence(cuts, on=on)["estimate"], expected, rtol=2e-3)


@pytest.mark.parametrize("trait", ["normal", "skew-normal"])
def test_groups_outside_the_model_are_not_shrunk_together(trait):
    frame = people(30_000, slope=0.6, skewed=trait != "normal")
    found = fit(ZERO.replace(trait=trait), plain(frame), starts=2)
    cut = brentq(lambda theta: expit(SLOPES * (theta - PLACES)).sum() - 6, -5, 5)
    truth = (frame["theta"] > cut).groupby(frame["female"]).mean()
    table = found.prevalence(6, by="female", on="score")
    assert table["group"].tolist() == ["overall", "0", "1"]
    assert (np.abs(table["estimate"][1:] - truth.to_numpy()) < 3 * table["se"][1:]).all()
    assert table["difference_lower"][2] < truth[1] - truth[0] < table["difference_upper"][2]
    assert table["difference_upper"][2] - table["difference_lower"][2] < 0.2 * table["difference"][2]


def test_counting_scores_misses_the_tail():
    frame = people(30_000, slope=0.6, skewed=False)
    found, theta = fit(ZERO, plain(frame)), frame["theta"]
    truth = ((theta - theta.mean()) / theta.std() > 1.6).mean()
    assert found.prevalence(1.6)["estimate"][0] == pytest.approx(truth, rel=0.06)
    assert (found.score()["theta"] > 1.6).mean() < 0.5 * truth


@pytest.mark.parametrize(
    "options",
    [
        {"ceiling_inflated": True, "trait": "ramsay:2,3"},
        {"trait_on": ["income", "female"], "zero_on": "female"},
        {"groups": "female"},
        {"classes": 2, "shared": ["discrimination"], "zero_inflated": False},
        {"specific": {"second": {"q0:q2": "free"}}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_agrees_with_plausible_values_for_every_kind_of_model(options):
    frame = people(slope=0.5, shift=2.0)
    found = fit(ZERO.replace(**options), read(frame), starts=2)
    drawn = found.plausible_values(draws=100, condition_on="none")
    ceiling = drawn.filter(like="class_").to_numpy() > found.items["class"].max()
    above = (drawn.filter(regex=r"theta_\d").to_numpy() > 0.8) | ceiling
    table = found.prevalence(0.8, by="region")
    assert table["estimate"][0] == pytest.approx(
        np.average(above.mean(axis=1), weights=frame["weight"]), abs=0.003
    )
    weights = frame.groupby("region")["weight"].sum()
    assert np.average(table["estimate"][1:], weights=weights) == pytest.approx(table["estimate"][0], abs=0.01)
    on_score = found.prevalence(5, on="score")
    assert on_score["lower"][0] < on_score["estimate"][0] < on_score["upper"][0]


def test_the_ends_of_the_scale():
    table = base().prevalence([-50, 50], by="female")
    assert table["estimate"][0] == pytest.approx(1 - base().zero_share, abs=1e-4)
    assert table["se"][0] == pytest.approx(base().classes["se"][0], rel=0.01)
    assert table["estimate"][1::2].max() < 1e-9
    assert table["upper"][1] == pytest.approx(beta.ppf(0.975, 1, base().n))


def test_two_columns_and_standardisation_follow_from_the_crossed_groups():
    frame = people(3000, slope=0.5)
    found = fit(data=read(frame.assign(cell=frame["region"] + frame["female"].astype(str))))
    cells = found.prevalence(1, by="cell")[1:]
    table = found.prevalence(1, by=["female", "region"]).set_index(["within", "group"])
    inner = table.drop(index="overall", level=0).drop(index="overall", level=1)
    np.testing.assert_allclose(inner[["n", "estimate", "se"]], cells[["n", "estimate", "se"]], rtol=1e-5)

    standard = found.prevalence(1, by="female", standardize={"region": {"West": 50, "east": 30, "north": 20}})
    expected = [0.3, 0.2, 0.5] @ cells["estimate"].to_numpy().reshape(3, 2)
    np.testing.assert_allclose(standard["estimate"][1:], expected, rtol=1e-6)
    difference, lower, upper = standard.loc[2, ["difference", "difference_lower", "difference_upper"]]
    ratio = difference / (difference - lower if difference > 0 else upper - difference)
    p_value = f.sf(ratio**2 * f.ppf(0.95, 1, 10), 1, 10)
    assert standard.loc[0, ["p_difference", "p_trend"]].tolist() == pytest.approx([p_value] * 2)
    assert np.isnan(found.prevalence(1, by="region")["p_trend"][0])


def test_a_trend_is_told_from_other_differences():
    frame, rng = people(6000), np.random.default_rng(0)
    step = np.digitize(frame["theta"].fillna(0) + 3 * rng.standard_normal(len(frame)), [-1.3, 1.3])
    years = np.array(["2011-2012", "2013-2014", "2015-2016"])
    peak = np.where(step == 2, years[1], rng.choice(years[[0, 2]], len(frame)))
    found = fit(data=plain(frame.assign(rising=years[step], peak=peak)))
    rising, peaked = (found.prevalence(1, by=by).iloc[0] for by in ("rising", "peak"))
    assert max(rising["p_trend"], rising["p_difference"], peaked["p_difference"]) < 1e-6
    assert peaked["p_trend"] > 0.05


def test_an_empty_cell_costs_only_its_own_row():
    frame = people().query("not (region == 'west' and female == 1)")
    with pytest.warns(mx.DataNotice, match="Nobody is in 'west, 1'"):
        table = fit(data=read(frame)).prevalence(1, by=["female", "region"])
    assert table["se"].isna().tolist() == (table["n"] == 0).tolist() == [False] * 11 + [True]


def test_skipped_items_count_as_their_lowest_answer():
    """Two nested rules, against the mean sum score of simulated interviews."""
    frame = people().copy()
    frame.loc[frame["q0"] + frame["q1"] == 0, "q2":"q6"] = 0
    frame.loc[frame["q2"] + frame["q3"] == 0, "q4":"q6"] = 0
    found = fit(
        ZERO.replace(zero_inflated=False), plain(frame, asked_if={"q2:q3": "q0,q1", "q4:q6": "q2,q3"})
    )
    a, b = found.items["estimate"].to_numpy().reshape(-1, 2).T
    yes = np.random.default_rng(0).random((400_000, 7)) < expit(a * (-0.2 - b))
    yes[:, 2:] &= yes[:, :2].any(axis=1, keepdims=True)
    yes[:, 4:] &= yes[:, 2:4].any(axis=1, keepdims=True)
    on_score = found.prevalence(yes.sum(axis=1).mean(), on="score")
    assert on_score["estimate"][0] == pytest.approx(found.prevalence(-0.2)["estimate"][0], abs=0.002)


def test_from_the_command_line(tmp_path):
    people().to_csv(tmp_path / "people.csv", index=False)
    words = (
        f"fit {tmp_path}/people.csv --items q* --family 2pl --zero-inflated --above 1 --by female,treated "
        f"--factor trait --standardize region,east=2,north=1,west=1 --out {tmp_path}/results"
    )
    assert not run(words.split())
    standard = {"region": {"east": 2, "north": 1, "west": 1}}
    expected = fit(data=plain()).prevalence(1, ["female", "treated"], standardize=standard)
    written = pd.read_csv(tmp_path / "results/prevalence.csv")
    np.testing.assert_allclose(written[["estimate", "p_trend"]], expected[["estimate", "p_trend"]], atol=1e-3)


def test_thin_groups_are_named():
    frame = people().assign(kind="many")
    silent = frame.index[frame.filter(like="q").sum(axis=1) == 0]
    frame.loc[frame.eval("stratum == 0 and psu == 0"), "kind"] = "one area"
    frame.loc[silent[:8], "kind"] = "silent"
    frame.loc[silent[8:13], "kind"] = None
    with pytest.warns(mx.DataNotice) as caught:
        table = fit(data=read(frame)).prevalence(0, by="kind").set_index("group")
    said = " ".join(str(warning.message) for warning in caught)
    assert all(
        part in said for part in ("5 people lack 'kind'", "are in 'silent'", "'one area' lie in one PSU")
    )
    assert table["n"]["overall"] == table["n"][1:].sum() + 5
    assert np.isnan(table["se"]["one area"])
    assert table["estimate"]["silent"] < 0.05 < 0.2 < table["upper"]["silent"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"above": "high"}, "above must be"),
        ({"above": []}, "above must be"),
        ({"above": np.nan}, "above must be"),
        ({"above": 7, "on": "score"}, "between 0 and 7"),
        ({"above": 1, "on": "scores"}, "Did you mean 'score'"),
        ({"above": 1, "by": "femal"}, "Did you mean 'female'"),
        ({"above": 1, "by": "income"}, "different values"),
        ({"above": 1, "by": ["female", "region", "psu"]}, "list of two"),
        ({"above": 1, "factor": "mood"}, "no factor 'mood'"),
        ({"above": 1, "standardize": {"region": {"east": 1}}}, "a share for each level"),
        ({"above": 1, "standardize": {"female": {0: 1, 1: "x"}}}, "numbers above 0"),
        ({"above": 1, "standardize": [0.5, 0.5]}, "takes one column"),
        ({"above": 1, "by": "female", "standardize": "female"}, "twice"),
        ({"above": 1, "group": "female"}, "no option"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(mx.MixirtError, match=message):
        base().prevalence(**keywords)


def test_a_loaded_fit_says_how_to_get_the_answers_back(tmp_path):
    base().save(tmp_path / "model.json")
    saved = mx.load(tmp_path / "model.json")
    for ask in (lambda: saved.prevalence(1), lambda: saved.three_step("female"), saved.dif):
        with pytest.raises(mx.MixirtError, match="Fit again"):
            ask()


def test_a_posterior_agrees_with_the_fit():
    data = plain(people(3000, slope=0.5))
    posterior, found = mx.sample(ZERO, data, chains=1, draws=300, warmup=200, workers=1), fit(data=data)
    for cut, on in [(1, "theta"), (5, "score")]:
        drawn, fitted = (
            posterior.prevalence(cut, "female", on=on, draws=150),
            found.prevalence(cut, "female", on=on),
        )
        assert drawn.columns.tolist() == fitted.columns.tolist()[:-2]
        assert (np.abs(drawn["estimate"] - fitted["estimate"]) < fitted["se"]).all()
        np.testing.assert_allclose(drawn["se"][1:], fitted["se"][1:], rtol=0.2)
        assert drawn["difference_lower"][2] == pytest.approx(fitted["difference_lower"][2], abs=0.01)
    assert posterior.prevalence([0, 1], draws=20)["estimate"].is_monotonic_decreasing


def test_small_groups_drawn_at_random_seldom_differ():
    rng = np.random.default_rng(0)
    frame = people().copy()
    for k in range(60):
        frame[f"g{k}"] = 1 * frame.index.isin(rng.choice(frame.index, 12, replace=False))
    found = fit(data=plain(frame))
    tables = [found.prevalence(1.5, by=f"g{k}") for k in range(60)]
    p_values = np.array([table["p_difference"][0] for table in tables])
    assert (p_values < 0.05).sum() <= 8 and p_values.min() > 0.001
    covers_0 = [table["difference_lower"][2] < 0 < table["difference_upper"][2] for table in tables]
    assert covers_0 == (p_values > 0.05).tolist()
