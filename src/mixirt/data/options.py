"""The item keywords of `Responses`, from the forms that users write to a `Recipe`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from mixirt.data.cells import folded, meaning, shown
from mixirt.data.table import Table
from mixirt.errors import DataError

_CODES = r"(-?\d{1,4})(?::(-?\d{1,4}))?"  # one, or a range


def as_texts(cells: Any) -> tuple[str, ...]:
    """One cell, several, or a comma-separated string of them."""
    if isinstance(cells, str):
        cells = cells.split(",")
    elif not isinstance(cells, Iterable):
        cells = [] if cells is None else [cells]
    return tuple(shown(meaning(cell)) or str(cell).strip() for cell in cells)


def missing_codes(missing: Any) -> tuple[str, ...]:
    """Codes or labels. Numbers may also be given as '7 9' or '97:99'."""
    found: list[str] = []
    for text in as_texts(missing):
        are_numbers = all(re.fullmatch(_CODES, word) for word in text.split())
        found += map(str, valid_codes(text.split())) if are_numbers and re.search("[: ]", text) else [text]
    return tuple(found)


def valid_codes(codes: Any) -> tuple[int, ...]:
    """Whole numbers, given one by one or as '0:10'."""
    found: set[int] = set()
    for text in as_texts(codes):
        if not (ends := re.fullmatch(_CODES, text)):
            raise DataError(f"`codes` takes whole numbers, such as [0, 1, 2] or '0:10', not {text!r}.")
        low, high = sorted([int(ends[1]), int(ends[2] or ends[1])])
        found.update(range(low, high + 1))
    return tuple(sorted(found))


def right_answers(table: Table, items: list[str], key: Any) -> dict[str, tuple[str, ...]]:
    """Each keyed item's right answers, from a mapping or from one answer per item in order."""
    if key is None:
        return {}
    if isinstance(key, pd.DataFrame):
        key = _key_from_table(key)
    if not isinstance(key, Mapping | pd.Series):
        answers = list(key) if isinstance(key, str) and "," not in key else as_texts(key)
        if len(answers) != len(items):
            raise DataError(
                f"`key` has {len(answers)} answers for {len(items)} items. Give one per item, in order, "
                "or a mapping from item to answer."
            )
        key = dict(zip(items, answers, strict=True))
    right = _by_item(table, items, key, "key")
    for item, answers in right.items():
        if not any(map(folded, answers)):
            raise DataError(f"`key` has no answer for {item!r}. Give one, or leave the item out.")
    return right


def answer_orders(
    table: Table, items: list[str], order: Any, missing: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """Each text item's answers from lowest to highest. An ordered categorical brings its own."""
    dtypes = dict(zip(table.names, table.frame.dtypes.tolist(), strict=True))
    orders = {
        item: tuple(text for text in as_texts(dtype.categories) if folded(text) not in map(folded, missing))
        for item in items
        if isinstance(dtype := dtypes[item], pd.CategoricalDtype)
        and dtype.ordered
        and _has_text(dtype.categories)
    }
    if isinstance(order, Mapping):
        orders |= _by_item(table, items, order, "order").items()
    elif order is not None:
        answers = as_texts(order)
        orders |= {
            item: answers
            for item in items
            if not _has_text(answers) or _may_hold_text(table.frame[item], missing)
        }
    for answers in orders.values():
        if len({answer.casefold() for answer in answers}) < max(len(answers), 2):
            raise DataError(f"`order` must list two or more answers, each once, not {list(answers)}.")
    return {str(item): answers for item, answers in orders.items()}


def reference_levels(table: Table, categorical: Any) -> dict[str, str | None]:
    """Each categorical column's reference level; None stands for its first."""
    if not isinstance(categorical, Mapping):
        categorical = dict.fromkeys(table.select(categorical or [], "categorical"))
    references = {}
    for name, level in categorical.items():
        column, cell = table.find(name, "categorical"), meaning(level)
        references[column] = None if cell is None else table.level_labels(column).get(cell, shown(cell))
    return references


def _key_from_table(frame: pd.DataFrame) -> Any:
    if len(frame) == 1 and frame.shape[1] > 2:
        return frame.iloc[0]
    if frame.shape[1] > 2:
        raise DataError("A key table has two columns, item and key, or one row under the items' names.")
    return frame.iloc[:, 0].tolist() if frame.shape[1] == 1 else frame.set_index(frame.columns[0]).iloc[:, 0]


def _by_item(table: Table, items: list[str], rules: Any, role: str) -> dict[str, tuple[str, ...]]:
    wanted = set(items)
    return {
        item: as_texts(rule)
        for selection, rule in rules.items()
        for item in table.select(str(selection), role)
        if item in wanted
    }


def _has_text(cells: Iterable[object]) -> bool:
    return any(isinstance(meaning(cell), str) for cell in cells)


def _may_hold_text(column: pd.Series, missing: Iterable[str]) -> bool:
    answers = set(map(folded, column.unique())) - {"", *map(folded, missing)}
    return not answers or _has_text(answers)
