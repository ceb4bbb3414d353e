"""`Model`: what the user asks for, apart from any data."""

import json
import math
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any, Self

from mixirt.errors import ModelError, suggestion
from mixirt.model.densities import Density, density_named
from mixirt.model.families import family_named
from mixirt.model.priors import COMPLETE_PRESETS, MOST_STICKS, PRESETS, SUPPORTS, Prior

MAX_CLASSES = 20
SCALES = ("linked", "sum-zero", "raw", "anchored")

Names = str | Iterable[str]


@dataclass(frozen=True, init=False, repr=False)
class Model:
    """An item response model. It is immutable: `replace` gives a changed copy.

    Args:
        family: 'rasch', '2pl', '3pl', 'graded', 'pcm' or 'gpcm', or one per item: {'mc*': '3pl', ...}.
        classes: the number of latent classes, each with its own item curves.
        trait: 'normal', 'mixture:K', 'mixture:K,free', 'ramsay:ORDER,BREAKS', 'davidian:DEGREE',
            'skew-normal' or 'histogram', or the object that the string stands for.
        own_shapes: give each class its own shape of that density.
        zero_inflated: add a class that gives the lowest answer to every item.
        ceiling_inflated: add a class that gives the highest.
        shared: what is equal across classes: kinds of parameter, items, or 'item.kind'.
        fixed: values by kind or by 'item.kind', as in {'guessing': 0.25}.
        priors: 'default', 'none' (plain maximum likelihood), 'weak' (the default in sampling), 'sen2016',
            or by kind: {'guessing': 'beta:5,17'}, where a 'preset' entry supplies the other kinds.
        scale: 'linked', 'sum-zero', 'raw', or 'anchored' (fixed item parameters set the scale).
        groups: a column of classes whose membership is known. They share every item unless `shared`
            names some.
        trait_on, class_on, zero_on: covariates of the trait, of class membership and of the zero class.
        second_factor: items that also load on an independent normal factor; or, as a mapping, their
            loadings up to one free multiplier.
    """

    family: str | Mapping[str, str]
    classes: int
    trait: str
    own_shapes: bool
    zero_inflated: bool
    ceiling_inflated: bool
    shared: tuple[str, ...]
    fixed: Mapping[str, float]
    priors: str | Mapping[str, str]
    scale: str
    groups: str | None
    trait_on: tuple[str, ...]
    class_on: tuple[str, ...]
    zero_on: tuple[str, ...]
    second_factor: tuple[str, ...] | Mapping[str, float]

    def __init__(
        self,
        family: str | Mapping[str, str],
        *,
        classes: int = 1,
        trait: str | Density = "normal",
        own_shapes: bool = False,
        zero_inflated: bool = False,
        ceiling_inflated: bool = False,
        shared: Names = (),
        fixed: Mapping[str, float] | None = None,
        priors: str | Mapping[str, str] = "default",
        scale: str = "linked",
        groups: str | None = None,
        trait_on: Names = (),
        class_on: Names = (),
        zero_on: Names = (),
        second_factor: Names | Mapping[str, float] = (),
        **unknown: object,
    ) -> None:
        for option in unknown:
            raise ModelError(f"Model has no option {option!r}. {suggestion(option, _OPTIONS)}")
        self.__dict__.update(
            family=_mapping("family", family, lambda _, name: family_named(name).name)
            if isinstance(family, Mapping)
            else family_named(family).name,
            classes=whole_number("classes", classes, 1, MAX_CLASSES),
            trait=str(density_named(str(trait))),
            own_shapes=_flag("own_shapes", own_shapes),
            zero_inflated=_flag("zero_inflated", zero_inflated),
            ceiling_inflated=_flag("ceiling_inflated", ceiling_inflated),
            shared=_names("shared", shared),
            fixed=_mapping("fixed", fixed or {}, _number),
            priors=_mapping("priors", priors, _prior)
            if isinstance(priors, Mapping)
            else one_of("priors", priors, PRESETS),
            scale=one_of("scale", scale, SCALES),
            groups=None if groups is None else str(groups),
            trait_on=_names("trait_on", trait_on),
            class_on=_names("class_on", class_on),
            zero_on=_names("zero_on", zero_on),
            second_factor=_mapping("second_factor", second_factor, _number)
            if isinstance(second_factor, Mapping)
            else _names("second_factor", second_factor),
        )
        self._check_combination()

    def _check_combination(self) -> None:
        if self.zero_on and not self.zero_inflated:
            raise ModelError("zero_on needs a zero class. Add zero_inflated=True.")
        if self.groups and self.classes > 1:
            raise ModelError(
                "Known groups are the model's classes, so groups and classes cannot both be given. "
                f"To relate latent classes to {self.groups!r}, name it in class_on and trait_on."
            )
        if self.class_on and self.classes == 1:
            raise ModelError("class_on needs classes=2 or more. For the zero class, use zero_on.")
        if self.scale == "anchored" and not self.fixed:
            raise ModelError("scale='anchored' needs the anchors' parameters in fixed.")
        shares = "" if isinstance(self.priors, str) else self.priors.get("shares", "")
        if self.classes > MOST_STICKS and "stick" in shares.lower():
            raise ModelError(f"Stick-breaking shares allow {MOST_STICKS} classes. Use 'dirichlet:WEIGHT'.")

    @property
    def preset(self) -> str:
        """The preset behind every prior that is not given by kind."""
        return self.priors if isinstance(self.priors, str) else self.priors.get("preset", "default")

    @property
    def density(self) -> Density:
        return density_named(self.trait)

    @property
    def name(self) -> str:
        """A short label, such as 'graded, zero class, mixture:2'."""
        family = (
            self.family if isinstance(self.family, str) else "/".join(dict.fromkeys(self.family.values()))
        )
        shared = f" (shared {' '.join(self.shared)})" if self.shared else ""
        parts = {
            family: True,
            f"{self.classes} classes{shared}": self.classes > 1,
            f"groups by {self.groups}{shared}": self.groups,
            "zero class": self.zero_inflated,
            "ceiling class": self.ceiling_inflated,
            self.trait + " each" * self.own_shapes: self.trait != "normal",
            "second factor": self.second_factor,
        }
        return ", ".join(part for part, present in parts.items() if present)

    @property
    def description(self) -> str:
        """The name, with covariates and fixed values."""
        covariates = {"trait": self.trait_on, "class": self.class_on, "zero class": self.zero_on}
        parts = [f"{part} on {' + '.join(columns)}" for part, columns in covariates.items() if columns]
        fixed = [f"{name} = {value:g}" for name, value in self.fixed.items()]
        return ", ".join([self.name, *parts, *(fixed if len(fixed) < 4 else [f"{len(fixed)} fixed values"])])

    def replace(self, **changes: Any) -> Self:
        """A changed copy. Covariates of a part that the change removes go with it."""
        options = self.to_dict()
        if changes.get("classes") == 1 and not self.groups:
            options.update(class_on=(), shared=(), own_shapes=False)
        if changes.get("zero_inflated") is False:
            options.update(zero_on=())
        return type(self)(**options | changes)

    def to_dict(self) -> dict[str, Any]:
        """The options that differ from their defaults, as plain values."""
        defaults = {**(Model.__init__.__kwdefaults__ or {}), "fixed": {}}
        return {
            name: dict(value)
            if isinstance(value, Mapping)
            else list(value)
            if type(value) is tuple
            else value
            for name in _OPTIONS
            if (value := getattr(self, name)) != defaults.get(name)
        }

    @classmethod
    def from_dict(cls, options: Mapping[str, Any]) -> Self:
        if not isinstance(options, Mapping) or "family" not in options:
            raise ModelError("A model is a table of options that includes 'family'.")
        return cls(**options)

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.from_dict(_parsed("JSON", json.loads, text))

    def to_toml(self) -> str:
        import tomli_w

        return tomli_w.dumps(self.to_dict())

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls.from_dict(_parsed("TOML", tomllib.loads, text))

    def __repr__(self) -> str:
        options = self.to_dict()
        arguments = [repr(options.pop("family")), *(f"{name}={value!r}" for name, value in options.items())]
        return f"Model({', '.join(arguments)})"

    def __hash__(self) -> int:
        return hash((self.classes, self.trait, self.zero_inflated, self.ceiling_inflated, self.shared))

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_dict, (self.to_dict(),)


