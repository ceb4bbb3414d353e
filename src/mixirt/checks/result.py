"""Every check of one fit, each computed on first use."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property, wraps
from typing import TypeVar

import numpy as np
import pandas as pd

from mixirt.arrays import Bools, Floats
from mixirt.checks.item_fit import item_table
from mixirt.checks.local_dependence import pair_table
from mixirt.checks.m2 import Overall, overall_fit, srmsr
from mixirt.checks.margins import Margins, margins_by_group
from mixirt.checks.missingness import selectively_missing
from mixirt.checks.person_fit import person_fit
from mixirt.checks.points import MOST_CATEGORIES, Points
from mixirt.checks.reliability import Reliability
from mixirt.checks.s_x2 import s_x2_notes, s_x2_table
from mixirt.checks.significance import ChiSquare
from mixirt.checks.skip_rules import gates
from mixirt.checks.sum_scores import AllZero, SumScores
from mixirt.errors import listing
from mixirt.results.fitted import Fitted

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
        self.fitted, self.guard = fitted, guard
        _ = fitted.sample  # a saved fit has no answers, and says so now

    @_part
    def overall(self) -> Overall:
        """M2, or C2 if any item is ordinal: `name`, `statistic`, `df`, `p`, `rmsea` and `srmsr`.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> check.overall.name
            'C2'
        """
        return self._overall[0]

    @_part
    def sum_scores(self) -> pd.DataFrame:
        """The people `observed` and `expected` at each `score`, the sum of the items that they answered.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> list(check.sum_scores)
            ['score', 'observed', 'expected']
        """
        return self._sum_scores.table

    @_part
    def sum_score_test(self) -> ChiSquare:
        """The test of `sum_scores`: `statistic`, `df` and `p`. It is sensitive to the trait's shape.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> check.sum_score_test.p < 0.05  # the example has a zero class
            True
        """
        return self._sum_scores.test if self._testable else ChiSquare()

    @_part
    def all_zero(self) -> AllZero:
        """The `observed` and `expected` share who gave the lowest answer to every item, and `p`.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> check.all_zero.observed > check.all_zero.expected
            True
        """
        share = self._sum_scores.all_zero
        return share if self._testable else AllZero(share.observed, share.expected, math.nan)

    @_part
    def items(self) -> pd.DataFrame:
        """A row for each `item`, with the `people` who answered it.

        `chi2`, `df` and `p` test its curves, and `p_holm` allows for the number of items. `rmsd`, `infit` and
        `outfit` give the size of its misfit, and are near 0, 1 and 1 if it fits.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> list(check.items)
            ['item', 'people', 'chi2', 'df', 'p', 'p_holm', 'rmsd', 'infit', 'outfit']
        """
        return self._items[0]

    @_part
    def s_x2(self) -> pd.DataFrame:
        """The customary item test, among the people who answered every item: `item`, `s_x2`, `df`, `p`.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> list(check.s_x2)
            ['item', 's_x2', 'df', 'p']
        """
        return s_x2_table(self._unselected)

    @_part
    def pairs(self) -> pd.DataFrame:
        """A row for each pair, `item_1` and `item_2`, with the `people` who answered both.

        The largest `residual` correlation comes first. `z` is the score test of local dependence, and z²
        approximates the likelihood ratio. `p_holm` is its `p`, allowing for the number of pairs.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> list(check.pairs)
            ['item_1', 'item_2', 'people', 'residual', 'z', 'p', 'p_holm']
        """
        return self._pairs[0]

    @_part
    def persons(self) -> pd.DataFrame:
        """A row for every input row: its id, the number `answered`, `lz` and `p`.

        A low `lz`, with a small `p`, marks a pattern that is unlikely given its sum. Both are NaN if there is
        nothing to compare it with, as for someone who gave the lowest answer to every item.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> list(check.persons)[-3:]
            ['answered', 'lz', 'p']
        """
        return self._points.person_table(self._persons)

    @_part
    def person_misfit(self) -> float:
        """The share with `p` below 0.05, among the people who have a `p`. Up to 0.05 is expected.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> check.person_misfit < 0.06
            True
        """
        p = self._persons["p"]
        weight = self._points.weight * ~np.isnan(p)
        return float(np.average(p < LEVEL, weights=weight)) if weight.any() else math.nan

    @_part
    def reliability(self) -> pd.DataFrame:
        """The `value` of each `measure`: for the trait or composite, each latent variable, and the sum score.

        With specific factors there are also the omegas and the explained common variance.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).check().reliability["measure"].tolist()[:2]
            ['trait score (EAP)', 'trait score from the sum']
        """
        return self._reliability.table()

    @_part
    def score_table(self) -> pd.DataFrame:
        """For each sum `score` of all the items: `theta`, `se`, its `share`, and each class's probability.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> list(check.score_table)[:4]
            ['score', 'theta', 'se', 'share']
        """
        return self._reliability.score_table()

    @_part
    def notes(self) -> dict[str, list[str]]:
        """By part: what could not be given, and why.

        Examples:
            >>> import mixirt as mx
            >>> check = mx.fit("graded", mx.example()).check()
            >>> check.notes["persons"][0].startswith("No person fit for")
            True
        """
        points = self._points
        notes = {
            "overall": self._overall[1],
            "sum_scores": self._sum_scores.notes,
            "items": self._items[1],
            "s_x2": s_x2_notes(self._unselected),
            "pairs": self._pairs[1],
            "persons": [],
            "reliability": self._reliability.notes,
            "categories": [],
            "missing": self._missing_notes(),
        }
        if not self.fitted.parameterisation.n_factors and points.sizes.max() > 2:
            notes["sum_scores"] = [
                *notes["sum_scores"],
                "Sum scores take the answers in the order of their codes. If the answers have no order, the "
                "tests that use sums depend on the labelling, and the sum's reliability means nothing.",
            ]
        if untested := points.count @ np.isnan(self._persons["p"]):
            notes["persons"].append(
                f"No person fit for {untested:,.0f} of {points.n:,} people: no likelier or less likely "
                "pattern has the same sum, as when every answer is the lowest."
            )
        if len(merged := points.names[points.n_merged > 0]):
            notes["categories"].append(
                f"For overall, item, pair and person fit, the answers to {listing(merged)} were merged into "
                f"at most {MOST_CATEGORIES} categories."
            )
        return {part: sentences for part, sentences in notes.items() if sentences}

    def _missing_notes(self) -> list[str]:
        if not self._selective.any():
            return []
        effect = (
            "The overall test, the sum scores and S-X2 therefore use only the other items."
            if self._testable
            else "The expected sum scores do not allow for that, and only pairs and persons are tested."
        )
        return [
            f"People who did not answer {listing(self._points.names[self._selective])} differ in trait from "
            f"those who did, as under a skip rule. {effect}"
        ]

    @cached_property
    def _points(self) -> Points:
        return Points(self.fitted)

    @cached_property
    def _filled(self) -> Points:
        return Points(self.fitted, fill=True) if self._points.rules else self._points

    @cached_property
    def _selective(self) -> Bools:
        return selectively_missing(self._points, self._filled.forms)

    @property
    def _testable(self) -> bool:
        """Not so in an adaptive test, where the answers decide on nearly every item."""
        return bool(np.count_nonzero(~self._selective) > 1)

    @cached_property
    def _unselected(self) -> Points:
        """Without the items whose missingness goes with the trait, if that leaves any to test."""
        omitting = self._selective.any() and self._testable
        return Points(self.fitted, omit=self._selective, fill=True) if omitting else self._filled

    @cached_property
    def _margins(self) -> list[Margins]:
        return margins_by_group(self._points)

    @cached_property
    def _overall(self) -> tuple[Overall, list[str]]:
        tested = self._margins
        if self._selective.any() or self._filled.is_filled:
            tested = margins_by_group(Points(self.fitted, omit=self._selective, fill=True))
        overall, notes = overall_fit(tested, srmsr(self._margins))
        return overall, notes if self._testable else []

    @cached_property
    def _pairs(self) -> tuple[pd.DataFrame, list[str]]:
        return pair_table(self._margins)

    @cached_property
    def _items(self) -> tuple[pd.DataFrame, list[str]]:
        points, selective = self._points, self._selective & self._testable
        omitted = gates(points.rules, len(selective)) | (~selective[:, None] & selective)
        source = cache(lambda omit: Points(self.fitted, omit=np.array(omit)) if any(omit) else points)
        table, notes = item_table(points, [source(tuple(omit)) for omit in omitted])
        untested = dict.fromkeys(["chi2", "df", "p", "p_holm"], np.nan)
        return (table, notes) if self._testable else (table.assign(**untested), [])

    @cached_property
    def _sum_scores(self) -> SumScores:
        return SumScores(
            Points(self.fitted, merge=False, omit=self._selective & self._testable, fill=True), self._points
        )

    @cached_property
    def _persons(self) -> dict[str, Floats]:
        return person_fit(self._points)

    @cached_property
    def _reliability(self) -> Reliability:
        return Reliability(self.fitted)
