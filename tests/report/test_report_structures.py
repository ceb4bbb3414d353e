"""Text, figures and pages of models with several factors, special classes, unordered answers or no trait."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm

import mixirt as mx
from mixirt.model.classes import SPECIAL_CLASSES
from mixirt.model.families import FAMILIES, WITHOUT_TRAIT
from mixirt.report.page.references import REFERENCES

FACTORS = {"<mood>": "q1:q5", "$fear$": "q6:q10"}


def _drawn(slopes, correlation=0.0, zero=0.0, people=1500):
    """From slopes[item, variable]. The first two variables correlate, and each may be in its zero state."""
    rng = np.random.default_rng(3)
    theta = rng.normal(size=(people, slopes.shape[1]))
    theta[:, 1] = correlation * theta[:, 0] + np.sqrt(1 - correlation**2) * theta[:, 1]
    chance = expit(theta @ slopes.T + np.resize([1.0, -0.5, 0.5, 0.0, -1.0], len(slopes)))
    chance *= (rng.random(theta.shape) < zero) @ slopes.T == 0
    return pd.DataFrame(1 * (rng.random(chance.shape) < chance), columns=[f"q{k + 1}" for k in range(10)])


def _estimates(fit, item):
    return fit.items.query("item == @item")["estimate"].to_numpy()


def _dots(ax):
    return [line for line in ax.lines if line.get_linestyle() == "None"]


@pytest.fixture(scope="module")
def disorders():
    frame = _drawn(1.5 * np.eye(2).repeat(5, axis=0), correlation=0.6, zero=0.25)
    return mx.fit(mx.Model("2pl", factors=FACTORS, zero_inflated="each"), frame, starts=1, workers=1)


@pytest.fixture(scope="module")
def testlets():
    slopes = np.column_stack([np.full(10, 1.5), 1.3 * np.eye(3)[[0, 0, 0, 1, 1, 1, 2, 2, 2, 2], :2]])
    return mx.fit(mx.Model("2pl", specific={"a": "q1:q3", "b": "q4:q6"}), _drawn(slopes), workers=1)


@pytest.fixture(scope="module")
def symptoms():
    return mx.example().frame.loc[:600, "interest":"appetite"]


def test_the_text_and_the_report_give_the_patterns_and_the_correlation(disorders, write):
    report, text = write(disorders), " ".join(str(disorders).split())
    shares = disorders.zero_patterns.set_index(list(FACTORS))["share"]
    patterns = {"both": (False, False), "<mood> only": (False, True), "neither": (True, True)}
    for words, states in patterns.items():
        assert f"{words} {shares[states]:.3f}" in text and f"{words} {shares[states]:.1%}" in report.text
    for value in (disorders.correlations["estimate"].item(), disorders.zero_odds_ratios["odds_ratio"].item()):
        assert f"<mood> $fear$ {value:.3f}" in text and f"<mood> $fear$ {value:.2f}" in report.text
    assert "trapezoid quadrature" in text and "trapezoid quadrature" in report.text
    assert "loadings" in report.sections and "<mood>" not in report.html + disorders._repr_html_()


def test_each_factors_figure_has_its_own_zero_share(disorders):
    for row in disorders.factors.query("parameter == 'zero_share'").itertuples():
        bars = disorders.plot_density(factor=row.factor).patches
        assert [bar.get_width() for bar in bars] == pytest.approx([row.estimate, 1 - row.estimate])


def test_a_factors_curves_and_information_are_those_of_its_own_items(disorders):
    theta, drawn = disorders.plot_information(factor="$fear$", against=[]).lines[0].get_data()
    a, b = np.array([_estimates(disorders, f"q{k}") for k in range(6, 11)]).T[..., None]
    p = expit(a * (theta - b))
    assert drawn == pytest.approx((a**2 * p * (1 - p)).sum(axis=0), rel=1e-5)
    ax = disorders.plot_item("q7")
    assert ax.lines[0].get_ydata() == pytest.approx(p[1]) and "fear" in ax.get_xlabel()
    # A quarter are in the zero state, and would pull the points far below the curve if they counted.
    at, observed = _dots(ax)[0].get_data()
    assert len(at) >= 7 and observed == pytest.approx(np.interp(at, theta, p[1]), abs=0.03)


def test_a_curve_along_another_factor_follows_their_correlation(disorders):
    theta, drawn = disorders.plot_item("q7", factor="<mood>").lines[0].get_data()
    (a, b), r = _estimates(disorders, "q7"), disorders.correlations["estimate"].item()
    z = norm.ppf((np.arange(4000) + 0.5) / 4000)
    assert drawn == pytest.approx(
        expit(a * (r * theta[:, None] + np.sqrt(1 - r**2) * z - b)).mean(axis=1), abs=1e-4
    )


def test_information_within_testlets_is_as_near_the_exact_value_as_the_docs_say(testlets):
    theta, drawn = (values[40:121:10] for values in testlets.plot_information().lines[0].get_data())
    z, exact = norm.ppf((np.arange(400) + 0.5) / 400), 0
    for block in (["q1", "q2", "q3"], ["q4", "q5", "q6"], ["q7"], ["q8"], ["q9"], ["q10"]):
        rows = [_estimates(testlets, item) for item in block]
        patterns = np.indices([2] * len(block)).reshape(len(block), -1)[..., None, None]

        def chances(at, rows=rows, patterns=patterns):
            p = np.array([expit(r[0] * (at[:, None] - r[-1]) + r[1:-1].sum() * z) for r in rows])[:, None]
            return np.where(patterns, p, 1 - p).prod(axis=0).mean(axis=2)

        exact += (((chances(theta + 1e-4) - chances(theta - 1e-4)) / 2e-4) ** 2 / chances(theta)).sum(axis=0)
    assert drawn == pytest.approx(exact, rel=0.04)


def test_loadings_are_standardised_by_all_of_an_items_variance(testlets):
    general, specific, _ = _estimates(testlets, "q4")
    expected = np.array([general, specific]) / np.sqrt(1.702**2 + general**2 + specific**2)
    assert testlets.standardised_loadings.query("item == 'q4'")["loading"].tolist() == pytest.approx(expected)
    ax = testlets.plot_loadings(items=["q4", "q9"])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["trait", "a", "b"]
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells.keys() == {(0, 0), (2, 0), (0, 1)} and cells[2, 0] == f"{expected[1]:.2f}"


def test_nominal_items_get_a_curve_for_each_answer(symptoms):
    fit = mx.fit("nominal", symptoms, workers=1)
    curves = [line for line in fit.plot_item("mood").lines if line.get_linestyle() != "None"]
    slopes, intercepts = np.pad(_estimates(fit, "mood").reshape(2, 3), ((0, 0), (1, 0)))[..., None]
    expected = softmax(slopes * curves[0].get_xdata() + intercepts, axis=0)
    assert np.array([line.get_ydata() for line in curves]) == pytest.approx(expected)
    for mistake in (fit.plot_severities, fit.plot_loadings):
        with pytest.raises(mx.MixirtError, match="ordered answers"):
            mistake()


def test_latent_classes_without_a_trait_get_their_profiles(symptoms, write):
    fit = mx.fit(mx.Model(trait="none", classes=2), symptoms, starts=2, workers=1)
    widths = np.array([bar.get_width() for bar in fit.plot_profiles().patches]).reshape(4, 5, 2).T
    assert (widths / widths.sum(axis=2, keepdims=True)).ravel() == pytest.approx(fit.items["estimate"])
    means = np.array([dots.get_xdata() for dots in _dots(fit.plot_mean_answers())])
    assert fit.classes["share"].to_numpy() @ means == pytest.approx(symptoms.mean().to_numpy(), abs=0.002)
    report = write(fit)
    assert "profiles" in report.sections and not {"curves", "information"} & set(report.sections)
    assert "Goodman, L. A. (1974)" in report.text and "Latent class model with 2 classes" in report.text
    with pytest.raises(mx.MixirtError, match="no trait"):
        fit.plot_density()


def test_a_probability_that_ran_to_zero_is_not_called_fixed():
    data = mx.example().frame.iloc[::3].loc[:, "interest":"despair"]
    fit = mx.fit(mx.Model(trait="none", classes=3), data, starts=1, workers=1)
    assert fit.items["estimate"].min() < 1e-8 and "(fixed)" not in str(fit)


def test_a_group_that_never_saw_an_item_has_no_value_for_it(answers, write):
    frame = answers(600, 6).assign(form=np.arange(600) % 2)
    frame["q6"] = frame["q6"].where(frame["form"] == 0)
    model = mx.Model("2pl", groups="form", shared="q1:q4")
    fit = mx.fit(model, mx.Responses(frame, "q1:q6"), starts=1, workers=1)
    assert [len(dots.get_xdata()) for dots in _dots(fit.plot_mean_answers())] == [6, 5]
    assert len(re.findall(r"^q6 ", str(fit), re.MULTILINE)) == 1
    assert not re.search(r"\bnan\b", write(fit).text)


def test_the_normal_models_groups_are_told_from_the_models_own(answers):
    frame = answers(600, 6, zero=0.3).assign(form=np.arange(600) % 2)
    model = mx.Model("2pl", groups="form", shared="q1:q4", zero_inflated=True)
    legend = mx.fit(model, mx.Responses(frame, "q1:q6"), starts=1, workers=1).plot_severities().get_legend()
    expected = ["Normal model: Group 0", "Normal model: Group 1", "Group 0", "Group 1"]
    assert [text.get_text() for text in legend.get_texts()] == expected


def test_every_part_that_we_ship_has_its_reference():
    citations = {part.citation for part in (*FAMILIES.values(), WITHOUT_TRAIT, *SPECIAL_CLASSES)}
    assert citations - {""} <= set(REFERENCES)


def test_the_opening_figures_keep_a_factors_name():
    model = mx.Model("rasch", factors={"bother": "q1:q5", "worry": "q6:q10"}, zero_inflated="each")
    frame = _drawn(1.5 * np.eye(2).repeat(5, axis=0), zero=0.25, people=300)
    names = re.findall("<dt>(.*?)</dt>", mx.fit(model, frame, starts=1, workers=1)._repr_html_())
    assert {"Both factors", "bother only", "worry only"} <= set(names)


def test_a_figure_is_about_its_own_model_wherever_against_places_it(disorders, answers):
    against = {"Mine": disorders, "Shorter": mx.fit("2pl", answers(300, 5), workers=1)}
    for factor in FACTORS:
        (alone,) = disorders.plot_information(factor=factor, against=[]).lines
        (drawn,) = disorders.plot_information(factor=factor, against=against).lines
        assert drawn.get_xydata() == pytest.approx(alone.get_xydata())
    for plot in (disorders.plot_discriminations, disorders.plot_severities):
        rows = [label.get_text() for label in plot(against=against).get_yticklabels()]
        assert rows == [f"q{k}" for k in range(1, 11)]
