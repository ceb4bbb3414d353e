"""The careless class: people who answer at random, whatever the item asks.

Every category is equally likely. A binary item may be a scored choice among several options, so there the
chance of the higher answer is one free parameter. It is kept from 0 and 1, where the class would be a zero or
a ceiling class.
"""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mixirt.arrays import Floats
from mixirt.model.classes.base import SpecialClass

if TYPE_CHECKING:
    from mixirt.model.items import ItemSpec


class Careless(SpecialClass):
    name = option = "careless"
    description = "answers at random"
    chance = (0.1, 0.6)
    start_scale = 0.25
    given_keys: ClassVar[tuple[str, ...]] = ("chance",)

    def probabilities(self, item: "ItemSpec") -> Floats:
        size = len(item.scores)
        return np.array([0.65, 0.35]) if size == 2 else np.full(size, 1 / size)
