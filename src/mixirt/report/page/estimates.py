"""The tables of estimates, with their intervals."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from mixirt.estimation.fitted import Fitted
from mixirt.report import tables
from mixirt.report.page.blocks import Block, Cell, Fold, Table, Text, number, percent
from mixirt.report.portrait import Portrait

LONG = 40  # rows, beyond which a table is folded away on the screen
MOST_COLUMNS = 7  # of estimates, that fit a printed page
_NAMES = {"sd": "SD", "kurtosis": "Excess kurtosis", "discrimination_2": "Second discrimination"}


def estimate_blocks(portrait: Portrait) -> Iterator[Block]:
    yield Text(_key(portrait), "note")
    if small := [*_shares(portrait), *_trait(portrait), *_groups(portrait), *_effects(portrait)]:
        yield from small
    yield from item_tables(portrait)


def item_tables(portrait: Portrait) -> Iterator[Block]:
    items = portrait.items
    rows = {(row[0], row[1], row[2]): estimate(row) for row in items.itertuples(index=False)}
    names = sorted(
        dict.fromkeys(items["parameter"]), key=lambda name: int(name[10:]) if "threshold" in name else 0
    )
    several = portrait.layout.n_classes > 1
    for k in portrait.class_numbers:
        for start in range(0, len(names), MOST_COLUMNS):
            columns = names[start : start + MOST_COLUMNS]
            table = Table(
                "Item parameters" + f": {portrait.class_name(k)}" * several + " (continued)" * bool(start),
                ["Item", *map(_title, columns)],
                [
                    [item_cell(portrait, item), *(rows.get((k, item, name), "") for name in columns)]
                    for item in portrait.item_names
                ],
            )
            yield folded(table)


def folded(table: Table) -> Block:
    return Fold(f"{table.caption} ({len(table.rows)} rows)", [table]) if len(table.rows) > LONG else table


def item_cell(portrait: Portrait, item: str) -> Cell:
    return Cell(item, portrait.labels.get(item, ""))


def estimate(row: Any, written: Callable[[float], str] = number) -> Cell:
    """From a row with `estimate`, `se`, `lower` and `upper`."""
    if math.isnan(row.se):
        return Cell(f"{written(row.estimate)} †", "unreliable", flagged=True)
    if row.se == 0:
        return Cell(written(row.estimate), "fixed")
    return Cell(
        f"{written(row.estimate)} ({written(row.se)})", f"{written(row.lower)} to {written(row.upper)}"
    )


def _key(portrait: Portrait) -> str:
    is_fit = isinstance(portrait.record, Fitted)
    key = (
        "Each cell gives the estimate, its standard error in brackets, and the 95% confidence interval."
        if is_fit
        else "Each cell gives the posterior mean, the posterior SD in brackets, and the central 95% interval."
    )
    spoiled = " A † marks an estimate that a problem makes unreliable: it has no error and no interval."
    return (
        f"{key} Logits are a(θ − b), with no factor of 1.7."
        + spoiled * portrait.record.estimates["se"].isna().any().item()
    )


def _title(parameter: str) -> str:
    return _NAMES.get(parameter, parameter.replace("_", " ").capitalize().replace("Sd ", "SD "))


def _shares(portrait: Portrait) -> Iterator[Block]:
    record = portrait.record
    if len(record.shares) < 2:
        return
    estimates = record.estimates
    rows: list[list[Cell | str]] = [
        [portrait.class_name(row[1]), estimate(row, percent)]
        for row in estimates[estimates["table"] == "classes"].itertuples(index=False)
    ]
    head, note = ["Class", "Share"], ""
    if isinstance(record, Fitted) and not portrait.layout.groups:
        people = record.classification.people
        head += ["People most likely in it", "Their mean probability of it"]
        for row, assigned, rightly in zip(rows, people.sum(axis=1), people.diagonal(), strict=True):
            row += [number(assigned, 0), number(rightly / assigned if assigned else math.nan)]
        note = (
            f"Entropy {number(record.classification.entropy)}: 1 would mean that everyone's class is certain."
        )
    yield Table("Class shares", head, rows, note)


def _trait(portrait: Portrait) -> Iterator[Block]:
    table = tables.trait(portrait.record.estimates)
    free = table.loc[table["se"] != 0, "parameter"].unique()
    if not len(free):
        return
    cells = {(row[0], row[1]): estimate(row) for row in table.itertuples(index=False)}
    names = [name for name in table["parameter"].unique() if name in (*free, "mean", "sd")]
    numbers, several = portrait.class_numbers, portrait.layout.n_classes > 1
    for start in range(0, len(numbers), MOST_COLUMNS):
        shown = numbers[start : start + MOST_COLUMNS]
        yield folded(
            Table(
                f"The trait's distribution ({portrait.layout.model.trait})",
                ["Parameter", *(portrait.class_name(k) if several else "Estimate" for k in shown)],
                [[_title(name), *(cells[k, name] for k in shown)] for name in names],
            )
        )


def _groups(portrait: Portrait) -> Iterator[Block]:
    table = tables.groups(portrait.record.estimates, portrait.layout.groups)
    shares = table[table["parameter"].str.endswith("share")] if len(table) else table
    if rows := [[row[0], _title(row[1]), estimate(row, percent)] for row in shares.itertuples(index=False)]:
        yield Table(
            "Zero and ceiling classes by group", ["Group", "Parameter", "Estimate"], rows, words=(0, 1)
        )


def _effects(portrait: Portrait) -> Iterator[Block]:
    rows: list[list[Cell | str]] = []
    for row in tables.effects(portrait.record.estimates).itertuples(index=False):
        on, k, term = row[:3]
        name = portrait.class_name(k)
        target = ("Trait" + f", {name}" * (portrait.layout.n_classes > 1)) if on == "trait" else name
        rows.append(
            [
                term,
                target,
                estimate(row, _precise),
                "" if on == "trait" or term == "Intercept" else _odds(row),
            ]
        )
    if rows:
        note = (
            "Effects on the trait are slopes, per unit of the covariate. Effects on a class are log odds against "
            "class 1, and those on the zero or ceiling class are log odds against not being in it."
        )
        yield Table("Covariate effects", ["Term", "Effect on", "Estimate", "Odds ratio"], rows, note, (0, 1))


def _odds(row: Any) -> Cell:
    ratio, lower, upper = (
        number(math.exp(min(value, 700)), 3) for value in (row.estimate, row.lower, row.upper)
    )
    return Cell(ratio, "" if pd.isna(row.se) else f"{lower} to {upper}")


def _precise(value: float) -> str:
    """A slope per dollar or per day can be tiny."""
    return f"{value:.1e}".replace("-", "−") if 0 < abs(value) < 0.001 else number(value, 3)
