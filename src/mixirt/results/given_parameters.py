"""Parameters as a user writes them down, or as a table like `fit.items` holds them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixirt.arrays import Floats, Ints
from mixirt.data import Coding, Terms
from mixirt.errors import ModelError, listing, suggestion
from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model, Parameters
from mixirt.model.classes import SPECIAL_CLASSES
from mixirt.model.families import FAMILIES
from mixirt.model.families.base import Extra
from mixirt.model.given import checked_values
from mixirt.model.items import LOCATION, SLOPE

_STEP_KEYS = (LOCATION, "thresholds", "intercepts", "probabilities")
_ROUNDING = 0.005  # by which a printed table may miss a fixed value


def family_extras() -> dict[str, Extra]:
    """By name, the item parameters that only some families have, such as guessing."""
    return {extra.name: extra for family in FAMILIES.values() for extra in family.extras}


def _known_keys() -> list[str]:
    special = [
        key for s in SPECIAL_CLASSES for key in (f"{s.name}_share", s.covariates, *s.given_keys) if key
    ]
    latent = ["mean", "sd", "correlations", "style_sd", "repeat_loading", "trait", "trait_on"]
    by_item = ["items", SLOPE, *_STEP_KEYS, "category_slopes", *family_extras()]
    return list(dict.fromkeys([*by_item, *latent, "shares", "class_on", *special]))


def given_params(
    model: Model, given: Mapping[str, Any], groups: tuple[str, ...] = (), generated: Collection[str] = ()
) -> tuple[Parameterisation, Parameters]:
    """Item values are one number, one per item, or one list per class. Covariates are used as they stand.

    One number, like the values of a key in `generated`, is meant just for the items that leave it free.
    """
    known = _known_keys()
    for key in given:
        if key not in known:
            raise ModelError(f"There is no parameter {key!r}. {suggestion(key, known)}")
    if len(keys := [key for key in _STEP_KEYS if key in given]) != 1:
        raise ModelError(
            "Give one of 'difficulty' (a number per item), or 'thresholds', 'intercepts' or, with "
            "trait='none', 'probabilities' (each a list per item)."
        )
    n_reported = model.classes if model.classes > 1 else len(groups) or 1
    steps = _by_step(given[keys[0]], keys[0], n_reported)
    if keys[0] == "probabilities":
        steps = np.diff(np.log(np.maximum(steps, 1e-12)))
    n_steps = np.isfinite(steps[0]).sum(axis=1)  # [item]
    parameterisation = Parameterisation(model, _schema(model, given, n_steps, groups))
    free = _check_keys(parameterisation, given)
    exact = {key for key in given if key not in free or not (key in generated or _is_one_number(given[key]))}
    params = parameterisation.neutral()
    _fill_items(parameterisation, params, given, keys[0], steps[parameterisation.classes.reported], exact)
    params = _with_latent(parameterisation, params, given)
    _fill_membership(parameterisation, params, given)
    return parameterisation, params


def from_item_table(items: pd.DataFrame) -> dict[str, Any]:
    """The item parameters of a table like `fit.items`, as `given_params` takes them."""
    if lacking := {"item", "parameter", "estimate"} - set(items):
        raise ModelError(
            f"A table of parameters is laid out as `fit.items`, but this lacks {listing(lacking)}."
        )
    table = pd.DataFrame({"class": 1, "factor": "", **dict(items.reset_index(drop=True))})
    table = _in_step_order(table.fillna({"factor": ""}))
    names = list(dict.fromkeys(table["item"]))
    classes = [dict(list(own.groupby("item"))) for _, own in table.groupby("class")]
    # An item that a group never saw has no rows there.
    classes = [
        {name: own.get(name, next(c[name] for c in classes if name in c)) for name in names}
        for own in classes
    ]

    def values(pattern: str, factor: str | None = None) -> list[list[Floats]]:
        """By class and item."""
        wanted = table["parameter"].str.fullmatch(pattern)
        if factor is not None:
            wanted &= table["factor"] == factor
        return [
            [rows.loc[wanted[rows.index], "estimate"].to_numpy(float) for rows in own.values()]
            for own in classes
        ]

    def single(by_item: list[list[Floats]], otherwise: float) -> list[list[float]]:
        return [[row[0] if len(row) else otherwise for row in own] for own in by_item]

    parameters = set(table["parameter"])
    given: dict[str, Any] = {"items": names}
    if any(name.startswith("probability_") for name in parameters):
        return given | {"probabilities": values(r"probability_\d+")}
    factors = list(dict.fromkeys(table.loc[table["parameter"] == SLOPE, "factor"]))
    slopes = {factor: single(values(SLOPE, factor), 0.0) for factor in factors}
    if slopes:
        given[SLOPE] = slopes if len(slopes) > 1 else slopes[factors[0]]
    extras = family_extras()
    given |= {name: single(values(name), extras[name].neutral) for name in extras.keys() & parameters}
    thresholds, intercepts = values(rf"{LOCATION}|threshold_\d+"), values(r"intercept(_\d+)?")
    if not any(len(row) for row in intercepts[0]):
        return given | {"thresholds": thresholds}
    category_slopes = values(rf"{SLOPE}_\d+")
    if any(len(row) for row in category_slopes[0]):
        given["category_slopes"] = [
            [row if len(row) else np.ones(1) for row in own] for own in category_slopes
        ]
    # Thresholds are on an item's first slope; a specific factor's comes after it.
    by_class = zip(thresholds, intercepts, single(values(SLOPE), 1.0), strict=True)
    return given | {
        "intercepts": [[d if len(d) else -a * b for b, d, a in zip(*own, strict=True)] for own in by_class]
    }


def _in_step_order(table: pd.DataFrame) -> pd.DataFrame:
    """An item's numbered parameters, such as its thresholds, are read in row order. Other rows stay put."""
    parts = table["parameter"].str.extract(r"^(?P<stem>.*?)(?P<step>\d*)$")
    step = pd.to_numeric(parts["step"], errors="coerce").fillna(1).to_numpy()
    series = table.groupby(["class", "item", parts["stem"]], dropna=False).ngroup().to_numpy()
    order = np.empty(len(table), np.intp)
    order[np.argsort(series, kind="stable")] = np.lexsort((step, series))
    return table.iloc[order].reset_index(drop=True)


