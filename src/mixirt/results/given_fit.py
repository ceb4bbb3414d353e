"""A fit whose parameters were given, and not estimated."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.estimation.covariance import Covariance
from mixirt.estimation.solution import Solution
from mixirt.likelihood.quadrature import Quadrature
from mixirt.results.delta_method import DeltaMethod
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking
from mixirt.results.record import Classification


class GivenFit(Fitted):
    """It has no people, no likelihood and no standard errors."""

    noun, remedy = "table of parameters", "Fit the model to answers with mx.fit."

    @classmethod
    def of(cls, linking: Linking, x: Floats, notices: Sequence[str]) -> Self:
        fit = cls(Solution(linking.parameterisation, x, Quadrature(()), np.nan, True, 0.0), None, 0)
        fit.linking, fit.n, fit.notices, fit.has_design = linking, 0, tuple(notices), False
        fit.problems = fit.evident_problems = []
        fit.covariance = Covariance(np.zeros((len(x), len(x))), np.empty((0, len(x))), len(x))
        fit.delta = DeltaMethod.of_stored(linking, x, fit.covariance, [])
        numbers = sorted(linking.numbers.tolist())
        fit.classification = Classification(numbers, np.zeros((len(numbers), len(numbers))), np.nan)
        values = fit.estimate_table.values(linking, x, fit.reported)[fit.labels["is_average"]]
        fit.averages = np.column_stack([values, np.full((len(values), 3), np.nan)])
        return fit

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return self.estimates_alone

    @property
    def criteria(self) -> dict[str, float]:
        return dict.fromkeys(("aic", "bic", "sabic"), np.nan)
