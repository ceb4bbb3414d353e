"""The verdict's sentences, against the data that they describe."""

import re

import numpy as np
import pandas as pd
import pytest

import mixirt as mx
from mixirt.report.page.summaries import headline

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
N = 1500


def drawn(rng, logit):
    return pd.DataFrame(1 * (rng.logistic(size=logit.shape) < logit)).rename(columns=lambda j: f"q{j + 1}")


def two_classes():
    rng = np.random.default_rng(5)
    second, location = rng.random(N) < 0.4, np.tile([0.3, 0.3, 1, -1, 1, -1, 1, -1, 0, 0, 0.5, 0.5], (N, 1))
    location[second, 2:8] *= -1
    return drawn(rng, 1.8 * (rng.normal(size=(N, 1)) - location)), second


def two_factors():
    rng = np.random.default_rng(2)
    theta = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], N)
    frame = drawn(rng, 1.8 * (theta.repeat(6, axis=1) - np.tile(np.linspace(-1, 1, 4), 3)))
    return frame.assign(x=theta.sum(axis=1) + rng.normal(size=N))


@pytest.mark.parametrize("reverse", [["q3", "q4"], None])
def test_the_direction_of_a_class_difference_is_that_of_the_typed_answers(reverse):
    frame, second = two_classes()
    frame[["q3", "q4"]] = 1 - frame[["q3", "q4"]]
    verdict = mx.analyze(mx.Responses(frame, reverse=reverse), family="2pl", max_classes=2).verdict
    sentence = re.search(r"class 2 (.*)\. The figures", verdict.text)[1]
    said = {
        item: "higher" in clause or "more often" in clause
        for clause in sentence.split(", and ")
        for item in re.findall(r"q\d+", clause)
    }
    is_higher = frame[second].mean() > frame[~second].mean()
    assert said == is_higher["q3":"q8"].to_dict()


def test_the_classes_sum_scores_count_a_skipped_item_as_its_lowest_answer():
    frame, _ = two_classes()
    frame.loc[frame["q1"] + frame["q2"] == 0, "q3":] = 0
    analysis = mx.analyze(mx.Responses(frame, asked_if={"q3:q12": "q1,q2"}), max_classes=2)
    text, posterior = analysis.verdict.text, analysis.best.score(frame).filter(regex=r"^p_class")
    said = [float(n) for n in re.search(r"mean sum scores are (\d\.\d) and (\d\.\d)", text).groups()]
    assert said == pytest.approx((frame.sum(axis=1) @ posterior / posterior.sum()).tolist(), abs=0.05)
    assert "discriminations are off" not in text  # no model without classes can stand for the truth


def test_given_factors_that_fail_do_not_make_one_trait():
    wrong = {"odd": [f"q{j}" for j in range(1, 13, 2)], "even": [f"q{j}" for j in range(2, 13, 2)]}
    verdict = mx.analyze(mx.Responses(two_factors(), "q*"), factors=wrong, max_classes=1).verdict
    assert (verdict.finding, verdict.factors, verdict.non_normal) == ("second dimension", 2, False)
    assert re.search("with the given factors is [\\d,]+ worse", verdict.text)
    assert "As given" not in verdict.text


def test_a_number_of_exploratory_factors_may_be_given():
    analysis = mx.analyze(mx.Responses(two_factors(), "q*"), factors=2, max_classes=2)
    assert (analysis.verdict.factors, analysis.best.model.factors) == (2, 2)
    assert f"correlate {analysis.best.correlations['estimate'][0]:.2f}" in analysis.verdict.text


def test_with_covariates_the_figures_are_those_of_the_tables():
    analysis = mx.analyze(mx.Responses(two_factors(), "q*"), trait_on="x", max_classes=1)
    assert f"correlate {analysis.best.correlations['estimate'][0]:.2f}" in analysis.verdict.text
    assert not re.search("than the chosen one(?! without its covariates)", analysis.verdict.text)


def test_given_specific_factors_are_judged_together():
    given = {"first": "q1:q3", "second": "q7:q9"}
    verdict = mx.analyze(mx.Responses(two_factors(), "q*"), specific=given, max_classes=1).verdict
    assert "Taken together, the given specific factors are" in verdict.text


def test_a_compared_model_is_named_with_its_covariates():
    models = [mx.Model("2pl", trait_on="x"), mx.Model("2pl", trait_on="x", zero_inflated=True)]
    names = mx.compare(models, mx.Responses(two_factors(), "q*"))["model"]
    assert sorted(names) == ["2pl, trait on x", "2pl, zero class, trait on x"]


def test_the_headline_names_a_ceiling_class():
    rng = np.random.default_rng(0)
    frame = drawn(rng, 1.2 * (rng.normal(size=(N, 1)) - np.linspace(-1, 2, 12)))
    frame[: N // 5] = 1
    findings = mx.analyze(frame, family="2pl", max_classes=1).record
    assert headline(findings) == "One population, with a ceiling class"
