"""Speeded classes, as in the HYBRID model (Yamamoto, 1995): people who guess from some item on.

Before that item they answer as their class does, with its trait. Items are taken in the order of the columns.
With t the position of the first guess, scaled to run from -1 to 1, P(t | speeded) ∝ exp(β·t - γ·t²): two
parameters, which cover one sharp point, an even spread, and a rise towards the end. Guesses have the careless
class's probabilities, but the chance of a right answer may be 0, as when unreached items are scored wrong.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError
from mixirt.model.classes.base import Choice, ClassSpec, Estimate
from mixirt.model.classes.careless import Careless
from mixirt.model.constraints import ConstraintBuilder
from mixirt.model.given import checked_values
from mixirt.model.parameters import ParameterBlock, ParameterKind, Parameters

_ONSET = ParameterKind("onset", "normal:0,1", bound=15.0)
_UNIT = 4.0  # of β and γ for a unit of x, so that a sharp point lies within the soft bound
_MOST_ONSETS = 24
_FEWEST_ITEMS, _FEWEST_GUESSES = 8, 3  # a guess or two cannot be told from a slip


class Speeded(Careless):
    name = option = "speeded"
    description = "guesses from some item on"
    citation = "Yamamoto, 1995"
    chance = (0.0, 0.6)
    start_scale = 0.625
    is_tabulated = False  # the onset's mean and SD do not give its distribution exactly
    given_keys = ("chance", "onset_mean", "onset_sd")

    @classmethod
    def kinds(cls) -> tuple[ParameterKind, ...]:
        return *super().kinds(), _ONSET

    @cached_property
    def onsets(self) -> Ints:
        """The positions at which guessing may begin: from a quarter of the way on."""
        count = len(self.items)
        if count < _FEWEST_ITEMS or not self.factors:
            raise ModelError(f"speeded=True needs a trait and at least {_FEWEST_ITEMS} items.")
        return np.unique(np.linspace(count // 4, count - _FEWEST_GUESSES, _MOST_ONSETS).round().astype(int))

    @property
    def choices(self) -> list[Choice]:
        return [*super().choices, Choice("onset_logit")]

    def variants(self) -> list[tuple[ClassSpec, bool]]:
        position = np.arange(len(self.items))
        return [(self._spec(1, position >= at, onset_logit=k), True) for k, at in enumerate(self.onsets)]

    def declare(self, builder: ConstraintBuilder, terms: Sequence[str], fixed: Mapping[str, float]) -> None:
        super().declare(builder, terms, fixed)
        names = [self.items[at].name for at in self.onsets]
        slots = builder.add(ParameterBlock("onset_logit", {"outcome": names, "term": [None]}))[:, 0]
        t = np.interp(self.onsets, self.onsets[[0, -1]], [-1, 1])
        builder.free(slots, _ONSET, "onset trend", _UNIT * t)
        builder.free(slots, _ONSET, "onset concentration", -_UNIT * t**2)

    def start(self, params: Parameters, shares: Floats) -> None:
        super().start(params, shares.sum(keepdims=True))

    def set_given(self, params: Parameters, given: Mapping[str, Any]) -> None:
        """Without `onset_mean`, guessing is equally likely to begin at each position."""
        super().set_given(params, given)
        if "onset_mean" not in given:
            if "onset_sd" in given:
                raise ModelError("'onset_sd' needs 'onset_mean'. Give both, or neither for an even spread.")
            return
        mean, sd = (
            float(checked_values(given.get(key, 0), key, (), 0)) for key in ("onset_mean", "onset_sd")
        )
        first, last = self.onsets[[0, -1]] + 1
        if not sd**2 <= (mean - first) * (last - mean):
            raise ModelError(
                f"Guessing begins at a position from {first} to {last}, so it cannot have onset_mean "
                f"{mean:g} and onset_sd {sd:g}."
            )
        apart = np.append(self.onsets + 1, (first + last) / 2) - mean  # the last is where t = 0
        if sd < np.diff(self.onsets).max() / 2:  # the nearest positions may allow no smaller SD
            logits = -0.5 * (apart / (sd + 0.1)) ** 2
        else:
            from scipy.optimize import minimize

            # The gradient of this convex function is each term's mean, which is 0 where both moments match.
            terms = np.column_stack([apart / sd, (apart / sd) ** 2 - 1])

            def log_total(coefficients: Floats) -> float:
                return float(logsumexp(terms[:-1] @ coefficients))

            logits = terms @ minimize(log_total, [0, -0.5]).x
        params["onset_logit"][:, 0] = logits[:-1] - logits[-1]  # β·t - γ·t² has no constant

    def at_limits(self, params: Parameters, parameters: Collection[str]) -> Iterator[tuple[str, list[str]]]:
        yield from super().at_limits(params, parameters)
        if "onset trend" in parameters or "onset concentration" in parameters:
            yield "the onset of guessing is as concentrated as the model allows.", ["onset_mean", "onset_sd"]

    def estimates(self, params: Parameters, shares: Mapping[str, Floats]) -> Iterator[Estimate]:
        yield from super().estimates(params, shares)
        share, position = shares["onset_logit"], self.onsets + 1
        mean = float(share @ position)
        yield Estimate("special", "onset_mean", mean, "identity")
        yield Estimate("special", "onset_sd", float(share @ (position - mean) ** 2) ** 0.5, "log")
