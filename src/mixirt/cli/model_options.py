"""The keywords of `Model`, as options."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import mixirt as mx
from mixirt.cli.files import read_settings
from mixirt.cli.options import Texts, names, numbers_by_name, option, pairs
from mixirt.errors import ModelError

_model = partial(option, "Model")

Family = Annotated[Texts, _model("NAME", "rasch, 2pl, 3pl, graded, pcm, gpcm, or ITEMS=NAME.")]
TraitOn = Annotated[Texts, _model("COLUMNS", "Covariates of the trait.")]
ClassOn = Annotated[Texts, _model("COLUMNS", "Covariates of class membership.")]
ZeroOn = Annotated[Texts, _model("COLUMNS", "Covariates of the zero class.")]
_TRAITS = "normal, mixture:K, mixture:K,free, ramsay:ORDER,BREAKS, davidian:DEGREE, skew-normal or histogram."


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[Path | None, _model("FILE", "These options in JSON or TOML. Typed ones win.")] = None
    family: Family = None
    classes: Annotated[int | None, _model("N", "The number of latent classes.")] = None
    trait: Annotated[str | None, _model("DENSITY", _TRAITS)] = None
    own_shapes: Annotated[bool, _model(None, "A shape of the trait for each class.", "--own-shapes")] = False
    zero_inflated: Annotated[bool, _model(None, "Add a zero class.", "--zero-inflated")] = False
    ceiling_inflated: Annotated[bool, _model(None, "Add a ceiling class.", "--ceiling-inflated")] = False
    shared: Annotated[Texts, _model("NAMES", "Parameter kinds or items equal across classes.")] = None
    fixed: Annotated[Texts, _model("NAME=N", "guessing=0.25, or q7.difficulty=0.")] = None
    priors: Annotated[Texts, _model("PRIORS", "default, none, weak, sen2016, or KIND=PRIOR.")] = None
    scale: Annotated[str | None, _model("NAME", "linked (default), sum-zero, raw or anchored.")] = None
    groups: Annotated[str | None, _model("COLUMN", "Classes whose membership is known.")] = None
    trait_on: TraitOn = None
    class_on: ClassOn = None
    zero_on: ZeroOn = None
    second_factor: Annotated[Texts, _model("ITEMS", "On a second factor; or ITEM=LOADING.")] = None

    def build(self, data: "mx.Responses | None" = None, beneath: Any = None) -> "mx.Model":
        """Without a family, the usual one for the data's codes: 2PL for binary items, else graded.

        `beneath` is a family or a table of keywords, which the options override.
        """
        keywords = (
            beneath if isinstance(beneath, dict) else {"family": beneath} if beneath else {}
        ) | self._keywords()
        if "family" not in keywords:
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
        if "=" in "".join(self.second_factor or ()):
            keywords["second_factor"] = numbers_by_name("--second-factor", self.second_factor)
        stored = read_settings(self.model) if self.model else {}
        if isinstance(stored.get("model"), dict):  # a saved fit, or parameters with their model
            stored = stored["model"]
        return stored | keywords


def family_from(values: Texts) -> str | dict[str, str] | None:
    by_item = pairs(values)
    if "" in by_item and len(by_item) > 1:
        raise ModelError("--family is one name for all items, or ITEMS=NAME for each set, as in 'mc*=3pl'.")
    return by_item.get("", by_item) or None


def _usual_family(data: "mx.Responses") -> str | Mapping[str, str]:
    from mixirt.analysis.one_class import Families
    from mixirt.data import Coding
    from mixirt.likelihood.estimation_data import Schema

    return Families.suited_to(Schema(coding=Coding.learn(data, data.answered))).usual
