"""The search for the maximum."""

import numpy as np
import pandas as pd
import pytest
from kinds import data_for, plain

import mixirt as mx
from mixirt.api.comparing import fitted_together
from mixirt.estimation.effort import Effort
from mixirt.estimation.multistart import Search
from mixirt.estimation.starting_values import from_margins, grown
from mixirt.likelihood.start_statistics import StartStatistics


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


@pytest.mark.parametrize(("categories", "items", "missing"), [(2, 4, 0), (2, 20, 0), (5, 8, 0), (2, 20, 0.5)])
def test_the_first_slopes_are_near_the_true_ones(categories, items, missing):
    rng, slope = np.random.default_rng(0), np.resize([1.0, 1.5], items)
    logit = slope * rng.normal(size=(8000, 1)) + rng.logistic(size=(8000, items))
    cuts = np.linspace(-1, 1, items)[:, None] + np.linspace(-3, 3, categories + 1)[1:-1]
    answers = np.where(rng.random(logit.shape) < missing, np.nan, (logit[..., None] > cuts).sum(axis=2))
    fitted = mx.fit("graded", answers).record
    start = from_margins(fitted.parameterisation, StartStatistics(fitted.sample.patterns))
    assert start.slope.mean() == pytest.approx(slope.mean(), rel=0.1)


def test_a_fit_is_the_same_whether_or_not_its_parent_was_fitted_first():
    sample, larger = mx.fit("2pl", plain(400, 1)).record.sample, mx.Model("2pl", trait="mixture:2")
    alone, later = (Search(sample.schema, sample.patterns) for _ in range(2))
    assert later.fit(mx.Model("2pl")).is_confirmed
    assert np.array_equal(alone.fit(larger).x, later.fit(larger).x)


def test_a_part_that_adds_nothing_ends_at_the_confirmed_value_without_it():
    frame = plain(3000, 1, items=7)
    frame = frame[frame.sum(axis=1) > 0]
    without, with_it = (mx.fit(mx.Model("2pl", zero_inflated=zero), frame) for zero in (False, True))
    assert with_it.loglik == pytest.approx(without.loglik, abs=2e-4)


def test_the_kept_counts_are_those_of_a_pass_at_the_maximum():
    fitted = mx.fit(mx.Model("graded", zero_inflated=True, classes=2), mx.example(), starts=2).record
    kept, e_step = fitted.solution.counts, fitted.likelihood.e_step(fitted.solution.x)
    np.testing.assert_allclose(kept.by_spec, e_step.spec_counts)
    np.testing.assert_allclose(kept.by_answer.sum(axis=1), fitted.sample.patterns.category_counts.ravel())


def partial_credit(seed, slope, n=600, items=20, categories=7):
    rng = np.random.default_rng(seed)
    theta, steps = rng.normal(size=n), rng.normal(0, 1, (items, categories - 1))
    logits = np.pad((slope * (theta[:, None, None] - steps)).cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
    return pd.DataFrame((logits + rng.gumbel(size=logits.shape)).argmax(axis=2)).add_prefix("q"), theta


def test_partial_credit_slopes_start_on_their_own_scale():
    fitted = mx.fit("gpcm", partial_credit(0, 0.5, n=3000)[0]).record
    start = from_margins(fitted.parameterisation, StartStatistics(fitted.sample.patterns))
    assert start.slope.mean() == pytest.approx(0.5, rel=0.3)


@pytest.mark.parametrize(
    "options", [{}, {"trait_on": "x"}, {"zero_inflated": True}, {"factors": {"a": "q0:q9", "b": "q10:q19"}}]
)
def test_a_factor_that_ends_as_its_mirror_image_is_turned_back(options):
    frame, theta = partial_credit(1, 0.5)
    frame["x"] = theta + np.random.default_rng(0).normal(size=len(theta))
    fitted = mx.fit(mx.Model("gpcm", **options), mx.Responses(frame, "q*")).record
    mirror = np.diag([-1.0, 1.0][: fitted.parameterisation.n_factors])
    start = "mirrored", fitted.parameterisation.latent.transformed(fitted.solution.params, mirror)
    search = Search(fitted.sample.schema, fitted.sample.patterns)
    found = search.maximise(fitted.parameterisation, [], Effort.exactly(1), [start])
    np.testing.assert_allclose(found.params.slope, fitted.solution.params.slope, atol=0.01)
    np.testing.assert_allclose(found.params.trait_slope, fitted.solution.params.trait_slope, atol=0.01)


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


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("name", "items", "usual_maximum"),
    [("nhanes2017_food_security", 10, -10485.1), ("timss2007_g8_russia_not_reached", 30, -5337.2)],
)
def test_the_search_goes_past_a_degenerate_maximum_that_most_starts_reach(
    shared, name, items, usual_maximum, seed
):
    frame = pd.read_csv(shared / "data" / f"{name}.csv").iloc[:, :items]
    model = mx.Model("2pl" if frame.nunique().max() == 2 else "graded", classes=2)
    assert mx.fit(model, frame, seed=seed).loglik > usual_maximum + 3


