"""Fit indices that set a model's M2 or C2 against that of independent items.

    CFI = 1 − λ / λ₀        TLI = 1 − (λ / df) / (λ₀ / df₀)

λ is the statistic's excess over its expected value, and 0 marks the independence model (Bentler, 1990; Tucker
& Lewis, 1973). Under a survey design the expected value is the design's.
"""

import math
from collections.abc import Sequence

import pandas as pd

from mixirt.arrays import Bools
from mixirt.checks.m2 import overall_fit
from mixirt.checks.margins import margins_by_group
from mixirt.checks.missingness import selectively_missing
from mixirt.checks.points import Points
from mixirt.results.fitted import Fitted


def selective_items(fitted: Fitted) -> Bools:
    """[item]: those whose margins no model can match, because their missingness goes with the trait."""
    return selectively_missing(Points(fitted), Points(fitted, fill=True).forms)


def comparative_fit(
    fits: Sequence[Fitted], independent: Fitted, omit: Bools
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each fit, and notes. All are of the same answers, less those to the items in `omit`."""
    found = [
        overall_fit(margins_by_group(Points(f, omit=omit, fill=True)), math.nan) for f in (independent, *fits)
    ]
    table = pd.DataFrame([overall for overall, _ in found])
    excess = (table["statistic"] - table["df"]) * table["scale"]
    ratio = excess / (excess[0] if excess[0] > 0 else math.nan)
    table = table.assign(cfi=(1 - ratio).clip(0, 1), tli=1 - ratio * table["plain_df"][0] / table["plain_df"])
    table = table.rename(columns={"statistic": "m2", "df": "m2_df"})[1:].reset_index(drop=True)
    return table.filter(regex="^(m2|rmsea|cfi|tli)"), found[1][1]
