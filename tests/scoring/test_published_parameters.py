"""Scores from given parameters. The stored tables are R mirt's, from validation/scoring_peers.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from structures import data_for, fit_for

import mixirt as mx
from mixirt.cli.results import with_context
from mixirt.report.tables import beside_items

STORED = Path(__file__).parent / "stored"
FAMILIES = {"graded": "graded", "gpcm": "gpcm", "pcm": "pcm", "nominal": "nominal", "mixed": "graded"}
CASES = [(name, form) for name in FAMILIES for form in ("intercepts", "thresholds")]
CASES.remove(("pcm", "thresholds"))
BANK = pd.DataFrame(
    {"item": ["sad", "tired", "q3"], "a": [3.1, 1.8, 1.2], "b1": [0.2, -0.6, -1], "b2": [1.4, 0.9, 0.3]}
)
LONG = BANK.set_axis(["item", "discrimination", "threshold_1", "threshold_2"], axis=1).melt(
    "item", var_name="parameter", value_name="estimate"
)
PATIENT = {"sad": 2, "tired": 0, "q3": 1}

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")


def by_hand(answers, mean=0.0, sd=1.0):
    theta = np.linspace(-12, 12, 4001)
    weight = np.exp(-0.5 * ((theta - mean) / sd) ** 2)
    for item, a, *b in BANK[BANK["item"].isin(answers)].itertuples(index=False):
        weight *= -np.diff(expit(a * (theta - np.array(b)[:, None])), axis=0, prepend=1, append=0)[
            answers[item]
        ]
    return np.average(theta, weights=weight)


def theta_of(fit, answers):
    return fit.score(answers)["theta"].item()


@pytest.mark.parametrize(("name", "form"), CASES)
def test_scores_tables_and_information_agree_with_mirt(name, form):
    fit = mx.calibrated(STORED / f"{name}_{form}.csv", FAMILIES[name])
    people = pd.read_csv(STORED / f"{name}_eap.csv")
    assert fit.score(people)[["theta", "se"]].to_numpy() == pytest.approx(
        people.iloc[:, -2:].to_numpy(), abs=1e-5
    )
    if name != "nominal":
        sums, information = (pd.read_csv(STORED / f"{name}_{part}.csv") for part in ("eapsum", "information"))
        assert fit.score_table().iloc[:, :3].to_numpy() == pytest.approx(sums.to_numpy(), abs=1e-4)
        found = fit.information([-2, 0, 1.5])["information"].to_numpy()
        assert found == pytest.approx(information.to_numpy().T.ravel(), abs=1e-6)


@pytest.mark.parametrize("file", ["factors_intercepts.csv", "factors_printed.txt"])
def test_correlated_factors_agree_with_mirt(file):
    people = pd.read_csv(STORED / "factors_eap.csv")
    scores = mx.calibrated(STORED / file, "graded").score(people.iloc[:, :6])
    found = scores[["theta_F1", "theta_F2", "se_F1", "se_F2"]].to_numpy()
    assert found == pytest.approx(people.iloc[:, 6:].to_numpy(), abs=1e-4)


def test_one_patient_on_any_of_the_items():
    fit = mx.calibrated(BANK, "graded")
    for answers in (PATIENT, {"tired": 0}):
        assert theta_of(fit, answers) == pytest.approx(by_hand(answers), abs=1e-5)
    assert fit.score(PATIENT, items="tired")["theta"].item() == theta_of(fit, {"tired": 0})
    with pytest.raises(mx.DataError, match="'Q03' is nearly the item 'q3'"):
        fit.score({"sad": 0, "Q03": 1})


def test_the_given_scale_is_kept_and_saved(tmp_path):
    mx.calibrated(BANK, "graded", population={"mean": 0.7, "sd": 1.5}).save(tmp_path / "bank.json")
    fit, expected = mx.load(tmp_path / "bank.json"), by_hand(PATIENT, 0.7, 1.5)
    assert fit.items["estimate"].to_numpy() == pytest.approx(BANK.iloc[:, 1:].to_numpy().ravel())
    assert fit.items["se"].isna().all()
    found = fit.score(PATIENT)[["theta", "t_score"]].iloc[0].tolist()
    assert found == pytest.approx([expected, 50 + 10 * (expected - 0.7) / 1.5], abs=1e-4)
    assert "from given parameters" in str(fit)


def test_a_table_as_a_paper_prints_it(tmp_path):
    (tmp_path / "paper.csv").write_text(
        "Item ID,Wording,Slope,Threshold 1,Threshold 2,Threshold 3\n"
        "sad,I felt sad,1.55 (0.21),0.2,1.4,—\nSomatic,,,,,\n"
        "tired,I was tired,0.9***,−0.6,0.9,\nq3,Other,0.6,−1.0 (0.1),0.3,\n",
        "utf-8",
    )
    fit = mx.calibrated(tmp_path / "paper.csv", "graded", scaling=2)
    assert theta_of(fit, PATIENT) == pytest.approx(by_hand(PATIENT), abs=1e-5)


def test_the_rows_of_a_long_table_may_come_in_any_order():
    assert theta_of(mx.calibrated(LONG[::-1], "graded"), PATIENT) == pytest.approx(by_hand(PATIENT), abs=1e-5)


@pytest.mark.parametrize("family", ["gpcm", "sequential"])
def test_unordered_thresholds_go_by_their_numbers_and_not_their_rows(family):
    steps = np.sin(np.arange(1, 12))
    wide = pd.DataFrame([["q", 1.5, *steps]], columns=["item", "a", *(f"b{k}" for k in range(1, 12))])
    names = ["discrimination", *(f"threshold_{k}" for k in range(1, 12))]
    long = pd.DataFrame({"item": "q", "parameter": names, "estimate": [1.5, *steps]})
    found = mx.calibrated(long.sort_values("parameter"), family)  # threshold_10 comes before threshold_2
    assert found.items["estimate"].tolist() == pytest.approx([1.5, *steps])
    pd.testing.assert_frame_equal(found.score_table(), mx.calibrated(wide, family).score_table())


def test_a_column_or_a_model_names_each_items_factor():
    table = pd.concat([BANK, BANK.assign(item=["x", "y", "z"])], ignore_index=True)
    model = mx.Model(factors={"low": "sad:q3", "tense": "x:z"})
    for given, family in ((table, model), (table.assign(factor=["low"] * 3 + ["tense"] * 3), "graded")):
        scores = mx.calibrated(given, family, population={"correlations": 0.6}).score(PATIENT)
        found = scores[["theta_low", "theta_tense"]].iloc[0].tolist()
        assert found == pytest.approx(by_hand(PATIENT) * np.array([1, 0.6]), abs=1e-4)


def test_a_rasch_table_in_the_normal_metric():
    fit = mx.calibrated({"item": ["p", "q"], "b": [0, 1]}, "rasch", scaling=1.7)
    assert fit.items["estimate"].tolist() == pytest.approx([1.7, 0, 1.7, 1])


def test_codes_and_reversed_items():
    fit = mx.calibrated(BANK, "graded", codes="1:3", reverse="tired")
    assert theta_of(fit, {"sad": 3, "tired": 3, "q3": 2}) == pytest.approx(by_hand(PATIENT), abs=1e-5)
    assert fit.score_table()["raw_score"].tolist() == list(range(3, 10))
    plain = mx.calibrated(BANK, "graded")
    for from_one in ({"sad": 3, "tired": 1}, pd.DataFrame([{"sad": 1, "tired": 2, "q3": 1}] * 14)):
        with pytest.raises(mx.DataError, match='codes="1:3"'):
            plain.score(from_one)
    with pytest.raises(mx.DataError, match="same `codes`"):
        plain.score(mx.Responses({"sad": [1, 2]}, codes="1:3"))
    with pytest.warns(mx.DataNotice, match="No answer is 0"):
        plain.score({"sad": 1, "tired": 2, "q3": 1})


def test_a_fits_own_items_know_their_codes(tmp_path):
    frame = 2 * mx.example().frame.loc[:, "interest":"energy"] + 1
    frame["mood"] = 8 - frame["mood"]
    fit = mx.fit("gpcm", mx.Responses(frame, reverse="mood"))
    with_context(fit.items).to_csv(tmp_path / "own.csv", index=False)
    for again in map(mx.calibrated, (fit.items, tmp_path / "own.csv")):
        pd.testing.assert_frame_equal(again.score(frame), fit.score(frame), atol=1e-6)
        pd.testing.assert_frame_equal(again.score_table(), fit.score_table(), atol=1e-6)


def test_categories_that_nobody_chose():
    frame = mx.example().frame.loc[:, "interest":"energy"].copy()
    frame["mood"], frame["sleep"] = frame["mood"].replace(3, 2), frame["sleep"].replace(1, 0)
    fit, new = (
        mx.fit("graded", mx.Responses(frame, codes="0:3")),
        pd.DataFrame([[0, 3, 1, 0], [3, 3, 3, 3]], columns=frame.columns),
    )
    again = mx.calibrated(fit.items, codes="0:3")
    pd.testing.assert_frame_equal(again.score(new), fit.score(new), atol=1e-6)
    table = fit.score_table()
    assert (table["score"].max(), table["share"].iloc[-1]) == (12, 0)
    assert table["theta"].iloc[-1] == pytest.approx(fit.score(new)["theta"].iloc[-1], abs=1e-3)


@pytest.mark.parametrize(
    "name", ["rsm", "zero states", "factor mixture", "careless binary and zero", "style"]
)
def test_a_fits_own_tables_give_its_scores(name):
    fit, rows = fit_for(name), data_for(name).frame.iloc[:20]
    tables = beside_items(fit.record.estimates, fit.record.parameterisation)
    again = mx.calibrated({"items": fit.items} | {key: own for key, own in tables.items() if len(own)})
    pd.testing.assert_frame_equal(again.score(rows), fit.score(rows), atol=2e-3)
    if name == "rsm":  # whose items say what the trait's SD was
        pd.testing.assert_frame_equal(mx.calibrated(fit.items).score(rows), fit.score(rows), atol=1e-6)
    else:
        with pytest.raises(mx.ModelError, match="depend on more than the items"):
            mx.calibrated(fit.items)


def test_simulation_too_reads_thresholds_by_their_numbers():
    table = LONG.sort_values("item", kind="stable")
    backwards = table.sort_values(["item", "parameter"], ascending=[True, False])
    first, second = (mx.simulate("gpcm", own, 200, seed=1).frame for own in (table, backwards))
    pd.testing.assert_frame_equal(first, second)


def test_the_classes_of_a_fits_tables_may_come_in_any_order():
    fit, rows = fit_for("factor mixture"), data_for("factor mixture").frame.iloc[:20]
    tables = {"items": fit.items} | beside_items(fit.record.estimates, fit.record.parameterisation)
    backwards = {
        key: own.sort_values("class", ascending=False, kind="stable")
        for key, own in tables.items()
        if len(own)
    }
    pd.testing.assert_frame_equal(mx.calibrated(backwards).score(rows), fit.score(rows), atol=2e-3)


@pytest.mark.parametrize(
    ("table", "family", "message"),
    [
        (BANK, None, "do not show the family"),
        (BANK, "2pl", "has 3 categories"),
        (BANK.drop(columns="a"), "graded", "no discrimination for sad"),
        (BANK.assign(a=[1, None, 2]), "graded", "no discrimination for tired"),
        (BANK.drop(columns="item"), "graded", "does not name its items"),
        (BANK.assign(item="sad"), "graded", "given twice"),
        (BANK.assign(b2=-3), "graded", "must increase"),
        (BANK.assign(b2="high"), "graded", "not a number"),
        (BANK.assign(location=1), "gpcm", "combine any location"),
        (BANK.assign(a2=0.5), "graded", "their correlations"),
        (BANK[["item", "a"]], "graded", "no thresholds"),
        (BANK[["item", "a", "b1"]].assign(c=0.2), "2pl", "has an asymptote"),
        (BANK, mx.Model(zero_inflated=True), "needs 'zero_share'"),
        (BANK, mx.Model(classes=2), "the model's classes"),
        (BANK[["item", "b1"]], None, "no discrimination"),
        (LONG.replace({"threshold_1": "threshold_0", "threshold_2": "threshold_1"}), "graded", "from 1"),
        (LONG.assign(**{"class": "low"}), "graded", "number in every row"),
        (LONG.assign(**{"class": [1] * 8 + [None]}), "graded", "number in every row"),
    ],
)
def test_refusals(table, family, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.calibrated(table, family)


def test_tables_that_are_empty_for_the_model_change_nothing():
    fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
    plain = mx.fit("graded", mx.example())
    for own in (fit, plain):
        tables = {name: getattr(own, name) for name in ("items", "classes", "factors", "zero_odds_ratios")}
        again = mx.calibrated(tables)
        assert again.model == own.model
        pd.testing.assert_frame_equal(again.score_table(), own.score_table(), atol=1e-6)


@pytest.mark.parametrize("family", ["graded", "nominal"])
@pytest.mark.parametrize("unused", [0, 1])
@pytest.mark.parametrize("reverse", [[], ["sleep"]])
def test_a_fits_own_table_tells_which_of_the_two_lowest_codes_nobody_chose(family, unused, reverse):
    frame = mx.example().frame.loc[:, "interest":"despair"]
    frame["sleep"] = frame["sleep"].replace(unused, unused + 1)
    frame[reverse] = 3 - frame[reverse]
    fit = mx.fit(family, mx.Responses(frame, codes="0:3", reverse=reverse))
    given = mx.calibrated(fit.items)
    np.testing.assert_allclose(given.score(frame)["theta"], fit.score()["theta"], atol=2e-3)
    columns = ["score", "theta"]
    np.testing.assert_allclose(given.score_table()[columns], fit.score_table()[columns], atol=2e-3)


def test_a_fits_own_table_is_read_with_its_header_in_capitals():
    fit, rows = fit_for("rsm"), data_for("rsm").frame.iloc[:20]
    table = pd.DataFrame(with_context(fit.items).to_dict("list")).rename(columns=str.upper)
    np.testing.assert_allclose(mx.calibrated(table).score(rows)["theta"], fit.score(rows)["theta"], atol=2e-3)