def _by_step(values: Any, key: str, n_classes: int) -> Floats:
    """[class, item, step], padded with NaN."""
    try:
        values = np.array(values, float)[..., None].tolist() if key == LOCATION else values
        by_class = values if np.iterable(values[0]) and np.ndim(next(iter(values[0]))) else [values]
        rows = [[np.array(row, float).reshape(-1) for row in items] for items in by_class]
        longest = max(len(row) for row in rows[0])
        padded = np.array(
            [[np.pad(row, (0, longest - len(row)), constant_values=np.nan) for row in own] for own in rows]
        )
        if not all(len(row) and np.isfinite(row).all() for items in rows for row in items):
            raise ValueError
        if key == "probabilities" and (
            (padded < 0).any() or np.abs(np.nansum(padded, axis=2) - 1).max() > 0.01
        ):
            raise ModelError("Each item's 'probabilities' must be those of all its categories, and sum to 1.")
        return np.broadcast_to(padded, (n_classes, *padded.shape[1:])).copy()
    except ModelError:
        raise
    except (ValueError, TypeError, IndexError, KeyError, StopIteration):
        form = "a number" if key == LOCATION else "a list"
        raise ModelError(
            f"{key!r} takes {form} per item, either once or for each of the {n_classes} classes."
        ) from None


def _schema(model: Model, given: Mapping[str, Any], n_steps: Ints, groups: tuple[str, ...]) -> Schema:
    names = tuple(map(str, given.get("items", (f"item{k + 1}" for k in range(len(n_steps))))))
    if len(set(names)) != len(n_steps):
        raise ModelError(f"'items' must hold a different name for each of the {len(n_steps)} items.")
    coding = Coding(
        items=names,
        categories=tuple(tuple(range(count + 1)) for count in n_steps),
        steps=tuple(tuple(range(1, count + 1)) for count in n_steps),
    )
    terms = {
        option: Terms(
            columns=columns,
            names=columns,
            center=(0.0,) * len(columns),
            spread=(1.0,) * len(columns),
            interactions={column: tuple(column.split(":")) for column in columns if ":" in column},
        )
        for option, columns in model.covariates.items()
    }
    return Schema(coding=coding, terms=terms, group_column=model.groups, groups=groups)


