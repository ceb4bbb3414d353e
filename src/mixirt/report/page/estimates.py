"""The tables of estimates, with their intervals."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mixirt.report import tables
from mixirt.report.page.blocks import Block, Cell, Fold, Table, Text, number, percent
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

LONG = 40  # rows, beyond which a table is folded away on the screen
MOST_COLUMNS = 6  # of estimates, that fit a printed page
_NAMES = {"sd": "SD", "kurtosis": "Excess kurtosis", "discrimination_2": "Second discrimination"}

Written = Callable[[float], str]


def estimate_blocks(view: ResultView) -> Iterator[Block]:
    key = (
        "Estimates come with their standard error (SE) and 95% confidence interval."
        if isinstance(view.record, Fitted)
        else "Estimates are posterior means, with the posterior SD as their SE and the central 95% interval."
    )
    key += " Logits are a(θ − b), with no factor of 1.7."
    if view.record.estimates["se"].isna().any():
        key += " A † marks an estimate that a problem makes unreliable: it has no error and no interval."
    yield Text(key, "note")
    for part in (_shares, _trait, _groups, _effects, _items):
        yield from part(view)


def folded(table: Table) -> Block:
    return Fold(f"{table.caption} ({len(table.rows)} rows)", [table]) if len(table.rows) > LONG else table


def item_cell(view: ResultView, item: str) -> Cell:
    return Cell(item, view.labels.get(item, ""))


def crossed(
    caption: str,
    corner: str,
    titles: Sequence[str],
    rows: Sequence[tuple[Cell | str, Sequence[Any]]],
    note: str = "",
) -> Iterator[Block]:
    """Each row is a name and, per title, an estimate or None. With few titles there is room to spread out."""
    for start in range(0, len(titles), MOST_COLUMNS):
        part, roomy = slice(start, start + MOST_COLUMNS), len(titles) <= 2
        cells = _spread if roomy else _stacked
        head = [
            name for title in titles[part] for name in (_spread_head(title) if roomy else [f"{title} (SE)"])
        ]
        body = [[name, *(cell for row in values[part] for cell in cells(row))] for name, values in rows]
        yield folded(Table(caption + " (continued)" * bool(start), [corner, *head], body, note))


def _spread_head(title: str) -> list[str]:
    return [title, "SE", "95% interval"]


def _spread(row: Any, written: Written = number) -> list[Cell]:
    """Three cells, from a row with `estimate`, `se`, `lower` and `upper`."""
    if row is None:
        return [Cell("")] * 3
    value = written(row.estimate)
    if math.isnan(row.se):
        return [Cell(f"† {value}", flagged=True), Cell(""), Cell("unreliable")]
    if row.se == 0:
        return [Cell(value), Cell(""), Cell("fixed")]
    return [Cell(value), Cell(written(row.se)), Cell(f"{written(row.lower)} to {written(row.upper)}")]


def _stacked(row: Any) -> list[Cell]:
    value, se, interval = _spread(row)
    return [Cell(f"{value.text} ({se.text})" if se.text else value.text, interval.text, value.flagged)]


def _title(parameter: str) -> str:
    return _NAMES.get(parameter, parameter.replace("_", " ").capitalize().replace("Sd ", "SD "))


def _items(view: ResultView) -> Iterator[Block]:
    items = view.items
    found = {row[:3]: row for row in items.itertuples(index=False)}
    names = tables.item_parameters(items)
    numbers = view.class_numbers if view.items_differ else [1]
    for k in numbers:
        rows = [
            (item_cell(view, item), [found.get((k, item, name)) for name in names])
            for item in view.item_names
        ]
        caption = "Item parameters" + f": {view.class_name(k)}" * (len(numbers) > 1)
        yield from crossed(caption, "Item", [_title(name) for name in names], rows)


def _shares(view: ResultView) -> Iterator[Block]:
    record = view.record
    if len(record.shares) < 2:
        return
    rows: list[list[Cell | str]] = [
        [view.class_name(row[1]), *_spread(row, percent)]
        for row in record.estimates.query("table == 'classes'").itertuples(index=False)
    ]
    head, note = ["Class", *_spread_head("Share")], ""
    if isinstance(record, Fitted) and not view.parameterisation.groups:
        people, entropy = record.classification.people, record.classification.entropy
        head += ["People assigned", "Their mean probability"]
        for row, assigned, rightly in zip(rows, people.sum(axis=1), people.diagonal(), strict=True):
            row += [number(assigned, 0), number(rightly / assigned if assigned else math.nan)]
        note = f"People are assigned to their likeliest class. Entropy is {number(entropy)}, out of 1."
    yield Table(f"{view.class_word.capitalize()} shares", head, rows, note)


def _trait(view: ResultView) -> Iterator[Block]:
    table, numbers = tables.trait(view.record.estimates), view.class_numbers
    if free := set(table.loc[table["se"] != 0, "parameter"]):
        found = {row[:2]: row for row in table.itertuples(index=False)}
        names = [name for name in table["parameter"].unique() if name in {*free, "mean", "sd"}]
        titles = list(map(view.class_name, numbers)) if len(numbers) > 1 else ["Estimate"]
        rows = [(_title(name), [found[k, name] for k in numbers]) for name in names]
        yield from crossed(
            f"The trait's distribution ({view.parameterisation.model.trait})", "Parameter", titles, rows
        )


def _groups(view: ResultView) -> Iterator[Block]:
    estimates = view.record.estimates
    rows: list[list[Cell | str]] = [
        [view.class_name(row[1]), _title(str(row.parameter)), *_spread(row, percent)]
        for row in estimates.query("table == 'groups'").itertuples(index=False)
    ]
    if rows:
        head = ["Group", "Parameter", *_spread_head("Estimate")]
        yield Table("Zero and ceiling classes by group", head, rows, words=(0, 1))


def _effects(view: ResultView) -> Iterator[Block]:
    effects = tables.effects(view.record.estimates)
    has_odds, rows = (effects["on"] != "trait").any(), []
    for row in effects.itertuples(index=False):
        on, k, term = row[:3]
        name = view.class_name(k)
        target = "Trait" + f": {name}" * (view.parameterisation.n_classes > 1) if on == "trait" else name
        odds = [Cell("") if on == "trait" or term == "Intercept" else _odds(row)] if has_odds else []
        rows.append([Cell(term), Cell(target), *_spread(row, _precise), *odds])
    if rows:
        note = (
            "Effects are per unit of the covariate. On the trait they are slopes. On a class they are log "
            "odds against class 1, and on the zero or ceiling class, against not being in it."
        )
        head = ["Term", "Effect on", *_spread_head("Estimate"), *(["Odds ratio"] if has_odds else [])]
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
