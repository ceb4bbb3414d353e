"""`Model`: what the user asks for, apart from any data."""

import json
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any, Self

from mixirt.arguments import Names, as_flag, as_mapping, as_names, as_number, one_of, whole_number
from mixirt.errors import ModelError, listing, suggestion
from mixirt.model import items, latent_structure, membership
from mixirt.model.classes import SPECIAL_CLASSES, SpecialClass
from mixirt.model.densities import Density, density_named
from mixirt.model.families import FAMILIES, family_named
from mixirt.model.parameters import ParameterKind
from mixirt.model.priors import COMPLETE_PRESETS, MOST_STICKS, PRESETS, Prior

MAX_CLASSES = 20
MAX_FACTORS = 12
SCALES = ("linked", "sum-zero", "raw", "anchored", "medians")


@dataclass(frozen=True, init=False, repr=False)
class Model:
    """An item response model. It is immutable: `replace` gives a changed copy.

    Wherever items are named, a pattern such as 'q*' or a range such as 'q1:q9' will do.

    Args:
        family: 'rasch', '2pl', '3pl', '4pl', 'graded', 'pcm', 'gpcm', 'rsm', 'grsm', 'sequential', 'nominal'
            or 'monotone'; or one for each set of items, as in {'mc*': '3pl', 'essay': 'gpcm'}.
        classes: the number of latent classes, each with its own item parameters.
        trait: 'normal', 'mixture:K', 'mixture:K,free', 'ramsay:ORDER,BREAKS', 'davidian:DEGREE',
            'skew-normal' or 'histogram', or the object that the string stands for. 'none' gives plain latent
            class analysis, in which the family plays no part.
        own_shapes: give each class its own shape of that density.
        factors: the items of each correlated factor, as in {'depression': 'phq*', 'anxiety': 'gad*'}; or
            the number of exploratory factors, which are rotated obliquely.
        specific: the items of each independent specific factor, for bifactor, testlet and two-tier models.
            A pair of items shares one loading, and so do Rasch-type items. To choose otherwise, map the
            items to 'free', or to their loadings up to one free multiplier.
        occasions: the columns of each occasion at which the same items were asked, as in
            {'before': '*_t1', 'after': '*_t2'}. An occasion is a factor with its own mean and SD, an item
            has the same parameters at each, and its repeats are correlated.
        style: add a continuous response style, which stretches the gaps between thresholds.
        zero_inflated: add a class that gives the lowest answer to every item; or, with 'each', a zero state
            for each factor.
        ceiling_inflated: add a class that gives the highest answer to every item.
        careless: add a class that answers at random.
        speeded: add classes that guess from some item on.
        shared: what is equal across classes: kinds of parameter, items, or 'item.kind'. Without latent
            classes it applies to the groups, or else to the occasions. Those share every item by default,
            and nothing with [] or 'none'.
        fixed: values by kind or by 'item.kind', as in {'guessing': 0.25}. Fixed discriminations and
            locations set the scale, and the trait's mean and SD are then estimated.
        priors: 'default', 'none' (plain maximum likelihood), 'weak' (the default in sampling), 'sen2016',
            or by kind: {'guessing': 'beta:5,17'}, where a 'preset' entry supplies the other kinds.
        scale: how estimates are reported: 'linked', 'sum-zero' or 'raw'. 'anchored' is 'linked', but
            insists on fixed values. 'medians' is 'linked', but overrides fixed or shared means and SDs.
        groups: a column of known groups. With latent classes, each group has its own class shares, means
            and SDs.
        trait_on: covariates of the trait, or of each factor.
        class_on: covariates of class membership.
        zero_on: covariates of the zero class.

    Examples:
        >>> import mixirt as mx
        >>> model = mx.Model("graded", trait="mixture:2", zero_inflated=True)
        >>> model.replace(classes=2).name
        'graded, 2 classes, zero class, mixture:2'
    """

    family: str | Mapping[str, str]
    classes: int
    trait: str
    own_shapes: bool
    factors: int | Mapping[str, tuple[str, ...]]
    specific: Mapping[str, tuple[str, ...] | Mapping[str, float | str]]
    occasions: Mapping[str, tuple[str, ...]]
    style: bool
    special: Mapping[str, bool | str]  # by option, the special classes that it has
    shared: tuple[str, ...]
    fixed: Mapping[str, float]
    priors: str | Mapping[str, str]
    scale: str
    groups: str | None
    covariates: Mapping[str, tuple[str, ...]]  # by option, those that name any

    def __init__(
        self,
        family: str | Mapping[str, str] = "graded",
        *,
        classes: int = 1,
        trait: str | Density = "normal",
        own_shapes: bool = False,
        factors: int | Mapping[str, Names] | None = None,
        specific: Mapping[str, Names | Mapping[str, float | str]] | None = None,
        occasions: Mapping[str, Names] | None = None,
        style: bool = False,
        zero_inflated: bool | str = False,
        ceiling_inflated: bool = False,
        careless: bool = False,
        speeded: bool = False,
        shared: Names | None = None,
        fixed: Mapping[str, float] | None = None,
        priors: str | Mapping[str, str] = "default",
        scale: str = "linked",
        groups: str | None = None,
        trait_on: Names = (),
        class_on: Names = (),
        zero_on: Names = (),
        **more: object,
    ) -> None:
        given = locals() | more
        for option in more.keys() - {*_special_options(), *_covariate_options()}:
            known = [*Model.__init__.__kwdefaults__]  # type: ignore[misc]
            hint = _SECOND_FACTOR if option == "second_factor" else suggestion(option, known)
            raise ModelError(f"Model has no option {option!r}. {hint}")
        special = {s.option: as_flag(s.option, given.get(s.option, False), s.values) for s in SPECIAL_CLASSES}
        covariates = {option: as_names(option, given.get(option)) for option in _covariate_options()}
        self.__dict__.update(
            family=as_mapping("family", family, lambda _, name: family_named(name).name)
            if isinstance(family, Mapping)
            else family_named(family).name,
            classes=whole_number("classes", classes, 1, MAX_CLASSES),
            trait="none" if str(trait).strip().lower() == "none" else str(density_named(str(trait))),
            own_shapes=as_flag("own_shapes", own_shapes),
            factors=_factors(factors),
            specific=as_mapping("specific", specific or {}, _specific),
            occasions=as_mapping(
                "occasions", occasions or {}, lambda k, own: as_names(f"occasions[{k!r}]", own)
            ),
            style=as_flag("style", style),
            special=MappingProxyType({option: value for option, value in special.items() if value}),
            shared=_shared(shared, has_default=bool(groups or occasions) and classes == 1),
            fixed=as_mapping("fixed", fixed or {}, as_number),
            priors=(as_mapping("priors", priors, _prior) or "default")
            if isinstance(priors, Mapping)
            else one_of("priors", priors, PRESETS),
            scale=one_of("scale", scale, SCALES),
            groups=None if groups is None else str(groups) or None,
            covariates=MappingProxyType({option: names for option, names in covariates.items() if names}),
        )
        self._check_combination()

    def __getattr__(self, option: str) -> Any:
        """The options of special classes and covariates, such as `zero_inflated` and `trait_on`."""
        if option in _special_options():
            return self.special.get(option, False)
        if option in _covariate_options():
            return self.covariates.get(option, ())
        raise AttributeError(f"Model has no attribute {option!r}.")

    def _check_combination(self) -> None:
        for special in SPECIAL_CLASSES:
            if special.covariates in self.covariates and special.option not in self.special:
                raise ModelError(
                    f"{special.covariates} needs a {special.name} class. Add {special.option}=True."
                )
        if self.class_on and self.classes == 1:
            raise ModelError("class_on needs classes=2 or more. For the zero class, use zero_on.")
        if self.scale == "anchored" and not self.fixed:
            raise ModelError("scale='anchored' needs the anchors' parameters in fixed.")
        shares = "" if isinstance(self.priors, str) else self.priors.get("shares", "")
        if self.classes > MOST_STICKS and "stick" in shares.lower():
            raise ModelError(f"Stick-breaking shares allow {MOST_STICKS} classes. Use 'dirichlet:WEIGHT'.")
        needing = [
            name for name in ("factors", "specific", "occasions", "style", "trait_on") if getattr(self, name)
        ]
        if self.trait == "none" and needing:
            raise ModelError(f"With trait='none' there is no trait, so leave out {listing(needing)}.")
        if self.occasions and (len(self.occasions) < 2 or isinstance(self.factors, int)):
            raise ModelError("occasions needs two or more of them, and any factors by their items.")
        if self.shares_over_occasions and (moments := set(self.shared) & set(items.TRAIT_KINDS)):
            raise ModelError(
                f"Occasions cannot share their {listing(sorted(moments))}. Leave that out of `shared`; the "
                "fit's change tests whether the means are equal."
            )
        if (
            len(self.occasions) * max(0 if isinstance(self.factors, int) else len(self.factors), 1)
            > MAX_FACTORS
        ):
            raise ModelError(f"A model may have {MAX_FACTORS} correlated factors, counting each occasion's.")
        count = self.factors if isinstance(self.factors, int) else 0
        factors = [f"F{k + 1}" for k in range(count)] if isinstance(self.factors, int) else [*self.factors]
        names = [
            *self.occasions,
            *(factors or [latent_structure.TRAIT]),
            latent_structure.STYLE,
            *self.specific,
        ]
        for name in names:
            if names.count(name) > 1 or not name.strip():
                raise ModelError(
                    f"The name {name!r} cannot be given to a factor: it is empty, or already in use."
                )

    @property
    def shares_over_occasions(self) -> bool:
        """Whether `shared` applies to the occasions. Otherwise they share every item.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model(occasions={"before": "*_t1", "after": "*_t2"}).shares_over_occasions
            True
        """
        return bool(self.occasions) and self.classes == 1 and not self.groups

    @property
    def has_named_factors(self) -> bool:
        """Whether it has `factors` or `occasions` in place of one trait.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model(factors=2).has_named_factors
            True
        """
        return bool(self.factors or self.occasions)

    @property
    def special_classes(self) -> list[type[SpecialClass]]:
        """The kinds of special class that it has, in the order of their registry.

        Examples:
            >>> import mixirt as mx
            >>> [special.name for special in mx.Model(zero_inflated=True, careless=True).special_classes]
            ['careless', 'zero']
        """
        return [special for special in SPECIAL_CLASSES if special.option in self.special]

    @property
    def preset(self) -> str:
        """The preset behind every prior that is not given by kind.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model("3pl", priors={"preset": "weak", "guessing": "beta:2,8"}).preset
            'weak'
        """
        return self.priors if isinstance(self.priors, str) else self.priors.get("preset", "default")

    @property
    def resolved_priors(self) -> dict[str, Prior]:
        """The prior on each kind of parameter, whether or not the model has any of that kind.

        Examples:
            >>> import mixirt as mx
            >>> str(mx.Model("3pl").resolved_priors["guessing"])
            'beta:5,17'
        """
        if self.priors == "none":
            return {}
        is_complete = self.preset in COMPLETE_PRESETS
        texts = {
            name: k.weak_prior if is_complete else k.default_prior for name, k in parameter_kinds().items()
        }
        texts |= COMPLETE_PRESETS.get(self.preset, {})
        texts |= {} if isinstance(self.priors, str) else self.priors
        return {
            kind: Prior.parse(text) for kind, text in texts.items() if text != "none" and kind != "preset"
        }

    @property
    def density(self) -> Density:
        """The shape of the first latent variable.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model(trait="mixture:2").density == mx.Mixture(2)
            True
        """
        return density_named("normal" if self.trait == "none" else self.trait)

    @property
    def name(self) -> str:
        """A short label, such as 'graded, zero class, mixture:2'.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model("2pl", classes=2, class_on="age").name
            '2pl, 2 classes'
        """
        family = (
            self.family if isinstance(self.family, str) else "/".join(dict.fromkeys(self.family.values()))
        )
        shared = f" (shared {' '.join(self.shared)})" if self.shared else ""
        is_exploratory = isinstance(self.factors, int)
        count = self.factors if isinstance(self.factors, int) else len(self.factors)
        parts = {
            "no trait" if self.trait == "none" else family: True,
            f"{count} {'exploratory ' * is_exploratory}factors": count > 1,
            f"{len(self.occasions)} occasions{shared * self.shares_over_occasions}": self.occasions,
            f"{self.classes} classes{shared}": self.classes > 1,
            f"groups by {self.groups}{shared * (self.classes == 1)}": self.groups,
            **{special.label(self.special[special.option]): True for special in self.special_classes},
            self.trait + " each" * self.own_shapes: self.trait not in ("normal", "none"),
            f"{len(self.specific)} specific factor{'s' * (len(self.specific) > 1)}": self.specific,
            "response style": self.style,
        }
        return ", ".join(part for part, present in parts.items() if present)

    @property
    def description(self) -> str:
        """The name, with covariates and fixed values.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model("2pl", classes=2, class_on="age").description
            '2pl, 2 classes, class on age'
        """
        words = {special.covariates: f"{special.name} class" for special in self.special_classes}
        parts = [
            f"{words.get(option, option.removesuffix('_on'))} on {' + '.join(columns)}"
            for option, columns in self.covariates.items()
        ]
        fixed = [f"{name} = {value:g}" for name, value in self.fixed.items()]
        return ", ".join([self.name, *parts, *(fixed if len(fixed) < 4 else [f"{len(fixed)} fixed values"])])

    def replace(self, **changes: Any) -> Self:
        """A copy with some options changed. What belongs to a part that the change removes goes with it.

        Args:
            changes: any keywords of `Model`.

        Returns:
            A new `Model`.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model("2pl", classes=2, class_on="age").replace(classes=1) == mx.Model("2pl")
            True
        """
        options = self.to_dict()
        if changes.get("classes") == 1 and self.classes > 1:
            options.update(class_on=(), shared=None, own_shapes=False)
        for special in self.special_classes:
            if changes.get(special.option) is False:
                options.pop(special.covariates or "", None)
        if not any(s.chance and (options | changes).get(s.option) for s in SPECIAL_CLASSES) and self.special:
            options["fixed"] = {key: value for key, value in self.fixed.items() if key != "chance"}
        return type(self)(**options | changes)

    def to_dict(self) -> dict[str, Any]:
        """The family, and the options that differ from their defaults, as plain values.

        Returns:
            The keywords that would make this model again.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model("2pl", classes=2).to_dict()
            {'family': '2pl', 'classes': 2}
        """
        options: dict[str, Any] = {}
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            options |= value if name in ("special", "covariates") else {name: value}
        defaults = Model.__init__.__kwdefaults__ or {}
        return {
            name: _plain(value) for name, value in options.items() if value and value != defaults.get(name)
        }

    @classmethod
    def from_dict(cls, options: Mapping[str, Any]) -> Self:
        """Make a model from plain values.

        Args:
            options: The keywords of `Model`, as `to_dict` gives them. They must include the family.

        Returns:
            A `Model`.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model.from_dict({"family": "2pl", "classes": 2})
            Model('2pl', classes=2)
        """
        if not isinstance(options, Mapping) or not ("family" in options or options.get("trait") == "none"):
            raise ModelError("A model is a table of options that includes 'family'.")
        return cls(**options)

    def to_json(self) -> str:
        """The options of `to_dict` as JSON, which `from_json` reads.

        Returns:
            The text of a JSON object.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model.from_json(mx.Model("2pl", classes=2).to_json()).name
            '2pl, 2 classes'
        """
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Make a model from JSON.

        Args:
            text: A JSON object of options, as `to_json` gives it.

        Returns:
            A `Model`.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model.from_json('{"family": "2pl", "classes": 2}')
            Model('2pl', classes=2)
        """
        return cls.from_dict(_parsed("JSON", json.loads, text))

    def to_toml(self) -> str:
        """The options of `to_dict` as TOML, which `from_toml` and `--model` read.

        Returns:
            The text of a TOML file.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model.from_toml(mx.Model("2pl", classes=2).to_toml()).name
            '2pl, 2 classes'
        """
        import tomli_w

        return tomli_w.dumps(self.to_dict())

    @classmethod
    def from_toml(cls, text: str) -> Self:
        """Make a model from TOML.

        Args:
            text: The options in TOML, as `to_toml` gives them.

        Returns:
            A `Model`.

        Examples:
            >>> import mixirt as mx
            >>> mx.Model.from_toml('family = "rasch"')
            Model('rasch')
        """
        return cls.from_dict(_parsed("TOML", tomllib.loads, text))

    def __repr__(self) -> str:
        options = self.to_dict()
        arguments = [repr(options.pop("family")), *(f"{name}={value!r}" for name, value in options.items())]
        return f"Model({', '.join(arguments)})"

    def __hash__(self) -> int:
        return hash((self.classes, self.trait, *self.special, self.shared))

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_dict, (self.to_dict(),)


_SECOND_FACTOR = "Write specific={'second': {'q1:q4': 'free'}} for second_factor=['q1:q4']."


def _special_options() -> list[str]:
    return [special.option for special in SPECIAL_CLASSES]


def _covariate_options() -> list[str]:
    return [
        "trait_on",
        "class_on",
        *(special.covariates for special in SPECIAL_CLASSES if special.covariates),
    ]


def parameter_kinds() -> dict[str, ParameterKind]:
    """All that a prior may be put on, gathered from the parts."""
    kinds = [*items.KINDS, *latent_structure.KINDS, *membership.KINDS]
    for family in FAMILIES.values():
        kinds += [*(extra.kind for extra in family.extras), *family.other_kinds]
    kinds += [kind for special in SPECIAL_CLASSES for kind in special.kinds()]
    return {kind.name: kind for kind in kinds}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    return list(value) if isinstance(value, tuple) else value


def _shared(value: object, has_default: bool) -> tuple[str, ...]:
    """Where every item is shared by default, an empty list is kept as 'none'."""
    names = tuple(name for name in as_names("shared", value) if name != items.NOTHING)
    is_empty = value is not None and (not names or items.NOTHING in as_names("shared", value))
    return (*names, *[items.NOTHING] * (is_empty and has_default))


def _factors(value: object) -> object:
    if isinstance(value, Mapping) or value is None:
        if len(value or ()) > MAX_FACTORS:
            raise ModelError(f"A model may have {MAX_FACTORS} correlated factors. Fit the scales in sets.")
        return as_mapping(
            "factors", value or {}, lambda name, selectors: as_names(f"factors[{name!r}]", selectors)
        )
    count = whole_number("factors", value, 1, MAX_FACTORS)
    return count if count > 1 else _factors(None)


def _specific(name: str, value: object) -> object:
    if isinstance(value, Mapping):
        return as_mapping(
            "specific", value, lambda key, entry: entry if entry == "free" else as_number(key, entry)
        )
    if not (selectors := as_names(f"specific[{name!r}]", value)):
        raise ModelError(f"The specific factor {name!r} has no items. Name them, or leave it out.")
    return selectors


def _prior(kind: str, text: str) -> str:
    if kind == "preset":
        return one_of("preset", text, ("default", *COMPLETE_PRESETS))
    if kind not in (kinds := parameter_kinds()):
        raise ModelError(f"There is no prior for {kind!r}. {suggestion(kind, [*kinds, 'preset'])}")
    weak = kinds[kind].weak_prior
    supports = ["real" if weak == "none" else Prior.parse(weak).support, *["real"] * (kind == items.SLOPE)]
    if text != "none" and Prior.parse(text).support not in supports:
        raise ModelError(f"The prior {text!r} does not cover the values that {kind} can take.")
    return text


def _parsed(language: str, loads: Callable[[str], Any], text: str) -> Any:
    try:
        return loads(text)
    except ValueError as error:
        raise ModelError(f"The model is not valid {language}: {error}") from None
