"""What the items do along the reported trait: curves, observed points, information and mean answers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixirt.arrays import Floats
from mixirt.likelihood.marginal import Integrator
from mixirt.model.densities import LATTICE
from mixirt.report.result_view import ResultView

_POINT_SPACING = 0.5  # in SDs of the class's trait
_FEWEST_PEOPLE = 8.0  # behind an observed point
_NUDGE = 1e-4


@dataclass(frozen=True)
class Curve:
    label: str
    height: Floats  # [theta]
    points: Floats  # [point, theta | height]


@dataclass(frozen=True)
class Panel:
    """One item's figure. Heights run from 0 to `top`."""

    item: str
    quantity: str
    top: int
    theta: Floats
    curves: list[Curve]


class ItemCurves:
    def __init__(self, view: ResultView) -> None:
        self.view, self.parameterisation = view, view.parameterisation
        drawn = [draw.params for draw in view.draws]
        self._slope, self._cut, self._extra, self._loading = (
            np.array([getattr(params, name) for params in drawn])
            for name in ("slope", "cut", "extra", "loading")
        )  # [draw, ...]

    @np.errstate(all="ignore")
    def probabilities(self, item: int, theta: Floats) -> Floats:
        """[category, draw, class, point], averaged over any second factor. `theta` ends in the point axis."""
        plan, quadrature = self.parameterisation.items[item], self.view.quadrature
        second, weight = (
            quadrature.second[quadrature.place == 0],
            quadrature.second_weight[quadrature.place == 0],
        )
        across = self._loading[:, item, None, None, None] * second
        rise = (self._slope[:, :, item, None] * theta)[..., None] + across
        cut = np.moveaxis(self._cut[:, :, item, : len(plan.locations)], 2, 0)[..., None, None]
        extra = np.moveaxis(self._extra[:, :, item, : len(plan.family.extras)], 2, 0)[..., None, None]
        prob: Floats = plan.family.probabilities(np.clip(rise - cut, -300, 300), extra) @ weight
        return prob

    def information(self, theta: Floats) -> Floats:
        """[item, class, theta]: Fisher information, the sum over categories of P'² / P."""
        rows = []
        for item in range(len(self.parameterisation.items)):
            below, above = (self.probabilities(item, theta + nudge) for nudge in (-_NUDGE, _NUDGE))
            rise, height = (above - below) / (2 * _NUDGE), (above + below) / 2
            rows.append((rise**2 / (height + 1e-12)).sum(axis=0).mean(axis=0))
        return np.array(rows)

    def mean_answers(self) -> Floats:
        """[item, class]: the mean category over the class's trait, at the average covariates."""
        draws, nodes = self.view.draws, LATTICE[::4]
        theta = np.array([draw.centre[:, None] + draw.params.sd[:, None] * nodes for draw in draws])
        mass = np.array(
            [[self.parameterisation.density.masses(s, nodes)[0] for s in draw.params.shape] for draw in draws]
        )
        by_item = (self.probabilities(item, theta) for item in range(len(self.parameterisation.items)))
        return np.array(
            [np.einsum("k,kdcn,dcn->c", np.arange(len(p)), p, mass) / len(draws) for p in by_item]
        )

    def panel(self, item: int) -> Panel:
        """With one class, the chance of each answer or a higher one. With several, each one's mean answer."""
        view, coding = self.view, self.parameterisation.schema.coding
        prob = self.probabilities(item, view.theta).mean(axis=1)  # [category, class, theta]
        score: Floats = np.arange(len(prob), dtype=float)
        codes = coding.categories[item]
        by_class = self.parameterisation.n_classes > 1
        if by_class:
            lines = [(view.class_name(number), number - 1, score) for number in view.class_numbers]
        else:
            beyond = " or higher" if codes[0] < codes[-1] else " or lower"
            lines = [
                (f"Answer {codes[k]}{beyond * (k < len(codes) - 1)}", 0, np.where(score >= k, 1.0, 0.0))
                for k in range(1, len(prob))
            ]
        curves = [Curve(label, value @ prob[:, c], self._points(item, c, value)) for label, c, value in lines]
        top = len(prob) - 1 if by_class else 1
        return Panel(coding.items[item], "Mean answer" if top > 1 else "Probability", top, view.theta, curves)

    def _points(self, item: int, c: int, value: Floats) -> Floats:
        if not self.view.record.has_sample:
            return np.empty((0, 2))
        places, answers = self._answers
        counts, theta, span = answers[item][:, c], places[c], self.view.theta
        people = counts.sum(axis=0)
        shown = (people >= _FEWEST_PEOPLE) & (span[0] <= theta) & (theta <= span[-1])
        return np.column_stack([theta[shown], value @ counts[:, shown] / people[shown]])

    @cached_property
    def _answers(self) -> tuple[Floats, list[Floats]]:
        """theta[class, point], and per item the answers[category, class, point] given there.

        Each person is spread over the trait and the classes by their posterior. That needs no common items,
        and at the true model the share of an answer at a point estimates the curve there without bias.
        """
        view, parameterisation = self.view, self.parameterisation
        every = math.ceil(_POINT_SPACING / view.quadrature.spacing)
        quadrature = view.quadrature.respaced(_POINT_SPACING / every)
        likelihood = Integrator(parameterisation, view.record.sample.patterns, quadrature)
        kept = np.arange(quadrature.low, quadrature.high + 1) % every == 0
        places, answers = [], []
        for draw in view.draws:
            counts = likelihood.e_step(draw.x).counts[:, : likelihood.curves.n_ordinary]
            counts = counts.reshape(len(counts), parameterisation.n_classes, len(quadrature.axis), -1).sum(
                axis=3
            )
            answers.append(every * counts[:, list(draw.linking.order)][..., kept])
            places.append(draw.centre[:, None] + draw.params.sd[:, None] * quadrature.axis[kept])
        return np.mean(places, axis=0), np.split(np.mean(answers, axis=0), parameterisation.first_cells[1:])
