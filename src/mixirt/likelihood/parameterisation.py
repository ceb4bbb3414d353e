"""A model laid over a data set's items: its parameter blocks, constraints, priors and classes."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data import Terms
from mixirt.errors import ModelError, listing
from mixirt.likelihood.estimation_data import Schema
from mixirt.model import Model, Parameters
from mixirt.model.classes import RegularClasses
from mixirt.model.constraints import ConstraintBuilder
from mixirt.model.families import Family
from mixirt.model.identification import Identification, refuse_unlinked_groups
from mixirt.model.items import SLOPE, ItemSpec, declare_items, item_specs
from mixirt.model.latent_structure import LatentStructure
from mixirt.model.membership import CLASS_CHOICE, class_specs, declare_membership
from mixirt.model.priors import COMPLETE_PRESETS, LogPrior

_NO_TERMS = Terms()
_FLAT_START = 0.5

Derivation = TypeVar("Derivation", bound=Callable[..., object])


def kept(derive: Derivation) -> Derivation:
    """Cache a function of a parameterisation for as long as that lives, and no longer."""

    @wraps(derive)
    def cached(parameterisation: "Parameterisation", *arguments: object) -> object:
        if (key := (derive, *arguments)) not in parameterisation.derived:
            parameterisation.derived[key] = derive(parameterisation, *arguments)
        return parameterisation.derived[key]

    return cast(Derivation, cached)


class Parameterisation:
    """`unpack` turns the unconstrained vector x into `Parameters`, and `pack` turns them back.

    A cell is one category of one item. The reported classes are the `n_classes` regular ones and then the
    `specials`; each is made up of one or more `specs`.
    """

    def __init__(self, model: Model, schema: Schema) -> None:
        coding = schema.coding
        self.model, self.schema, self.density = model, schema, model.density
        self.derived: dict[object, Any] = {}  # what is computed from it once; see `kept`
        self.classes = RegularClasses(schema.groups if model.groups else (), model.classes)
        self.groups, self.n_classes = self.classes.groups, self.classes.n_reported
        markers = schema.markers.get(model.factors, ()) if isinstance(model.factors, int) else ()
        self.latent = LatentStructure(model, coding.items, coding.set_aside, markers)
        scores = {
            item: (steps[0] - abs(codes[1] - codes[0]), *steps)
            for item, codes, steps in zip(coding.items, coding.categories, coding.steps, strict=True)
        }
        unasked = schema.unasked if self.classes.are_groups else {}
        self.items = item_specs(model, scores, coding.set_aside, self.latent, unasked)
        self.sizes = schema.sizes  # [item]: its categories
        self.first_cells = self.sizes.cumsum() - self.sizes
        self.has_step = np.arange(1, self.sizes.max()) < self.sizes[:, None]  # [item, step]
        self.identifications = [Identification.of(model, self.items_on(d)) for d in range(self.n_factors)]
        for d, first in enumerate(self.latent.first_occasion):
            if d != first:
                self.identifications[d] = self.identifications[d].following(first, self.items_on(d))
        self.specials = [
            kind(model.special[kind.option], self.items, self.latent.factors)
            for kind in model.special_classes
        ]
        self.specs = class_specs(self.classes, self.specials)
        self.choices = [CLASS_CHOICE, *(choice for special in self.specials for choice in special.choices)]
        self.group_terms = [f"{model.groups}[{group}]" for group in self.groups[1:]]

        builder, priors = ConstraintBuilder(), model.resolved_priors
        names = {option: self.terms(option).names for option in model.covariates}
        self.by_location = np.array(declare_items(builder, self.items, self.classes, self.latent, priors))
        self.latent.declare(
            builder, self.items, self.classes, self.identifications, names.get("trait_on", ())
        )
        declare_membership(builder, self.classes, self.specials, names, self.group_terms, model.fixed)
        if not builder.parameters:
            raise ModelError(
                "Every parameter is fixed, so there is nothing to fit. Leave the mean and sd free."
            )
        self.blocks, self.slots, self.constraints = builder.blocks, builder.slots, builder.build()

        is_complete, is_penalised = model.preset in COMPLETE_PRESETS, model.priors != "none"
        precision = self.density.precision() if is_penalised else None
        if is_complete and precision is None and self.density.size:
            precision = np.diag((3 / self.density.bounds()) ** 2)  # a degenerate curve lies three SDs out
        shapes = self.constraints.parameter_of[
            self.slots["shape"][: self.n_classes if model.own_shapes else 1]
        ]
        quadratics = [] if precision is None else [(which, precision) for which in shapes]
        self.prior = LogPrior(
            self.constraints, priors, quadratics, is_penalised and not is_complete, is_complete
        )

    def __len__(self) -> int:
        return len(self.constraints)

    @property
    def standardises_classes(self) -> bool:
        """Whether each class is reported around its own mean, with nothing to link it to the others."""
        is_apart = self.model.scale == "raw" or any(ties.own_origins for ties in self.identifications)
        return self.n_classes > 1 and is_apart

    def __reduce__(self) -> tuple[object, ...]:
        return Parameterisation, (self.model, self.schema)

    @property
    def n_factors(self) -> int:
        return len(self.latent.factors)

    def items_on(self, factor: int) -> list[ItemSpec]:
        return [item for item in self.items if factor in item.factors]

    def terms(self, option: str | None) -> Terms:
        """Of the covariates that an option such as 'trait_on' names."""
        return self.schema.terms[option] if option and option in self.model.covariates else _NO_TERMS

    @cached_property
    def alike(self) -> dict[tuple[Family, int], list[int]]:
        """The positions of the items, by their family and number of steps."""
        positions = defaultdict(list)
        for position, item in enumerate(self.items):
            positions[item.family, len(item.scores) - 1].append(position)
        return dict(positions)

    @cached_property
    def owners(self) -> Ints:
        """[spec]: the regular class whose parameters it uses, or -1 if it has no latent variables."""
        return np.array([-1 if spec.owner is None else spec.owner for spec in self.specs])

    @cached_property
    def to_owner(self) -> Floats:
        """[spec, regular class]: 1 where the spec uses its parameters."""
        return np.equal.outer(self.owners, np.arange(len(self.classes))).astype(float)

    @cached_property
    def to_reported(self) -> Floats:
        """[spec, reported class]: 1 where the spec's members count."""
        reported = np.array([spec.reported for spec in self.specs])
        return np.take(np.eye(self.n_classes + len(self.specials)), reported, axis=0)

    @cached_property
    def has_variable(self) -> Bools:
        """[spec, latent variable]: whether its members have a value on it."""
        has = np.tile((self.owners >= 0)[:, None], len(self.latent.names))
        for row, spec in zip(has, self.specs, strict=True):
            row[list(spec.lacks)] = False
        return has

    @cached_property
    def answer_slots(self) -> Ints:
        """[spec, cell]: the slot that holds a fixed probability, or -1 where the item's family applies."""
        slots = np.full((len(self.specs), self.sizes.sum()), -1)
        for row, spec in zip(slots, self.specs, strict=True):
            if spec.answers and spec.fixed_items is not None:
                row[:] = np.where(spec.fixed_items.repeat(self.sizes), self.slots[spec.answers], -1)
        return slots

    def by_item(self, by_cell: Any) -> list[Any]:
        """An array whose first axis runs over the cells, split into each item's categories."""
        return np.split(by_cell, self.first_cells[1:])

    def category_scores(self, params: Parameters) -> Ints:
        """[cell]: what each answer adds to a sum score. Ordered items count from the scale's lowest code."""
        slopes = params.scoring[0] * params.slope[0].sum(axis=1, keepdims=True)
        return np.concatenate(
            [
                item.family.category_scores(np.array(item.scores), own[: len(item.steps)])
                for item, own in zip(self.items, slopes, strict=True)
            ]
        )

    def neutral(self) -> Parameters:
        """Every block at the values at which its part has no effect."""
        return Parameters(self.blocks, {k: np.full(b.shape, b.neutral) for k, b in self.blocks.items()})

    def unpack(self, x: Floats) -> Parameters:
        values = self.constraints.slots(x)
        params = Parameters(self.blocks, {name: values[slots] for name, slots in self.slots.items()})
        if self.by_location.any():
            params.intercept[:, self.by_location] *= params.slope[:, self.by_location].sum(
                axis=2, keepdims=True
            )
        return params

    def pack(self, params: Parameters) -> Floats:
        """Exact if this model can express `params`, on whatever scale they come; otherwise near them."""
        params = Parameters(self.blocks, vars(params))
        if self.n_factors:
            params = self.latent.in_echelon_form(params)
            if not self._is_on_scale(params):
                params = params.rescaled(*self._identifying_change(params))
        if len(nominal := np.flatnonzero(self.constraints.is_free[self.slots["scoring"][0, :, 0]])):
            params = params.copy()
            size = params.slope[:, nominal, [self.items[j].factors[0] for j in nominal]][..., None] + 1e-12
            params.scoring[:, nominal] *= size
            params.slope[:, nominal] /= size
        if self.by_location.any():
            # Increasing thresholds leave such an item no middle categories unless its slope is above 0.
            is_rigid = self.by_location & (self.sizes > 2) & [item.family.ordered for item in self.items]
            falls = (is_rigid & (params.slope.sum(axis=2) <= 0))[..., None]
            params = params.replace(slope=np.where(falls, _FLAT_START * (params.slope != 0), params.slope))
            params = params.replace(
                intercept=np.where(self.by_location[:, None], -params.location, params.intercept)
            )
        first_of_group = self.classes.group * self.classes.n_latent
        params = params.replace(class_logit=params.class_logit - params.class_logit[first_of_group])
        return self.constraints.pack(params.flat)

    def with_positive_specific_factors(self, x: Floats, guide: Floats | None = None) -> Floats:
        """Turn each specific factor so that its slopes sum above 0, or follow `guide`'s. Either way fits.

        `x` may have leading axes.
        """
        for slots in self.slots["specific_slope"].T:
            own = self.constraints.filling(slots)
            way = np.ones(own.sum()) if guide is None else guide[own]
            x = np.where(own & (x[..., own] @ way < 0)[..., None], -x, x)
        return x

    def _is_on_scale(self, params: Parameters) -> bool:
        """Whether the first class's means and SDs are fixed, and all fixed ones have their values."""
        slots = np.concatenate([self.slots["mean"], self.slots["sd"]], axis=1)
        values, is_free = np.concatenate([params.mean, params.sd], axis=1), self.constraints.is_free[slots]
        return not is_free[0].any() and bool((is_free | (values == self.constraints.offset[slots])).all())

    def _identifying_change(self, params: Parameters) -> tuple[Floats, Floats]:
        """The unit and origin[class, dimension] that give the fixed values. Others follow the first."""
        is_free, offset, slots = self.constraints.is_free, self.constraints.offset, self.slots
        unit, origin = np.ones(params.sd.shape), np.zeros(params.sd.shape)

        def following(target: Floats, is_fixed: Bools, otherwise: float) -> Floats:
            target = np.where(is_fixed, target, target[0] if is_fixed[0] else otherwise)
            return np.where(is_fixed, target, target[self.classes.reported])

        for d in range(self.n_factors):
            sd, mean = slots["sd"][:, d], slots["mean"][:, d]
            ratios = [
                params.slope[0, j, d] / item.fixed[SLOPE]
                for j, item in enumerate(self.items if is_free[sd[0]] else ())
                if SLOPE in item.fixed and d in item.factors
            ]
            places = np.reshape(
                [
                    (item.fixed[name], params.location[0, j, step])
                    for j, item in enumerate(self.items)
                    if item.fixed_locations and item.has_location and d in item.factors
                    for step, name in enumerate(item.step_names)
                    if name in item.fixed
                ],
                (-1, 2),
            ).T  # [fixed | as given, location]
            if not ratios and is_free[sd[0]] and places.size and np.ptp(places, axis=1).all():
                ratios = [min(places[0].std() / places[1].std(), 10)]
            by_anchors = max(float(np.median(ratios)), 0.1) if ratios else 1.0
            unit[:, d] = following(offset[sd] / params.sd[:, d], ~is_free[sd], by_anchors)
            if (ties := self.identifications[d]).unit_from is not None:
                unit[:, d] = unit[:, ties.unit_from]
            by_anchors = (
                float(np.median(places[0] - unit[0, d] * places[1]))
                if places.size and is_free[mean[0]]
                else 0.0
            )
            origin[:, d] = following(
                offset[mean] - unit[:, d] * params.mean[:, d], ~is_free[mean], by_anchors
            )
            if ties.origin_from is not None:
                origin[:, d] = origin[:, ties.origin_from]
        return unit, origin

    def check_identifiable(self) -> None:
        """Refuse a model that no data on these items could determine."""
        n_items = len(self.items)
        least = 3 if any(item.factors and SLOPE not in item.fixed for item in self.items) else 2
        cells = (math.prod(self.sizes.tolist()) - 1) * (len(self.groups) or 1)
        uncounted = ("effect", "mean") if self.model.preset == "sen2016" else ("effect",)
        size = int((~self.constraints.of_kind(*uncounted)).sum())
        if (n_items < least and self.n_factors) or size > cells:
            raise ModelError(
                f"Too few items to identify the model ({self.model.name}): it has {size} parameters and "
                f"needs at least {max(least, n_items + 1)} items that vary, but has {n_items}. "
                "Add items, or choose a simpler model."
            )
        for d in range(self.n_factors * self.classes.are_groups):
            refuse_unlinked_groups(self.groups, self.items_on(d))
        # A non-normal factor differs from the normal ones, which can be enough to tell them apart.
        if self.n_factors + len(self.latent.specific) > 1 and not self.density.size:
            self._check_loadings()

    def _check_loadings(self) -> None:
        """The rank condition of factor analysis: ΛΦΛ' off its diagonal must determine Λ and Φ (Bollen, 1989).

        The Jacobian is taken at a random point, along random bilinear forms, in the first class.
        """
        slots, rng, count = self.slots, np.random.default_rng(0), self.n_factors
        angles = slots["angle"][0, : count * (count - 1) // 2]
        # A later occasion's unit comes from the repeated items, and may rest on their locations alone.
        sds = slots["sd"][0, :count][[ties.unit_from is None for ties in self.identifications]]
        own = self.constraints.filling(slots["slope"][0], slots["specific_slope"], sds, angles)
        x, which = rng.uniform(0.3, 1.0, len(self)), np.flatnonzero(own)
        left, right = rng.standard_normal((2, len(which) + 10, len(self.items)))

        def forms(at: Floats) -> Floats:
            params = self.unpack(at)
            loadings = np.hstack([params.slope[0] @ self.latent.root(params)[0], params.specific_slope])
            values: Floats = ((left @ loadings) * (right @ loadings)).sum(axis=1)
            values -= (left * right) @ (loadings**2).sum(axis=1)
            return values

        steps = (1e-4 * (np.arange(len(x)) == k) for k in which)
        _, sizes, directions = np.linalg.svd(np.transpose([forms(x + s) - forms(x - s) for s in steps]))
        if (lacking := sizes < 1e-7 * sizes.max(initial=0)).any():
            weight = (directions[lacking] ** 2).sum(axis=0)
            involved = [self.constraints.parameters[k] for k in which[weight > 0.01]]
            names = [
                n
                for n in self.latent.names
                if any(f"({n})" in p.name or p.name.startswith(n) for p in involved)
            ]
            raise ModelError(
                f"The structure of the model ({self.model.name}) is not identified: other loadings"
                f"{' on ' * bool(names)}{listing(map(repr, names))} would fit any data equally well. Give "
                "each factor items that the others lack, and each specific factor some but not all of the "
                "items; or use fewer."
            )
