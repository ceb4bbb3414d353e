"""Plausible values: draws of each person's class and trait, given their answers and their background.

    P(m | answers_i, x_i) ∝ π(m | x_i) · P(answers_i | m)

over the support points m, where π(m | x) comes from a latent regression (Mislevy 1991). Without it, a
relation between the values and x shrinks by about the test's reliability. Each set of values has its own
draw of the regression's coefficients, so that Rubin's rules count their uncertainty.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.data import Responses
from mixirt.data.table import Selection
from mixirt.errors import DataError, ModelError, listing
from mixirt.inference.conditioning import Background
from mixirt.inference.latent_regression import Estimation, LatentRegression, People
from mixirt.inference.support import SupportPoints
from mixirt.results.scores import Rows, Scorer
from mixirt.streams import random_stream

Columns = Selection | Literal[False] | None

_SPACING = 0.05  # of the nodes from which values are drawn, in SDs
_FEWEST_ROWS = 50  # for a latent regression
_MOST_ROWS = 50_000  # that it is estimated from
_MOST_COEFFICIENTS = 400
_AT_ONCE = 512  # rows


@dataclass
class PlausibleValues:
    rows: Rows
    condition_on: Columns
    fitted: Responses | None  # the model's own data, which know the roles of a bare table's columns
    notices: list[str] = field(default_factory=list)

    def table(self, scorers: Sequence[Scorer], count: int, seed: int) -> pd.DataFrame:
        """`count` sets of values from each scorer, which stands for one value of the model's parameters."""
        patterns, parameterisation = self.rows.patterns, scorers[0].scale.parameterisation
        answers = patterns.codes[patterns.of_row]
        rng = random_stream(
            seed,
            "plausible values",
            parameterisation.schema.coding.items,
            parameterisation.model.name,
            answers,
        )
        sets = []
        regressors = self._regressors(_points(scorers[0])) if self._background.terms else None
        for scorer in scorers:
            points, uniform = _points(scorer, _SPACING), rng.random((len(answers), count))
            point = np.empty(uniform.shape, np.intp)
            if regressors is None:
                for rows, _, posterior, pattern in self._chunks(points):
                    point[rows] = _quantiles(posterior, pattern, uniform[rows])
            else:
                regression = LatentRegression.of(points.members, points.theta, points.population)
                draws = self._estimation(regression, _points(scorer), regressors, rng).draws(count, rng)
                for rows, people in self._people(points):
                    for k, coefficients in enumerate(draws):
                        below = regression.posterior(people, regressors[rows], coefficients).cumsum(axis=1)
                        point[rows, k] = (below < uniform[rows, k, None] * below[:, -1:]).sum(axis=1)
            jitter = (rng.random(point.shape) - 0.5) * points.width[point]
            sets.append((points.theta[point] + jitter, points.number[point]))
        drawn = zip(("theta", "class"), map(np.hstack, zip(*sets, strict=True)), strict=True)
        table = self.rows.table(
            {f"{name}_{k}": values for name, draws in drawn for k, values in enumerate(draws.T, start=1)}
        )
        table.attrs["conditioned_on"] = list(self._background.terms)
        return table

    @cached_property
    def _background(self) -> Background:
        data, wanted, complete = self.rows.data, self.condition_on, self.rows.complete
        if wanted is False or (isinstance(wanted, str) and wanted.casefold() == "none"):
            return Background({}, {})
        if not (wanted is None or isinstance(wanted, Iterable)) or isinstance(
            wanted, pd.DataFrame | pd.Series
        ):
            raise ModelError("condition_on takes the names of columns, or 'none'.")
        taken = data.reserved | (self.fitted.reserved if self.fitted else set())
        if wanted is None:
            patterns = self.rows.patterns
            found = Background.of_table(data, complete, patterns.codes[patterns.of_row], taken)
        else:
            names = data.table.select(wanted, "condition_on", skip=taken)
            if items := [repr(name) for name in names if name in data.items]:
                raise DataError(f"condition_on names {listing(items)}, among the items. Leave it out.")
            found = Background.of_columns(data, complete, names)
        if found.terms and np.count_nonzero(self._weight) < _FEWEST_ROWS:
            too_few = f"Conditioning on {listing(found.terms, 12)} needs {_FEWEST_ROWS} people with answers."
            if wanted is not None:
                raise DataError(f"{too_few} Give more rows, or condition_on='none'.")
            self.notices.append(f"{too_few} These plausible values rest on the model alone.")
            return Background({}, {})
        self._describe(found)
        return found

    def _describe(self, found: Background) -> None:
        if found.terms or found.left_out:
            reasons = [
                f"{listing([name for name, own in found.left_out.items() if own == reason])} ({reason})"
                for reason in dict.fromkeys(found.left_out.values())
            ]
            columns = listing(found.terms, 30) if found.terms else "no column"
            left_out = f" Left out: {'; '.join(reasons)}." * bool(reasons)
            self.notices.append(f"The plausible values are conditioned on {columns}.{left_out}")

    @cached_property
    def _weight(self) -> Floats:
        """[row]: counts times sampling weights, scaled to sum to Kish's effective sample size."""
        data = self.rows.data
        sampling: Floats = np.ones(len(self.rows.complete))
        if data.design:
            sampling = data.design.weights * data.design.inside
        elif self.fitted and (name := self.fitted.roles.get("weight")) in data.table.names:
            sampling = np.nan_to_num(data.table.numbers(str(name))).clip(0)
        weight = (data.counts * sampling * (self.rows.answered > 0))[self.rows.complete]
        scaled: Floats = weight * weight.sum() / (weight @ sampling[self.rows.complete] or 1)
        return scaled

    def _regressors(self, points: SupportPoints) -> Floats:
        """[row, regressor], the intercept first."""
        classes = points.number[:, None] == np.unique(points.number)
        traits = classes * np.nan_to_num(points.theta)[:, None]
        features = np.hstack([classes[:, 1:], traits[:, traits.any(axis=0)]])
        scores = np.vstack([(posterior - prior) @ features for _, prior, posterior in points.masses()])
        most = max(_MOST_COEFFICIENTS // max(features.shape[1], 2), 20)
        regressors = self._background.regressors(self._weight, scores[self.rows.patterns.of_row], most)
        return np.insert(regressors, 0, 1, axis=1)

    def _estimation(
        self,
        regression: LatentRegression,
        points: SupportPoints,
        regressors: Floats,
        rng: np.random.Generator,
    ) -> Estimation:
        used = (self._weight > 0) & (
            rng.random(len(regressors)) * np.count_nonzero(self._weight) < _MOST_ROWS
        )
        parts = [
            (rows[used[rows]], prior[pattern[used[rows]]], posterior[pattern[used[rows]]])
            for rows, prior, posterior, pattern in self._chunks(points)
        ]
        rows, prior, posterior = map(np.concatenate, zip(*parts, strict=True))
        people = People.of(points.members, points.theta, prior, posterior)
        return Estimation(regression, people, regressors[rows], self._weight[rows])

    def _chunks(self, points: SupportPoints) -> Iterator[tuple[Ints, Floats, Floats, Ints]]:
        """Some rows, the prior and the posterior [pattern, point], and each of those rows' pattern."""
        of_row = self.rows.patterns.of_row
        for chunk, prior, posterior in points.masses():
            rows = np.flatnonzero((chunk.start <= of_row) & (of_row < chunk.stop))
            yield rows, prior, posterior, of_row[rows] - chunk.start

    def _people(self, points: SupportPoints) -> Iterator[tuple[Ints, People]]:
        for rows, prior, posterior, pattern in self._chunks(points):
            for some in (slice(start, start + _AT_ONCE) for start in range(0, len(rows), _AT_ONCE)):
                own = pattern[some]
                yield rows[some], People.of(points.members, points.theta, prior[own], posterior[own])


def _points(scorer: Scorer, spacing: float = np.inf) -> SupportPoints:
    quadrature = scorer.quadrature.respaced(min(spacing, scorer.quadrature.spacing))
    return SupportPoints(scorer.scale, scorer.x, scorer.rows.patterns, quadrature)


def _quantiles(masses: Floats, case: Ints, uniform: Floats) -> Ints:
    """[row, draw]: the point at which the cumulative masses[case of the row] pass uniform[row, draw]."""
    below = np.cumsum(masses, axis=1)
    stacked = (below / below[:, -1:] + np.arange(len(below))[:, None]).ravel()  # one search for all cases
    point: Ints = np.searchsorted(stacked, case[:, None] + uniform, "right") - case[:, None] * below.shape[1]
    return point.clip(max=below.shape[1] - 1)