def _check_keys(parameterisation: Parameterisation, given: Mapping[str, Any]) -> list[str]:
    """Returns the keys of the parameters that the model leaves free."""
    model, items, latent = parameterisation.model, parameterisation.items, parameterisation.latent
    has_slopes = [item.family.has_thresholds and SLOPE not in item.fixed for item in items]
    needed = {
        SLOPE: any(has_slopes) or model.specific,
        "category_slopes": latent.factors and not all(item.family.has_thresholds for item in items),
        "trait": parameterisation.density.size,
        "style_sd": model.style,
        "correlations": len(latent.factors) > 1,
        **{
            extra.name: True for item in items for extra in item.family.extras if extra.name not in item.fixed
        },
        **{f"{special.name}_share": True for special in parameterisation.specials},
        **model.covariates,
    }
    optional = [
        "items",
        *_STEP_KEYS,
        "shares",
        *["mean", "sd"] * bool(latent.factors),
        *["correlations"] * model.style,
        *["repeat_loading"] * bool(model.occasions),
        *(name for item in items for name in item.fixed),
    ]
    optional += [key for special in parameterisation.specials for key in special.given_keys]
    for key in _known_keys():
        if needed.get(key) and key not in given:
            raise ModelError(f"The model ({model.name}) needs {key!r} among the parameters.")
        is_unit_slope = key == SLOPE and _is_one_number(given.get(key)) and given.get(key) == 1
        if not needed.get(key) and key in given and key not in optional and not is_unit_slope:
            raise ModelError(f"The model ({model.name}) has no free {key!r}. Remove it, or change the model.")
    return [*_STEP_KEYS, *(key for key in needed if needed[key])]


def _is_one_number(value: Any) -> bool:
    """Or one for each factor."""
    return all(map(_is_one_number, value.values())) if isinstance(value, Mapping) else not np.iterable(value)


def _check_fixed(values: Any, fixed: float, name: str, owner: str) -> None:
    if not np.allclose(values, fixed, rtol=0, atol=_ROUNDING):
        raise ModelError(
            f"{owner} has no free {name!r}: it is held at {fixed:g}. Give that value, or change the model."
        )


def _fill_items(
    parameterisation: Parameterisation, params: Parameters, given: Mapping[str, Any], key: str, steps: Floats,
    exact: Collection[str],
) -> None:  # fmt: skip
    """`steps` is [regular class, item, step], as given under `key`. The `exact` keys speak for every item."""
    _fill_slopes(parameterisation, params, given, SLOPE in exact)
    items, reported = parameterisation.items, parameterisation.classes.reported
    shape = parameterisation.n_classes, len(items)
    extras = {extra for item in items for extra in item.family.extras if extra.name in given}
    for extra in extras:
        is_probability = extra.kind.weak_prior.startswith("beta")
        limits = (0, 1 + 1e-12 * extra.neutral) if is_probability else (-np.inf, np.inf)
        params[extra.name][:] = checked_values(given[extra.name], extra.name, shape, *limits)[reported]
    for j, item in enumerate(items):
        own, owner = steps[:, j, : len(item.steps)], f"Item {item.name!r}"
        held = {extra.name: extra.neutral for extra in extras - set(item.family.extras)} | dict(item.fixed)
        for name in sorted(held.keys() & set(exact) - set(item.step_names)):
            values = params.slope[:, j, list(item.factors)] if name == SLOPE else params[name][:, j]
            _check_fixed(values, held[name], name, owner)
        if SLOPE in item.fixed:
            params.slope[:, j, list(item.factors)] = item.fixed[SLOPE]
        for name in item.fixed.keys() & parameterisation.blocks.keys():
            params[name][:, j] = item.fixed[name]
        by_location = key in (LOCATION, "thresholds")
        if by_location and item.factors and not item.has_location:
            raise ModelError(
                f"Item {item.name!r} has no thresholds on one factor. Give 'intercepts' for every item."
            )
        slope = params.slope[:, j].sum(axis=1, keepdims=True) if item.factors else np.ones((1, 1))
        own = -slope * own if by_location else own
        for step, name in enumerate(item.step_names):
            if name in item.fixed:
                unit = -slope[:, 0] if item.has_location else np.ones(1)
                if key in exact and unit.all():
                    _check_fixed(own[:, step] / unit, item.fixed[name], name, owner)
                own[:, step] = item.fixed[name] * unit
        if item.factors and not item.family.has_thresholds:  # given against the first category
            category_slopes = _by_step(
                given["category_slopes"], "category_slopes", parameterisation.n_classes
            )
            params.scoring[:, j, : len(item.steps)] = np.diff(
                category_slopes[reported, j, : len(item.steps)], prepend=0
            )
            params.slope[:, j, item.factors[0]], own = 1, np.diff(own, prepend=0)
        if item.family.ordered and (np.diff(own) >= 0).any():
            raise ModelError(
                f"The thresholds of {item.name!r} must increase, and its discrimination be above 0."
            )
        params.intercept[:, j, : len(item.steps)] = own
    for family, scores in dict.fromkeys((item.family, item.scores) for item in items):
        alike = {j: item for j, item in enumerate(items) if (item.family, item.scores) == (family, scores)}
        family.check_given(params, alike)


