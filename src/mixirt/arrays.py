"""Array types and small helpers. Comments and docstrings name the axes, as in `codes[row, item]`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def slices(count: int, most: int) -> list[slice]:
    """Runs that cover `count` places, each of up to `most` but of one at least."""
    most = max(most, 1)
    return [slice(start, min(start + most, count)) for start in range(0, count, most)]


def sums_by(values: Floats, groups: Ints) -> Floats:
    """[group, k], from values[row, k] and each row's group."""
    return np.column_stack([np.bincount(groups, column) for column in values.T])
