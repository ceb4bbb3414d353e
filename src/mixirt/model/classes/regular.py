"""The classes that have parameters of their own: latent classes, crossed with any known groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixirt.arrays import Ints

# For each copy of a parameter: the class that owns it (None if all do), and an index of those it serves.
Copies = list[tuple[int | None, Any]]


@dataclass(frozen=True)
class RegularClasses:
    """They make up the axis 'class' of the parameters: the first group's latent classes, then the next's.

    Results are reported by latent class, or by group if there is only one latent class. Either way the first
    `n_reported` stand for the reported classes.
    """

    groups: tuple[str, ...]
    n_latent: int

    def __len__(self) -> int:
        return (len(self.groups) or 1) * self.n_latent

    @property
    def are_groups(self) -> bool:
        """Whether the reported classes are the known groups."""
        return bool(self.groups) and self.n_latent == 1

    @property
    def n_reported(self) -> int:
        return len(self) if self.are_groups else self.n_latent

    @property
    def reported(self) -> Ints:
        """[class]: the reported class that it is part of."""
        return np.arange(len(self)) % self.n_reported

    @property
    def group(self) -> Ints:
        return np.arange(len(self)) // self.n_latent

    def ordered(self, order: Any) -> list[int]:
        """Every class, given an order of the reported ones."""
        return [first + int(k) for first in range(0, len(self), len(order)) for k in order]

    def copies(self, shared: bool, without: tuple[int, ...] = ()) -> Copies:
        """One for each reported class. Those in `without` have no data on it, and borrow the first's."""
        if shared or self.n_reported == 1:
            return [(None, slice(None))]
        first, *later = (k for k in range(self.n_reported) if k not in without)
        own: Copies = [(k, slice(k, None, self.n_reported)) for k in (first, *later)]
        return [(first, [first, *without]), *own[1:]] if without else own

    def each(self, shared: bool) -> Copies:
        """One for each latent class in each group."""
        return [(None, slice(None))] if shared or len(self) == 1 else [(k, k) for k in range(len(self))]
