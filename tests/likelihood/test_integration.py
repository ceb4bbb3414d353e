"""Each integrator against brute force, and its derivatives against differences."""

import numpy as np
import pandas as pd
import pytest
import structures
from scipy import stats
from structures import STRUCTURES, THREE, TWO
from textbook import from_logits, likelihood

import mixirt as mx
from mixirt.estimation.covariance import jacobian
from mixirt.estimation.starting_values import from_margins
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.integration.dense import DenseIntegrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.quadrature import Axis, Quadrature
from mixirt.likelihood.start_statistics import StartStatistics

TESTLETS = {"s": "item1:item4", "t": "item6:item9"}
OVERLAPPING = {"s": "item1:item4", "t": "item4:item7"}
CASES = {  # the integrator, and the options
    "two factors": ("Dense", {"factors": TWO}),
    "skewed factors": ("Dense", {"factors": TWO, "trait": "mixture:2", "trait_on": "woman"}),
    "style": ("Dense", {"style": True, "trait": "skew-normal"}),
    "testlets": ("TwoTier", {"specific": TESTLETS}),
    "skewed testlets": ("TwoTier", {"specific": TESTLETS, "trait": "davidian:2", "trait_on": "woman"}),
    "two-tier": ("TwoTier", {"factors": TWO, "specific": {"s": ["item1", "item6"]}, "trait_on": "woman"}),
    "testlet and style": ("TwoTier", {"style": True, "specific": {"s": "item1:item4"}}),
    "three factors": ("Importance", {"factors": THREE, "trait_on": "woman"}),
    "three skewed factors": ("Importance", {"factors": THREE, "trait": "mixture:2"}),
    "factors and style": ("Importance", {"factors": TWO, "style": True}),
    "overlapping testlets": ("Importance", {"specific": OVERLAPPING, "trait": "skew-normal"}),
}


def generated(model, data, seed):
    """An integrator at random parameters near those that suit the data."""
    sample = EstimationData.prepare(data, model)
    parameterisation = Parameterisation(model, sample.schema)
    x = parameterisation.pack(from_margins(parameterisation, StartStatistics(sample.patterns)))
    x += np.random.default_rng(seed).normal(0, 0.25, len(x))
    return integrator(parameterisation, sample.patterns, x), x


def brute_force(ours, x, step=0.4):
    """Each pattern's log-likelihood and posterior means, on a product grid over the independent z."""
    parameterisation, patterns = ours.parameterisation, ours.patterns
    params, latent = parameterisation.unpack(x), parameterisation.latent
    axis, size = np.arange(-6.4, 6.5, step), len(latent.dimensions)
    z = np.reshape(np.meshgrid(*[axis] * len(latent.names), indexing="ij"), (len(latent.names), -1))
    weight = parameterisation.density.at(params.shape[0], z[0]) * stats.norm.pdf(z[1:]).prod(axis=0)
    z, weight = z[:, weight > 1e-11], weight[weight > 1e-11] / weight.sum()
    answers = np.where(patterns.codes < 0, np.nan, patterns.codes)
    logliks, means = np.empty(len(patterns)), np.empty((len(patterns), len(z)))
    for profile, terms in enumerate(patterns.profiles.of(parameterisation.model, "trait_on")):
        theta = (params.mean[0] + params.trait_slope[0] @ terms)[:, None] + latent.root(params)[0] @ z[:size]
        predictors = params.slope[0] @ theta + params.specific_slope @ z[size:]
        stretch = np.exp(params.style_slope.sum() * theta[-1])
        curves = [
            from_logits(parameterisation.model.family, own + d[0] + (d - d[0])[:, None] * stretch, {})
            for own, d in zip(predictors, params.intercept[0], strict=True)
        ]
        joint = likelihood(curves, answers[rows := patterns.profile == profile]) * weight
        logliks[rows] = np.log(joint.sum(axis=1))
        means[rows] = joint @ np.vstack([theta, z[size:]]).T / joint.sum(axis=1, keepdims=True)
    return logliks, means


def test_a_strong_style_gets_finer_tables_and_never_a_likelihood_from_coarse_ones():
    ours, x = generated(
        mx.Model("pcm", factors=TWO, style=True), structures.data_for("two factors", 100), seed=1
    )
    strong = np.where(ours.parameterisation.constraints.of_kind("style"), 1.5, x)
    assert not np.isfinite(ours.e_step(strong).loglik)
    ours = ours.adapted(strong)
    exact = brute_force(ours, strong, step=0.3)[0] @ ours.patterns.weight
    assert confirmed(ours, strong)[1].loglik == pytest.approx(exact, abs=0.2)


def confirmed(ours, x):
    while (found := ours.confirmation(x, ours.loglik(x))).finer:
        ours = found.finer
    return ours, found


@pytest.mark.parametrize("name", CASES)
def test_it_agrees_with_brute_force(name):
    kind, options = CASES[name]
    ours, x = generated(mx.Model("graded", **options), structures.data_for("two factors", 150), seed=1)
    assert type(ours).__name__ == f"{kind}Integrator"
    (ours, found), (logliks, means) = confirmed(ours, x), brute_force(ours, x)
    is_sampled, size = kind == "Importance", means.shape[1]
    exact = logliks @ ours.patterns.weight
    assert found.loglik == pytest.approx(exact, abs=4 * found.error + 0.01 if is_sampled else 0.02)
    assert found.error < 0.11
    np.testing.assert_allclose(ours.pattern_logliks(x), logliks, atol=0.1 if is_sampled else 5e-3)
    _, sums = ours.posterior_moments(x, np.eye(size, size + 1)[None], np.ones((1, size), bool))
    np.testing.assert_allclose(sums[1], means, atol=0.1 if is_sampled else 0.01)


