"""Chains, labels, stopping, saving and refusals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import structures
from kinds import KINDS, data_for
from posterior_cases import SHORT, two_classes

import mixirt as mx
from mixirt import parallel
from mixirt.bayes import chain, running
from mixirt.bayes.draws import Draws
from mixirt.bayes.labels import reordered
from mixirt.bayes.modes import ModeSearch
from mixirt.estimation.multistart import Search
from mixirt.likelihood import integration
from mixirt.likelihood.estimation_data import EstimationData

QUICK = ("3pl", "zero and ceiling", "covariates", "class covariates", "groups", "second factor")


@pytest.mark.filterwarnings("ignore::mixirt.EmptyClassWarning")
@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[] if k in QUICK else pytest.mark.slow) for k in KINDS]
)
def test_every_kind_of_model_is_sampled_summarised_and_saved(kind, tmp_path):
    data = data_for(kind, 300)
    posterior = mx.sample(KINDS[kind][0], data, **SHORT | {"chains": 1})
    assert np.isfinite(posterior.items[["estimate", "se", "lower", "upper"]]).all(axis=None)
    assert posterior.classes["share"].sum() == pytest.approx(1)
    assert np.isfinite(list(posterior.criteria.values())).all()
    assert posterior.criteria["loo_unreliable"] == posterior.n  # as there are only 20 draws
    assert posterior.check(20).sum_scores["expected"].sum() == pytest.approx(posterior.n)
    assert posterior.simulate(10).n == len(posterior.plausible_values(draws=1)[:10])
    area = posterior.density(np.arange(-30, 30, 0.1)).groupby("class")["density"].sum() * 0.1
    assert area.to_numpy() == pytest.approx(1, abs=0.02)
    posterior.save(tmp_path / "posterior.json")
    loaded = mx.load(tmp_path / "posterior.json")
    assert str(loaded) == str(posterior)
    pd.testing.assert_frame_equal(loaded.score(data.frame, draws=2), posterior.score(draws=2))


QUICK_STRUCTURES = ("nominal", "no trait", "groups by classes", "exploratory", "zero states", "three factors")


@pytest.mark.filterwarnings("ignore::mixirt.EmptyClassWarning")
@pytest.mark.parametrize(
    "name",
    [pytest.param(k, marks=[] if k in QUICK_STRUCTURES else pytest.mark.slow) for k in structures.STRUCTURES],
)
def test_every_structure_is_sampled_summarised_and_saved(name, tmp_path):
    data = structures.data_for(name, 200)
    posterior = mx.sample(structures.STRUCTURES[name][0], data, **SHORT | {"chains": 1, "max_depth": 2})
    assert posterior.draws.columns.is_unique and np.isfinite(posterior.draws).all(axis=None)
    assert np.isfinite(list(posterior.criteria.values())).all()
    assert posterior.check(20).sum_scores["expected"].sum() == pytest.approx(posterior.n)
    assert posterior.classification["n"].sum() == pytest.approx(posterior.n)
    if posterior.model.trait != "none":
        area = (
            posterior.density(np.arange(-30, 30, 0.1))["density"].to_numpy().reshape(-1, 600).sum(axis=1) / 10
        )
        assert area == pytest.approx(1, abs=0.02)
    posterior.save(tmp_path / "posterior.json")
    loaded = mx.load(tmp_path / "posterior.json")
    pd.testing.assert_frame_equal(loaded.draws, posterior.draws)
    pd.testing.assert_frame_equal(loaded.score(data.frame, draws=2), posterior.score(draws=2))


def with_draws(posterior, x):
    record = posterior.record
    trace = replace(record.trace, x=x)
    return mx.Posterior(Draws(record.parameterisation, trace, record.run, record.sample, record.integrators))


@pytest.mark.filterwarnings("ignore::mixirt.EmptyClassWarning")
@pytest.mark.parametrize(
    "model",
    [
        mx.Model("2pl", classes=3, priors="sen2016"),
        mx.Model("2pl", classes=2, zero_inflated=True),
        mx.Model("2pl", classes=2, shared=["item3", "item6"], class_on=["woman"]),
        mx.Model("2pl", classes=2, groups="woman"),
        mx.Model(trait="none", classes=3),
        mx.Model("rasch", classes=2, factors=structures.TWO),
    ],
    ids=repr,
)
def test_permuting_the_labels_of_half_the_draws_changes_nothing(model):
    posterior = mx.sample(model, data_for("classes", 300), **SHORT)
    parameterisation, x, rng = (
        posterior.record.parameterisation,
        posterior.record.trace.x.copy(),
        np.random.default_rng(1),
    )
    for draw in x.reshape(-1, len(parameterisation))[::2]:
        draw[:] = reordered(parameterisation, draw, rng.permutation(model.classes).tolist())
    permuted = with_draws(posterior, x)
    assert not np.allclose(x, posterior.record.trace.x)
    pd.testing.assert_frame_equal(permuted.draws, posterior.draws, atol=1e-9)
    pd.testing.assert_frame_equal(permuted.score(draws=10), posterior.score(draws=10), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "turned"), [("testlets", r"\(s\)"), ("exploratory", r"\(F2\)"), ("style", "style")]
)
def test_turning_a_factor_round_in_half_the_draws_changes_nothing(name, turned):
    posterior = mx.sample(structures.STRUCTURES[name][0], structures.data_for(name, 200), **SHORT)
    x, labels = posterior.record.trace.x.copy(), posterior.record.parameterisation.constraints.labels
    x[:, ::2, pd.Series(labels).str.contains(turned)] *= -1
    assert not np.allclose(x, posterior.record.trace.x)
    pd.testing.assert_frame_equal(with_draws(posterior, x).draws, posterior.draws, atol=1e-5)


def test_classes_are_numbered_by_their_shares_of_all_groups_together():
    """The class that is the larger in the first group is the smaller overall."""
    model, places = mx.Model("rasch", classes=2, groups="g"), np.resize([-2.0, 2], 8)
    people = pd.DataFrame({"g": np.arange(500) >= 100}).astype(int)
    given = {"difficulty": [places, -places], "shares": [[0.9, 0.1], [0.1, 0.9]]}
    posterior = mx.sample(model, mx.simulate(model, given, covariates=people), **SHORT)
    assert posterior.classes["share"].tolist() == pytest.approx([0.74, 0.26], abs=0.06)


def test_classes_of_equal_size_are_told_apart_by_their_items():
    places = [np.resize([-1.5, 1.5], 6), np.resize([1.5, -1.5], 6)]
    model = mx.Model("rasch", classes=2)
    data = mx.simulate(model, {"difficulty": places, "shares": [0.5, 0.5]}, 200, seed=2)
    draws = mx.sample(model, data, **SHORT | {"draws": 60}).draws
    assert 0.1 < (draws["class 1: share"] > 0.5).mean() < 0.9
    assert np.sign(draws["class 1: item1: difficulty"]).nunique() == 1


def test_every_mode_has_its_largest_class_first():
    """With shared items, the priors depend on which class is first."""
    model = KINDS["anchor items"][0].replace(priors="weak")
    sample = EstimationData.prepare(data_for("anchor items"), model)
    for seed in range(3):
        for mode in ModeSearch(Search(sample.schema, sample.patterns, seed), starts=4).of(model):
            assert mode.likelihood.e_step(mode.x).spec_counts.sum(axis=0).argmax() == 0


def three_equal_modes():
    """Three classes, alike but for the order of the items, can be fitted by two in three equal ways."""
    answers = mx.simulate("rasch", {"difficulty": np.repeat([-3.0, 3, 3], 3)}, 150).frame.to_numpy()
    frame = pd.DataFrame(np.vstack([np.roll(answers, shift, axis=1) for shift in (0, 3, 6)])).add_prefix("q")
    return mx.Model("rasch", classes=2, priors="sen2016"), frame


def test_every_chain_spends_a_third_of_its_time_in_each_of_three_equal_modes():
    draws = mx.sample(*three_equal_modes(), chains=3, warmup=100, draws=500, workers=1).draws
    first, second = (draws.filter(regex=f"class {c}: q[036]: difficulty").to_numpy() for c in (1, 2))
    smaller = np.where(draws[["class 1: share"]] < 0.5, first, second)
    time = np.eye(3)[smaller.argmin(axis=1)].reshape(3, -1, 3).mean(axis=1)  # [chain, mode]
    assert time == pytest.approx(1 / 3, abs=0.12)


def test_a_posterior_with_one_mode_is_sampled_without_jumps(monkeypatch):
    monkeypatch.delattr(chain.Chain, "connect")
    assert (
        mx.sample(mx.Model("rasch", classes=2), mx.example("classes"), **SHORT).record.run.warmup
        == SHORT["warmup"]
    )


def test_chains_that_stay_in_different_modes_are_reported(monkeypatch):
    monkeypatch.setattr(chain.Chain, "connect", lambda chains: None)
    model, frame = three_equal_modes()
    with pytest.warns(mx.ConvergenceWarning) as caught:
        posterior = mx.sample(model, frame, chains=3, warmup=40, draws=30, max_draws=500, workers=1)
    assert any("3 different modes" in str(warning.message) for warning in caught)
    assert (posterior.stopped, posterior.converged) == ("separate modes", False)
    assert posterior.chains["mode"].tolist() == [1, 2, 3]
    assert posterior.chains["start_mass"].to_numpy() == pytest.approx(1 / 3, abs=0.05)
    assert "separate modes" not in [problem.kind for problem in posterior.of_chains([2]).problems]


def test_sampling_goes_on_until_good_or_the_cap_and_says_which():
    data, options = data_for("rasch", 300).frame.filter(regex="item[1-4]"), {"warmup": 60, "workers": 1}
    good = mx.sample("rasch", data, chains=2, draws=100, max_draws=5000, **options)
    worst = good.diagnostics
    assert (good.stopped, good.converged, good.problems) == ("diagnostics good", True, [])
    assert worst["r_hat"] <= 1.01 and min(worst["ess"], worst["ess_tail"]) >= 400 and len(good.draws) > 400
    with pytest.warns(mx.ConvergenceWarning):
        capped = mx.sample("rasch", data, chains=2, draws=20, max_draws=50, **options)
    assert (capped.stopped, capped.converged, len(capped.draws)) == ("cap", False, 100)
    assert "stopped at its cap" in " ".join(str(capped).split())
    pd.testing.assert_frame_equal(capped.draws.loc[1], good.draws.loc[1][:50])


def test_divergences_bring_smaller_steps(monkeypatch):
    monkeypatch.setattr(running, "_ACCEPTANCES", (-0.1, 0.9))  # out of reach, so the step grows
    posterior = mx.sample("2pl", data_for("rasch", 300), chains=1, warmup=60, max_draws=40)
    assert posterior.record.run.warmup == 60 + 40 + 30
    assert posterior.diagnostics["divergences"] == 0


def test_a_chain_that_never_moved_is_not_called_good():
    record = two_classes("2pl").record
    still = {name: np.repeat(values[:1, :1], 40, axis=1) for name, values in vars(record.trace).items()}
    stuck = mx.Posterior(
        Draws(
            record.parameterisation,
            chain.Trace(**still),
            record.run.of_chains([0]),
            record.sample,
            record.integrators[:1],
        )
    )
    assert not stuck.converged
    assert stuck.diagnostics["ess"] == 1


def test_a_class_too_many_starts_empty_where_long_chains_end_up():
    # The likelihood's peaks split these people about evenly, yet chains from them all drain to one class.
    data = mx.study.replay("sen2016-1", {"family": "3pl", "items": 28, "n": 2000, "trait": "normal"})
    model = mx.Model("3pl", classes=2, priors="sen2016")
    sample = EstimationData.prepare(data, model)
    heaviest = ModeSearch(Search(sample.schema, sample.patterns), starts=4).of(model)[0]
    assert heaviest.likelihood.e_step(heaviest.x).spec_counts.sum(axis=0).min() < 20


def test_quadrature_that_is_too_coarse_is_refined_or_reported(monkeypatch):
    choose = integration.choose_quadrature
    monkeypatch.setattr(integration, "choose_quadrature", lambda *given: choose(*given).respaced(1.2))
    options = {"chains": 1, "warmup": 100, "draws": 20}
    refined = mx.sample("graded", data_for("pcm", 300), **options)
    assert "coarse grid" not in [problem.kind for problem in refined.problems]
    monkeypatch.setattr(chain.Chain, "_refine", lambda self, xs: None)
    coarse = mx.sample("graded", data_for("pcm", 300), **options)
    assert "coarse grid" in [problem.kind for problem in coarse.problems]


def test_the_seed_decides_the_draws_and_the_workers_do_not(monkeypatch):
    model, data = mx.Model("2pl", classes=2), data_for("classes", 300)
    alone, calls, in_processes = mx.sample(model, data, **SHORT).draws, [], parallel._in_processes
    monkeypatch.setattr(running, "_PROCESSES_PAY", 0)
    monkeypatch.setattr(parallel, "_in_processes", lambda *given: calls.append(1) or in_processes(*given))
    assert mx.sample(model, data, **SHORT | {"workers": 2}).draws.equals(alone)
    assert calls
    assert not mx.sample(model, data, **SHORT, seed=2).draws.equals(alone)
    assert not alone.loc[1].equals(alone.loc[2])


def test_a_row_of_the_table_is_that_models_posterior():
    data = data_for("classes", 300)
    with pytest.warns(mx.ConvergenceWarning, match="criteria are rough"):
        table = mx.sample_table(data, ["rasch", "2pl"], 2, **SHORT)
    assert table[["family", "classes"]].to_numpy().tolist() == [
        ["rasch", 1],
        ["rasch", 2],
        ["2pl", 1],
        ["2pl", 2],
    ]
    assert table["conditional_params"].tolist() == [10, 21, 19, 39]
    criteria = mx.sample(mx.Model("2pl", classes=2, priors="sen2016"), data, **SHORT).criteria
    assert table.iloc[3][list(criteria)].to_dict() == criteria


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 5}, "draws must be"),
        ({"chains": 0}, "chains must be"),
        ({"draws": 500, "max_draws": 100}, "cannot be below"),
        ({"max_depth": 0}, "max_depth must be"),
        ({"tune": 100}, "no option 'tune'"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(mx.MixirtError, match=message):
        mx.sample("rasch", data_for("rasch", 300), **options)


@pytest.mark.parametrize("design", [{"weight": "w"}, {"psu": "cluster"}, {"strata": "woman"}])
def test_a_survey_design_is_refused_with_the_reason(design):
    frame = data_for("rasch", 300).frame.assign(w=np.linspace(1, 3, 300), cluster=np.arange(300) // 10)
    data = mx.Responses(frame, "item*", **design)
    for call in (lambda: mx.sample("rasch", data), lambda: mx.sample_table(data)):
        with pytest.raises(mx.MixirtError, match=r"survey design.*too narrow. Use fit"):
            call()
