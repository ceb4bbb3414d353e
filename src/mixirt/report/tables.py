"""The public tables, each a view of one long table of estimates."""

import numpy as np
import pandas as pd

from mixirt.results.estimates import ZERO_CLASS
from mixirt.results.record import Classification

_LABELS = ["table", "class", "item", "parameter"]


def _view(estimates: pd.DataFrame, table: str, labels: list[str]) -> pd.DataFrame:
    values = [column for column in estimates if column not in _LABELS]
    return estimates.loc[estimates["table"] == table, labels + values].reset_index(drop=True)


def items(estimates: pd.DataFrame) -> pd.DataFrame:
    return _view(estimates, "items", ["class", "item", "parameter"])


def item_parameters(items: pd.DataFrame) -> list[str]:
    """Their names, with the thresholds last and in order."""
    names = dict.fromkeys(items["parameter"])
    return sorted(names, key=lambda name: int(name.removeprefix("threshold_")) if "threshold" in name else 0)


def trait(estimates: pd.DataFrame) -> pd.DataFrame:
    return _view(estimates, "trait", ["class", "parameter"])


def classes(estimates: pd.DataFrame, groups: tuple[str, ...] = ()) -> pd.DataFrame:
    """The zero and ceiling classes have no trait, and so no mean or SD."""
    table = _view(estimates, "classes", ["class"]).rename(columns={"estimate": "share"})
    moments = trait(estimates).pivot_table("estimate", "class", "parameter")
    table = table.join(moments[["mean", "sd"]], on="class")
    return table.assign(group=table["class"].map(dict(enumerate(groups, start=1)))) if groups else table


def effects(estimates: pd.DataFrame) -> pd.DataFrame:
    return _view(estimates, "effects", ["item", "class", "parameter"]).rename(
        columns={"item": "on", "parameter": "term"}
    )


def odds_ratios(estimates: pd.DataFrame) -> pd.DataFrame:
    table = effects(estimates).query("on != 'trait' and term != 'Intercept'").reset_index(drop=True)
    ratios = np.exp(table[["estimate", "lower", "upper"]].clip(upper=700))
    return (
        table[["on", "class", "term"]].join(pd.DataFrame(ratios)).rename(columns={"estimate": "odds_ratio"})
    )


def groups(estimates: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """Each known group's trait mean and SD, and its share in the zero and ceiling classes."""
    moments = trait(estimates).query("parameter in ('mean', 'sd')")
    table = pd.concat([moments, _view(estimates, "groups", ["class", "parameter"])])
    table = table[table["class"] <= len(names)].sort_values("class", kind="stable")
    table.insert(0, "group", [names[number - 1] for number in table.pop("class")])
    return table.reset_index(drop=True)


def classification(result: Classification, n_classes: int) -> pd.DataFrame:
    people = result.people.sum(axis=1)
    names = {ZERO_CLASS: "p_zero", n_classes + 1: "p_ceiling"}
    columns = [names.get(number, f"p_class_{number}") for number in result.numbers]
    means = pd.DataFrame(result.people, columns=columns).div(people, axis=0)
    return pd.DataFrame({"class": result.numbers, "n": people}).join(means)
