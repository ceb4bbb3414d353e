"""Setting a fit beside the truth: classes matched, and estimates put on the generating scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mixirt.arrays import Floats
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.results.linking import Linking
from mixirt.study.generating import Drawn

COLUMNS = ["class", "item", "parameter", "truth", "estimate", "lower", "upper", "reported"]


@dataclass(frozen=True)
class Match:
    """Each [reported class]. The reported trait is unit · θ + origin, where θ is the generating one."""

    true_class: list[int]  # from 0
    unit: Floats
    origin: Floats


def kind_of(parameter: str) -> str:
    return "threshold" if parameter.startswith("threshold") else parameter


def matched(
    drawn: Drawn, parameterisation: Parameterisation, estimates: pd.DataFrame, scores: Any, link: str
) -> Match:
    """The fit has as many classes as the truth. They are paired so that most people are in their own."""
    count, true_class = parameterisation.n_classes, list(range(parameterisation.n_classes))
    if count > 1 and not parameterisation.groups:
        assert drawn.data.truth is not None
        member = drawn.data.truth["class"].to_numpy()[:, None] == np.arange(1, count + 1)
        posterior = scores[[f"p_class_{k + 1}" for k in range(count)]].fillna(0).to_numpy()
        true_class = linear_sum_assignment(posterior.T @ member, maximize=True)[1].tolist()
    if link == "mean-mean":
        return Match(
            true_class, *np.transpose([_mean_mean(drawn, estimates, *pair) for pair in enumerate(true_class)])
        )
    # What a perfect fit would report: only the model's convention for its scale is undone.
    plain = parameterisation.model.replace(trait_on=(), class_on=(), zero_on=())
    scale = Linking(Parameterisation(plain, drawn.parameterisation.schema), tuple(true_class))
    return Match(true_class, *scale.link(drawn.params))


def recovered(drawn: Drawn, estimates: pd.DataFrame, match: Match | None) -> list[list[Any]]:
    """A row of `COLUMNS` for each estimate with a true value: without a match, just the special shares."""
    rows = []
    count = estimates.loc[estimates["table"] == "items", "class"].max()
    labelled = estimates[["table", "class", "item", "parameter", "estimate", "lower", "upper"]]
    for table, number, item, parameter, *values in labelled.itertuples(index=False):
        if table == "classes" and not 1 <= number <= count:
            true_number = number and drawn.parameterisation.n_classes + 1
            name = "zero_share" if number == ZERO_CLASS else "ceiling_share"
            rows.append([true_number, "", name, drawn.shares.get(true_number, 0.0), *values, values[0]])
        elif match:
            for true_number, name, truth, times, plus in _truth(drawn, match, table, number, item, parameter):
                estimate, *ends = (times * value + plus for value in values)
                term = parameter if table == "effects" else item
                ends = ends if times > 0 else ends[::-1]
                rows.append([true_number, term, name, truth, estimate, *ends, values[0]])
    return rows


def score_correlation(drawn: Drawn, scores: pd.DataFrame, match: Match | None) -> float:
    """Among the people who have a trait. With several classes, their true values go on the reported scale."""
    assert drawn.data.truth is not None
    theta = drawn.data.truth["theta"].to_numpy().copy()
    for true_class, unit, origin in (
        zip(match.true_class, match.unit, match.origin, strict=True) if match else ()
    ):
        rows = drawn.data.truth["class"].to_numpy() == true_class + 1
        theta[rows] = unit * theta[rows] + origin
    return float(pd.Series(theta).corr(pd.Series(scores["theta"].to_numpy())))


def _truth(
    drawn: Drawn, match: Match, table: str, number: int, item: str, parameter: str
) -> Iterator[tuple[int, str, float, float, float]]:
    """At most one: the true class, the name, the true value, and the line that rescales the estimate."""
    params, schema = drawn.params, drawn.parameterisation.schema
    if table == "effects" and item == "zero" and parameter in schema.zero_terms.names:
        yield ZERO_CLASS, "zero_on", params.zero_logit[1 + schema.zero_terms.names.index(parameter)], 1, 0
    if not 1 <= number <= len(match.true_class):
        return
    c, unit, origin = match.true_class[number - 1], match.unit[number - 1], match.origin[number - 1]
    if table == "items" and (truth := _item_truth(drawn, c, item, parameter)) is not None:
        lines: dict[str, tuple[float, float]]
        lines = {"discrimination": (unit, 0), "guessing": (1, 0), "discrimination_2": (1, 0)}
        times, plus = lines.get(parameter, (1 / unit, -origin / unit))
        yield c + 1, parameter, truth, times, plus
    elif table == "classes" and len(match.true_class) > 1 and not drawn.parameterisation.groups:
        yield c + 1, "share", drawn.shares[c + 1], 1, 0
    elif table == "trait" and parameter == "mean":
        yield c + 1, "mean", params.mean[c], 1 / unit, -origin / unit
    elif table == "trait" and parameter == "sd":
        yield c + 1, "sd", params.sd[c], 1 / abs(unit), 0
    elif table == "effects" and item == "trait" and parameter in schema.trait_terms.names:
        yield c + 1, "trait_on", params.trait_slope[c, schema.trait_terms.names.index(parameter)], 1 / unit, 0
    elif table == "effects" and item == "class" and parameter in schema.class_terms.names:
        # The fit's log odds are against its largest class, and the truth's against the spec's first.
        logits, first = (
            params.class_logit[:, 1 + schema.class_terms.names.index(parameter)],
            match.true_class[0],
        )
        if first == 0 or c == 0:
            yield max(c, first) + 1, "class_on", logits[max(c, first)], 1 if first == 0 else -1, 0


def _item_truth(drawn: Drawn, c: int, item: str, parameter: str) -> float | None:
    j, params = drawn.parameterisation.schema.coding.items.index(item), drawn.params
    planned = drawn.parameterisation.items[j]
    values = {"discrimination": params.slope[c, j], "discrimination_2": params.loading[j]}
    values |= dict(zip(planned.family.extras, params.extra[c, j], strict=False))
    cuts = params.cut[c, j, : len(planned.locations)]
    values |= {
        f"threshold_{k + 1}": cut / params.slope[c, j] for k, cut in enumerate(cuts) if params.slope[c, j]
    }
    return values.get("threshold_1" if parameter == "difficulty" else parameter)


def _mean_mean(drawn: Drawn, estimates: pd.DataFrame, reported: int, c: int) -> tuple[float, float]:
    """The unit and origin that give the estimates the truth's mean discrimination and mean location."""
    rows = estimates[(estimates["table"] == "items") & (estimates["class"] == reported + 1)]
    truth = [_item_truth(drawn, c, *label) for label in zip(rows["item"], rows["parameter"], strict=True)]
    pairs = (
        rows[["estimate"]].assign(truth=np.array(truth, float), kind=rows["parameter"].map(kind_of)).dropna()
    )
    slope, location = (
        pairs.loc[pairs["kind"].isin(kinds), ["estimate", "truth"]].mean()
        for kinds in (["discrimination"], ["difficulty", "threshold"])
    )
    unit = slope["truth"] / slope["estimate"]
    return unit, location["estimate"] - unit * location["truth"]
