"""Binary items with a lower asymptote c (Birnbaum, 1968) and an upper asymptote d (Barton & Lord, 1981).

P(1) = c + (d - c) · logistic(logit), where d = 1 in the three-parameter model.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import ModelError
from mixirt.model.families.base import TINY, Extra, Family, both_tails
from mixirt.model.parameters import ParameterKind, Parameters, Transform

if TYPE_CHECKING:
    from mixirt.model.items import ItemSpec

# Neither asymptote is well identified without a prior, so maximum likelihood has one too.
_GUESSING = ParameterKind("guessing", "beta:5,17", Transform.UNIT, default_prior="beta:5,17")
_UPPER = ParameterKind("upper_asymptote", "beta:20,2", Transform.UNIT, default_prior="beta:20,2")


class ThreeParameter(Family):
    binary = True
    extras = (Extra("guessing", _GUESSING, neutral=0.0, start=0.2),)

    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        prob = both_tails(logit[0])
        prob *= 1 - extra[0]
        prob[1] += extra[0]
        return prob

    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        by_log_wrong = counts[0] - counts[1] * prob[0] / (prob[1] + TINY)
        by_guess = by_log_wrong / (extra - 1)
        return by_guess * (prob[1] - extra), by_guess


class FourParameter(Family):
    binary = True
    extras = (*ThreeParameter.extras, Extra("upper_asymptote", _UPPER, neutral=1.0, start=0.95))

    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        (below, above), (lower, upper) = both_tails(logit[0]), extra
        return np.array([below * (1 - lower) + above * (1 - upper), below * lower + above * upper])

    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        tails = both_tails(logit[0])
        by_extra = tails * (counts[1] / (prob[1] + TINY) - counts[0] / (prob[0] + TINY))
        return by_extra[:1] * tails[1] * (extra[1] - extra[0]), by_extra

    def check_given(self, params: Parameters, items: Mapping[int, "ItemSpec"]) -> None:
        for j, item in items.items():
            if (params["guessing"][:, j] >= params["upper_asymptote"][:, j]).any():
                raise ModelError(f"The guessing of {item.name!r} must be below its upper_asymptote.")
