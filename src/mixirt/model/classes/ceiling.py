"""The ceiling class: people who give the highest answer to every item."""

from typing import TYPE_CHECKING

import numpy as np

from mixirt.arrays import Floats
from mixirt.model.classes.base import SpecialClass

if TYPE_CHECKING:
    from mixirt.model.items import ItemSpec


class Ceiling(SpecialClass):
    name, option = "ceiling", "ceiling_inflated"
    description = "gives the highest answer to every item"
    severity = np.inf

    def probabilities(self, item: "ItemSpec") -> Floats:
        return np.eye(1, len(item.scores), len(item.steps)).ravel()
