"""Graded response items (Samejima, 1969): P(y ≥ k) = logistic(logit[k])."""

from functools import cache

import numpy as np

from mixirt.arrays import Floats
from mixirt.model.families.base import TINY, Family, both_tails


class Graded(Family):
    ordered = True

    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        below, above = both_tails(logit)
        prob = np.empty((len(logit) + 1, *logit.shape[1:]))
        prob[0], prob[-1] = below[0], above[-1]
        # This equals above[:-1] - above[1:], which would cancel in the upper tail.
        np.maximum(above[:-1] * below[1:] - below[:-1] * above[1:], 0, out=prob[1:-1])
        return prob

    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        tails = (_summing(len(prob)) @ prob.reshape(len(prob), -1)).reshape(2, -1, *prob.shape[1:])
        ratio = counts / (prob + TINY)
        return tails[0] * tails[1] * (ratio[1:] - ratio[:-1]), logit[:0]


@cache
def _summing(categories: int) -> Floats:
    """[P(y < k) and then P(y ≥ k) for each step k, category]"""
    below = np.tri(categories - 1, categories)
    return np.vstack([below, 1 - below])
