"""The first- and second-order margins of one known group, or of everyone: residuals and their covariance.

    residual = Σ over those who answered of weight · (f · g − E[f · g | profile])

The features f and g are one category's indicator and the constant 1, or two items' centred scores (Cai &
Monroe 2014). Items are independent given the point, so every moment is a sum over points of item moments.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixirt.arrays import Bools, Floats, Ints, slices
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
    share: Floats  # [profile]


class Margins:
    """The features are each cell's indicator, then each item's centred score, then the constant."""

    def __init__(self, points: Points, group: int) -> None:
        self.points, self.group, forms = points, group, points.forms
        inside = points.group == group
        own = inside[forms.profile]
        self._forms = forms.answered[own], forms.profile[own], forms.weight[own]
        self._patterns = np.flatnonzero(inside[points.profile])
        weight = points.profile_weight * inside
        prior = weight @ points.prior / weight.sum()
        self.used = np.flatnonzero(prior)
        self.prior, self.prob = prior[self.used], points.prob[:, self.used]
        self._priors = points.prior if prior.all() else points.prior[:, self.used]
        self._n_items = len(points.sizes)
        self._item = np.concatenate([points.item, np.arange(self._n_items + 1)])  # [feature]
        self.center = points.by_item(points.category * (self.prob @ self.prior))
        self._score = points.category - self.center[points.item]  # [cell]
        self._means = self._features(self.prob, 1)  # [feature, point]
        self._score_means, self._score_squares = self._moments(self.prob)
        self._within = np.maximum(self._score_squares - self._score_means**2, 0)
        self.within_sd = np.sqrt(np.abs(self._within @ self.prior))  # [item], given the latent variables
        self.answerers, self._expected_products, expected_counts = self._expect()
        self._products, observed_counts = self._observe()
        self._cell_residuals = observed_counts - expected_counts  # [cell]
        self._score_totals = points.by_item(self._score * observed_counts)
        # Where one item is asked only if another is above its lowest answer, their product adds nothing.
        lowest = self.prob[points.lowest]
        is_free = lowest * self.prior @ (1 - lowest).T > (1e-12 if points.is_filled else -1)
        self.paired = np.triu((self.answerers >= LEAST_PEOPLE) & is_free & is_free.T, 1)

    def select(self, pairs: Bools) -> tuple[Ints, Ints]:
        """The two features of each margin: every category, then the chosen pairs[item, item]."""
        points, n_cells = self.points, len(self.points.item)
        items = np.flatnonzero(np.diag(self.answerers) >= LEAST_PEOPLE)
        cells = np.flatnonzero(np.isin(points.item, items) & (points.category > 0))
        first, second = (n_cells + items[k] for k in np.nonzero((pairs & self.paired)[np.ix_(items, items)]))
        return np.append(cells, first), np.append(np.full(len(cells), len(self._item) - 1), second)

    @cached_property
    def rarest_corner(self) -> Floats:
        """[item, item]: the least likely of four combinations, with each item split as evenly as can be."""
        splits = (np.cumsum(prob, axis=0)[:-1] for prob in np.split(self.prob, self.points.lowest[1:]))
        low = np.array([below[np.abs(below @ self.prior - 0.5).argmin()] for below in splits])
        corners = [one * self.prior @ other.T for one in (low, 1 - low) for other in (low, 1 - low)]
        return np.asarray(np.min(corners, axis=0))

    @cached_property
    def covariances(self) -> tuple[Floats, Floats]:
        """The observed and the expected [item, item]. The first means nothing where nobody answered both."""
        means, prior = self._score_means, self.prior
        expected = _covariance(means @ prior, self._score_squares @ prior, means * prior @ means.T)
        return _covariance(*self._observed_moments()), expected

    def residuals(self, left: Ints, right: Ints) -> Floats:
        single = left < len(self._cell_residuals)
        pair = self._item[left[~single]], self._item[right[~single]]
        return np.append(
            self._cell_residuals[left[single]], self._products[pair] - self._expected_products[pair]
        )

    def pattern_residuals(self, left: Ints, right: Ints) -> Floats:
        """[pattern, margin], zero for other groups' patterns."""
        points, means = self.points, self._means[left] * self._means[right]
        single = np.count_nonzero(left < len(points.item))  # the first-order margins, which come first
        center = self.center[self._item[left[single:]]], self.center[self._item[right[single:]]]
        residuals = np.zeros((len(points.codes), len(left)))
        for rows in np.array_split(self._patterns, len(self._patterns) // _ROWS_AT_ONCE + 1):
            codes = np.pad(points.codes[rows], ((0, 0), (0, 1)))
            first, second = codes[:, self._item[left]], codes[:, self._item[right]]
            indicators = first[:, :single] == points.category[left[:single]]
            products = (first[:, single:] - center[0]) * (second[:, single:] - center[1])
            values = np.hstack([indicators, products])
            profiles, place = np.unique(points.profile[rows], return_inverse=True)
            values -= (self._priors[profiles] @ means.T)[place]
            residuals[rows] = values * ((first >= 0) & (second >= 0))
        return residuals

    def null_moments(self, left: Ints, right: Ints) -> tuple[Floats, Floats]:
        """The residuals' covariance at known parameters, and the expected's derivative[margin, parameter]."""
        points, count = self.points, len(left)
        first, second, means = self._item[left], self._item[right], self._means[left] * self._means[right]
        own = np.pad(points.own, ((0, 0), (0, 1)), constant_values=-1)  # padding goes to a spare last column
        covariance, derivative = np.zeros((count, count)), np.zeros((count, points.n_parameters + 1))
        shares, counts = np.array([stratum.share for stratum in self._strata]), []
        for stratum in self._strata:
            together, prior = _together(stratum, first, second), stratum.share @ self._priors
            root = self._priors[stratum.share > 0] * np.sqrt(stratum.share[stratum.share > 0, None])
            between = means * prior @ means.T - np.linalg.multi_dot([means, root.T, root, means.T])
            covariance += together * (between + self._given_points(left, right, prior))
            counts.append(np.diag(together))
        expected = np.transpose(counts) @ (shares @ self._priors)  # [margin, point]
        sides = (left, expected * self._means[right]), (right, expected * self._means[left])
        for parameter, prob in zip(own, points.prob_by_own, strict=True):
            change = self._features(prob[:, self.used], 0)
            for moved, partner in sides:
                column = parameter[self._item[moved]]
                derivative[np.arange(count), column] += np.vecdot(change[moved], partner)
        for k, (prob, shift) in enumerate(points.by_common()):
            change = self._features(prob[:, self.used], 0)
            derivative[:, k] = np.vecdot(np.transpose(counts), means @ (shares @ shift)[:, self.used].T)
            derivative[:, k] += sum(np.vecdot(change[moved], partner) for moved, partner in sides)
        return covariance, derivative[:, :-1]

    def _given_points(self, left: Ints, right: Ints, prior: Floats) -> Floats:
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
            terms = (value[..., None] - self._means[own, None]) * partner[:, None]
            weighted = (terms * (self.prob[cells] * prior)).reshape(len(sharing), -1)
            covariance[sharing[:, None], sharing] += weighted @ terms.reshape(len(sharing), -1).T
        pairs = np.flatnonzero(second < self._n_items)
        covariance[pairs, pairs] += (self._within[first[pairs]] * self._within[second[pairs]]) @ prior
        return covariance

    def _features(self, prob: Floats, constant: float) -> Floats:
        scores = self.points.by_item(self._score[:, None] * prob)
        return np.vstack([prob, scores, np.full(prob.shape[1], constant)])

    def _moments(self, prob: Floats) -> tuple[Floats, Floats]:
        """[item, point]: the mean of the centred score, and of its square."""
        first = self._score[:, None] * prob
        return self.points.by_item(first), self.points.by_item(self._score[:, None] * first)

    @cached_property
    def _strata(self) -> list[_Stratum]:
        answered, profile, weight = self._forms
        size = np.bincount(profile, weight, len(self._priors)).astype(float)
        of_profile = np.zeros(len(size), np.intp)
        if not answered.all():
            order = np.argsort(self._priors @ self._score_means.sum(axis=0), kind="stable")
            of_profile[order] = bands(size[order], 1, _STRATA)
        answered, strata = np.pad(answered, ((0, 0), (0, 1)), constant_values=True), []
        for stratum in np.unique(of_profile[profile]):
            own, share = of_profile[profile] == stratum, size * (of_profile == stratum)
            strata.append(_Stratum(answered[own], weight[own], share / share.sum()))
        return strata

    def _expect(self) -> tuple[Floats, Floats, Floats]:
        """The people[item, item] who answered both, their expected products, and expected counts[cell]."""
        answered, profile, weight = self._forms
        given, means = answered.astype(float), self._score_means
        both, products = np.empty((2, len(means), len(means)))
        counts = np.empty(len(self.prob))
        for item, flags in enumerate(given.T):
            by_profile = summed(profile, weight * flags) @ given
            by_point, cells = by_profile.T @ self._priors[: len(by_profile)], self.points.cells(item)
            both[item], products[item] = by_profile.sum(axis=0), by_point * means @ means[item]
            counts[cells] = self.prob[cells] @ by_point[item]
        return both, products, counts

    def _observe(self) -> tuple[Floats, Floats]:
        points = self.points
        products, counts = np.zeros((self._n_items, self._n_items)), np.zeros(len(self.prob))
        for rows in np.array_split(self._patterns, len(self._patterns) // _ROWS_AT_ONCE + 1):
            codes, weight = points.codes[rows], points.weight[rows, None]
            score, cells = (codes - self.center) * (codes >= 0), self.points.lowest + np.maximum(codes, 0)
            products += (weight * score).T @ score
            counts += np.bincount(cells.ravel(), (weight * (codes >= 0)).ravel(), len(counts))
        return products, counts

    @np.errstate(all="ignore")
    def _observed_moments(self) -> tuple[Floats, Floats, Floats]:
        """The scores' means, mean squares and mean products, as if everyone had answered every item.

        Those who answered a pair may be unlike the rest, as under a skip rule. So a score is split into its
        mean given the point and an error, and each term of a product is averaged, by their posteriors, over
        everyone whose answers bear on it.
        """
        points, count, answerers = self.points, self._n_items, np.diag(self.answerers)
        if self._forms[0].all():
            products = self._products / answerers
            return self._score_totals / answerers, np.diag(self._products) / answerers, products
        n, powers = points.weight[self._patterns].sum(), np.zeros((2, count))
        products, mixed, errors = np.zeros((3, count, count))
        for run in points.posteriors(count):
            weight = points.weight[run.rows] * (points.group[points.profile[run.rows]] == self.group)
            if not weight.any():
                continue
            answered, moments = (points.codes[run.rows] >= 0).astype(float), self._moments(run.prob)
            score = (points.codes[run.rows] - self.center) * answered
            mean, square = (run.sums(run.weight, table) for table in moments)
            for total, observed, expected in zip(powers, (score, score**2), (mean, square), strict=True):
                error = np.nan_to_num(weight @ (observed - answered * expected) / answerers)
                total += error + weight @ expected / n
            given_point = run.by_pattern(moments[0])
            by_pattern = run.products(given_point, given_point)
            products += np.tensordot(weight, by_pattern, 1)
            by_pattern *= answered[..., None]
            mixed += score.T * weight @ mean - np.tensordot(weight, by_pattern, 1)
            crossed = score.T * weight @ (mean * answered)
            errors += np.einsum("pk,pjk->jk", weight[:, None] * answered, by_pattern) - crossed - crossed.T
        mixed /= answerers[:, None]
        return *powers, (self._products + errors) / self.answerers + mixed + mixed.T + products / n


def margins_by_group(points: Points) -> list[Margins]:
    return [Margins(points, group) for group in np.unique(points.group).tolist()]


def _covariance(mean: Floats, square: Floats, product: Floats) -> Floats:
    np.fill_diagonal(product, square)
    return product - np.outer(mean, mean)


def _together(stratum: _Stratum, first: Ints, second: Ints) -> Floats:
    """[margin, margin]: the people who answered every item of both."""
    items, place = np.unique([first, second], return_inverse=True)
    answered, of_form = distinct_rows(stratum.answered[:, items])
    root, together = np.sqrt(np.bincount(of_form, stratum.weight)), np.zeros((len(first), len(first)))
    for rows in slices(len(root), 2048):
        part = np.ascontiguousarray(answered[rows].T)
        flags = (part[place[0]] & part[place[1]]) * root[rows]
        together += flags @ flags.T
    return together
