"""A model laid out over a data set's items: its parameter table and its identification."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError
from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.table import Parameter, ParameterTable, Transform
from mixirt.model import Model, Parameters
from mixirt.model.items import LOCATION, SLOPE, ItemSpec, plan_items, priors_of, required
from mixirt.model.priors import COMPLETE_PRESETS

SLOPE_FENCE = 6.0
_CUT_FENCE = 15.0
_LOG_GAP_FENCE = 6.0
_MEAN_FENCE = 8.0
_LOG_SD_FENCE = 2.5


@dataclass(frozen=True)
class Identification:
    """What ties the classes' scales to each other, and what fixes the scale as a whole."""

    common_unit: bool  # some discrimination is alike in every class
    common_origin: bool  # some location is
    unit_is_fixed: bool  # by a fixed value, so estimates must not be rescaled
    origin_is_fixed: bool
    by_priors: bool = False  # every SD is 1 and every mean is free, so only the priors place the origin


class Parameterisation:
    """The slots are the fields of `Params`, flattened end to end.

    An item's `cut` slots hold a·b, which stays regular as a slope passes through zero. Only where b itself
    is shared, fixed or given a prior do they hold b, and `by_location` marks those items.
    """

    def __init__(self, model: Model, schema: Schema) -> None:
        coding = schema.coding
        self.model, self.schema, self.density = model, schema, model.density
        self.items = plan_items(model, coding.items, coding.steps, coding.set_aside)
        self.groups = schema.groups if model.groups else ()
        self.n_classes = len(self.groups) or model.classes
        self.priors = priors_of(model, self.items)
        self.by_location = np.array([self._needs_location(item) for item in self.items])
        steps = np.array([len(item.locations) for item in self.items])
        self.sizes = steps + 1  # [item]: its categories. A cell is one category of one item
        self.first_cells = self.sizes.cumsum() - self.sizes
        self.has_step = np.arange(steps.max()) < steps[:, None]  # [item, step]
        fixed_slope = any(SLOPE in item.fixed for item in self.items)
        fixed_location = any(item.fixed_locations for item in self.items)
        by_priors = model.preset == "sen2016"
        self.identification = Identification(
            common_unit=any(item.alike(SLOPE) for item in self.items),
            common_origin=any(item.alike(LOCATION) for item in self.items),
            unit_is_fixed=fixed_slope or fixed_location or "sd" in model.fixed or by_priors,
            origin_is_fixed=fixed_location or "mean" in model.fixed or by_priors,
            by_priors=by_priors,
        )
        self.slots = self._number_slots()
        self.table = _TableBuilder(self).build()

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n_special(self) -> int:
        return self.model.zero_inflated + self.model.ceiling_inflated

    def unpack(self, x: Floats) -> Parameters:
        values = self.table.slots(x)
        params = Parameters(**{name: values[slots] for name, slots in self.slots.items()})
        params.cut[:] *= np.where(self.by_location, params.slope, 1)[..., None]
        return params

    def pack(self, params: Parameters) -> Floats:
        """Exact if this model can express `params`, on whatever scale they come; otherwise near them."""
        if self.identification.common_unit and not self.identification.unit_is_fixed:
            params = params.rescaled(np.full(self.n_classes, 1 / params.sd[0]), np.zeros(self.n_classes))
        table = self.table
        sd, mean = self.slots["sd"], self.slots["mean"]
        unit = np.where(table.weight[sd] == 0, table.offset[sd] / params.sd, 1)
        origin = np.where(table.weight[mean] == 0, table.offset[mean] - unit * params.mean, 0)
        params = params.rescaled(unit, np.where(table.weight[mean] == 0, origin, origin[0]))
        params = replace(params, cut=np.where(self.by_location[:, None], params.location, params.cut))
        return table.pack(params.flat)

    def blank(self) -> Parameters:
        """Parameters of the right shapes: unit slopes and SDs, and zero for the rest."""
        params = Parameters(**{name: np.zeros(slots.shape) for name, slots in self.slots.items()})
        return replace(params, slope=params.slope + 1, sd=params.sd + 1)

    def check_identifiable(self) -> None:
        """Refuse a model with more parameters than the answers have degrees of freedom."""
        n_items = len(self.items)
        least = 3 if any(SLOPE not in item.fixed for item in self.items) else 2
        cells = (math.prod(self.sizes.tolist()) - 1) * (len(self.groups) or 1)
        uncounted = ("effect", "mean") if self.identification.by_priors else ("effect",)
        size = sum(parameter.kind not in uncounted for parameter in self.table.parameters)
        if n_items < least or size > cells:
            raise ModelError(
                f"Too few items to identify the model ({self.model.name}): it has {size} parameters and "
                f"needs at least {max(least, n_items + 1)} items that vary, but has {n_items}. "
                "Add items, or choose a simpler model."
            )

    def _needs_location(self, item: ItemSpec) -> bool:
        shared_alone = self.n_classes > 1 and LOCATION in item.shared and not item.alike(SLOPE)
        return shared_alone or item.fixed_locations or LOCATION in self.priors

    def _number_slots(self) -> dict[str, Ints]:
        model, schema = self.model, self.schema
        classes, items = self.n_classes, len(self.items)
        by_group = len(self.groups) or 1
        shapes = {
            "slope": (classes, items),
            "cut": (classes, *self.has_step.shape),
            "extra": (classes, items, max(len(item.family.extras) for item in self.items)),
            "loading": (items,),
            "mean": (classes,),
            "sd": (classes,),
            "shape": (classes, self.density.size),
            "trait_slope": (classes, len(schema.trait_terms.names) if model.trait_on else 0),
            "class_logit": (classes, 1 + (len(schema.class_terms.names) if model.class_on else 0)),
            "zero_logit": (
                model.zero_inflated * by_group + len(schema.zero_terms.names) * bool(model.zero_on),
            ),
            "ceiling_logit": (model.ceiling_inflated * by_group,),
        }
        slots, start = {}, 0
        for field in fields(Parameters):
            size = math.prod(shapes[field.name])
            slots[field.name] = np.arange(start, start + size).reshape(shapes[field.name])
            start += size
        return slots


