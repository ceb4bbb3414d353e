"""The items' logits, and the chain rule back from them, compiled.

    logit[step] = scoring[step] · (slopes · θ) + intercept[0] + (intercept[step] - intercept[0]) · stretch

`scoring` is 1 but for nominal items, and `stretch` is 1 without a response style. Where an item is held by
location, its intercept slots are multiplied by its slope.
"""

from typing import NamedTuple

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled, compiled_inline


class LogitSlots(NamedTuple):
    """Of some items. The functions below take these one by one, which Numba does quicker than a tuple."""

    slope: Ints  # [slope, item, class]
    variable: Ints  # [slope, item]: the row of θ that it multiplies
    in_unit: Bools  # [slope, item]: it also multiplies the intercept slots
    own_row: Ints  # [item]: a row of θ that stands for slopes · θ, or -1
    scoring: Ints  # [step, item, class]
    intercept: Ints  # [step, item, class]


@compiled_inline
def _predictor(
    slots: Floats, slope: Ints, variable: Ints, in_unit: Bools, own_row: Ints, theta: Floats,
    item: int, c: int, predictor: Floats,
) -> float:  # fmt: skip
    """Fill in slopes · θ at each node, and return what the intercept slots are multiplied by."""
    unit, by_location = 0.0, False
    for node in range(len(predictor)):
        predictor[node] = theta[c, own_row[item], node] if own_row[item] >= 0 else 0.0
    for k in range(len(slope)):
        a, row = slots[slope[k, item, c]], variable[k, item]
        unit, by_location = unit + a * in_unit[k, item], by_location or in_unit[k, item]
        if own_row[item] < 0:
            for node in range(len(predictor)):
                predictor[node] += a * theta[c, row, node]
    return unit if by_location else 1.0


@compiled
def logits(
    slots: Floats, slope: Ints, variable: Ints, in_unit: Bools, own_row: Ints, scoring: Ints, intercept: Ints,
    theta: Floats, stretch: Floats,
) -> Floats:  # fmt: skip
    """[step, item, class, node]"""
    (n_steps, n_items, n_classes), n_nodes = intercept.shape, theta.shape[2]
    logit, predictor = np.empty((n_steps, n_items, n_classes, n_nodes)), np.empty(n_nodes)
    for item in range(n_items):
        for c in range(n_classes):
            unit = _predictor(slots, slope, variable, in_unit, own_row, theta, item, c, predictor)
            for step in range(n_steps):
                rise, level = slots[scoring[step, item, c]], unit * slots[intercept[step, item, c]]
                for node in range(n_nodes):
                    logit[step, item, c, node] = level + rise * predictor[node]
                if len(stretch):
                    gap = level - unit * slots[intercept[0, item, c]]
                    for node in range(n_nodes):
                        logit[step, item, c, node] += gap * (stretch[c, node] - 1)
    return logit


@compiled
def add_gradient(
    slots: Floats, slope: Ints, variable: Ints, in_unit: Bools, own_row: Ints, scoring: Ints, intercept: Ints,
    theta: Floats, stretch: Floats, by_logit: Floats, by_slot: Floats, by_theta: Floats, by_stretch: Floats,
) -> None:  # fmt: skip
    """From by_logit[step, item, class, node] to the gradients by the slots, by θ and by the stretch."""
    (n_steps, n_items, n_classes), n_nodes = intercept.shape, theta.shape[2]
    predictor, by_predictor = np.empty(n_nodes), np.zeros(n_nodes)
    for item in range(n_items):
        for c in range(n_classes):
            unit = _predictor(slots, slope, variable, in_unit, own_row, theta, item, c, predictor)
            first, by_unit = intercept[0, item, c], 0.0
            for step in range(n_steps):
                own, rise = intercept[step, item, c], slots[scoring[step, item, c]]
                by_level = by_rise = by_gap = 0.0
                for node in range(n_nodes):
                    value = by_logit[step, item, c, node]
                    by_level, by_rise = by_level + value, by_rise + value * predictor[node]
                # A loop that both sums and stores is vectorised or not by where its arrays lie in memory,
                # which would change the last digit from run to run.
                for node in range(n_nodes):
                    value = rise * by_logit[step, item, c, node]
                    by_predictor[node] = value + (by_predictor[node] if step else 0.0)
                if len(stretch):
                    for node in range(n_nodes):
                        by_gap += by_logit[step, item, c, node] * (stretch[c, node] - 1)
                    for node in range(n_nodes):
                        by_stretch[c, node] += (
                            by_logit[step, item, c, node] * unit * (slots[own] - slots[first])
                        )
                by_slot[scoring[step, item, c]] += by_rise
                by_slot[own] += unit * (by_level + by_gap)
                by_slot[first] -= unit * by_gap
                by_unit += by_level * slots[own] + by_gap * (slots[own] - slots[first])
            for k in range(len(slope)):
                a, row, by_slope = slots[slope[k, item, c]], variable[k, item], by_unit * in_unit[k, item]
                if own_row[item] < 0:
                    for node in range(n_nodes):
                        by_slope += by_predictor[node] * theta[c, row, node]
                    for node in range(n_nodes):
                        by_theta[c, row, node] += a * by_predictor[node]
                by_slot[slope[k, item, c]] += by_slope


