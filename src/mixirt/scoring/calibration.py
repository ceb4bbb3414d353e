"""A fit made from given parameters. Nothing is estimated, and the scale is the one that they come on."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixirt.arguments import Names
from mixirt.data import Coding, Recipe
from mixirt.errors import ModelError, listing
from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model, Parameters
from mixirt.model.classes import SPECIAL_CLASSES, SpecialClass
from mixirt.model.densities import density_named
from mixirt.model.families import FAMILIES, Family, family_named
from mixirt.model.items import LOCATION, SLOPE, item_families
from mixirt.model.latent_structure import STYLE, TRAIT
from mixirt.model.selectors import required
from mixirt.results.given_fit import GivenFit
from mixirt.results.given_parameters import from_item_table, given_params
from mixirt.results.linking import Linking
from mixirt.scoring.parameter_tables import as_item_table

COMPANIONS = ("classes", "trait", "factors", "correlations", "zero_odds_ratios", "guessing")
_STEPS = rf"(?:{LOCATION}|threshold|intercept)_?(\d*)"
_MOMENT = r", (mean|sd) ([-\d.e]+)"  # of the trait, after the name of the model in a table
_SAVED = "Use the saved model, model.json, instead."

Specials = dict[type[SpecialClass], bool | str]  # with the value of each one's option


def calibration(
    tables: Mapping[str, pd.DataFrame],
    model: Model | None,
    population: Mapping[str, Any],
    scaling: float,
    codes: tuple[int, ...],
    reverse: Names | None,
) -> GivenFit:
    """`tables` holds 'items' and any `COMPANIONS`. `model` gives the families and the trait's density."""
    source = tables["items"]
    is_unordered = model and isinstance(model.family, str) and not family_named(model.family).has_thresholds
    items, stated = as_item_table(source, bool(is_unordered))
    label = str(items["model"].iloc[0]) if "model" in items and len(items) else source.attrs.get("model", "")
    parts = label.split(", ") if label else []  # of the name of the model that mixirt fitted
    specials = _named_in(parts)
    if items["parameter"].str.fullmatch(r"probability_\d+").any():
        raise ModelError(f"These items are from a latent class model with no trait. {_SAVED}")
    _refuse_faults(items)
    density = next((part for part in parts if re.match(r"mixture|ramsay|davidian|skew|histogram", part)), "")
    trait = density.removesuffix(" each") or (model.trait if model else "normal")
    _refuse_incomplete(label, specials, bool(density), len(tables) > 1 or bool(population))
    classes = items["class"].nunique()
    stated |= {key: float(value) for key, value in re.findall(_MOMENT, label)}
    stated |= _population(tables, classes, trait, label, specials) | dict(population)

    names = list(dict.fromkeys(items["item"]))
    has_slope = items.loc[items["parameter"].str.startswith(SLOPE), "item"]
    families = _families(items, model, parts[0].split("/") if parts else [], scaling)
    if lacking := [n for n in names if families[n][1] and n not in set(has_slope)]:
        raise ModelError(f"The table gives no discrimination for {listing(lacking)}. Add it in a column 'a'.")
    factor = next((own for own in items["factor"] if own), "")
    ones = {"parameter": SLOPE, "estimate": 1.0, "factor": factor}
    items = pd.concat(
        [items, items[~items["item"].isin(has_slope)].drop_duplicates(["class", "item"]).assign(**ones)]
    )
    items.loc[items["parameter"].str.match(f"{SLOPE}|intercept"), "estimate"] *= scaling
    by_item = {name: family for name, (family, _) in families.items()}
    full = Model(
        next(iter(by_item.values())) if len(set(by_item.values())) == 1 else by_item,
        classes=classes,
        trait=trait,
        own_shapes=not isinstance(stated.get("trait", {}), Mapping),
        style="style_sd" in stated or bool(model and model.style),
        **_structure(items, tables.get("factors"), model),
        **_special_classes(stated, model),
    )
    if model:
        _refuse_unmet_options(model, full)
    needs = {"correlations": full.factors and len(full.factors) > 1, "shares": classes > 1}  # type: ignore[arg-type]
    if lacking := [key for key, is_needed in needs.items() if is_needed and key not in stated]:
        raise ModelError(
            f"With several factors or classes, scores depend on their {listing(lacking)}. Give those in "
            "`population`, or keep the fit's other tables beside items.csv."
        )
    if full.density.size and needs["correlations"]:
        raise ModelError(
            f"Tables do not hold the direction in which several factors are not normal. {_SAVED}"
        )
    values = from_item_table(items)
    if isinstance(values.get(SLOPE), list):  # 0 stands in for the slope of an item that has one by category
        is_nominal = [not family_named(by_item[name]).has_thresholds for name in names]
        values[SLOPE] = np.where(is_nominal, 1.0, values[SLOPE])
    given, params = given_params(full, values | stated)
    notices = []
    if not (stated or label):
        notices.append("The trait is taken to be normal with mean 0 and SD 1 in the calibration population.")
    if "covariates" in parts:
        notices.append("These scores leave out the model's covariates. To use them, score with model.json.")
    selectors = [reverse] if isinstance(reverse, str) else reverse or []
    reversed_items = [name for selector in selectors for name in required(selector, names, "reverse")]
    listed = (
        dict(zip(items["item"], items["codes"], strict=True))
        if "codes" in items
        else source.attrs.get("codes", {})
    )
    fitted_codes = {item: str(own).split() for item, own in listed.items()}
    parameterisation = Parameterisation(full, _schema(items, given, codes, reversed_items, fitted_codes))
    return _exactly(parameterisation, params, notices)


