"""Ten populations written without sight of the verdict's rules, for validation/verdict.py."""

import numpy as np


def _graded(rng, eta, cuts=(0.0,)):
    # Cumulative logit responses; eta is [person, item].
    latent = eta + rng.logistic(size=eta.shape)
    return (latent[..., None] > np.asarray(cuts)).sum(-1)


def _choose(rng, logits):
    return (logits + rng.gumbel(size=logits.shape)).argmax(-1)


def skewed_symptoms(rng):
    """One right-skewed severity drives steep symptom ratings with a heavy floor."""
    n, k = 1500, 12
    theta = (rng.gamma(2.0, size=(n, 1)) - 2) / np.sqrt(2)
    return _graded(rng, rng.uniform(1.5, 3, k) * (theta - rng.uniform(0, 1.3, k)), (0, 1.5, 3))


def two_correlated_traits(rng):
    """Two normal traits correlated 0.5 each drive half of a questionnaire."""
    n, k = 1400, 14
    theta = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n)[:, np.arange(k) % 2]
    return _graded(rng, rng.uniform(1.2, 2.2, k) * (theta - rng.normal(0, 0.6, k)), (-1.6, 0, 1.6))


def guessing_and_slipping(rng):
    """One normal ability drives steep multiple-choice items with guessing and slips."""
    n, k = 2000, 18
    eta = rng.uniform(1.5, 3, k) * (rng.normal(size=(n, 1)) - np.linspace(-1.5, 1.7, k))
    low, high = rng.uniform(0.15, 0.3, k), rng.uniform(0.92, 0.99, k)
    return (rng.random((n, k)) < low + (high - low) / (1 + np.exp(-eta))).astype(int)


def graded_extreme_style(rng):
    """A normally distributed liking for the end categories accompanies one normal trait."""
    n, k = 1200, 12
    theta, style = rng.normal(size=(2, n, 1))
    eta = rng.uniform(0.7, 1.3, k) * (theta - rng.normal(0, 0.6, k))
    extreme = np.array([1, 0, 0, 1])
    return _choose(rng, eta[..., None] * np.arange(4) + (style[..., None] - 0.9) * extreme)


def ideal_point_attitudes(rng):
    """People on one normal attitude continuum agree most with statements near their own position."""
    n, k = 1200, 12
    distance = rng.normal(size=(n, 1)) - np.linspace(-2, 2, k)
    return _graded(rng, 2 - rng.uniform(0.7, 1.2, k) * distance**2, (-1.5, 0, 1.5))


def two_curricula(rng):
    """Two equally able groups were each taught a different third of the test."""
    n, k = 1600, 18
    group = rng.random((n, 1)) < 0.45
    taught = np.where(group, np.arange(k) % 3 == 0, np.arange(k) % 3 == 1)
    eta = rng.uniform(1, 1.8, k) * (rng.normal(size=(n, 1)) - rng.normal(0.3, 0.5, k))
    return _graded(rng, eta + 2.6 * taught - 0.6)


def missed_reversals(rng):
    """A fifth of people answer the four reverse-worded items as if they were not reversed."""
    n, k = 1100, 12
    eta = rng.uniform(1.4, 2.3, k) * (rng.normal(size=(n, 1)) - rng.normal(-0.7, 0.4, k))
    x = _graded(rng, eta, (-1.8, 0, 1.8))
    return np.where((rng.random((n, 1)) < 0.2) & (np.arange(k) % 3 == 0), 3 - x, x)


def leaked_items(rng):
    """Fifteen percent of candidates have memorised six hard items, whatever their ability."""
    n, k = 1800, 18
    x = _graded(rng, rng.uniform(1, 1.8, k) * (rng.normal(size=(n, 1)) - np.linspace(-1.5, 2, k)))
    leaked = (rng.random((n, 1)) < 0.15) & np.isin(np.arange(k), [10, 12, 13, 15, 16, 17])
    return np.where(leaked, rng.random((n, k)) < 0.95, x)


def somatic_presentation(rng):
    """A more severe third of patients report bodily symptoms readily and play down mood symptoms."""
    n, k = 1300, 12
    group = rng.random((n, 1)) < 0.33
    theta = rng.normal(size=(n, 1)) + 0.6 * group
    bodily, mood = np.arange(k) < 4, np.arange(k) >= 8
    slope = rng.uniform(1.2, 2, k) * np.where(group & bodily, 0.6, 1)
    eta = slope * (theta - rng.normal(0.3, 0.4, k)) + group * (2.3 * bodily - 1.8 * mood)
    return _graded(rng, eta, (-1, 0.6, 2.2))


def three_strategies(rng):
    """Three solution strategies each make a different third of the partial-credit tasks easy."""
    n, k = 1800, 15
    group = rng.choice(3, size=(n, 1), p=[0.45, 0.33, 0.22])
    eta = rng.uniform(0.7, 1.2, k) * (rng.normal(size=(n, 1)) - rng.normal(0, 0.4, k))
    eta += 2.0 * (np.arange(k) % 3 == group) - 0.7
    return _choose(rng, eta[..., None] * np.arange(3) + np.array([0, 0.4, 0]))


HELD_OUT = [
    ("Skewed symptom severity with a floor", skewed_symptoms, 1),
    ("Two correlated traits", two_correlated_traits, 1),
    ("Multiple choice with guessing and slips", guessing_and_slipping, 1),
    ("Extreme response style by degrees", graded_extreme_style, 1),
    ("Ideal-point attitudes", ideal_point_attitudes, 1),
    ("Two curricula", two_curricula, 2),
    ("A fifth miss the reversed wording", missed_reversals, 2),
    ("A minority saw leaked items", leaked_items, 2),
    ("Bodily versus mood presentation", somatic_presentation, 2),
    ("Three solution strategies", three_strategies, 3),
]
