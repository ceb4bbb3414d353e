"""The tables of estimates, with their intervals."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from mixirt.report import tables
from mixirt.report.page.blocks import Block, Cell, Fold, Table, Text, number, percent
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

LONG = 40  # rows, beyond which a table is folded away on the screen
_NAMES = {"kurtosis": "Excess kurtosis"}
_LISTED = {
    "groups": ("The known groups", ""),
    "guessing": (
        "Guessing",
        "Chance is that of a right guess. Onset is the first guess's position among the fitted items.",
    ),
    "zero_patterns": ("Zero patterns", "A factor is present in those who are outside its zero state."),
    "zero_odds_ratios": (
        "Odds ratios between zero states",
        "A ratio above 1 means that the two go together.",
    ),
    "factors": ("The factors", "Means and SDs that are fixed to set the scale are left out."),
    "correlations": ("Correlations", ""),
}


def estimate_blocks(view: ResultView) -> Iterator[Block]:
    key = (
        "Estimates come with their standard error (SE) and 95% confidence interval."
        if isinstance(view.record, Fitted)
        else "Estimates are posterior means, with the posterior SD as their SE and the central 95% interval."
    )
    forms = {"a(θ − b)" if item.has_location else "a·θ + intercept" for item in view.parameterisation.items}
    key += f" Logits are {' or '.join(sorted(forms))}, with no factor of 1.7." * bool(view.factors)
    if view.record.estimates["se"].isna().any():
        key += " A † marks an estimate that a problem makes unreliable: it has no error and no interval."
    yield Text(key, "note")
    for part in (_shares, _listed, _trait, _effects, _items):
        yield from part(view)


def folded(table: Table) -> Block:
    return Fold(f"{table.caption} ({len(table.rows)} rows)", [table]) if len(table.rows) > LONG else table


def item_cell(view: ResultView, item: str) -> Cell:
    return Cell(item, view.labels.get(item, ""))


def cross_table(
    caption: str,
    corner: str,
    titles: Sequence[str],
    rows: Sequence[tuple[Cell | str, Sequence[Any]]],
    note: str = "",
) -> Iterator[Block]:
    """Each row is a name and, per title, an estimate or None. With few titles there is room to spread out."""
    size = math.ceil(len(titles) / math.ceil(len(titles) / tables.MOST_COLUMNS))
    for start in range(0, len(titles), size):
        part, roomy = slice(start, start + size), len(titles) <= 2
        cells = _three_cells if roomy else _one_cell
        head = [
            name for title in titles[part] for name in (_three_heads(title) if roomy else [f"{title} (SE)"])
        ]
        body = [[name, *(cell for row in values[part] for cell in cells(row))] for name, values in rows]
        yield folded(Table(caption + " (continued)" * bool(start), [corner, *head], body, note))


def _three_heads(title: str) -> list[str]:
    return [title, "SE", "95% interval"]


def _three_cells(row: Any, write: Callable[[float], str] = number) -> list[Cell]:
    """The estimate, its error and its interval, from a row with `estimate`, `se`, `lower` and `upper`."""
    if row is None:
        return [Cell("")] * 3
    value = write(row.estimate)
    if math.isnan(row.se):
        return [Cell(f"† {value}", flagged=True), Cell(""), Cell("unreliable")]
    if row.se == 0:
        return [Cell(value), Cell(""), Cell("fixed")]
    return [Cell(value), Cell(write(row.se)), Cell(f"{write(row.lower)} to {write(row.upper)}")]


def _one_cell(row: Any) -> list[Cell]:
    value, se, interval = _three_cells(row)
    return [Cell(f"{value.text} ({se.text})" if se.text else value.text, interval.text, value.flagged)]


def title(parameter: str) -> str:
    name, bracket, factor = parameter.partition("(")  # a factor's name is the user's, and stays as it is
    name = re.sub(r"(?i)\bsd\b", "SD", _NAMES.get(name, name.replace("_", " ").capitalize()))
    return name + bracket + factor


def correlation_matrices(view: ResultView) -> Iterator[Block]:
    table, names = tables.correlations(view.estimates), view.parameterisation.latent.dimensions
    for k, own in table.groupby("class"):
        found = {}
        for row in own.itertuples(index=False):
            value, se, _ = _three_cells(row)
            found[row.factor_1, row.factor_2] = replace(value, detail=f"({se.text})" if se.text else "")
        rows = [[second, *(found.get((first, second), "") for first in names[:-1])] for second in names[1:]]
        caption = "Correlations (SE)" + f": {view.class_name(k)}" * (len(view.shares) > 1)  # type: ignore[arg-type]
        yield Table(caption, ["Factor", *names[:-1]], rows)
    if note := tables.style_note(view.estimates, view.parameterisation):
        yield Text(note, "note")


def _items(view: ResultView) -> Iterator[Block]:
    items, note = view.items, tables.numbering_note(view.parameterisation)
    if not view.items_differ:
        items = items.drop_duplicates(["item", "parameter", "factor"]).assign(**{"class": 0})
    for k, own in items.groupby("class"):
        table, runs = tables.item_columns(own)
        found = {(row.item, row.column): row for row in table.itertuples()}
        columns, rows = [column for run in runs for column in run], []
        for item, *factors in table.filter(["item", "factors"]).drop_duplicates().to_numpy():
            cell = Cell(item, " · ".join(filter(None, [*factors, view.labels.get(item)])))
            rows.append((cell, [found.get((item, column)) for column in columns]))
        caption = f"Item parameters: {view.class_name(k)}" if k else "Item parameters"  # type: ignore[arg-type]
        yield from cross_table(caption, "Item", [*map(title, columns)], rows, note)


def _shares(view: ResultView) -> Iterator[Block]:
    record = view.record
    if len(record.shares) < 2:
        return
    rows: list[list[Cell | str]] = [
        [view.class_name(row[1]), *_three_cells(row, percent)]
        for row in record.estimates.query("table == 'classes'").itertuples(index=False)
    ]
    head, note = ["Class", *_three_heads("Share")], view.shares_note
    if isinstance(record, Fitted) and not view.parameterisation.classes.are_groups:
        counts, entropy = record.classification.counts, record.classification.entropy
        head += ["People assigned", "Their mean probability"]
        for row, assigned, rightly in zip(rows, counts.sum(axis=1), counts.diagonal(), strict=True):
            row += [number(assigned, 0), number(rightly / assigned if assigned else math.nan)]
        note = f"People are assigned to their likeliest class. Entropy is {number(entropy)}, out of 1."
    yield Table(f"{view.class_word.capitalize()} shares", head, rows, note)


def _trait(view: ResultView) -> Iterator[Block]:
    table, numbers = tables.trait(view.record.estimates), view.class_numbers
    if free := set(table.loc[table["se"] != 0, "parameter"]):
        found = {row[:2]: row for row in table.itertuples(index=False)}
        names = [name for name in table["parameter"].unique() if name in {*free, "mean", "sd"}]
        titles = list(map(view.class_name, numbers)) if len(numbers) > 1 else ["Estimate"]
        rows = [(title(name), [found[k, name] for k in numbers]) for name in names]
        yield from cross_table(
            f"The trait's distribution ({view.parameterisation.model.trait})", "Parameter", titles, rows
        )


def _listed(view: ResultView) -> Iterator[Block]:
    """The tables that have a row for each estimate."""
    shown = tables.worth_showing(view.estimates, view.parameterisation)
    for name, (caption, note) in _LISTED.items():
        if (table := shown.get(name)) is None:
            continue
        if name == "zero_patterns":
            table = tables.patterns_in_words(table, view.factors)
        table = table.rename(columns=dict.fromkeys(["share", "odds_ratio"], "estimate"))
        if len(view.shares) == 1 and name != "guessing":
            table = table.drop(columns="class", errors="ignore")
        labels, rows = list(table.columns[: list(table).index("estimate")]), []
        words: dict[str, Any] = {"class": view.class_name, "parameter": title}
        for row in table.itertuples(index=False):
            is_share = name == "zero_patterns" or getattr(row, "parameter", "").endswith("share")
            cells = [words.get(label, str)(value) for label, value in zip(labels, row, strict=False)]
            rows.append([*cells, *_three_cells(row, percent if is_share else number)])
        head = [*(title(view.class_word if x == "class" else x) for x in labels), *_three_heads("Estimate")]
        yield folded(Table(caption, head, rows, note, range(len(labels))))


def _effects(view: ResultView) -> Iterator[Block]:
    effects = view.estimates.query("table == 'effects'")
    has_odds, rows = (effects["factor"] == "").any(), []
    for row in effects.itertuples(index=False):
        _, k, on, term, factor = row[:5]
        target = view.class_name(k)
        if factor:
            name = factor if view.record.model.has_named_factors else "Trait"
            target = f"{name}: {target}" if len(view.shares) > 1 else name
        elif state := on.partition("_")[2]:
            target = f"Zero state of {state}"
        odds = [Cell("") if factor or term == "Intercept" else _odds(row)] * bool(has_odds)
        rows.append([Cell(term), Cell(target), *_three_cells(row, _precise), *odds])
    if rows:
        note = (
            "Effects are per unit of the covariate. On a trait or factor they are slopes. On a latent class "
            "they are log odds against class 1, and on any other class or state, against not being in it."
        )
        note += " A zero state's are given the other states." * (view.record.model.zero_inflated == "each")
        head = ["Term", "Effect on", *_three_heads("Estimate"), *(["Odds ratio"] if has_odds else [])]
        yield folded(Table("Covariate effects", head, rows, note, (0, 1)))


def _odds(row: Any) -> Cell:
    digits = min(max(1 - math.floor(math.log10(row.se)), 2), 12) if row.se > 0 else 2
    ratio, lower, upper = (
        number(math.exp(min(value, 700)), digits) for value in (row.estimate, row.lower, row.upper)
    )
    return Cell(ratio, "" if math.isnan(row.se) else f"{lower} to {upper}")


def _precise(value: float) -> str:
    """A slope per dollar or per day can be tiny."""
    return f"{value:.1e}".replace("-", "−") if 0 < abs(value) < 0.0005 else number(value, 3)
