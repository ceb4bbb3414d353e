"""Rasch and two-parameter logistic items (Rasch, 1960; Birnbaum, 1968): P(1) = logistic(logit)."""

from mixirt.arrays import Floats
from mixirt.model.families.base import Family, both_tails


class Logistic(Family):
    binary = True

    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        return both_tails(logit[0])

    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        return counts[1:] * prob[0] - counts[0] * prob[1], logit[:0]
