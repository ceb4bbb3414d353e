"""What an item family must supply, and what it inherits unless it says otherwise."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.model.parameters import ParameterKind, Parameters

if TYPE_CHECKING:
    from mixirt.model.items import ItemDeclaration, ItemSpec

TINY = 1e-300  # keeps counts / prob finite where a probability underflows


class Extra(NamedTuple):
    """A family's own block, [class, item]. It does not change with the scale of the trait."""

    name: str
    kind: ParameterKind
    neutral: float  # the value that gives the simpler family
    start: float


class Reported(NamedTuple):
    """A row of `fit.items`, found at `[class, item, position]` of one of `Family.quantities`."""

    name: str
    quantity: str
    position: int = 0
    dimension: int | None = None  # the factor that a slope is on
    link: str = "identity"  # the scale on which its interval is symmetric


@dataclass(frozen=True)
class Family(ABC):
    """Turns linear predictors into the probability of each answer.

    An item with K categories has K - 1 of them, `logit[step, ...] = slope · θ + intercept[step]`, and
    `extra[parameter, ...]` holds the family's `extras`. The trailing axes are the caller's, and broadcast.
    """

    name: str
    title: str  # as in a methods section
    citation: str
    free_slope: bool = True

    binary: ClassVar[bool] = False
    ordered: ClassVar[bool] = False  # the thresholds must increase
    has_thresholds: ClassVar[bool] = True  # the categories have a known order, with one slope for all
    common_steps: ClassVar[bool] = False  # the items share their steps, so each keeps every category
    extras: ClassVar[tuple[Extra, ...]] = ()
    other_kinds: ClassVar[tuple[ParameterKind, ...]] = ()  # any that `declare` uses

    @abstractmethod
    def probabilities(self, logit: Floats, extra: Floats) -> Floats:
        """prob[category, ...]"""

    @abstractmethod
    def gradient(self, logit: Floats, extra: Floats, prob: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The derivatives of Σ counts[category, ...] · log prob, by `logit` and by `extra`."""

    def start(self, counts: Floats) -> Floats:
        """Logits at the middle of the trait that roughly give these counts[category, ...]."""
        logits: Floats = np.log(counts[:0:-1].cumsum(axis=0)[::-1] / counts[:-1].cumsum(axis=0))
        return logits

    def start_slope(self, counts: Floats) -> Floats:
        """Its slope for each unit of a graded item's, if the two are to be about as discriminating."""
        return np.ones(counts.shape[1:])

    def declare(self, item: "ItemDeclaration") -> None:
        """Free one item's parameters."""
        item.free_slopes()
        item.free_thresholds()
        item.free_extras()

    def declare_common(self, items: Sequence["ItemDeclaration"]) -> None:  # noqa: B027
        """Free what is common to the items that have this family and one number of categories."""

    def check_given(self, params: Parameters, items: Mapping[int, "ItemSpec"]) -> None:  # noqa: B027
        """Refuse values that the family rules out, for some items by position that have the same codes."""

    def step_name(self, step: int, has_location: bool = True) -> str:
        if self.binary:
            return "difficulty" if has_location else "intercept"
        return f"threshold_{step}" if has_location else f"intercept_{step}"

    def quantities(self, params: Parameters, has_step: Bools) -> dict[str, Floats]:
        """The arrays that `reported` refers to, each [class, item, position]."""
        own = {extra.name: params[extra.name][..., None] for extra in self.extras}
        return {"slope": params.slope, "location": params.location, "intercept": params.intercept, **own}

    def reported(self, item: "ItemSpec") -> Iterator[Reported]:
        for factor in item.factors:
            yield Reported("discrimination", "slope", factor, factor)
        for position, name in enumerate(item.step_names):
            yield Reported(name, "location" if item.has_location else "intercept", position)
        for extra in self.extras:
            is_probability = extra.kind.weak_prior.startswith("beta")
            yield Reported(extra.name, extra.name, link="logit" if is_probability else "identity")

    def slopes_and_locations(self, slopes: Floats, params: Parameters, has_step: Bools) -> Floats:
        """[slope | location, class, item, step], by which classes are linked. `slopes` are the steps' own."""
        return np.array([slopes, params.location])

    def category_scores(self, scores: Ints, step_slopes: Floats) -> Ints:
        """What each category adds to a sum score, given the scores of its codes and each step's slope."""
        return scores


def both_tails(logit: Floats) -> Floats:
    """[1 - p, p] for p = logistic(logit), each exact in its own tail."""
    tails = np.empty((2, *logit.shape))
    np.exp(logit, out=tails[1])
    _from_odds(tails.reshape(2, -1))
    return tails


@compiled
def _from_odds(tails: Floats) -> None:
    below, above = tails[0], tails[1]
    for k in range(len(above)):
        below[k] = 1 / (1 + above[k])
        above[k] = 1.0 if above[k] > 1 / TINY else above[k] * below[k]
