"""Fits as plain text."""

import math
import textwrap
from collections.abc import Iterable

import pandas as pd

from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.report import tables
from mixirt.results.fitted import Fitted

WIDTH = 100


def paragraph(text: str, indent: str = "") -> str:
    lead = {"initial_indent": indent, "subsequent_indent": " " * len(indent)}
    return textwrap.fill(printable(text), WIDTH, break_on_hyphens=False, **lead)  # type: ignore[arg-type]


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def aligned(table: pd.DataFrame, digits: int = 3) -> str:
    """Text to the left and numbers to the right, with missing values blank."""
    columns = []
    for name, values in table.items():
        cells = [printable(str(name)), *(_cell(value, digits) for value in values)]
        justify = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        columns.append([justify(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def bullets(title: str, lines: Iterable[str]) -> list[str]:
    listed = [paragraph(line, "- ") for line in lines]
    return ["\n".join([title, *listed])] if listed else []


def comparison(table: pd.DataFrame, best: str) -> str:
    """An analysis's table, cut to what fits a terminal."""
    by_design = "design_bic" in table
    columns = {"n_params": "params", "loglik": "loglik"}
    columns |= {"design_aic": "design AIC", "bic": "BIC"} if by_design else {"aic": "AIC", "bic": "BIC"}
    columns |= {"delta_bic": "design BIC diff" if by_design else "BIC diff"}  # cp1252 has no Δ
    shown = table[["model", *columns]].rename(columns=columns)
    shown.insert(0, "", ["*" if name == best else "" for name in table["model"]])
    shown["zero"] = [f"{share:4.0%}" if share else "" for share in table["zero_share"]]
    shown["problems"] = table["problems"]
    return aligned(shown, digits=1)


def summary(fitted: Fitted) -> str:
    criteria, starts = fitted.criteria, fitted.solution.starts
    head = [
        paragraph(f"Model: {fitted.model.description}"),
        f"{fitted.n:,} people, {len(fitted.parameterisation.items)} items, {fitted.n_params} parameters",
        f"Log-likelihood {fitted.loglik:,.2f}   "
        + "   ".join(f"{name.upper()} {value:,.1f}" for name, value in criteria.items()),
    ]
    if fitted.has_design:
        head.append(
            f"Survey design: {fitted.effective_params:.1f} effective parameters, design AIC "
            f"{fitted.design_aic:,.1f}, {fitted.covariance.degrees_of_freedom:,.0f} degrees of freedom"
        )
    if len(starts) > 1:
        head.append(f"Best value reached by {fitted.solution.times_reached} of {len(starts)} starts")
    if len(fitted.shares) > 1 and not fitted.parameterisation.groups:
        head.append(f"Entropy {fitted.classification.entropy:.3f}")
    notes = [*bullets("Problems", fitted.problems), *bullets("Notices", fitted.notices)]
    return "\n\n".join(
        ["\n".join(head), *notes, *estimate_sections(fitted.parameterisation, fitted.estimates)]
    )


def estimate_sections(parameterisation: Parameterisation, estimates: pd.DataFrame) -> list[str]:
    sections = []
    classes = tables.classes(estimates, parameterisation.groups)
    if parameterisation.groups:
        sections.append(f"Groups\n{aligned(tables.groups(estimates, parameterisation.groups))}")
    elif len(classes) > 1:
        names = {0: "zero", parameterisation.n_classes + 1: "ceiling"}
        classes["class"] = [names.get(number, str(number)) for number in classes["class"]]
        sections.append(f"Classes\n{aligned(classes)}")
    trait = tables.trait(estimates)
    if parameterisation.groups:
        trait = trait[~trait["parameter"].isin(["mean", "sd"])]
    if len(trait := trait[trait["se"] != 0]):
        if not parameterisation.model.own_shapes:
            trait = trait[trait["parameter"].isin(["mean", "sd"]) | (trait["class"] == 1)]
        sections.append(f"Trait\n{aligned(trait)}")
    if len(effects := tables.effects(estimates)):
        sections.append(f"Covariate effects (slopes on the trait, log odds on classes)\n{aligned(effects)}")
    if len(odds := tables.odds_ratios(estimates)):
        # A covariate in small units, such as dollars, has an odds ratio within a hair of 1.
        narrowest = (odds["upper"] - odds["lower"]).clip(1e-12, 1).fillna(1).min()
        sections.append(f"Odds ratios\n{aligned(odds, max(3, 1 - math.floor(math.log10(narrowest))))}")
    by_class = [_wide(items) for _, items in tables.items(estimates).groupby("class")]
    owners = [f"group {group}" for group in parameterisation.groups] or [
        f"class {k + 1}" for k in range(len(by_class))
    ]
    if all(items.equals(by_class[0]) for items in by_class):
        sections.append(f"Items: estimate (standard error)\n{aligned(by_class[0])}")
    else:
        for owner, items in zip(owners, by_class, strict=True):
            sections.append(f"Items, {printable(owner)}: estimate (standard error)\n{aligned(items)}")
    if estimates["se"].isna().any():
        sections.append("A (!) or a blank error marks an estimate that a problem above makes unreliable.")
    return sections


def _wide(items: pd.DataFrame) -> pd.DataFrame:
    errors = ["(!)" if math.isnan(se) else f"({_cell(se, 3)})" if se else "(fixed)" for se in items["se"]]
    cells = [f"{_cell(value, 3):>7} {error}" for value, error in zip(items["estimate"], errors, strict=True)]
    wide = items.assign(cell=cells).set_index(["item", "parameter"])["cell"].unstack()
    return wide.reindex(index=items["item"].unique(), columns=tables.item_parameters(items)).reset_index()


def _cell(value: object, digits: int) -> str:
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, float):
        tiny_or_huge = 1e-15 < abs(value) < 10**-digits or abs(value) > 1e9
        return f"{value:.1e}" if tiny_or_huge and digits > 2 else f"{round(value, digits) + 0:,.{digits}f}"
    return printable(str(value))
