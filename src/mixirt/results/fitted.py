"""A solution together with what follows from it, each part computed on first use."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.estimation.covariance import Covariance, covariance_at
from mixirt.estimation.solution import Solution
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.marginal import Integrator
from mixirt.model import Parameters
from mixirt.results.delta_method import DeltaMethod
from mixirt.results.diagnostics import Diagnostics
from mixirt.results.estimates import LABELS, density_at, density_table, usual_range
from mixirt.results.linking import Linking
from mixirt.results.population_error import Summaries
from mixirt.results.problems import Problem, spoiled
from mixirt.results.record import Classification, Record

VALUES = ["estimate", "se", "lower", "upper"]


class Fitted(Record):
    noun, remedy = "model", "Fit again with mx.fit(saved.model, data, start=saved, starts=1)."

    def __init__(
        self, solution: Solution, sample: EstimationData | None, seed: int, workers: int | None = 1
    ) -> None:
        super().__init__(solution.parameterisation, sample)
        self.solution, self.seed, self._workers = solution, seed, workers

    @property
    def loglik(self) -> float:
        return self.solution.loglik

    @cached_property
    def has_design(self) -> bool:
        return self.sample.data.design is not None

    @property
    def effective_params(self) -> float:
        return self.covariance.effective_params if self.has_design else self.n_params

    @property
    def criteria(self) -> dict[str, float]:
        """With the plain parameter count, whatever the design."""
        penalties = {"aic": 2, "bic": math.log(self.n), "sabic": math.log((self.n + 2) / 24)}
        return {name: -2 * self.loglik + penalty * self.n_params for name, penalty in penalties.items()}

    @property
    def design_aic(self) -> float:
        """Lumley & Scott (2015)."""
        return -2 * self.loglik + 2 * self.effective_params

    @cached_property
    def likelihood(self) -> Integrator:
        solution = self.solution
        return integrator(
            self.parameterisation, self.sample.patterns, solution.x, solution.quadrature, self._workers
        )

    @cached_property
    def linking(self) -> Linking:
        return Linking.of(self.parameterisation, self.sample.patterns, self.solution.x)

    @cached_property
    def reported(self) -> Parameters:
        return self.linking.report(self.solution.params)

    @cached_property
    def shares(self) -> dict[int, float]:
        if self.has_sample:
            return self.estimate_table.shares(self.linking, self.solution.x)
        rows = self.estimates_alone.query("table == 'classes'")
        return dict(zip(rows["class"].tolist(), rows["estimate"].tolist(), strict=True))

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return Diagnostics(self.solution, self.likelihood, self.linking)

    @cached_property
    def evident_problems(self) -> list[Problem]:
        """Those that show without the information matrix."""
        return self._diagnostics.at_the_maximum()

    @cached_property
    def problems(self) -> list[Problem]:
        evident = self.evident_problems
        later = self._diagnostics.in_the_information(self.covariance, evident)
        return [*evident, *later, *self._diagnostics.in_the_design(self.sample)]

    @cached_property
    def covariance(self) -> Covariance:
        return covariance_at(self.likelihood, self.solution.x, self.sample, self.solution.quadrature_error)

    @cached_property
    def delta(self) -> DeltaMethod:
        summaries = Summaries(self.linking, self.solution.x, self.estimate_table.influence(self.solution.x))
        of_summaries = summaries.covariance(self.likelihood, self.sample, self.covariance)
        return DeltaMethod(summaries, self.covariance, of_summaries)

    @cached_property
    def labels(self) -> pd.DataFrame:
        return self.estimate_table.labels(self.linking, self.solution.x)

    @cached_property
    def averages(self) -> Floats:
        """[row, value]: the estimates that are averages over the sample. A loaded fit comes with them."""
        return self.estimates.loc[self.labels["is_average"], VALUES].to_numpy()

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Every reported number. One that a problem spoils has no standard error and no interval."""
        labels = self.labels
        tables, items, links = (np.array(labels[name].tolist()) for name in ("table", "item", "link"))
        found = self.delta.of(
            self.estimate_table.values,
            labels["unit"].to_numpy(),
            np.where(tables == "items", items, "").tolist(),
        )
        # A probability that has run to 0 no longer moves, but it was not fixed.
        vanished = (links == "logit") & (found.estimate > 0) & (found.estimate < 1e-6)
        se = np.where(spoiled(labels, self.problems) & ((found.se != 0) | vanished), np.nan, found.se)
        # Where a group separates, its shares are at 0 or 1, although no problem names them.
        nearest = np.minimum(found.estimate, 1 - found.estimate)
        se[(tables == "groups") & (links == "logit") & (nearest > 0) & (nearest < 1e-6)] = np.nan
        at_boundary = [
            p for p in self.problems if p.kind in ("share on its boundary", "correlation on its boundary")
        ]
        se[spoiled(labels, at_boundary)] = np.nan
        lower, upper = self.delta.interval(found.estimate, se, links)
        # Where a factor's SD is fixed, its residual SD, two rows below, cannot exceed it.
        for row in np.flatnonzero((labels["parameter"] == "residual_sd") & (links == "log")):
            if se[row - 2] == 0:
                upper[row] = np.minimum(upper[row], found.estimate[row - 2])
        return self._table(found.estimate, se, lower, upper)

    @property
    def estimates_alone(self) -> pd.DataFrame:
        """Without errors and intervals, which spares the information matrix."""
        values = self.estimate_table.values(self.linking, self.solution.x, self.reported)
        return self._table(values, *np.full((3, len(values)), np.nan))

    @cached_property
    def classification(self) -> Classification:
        probability = self.likelihood.class_posteriors(self.solution.x)
        return Classification.of(self.linking.numbers, probability, self.sample.patterns.weight)

    def density(self, theta: Floats | None = None) -> pd.DataFrame:
        """Each class's density of each factor, with a pointwise 95% band."""
        self._require_trait()
        parameterisation = self.parameterisation
        points = usual_range(self.linking, self.reported) if theta is None else theta
        found = self.delta.of(
            lambda linking, x, p: density_at(linking, parameterisation.unpack(x), points, p).ravel()
        )
        lower, upper = self.delta.interval(found.estimate, found.se, "log")
        # Far out in a tail the logarithm's error explodes, and the plain interval is the tighter.
        upper = np.minimum(upper, 2 * self.delta.interval(found.estimate, found.se)[1] - found.estimate)
        return density_table(parameterisation, points, density=found.estimate, lower=lower, upper=upper)

    def _table(self, *columns: Floats) -> pd.DataFrame:
        values = np.column_stack(columns)
        if not self.has_sample:
            values[self.labels["is_average"]] = self.averages
        labels = {name: self.labels[name].array for name in LABELS}
        return pd.DataFrame(labels | dict(zip(VALUES, values.T, strict=True)))
