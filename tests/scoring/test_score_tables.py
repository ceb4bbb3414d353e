"""Score tables, T-scores, crosswalks and short forms, against simulated people and exhaustive search."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from kinds import ORDINAL
from structures import fit_for

import mixirt as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")

rng = np.random.default_rng(16)
BANK = pd.DataFrame(
    {"item": [f"q{j}" for j in range(9)], "a": rng.uniform(1, 3, 9), "b1": rng.normal(0, 1, 9)}
)
BANK["b2"] = BANK["b1"] + 0.8


@pytest.fixture(scope="module")
def bank():
    return mx.calibrated(BANK, "graded", population={"zero_share": 0.2})


@pytest.fixture(scope="module")
def people(bank):
    drawn = bank.simulate(200_000)
    return drawn.frame.assign(theta=drawn.truth["theta"])


@pytest.mark.parametrize("name", ["rsm", "zero states", "factor mixture", "factors in groups", "testlets"])
def test_a_saved_models_table_describes_simulated_people(name, tmp_path):
    fit, items = fit_for(name), ["item1", "item3", "item4", "item8"]
    fit.save(tmp_path / "model.json")
    table, drawn = mx.load(tmp_path / "model.json").score_table(items), fit.simulate(200_000)
    by_sum = drawn.truth["theta"].groupby(drawn.frame[items].sum(axis=1))
    assert table["share"].to_numpy() == pytest.approx(by_sum.size().to_numpy() / 200_000, abs=0.003)
    assert (np.abs(table["theta"] - by_sum.mean()) < 4 * by_sum.sem() + 0.003).all()
    assert table["se"].to_numpy() == pytest.approx(by_sum.std().to_numpy(), rel=0.05)
    t_scores = np.polyval(np.polyfit(table["theta"], table["t_score"], 1), drawn.truth["theta"].dropna())
    assert (t_scores.mean(), t_scores.std()) == pytest.approx((50, 10), abs=0.1)


@pytest.mark.parametrize("scale", ["linked", "raw"])
def test_covariates_and_skip_rules_give_the_sum_scores_that_the_checks_expect(scale):
    model = mx.Model("graded", zero_inflated=True, trait_on="x", zero_on="x", scale=scale)
    truth = {**ORDINAL, "zero_share": 0.2, "trait_on": {"x": 1.5}, "zero_on": {"x": -1}}
    frame = mx.simulate(model, truth, covariates={"x": np.arange(900) % 3 == 0}).frame
    frame.loc[frame["item1"] == 0, ["item2", "item3"]] = np.nan
    fit = mx.fit(model, mx.Responses(frame, "item*", asked_if={"item2:item3": "item1"}))
    expected = fit.check().sum_scores["expected"].to_numpy() / fit.n
    assert fit.check().score_table["share"].to_numpy() == pytest.approx(expected, abs=1e-4)
    # The raw scale's own table is for people whose covariates are 0.
    assert np.allclose(fit.score_table()["share"], expected, atol=1e-4) == (scale == "linked")


def test_a_fit_scores_a_subset_only_when_it_is_named():
    fit, answers = fit_for("rsm"), {"item1": 2, "item5": 0}
    padded = pd.DataFrame([answers]).reindex(columns=fit.items["item"].unique())
    pd.testing.assert_frame_equal(fit.score(answers, items=list(answers)), fit.score(padded))
    with pytest.raises(mx.DataError, match="item2"):
        fit.score(answers)


def test_a_crosswalk_describes_simulated_people(bank, people):
    table = bank.crosswalk("q0:q3", "q4:q8")
    given, other = people.loc[:, "q0":"q3"].sum(axis=1), people.loc[:, "q4":"q8"].sum(axis=1)
    assert table["expected"].to_numpy() == pytest.approx(other.groupby(given).mean().to_numpy(), abs=0.06)
    assert table["expected_sd"].to_numpy() == pytest.approx(other.groupby(given).std().to_numpy(), abs=0.06)
    ranks = given.rank(pct=True).groupby(given).first()
    equal_rank = np.quantile(other + rng.uniform(-0.5, 0.5, len(other)), ranks).clip(0, 10)
    assert table["equivalent"].to_numpy() == pytest.approx(equal_rank, abs=0.05)
    with pytest.raises(mx.ModelError, match="both hold q3"):
        bank.crosswalk("q0:q3", "q3:q8")


@pytest.mark.parametrize(
    ("aim", "theta"),
    [({}, np.linspace(-5, 5, 51)), ({"between": (1, 2)}, np.linspace(1, 2, 21)), ({"cutoff": -1}, [-1])],
)
def test_the_short_form_is_the_best_of_all(bank, aim, theta):
    information = bank.information(theta).pivot(index="theta", columns="item", values="information")
    weight = np.ones(len(theta)) if aim else np.exp(-0.5 * theta**2)
    best = min(
        combinations(information, 3), key=lambda own: weight @ (1 / (1 + information[list(own)].sum(axis=1)))
    )
    assert bank.short_form(3, **aim).items == list(best)


def test_the_loss_describes_simulated_people(bank, people):
    form = bank.short_form(3, cutoff=60, on="t_score", keep="q0")
    assert "q0" in form.items
    loss, short = form.loss.set_index("measure")["short"], people[form.items].sum(axis=1)
    error = (short.map(form.score_table["theta"]) - people["theta"]).var()
    is_case, is_positive = people["theta"] > 1, short >= loss["cut-off score"]
    expected = {
        "reliability": 1 - error,
        "correlation with the full sum": short.corr(people.loc[:, "q0":"q8"].sum(axis=1)),
        "sensitivity": is_positive[is_case].mean(),
        "specificity": 1 - is_positive[~is_case].mean(),
    }
    assert loss[list(expected)].to_dict() == pytest.approx(expected, abs=0.006)
    assert loss["error of the T-score"] == pytest.approx(10 * error**0.5, abs=0.03)


def test_a_cut_off_on_the_sum_score_is_the_full_forms_own(bank):
    loss = bank.short_form(3, cutoff=12, on="score").loss.set_index("measure")
    assert loss.loc["cut-off score", "full"] == 12


def test_a_short_form_covers_each_factor():
    fit = fit_for("zero states")
    assert fit.short_form(4).loss.query("measure == 'items'")["short"].tolist() == [2, 2]
    assert set(fit.short_form(2, factor="b").items) < {"item6", "item7", "item8", "item9"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 10}, "from 1 to 9"),
        ({"length": 3, "cutoff": 60}, "on='t_score'"),
        ({"length": 3, "cutoff": 60, "on": "score"}, "beyond the population"),
        ({"length": 3, "between": 1}, "two numbers"),
        ({"length": 3, "keep": "q8", "items": "q0:q5"}, "every item in `keep`"),
    ],
)
def test_refusals(bank, options, message):
    with pytest.raises(mx.ModelError, match=message):
        bank.short_form(**options)


def test_the_figures_show_the_items_values(bank):
    from mixirt.report.figures.canvas import Detached

    drawn = [line.get_xdata() for line in bank.plot_wright_map(Detached()).lines[1:]]
    assert np.array(drawn) == pytest.approx(BANK.sort_values("b1")[["b1", "b2"]].to_numpy())
    (line,) = bank.plot_item_information(Detached(), items="q2").lines
    assert line.get_ydata() == pytest.approx(
        bank.information(line.get_xdata(), items="q2")["information"].to_numpy()
    )


def options_data():
    """The options' codes run from 1 to 3, and the best answer is 2."""
    truth = {"intercepts": [[0.5, 0]] * 6, "category_slopes": [[2, 1]] * 6}
    return mx.simulate("nominal", truth, 1500).frame + 1


