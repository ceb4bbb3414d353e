"""The parts of the sampler, each against something known."""

from types import SimpleNamespace

import numpy as np
import pytest
import structures
from arviz_stats.base import array_stats
from kinds import KINDS, data_for
from scipy import special, stats

import mixirt as mx
from mixirt.bayes.jumps import Region, Regions
from mixirt.bayes.nuts import Point, StepTuner, transition
from mixirt.bayes.target import Target
from mixirt.estimation.covariance import jacobian
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model.priors import _of_class_logits


def log_gamma_and_normal(position):
    """exp(u) is Gamma(2), and v given u is N(u, 1)."""
    u, v = position
    gradient = np.array([2 - np.exp(u) + v - u, u - v])
    return Point(position, 2 * u - np.exp(u) - (v - u) ** 2 / 2, gradient, None)


def run(step, deepest, count, tuner=None):
    rng, point, moves = np.random.default_rng(1), log_gamma_and_normal(np.zeros(2)), []
    root = np.array([[0.8, 0.3], [0.1, 1.2]])
    for _ in range(count):
        moves.append(
            transition(log_gamma_and_normal, point, root, tuner.step if tuner else step, deepest, rng)
        )
        point = moves[-1].point
        if tuner:
            tuner.learn(moves[-1].acceptance)
    return moves


@pytest.mark.parametrize(("step", "deepest"), [(0.5, 8), (0.7, 2)])
def test_nuts_keeps_a_skewed_correlated_target_even_with_short_trajectories(step, deepest):
    u, v = np.array([move.point.position for move in run(step, deepest, 6000)]).T
    moments = [
        (u, special.digamma(2)),
        (np.exp(u), 2),
        ((v - u) ** 2, 1),
        (u < -1, stats.gamma(2).cdf(1 / np.e)),
    ]
    for series, truth in moments:
        assert abs(series.mean() - truth) < 4 * array_stats.mcse(series[None].astype(float))


@np.errstate(all="ignore")
def test_the_tuner_reaches_the_wanted_acceptance_and_a_huge_step_diverges():
    tuner = StepTuner(3.0, 0.9)
    run(None, 8, 400, tuner)
    assert np.mean([move.acceptance for move in run(tuner.settled, 8, 600)]) == pytest.approx(0.9, abs=0.04)
    assert all(move.divergent for move in run(1e3, 8, 20))


class TwoModes:
    """Two exchangeable classes of three values. In each mode the values are shifted, scaled log-gammas."""

    weight, scale = np.array([0.25, 0.75]), np.array([0.4, 1.0])

    def __init__(self, gap):
        self.centre = np.array([[0.0, 1, 0, 1, 0, 1], [3, 3, 3, 4, 5, 4]]) * gap  # [mode, value]

    def __call__(self, position):
        centres = np.vstack([self.centre, np.roll(self.centre, 3, axis=1)])
        weight, scale = np.tile(self.weight, 2), np.tile(self.scale, 2)
        u = 1 + (position - centres) / scale[:, None]
        parts = np.log(weight / scale**6) + (3 * u - np.exp(u)).sum(axis=1)
        total = np.logaddexp.reduce(parts)
        member = np.exp(parts - total)
        return Point(position, total, (member / scale) @ (3 - np.exp(u)), member[::2].sum())

    def features(self, point):
        return point.position.reshape(2, 3)

    def relabelled(self, point, order):
        return self(self.features(point)[order].ravel())

    def region(self, mode, shift, stretch):
        centre, sd = self.centre[mode] + self.scale[mode] * shift, self.scale[mode] * stretch
        return Region(centre, sd * np.eye(6), 0.5, centre.reshape(2, 3), np.full((2, 3), sd**2))


@np.errstate(all="ignore")
@pytest.mark.parametrize(("gap", "jump"), [(5.0, True), (0.1, True), (0.1, False)])
def test_moves_among_regions_give_each_mode_its_mass_though_the_regions_are_wrong(gap, jump):
    """The modes are far apart or overlap. The lighter has two regions, and the heavier a narrow one."""
    target, rng = TwoModes(gap), np.random.default_rng(5)
    regions = Regions([target.region(*how) for how in [(0, 0, 0.6), (0, -0.4, 0.9), (1, 0.2, 0.5)]], True)
    points = [target(target.centre[0])]
    for _ in range(2500):
        points.append(regions.move(target, points[-1], regions.step, 3, jump, rng).point)
    values = np.array([point.position for point in points])
    means = target.centre + target.scale[:, None] * (special.digamma(3) - 1)
    squares = means**2 + target.scale[:, None] ** 2 * special.polygamma(1, 3)
    in_lighter = np.array([point.state for point in points])
    assert array_stats.mcse(in_lighter[None]) < 0.04
    for series, truth in [
        (in_lighter, 0.25),
        (values.mean(axis=1), target.weight @ means.mean(axis=1)),
        ((values**2).mean(axis=1), target.weight @ squares.mean(axis=1)),
    ]:
        assert abs(series.mean() - truth) < 3.5 * array_stats.mcse(series[None])