def _named_in(parts: list[str]) -> Specials:
    """The special classes among the parts of a model's name."""
    found: Specials = {}
    for special in SPECIAL_CLASSES:
        values: list[bool | str] = [True, *special.values]
        found.update((special, value) for value in values if special.label(value) in parts)
    return found


def _refuse_faults(items: pd.DataFrame) -> None:
    extras = "|".join(extra.name for family in FAMILIES.values() for extra in family.extras)
    faults = {
        "is given twice": items.duplicated(["class", "item", "parameter", "factor"]),
        "has no value": ~np.isfinite(items["estimate"]),
        "is no parameter of an item on a trait": ~items["parameter"].str.fullmatch(
            rf"{_STEPS}|{SLOPE}(_\d+)?|location|{extras}"
        ),
    }
    if items.empty:
        raise ModelError("The table holds no item parameters.")
    for fault, rows in faults.items():
        if rows.any():
            item, parameter = items.loc[rows, ["item", "parameter"]].iloc[0]
            raise ModelError(f"{parameter!r} of {item!r} {fault}. Correct the table.")


def _refuse_incomplete(label: str, specials: Specials, has_density: bool, has_population: bool) -> None:
    label = re.sub(_MOMENT, "", label)
    if re.search("groups by|occasions", label) or not all(special.is_tabulated for special in specials):
        raise ModelError(f"Tables do not hold all of the model that these items are from ({label}). {_SAVED}")
    if not has_population and (
        has_density or specials or re.search(r"classes|style|\d (exploratory )?factors", label)
    ):
        raise ModelError(
            f"These items are from a model ({label}) whose scores depend on more than the items. Keep "
            "classes.csv and the fit's other tables beside items.csv, give `population`, or use model.json."
        )


def _refuse_unmet_options(asked: Model, found: Model) -> None:
    for option in ("classes", "factors", "specific", "groups", "occasions", "covariates"):
        default = getattr(Model(), option)
        if getattr(asked, option) != default and getattr(found, option) == default:
            raise ModelError(
                f"The table holds no parameters for the model's {option}. Leave those out of it."
            )


