"""A table like `fit.items`, restated as the parameters that a user would write down."""

from typing import Any

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.errors import ModelError, listing
from mixirt.model.families import FAMILIES
from mixirt.model.items import LOCATION, SLOPE


def from_item_table(items: pd.DataFrame) -> dict[str, Any]:
    """The item parameters of a table like `fit.items`, as `given_params` takes them."""
    if lacking := {"item", "parameter", "estimate"} - set(items):
        raise ModelError(
            f"A table of parameters is laid out as `fit.items`, but this lacks {listing(lacking)}."
        )
    table = pd.DataFrame({"class": 1, "factor": "", **dict(items.reset_index(drop=True))}).fillna(
        {"factor": ""}
    )
    names = list(dict.fromkeys(table["item"]))
    classes = [dict(list(own.groupby("item"))) for _, own in table.groupby("class")]
    # An item that a group never saw has no rows there.
    classes = [
        {name: own.get(name, next(c[name] for c in classes if name in c)) for name in names}
        for own in classes
    ]

    def values(pattern: str, factor: str | None = None) -> list[list[Floats]]:
        """By class and item."""
        wanted = table["parameter"].str.fullmatch(pattern) & (
            True if factor is None else table["factor"] == factor
        )
        return [
            [rows.loc[wanted[rows.index], "estimate"].to_numpy(float) for rows in own.values()]
            for own in classes
        ]

    def single(by_item: list[list[Floats]], otherwise: float) -> list[list[float]]:
        return [[row[0] if len(row) else otherwise for row in own] for own in by_item]

    parameters = set(table["parameter"])
    given: dict[str, Any] = {"items": names}
    if any(name.startswith("probability_") for name in parameters):
        return given | {"probabilities": values(r"probability_\d+")}
    factors = list(dict.fromkeys(table.loc[table["parameter"] == SLOPE, "factor"]))
    slopes = {factor: single(values(SLOPE, factor), 0.0) for factor in factors}
    if slopes:
        given[SLOPE] = slopes if len(slopes) > 1 else slopes[factors[0]]
    extras = {extra.name: extra for family in FAMILIES.values() for extra in family.extras}
    given |= {name: single(values(name), extras[name].neutral) for name in extras.keys() & parameters}
    thresholds, intercepts = values(rf"{LOCATION}|threshold_\d+"), values(r"intercept(_\d+)?")
    if not any(len(row) for row in intercepts[0]):
        return given | {"thresholds": thresholds}
    category_slopes = values(rf"{SLOPE}_\d+")
    if any(len(row) for row in category_slopes[0]):
        given["category_slopes"] = [
            [row if len(row) else np.ones(1) for row in own] for own in category_slopes
        ]
    # Thresholds are on an item's first slope; a specific factor's comes after it.
    by_class = zip(thresholds, intercepts, single(values(SLOPE), 1.0), strict=True)
    return given | {
        "intercepts": [[d if len(d) else -a * b for b, d, a in zip(*own, strict=True)] for own in by_class]
    }
