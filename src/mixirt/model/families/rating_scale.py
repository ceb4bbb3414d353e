"""Rating scales: items that share their steps τ, so that threshold[item, k] = b[item] + τ[k], with τ[1] = 0.

The rating scale model (Andrich, 1978) is that constraint on partial credit items, and the graded rating scale
model (Muraki, 1990) is the same on graded items. Exploratory factors have no thresholds that survive
rotation, so there the constraint is on the intercepts.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mixirt.arrays import Bools, Floats
from mixirt.errors import ModelError, listing
from mixirt.model.families.base import Family, Reported
from mixirt.model.families.graded import Graded
from mixirt.model.families.partial_credit import PartialCredit
from mixirt.model.parameters import Parameters, Transform

if TYPE_CHECKING:
    from mixirt.model.items import ItemDeclaration, ItemSpec

_ROUNDING = 0.025  # by which given gaps may differ


class _CommonSteps(Family):
    common_steps = True

    def declare(self, item: "ItemDeclaration") -> None:
        item.free_slopes()
        fixed = [name in item.spec.fixed for name in item.spec.step_names]
        if all(fixed):
            item.free_thresholds()
        elif any(fixed):
            raise ModelError(
                f"Fix all thresholds of {item.spec.name!r} ({listing(item.spec.step_names)}), or none."
            )
        else:
            item.free(item.threshold_kind, "location", item.slots("intercept"), "difficulty", weight=-1.0)

    def declare_common(self, items: Sequence["ItemDeclaration"]) -> None:
        anchors = [item.spec for item in items if item.spec.fixed_locations]
        if not (items := [item for item in items if not item.spec.fixed_locations]):
            return
        first, slots = items[0], np.stack([item.slots("intercept") for item in items], axis=1)
        if anchors:  # their thresholds give the steps
            steps = self._steps_of(anchors)
            for item in items:
                slope = 1.0 if item.by_location else item.spec.fixed.get("discrimination", 1.0)
                item.builder.fix(item.slots("intercept"), -slope * steps if item.spec.has_location else steps)
            return
        # An anchor item is alike in all classes only if the steps are too.
        for owner, classes in first.classes.copies(any("difficulty" in item.spec.shared for item in items)):
            for step in range(1, slots.shape[2]):
                kind = first.threshold_kind
                if self.ordered:
                    transform = Transform.POSITIVE if step == 1 else Transform.ABOVE_PREVIOUS
                    kind = kind._replace(transform=transform, bound=first.LOG_GAP_BOUND)
                name = f"step {step + 1} of {slots.shape[2]} ({self.name})"
                first.builder.free(slots[classes, :, step], kind, name, -1.0, owner=owner)

    def _steps_of(self, anchors: Sequence["ItemSpec"]) -> Floats:
        values = np.array([[anchor.fixed[name] for name in anchor.step_names] for anchor in anchors])
        steps = values - values[:, :1]
        if np.ptp(steps, axis=0).max() > _ROUNDING:
            raise ModelError(
                f"Under {self.name!r} all items have the same gaps between thresholds, but those fixed for "
                f"{listing(anchor.name for anchor in anchors)} differ. Make them equal, or change the family."
            )
        return np.asarray(steps.mean(axis=0))

    def check_given(self, params: Parameters, items: Mapping[int, "ItemSpec"]) -> None:
        if all(item.fixed_locations for item in items.values()):
            return
        free = list(items)
        first = items[free[0]]
        gaps = np.diff(params.intercept[:, free, : len(first.steps)])
        if not first.is_exploratory and self.free_slope:
            gaps /= params.slope[:, free].sum(axis=2, keepdims=True)
        for j, own in zip(free, gaps.swapaxes(0, 1), strict=True):
            if not np.allclose(own, gaps[:, 0], atol=_ROUNDING):
                raise ModelError(
                    f"Under {self.name!r} all items have the same gaps between thresholds, but those of "
                    f"{items[j].name!r} and {first.name!r} differ. Make them equal, or change the family."
                )

    def quantities(self, params: Parameters, has_step: Bools) -> dict[str, Floats]:
        quantities = super().quantities(params, has_step)
        return quantities | {"middle": quantities["location"].mean(axis=2, where=has_step, keepdims=True)}

    def reported(self, item: "ItemSpec") -> Iterator[Reported]:
        yield from super().reported(item)
        if item.has_location:
            yield Reported("location", "middle")


class RatingScale(_CommonSteps, PartialCredit):
    pass


class GradedRatingScale(_CommonSteps, Graded):
    pass
