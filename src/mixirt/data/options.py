"""The item keywords of `Responses`, from the forms that users write to a `Recipe`."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixirt.data.cells import Cell, CodeList, as_label, folded, meaning, shown
from mixirt.data.labels import first_phrase, yes_no
from mixirt.data.recipe import ALL_ITEMS
from mixirt.data.table import Table
from mixirt.errors import DataError, listing

OPTION_LETTERS = tuple("ABCDEFGHIJ")
_TELLING_SCORES = 20  # so many answers of 0 and 1, where the right option is neither, are scores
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
        if are_numbers and re.search("[: ]", text):
            found += map(str, valid_codes(text.split()))
        else:
            found.append(text)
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


def by_column(
    table: Table, rules: Any, role: str, skip: Collection[str]
) -> tuple[Any, dict[str, tuple[str, ...]]]:
    """From `missing` or `codes`: the list for every item, and each column's own. Patterns omit `skip`."""
    if not isinstance(rules, Mapping):
        return rules, {}
    found: dict[str, tuple[str, ...]] = {}
    for selection, codes in rules.items():
        if selection == ALL_ITEMS:
            continue
        if isinstance(codes, range) and codes.step == 1 and codes:
            codes = f"{codes[0]}:{codes[-1]}"
        texts = tuple(word for text in as_texts(codes) for word in _split_numbers(text))
        for name in table.select(selection if isinstance(selection, tuple) else str(selection), role, skip):
            earlier = found.get(name, ()) if role == "missing" else ()
            found[name] = tuple(dict.fromkeys(earlier + texts))
    return rules.get(ALL_ITEMS), found


def check_item_codes(item: str, codes: CodeList | None) -> None:
    if codes and not all(end.is_integer() and abs(end) < 10_000 for ends in codes.ranges for end in ends):
        raise DataError(f"`codes` of the item {item!r} takes whole numbers, such as [0, 1, 2] or '0:10'.")


def _split_numbers(text: str) -> list[str]:
    return [text] if CodeList(text.split()).words else text.split()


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


def is_by_position(key: Any) -> bool:
    """Whether a key gives its answers without their items."""
    key = _key_from_table(key) if isinstance(key, pd.DataFrame) else key
    return key is not None and not isinstance(key, Mapping | pd.Series)


def are_binary_options(key: Mapping[str, tuple[str, ...]]) -> bool:
    """Whether every right option is 0 or 1, so that options cannot be told from scores."""
    return all(set(right) <= {"0", "1"} for right in key.values())


def are_scored(
    table: Table, key: Mapping[str, tuple[str, ...]], codes: tuple[int, ...], saved: Mapping[str, Any]
) -> bool:
    """Whether the keyed items hold scores of 0 and 1, and not options. Stated `codes` settle it.

    `saved` is a model's whole key, if `key` comes from there.
    """
    if are_binary_options(saved or key):
        return False
    seen: set[Cell] = set()
    telling = 0
    for item, right in key.items():
        cells, positions = table.cells(item, set(map(folded, right)))
        seen.update(cell for cell in cells if cell is not None)
        if not seen <= {0, 1}:
            return False
        if not set(right) & {"0", "1"}:
            telling += int(np.array([cell is not None for cell in cells])[positions].sum())
    if codes:
        return codes == (0, 1)
    if len(seen) == 2 and telling >= _TELLING_SCORES:
        return True
    if 0 in seen and saved:
        raise DataError(
            f"The answers to {listing(key)} are all 0 or 1, so they may be scores and not the options that "
            'the key scores. For scores, read them with codes="0:1". For options, read them with the key, '
            'and list them all, as in codes="0:4".'
        )
    return False


def answer_words(table: Table, item: str) -> dict[int, str]:
    """What an item's codes stand for: its value labels, or no and yes if it holds such words."""
    if labels := table.answer_labels(item):
        return {int(c): word for c, word in labels.items() if isinstance(c, float) and _has_text([word])}
    kind = table.column(item).dtype.kind
    if kind in "iuf":
        return {}
    cells = () if kind == "b" else table.cells(item)[0]
    is_worded = kind == "b" or any(isinstance(cell, str) and yes_no(cell) is not None for cell in cells)
    return {0: "no", 1: "yes"} if is_worded else {}


def categorical_orders(table: Table, items: list[str]) -> dict[str, tuple[str, ...]]:
    """The answers of the items that are ordered categoricals of words, in the order of their categories."""
    orders = {}
    for item in items:
        if isinstance(dtype := table.column(item).dtype, pd.CategoricalDtype) and dtype.ordered:
            dropped = table.missing_cells(item, [meaning(category) for category in dtype.categories])
            answers = [category for category in dtype.categories if meaning(category) not in {None, *dropped}]
            if _has_text(answers):
                orders[item] = as_texts(answers)
    return orders


def lettered_options(table: Table, items: list[str]) -> dict[str, tuple[str, ...]]:
    """The options from A on, of the items whose answers are single letters."""
    given = {
        item: {shown(cell).upper() for cell in table.cells(item)[0] if cell is not None}
        for item in items
        if table.column(item).dtype.kind not in "iufb"
    }
    return {
        item: OPTION_LETTERS[: OPTION_LETTERS.index(max(letters)) + 1]
        for item, letters in given.items()
        if letters and letters <= set(OPTION_LETTERS)
    }


def answer_orders(table: Table, items: list[str], order: Any) -> dict[str, tuple[str, ...]]:
    """Each item's answers from lowest to highest, for the items whose words or labels `order` lists."""
    orders: dict[str, tuple[str, ...]] = {}
    if isinstance(order, Mapping):
        orders = _by_item(table, items, order, "order")
    elif order is not None:
        answers = as_texts(order)
        orders = {
            item: answers for item in items if not _has_text(answers) or _is_worded(table, item, answers)
        }
    for answers in orders.values():
        if len({answer.casefold() for answer in answers}) < max(len(answers), 2):
            raise DataError(f"`order` must list two or more answers, each once, not {list(answers)}.")
    return orders


def reference_levels(table: Table, categorical: Any) -> dict[str, str | None]:
    """Each categorical column's reference level; None stands for its first."""
    if not isinstance(categorical, Mapping):
        categorical = dict.fromkeys(table.select(categorical or [], "categorical"))
    references = {}
    for name, level in categorical.items():
        column, cell = table.find(name, "categorical"), as_label(level)
        label = table.level_labels(column).get(meaning(cell), shown(cell))
        references[column] = None if cell is None else label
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


def _is_worded(table: Table, item: str, order: Iterable[str]) -> bool:
    """Whether an item holds words, or nothing, or codes of which `order` lists two labels."""
    answers, words = set(table.cells(item)[0]) - {None}, set(map(folded, order))
    labels = table.answer_labels(item).values()
    listed = sum(bool({folded(label), first_phrase(label)} & words) for label in labels)
    return not answers or _has_text(answers) or listed > 1
