"""Fit indices that set a model's M2 or C2 against that of independent items.

    CFI = 1 − λ / λ₀        TLI = 1 − (λ / df) / (λ₀ / df₀)

λ is the statistic's excess over its expected value, and 0 marks the independence model (Bentler, 1990; Tucker
& Lewis, 1973). Under a survey design the expected value is the design's.
"""

import math

from mixirt.checks.m2 import Overall, overall_fit
from mixirt.checks.margins import margins_by_group
from mixirt.checks.missingness import selectively_missing
from mixirt.checks.points import Points
from mixirt.errors import listing
from mixirt.results.fitted import Fitted


class ComparativeFit:
    """For fits to the same answers. `largest` decides which margins count, so that all use the same."""

    def __init__(self, largest: Fitted, independent: Fitted) -> None:
        points = Points(largest)
        self._omit = selectively_missing(points, Points(largest, fill=True).forms)
        self._baseline, self.notes = self._overall(independent)
        if self._omit.any():
            self.notes = [
                f"The fit indices leave out {listing(points.names[self._omit])}, because people who did not "
                "answer them differ in trait from those who did. The likelihood ratios use every answer.",
                *self.notes,
            ]

    def indices(self, fitted: Fitted) -> dict[str, float]:
        own, baseline = self._overall(fitted)[0], self._baseline
        excess, most = ((each.statistic - each.df) * each.scale for each in (own, baseline))
        ratio = excess / most if most > 0 else math.nan
        return {
            "m2": own.statistic,
            "m2_df": own.df,
            "rmsea": own.rmsea,
            "rmsea_lower": own.rmsea_lower,
            "rmsea_upper": own.rmsea_upper,
            "cfi": min(max(1 - ratio, 0.0), 1.0),
            "tli": 1 - ratio * baseline.plain_df / max(own.plain_df, 1),
        }

    def _overall(self, fitted: Fitted) -> tuple[Overall, list[str]]:
        return overall_fit(margins_by_group(Points(fitted, omit=self._omit, fill=True)), math.nan)
