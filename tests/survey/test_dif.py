import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from survey_cases import DESIGN, PLACES, SLOPES, ZERO, base, fit, people, plain, read

import mixirt as mx
from mixirt.checks.significance import holm

GROUPS = ZERO.replace(groups="female")


def test_finds_the_item_that_differs_and_no_other():
    frame = people(6000, slope=0.5, shift=1.0)
    table = fit(GROUPS, read(frame)).dif()
    assert (table["p_holm"] < 0.05).tolist() == (~table["anchor"]).tolist() == [True] + [False] * 6
    theta = frame["theta"][frame["female"] == 1].dropna()
    truth = np.mean(expit(SLOPES[0] * (theta - PLACES[0] - 1)) - expit(SLOPES[0] * (theta - PLACES[0])))
    assert table["score_difference"][0] == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("reader", [read, plain])
def test_each_row_is_the_likelihood_ratio_of_two_ordinary_fits(reader):
    data, anchors = reader(people(shift=0.5)), ["q3", "q4", "q5", "q6"]
    found = fit(GROUPS.replace(shared=anchors), data)
    table = found.dif().set_index("item")
    pd.testing.assert_frame_equal(table, fit(GROUPS, data).dif("q3:q6").set_index("item"), atol=0.01)
    ratios = {
        "q0": mx.lrt(fit(GROUPS.replace(shared=[*anchors, "q0"]), data), found),
        "q4": mx.lrt(found, fit(GROUPS.replace(shared=["q3", "q5", "q6"]), data)),
    }
    for item, ratio in ratios.items():
        expected = [ratio.statistic, ratio.df, ratio.p_value]
        assert table.loc[item, ["statistic", "df", "p_value"]].tolist() == pytest.approx(expected, abs=0.01)


def test_three_groups_and_an_item_that_one_was_not_asked():
    frame = people().assign(q6=people()["q6"].mask(people()["region"] == "west"))
    with pytest.warns(mx.DataNotice, match="no test of q6"):
        table = fit(mx.Model("rasch", groups="region"), read(frame)).dif()
    assert table["df"][:6].tolist() == [2] * 6
    assert table["p_holm"].isna().tolist() == [False] * 6 + [True]


def test_guessing_stays_shared():
    table = fit(mx.Model("3pl", groups="female"), plain(people(shift=1.0))).dif()
    assert (table["df"] == 2).all()
    assert (table["statistic"] > 0).all()
    assert table["item"][table["p_holm"] < 0.05].tolist() == ["q0"]


def test_says_when_most_items_differ():
    frame = people(3000).copy()
    women, items = frame["female"] == 1, [f"q{k}" for k in range(7)]
    frame.loc[women, items] = frame.loc[women, items[::-1]].to_numpy()
    with pytest.warns(mx.DataNotice, match="common scale is in doubt"):
        assert fit(GROUPS, plain(frame)).dif()["anchor"].sum() == 4


def test_holm_equals_r():
    """p.adjust(c(0.04, 0.01, NA, 0.03, 0.6), "holm")"""
    adjusted = holm(np.array([0.04, 0.01, np.nan, 0.03, 0.6]))
    assert adjusted.tolist() == pytest.approx([0.09, 0.04, np.nan, 0.09, 0.6], nan_ok=True)


def test_refusals():
    with pytest.raises(mx.ModelError, match="groups='COLUMN'"):
        base().dif()
    with pytest.raises(mx.ModelError, match="anchors names 'q9'"):
        fit(GROUPS).dif(["q9"])


def test_a_rare_symptom_is_not_made_significant_by_its_design_effect(shared):
    """One woman endorses `legal`, and the sandwich collapses on so thin a cell."""
    frame = pd.read_csv(shared / "data" / "nsduh2018_alcohol_criteria.csv")
    table = fit(GROUPS, mx.Responses(frame, list(frame.columns[:11]), **DESIGN)).dif().set_index("item")
    assert table["p_value"]["legal"] > 0.1
