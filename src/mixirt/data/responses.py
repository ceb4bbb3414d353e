"""People's answers, checked and ready to fit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from mixirt.arrays import Bools
from mixirt.data import options
from mixirt.data.answers import read_answers, span
from mixirt.data.cells import CodeList, first
from mixirt.data.design import design_notices, pattern_counts, read_design
from mixirt.data.item_guess import guess_items
from mixirt.data.labels import direction, polarity, same_answers
from mixirt.data.long_form import long_columns, widened
from mixirt.data.recipe import ALL_ITEMS, Recipe
from mixirt.data.scales import lowest_answers, one_two_notice, reversed_items
from mixirt.data.skip_recognition import SkipSearch, recognition_notice
from mixirt.data.skip_rules import (
    SkipRule,
    contradiction_notices,
    declared_rules,
    in_order,
    rule_of,
    with_stems,
    without_skips,
)
from mixirt.data.table import PrivateNotice, Selection, Table, match, plain_selection
from mixirt.data.totals import refuse_totals_row
from mixirt.data.whole_numbers import NO_ANSWER, tally
from mixirt.errors import DataError, listing, suggestion

Code = int | float | str
Codes = Code | Iterable[Code]


class AnyOf(tuple[str, ...]):
    """As `items`, it selects those of an item bank's names that the table has."""