def _population(
    tables: Mapping[str, pd.DataFrame], classes: int, trait: str, label: str, specials: Specials
) -> dict[str, Any]:
    """What a fit's other tables say, by the keys of `given_params`."""
    if len(tables) == 1:
        return {}
    needed = {"classes": True, "trait": trait != "normal", "factors": "factors" in label or "style" in label}
    needed |= {"correlations": "style" in label}
    needed |= {name: True for special, value in specials.items() for name in special.own_tables(value)}
    if lacking := [f"{name}.csv" for name, is_needed in needed.items() if is_needed and name not in tables]:
        raise ModelError(f"The fit's tables lack {listing(lacking)}. {_SAVED}")
    shares, none = tables["classes"].set_index("class"), pd.DataFrame(columns=["parameter", "factor"])
    if "group" in shares or not set(range(1, classes + 1)) <= set(shares.index):
        raise ModelError(f"classes.csv is of known groups, or of another fit. {_SAVED}")
    regular = shares.loc[list(range(1, classes + 1))]
    given: dict[str, Any] = {key: regular[key].tolist() for key in ("mean", "sd")}
    given["shares"] = regular["share"].tolist()
    for number, row in shares.drop(regular.index).iterrows():
        given[f"{row.get('name') or _unnamed_class(number)}_share"] = row["share"]
    factors = tables.get("factors", none)
    if len(factors):
        by_class = factors.sort_values("class", kind="stable") if classes > 1 else factors
        for key in ("mean", "sd"):
            rows = by_class[by_class["parameter"] == key].groupby("factor", sort=False)["estimate"]
            given[key] = {name: own.to_numpy() for name, own in rows}
    if STYLE in (dimensions := list(dict.fromkeys(factors["factor"]))):
        given["style_sd"] = given["sd"][STYLE][0]
        for key in ("mean", "sd"):
            given[key][STYLE] = given[key][STYLE] / given["style_sd"]
    if len(tables.get("correlations", none)):
        given["correlations"] = matrix = np.tile(np.eye(len(dimensions)), (classes, 1, 1))
        pairs = tables["correlations"][["class", "factor_1", "factor_2", "estimate"]]
        for c, *pair, value in pairs.to_numpy():
            d, e = map(dimensions.index, pair)
            matrix[c - 1, d, e] = matrix[c - 1, e, d] = value
    for special in SPECIAL_CLASSES:
        given |= special.given_in(tables)
    given |= {row["parameter"]: row["estimate"] for _, row in tables.get("guessing", none).iterrows()}
    shape = tables.get("trait", none).query("parameter not in ('mean', 'sd', 'skewness', 'kurtosis')")
    is_residual = shape["parameter"].isin(["intercept", "residual_sd"])
    if not is_residual.all() and (is_residual.any() or not density_named(trait).size):
        raise ModelError(f"trait.csv holds a shape, but not its density's name or its covariates. {_SAVED}")
    if not is_residual.all():
        given["trait"] = [
            dict(zip(own["parameter"], own["estimate"], strict=True)) for _, own in shape.groupby("class")
        ]
    return given


def _unnamed_class(number: Any) -> str:
    """classes.csv names no class if all the special ones lie beyond an end of the trait."""
    names = {special.number: special.name for special in SPECIAL_CLASSES if np.isinf(special.severity)}
    return names.get(number, names[None])


def _families(
    items: pd.DataFrame, model: Model | None, fitted: list[str], scaling: float
) -> dict[str, tuple[str, bool]]:
    """By item: its family, and whether the table must give its slope. Its parameters show a binary one's."""
    named = item_families(model, list(dict.fromkeys(items["item"]))) if model else {}
    longer = [family_named(name) for name in fitted if not family_named(name).binary]
    binary = [family for family in FAMILIES.values() if family.binary and family.free_slope]
    found = {}
    for item, rows in items.groupby("item", sort=False):
        parameters, family = set(rows["parameter"]), named.get(str(item))
        is_binary = rows[rows["parameter"].str.fullmatch(_STEPS)]["parameter"].nunique() == 1
        asymptotes = parameters & {extra.name for own in binary for extra in own.extras}
        if family and not is_binary and longer and family not in longer:
            raise ModelError(
                f"These items were fitted as {listing(fitted)}, not {family.name}. Leave out `family`."
            )
        has_thresholds = not any(re.fullmatch(rf"{SLOPE}_\d+", own) for own in parameters)
        is_unit = (rows.loc[rows["parameter"] == SLOPE, "estimate"] == 1).all()
        # Of a mixed test's families, those that this item's parameters allow must have the same curves.
        possible = [own for own in longer if own.has_thresholds == has_thresholds] or longer
        possible = [own for own in possible if own.free_slope != is_unit] or possible
        possible = [own for own in possible if own.common_steps == ("location" in parameters)] or possible
        if not family and len({_general_form(own, True).name for own in possible}) == 1:
            family = None if LOCATION in parameters else possible[0]
        if not (family or is_binary):
            raise ModelError(
                f"Thresholds alone do not show the family of {item!r}. Give it, as in family='graded'."
            )
        if family and asymptotes and (not is_binary or (family.binary and not family.extras)):
            raise ModelError(f"Item {item!r} has an asymptote (c, g or u), which {family.name} items lack.")
        needs_slope = not family or family.free_slope
        if not family or asymptotes or (family.binary and family.extras):
            family = next(own for own in binary if asymptotes <= {extra.name for extra in own.extras})
        if has_thresholds != family.has_thresholds:
            raise ModelError(
                f"The discriminations of {item!r} are not those of a {family.name} item. Check `family`."
            )
        found[str(item)] = (
            _general_form(family, family.free_slope or scaling != 1 or not is_unit).name,
            needs_slope,
        )
    return found


