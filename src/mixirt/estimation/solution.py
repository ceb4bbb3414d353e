"""What a search ends with."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from mixirt.arrays import Floats
from mixirt.likelihood.marginal import EStep
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.quadrature import Quadrature
from mixirt.model import Model, Parameters

SAME_MAXIMUM = 0.05


@dataclass(frozen=True)
class StartOutcome:
    origin: str
    loglik: float
    iterations: int
    converged: bool  # false too for a short run that was not among the best, and so was not continued


class ExpectedCounts(NamedTuple):
    """What is kept of an E-step."""

    x: Floats
    by_spec: Floats  # [profile, spec]: of people
    by_answer: Floats  # [cell, spec]

    @classmethod
    def of(cls, e_step: EStep) -> Self:
        return cls(e_step.x, e_step.spec_counts, e_step.answer_counts)


@dataclass(frozen=True)
class Solution:
    """A maximum. It was found by `quadrature`; `loglik` comes from the finer rule that confirmed it."""

    parameterisation: Parameterisation
    x: Floats
    quadrature: Quadrature
    loglik: float
    converged: bool
    quadrature_error: float
    starts: tuple[StartOutcome, ...] = ()
    recurred: bool = True  # the best value came from more than one start, or only one was called for
    counts: ExpectedCounts | None = None  # of the search's last pass, which spares the diagnostics one

    @property
    def model(self) -> Model:
        return self.parameterisation.model

    @property
    def is_confirmed(self) -> bool:
        return self.quadrature_error != math.inf

    @cached_property
    def params(self) -> Parameters:
        return self.parameterisation.unpack(self.x)

    @property
    def times_reached(self) -> int:
        """By the starts, whose quadrature is coarser than that which confirmed it."""
        best = min(self.loglik, max((start.loglik for start in self.starts), default=0))
        return max(sum(start.loglik > best - 2 * SAME_MAXIMUM for start in self.starts), 1)
