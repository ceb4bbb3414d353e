"""Each person's trait and class, given a model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data import Responses
from mixirt.errors import DataError, ModelError, listing
from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.item_probabilities import ItemProbabilities
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.resolution import choose_quadrature
from mixirt.results.estimates import ZERO_CLASS, class_numbers
from mixirt.results.linking import Linking

METHODS = ("eap", "map", "wle")
_FINE = 0.025  # the spacing on which modes are located
_WLE_NODES: Floats = _FINE * np.arange(-600, 601)


@dataclass(frozen=True)
class Rows:
    """Any rows to score. One that lacks a covariate of the model has no pattern and gets no score."""

    data: Responses
    complete: Bools
    answered: Ints
    patterns: Patterns

    @classmethod
    def read(cls, schema: Schema, data: Responses) -> "Rows":
        codes, covariates = schema.coding.encode(data), schema.covariates(data)
        if not (complete := covariates.complete).any():
            raise DataError(f"No row has a value for every covariate ({listing(schema.covariate_columns)}).")
        patterns = Patterns.collapse(
            codes[complete], schema.sizes, np.ones(complete.sum()), covariates[complete]
        )
        return cls(data, complete, np.count_nonzero(codes >= 0, axis=1), patterns)

    def table(self, columns: dict[str, Floats]) -> pd.DataFrame:
        """From columns over the complete rows to a row for every input row, with its id."""
        table = pd.DataFrame(columns, index=np.flatnonzero(self.complete)).reindex(range(len(self.complete)))
        if not self.complete.all():
            table = table.astype({name: "Int64" for name in columns if name.startswith("class")})
        table["answered"] = self.answered
        if (ids := self.data.ids) is not None:
            table.insert(0, f"{ids.name}_id" if ids.name in table else str(ids.name), ids.array)
        return table.set_axis(self.data.frame.index)


@dataclass(frozen=True)
class Scorer:
    scale: Linking
    x: Floats
    rows: Rows
    spacing: float = np.inf  # that the fit needed

    @cached_property
    def quadrature(self) -> Quadrature:
        """Fine enough for someone who answers every item, so that a score does not depend on other rows."""
        parameterisation = self.scale.parameterisation
        quadrature = choose_quadrature(
            parameterisation, self.rows.patterns, self.x, len(parameterisation.items)
        )
        return quadrature.respaced(min(quadrature.spacing, self.spacing), margin=1.0).finer()

    def _theta(self, nodes: Floats) -> Floats:
        return self.scale.theta(self.scale.parameterisation.unpack(self.x), nodes)

    def _likelihood(self, quadrature: Quadrature) -> Likelihood:
        return Likelihood(self.scale.parameterisation, self.rows.patterns, quadrature)

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """Per pattern: the trait's mean and SD outside the special classes, and each class's probability."""
        theta, parts = self._theta(self.quadrature.first).ravel(), []
        for _, nodes, special in self._likelihood(self.quadrature).posteriors(self.x):
            total, first, second = (nodes.reshape(len(nodes), -1) @ np.vander(theta, 3, increasing=True)).T
            mean = first / total
            sd = np.sqrt(np.maximum(second / total - mean**2, 0))
            parts.append((mean, sd, np.hstack([nodes.sum(axis=2), special])))
        means, sds, probabilities = map(np.concatenate, zip(*parts, strict=True))
        return means, sds, probabilities

    def scores(self, method: str) -> pd.DataFrame:
        theta, se, probability = self.moments()
        likeliest = probability[:, : self.scale.parameterisation.n_classes].argmax(axis=1)
        if method != "eap":
            theta, se = self._modes(likeliest) if method == "map" else self._weighted_likelihood(likeliest)
        columns = {"theta": theta, "se": se, **class_columns(self.scale, probability)}
        return self.rows.table({name: values[self.rows.patterns.of_row] for name, values in columns.items()})

    def _modes(self, likeliest: Ints) -> tuple[Floats, Floats]:
        quadrature, parts = self.quadrature.respaced(_FINE), []
        for chunk, nodes, _ in self._likelihood(quadrature).posteriors(self.x):
            own = nodes[np.arange(len(nodes)), likeliest[chunk]].reshape(len(nodes), len(quadrature.axis), -1)
            parts.append(_peak(np.log(own.sum(axis=2) + 1e-320)))
        place, curvature = map(np.concatenate, zip(*parts, strict=True))
        return self._on_scale(quadrature.axis, likeliest, place, curvature / _FINE**2)

    @np.errstate(all="ignore")
    def _weighted_likelihood(self, likeliest: Ints) -> tuple[Floats, Floats]:
        """Warm's estimate solves (log L)' + J / 2I = 0, so it is the peak of log L + ∫ J / 2I."""
        parameterisation, codes = self.scale.parameterisation, self.rows.patterns.codes
        if parameterisation.model.second_factor:
            raise ModelError("Weighted likelihood scores need a model with one factor. Use 'eap' or 'map'.")
        curves = ItemProbabilities(parameterisation, _WLE_NODES, np.zeros(len(_WLE_NODES)))
        table = curves.at(self.x)[:, : curves.n_ordinary]
        lowest, place, information = parameterisation.first_cells, np.empty(len(codes)), np.empty(len(codes))
        for c, prob in enumerate(np.split(table + 1e-300, parameterisation.n_classes, axis=1)):
            log_prob = np.log(prob)
            rise = np.gradient(log_prob, _FINE, axis=1)
            bend = np.gradient(rise, _FINE, axis=1) + rise**2
            item_i, item_j = (np.add.reduceat(prob * rise * factor, lowest) for factor in (rise, bend))
            members = np.flatnonzero(likeliest == c)
            for rows in np.array_split(members, len(members) // 2000 + 1):
                answered = codes[rows] >= 0
                chosen = np.zeros((len(rows), len(prob)))
                chosen[np.nonzero(answered)[0], (lowest + codes[rows])[answered]] = 1
                test_i = answered @ item_i
                pull = np.nan_to_num(answered @ item_j / (2 * test_i))
                place[rows], _ = _peak(chosen @ log_prob + _FINE * (np.cumsum(pull, axis=1) - pull / 2))
                left = np.minimum(place[rows].astype(int), len(_WLE_NODES) - 2)
                low, high = (test_i[np.arange(len(rows)), at] for at in (left, left + 1))
                information[rows] = low + (place[rows] - left) * (high - low)
        blank = np.where((codes >= 0).any(axis=1), 0, np.nan)  # no answers, no likelihood to weigh
        return self._on_scale(_WLE_NODES, likeliest, place + blank, information + blank)

    def _on_scale(
        self, nodes: Floats, classes: Ints, place: Floats, information: Floats
    ) -> tuple[Floats, Floats]:
        first, second = self._theta(nodes[:2])[classes].T
        return first + place * (second - first), np.abs(second - first) / _FINE / np.sqrt(information)


def class_columns(scale: Linking, probability: Floats) -> dict[str, Floats]:
    """`class`, `p_zero`, `p_ceiling` and `p_class_k`, from probability[row, class in the layout's order]."""
    numbers, count = class_numbers(scale), scale.parameterisation.n_classes
    by_number = dict(zip(numbers.tolist(), probability.T, strict=True))
    nobody = np.zeros(len(probability))
    return {
        "class": numbers[probability.argmax(axis=1)],
        "p_zero": by_number.get(ZERO_CLASS, nobody),
        "p_ceiling": by_number.get(count + 1, nobody),
        **{f"p_class_{number}": by_number[number] for number in range(1, count + 1)},
    }


def _peak(heights: Floats) -> tuple[Floats, Floats]:
    """Each row's highest place and its curvature there, in nodes, by a parabola through the top three."""
    top = np.clip(heights.argmax(axis=1), 1, heights.shape[1] - 2)
    left, middle, right = (heights[np.arange(len(heights)), top + step] for step in (-1, 0, 1))
    curvature = np.maximum(2 * middle - left - right, 1e-12)
    return top + np.clip((right - left) / (2 * curvature), -1, 1), curvature
