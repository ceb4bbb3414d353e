"""People's answers, checked and ready to fit."""

from collections.abc import Iterable, Mapping
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from mixirt.arrays import Bools
from mixirt.data import options
from mixirt.data.answers import read_answers, span
from mixirt.data.cells import first
from mixirt.data.design import design_notices, pattern_counts, read_design
from mixirt.data.item_guess import guess_items
from mixirt.data.long_form import long_columns, widened
from mixirt.data.recipe import Recipe
from mixirt.data.table import Selection, Table
from mixirt.data.totals import refuse_totals_row
from mixirt.data.whole_numbers import NO_ANSWER, tally
from mixirt.errors import DataError, listing, suggestion

Code = int | float | str


class Responses:
    """A table with a row per person: pandas, Polars, NumPy or a dict of columns.

    Args:
        items: A list of columns, a range "a:z" or a pattern "q*". Other columns serve as covariates.
        missing: Item codes that mean no answer.
        codes: Every valid item code, such as "0:10". It replaces the search for undeclared missing codes.
        id: The column that identifies people in the scores.
        reverse: Items whose highest code means the least of the trait.
        key: The right options of multiple-choice items, one per item or as a mapping from item to option.
        order: Answers in words from lowest to highest, for all items or as a mapping from items to lists.
        freq: The column that counts the people who gave each row's answers.
        weight, strata, psu: The columns of a survey design.
        replicates: The columns of replicate weights.
        replicate_method: "jk1", "jk2", "jkn", "brr", "fay:RHO" or "sdr".
        replicate_scale: In place of a method, the variance multiplier of all replicates or of each.
        lone_psu: What a stratum with one PSU adds to variances: "adjust", "average" or "certainty".
        subpopulation: A true/false column. Only its people are analysed, within the whole design.
        long: For a table with a row per answer, its person, item and response columns.
        recipe: A fitted model's recipe. It supplies the keywords that read new rows like the fitted ones.
        categorical: Covariates to treat as categories, as a mapping from column to reference level.
    """

    def __init__(
        self,
        frame: Any,
        items: Selection | None = None,
        *,
        missing: Code | Iterable[Code] | None = None,
        codes: str | Iterable[int] | None = None,
        id: str | None = None,
        reverse: Selection | None = None,
        key: Iterable[Code] | Mapping[str, Any] | pd.DataFrame | None = None,
        order: Iterable[Code] | Mapping[str, Iterable[Code]] | None = None,
        freq: str | None = None,
        weight: str | None = None,
        strata: str | None = None,
        psu: str | None = None,
        replicates: Selection | None = None,
        replicate_method: str | None = None,
        replicate_scale: float | Iterable[float] | None = None,
        lone_psu: str = "adjust",
        subpopulation: str | None = None,
        categorical: Selection | Mapping[str, Code | None] | None = None,
        long: Selection | None = None,
        recipe: Recipe | None = None,
        **unknown: object,
    ) -> None:
        refuse_unknown(unknown)
        table = Table(frame, id)
        if table.frame.empty:
            raise DataError("The table is empty. It needs a row per person and a column per item.")
        recipe = recipe or Recipe()
        long = long_columns(table, long or recipe.keywords(table.names)["long"])
        long_items: list[str] = []
        if long:
            wide, long_items = widened(table, *long)
            table, items = Table(wide, id or long[0]), long_items if items is None else items
        saved = recipe.keywords(table.names)
        table.id = id = table.id or saved["id"]
        self.table, self.frame = table, table.frame

        named = {
            "id": id,
            "freq": freq,
            "weight": weight,
            "strata": strata,
            "psu": psu,
            "subpopulation": subpopulation,
        }
        self.roles = {role: table.find(name, role) for role, name in named.items() if name is not None}
        replicates = [] if replicates is None else table.select(replicates, "replicates", self.roles.values())
        references = saved["categorical"] | options.reference_levels(table, categorical)
        missing = tuple(dict.fromkeys(recipe.missing + options.missing_codes(missing)))
        taken = {name: role for role, name in self.roles.items()} | dict.fromkeys(replicates, "replicates")
        if items is None:
            items = guess_items(
                table, [*taken, *references], missing, worded=not (key is None and order is None)
            )
        self.items = _item_columns(table, items, taken)
        self.reverse = _reversed_items(table, self.items, reverse)

        refuse_totals_row(table, self.items)

        right = options.right_answers(table, self.items, saved["key"] if key is None else key)
        unkeyed = [item for item in self.items if item not in right]
        self.recipe = Recipe(
            missing=missing,
            codes=options.valid_codes(codes) or recipe.codes,
            key=right,
            order=options.answer_orders(table, unkeyed, saved["order"] if order is None else order, missing),
            id=id,
            long=tuple(long),
            categorical=references,
        )
        self.values = read_answers(table, self.items, self.recipe)  # [row, item], not reversed
        self.answered: Bools = self.values.max(axis=1) != NO_ANSWER  # [row]
        self.counts = np.ones(len(self.frame)) if freq is None else pattern_counts(table, self.roles["freq"])
        if len(self.items) < len(table.names) and not self.answered.all():
            self.counts = self.counts * ~table.empty_rows  # beside other columns, such a row is spacing
        self.design = read_design(
            table, self.roles, self.counts, replicates, replicate_method, replicate_scale, lone_psu
        )
        self.n = int(self.counts[self.answered & self.design.inside if self.design else self.answered].sum())
        self.ids = None if id is None else _tidy_ids(self.frame[id])
        self.labels = table.source.labels  # by column, from an SPSS, Stata or SAS file
        self.paths = table.source.paths  # the files read, which no output may overwrite
        self.truth: pd.DataFrame | None = None  # each simulated person's trait and class

        self.notices = list(table.source.notices)
        if self.design:
            self.notices += design_notices(table, self.roles, self.design)
        if unselected := [repr(item) for item in long_items if item not in self.items]:
            self.notices.append(
                f"The answers to {listing(unselected)} are not used: `items` leaves them out."
            )
        if right and unkeyed:
            self.notices.append(f"`key` leaves out {listing(unkeyed)}, so their codes count as scores.")
        if self.ids is not None and (repeats := self.ids.duplicated() & self.ids.notna()).any():
            self.notices.append(
                f"An id is repeated, first in {self.row_label(first(repeats))}. Each row counts as a person."
            )

    def row_label(self, row: int) -> str:
        """How messages point at the row in this position."""
        return self.table.row_label(row)

    def __repr__(self) -> str:
        codes = {code for typed in self.values.T for code in tally(typed)}
        lines = [
            f"{self.n:,} people with answers, in {len(self.frame):,} rows",
            f"{len(self.items)} items: {listing(self.items, most=12)}",
            f"Codes: {span(codes) or 'none'}",
        ]
        if self.recipe.missing:
            lines.append(f"Read as no answer: {listing(self.recipe.missing, most=12)}")
        if self.reverse:
            lines.append(f"Reversed: {listing(self.reverse, most=12)}")
        return "\n".join([*lines, *self.notices])


