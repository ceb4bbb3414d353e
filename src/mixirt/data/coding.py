"""From the codes that people typed to the categories 0, 1, 2… of a model, and back."""

import math
import warnings
from collections import defaultdict
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from mixirt.arrays import Bools, Ints
from mixirt.compiled import compiled_unlocked
from mixirt.data.answers import span
from mixirt.data.cells import first
from mixirt.data.direction import agreement, off_scale_codes
from mixirt.data.responses import Responses
from mixirt.data.table import match
from mixirt.data.whole_numbers import NO_ANSWER, tally
from mixirt.errors import DataError, DataNotice, listing
from mixirt.parallel import in_slices

_UNSEEN = -2
_ANSWERS_SEEN = 400_000  # plenty to tell how the items run


class Coding(BaseModel):
    """What a fit knows of its items' codes. It holds no person's answers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    items: tuple[str, ...]
    categories: tuple[tuple[int, ...], ...]  # per item, the codes that someone chose, in trait order
    steps: tuple[tuple[int, ...], ...]  # per item, the k of each threshold_k
    set_aside: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    valid: tuple[int, ...] = ()  # the test's codes, if they reach beyond the categories

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        sizes = [len(steps) + 1 for steps in self.steps]
        if len(self.items) != len(sizes) or [len(set(codes)) for codes in self.categories] != sizes:
            raise ValueError("each item needs its categories, and a step for each after the first")
        if any(abs(code) >= -NO_ANSWER for codes in self.categories for code in codes):
            raise ValueError("a code is too large")
        return self

    @classmethod
    def learn(cls, data: Responses, rows: Bools) -> Self:
        """The coding of the rows that enter a fit."""
        fitted = slice(None) if rows.all() else rows
        seen = {
            item: sorted(tally(typed[fitted])) for item, typed in zip(data.items, data.values.T, strict=True)
        }
        used = {item: codes for item, codes in seen.items() if len(codes) > 1}
        set_aside = tuple(item for item in seen if item not in used)
        if not used:
            raise DataError(
                f"No item has two different answers among the {np.count_nonzero(rows):,} rows to fit. "
                "Check `items`, `missing` and `key`."
            )
        scales = _scales(data, used)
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
        )
        notices = _unchosen_notices(used, scales) + coding._direction_notices(data, rows)
        if set_aside:
            notices.insert(0, f"Set aside {listing(set_aside)}: nobody's answers vary (constant or empty).")
        return coding.model_copy(update={"notices": tuple(notices)})

    @property
    def reversed(self) -> list[str]:
        return [item for item, codes in zip(self.items, self.categories, strict=True) if codes[0] > codes[-1]]

    def encode(self, data: Responses, rows: Bools | None = None, workers: int | None = 1) -> Ints:
        """`codes[row, item]`: each answer's category from 0, or -1 for no answer and outside `rows`."""
        codes = np.empty((len(data.values), len(self.items)), np.int8, order="F")
        columns, unseen, moved = self._columns(data), np.zeros(len(self.items), bool), []

        def place(some: slice) -> None:
            for column in range(some.start, some.stop):
                unseen[column] = _place(columns[column], np.array(self.categories[column]), codes[:, column])

        in_slices(place, len(columns), len(codes), workers)
        codes[np.flatnonzero([] if rows is None else ~rows)] = -1
        for column in np.flatnonzero(unseen):
            item, typed, categories = self.items[column], columns[column], self.categories[column]
            for code in sorted(tally(typed[codes[:, column] == _UNSEEN])):
                self._check_range(data, item, code, first(typed == code))
                nearest = np.abs(np.subtract(categories, code)).argmin()
                codes[typed == code, column] = nearest
                moved.append(f"{code} as {categories[nearest]} in {item}")
        if moved:
            message = (
                f"The fit never saw some answers, which count as the nearest it did see: {listing(moved)}."
            )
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

    def _columns(self, data: Responses) -> list[Ints]:
        by_name = dict(zip(data.items, data.values.T, strict=True))
        names = [match(item, by_name) for item in self.items]
        if absent := [repr(item) for item, name in zip(self.items, names, strict=True) if name is None]:
            raise DataError(
                f"The model's items include {listing(absent)}, which these data lack. Select every item in "
                "`items`; for one that was not asked, add an empty column."
            )
        return [by_name[name] for name in names if name is not None]

    def _check_range(self, data: Responses, item: str, code: int, row: int) -> None:
        valid = set(self.valid).union(*self.categories)
        if not min(valid) <= code <= max(valid):
            remedy = f"The model knows the codes {span(valid)}. Correct it, or add it to `missing`."
            raise data.table.refusal(item, row, f"the code {code}", remedy)

    def _direction_notices(self, data: Responses, rows: Bools) -> list[str]:
        if len(self.items) < 3:
            return []
        every = 1 + int(np.count_nonzero(rows)) * len(self.items) // _ANSWERS_SEEN
        sample = slice(None, None, every) if rows.all() else np.flatnonzero(rows)[::every]
        values, counts = (
            np.array([typed[sample] for typed in self._columns(data)]).T,
            data.counts[sample].copy(),
        )
        z = agreement(values, counts)
        recipe, notices = data.recipe, []
        judged = np.array([item not in recipe.key and item not in recipe.order for item in self.items])
        judged &= len(self.valid) > 2 and not recipe.codes
        suspects, edge = off_scale_codes(values, counts, np.sign(z), judged)
        if suspects:
            subject, them = ("codes", "them") if suspects[1:] else ("code", "it")
            notices.append(
                f"The {subject} {listing(suspects)} may not belong to the scale: on the other items, people "
                f"who gave {them} are more like everyone else than like those who gave {edge}. A code for "
                "no answer belongs in `missing`. If all are answers, list them in `codes`."
            )
        z *= [-1 if item in data.reverse else 1 for item in self.items]
        majority = -1 if (z < 0).sum() > (z > 0).sum() else 1
        if opposed := [self.items[column] for column in np.flatnonzero(z * majority < -3)]:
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


def _scales(data: Responses, used: dict[str, list[int]]) -> dict[str, list[int]]:
    """The codes that each item offered, as far as the keywords and the other items tell."""
    recipe = data.recipe
    scales = {item: list(range(len(answers))) for item, answers in recipe.order.items()}
    scales |= {item: [0, 1] for item in recipe.key}
    rest = {item: codes for item, codes in used.items() if item not in scales}
    lowest = min((codes[0] for codes in rest.values()), default=0)
    binary = [item for item, codes in rest.items() if codes == [lowest, lowest + 1]]
    if len(binary) > 1 and not recipe.codes:  # a test that mixes right/wrong items with longer ones
        scales |= {item: rest.pop(item) for item in binary}
    if pooled := sorted(set().union(*rest.values())):
        stride = math.gcd(*(code - pooled[0] for code in pooled))
        scale = list(recipe.codes or range(pooled[0], pooled[-1] + 1, stride))
        scales |= dict.fromkeys(rest, scale)
    return scales


def _unchosen_notices(used: dict[str, list[int]], scales: dict[str, list[int]]) -> list[str]:
    items_by_gap = defaultdict(list)
    for item, codes in used.items():
        if unchosen := set(scales[item]) - set(codes):
            items_by_gap[span(unchosen)].append(item)
    gaps = [f"{codes} in {listing(items)}" for codes, items in items_by_gap.items()]
    named = "; ".join(gaps[:6]) + ("; and more" if gaps[6:] else "")
    return [f"Nobody chose {named}. Such a category gets no threshold."] if gaps else []