def likelihood_of(model, data):
    sample = EstimationData.prepare(data, model)
    parameterisation = Parameterisation(model, sample.schema)
    return integrator(parameterisation, sample.patterns, np.zeros(len(parameterisation)))


@pytest.mark.parametrize("priors", ["weak", "sen2016"])
@pytest.mark.parametrize(
    "kind",
    ["3pl", "zero and ceiling", "shared slopes", "anchor items", "groups", "grsm", "zero states", "style"],
)
def test_the_samplers_coordinates_have_the_right_jacobian_and_gradient(kind, priors):
    models, data = (KINDS, data_for) if kind in KINDS else (structures.STRUCTURES, structures.data_for)
    likelihood = likelihood_of(models[kind][0].replace(priors=priors), data(kind, 300))
    target = Target(likelihood)
    position = np.random.default_rng(2).normal(0, 0.6, len(likelihood.parameterisation))
    point = target(position)
    x = point.state.x
    stretch = np.linalg.slogdet(jacobian(lambda at: target(at).state.x, position))[1]
    assert point.log_density == pytest.approx(likelihood.e_step(x).objective + stretch, abs=1e-6)
    slope = jacobian(lambda at: np.array([target(at).log_density]), position)[0]
    assert point.gradient == pytest.approx(slope, rel=1e-5, abs=1e-5)
    assert target.position_of(x) == pytest.approx(position)


@pytest.mark.parametrize(
    ("model", "exchangeable"),
    [
        (mx.Model("3pl", classes=3, priors="sen2016"), True),
        (mx.Model("2pl", classes=2, zero_inflated=True, priors="weak"), True),
        (mx.Model("2pl", classes=2, shared=["item3", "item6"], priors="weak"), False),
        (mx.Model("2pl", classes=3, class_on=["woman"], priors="weak"), False),
        (mx.Model("2pl", groups="woman", priors="weak"), False),
    ],
    ids=repr,
)
def test_classes_are_relabelled_only_where_that_changes_no_density(model, exchangeable):
    likelihood = likelihood_of(model, data_for("classes", 300))
    target = Target(likelihood)
    point = target(np.random.default_rng(2).normal(0, 0.6, len(likelihood.parameterisation)))
    assert target.is_exchangeable(point) == exchangeable
    if exchangeable:
        order = np.roll(range(model.classes), 1).tolist()
        assert target.features(target.relabelled(point, order)) == pytest.approx(
            target.features(point)[order]
        )


def exchangeable_log_density(values):
    """Of three classes' values, which come item by item. Each class's have a common mean with SD 4."""
    by_class = values.reshape(-1, 3).T
    return stats.multivariate_normal(cov=16 * (1 + np.eye(by_class.shape[1]))).logpdf(by_class)


WEAK = {
    "discrimination": stats.lognorm(0.75, scale=np.exp(0.3)),
    "difficulty": SimpleNamespace(logpdf=exchangeable_log_density),
    "guessing": stats.beta(5, 17),
}
SEN = {"discrimination": stats.halfnorm(), "difficulty": stats.norm(), "guessing": stats.beta(5, 17)}


