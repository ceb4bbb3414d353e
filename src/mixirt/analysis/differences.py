"""How the items differ between classes, on the common scale."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mixirt.arrays import Floats
from mixirt.model import Parameters
from mixirt.results.fitted import Fitted
from mixirt.results.problems import spoiled

_ASPECTS = ("location", "spacing", "discrimination")


def class_differences(fitted: Fitted) -> pd.DataFrame:
    """Each later class less class 1, for the items that have thresholds on one factor.

    `location` is the difficulty or the mean threshold, and `spacing` the mean gap between thresholds.
    `differs` holds the error rate at 5% over the whole table (Bonferroni).
    """
    parameterisation = fitted.parameterisation
    steps, items = parameterisation.has_step.sum(axis=1), np.arange(len(parameterisation.items))

    def differences(params: Parameters) -> Floats:
        location = params.location
        span = location[:, items, steps - 1] - location[..., 0]
        mean = location.sum(axis=2, where=parameterisation.has_step) / steps
        by_class = np.dstack([mean, span / np.maximum(steps - 1, 1), params.slope.sum(axis=2)])
        return np.ravel(by_class[1 : parameterisation.n_classes] - by_class[0])

    found = fitted.delta.of(lambda *at: differences(at[-1]))
    axes = [
        range(2, parameterisation.n_classes + 1),
        [item.name for item in parameterisation.items],
        _ASPECTS,
    ]
    table = pd.MultiIndex.from_product(axes, names=["class", "item", "parameter"]).to_frame(index=False)
    labels = table.assign(table="items")
    unreliable = spoiled(labels, fitted.problems) | spoiled(labels.assign(**{"class": 1}), fitted.problems)
    se = np.where(unreliable & (found.se != 0), np.nan, found.se)
    lower, upper = fitted.delta.interval(found.estimate, se)
    applies = np.resize(np.repeat([item.has_location for item in parameterisation.items], 3), len(table))
    table = table.assign(estimate=found.estimate, se=se, lower=lower, upper=upper)
    table = pd.DataFrame(table[applies & (se != 0)])
    critical = -ndtri(0.025 / max(len(table), 1))
    return table.assign(differs=table["estimate"].abs() > critical * table["se"]).reset_index(drop=True)


def is_response_style(differences: pd.DataFrame) -> bool:
    """Whether the classes differ mainly in the spacing of thresholds, the same way on most items."""
    table = differences.assign(z=differences["estimate"] / differences["se"]).dropna()
    location, spacing = (table[table["parameter"] == aspect] for aspect in _ASPECTS[:2])
    if spacing["item"].nunique() < 3:
        return False
    evidence = (spacing["z"] ** 2 - 1).groupby(spacing["class"]).sum()
    strongest = spacing[spacing["class"] == evidence.idxmax()]
    one_way = abs(np.sign(strongest["z"]).mean()) >= 0.5
    return bool(one_way and evidence.sum() > (location["z"] ** 2 - 1).sum())


def classes_with_a_profile(differences: pd.DataFrame) -> list[int]:
    """Those that differ from class 1 more in where the items lie than in the spacing of thresholds."""
    table = differences.assign(evidence=(differences["estimate"] / differences["se"]) ** 2 - 1)
    evidence = table.pivot_table("evidence", "class", "parameter", aggfunc="sum")
    return evidence.index[evidence["location"] > evidence["spacing"]].tolist()
