"""The distribution of a sum score at each support point, by Lord and Wingersky's (1984) recursion.

P(sum of j items = s) = Σ over item j's categories k of P(sum of j − 1 items = s − score_k) · P(k)
"""

from collections.abc import Sequence

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled

Rules = Sequence[tuple[list[int], list[int]]]  # gated items and stems; each after those that gate its stems


@compiled
def with_item(chances: Floats, scores: Ints, prob: Floats) -> Floats:
    """Lord and Wingersky's step: chances[score, point] of a sum, once it takes in prob[category, point]."""
    longer = np.zeros((len(chances) + scores.max(), chances.shape[1]))
    for total in range(len(chances)):
        for category in range(len(scores)):
            row = total + scores[category]
            for point in range(chances.shape[1]):
                longer[row, point] += chances[total, point] * prob[category, point]
    return longer


def sum_distribution(scores: list[Ints], prob: list[Floats], rules: Rules) -> Floats:
    """chances[score, point], from each item's scores and prob[category, point]. A skip counts as category 0.

    The recursion is kept apart for each set of the rules in hand that some stem's answer has opened.
    """
    last_rule = {item: k for k, (gated, _) in enumerate(rules) for item in gated}
    in_turn = [j for k, rule in enumerate(rules) for j in rule[1] + rule[0] if last_rule.get(j, k) <= k]
    left = list(dict.fromkeys([*in_turn, *range(len(scores))]))
    states: dict[frozenset[int], Floats] = {frozenset[int](): np.ones((1, prob[0].shape[1]))}
    while left:
        item = left.pop(0)
        later: dict[frozenset[int], Floats] = {}
        gating = {k for k, (gated, _) in enumerate(rules) if item in gated}
        opening = {k for k, (_, stems) in enumerate(rules) if item in stems}
        done = {k for k in gating if not set(left).intersection(rules[k][0])}
        is_lowest = (np.arange(len(scores[item])) == 0)[:, None]
        for opened, chances in states.items():
            own = prob[item] if gating <= opened else np.ones_like(prob[item]) * is_lowest
            parts = [(opened, own)]
            if opening:
                parts = [(opened, own * is_lowest), (opened | opening, own * ~is_lowest)]
            for state, part in parts:
                longer = with_item(chances, scores[item], np.ascontiguousarray(part))
                longer *= longer > 1e-280  # subnormals are slow
                later[state - done] = later.get(state - done, 0) + longer
        states = later
    return np.asarray(sum(states.values()))
