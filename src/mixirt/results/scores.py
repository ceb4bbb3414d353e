"""Each person's latent variables and class, given a model.

'eap' is the posterior mean and SD (Bock & Mislevy, 1982), 'map' the posterior mode with its curvature, and
'wle' Warm's (1989) weighted likelihood estimate with the test information.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data import Responses
from mixirt.errors import DataError, ModelError, listing
from mixirt.likelihood.integration import Quadrature, choose_quadrature, integrator
from mixirt.likelihood.item_probabilities import probabilities_of
from mixirt.likelihood.marginal import Integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.model.latent_structure import TRAIT
from mixirt.results.linking import Linking, special_names

METHODS = ("eap", "map", "wle")
_FINE = 0.025  # the spacing on which modes are located
_DRAWS = 1024  # a pattern, in importance sampling
_WLE_NODES: Floats = _FINE * np.arange(-600, 601)


@dataclass(frozen=True)
class Rows:
    """Any rows to score. One that lacks a covariate of the model has no pattern and gets no score."""

    data: Responses
    complete: Bools
    answered: Ints
    patterns: Patterns

    @classmethod
    def read(
        cls, parameterisation: Parameterisation, data: Responses, asked: list[str] | None = None
    ) -> "Rows":
        schema = parameterisation.schema
        unordered = [item.name for item in parameterisation.items if not item.family.has_thresholds]
        codes = schema.coding.encode(data, asked=asked, unordered=unordered)
        covariates = schema.covariates(data)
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
    linking: Linking
    x: Floats
    rows: Rows
    spacing: float = np.inf  # that the fit needed
    draws: int = _DRAWS

    @cached_property
    def quadrature(self) -> Quadrature:
        """Fine enough for someone who answers every item, so that a score does not depend on other rows."""
        parameterisation = self.linking.parameterisation
        rule = choose_quadrature(parameterisation, self.rows.patterns, self.x, len(parameterisation.items))
        if rule.draws:
            return replace(rule.finer(), draws=self.draws)
        if len(rule.axes) == 1:
            rule = rule.respaced(min(rule.spacing, self.spacing), margin=1.0)
        return rule.finer()

    def likelihood(self, quadrature: Quadrature | None = None) -> Integrator:
        return integrator(
            self.linking.parameterisation, self.rows.patterns, self.x, quadrature or self.quadrature
        )

    def moments(self) -> tuple[Floats, Floats]:
        """probability[pattern, spec], and sums[power 0 to 2, pattern, output] of `Linking.outputs`."""
        maps, has = self.linking.outputs(self.linking.parameterisation.unpack(self.x))
        return self.likelihood().posterior_moments(self.x, maps, has)

    def scores(self, method: str) -> pd.DataFrame:
        parameterisation, (by_spec, sums) = self.linking.parameterisation, self.moments()
        columns = score_columns(parameterisation, sums, class_probabilities(self.linking, by_spec))
        if method != "eap":
            most = 1 if method == "wle" else 2
            if parameterisation.n_factors != 1 or len(parameterisation.latent.names) > most:
                beside = " and at most one further latent variable" * (most > 1)
                raise ModelError(f"method={method!r} needs a model with one factor{beside}. Use 'eap'.")
            likeliest = (by_spec @ parameterisation.to_owner).argmax(axis=1)
            found = (
                self._modes(likeliest) if method == "map" else self._weighted_likelihood(likeliest, by_spec)
            )
            columns["theta"], columns["se"] = found
            columns = {k: v for k, v in columns.items() if not k.startswith(("theta_", "se_"))}
        return self.rows.table({name: values[self.rows.patterns.of_row] for name, values in columns.items()})

    def _modes(self, likeliest: Ints) -> tuple[Floats, Floats]:
        rule, owners, parts = self.quadrature.respaced(_FINE), self.linking.parameterisation.owners, []
        for rows, weight, spec, _, _ in self.likelihood(rule).posterior_points(self.x):
            owner = owners[spec[0]]
            own = (weight * (owner == likeliest[rows, None]))[:, owner >= 0]
            shape = len(own), np.count_nonzero(owners >= 0), len(rule.axes[0]), -1
            by_node = own.reshape(shape).sum(axis=(1, 3))  # [pattern, node of the factor]
            parts.append(_peak(np.log(by_node + 1e-320)))
        place, curvature = map(np.concatenate, zip(*parts, strict=True))
        return self._on_scale(rule.axes[0].nodes[0], likeliest, place, curvature / _FINE**2)

    @np.errstate(all="ignore")
    def _weighted_likelihood(self, likeliest: Ints, by_spec: Floats) -> tuple[Floats, Floats]:
        """Warm's estimate solves (log L)' + J / 2I = 0, so it is the peak of log L + ∫ J / 2I."""
        parameterisation, codes = self.linking.parameterisation, self.rows.patterns.codes
        params, lowest = parameterisation.unpack(self.x), parameterisation.first_cells
        # An answer that is more likely than not a guess, as in a speeded class, says nothing of the trait.
        within = by_spec * (parameterisation.owners == likeliest[:, None])  # [pattern, spec]
        guessed = within @ (parameterisation.answer_slots[:, lowest] >= 0)
        codes = np.where(guessed > within.sum(axis=1, keepdims=True) / 2, -1, codes)
        place, information = np.empty((2, len(codes)))
        for c in np.unique(likeliest).tolist():
            theta = params.mean[c] + params.sd[c] * _WLE_NODES[:, None]
            by_item = [probabilities_of(parameterisation, params, j, c, theta) for j in range(len(lowest))]
            prob = np.vstack(by_item) + 1e-300  # [cell, node]
            log_prob = np.log(prob)
            first = np.gradient(log_prob, _FINE, axis=1)  # P' / P
            second = np.gradient(first, _FINE, axis=1) + first**2  # P'' / P
            item_i, item_j = (np.add.reduceat(prob * first * ratio, lowest) for ratio in (first, second))
            members = np.flatnonzero(likeliest == c)
            for rows in np.array_split(members, len(members) // 2000 + 1):
                answered = codes[rows] >= 0
                chosen = np.zeros((len(rows), len(prob)))
                chosen[np.nonzero(answered)[0], (lowest + codes[rows])[answered]] = 1
                test_i = answered @ item_i
                correction = np.nan_to_num(answered @ item_j / (2 * test_i))
                log_weight = _FINE * (np.cumsum(correction, axis=1) - correction / 2)
                place[rows], _ = _peak(chosen @ log_prob + log_weight)
                left = np.minimum(place[rows].astype(int), len(_WLE_NODES) - 2)
                low, high = (test_i[np.arange(len(rows)), at] for at in (left, left + 1))
                information[rows] = low + (place[rows] - left) * (high - low)
        blank = np.where((codes >= 0).any(axis=1), 0, np.nan)  # no answers, no likelihood to weigh
        return self._on_scale(_WLE_NODES[0], likeliest, place + blank, information + blank)

    def _on_scale(
        self, first: float, classes: Ints, place: Floats, information: Floats
    ) -> tuple[Floats, Floats]:
        """From a place among fine nodes of z that begin at `first`."""
        params = self.linking.parameterisation.unpack(self.x)
        unit, origin = self.linking.maps(params)[classes, 0][:, [0, -1]].T
        mean, sd = params.mean[classes, 0], params.sd[classes, 0]
        return origin + unit * (mean + sd * (first + _FINE * place)), np.abs(unit * sd) / np.sqrt(information)


def output_suffixes(parameterisation: Parameterisation) -> dict[int, str]:
    """By position among `Linking.outputs`, what follows 'theta' and 'se' in the names of the columns."""
    return {0: ""} | {
        k: f"_{name}"
        for k, name in enumerate(parameterisation.latent.names, 1)
        if (name != TRAIT or parameterisation.n_factors > 1) and name not in parameterisation.latent.nuisance
    }


def class_names(parameterisation: Parameterisation) -> dict[int, str]:
    """By class number, what follows 'p_' in the name of its column."""
    return special_names(parameterisation) | {
        k: f"class_{k}" for k in range(1, parameterisation.n_classes + 1)
    }


def class_probabilities(linking: Linking, by_spec: Floats) -> dict[str, Floats]:
    """The columns that begin with 'p_', from probability[row, spec]. Two are there for every model."""
    parameterisation = linking.parameterisation
    reported = by_spec @ parameterisation.to_reported
    reported /= reported.sum(axis=1, keepdims=True)  # or rounding leaves a certain class at 1 ± 2e-16
    by_number = dict(zip(linking.numbers.tolist(), reported.T, strict=True))
    columns: dict[str, Floats] = dict.fromkeys(("p_zero", "p_ceiling"), np.zeros(len(by_spec)))
    columns |= {f"p_{name}": by_number[number] for number, name in class_names(parameterisation).items()}
    for special in parameterisation.specials if parameterisation.model.has_named_factors else ():
        is_own = np.array([spec.answers == f"{special.name}_answers" for spec in parameterisation.specs])
        for d, factor in enumerate(parameterisation.latent.factors if special.scored_by_factor else ()):
            columns[f"p_{special.name}_{factor}"] = by_spec @ (is_own & ~parameterisation.has_variable[:, d])
    return columns


@np.errstate(invalid="ignore", divide="ignore")
def score_columns(
    parameterisation: Parameterisation, sums: Floats, probabilities: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Each value is given that the person has one: that they are in no class that lacks it."""
    mean, square = sums[1:] / sums[0]
    columns: dict[str, Floats] = {}
    for k, suffix in output_suffixes(parameterisation).items():
        columns[f"theta{suffix}"] = mean[:, k]
        columns[f"se{suffix}"] = np.sqrt(np.maximum(square[:, k] - mean[:, k] ** 2, 0))
    names = class_names(parameterisation)
    numbers = sorted(names, key=lambda number: not 0 < number <= parameterisation.n_classes)
    likeliest = np.argmax([probabilities[f"p_{names[number]}"] for number in numbers], axis=0)
    return columns | {"class": np.array(numbers)[likeliest], **probabilities}


def _peak(heights: Floats) -> tuple[Floats, Floats]:
    """Each row's highest place and its curvature there, in nodes, by a parabola through the top three."""
    top = np.clip(heights.argmax(axis=1), 1, heights.shape[1] - 2)
    left, middle, right = (heights[np.arange(len(heights)), top + step] for step in (-1, 0, 1))
    curvature = np.maximum(2 * middle - left - right, 1e-12)
    return top + np.clip((right - left) / (2 * curvature), -1, 1), curvature
