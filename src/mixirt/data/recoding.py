"""From the codes of new rows to those of a model, by what the answers say."""

from collections.abc import Mapping
from copy import copy

import numpy as np

from mixirt.data.answers import span
from mixirt.data.coding import Coding
from mixirt.data.labels import direction, same_answers
from mixirt.data.options import are_binary_options
from mixirt.data.recipe import Recipe
from mixirt.data.responses import Responses
from mixirt.data.whole_numbers import NO_ANSWER, tally
from mixirt.errors import DataError, listing

_REMEDY = "List these answers in `order`, one for each of the model's codes from the lowest, or recode them."


def as_coded(data: Responses, recipe: Recipe, coding: Coding, is_table: bool) -> Responses:
    """The rows in the codes of a model that has this recipe and coding, whose reversals then apply.

    A model that `is_table` comes from a table of parameters, which never says what the answers were.
    """
    if data.recipe is recipe:
        return data
    position = {name: column for column, name in enumerate(data.items)}
    columns = {item: name for item in coding.items if (name := data.table.match(item)) and name in position}
    _refuse_other_key(data, recipe, columns)
    # Format 1 goes by the codes alone.
    doubts = _checked_direction(data, recipe, coding, columns) if is_table or coding.without_end else []
    coded, offered = copy(data), coding.offered
    moved: list[str] = []
    for item, name in columns.items():
        if name in data.recipe.key or not (data.recipe.words(name) or item in recipe.order):
            continue
        column = position[name]
        typed = data.typed[:, column]
        used = set(tally(typed))
        # The calibration may have used only some of the test's codes in this item.
        is_partial = len(offered[item]) < len(data.recipe.order.get(name, ())) == len(coding.valid)
        codes = _codes(
            data, name, used, recipe, item, coding.valid if is_partial else offered[item], is_table
        )
        if changed := {code: codes[code] for code in used if codes.get(code, code) != code}:
            if not moved:
                coded.typed, coded.values = data.typed.copy(order="F"), data.values.copy(order="F")
            moved.append(name)
            for code, new in changed.items():
                coded.typed[typed == code, column] = new
            is_blank = data.values[:, column] == NO_ANSWER
            coded.values[:, column] = np.where(is_blank, NO_ANSWER, coded.typed[:, column])
    coded.reverse = [columns[item] for item in coding.reversed if item in columns]
    coded.notices = [notice for notice in data.notices if notice not in data.direction_notices] + doubts
    if moved:
        coded.notices.append(f"The answers to {listing(moved)} take the model's codes, by their words.")
        # The rows now read as the model's own. Their skip rules were in the old codes.
        words = {
            field: {name: own[item] for item, name in columns.items() if item in own}
            for field, own in (("order", recipe.order), ("labels", recipe.labels))
        }
        coded.recipe = data.recipe.model_copy(update=words | {"asked_if": (), "lettered": ()})
    return coded


def _codes(
    data: Responses,
    name: str,
    used: set[int],
    recipe: Recipe,
    item: str,
    scale: tuple[int, ...],
    is_table: bool,
) -> Mapping[int, int]:
    """The model's code for each of the column's. A code that is left out stays as it is."""
    own, saved = data.recipe.words(name), recipe.words(item)
    same = same_answers(own or {code: str(code) for code in used}, saved)
    is_opposed = direction(own) * direction(saved) < 0
    stay = all(code == new for code, new in same.items())
    is_whole = len(same) >= min(len(own), len(saved))  # one word in common is too little to move a code by
    is_shifted = any(
        a not in own and b in own for a, b in ((scale[0], scale[-1] + 1), (scale[-1], scale[0] - 1))
    )
    if (used <= same.keys() and (stay or is_whole)) or (own and same and stay and not is_opposed):
        return same
    remedy = _REMEDY
    is_labelled = name in data.table.source.value_labels  # and not yes or no in words, which have no codes
    if name in data.recipe.lettered:
        if is_table and not saved and scale[0] == 0:
            return {}
    elif name in data.recipe.order:
        by_rank = dict(zip(own, scale[::-1] if is_opposed else scale, strict=False))
        if direction(saved) < 0 and not (same or direction(own) or all(map(str.isdigit, own.values()))):
            # `order` usually begins with the lowest answer, and here the codes begin with the highest.
            remedy = "Recode them to the model's words."
        elif len(own) == len(scale) and same.items() <= by_rank.items():
            return by_rank
        # An item may end at an answer that nobody in the calibration chose.
        if not same and scale[0] == 0 and len(own) > len(scale) and (not saved or item in recipe.lettered):
            return {}
    elif (
        own
        and not (same or is_opposed or is_shifted or item in recipe.order)
        and (is_labelled or scale == (0, 1))
    ):
        return {}
    found = listing([repr(own.get(code, code)) for code in sorted(used)], 12)
    known = listing([f"{code} ({word!r})" for code, word in saved.items()], 12) or span(scale)
    raise DataError(
        f"It is unclear how the answers to {name!r} ({found}) match the model's codes: {known}. {remedy}"
    )


