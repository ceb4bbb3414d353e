"""Checking the numbers that a user gives as parameters."""

from typing import Any

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import ModelError


def checked_values(
    value: Any, key: str, shape: tuple[int, ...], low: float = -np.inf, high: float = np.inf
) -> Floats:
    try:
        array = np.broadcast_to(np.array(value, float), shape)
    except (ValueError, TypeError):
        raise ModelError(f"{key!r} must be one number, or numbers in the shape {shape}.") from None
    if not (np.isfinite(array) & (low <= array) & (array < high)).all():
        raise ModelError(f"{key!r} must be finite, at least {low:.0f} and below {high:g}.")
    return array
