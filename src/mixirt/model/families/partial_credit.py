"""Partial credit items (Masters, 1982; Muraki, 1992): P(k) / P(k - 1) = exp(logit[k])."""

import numpy as np

from mixirt.arrays import Floats
from mixirt.model.families.base import Family


class PartialCredit(Family):
    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        prob = np.zeros((len(logit) + 1, *logit.shape[1:]))
        for step, rise in enumerate(logit):
            np.add(prob[step], rise, out=prob[step + 1])
        prob -= prob.max(axis=0)
        np.exp(prob, out=prob)
        prob /= prob.sum(axis=0)
        return prob

    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        surplus = counts[1:] - counts.sum(axis=0) * prob[1:]
        for step in range(len(surplus) - 1, 0, -1):
            surplus[step - 1] += surplus[step]
        return surplus, logit[:0]

    def start(self, counts: Floats) -> Floats:
        return np.diff(np.log(counts), axis=0)

    def start_slope(self, counts: Floats) -> Floats:
        """The expected answer rises by slope · Var(answer) here, and by slope · Σ P · (1 - P) if graded."""
        shares, codes = counts / counts.sum(axis=0), np.arange(len(counts))
        below = shares[:-1].cumsum(axis=0)
        ratio: Floats = (below * (1 - below)).sum(axis=0) / (codes**2 @ shares - (codes @ shares) ** 2)
        return ratio