def test_a_nominal_score_table_gives_each_options_points_and_no_sum_of_codes():
    fit = mx.fit("nominal", options_data())
    with pytest.warns(mx.MixirtWarning, match="item1: 1 = 0, 2 = 2, 3 = 1; item2"):
        table = fit.score_table()
    assert "raw_score" not in table
    best = fit.score(dict.fromkeys(options_data(), 2))
    assert table["theta"].iloc[-1] == pytest.approx(best["theta"].iloc[0], abs=0.01)


def test_an_option_that_the_fit_never_saw_counts_as_no_answer():
    frame = options_data()
    fit = mx.fit("nominal", frame[frame["item1"] != 3])
    with pytest.warns(mx.MixirtWarning, match="count as no answer: 3 in item1"):
        scores = fit.score(frame.iloc[[0, 0, 0]].assign(item1=[3, np.nan, 2]))
    assert scores["theta"].iloc[0] == scores["theta"].iloc[1] < scores["theta"].iloc[2]


def test_a_sum_without_its_stems_says_that_it_leaves_out_the_skip_rule():
    frame = mx.simulate("2pl", {"difficulty": np.linspace(-1, 1, 6), "discrimination": 1.5}, 800).frame
    frame.loc[frame["item1"] + frame["item2"] == 0, "item3":] = 0
    fit = mx.fit("2pl", mx.Responses(frame, asked_if={"item3:item6": "item1,item2"}))
    with pytest.warns(mx.MixirtWarning, match="lacks a stem of item3, item4, item5 and item6"):
        fit.crosswalk("item1,item2", "item3:item6")


def test_a_crosswalk_between_opposed_instruments_matches_high_with_low():
    table = BANK.assign(factor=["distress"] * 5 + ["calm"] * 4)
    fit = mx.calibrated(table, "graded", population={"correlations": -0.85})
    walk, people = fit.crosswalk("q0:q4", "q5:q8"), fit.simulate(100_000).frame
    source, target = people.iloc[:, :5].sum(axis=1), people.iloc[:, 5:].sum(axis=1)
    assert walk["equivalent"].is_monotonic_decreasing
    assert walk["equivalent"][source].mean() == pytest.approx(target.mean(), abs=0.1)


def test_a_sum_that_falls_with_the_trait_has_no_cut_off_and_a_mixed_one_is_named():
    fit = mx.calibrated({"item": list("pqrstu"), "a": [-1, -2, -1.5, 2, 2, 2], "b": [0, 1, -1] * 2})
    with pytest.raises(mx.ModelError, match="falls as the trait rises"):
        fit.short_form(2, items=list("pqr"), cutoff=1)
    for ask in (fit.score_table, lambda: fit.short_form(3)):
        with pytest.warns(mx.MixirtWarning, match="slopes of p, q and r are negative"):
            ask()


@pytest.mark.parametrize("nominal", ["q0", "q7"], ids=["stem", "follow-up"])
def test_a_skip_rule_goes_by_a_nominal_item_s_lowest_code_and_not_its_lowest_slope(nominal):
    frame = mx.calibrated(BANK, "graded").simulate(2000).frame
    frame[nominal] = 2 - frame[nominal]
    frame = frame.mask(np.outer(frame["q0"] == 0, np.arange(9) >= 6))
    data = mx.Responses(frame, asked_if={"q6:q8": "q0"})
    fit = mx.fit(mx.Model({"*": "graded", nominal: "nominal"}), data)
    drawn = fit.simulate(200_000).frame.astype(float).fillna(0)
    drawn[nominal] = 2 - drawn[nominal]
    shares = np.bincount(drawn.sum(axis=1).astype(int), minlength=19) / len(drawn)
    np.testing.assert_allclose(fit.score_table()["share"], shares, atol=0.003)
