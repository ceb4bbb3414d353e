"""From the cells of the item columns to whole-number codes."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from mixirt.arrays import Ints
from mixirt.data.cells import Cell, distinct, first, folded, meaning, shown
from mixirt.data.labels import first_phrase, yes_no
from mixirt.data.missing_codes import outlying_item_codes
from mixirt.data.recipe import Recipe
from mixirt.data.table import Table
from mixirt.data.whole_numbers import NO_ANSWER, copy_whole_numbers, tally
from mixirt.errors import DataError, listing, suggestion

MAX_ITEMS = 5_000
MAX_CATEGORIES = 101


class _BadCell(Exception):
    """What a cell holds, and the remedy."""


def read_answers(table: Table, items: list[str], recipe: Recipe) -> tuple[Ints, list[str]]:
    """`values[row, item]`, after missing codes, text order and key; and notices."""
    if len(items) > MAX_ITEMS:
        raise DataError(f"{len(items):,} items are selected; the limit is {MAX_ITEMS:,}. Select fewer.")
    values = np.empty((len(table.frame), len(items)), np.int16, order="F")
    typed: dict[str, Counter[int]] = {}  # how often each number was typed, in the items that hold numbers
    non_answers: dict[str, set[str]] = {}  # the items in which each was found
    copied = copy_whole_numbers([*map(table.column, items)], values)
    for column, item in enumerate(items):
        if column in copied and (counted := _tally_in_place(table, item, values[:, column], recipe)):
            typed[item] = counted
            continue
        cells, positions = distinct(table.frame[item])
        cells, undeclared = _without_missing(table, item, cells, recipe)
        for label in undeclared:
            non_answers.setdefault(label, set()).add(item)
        values[:, column] = np.array(_codes(table, item, cells, positions, recipe), np.int16)[positions]
        if item not in recipe.order:
            typed[item] = _tally_cells(cells, positions)
    for keyed in (False, True):  # options and scores are different scales
        searched = [item for item in typed if (item in recipe.key) == keyed and not recipe.valid_codes(item)]
        _refuse_outlying_codes(table, {item: typed[item] for item in searched}, recipe)
    if not non_answers:
        return values, []
    affected = [item for item in items if any(item in found for found in non_answers.values())]
    return values, [
        f"Read {listing(sorted(non_answers))} as no answer in {listing(affected)}. "
        "To keep such an answer on the scale, list it in `codes` or `order`."
    ]


def _tally_in_place(table: Table, item: str, codes: Ints, recipe: Recipe) -> Counter[int] | None:
    """Blank the missing codes and tally the rest; None for an item that must be read cell by cell."""
    if item in recipe.key or item in recipe.order or item in table.source.value_labels:
        return None
    counted, valid = tally(codes), recipe.valid_codes(item)
    for code in [code for code in counted if float(code) in table.missing[item]]:
        np.putmask(codes, codes == code, NO_ANSWER)
        del counted[code]
    return counted if len(counted) <= MAX_CATEGORIES and (not valid or counted.keys() <= set(valid)) else None


def _without_missing(
    table: Table, item: str, cells: list[Cell], recipe: Recipe
) -> tuple[list[Cell], list[str]]:
    """The cells with None for no answer; and, for a notice, those that only their words mark as such."""
    missing, present = table.missing_cells(item, cells), set(cells)
    listed = set(map(folded, (*recipe.order.get(item, ()), *recipe.key.get(item, ()))))
    dropped = {
        cell: words
        for cell, words in missing.items()
        if cell in present and not (words and {folded(words), folded(cell)} & listed)
    }
    undeclared = []
    for cell, words in dropped.items():
        if words:
            phrase = repr(first_phrase(words))  # the rest of a cell could be anyone's free text
            undeclared.append(f"{shown(cell)} {phrase}" if isinstance(cell, float) else phrase)
    return [None if cell in dropped else cell for cell in cells], undeclared


def _codes(table: Table, item: str, cells: list[Cell], positions: Ints, recipe: Recipe) -> list[int]:
    """The code of each of an item's different cells."""
    codes, labels = [], table.value_labels(item)
    for position, cell in enumerate(cells):
        try:
            codes.append(NO_ANSWER if cell is None else _code(cell, labels.get(cell), item, cells, recipe))
        except _BadCell as bad:
            row, (holds, remedy) = first(positions == position), bad.args
            if row == 0 and _starts_with_words(table) and any(isinstance(other, float) for other in cells):
                remedy = f"If that row is a second header, of labels or units, delete it. {remedy}"
            raise table.refusal(item, row, holds, remedy) from None
    if (count := len(set(codes) - {NO_ANSWER})) > MAX_CATEGORIES:
        raise DataError(
            f"Column {item!r} has {count:,} different values; an item may have {MAX_CATEGORIES}. "
            "Leave it out of `items`, or group its values."
        )
    return codes


