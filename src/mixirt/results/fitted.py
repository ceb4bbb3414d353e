"""A solution together with what follows from it, each part computed on first use."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.estimation.covariance import Covariance, covariance_at
from mixirt.estimation.solution import Solution
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.marginal import Likelihood
from mixirt.model import Parameters
from mixirt.results.delta_method import DeltaMethod
from mixirt.results.diagnostics import Diagnostics
from mixirt.results.estimates import EstimateTable, density_at, usual_range
from mixirt.results.linking import Linking
from mixirt.results.problems import Problem, spoiled
from mixirt.results.record import Classification, Record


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
        return self.uncertainty.effective_params if self.has_design else self.n_params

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
    def likelihood(self) -> Likelihood:
        return Likelihood(
            self.parameterisation, self.sample.patterns, self.solution.quadrature, self._workers
        )

    @cached_property
    def scale(self) -> Linking:
        by_profile = self.likelihood.masses.shares.at(self.solution.x)
        return Linking.by_size(self.parameterisation, self.sample.patterns.profile_weight @ by_profile)

    @cached_property
    def reported(self) -> Parameters:
        return self.scale.report(self.solution.params)

    @cached_property
    def estimate_table(self) -> EstimateTable:
        return EstimateTable(self.scale, self.sample.patterns)

    @cached_property
    def shares(self) -> dict[int, float]:
        """By class number."""
        values, labels = self.estimate_table.class_shares(self.solution.x)
        return {label[1]: float(share) for label, share in zip(labels, values, strict=True)}

    @cached_property
    def _examination(self) -> Diagnostics:
        return Diagnostics(self.solution, self.likelihood, self.scale)

    @cached_property
    def evident_problems(self) -> list[Problem]:
        """Those that show without the information matrix."""
        return self._examination.at_the_maximum()

    @cached_property
    def problems(self) -> list[Problem]:
        evident = self.evident_problems
        return evident + self._examination.in_the_information(self.uncertainty, evident)

    @cached_property
    def uncertainty(self) -> Covariance:
        return covariance_at(self.likelihood, self.solution.x, self.sample)

    @cached_property
    def delta(self) -> DeltaMethod:
        return DeltaMethod(self.scale, self.solution.x, self.uncertainty)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Every reported number. One that a problem spoils has no standard error and no interval."""
        spread, table = (
            self.delta.of(self.estimate_table.values, self.estimate_table.units),
            self.estimate_table.labels,
        )
        se = np.where(spoiled(table, self.problems) & (spread.se != 0), np.nan, spread.se)
        se[spoiled(table, [p for p in self.problems if p.kind == "share on its boundary"])] = np.nan
        lower, upper = self.delta.interval(spread.estimate, se, table["link"].to_numpy())
        return table.drop(columns="link").assign(estimate=spread.estimate, se=se, lower=lower, upper=upper)

    @property
    def estimates_alone(self) -> pd.DataFrame:
        """Without intervals, which spares the information matrix."""
        values = self.estimate_table.values(self.solution.x, self.reported)
        return self.estimate_table.labels.assign(estimate=values, lower=np.nan, upper=np.nan)

    @cached_property
    def classification(self) -> Classification:
        probability = self.likelihood.class_posteriors(self.solution.x)
        return Classification.of(self.scale, probability, self.sample.patterns.weight)

    def density(self, theta: Floats | None = None) -> pd.DataFrame:
        """Each class's trait density with a pointwise 95% band."""
        if theta is None:
            theta = usual_range(self.scale, self.reported)
        spread = self.delta.of(lambda _, reported: density_at(self.scale, reported, theta).ravel())
        lower, upper = self.delta.interval(spread.estimate, spread.se, "log")
        # Far out in a tail the logarithm's error explodes, and the plain interval is the tighter.
        upper = np.minimum(
            upper,
            spread.estimate + 2 * (self.delta.interval(spread.estimate, spread.se)[1] - spread.estimate),
        )
        number = np.repeat(np.arange(1, self.parameterisation.n_classes + 1), len(theta))
        columns = {
            "class": number,
            "theta": np.tile(theta, self.parameterisation.n_classes),
            "density": spread.estimate,
        }
        return pd.DataFrame(columns | {"lower": lower, "upper": upper})