def _fill_slopes(
    parameterisation: Parameterisation, params: Parameters, given: Mapping[str, Any], is_exact: bool
) -> None:
    latent, items = parameterisation.latent, parameterisation.items
    count, slopes = len(latent.dimensions), given.get(SLOPE, 1.0)
    loads = np.array(
        [np.isin(range(len(latent.names)), latent.variables_of(j)) for j in range(len(items))], bool
    )  # [item, latent variable]
    if parameterisation.model.specific and not isinstance(slopes, Mapping):
        raise ModelError(
            f"{SLOPE!r} must give the slopes by factor, as in {dict.fromkeys(latent.names, 1.0)}."
        )
    named, known = list(slopes) if isinstance(slopes, Mapping) else [], [*latent.factors, *latent.specific]
    for name in named:
        if name not in known:
            raise ModelError(f"{SLOPE!r} names {name!r}, which is no factor. {suggestion(name, known)}")
    if latent.nuisance:
        slopes = slopes if isinstance(slopes, Mapping) else dict.fromkeys(latent.factors, slopes)
        slopes = dict.fromkeys(latent.nuisance, given.get("repeat_loading", 0.0)) | dict(slopes)
    every = np.ones((parameterisation.n_classes, *loads.shape))
    for d, name in enumerate(latent.names):
        if (
            isinstance(slopes, Mapping)
            and loads[:, d].any()
            and name not in slopes
            and (d >= count or _needs_slope(parameterisation, d))
        ):
            raise ModelError(f"{SLOPE!r} lacks the slopes on {name!r}.")
        value = slopes.get(name, 1.0) if isinstance(slopes, Mapping) else slopes
        if np.shape(value)[-1:] == (loads[:, d].sum(),):  # just for the factor's own items
            every[:, loads[:, d], d] = checked_values(value, SLOPE, every[:, loads[:, d], d].shape)
        elif loads[:, d].any():
            every[..., d] = checked_values(value, SLOPE, every.shape[:2])
            is_stray = every[..., d].any(axis=0) & ~loads[:, d]
            if is_exact and name in named and not _is_one_number(value) and is_stray.any():
                raise ModelError(
                    f"{SLOPE!r} gives {items[is_stray.argmax()].name!r} a slope on {name!r}, which it does "
                    "not load on. Make that 0, or add the item to the factor."
                )
    every = every[parameterisation.classes.reported] * loads
    if not np.allclose(every[..., count:], every[0, :, count:]):
        raise ModelError(f"{SLOPE!r} on a specific factor is the same in every class. Give it once.")
    params.slope[:], params.specific_slope[:] = every[..., :count], every[0, :, count:]


def _needs_slope(parameterisation: Parameterisation, factor: int) -> bool:
    return any(
        item.family.has_thresholds and SLOPE not in item.fixed for item in parameterisation.items_on(factor)
    )


def _with_latent(
    parameterisation: Parameterisation, params: Parameters, given: Mapping[str, Any]
) -> Parameters:
    latent = parameterisation.latent
    count, size = parameterisation.n_factors, len(latent.dimensions)

    def by_factor(value: Any, key: str, array: Floats, low: float = -np.inf) -> None:
        """Into array[class, dimension]: one value or one per class, for all factors or by name."""
        named = value if isinstance(value, Mapping) else dict.fromkeys(latent.factors, value)
        for name, own in named.items():
            if name not in latent.dimensions:
                raise ModelError(
                    f"{key!r} names {name!r}, which is no factor. {suggestion(name, latent.dimensions)}"
                )
            array[:, latent.dimensions.index(name)] = _by_class(parameterisation, own, key, low)

    fixed, first = parameterisation.model.fixed, sorted(set(latent.first_occasion))
    for key, usual, low in (("mean", 0.0, -np.inf), ("sd", 1.0, 1e-9)):
        by_factor(held := fixed.get(key, fixed.get(f"reference.{key}", usual)), key, params[key], low)
        by_factor(given.get(key, held), key, params[key], low)
        if key in fixed:
            _check_fixed(params[key][:, first], held, key, "The trait")
        elif f"reference.{key}" in fixed:
            _check_fixed(params[key][0, first], held, key, "The reference class")
    for k, effect in enumerate(_effects(parameterisation, given, "trait_on")):
        by_factor(effect, "trait_on", params.trait_slope[..., k])
    if "style_sd" in given:
        params.style_slope[:] = checked_values(given["style_sd"], "style_sd", (1,), 0)
    if "correlations" in given:
        matrix, value = np.tile(np.eye(size), (len(params.sd), 1, 1)), given["correlations"]
        if np.ndim(value) == 0:  # of every pair of factors, or else of the trait and the style
            shown = count if count > 1 else size
            value = np.where(np.eye(shown), 1, checked_values(value, "correlations", ()))
        shown = size if np.shape(value)[-1] == size else count
        matrix[:, :shown, :shown] = checked_values(value, "correlations", (len(matrix), shown, shown))
        is_valid = np.allclose(matrix, matrix.swapaxes(1, 2)) and np.allclose(np.einsum("cdd->cd", matrix), 1)
        if not is_valid or np.linalg.eigvalsh(matrix).min() < -1e-14:
            raise ModelError(
                "'correlations' must be one number, or a positive semidefinite correlation matrix."
            )
        params = latent.with_covariance(params, matrix * params.sd[:, None] * params.sd[..., None])
    if latent.n_directions:
        for c in range(len(params.sd)):
            params.direction[c] = latent.direction_towards(params, np.ones(size), c)
    return params.replace(shape=_shapes(parameterisation, given.get("trait", {})))


