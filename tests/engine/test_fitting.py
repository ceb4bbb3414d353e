"""The search, the scale, and what is said when a fit goes wrong."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kinds import BINARY, KINDS, PLACES, SHIFT, SLOPES, data_for, fit_for

import mixirt as mx
from mixirt.estimation import climber
from mixirt.likelihood import marginal


def frame_of(kind):
    return data_for(kind).frame[data_for(kind).items]


def plain(n=600, seed=1, items=9):
    return mx.simulate("2pl", {name: values[:items] for name, values in BINARY.items()}, n, seed).frame


def estimates(fit, parameter):
    return fit.items[fit.items["parameter"] == parameter].pivot_table("estimate", "class", "item").to_numpy()


class TestInvariance:
    model = mx.Model("graded", zero_inflated=True, ceiling_inflated=True)

    def same(self, data):
        fit, expected = mx.fit(self.model, data), fit_for("zero and ceiling")
        assert (fit.n, fit.loglik) == (expected.n, pytest.approx(expected.loglik, abs=1e-4))
        ours, theirs = (
            table.sort_values(["item", "parameter"], ignore_index=True)
            for table in (fit.items, expected.items)
        )
        pd.testing.assert_frame_equal(ours, theirs, atol=2e-4)
        return fit

    def test_order_of_rows_and_columns(self):
        self.same(frame_of("zero and ceiling").iloc[::-1, ::-1])

    def test_codes_from_1(self):
        self.same(frame_of("zero and ceiling") + 1)

    def test_pattern_counts(self):
        self.same(
            mx.Responses(frame_of("zero and ceiling").value_counts(dropna=False).reset_index(), freq="count")
        )

    def test_reversed_item(self):
        frame = frame_of("zero and ceiling")
        fit = self.same(mx.Responses(frame.assign(item4=3 - frame["item4"]), reverse=["item4"]))
        assert (
            mx.fit("graded", fit.simulate(500)).items.query("parameter == 'discrimination'")["estimate"].min()
            > 0
        )

    def test_empty_rows_keep_their_place(self):
        frame = frame_of("zero and ceiling")
        scores = self.same(frame.set_axis(2 * frame.index).reindex(range(2 * len(frame)))).score()
        assert (scores["answered"][1::2] == 0).all()
        np.testing.assert_allclose(
            scores["theta"][::2], fit_for("zero and ceiling").score()["theta"], atol=1e-3
        )

    def test_constant_item_is_set_aside(self):
        with pytest.warns(mx.DataNotice, match="Set aside same"):
            self.same(mx.Responses(frame_of("zero and ceiling").assign(same=1), ["item*", "same"]))

    def test_workers(self, monkeypatch):
        monkeypatch.setattr(climber, "_THREADS_PAY", 0)
        one, two = (mx.fit(mx.Model("2pl", classes=2), plain(), starts=6, workers=count) for count in (1, 2))
        pd.testing.assert_frame_equal(one.starts, two.starts, check_exact=True)


def test_unchosen_category_shifts_no_label_and_is_scored_as_its_neighbour():
    frame = frame_of("pcm")
    fit = mx.fit("graded", frame.assign(item1=frame["item1"].replace(2, 1)))
    assert fit.items.query("item == 'item1'")["parameter"].tolist()[1:] == ["threshold_1", "threshold_3"]
    row = frame.iloc[[0]]
    with pytest.warns(mx.DataNotice, match="2 as 1 in item1"):
        pd.testing.assert_frame_equal(fit.score(row.assign(item1=2)), fit.score(row.assign(item1=1)))
    with pytest.raises(mx.MixirtError, match=r"item1.*7"):
        fit.score(row.assign(item1=7))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_larger_model_never_ends_below_a_nested_one(seed):
    frame = plain(300, seed, items=7)
    chains = [
        [{}, {"zero_inflated": True}, {"zero_inflated": True, "trait": "mixture:2"}],
        [{}, {"trait": "mixture:2"}, {"trait": "mixture:2,free"}],
        [{"family": "rasch", "classes": 2}, {"classes": 2, "shared": "discrimination"}, {"classes": 2}],
    ]
    for chain in chains:
        logliks = [mx.fit(mx.Model(**{"family": "2pl"} | options), frame).loglik for options in chain]
        assert np.diff(logliks).min() > -2e-3


def test_six_classes_are_numbered_by_size():
    places = np.random.default_rng(0).choice([-2.0, 2.0], (6, 24))
    shares = np.arange(4, 10) / 39
    data = mx.simulate(mx.Model("rasch", classes=6), {"difficulty": places, "shares": shares}, 3000)
    fit = mx.fit(mx.Model("rasch", classes=6), data, starts=6)
    np.testing.assert_allclose(fit.classes["share"], shares[::-1], atol=0.02)
    assert (fit.score()["class"] == 7 - data.truth["class"]).mean() > 0.95


def test_starts_are_kept_and_go_on_until_the_best_recurs():
    fit = mx.fit(mx.Model("2pl", classes=2), data_for("classes"))
    assert list(fit.starts) == ["origin", "loglik", "iterations", "converged"]
    assert (fit.starts["loglik"] > fit.loglik - 0.05).sum() >= 2
    assert len(mx.fit(fit.model, data_for("classes"), starts=7).starts) == 7


def test_the_grid_resolves_a_long_sharp_test():
    params = {"discrimination": 2.5, "difficulty": np.linspace(-2, 2, 150)}
    fit = mx.fit("2pl", mx.simulate("2pl", params, 400)).record
    dense = type(fit.likelihood)(
        fit.parameterisation, fit.sample.patterns, fit.solution.quadrature.respaced(0.01, margin=2)
    )
    assert dense.loglik(fit.solution.x) == pytest.approx(fit.loglik, abs=0.005)


class TestScale:
    def fit(self, family="2pl", **options):
        params = {"difficulty": [PLACES, PLACES + SHIFT], "mean": [0, 1], "shares": [0.6, 0.4]}
        params |= {"discrimination": SLOPES} if family == "2pl" else {}
        data = mx.simulate(mx.Model(family, classes=2), params, 20_000)
        return mx.fit(mx.Model(family, classes=2, **options), data, starts=3)

    def test_linking_keeps_level_out_of_the_item_profile(self):
        fit = self.fit()
        assert fit.classes["mean"].tolist() == pytest.approx([0, 1], abs=0.15)
        np.testing.assert_allclose(np.diff(estimates(fit, "difficulty"), axis=0)[0], SHIFT, atol=0.25)

    def test_sum_zero(self):
        np.testing.assert_allclose(
            estimates(self.fit("rasch", scale="sum-zero"), "difficulty").sum(axis=1), 0, atol=1e-9
        )

    def test_raw(self):
        np.testing.assert_allclose(
            self.fit(scale="raw").classes[["mean", "sd"]], [[0, 1], [0, 1]], atol=1e-12
        )

    def test_anchors_set_the_scale(self):
        data = mx.simulate("2pl", BINARY | {"mean": 0.7, "sd": 1.3}, 20_000)
        fixed = {f"item{k + 1}.{name}": values[k] for name, values in BINARY.items() for k in (1, 4, 8)}
        fit = mx.fit(mx.Model("2pl", fixed=fixed, scale="anchored"), data)
        assert fit.classes[["mean", "sd"]].iloc[0].tolist() == pytest.approx([0.7, 1.3], abs=0.05)


def test_guessing_prior_is_beta_5_17_unless_priors_are_none():
    frame = frame_of("3pl")
    default, named, none = (
        mx.fit(mx.Model("3pl", priors=p), frame) for p in ("default", {"guessing": "beta:5,17"}, "none")
    )
    assert default.loglik == pytest.approx(named.loglik, abs=1e-3)
    assert none.loglik > default.loglik + 0.1
    assert none.loglik >= mx.fit("2pl", frame).loglik
    assert estimates(none, "guessing").std() > 2 * estimates(default, "guessing").std()


def test_a_davidian_curve_with_a_dip_is_found():
    fit = mx.fit(mx.Model("graded", trait="davidian:2"), data_for("davidian"))
    shape = fit.trait.set_index("parameter")["estimate"][["coefficient_1", "coefficient_2"]]
    assert shape.tolist() == pytest.approx([0.3, 0.5], abs=0.15)


def test_a_large_fit_is_the_same_in_parts_and_on_threads(monkeypatch):
    model, data = KINDS["covariates"][0], data_for("covariates")
    monkeypatch.setattr(marginal, "_PATTERNS_A_PART", 500)
    one, two = (mx.fit(model, data, starts=1, workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(one.items, two.items, check_exact=True)
    pd.testing.assert_frame_equal(one.items, fit_for("covariates").items, atol=1e-3)


def test_an_absurd_covariate_gives_an_extreme_score():
    row = data_for("covariates").frame[:1]
    low, high = (fit_for("covariates").score(row.assign(age=age))["theta"].item() for age in (-1e9, 1e9))
    assert low < -6 < 6 < high


@pytest.mark.parametrize("seed", range(3))
def test_a_covariate_never_lowers_the_maximum_of_spare_classes(seed):
    data = mx.Responses(plain(200, seed, items=6).assign(age=np.arange(200) % 5), "item*")
    model = mx.Model("rasch", classes=3)
    assert mx.fit(model.replace(class_on="age"), data).loglik > mx.fit(model, data).loglik - 1e-3


def test_format_1_opens_whole():
    stored = Path(__file__).with_name("stored")
    fit, rows = mx.load(stored / "fit_format_1.json"), pd.read_csv(stored / "fit_format_1_scores.csv")
    scores = fit.score(rows)
    pd.testing.assert_frame_equal(scores, rows[list(scores)], atol=1e-4, check_dtype=False)
    assert fit.items["se"].notna().all()


def test_booklets_with_no_item_in_common_are_fitted_as_they_would_be_apart():
    frame = plain(2000)
    first, second = frame.iloc[:1000, :5], frame.iloc[1000:, 5:]
    apart = mx.fit("2pl", first).loglik + mx.fit("2pl", second).loglik
    assert mx.fit("2pl", pd.concat([first, second])).loglik == pytest.approx(apart, abs=0.01)


class TestProblems:
    def fit(self, model, data, kind, category, **options):
        with pytest.warns(mx.FitWarning) as caught:
            fit = mx.fit(model, data, **options)
            kinds = [problem.kind for problem in fit.problems]
        assert kind in kinds
        assert category in [warning.category for warning in caught]
        assert kind.capitalize() in str(fit)
        return fit

    @pytest.mark.parametrize("priors", ["default", "none"])
    def test_runaway_slope(self, priors):
        frame = plain().assign(twin=lambda frame: frame["item5"])
        data = mx.Responses(frame, list(frame))
        fit = self.fit(mx.Model("2pl", priors=priors), data, "runaway slope", mx.RunawaySlopeWarning)
        assert fit.items[fit.items["item"].isin(["item5", "twin"])]["se"].isna().all()
        assert "(!)" in str(fit)

    def test_share_on_its_boundary(self):
        frame = plain()
        model = mx.Model("2pl", zero_inflated=True)
        fit = self.fit(model, frame[frame.sum(axis=1) > 0], "share on its boundary", mx.BoundaryWarning)
        assert fit.classes["se"].isna().tolist() == [True, False]
        assert fit.items["se"].notna().all()

    def test_empty_class(self):
        frame = mx.simulate("rasch", {"difficulty": np.linspace(-4, 4, 20)}, 150).frame
        frame.iloc[:2] = [[0] * 10 + [1] * 10] * 2
        fit = self.fit(mx.Model("rasch", classes=2), frame, "empty class", mx.EmptyClassWarning)
        assert fit.items.query("`class` == 2 and parameter == 'difficulty'")["se"].isna().all()

    def test_unidentified_and_singular(self):
        model = mx.Model("2pl", second_factor=["item*"])  # free to rotate
        fit = self.fit(model, frame_of("classes"), "unidentified model", mx.UnidentifiedWarning, starts=2)
        self.fit(model, frame_of("classes"), "singular information", mx.SingularInformationWarning, starts=2)
        assert fit.items.query("parameter == 'discrimination_2'")["se"].isna().all()

    def test_non_convergence(self, monkeypatch):
        monkeypatch.setattr(
            climber.Effort, "usual", lambda parameterisation: climber.Effort(1, 1, 1, 2, most_iterations=2)
        )
        fit = self.fit("2pl", plain(), "non-convergence", mx.ConvergenceWarning)
        assert not fit.converged
        assert fit.items["se"].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.Model("2lp"), "Unknown family '2lp'"),
        (lambda: mx.Model("gradded"), "Did you mean 'graded'"),
        (lambda: mx.Model("2pl", clases=2), "Did you mean 'classes'"),
        (lambda: mx.Model("2pl", classes=2.5), "whole number"),
        (lambda: mx.Model("2pl", trait="mixtur:2"), "mixture:K"),
        (lambda: mx.Model("2pl", trait="ramsay:3"), "ORDER,BREAKS"),
        (lambda: mx.Model("2pl", trait="ramsay:7,3"), "from 2 to 6"),
        (lambda: mx.Model("2pl", zero_on=["age"]), "zero_inflated=True"),
        (lambda: mx.Model("3pl", priors={"guessing": "beta:5"}), "beta:A,B"),
        (lambda: mx.fit("2pl", plain(), strats=3), "Did you mean 'starts'"),
        (lambda: mx.fit("2pl", plain(items=2)), "Too few items"),
        (lambda: mx.fit(mx.Model("2pl", classes=2), plain(items=4)), "Too few items"),
        (lambda: mx.fit("2pl", frame_of("pcm")), "'item1' has 4 categories"),
        (
            lambda: mx.fit(mx.Model("2pl", classes=2, shared="discrimnation"), plain()),
            "mean 'discrimination'",
        ),
        (lambda: mx.fit(mx.Model("2pl", fixed={"guessing": 0.2}), plain()), "no parameter of this model"),
        (lambda: mx.fit(mx.Model({"item1": "2pl"}), plain()), "no family for item2"),
        (lambda: mx.fit(mx.Model("2pl", trait_on="agee"), data_for("covariates")), "Did you mean 'age'"),
        (lambda: mx.simulate("2pl", {"difficulty": [0, 1]}, 9), "needs 'discrimination'"),
        (lambda: mx.simulate("rasch", {"dificulty": [0, 1]}, 9), "Did you mean 'difficulty'"),
        (lambda: mx.simulate("rasch", {"difficulty": [0, 1], "zero_share": 0.2}, 9), "no free 'zero_share'"),
    ],
)
def test_refusals_name_the_remedy(call, message):
    with pytest.raises(mx.MixirtError, match=message):
        call()


def test_a_model_is_immutable_and_round_trips():
    model = mx.Model(
        {"mc*": "3pl", "cr*": "gpcm"},
        classes=2,
        trait=mx.Ramsay(3, 4),
        shared=["discrimination", "q7"],
        fixed={"guessing": 0.25},
        priors={"discrimination": "lognormal:0,0.5"},
        class_on=["age"],
    )
    copies = [
        mx.Model.from_json(model.to_json()),
        mx.Model.from_toml(model.to_toml()),
        pickle.loads(pickle.dumps(model)),
    ]
    assert {model, *copies} == {model}
    with pytest.raises(AttributeError):
        model.classes = 3
    with pytest.raises(TypeError):
        model.fixed["guessing"] = 0


def test_simulation_takes_a_table_of_items():
    fit = fit_for("mixed families")
    data = mx.simulate(fit.model, fit.items, 20_000)
    np.testing.assert_allclose(data.frame.mean(), frame_of("mixed families").mean(), atol=0.04)


class TestSavedFile:
    @pytest.fixture
    def path(self, tmp_path):
        fit_for("rasch").save(tmp_path / "model.json")
        return tmp_path / "model.json"

    def test_it_holds_nothing_of_any_person(self, path):
        assert '"0017"' not in path.read_text()
        mx.fit("rasch", pd.concat([frame_of("rasch")] * 4)).save(larger := path.with_name("larger.json"))
        assert larger.stat().st_size < 1.05 * path.stat().st_size

    @pytest.mark.parametrize(
        ("change", "message"),
        [({"version": 99}, "Upgrade"), ({"format": "x"}, "not a model"), ({"covariance": [1, 2]}, "damaged")],
    )
    def test_foreign_and_damaged_files_are_named(self, path, change, message):
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
        with pytest.raises(mx.MixirtError, match=message):
            mx.load(path)
