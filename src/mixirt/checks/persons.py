"""Person fit: Snijders' (2001) lz*, at each person's likeliest class and trait."""

import numpy as np
from scipy.special import gammainc, gammaincc

from mixirt.arrays import Floats, Ints
from mixirt.checks.points import Points
from mixirt.likelihood.curves import Curves

LEAST_ANSWERS = 4
_STEP = 1e-4


def person_fit(points: Points) -> tuple[Floats, Floats]:
    """lz*[pattern] and its lower-tail p. Both are NaN for someone who is likelier in a special class."""
    patterns, ordinary = points.patterns, points.likelihood.curves.n_ordinary
    likeliest = np.concatenate(
        [
            np.where(posterior[:, :ordinary].sum(axis=1) > 0.5, posterior[:, :ordinary].argmax(axis=1), -1)
            for _, posterior in points.posteriors()
        ]
    )
    likeliest[np.count_nonzero(patterns.codes >= 0, axis=1) < LEAST_ANSWERS] = -1
    features, moments = _features(points), np.full((3, len(patterns)), np.nan)
    for point in np.unique(likeliest[likeliest >= 0]):
        members = np.flatnonzero(likeliest == point)
        for rows in np.array_split(members, len(members) // 4096 + 1):
            moments[:, rows] = _moments(
                points, patterns.codes[rows], features[..., point], points.prob[:, point]
            )
    value, variance, third = moments
    sd = np.sqrt(np.where(variance > 1e-8, variance, np.nan))
    return value / sd, _lower_tail(value / sd, third / sd**3)


@np.errstate(all="ignore")
def _features(points: Points) -> Floats:
    """[cell, k, point], centred in each item: the log probability, then its slope along each factor."""
    layout, grid = points.layout, points.fitted.solution.grid
    slots, features = layout.table.expand(points.x)[0], [np.log(points.prob)]
    for first, second in _STEP * np.eye(2)[: 1 + bool(layout.model.second_factor)]:
        up, down = (
            Curves(layout, grid.first + sign * first, grid.second + sign * second).forward(slots)[0]
            for sign in (1, -1)
        )
        features.append((up - down) / (2 * _STEP * points.prob))
    stacked = np.stack(features, axis=1)
    centred: Floats = stacked - points.by_item(stacked * points.prob[:, None])[points.item]
    return centred


def _moments(points: Points, codes: Ints, features: Floats, prob: Floats) -> tuple[Floats, Floats, Floats]:
    """The log-likelihood less the part that fitting the trait absorbs; its variance; its third moment."""
    answered = (codes >= 0).astype(float)
    second = np.tensordot(answered, points.by_item(np.einsum("c,ci,cj->cij", prob, features, features)), 1)
    third = np.tensordot(answered, points.by_item(np.einsum("c,ci,cj,ck->cijk", prob, *[features] * 3)), 1)
    information = second[:, 1:, 1:] + 1e-12 * np.eye(features.shape[1] - 1)
    mix = np.column_stack([np.ones(len(codes)), -np.linalg.solve(information, second[:, 1:, :1])[..., 0]])
    seen = (codes[:, points.item] == points.category) @ features
    return (
        np.vecdot(seen, mix),
        np.einsum("nij,ni,nj->n", second, mix, mix),
        np.einsum("nijk,ni,nj,nk->n", third, mix, mix, mix),
    )


def _lower_tail(z: Floats, skewness: Floats) -> Floats:
    """By the gamma distribution of that skewness: the normal's tail is too thin."""
    shape = 4 / np.maximum(skewness**2, 1e-6)
    at = np.maximum(shape + np.where(skewness < 0, -z, z) * np.sqrt(shape), 0)
    return np.where(skewness < 0, gammaincc(shape, at), gammainc(shape, at))