def _refuse_other_key(data: Responses, recipe: Recipe, columns: Mapping[str, str]) -> None:
    keyed = {name: recipe.key[item] for item, name in columns.items() if item in recipe.key}
    # Options of 0 and 1 look like scores, and differ from them where 0 is right.
    is_binary = are_binary_options(recipe.key) and any("0" in right for right in keyed.values())
    for name, right in keyed.items():
        has_options = is_binary or not set(data.recipe.valid_codes(name)) <= {0, 1}
        has_options |= bool(same_answers(data.recipe.words(name), dict(enumerate(right))))
        if has_options and name not in data.recipe.key:
            raise DataError(f"The model scores {name!r} by a key, but these data have none. Give the `key`.")
    changed = [name for name, right in keyed.items() if data.recipe.key.get(name, right) != right]
    if changed and data.has_key_by_position:
        orders = ([name for name in names if name in keyed] for names in (data.items, data.table.names))
        if any(order != list(keyed) for order in orders):
            raise DataError(
                f"The items are not in the model's order, and by position `key` changes the right answer to "
                f"{listing(changed)}. Leave out `key`, which the model knows, or give it by item."
            )


def _checked_direction(
    data: Responses, recipe: Recipe, coding: Coding, columns: Mapping[str, str]
) -> list[str]:
    """Refuse rows whose words run against the model's codes, or give a notice if only some items' do.

    Where the model's words do not tell, only its reversals show which way its codes run.
    """
    turned, agreement = set(coding.reversed), {}
    with_codes = {*data.recipe.order, *data.table.source.value_labels}  # unlike a plain yes and no
    for item, name in columns.items():
        own, saved = data.recipe.words(name), recipe.words(item)
        if not own or name in data.recipe.lettered or direction(saved) or same_answers(own, saved):
            continue
        if len(turned) <= len(coding.items) / 2:
            agreement[name] = 0 if name in data.stated_order else direction(own)
        elif len(turned) == len(coding.items) and name in with_codes and not data.stated_reverse:
            agreement[name] = -(direction(own) or name in data.recipe.order)
    opposed = [name for name, own in agreement.items() if own < 0]
    # A short form may hold mostly items that are keyed the other way, but then it holds some that agree.
    if 2 * len(opposed) > len(coding.items if 1 in agreement.values() else columns):
        first, *_, last = data.recipe.words(opposed[0]).values()
        way, remedy = "higher", _REMEDY
        if len(turned) == len(coding.items):
            way, remedy = "lower", f"{_REMEDY} Then name the items in `reverse`, as in the calibration."
        raise DataError(
            f"The answers to {listing(opposed)} run from {first!r} to {last!r}, but the model counts a "
            f"higher code as {way}, so it may be coded the other way round. {remedy}"
        )
    doubt = (
        f"The labels of {listing(opposed)} run from high to low. They were scored by their codes, which is "
        "right only if the calibration had the same ones."
    )
    return [doubt] * any(columns[item] in opposed for item in columns.keys() - turned)