@compiled
def category_scores(
    slots: Floats, slope: Ints, variable: Ints, in_unit: Bools, own_row: Ints, scoring: Ints, intercept: Ints,
    theta: Floats, stretch: Floats, by_logit: Floats, by_extra: Floats, has_scoring: bool,
    style_slope: Floats, style: int, directions: Floats,
) -> Floats:  # fmt: skip
    """As `add_gradient`, but for each category and node apart: [item, class, column, category, node].

    The columns are the slopes, the intercepts, the extras, any scorings, any style slope, and lastly the
    `directions[class, k, latent variable, node]` in which θ can move. θ's row `style` is the style's.
    """
    n_steps, n_categories, n_items, n_classes, n_nodes = by_logit.shape
    first_extra = len(slope) + n_steps
    first_scoring = first_extra + len(by_extra)
    first_direction = first_scoring + n_steps * has_scoring + len(style_slope)
    scores = np.zeros((n_items, n_classes, first_direction + directions.shape[1], n_categories, n_nodes))
    predictor, inner = np.empty(n_nodes), np.empty((3, n_nodes))
    by_predictor, by_unit, by_style = inner[0], inner[1], inner[2]  # the last is by the stretch's log
    for item, c, y in np.ndindex(n_items, n_classes, n_categories):
        unit = _predictor(slots, slope, variable, in_unit, own_row, theta, item, c, predictor)
        lowest, own, inner[:] = slots[intercept[0, item, c]], scores[item, c], 0.0
        for step in range(n_steps):
            rise, level = slots[scoring[step, item, c]], slots[intercept[step, item, c]]
            values = by_logit[step, y, item, c]
            _add(own[len(slope) + step, y], unit, values)
            _add(by_predictor, rise, values)
            _add(by_unit, level, values)
            if has_scoring:
                _add_product(own[first_scoring + step, y], 1.0, values, predictor)
            for node in range(n_nodes if len(stretch) else 0):
                beyond = values[node] * (stretch[c, node] - 1)
                own[len(slope) + step, y, node] += unit * beyond
                own[len(slope), y, node] -= unit * beyond
                by_unit[node] += beyond * (level - lowest)
                by_style[node] += unit * (values[node] + beyond) * (level - lowest)
        for k in range(len(by_extra)):
            _add(own[first_extra + k, y], 1.0, by_extra[k, y, item, c])
        for k in range(len(slope)):
            a, row = slots[slope[k, item, c]], variable[k, item]
            if in_unit[k, item]:
                _add(own[k, y], 1.0, by_unit)
            if own_row[item] < 0:
                _add_product(own[k, y], 1.0, by_predictor, theta[c, row])
            for m in range(directions.shape[1]):
                _add_product(own[first_direction + m, y], a, by_predictor, directions[c, m, row])
        if len(style_slope):
            _add_product(own[first_direction - 1, y], 1.0, by_style, theta[c, style])
            for m in range(directions.shape[1]):
                _add_product(own[first_direction + m, y], style_slope[0], by_style, directions[c, m, style])
    return scores


@compiled_inline
def _add(total: Floats, factor: float, values: Floats) -> None:
    for node in range(len(total)):
        total[node] += factor * values[node]


@compiled_inline
def _add_product(total: Floats, factor: float, left: Floats, right: Floats) -> None:
    for node in range(len(total)):
        total[node] += factor * left[node] * right[node]
