"""The public tables, each a view of one long table of estimates."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from mixirt.errors import listing
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model.latent_structure import STYLE
from mixirt.results.estimates import LABELS
from mixirt.results.linking import special_names
from mixirt.results.record import Classification
from mixirt.results.rotation import LOGIT_PER_PROBIT
from mixirt.results.scores import class_names

MOST_COLUMNS = 6  # of estimates, that fit a printed page
_MOMENTS = ("mean", "sd", "intercept", "residual_sd")


def _view(estimates: pd.DataFrame, table: str, labels: list[str], *last: str) -> pd.DataFrame:
    rows = np.flatnonzero(estimates["table"].to_numpy() == table)
    columns = dict.fromkeys([*labels, *(column for column in estimates if column not in LABELS), *last])
    return pd.DataFrame({column: estimates[column].array.take(rows) for column in columns})


def items(estimates: pd.DataFrame) -> pd.DataFrame:
    table = _view(estimates, "items", ["class", "item", "parameter"], "factor")
    factor = table["factor"].array.copy()
    factor[factor == ""] = None
    table["factor"] = factor
    return table


def items_context(estimates: pd.DataFrame, parameterisation: Parameterisation) -> dict[Any, Any]:
    """What `calibrated` needs beside the items.

    `model` is its name, with a lone trait's mean and SD unless those are 0 and 1. `codes` gives each item's
    from lowest to highest, with those that nobody chose in brackets, unless all begin with a chosen 0 and 1.
    """
    model, coding = parameterisation.model, parameterisation.schema.coding
    rows = zip(estimates["table"].tolist(), estimates["parameter"].tolist(), strict=True)
    is_moment = [row in (("trait", "mean"), ("trait", "sd")) for row in rows]
    moments = estimates["estimate"].to_numpy()[is_moment].round(8) + 0.0
    name = model.name
    if len(moments) == 2 and moments.tolist() != [0, 1]:
        name += f", mean {moments[0]}, sd {moments[1]}"
    if model.covariates:
        name += ", covariates"
    context: dict[Any, Any] = {"model": name}
    codes = {
        item: [str(k) if k in chosen else f"({k})" for k in sorted(own, reverse=chosen[0] > chosen[-1])]
        for (item, own), chosen in zip(coding.offered.items(), coding.categories, strict=True)
    }
    if any(own[:2] != ["0", "1"] for own in codes.values()):
        context["codes"] = {item: " ".join(own) for item, own in codes.items()}
    return context


def item_columns(items: pd.DataFrame) -> tuple[pd.DataFrame, list[list[str]]]:
    """For a row per item: the table with each estimate's `column`, and the columns in runs that fit a page.

    An item's first, second and later slopes each get a column. If their factors differ from item to item,
    the table gains `factors`, which names them.
    """
    slopes = items.dropna(subset="factor")
    place = slopes.groupby(["class", "item"])["factor"].transform(lambda own: pd.factorize(own)[0])
    is_common = slopes["factor"].groupby(place).nunique() == 1
    later = " (its other factor)" if len(is_common) == 2 else " (its factor {})"
    suffixes = [
        f" ({factor})" * (len(is_common) > 1) if is_common[k] else later.format(k + 1) * (k > 0)
        for k, factor in zip(place, slopes["factor"], strict=True)
    ]
    suffix = pd.Series(suffixes, slopes.index, str).reindex(items.index, fill_value="")
    table = items.assign(column=items["parameter"] + suffix)
    if not is_common.all():
        names = slopes.groupby("item")["factor"].agg(lambda own: ", ".join(own.unique()))
        table["factors"] = table["item"].map(names)
    first = table.drop_duplicates("column")
    stem = first["parameter"].str.rstrip("0123456789")
    step = first["parameter"].str.extract(r"(\d*)$")[0].replace("", "0").astype(int)
    keys = step, pd.factorize(stem)[0], place.reindex(first.index).fillna(len(is_common)).astype(int)
    columns = first["column"].to_numpy()[np.lexsort(keys)]
    return table, [run.tolist() for run in np.array_split(columns, -(-len(columns) // MOST_COLUMNS))]


def numbering_note(parameterisation: Parameterisation) -> str:
    """Parameters of single answers are numbered from 0, which could be mistaken for the codes."""
    pairs = zip(parameterisation.items, parameterisation.schema.coding.categories, strict=True)
    for item, codes in pairs:
        answers = [parameterisation.schema.recipe.answer(item.name, code) for code in codes]
        if not item.family.has_thresholds and answers != [*map(str, item.scores)]:
            return (
                f"Answers are numbered from the lowest: a parameter of {item.name} that ends in "
                f"{item.scores[1]} belongs to its answer {answers[1]}."
            )
    return ""


def style_note(estimates: pd.DataFrame, parameterisation: Parameterisation) -> str:
    """The style leaves the first threshold in place, so the factors take up its shift of the others."""
    if not parameterisation.model.style:
        return ""
    note = (
        "With a style, a factor is the tendency to answer above the lowest category. On a bipolar scale it "
        "therefore holds part of the style, and depends on which end is coded lowest."
    )
    rows = correlations(estimates).query("`class` == 1")
    with_style = rows[rows["factor_2"] == STYLE].set_index("factor_1")["estimate"]
    pairs = rows[rows["factor_2"] != STYLE]
    if pairs.empty or not (with_style.abs() < 0.995).all():
        return note
    first, second = (with_style[pairs[name]].to_numpy() for name in ("factor_1", "factor_2"))
    partial = (pairs["estimate"] - first * second) / np.sqrt((1 - first**2) * (1 - second**2))
    named = map("{:.2f} for {} and {}".format, partial, pairs["factor_1"], pairs["factor_2"])
    where = " in class 1" * (parameterisation.n_classes > 1)
    return f"{note} Given the style, the partial correlation{where} is {'; '.join(named)}."


def items_differ(items: pd.DataFrame) -> bool:
    """Whether any item parameter differs between classes."""
    values = items.groupby(["item", "parameter", "factor"], dropna=False)["estimate"]
    return not np.allclose(values.min(), values.max())


def standardised_loadings(estimates: pd.DataFrame, parameterisation: Parameterisation) -> pd.DataFrame:
    """λ = a·sd / √(1.702² + a'Σa), for an item's slopes a on latent variables of covariance Σ.

    These are the loadings of a factor analysis of the ordered answers (Takane & de Leeuw, 1987). A nominal
    item has no single slope, and so no row.
    """
    latent, item_rows, tables = parameterisation.latent, items(estimates), []
    names = [*latent.factors, *latent.specific]
    slopes_by_class = item_rows[item_rows["parameter"] == "discrimination"].groupby("class")
    sds = factors(estimates, parameterisation).query("parameter == 'sd'")
    for number, rows in slopes_by_class:
        sd = sds[sds["class"] == number].set_index("factor")["estimate"].reindex(names, fill_value=1.0)
        correlation = pd.DataFrame(np.eye(len(names)), names, names)
        for of_class, first, second, value, *_ in correlations(estimates).itertuples(index=False):
            if of_class == number and second in names:
                correlation.loc[first, second] = correlation.loc[second, first] = value
        rows = rows.assign(loading=rows["estimate"] * rows["factor"].map(sd))
        slopes = rows.pivot(index="item", columns="factor", values="loading").reindex(columns=names).fillna(0)
        variance = LOGIT_PER_PROBIT**2 + (slopes @ correlation * slopes).sum(axis=1)
        tables.append(rows.assign(loading=rows["loading"] / np.sqrt(rows["item"].map(variance))))
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(
        columns=["class", "item", "factor", "loading"]
    )


def with_specific_merged(loadings: pd.DataFrame, parameterisation: Parameterisation) -> pd.DataFrame:
    """For a table of one class with a column per factor. Many specific factors that share no item get one."""
    specific = parameterisation.latent.specific
    is_specific = loadings["factor"].isin(specific)
    if len(specific) < MOST_COLUMNS or not loadings.loc[is_specific, "item"].is_unique:
        return loadings
    return loadings.assign(factor=loadings["factor"].mask(is_specific, "its specific factor"))


def trait(estimates: pd.DataFrame) -> pd.DataFrame:
    return _view(estimates, "trait", ["class", "parameter"])


def factors(estimates: pd.DataFrame, parameterisation: Parameterisation) -> pd.DataFrame:
    """A lone factor's rows are those of `trait`, and its zero share is that of the zero class."""
    rows, lone = [estimates[estimates["table"] == "factors"]], parameterisation.latent.factors
    if len(lone) == 1:
        moments = estimates.query(f"table == 'trait' and parameter in {_MOMENTS}")
        rows.insert(0, moments.assign(factor=lone[0]))
        if "zero_share" not in set(rows[1]["parameter"]):
            share = estimates.query("table == 'classes' and `class` == 0")
            rows.append(share.assign(factor=lone[0], parameter="zero_share"))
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
    if not all(np.isinf(special.severity) for special in parameterisation.specials):
        names = special_names(parameterisation)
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
    labels = ["item"] if are_classes else ["item", "class"]
    labels += ["factor", "parameter"] if len(parameterisation.latent.dimensions) > 1 else ["parameter"]
    return _view(rows.assign(table="groups"), "groups", labels).rename(columns={"item": "group"})


def classification(result: Classification, parameterisation: Parameterisation) -> pd.DataFrame:
    people, names = result.counts.sum(axis=1), class_names(parameterisation)
    means = pd.DataFrame(result.counts, columns=[f"p_{names[k]}" for k in result.numbers]).div(people, axis=0)
    return pd.DataFrame({"class": result.numbers, "n": people}).join(means)


def beside_items(estimates: pd.DataFrame, parameterisation: Parameterisation) -> dict[str, pd.DataFrame]:
    """Every other table of estimates, by its name on a fit. One that does not apply to the model is empty."""
    several = parameterisation.n_factors + len(parameterisation.latent.specific) > 1
    return {
        "classes": classes(estimates, parameterisation),
        "groups": groups(estimates, parameterisation),
        "guessing": guessing(estimates),
        "zero_patterns": zero_patterns(estimates, parameterisation),
        "zero_odds_ratios": zero_odds_ratios(estimates),
        "trait": trait(estimates),
        "factors": factors(estimates, parameterisation),
        "correlations": correlations(estimates),
        "effects": effects(estimates),
        "odds_ratios": odds_ratios(estimates),
        "standardised_loadings": standardised_loadings(
            estimates if several else estimates[:0], parameterisation
        ),
    }


def worth_showing(estimates: pd.DataFrame, parameterisation: Parameterisation) -> dict[str, pd.DataFrame]:
    """`beside_items`, without the tables and rows that are empty, fixed throughout or found in another."""
    found, latent = beside_items(estimates, parameterisation), parameterisation.latent
    if len(found["classes"]) == 1:
        del found["classes"]
    if parameterisation.n_factors < 2:
        found["factors"] = found["factors"][~found["factors"]["factor"].isin(latent.factors)]
    if len(found["zero_patterns"]) < 3:
        del found["zero_patterns"]
        found["factors"] = found["factors"].query("parameter != 'zero_share'")
    if not parameterisation.model.own_shapes:
        found["trait"] = found["trait"].query(f"`class` == 1 or parameter in {_MOMENTS}")
    for name in ("trait", "factors"):
        found[name] = found[name].query("se != 0")
        if parameterisation.classes.are_groups:
            found[name] = found[name].query("parameter not in ('mean', 'sd')")
    if parameterisation.model.classes > 1 or parameterisation.groups:
        values = found["correlations"].groupby(["factor_1", "factor_2"])["estimate"]
        if np.allclose(values.min(), values.max()):
            found["correlations"] = found["correlations"].query("`class` == 1").drop(columns="class")
    return {name: table for name, table in found.items() if len(table)}


def patterns_in_words(patterns: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """`zero_patterns`, with one column that says on which factors its people have a value."""
    states = patterns.iloc[:, : len(names)].to_numpy()
    ends = {0: "neither", 2: "both"} if len(names) == 2 else {0: "none", len(names): "all"}
    words = [ends.get((~row).sum(), f"{listing(compress(names, ~row))} only") for row in states]
    table = patterns.iloc[:, len(names) :]
    return table.assign(present=words)[["present", *table]]
