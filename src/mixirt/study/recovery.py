"""Setting a fit beside the truth: classes and factors matched, and estimates put on the generating scale.

The truth goes through the same `EstimateTable` as a fit, so every reported number has a true value. Where the
fit reports unit · θ + origin, each number g changes by a straight line, and the estimate is carried back as

    g(truth) + (estimate - g(truth on the reported scale)) / that line's slope.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mixirt.arrays import Floats
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Parameters
from mixirt.model.items import LOCATION, SLOPE
from mixirt.results.estimates import LABELS
from mixirt.results.linking import Linking, special_names
from mixirt.results.scores import output_suffixes
from mixirt.study.generating import Drawn

COLUMNS = ["class", "item", "parameter", "truth", "estimate", "lower", "upper", "reported"]

_PREFIXES = {"groups": "group_", "zero_patterns": "zero_pattern_", "zero_odds": "zero_"}  # by table
_SYNONYMS = {LOCATION: "threshold_1", "intercept": "intercept_1"}  # between binary and ordinal families

Key = tuple[str, int, frozenset[str], str]  # table, class, item and factor in either order, parameter


@dataclass(frozen=True)
class Match:
    """The fit reports unit · θ + origin, each [true class, dimension], where θ is the generating one."""

    true_class: list[int]  # [reported class], from 0
    true_factor: dict[str, str] | None  # by the fit's name; None if it has another number of factors
    unit: Floats
    origin: Floats
    specific_sign: Floats  # [specific factor]: -1 where the fit has its mirror image


class _Line(NamedTuple):
    """The straight line that carries one estimate back to the generating scale."""

    truth: float
    reported: float  # by a perfect fit
    slope: float  # of the first on the second


def kind_of(parameter: str) -> str:
    """Without its step or its factor. Measures are averaged over the parameters of one kind."""
    return re.sub(r"^(threshold|intercept|probability)_\d+", r"\1", parameter.partition(" (")[0])


def is_comparable(drawn: Drawn, fitted: Parameterisation) -> bool:
    true = drawn.parameterisation
    return fitted.n_classes == true.n_classes and fitted.classes.are_groups <= true.classes.are_groups


def with_true_meaning(drawn: Drawn, fitted: Parameterisation, estimates: pd.DataFrame) -> pd.DataFrame:
    """Without the parameters that keep their names but change their meaning when nobody chose a category."""
    true, kept = (
        {item.name: item.scores for item in drawn.parameterisation.items},
        np.ones(len(estimates), bool),
    )
    for item in fitted.items:
        if item.factors and item.scores != true.get(item.name, item.scores):
            # Cumulative logits survive a gap, but steps between neighbours do not. Categories without
            # thresholds are set against the lowest.
            has_steps_over_gap = not item.family.ordered and np.diff(item.scores).max() > 1
            is_changed = has_steps_over_gap if item.family.has_thresholds else item.scores[0] > 0
            kept &= (estimates["item"] != item.name) | (
                (estimates["parameter"] != "location") & (not is_changed)
            )
    return estimates[kept]


def matched(drawn: Drawn, fitted: Parameterisation, estimates: pd.DataFrame, scores: Any, link: str) -> Match:
    """Classes are paired so that most people are in their own, and factors by name or by their slopes."""
    true, true_class = drawn.parameterisation, list(range(fitted.n_classes))
    if fitted.model.classes > 1:
        assert drawn.data.truth is not None
        member = drawn.data.truth["class"].to_numpy()[:, None] == np.add(true_class, 1)
        posterior = scores[[f"p_class_{k + 1}" for k in true_class]].fillna(0).to_numpy()
        true_class = linear_sum_assignment(posterior.T @ member, maximize=True)[1].tolist()
    unit, origin = np.ones(drawn.params.sd.shape), np.zeros(drawn.params.sd.shape)
    match = Match(true_class, None, unit, origin, np.ones(len(true.latent.specific)))
    if fitted.n_factors != (count := true.n_factors):
        return match
    agreement = _agreement(drawn, fitted, estimates, true_class)
    names = _true_factors(true, fitted, agreement)
    signs = np.ones((true.n_classes, len(true.latent.names)))
    for k, own in enumerate(fitted.latent.names):
        if (name := names.get(own, own)) in true.latent.names:
            d = true.latent.names.index(name)
            signs[agreement[:, d, k] < 0, d] = -1
    match = replace(
        match, true_factor=names, specific_sign=signs[true_class[0], len(true.latent.dimensions) :]
    )
    if count:
        unit[:, :count] = signs[true.classes.reported, :count]
        match = (
            _mean_mean(drawn, estimates, match) if link == "mean-mean" else _convention(drawn, fitted, match)
        )
    return match


def recovered(
    drawn: Drawn, fitted: Parameterisation, estimates: pd.DataFrame, match: Match | None
) -> list[list[Any]]:
    """A row of `COLUMNS` for each estimate with a true value: without a match, just the special shares."""
    true, specials, rows = drawn.parameterisation, special_names(fitted), []
    true_numbers = {name: number for number, name in special_names(true).items()}
    # A special class that the truth lacks follows the true classes, unless its number is 0.
    shift = true.n_classes - fitted.n_classes
    numbers = {k: true_numbers.get(name, k + shift if k else 0) for k, name in specials.items()}
    lines = _lines(drawn, match) if match else {}
    numbers |= {k + 1: c + 1 for k, c in enumerate(match.true_class if match else ())}
    factors = (match and match.true_factor) or {}
    labelled = estimates[[*LABELS, "estimate", "lower", "upper"]]
    is_on_class = (estimates["table"] == "effects") & (estimates["item"] == "class")
    of_first = estimates[is_on_class & (estimates["class"].map(numbers) == 1)].set_index("parameter")[
        "estimate"
    ]
    for table, number, item, parameter, factor, *values in labelled.itertuples(index=False):
        if number in specials and (table == "classes" or specials[number] not in true_numbers):
            if table == "classes":
                share = drawn.shares[numbers[number]] if specials[number] in true_numbers else 0.0
                rows.append([numbers[number], "", f"{specials[number]}_share", share, *values, values[0]])
            continue
        if not (match and _has_true_value(fitted, match, table, item, parameter, factor)):
            continue
        number, reported, factor = numbers[number], values[0], factors.get(factor, factor)
        item = item if table == "items" else factors.get(item, item)
        if (table, item) == ("effects", "class") and (first := match.true_class[0] + 1) > 1:
            # The fit's log odds are against its largest class, and the truth's against the spec's first.
            if number == 1:
                number, values = first, [-values[0], -values[2], -values[1]]
            else:  # a difference of two estimates, for which the fit gives no interval
                values = [reported - of_first[parameter], np.nan, np.nan]
        if line := lines.get(_key(table, number, item, parameter, factor)):
            estimate, *ends = (line.truth + line.slope * (value - line.reported) for value in values)
            lower, upper = ends if line.slope > 0 else ends[::-1]
            names = _names(true, table, item, parameter, factor)
            rows.append([number, *names, line.truth, estimate, lower, upper, reported])
    return rows


def score_correlation(drawn: Drawn, scores: pd.DataFrame, match: Match | None) -> float:
    """Among the people who have a trait, and without its sign. True values go on the reported scale."""
    assert drawn.data.truth is not None
    true, theta = drawn.parameterisation, drawn.data.truth["theta"].to_numpy()
    if match:
        count = true.n_factors
        columns = [f"theta{output_suffixes(true).get(d + 1, '')}" for d in range(count)]
        unit, origin = match.unit[drawn.owner, :count], match.origin[drawn.owner, :count]
        # The composite of nominal items depends on each factor's direction.
        weights, _ = Linking.plain(true).composite(drawn.params.rescaled(match.unit, match.origin))
        theta = (unit * drawn.data.truth[columns].to_numpy() + origin) @ weights
    return abs(float(pd.Series(theta).corr(pd.Series(scores["theta"].to_numpy()))))


def _has_true_value(
    fitted: Parameterisation, match: Match, table: str, item: str, parameter: str, factor: str
) -> bool:
    if table == "classes":
        return fitted.model.classes > 1
    if table == "effects" and not factor:
        return parameter != "Intercept"
    if match.true_factor is None:
        return table == "special"
    if table in ("trait", "factors"):  # a spec's own distribution has none of the fitted density's parameters
        return parameter in ("mean", "sd") or parameter.endswith("_share")
    if table == "zero_patterns":  # whose labels follow the order of the factors
        return list(match.true_factor) == list(fitted.latent.factors)
    return parameter != "Intercept"


def _key(table: str, number: int, item: str, parameter: str, factor: str) -> Key:
    return table, number, frozenset([item, factor]), _SYNONYMS.get(parameter, parameter)


def _names(true: Parameterisation, table: str, item: str, parameter: str, factor: str) -> tuple[str, str]:
    """The `item` and `parameter` in a study's tables."""
    is_named = factor and (true.n_factors > 1 or factor not in true.latent.factors)
    of_factor = f" ({factor})" if is_named else ""
    if table == "items":
        prefix = "specific_" if factor in true.latent.specific else ""
        return item, prefix + parameter + of_factor
    if table == "effects":
        return parameter, f"trait_on{of_factor}" if factor else f"{item}_on"
    prefix = "factor_" if table == "factors" and parameter.endswith("_share") else _PREFIXES.get(table, "")
    return ", ".join(sorted(filter(None, [factor, item]))), prefix + parameter


