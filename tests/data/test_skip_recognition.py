import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import fisher_exact

import mixirt as mx
from mixirt.data import Responses
from mixirt.data.skip_recognition import _fisher_p
from mixirt.errors import DataNotice

ITEMS = [f"q{j}" for j in range(1, 10)]


def answers(rng, theta, slope, difficulty):
    chosen = rng.random((len(theta), 9)) < expit(slope * (theta[:, None] - difficulty))
    return pd.DataFrame(1.0 * chosen, columns=ITEMS)


def gated(seed, stems, fill):
    rng = np.random.default_rng(seed)
    difficulty = np.r_[rng.uniform(0.3, 1, stems), rng.uniform(0, 2, 9 - stems)]
    frame = answers(rng, rng.standard_normal(1500), rng.uniform(1, 2.5, 9), difficulty)
    frame.iloc[frame.iloc[:, :stems].sum(axis=1) == 0, stems:] = fill
    return frame


def recognised(frame, **keywords):
    rules = Responses(frame, **keywords).with_evident_skips().recipe.asked_if
    return [(sorted(rule.items), sorted(rule.stems)) for rule in rules]


@pytest.mark.parametrize("fill", [np.nan, 0])
@pytest.mark.parametrize("stems", [1, 2, 3])
def test_a_rule_is_recognised_in_any_order_of_columns(stems, fill):
    for seed in range(3):
        frame = gated(seed, stems, fill)
        assert recognised(frame) == recognised(frame[ITEMS[::-1]]) == [(ITEMS[stems:], ITEMS[:stems])]


def test_a_rule_is_recognised_despite_a_few_errors_and_in_a_table_of_patterns():
    frame, rule = gated(0, 2, 0), [(ITEMS[2:], ITEMS[:2])]
    assert recognised(frame.value_counts().reset_index(), freq="count") == rule
    frame.loc[frame.index[frame.q1 + frame.q2 == 0][0], "q4"] = 1
    assert recognised(frame) == rule


def test_a_fit_applies_the_rule_and_names_the_keyword():
    data = Responses(gated(0, 2, 0))
    with pytest.warns(DataNotice, match='asked_if={"q3:q9": "q1,q2"}'):
        fit = mx.fit("2pl", data)
    assert fit.loglik == mx.fit("2pl", Responses(data.frame, asked_if={"q3:q9": "q1,q2"})).loglik
    assert not data.recipe.asked_if
    for denial in ("none", {}, {"q3:q9": None}):
        assert not recognised(data.frame, asked_if=denial)


@pytest.mark.parametrize("kind", ["steep", "guttman", "rare", "zero class", "booklets", "not reached"])
def test_honest_data_show_no_rule(kind):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        theta, difficulty = rng.standard_normal(3000), np.linspace(-1.5, 1.5, 9) + 1.8 * (kind == "rare")
        if kind == "zero class":
            theta[:2000] = -99
        frame = answers(rng, theta, {"steep": 5, "guttman": 100}.get(kind, 2.5), difficulty)
        if kind == "booklets":
            frame = frame.mask(np.arange(9) // 3 == rng.integers(3, size=(3000, 1)))
        if kind == "not reached":
            frame = frame.mask(np.arange(9) > 7 + 2 * theta[:, None] + rng.standard_normal((3000, 1)))
        assert not recognised(frame)


def test_of_the_real_files_only_food_security_has_rules(shared):
    found = {}
    for path in sorted((shared / "data").glob("*.csv")):
        numbers = pd.read_csv(path).select_dtypes("number")
        items = numbers.loc[:, (numbers.nunique() <= 11) & (numbers.fillna(0).isin(range(11))).all()]
        if items.shape[1] > 2 and (rules := recognised(items, items="*", codes="0:10")):
            found[path.name] = [stems for _, stems in rules]
    stages = [["balanced", "not_last", "worried"], ["cut_meals"], ["whole_day"]]
    assert found == {"nhanes2017_food_security.csv": stages}


@pytest.mark.filterwarnings("ignore::mixirt.errors.DataNotice")
@pytest.mark.parametrize("fill", [np.nan, 0])
def test_a_rule_is_no_finding(fill):
    rng = np.random.default_rng(0)
    difficulty = np.array([0.5, 0.7, 0, 0.3, 0.6, 0.9, 1.2, 1.4, 1.6])
    frame = answers(rng, rng.standard_normal(2000), np.linspace(2, 1.2, 9), difficulty)
    frame.loc[frame.q1 + frame.q2 == 0, "q3":] = fill
    verdict = mx.analyze(frame, workers=1).verdict
    assert (verdict.finding, verdict.zero_inflated, verdict.non_normal) == ("one population", False, False)


@pytest.mark.parametrize("table", [[[0, 30], [25, 4]], [[3, 200], [150, 40]], [[12, 5000], [800, 0]]])
def test_the_p_value_of_two_stems_is_that_of_fishers_exact_test(table):
    expected = fisher_exact(table, alternative="less").pvalue
    assert _fisher_p(*np.ravel(table).astype(float)) == pytest.approx(expected, rel=1e-9, abs=0)
