"""Likelihood-ratio tests, `compare`, the Ramsay search and the dimensionality screen."""

import numpy as np
import pandas as pd
import pytest
from populations import answers
from scipy import optimize, stats

import mixirt as mx
from mixirt.analysis import lrt
from mixirt.analysis.polychoric import bivariate_normal
from mixirt.likelihood.integration.grid import TOLERANCE


def fits(data, *models):
    return [mx.fit(model, data, starts=2, workers=1) for model in models]


class TestLikelihoodRatio:
    def test_chi_square_where_it_holds(self):
        small, large = fits(answers(500), "rasch", "2pl")
        test = mx.lrt(small, large)
        assert (test.method, test.df) == ("chi-square", 11)
        assert test.p_value == pytest.approx(stats.chi2.sf(2 * (large.loglik - small.loglik), 11))

    def test_a_share_on_its_boundary_halves_p(self):
        test = mx.lrt(*fits(answers(500, zero=0.03), "2pl", mx.Model("2pl", zero_inflated=True)))
        assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2)

    def test_the_bootstrap_gives_the_chi_square_where_that_holds(self, monkeypatch):
        monkeypatch.setattr(lrt, "_CLEAR", 0)  # never stop early
        test = mx.lrt(*fits(answers(400, 6), "rasch", "2pl"), bootstrap=120, workers=1)
        assert test.draws == 120
        assert stats.kstest(test.simulated, stats.chi2(5).cdf).pvalue > 0.01

    def test_classes_are_bootstrapped_and_it_stops_once_the_answer_is_clear(self):
        models = "rasch", mx.Model("rasch", classes=2)
        real = mx.lrt(*fits(answers(300, 6, shift=3), *models), workers=1)
        assert (real.method, real.draws, real.p_value) == ("bootstrap", 72, 1 / 73)
        null = mx.simulate("rasch", {"difficulty": np.linspace(-1, 1, 6)}, 300)
        none = mx.lrt(*fits(null, *models), workers=1)
        assert none.p_value > 0.05
        assert none.draws < 72

    def test_draws_keep_the_missing_answers_and_ignore_the_workers(self, monkeypatch):
        frame = answers(300, 6).mask(np.random.default_rng(0).random((300, 6)) < 0.2)
        pair = fits(frame.dropna(how="all"), "rasch", "2pl")
        by_two = mx.lrt(*pair, bootstrap=19, workers=2)
        collapse, seen = lrt.Patterns.collapse, []
        monkeypatch.setattr(
            lrt.Patterns, "collapse", lambda *given: seen.append(given[0]) or collapse(*given)
        )
        assert mx.lrt(*pair, bootstrap=19, workers=1) == by_two
        assert seen
        assert all(np.array_equal(codes < 0, frame.dropna(how="all").isna()) for codes in seen)

    @pytest.mark.parametrize(
        ("models", "options", "message"),
        [
            (("2pl", mx.Model("rasch", zero_inflated=True)), {}, "not nested"),
            (("2pl", "3pl"), {}, "priors='none'"),
            (("rasch", mx.Model("rasch", classes=2)), {"bootstrap": False}, "Use bootstrap=True"),
        ],
    )
    def test_refusals(self, models, options, message):
        with pytest.raises(mx.MixirtError, match=message):
            mx.lrt(*fits(answers(400, 6, zero=0.2), *models), **options)

    def test_parameters_under_a_prior_have_no_chi_square(self):
        data = mx.Responses(answers(600, 6, guessing=0.2).assign(sex=[0, 1] * 300), "q*")
        pair = fits(data, mx.Model("3pl", groups="sex"), mx.Model("3pl", groups="sex", shared="q2:q6"))
        with pytest.raises(mx.MixirtError, match="have a prior"):
            mx.lrt(*pair, bootstrap=False)

    def test_other_people_are_refused(self):
        with pytest.raises(mx.MixirtError, match="not of the same people"):
            mx.lrt(mx.fit("rasch", answers(300)), mx.fit("2pl", answers(300, seed=2)))


def test_compare_uses_the_rows_that_every_model_can():
    frame = answers(600, 6).assign(age=np.where(np.arange(600) < 50, np.nan, np.arange(600) % 7))
    table = mx.compare(["2pl", mx.Model("2pl", trait_on="age")], mx.Responses(frame, "q*")).set_index("model")
    assert table["n"].tolist() == [550, 550]
    assert table.loc["2pl", "loglik"] == pytest.approx(mx.fit("2pl", frame.iloc[50:, :6]).loglik)


def test_the_ramsay_search_fits_25_curves_and_finds_the_skew():
    search = mx.ramsay_search(answers(2000, 8, trait="skewed", steps=(-1, 0, 1)))
    table = search.table.set_index(["order", "breaks"]).sort_index()
    assert len(table) == 25
    assert (table["n_params"] - 32).tolist() == [order + breaks - 4 for order, breaks in table.index]
    assert table.loc[(2, 2), ["skewness", "kurtosis"]].tolist() == pytest.approx([0, 0], abs=1e-3)
    assert search.best.trait.set_index("parameter")["estimate"]["skewness"] == pytest.approx(1.41, abs=0.4)
    assert (table.xs(2, level="breaks")["loglik"].diff().dropna() > -TOLERANCE).all()  # these are nested


class TestDimensionality:
    def test_two_factors_are_found_and_rotated(self):
        screen = mx.dimensionality(answers(4000, 12, factors=2))
        assert (screen.df, screen.p_value < 1e-6) == (11, True)
        assert screen.factor_correlation == pytest.approx(0.5, abs=0.08)
        on_first = (screen.loadings["factor_1"] > screen.loadings["factor_2"]).to_numpy()
        assert (on_first[1:] != on_first[:-1]).all()

    def test_one_factor_passes(self):
        screen = mx.dimensionality(answers(1500, 10))
        assert screen.unidimensional
        assert screen.p_value > 0.05
        assert screen.eigenvalues.sum() == pytest.approx(10)

    def test_polychoric_correlations_maximise_each_pair_s_likelihood(self):
        frame = answers(500, 5, steps=(-1, 1))
        table = pd.crosstab(frame["q2"], frame["q3"]).to_numpy()
        edges = [stats.norm.ppf([1e-12, *table.sum(axis).cumsum()[:2] / 500, 1 - 1e-12]) for axis in (1, 0)]

        def deviance(rho):
            corners = np.dstack(np.meshgrid(*edges, indexing="ij"))
            below = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(corners)
            return -(table * np.log(np.diff(np.diff(below, axis=0)))).sum()

        expected = optimize.minimize_scalar(deviance, bounds=(-0.9, 0.9)).x
        assert mx.dimensionality(frame).correlations.loc["q2", "q3"] == pytest.approx(expected, abs=1e-3)

    @pytest.mark.parametrize("rho", [-0.95, 0.3, 0.9])
    def test_the_bivariate_normal(self, rho):
        expected = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf([0.4, -0.7])
        assert bivariate_normal(*np.array([[0.4], [-0.7], [rho]])) == pytest.approx(expected, abs=1e-5)
