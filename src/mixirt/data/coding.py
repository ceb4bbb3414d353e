"""From the codes that people typed to the categories 0, 1, 2… of a model, and back."""

import warnings
from collections import defaultdict
from collections.abc import Collection
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled_unlocked
from mixirt.data.answers import span
from mixirt.data.cells import first, subsample
from mixirt.data.direction import item_rest_z, off_scale_codes
from mixirt.data.responses import Responses
from mixirt.data.scales import item_scales
from mixirt.data.shifted_codes import BINS, refuse_shifted, shares_without_end
from mixirt.data.skip_rules import SkipRule, without_skips
from mixirt.data.table import match
from mixirt.data.whole_numbers import NO_ANSWER, tally
from mixirt.errors import DataError, DataNotice, listing
from mixirt.parallel import in_slices

_UNSEEN = -2


class Coding(BaseModel):
    """What a fit knows of its items' codes. It holds no person's answers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    items: tuple[str, ...]
    categories: tuple[tuple[int, ...], ...]  # per item, the codes that someone chose, in trait order
    steps: tuple[tuple[int, ...], ...]  # per item, the k of each threshold_k
    set_aside: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    valid: tuple[int, ...] = ()  # the test's codes, if they reach beyond the categories
    scales: dict[str, tuple[int, ...]] = {}  # the codes of each item that does not offer all the valid ones
    # [lowest or highest code, bin of the mean answer]: the share of people who never gave that code
    without_end: tuple[tuple[float, ...], ...] = ()
    asked_if: tuple[SkipRule, ...] = ()  # each after the rules that gate its stems

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        sizes = [len(steps) + 1 for steps in self.steps]
        if len(self.items) != len(sizes) or [len(set(codes)) for codes in self.categories] != sizes:
            raise ValueError("each item needs its categories, and a step for each after the first")
        if any(abs(code) >= -NO_ANSWER for codes in self.categories for code in codes):
            raise ValueError("a code is too large")
        if self.without_end and [len(shares) for shares in self.without_end] != [BINS] * 2:
            raise ValueError(f"each end of the scale needs {BINS} shares")
        return self

    @classmethod
    def learn(
        cls,
        data: Responses,
        rows: Bools,
        rated: Collection[Collection[str]] = (),
        unordered: Collection[str] = (),
        keyed_alike: Collection[Collection[str]] | None = None,
    ) -> Self:
        """The coding of the rows that enter a fit.

        In each set of `rated`, the items on one scale keep every category that any of them has. The direction
        of those that are `unordered` is not checked. Directions are compared within each set that is
        `keyed_alike`; by default, among all the items.
        """
        lettered = [item for item in data.recipe.lettered if item in data.items and item not in unordered]
        if lettered:
            raise DataError(
                f"The answers to {listing(lettered)} are letters, which have no order. To score them "
                "right or wrong, give the `key`; to model each option, use the family 'nominal'; or list "
                "them from lowest to highest in `order`."
            )
        fitted = slice(None) if rows.all() else rows
        tallies = {item: tally(typed[fitted]) for item, typed in zip(data.items, data.values.T, strict=True)}
        seen = {item: sorted(counts) for item, counts in tallies.items()}
        used = {item: codes for item, codes in seen.items() if len(codes) > 1}
        set_aside = tuple(item for item in seen if item not in used)
        if not used:
            raise DataError(
                f"No item has two different answers among the {np.count_nonzero(rows):,} rows to fit. "
                "Check `items`, `missing` and `key`."
            )
        if not rows.all():  # the other rows are scored too, and show which codes an item offers
            tallies = {item: tally(typed) for item, typed in zip(data.items, data.values.T, strict=True)}
        scales = item_scales(data.table, data.recipe, {item: tallies[item] for item in used}, data.reverse)
        split = []
        for together in rated:
            members = used.keys() & together
            split += _split_scale_notices({item: scales[item] for item in used if item in members})
            for item in members:
                alike = [other for other in members if scales[other] == scales[item]]
                used[item] = _shared_categories(item, alike, seen, scales[item], data.reverse)
        categories, steps = [], []
        for item, codes in used.items():
            direction = -1 if item in data.reverse else 1
            categories.append(tuple(codes[::direction]))
            steps.append(tuple(abs(code - scales[item][::direction][0]) for code in categories[-1][1:]))
        valid = tuple(sorted(set().union(*scales.values(), *seen.values())))
        coding = cls(
            items=tuple(used),
            categories=tuple(categories),
            steps=tuple(steps),
            set_aside=set_aside,
            valid=valid,
            asked_if=data.recipe.asked_if,
            scales={item: tuple(scales[item]) for item in used if tuple(scales[item]) != valid},
        )
        sample = subsample(rows, len(used))
        by_item = data.values.T if len(sample) == len(rows) else data.values.T.take(sample, axis=1)
        values = by_item[[item in used for item in data.items]].T  # [row, item]
        notices = _unchosen_notices({item: used[item] for item in used if item not in unordered}, scales)
        notices += split
        if keyed := [item for item in used if item in unordered and item in data.recipe.key]:
            notices.append(
                f"`key` scores {listing(keyed)} right or wrong. To model each option, leave it out."
            )
        if not used.keys() & unordered:
            notices += coding._check_directions(data, values, data.counts[sample], keyed_alike)
        without_end = shares_without_end(coding.categories, values, data.counts[sample])
        if set_aside:
            notices.insert(0, f"Set aside {listing(set_aside)}: nobody's answers vary (constant or empty).")
        return coding.model_copy(update={"notices": tuple(notices), "without_end": without_end})

    @property
    def reversed(self) -> list[str]:
        return [item for item, codes in zip(self.items, self.categories, strict=True) if codes[0] > codes[-1]]

    @property
    def skip_rules(self) -> list[tuple[list[int], list[int]]]:
        """The positions of each rule's gated items and of its stems, in an order in which to apply them.

        The items are asked only if a stem is above category 0. A rule is left out if the model lacks one of
        its stems, or if nobody gave a stem's lowest answer; its skips are then like any other blanks.
        """
        position = {item: j for j, item in enumerate(self.items)}
        lowest = {item: codes[0] for item, codes in zip(self.items, self.categories, strict=True)}
        return [
            (gated, [position[stem] for stem in rule.stems])
            for rule in self.asked_if
            if rule.stems.items() <= lowest.items()
            and (gated := [position[item] for item in rule.items if item in position])
        ]

    @property
    def offered(self) -> dict[str, tuple[int, ...]]:
        """Each item's codes, including those that nobody chose."""
        valid = tuple(sorted(set(self.valid).union(*self.categories)))
        return {item: self.scales.get(item, valid) for item in self.items}

    def encode(
        self,
        data: Responses,
        rows: Bools | None = None,
        workers: int | None = 1,
        asked: list[str] | None = None,
        unordered: Collection[str] = (),
    ) -> Ints:
        """`codes[row, item]`: each answer's category from 0, or -1 for none and outside `rows` or `asked`.

        An answer that the fit never saw counts as the nearest, or as none if its item is `unordered`.
        """
        codes = np.empty((len(data.values), len(self.items)), np.int8, order="F")
        columns = self._columns(data, asked or self.items)
        unseen = np.zeros(len(self.items), bool)

        def place(some: slice) -> None:
            for column in range(some.start, some.stop):
                unseen[column] = _place(columns[column], np.array(self.categories[column]), codes[:, column])

        in_slices(place, len(columns), len(codes), workers)
        if rows is not None:
            codes[np.flatnonzero(~rows)] = -1
        moved, dropped = [], []
        for column in np.flatnonzero(unseen):
            item, typed, categories = self.items[column], columns[column], self.categories[column]
            for code in sorted(tally(typed[codes[:, column] == _UNSEEN])):
                self._check_range(data, item, code, first(typed == code))
                if item in unordered:
                    codes[typed == code, column] = -1
                    dropped.append(f"{data.recipe.answer(item, code)} in {item}")
                    continue
                nearest = np.abs(np.subtract(categories, code)).argmin()
                codes[typed == code, column] = nearest
                moved.append(f"{code} as {categories[nearest]} in {item}")
        if rows is None and self.without_end and not data.has_stated_codes:
            refuse_shifted(self.categories, self.without_end, columns)
        for how, answers in ("the nearest it did see", moved), ("no answer", dropped):
            if answers:
                message = f"The fit never saw some answers, which count as {how}: {listing(answers)}."
                warnings.warn(message, DataNotice, stacklevel=2)
        return codes

    def decode(self, codes: Ints) -> pd.DataFrame:
        """The typed codes that `codes[row, item]` stand for."""
        return pd.DataFrame(
            {
                item: pd.arrays.IntegerArray(np.array(categories, np.int64)[column], column < 0)
                for item, categories, column in zip(self.items, self.categories, codes.T, strict=True)
            }
        )

    def _columns(self, data: Responses, asked: Collection[str]) -> list[Ints]:
        values = data.values
        if self.asked_if and self.asked_if != data.recipe.asked_if:
            values = without_skips(data.typed, data.items, self.asked_if)[0]
        by_name = dict(zip(data.items, values.T, strict=True))
        names = {item: match(item, by_name) for item in asked}
        if absent := [repr(item) for item, name in names.items() if name is None]:
            present = [item for item, name in names.items() if name]
            how = (
                f'with items="{",".join(present)}"' if 0 < len(present) <= 20 else "by naming them in `items`"
            )
            raise DataError(
                f"The model's items include {listing(absent)}, which these data lack. Select every item; "
                f"or, if only some were asked, score those {how}."
            )
        blank = np.full(len(values), NO_ANSWER, values.dtype)
        columns = []
        for item, categories in zip(self.items, self.categories, strict=True):
            name = names.get(item)
            column = by_name[name] if name else blank
            if name and not self.without_end and name not in data.recipe.order:
                # A fit of format 1 may have a code labelled "Unknown" as a category.
                for code, label in data.table.missing_cells(name).items():
                    if label and code in categories:
                        is_code = (data.frame[name] == code).to_numpy(bool, na_value=False)
                        column = np.where(is_code, code, column).astype(np.int16)
            columns.append(column)
        return columns

    def _check_range(self, data: Responses, item: str, code: int, row: int) -> None:
        valid = set(self.valid).union(*self.categories)
        own = self.scales.get(item, valid)  # inferred from the answers, so it may be one code short
        if not max(min(valid), min(own) - 1) <= code <= min(max(valid), max(own) + 1):
            remedy = f"The model knows the codes {span(own)}. Correct it, or add it to `missing`."
            raise data.table.refusal(item, row, f"the code {code}", remedy)

    def _check_directions(
        self, data: Responses, values: Ints, counts: Floats, keyed_alike: Collection[Collection[str]] | None
    ) -> list[str]:
        """Refuse an end code that behaves like no answer, and name the items that run against the rest."""
        if len(self.items) < 3:
            return []
        counts, recipe, notices = counts.copy(), data.recipe, []
        z = item_rest_z(values, counts)
        stated = {*recipe.key, *recipe.order, *data.table.valid}
        judged = np.array([item not in stated for item in self.items]) & (len(self.valid) > 2)
        suspects, edge, is_clear = off_scale_codes(values, counts, np.sign(z), judged)
        columns = np.flatnonzero(judged & np.isin(values, suspects).any(axis=0)).tolist() if suspects else []
        holders = [self.items[column] for column in columns]
        if not all(code in data.table.answer_labels(item) for item in holders for code in suspects):
            subject, them = ("codes", "them") if suspects[1:] else ("code", "it")
            message = (
                f"The {subject} {listing(suspects)} may not belong to the scale of {listing(holders)}: on "
                f"the other items, people who gave {them} are more like everyone else than like those who "
                f"gave {edge}. An extreme response style can look the same, so check the codebook. For no "
                f"answer, give missing={suspects}. If all codes are answers, give "
                f'codes="{self.valid[0]}:{self.valid[-1]}".'
            )
            if is_clear:
                raise DataError(message)
            notices.append(message)
        signs = np.array([-1 if item in data.reverse else 1 for item in self.items])
        is_opposed = np.zeros(len(z), bool)
        for together in [self.items] if keyed_alike is None else keyed_alike:
            if (own := np.array([item in together for item in self.items])).sum() > 2:
                within = signs[own] * (z if own.all() else item_rest_z(values[:, own], counts))
                is_opposed[own] |= within * (-1 if (within < 0).sum() > (within > 0).sum() else 1) < -3
        if opposed := [self.items[column] for column in np.flatnonzero(is_opposed)]:
            notices.append(
                f"{listing(opposed, most=12)} {'run' if opposed[1:] else 'runs'} against the other items. "
                "An item worded the other way round belongs in `reverse`; for a scored item, check the key."
            )
        return notices


