"""Three-parameter logistic items: those who do not know the answer may guess it."""

from typing import ClassVar

from mixirt.arrays import Floats
from mixirt.model.families.base import TINY, Family, both_tails


class Guessing(Family):
    binary = True
    extras: ClassVar[dict[str, str]] = {"guessing": "beta:5,17"}

    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        prob = both_tails(logit[0])
        prob *= 1 - extra[0]
        prob[1] += extra[0]
        return prob

    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        by_log_wrong = counts[0] - counts[1] * prob[0] / (prob[1] + TINY)
        by_guess = by_log_wrong / (extra - 1)
        return by_guess * (prob[1] - extra), by_guess
