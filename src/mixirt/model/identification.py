"""What fixes the unit and the origin of each factor, and what puts the classes on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from mixirt.errors import ModelError, listing
from mixirt.model.items import LOCATION, SLOPE, ItemSpec

if TYPE_CHECKING:
    from mixirt.model.spec import Model


@dataclass(frozen=True)
class Identification:
    """Of one factor. The reference class is the first: it has mean 0 and SD 1 unless the items set those."""

    common_unit: bool  # some discrimination is alike in every class
    common_origin: bool  # some location is
    unit_is_fixed: bool  # by a fixed value, so estimates must not be rescaled
    free_reference_sd: bool
    free_reference_mean: bool
    by_priors: bool  # every mean is free, so only the priors place the origin (Sen, Cohen & Kim, 2016)
    common_span: bool  # two locations are alike in every class, which gives them one unit too
    # Whether `fixed` or `shared` gives every class one mean, or one SD, which linking must then keep.
    equal_means: bool
    equal_sds: bool
    # Class 1's mean and SD as they are reported, where those are a convention and restrict nothing.
    chosen_mean: float | None
    chosen_sd: float | None
    pivot: float  # the fixed location or mean, if any, that a change of unit must leave in place
    unit_from: int | None = None  # at a later occasion, the factor whose unit the repeated items pass on
    origin_from: int | None = None

    @classmethod
    def of(cls, model: "Model", items: Sequence[ItemSpec]) -> Self:
        """From the factor's items."""
        fixed, by_priors = model.fixed, model.preset == "sen2016"
        if not all(fixed.get(key, 1) > 0 for key in ("sd", "reference.sd")):
            raise ModelError("A fixed sd must be above 0.")
        for kind in ("mean", "sd"):
            if fixed.get(kind, own := fixed.get(f"reference.{kind}")) != own and own is not None:
                raise ModelError(f"fixed gives {kind!r} and 'reference.{kind}' different values. Keep one.")
        places = [
            item.fixed[name]
            for item in items
            if item.fixed_locations
            for name in item.step_names
            if name in item.fixed
        ]
        slopes = [item for item in items if SLOPE in item.fixed]
        sets_unit = any(item.family.free_slope or not by_priors for item in slopes) or len(set(places)) > 1
        has_moment = fixed.keys() & {"mean", "reference.mean", "reference.sd"}
        restricts_unit = slopes or "sd" in fixed or places[1:] or (places and has_moment) or by_priors
        equal = {*fixed, *model.shared} if model.scale in ("linked", "anchored") else set()
        return cls(
            common_unit=any(item.alike(SLOPE) for item in items),
            common_origin=any(item.alike(LOCATION) for item in items),
            unit_is_fixed=bool(slopes or places) or "sd" in fixed or "reference.sd" in fixed or by_priors,
            free_reference_sd=sets_unit and "reference.sd" not in fixed,
            free_reference_mean=(bool(places) or by_priors) and "reference.mean" not in fixed,
            by_priors=by_priors,
            common_span=sum(len(item.steps) for item in items if item.alike(LOCATION) and item.has_location)
            > 1,
            equal_means="mean" in equal,
            equal_sds="sd" in equal,
            chosen_mean=None if places or "mean" in fixed or by_priors else fixed.get("reference.mean", 0.0),
            chosen_sd=None if restricts_unit else fixed.get("reference.sd", 1.0),
            pivot=places[0] if places else fixed.get("mean", 0.0) * ("mean" in equal),
        )

    def following(self, first: int, items: Sequence[ItemSpec]) -> Self:
        """For the same factor at a later occasion than `first`."""
        unit = any(SLOPE in item.repeated and SLOPE not in item.fixed for item in items)
        located = [item for item in items if LOCATION in item.repeated and not item.fixed_locations]
        origin = bool(located)
        unit |= sum(len(item.steps) for item in located if item.has_location) > 1
        return replace(
            self,
            free_reference_sd=self.free_reference_sd or unit,
            free_reference_mean=self.free_reference_mean or origin,
            unit_from=first if unit else None,
            origin_from=first if origin else None,
        )

    @property
    def own_origins(self) -> bool:
        """Whether only the classes' equal means place them, so that a value is relative to its class."""
        return self.equal_means and not (self.common_origin or self.by_priors)

    @property
    def free_means(self) -> bool:
        """Of the later classes."""
        return self.common_origin or self.by_priors or self.origin_from is not None

    @property
    def free_sds(self) -> bool:
        return self.free_reference_sd or ((self.common_unit or self.common_span) and not self.by_priors)


def refuse_unlinked_groups(groups: Sequence[str], items: Sequence[ItemSpec]) -> None:
    """Shared items put groups on one scale only if a chain of those that they answered joins them all."""
    for kind in (SLOPE, LOCATION):
        anchors = [item for item in items if item.alike(kind)]
        if not any(item.unasked for item in anchors) or any(kind in item.fixed for item in anchors):
            continue
        answered, linked = [set(range(len(groups))) - set(item.unasked) for item in anchors], {0}
        for _ in groups:
            linked = linked.union(*(some for some in answered if some & linked))
        if apart := [repr(group) for k, group in enumerate(groups) if k not in linked]:
            raise ModelError(
                f"No shared item links group {listing(apart)} to group {groups[0]!r}, so they have no common "
                "scale. Share an item that both answered, or fit them apart."
            )