def test_a_start_under_which_an_answer_is_impossible_still_reaches_the_maximum():
    data = mx.example()
    plain_fit = mx.fit("pcm", data).record
    start = plain_fit.solution.params.copy()
    start.intercept[0, 0] = [-4, -400, -470]
    search = Search(plain_fit.sample.schema, plain_fit.sample.patterns)
    found = search.maximise(plain_fit.parameterisation, [], Effort.exactly(1), [("extreme", start)])
    assert found.loglik == pytest.approx(plain_fit.loglik, abs=1e-3)


def test_the_grid_resolves_a_long_sharp_test():
    params = {"discrimination": 2.5, "difficulty": np.linspace(-2, 2, 150)}
    fit = mx.fit("2pl", mx.simulate("2pl", params, 400)).record
    finer = type(fit.likelihood)(
        fit.parameterisation, fit.sample.patterns, fit.solution.quadrature.respaced(0.01, margin=2)
    )
    assert finer.loglik(fit.solution.x) == pytest.approx(fit.loglik, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_covariate_never_lowers_the_maximum_of_spare_classes(seed):
    data = mx.Responses(plain(200, seed, items=6).assign(age=np.arange(200) % 5), "item*")
    model = mx.Model("rasch", classes=3)
    assert mx.fit(model.replace(class_on="age"), data).loglik > mx.fit(model, data).loglik - 1e-3


@pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
def test_unreached_items_that_were_scored_wrong_are_found_by_the_speeded_class(shared):
    frame = pd.read_csv(shared / "data" / "timss2007_g8_russia_not_reached.csv").iloc[:, :30]
    model, scored = mx.Model("pcm", speeded=True), frame.fillna(0)
    fit, held = mx.fit(model, scored), mx.fit(model.replace(fixed={"chance": 0.01}), scored)
    assert fit.loglik > held.loglik
    assert fit.score()["p_speeded"].corr(frame.iloc[:, -1].isna()) > 0.4


@pytest.mark.parametrize("option", ["careless", "speeded"])
def test_the_starts_of_a_guessing_class_differ(option):
    fitted = mx.fit("rasch", plain()).record
    search = Search(fitted.sample.schema, fitted.sample.patterns)
    outer = search.parameterisation(mx.Model("rasch", **{option: True}))
    starts = grown(
        outer, fitted.parameterisation, fitted.solution.params, search.statistics, np.random.default_rng(0)
    )
    assert len({tuple(outer.pack(next(starts)[1])) for _ in range(3)}) == 3


@pytest.mark.parametrize("model", [mx.Model("grsm"), mx.Model("graded", priors={"difficulty": "normal:0,2"})])
def test_an_unreversed_item_is_named_where_its_slope_cannot_be_negative(model):
    frame = mx.simulate("graded", {"thresholds": [[-1, 0, 1]] * 6, "discrimination": 1.5}, 500).frame
    with pytest.warns(mx.MixirtWarning, match="item1 runs against"):
        fit = mx.fit(model, frame.assign(item1=3 - frame["item1"]))
    assert fit.converged
    assert fit.loglik < mx.fit(model, frame).loglik


@pytest.mark.parametrize("options", [{}, {"factors": 2}, {"style": True}])
def test_the_starts_that_are_asked_for_are_run(options):
    assert len(mx.fit(mx.Model("graded", **options), mx.example(), starts=5).starts) == 5


def test_compared_models_get_their_starts_in_whatever_order_they_are_listed():
    one = mx.Model("graded", factors=2)
    fits = fitted_together([one.replace(classes=2), one], mx.example(), 3, 1, 1)
    assert [len(fitted.solution.starts) for fitted in fits.values()] == [3, 3]


@pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")
def test_two_exploratory_factors_of_three_scales_reach_the_higher_maximum(shared):
    frame = pd.read_csv(shared / "data" / "bfi.csv").filter(regex="^[ACO][1-5]").iloc[:600]
    fit = mx.fit(mx.Model("graded", factors=2), frame)
    assert fit.loglik > fit.starts["loglik"].iloc[0] + 5
    assert fit.loglik == pytest.approx(mx.fit(fit.model, frame, starts=10).loglik, abs=0.05)


def test_a_bifactor_search_goes_on_past_a_runaway_slope(shared):
    data = mx.Responses(pd.read_csv(shared / "data" / "phq_gad_two_waves.csv"), "PHQ*_t1")
    specific = {"body": "PHQ3_t1:PHQ5_t1,PHQ7_t1,PHQ8_t1", "mind": "PHQ1_t1,PHQ2_t1,PHQ6_t1,PHQ9_t1"}
    fit = mx.fit(mx.Model("graded", specific=specific), data)
    assert fit.loglik > fit.starts["loglik"].iloc[0] + 0.3
    assert not fit.problems
