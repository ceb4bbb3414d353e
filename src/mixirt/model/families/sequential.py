"""Sequential, or continuation-ratio, items (Tutz, 1990): P(y ≥ k | y ≥ k - 1) = logistic(logit[k])."""

import numpy as np

from mixirt.arrays import Floats
from mixirt.model.families.base import Family, both_tails


class Sequential(Family):
    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        stops, passes = both_tails(logit)
        prob = np.ones((len(logit) + 1, *logit.shape[1:]))
        np.cumprod(passes, axis=0, out=prob[1:])
        prob[:-1] *= stops
        return prob

    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        stops, passes = both_tails(logit)
        passed = np.cumsum(counts[:0:-1], axis=0)[::-1]
        return passed * stops - counts[:-1] * passes, logit[:0]

    def start(self, counts: Floats) -> Floats:
        logits: Floats = np.log(counts[:0:-1].cumsum(axis=0)[::-1] / counts[:-1])
        return logits