def _starts_with_words(table: Table) -> bool:
    """Whether the first row holds more words than numbers."""
    kinds = Counter(type(meaning(cell)) for cell in table.frame.iloc[0])
    return kinds[str] > kinds[float]


def _code(cell: float | str, label: str | None, item: str, cells: list[Cell], recipe: Recipe) -> int:
    text = shown(cell).casefold()
    if order := recipe.order.get(item):
        ranks = [answer.casefold() for answer in order]
        if text not in ranks and text.startswith("'"):  # as mixirt writes '+' for Excel
            text = text[1:]
        if text not in ranks and label:
            text = folded(label) if folded(label) in ranks else first_phrase(label)
        if text not in ranks:
            remedy = f"{suggestion(text, order)} Otherwise add it to `order` or to `missing`."
            raise _BadCell(f"{label or shown(cell)!r}, which `order` does not list,", remedy)
        return ranks.index(text)
    if isinstance(cell, float):
        _check_number(cell, recipe.valid_codes(item))
    if right := recipe.key.get(item):
        is_score = (
            len(text) > 1 and yes_no(text) is not None and max(map(len, right)) == 1
        )  # as 'right' for B
        if is_score or isinstance(cell, str) not in (isinstance(meaning(answer), str) for answer in right):
            remedy = (
                f"Its key is {listing(right)}: correct the key or the cell, or add the cell to `missing`."
            )
            raise _BadCell(repr(shown(cell)), remedy)
        return int(text in map(folded, right))
    if isinstance(cell, float):
        return int(cell)
    yes = yes_no(text)
    if yes is not None and all(other in (0, 1) for other in cells if isinstance(other, float)):
        return yes
    raise _BadCell(
        f"the text {cell!r}",
        "If it means no answer, add it to `missing`. For answers in words, list them from lowest to highest "
        "in `order`; for multiple-choice options, give the `key`.",
    )


def _check_number(number: float, codes: tuple[int, ...]) -> None:
    if not number.is_integer():
        remedy = "Answers are whole numbers: correct the cell, recode the item, or leave it out of `items`."
        raise _BadCell(f"the value {shown(number)}", remedy)
    if abs(number) >= -NO_ANSWER or (codes and number not in codes):
        valid = f"The valid codes are {span(codes)}. " if codes else ""
        remedy = "If it means no answer, add it to `missing`; otherwise correct it or leave the column out."
        raise _BadCell(f"the code {shown(number)}", valid + remedy)


def _tally_cells(cells: list[Cell], positions: Ints) -> Counter[int]:
    counted: Counter[int] = Counter()
    for cell, count in zip(cells, np.bincount(positions + 1)[1:].tolist(), strict=False):
        if isinstance(cell, float):
            counted[int(cell)] += count
    return counted


def _refuse_outlying_codes(table: Table, typed: Mapping[str, Counter[int]], recipe: Recipe) -> None:
    for item, apart, scale in outlying_item_codes(typed):
        cells, positions = distinct(table.frame[item])
        row = first(np.array([cell in apart for cell in cells])[positions])
        declared = [
            shown(cell) if isinstance(cell, float) else repr(cell) for cell in map(meaning, recipe.missing)
        ]
        missing = ", ".join([*declared, *map(str, apart[:8])])
        remedy = (
            f"The other answers are {span(scale)}. To read {listing(apart)} as no answer, give "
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