@pytest.mark.parametrize(
    ("priors", "laws", "weight", "zero"),
    [
        ("weak", WEAK, 2, (1, 1)),
        ("sen2016", SEN | {"mean": stats.norm()}, 0.5, (1, 1)),
        (
            {"preset": "weak", "difficulty": "normal:1,2", "zero_share": "beta:2,7", "shares": "dirichlet:4"},
            WEAK | {"difficulty": stats.norm(1, 2)},
            4,
            (2, 7),
        ),
    ],
)
def test_the_prior_is_the_stated_one(priors, laws, weight, zero):
    model = mx.Model("3pl", classes=3, zero_inflated=True, priors=priors)
    parameterisation = likelihood_of(model, data_for("3pl", 300)).parameterisation
    table, prior = parameterisation.constraints, parameterisation.prior
    kinds = np.array([parameter.kind.removeprefix("scaled_") for parameter in table.parameters])
    assert set(kinds) == {*laws, "shares", "zero_share"}

    def stated(x):
        values = table.expand(x)[1]
        values[kinds == "shares"] = special.softmax([0, *x[kinds == "shares"]])[1:]
        values[kinds == "zero_share"] = special.expit(x[kinds == "zero_share"])
        return values

    assert prior.by_kind.keys() & {"difficulty", "scaled_difficulty"} == {
        "scaled_difficulty" if priors == "weak" else "difficulty"
    }

    def gap(x):
        values = stated(x)
        density = sum(law.logpdf(values[kinds == kind]).sum() for kind, law in laws.items())
        density += stats.dirichlet([weight] * 3).logpdf(values[kinds == "shares"])
        density += stats.beta(*zero).logpdf(values[kinds == "zero_share"]).sum()
        return density + np.linalg.slogdet(jacobian(stated, x))[1] - prior(x, table.expand(x)[1])[0]

    assert np.ptp([gap(x) for x in np.random.default_rng(3).normal(0, 0.7, (3, len(table)))]) < 1e-6


@pytest.mark.parametrize("shape", [1, 2])
def test_under_the_prior_alone_each_correlation_has_its_lkj_margin(shape):
    """Among K factors, (r + 1) / 2 is Beta(a, a) with a = shape - 1 + K / 2 (Lewandowski et al., 2009)."""
    factors = {"a": "item1:item2", "b": "item3:item4", "c": "item5:item6", "d": "item7:item9"}
    model = mx.Model("2pl", factors=factors, priors={"preset": "weak", "correlation": f"lkj:{shape}"})
    likelihood = likelihood_of(model, data_for("rasch", 300))
    parameterisation, rng = likelihood.parameterisation, np.random.default_rng(1)

    def prior_alone(x):
        value, by_natural, by_x = parameterisation.prior(x, parameterisation.constraints.expand(x)[1])
        return SimpleNamespace(x=x, objective=value, gradient=by_natural + by_x)

    likelihood.e_step, target = prior_alone, Target(likelihood)
    root = np.diag(parameterisation.constraints.of_kind("correlation") * 0.5)  # the rest stay where they are
    point, correlations = target(np.zeros(len(root))), []
    for _ in range(6000):
        point = transition(target, point, root, 0.6, 2, rng).point
        lower = parameterisation.latent.root(parameterisation.unpack(point.state.x))[0]
        correlations.append((lower @ lower.T)[np.triu_indices(4, 1)])
    law = stats.beta(shape + 1, shape + 1, loc=-1, scale=2)
    for r in np.transpose(correlations):
        for series, truth in ((r**2, law.var()), (1.0 * (r > 0.5), law.sf(0.5))):
            assert abs(series.mean() - truth) < 4 * array_stats.mcse(series[None]) < 0.3 * truth


def test_stick_breaking_shares_are_those_of_broken_sticks_in_any_order():
    def log_prior(logits):
        return _of_class_logits(logits, 2.0, True)

    axis = np.arange(-14, 14, 0.25)
    logits = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    mass = special.softmax([log_prior(pair)[0] for pair in logits])
    shares = special.softmax(np.column_stack([np.zeros(len(logits)), logits]), axis=1)
    first, second = np.random.default_rng(4).beta(1, 2, (2, 400_000))
    broken = np.column_stack([first, (1 - first) * second, (1 - first) * (1 - second)])
    assert mass @ np.sort(shares) == pytest.approx(np.sort(broken).mean(axis=0), abs=0.002)
    assert mass @ shares == pytest.approx([1 / 3] * 3, abs=1e-4)
    at = np.array([0.4, -1.1, 2.0])
    slope = jacobian(lambda x: np.array([log_prior(x)[0]]), at)[0]
    assert log_prior(at)[1] == pytest.approx(slope, abs=1e-7)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"difficulty": "normel:0,1"}, "normal"),
        ({"difficulty": "normal:0"}, "normal:MEAN,SD"),
        ({"difficulty": "normal:0,-1"}, "SD cannot be -1"),
        ({"guessing": "normal:0,1"}, "does not cover"),
        ({"difficulty": "none"}, "needs a prior on every parameter"),
        ({"preset": "sen2016", "scaled_difficulty": "normal:0,2"}, "only one of the two"),
        ("none", "needs a prior on every parameter"),
    ],
)
def test_a_bad_prior_is_refused(priors, message):
    with pytest.raises(mx.MixirtError, match=message):
        mx.sample(mx.Model("3pl", priors=priors), data_for("3pl", 300))
