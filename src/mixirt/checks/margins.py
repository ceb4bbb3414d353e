"""The first- and second-order margins of one known group, or of everyone: residuals and their covariance.

    residual = Σ over those who answered of weight · (f · g − E[f · g | profile])

The features f and g are one category's indicator and the constant 1, or two items' centred scores (Cai &
Monroe 2014). Items are independent given the point, so every moment is a sum over points of item moments.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth

from mixirt.arrays import Bools, Floats, Ints
from mixirt.checks.points import Points, distinct_rows, summed
from mixirt.checks.significance import bands

LEAST_PEOPLE = 20  # who answered both items, for a pair to count
_STRATA = 5
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class _Stratum:
    """People alike enough in their covariates that which items they answered says no more of their trait."""

    answered: Bools  # [form, item and the constant]
    weight: Floats  # [form]
    mass: Floats  # [point]
    mass_products: Floats  # [point, point], averaged over people
    mass_by_common: Floats  # [common parameter, point]


class Margins:
    """The features are each cell's indicator, then each item's centred score, then the constant."""

    def __init__(self, points: Points, group: int) -> None:
        self.points, self.group, forms = points, group, points.forms
        inside = points.group == group
        self._forms = np.flatnonzero(inside[forms.profile])
        self._patterns = np.flatnonzero(inside[points.profile])
        weight = points.profile_weight * inside
        mass = weight @ points.mass / weight.sum()
        self.used = np.flatnonzero(mass > 0)
        self.mass, self.prob = mass[self.used], points.prob[:, self.used]
        n_cells, self._n_items = len(points.item), len(points.sizes)
        self._item = np.concatenate([points.item, np.arange(self._n_items + 1)])  # [feature]
        self.center = points.by_item(points.category * (self.prob @ self.mass))
        self._score = points.category - self.center[points.item]  # [cell]
        self._means = self._features(self.prob, 1)  # [feature, point]
        self.score_means = self._means[n_cells:-1]
        self.score_squares = points.by_item(self._score[:, None] ** 2 * self.prob)  # [item, point]
        self._within = np.maximum(self.score_squares - self.score_means**2, 0)
        self.within_sd = np.sqrt(self._within @ self.mass)  # [item], given the trait and class
        self.people, self._expected_products, expected_counts = self._expect()
        self.products, observed_counts = self._observe()
        self._cell_residuals = observed_counts - expected_counts  # [cell]
        self.paired = np.triu(self.people >= LEAST_PEOPLE, 1)

    def select(self, pairs: Bools) -> tuple[Ints, Ints]:
        """The two features of each margin: every category, then the chosen pairs[item, item]."""
        points, n_cells = self.points, len(self.points.item)
        items = np.flatnonzero(np.diag(self.people) >= LEAST_PEOPLE)
        cells = np.flatnonzero(np.isin(points.item, items) & (points.category > 0))
        first, second = (n_cells + items[k] for k in np.nonzero((pairs & self.paired)[np.ix_(items, items)]))
        return np.append(cells, first), np.append(np.full(len(cells), len(self._item) - 1), second)

    @cached_property
    def rarest_corner(self) -> Floats:
        """[item, item]: the least likely of four combinations, with each item split as evenly as can be."""
        splits = (np.cumsum(prob, axis=0)[:-1] for prob in np.split(self.prob, self.points.lowest[1:]))
        low = np.array([below[np.abs(below @ self.mass - 0.5).argmin()] for below in splits])
        corners = [one * self.mass @ other.T for one in (low, 1 - low) for other in (low, 1 - low)]
        return np.asarray(np.min(corners, axis=0))

    @cached_property
    def covariances(self) -> tuple[Floats, Floats]:
        """The observed and the expected [item, item]. The first means nothing where nobody answered both."""
        means, mass = self.score_means, self.mass
        expected = _covariance(means @ mass, self.score_squares @ mass, means * mass @ means.T)
        return _covariance(*_observed_moments(self)), expected

    def residuals(self, left: Ints, right: Ints) -> Floats:
        single = left < len(self._cell_residuals)
        pair = self._item[left[~single]], self._item[right[~single]]
        return np.append(
            self._cell_residuals[left[single]], self.products[pair] - self._expected_products[pair]
        )

    def pattern_residuals(self, left: Ints, right: Ints) -> Floats:
        """[pattern, margin], zero for other groups' patterns."""
        points, means = self.points, self._means[left] * self._means[right]
        residuals = np.zeros((len(points.codes), len(left)))
        for rows in np.array_split(self._patterns, len(self._patterns) // _ROWS_AT_ONCE + 1):
            codes = np.pad(points.codes[rows], ((0, 0), (0, 1)))
            first, second = codes[:, self._item[left]], codes[:, self._item[right]]
            single = np.count_nonzero(left < len(points.item))
            center = self.center[self._item[left[single:]]], self.center[self._item[right[single:]]]
            values = np.hstack(
                [
                    first[:, :single] == points.category[left[:single]],
                    (first[:, single:] - center[0]) * (second[:, single:] - center[1]),
                ]
            )
            profiles, place = np.unique(points.profile[rows], return_inverse=True)
            values -= (points.mass[np.ix_(profiles, self.used)] @ means.T)[place]
            residuals[rows] = values * ((first >= 0) & (second >= 0))
        return residuals

    def null(self, left: Ints, right: Ints) -> tuple[Floats, Floats]:
        """The residuals' covariance at known parameters, and the expected's derivative[margin, parameter]."""
        points, count = self.points, len(left)
        first, second, means = self._item[left], self._item[right], self._means[left] * self._means[right]
        own, (by_own, by_common) = np.pad(points.own, ((0, 0), (0, 1)), constant_values=-1), self._slopes
        covariance, derivative = np.zeros((count, count)), np.zeros((count, points.n_parameters + 1))
        for stratum in self._strata:
            together = _together(stratum, first, second)
            between = (means * stratum.mass - means @ stratum.mass_products) @ means.T
            covariance += together * (between + self._given_points(left, right, stratum.mass))
            people = np.diag(together)
            derivative[:, : len(by_common)] += people[:, None] * (means @ stratum.mass_by_common.T)
            for moved, still in ((left, right), (right, left)):
                partner = people[:, None] * self._means[still] * stratum.mass
                for turn, slopes in zip(own, by_own, strict=True):  # padding goes to the spare last column
                    derivative[np.arange(count), turn[self._item[moved]]] += np.vecdot(slopes[moved], partner)
                for parameter, slopes in enumerate(by_common):
                    derivative[:, parameter] += np.vecdot(slopes[moved], partner)
        return covariance, derivative[:, :-1]

    def _given_points(self, left: Ints, right: Ints, mass: Floats) -> Floats:
        """The mean covariance given the point. Only margins that share an item have any."""
        first, second = self._item[left], self._item[right]
        covariance = np.zeros((len(left), len(left)))
        for item in np.unique(np.append(first, second[second < self._n_items])).tolist():
            cells, sharing = self.points.cells(item), np.flatnonzero((first == item) | (second == item))
            own = np.where(first[sharing] == item, left[sharing], right[sharing])
            partner = self._means[left[sharing] + right[sharing] - own]
            value = np.where(
                own[:, None] < cells.stop,
                own[:, None] == np.arange(cells.start, cells.stop),
                self._score[cells],
            )  # [margin, category]
            root = (value[..., None] - self._means[own, None]) * np.sqrt(self.prob[cells] * mass)
            root = (root * partner[:, None]).reshape(len(sharing), -1)
            covariance[sharing[:, None], sharing] += root @ root.T
        pairs = np.flatnonzero(second < self._n_items)
        covariance[pairs, pairs] += (self._within[first[pairs]] * self._within[second[pairs]]) @ mass
        return covariance

    def _features(self, prob: Floats, constant: float) -> Floats:
        scores = self.points.by_item(self._score[:, None] * prob)
        return np.vstack([prob, scores, np.full(prob.shape[1], constant)])

    @cached_property
    def _slopes(self) -> tuple[list[Floats], list[Floats]]:
        """The derivatives of the features' means[feature, point], by own and by common parameters."""
        by_own, by_common = (
            [self._features(slope[:, self.used], 0) for slope in slopes]
            for slopes in (self.points.prob_by_own, self.points.prob_by_common)
        )
        return by_own, by_common

    @cached_property
    def _strata(self) -> list[_Stratum]:
        points, forms = self.points, self.points.forms
        answered, profile = forms.answered[self._forms], forms.profile[self._forms]
        weight = forms.weight[self._forms]
        mass, of_profile = points.mass[:, self.used], np.zeros(len(points.mass), np.intp)
        if not answered.all():
            order = np.argsort(mass @ self.score_means.sum(axis=0), kind="stable")
            of_profile[order] = bands(
                np.bincount(profile, weight, len(mass)).astype(float)[order], 1, _STRATA
            )
        members = [of_profile[profile] == stratum for stratum in np.unique(of_profile[profile])]
        shares = np.array([np.bincount(profile[m], weight[m], len(mass)) / weight[m].sum() for m in members])
        slopes = np.zeros((len(shares), len(points.prob_by_common), len(self.used)))
        for parameter, slope in enumerate(points.mass_by_common()):
            slopes[:, parameter] = (shares @ slope)[:, self.used]
        answered = np.pad(answered, ((0, 0), (0, 1)), constant_values=True)
        return [
            _Stratum(answered[m], weight[m], share @ mass, _products(mass, share), slope)
            for m, share, slope in zip(members, shares, slopes, strict=True)
        ]

    def _expect(self) -> tuple[Floats, Floats, Floats]:
        """people[item, item] who answered both, their expected products, and expected counts[cell]."""
        forms = self.points.forms
        answered, place = distinct_rows(forms.answered[self._forms])
        mass = self.points.mass[np.ix_(forms.profile[self._forms], self.used)]
        people = summed(place, forms.weight[self._forms]) @ mass  # [items answered, point]
        return (
            answered.T * np.bincount(place, forms.weight[self._forms]).astype(float) @ answered,
            _mean_products(answered, people, self.score_means, 1e-14),
            np.vecdot((answered.T @ people)[self.points.item], self.prob),
        )

    def _observe(self) -> tuple[Floats, Floats]:
        points = self.points
        products, counts = np.zeros((self._n_items, self._n_items)), np.zeros(len(self.prob))
        for rows in np.array_split(self._patterns, len(self._patterns) // _ROWS_AT_ONCE + 1):
            codes, weight = points.codes[rows], points.weight[rows, None]
            score, cells = (codes - self.center) * (codes >= 0), self.points.lowest + np.maximum(codes, 0)
            products += (weight * score).T @ score
            counts += np.bincount(cells.ravel(), (weight * (codes >= 0)).ravel(), len(counts))
        return products, counts


def margins_by_group(points: Points) -> list[Margins]:
    return [Margins(points, group) for group in np.unique(points.group).tolist()]


def _covariance(mean: Floats, square: Floats, product: Floats) -> Floats:
    np.fill_diagonal(product, square)
    return product - np.outer(mean, mean)


@np.errstate(all="ignore")
def _observed_moments(margins: Margins) -> tuple[Floats, Floats, Floats]:
    """The scores' means, mean squares and mean products, as if everyone had answered every item.

    Those who answered a pair may be unlike the rest, as under a skip rule. So a score is split into its mean
    given the point and an error, and each term of a product is averaged, by their posteriors, over everyone
    whose answers bear on it. With no answer missing, these are the plain moments.
    """
    points, means, both = margins.points, margins.score_means, margins.people
    answerers = np.diag(both)
    forms, form = distinct_rows(points.codes >= 0)
    people = np.zeros((len(forms), len(margins.used)))  # [form, point]
    powers, (with_mean, with_answerers_mean) = np.zeros((2, len(both))), np.zeros((2, *both.shape))
    for rows, chunk in points.posteriors():
        inside = np.flatnonzero(points.group[points.profile[rows]] == margins.group)
        if not len(inside):
            continue
        codes, weight = points.codes[rows][inside], points.weight[rows][inside]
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
    errors += _mean_products(forms, people, means, 1e-10)
    return first, second, errors / both + error_by_mean + error_by_mean.T + means * everyone @ means.T


def _mean_products(answered: Bools, people: Floats, means: Floats, tolerance: float) -> Floats:
    """[item, item], over those who answered both, from answered[k, item] and people[k, point].

    The rows of `people` differ in few ways, so a short basis stands for them.
    """
    mass, flags = people / people.sum(axis=1, keepdims=True), answered.astype(float)
    products = np.zeros((len(means), len(means)))
    for shape in orth(mass.T if len(mass) < mass.shape[1] else mass.T @ mass, rcond=tolerance).T:
        products += (flags.T * (people @ shape) @ flags) * (means * shape @ means.T)
    return products


def _products(mass: Floats, share: Floats) -> Floats:
    held = share > 0
    return mass[held].T * share[held] @ mass[held]


def _together(stratum: _Stratum, first: Ints, second: Ints) -> Floats:
    """[margin, margin]: the people who answered every item of both."""
    items, place = np.unique([first, second], return_inverse=True)
    answered, of_form = distinct_rows(stratum.answered[:, items])
    root, together = np.sqrt(np.bincount(of_form, stratum.weight)), np.zeros((len(first), len(first)))
    for start in range(0, len(root), 2048):
        part = np.ascontiguousarray(answered[start : start + 2048].T)
        flags = (part[place[0]] & part[place[1]]) * root[start : start + 2048]
        together += flags @ flags.T
    return together
