"""The migration of saved files from format 1, which mixirt 0.1.0 wrote. They keep their numbers."""

from collections.abc import Sequence
from typing import Any

from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model

_TERMS = {"trait_terms": "trait_on", "class_terms": "class_on", "zero_terms": "zero_on"}
_RENAMED = {"discrimination_2": "discrimination (second)", "multiplier": "second loading"}


def _migrated_model(options: dict[str, Any]) -> dict[str, Any]:
    """With `second_factor` as the specific factor 'second', and the weak priors of the time."""
    options = dict(options)
    priors = {"preset": own} if isinstance(own := options.get("priors", "default"), str) else own
    if priors.get("preset") == "weak" and "difficulty" not in priors:
        options["priors"] = {"scaled_difficulty": "normal:0,4"} | priors
    if second := options.pop("second_factor", None):
        second = [second] if isinstance(second, str) else second
        options["specific"] = {
            "second": second if isinstance(second, dict) else dict.fromkeys(second, "free")
        }
    return options


def migrated_labels(labels: Sequence[str]) -> list[str]:
    parts = (label.rpartition(": ") for label in labels)
    return [owner + colon + _RENAMED.get(name, name) for owner, colon, name in parts]


def migrated_header(content: dict[str, Any], labels: Sequence[str]) -> dict[str, Any]:
    """With the fields that fits and posteriors have in common migrated. `labels` are the file's own."""
    data, options = dict(content["data"]), _migrated_model(content["model"])
    terms = {option: data.pop(name) for name, option in _TERMS.items()}
    data["terms"] = {option: own for option, own in terms.items() if own["columns"]}

    def added() -> set[str]:
        now = Parameterisation(Model.from_dict(options), Schema.model_validate(data)).constraints.labels
        return set(now) - set(migrated_labels(labels))

    # Linking took no notice of means and SDs that were fixed or shared.
    is_named = {"mean", "sd"} & {*options.get("fixed", ()), *options.get("shared", ())}
    is_several = options.get("classes", 1) > 1 or options.get("groups")
    if is_named and is_several and options.get("scale", "linked") in ("linked", "anchored"):
        options["scale"] = "medians"
    # Fixed item parameters did not free the reference class's mean and SD unless the scale was 'anchored'.
    for name, value in (("mean", 0.0), ("sd", 1.0)):
        if {name, f"class 1: {name}"} & added():
            options["fixed"] = options.get("fixed", {}) | {f"reference.{name}": value}
    if "class 1: mean" in labels and "class 1: sd" not in labels and "sd" not in options["fixed"]:
        options["fixed"] = options["fixed"] | {"reference.sd": 1.0}  # one fixed location kept its unit
    if "class 2: sd" in added():  # locations that were alike did not free the later classes' SDs
        options["shared"] = [*options.get("shared", []), "sd"]
    # With no population, the scale refers to people whose covariates are 0, as it did.
    return content | {"model": options, "data": data, "population": None}


def migrated_quadrature(grid: dict[str, Any]) -> dict[str, Any]:
    return {
        "axes": [{key: grid[key] for key in ("spacing", "low", "high")}],
        "specific_spacing": grid["second_spacing"],
    }


def is_average(table: str, options: dict[str, Any]) -> bool:
    """Whether a row of the stored estimates is one that format 2 stores too."""
    varies = any(options.get(option) for option in ("groups", "class_on", "zero_on"))
    return table == "groups" or (table == "classes" and varies)


def migrated_fit(content: dict[str, Any]) -> dict[str, Any]:
    labels, values = zip(*content["parameters"], strict=True)
    content = migrated_header(content, labels)
    content["parameters"] = list(zip(migrated_labels(labels), values, strict=True))
    estimates = content.pop("estimates")
    content["averages"] = [row[4:] for row in estimates if is_average(row[0], content["model"])]
    content["quadrature"] = migrated_quadrature(content.pop("grid"))
    content["quadrature_error"] = content.pop("grid_error")
    content["null_space"] = content.pop("blind_directions")
    return content