COMBINED = {
    "classes, states, style": {"factors": TWO, "style": True, "classes": 2, "zero_inflated": "each"},
    "testlets, careless, groups": {"specific": TESTLETS, "careless": True, "groups": "woman"},
    "three states": {"factors": THREE, "zero_inflated": "each", "zero_on": "woman", "ceiling_inflated": True},
    "nominal factors": {"family": "nominal", "factors": TWO, "specific": {"s": ["item1", "item6"]}},
    "speeded testlets": {"family": "grsm", "specific": TESTLETS, "speeded": True},
}


@pytest.mark.parametrize("name", dict.fromkeys([*CASES, *COMBINED, *STRUCTURES]))
def test_scores_and_information_match_differences(name):
    if name in CASES or name in COMBINED:
        options = COMBINED.get(name) or CASES[name][1]
        model, data = mx.Model(**{"family": "graded"} | options), structures.data_for("two factors", 60)
    else:
        model, data = STRUCTURES[name][0], structures.data_for(name, 60)
    ours, x = generated(model, data, seed=2)
    ways = np.random.default_rng(0).standard_normal((len(x), 3))  # random directions stand for all

    def along(function, step=1e-6):
        return jacobian(lambda t: function(x + ways @ t), np.zeros(3), step)

    # The sampler's tables are interpolated, so its derivatives are only nearly those of its values.
    tolerance = 0.02 if ours.quadrature.draws else 1e-5

    def same(exact, numeric, slack=1):
        np.testing.assert_allclose(exact, numeric, atol=slack * tolerance * np.abs(numeric).max())

    same(ours.pattern_scores(x) @ ways, along(ours.pattern_logliks))
    same(ours.e_step(x).gradient @ ways, along(lambda at: np.array([ours.e_step(at).objective]))[0])
    if len(x) < 60 or not ours.quadrature.draws:
        step = 2e-3 if ours.quadrature.draws else 1e-6  # the sampler's gradient has small jumps
        same(ours.observed_information(x) @ ways, -along(lambda at: ours.e_step(at).gradient, step), 3)


@pytest.mark.parametrize("factors", [THREE, 3])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_standard_errors_by_sampling_are_those_of_a_full_grid(factors, seed):
    truth = {"discrimination": 2.0, "thresholds": [[-1, 0, 1]] * 9, "correlations": 0.7}
    data = mx.simulate(mx.Model("graded", factors=THREE), truth, 400, seed)
    fit = mx.fit(mx.Model("graded", factors=factors), data).record
    grid = DenseIntegrator(
        fit.parameterisation, fit.sample.patterns, Quadrature((Axis.spanning(0.4, -4.4, 4.4),) * 3)
    )
    exact = np.linalg.inv(grid.observed_information(fit.solution.x))
    np.testing.assert_allclose(np.diag(fit.covariance.matrix) ** 0.5, np.diag(exact) ** 0.5, rtol=0.02)


def symptoms(correlation, seed, n=1500):
    """Rare, steep symptoms of three disorders, whose posteriors are far from normal."""
    model = mx.Model(
        "2pl", factors={name: f"item{4 * k + 1}:item{4 * k + 4}" for k, name in enumerate("abc")}
    )
    truth = {"discrimination": 2.8, "difficulty": np.resize([0.9, 1.3, 1.7, 2.0], 12)}
    return model, mx.simulate(model, truth | {"correlations": correlation}, n, seed)


@pytest.mark.parametrize("correlation", [pytest.param(0.8, marks=pytest.mark.slow), 0.9])
def test_skewed_symptoms_are_integrated_well_enough_to_compare_models(correlation):
    fit = mx.fit(*symptoms(correlation, seed=1, n=4000))
    ours, solution = fit.record.likelihood, fit.record.solution
    exact = brute_force(ours, solution.x, step=0.3)[0] @ ours.patterns.weight
    assert fit.loglik == pytest.approx(exact, abs=min(0.5, 4 * solution.quadrature_error + 0.02))
    assert (np.abs(fit.correlations["estimate"] - correlation) < 4 * fit.correlations["se"]).all()


@pytest.mark.slow
def test_the_stated_error_of_importance_sampling_is_honest():
    errors = []
    for seed in range(24):
        if seed % 2:
            fit = mx.fit(*symptoms(0.85, seed)).record
            ours, x = fit.likelihood, fit.solution.x
        else:
            model = mx.Model("graded", factors=THREE)
            ours, x = generated(model, structures.data_for("two factors", 300), seed)
        found = confirmed(ours, x)[1]
        errors.append((found.loglik - brute_force(ours, x, step=0.3)[0] @ ours.patterns.weight, found.error))
    table = pd.DataFrame(errors, columns=["actual", "stated"])
    print(table.round(3))
    assert np.sqrt((table**2).mean()).pipe(lambda size: size["actual"] / size["stated"]) < 1.5
    assert table["actual"].abs().max() < 0.5


def test_the_bound_on_effects_near_a_correlation_of_one_has_an_exact_gradient():
    ours, x = generated(
        mx.Model("graded", factors=TWO, trait_on="woman"), structures.data_for("two factors", 60), seed=2
    )
    constraints = ours.parameterisation.constraints
    x[constraints.of_kind("correlation")], x[constraints.of_kind("effect")] = 1.53, [0.3, 0.04]
    found = ours.e_step(x)
    assert found.objective < found.loglik - 0.5
    numeric = jacobian(lambda at: np.array([ours.e_step(at).objective]), x, 1e-7)[0]
    np.testing.assert_allclose(found.gradient, numeric, atol=1e-3, rtol=1e-4)