def _lines(drawn: Drawn, match: Match) -> dict[Key, _Line]:
    true, params, count = drawn.parameterisation, drawn.params, drawn.parameterisation.n_factors
    style = np.ones(params.sd.shape)  # it is reported as the logarithm of the stretch
    style[:, count:] = np.maximum(params.style_slope, 1e-12)
    params, x = params.rescaled(style, 0 * style), true.pack(params)

    def values(own: Parameters) -> Floats:
        return drawn.table.values(drawn.linking, x, own)

    def as_reported(own: Parameters, origin: Floats) -> Floats:
        own = own.replace(specific_slope=own.specific_slope * match.specific_sign)
        return values(own.rescaled(match.unit, origin))

    # The slope is a ratio at any parameters that give no zeros.
    rng = np.random.default_rng(0)
    generic = params.replace(
        **{k: params[k] + rng.uniform(0.01, 0.02, b.shape) for k, b in true.blocks.items()}
    )
    generic.slope[:] *= [
        [d in item.factors for d in range(len(true.latent.dimensions))] for item in true.items
    ]
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num(values(generic) / as_reported(generic, 0 * match.origin), nan=1.0)
    labels = drawn.table.labels(drawn.linking, x)[LABELS].itertuples(index=False)
    truths, reported = values(params), as_reported(params, match.origin)
    lines = map(_Line, truths.tolist(), reported.tolist(), slopes.tolist())
    # An item with no slope has no threshold.
    return {_key(*label): line for label, line in zip(labels, lines, strict=True) if abs(line.truth) < 1e9}


