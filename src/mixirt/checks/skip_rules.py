"""The answers under skip rules, with a skipped item counted as its lowest answer.

Given the latent variables those answers are no longer independent, but their distribution is a signed sum of
three in which they are. With s = P(every stem is lowest),

    P = P(all free) + s · P(stems lowest, gated items lowest) − s · P(stems lowest, gated items free)

So copies of the support points, some of negative weight, give margins and sum scores by the usual formulas.
"""

from collections import Counter

import numpy as np

from mixirt.arrays import Bools, Ints
from mixirt.results.sum_distribution import Rules

Term = tuple[int, list[int], list[int]]  # a multiple, the items that chance put lowest, and all that are


def signed_terms(rules: Rules, most: int) -> list[Term]:
    """The terms of that sum for several rules, or none if there are more than `most`."""
    terms = Counter({(frozenset[int](), frozenset[int]()): 1})
    for gated, stems in rules:
        for (by_chance, lowest), multiple in list(terms.items()):
            chosen = by_chance | (set(stems) - lowest)
            terms[chosen, lowest.union(stems, gated)] += multiple
            terms[chosen, lowest.union(stems)] -= multiple
        terms = Counter({key: multiple for key, multiple in terms.items() if multiple})
        if len(terms) > max(most, 1):
            return []
    return [(multiple, sorted(by_chance), sorted(lowest)) for (by_chance, lowest), multiple in terms.items()]


def with_skips_lowest(codes: Ints, rules: Rules) -> Ints:
    """codes[pattern, item]. Behind an unanswered stem all is missing, as having an answer would betray it."""
    codes = codes.copy()
    for gated, stems in rules:
        codes[np.flatnonzero((codes[:, stems] == 0).all(axis=1))[:, None], gated] = 0
        codes[np.flatnonzero((codes[:, stems] < 0).any(axis=1))[:, None], gated] = -1
    return codes


def gates(rules: Rules, n_items: int) -> Bools:
    """[item, other item]: whether its answer bears on the other's being asked."""
    bears = np.zeros((n_items, n_items), bool)
    for gated, stems in rules:
        bears[:, gated] |= (bears[:, stems].any(axis=1) | np.isin(np.arange(n_items), stems))[:, None]
    return bears
