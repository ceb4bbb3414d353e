"""Small sets of items that depend on each other beyond the trait."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from mixirt.checks.local_dependence import residual_correlations
from mixirt.checks.margins import margins_by_group
from mixirt.checks.points import Points
from mixirt.results.fitted import Fitted

_STRONG = 0.2
_CLEAR_Z = 4.0
_LARGEST = 3  # more items than this are a dimension or a class profile, and are compared as such


@dataclass(frozen=True)
class Cluster:
    items: tuple[str, ...]
    correlation: float  # the largest residual correlation among them


def dependent_items(fitted: Fitted, design_effect: float) -> list[Cluster]:
    """Sets whose residual correlations are strong, and stand well above their ties to other items."""
    residual, count = residual_correlations(margins_by_group(Points(fitted)))
    clear = np.abs(residual) * np.sqrt(count / design_effect) > _CLEAR_Z
    size = np.where(clear, np.abs(residual), 0)
    # An edge must also be half as strong as the strongest at either end.
    strongest = size.max(axis=1)
    _, cluster = connected_components(size > np.maximum.outer(strongest, strongest) / 2)
    found = []
    for members in (np.flatnonzero(cluster == number) for number in np.unique(cluster)):
        within = float(residual[np.ix_(members, members)].max())
        if 1 < len(members) <= _LARGEST and within > _STRONG:
            found.append(Cluster(tuple(fitted.parameterisation.items[k].name for k in members), within))
    return sorted(found, key=lambda each: -each.correlation)
