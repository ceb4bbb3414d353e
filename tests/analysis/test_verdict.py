"""`analyze` on data whose truth is known. validation/verdict.py measures the rates."""

import logging
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from populations import answers
from scipy.signal import find_peaks

import mixirt as mx

CASES = {  # how the data are drawn, then the finding, a zero class, a non-normal trait
    "normal": ({"n": 1000}, "one population", False, False),
    "skewed": ({"n": 4000, "trait": "skewed", "steps": (-1, 1)}, "one population", False, True),
    "two levels": ({"n": 4000, "trait": "bimodal"}, "one population", False, True),
    "zero class": ({"n": 2000, "zero": 0.3}, "one population", True, False),
    "guessing": ({"n": 5000, "trait": "bimodal", "guessing": 0.2}, "one population", False, True),
    "classes": ({"n": 2000, "items": 18, "shift": 1.5}, "latent classes", False, False),
    "two factors": ({"n": 3000, "items": 24, "factors": 2}, "second dimension", False, False),
}


@cache
def analysis_of(case):
    return mx.analyze(answers(**CASES[case][0]), workers=1)


@pytest.mark.parametrize("case", CASES)
def test_the_truth_is_found(case):
    analysis, (_, finding, zero_inflated, non_normal) = analysis_of(case), CASES[case]
    verdict, best = analysis.verdict, analysis.best
    assert (verdict.finding, verdict.zero_inflated, verdict.non_normal) == (
        finding,
        zero_inflated,
        non_normal,
    )
    assert verdict.classes == best.model.classes == (2 if finding == "latent classes" else 1)
    assert best.converged
    assert verdict.factors == len(best.model.factors or [1]) == CASES[case][0].get("factors", 1)
    assert not (best.model.specific or verdict.style or verdict.careless or verdict.speeded)
    assert not any(problem.is_degenerate for problem in best.problems)


@pytest.mark.parametrize("case", CASES)
def test_every_fit_is_kept_with_the_three_of_wall_et_al(case):
    analysis = analysis_of(case)
    table, family = analysis.table.set_index("model"), "graded" if case == "skewed" else "2pl"
    assert {family, f"{family}, zero class", f"{family}, zero class, mixture:2"} <= analysis.fits.keys()
    assert table["bic"].to_dict() == {name: fit.bic for name, fit in analysis.fits.items()}
    assert table["bic"].is_monotonic_increasing
    assert table["best"].sum() == 1
    assert all(name in str(analysis) for name in analysis.fits)


def test_the_margin_in_the_verdict_is_the_table_s():
    analysis = analysis_of("classes")
    name, margin, side = re.search(
        r"classes \((.*?)\) is ([\d,]+) (worse|better) in BIC", analysis.verdict.text
    ).groups()
    gap = analysis.fits[name].bic - analysis.best.bic
    assert (f"{abs(gap):,.0f}", gap > 0) == (margin, side == "worse")


def test_the_shifted_items_are_named():
    differences = analysis_of("classes").differences.query("differs")
    assert set(differences["item"]) == {f"q{k}" for k in range(1, 19) if k % 3}
    assert differences["estimate"].abs().mean() == pytest.approx(1.5, abs=0.2)


def test_it_says_what_the_usual_analysis_would_do():
    analysis = analysis_of("zero class")
    assert analysis.usual_classes > 1
    assert "would have claimed" in analysis.verdict.text
    assert analysis.best.zero_share == pytest.approx(0.3, abs=0.03)
    assert "discriminations are off by a median of +" in analysis.verdict.text


def test_classes_that_use_the_categories_differently_are_a_response_style():
    narrow, wide = answers(1200, 8, 1, steps=(-0.4, 0, 0.4)), answers(1200, 8, 2, steps=(-2, 0, 2))
    verdict = mx.analyze(pd.concat([narrow, wide]), family="graded", max_classes=2).verdict
    assert verdict.finding == "latent classes"
    assert "response style" in verdict.text


def test_a_class_of_a_symptom_survey_reports_its_own_symptoms_more_often():
    rng = np.random.default_rng(0)
    profile = (rng.random((3000, 1)) < 0.3) * np.resize([2.5, -2.5, 0], 12)
    logit = 1.5 * rng.standard_normal((3000, 1)) - 2 + profile
    frame = pd.DataFrame(1 * (rng.logistic(size=logit.shape) < logit), columns=range(1, 13)).add_prefix("q")
    text = mx.analyze(frame, max_classes=2, workers=1).verdict.text
    more, less = re.search("class 2 reports (.*) more often, and reports (.*) less often", text).groups()
    assert {"q1", "q4", "q7", "q10"} <= set(re.findall(r"q\d+", more))
    assert {"q2", "q5", "q8", "q11"} <= set(re.findall(r"q\d+", less))


def test_a_repeated_item_is_named_and_makes_no_classes():
    frame = answers(3000, 10)
    frame["echo"] = frame["q5"].where(np.random.default_rng(2).random(3000) < 0.85, 1 - frame["q5"])
    analysis = mx.analyze(frame)
    assert analysis.dependent_items == (("q5", "echo"),)
    assert analysis.verdict.finding == "one population"
    assert list(analysis.best.model.specific.values()) == [("q5", "echo")]


