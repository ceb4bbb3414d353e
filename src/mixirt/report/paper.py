"""Tables as journals print them: headed in words, rounded, and with estimate (SE) in one column.

The report, the workbook and the terminal all show these.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, is_dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixirt.errors import MixirtError, listing
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.report import tables, text
from mixirt.report.page.blocks import Table as Table
from mixirt.report.page.blocks import number, p_value, percent
from mixirt.report.page.estimates import title
from mixirt.report.page.methods import bracketed, model_title
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

# By kind of table: its caption and its note.
_KINDS = {
    "model": ("The model", ""),
    "items": ("Item parameters", ""),
    "classes": ("Class shares", ""),
    "zero_patterns": ("Zero patterns", "A factor is present in those who are outside its zero state."),
    "effects": (
        "Covariate effects",
        "Slopes on a trait or factor; log odds on a class, or on a zero state given any other states.",
    ),
    "comparison": ("Model comparison", "Lower criteria are better."),
    "lrt": ("Likelihood-ratio tests", ""),
    "wald": ("Wald tests", "The statistic is chi-square or, where it has a denominator df, F."),
    "prevalence": ("Prevalence", "The shares are model-based, and so free of measurement error."),
    "dif": (
        "Differential item functioning",
        "Likelihood-ratio tests. The score difference is the named group's, at equal levels of the trait.",
    ),
    "three_step_effects": ("Predictors of the classes", "Log odds, by three-step analysis."),
    "three_step_odds": ("Odds ratios of the predictors", ""),
    "three_step_means": ("Outcomes by class", ""),
    "three_step_tests": ("Tests of no relation to the classes", ""),
    "invariance": ("Measurement invariance", ""),
    "invariance_fit": ("Fit of the invariance models", "With ordinal items, M2 is Cai and Monroe's C2."),
    "invariance_freed": ("Items freed", "Each is tested with those above it already free."),
    "invariance_means": ("Means on the common scale", "Against the first group or occasion."),
    "change": ("Change", "On the scale of the items. Stability is the correlation of the two occasions."),
    "reliable_change": (
        "Reliable change",
        "Among people who answered at both occasions. If nobody changed, about 2.5% would fall in each.",
    ),
}
_RECOGNISED = {"above": "prevalence", "anchor": "dif", "delta_bic": "comparison"}  # by a column
_HEADS = {
    "n": "n",
    "df": "df",
    "n_params": "Parameters",
    "loglik": "Log-likelihood",
    "p_value": "p",
    "p_holm": "p (Holm)",
    "p_difference": "p (any difference)",
    "p_trend": "p (trend)",
    "adjusted_p_value": "p (adjusted)",
    "trait_p_value": "p (trait)",
    "m2_df": "df",
    "design_aic": "Design AIC",
    "design_bic": "Design BIC",
    "effective_params": "Effective parameters",
    "scaling": "Design effect",
    "on": "Effect on",
    "r_hat": "R-hat",
    "ess": "Bulk ESS",
    "ess_tail": "Tail ESS",
    **{name: name.upper() for name in ("aic", "bic", "sabic", "m2", "cfi", "tli", "rmsea", "srmsr")},
    **{f"delta_{name}": f"{name.upper()} change" for name in ("cfi", "rmsea")},
    "delta_bic": "BIC difference",
}
_SHARES = ("share", "zero_share", "decreased", "increased")
_DIGITS = dict.fromkeys(["loglik", "aic", "bic", "sabic", "design_aic", "design_bic", "delta_bic", "m2"], 1)
_DIGITS |= dict.fromkeys(["cfi", "tli", "rmsea", "srmsr", "delta_cfi", "delta_rmsea", "r_hat"], 3)
_DIGITS |= dict.fromkeys(["ess", "ess_tail"], 0)


def printed(kind: str, frame: pd.DataFrame, caption: str = "", note: str = "") -> Table:
    """Columns that say nothing are left out, and an estimate's error and interval join it."""
    frame = frame.reset_index(drop=True)
    if "p_trend" in frame and np.allclose(frame["p_trend"], frame["p_difference"], atol=0, equal_nan=True):
        frame = frame.drop(columns="p_trend")  # with two groups it is the same test
    main = next((name for name in ("estimate", "share", "odds_ratio") if name in frame), None)
    columns: list[list[str]] = []
    words = []
    for label, values in frame.items():
        name = str(label)
        is_empty = not any(_cells(values, str)) or (name == "scaling" and not (values > 1).any())
        joins_another = (main and name == "se") or name.rpartition("_")[2] in ("lower", "upper")
        if is_empty or joins_another:
            continue
        if pd.api.types.is_bool_dtype(values):
            values = values.map({True: "yes", False: "no"})
        if pd.api.types.is_numeric_dtype(values):
            columns += _number_columns(kind, name, values, frame, is_main=name == main)
        else:
            words.append(len(columns))
            columns.append([_head(name), *_cells(values, _parameter if name == "parameter" else str)])
    heads, *rows = zip(*columns or [[""]], strict=True)
    usual_caption, usual_note = _KINDS.get(kind, (title(kind), ""))
    note = note or usual_note
    if kind == "prevalence" and "difference" in frame:
        note += " A difference is from the first group."
    if any("†" in cell for row in rows for cell in row):
        note += " A † marks an estimate that a problem makes unreliable."
    return Table(caption or usual_caption, heads, rows, note.strip(), words)