def _general_form(family: Family, free_slope: bool) -> Family:
    """The same curves without common steps, a constraint that given values need not meet exactly."""
    forms = (family, *(own for own in FAMILIES.values() if isinstance(family, type(own))))
    return next((own for own in forms if not own.common_steps and own.free_slope == free_slope), family)


def _structure(items: pd.DataFrame, factors: pd.DataFrame | None, model: Model | None) -> dict[str, Any]:
    """The options `factors` and `specific`. The model may give the factors of a table with one slope."""
    members = items[items["factor"] != ""].groupby("factor", sort=False)["item"].unique()
    if members.empty and model and isinstance(model.factors, Mapping):
        return {"factors": model.factors}
    named = [TRAIT] if TRAIT in members else members.index if factors is None else factors["factor"].unique()
    return {
        "factors": {
            name: list(members[name]) for name in named if name not in (TRAIT, STYLE) and name in members
        },
        "specific": {name: dict.fromkeys(own, "free") for name, own in members.items() if name not in named},
    }


def _special_classes(given: Mapping[str, Any], model: Model | None) -> dict[str, Any]:
    shares = {special: given.get(f"{special.name}_share") for special in SPECIAL_CLASSES}
    found = {s.option: share is not None and s.value_for(share) for s, share in shares.items()}
    return {**found, **(model.special if model else {})}


def _schema(
    items: pd.DataFrame,
    given: Parameterisation,
    codes: tuple[int, ...],
    reverse: list[str],
    listed: Mapping[str, list[str]],
) -> Schema:
    """A threshold's number is its category, so a gap among the numbers is a category that nobody chose.

    `listed` holds the codes, from lowest to highest, of any items that mixirt fitted. Those that nobody chose
    are in brackets, which shows the category that the first threshold leads from.
    """
    fitted = {item: tuple(int(code.strip("()")) for code in own) for item, own in listed.items()}
    numbers = items["parameter"].str.extract(f"^{_STEPS}$")[0].replace("", "1")
    steps, ordered, lowest = {}, {}, {}
    for item, own in items.assign(k=numbers.array).groupby("item", sort=False)["k"]:
        scale, found = fitted.get(str(item), ()), sorted(set(map(int, own.dropna())))
        distances = [abs(code - scale[0]) for code in scale]
        if scale and not set(found) <= set(distances):
            raise ModelError(f"The thresholds of {item!r} are not those of its codes. Correct the table.")
        steps[str(item)] = list(map(distances.index, found)) if scale else found
        below = listed.get(str(item), [])[: steps[str(item)][0]]
        chosen = [k for k, code in enumerate(below) if not code.startswith("(")]
        lowest[str(item)] = chosen[-1] if chosen else steps[str(item)][0] - 1
    most = max(map(max, steps.values()))
    if codes and len(codes) <= most:
        raise ModelError(f"The items have up to {most + 1} categories, but `codes` gives {len(codes)}.")
    for item in (names := given.schema.coding.items):
        # Codes beyond the longest item's are offered by all, though the table lacks their thresholds.
        count = None if len(codes) > most + 1 else steps[item][-1] + 1
        scale = fitted.get(item, ())
        is_reversed = item in reverse or scale[:1] > scale[-1:]
        if not scale or (codes and not set(scale) <= set(codes)):
            scale = (codes or tuple(range(most + 1)))[:count]
        ordered[item] = sorted(scale, reverse=is_reversed)
    valid = tuple(sorted(set(codes).union(*ordered.values())))
    coding = Coding(
        items=names,
        categories=tuple(
            tuple(own[k] for k in (lowest[item], *steps[item])) for item, own in ordered.items()
        ),
        steps=tuple(tuple(abs(own[k] - own[0]) for k in steps[item]) for item, own in ordered.items()),
        valid=valid,
        scales={item: tuple(sorted(own)) for item, own in ordered.items() if tuple(sorted(own)) != valid},
    )
    return Schema(coding=coding, recipe=Recipe(codes=codes or (valid if valid[0] else ())), is_table=True)


def _exactly(parameterisation: Parameterisation, params: Parameters, notices: list[str]) -> GivenFit:
    """Estimation has a scale of its own, so the linking is made to lead back to the given one."""
    x, linking = parameterisation.pack(params), Linking.plain(parameterisation)
    usual, count = linking.report(parameterisation.unpack(x)), parameterisation.n_factors
    change = np.array([np.ones(usual.sd.shape), np.zeros(usual.sd.shape)])
    change[0, :, :count] = (params.sd / usual.sd)[:, :count]
    change[1, :, :count] = (params.mean - change[0] * usual.mean)[:, :count]
    return GivenFit.of(replace(linking, change=change), x, notices)
