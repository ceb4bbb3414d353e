"""The classes' continuous counterpart, against a plain NumPy version and numerical derivatives."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from populations import answers
from scipy.special import expit, softmax

import mixirt as mx
from mixirt.analysis import continuum
from mixirt.estimation.covariance import jacobian


def counterpart_of(model, frame, shape, pair=(0, 1)):
    fitted = mx.fit(model, frame, starts=2).record
    return fitted, continuum._Counterpart.of(fitted, pair, shape)


SHAPES = pytest.mark.parametrize("shape", [continuum._one_mode, partial(continuum._two_humps, sd=0.2)])


@SHAPES
def test_its_likelihood_is_the_double_integral(shape):
    frame = answers(600, 8, shift=1.5)
    fitted, counterpart = counterpart_of(mx.Model("2pl", classes=2), frame, shape)
    params, theta = fitted.solution.params, np.linspace(-7, 7, 141)
    share = softmax(params.class_logit[:, 0])[1]
    t, weights = shape(share)
    slope, intercept = (
        own[0] + t[:, None] * (own[1] - own[0]) for own in (params.slope[..., 0], params.intercept[..., 0])
    )
    chance = expit(slope * theta[:, None, None] + intercept)  # [theta, t, item]
    given = np.where(frame.to_numpy()[:, None, None] == 1, chance, 1 - chance).prod(axis=3)
    expected = np.log(given @ weights @ softmax(-(theta**2) / 2)).sum()
    assert counterpart.e_step(fitted.solution.x).loglik == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("model", "pair"),
    [
        (mx.Model("graded", classes=2, shared="discrimination", zero_inflated=True), (0, 1)),
        (mx.Model("pcm", classes=3), (1, 2)),
    ],
)
@SHAPES
def test_its_gradient_is_exact(model, pair, shape):
    frame = answers(400, 5, shift=1.5, steps=(-1, 1), zero=0.1)
    fitted, counterpart = counterpart_of(model, frame, shape, pair)
    x = fitted.solution.x.clip(-2, 2) + 0.05
    expected = jacobian(lambda at: np.array([counterpart.e_step(at).objective]), x)[0]
    assert counterpart.e_step(x).gradient == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_one_mode_has_the_mean_and_variance_of_the_classes(share):
    t, weights = continuum._one_mode(share)
    assert (weights @ t, weights @ (t - share) ** 2) == pytest.approx((share, share * (1 - share)))


def contest_along(t, rng):
    logit = rng.standard_normal(t.shape) + 3.5 * (t - t.mean()) * np.resize([1, -1], 16)
    frame = pd.DataFrame((rng.logistic(size=logit.shape) < logit).astype(int)).add_prefix("q")
    return continuum.kinds_or_degrees(mx.fit(mx.Model("rasch", classes=2), frame, starts=2).record, 1.0)


@pytest.mark.parametrize(("gap", "spread", "are_kinds"), [(1, 0.22, True), (0, 0.55, False)])
def test_classes_whose_members_vary_along_the_difference_win_as_two_humps(gap, spread, are_kinds):
    rng = np.random.default_rng(0)
    t = gap * (rng.random((3000, 1)) < 0.4) + spread * rng.standard_normal((3000, 1))
    contest = contest_along(t, rng)
    assert (contest.shows_kinds, contest.form.sd > 0) == (are_kinds, are_kinds)


def test_wide_humps_win_where_narrow_ones_lose_to_an_even_spread():
    rng = np.random.default_rng(1)
    t = (rng.random((1000, 1)) < 0.4) + 0.3 * rng.standard_normal((1000, 1))
    contest = contest_along(t, rng)
    assert contest.shows_kinds and contest.form.sd > 0.2


def test_an_even_spread_is_not_taken_for_two_humps():
    rng = np.random.default_rng(0)
    assert not contest_along(2 * rng.random((3000, 1)), rng).shows_kinds


def test_smaller_samples_and_smaller_classes_need_a_larger_difference():
    needed = [continuum.least_separation(share, n, 100) for share, n in [(0.5, 5000), (0.5, 500), (0.1, 500)]]
    assert needed[0] < needed[1] < needed[2] < np.inf
