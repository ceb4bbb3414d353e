"""Parameters as a user writes them down, for simulation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from mixirt.arrays import Floats
from mixirt.data import Coding, Terms
from mixirt.errors import ModelError, listing, suggestion
from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model, Parameters
from mixirt.model.items import LOCATION, SLOPE

KEYS = (
    "items", SLOPE, LOCATION, "thresholds", "guessing", "discrimination_2", "shares", "zero_share",
    "ceiling_share", "mean", "sd", "trait", "trait_on", "class_on", "zero_on",
)  # fmt: skip


def given_params(
    model: Model, given: Mapping[str, Any], groups: tuple[str, ...] = ()
) -> tuple[Parameterisation, Parameters]:
    """Item values are one number, one per item, or one list per class. Covariates are used as they stand."""
    for key in given.keys() - set(KEYS):
        raise ModelError(f"There is no parameter {key!r}. {suggestion(key, KEYS)}")
    n_classes = len(groups) or model.classes
    location = _locations(given, n_classes)
    parameterisation = Parameterisation(
        model, _schema(model, given, np.isfinite(location[0]).sum(axis=1), groups)
    )
    needed = {
        SLOPE: any(SLOPE not in item.fixed for item in parameterisation.items),
        "guessing": any(
            "guessing" in item.parameters and "guessing" not in item.fixed for item in parameterisation.items
        ),
        "discrimination_2": model.second_factor,
        "zero_share": model.zero_inflated,
        "ceiling_share": model.ceiling_inflated,
        "trait": parameterisation.density.size,
        **{key: getattr(model, key) for key in ("trait_on", "class_on", "zero_on")},
    }
    for key, is_needed in needed.items():
        if is_needed and key not in given:
            raise ModelError(f"The model ({model.name}) needs {key!r} among the parameters.")
        if not is_needed and key in given and not (key == SLOPE and np.all(np.equal(given[key], 1))):
            raise ModelError(f"The model ({model.name}) has no free {key!r}. Remove it, or change the model.")
    params = parameterisation.blank()
    for key, array in ((SLOPE, params.slope), ("discrimination_2", params.loading), ("mean", params.mean)):
        _fill(array, key, given)
    _fill(params.sd, "sd", given, low=1e-9)
    _fill(params.extra.reshape(n_classes, -1), "guessing", given, low=0, high=1)
    for position, item in enumerate(parameterisation.items):
        columns = [
            params.slope[:, position],
            *location[:, position].T[: len(item.locations)],
            *params.extra[:, position].T,
        ]
        for name, column in zip(item.parameters, columns, strict=False):
            column[:] = item.fixed.get(name, column)
    params.cut[:] = np.nan_to_num(location) * params.slope[..., None]
    for position, item in enumerate(parameterisation.items):
        if item.family.ordered and (np.diff(params.cut[:, position, : len(item.locations)]) <= 0).any():
            raise ModelError(
                f"The thresholds of {item.name!r} must increase, and its discrimination be above 0."
            )
    _fill_shares(parameterisation, params, given)
    return parameterisation, replace(params, shape=_shapes(parameterisation, given.get("trait", {})))


def from_item_table(items: pd.DataFrame) -> dict[str, Any]:
    """The item parameters of a table like `fit.items`, as `given_params` takes them."""
    if lacking := {"item", "parameter", "estimate"} - set(items):
        raise ModelError(
            f"A table of parameters is laid out as `fit.items`, but this lacks {listing(lacking)}."
        )
    names = list(dict.fromkeys(items["item"]))
    wide = items.assign(**{"class": items.get("class", 1)}).pivot_table(
        "estimate", ["class", "item"], "parameter"
    )
    classes = [wide.loc[number].loc[names] for number in wide.index.unique("class")]
    steps = sorted(
        (name for name in wide.columns if name.startswith((LOCATION, "threshold"))), key=lambda s: (len(s), s)
    )
    given = {key: [table[key].fillna(0) for table in classes] for key in (SLOPE, "guessing") if key in wide}
    thresholds = [[row[np.isfinite(row)] for row in table[steps].to_numpy()] for table in classes]
    return {"items": names, "thresholds": thresholds, **given}


def _locations(given: Mapping[str, Any], n_classes: int) -> Floats:
    """[class, item, step], padded with NaN."""
    if (LOCATION in given) == ("thresholds" in given):
        raise ModelError("Give either 'difficulty' (a number per item) or 'thresholds' (a list per item).")
    try:
        values = (
            np.array(given[LOCATION], float)[..., None].tolist() if LOCATION in given else given["thresholds"]
        )
        by_class = values if np.iterable(values[0]) and np.ndim(next(iter(values[0]))) else [values]
        rows = [[np.array(row, float).reshape(-1) for row in items] for items in by_class]
        longest = max(len(row) for row in rows[0])
        padded = np.array(
            [
                [np.pad(row, (0, longest - len(row)), constant_values=np.nan) for row in items]
                for items in rows
            ]
        )
        if not all(len(row) and np.isfinite(row).all() for items in rows for row in items):
            raise ValueError
        return np.broadcast_to(padded, (n_classes, *padded.shape[1:])).copy()
    except (ValueError, TypeError, IndexError, KeyError, StopIteration):
        raise ModelError(
            "'difficulty' takes a number per item and 'thresholds' a list per item, either once or "
            f"for each of the {n_classes} classes."
        ) from None


def _schema(model: Model, given: Mapping[str, Any], steps: Any, groups: tuple[str, ...]) -> Schema:
    names = tuple(map(str, given.get("items", (f"item{k + 1}" for k in range(len(steps))))))
    if len(set(names)) != len(steps):
        raise ModelError(f"'items' must hold a different name for each of the {len(steps)} items.")
    coding = Coding(
        items=names,
        categories=tuple(tuple(range(count + 1)) for count in steps),
        steps=tuple(tuple(range(1, count + 1)) for count in steps),
    )
    trait, classes, zero = (
        Terms(columns=columns, names=columns, center=(0.0,) * len(columns), spread=(1.0,) * len(columns))
        for columns in (model.trait_on, model.class_on, model.zero_on)
    )
    return Schema(
        coding=coding,
        trait_terms=trait,
        class_terms=classes,
        zero_terms=zero,
        group_column=model.groups,
        groups=groups,
    )


def _fill(
    array: Floats, key: str, given: Mapping[str, Any], low: float = -np.inf, high: float = np.inf
) -> None:
    if key not in given:
        return
    try:
        array[:] = np.array(given[key], float)
    except (ValueError, TypeError):
        raise ModelError(f"{key!r} must be one number, or numbers in the shape {array.shape}.") from None
    if not ((low <= array) & (array < high)).all():
        raise ModelError(f"{key!r} must be finite, at least {low:.0f} and below {high:g}.")


def _fill_shares(parameterisation: Parameterisation, params: Parameters, given: Mapping[str, Any]) -> None:
    """Shares hold where every covariate is 0."""
    model, n_groups = parameterisation.model, len(parameterisation.groups) or 1
    shares, zero, ceiling = np.ones(parameterisation.n_classes), np.zeros(n_groups), np.zeros(n_groups)
    _fill(shares, "shares", given, low=1e-12)
    _fill(zero, "zero_share", given, low=0, high=1)
    _fill(ceiling, "ceiling_share", given, low=0, high=1 - zero.max())
    params.class_logit[:, 0] = np.log(shares / shares[0])
    for logits, share in ((params.zero_logit, zero), (params.ceiling_logit, ceiling / (1 - zero))):
        if len(logits):
            by_group = logit(np.maximum(share, 1e-300))
            logits[0], logits[len(logits) - n_groups + 1 :] = by_group[0], by_group[1:] - by_group[0]
    effects = {
        "trait_on": params.trait_slope,
        "class_on": params.class_logit[1:, 1:],
        "zero_on": params.zero_logit[None, 1:],
    }
    for key, array in effects.items():
        for index, column in enumerate(getattr(model, key)):
            if not isinstance(given[key], Mapping) or column not in given[key]:
                raise ModelError(
                    f"{key!r} must give the effect of each covariate, as in {{{column!r}: 0.5}}."
                )
            _fill(array[:, index], column, given[key])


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
    return np.broadcast_to(shapes, (parameterisation.n_classes, density.size)).copy()
