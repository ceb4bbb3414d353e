"""A model's options for families, sharing and fixing, resolved by item, and the items' parameter blocks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError, listing
from mixirt.model.classes import RegularClasses
from mixirt.model.constraints import ConstraintBuilder
from mixirt.model.families import FAMILIES, WITHOUT_TRAIT, Family, family_named
from mixirt.model.parameters import ParameterBlock, ParameterKind, Parameters, Transform
from mixirt.model.priors import Prior
from mixirt.model.selectors import matching, required

if TYPE_CHECKING:
    from mixirt.model.latent_structure import LatentStructure
    from mixirt.model.spec import Model

SLOPE, LOCATION = "discrimination", "difficulty"
TRAIT_KINDS = ("mean", "sd", "correlation")
NOTHING = "none"  # in `shared`
REFERENCE_KEYS = ("reference.mean", "reference.sd")
SLOPE_BOUND = 6.0

DISCRIMINATION = ParameterKind(SLOPE, "lognormal:0.3,0.75", bound=SLOPE_BOUND)
LOADING = ParameterKind("loading", "normal:0,1.5", bound=SLOPE_BOUND)  # a slope that may have either sign
DIFFICULTY = ParameterKind(LOCATION, "none", bound=15.0)
# A wide prior on each b is not weak: stretching the scale by s gives K of them s ** K times the room, and so
# pulls every discrimination down. a·b does not change with the scale. Independent priors on many of them
# would still add up to a strong one on the origin, and so shift the groups' means; these have a common mean.
SCALED_DIFFICULTY = ParameterKind("scaled_difficulty", "exchangeable:0,4", bound=15.0)
KINDS = (DISCRIMINATION, DIFFICULTY, SCALED_DIFFICULTY, LOADING)
_LOCATION_WORDS = (LOCATION, "threshold", "thresholds", "location", "intercept")


@dataclass(frozen=True)
class ItemSpec:
    name: str
    family: Family
    scores: tuple[int, ...]  # [category]: its distance from the lowest code of the scale
    most_steps: int  # of any item
    factors: tuple[int, ...]
    is_exploratory: bool
    shared: frozenset[str]  # kinds
    fixed: Mapping[str, float]  # by parameter name
    unasked: tuple[int, ...] = ()  # the groups in which nobody answered it
    first: str | None = None  # the column of the same item at its first occasion, if this is a later one
    repeated: frozenset[str] = frozenset()  # the kinds that are equal over its occasions

    @property
    def steps(self) -> tuple[int, ...]:
        """The k of each threshold_k."""
        return self.scores[1:]

    @property
    def has_location(self) -> bool:
        """Whether its steps are difficulties or thresholds on one factor, rather than just intercepts."""
        return self.family.has_thresholds and len(self.factors) == 1 and not self.is_exploratory

    @property
    def step_names(self) -> list[str]:
        has_location = self.has_location
        return [self.family.step_name(step, has_location) for step in self.steps]

    @property
    def fixed_locations(self) -> bool:
        return bool(self.fixed) and any(name in self.fixed for name in self.step_names)

    def alike(self, kind: str) -> bool:
        """Whether this kind of parameter is the same in every class."""
        return kind in self.shared or (self.fixed_locations if kind == LOCATION else kind in self.fixed)


def item_families(model: "Model", items: Sequence[str]) -> dict[str, Family]:
    """Of those items that the model gives one."""
    if model.trait == "none":
        return dict.fromkeys(items, WITHOUT_TRAIT)
    if isinstance(model.family, str):
        return dict.fromkeys(items, family_named(model.family))
    matches = [(required(selector, items, "family"), name) for selector, name in model.family.items()]
    # The narrowest selector wins, so {'*': '2pl', 'essay': 'gpcm'} means what it seems to.
    matches.sort(key=lambda match: -len(match[0]))
    return {item: family_named(name) for names, name in matches for item in names}


def item_specs(
    model: "Model",
    scores: Mapping[str, tuple[int, ...]],
    set_aside: Sequence[str],
    latent: "LatentStructure",
    unasked: Mapping[str, tuple[int, ...]],
) -> tuple[ItemSpec, ...]:
    """`scores` is by item. Options may name the items in `set_aside`, to no effect."""
    known = [*scores, *set_aside]
    families = item_families(model, known)
    if lacking := [item for item in scores if item not in families]:
        raise ModelError(f"family gives no family for {listing(lacking)}. Name them, or add a '*' entry.")
    entries = [entry for entry in model.shared if entry not in (*TRAIT_KINDS, NOTHING)]
    shared = [_address(entry, known, "shared") for entry in entries]
    if (
        (model.groups or model.occasions)
        and model.classes == 1
        and not shared
        and NOTHING not in model.shared
    ):
        shared = [(known, None)]
    if any(kind and kind.startswith(("threshold_", "intercept_")) for _, kind in shared):
        raise ModelError("An item's thresholds are shared together. Write 'threshold' in shared.")
    if latent.is_exploratory:  # one rotation then serves every class
        shared.append((known, SLOPE))
    others = ["mean", "sd", *REFERENCE_KEYS] * bool(latent.factors)
    others += ["chance" for special in model.special_classes if special.chance]
    fixed = {key: _address(key, known, "fixed") for key in model.fixed if key not in others}
    unused = {key for key, (names, _) in fixed.items() if not set(names) <= set(set_aside)}
    specs, most_steps = [], max(map(len, scores.values())) - 1
    narrowest_last = sorted(fixed.items(), key=lambda entry: -len(entry[1][0]))
    used = {family.name: family for family in families.values()}
    names_of = {name: (_extras_by_name(family), _kinds_of(family)) for name, family in used.items()}
    for (item, own), factors in zip(scores.items(), latent.factors_of_items, strict=True):
        family = families[item]
        if family.binary and len(own) > 2:
            raise ModelError(
                f"Item {item!r} has {len(own)} categories, but {family.name} items have two. "
                "Use 'graded', 'gpcm' or 'pcm', or declare codes that are not answers as missing."
            )
        extras, every = names_of[family.name]
        columns = latent.repeats.get(item, (item,))
        named = [kind for names, kind in shared if any(column in names for column in columns)]
        kinds = frozenset(each for kind in named for each in (extras.get(kind, [kind]) if kind else every))
        values = {} if family.free_slope else {SLOPE: 1.0}
        spec = ItemSpec(
            item,
            family,
            own,
            most_steps,
            factors,
            latent.is_exploratory,
            kinds,
            values,
            unasked.get(item, ()),
        )
        for key, (names, kind) in narrowest_last:
            name = spec.step_names[0] if kind == LOCATION and len(own) == 2 else str(kind)
            if any(column in names for column in columns) and (
                name in extras or name in (*[SLOPE] * bool(factors), *spec.step_names)
            ):
                values.update(dict.fromkeys(extras.get(name, [name]), model.fixed[key]))
                unused.discard(key)
        specs.append(_checked(spec))
    for key in unused:
        example = f"{specs[0].name}.{specs[0].step_names[0]}"
        raise ModelError(
            f"fixed names {key!r}, which is no parameter of this model. Write it as {example!r}."
        )
    return _with_repeats(specs, model, latent) if latent.repeats else tuple(specs)


def _kinds_of(family: Family) -> tuple[str, ...]:
    return SLOPE, LOCATION, *(extra.name for extra in family.extras)


def _extras_by_name(family: Family) -> dict[str, list[str]]:
    """By each name that an option may use, the parameters that it stands for."""
    extras = {extra.name: [extra.name] for extra in family.extras}
    return extras | {e.kind.name: [x.name for x in family.extras if x.kind == e.kind] for e in family.extras}


def _with_repeats(specs: list[ItemSpec], model: "Model", latent: "LatentStructure") -> tuple[ItemSpec, ...]:
    by_name, changed = {spec.name: spec for spec in specs}, []
    for spec in specs:
        if columns := latent.repeats.get(spec.name):
            first = by_name[columns[0]]
            if (first.family, first.scores, len(first.factors)) != (
                spec.family,
                spec.scores,
                len(spec.factors),
            ):
                raise ModelError(
                    f"{first.name!r} and {spec.name!r} are one item at two occasions, but differ in their "
                    "codes, family or factors. Make them alike."
                )
            repeated = spec.shared if model.shares_over_occasions else frozenset(_kinds_of(spec.family))
            spec = replace(spec, first=None if spec is first else first.name, repeated=repeated)
        changed.append(spec)
    return tuple(changed)


def _address(entry: str, items: Sequence[str], option: str) -> tuple[list[str], str | None]:
    """The items and the kind or parameter that an entry such as 'guessing', 'q7' or 'q*.guessing' names."""
    extras = [name for f in FAMILIES.values() for extra in f.extras for name in (extra.kind.name, extra.name)]
    kinds = list(dict.fromkeys([SLOPE, *_LOCATION_WORDS, *extras]))
    selector, _, kind = entry.rpartition(".")
    if entry in items or not (kind in kinds or kind.startswith(("threshold_", "intercept_"))):
        stem = f"{selector}." if matching(selector, items) else ""
        return required(entry, items, option, [stem + kind for kind in (*kinds, *TRAIT_KINDS)]), None
    names = required(selector, items, option) if selector else list(items)
    return names, LOCATION if kind in _LOCATION_WORDS else kind


def _checked(spec: ItemSpec) -> ItemSpec:
    if not spec.fixed:
        return spec
    for extra in spec.family.extras:
        value = spec.fixed.get(extra.name, extra.neutral)
        if extra.kind.transform == Transform.UNIT and not (0 < value < 1 or value == extra.neutral):
            raise ModelError(f"A fixed {extra.name} must be {extra.neutral:g}, or above 0 and below 1.")
    if spec.fixed.get(SLOPE, 1) <= 0:
        raise ModelError("A fixed discrimination must be above 0. To turn an item round, use reverse.")
    if spec.is_exploratory and (SLOPE in spec.fixed or spec.fixed_locations):
        raise ModelError(
            f"Exploratory factors need free discriminations and thresholds, but those of {spec.name!r} are "
            "fixed. Use '2pl', 'graded' or 'gpcm', or name each factor's items."
        )
    if spec.family.ordered and spec.fixed_locations:
        values = [spec.fixed[name] for name in spec.step_names if name in spec.fixed]
        if len(values) < len(spec.steps) or values != sorted(set(values), reverse=not spec.has_location):
            order = "increasing" if spec.has_location else "decreasing"
            raise ModelError(
                f"Fix all thresholds of {spec.name!r} ({listing(spec.step_names)}) in {order} order, or none."
            )
    return spec


def declare_items(
    builder: ConstraintBuilder,
    items: Sequence[ItemSpec],
    classes: RegularClasses,
    latent: "LatentStructure",
    priors: Mapping[str, Prior],
) -> list[bool]:
    """Returns `ItemDeclaration.by_location` for each item."""
    axes = {"class": range(len(classes)), "item": [item.name for item in items]}
    by_step = axes | {"step": range(items[0].most_steps)}
    builder.add(ParameterBlock("slope", axes | {"dimension": latent.dimensions}, rescale=_rescaled_slope))
    builder.add(ParameterBlock("scoring", by_step, neutral=1.0))
    builder.add(ParameterBlock("intercept", by_step, rescale=_rescaled_intercept))
    for extra in {extra.name: extra for item in items for extra in item.family.extras}.values():
        builder.add(ParameterBlock(extra.name, axes, extra.neutral, extra.start))
    alike, by_location = defaultdict(list), []
    for position, spec in enumerate(items):
        item = ItemDeclaration(builder, spec, position, classes, latent, priors)
        spec.family.declare(item)
        alike[spec.family, spec.scores].append(item)
        by_location.append(item.by_location)
    for (family, _), declarations in alike.items():
        family.declare_common(declarations)
    return by_location


def _rescaled_slope(params: Parameters, unit: Floats, origin: Floats) -> Floats:
    return params.slope / unit[:, None]


def _rescaled_intercept(params: Parameters, unit: Floats, origin: Floats) -> Floats:
    intercept: Floats = params.intercept - params.scoring * (params.slope @ (origin / unit)[..., None])
    return intercept


@dataclass
class ItemDeclaration:
    """What a family needs in order to free one item's parameters, with sharing and fixing respected."""

    builder: ConstraintBuilder
    spec: ItemSpec
    position: int
    classes: RegularClasses
    latent: "LatentStructure"
    priors: Mapping[str, Prior]

    LOG_GAP_BOUND = 6.0

    def __post_init__(self) -> None:
        """The intercept slots hold -a·b, which stays regular as a slope passes through zero.

        Only where b itself is constrained or has a prior do they hold -b, and `by_location` says so.
        """
        spec = self.spec
        shared_alone = self.classes.n_reported > 1 and LOCATION in spec.shared and not spec.alike(SLOPE)
        shared_alone |= LOCATION in spec.repeated and SLOPE not in (*spec.repeated, *spec.fixed)
        self.by_location = spec.has_location and (
            shared_alone or spec.fixed_locations or LOCATION in self.priors
        )
        self.by_location |= spec.family.common_steps and spec.family.free_slope and not spec.is_exploratory
        self.threshold_kind = DIFFICULTY if LOCATION in self.priors else SCALED_DIFFICULTY

    def slots(self, block: str) -> Ints:
        """[class, ...], without the steps that the item lacks."""
        slots = self.builder.slots[block][:, self.position]
        return slots[:, : len(self.spec.steps)] if "step" in self.builder.blocks[block].axes else slots

    def free(self, kind: ParameterKind, name: str, slots: Ints, shared_as: str, weight: float = 1.0) -> None:
        """Free `slots[class, ...]`: once if the model shares `shared_as` for this item, or else by class."""
        for owner, classes in self.classes.copies(shared_as in self.spec.shared, self.spec.unasked):
            self._free(slots[classes], kind, name, weight, shared_as, owner)

    def _free(
        self, slots: Ints, kind: ParameterKind, name: str, weight: float, shared_as: str, owner: int | None
    ) -> None:
        spec = self.spec
        if shared_as not in spec.repeated:
            self.builder.free(slots, kind, name, weight, item=spec.name, owner=owner)
        else:
            self.builder.free_once(slots, kind, f"{spec.first or spec.name} {name}", weight, owner)

    def free_slopes(self, first: int = 0) -> None:
        spec, prior = self.spec, self.priors.get(SLOPE)
        kind = LOADING if len(spec.factors) > 1 or spec.is_exploratory else DISCRIMINATION
        if kind is DISCRIMINATION and prior and prior.support == "positive":
            kind = kind._replace(transform=Transform.POSITIVE, bound=float("inf"))
        for factor in self.latent.free_factors(spec)[first:]:
            named_for = self.latent.first_occasion[factor] if SLOPE in spec.repeated else factor
            slots = self.slots("slope")[:, factor]
            if SLOPE in spec.fixed:
                self.builder.fix(slots, spec.fixed[SLOPE])
            else:
                self.free(kind, self.latent.named(SLOPE, named_for), slots, SLOPE)

    def free_thresholds(self) -> None:
        spec, slots, kind = self.spec, self.slots("intercept"), self.threshold_kind
        gap = (
            kind._replace(transform=Transform.ABOVE_PREVIOUS, bound=self.LOG_GAP_BOUND)
            if spec.family.ordered
            else kind
        )
        # Class by class, so that each ordered threshold follows the one below it.
        for owner, classes in self.classes.copies(LOCATION in spec.shared, spec.unasked):
            for step, name in enumerate(spec.step_names):
                if name in spec.fixed:
                    self.builder.fix(slots[:, step], spec.fixed[name] * (-1 if spec.has_location else 1))
                else:
                    own = gap if step else kind
                    self._free(slots[classes, step], own, name, -1.0, LOCATION, owner)

    def free_extras(self) -> None:
        for extra in self.spec.family.extras:
            if extra.name in self.spec.fixed:
                self.builder.fix(self.slots(extra.name), self.spec.fixed[extra.name])
            else:
                self.free(extra.kind, extra.name, self.slots(extra.name), extra.name)
