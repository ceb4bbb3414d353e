"""The classes' continuous counterpart, against a plain NumPy version and numerical derivatives."""

import numpy as np
import pytest
from populations import answers
from scipy.special import expit, softmax

import mixirt as mx
from mixirt.analysis import continuum
from mixirt.estimation.covariance import jacobian


def counterpart_of(model, frame, pair=(0, 1)):
    fitted = mx.fit(model, frame, starts=2).record
    return fitted, continuum._Counterpart.of(fitted, pair, continuum._BELL)


def test_its_likelihood_is_the_double_integral():
    frame = answers(600, 8, shift=1.5)
    fitted, counterpart = counterpart_of(mx.Model("2pl", classes=2), frame)
    params, theta = fitted.solution.params, np.linspace(-7, 7, 141)
    share = softmax(params.class_logit[:, 0])[1]
    t = continuum._positions(share)
    assert np.average(t, weights=continuum._BELL) == pytest.approx(share)
    slope, intercept = (
        own[0] + t[:, None] * (own[1] - own[0]) for own in (params.slope[..., 0], params.intercept[..., 0])
    )
    chance = expit(slope * theta[:, None, None] + intercept)  # [theta, t, item]
    given = np.where(frame.to_numpy()[:, None, None] == 1, chance, 1 - chance).prod(axis=3)
    expected = np.log(given @ continuum._BELL @ softmax(-(theta**2) / 2)).sum()
    assert counterpart.e_step(fitted.solution.x).loglik == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("model", "pair"),
    [
        (mx.Model("graded", classes=2, shared="discrimination", zero_inflated=True), (0, 1)),
        (mx.Model("pcm", classes=3), (1, 2)),
    ],
)
def test_its_gradient_is_exact(model, pair):
    fitted, counterpart = counterpart_of(model, answers(400, 5, shift=1.5, steps=(-1, 1), zero=0.1), pair)
    x = fitted.solution.x.clip(-2, 2) + 0.05
    expected = jacobian(lambda at: np.array([counterpart.e_step(at).objective]), x)[0]
    assert counterpart.e_step(x).gradient == pytest.approx(expected, abs=1e-3)


def test_smaller_samples_and_smaller_classes_need_a_larger_difference():
    needed = [continuum.least_separation(share, n, 100) for share, n in [(0.5, 5000), (0.5, 500), (0.1, 500)]]
    assert needed[0] < needed[1] < needed[2] < np.inf