def refuse_unknown(keywords: Iterable[str], also: Iterable[str] = ()) -> None:
    for keyword in keywords:
        if keyword not in (known := [*list(signature(Responses).parameters)[1:-1], *also]):
            raise DataError(f"There is no keyword {keyword!r}. {suggestion(keyword, known)}")


def _tidy_ids(ids: pd.Series) -> pd.Series:
    """SPSS and SAS store the id 93705 as 93705.0."""
    return ids.convert_dtypes() if pd.api.types.is_float_dtype(ids) else ids


def _item_columns(table: Table, selection: Selection, taken: Mapping[str, str]) -> list[str]:
    items = table.select(selection, "items", skip=taken)
    if not items:
        raise DataError(f"No item is selected. The columns are {listing(table.names, 12)}.")
    for item in items:
        if item in taken:
            raise DataError(f"Column {item!r} is given both as an item and as `{taken[item]}`. Choose one.")
    return items


def _reversed_items(table: Table, items: list[str], selection: Selection | None) -> list[str]:
    if selection is None:
        return []
    chosen = table.select(selection, "reverse", skip=set(table.names) - set(items))
    if others := [name for name in chosen if name not in items]:
        raise DataError(f"`reverse` names {listing(map(repr, others))}, which `items` does not select.")
    return chosen
