"""What the items do along one reported factor: curves, observed points, information and mean answers.

A curve is marginal: P(answer | θ_d = t) = ∫ P(answer | θ) dF(θ | θ_d = t), where the other latent variables
are taken to be normal given t, with the class's mean and covariance. An item depends on them only through
its linear predictor and the style, so the integral has at most two dimensions.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.item_probabilities import probabilities_of
from mixirt.report.result_view import ResultView
from mixirt.results.estimates import integration_points
from mixirt.results.information import Draw, Information

_POINT_SPACING = 0.5  # in SDs of the class's factor
_BINS_EACH_SIDE = 12  # of the mean
_BINS = 2 * _BINS_EACH_SIDE + 1
_FEWEST_PEOPLE = 8.0  # behind an observed point

_Line = tuple[str, int, int, Floats]  # a label, a look, a class, and the value of each category


@dataclass(frozen=True)
class Curve:
    label: str
    look: int
    height: Floats  # [theta]
    points: Floats  # [point, theta | height]


@dataclass(frozen=True)
class Panel:
    """One item's figure. Heights run from 0 to `top`."""

    item: str
    quantity: str
    title: str  # what the curves are
    axis: str
    top: int
    theta: Floats
    curves: list[Curve]


class ItemCurves:
    def __init__(self, view: ResultView) -> None:
        self.view, self.parameterisation = view, view.parameterisation
        self._classes = range(self.parameterisation.n_classes)
        # With several latent variables, each draw costs as much as many of a lone trait.
        self._draws = view.draws[:: 5 if len(self.parameterisation.latent.names) > 1 else 1]
        self._answers: dict[int, Floats] = {}

    def main_factor(self, item: int) -> int:
        """The one on which the item depends most."""
        draw, own = self._draws[0], list(self.parameterisation.items[item].factors)
        sizes = draw.params.slope[0, item, own] ** 2 * draw.moments[1][0].diagonal()[own]
        return own[int(sizes.argmax())]

    @np.errstate(all="ignore")
    def probabilities(self, item: int, factor: int, theta: Floats) -> Floats:
        """[class, category, theta]"""

        def marginal(draw: Draw, c: int) -> Floats:
            points, weight = draw.given(c, item, factor, theta)
            return probabilities_of(self.parameterisation, draw.params, item, c, points) @ weight

        mean: Floats = np.mean([[marginal(draw, c) for c in self._classes] for draw in self._draws], axis=0)
        return mean

    def information(self, factor: int, theta: Floats, counted: Floats) -> Floats:
        """[class, theta], from the factor's own items, each `counted` so many times."""
        return np.asarray(np.mean([Information(d, factor, theta).of(counted) for d in self._draws], axis=0))

    @cached_property
    def category_shares(self) -> list[Floats]:
        """By item, [class, category]: in the population. NaN for a group that never saw the item."""
        parameterisation, first, found = self.parameterisation, self._draws[0], []
        if parameterisation.n_factors:
            theta, width = integration_points(first.linking, first.params)
            density = np.array([draw.density(theta) for draw in self._draws]).mean(axis=0) * width
            density /= density.sum(axis=2, keepdims=True)
        for j, item in enumerate(parameterisation.items):
            if item.factors:
                d = self.main_factor(j)
                shares = np.einsum("ckt,ct->ck", self.probabilities(j, d, theta), density[:, d])
            else:
                rows = self.view.items[self.view.items["item"] == item.name].pivot(
                    index="class", columns="parameter", values="estimate"
                )
                names = [row.name for row in item.family.reported(item)]
                shares = rows.reindex(index=self.view.class_numbers, columns=names).to_numpy(copy=True)
            shares[list(item.unasked)] = np.nan
            found.append(shares)
        return found

    def mean_answers(self) -> Floats:
        """[item, class], counted from the scale's lowest code, whether or not anyone chose it."""
        pairs = zip(self.category_shares, self.parameterisation.items, strict=True)
        return np.array([shares @ item.scores for shares, item in pairs])

    def panels(self, item: int, factor: int | None = None) -> list[Panel]:
        """The classes' mean answers in one panel; or a panel for each, if the answers have no order."""
        spec = self.parameterisation.items[item]
        asked = [c for c in self._classes if c not in spec.unasked]
        if len(self._classes) == 1 or not spec.family.has_thresholds:
            return [self.panel(item, factor, c) for c in asked]
        lines = [(self.view.class_name(c + 1), c, c, np.array(spec.scores, float)) for c in asked]
        top = spec.scores[-1]
        title = "The mean answer, counted from 0" if top > 1 else "The chance of the higher answer"
        return [self._panel(item, factor, "mean answer" if top > 1 else "probability", title, top, lines)]

    def panel(self, item: int, factor: int | None = None, c: int = 0) -> Panel:
        """In one class, the chance of each answer, or of a higher one."""
        spec, names = self.parameterisation.items[item], self.view.answer_names(item)
        if c in spec.unasked:
            raise ModelError(f"Nobody in {self.view.class_name(c + 1)} answered {spec.name!r}.")
        codes, unit = self.parameterisation.schema.coding.categories[item], np.eye(len(names))
        # A look follows the score, so that it means the same answer in an item with an unused category.
        if spec.family.has_thresholds:
            is_binary = self.parameterisation.has_step.shape[1] == 1
            title = f"The chance of {'the higher answer' if is_binary else 'each answer or a higher one'}"
            beyond = " or higher" if codes[0] < codes[-1] else " or lower"
            lines = [
                (names[k] + beyond * (k < len(spec.steps)), step - 1, c, unit[k:].sum(axis=0))
                for k, step in enumerate(spec.steps, start=1)
            ]
        else:
            title = "The chance of each answer"
            lines = [(names[k], score, c, unit[k]) for k, score in enumerate(spec.scores)]
        whose = f" in {self.view.class_name(c + 1)}" * (len(self._classes) > 1)
        return self._panel(item, factor, f"probability{whose}", title + whose, 1, lines)

    def _panel(
        self, item: int, factor: int | None, quantity: str, title: str, top: int, lines: list[_Line]
    ) -> Panel:
        view, factor = self.view, self.main_factor(item) if factor is None else factor
        prob = self.probabilities(item, factor, view.theta)
        curves = [
            Curve(label, look, value @ prob[c], self._points(item, factor, c, value))
            for label, look, c, value in lines
        ]
        return Panel(view.item_names[item], quantity, title, view.axis_title(factor), top, view.theta, curves)

    def _points(self, item: int, factor: int, c: int, value: Floats) -> Floats:
        if not self.view.record.has_sample:
            return np.empty((0, 2))
        if factor not in self._answers:
            self._answers[factor] = np.mean([self._counts(draw, factor) for draw in self._draws], axis=0)
        first, span = self.parameterisation.first_cells[item], self.view.theta
        counts, sums = self._answers[factor][:, c, first : first + len(value)]
        total = counts.sum(axis=0)
        theta = sums.sum(axis=0) / (total + 1e-300)
        shown = (total >= _FEWEST_PEOPLE) & (span[0] <= theta) & (theta <= span[-1])
        return np.column_stack([theta[shown], value @ counts[:, shown] / total[shown]])

    def _counts(self, draw: Draw, factor: int) -> Floats:
        """[expected count | sum of θ, class, cell, bin], with a bin every half SD of the factor.

        Each person is spread over the factor and the classes by their posterior. That needs no common items,
        and at the true model the share of an answer at a value of θ estimates the curve there. With a lone
        trait a bin holds one node; otherwise the bins touch.
        """
        parameterisation, rule, every = self.parameterisation, self.view.quadrature, 1
        patterns, linking = self.view.record.sample.patterns, draw.linking
        if len(parameterisation.latent.names) == 1:
            every = math.ceil(_POINT_SPACING / rule.spacing)
            rule = rule.respaced(_POINT_SPACING / every)
        maps, (means, covariances) = linking.maps(parameterisation.unpack(draw.x))[:, factor], draw.moments
        item = np.repeat(np.arange(len(parameterisation.items)), parameterisation.sizes)  # [cell]
        category = np.arange(len(item)) - parameterisation.first_cells[item]
        found = np.zeros((2, len(means), len(item), _BINS))
        likelihood = integrator(parameterisation, patterns, draw.x, rule)
        for rows, weight, spec, theta, _ in likelihood.posterior_points(draw.x):
            chosen = (patterns.codes[rows][:, item] == category).T * patterns.weight[rows]  # [cell, pattern]
            for k in np.intersect1d(spec, np.flatnonzero(parameterisation.has_variable[:, factor])):
                owner, own = parameterisation.owners[k], np.flatnonzero((spec == k).any(axis=0))
                c = linking.numbers[parameterisation.classes.reported[owner]] - 1
                value = theta[:, own] @ maps[owner, :-1] + maps[owner, -1]
                z = (value - means[c, factor]) / np.sqrt(covariances[c, factor, factor])
                place, apart = np.divmod(np.rint(z * every / _POINT_SPACING).astype(int), every)
                inside = every * (spec[:, own] == k) * (apart == 0) * (np.abs(place) <= _BINS_EACH_SIDE)
                follows = parameterisation.answer_slots[k] < 0  # the answers that come from the items' curves
                bins = place.clip(-_BINS_EACH_SIDE, _BINS_EACH_SIDE) + _BINS_EACH_SIDE
                for power, total in enumerate(found[:, c]):
                    total[follows] += chosen[follows] @ _binned(weight[:, own], inside * value**power, bins)
        return found


def _binned(weight: Floats, value: Floats, bins: Ints) -> Floats:
    """[pattern, bin]: sums of weight · value over the points, whose bins may be common to all patterns."""
    if len(bins) == len(value) == 1:
        sums: Floats = weight @ (value.T * np.eye(_BINS)[bins[0]])
        return sums
    index = bins + _BINS * np.arange(len(weight))[:, None]
    flat = np.bincount(index.ravel(), (weight * value).ravel(), _BINS * len(weight))
    return flat.reshape(-1, _BINS).astype(float)
