"""From the cells of the item columns to whole-number codes."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from mixirt.arrays import Ints
from mixirt.data.cells import TRUTHS, Cell, distinct, first, folded, meaning, shown
from mixirt.data.recipe import Recipe
from mixirt.data.strays import stray_codes
from mixirt.data.table import Table
from mixirt.data.whole_numbers import NO_ANSWER, copy_whole_numbers, tally
from mixirt.errors import DataError, listing, suggestion

MAX_ITEMS = 5_000
MAX_CATEGORIES = 101


class _BadCell(Exception):
    """What a cell holds, and the remedy."""


def read_answers(table: Table, items: list[str], recipe: Recipe) -> Ints:
    """`values[row, item]`, after missing codes, text order and key."""
    if len(items) > MAX_ITEMS:
        raise DataError(f"{len(items):,} items are selected; the limit is {MAX_ITEMS:,}. Select fewer.")
    values = np.empty((len(table.frame), len(items)), np.int16, order="F")
    typed: dict[str, Counter[int]] = {}  # how often each number was typed, in the items that hold numbers
    copied = copy_whole_numbers([table.frame[item] for item in items], values)
    for column, item in enumerate(items):
        if column in copied and (counted := _as_typed(table, item, values[:, column], recipe)):
            typed[item] = counted
            continue
        cells, positions = distinct(table.frame[item])
        cells = _without_missing(table, item, cells, positions, recipe)
        values[:, column] = np.array(_codes(table, item, cells, positions, recipe), np.int16)[positions]
        if item not in recipe.order:
            typed[item] = _tally(cells, positions)
    if not recipe.codes:
        for keyed in (False, True):  # options and scores are different scales
            _refuse_strays(
                table, {i: counted for i, counted in typed.items() if (i in recipe.key) == keyed}, recipe
            )
    return values


def _as_typed(table: Table, item: str, codes: Ints, recipe: Recipe) -> Counter[int] | None:
    """Blank the missing codes and tally the rest; None for an item that must be read cell by cell."""
    if item in recipe.key or item in recipe.order or item in table.source.value_labels:
        return None
    counted = tally(codes)
    for code in counted.keys() & set(map(meaning, recipe.missing)):
        np.putmask(codes, codes == code, NO_ANSWER)
        del counted[code]
    is_valid = len(counted) <= MAX_CATEGORIES and (not recipe.codes or counted.keys() <= set(recipe.codes))
    return counted if is_valid else None


def _without_missing(
    table: Table, item: str, cells: list[Cell], positions: Ints, recipe: Recipe
) -> list[Cell]:
    """The cells with None for each that `missing` names, by its code or by its value label."""
    missing = set(map(folded, recipe.missing))
    labels = table.source.value_labels.get(item, {})
    cells = [None if {folded(cell), folded(labels.get(cell, cell))} & missing else cell for cell in cells]
    for code, label in table.non_answers(item).items():
        if code in cells and code not in recipe.codes:
            remedy = "Add it to `missing`. If it is an answer on the scale, list the valid ones in `codes`."
            row = first(positions == cells.index(code))
            raise table.refusal(item, row, f"the code {shown(code)}, labelled {label!r},", remedy)
    return cells


def _codes(table: Table, item: str, cells: list[Cell], positions: Ints, recipe: Recipe) -> list[int]:
    """The code of each of an item's different cells."""
    codes = []
    for position, cell in enumerate(cells):
        try:
            codes.append(NO_ANSWER if cell is None else _code(cell, item, cells, recipe))
        except _BadCell as bad:
            row, (holds, remedy) = first(positions == position), bad.args
            if row == 0 and _is_wordy(table) and any(isinstance(other, float) for other in cells):
                remedy = f"If that row is a second header, of labels or units, delete it. {remedy}"
            raise table.refusal(item, row, holds, remedy) from None
    if (count := len(set(codes) - {NO_ANSWER})) > MAX_CATEGORIES:
        raise DataError(
            f"Column {item!r} has {count:,} different values; an item may have {MAX_CATEGORIES}. "
            "Leave it out of `items`, or group its values."
        )
    return codes


def _is_wordy(table: Table) -> bool:
    """Whether the first row holds more words than numbers."""
    kinds = Counter(type(meaning(cell)) for cell in table.frame.iloc[0])
    return kinds[str] > kinds[float]


def _code(cell: float | str, item: str, cells: list[Cell], recipe: Recipe) -> int:
    text = shown(cell).casefold()
    if order := recipe.order.get(item):
        ranks = [answer.casefold() for answer in order]
        if text not in ranks:
            remedy = f"{suggestion(text, order)} Otherwise add it to `order` or to `missing`."
            raise _BadCell(f"{shown(cell)!r}, which `order` does not list,", remedy)
        return ranks.index(text)
    if isinstance(cell, float):
        _check_number(cell, recipe)
    if right := recipe.key.get(item):
        if isinstance(cell, str) not in (isinstance(meaning(answer), str) for answer in right):
            remedy = (
                f"Its key is {listing(right)}: correct the key or the cell, or add the cell to `missing`."
            )
            raise _BadCell(repr(shown(cell)), remedy)
        return int(text in map(folded, right))
    if isinstance(cell, float):
        return int(cell)
    if text in TRUTHS and all(other in (0, 1) for other in cells if isinstance(other, float)):
        return TRUTHS[text]
    raise _BadCell(
        f"the text {cell!r}",
        "If it means no answer, add it to `missing`. For answers in words, list them from lowest to highest "
        "in `order`; for multiple-choice options, give the `key`.",
    )


def _check_number(number: float, recipe: Recipe) -> None:
    if not number.is_integer():
        remedy = "Answers are whole numbers: correct the cell, recode the item, or leave it out of `items`."
        raise _BadCell(f"the value {shown(number)}", remedy)
    if abs(number) >= -NO_ANSWER or (recipe.codes and number not in recipe.codes):
        valid = f"The valid codes are {span(recipe.codes)}. " if recipe.codes else ""
        remedy = "If it means no answer, add it to `missing`; otherwise correct it or leave the column out."
        raise _BadCell(f"the code {shown(number)}", valid + remedy)


def _tally(cells: list[Cell], positions: Ints) -> Counter[int]:
    counted: Counter[int] = Counter()
    for cell, count in zip(cells, np.bincount(positions + 1)[1:].tolist(), strict=False):
        if isinstance(cell, float):
            counted[int(cell)] += count
    return counted


def _refuse_strays(table: Table, typed: Mapping[str, Counter[int]], recipe: Recipe) -> None:
    for item, strays, scale in stray_codes(typed):
        cells, positions = distinct(table.frame[item])
        row = first(np.array([cell in strays for cell in cells])[positions])
        declared = [
            shown(cell) if isinstance(cell, float) else repr(cell) for cell in map(meaning, recipe.missing)
        ]
        missing = ", ".join([*declared, *map(str, strays[:8])])
        remedy = (
            f"The other answers are {span(scale)}. To read {listing(strays)} as no answer, give "
            f"missing=[{missing}]. If the column is no item, leave it out of `items`; if these are real "
            "answers, list all the valid ones in `codes`."
        )
        raise table.refusal(item, row, f"the code {shown(cells[positions[row]])}", remedy)


def span(codes: Iterable[int]) -> str:
    """Codes for a sentence: '0 to 3', or '0, 2 and 4'."""
    ordered = sorted(codes)
    if len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1:
        return f"{ordered[0]} to {ordered[-1]}"
    return listing(ordered, most=12)
