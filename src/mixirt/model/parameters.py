"""The values of a model's parameters, free of any constraint or transform."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixirt.arrays import Floats

_OF_NO_CLASS = ("loading", "zero_logit", "ceiling_logit")


@dataclass(frozen=True)
class Parameters:
    """In class c, θ = mean + terms · trait_slope + sd · z, and an item's logits are slope · θ - cut.

    Covariate terms are centred and scaled. Axes `step` and `extra` are as long as the longest item needs,
    and hold zeros beyond an item's own.
    """

    slope: Floats  # [class, item]
    cut: Floats  # [class, item, step]
    extra: Floats  # [class, item, extra]
    loading: Floats  # [item], on the second factor
    mean: Floats  # [class]
    sd: Floats  # [class]
    shape: Floats  # [class, shape parameter]
    trait_slope: Floats  # [class, term]
    class_logit: Floats  # [class, intercept and terms]
    zero_logit: Floats  # [intercept, terms and later groups]; empty without a zero class
    ceiling_logit: Floats  # [intercept and later groups], among those outside the zero class; or empty

    def copy(self) -> Self:
        return type(self)(**{name: values.copy() for name, values in vars(self).items()})

    def of_classes(self, classes: list[int]) -> Self:
        """A copy with the classes reordered, repeated or dropped."""
        order, parts = np.array(classes), vars(self).items()
        return type(self)(**{name: v.copy() if name in _OF_NO_CLASS else v[order] for name, v in parts})

    def rescaled(self, unit: Floats, origin: Floats) -> Self:
        """The same model with each class's θ replaced by unit · θ + origin."""
        slope = self.slope / unit[:, None]
        return replace(
            self,
            slope=slope,
            cut=self.cut + (slope * origin[:, None])[..., None],
            mean=unit * self.mean + origin,
            sd=unit * self.sd,
            trait_slope=unit[:, None] * self.trait_slope,
        )

    @property
    def flat(self) -> Floats:
        """The fields end to end."""
        return np.concatenate([values.ravel() for values in vars(self).values()])

    @property
    def location(self) -> Floats:
        """Difficulties and thresholds, [class, item, step]."""
        return self.cut / np.where(self.slope == 0, 1e-12, self.slope)[..., None]
