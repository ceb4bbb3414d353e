"""Parameter blocks, which each part of a model declares, and the values that fill them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from mixirt.arrays import Floats


class Transform(IntEnum):
    """How an unconstrained value x becomes a parameter's natural value."""

    NONE = 0
    POSITIVE = 1  # exp(x)
    UNIT = 2  # logistic(x)
    ABOVE_PREVIOUS = 3  # the parameter before it, plus exp(x)


class ParameterKind(NamedTuple):
    """Parameters that have one entry in a model's `priors`, one transform and one soft bound."""

    name: str
    weak_prior: str  # in sampling
    transform: Transform = Transform.NONE
    bound: float = np.inf  # on |x|; maximum likelihood is penalised beyond it
    default_prior: str = "none"  # in maximum likelihood


@dataclass(frozen=True)
class ParameterBlock:
    """A named array of a model's values, whether they are free, tied or fixed.

    Values move between models by the labels on the axes. An axis named 'class' comes first.
    """

    name: str
    axes: Mapping[str, Sequence[Hashable]]
    neutral: Floats | float = 0.0  # the values at which the part has no effect
    start: Floats | float | None = None  # where estimation begins, if not at `neutral`
    # The values once each θ[class, dimension] is replaced by unit · θ + origin, if they change.
    rescale: Callable[["Parameters", Floats, Floats], Floats] | None = None

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def by_class(self) -> bool:
        return "class" in self.axes


class Parameters:
    """The values of every block, each an attribute, free of any constraint or transform."""

    __slots__ = ("__dict__", "blocks")

    def __init__(self, blocks: Mapping[str, ParameterBlock], values: Mapping[str, Floats]) -> None:
        self.blocks = blocks
        self.__dict__.update(values)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Floats: ...

    def __getitem__(self, name: str) -> Floats:
        values: Floats = self.__dict__[name]
        return values

    def replace(self, **values: Floats) -> Self:
        return type(self)(self.blocks, self.__dict__ | values)

    def copy(self) -> Self:
        return self.replace(**{name: self[name].copy() for name in self.blocks})

    def of_classes(self, classes: Sequence[int]) -> Self:
        """A copy with the classes reordered, repeated or dropped."""
        order, blocks = np.array(classes), self.blocks.items()
        return self.replace(**{k: self[k][order] if b.by_class else self[k].copy() for k, b in blocks})

    def rescaled(self, unit: Floats, origin: Floats) -> Self:
        """The same model with each θ[class, dimension] replaced by unit · θ + origin."""
        blocks = self.blocks.items()
        return self.replace(**{k: block.rescale(self, unit, origin) for k, block in blocks if block.rescale})

    @property
    def flat(self) -> Floats:
        """The blocks end to end."""
        return np.concatenate([self[name].ravel() for name in self.blocks])

    @property
    def location(self) -> Floats:
        """Difficulties and thresholds, [class, item, step]. They have a meaning for items on one factor."""
        slope = self.slope.sum(axis=2)[..., None] * self.scoring
        return -self.intercept / np.where(slope == 0, 1e-12, slope)