def _agreement(
    drawn: Drawn, fitted: Parameterisation, estimates: pd.DataFrame, true_class: list[int]
) -> Floats:
    """[true class, true latent variable, fitted one]: the sum of the products of their slopes."""
    true, params = drawn.parameterisation, drawn.params
    position = {item.name: j for j, item in enumerate(true.items)}
    total = np.zeros((true.n_classes, len(true.latent.names), len(fitted.latent.names)))
    rows = estimates[(estimates["table"] == "items") & estimates["parameter"].str.startswith(SLOPE)]
    for _, number, item, parameter, factor, value in rows[[*LABELS, "estimate"]].itertuples(index=False):
        if (j := position.get(item)) is not None:
            # A category's slope is the sum of its steps'. An item's one slope stands for its last category.
            c, steps = true_class[number - 1], int(parameter.partition("_")[2] or true.sizes[j] - 1)
            slopes = np.append(
                params.slope[c, j] * params.scoring[c, j, :steps].sum(), params.specific_slope[j]
            )
            total[c, :, fitted.latent.names.index(factor)] += value * slopes
    return total


def _true_factors(true: Parameterisation, fitted: Parameterisation, agreement: Floats) -> dict[str, str]:
    """In the truth's order."""
    own, names = fitted.latent.factors, true.latent.factors
    if set(own) == set(names) and not fitted.latent.is_exploratory:
        return {name: name for name in names}
    order = linear_sum_assignment(np.abs(agreement).sum(axis=0)[: len(own), : len(own)], maximize=True)[1]
    return {own[k]: name for name, k in zip(names, order, strict=True)}


def _convention(drawn: Drawn, fitted: Parameterisation, match: Match) -> Match:
    """From a match of directions to that of a perfect fit: only the model's conventions are undone."""
    true, count = drawn.parameterisation, fitted.n_factors
    structure = {option: true.model.to_dict().get(option) for option in ("factors", "specific")}
    model = fitted.model.replace(
        **structure | dict.fromkeys(fitted.model.covariates, ()),
        style=true.model.style,
        groups=fitted.model.groups if true.classes.are_groups else true.model.groups,
    )
    perfect, unit, origin = Parameterisation(model, true.schema), match.unit.copy(), match.origin.copy()
    for d in range(count):
        unit[:, d], origin[:, d] = _own_choice(perfect, drawn.params, match, d)
    population = drawn.population(match.true_class, residual=model.scale == "raw")
    maps = Linking(perfect, tuple(match.true_class), population).maps(drawn.params.rescaled(unit, origin))
    stretch = np.einsum("cdd->cd", maps[:, :count, :count])
    unit[:, :count] *= stretch
    origin[:, :count] = stretch * origin[:, :count] + maps[:, :count, -1]
    return replace(match, unit=unit, origin=origin)


