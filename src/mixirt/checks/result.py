"""Every check of one fit, each computed on first use."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, wraps
from typing import TypeVar

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.checks.gaps import gap_notes
from mixirt.checks.items import item_table
from mixirt.checks.overall import Overall, OverallFit
from mixirt.checks.pairs import pair_table
from mixirt.checks.persons import LEAST_ANSWERS, PersonFit, person_fit
from mixirt.checks.points import Points
from mixirt.checks.precision import Precision
from mixirt.checks.s_x2 import s_x2_notes, s_x2_table
from mixirt.checks.significance import ChiSquare
from mixirt.checks.sum_scores import AllZero, SumScores
from mixirt.estimation.fitted import Fitted
from mixirt.estimation.scores import Rows

LEVEL = 0.05

Value = TypeVar("Value")


def _part(compute: Callable[["Checks"], Value]) -> "cached_property[Value]":
    @wraps(compute)
    def guarded(checks: "Checks") -> Value:
        with checks.guard():
            return compute(checks)

    return cached_property(guarded)


class Checks:
    """A number that cannot be given is NaN, and `notes` says why. The work is done inside `guard`."""

    def __init__(
        self, fitted: Fitted, guard: Callable[[], AbstractContextManager[object]] = nullcontext
    ) -> None:
        self.fitted, self.guard, self._sample = fitted, guard, fitted.sample

    @_part
    def overall(self) -> Overall:
        """M2, or C2 if any item is ordinal, with RMSEA and SRMSR."""
        return self._overall.result

    @_part
    def sum_scores(self) -> pd.DataFrame:
        """The people observed and expected at each sum of the items that they answered."""
        return self._sum_scores.table

    @_part
    def sum_score_test(self) -> ChiSquare:
        return self._sum_scores.test

    @_part
    def all_zero(self) -> AllZero:
        return self._sum_scores.all_zero

    @_part
    def items(self) -> pd.DataFrame:
        """A test of each item's curves, and the size of its misfit."""
        return self._items[0]

    @_part
    def s_x2(self) -> pd.DataFrame:
        """The customary item test, among the people who answered every item."""
        return s_x2_table(self._points)

    @_part
    def pairs(self) -> pd.DataFrame:
        """Each pair's residual correlation and its test, the largest first."""
        return self._pairs[0]

    @_part
    def persons(self) -> pd.DataFrame:
        """A row for every input row. A low `lz`, with a small `p`, marks an unlikely pattern of answers."""
        sample = self._sample
        answered = np.zeros(len(sample.rows), int)
        answered[sample.rows] = np.count_nonzero(sample.patterns.codes >= 0, axis=1)[sample.patterns.of_row]
        lz, p = self._persons
        table = Rows(sample.data, sample.rows, answered, sample.patterns).table({"lz": lz, "p": p})
        return table[[*table.columns.drop(["lz", "p"]), "lz", "p"]]

    @_part
    def person_misfit(self) -> float:
        """The share with `p` below 0.05, among the people outside the zero and ceiling classes."""
        fit = self._person_fit
        weight = self._sample.patterns.weight * fit.ordinary * ~np.isnan(fit.p)
        return float(np.average(fit.p < LEVEL, weights=weight)) if weight.any() else math.nan

    @_part
    def reliability(self) -> pd.DataFrame:
        return self._precision.reliability()

    @_part
    def score_table(self) -> pd.DataFrame:
        """The trait and class of someone of whom only the sum of all the items is known."""
        return self._precision.score_table

    @_part
    def notes(self) -> dict[str, list[str]]:
        """By part: what could not be given, and why."""
        notes = {
            "overall": self._overall.notes,
            "sum_scores": self._sum_scores.notes,
            "items": self._items[1],
            "s_x2": s_x2_notes(self._points),
            "pairs": self._pairs[1],
            "persons": self._person_notes(),
            "reliability": self._precision.notes,
            "missing": gap_notes(self._points),
        }
        return {part: sentences for part, sentences in notes.items() if sentences}

    def _person_notes(self) -> list[str]:
        counts, untested = self._sample.data.counts[self._sample.rows], np.isnan(self._persons[1])
        if not untested.any():
            return []
        special = ", or are likelier in the zero or ceiling class" * bool(self.fitted.layout.n_special)
        return [
            f"No person fit for {counts @ untested:,.0f} of {self.fitted.n:,} people, who answered fewer "
            f"than {LEAST_ANSWERS} items or only items that are all alike{special}."
        ]

    @cached_property
    def _points(self) -> Points:
        return Points(self.fitted)

    @cached_property
    def _overall(self) -> OverallFit:
        return OverallFit(self._points)

    @cached_property
    def _pairs(self) -> tuple[pd.DataFrame, list[str]]:
        return pair_table(self._overall)

    @cached_property
    def _items(self) -> tuple[pd.DataFrame, list[str]]:
        return item_table(self._points)

    @cached_property
    def _sum_scores(self) -> SumScores:
        return SumScores(self._points)

    @cached_property
    def _persons(self) -> tuple[Floats, Floats]:
        """lz and p for each fitted row, but for those who are likelier in a special class."""
        fit, of_row = self._person_fit, self._sample.patterns.of_row
        lz, p = (np.where(fit.ordinary > 0.5, values, np.nan)[of_row] for values in (fit.lz, fit.p))
        return lz, p

    @cached_property
    def _person_fit(self) -> PersonFit:
        return person_fit(self._points)

    @cached_property
    def _precision(self) -> Precision:
        return Precision(self._points)
