"""What a fit and a posterior have in common."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import entr

from mixirt.arrays import Floats
from mixirt.errors import MixirtError
from mixirt.estimation.readout import class_numbers
from mixirt.estimation.scale import Scale
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.sample import Sample
from mixirt.model import Model


@dataclass(frozen=True)
class Classification:
    numbers: list[int]  # the classes, in reported order
    people: Floats  # [most likely class, class]: expected numbers
    entropy: float

    @classmethod
    def of(cls, scale: Scale, probability: Floats, weight: Floats) -> "Classification":
        """From probability[pattern, class in the layout's order]."""
        numbers = class_numbers(scale)
        probability = probability[:, np.argsort(numbers)]
        modal = probability.argmax(axis=1) == np.arange(len(numbers))[:, None]
        doubt = weight @ entr(probability).sum(axis=1) / weight.sum()
        entropy = 1 - doubt / math.log(len(numbers)) if len(numbers) > 1 else math.nan
        return cls(sorted(numbers.tolist()), modal * weight @ probability, float(entropy))


class Record:
    """A loaded one has no sample: it comes with the parts that need one already filled in."""

    noun: ClassVar[str]
    remedy: ClassVar[str]  # for the lack of a sample

    def __init__(self, layout: Layout, sample: Sample | None) -> None:
        self.layout, self._sample = layout, sample

    @property
    def sample(self) -> Sample:
        if self._sample is None:
            raise MixirtError(
                f"This needs the answers, which a saved {self.noun} does not hold. {self.remedy}"
            )
        return self._sample

    @property
    def has_sample(self) -> bool:
        return self._sample is not None

    @property
    def model(self) -> Model:
        return self.layout.model

    @property
    def n_params(self) -> int:
        return len(self.layout)

    @cached_property
    def n(self) -> int:
        return self.sample.n

    @cached_property
    def notices(self) -> tuple[str, ...]:
        return self.sample.notices
