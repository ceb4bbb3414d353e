"""Checks find what is wrong, respect the design, and say why where they give no number."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import mixirt as mx
from mixirt.checks import m2, significance

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning", "error::RuntimeWarning")


def answers(n=2000, items=10, steps=1, seed=1, dependent=(), guessed=None):
    rng = np.random.default_rng(seed)
    logit = np.resize([1.0, 1.4, 1.9], items) * (rng.normal(size=(n, 1)) - np.linspace(-1.2, 1.2, items))
    logit[:, list(dependent)] += 1.3 * rng.normal(size=(n, 1))
    above = expit(logit[..., None] - 1.2 * (np.arange(steps) - (steps - 1) / 2))
    if guessed is not None:
        above[:, guessed] = 0.3 + 0.7 * above[:, guessed]
    return pd.DataFrame((rng.random((n, items, 1)) < above).sum(axis=2)).add_prefix("q")


def check_of(frame, model="2pl", **keywords):
    return mx.fit(model, mx.Responses(frame, "q*", **keywords), starts=1, workers=1).check()


def test_a_dependent_pair_is_named():
    check = check_of(answers(dependent=(3, 4)))
    assert check.overall.p < 0.001
    assert check.pairs.loc[0, ["item_1", "item_2"]].tolist() == ["q3", "q4"]
    assert check.pairs.loc[0, "p_holm"] < 0.001
    assert "q3 with q4" in " ".join(str(check).split())


def test_a_guessed_item_is_named_in_booklets_too():
    frame = answers(n=12_000, items=18, guessed=14)
    frame = frame.mask(np.arange(18) % 3 == np.arange(len(frame))[:, None] % 3)
    items = check_of(frame).items
    assert items.loc[items["p_holm"] < 0.01, "item"].tolist() == ["q14"]
    assert items["rmsd"].idxmax() == 14


def test_a_zero_class_shows_until_it_is_in_the_model():
    frame = answers(steps=2)
    frame[:400] = 0
    plain, inflated = check_of(frame, "graded"), check_of(frame, mx.Model("graded", zero_inflated=True))
    assert plain.all_zero.observed > plain.all_zero.expected + 0.02
    assert max(plain.all_zero.p, plain.sum_score_test.p) < 1e-6
    assert inflated.all_zero.observed == pytest.approx(inflated.all_zero.expected, abs=1e-4)
    assert inflated.sum_score_test.p > 0.01
    assert inflated.persons["lz"][:400].isna().all()


def test_a_few_all_zero_patterns_get_the_binomial_test():
    frame = answers(n=500, items=30, steps=3)
    frame[:6] = 0
    zero = check_of(frame, "graded").all_zero
    assert zero.p == pytest.approx(2 * stats.binom.sf(round(500 * zero.observed) - 1, 500, zero.expected))


def test_p_values_are_uniform_under_the_model():
    checks = [check_of(answers(n=600, items=8, steps=2, seed=seed), "graded") for seed in range(40)]
    for p in (
        [check.overall.p for check in checks],
        [check.sum_score_test.p for check in checks],
        [check.all_zero.p for check in checks],
        np.concatenate([check.items["p"] for check in checks]),
        np.concatenate([check.pairs["p"][check.pairs["item_1"] == "q0"] for check in checks]),
    ):
        assert stats.kstest(p, "uniform").pvalue > 0.005


def test_person_fit_is_standard_on_a_long_test():
    frame = answers(n=5000, items=30)
    persons = check_of(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)).persons.dropna()
    assert (persons["lz"].mean(), persons["lz"].std()) == pytest.approx((0, 1), abs=0.05)
    for level in (0.01, 0.05, 0.2):
        assert (persons["p"] < level).mean() == pytest.approx(level, rel=0.25)


def test_random_answers_are_flagged_in_their_own_rows():
    frame = answers(n=1000, items=20, steps=3).astype(float)
    frame[:50] = np.random.default_rng(0).integers(4, size=(50, 20))
    frame.loc[50], frame.iloc[51, 1:] = np.nan, np.nan
    check = check_of(frame.assign(id=[f"{k:04}" for k in range(1000)]), "graded", id="id")
    persons = check.persons
    assert list(persons) == ["id", "answered", "lz", "p"]
    assert persons.loc[50:52, "id"].tolist() == ["0050", "0051", "0052"]
    assert persons.loc[50:52, "answered"].tolist() == [0, 1, 20]
    extreme = frame.mean(axis=1).isin([0, 3])
    assert persons["p"].isna().equals(extreme | (persons["answered"] < 2))
    assert (persons["p"][:50] < 0.05).mean() > 0.6
    assert (persons["p"][52:] < 0.05).mean() < 0.05
    assert check.person_misfit == pytest.approx((persons["p"].dropna() < 0.05).mean())


def test_reliability_is_the_squared_correlation_with_the_truth():
    params = {
        "discrimination": np.resize([0.6, 2.2], 10),
        "difficulty": np.linspace(-1, 1, 10),
        "zero_share": 0.3,
    }
    model = mx.Model("2pl", zero_inflated=True)
    data = mx.simulate(model, params, 30_000)
    fit = mx.fit(model, data, workers=1)
    check, total, theta = fit.check(), data.frame.sum(axis=1), data.truth["theta"]
    true_score = expit(params["discrimination"] * (theta.to_numpy()[:, None] - params["difficulty"])).sum(
        axis=1
    )
    expected = [
        theta.corr(fit.score()["theta"]) ** 2,
        theta.corr(total.map(check.score_table["theta"])) ** 2,
        total.corr(pd.Series(true_score).fillna(0)) ** 2,
    ]
    np.testing.assert_allclose(check.reliability["value"][:3], expected, atol=0.01)
    assert check.reliability["value"][3] == pytest.approx(10 / 9 * (1 - data.frame.var().sum() / total.var()))


def test_pattern_counts_are_people():
    frame = answers(items=6, steps=2)
    rows, counted = (
        check_of(frame, "graded"),
        check_of(frame.value_counts().reset_index(), "graded", freq="count"),
    )
    assert str(rows) == str(counted)


def test_copies_within_a_psu_add_no_evidence():
    frame = answers(n=3000, items=7, steps=2, dependent=(1, 2)).assign(psu=np.arange(3000) // 10)
    once = check_of(frame, "graded", psu="psu")
    thrice = check_of(pd.concat([frame] * 3, ignore_index=True), "graded", psu="psu")
    ignored = check_of(pd.concat([frame] * 3, ignore_index=True), "graded")
    assert ignored.overall.statistic / ignored.overall.df > 2.5 * once.overall.statistic / once.overall.df
    for name in ("statistic", "df", "rmsea", "rmsea_upper"):
        assert getattr(thrice.overall, name) == pytest.approx(getattr(once.overall, name), rel=1e-3)
    assert thrice.sum_score_test.statistic == pytest.approx(once.sum_score_test.statistic, rel=1e-2)
    assert thrice.all_zero.p == pytest.approx(once.all_zero.p, rel=1e-2)
    np.testing.assert_allclose(thrice.pairs["z"], once.pairs["z"], rtol=1e-2)  # leverages differ
    np.testing.assert_allclose(thrice.items["p"], once.items["p"], atol=1e-4)
    assert thrice.s_x2["p"].isna().all()


def test_equal_weights_give_about_the_plain_tests():
    frame = answers(n=20_000, items=7, steps=2).assign(w=3.0, g=np.arange(20_000) % 2)
    frame = frame.mask(
        (np.random.default_rng(0).random(frame.shape) < 0.1) & frame.columns.str.startswith("q")
    )
    model = mx.Model("graded", groups="g")
    plain, weighted = check_of(frame, model), check_of(frame, model, weight="w")
    assert weighted.overall.statistic == pytest.approx(plain.overall.statistic, rel=0.03)
    np.testing.assert_allclose(weighted.pairs["z"], plain.pairs["z"], rtol=0.05)
    np.testing.assert_allclose(weighted.items["chi2"], plain.items["chi2"], rtol=0.05)


def test_a_long_test_is_taken_in_parts(monkeypatch):
    frame = answers(items=40, dependent=(3, 31))
    whole = check_of(frame)
    monkeypatch.setattr(m2, "MOST_MARGINS", 300)
    parts = check_of(frame)
    assert parts.overall.df == 300 - 80
    assert "260 of the 780 pairs" in parts.notes["overall"][0]
    assert parts.overall.srmsr == whole.overall.srmsr
    assert parts.pairs.loc[parts.pairs["p_holm"] < 0.001, "item_2"].tolist() == ["q31"]


def test_work_beyond_the_limits_is_declined_with_a_reason(monkeypatch):
    monkeypatch.setattr(m2, "MOST_VALUES", 1000)
    check = check_of(answers().assign(w=1.0), weight="w")
    assert np.isnan(check.overall.p)
    assert "too long" in check.notes["overall"][0]
    assert "nan" not in str(check).split()


@pytest.mark.parametrize(
    ("frame", "model", "part", "words"),
    [
        (answers(items=3), "2pl", "overall", "nothing is left to test"),
        (answers(items=3), "2pl", "pairs", "3 pairs of items"),
        (answers(items=2), "rasch", "pairs", "1 pair of items"),
        (answers(items=2), "rasch", "sum_scores", "fits them exactly"),
        (answers(n=15, items=5), "rasch", "overall", "20 people"),
        (answers(n=15, items=5), "rasch", "items", "too few people"),
        (answers(n=200, items=6), mx.Model("2pl", classes=3), "overall", "nothing is left to test"),
        (answers(n=40), "2pl", "pairs", "fewer than 5 people"),
        (
            answers().mask(np.arange(10) == np.arange(2000)[:, None] % 2),
            "2pl",
            "reliability",
            "never answered",
        ),
        (answers().mask(np.arange(10) == np.arange(2000)[:, None] % 2), "2pl", "s_x2", "every item"),
    ],
)
def test_what_cannot_be_given_has_a_reason(frame, model, part, words):
    check = check_of(frame, model)
    assert words in " ".join(check.notes[part])
    assert "nan" not in str(check)
    assert len(check.s_x2) == len(check.items)


def test_sum_scores_count_a_category_that_nobody_chose():
    frame = answers(items=5, steps=3)
    frame = frame.assign(q1=frame["q1"].replace(1, 0), q2=frame["q2"].replace(0, 1))
    typed = frame.assign(q0=3 - frame["q0"]) + 1
    check = check_of(typed, "graded", reverse="q0")
    np.testing.assert_array_equal(check.sum_scores["observed"], np.bincount(frame.sum(axis=1)))
    assert check.score_table["score"].tolist() == list(range(1, 16))
    np.testing.assert_allclose(check.sum_scores["expected"][1:] / 2000, check.score_table["share"], atol=1e-5)


def test_item_names_stay_text():
    text = str(check_of(answers(dependent=(3, 4)).rename(columns={"q3": "q\x1b[31m"})))
    assert "\x1b" not in text
    assert "q\\x1b[31m" in text


def test_a_saved_fit_says_that_it_has_no_answers(tmp_path):
    mx.fit("2pl", answers(), workers=1).save(tmp_path / "model.json")
    with pytest.raises(mx.MixirtError, match="needs the answers"):
        mx.load(tmp_path / "model.json").check()


def test_holm_leaves_out_what_was_not_tested():
    p = significance.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(p, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_real_booklets(shared):
    data = mx.read(shared / "data" / "pisa2012_usa_math_booklets.csv", items="pm*")
    check = mx.fit("2pl", data, workers=1).check()
    assert check.sum_scores["expected"].sum() == pytest.approx(data.n)
    worst = check.pairs.loc[check.pairs["z"].idxmax()]
    assert worst["item_1"][:5] == worst["item_2"][:5]  # two questions on one stimulus


def test_a_skip_rule_is_named_and_leaves_no_residual_correlation():
    frame = answers(n=20_000, steps=2).astype(float)
    at_random = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    assert "missing" not in check_of(at_random, "graded").notes
    frame.loc[frame[["q0", "q1", "q2"]].sum(axis=1) < 3, ["q5", "q8"]] = np.nan
    check = check_of(frame, "graded")
    assert "q5 and q8 differ in trait" in check.notes["missing"][0]
    assert check.pairs["residual"].abs().max() < 0.03
    assert check.overall.srmsr < 0.01
    tests = check.overall.p, check.sum_score_test.p, check.items["p_holm"].min(), check.pairs["p_holm"].min()
    assert np.min(tests) > 0.01
    assert check.s_x2["p"].count() == 8
    assert check.s_x2["p"].min() > 0.01 / 8


def test_an_adaptive_test_keeps_only_the_tests_that_hold():
    frame = answers(n=5000, steps=2).astype(float)
    high = frame["q4"] > 0
    frame.loc[high, "q0":"q3"] = frame.loc[~high, "q5":] = np.nan
    check = check_of(frame, "graded", asked_if={})  # or half of the routing would be taken as a skip rule
    assert np.isnan([check.overall.p, check.sum_score_test.p, check.all_zero.p]).all()
    assert "only pairs and persons are tested" in check.notes["missing"][0]
    assert check.pairs["p_holm"].min() > 0.01
    assert check.items["p"].isna().all()
    assert "nan" not in str(check)


def test_people_in_the_zero_class_do_not_distort_person_fit():
    params = {"discrimination": np.resize([1.0, 1.8], 12), "difficulty": np.linspace(0, 2.5, 12)}
    plain, inflated = mx.Model("2pl"), mx.Model("2pl", zero_inflated=True)
    without = mx.fit(plain, mx.simulate(plain, params, 20_000), workers=1)
    mixed = mx.fit(inflated, mx.simulate(inflated, params | {"zero_share": 0.6}, 50_000), workers=1)
    # An exact test's level jumps as a common pattern crosses 0.05, so the mean p is the steadier measure.
    assert mixed.check().persons["p"].mean() == pytest.approx(without.check().persons["p"].mean(), abs=0.01)
    assert 0.03 < mixed.check().person_misfit < 0.055


@pytest.mark.parametrize(("steps", "zero_share"), [(1, 0), (1, 0.5), (3, 0), (3, 0.5)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_person_fit_keeps_its_level_beside_the_floor_and_the_ceiling(steps, zero_share, mirrored):
    rng, n = np.random.default_rng(0), 20_000
    logit = np.resize([2.5, 3.5, 4.5], 8) * (rng.normal(size=(n, 1)) - np.linspace(1, 2, 8))
    frame = pd.DataFrame((rng.random((n, 8, 1)) < expit(logit[..., None] - np.arange(steps))).sum(axis=2))
    frame = frame.add_prefix("q").mul(rng.random(n) >= zero_share, axis=0)
    total, inflated = frame.sum(axis=1), {"ceiling_inflated" if mirrored else "zero_inflated": zero_share > 0}
    check = check_of(steps - frame if mirrored else frame, mx.Model("graded", **inflated))
    p = check.persons["p"]
    assert p[total == 0].isna().all()
    assert 0.015 < check.person_misfit < 0.06
    for near in (1, 2, 3):
        assert stats.binom.sf((p[total == near] < 0.05).sum() - 1, (total == near).sum(), 0.05) > 0.01


@pytest.mark.parametrize("zero_inflated", [False, True])
def test_the_pair_test_agrees_with_the_likelihood_ratio_on_the_phq9(shared, zero_inflated):
    data = mx.read(shared / "data" / "nhanes2017_phq9.csv", items="interest:self_harm")
    plain, freed = (
        mx.fit(mx.Model("graded", zero_inflated=zero_inflated, **more), data, starts=1, workers=1)
        for more in ({}, {"specific": {"pair": ["sleep", "tired"]}})
    )
    z = plain.check().pairs.set_index(["item_1", "item_2"])["z"]
    assert z.idxmax() == ("sleep", "tired")
    assert z.max() == pytest.approx(np.sqrt(2 * (freed.loglik - plain.loglik)), rel=0.1)


@pytest.mark.parametrize("more", [{"classes": 2}, {"zero_inflated": True, "zero_on": ["x"]}])
def test_a_dependent_pair_is_found_beside_classes(more):
    frame = answers(n=3000, steps=2, dependent=(3, 4))
    if "classes" in more:
        frame.iloc[:1200, 5:] = frame.iloc[:1200, :4:-1].to_numpy()
    else:
        frame[:1500] = 0
    frame["x"] = np.random.default_rng(0).normal(size=3000) + (np.arange(3000) < 1500)
    pairs = check_of(frame, mx.Model("graded", **more)).pairs.set_index(["item_1", "item_2"])
    assert pairs["z"].idxmax() == ("q3", "q4")
    assert pairs["p_holm"]["q3", "q4"] < 1e-4


def test_sliders_are_checked_in_little_memory():
    rng = np.random.default_rng(0)
    logit = 1.5 * rng.normal(size=(2000, 1)) + rng.logistic(size=(2000, 10))
    logit[:, :2] += rng.normal(size=(2000, 1))
    frame = pd.DataFrame(np.clip(np.rint(30 + 14 * logit), 0, 100)).add_prefix("q")
    check = check_of(frame, "graded", codes="0:100")
    tracemalloc.start()
    text, _ = str(check), (check.s_x2, check.score_table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert "merged into at most 11" in " ".join(text.split())
    assert check.items["p_holm"].min() > 0.01
    assert check.pairs.loc[check.pairs["z"].idxmax(), ["item_1", "item_2"]].tolist() == ["q0", "q1"]
    np.testing.assert_array_equal(
        check.sum_scores["observed"], np.bincount(frame.sum(axis=1).astype(int), None, 1001)
    )
    np.testing.assert_allclose(check.sum_scores["expected"] / 2000, check.score_table["share"], atol=1e-5)


def test_s_x2_is_not_charged_for_a_threshold_that_merging_hides():
    frame = answers(n=500, items=6)
    rare = frame.copy()
    rare.loc[frame.index[(frame["q0"] == 1) & (frame.sum(axis=1) == 4)][0], "q0"] = 2
    plain, extended = (check_of(each, "graded").s_x2["df"][0] for each in (frame, rare))
    assert extended == plain - 1  # a third category joins the two lowest sums, and costs nothing more


def test_with_no_trait_there_is_no_size_of_misfit():
    check = mx.fit(mx.Model(trait="none", classes=2), answers(items=6), starts=1).check()
    assert check.items[["rmsd", "infit", "outfit"]].isna().all(axis=None)
    assert "Misfit beyond chance" in str(check)
    assert "rmsd" not in str(check)
    assert "nan" not in str(check).split()
    assert check.reliability["value"].notna().all()


@pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
def test_a_latent_class_model_of_letters_says_that_its_sums_rest_on_the_labels(tmp_path):
    frame = mx.example().frame.iloc[:, :6].map(dict(enumerate("ABCD")).get)
    fit = mx.fit(mx.Model(trait="none", classes=2), mx.Responses(frame, list(frame)), starts=2)
    assert "depend on the labelling" in fit.check().notes["sum_scores"][-1]
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Answers by class" in page
    assert "Mean answers by class" not in page


def test_the_all_zero_share_goes_by_the_codes_of_nominal_items():
    truth = {"thresholds": [[b - 0.5, b + 0.5] for b in np.linspace(-1, 1, 6)], "discrimination": 1.6}
    frame = mx.simulate("graded", truth, 2000, seed=1).frame
    frame["item1"] = 2 - frame["item1"]
    frame.iloc[:400] = 0
    model = mx.Model({"*": "graded", "item1": "nominal"}, zero_inflated=True)
    found = mx.fit(model, frame).check().all_zero
    assert found.observed == pytest.approx((frame == 0).all(axis=1).mean())
    assert found.expected == pytest.approx(found.observed, abs=1e-4)