def test_items_that_imply_each_other_make_no_classes():
    frame, rng = answers(2000, 10), np.random.default_rng(1)
    for part, item in {"q11": "q5", "q12": "q6"}.items():
        frame[part] = frame[item] * (rng.random(2000) < 0.97)
    assert mx.analyze(frame, family="2pl", max_classes=4).verdict.classes == 1


def test_the_factors_found_are_delivered_with_their_scores():
    best = analysis_of("two factors").best
    assert [set(items) for items in best.model.factors.values()] == [
        {f"q{k}" for k in range(first, 25, 2)} for first in (1, 2)
    ]
    assert {"theta", "theta_F1", "theta_F2"} <= set(best.score())


def test_the_user_s_own_scales_are_kept_only_if_they_fit_better():
    scales = {"odd": [f"q{k}" for k in range(1, 13, 2)], "even": [f"q{k}" for k in range(2, 13, 2)]}
    two, one = (mx.analyze(answers(1000, factors=k), factors=scales, max_classes=1) for k in (2, 1))
    assert (list(two.best.model.factors), two.verdict.finding) == (["odd", "even"], "second dimension")
    assert (one.verdict.factors, one.verdict.finding) == (1, "one population")
    assert "the given factors" in one.verdict.text
    with pytest.raises(mx.ModelError, match="q99"):
        mx.analyze(answers(100), factors={"a": "q1:q6", "b": "q99"})


def test_a_continuous_style_is_one_population_with_one_hump():
    rng = np.random.default_rng(4)
    level = 1.5 * (rng.standard_normal((1200, 1)) - np.linspace(-1, 1, 8)) + rng.logistic(size=(1200, 8))
    steps = np.exp(0.5 * rng.standard_normal((1200, 1, 1))) * [0, 1.2, 2.4] - 1.2
    analysis = mx.analyze(
        pd.DataFrame((level[..., None] > steps).sum(axis=2)).add_prefix("q"), family="graded"
    )
    assert (analysis.verdict.finding, analysis.verdict.style, analysis.usual_classes > 1) == (
        "one population",
        True,
        True,
    )
    assert analysis.record.contest.lead < 0
    assert humps(analysis) == 1


def humps(analysis):
    heights = [bar.get_height() for bar in analysis.plot_kinds_or_degrees().patches]
    return len(find_peaks([0, *heights, 0], prominence=5)[0])


def test_true_classes_show_two_humps():
    assert humps(analysis_of("classes")) == 2


def test_rost_s_mirrored_classes_are_found():
    rng = np.random.default_rng(3)
    level = rng.standard_normal((1800, 1)) - np.linspace(-2.7, 2.7, 10) * rng.choice([-1, 1], (1800, 1))
    best = mx.analyze(pd.DataFrame((rng.logistic(size=level.shape) < level).astype(int)).add_prefix("q")).best
    assert best.model == mx.Model("rasch", classes=2)


def test_careless_answers_are_named_and_make_no_classes():
    frame, rng = answers(1000, 12, steps=(-2, -0.7, 0.7, 2)), np.random.default_rng(5)
    frame.iloc[:60] = rng.integers(5, size=(60, 12))
    analysis = mx.analyze(frame, family="graded")
    assert (analysis.verdict.finding, analysis.verdict.careless) == ("one population", True)
    assert analysis.best.careless_share == pytest.approx(0.06, abs=0.02)


def test_a_zero_class_that_a_small_sample_cannot_establish_is_not_denied():
    rng = np.random.default_rng(1)
    level = rng.standard_normal((200, 1)) - np.linspace(1, 3, 8)
    present = (rng.logistic(size=level.shape) < level) * (rng.random((200, 1)) > 0.4)
    analysis = mx.analyze(pd.DataFrame(present.astype(int)).add_prefix("q"))
    low, high = map(int, re.search(r"from (\d+)% to (\d+)%", analysis.verdict.text).groups())
    assert not analysis.verdict.zero_inflated
    assert low < 40 < high
    assert not any("3pl" in name for name in analysis.fits)


def test_classes_that_only_stood_in_for_a_zero_class_leave_nothing_undecided():
    findings = {
        mx.analyze(answers(500, 8, seed, zero=0.25), max_classes=2).verdict.finding for seed in range(4)
    }
    assert findings == {"one population"}


def test_each_stage_is_logged(caplog):
    with caplog.at_level(logging.INFO, "mixirt"):
        mx.analyze(answers(300, 6))
    assert [stage for stage in ("factors", "latent classes") if stage in caplog.text] == [
        "factors",
        "latent classes",
    ]


def test_the_search_can_be_restricted():
    analysis = mx.analyze(answers(**CASES["classes"][0]), family="rasch", max_classes=1)
    assert {(fit.model.family, fit.model.classes) for fit in analysis.fits.values()} == {("rasch", 1)}
    assert "Latent classes were not tried" in analysis.verdict.text


