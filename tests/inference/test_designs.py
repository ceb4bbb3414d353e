"""Weights, strata, PSUs and replicates, from the data through to every kind of result."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard
from scipy.stats import t
from survey_cases import DESIGN, PLACES, SLOPES, ZERO, base, fit, outputs, people, plain, read

import mixirt as mx
from mixirt.cli.app import run


def assert_same(first, second):
    np.testing.assert_allclose(outputs(first), outputs(second), rtol=2e-3, atol=2e-4)


def test_errors_equal_those_from_refitting_with_each_stratum_reweighted():
    """With two PSUs a stratum, the variance sums the squared effects of moving weight between them."""
    frame, model, step = people(strata=5), ZERO.replace(trait_on="female"), 0.1
    whole = fit(model, read(frame))

    def shifted(stratum, by):
        weight = frame["weight"] * (1 + by * (frame["stratum"] == stratum) * (2 * frame["psu"] - 1))
        return outputs(fit(model, read(frame.assign(weight=weight)), start=whole, starts=1))[:, 0]

    slopes = [(shifted(stratum, step) - shifted(stratum, -step)) / (2 * step) for stratum in range(5)]
    np.testing.assert_allclose(outputs(whole)[:, 1], np.linalg.norm(slopes, axis=0), rtol=0.03)


@pytest.mark.parametrize(
    "model",
    [
        ZERO.replace(trait_on=["coast", "income"], zero_on="coast"),
        ZERO.replace(groups="coast"),
        mx.Model("rasch", groups="coast", classes=2, shared=["q3:q6"]),
    ],
    ids=["covariates", "groups", "crossed"],
)
def test_errors_count_the_sampling_of_a_covariate_that_is_constant_within_psus(model, tmp_path):
    frame, step = people(strata=5), 0.05
    frame = frame.assign(coast=(frame["stratum"] + frame["psu"] * (frame["stratum"] < 4)) % 2)
    east, coast = frame["region"] == "east", frame["coast"] == 1
    if model.classes > 1:  # a second class finds the first three items very hard
        truth = {"difficulty": [PLACES, PLACES + 4 * (np.arange(7) < 3)], "sd": 1.5}
        drawn = mx.simulate(mx.Model("rasch", classes=2), truth, len(frame), seed=2).frame
        frame.loc[:, "q0":"q6"] = drawn.filter(like="item").to_numpy(int)
        frame.loc[east & coast, "q4":"q6"] = 1
    else:
        frame.loc[east & ~coast, "q0":"q6"] = 0
        frame.loc[east & coast, "q2":"q6"] = 1
    whole = fit(model, read(frame))

    def values(found):
        tables = [found.record.estimates, found.prevalence(1)]
        return np.vstack([table[["estimate", "se"]] for table in tables])

    def shifted(stratum, by):
        weight = frame["weight"] * (1 + by * (frame["stratum"] == stratum) * (2 * frame["psu"] - 1))
        return values(fit(model, read(frame.assign(weight=weight)), start=whole, starts=1))[:, 0]

    slopes = [(shifted(stratum, step) - shifted(stratum, -step)) / (2 * step) for stratum in range(5)]
    np.testing.assert_allclose(values(whole)[:, 1], np.linalg.norm(slopes, axis=0), rtol=0.03, atol=1e-4)
    whole.save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(mx.load(tmp_path / "fit.json").record.estimates, whole.record.estimates)


def test_without_a_design_a_share_has_the_same_error_whatever_predicts_it():
    frame = people(n=6000).assign(flag=lambda own: own["theta"].isna() ^ (np.arange(6000) % 5 == 0))
    alone, predicted = (
        fit(ZERO.replace(**own), plain(frame)).classes.iloc[0] for own in ({}, {"zero_on": "flag"})
    )
    # With one binary predictor the estimate is the very same function of the answers.
    assert predicted[["share", "se"]].tolist() == pytest.approx(alone[["share", "se"]].tolist(), rel=1e-3)


def test_equal_weights_leave_the_errors_of_parameters_under_a_prior():
    truth = {"discrimination": SLOPES, "difficulty": PLACES, "guessing": 0.2}
    frame = mx.simulate("3pl", truth, 3000, seed=1).frame.assign(one=1, copies=4, person=range(3000))
    simple, weighted, copied = (
        mx.fit("3pl", mx.Responses(frame, "item*", **own))
        for own in ({}, {"weight": "one"}, {"freq": "copies", "psu": "person"})
    )
    ratios = (weighted.items["se"] / simple.items["se"]).groupby(simple.items["parameter"]).mean()
    np.testing.assert_allclose(ratios, 1, atol=0.05)
    assert copied.effective_params / copied.n_params == pytest.approx(4, rel=0.01)


def test_an_empty_class_does_not_change_the_scaled_test_of_other_parameters():
    frame = people()[lambda own: own["theta"].notna() & (own.filter(like="q").sum(axis=1) < 7)]
    tests = []
    for ceiling in (False, True):
        small, large = (
            fit(mx.Model(family, ceiling_inflated=ceiling), read(frame)) for family in ("rasch", "2pl")
        )
        tests.append(mx.lrt(small, large))
    assert large.problems[0].kind == "share on its boundary"
    assert tests[1].p_value == pytest.approx(tests[0].p_value, rel=0.25)


def test_the_bootstrap_is_scaled_by_the_tested_parameter_s_own_design_effect():
    frame = people().assign(coast=lambda own: own["stratum"] % 2)
    frame.loc[(frame["psu"] == 1) & (frame["region"] == "east"), "q0":"q6"] = 1
    small, large = (fit(mx.Model("2pl", **own), read(frame)) for own in ({}, {"trait_on": "coast"}))
    scaling = mx.lrt(small, large, bootstrap=19, workers=1).scaling
    assert scaling == pytest.approx(mx.lrt(small, large).scaling)
    assert scaling > 2 * small.effective_params / small.n_params


def test_people_in_one_psu_get_no_standard_errors():
    frame = people().assign(site=lambda own: 1 * ((own["stratum"] == 0) & (own["psu"] == 0)))
    with pytest.raises(mx.DataError, match="one PSU"):
        str(fit(data=read(frame, subpopulation="site")))
    grouped, regressed = (
        fit(mx.Model("2pl", **{key: "site"}), read(frame)) for key in ("groups", "trait_on")
    )
    assert [problem.kind for problem in grouped.problems + regressed.problems] == ["level in one PSU"] * 2
    assert grouped.trait.query("parameter == 'mean'")["se"].isna().tolist() == [False, True]
    assert regressed.effects["se"].isna().all() and regressed.items["se"].notna().all()

    for ask in (lambda: mx.lrt(fit("2pl", read(frame)), regressed), grouped.dif):
        with pytest.raises(mx.ModelError, match="lie in one PSU"):
            ask()
    with pytest.raises(mx.DataError, match="lie in one PSU"):
        fit(data=read(frame)).three_step("site")
    crossed = fit(mx.Model("2pl", trait_on=["site", "income", "site:income"]), read(frame))
    assert crossed.effects["se"].isna().tolist() == [True, False, True]

    as_reference = fit(crossed.model, read(frame.assign(site=1 - frame["site"])))
    assert as_reference.effects["se"].isna().all()

    with_income = fit(mx.Model("2pl", trait_on=["site", "income"]), read(frame))
    assert mx.lrt(regressed, with_income).df == 1
    rasch = fit(mx.Model("rasch", trait_on="site"), read(frame))
    assert mx.lrt(rasch, regressed).df == frame.filter(like="q").shape[1] - 1

    frame["weight"] = (100 * frame["weight"]).round()
    for zone in range(10):
        frame[f"rep{zone}"] = frame["weight"] * np.where(frame["stratum"] == zone, 0.5 + frame["psu"], 1) // 1
    replicated = fit(data=plain(frame, weight="weight", replicates="rep*", replicate_scale=4))
    assert replicated.prevalence(1, by="site")["se"].isna().tolist() == [False, False, True]
    with pytest.raises(mx.DataError, match="positive"):
        plain(frame, weight="weight", replicates="rep*", replicate_scale=0)


def test_fay_factors_close_to_1_still_tell_the_psus_apart():
    frame = people().assign(w=1.0)
    signs = np.tile(hadamard(16)[1:].T, (len(frame) // 16 + 1, 1))[: len(frame)]

    def errors(rho):
        replicates = pd.DataFrame(1 + (1 - rho) * signs, frame.index).add_prefix("rw")
        data = mx.Responses(
            frame.join(replicates), "q*", weight="w", replicates="rw*", replicate_method=f"fay:{rho}"
        )
        return fit("2pl", data).items["se"]

    np.testing.assert_allclose(errors(0.99), errors(0.5), rtol=1e-6)


def test_weights_times_ten_thousand_change_nothing():
    scaled = fit(data=read(people().assign(weight=people()["weight"] * 10_000)))
    assert_same(scaled, base())
    for name in ("n", "loglik", "aic", "bic", "design_aic", "effective_params", "entropy"):
        assert getattr(scaled, name) == pytest.approx(getattr(base(), name), rel=1e-6)


def test_zero_weights_are_left_out_and_still_scored():
    kept = people().index % 5 > 0
    zeroed = fit(data=read(people().assign(weight=people()["weight"] * kept)))
    assert zeroed.n == kept.sum()
    assert_same(zeroed, fit(data=read(people()[kept])))
    assert zeroed.score()["theta"].notna().sum() == len(kept)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_refused_by_row(bad):
    with pytest.raises(mx.DataError, match=r"'weight'.* row 8\b"):
        read(people().assign(weight=people()["weight"].mask(people().index == 7, bad)))


def test_counts_are_people_and_weights_are_not():
    frame = people().assign(times=1 + people().index % 3)
    repeated = frame.loc[frame.index.repeat(frame["times"])]
    counted, weighted = fit(data=plain(frame, freq="times")), fit(data=plain(frame, weight="times"))
    assert (counted.n, weighted.n) == (len(repeated), len(frame))
    pd.testing.assert_frame_equal(
        counted.prevalence(1, "region"), fit(data=plain(repeated)).prevalence(1, "region")
    )
    assert_same(fit(data=read(frame, freq="times")), fit(data=read(repeated)))
    np.testing.assert_allclose(weighted.items["estimate"], counted.items["estimate"], atol=1e-3)
    assert (weighted.items["se"] > 1.2 * counted.items["se"]).all()


def test_a_subpopulation_keeps_the_psus_that_it_misses():
    frame = people().assign(inside=(people()["stratum"] > 3) | (people()["psu"] == 0))
    within = fit(data=read(frame, subpopulation="inside"))
    assert_same(within, fit(data=read(frame.assign(weight=frame["weight"] * frame["inside"]))))
    cut = fit(data=read(frame[frame["inside"]], lone_psu="certainty"))
    np.testing.assert_allclose(cut.items["estimate"], within.items["estimate"], atol=1e-3)
    assert (cut.items["se"] < within.items["se"]).all()


@pytest.mark.parametrize("method", ["jkn", "brr", "fay:0.3"])
def test_replicate_weights_reproduce_the_design_they_were_made_from(method):
    frame = people()
    stratum, side = frame["stratum"].to_numpy(), 2 * frame[["psu"]].to_numpy() - 1
    if method == "jkn":
        signs, keywords = np.hstack([np.eye(10), -np.eye(10)]), {}
    else:
        signs = hadamard(16)[1:11] * (1 if method == "brr" else 0.7)
        keywords = {"strata": None, "psu": None}
    replicates = pd.DataFrame(frame[["weight"]].to_numpy() * (1 + side * signs[stratum])).add_prefix("rep")
    data = read(frame.join(replicates), replicates="rep*", replicate_method=method, **keywords)
    assert_same(fit(data=data), base())


def test_a_lone_psu_is_named_with_its_rule():
    frame = people().query("stratum != 3 or psu == 0")
    cautious, bold = fit(data=read(frame)), fit(data=read(frame, lone_psu="certainty"))
    assert "One stratum has a lone PSU" in str(cautious)
    assert any("only one PSU in stratum 3" in notice for notice in read(frame).notices)
    assert (cautious.items["se"] > bold.items["se"]).all()


def test_intervals_use_the_designs_degrees_of_freedom():
    items = base().items
    np.testing.assert_allclose(items["upper"] - items["estimate"], t.ppf(0.975, 10) * items["se"])
    assert base().design_aic == pytest.approx(-2 * base().loglik + 2 * base().effective_params)
    assert "10 degrees of freedom" in str(base())


def test_the_scaled_ratio_agrees_with_wald_and_needs_one_design():
    larger = fit(ZERO.replace(trait_on="income"))
    ratio, wald = mx.lrt(base(), larger), larger.wald("income")
    assert ratio.statistic == pytest.approx(wald.statistic, rel=0.05)
    assert ratio.p_value == pytest.approx(wald.p_value, rel=0.05)
    assert "income" in str(ratio)
    with pytest.raises(mx.ModelError, match="design"):
        mx.lrt(fit(data=plain(weight="weight")), larger)


def test_copying_everyone_within_their_psu_adds_no_evidence():
    """Plain criteria take the copies for new people, and so find classes that are not there."""
    frame = people().assign(copies=60)
    analysis = mx.analyze(read(frame, freq="copies"), family="2pl", max_classes=2, workers=1)
    table = analysis.table
    assert table["classes"][table["bic"].idxmin()] == 2
    assert (analysis.verdict.finding, analysis.best.model.classes) == ("one population", 1)

    one, two = (fit(mx.Model("rasch", classes=k), read(frame[:300], freq="copies"), starts=2) for k in (1, 2))
    assert mx.lrt(one, two, bootstrap=19, workers=1).scaling > 40


def test_wall_et_als_table_for_nhanes(shared):
    data = mx.read(shared / "data" / "nhanes2011_2018_phq9.csv", items="interest:self_harm", **DESIGN)
    zero = mx.Model("graded", zero_inflated=True)
    models = {"normal": "graded", "two": zero, "three": zero.replace(trait="mixture:2")}
    table = mx.compare(models, data, workers=1)
    assert table[["model", "n_params"]].to_numpy().tolist() == [["three", 39], ["two", 37], ["normal", 36]]
    assert (table["effective_params"] > 1.5 * table["n_params"]).all()


@pytest.mark.slow
def test_the_tutorials_command(shared, tmp_path):
    file = shared / "data" / "nhanes2011_2018_phq9.csv"
    design = [word for role, column in DESIGN.items() for word in (f"--{role}", column)]
    assert run(["analyze", str(file), "--items", "interest:self_harm", *design, "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "comparison.csv").set_index("model")
    theirs = table.loc[["graded", "graded, zero class", "graded, zero class, mixture:2"]]
    assert theirs["design_bic"].is_monotonic_decreasing
    assert "response style" in (tmp_path / "report.html").read_text("utf-8")


def test_a_weight_that_swamps_the_rest_is_named():
    frame = people().assign(weight=people()["weight"].mask(people().index == 3, 1e6))
    assert any("of all the weight" in notice for notice in fit(data=read(frame)).notices)


def test_people_outside_a_subpopulation_are_scored_though_it_used_fewer_codes():
    frame = mx.example().frame
    frame = frame.assign(inside=1 * (frame["despair"] < 2) * (frame.index % 4 == 0))
    found = mx.fit("graded", mx.Responses(frame, "interest:despair", subpopulation="inside"))
    with pytest.warns(mx.DataNotice, match="3 as 1 in despair"):
        assert found.score()["theta"].notna().all()