def _head(name: str) -> str:
    return _HEADS.get(name) or title(name)


def _number_columns(
    kind: str, name: str, values: pd.Series, frame: pd.DataFrame, is_main: bool
) -> Iterator[list[str]]:
    """A headed column, and one for any interval. `se`, `lower` and `upper` belong to the main column."""
    prefix = "" if is_main else f"{name}_"
    lower, upper = (frame.get(prefix + end, values * math.nan) for end in ("lower", "upper"))
    writers = [_writer(kind, name, values, width) for width in upper - lower]
    if is_main and "se" in frame:
        error = "posterior SD" if "r_hat" in frame else "SE"
        yield [f"{_head(name)} ({error})", *map(_with_error, writers, values, frame["se"])]
    else:
        yield [_head(name), *map(_cell, values, writers)]
    if f"{prefix}lower" in frame:
        is_shown = lower < upper if is_main else lower.notna()  # a fixed estimate has no interval
        spans = zip(writers, lower, upper, is_shown, strict=True)
        cells = [f"{write(low)} to {write(high)}" if shown else "" for write, low, high, shown in spans]
        yield [f"{90 if name == 'rmsea' else 95}% interval", *cells]


def _cell(value: Any, write: Callable[[Any], str]) -> str:
    return "" if pd.isna(value) or value == math.inf else write(value)


def _cells(values: Iterable[Any], write: Callable[[Any], str]) -> list[str]:
    return [_cell(value, write) for value in values]


def _parameter(name: str) -> str:
    return name if " " in name else title(name)  # a covariate's name stays as it is


def _writer(kind: str, name: str, values: pd.Series, width: float) -> Callable[[float], str]:
    """An estimate with a narrow interval, such as an effect per dollar, gets the digits that it needs."""
    if name.startswith("p_") or name.endswith("p_value"):
        return p_value
    if name in _SHARES or (kind == "prevalence" and name in ("estimate", "difference")):
        return percent
    if name == "above":
        return "{:g}".format
    if pd.api.types.is_integer_dtype(values) or name.endswith("df"):
        return lambda value: number(value, 1).removesuffix(".0")
    needed = min(1 - math.floor(math.log10(width)), 12) if 0 < width < 0.04 else 2
    return partial(number, digits=_DIGITS.get(name, needed))


def _with_error(write: Callable[[float], str], value: float, se: float) -> str:
    error = "†" if math.isnan(se) else f"({write(se) if se else 'fixed'})"
    return "" if math.isnan(value) else f"{write(value)} {error}"


def of_results(results: Any) -> Iterator[Table]:
    """From what `prevalence`, `dif`, `change`, `mx.compare`, `mx.lrt` and their like return."""
    for result in results if isinstance(results, list | tuple) else [results]:
        if isinstance(result, Table):
            yield result
        elif hasattr(type(result), "_printed"):
            yield from result._printed()
        elif hasattr(result, "fits") and hasattr(result, "table"):  # an analysis, or a search of curves
            titles = {name: model_words(fit.record.parameterisation) for name, fit in result.fits.items()}
            yield _comparison(result.table, titles)
        elif isinstance(result, pd.DataFrame):
            if not len(result):
                continue
            kind = next((kind for column, kind in _RECOGNISED.items() if column in result), "further_results")
            if kind == "comparison":
                yield _comparison(result, result.attrs.get("titles", {}))
            else:
                yield printed(kind, result, result.attrs.get("caption", ""))
        elif is_dataclass(result) and hasattr(result, "p_value"):
            yield printed("lrt" if hasattr(result, "null") else "wald", test_table([result]))
        else:
            raise MixirtError(f"`also` takes tables and the results of tests, not {type(result).__name__}.")


def _comparison(table: pd.DataFrame, titles: dict[str, str]) -> Table:
    """`titles` spell out the models' names, and so say what the classes and the trait are."""
    hidden = ["classes", "converged", "best", *(["trait"] if "model" in table else [])]
    uses = Counter(titles.values())
    titles = {name: title + f" [{name}]" * (uses[title] > 1) for name, title in titles.items()}
    replacements: dict[str, Any] = {"model": titles, "zero_share": {0: math.nan}}
    shown = table.replace(replacements).drop(columns=hidden, errors="ignore")
    return printed("comparison", shown, table.attrs.get("caption", ""))


