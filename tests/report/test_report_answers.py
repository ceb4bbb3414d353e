"""Figures say whose answers they show, in the user's own codes and words."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import softmax
from scipy.stats import norm

import mixirt as mx
from mixirt.report.looks import REFERENCE, look


def _fit(model, data):
    return mx.fit(model, data, starts=1, workers=1)


def _dots(ax):
    return [line for line in ax.lines if line.get_linestyle() == "None" and not line.get_gid()]


def _curves(ax):
    return np.array([line.get_ydata() for line in ax.lines if line.get_linestyle() != "None"])


def _legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def _rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def survey():
    """Five items coded 0 to 3, and `female`."""
    frame = mx.example().frame.iloc[:1000]
    return frame.loc[:, "interest":"appetite"].assign(female=frame["female"])


@pytest.fixture(scope="module")
def shuffled(survey):
    """The codes of `mood` are not in the order of their slopes."""
    return survey.assign(mood=survey["mood"].map({0: 2, 1: 3, 2: 0, 3: 1}))


@pytest.fixture(scope="module")
def mixed(shuffled):
    families = {"mood": "nominal", "interest": "graded", "sleep:appetite": "graded"}
    model = mx.Model(families, groups="female", shared=["interest", "sleep"])
    return _fit(model, mx.Responses(shuffled, "interest:appetite"))


def test_only_a_model_that_ranks_the_answers_alike_is_drawn_over_the_sum_scores(survey, write):
    frame, model = survey.drop(columns="female"), mx.Model("nominal", zero_inflated=True)
    assert _legend(_fit(model, frame).plot_sum_scores()) == ["Observed", "Normal model", "This model"]
    # Outside the zero class, this item's answer 0 goes with a high trait. Over everyone it is the lowest.
    total = frame.sum(axis=1)
    odd = np.random.default_rng(0).integers(1, 3, len(frame)) * ((total > 0) & (total < 9))
    fit = _fit(model, frame.assign(odd=odd))
    ax, table = fit.plot_sum_scores(), fit.check().sum_scores
    assert _legend(ax) == ["Observed", "Expected"]
    score, drawn = ax.lines[0].get_data()
    assert drawn == pytest.approx(table.set_index("score")["expected"][score].to_numpy() / fit.n)
    assert "The normal model ranks them differently" in write(fit).text


def test_an_unused_category_still_counts(survey, write):
    frame = survey.assign(mood=survey["mood"].replace({1: 0}), sleep=survey["sleep"].replace({0: 1}))
    data = mx.Responses(frame, "interest:appetite")
    fit = _fit("gpcm", data)
    (dots,) = _dots(fit.plot_mean_answers())
    theta = norm.ppf((np.arange(4000) + 0.5) / 4000)
    for item, drawn in zip(data.items, dots.get_xdata(), strict=True):
        slope, *thresholds = fit.items["estimate"][fit.items["item"] == item]
        logits = np.cumsum([0 * theta, *(slope * (theta - b) for b in thresholds)], axis=0)
        assert drawn == pytest.approx(np.mean(np.unique(frame[item]) @ softmax(logits, axis=0)), abs=1e-4)
    # The report has one key for all items, so an answer must keep its look.
    for item in ("mood", "sleep"):
        ax = fit.plot_item(item)
        assert _legend(ax) == ["Answer 2 or higher", "Answer 3"]
        assert [dots.get_color() for dots in _dots(ax)] == [look(1).colour, look(2).colour]
    assert "Answer 1 or higher Answer 2 or higher Answer 3" in write(fit).text

    by_group = _fit(mx.Model("gpcm", groups="female"), data)
    for item, lowest, steps in (("mood", 0, [2, 1]), ("sleep", 1, [1, 1])):
        expected = [lowest + steps @ _curves(by_group.plot_item(item, of_class=k)) for k in (1, 2)]
        ax = by_group.plot_item(item)
        assert _curves(ax) == pytest.approx(np.array(expected)) and ax.get_ylim()[1] > 3


def test_a_nominal_items_mean_answer_is_that_of_its_codes(mixed, shuffled):
    drawn = [dots.get_xdata()[0] for dots in _dots(mixed.plot_mean_answers(items="mood"))]
    assert drawn == pytest.approx(shuffled.groupby("female")["mood"].mean().to_numpy(), abs=0.02)


def test_a_nominal_item_has_a_curve_for_each_answer_in_each_group(mixed, write):
    for number, ax in enumerate([mixed.plot_item("mood"), mixed.plot_item("mood", of_class=2)], start=1):
        own = mixed.items.query("item == 'mood' and `class` == @number")["estimate"].to_numpy()
        slopes, intercepts = np.pad(own.reshape(2, 3), ((0, 0), (1, 0)))[..., None]
        assert _curves(ax) == pytest.approx(softmax(slopes * ax.lines[0].get_xdata() + intercepts, axis=0))
        assert ax.get_ylabel() == f"mood: probability in Group {number - 1}"
    assert re.findall(r"The chance of each answer in Group (\d)", write(mixed).text) == ["0", "1"]
    with pytest.raises(mx.MixirtError, match="of_class"):
        mixed.plot_item("mood", of_class=3)


def test_a_nominal_item_has_no_row_among_thresholds(mixed):
    for plot in (mixed.plot_profiles, mixed.plot_severities):
        assert _rows(plot()) == ["interest", "sleep", "energy", "appetite"]
        assert _rows(plot(items=["mood", "energy"])) == ["energy"]
    assert mixed.plot_profiles(items="mood").get_xlabel() == "Share of each answer"
    with pytest.raises(mx.MixirtError, match="ordered answers"):
        mixed.plot_severities(items="mood")


@pytest.mark.parametrize("model", [mx.Model("nominal"), mx.Model(trait="none", classes=2)])
def test_letters_are_named_and_have_no_mean(survey, model):
    fit = _fit(model, survey.drop(columns="female").map("ABCD".__getitem__))
    for ax in (fit.plot_item("mood"), fit.plot_profiles()):
        assert _legend(ax) == ["Answer A", "Answer B", "Answer C", "Answer D"]
    assert "ends in 1 belongs to its answer B" in " ".join(str(fit).split())
    with pytest.raises(mx.MixirtError, match="letters"):
        fit.plot_mean_answers()


def test_words_are_named_and_stay_text(survey, write):
    words = ["Never", "$1 to $_", "<b>Often", "Always"]
    fit = _fit("graded", mx.Responses(survey.drop(columns="female").map(words.__getitem__), order=words))
    ax = fit.plot_item("mood")
    ax.figure.canvas.draw()
    assert _legend(ax) == [r"\$1 to \$_ or higher", "<b>Often or higher", "Always"]
    assert "&lt;b&gt;Often or higher" in write(fit).html


def test_classes_keep_their_colours_beside_a_normal_model_with_groups():
    frame = mx.example("classes").frame.assign(form=lambda table: table.index % 2)
    fit = _fit(mx.Model("rasch", classes=2, groups="form"), mx.Responses(frame, "q1:q12"))
    for ax in (fit.plot_severities(), fit.plot_information()):
        assert _legend(ax) == ["Normal model", "Class 1", "Class 2"]
        colours = [line.get_color() for line in ax.lines if not line.get_gid()]
        assert colours == [REFERENCE.colour, look(0).colour, look(1).colour]


def test_groups_that_differ_in_the_normal_model_are_grey_and_told_apart(answers):
    frame = answers(600, 6, zero=0.3).assign(form=np.arange(600) % 2)
    model = mx.Model("2pl", groups="form", shared="q1:q4", zero_inflated=True)
    dots = _dots(_fit(model, mx.Responses(frame, "q1:q6")).plot_severities())
    assert [one.get_color() for one in dots] == [*[REFERENCE.colour] * 2, look(0).colour, look(1).colour]
    assert [one.get_marker() for one in dots] == ["o", "s", "o", "s"]


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({}, ""),
        ({"speeded": True}, "(without the speeded class)"),
        ({"careless": True}, "(without the careless class)"),
        ({"zero_inflated": True, "ceiling_inflated": True}, "(without the zero class and ceiling class)"),
    ],
)
def test_figures_of_answers_name_the_classes_that_they_leave_out(answers, options, note):
    fit = _fit(mx.Model("rasch", **options), answers(300, 8, zero=0.1))
    assert fit.plot_mean_answers().get_xlabel().split() == f"Share giving the higher answer {note}".split()


def test_shares_of_answers_name_them_too(survey):
    fit = _fit(mx.Model(trait="none", classes=2, zero_inflated=True), survey.drop(columns="female"))
    assert fit.plot_profiles().get_xlabel() == "Share of each answer\n(without the zero class)"


def test_exploratory_factors_are_told_apart_and_their_one_class_is_everyone(answers):
    halves = answers(600, 4), answers(600, ["q5", "q6", "q7", "q8"]).sample(frac=1, random_state=1)
    fit = _fit(mx.Model("2pl", factors=2), pd.concat([h.reset_index(drop=True) for h in halves], axis=1))
    ax = fit.plot_discriminations()
    assert _legend(ax) == ["F1", "F2"] and len({dots.get_marker() for dots in _dots(ax)}) == 2
    for factor, dots in zip(_legend(ax), _dots(ax), strict=True):
        assert dots.get_xdata() == pytest.approx(
            fit.items["estimate"][fit.items["factor"] == factor].tolist()
        )
    assert [label.get_text() for label in fit.plot_profiles().get_xticklabels()] == ["Everyone"]
