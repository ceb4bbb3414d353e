"""The public tables, each a view of one long table of estimates."""

import numpy as np
import pandas as pd

from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.results.estimates import LABELS
from mixirt.results.linking import special_names
from mixirt.results.record import Classification
from mixirt.results.scores import class_names


def _view(estimates: pd.DataFrame, table: str, labels: list[str]) -> pd.DataFrame:
    values = [column for column in estimates if column not in LABELS]
    return estimates.loc[estimates["table"] == table, labels + values].reset_index(drop=True)


def items(estimates: pd.DataFrame) -> pd.DataFrame:
    table = _view(estimates, "items", ["class", "item", "parameter", "factor"])
    return table.assign(factor=table.pop("factor").replace("", None))


def item_parameters(items: pd.DataFrame) -> list[str]:
    """Their names, with those that are numbered last, and in order."""
    parts = [name.rpartition("_") for name in dict.fromkeys(items["parameter"])]
    stems = list(dict.fromkeys(stem for stem, _, _ in parts))
    return [
        "".join(part)
        for part in sorted(parts, key=lambda p: (stems.index(p[0]), int(p[2])) if p[2].isdigit() else (-1, 0))
    ]


def trait(estimates: pd.DataFrame) -> pd.DataFrame:
    return _view(estimates, "trait", ["class", "parameter"])


def factors(estimates: pd.DataFrame, parameterisation: Parameterisation) -> pd.DataFrame:
    """A lone factor's rows are those of `trait`, and its zero share is that of the zero class."""
    rows, lone = [estimates[estimates["table"] == "factors"]], parameterisation.latent.factors
    if len(lone) == 1:
        rows.insert(
            0, estimates.query("table == 'trait' and parameter in ('mean', 'sd', 'intercept', 'residual_sd')")
        )
        rows[0] = rows[0].assign(factor=lone[0])
        if "zero_share" not in set(rows[1]["parameter"]):
            rows.append(
                estimates.query("table == 'classes' and `class` == 0").assign(
                    factor=lone[0], parameter="zero_share"
                )
            )
    return _view(pd.concat(rows).assign(table="factors"), "factors", ["class", "factor", "parameter"])


def correlations(estimates: pd.DataFrame) -> pd.DataFrame:
    table = _view(estimates, "correlations", ["class", "factor", "item"])
    return table.rename(columns={"factor": "factor_1", "item": "factor_2"})


def zero_patterns(estimates: pd.DataFrame, parameterisation: Parameterisation) -> pd.DataFrame:
    table = _view(estimates, "zero_patterns", ["item"]).rename(columns={"estimate": "share"})
    states = [[digit == "1" for digit in pattern] for pattern in table.pop("item")]
    return pd.concat(
        [pd.DataFrame(states, columns=list(parameterisation.latent.factors), dtype=bool), table], axis=1
    )


def zero_odds_ratios(estimates: pd.DataFrame) -> pd.DataFrame:
    table = _view(estimates, "zero_odds", ["factor", "item"])
    return table.rename(columns={"factor": "factor_1", "item": "factor_2", "estimate": "odds_ratio"})


def guessing(estimates: pd.DataFrame) -> pd.DataFrame:
    """What the careless and speeded classes have besides their shares."""
    return _view(estimates, "special", ["class", "parameter"])


def classes(estimates: pd.DataFrame, parameterisation: Parameterisation) -> pd.DataFrame:
    """`mean` and `sd` are a lone trait's. There is a `name` if the numbers do not tell the classes' kinds."""
    table = _view(estimates, "classes", ["class"]).rename(columns={"estimate": "share"})
    moments = trait(estimates).pivot_table("estimate", "class", "parameter").reindex(columns=["mean", "sd"])
    table = table.join(moments, on="class")
    if set((names := special_names(parameterisation)).values()) - {"zero", "ceiling"}:
        table["name"] = [names.get(number, f"class {number}") for number in table["class"]]
    if parameterisation.classes.are_groups:
        table["group"] = table["class"].map(dict(enumerate(parameterisation.groups, start=1)))
    return table


def effects(estimates: pd.DataFrame) -> pd.DataFrame:
    table = _view(estimates, "effects", ["item", "class", "parameter"])
    return table.rename(columns={"item": "on", "parameter": "term"})


def odds_ratios(estimates: pd.DataFrame) -> pd.DataFrame:
    table = effects(estimates[estimates["factor"] == ""]).query("term != 'Intercept'").reset_index(drop=True)
    ratios = pd.DataFrame(np.exp(table[["estimate", "lower", "upper"]].clip(upper=700)))
    return table[["on", "class", "term"]].join(ratios).rename(columns={"estimate": "odds_ratio"})


def groups(estimates: pd.DataFrame, parameterisation: Parameterisation) -> pd.DataFrame:
    """Each known group's means and SDs, and the shares of its classes.

    There is a `class` column if there are latent classes too, and a `factor` column if there are several.
    """
    rows, names = estimates[estimates["table"] == "groups"], parameterisation.groups
    if are_classes := parameterisation.model.classes == 1:
        moments = estimates.query("table in ('trait', 'factors') and parameter in ('mean', 'sd')")
        rows = pd.concat([moments, rows]).sort_values("class", kind="stable")
        rows = rows[rows["class"] <= len(names)].assign(item=lambda own: [names[k - 1] for k in own["class"]])
    labels = [
        "item",
        *["class"] * (not are_classes),
        *["factor"] * (len(parameterisation.latent.dimensions) > 1),
        "parameter",
    ]
    return _view(rows.assign(table="groups"), "groups", labels).rename(columns={"item": "group"})


def classification(result: Classification, parameterisation: Parameterisation) -> pd.DataFrame:
    people, names = result.counts.sum(axis=1), class_names(parameterisation)
    means = pd.DataFrame(result.counts, columns=[f"p_{names[k]}" for k in result.numbers]).div(people, axis=0)
    return pd.DataFrame({"class": result.numbers, "n": people}).join(means)
