"""Person fit: Snijders' (2001) lz*, at the class and trait where each person's posterior peaks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincc

from mixirt.arrays import Floats, Ints
from mixirt.checks.points import Points
from mixirt.likelihood.curves import Curves

LEAST_ANSWERS = 4
_SHIFTS = np.linspace(-0.5, 0.5, 21)  # from a node, in grid spacings, at which a peak may lie
_STEP = 1e-4


@dataclass(frozen=True)
class PersonFit:
    """Each [pattern]. lz and p are as if the person were outside the special classes."""

    lz: Floats
    p: Floats  # of the lower tail
    ordinary: Floats  # the probability that they are


def person_fit(points: Points) -> PersonFit:
    codes, width = points.patterns.codes, points.likelihood.curves.n_ordinary
    parts = [
        (_peaks(points, chunk[:, :width]), chunk[:, :width].sum(axis=1)) for _, chunk in points.posteriors()
    ]
    peak, ordinary = map(np.concatenate, zip(*parts, strict=True))
    tested = np.flatnonzero(np.count_nonzero(codes >= 0, axis=1) >= LEAST_ANSWERS)
    tested, moments = tested[np.argsort(peak[tested], kind="stable")], np.full((3, len(codes)), np.nan)
    if len(tested):
        peaks, starts = np.unique(peak[tested], return_index=True)
        features, second, third = _tables(points, peaks)
        seen = np.empty((len(codes), features.shape[2]))
        seconds, thirds = (np.empty((len(codes), *table.shape[2:])) for table in (second, third))
        for k, rows in enumerate(np.split(tested, starts[1:])):
            answered = (codes[rows] >= 0).astype(float)
            seen[rows] = (codes[rows][:, points.item] == points.category) @ features[:, k]
            seconds[rows], thirds[rows] = answered @ second[:, k], answered @ third[:, k]
        moments[:, tested] = _corrected(seen[tested], seconds[tested], thirds[tested])
    value, variance, third_moment = moments
    sd = np.sqrt(np.where(variance > 1e-8, variance, np.nan))
    return PersonFit(value / sd, _lower_tail(value / sd, third_moment / sd**3), ordinary)


def _peaks(points: Points, ordinary: Floats) -> Ints:
    """point · len(_SHIFTS) + the shift from it, by a quartic along the trait."""
    grid = points.fitted.solution.grid
    top, sides = ordinary.argmax(axis=1), np.arange(-2, 3)
    place = grid.place[top % len(grid), None]
    steps = np.clip(place + sides, 0, len(grid.axis) - 1) - place
    heights = np.take_along_axis(ordinary, top[:, None] + steps * (len(grid) // len(grid.axis)), axis=1)
    between = np.log(heights + 1e-300) @ (np.vander(_SHIFTS, 5) @ np.linalg.inv(np.vander(sides))).T
    return np.asarray(top * len(_SHIFTS) + between.argmax(axis=1))


@np.errstate(all="ignore")
def _tables(points: Points, peaks: Ints) -> tuple[Floats, Floats, Floats]:
    """features[cell, peak, k], centred in each item, and their second and third moments[item, peak, :].

    The features are the log probability, then its slope along each factor.
    """
    layout, grid = points.layout, points.fitted.solution.grid
    member, node = np.divmod(peaks // len(_SHIFTS), len(grid))
    first = grid.first[node] + grid.spacing * _SHIFTS[peaks % len(_SHIFTS)]
    own = member * len(peaks) + np.arange(len(peaks))

    def prob_at(along: float, across: float) -> Floats:
        return Curves(layout, first + along, grid.second[node] + across).at(points.x)[:, own]

    prob = np.maximum(prob_at(0, 0), 1e-80)
    steps = _STEP * np.eye(2)[: 1 + bool(layout.model.second_factor)]
    features = np.dstack([np.log(prob), *((prob_at(*s) - prob_at(*-s)) / (2 * _STEP * prob) for s in steps)])
    features -= points.by_item(features * prob[..., None])[points.item]
    second = np.einsum("cp,cpi,cpj->cpij", prob, features, features).reshape(*prob.shape, -1)
    third = (second[..., None] * features[:, :, None]).reshape(*prob.shape, -1)
    return features, points.by_item(second), points.by_item(third)


def _corrected(seen: Floats, second: Floats, third: Floats) -> tuple[Floats, Floats, Floats]:
    """The log-likelihood less the part that fitting the trait absorbs; its variance; its third moment."""
    count, size = seen.shape
    second, third = second.reshape(count, size, size), third.reshape(count, size, size, size)
    slopes = np.linalg.solve(second[:, 1:, 1:] + 1e-12 * np.eye(size - 1), second[:, 1:, :1])[..., 0]
    mix = np.column_stack([np.ones(count), -slopes])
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
