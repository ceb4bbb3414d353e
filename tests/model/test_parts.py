"""One contract for every family, and one for every density."""

import itertools

import numpy as np
import pytest
from kinds import RAMSAY, textbook_curves
from scipy import stats
from scipy.interpolate import BSpline
from scipy.optimize import brentq

import mixirt as mx
from mixirt.estimation.covariance import jacobian
from mixirt.model.densities import DENSITIES, LATTICE, density_named
from mixirt.model.families import FAMILIES

TRAITS = [
    "normal", "mixture:2", "mixture:3,free", "ramsay:2,3", "ramsay:4,5", "ramsay:6,6",
    "davidian:1", "davidian:5",
    "skew-normal", "histogram", "histogram:13",
]  # fmt: skip


def item_of(family):
    places = np.array([0.3] if family.binary else [-1.1, 0.2, 0.9])
    values = {"discrimination": 1.7 if family.free_slope else 1.0} | dict.fromkeys(family.extras, 0.2)
    values |= {family.location_name(k + 1): place for k, place in enumerate(places)}
    return values, places


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
class TestFamily:
    def test_probabilities_are_the_textbook_ones(self, family):
        (values, places), theta = item_of(family), np.linspace(-5, 5, 11)
        prob = family.probabilities(
            values["discrimination"] * (theta - places[:, None]), np.full((1, 1), 0.2)
        )
        np.testing.assert_allclose(prob, textbook_curves(family.name, values, theta), atol=1e-14)
        np.testing.assert_allclose(prob.sum(axis=0), 1)

    def test_far_tails_stay_probabilities(self, family):
        logit = np.array([-900.0, -60, 60, 900]) - item_of(family)[1][:, None]
        with np.errstate(all="ignore"):
            prob = family.probabilities(logit, np.full((1, 1), 0.2))
        np.testing.assert_allclose(prob.sum(axis=0), 1)
        assert (prob[:, 1:3] > 0).all()

    def test_gradient_matches_finite_differences(self, family):
        places = item_of(family)[1]
        counts = np.arange(1.0, len(places) + 2)[:, None] ** 2
        x = np.concatenate([0.4 - places, [0.2] * len(family.extras)])

        def split(x):
            return x[: len(places), None], x[len(places) :, None]

        numeric = jacobian(lambda x: (counts * np.log(family.probabilities(*split(x)))).sum(axis=0), x)
        exact = family.gradient(*split(x), family.probabilities(*split(x)), counts)
        np.testing.assert_allclose(np.concatenate(exact).T, numeric, rtol=1e-7)

    def test_simulation_matches_the_probabilities(self, family):
        values, places = item_of(family)
        params = {name: values[name] for name in ("discrimination", *family.extras)}
        data = mx.simulate(family.name, params | {"thresholds": [places] * 2}, 40_000)
        expected = textbook_curves(family.name, values, data.truth["theta"].to_numpy())
        for half in (data.truth["theta"] < 0, data.truth["theta"] >= 0):
            observed = np.bincount(data.frame["item1"][half])
            assert stats.chisquare(observed, expected[:, half].sum(axis=1)).pvalue > 0.001


def test_the_contract_covers_every_density():
    assert {type(density_named(trait)) for trait in TRAITS} == set(DENSITIES.values())


@pytest.mark.parametrize("trait", TRAITS)
class TestDensity:
    @pytest.fixture
    def curve(self, trait):
        density = density_named(trait)
        return density, next(itertools.islice(density.starts(np.random.default_rng(2)), 4, None))

    def test_mean_is_0_and_variance_1(self, curve):
        density, shape = curve
        mass, _ = density.masses(shape, density.lattice)
        assert mass.min() >= 0
        np.testing.assert_allclose(mass @ np.vander(density.lattice, 3), [1, 0, 1], atol=1e-9)

    def test_zeros_are_the_normal(self, curve):
        density, shape = curve
        np.testing.assert_allclose(density.at(0 * shape, LATTICE), stats.norm.pdf(LATTICE), atol=1e-7)

    def test_gradient_matches_finite_differences(self, curve):
        density, shape = curve
        nodes = 0.3 * np.arange(-25, 22)
        numeric = jacobian(lambda at: density.masses(at, nodes)[0], shape).reshape(len(nodes), -1)
        np.testing.assert_allclose(density.masses(shape, nodes)[1].T, numeric, atol=1e-7)

    def test_simulation_matches_the_density(self, curve):
        density, shape = curve
        draws = density.draw(shape, 50_000, np.random.default_rng(0))
        below = np.cumsum(mass := density.masses(shape, LATTICE)[0]) - mass / 2
        assert stats.kstest(draws, lambda z: np.interp(z, LATTICE, below)).pvalue > 0.001

    def test_reported_parameters_give_the_curve_back(self, curve):
        density, shape = curve
        again = density.shape_of(np.array(list(density.parameters(shape).values())))
        np.testing.assert_allclose(density.at(again, LATTICE), density.at(shape, LATTICE), atol=1e-5)

    def test_simpler_curves_embed_exactly(self, curve):
        density, _ = curve
        for inner in (density, *density.simpler()):
            shape = next(itertools.islice(inner.starts(np.random.default_rng(1)), 4, None))
            outer = density.embed(inner, shape)
            np.testing.assert_allclose(density.at(outer, LATTICE), inner.at(shape, LATTICE), atol=1e-7)

    def test_name_round_trips(self, curve, trait):
        assert mx.Model("2pl", trait=curve[0]).trait == trait


def test_ramsay_curve_reproduces_rclog():
    """Sen, Cohen & Kim report skewness -1.21 with kurtosis 2.53 for order 2 and three breaks."""
    curve = mx.Ramsay(2, 3)
    shape = np.array([brentq(lambda value: curve.skewness_kurtosis(np.array([value]))[0] + 1.21, -4, 0)])
    assert curve.skewness_kurtosis(shape)[1] == pytest.approx(2.52, abs=0.005)
    assert curve.parameters(shape) == pytest.approx(RAMSAY, abs=0.006)


def test_ramsay_spline_is_the_derivative_of_the_log_density():
    curve, shape, nodes = mx.Ramsay(4, 3), np.array([0.5, -1.0, 0.7]), np.linspace(-4, 4, 801)
    spline = BSpline([-6] * 4 + [0] + [6] * 4, list(curve.parameters(shape).values()), 3)
    slope = np.gradient(np.log(curve.heights(shape, nodes)[0]), nodes)
    np.testing.assert_allclose(slope[1:-1], spline(nodes[1:-1]), atol=1e-4)
    assert list(mx.Ramsay(2, 2).parameters(np.empty(0)).values()) == pytest.approx([6, -6], abs=1e-5)


def test_skew_normal_is_azzalini_s():
    moments = mx.SkewNormal().skewness_kurtosis(np.arcsinh([2.5]))
    assert moments == pytest.approx(stats.skewnorm.stats(2.5, moments="sk"))
