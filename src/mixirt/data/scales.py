"""Each item's scale: the codes that it offered, and which end is the high one."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from mixirt.arrays import Ints
from mixirt.data.labels import polarity
from mixirt.data.missing_codes import MIN_ANSWERS
from mixirt.data.recipe import Recipe
from mixirt.data.table import Table
from mixirt.data.whole_numbers import NO_ANSWER, tally
from mixirt.errors import DataError, listing


def item_scales(
    table: Table, recipe: Recipe, tallies: Mapping[str, Counter[int]], reverse: list[str]
) -> dict[str, list[int]]:
    """The codes that each item offered, as far as the keywords, its labels and the other items tell."""
    scales = {item: list(range(len(answers))) for item, answers in recipe.order.items()}
    scales |= {item: [0, 1] for item in recipe.key}
    for item in tallies.keys() - scales.keys():
        declared = recipe.column_codes.get(item) and recipe.valid_codes(item)
        if own := declared or (not recipe.codes and _labelled_scale(table, item, sorted(tallies[item]))):
            scales[item] = list(own)
    rest = {item: counts for item, counts in tallies.items() if item not in scales}
    lowest = min(map(min, rest.values()), default=0)
    binary = [item for item, counts in rest.items() if sorted(counts) == [lowest, lowest + 1]]
    if len(binary) > 1 and not recipe.codes:  # a test that mixes right/wrong items with longer ones
        scales |= {item: sorted(rest.pop(item)) for item in binary}
    if not (chosen := sorted(set().union(*rest.values()))):
        return scales
    if len(chosen) == 1 and binary:  # items that everybody answers alike are binary like the others
        chosen = sorted({*chosen, lowest, lowest + 1})
    stride = math.gcd(*(code - chosen[0] for code in chosen)) or 1
    common = list(recipe.codes or range(chosen[0], chosen[-1] + 1, stride))
    alike: dict[tuple[int, int], list[str]] = {}
    for item, counts in rest.items():
        alike.setdefault((min(counts), max(counts)), []).append(item)
    for (low, high), items in alike.items():
        below, above = (low - chosen[0]) // stride, (chosen[-1] - high) // stride
        at_low, at_high = (sum(rest[item][end] for item in items) for end in (low, high))
        least = 2 if recipe.codes else 1
        starts_here = below >= (least if items[1:] else 2) and _ends_scale(at_low, below)
        stops_here = above >= least and _ends_scale(at_high, above)
        flipped = [item for item in items if item in reverse]
        if flipped and not (stops_here or recipe.codes) and above >= max(2, len(common) / 4):
            raise DataError(
                f"The answers to {listing(flipped)} stop at {high}, and other items at {chosen[-1]}, "
                "so it is unclear on which scale to reverse them. Give it, as in "
                f'codes={{"{flipped[0]}": "{chosen[0]}:{high}"}}.'
            )
        scale = [c for c in common if (c >= low or not starts_here) and (c <= high or not stops_here)]
        scales |= dict.fromkeys(items, scale)
    return scales


def lowest_answers(
    table: Table, recipe: Recipe, items: list[str], values: Ints, reverse: list[str]
) -> dict[str, int]:
    """The code of each item's lowest answer.

    It is the lowest code given, or the highest if the item is reversed. A few rows may lack the end of an
    item's scale, which the other items then show.
    """
    tallies = {item: tally(codes) for item, codes in zip(items, values.T, strict=True)}
    few = {item for item, own in tallies.items() if len(own) < 2 or own.total() < MIN_ANSWERS}
    scales = (
        item_scales(table, recipe, {item: own for item, own in tallies.items() if own}, []) if few else {}
    )
    return {
        item: (max if item in reverse else min)(scales.get(item, [0]) if item in few else own)
        for item, own in tallies.items()
    }


def _ends_scale(answers: int, unchosen: int) -> bool:
    """Whether so many answers at a code, and none at the codes beyond, show that those were not offered."""
    return answers * min(unchosen, 3) >= MIN_ANSWERS


def _labelled_scale(table: Table, item: str, chosen: list[int]) -> range | None:
    """The chosen codes and the labelled ones that continue them, if the ends have labels."""
    labels = table.answer_labels(item)
    low, high = chosen[0], chosen[-1]
    if len(labels) < 2 or math.gcd(*(code - low for code in chosen)) != 1:
        return None
    while low - 1 in labels:
        low -= 1
    while high + 1 in labels:
        high += 1
    return range(low, high + 1) if low in labels and high in labels else None


def reversed_items(
    items: list[str], values: Ints, labels: Mapping[str, Mapping[int, str]], reverse: list[str]
) -> tuple[list[str], list[str]]:
    """The items whose highest code counts as lowest, by `labels[item][code]` and `reverse`; and notices."""
    polarities = {item: {code: polarity(label) for code, label in labels[item].items()} for item in labels}
    down = [
        item
        for item, codes in zip(items, values.T, strict=True)
        if polarities.get(item) and _runs_down(item, sorted(tally(codes)), polarities[item], labels[item])
    ]
    if not down:
        return reverse, []
    turned = set(down) ^ set(reverse)
    if len(named := set(down) & set(reverse)) in (0, len(down)):
        # The codes may have been keyed already, or `reverse` may say what the labels say. The others tell.
        is_down = np.isin(items, down)
        is_keyed = (named or 2 * len(down) <= len(items)) and _agree(
            values[:, is_down], values[:, ~is_down & ~np.isin(items, reverse)]
        )
        turned = set(reverse) - set(down) if is_keyed else set(reverse) | set(down)
    notices = []
    for is_turned in (True, False):
        if group := [item for item in down if (item in turned) == is_turned]:
            ends = [f"{code} ({labels[group[0]][code]!r})" for code in sorted(labels[group[0]])]
            high, low = (ends[0], ends[-1]) if is_turned else (ends[-1], ends[0])
            reason = "By their labels" if is_turned else "In line with the other items"
            way = "highest code to the lowest" if is_turned else "lowest code to the highest"
            notices.append(
                f"{reason}, the answers to {listing(group, 12)} rise from the {way}: "
                f"in {group[0]}, {high} is above {low}. "
                "For another direction, list the answers from lowest to highest in `order`."
            )
    return [item for item in items if item in turned], notices


def _runs_down(
    item: str, chosen: list[int], polarities: Mapping[int, int], labels: Mapping[int, str]
) -> bool:
    """Whether a label such as 'No' or 'Never' is at the top of the codes, or 'Yes' below the others."""
    codes = sorted(
        code for code in polarities.keys() | chosen if chosen and chosen[0] - 2 <= code <= chosen[-1] + 2
    )
    lowest, yes = ([code for code in codes if polarities.get(code) == wanted] for wanted in (-1, 1))
    if lowest and yes and chosen[0] < lowest[0] <= lowest[-1] < chosen[-1]:
        answers = listing(f"{code} ({labels.get(code, 'no label')})" for code in chosen)
        raise DataError(
            f"The answers to {item!r} are {answers}, which are not in order. List them from lowest to "
            "highest in `order`, and any that means no answer in `missing`."
        )
    if not lowest:
        return len(chosen) == 2 and yes == chosen[:1]
    return lowest[0] > codes[0] and lowest[-1] >= chosen[-1]


def _agree(first: Ints, second: Ints) -> bool:
    """Whether people who are high on the first items, `[row, item]`, are clearly high on the second."""
    totals = []
    for values in (first, second):
        answered = values != NO_ANSWER
        means = np.where(answered, values, 0).sum(axis=0) / np.maximum(answered.sum(axis=0), 1)
        totals.append(np.where(answered, values - means, 0).sum(axis=1))
    products = totals[0] * totals[1]
    return bool(products.sum() > 3 * np.sqrt(products @ products))


def one_two_notice(items: list[str], values: Ints, decided: set[str]) -> list[str]:
    """Many surveys code 1 for yes and 2 for no, which bare numbers do not show."""
    tops = values.max(axis=0).tolist()
    coded = [
        item
        for item, top, codes in zip(items, tops, values.T, strict=True)
        if top == 2 and item not in decided and tally(codes).keys() == {1, 2}
    ]
    if not coded:
        return []
    return [
        f"In {listing(coded)} the codes are 1 and 2, and 2 counts as higher. If 1 means yes or "
        "correct, flip them with `reverse`."
    ]
