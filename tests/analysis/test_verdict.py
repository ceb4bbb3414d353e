"""`analyze` on data whose truth is known. validation/verdict.py measures the rates."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from populations import answers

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
    assert not best.model.specific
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
    one_class = analysis.table.query("classes == 1 and not model.str.contains('specific factor')")
    assert f"improve BIC by {one_class['bic'].min() - analysis.best.bic:,.0f} " in analysis.verdict.text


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


def test_a_repeated_item_is_named_and_makes_no_classes():
    frame = answers(3000, 10)
    frame["echo"] = frame["q5"].where(np.random.default_rng(2).random(3000) < 0.85, 1 - frame["q5"])
    analysis = mx.analyze(frame)
    assert analysis.dependent_items == (("q5", "echo"),)
    assert analysis.verdict.finding == "one population"


def test_the_search_can_be_restricted():
    analysis = mx.analyze(answers(**CASES["classes"][0]), family="rasch", max_classes=1)
    assert {(fit.model.family, fit.model.classes) for fit in analysis.fits.values()} == {("rasch", 1)}
    assert "Latent classes were not tried" in analysis.verdict.text


def test_the_bootstrap_is_added_on_request():
    analysis = mx.analyze(answers(400, 8), family="rasch", bootstrap=39, workers=1)
    (test,) = analysis.bootstrap
    assert test.p_value > 0.05
    assert f"p = {test.p_value:.3f} for two classes against one" in analysis.verdict.text


def test_the_real_phq9_has_a_response_style(shared):
    data = mx.read(shared / "data" / "nhanes2017_phq9.csv", items="interest:self_harm")
    assert "response style" in mx.analyze(data).verdict.text
