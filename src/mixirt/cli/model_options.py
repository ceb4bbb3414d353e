"""The keywords of `Model`, as options."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import mixirt as mx
from mixirt.cli.files import read_settings
from mixirt.cli.options import Texts, names, number, numbers_by_name, option, pairs
from mixirt.errors import ModelError

_model = partial(option, "Model")
_FAMILIES = "rasch, 2pl, 3pl, 4pl, graded, pcm, gpcm, rsm, grsm, sequential, nominal, monotone"
_TRAITS = (
    "normal, mixture:K, mixture:K,free, ramsay:ORDER,BREAKS, davidian:DEGREE, skew-normal, histogram; "
    "or none, for latent class analysis."
)

Family = Annotated[Texts, _model("NAME", f"{_FAMILIES}; or ITEMS=NAME.")]
TraitOn = Annotated[Texts, _model("COLUMNS", "Covariates of the trait, or of each factor.")]
ClassOn = Annotated[Texts, _model("COLUMNS", "Covariates of class membership.")]
ZeroOn = Annotated[Texts, _model("COLUMNS", "Covariates of the zero class.")]
Factors = Annotated[Texts, _model("NAME=ITEMS", "A correlated factor; or the number of exploratory ones.")]
Specific = Annotated[Texts, _model("NAME=ITEMS", "An independent specific factor, such as a testlet.")]


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[Path | None, _model("FILE", "These options in JSON or TOML. Typed ones win.")] = None
    family: Family = None
    classes: Annotated[int | None, _model("N", "The number of latent classes.")] = None
    trait: Annotated[str | None, _model("DENSITY", _TRAITS)] = None
    own_shapes: Annotated[bool, _model(None, "A shape of the trait for each class.", "--own-shapes")] = False
    factors: Factors = None
    specific: Specific = None
    occasions: Annotated[Texts, _model("NAME=ITEMS", "The columns of one occasion of the same items.")] = None
    style: Annotated[bool, _model(None, "Add a continuous response style.", "--style")] = False
    zero_inflated: Annotated[str | None, _model("[each]", "Add a zero class, or one for each factor.")] = None
    ceiling_inflated: Annotated[bool, _model(None, "Add a ceiling class.", "--ceiling-inflated")] = False
    careless: Annotated[bool, _model(None, "Add a class that answers at random.", "--careless")] = False
    speeded: Annotated[bool, _model(None, "Add classes that guess from some item on.", "--speeded")] = False
    shared: Annotated[Texts, _model("NAMES", "Parameter kinds or items equal across classes.")] = None
    fixed: Annotated[Texts, _model("NAME=N", "guessing=0.25, or q7.difficulty=0.")] = None
    priors: Annotated[Texts, _model("PRIORS", "default, none, weak, sen2016, or KIND=PRIOR.")] = None
    scale: Annotated[str | None, _model("NAME", "linked (default), sum-zero, raw, anchored, medians.")] = None
    groups: Annotated[str | None, _model("COLUMN", "Known groups, crossed with any classes.")] = None
    trait_on: TraitOn = None
    class_on: ClassOn = None
    zero_on: ZeroOn = None

    def build(self, data: "mx.Responses | None" = None, defaults: Any = None) -> "mx.Model":
        """Without a family, the usual one for the data's codes: 2PL for binary items, else graded.

        `defaults` is a family or a table of keywords, which the options override.
        """
        if not isinstance(defaults, dict):
            defaults = {"family": defaults} if defaults else {}
        keywords = defaults | self._keywords()
        if "family" not in keywords and keywords.get("trait") != "none":
            if data is None:
                raise ModelError("The model needs a family. Give --family, or a file in --model.")
            keywords["family"] = _usual_family(data)
        return mx.Model.from_dict(keywords)

    def _keywords(self) -> dict[str, Any]:
        """Those that were given, in the file or as options."""
        given = {name: value for name, value in asdict(self).items() if value not in (None, [])}
        given = {name: value for name, value in given.items() if value is not False and name != "model"}
        keywords = {name: names(value) if type(value) is list else value for name, value in given.items()}
        if self.family:
            keywords["family"] = family_from(self.family)
        if self.fixed:
            keywords["fixed"] = numbers_by_name("--fixed", self.fixed)
        if priors := {kind or "preset": prior for kind, prior in pairs(self.priors).items()}:
            keywords["priors"] = priors["preset"] if priors.keys() == {"preset"} else priors
        if self.factors:
            keywords["factors"] = factors_from(self.factors)
        if self.specific:
            keywords["specific"] = specific_from(self.specific)
        if self.occasions:
            keywords["occasions"] = _items_by_name("--occasions", self.occasions)
        if self.zero_inflated == "true":
            keywords["zero_inflated"] = True
        return (_stored(self.model) if self.model else {}) | keywords


def _stored(path: Path) -> dict[str, Any]:
    stored = read_settings(path)
    if stored.get("format") in ("mixirt-fit", "mixirt-posterior"):  # which may need migrating
        return mx.load(path).model.to_dict()
    return stored["model"] if isinstance(stored.get("model"), dict) else stored


def factors_from(values: Texts) -> int | dict[str, list[str]] | None:
    """From a number, or from NAME=ITEMS."""
    if values and len(values) == 1 and values[0].strip().isdecimal():
        return int(values[0])
    return _items_by_name("--factors", values, "a number alone, or ") or None


def specific_from(values: Texts) -> dict[str, Any] | None:
    """From NAME=ITEMS, where ITEMS@free or ITEM@NUMBER sets loadings."""
    found: dict[str, Any] = _items_by_name("--specific", values)
    for name, selectors in found.items():
        parts = [selector.partition("@") for selector in selectors]
        if any(mark for _, mark, _ in parts):
            found[name] = {
                items: "free" if loading in ("", "free") else number("--specific", loading)
                for items, _, loading in parts
            }
    return found or None


def _items_by_name(flag: str, values: Texts, otherwise: str = "") -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, items in (pair for value in values or () for pair in pairs([value]).items()):
        if not name:
            raise ModelError(f"{flag} takes {otherwise}NAME=ITEMS, as in 'mood=q1:q5', not {items!r}.")
        found.setdefault(name, []).extend(names([items]))
    return found


def family_from(values: Texts) -> str | dict[str, str] | None:
    by_item = pairs(values)
    if "" in by_item and len(by_item) > 1:
        raise ModelError("--family is one name for all items, or ITEMS=NAME for each set, as in 'mc*=3pl'.")
    return by_item.get("", by_item) or None


def _usual_family(data: "mx.Responses") -> str | Mapping[str, str]:
    from mixirt.analysis.one_trait import usual_family
    from mixirt.data import Coding
    from mixirt.likelihood.estimation_data import Schema

    return usual_family(Schema(coding=Coding.learn(data, data.answered)))
