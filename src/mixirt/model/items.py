"""A model's options for families, sharing, fixing and priors, resolved item by item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from mixirt.errors import ModelError, listing, suggestion
from mixirt.model.families import FAMILIES, Family, family_named
from mixirt.model.priors import COMPLETE_PRESETS, Prior
from mixirt.model.spec import Model

SLOPE, LOCATION = "discrimination", "difficulty"
TRAIT_KINDS = ("mean", "sd")
_LOCATION_WORDS = (LOCATION, "threshold", "thresholds", "location")
_EXTRAS = tuple(dict.fromkeys(extra for family in FAMILIES.values() for extra in family.extras))
_KINDS = (SLOPE, *_LOCATION_WORDS, *_EXTRAS)


@dataclass(frozen=True)
class ItemSpec:
    name: str
    family: Family
    locations: tuple[str, ...]  # 'difficulty', or 'threshold_1' and so on
    shared: frozenset[str]  # kinds
    fixed: Mapping[str, float]  # by parameter name

    @property
    def parameters(self) -> tuple[str, ...]:
        return (SLOPE, *self.locations, *self.family.extras)

    @property
    def fixed_locations(self) -> bool:
        return any(name in self.fixed for name in self.locations)

    def alike(self, kind: str) -> bool:
        """Whether this kind of parameter is the same in every class."""
        return kind in self.shared or (self.fixed_locations if kind == LOCATION else kind in self.fixed)


def plan_items(
    model: Model, items: Sequence[str], steps: Sequence[Sequence[int]], set_aside: Sequence[str] = ()
) -> tuple[ItemSpec, ...]:
    """`steps` labels each item's thresholds. Options may name the items in `set_aside`, to no effect."""
    known = [*items, *set_aside]
    families = _families(model, items, known)
    shared = [_address(entry, known, "shared") for entry in model.shared if entry not in TRAIT_KINDS]
    if model.groups and not shared:
        shared = [(known, None)]
    if any(kind and kind.startswith("threshold_") for _, kind in shared):
        raise ModelError("An item's thresholds are shared together. Write 'threshold' in shared.")
    fixed = {key: _address(key, known, "fixed") for key in model.fixed if key not in TRAIT_KINDS}
    unused = {key for key, (names, _) in fixed.items() if not set(names) <= set(set_aside)}
    plans = []
    for item, labels in zip(items, steps, strict=True):
        family = families[item]
        if family.binary and len(labels) > 1:
            raise ModelError(
                f"Item {item!r} has {len(labels) + 1} categories, but {family.name} items have two. "
                "Use 'graded', 'gpcm' or 'pcm', or declare codes that are not answers as missing."
            )
        locations = tuple(family.location_name(step) for step in labels)
        values = {} if family.free_slope else {SLOPE: 1.0}
        for key, (names, kind) in sorted(fixed.items(), key=lambda entry: -len(entry[1][0])):
            name = locations[0] if kind == LOCATION and len(locations) == 1 else kind
            if item in names and name in (SLOPE, *locations, *family.extras):
                values[name] = model.fixed[key]
                unused.discard(key)
        every = (SLOPE, LOCATION, *family.extras)
        kinds = {each for names, kind in shared if item in names for each in ([kind] if kind else every)}
        plans.append(_checked(ItemSpec(item, family, locations, frozenset(kinds), values)))
    for key in unused:
        example = f"{plans[0].name}.{plans[0].locations[0]}"
        raise ModelError(
            f"fixed names {key!r}, which is no parameter of this model. Write it as {example!r}."
        )
    if not model.fixed.get("sd", 1) > 0:
        raise ModelError("A fixed sd must be above 0.")
    return tuple(plans)


def priors_of(model: Model, plans: Sequence[ItemSpec]) -> dict[str, Prior]:
    """By kind of parameter."""
    if model.priors == "none":
        return {}
    texts = {kind: prior for plan in plans for kind, prior in plan.family.extras.items()}
    texts.update(COMPLETE_PRESETS.get(model.preset, {}))
    texts.update({} if isinstance(model.priors, str) else model.priors)
    texts.pop("preset", None)
    return {kind: Prior.parse(text) for kind, text in texts.items() if text != "none"}


def matching(selector: str, items: Sequence[str]) -> list[str]:
    """The items that a name, a pattern such as 'q*' or a range such as 'a:z' stands for."""
    if selector in items:
        return [selector]
    first, _, last = selector.partition(":")
    if first in items and last in items:
        return list(items[items.index(first) : items.index(last) + 1])
    return [item for item in items if fnmatchcase(item, selector)]


def required(selector: str, items: Sequence[str], option: str, others: Sequence[str] = ()) -> list[str]:
    if not (found := matching(selector, items)):
        hint = suggestion(selector, [*others, *items])
        raise ModelError(f"{option} names {selector!r}, which matches no item. {hint}")
    return found


def _families(model: Model, items: Sequence[str], known: Sequence[str]) -> dict[str, Family]:
    if isinstance(model.family, str):
        return dict.fromkeys(items, family_named(model.family))
    matches = [(required(selector, known, "family"), name) for selector, name in model.family.items()]
    # The narrowest selector wins, so {'*': '2pl', 'essay': 'gpcm'} means what it seems to.
    matches.sort(key=lambda match: -len(match[0]))
    families = {item: family_named(name) for names, name in matches for item in names}
    if lacking := [item for item in items if item not in families]:
        raise ModelError(f"family gives no family for {listing(lacking)}. Name them, or add a '*' entry.")
    return families


def _address(entry: str, items: Sequence[str], option: str) -> tuple[list[str], str | None]:
    """The items and the kind or parameter that an entry such as 'guessing', 'q7' or 'q*.guessing' names."""
    selector, _, kind = entry.rpartition(".")
    if entry in items or not (kind in _KINDS or kind.startswith("threshold_")):
        stem = f"{selector}." if matching(selector, items) else ""
        return required(entry, items, option, [stem + kind for kind in (*_KINDS, *TRAIT_KINDS)]), None
    names = required(selector, items, option) if selector else list(items)
    return names, LOCATION if kind in _LOCATION_WORDS else kind


def _checked(plan: ItemSpec) -> ItemSpec:
    for extra in plan.family.extras:
        if not 0 <= plan.fixed.get(extra, 0) < 1:
            raise ModelError(f"A fixed {extra} must be at least 0 and below 1.")
    if plan.fixed.get(SLOPE, 1) <= 0:
        raise ModelError("A fixed discrimination must be above 0. To turn an item round, use reverse.")
    if plan.family.ordered and plan.fixed_locations:
        values = [plan.fixed[name] for name in plan.locations if name in plan.fixed]
        if len(values) < len(plan.locations) or values != sorted(set(values)):
            raise ModelError(
                f"Fix all thresholds of {plan.name!r} ({listing(plan.locations)}) in "
                "increasing order, or none."
            )
    return plan