_OPTIONS = [field.name for field in fields(Model)]


def whole_number(option: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ModelError(f"{option} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def one_of(option: str, value: object, choices: Iterable[str]) -> str:
    if (word := str(value).strip().lower()) not in choices:
        raise ModelError(f"{option} cannot be {value!r}. {suggestion(value, choices)}")
    return word


def _flag(option: str, value: object) -> bool:
    if value not in (True, False):
        raise ModelError(f"{option} must be true or false, not {value!r}.")
    return bool(value)


def _names(option: str, value: object) -> tuple[str, ...]:
    if value is None or isinstance(value, str):
        return (value,) if value else ()
    if not isinstance(value, Iterable):
        raise ModelError(f"{option} must be a list of names, not {value!r}.")
    return tuple(dict.fromkeys(map(str, value)))


def _mapping(option: str, value: object, check: Callable[[str, Any], object]) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise ModelError(f"{option} must map names to values, not {value!r}.")
    return MappingProxyType({str(key): check(str(key), entry) for key, entry in value.items()})


def _number(key: str, value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"The value for {key!r} must be a finite number, not {value!r}.")
    return float(value)


def _prior(kind: str, text: str) -> str:
    if kind == "preset":
        return one_of("preset", text, ("default", *COMPLETE_PRESETS))
    if kind not in SUPPORTS:
        raise ModelError(f"There is no prior for {kind!r}. {suggestion(kind, [*SUPPORTS, 'preset'])}")
    if text != "none" and Prior.parse(text).support not in SUPPORTS[kind]:
        raise ModelError(f"The prior {text!r} does not cover the values that {kind} can take.")
    return text


def _parsed(language: str, loads: Callable[[str], Any], text: str) -> Any:
    try:
        return loads(text)
    except ValueError as error:
        raise ModelError(f"The model is not valid {language}: {error}") from None
