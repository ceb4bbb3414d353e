"""Items whose categories have no known order.

In the nominal response model (Bock, 1972), log P(k) / P(0) = discrimination_k · θ + intercept_k. It is held
as a partial credit item whose steps each have their own slope, `scoring[step]`, so that it contains that
model. With no trait at all, an item is just the probability of each answer (Goodman, 1974).
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from mixirt.arrays import Bools, Floats, Ints
from mixirt.errors import ModelError
from mixirt.model.families.base import Reported
from mixirt.model.families.partial_credit import PartialCredit
from mixirt.model.parameters import ParameterKind, Parameters

if TYPE_CHECKING:
    from mixirt.model.items import ItemDeclaration, ItemSpec

_STEP_SLOPE = ParameterKind("category_slope", "normal:0,2", bound=6.0)


class Nominal(PartialCredit):
    has_thresholds = False
    other_kinds = (_STEP_SLOPE,)

    def declare(self, item: "ItemDeclaration") -> None:
        if item.spec.fixed:
            raise ModelError(f"The parameters of the nominal item {item.spec.name!r} cannot be fixed.")
        item.builder.fix(item.slots("slope")[:, item.spec.factors[0]], 1.0)  # the steps carry its size
        item.free_slopes(first=1)
        for position, step in enumerate(item.spec.steps):
            item.free(
                _STEP_SLOPE, f"slope of step {step}", item.slots("scoring")[:, position], "discrimination"
            )
        item.free_thresholds()

    def quantities(self, params: Parameters, has_step: Bools) -> dict[str, Floats]:
        slopes = params.scoring.cumsum(axis=2)[..., None] * params.slope[:, :, None]  # [.., step, dimension]
        return {
            "category_slope": slopes.swapaxes(2, 3).reshape(*slopes.shape[:2], -1),
            "category_intercept": params.intercept.cumsum(axis=2),
        }

    def reported(self, item: "ItemSpec") -> Iterator[Reported]:
        for factor in item.factors:
            for position, step in enumerate(item.steps):
                place = factor * item.most_steps + position
                yield Reported(f"discrimination_{step}", "category_slope", place, factor)
        for position, name in enumerate(item.step_names):
            yield Reported(name, "category_intercept", position)

    def slopes_and_locations(self, slopes: Floats, params: Parameters, has_step: Bools) -> Floats:
        """One of each for an item, whatever the order of its options, at every step.

        With the options' slopes a and intercepts d centred, the slope is ‖a‖, signed by its agreement with
        the first class's. The location is where the options' logits are closest together: −a·d / ‖a‖².
        """
        has_option = np.pad(has_step, ((0, 0), (1, 0)), constant_values=True)
        totals = np.pad(np.cumsum([slopes, params.intercept], axis=3), [*[(0, 0)] * 3, (1, 0)])
        a, d = (totals - totals.mean(axis=3, keepdims=True, where=has_option)) * has_option
        squares = np.vecdot(a, a) + 1e-24
        found = np.array([np.copysign(np.sqrt(squares), np.vecdot(a, a[0])), -np.vecdot(a, d) / squares])
        return np.broadcast_to(found[..., None], (2, *slopes.shape))

    def category_scores(self, scores: Ints, step_slopes: Floats) -> Ints:
        """The categories are ranked by their slopes."""
        return scores[np.argsort(np.argsort(np.append(0, step_slopes.cumsum()), kind="stable"))]


class Categorical(PartialCredit):
    has_thresholds = False

    def quantities(self, params: Parameters, has_step: Bools) -> dict[str, Floats]:
        logits = np.where(has_step, params.intercept, -np.inf).cumsum(axis=2)
        return {"probability": softmax(np.pad(logits, ((0, 0), (0, 0), (1, 0))), axis=2)}

    def reported(self, item: "ItemSpec") -> Iterator[Reported]:
        for position, score in enumerate(item.scores):
            yield Reported(f"probability_{score}", "probability", position, link="logit")