def _fill_membership(
    parameterisation: Parameterisation, params: Parameters, given: Mapping[str, Any]
) -> None:
    """Shares hold where every covariate is 0."""
    classes, left = parameterisation.classes, np.ones(len(parameterisation.groups) or 1)
    fixed = parameterisation.model.fixed
    shares = _by_class(parameterisation, given.get("shares", 1.0), "shares", 1e-12)
    params.class_logit[:, 0] = np.log(shares / shares[classes.group * classes.n_latent])
    for k, effect in enumerate(_effects(parameterisation, given, "class_on"), start=1):
        by_class = checked_values(effect, "class_on", (classes.n_latent - 1,))
        params.class_logit[:, k] = np.append(0, by_class)[classes.reported]
    for special in parameterisation.specials:
        key, logits = f"{special.name}_share", params[special.choices[0].block]  # [outcome, term]
        shares = special.given_shares(given, len(left))
        if not (shares.sum(axis=0) < left).all():
            raise ModelError(f"{key!r} must be finite, at least 0 and below {left.min():g}.")
        by_group = np.log(np.maximum(shares, 1e-300) / (left - shares.sum(axis=0)))  # [outcome, group]
        logits[1:, 0] = by_group[:, 0]
        logits[1:, logits.shape[1] - len(left) + 1 :] = by_group[:, 1:] - by_group[:, :1]
        left = left - shares.sum(axis=0)
        for k, effect in enumerate(_effects(parameterisation, given, special.covariates), start=1):
            logits[1:, k] = special.given_effect(effect)
        held = {key: fixed[key] for key in special.given_keys if key in fixed}
        special.set_given(params, held | dict(given))
        for key, value in held.items():
            _check_fixed(float(given.get(key, value)), value, key, f"The {special.name} class")


def _effects(parameterisation: Parameterisation, given: Mapping[str, Any], option: str | None) -> list[Any]:
    columns = parameterisation.terms(option).columns
    for column in columns:
        if not isinstance(given[str(option)], Mapping) or column not in given[str(option)]:
            raise ModelError(f"{option!r} must give the effect of each covariate, as in {{{column!r}: 0.5}}.")
    if others := [repr(name) for name in given.get(str(option), ()) if name not in columns]:
        raise ModelError(f"The model's {option} lacks {listing(others)}. Add it there, or remove its effect.")
    return [given[str(option)][column] for column in columns]


def _by_class(parameterisation: Parameterisation, value: Any, key: str, low: float = -np.inf) -> Floats:
    """[regular class]. With both groups and classes, a list is by class, and a list of lists by group."""
    shape = len(parameterisation.classes) // parameterisation.n_classes, parameterisation.n_classes
    return checked_values(value, key, shape if shape[0] > 1 else shape[1:], low).ravel()


def _shapes(parameterisation: Parameterisation, given: Any) -> Floats:
    """From the names of `fit.trait`: one mapping for all classes, or a list with one each."""
    density = parameterisation.density
    names = list(density.parameters(np.zeros(density.size))) if density.size else []
    shapes: list[Floats] = []
    for named in [given] if isinstance(given, Mapping) else given:
        if not isinstance(named, Mapping) or set(named) != set(names):
            raise ModelError(f"For {density}, 'trait' must give {listing(names, most=9)}.")
        with np.errstate(all="ignore"):
            values = np.array([named[name] for name in names], float)
            shapes.append(density.shape_of(values) if names else values)
    if len(shapes) not in (1, parameterisation.n_classes) or not np.isfinite(shapes).all():
        raise ModelError("'trait' must give one shape or one per class, with shares and SDs above 0.")
    by_class = np.broadcast_to(shapes, (parameterisation.n_classes, density.size))
    return by_class[parameterisation.classes.reported]
