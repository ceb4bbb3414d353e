"""Links between calibrations. The stored constants are EqUMP's, from validation/linking.py --peer."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kinds import ORDINAL
from structures import data_for, fit_for

import mixirt as mx

PEER = json.loads((Path(__file__).parent / "stored/peer_links.json").read_text())
METHODS = "stocking-lord", "haebara", "mean-mean", "mean-sigma"

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")


def given(values, family):
    thresholds = pd.DataFrame(values["b"]).rename(columns=lambda k: f"b{k + 1}")
    table = thresholds.assign(**{key: own for key, own in values.items() if key != "b"})
    return mx.calibrated(table.rename(index="q{}".format), family)


def fitted(seed, n=1500, family="graded", **changes):
    truth = {**ORDINAL, **changes} | ({"discrimination": 1} if family == "pcm" else {})
    return mx.fit(family, mx.simulate(family, truth, n, seed), workers=1)


@pytest.fixture(scope="module")
def pair():
    return fitted(1, mean=0.5, sd=1.2), fitted(2)


@pytest.mark.parametrize("family", PEER)
@pytest.mark.parametrize("method", METHODS)
def test_the_constants_agree_with_a_peer(family, method):
    found = mx.link(*(given(values, family) for values in PEER[family]["tables"]), method)
    assert [found.slope, found.intercept] == pytest.approx(PEER[family]["constants"][method], abs=1e-4)
    assert np.isnan(found.slope_se)


@pytest.mark.parametrize("method", METHODS)
def test_the_errors_are_those_of_redrawn_parameters(pair, method):
    """Along each of the covariance's axes in turn, with the whole link solved again."""
    source, target = (
        mx.fit("graded", fit.record.sample.data.frame.iloc[:, 3:6].clip(upper=2), workers=1) for fit in pair
    )
    found, variance = mx.link(source, target, method), 0
    tables = [fit.items for fit in (source, target)]
    for side, fit in enumerate((source, target)):
        record = fit.record
        for axis in 1e-3 * np.linalg.cholesky(record.covariance.matrix).T:
            params = record.parameterisation.unpack(record.solution.x + axis)
            moved = tables[side].assign(estimate=np.hstack([params.slope[0], params.location[0]]).ravel())
            again = mx.link(*(mx.calibrated(moved if k == side else tables[k]) for k in (0, 1)), method)
            variance += (1e3 * (again.constants["estimate"] - found.constants["estimate"])) ** 2
    assert [found.slope_se, found.intercept_se] == pytest.approx(np.sqrt(variance), rel=0.02)


def test_the_linked_fit_is_on_the_targets_scale(pair, tmp_path):
    source, found = pair[0], mx.link(*pair)
    assert (np.abs(found.constants["estimate"] - [1.2, 0.5]) < 3 * found.constants["se"]).all()
    assert not found.anchors["drift"].any()
    found.fit.save(tmp_path / "linked.json")
    scores, before = mx.load(tmp_path / "linked.json").score(source.record.sample.data), source.score()
    assert scores["theta"].to_numpy() == pytest.approx(found.slope * before["theta"] + found.intercept)
    assert scores["t_score"].to_numpy() == pytest.approx(50 + 10 * scores["theta"])
    again = mx.link(found.fit, pair[1])
    assert (again.slope, again.intercept) == pytest.approx((1, 0), abs=1e-6)
    assert again.fit.items["estimate"].to_numpy() == pytest.approx(found.fit.items["estimate"], abs=1e-5)


def test_a_designs_degrees_of_freedom_count():
    from scipy import stats

    frame = mx.example().frame
    fit = mx.fit("graded", mx.Responses(frame, "interest:energy", strata="stratum", psu="psu"))
    freedom = len(frame.groupby(["stratum", "psu"])) - frame["stratum"].nunique()
    found = mx.link(fit, mx.calibrated(fit.items.assign(estimate=fit.items["estimate"] + 0.1)))
    assert found.constants["upper"][0] == pytest.approx(
        found.slope + stats.t.ppf(0.975, freedom) * found.slope_se
    )
    assert (found.anchors["p"] > stats.chi2.sf(found.anchors["chi2"], found.anchors["df"])).all()


def test_only_the_drifting_anchor_is_flagged(pair):
    source = fitted(3, 20_000, thresholds=ORDINAL["thresholds"] + 0.9 * (np.arange(9) == 2)[:, None])
    with pytest.warns(mx.DataNotice, match="anchors drift: item3"):
        anchors = mx.link(source, pair[1]).anchors
    assert anchors.query("drift")["item"].tolist() == ["item3"]
    assert anchors["difference"][2] < 0


@pytest.mark.parametrize("method", METHODS)
def test_rasch_items_keep_their_unit(method):
    found = mx.link(fitted(1, family="pcm", mean=0.5, sd=1.4), fitted(2, family="pcm"), method)
    assert (found.slope, found.slope_se) == (1, 0)
    assert found.intercept == pytest.approx(0.5, abs=3 * found.intercept_se)


def test_each_factor_has_its_own_link():
    source = fit_for("zero states")
    items, slope = source.items, source.items["item"].map(lambda item: 2 if item < "item6" else 0.5)
    moved = np.where(
        items["parameter"] == "discrimination", items["estimate"] / slope, items["estimate"] * slope + 1
    )
    target = mx.calibrated(items.assign(estimate=moved), population={"correlations": 0.5})
    found, rows = mx.link(source, target, "haebara"), data_for("zero states").frame.iloc[:9]
    assert found.slope.to_dict() == pytest.approx({"a": 2, "b": 0.5})
    assert found.fit.score(rows)["theta_b"].to_numpy() == pytest.approx(
        0.5 * source.score(rows)["theta_b"] + 1
    )
    assert found.fit.zero_share == source.zero_share


def test_refusals(pair):
    mixture = fit_for("factor mixture")
    assert mx.link(mixture, mixture, classes=(2, 2)).intercept.tolist() == pytest.approx([0, 0], abs=1e-6)
    cases = {
        "which class of the source": (mixture, mixture),
        "share no item": (pair[0], given(PEER["graded"]["tables"][0], "graded")),
        "one family": (pair[0], fit_for("rsm")),
        "two fits": (pair[0], pair[1].items),
    }
    for message, fits in cases.items():
        with pytest.raises(mx.ModelError, match=message):
            mx.link(*fits)


def test_a_link_names_the_anchors_that_only_one_fit_reverses():
    frame = mx.simulate("2pl", {"difficulty": np.linspace(-1, 1, 4), "discrimination": 1.5}, 800).frame
    source, target = (mx.fit("2pl", mx.Responses(frame, reverse=reverse)) for reverse in ("item*", None))
    with pytest.warns(mx.MixirtWarning, match="Only one of the two fits reverses item1, item2, item3 and"):
        mx.link(source, target)


@pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
def test_linking_a_fit_of_two_occasions_to_itself_changes_no_score():
    model = mx.Model("2pl", occasions={"before": "*_t1", "after": "*_t2"})
    truth = {"items": [f"q{j}_t{t}" for t in (1, 2) for j in range(4)], "difficulty": [-1, 0, 0.5, 1] * 2}
    truth |= {"discrimination": 1.5, "correlations": 0.6, "mean": {"after": -0.6}, "sd": {"after": 1.3}}
    fit = mx.fit(model, mx.simulate(model, truth, 800))
    pd.testing.assert_frame_equal(mx.link(fit, fit).fit.score(), fit.score(), atol=1e-4)
