"""The nodes on which the standardised trait is integrated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mixirt.arrays import Floats, Ints

_SECOND_REACH = 4.6


@dataclass(frozen=True)
class Quadrature:
    """Evenly spaced nodes, `spacing` times each whole number from `low` to `high`.

    For smooth integrands the trapezoid rule converges faster than any power of the spacing. With a second
    factor each node is crossed with that factor's own.
    """

    spacing: float
    low: int
    high: int
    second_spacing: float = 0.0

    @cached_property
    def axis(self) -> Floats:
        return self.spacing * np.arange(self.low, self.high + 1.0)

    @cached_property
    def _crossed(self) -> tuple[Ints, Floats, Floats]:
        if not self.second_spacing:
            return np.arange(len(self.axis)), np.zeros(len(self.axis)), np.ones(len(self.axis))
        steps = np.ceil(_SECOND_REACH / self.second_spacing - 0.5)
        second = self.second_spacing * np.arange(-steps, steps + 1)
        weight = np.exp(-0.5 * second**2)
        place = np.repeat(np.arange(len(self.axis)), len(second))
        return place, np.tile(second, len(self.axis)), np.tile(weight / weight.sum(), len(self.axis))

    @property
    def place(self) -> Ints:
        """[node]: its position on `axis`."""
        return self._crossed[0]

    @cached_property
    def first(self) -> Floats:
        return self.axis[self.place]

    @property
    def second(self) -> Floats:
        return self._crossed[1]

    @property
    def second_weight(self) -> Floats:
        return self._crossed[2]

    def __len__(self) -> int:
        return len(self.place)

    def covers(self, other: Self) -> bool:
        """Whether it is about as fine and as wide as `other`, or more so."""
        fine = self.spacing <= 1.12 * other.spacing and self.second_spacing <= 1.12 * other.second_spacing
        return bool(fine and self.axis[0] < other.axis[0] + 0.7 and self.axis[-1] > other.axis[-1] - 0.7)

    def respaced(self, spacing: float, margin: float = 0.0) -> Self:
        low, high = (self.axis[0] - margin) / spacing, (self.axis[-1] + margin) / spacing
        return replace(self, spacing=spacing, low=int(np.floor(low)), high=int(np.ceil(high)))

    def finer(self) -> Self:
        """Closer nodes over a wider range."""
        return replace(self.respaced(0.7 * self.spacing, 0.8), second_spacing=0.8 * self.second_spacing)