class _TableBuilder:
    """Decides, slot by slot, what is free, fixed or tied."""

    def __init__(self, parameterisation: Parameterisation) -> None:
        self.parameterisation, self.model, self.slots = (
            parameterisation,
            parameterisation.model,
            parameterisation.slots,
        )
        size = sum(slots.size for slots in self.slots.values())
        self.source, self.weight, self.offset = np.zeros(size, np.int64), np.zeros(size), np.zeros(size)
        self.parameters: list[Parameter] = []

    def build(self) -> ParameterTable:
        for position, item in enumerate(self.parameterisation.items):
            self._item(position, item)
        self._second_factor()
        self._trait()
        self._shares()
        if not self.parameters:
            raise ModelError("Every parameter is fixed, so there is nothing to fit. Add scale='anchored'.")
        density, complete = self.parameterisation.density, self.model.preset in COMPLETE_PRESETS
        penalised = self.model.priors != "none"
        precision = density.precision() if penalised else None
        if complete and precision is None and density.size:
            precision = np.diag((3 / density.fences()) ** 2)  # a degenerate curve lies three SDs out
        shapes = self.source[self.slots["shape"][: None if self.model.own_shapes else 1]]
        quadratics = [] if precision is None else [(which, precision) for which in shapes]
        slots = self.source, self.weight, self.offset
        fenced = penalised and not complete
        return ParameterTable(
            self.parameters, *slots, self.parameterisation.priors, quadratics, fenced, complete
        )

    def _free(self, slots: Any, kind: str, name: str, **details: Any) -> None:
        self.source[slots], self.weight[slots] = len(self.parameters), 1
        self.parameters.append(Parameter(kind, name, **details))

    def _owners(self, shared: bool, unasked: tuple[int, ...] = ()) -> list[tuple[int | None, Any]]:
        """Who owns each copy of a parameter, and the classes whose slots it fills."""
        if shared or self.parameterisation.n_classes == 1:
            return [(None, slice(None))]
        first, *later = (owner for owner in range(self.parameterisation.n_classes) if owner not in unasked)
        return [(first, [first, *unasked]), *((owner, owner) for owner in later)]

    def _item(self, position: int, item: ItemSpec) -> None:
        def place(kind: str, name: str, slots: Any, owner: int | None, how: Transform, fence: float) -> None:
            if name in item.fixed:
                self.offset[slots] = item.fixed[name]
            else:
                self._free(slots, kind, name, item=item.name, owner=owner, transform=how, fence=fence)

        slope, cut, extra = (self.slots[name][:, position] for name in ("slope", "cut", "extra"))
        prior = self.parameterisation.priors.get(SLOPE)
        unasked = (
            self.parameterisation.schema.unasked.get(item.name, ()) if self.parameterisation.groups else ()
        )
        for owner, classes in self._owners(SLOPE in item.shared, unasked):
            if prior and prior.support == "positive":
                place(SLOPE, SLOPE, slope[classes], owner, Transform.POSITIVE, np.inf)
            else:
                place(SLOPE, SLOPE, slope[classes], owner, Transform.NONE, SLOPE_FENCE)
        for owner, classes in self._owners(LOCATION in item.shared, unasked):
            for step, name in enumerate(item.locations):
                if step and item.family.ordered:
                    place(LOCATION, name, cut[classes, step], owner, Transform.ABOVE_PREVIOUS, _LOG_GAP_FENCE)
                else:
                    place(LOCATION, name, cut[classes, step], owner, Transform.NONE, _CUT_FENCE)
        for index, name in enumerate(item.family.extras):
            for owner, classes in self._owners(name in item.shared, unasked):
                place(name, name, extra[classes, index], owner, Transform.UNIT, np.inf)

    def _second_factor(self) -> None:
        wanted, coding = self.model.second_factor, self.parameterisation.schema.coding
        slot_of = dict(zip(coding.items, self.slots["loading"], strict=True))
        chosen = {
            item: selector
            for selector in wanted
            for item in required(selector, (*coding.items, *coding.set_aside), "second_factor")
            if item in slot_of
        }
        if isinstance(wanted, tuple):
            for item in chosen:
                self._free(slot_of[item], "loading", "discrimination_2", item=item, fence=SLOPE_FENCE)
        elif any(pattern := [wanted[selector] for selector in chosen.values()]):
            slots = [slot_of[item] for item in chosen]
            self._free(slots, "loading", "multiplier", fence=SLOPE_FENCE / np.abs(pattern).max())
            self.weight[slots] = pattern

    def _trait(self) -> None:
        parameterisation, model, ties = (
            self.parameterisation,
            self.model,
            self.parameterisation.identification,
        )
        anchored = model.scale == "anchored"
        located = any(item.fixed_locations for item in parameterisation.items)
        # Covariates are centred, so a mean pinned at 0 against fixed locations would depend on the sample.
        first_mean_is_free = located and (anchored or bool(model.trait_on))
        places = {item.fixed.get(name) for item in parameterisation.items for name in item.locations} - {None}
        anchored_unit = anchored and (
            any(SLOPE in item.fixed for item in parameterisation.items) or len(places) > 1
        )
        first_sd_is_free = anchored_unit or not all(item.family.free_slope for item in parameterisation.items)
        free_means = first_mean_is_free, ties.common_origin  # the first class's, and the later ones'
        free_sds = first_sd_is_free, ties.common_unit or anchored_unit
        if ties.by_priors:
            free_means, free_sds = (True, True), (False, False)
        self._moment("mean", 0, *free_means, Transform.NONE, _MEAN_FENCE)
        self._moment("sd", 1, *free_sds, Transform.POSITIVE, _LOG_SD_FENCE)
        for owner, classes in self._owners(not model.own_shapes):
            for index, fence in enumerate(parameterisation.density.fences()):
                slots = self.slots["shape"][classes, index]
                self._free(slots, "shape", f"shape {index + 1}", owner=owner, fence=fence)
        # Without a common unit there is no sense in which two classes' slopes could be equal.
        for owner, classes in self._owners(ties.common_unit):
            for index, term in enumerate(parameterisation.schema.trait_terms.names if model.trait_on else ()):
                slots = self.slots["trait_slope"][classes, index]
                self._free(slots, "effect", f"trait on {term}", owner=owner, fence=_MEAN_FENCE)

    def _moment(
        self, name: str, usual: float, first: bool, later: bool, how: Transform, fence: float
    ) -> None:
        self.offset[self.slots[name]] = self.model.fixed.get(name, usual)
        if name not in self.model.fixed:
            for owner, classes in self._owners(name in self.model.shared):
                if later if owner else first:
                    self.offset[self.slots[name][classes]] = 0
                    self._free(self.slots[name][classes], name, name, owner=owner, transform=how, fence=fence)

    def _shares(self) -> None:
        parameterisation, schema = self.parameterisation, self.parameterisation.schema
        groups = [f"{self.model.groups}[{group}]" for group in parameterisation.groups[1:]]
        zero_terms = schema.zero_terms.names if self.model.zero_on else ()
        logits: list[tuple[str, int | None, Ints, list[str]]] = [
            ("class", owner, self.slots["class_logit"][owner], list(schema.class_terms.names))
            for owner in range(1, self.model.classes)
        ]
        logits.append(("zero class", None, self.slots["zero_logit"], [*zero_terms, *groups]))
        logits.append(("ceiling class", None, self.slots["ceiling_logit"], groups))
        for part, owner, slots, terms in logits:
            for slot, term in zip(slots, [None, *terms], strict=False):
                kind, name = ("effect", f"{part} on {term}") if term else ("share", f"{part} share")
                self._free(slot, kind, name, owner=owner)