@compiled_unlocked
def _place(typed: Ints, categories: Ints, codes: Ints) -> bool:
    """Fill in each answer's position among the categories, and say whether any has none."""
    for row in range(len(typed)):
        codes[row] = -1 if typed[row] == NO_ANSWER else _UNSEEN
    for position in range(len(categories)):
        category, code = np.int16(categories[position]), np.int8(position)
        for row in range(len(typed)):
            codes[row] = code if typed[row] == category else codes[row]
    lowest = np.int8(0)
    for row in range(len(typed)):
        lowest = min(lowest, codes[row])
    return bool(lowest == _UNSEEN)


def _shared_categories(
    item: str, alike: list[str], seen: dict[str, list[int]], scale: list[int], reverse: list[str]
) -> list[int]:
    """The codes of `item` that stand for a category which someone chose in any of the items `alike`."""
    codes: set[int] = set()
    for other in alike:
        is_mirrored = (other in reverse) != (item in reverse)
        codes.update(scale[0] + scale[-1] - code if is_mirrored else code for code in seen[other])
    return sorted(codes)


def _split_scale_notices(scales: dict[str, list[int]]) -> list[str]:
    items_by_scale = defaultdict(list)
    for item, codes in scales.items():
        items_by_scale[span(codes)].append(item)
    if len(items_by_scale) < 2:
        return []
    named = "; ".join(f"{codes} for {listing(items)}" for codes, items in items_by_scale.items())
    return [
        f"The rating scales differ: {named}. Only scales of one length share their steps. If all these "
        "items offered the same answers, give `codes`."
    ]


def _unchosen_notices(used: dict[str, list[int]], scales: dict[str, list[int]]) -> list[str]:
    items_by_gap = defaultdict(list)
    for item, codes in used.items():
        if unchosen := set(scales[item]) - set(codes):
            items_by_gap[span(unchosen)].append(item)
    gaps = [f"{codes} in {listing(items)}" for codes, items in items_by_gap.items()]
    named = "; ".join(gaps[:6]) + ("; and more" if gaps[6:] else "")
    return [f"Nobody chose {named}. Such a category gets no threshold."] if gaps else []
