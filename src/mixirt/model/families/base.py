"""What an item family must supply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mixirt.arrays import Floats


@dataclass(frozen=True)
class Family(ABC):
    """Turns logits into the probability of each answer.

    An item with K categories has K - 1 logits, `logit[step, ...] = a * (theta - b[step])`, and
    `extra[parameter, ...]` holds any further parameters. The trailing axes are the caller's.
    """

    name: str
    free_slope: bool = True

    binary: ClassVar[bool] = False
    ordered: ClassVar[bool] = False  # the thresholds must increase
    extras: ClassVar[dict[str, str]] = {}  # further parameters, each a probability, with default priors

    @abstractmethod
    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        """prob[category, ...]"""

    @abstractmethod
    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The derivatives of Σ counts · log prob over the categories, by `logit` and by `extra`."""

    def start(self, counts: Floats) -> Floats:
        """Logits at the middle of the trait that roughly give the categories in these proportions."""
        logits: Floats = np.log(counts[:0:-1].cumsum()[::-1] / counts[:-1].cumsum())
        return logits

    def location_name(self, step: int) -> str:
        return "difficulty" if self.binary else f"threshold_{step}"


TINY = 1e-300  # keeps counts / prob finite where a probability underflows


def both_tails(logit: Floats) -> Floats:
    """[1 - p, p] for p = logistic(logit), each exact in its own tail."""
    tails = np.empty((2, *logit.shape))
    np.exp(logit, out=tails[0])
    np.reciprocal(tails[0], out=tails[1])
    tails += 1
    return np.reciprocal(tails, out=tails)