def test_table(tests: Iterable[Any]) -> pd.DataFrame:
    """A row for each likelihood-ratio test or Wald test."""
    table = pd.DataFrame(
        asdict(test) | ({"draws": test.draws} if getattr(test, "draws", 0) else {}) for test in tests
    )
    return table.drop(columns=["simulated", "error", "mean", "sd"], errors="ignore")


def model_words(parameterisation: Parameterisation) -> str:
    """The model's title, with whatever else tells it from the models beside it."""
    model = parameterisation.model
    details = [
        model.trait if ":" in model.trait else "",
        "a shape for each class" if model.own_shapes else "",
        f"sharing {listing(model.shared, 30)}" if model.shared else "",
        model.description.removeprefix(model.name).removeprefix(", "),
    ]
    return model_title(parameterisation) + bracketed(*details)


def of_model(view: ResultView) -> Iterator[Table]:
    """The model's size and criteria, and its estimates."""
    record, parameterisation = view.record, view.parameterisation
    n = record.n if view.is_estimated else None
    facts: dict[str, Any] = {"model": model_words(parameterisation), "n": n, "n_params": record.n_params}
    if isinstance(record, Fitted):
        facts |= {"loglik": record.loglik, **record.criteria}
        facts |= {"design_aic": record.design_aic} if record.has_design else {}
    yield printed("model", pd.DataFrame([facts]), note=" ".join(record.problems))
    yield _items(view)
    for kind, table in tables.worth_showing(view.estimates, parameterisation).items():
        if kind == "standardised_loadings":
            wide = table.pivot_table("loading", ["class", "item"], "factor", sort=False)
            table = wide.drop(columns=list(parameterisation.latent.nuisance), errors="ignore")
            table = table.add_prefix("loading (").add_suffix(")").reset_index()
        elif kind == "zero_patterns":
            table = tables.patterns_in_words(table, view.factors)
        elif kind == "classes":
            table = table.drop(columns=["name", "group"], errors="ignore")
        if not view.is_estimated:
            table = table.drop(columns=["se", "lower", "upper"], errors="ignore")
        if "class" in table:
            is_telling = len(view.shares) > 1 or kind in ("classes", "guessing")
            table = table.assign(**{"class": table["class"].map(view.class_name) if is_telling else ""})
        yield printed(kind, table, note=view.shares_note if kind == "classes" else "")


def _items(view: ResultView) -> Table:
    """A row for each item, in each class if they differ."""
    items = view.items if view.items_differ else view.items.drop_duplicates(["item", "parameter", "factor"])
    table, runs = tables.item_columns(items)
    note = f"Logits have no factor of 1.7. {tables.numbering_note(view.parameterisation)}"
    if view.is_estimated:
        table["cell"] = [*map(partial(_with_error, number), table["estimate"], table["se"])]
        cell = "Estimate (standard error)" if isinstance(view.record, Fitted) else "Posterior mean (SD)"
        note = f"{cell}. {note}"
    else:
        table["cell"] = _cells(table["estimate"], number)
    keys, columns = ["class"] * view.items_differ + ["item"], [column for run in runs for column in run]
    wide = (
        table.filter([*keys, "factors"])
        .drop_duplicates()
        .join(table.pivot(index=keys, columns="column", values="cell")[columns], on=keys)
    )
    wide.insert(len(keys), "label", wide["item"].map(view.labels))
    if view.items_differ:
        wide["class"] = wide["class"].map(view.class_name)
    return printed("items", wide, note=note)


def of_scores(scores: pd.DataFrame) -> Table:
    """People's scores or a score table, rounded, and without the columns of classes that the model lacks."""
    chances = scores.filter(regex="^p_(zero|ceiling|class_1)$")
    idle = [name for name in chances if (chances[name].dropna() == (name == "p_class_1")).all()]
    shown = scores.drop(columns=[*idle, *["class"] * (len(idle) == 3)], errors="ignore")
    # An id, which comes first, is text even if it is made of digits.
    has_id = "answered" in scores and scores.columns[0] != "theta"
    columns = []
    for k, (name, values) in enumerate(shown.items()):
        digits = 1 if str(name).startswith("t_score") else 3
        is_number = pd.api.types.is_float_dtype(values) and (k > 0 or not has_id)
        columns.append(_cells(values, partial(number, digits=digits) if is_number else str))
    return Table("Scores", [*map(str, shown)], [*zip(*columns, strict=True)], words=[0] * has_id)


def as_text(table: Table) -> str:
    """For a terminal, in ASCII but for the user's own text."""
    columns = []
    for k, cells in enumerate(zip(table.head, *table.rows, strict=True)):
        is_words = k in table.words
        plain = [text.printable(cell) if is_words else cell.replace("−", "-") for cell in map(str, cells)]
        columns.append(text.justified(plain, to_right=not is_words))
    lines = [text.printable(table.caption), text.side_by_side(columns)]
    return "\n".join([*lines, text.paragraph(table.note)] if table.note else lines)
