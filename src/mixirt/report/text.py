"""Fits as plain text."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from mixirt.likelihood.integration import integrator_class
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.report import tables
from mixirt.results.fitted import Fitted
from mixirt.results.linking import special_names

WIDTH = 100
_TITLES = {
    "guessing": "Guessing (the chance of a right answer; the first guess's position among the fitted items)",
    "zero_patterns": "Zero patterns (a factor is present outside its zero state)",
    "zero_odds_ratios": "Odds ratios between zero states",
    "effects": "Covariate effects (slopes on factors, log odds on classes)",
}


def paragraph(text: str, indent: str = "") -> str:
    hanging = " " * len(indent)
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=indent, subsequent_indent=hanging, break_on_hyphens=False
    )


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def aligned(table: pd.DataFrame, digits: int = 3) -> str:
    """Text to the left and numbers to the right, with missing values blank."""
    columns = []
    for name, values in table.items():
        cells = [printable(str(name)), *(_cell(value, digits) for value in values)]
        columns.append(justified(cells, to_right=pd.api.types.is_numeric_dtype(values)))
    return side_by_side(columns)


def justified(cells: Sequence[str], to_right: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) if to_right else cell.ljust(width) for cell in cells]


def side_by_side(columns: Iterable[Sequence[str]]) -> str:
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def with_p_values(table: pd.DataFrame) -> pd.DataFrame:
    """With its p-values as text, to two significant digits."""
    p_values = table.filter(regex="^p_|p_value$").map(lambda p: f"{p:.2g}", na_action="ignore")
    return table.assign(**{name: p_values[name] for name in p_values.columns})


def bullets(title: str, lines: Iterable[str]) -> list[str]:
    listed = [paragraph(line, "- ") for line in lines]
    return ["\n".join([title, *listed])] if listed else []


def problems_and_notices(problems: Iterable[str], notices: Iterable[str]) -> list[str]:
    return [*bullets("Problems", problems), *bullets("Notices", notices)]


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
    head += [paragraph(str(rule), "Skip rule: ") for rule in fitted.parameterisation.schema.coding.asked_if]
    if fitted.has_design:
        head.append(
            f"Survey design: {fitted.effective_params:.1f} effective parameters, design AIC "
            f"{fitted.design_aic:,.1f}, {fitted.covariance.degrees_of_freedom:,.0f} degrees of freedom"
        )
    if len(starts) > 1:
        head.append(f"Best value reached by {fitted.solution.times_reached} of {len(starts)} starts")
    if len(fitted.parameterisation.latent.names) > 1:
        head.append(paragraph(f"Integration: {integration(fitted)}"))
    if len(fitted.shares) > 1 and not fitted.parameterisation.classes.are_groups:
        head.append(f"Entropy {fitted.classification.entropy:.3f}")
    notes = problems_and_notices(fitted.problems, fitted.notices)
    return "\n\n".join(
        ["\n".join(head), *notes, *estimate_sections(fitted.parameterisation, fitted.estimates)]
    )


def integration_method(fitted: Fitted) -> str:
    return integrator_class(fitted.parameterisation, fitted.solution.quadrature).method


def integration(fitted: Fitted) -> str:
    """The method, and its error as measured by a finer rule."""
    solution = fitted.solution
    error = f"{solution.quadrature_error:.2g}" if solution.quadrature_error >= 0.001 else "under 0.001"
    return f"{integration_method(fitted)} (estimated error of the log-likelihood: {error})"


def estimate_sections(
    parameterisation: Parameterisation, estimates: pd.DataFrame, has_errors: bool = True
) -> list[str]:
    shown = tables.worth_showing(estimates, parameterisation)
    loadings = shown.pop("standardised_loadings", None)
    if parameterisation.classes.are_groups:
        del shown["classes"]
    sections = [_section(name, table, parameterisation, has_errors) for name, table in shown.items()]
    sections += _item_sections(tables.items(estimates), loadings, parameterisation, has_errors)
    notes = tables.numbering_note(parameterisation), tables.style_note(estimates, parameterisation)
    sections += [paragraph(note) for note in notes if note]
    if has_errors and estimates["se"].isna().any():
        sections.append("A (!) or a blank error marks an estimate that a problem above makes unreliable.")
    return sections


def _class_label(number: int, parameterisation: Parameterisation) -> str:
    names = special_names(parameterisation)
    if parameterisation.classes.are_groups:
        names = names | dict(enumerate(parameterisation.groups, start=1))
    return names.get(number, str(number))


def _section(name: str, table: pd.DataFrame, parameterisation: Parameterisation, has_errors: bool) -> str:
    title, digits = _TITLES.get(name, name.replace("_", " ").capitalize()), 3
    if name in ("effects", "odds_ratios") and parameterisation.model.zero_inflated == "each":
        title += "\nA zero state's are given the other states."
    if name == "zero_patterns":
        table = tables.patterns_in_words(table, parameterisation.latent.factors)
    elif name == "odds_ratios":
        # A covariate in small units, such as dollars, has an odds ratio within a hair of 1.
        narrowest = (table["upper"] - table["lower"]).clip(1e-12, 1).fillna(1).min()
        digits = max(3, 1 - math.floor(math.log10(narrowest)))
    elif name == "classes":
        hidden = ["name"] if parameterisation.n_factors == 1 else ["name", "mean", "sd"]
        table = table.drop(columns=hidden, errors="ignore")
    if "class" in table and parameterisation.n_classes == 1 and name not in ("classes", "guessing"):
        table = table.drop(columns="class")
    elif "class" in table:
        table = table.assign(**{"class": [_class_label(k, parameterisation) for k in table["class"]]})
    if parameterisation.classes.are_groups and name in ("trait", "factors", "correlations"):
        table = table.rename(columns={"class": "group"})
    return f"{title}\n{aligned(table if has_errors else table.dropna(axis=1, how='all'), digits)}"


def _item_sections(
    items: pd.DataFrame, loadings: pd.DataFrame | None, parameterisation: Parameterisation, has_errors: bool
) -> Iterator[str]:
    """For each class, or once if the classes share their items."""
    word = "group" if parameterisation.classes.are_groups else "class"
    key = ": estimate (standard error)" if has_errors else ""
    if not (differ := tables.items_differ(items)):
        items = items.drop_duplicates(["item", "parameter", "factor"]).assign(**{"class": 1})
    for number in items["class"].unique().tolist():
        whose = printable(f", {word} {_class_label(number, parameterisation)}")
        yield f"Items{whose if differ else ''}{key}\n{_wide(items[items['class'] == number], has_errors)}"
        if loadings is not None and len(rows := loadings[loadings["class"] == number]):
            rows = tables.with_specific_merged(rows, parameterisation)
            wide = rows.pivot(index="item", columns="factor", values="loading").loc[rows["item"].unique()]
            wide = wide.filter(list(dict.fromkeys([*parameterisation.latent.factors, *rows["factor"]])))
            title = f"Standardised loadings{whose if parameterisation.n_classes > 1 else ''}"
            yield f"{title}\n{aligned(wide.reset_index(allow_duplicates=True), 2)}"


def _wide(items: pd.DataFrame, has_errors: bool) -> str:
    errors = ["(!)" if math.isnan(se) else f"({_cell(se, 3)})" if se else "(fixed)" for se in items["se"]]
    cells = [
        f"{_cell(value, 3):>7} {error * has_errors}"
        for value, error in zip(items["estimate"], errors, strict=True)
    ]
    table, runs = tables.item_columns(items.assign(cell=cells))
    wide = table.pivot(index="item", columns="column", values="cell")
    wide = table.filter(["item", "factors"]).drop_duplicates().join(wide, on="item")
    return "\n\n".join(aligned(wide.filter(["item", *["factors"] * (run is runs[0]), *run])) for run in runs)


def _cell(value: object, digits: int) -> str:
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, float):
        tiny_or_huge = 1e-15 < abs(value) < 10**-digits or abs(value) > 1e9
        return f"{value:.1e}" if tiny_or_huge and digits > 2 else f"{round(value, digits) + 0:,.{digits}f}"
    return printable(str(value))