class Responses:
    """People's answers to the items, with their covariates and survey design, checked and ready to fit.

    Columns are selected by a list, a range "a:z" or a pattern "q*".

    Args:
        frame: A table with a row per person: pandas, Polars, NumPy or a dict of columns.
        items: The item columns. By default, every column without another role. The rest serve as covariates.
        missing: Codes or labels that mean no answer: one list for the items, or a mapping from columns
            to lists, such as `{"q*": [7, 9], "age": -999}`. Labels such as "Refused" need no listing.
        codes: Every valid value, such as "0:10": one list for the items, or a mapping from columns to
            lists. It replaces the search for undeclared missing codes, and any other value is refused.
        id: The column that identifies people in the scores.
        reverse: Items that are worded against the trait. Each is reversed on its own scale.
        key: The right options of multiple-choice items, one per item or as a mapping from item to option.
        order: Answers in words, or value labels, from lowest to highest: one list, or a mapping from
            items to lists.
        asked_if: Skip rules, such as `{"q3:q9": "q1,q2"}`: these items were asked only if one of those is
            above its lowest answer. Their skips count as no answer, however they were coded. A fit also
            applies any rule that the data plainly show, unless `asked_if="none"` says that there is none.
        freq: The column that counts the people who gave each row's answers.
        weight: The column of sampling weights.
        strata: The column of strata.
        psu: The column of primary sampling units.
        replicates: The columns of replicate weights.
        replicate_method: "jk1", "jk2", "jkn", "brr", "fay:RHO" or "sdr".
        replicate_scale: In place of a method, the variance multiplier of all replicates or of each.
        lone_psu: What a stratum with one PSU adds to variances: "adjust", "average" or "certainty".
        subpopulation: A true/false column. Only its people are analysed, within the whole design.
        categorical: Numeric covariates to treat as categories, or a mapping from column to reference level.
        long: For a table with a row per answer, its person, item and response columns. With a row per visit,
            its person and occasion columns: the item q1 then becomes q1_OCCASION for each occasion.
        recipe: The `recipe` of other data. It supplies the keywords that read these rows the same way.

    Attributes:
        frame: The table as given, as a pandas data frame.
        items: The names of the item columns.
        n: The number of people with at least one answer.
        reverse: The items whose highest code counts as lowest, by their labels and the keyword.
        labels: The variable labels of an SPSS, Stata, SAS or Qualtrics file, by column.
        notices: What was decided or set aside in reading. These may quote rows; saved results never do.

    Raises:
        DataError: If the table cannot be used as it is. The message names the column, row and remedy.

    Examples:
        >>> table = {"q1": [0, 1, 9], "q2": [1, 2, 0], "age": [34, -999, 51]}
        >>> Responses(table, items="q*", missing={"q1": 9, "age": -999})
        3 people with answers, in 3 rows
        2 items: q1 and q2
        Codes: 0 to 2
        Read as no answer: 9 in q1 and -999 in age
    """

    def __init__(
        self,
        frame: Any,
        items: Selection | None = None,
        *,
        missing: Codes | Mapping[str, Codes] | None = None,
        codes: Codes | Mapping[str, Codes] | None = None,
        id: str | None = None,
        reverse: Selection | None = None,
        key: Iterable[Code] | Mapping[str, Any] | pd.DataFrame | None = None,
        order: Iterable[Code] | Mapping[str, Iterable[Code]] | None = None,
        asked_if: Mapping[Any, Selection | None] | str | None = None,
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
        items, long, categorical = map(plain_selection, (items, long, categorical))
        recipe = recipe or Recipe()
        long = long_columns(table, long or recipe.keywords(table.names)["long"])
        long_items: list[str] = []
        worded = key is not None or order is not None
        if long:
            others = [*long, *filter(None, [id, freq, weight, strata, psu, subpopulation])]
            guess = partial(guess_items, taken=others, missing=CodeList(), worded=worded)
            wide, long_items, items = widened(table, long, items, guess)
            table = Table(wide, id or long[0])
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
        taken = {name: role for role, name in self.roles.items()} | dict.fromkeys(replicates, "replicates")
        missing, column_missing = options.by_column(table, missing, "missing", taken)
        missing = tuple(dict.fromkeys(recipe.missing + options.missing_codes(missing)))
        for name, earlier in saved["missing"].items():
            if name != ALL_ITEMS:
                column_missing[name] = tuple(dict.fromkeys(earlier + column_missing.get(name, ())))
        codes, column_codes = options.by_column(table, codes, "codes", taken)
        stated = set(column_codes)
        column_codes = {name: own for name, own in saved["codes"].items() if name != ALL_ITEMS} | column_codes
        table.missing = {name: CodeList(own) for name, own in column_missing.items()}
        table.valid = {name: CodeList(own) for name, own in column_codes.items()}
        references = saved["categorical"] | options.reference_levels(table, categorical)
        if items is None:
            items = guess_items(table, [*taken, *references], CodeList(missing), worded)
        self.items = _item_columns(table, items, taken)
        self.reserved = {*self.items, *taken}  # the columns that a pattern of covariates passes over
        refuse_totals_row(table, self.items)

        codes = options.valid_codes(codes)
        self.has_stated_codes = bool(codes or stated & set(self.items))  # by keyword, and not by the recipe
        for item in self.items:
            table.missing[item] = CodeList(missing + column_missing.get(item, ()))
        right = options.right_answers(table, self.items, saved["key"] if key is None else key)
        self.has_key_by_position = options.is_by_position(key)
        scored = (
            list(right) if options.are_scored(table, right, codes, recipe.key if key is None else {}) else []
        )
        if scored:
            right = {}
            column_codes |= dict.fromkeys(scored, ("0:1",))
            table.valid |= dict.fromkeys(scored, CodeList(["0:1"]))
        codes = codes or recipe.codes
        for item in self.items:
            options.check_item_codes(item, table.valid.get(item))
            if codes:
                table.valid.setdefault(item, CodeList(map(str, codes)))
        unkeyed = [item for item in self.items if item not in right]
        own_orders = options.categorical_orders(table, unkeyed)
        self.stated_order = options.answer_orders(table, unkeyed, saved["order"] if order is None else order)
        orders = own_orders | self.stated_order
        letters = options.lettered_options(table, [item for item in unkeyed if item not in orders])
        self.recipe = Recipe(
            missing=missing,
            codes=codes,
            column_missing=column_missing,
            column_codes=column_codes,
            key=right,
            order=orders | letters,
            lettered=tuple(letters),
            id=id,
            long=tuple(long),
            categorical=references,
        )
        self.typed, notices = read_answers(table, self.items, self.recipe)  # [row, item], not reversed
        self.values = self.typed  # the same, with no answer where a rule skips an item
        self.notices = [*table.source.notices, *notices]
        self.stated_reverse = _reversed_items(table, self.items, reverse)
        self._set_directions(recipe, reverse is None, own_orders if order is None else {})
        self.counts = np.ones(len(self.frame)) if freq is None else pattern_counts(table, self.roles["freq"])
        declared = declared_rules(table, self.items, asked_if)
        self._always_asked = {item for gated, stems in declared if not stems for item in gated}
        rules = [rule_of(gated, stems, self._lowest, self.typed) for gated, stems in declared if stems]
        self.notices += self._skip(
            rules if declared else [self._in_own_codes(r, recipe) for r in recipe.asked_if]
        )
        if len(self.items) < len(table.names) and not self.answered.all():
            self.counts = self.counts * ~table.empty_rows  # beside other columns, such a row is spacing
        self.design = read_design(
            table, self.roles, self.counts, replicates, replicate_method, replicate_scale, lone_psu
        )
        analysed = self.answered & self.design.inside if self.design else self.answered
        self.n = int(self.counts[analysed].sum())
        self.ids = None if id is None else _tidy_ids(self.frame[id])
        self.labels = table.source.labels
        self.paths = table.source.paths  # the files read, which no output may overwrite
        self.truth: pd.DataFrame | None = None  # each simulated person's trait and class

        if self.design:
            self.notices += design_notices(table, self.roles, self.design)
        if unselected := [repr(item) for item in long_items if item not in self.items]:
            detail = f"The answers to {listing(unselected)} are not used."
            self.notices.append(
                PrivateNotice.of(f"`items` leaves out {len(unselected)} of the items.", detail)
            )
        if scored:
            self.notices.append(f"The answers to {listing(scored)} are scored already, so no key is applied.")
        if right and unkeyed:
            self.notices.append(f"`key` leaves out {listing(unkeyed)}, so their codes count as scores.")
        if self.ids is not None and (repeats := self.ids.duplicated() & self.ids.notna()).any():
            detail = f"The first repeat is in {self.row_label(first(repeats))}."
            self.notices.append(PrivateNotice.of("An id is repeated. Each row counts as a person.", detail))

    def _set_directions(
        self, saved: Recipe, inherits: bool, categoricals: Mapping[str, tuple[str, ...]]
    ) -> None:
        """pandas orders a labelled column's categories by their codes, so those are read as labels too.

        If it `inherits` the `saved` reversals, an answer counts as it did there, whatever its code is here.
        """
        table, stated = self.table, {*self.recipe.key, *self.recipe.order}
        words = {
            item: own
            for item in self.items
            if item not in stated and (own := options.answer_words(table, item))
        }
        labels = {
            item: {int(c): label for c, label in table.answer_labels(item).items() if isinstance(c, float)}
            for item in words
        }
        labels |= {item: self.recipe.words(item) for item in categoricals}
        reverse, settled, worded = self.stated_reverse, {}, []
        if inherits:
            reverse = [name for item in saved.reverse if (name := table.match(item)) in self.items]
            # Reversing every item of bare numbers only turned their codes, which words do for themselves.
            if saved.reverses_all and not (saved.labels or saved.order):
                worded = [name for name in reverse if name in words or name in self.recipe.order]
                reverse = [name for name in reverse if name not in worded]
            reverse = [name for name in reverse if name not in self.recipe.key or name in saved.key]
            for item in (*saved.labels, *saved.order):
                if (name := table.match(item)) in self.items and name not in self.recipe.key:
                    own, known = words.get(name) or self.recipe.words(name), saved.words(item)
                    same = [new for _, new in sorted(same_answers(own, known).items())]
                    is_opposed = same[0] > same[-1] if same[1:] else direction(own) * direction(known) < 0
                    if name in self.stated_order and own != known:  # a new `order` takes the labels' place
                        is_opposed = direction(known) < 0 and (item in saved.labels or name in reverse)
                    settled[name] = (name in reverse) != is_opposed
                    labels.pop(name, None)
        turned, notices = reversed_items(self.items, self.values, labels, reverse)
        self.reverse = (
            [item for item in self.items if settled.get(item, item in turned)] if settled else turned
        )
        if words or self.reverse:
            is_partial = inherits and saved.reverse and not saved.reverses_all
            every = len(self.reverse) == len(self.items) and not is_partial
            found = {"labels": words, "reverse": tuple(self.reverse), "reverses_all": every}
            self.recipe = self.recipe.model_copy(update=found)
        if worded:
            notices.append(
                f"The recipe reverses the codes of every item. The answers to {listing(worded)} are words "
                "here, so their own order is followed. To turn them all the same, name them in `reverse`."
            )
        stated |= {
            *reverse,
            *settled,
            *(item for item in labels if any(map(polarity, labels[item].values()))),
        }
        self.direction_notices = notices + one_two_notice(self.items, self.values, stated)
        self.notices += self.direction_notices

    def _in_own_codes(self, rule: SkipRule, saved: Recipe) -> SkipRule:
        """A saved rule, for rows in which the lowest answers may have other codes."""

        def lowest(item: str, code: int) -> int:
            name = self.table.match(item) or item
            own = self.recipe.words(name)
            end = max(own, default=0) if name in self.reverse else 0
            return same_answers(saved.words(item), own).get(code, end if name in self.recipe.order else code)

        parts = {"items": rule.items, "stems": rule.stems}
        return rule.model_copy(
            update={k: {i: lowest(i, c) for i, c in part.items()} for k, part in parts.items()}
        )

    def _skip(self, rules: Sequence[SkipRule]) -> list[str]:
        """Apply these rules, and give their notices."""
        notices = []
        if rules := in_order(rules):
            self.recipe = self.recipe.model_copy(update={"asked_if": rules})
            self.values = without_skips(self.typed, self.items, rules)[0]
            notices = contradiction_notices(self.table, self.typed, self.items, self.counts, rules)
        self.answered: Bools = self.values.max(axis=1) != NO_ANSWER  # [row]
        return notices

    @cached_property
    def _lowest(self) -> dict[str, int]:
        return lowest_answers(self.table, self.recipe, self.items, self.typed, self.reverse)

    def with_evident_skips(self) -> "Responses":
        """Apply any further skip rules that the answers plainly show, as a fit does by default.

        Returns:
            `Responses` under those rules, with a notice that names them. If there are none, it is this
            object.

        Examples:
            >>> import mixirt as mx
            >>> frame = mx.example().frame.loc[:, "interest":"guilt"].astype(float)
            >>> frame.loc[frame["interest"] == 0, "mood":] = None
            >>> len(mx.Responses(frame).with_evident_skips().recipe.asked_if)
            1
        """
        if self.truth is not None or self._always_asked >= set(self.items):
            return self
        data, found, notices = self, [], []
        while rule := data._evident_rule():
            found.append(rule)
            data = copy(data)
            notices = data._skip([*data.recipe.asked_if, rule])
        if found:
            named = recognition_notice(found, data.recipe.asked_if, self.items)
            data.notices = list(dict.fromkeys([named, *self.notices, *notices]))
        return data

    def _evident_rule(self) -> SkipRule | None:
        known = self.recipe.asked_if
        search = SkipSearch(self.values, list(self._lowest.values()), self.counts)
        for positions in search.rules([j for j, item in enumerate(self.items) if item in self._always_asked]):
            gated, stems = ([self.items[j] for j in part] for part in positions)
            settled = with_stems(known, stems)
            for rule in known:
                if rule.stems.keys() <= set(stems):
                    settled.update(rule.items)
            if gated := [item for item in gated if item not in settled]:
                return rule_of(gated, stems, self._lowest, self.typed)
        return None

    @property
    def shareable_notices(self) -> list[str]:
        """The notices for reports and saved results, which hold nothing about any person.

        Examples:
            >>> import mixirt as mx
            >>> mx.example().shareable_notices[0]
            "Simulated data: this is mixirt's built-in example, and nobody in it is real."
        """
        return [notice.shareable if isinstance(notice, PrivateNotice) else notice for notice in self.notices]

    def row_label(self, row: int) -> str:
        """Name a row as messages do.

        Args:
            row: Its position in `frame`, from 0.

        Returns:
            The words that point to it.

        Examples:
            >>> import mixirt as mx
            >>> mx.Responses({"calm": [0, 1, 2], "tense": [2, 1, 0]}).row_label(0)
            'row 1 (index 0)'
        """
        return self.table.row_label(row)

    def __repr__(self) -> str:
        codes = {code for typed in self.values.T for code in tally(typed)}
        lines = [
            f"{self.n:,} people with answers, in {len(self.frame):,} rows",
            f"{len(self.items)} items: {listing(self.items, most=12)}",
            f"Codes: {span(codes) or 'none'}",
        ]
        if missing := self.recipe.missing_listed:
            lines.append(f"Read as no answer: {listing(missing, most=12)}")
        if self.reverse:
            lines.append(f"Reversed: {listing(self.reverse, most=12)}")
        lines += [f"Asked: {rule}" for rule in self.recipe.asked_if]
        return "\n".join([*lines, *self.notices])


_KEYWORDS = tuple(signature(Responses).parameters)[1:-1]  # without `frame` and `**unknown`


def refuse_unknown(keywords: Iterable[str], also: Iterable[str] = ()) -> None:
    known = [*_KEYWORDS, *also]
    for keyword in keywords:
        if keyword not in known:
            raise DataError(f"There is no keyword {keyword!r}. {suggestion(keyword, known)}")


def _tidy_ids(ids: pd.Series) -> pd.Series:
    """SPSS and SAS store the id 93705 as 93705.0."""
    return ids.convert_dtypes() if pd.api.types.is_float_dtype(ids) else ids


def _item_columns(table: Table, selection: Selection, taken: Mapping[str, str]) -> list[str]:
    if isinstance(selection, AnyOf):
        plain = {_plain_name(name): name for name in table.names if not match(name, selection)}
        for item in selection:
            if not table.match(item) and (near := plain.get(_plain_name(item))):
                raise DataError(f"Column {near!r} is nearly the item {item!r}. Rename it, or give `items`.")
        if not (found := [item for item in selection if table.match(item)]):
            raise DataError(
                f"No column is named as an item ({listing(selection)}). Give them the same names."
            )
        selection = found
    items = table.select(selection, "items", skip=taken)
    if not items:
        raise DataError(f"No item is selected. The columns are {listing(table.names, 12)}.")
    for item in items:
        if item in taken:
            raise DataError(f"Column {item!r} is given both as an item and as `{taken[item]}`. Choose one.")
    return items


def _plain_name(name: str) -> str:
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", name).casefold()


def _reversed_items(table: Table, items: list[str], selection: Selection | None) -> list[str]:
    if selection is None:
        return []
    chosen = table.select(selection, "reverse", skip=set(table.names) - set(items))
    if others := [name for name in chosen if name not in items]:
        raise DataError(f"`reverse` names {listing(map(repr, others))}, which `items` does not select.")
    return chosen
