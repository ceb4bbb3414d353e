"""One group's covariances of item scores, observed and expected, for SRMSR and residual correlations.

Those who answered a pair may be unlike the rest, as under a skip rule. So a score is split into its mean
given the point and an error, and each term of a product is averaged, by their posteriors, over everyone whose
answers bear on it. With no answer missing, that is the plain covariance.
"""

from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.checks.margins import Margins, expected_products
from mixirt.checks.points import distinct_rows, summed


@dataclass(frozen=True)
class Covariances:
    """Each [item, item]. An observed one means nothing where nobody answered both."""

    observed: Floats
    expected: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, margins: Margins) -> "Covariances":
        means, squares, mass = margins.score_means, margins.score_squares, margins.mass
        expected = _covariance(means @ mass, squares @ mass, means * mass @ means.T)
        return cls(_covariance(*_observed_moments(margins)), expected)

    @np.errstate(all="ignore")
    def correlation_gaps(self) -> Floats:
        """NaN where an item does not vary."""
        sds = (
            np.sqrt(np.where(np.diag(c) > 1e-10, np.diag(c), np.nan)) for c in (self.observed, self.expected)
        )
        observed, expected = (np.outer(sd, sd) for sd in sds)
        gaps: Floats = self.observed / observed - self.expected / expected
        return gaps


def _covariance(mean: Floats, square: Floats, product: Floats) -> Floats:
    np.fill_diagonal(product, square)
    return product - np.outer(mean, mean)


def _observed_moments(margins: Margins) -> tuple[Floats, Floats, Floats]:
    points, means, both = margins.points, margins.score_means, margins.people
    patterns, answerers = points.patterns, np.diag(both)
    forms, form = distinct_rows(patterns.codes >= 0)
    people = np.zeros((len(forms), len(margins.used)))  # [form, point]
    powers, (with_mean, with_answerers_mean) = np.zeros((2, len(both))), np.zeros((2, *both.shape))
    for rows, chunk in points.posteriors():
        inside = np.flatnonzero(patterns.profiles.group[patterns.profile[rows]] == margins.group)
        if not len(inside):
            continue
        codes, weight = patterns.codes[rows][inside], patterns.weight[rows][inside]
        posterior, score = chunk[np.ix_(inside, margins.used)], (codes - margins.center) * (codes >= 0)
        present, place = np.unique(form[rows][inside], return_inverse=True)
        people[present] += summed(place, weight) @ posterior
        powers += [weight @ score, weight @ score**2]
        mean = weight[:, None] * (posterior @ means.T)
        with_mean += score.T @ mean
        with_answerers_mean += score.T @ (mean * (codes >= 0))
    forms, people = forms[people.any(axis=1)], people[people.any(axis=1)]
    by_item, everyone = forms.T @ people, people.sum(axis=0) / people.sum()
    first, second = (
        np.nan_to_num((total - np.vecdot(by_item, given)) / answerers) + given @ everyone
        for total, given in zip(powers, (means, margins.score_squares), strict=True)
    )
    error_by_mean = (with_mean - by_item * means @ means.T) / answerers[:, None]
    errors = margins.products - with_answerers_mean - with_answerers_mean.T
    errors += expected_products(forms, people, means, 1e-10)
    return first, second, errors / both + error_by_mean + error_by_mean.T + means * everyone @ means.T
