"""The tables that every kind of result offers."""

from abc import ABC, abstractmethod

import pandas as pd

from mixirt.likelihood.layout import Layout
from mixirt.report import tables


class Tabled(ABC):
    @property
    @abstractmethod
    def _layout(self) -> Layout: ...

    @property
    @abstractmethod
    def _estimates(self) -> pd.DataFrame:
        """The labels of `Readout`, then `estimate`, `se`, `lower`, `upper` and any further columns."""

    @property
    def items(self) -> pd.DataFrame:
        return tables.items(self._estimates)

    @property
    def classes(self) -> pd.DataFrame:
        return tables.classes(self._estimates, self._layout.groups)

    @property
    def trait(self) -> pd.DataFrame:
        return tables.trait(self._estimates)

    @property
    def effects(self) -> pd.DataFrame:
        """Slopes on the trait, and log odds against class 1 or against not being in the zero class."""
        return tables.effects(self._estimates)

    @property
    def odds_ratios(self) -> pd.DataFrame:
        return tables.odds_ratios(self._estimates)

    @property
    def groups(self) -> pd.DataFrame:
        """Each known group's trait mean and SD, and its share in the zero and ceiling classes."""
        return tables.groups(self._estimates, self._layout.groups)