def test_the_bootstrap_is_added_on_request():
    analysis = mx.analyze(answers(400, 8), family="rasch", bootstrap=39, workers=1)
    (test,) = analysis.bootstrap
    assert test.p_value > 0.05
    assert f"p = {test.p_value:.3f} for two classes against one" in analysis.verdict.text


@pytest.mark.slow
def test_the_real_phq9_has_a_response_style(shared):
    data = mx.read(shared / "data" / "nhanes2017_phq9.csv", items="interest:self_harm")
    verdict = mx.analyze(data).verdict
    assert (verdict.classes, verdict.style) == (1, True)


def test_rasch_items_go_on_one_factor_each():
    """Four items measure both factors. With slopes fixed at 1 on each, they would spoil the proposal."""
    rng = np.random.default_rng(3)
    theta = rng.multivariate_normal([0, 0], [[2.5, 1.25], [1.25, 2.5]], 1500)
    weights = np.repeat([[1, 0], [0, 1], [0.58, 0.58]], [6, 6, 4], axis=0)
    level = theta @ weights.T - np.resize([-1, 0, 1], 16)
    frame = pd.DataFrame(rng.logistic(size=level.shape) < level, dtype=int).add_prefix("q")
    analysis = mx.analyze(frame, family="rasch", max_classes=1, workers=1)
    assert analysis.verdict.finding == "second dimension"
    assert sum(map(len, analysis.best.model.factors.values())) == 16


def test_weakly_dependent_rare_symptoms_make_no_classes(shared):
    data = mx.read(shared / "data" / "nsduh2014_pain_relievers.csv", items="hydrocd:vicolor")
    analysis = mx.analyze(data, workers=1)
    assert analysis.verdict.classes == 1
    assert {"oxycodp", "vicolor"} in map(set, analysis.best.model.specific.values())


def test_each_factor_s_zero_state_is_given_by_name():
    rng = np.random.default_rng(4)
    theta = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 3000).repeat(7, axis=1)
    is_affected = (rng.random((3000, 2)) > [0.3, 0.5]).repeat(7, axis=1)
    reported = rng.logistic(size=theta.shape) < 1.5 * theta + np.resize([1.5, 0.5, -0.5], 14)
    frame = pd.DataFrame(reported & is_affected, dtype=int).add_prefix("q")
    text = mx.analyze(frame, max_classes=1, workers=1).verdict.text
    shares = re.search(r"(\d+)% for F1 and (\d+)% for F2", text).groups()
    assert [*map(int, shares)] == pytest.approx([30, 50], abs=3)


def with_a_dependent_pair(seed, n, items, factors=1, shift=0.0):
    rng = np.random.default_rng(seed)
    theta = (rng.standard_normal((n, 1)) + rng.standard_normal((n, factors))) / np.sqrt(2)
    moved = shift * np.resize([1, -1, 0], items) * (rng.random((n, 1)) < 0.4)
    distance = theta.repeat(items // factors, axis=1) - np.resize([-0.5, 1, 0.3, -1], items) - moved
    level = np.resize([1.2, 2.4, 1.9, 1.5, 2.2], items) * distance
    level[:, 1:3] += 2 * rng.standard_normal((n, 1))
    return pd.DataFrame(rng.logistic(size=level.shape) < level, dtype=int).add_prefix("q")


@pytest.mark.parametrize("seed", [2, 3])
def test_a_prior_or_a_specific_factor_that_only_a_poorer_model_needed_is_dropped(seed):
    model = mx.analyze(with_a_dependent_pair(seed, 3000, 10, factors=2), max_classes=1, workers=1).best.model
    assert (model.family, model.priors, len(model.factors)) == ("2pl", "default", 2)
    assert list(model.specific.values()) == [("q1", "q2")]


def test_factors_are_found_among_binary_and_graded_items_together():
    binary, graded = (answers(2000, 16, factors=2, steps=steps) for steps in [(0,), (-1, 1)])
    analysis = mx.analyze(binary.iloc[:, :8].join(graded.iloc[:, 8:]), max_classes=1, workers=1)
    assert analysis.verdict.factors == 2


def test_established_classes_get_their_dependent_items():
    model = mx.analyze(with_a_dependent_pair(1, 1500, 18, shift=1.5), workers=1).best.model
    assert (model.classes, list(model.specific.values())) == (2, [("q1", "q2")])


@pytest.fixture
def validated(monkeypatch):
    """One data set of validation/verdict.py, by the end of its cell's name."""
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "validation")
    import verdict

    def run(name, replication, seed):
        [cell] = [cell for cell in verdict.CELLS if verdict.label(cell).endswith(name)]
        return verdict.run(cell, replication, seed)

    return run


def test_a_rough_fit_that_seems_singular_is_finished_and_not_thrown_away(validated):
    found = validated("two factors: 28 2pl items, n = 2,000, skew +1.4", replication=2, seed=2028)
    assert found["model"] == "2pl, 2 factors, skew-normal"


def test_a_small_class_that_stands_for_asymmetric_curves_is_not_claimed(validated):
    assert validated("Asymmetric curves, n = 20,000", replication=2, seed=2029)["finding"] == "one population"
