import numpy as np
import pandas as pd
import pytest
from populations import answers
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


@pytest.mark.parametrize("reader", [read, plain])
@pytest.mark.parametrize("unasked", ["east", "west"])
def test_an_item_is_tested_among_the_groups_that_saw_it(unasked, reader):
    frame, anchors = people(3000).copy(), ["q0", "q1", "q2", "q3", "q4"]
    frame.loc[(frame["region"] == "north") & (frame.index % 2 == 0), "q6"] = 0
    frame["q6"] = frame["q6"].mask(frame["region"] == unasked)
    frame["q5"] = frame["q5"].where(frame["region"] == "north")
    model, data = mx.Model("2pl", groups="region", shared=anchors), reader(frame)
    with pytest.warns(mx.DataNotice, match="no test of q5"):
        table = fit(model.replace(shared=()), data).dif().set_index("item")
    assert table["df"].fillna(0).tolist() == [4] * 5 + [0, 2]
    ratio = mx.lrt(fit(model.replace(shared=[*anchors, "q6"]), data), fit(model, data))
    row = table.loc["q6"]
    assert [row["statistic"], row["df"]] == pytest.approx([ratio.statistic, ratio.df], abs=0.01)
    assert row["p_holm"] < 0.01
    assert (row["group"], row["score_difference"] > 0) == (
        ("west", True) if unasked == "east" else ("north", False)
    )


def test_the_only_link_between_two_groups_is_not_tested():
    frame = people().copy()
    frame.loc[frame["region"] == "west", ["q0", "q1", "q2", "q3"]] = np.nan
    frame.loc[frame["region"] != "west", ["q5", "q6"]] = np.nan
    with pytest.warns(mx.DataNotice, match="no test of q4, q5 and q6"):
        table = fit(mx.Model("rasch", groups="region"), plain(frame)).dif()
    assert table["df"][:4].tolist() == [1] * 4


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


def test_with_latent_classes_it_is_refused():
    with pytest.raises(mx.ModelError, match="classes=1"):
        fit(mx.Model("rasch", groups="female", classes=2), plain(), starts=1).dif()


def ratings(n=1500):
    """Women find q1 harder. The odd and the even items measure two factors."""
    frame = answers(n, 6, factors=2, steps=(-0.7, 0.7)).assign(female=np.arange(n) % 2)
    lower = (np.random.default_rng(0).random(n) < 0.5) & (frame["female"] == 1)
    return frame.assign(q1=(frame["q1"] - lower).clip(0))


@pytest.mark.parametrize(
    ("options", "df"),
    [
        ({"family": "rsm"}, 1),
        ({"family": "nominal"}, 4),
        ({"family": "sequential", "careless": True}, 3),
        ({"factors": {"a": ["q1", "q3", "q5"], "b": ["q2", "q4", "q6"]}}, 3),
        ({"factors": 2}, 2),
        ({"specific": {"s": ["q3", "q5"], "t": ["q2", "q4"]}}, 3),
        ({"style": True}, 3),
    ],
    ids=str,
)
def test_other_models(options, df):
    frame = ratings()
    table = fit(mx.Model(groups="female", **options), plain(frame), starts=1).dif("q2:q6")
    assert table["df"].tolist() == [df] * 6
    assert (table["p_value"].idxmin(), table["p_holm"][0] < 0.001) == (0, True)
    # The groups have one distribution of the traits, so the observed difference is all the item's.
    observed = frame.groupby("female")["q1"].mean().diff()[1]
    assert table["score_difference"][0] == pytest.approx(observed, abs=0.06)
