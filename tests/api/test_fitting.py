"""What a fit does not depend on, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from kinds import KINDS, data_for, estimates, fit_for, frame_of, plain

import mixirt as mx
from mixirt.estimation import multistart
from mixirt.likelihood.integration import dense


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
        monkeypatch.setattr(multistart, "_THREADS_PAY", 0)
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
    monkeypatch.setattr(dense, "_PATTERNS_A_PART", 500)
    one, two = (mx.fit(model, data, starts=1, workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(one.items, two.items, check_exact=True)
    pd.testing.assert_frame_equal(one.items, fit_for("covariates").items, atol=1e-3)


def test_an_absurd_covariate_gives_an_extreme_score():
    row = data_for("covariates").frame[:1]
    low, high = (fit_for("covariates").score(row.assign(age=age))["theta"].item() for age in (-1e9, 1e9))
    assert low < -6 < 6 < high


def test_booklets_with_no_item_in_common_are_fitted_as_they_would_be_apart():
    frame = plain(2000)
    first, second = frame.iloc[:1000, :5], frame.iloc[1000:, 5:]
    apart = mx.fit("2pl", first).loglik + mx.fit("2pl", second).loglik
    assert mx.fit("2pl", pd.concat([first, second])).loglik == pytest.approx(apart, abs=0.01)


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


def test_simulation_takes_a_table_of_items():
    fit = fit_for("mixed families")
    data = mx.simulate(fit.model, fit.items, 20_000)
    np.testing.assert_allclose(data.frame.mean(), frame_of("mixed families").mean(), atol=0.04)