def _own_choice(perfect: Parameterisation, params: Parameters, match: Match, d: int) -> tuple[Floats, Floats]:
    """The unit and origin[class] that undo a factor's direction, and the unit that fixed slopes give it."""
    ties, fixed, first = perfect.identifications[d], perfect.model.fixed, match.true_class[0]
    items = {j: item for j, item in enumerate(perfect.items) if d in item.factors}
    places = {
        item.fixed[name] * item.has_location
        for item in items.values()
        for name in item.fixed.keys() & item.step_names
    }
    centres = places | {fixed[key] for key in ("mean", "reference.mean") if key in fixed}
    unit = match.unit[:, d]
    if ties.common_unit or ties.common_origin:
        unit = np.full_like(unit, unit[first])
    ratios = [params.slope[:, j, d] / item.fixed[SLOPE] for j, item in items.items() if SLOPE in item.fixed]
    if ratios and ties.free_reference_sd and "sd" not in fixed and not places:
        is_proportional = np.allclose(ratios, ratios[0][first] if ties.common_origin else ratios[0])
        unit = ratios[0] if is_proportional and ratios[0].all() else unit
    # The scale can turn or stretch about one fixed point, but not about two.
    unit = unit if len(centres) < 2 else np.ones_like(unit)
    if ties.equal_sds and not (ties.common_unit or ties.common_origin):
        unit = np.sign(unit) * fixed.get("sd", 1.0) / np.abs(params.sd[:, d])
    return unit, sum(centres) - unit * (params.mean[:, d] if ties.own_origins else sum(centres))


def _mean_mean(drawn: Drawn, estimates: pd.DataFrame, match: Match) -> Match:
    """From a match of directions to one that gives the truth's mean discrimination and mean location."""
    true, names, reported = (
        drawn.parameterisation,
        match.true_factor or {},
        drawn.parameterisation.classes.reported,
    )
    rows = estimates[estimates["table"] == "items"]
    rows = rows.assign(
        **{"class": np.add(match.true_class, 1)[rows["class"] - 1], "factor": rows["factor"].replace(names)}
    )
    keys = [_key(*label) for label in rows[LABELS].itertuples(index=False)]
    unit, origin = match.unit.copy(), match.origin.copy()

    def perfect(unit: Floats, origin: Floats) -> Floats:
        lines = _lines(drawn, replace(match, unit=unit, origin=origin))
        return np.array([lines[key].reported if key in lines else np.nan for key in keys])

    truth, estimate = perfect(np.ones(unit.shape), origin), rows["estimate"].to_numpy()
    kind, in_class = (
        rows["parameter"].map(kind_of),
        [(rows["class"] == c + 1) & ~np.isnan(truth) for c in range(true.n_classes)],
    )
    is_placed = np.zeros((true.n_classes, true.n_factors), bool)
    for c, d in np.ndindex(is_placed.shape):
        own = in_class[c] & rows["item"].isin([item.name for item in true.items_on(d)])
        # Slopes of both signs would cancel, so each is weighted by its true sign.
        sign = np.where(truth < 0, -1, 1)[slopes := own & (rows["factor"] == true.latent.factors[d])]
        if total := sign @ estimate[slopes]:
            unit[reported == c, d] = sign @ truth[slopes] / total
        if (locations := own & kind.isin([LOCATION, "threshold"])).any():
            origin[reported == c, d] = (estimate - unit[c, d] * truth)[locations].mean()
            is_placed[c, d] = True
    if not is_placed.all():
        # A factor with no locations gets the origin at which the intercepts agree best, by least squares.
        here = perfect(unit, origin)
        moves = np.array(
            [perfect(unit, origin + step) - here for step in np.eye(true.n_factors, unit.shape[1])]
        )
        for c, placed in enumerate(is_placed):
            own, free = in_class[c] & (kind == "intercept"), np.flatnonzero(~placed)
            origin[np.ix_(reported == c, free)] = np.linalg.lstsq(moves[free].T[own], (estimate - here)[own])[
                0
            ]
    return replace(match, unit=unit, origin=origin)
