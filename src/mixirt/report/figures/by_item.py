"""Figures with a value for each item: a row per item while they fit a page, and a scatter beyond that."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from mixirt.arrays import Floats
from mixirt.errors import MixirtError, listing
from mixirt.report.figures import canvas
from mixirt.report.figures.canvas import Target, axes, legend, line, literal, marks, rules
from mixirt.report.figures.trait import looks
from mixirt.report.item_curves import ItemCurves
from mixirt.report.looks import FAINT, INK, MUTED, RULE, Look, look
from mixirt.report.result_view import ResultView, subject
from mixirt.report.tables import items_differ, with_specific_merged

_TALLEST = 7.6  # inches of rows
_NAMED = 3  # points in a scatter
_DIVERGING = LinearSegmentedColormap.from_list("", ["#ec9a5c", "#f7f8fa", "#62aede"])
_BOUNDS = ["estimate", "lower", "upper"]

Items = list[str] | None


@dataclass(frozen=True)
class Series:
    label: str
    look: Look
    table: pd.DataFrame  # item, parameter, factor, estimate, lower, upper


def has_rows(views: Sequence[ResultView], joined: bool = False) -> bool:
    series = 1 if joined else sum(view.parameterisation.n_classes for view in views)
    return _rows_height(len(subject(views).item_names), series) <= _TALLEST


def has_locations(view: ResultView, items: Items = None) -> bool:
    return any(item.has_location for item in view.parameterisation.items if not items or item.name in items)


def has_means(view: ResultView, items: Items = None) -> bool:
    """Letters have none."""
    return not set(items or view.item_names) <= set(view.parameterisation.schema.recipe.lettered)


def discriminations(views: Sequence[ResultView], target: Target = None, items: Items = None) -> Axes:
    """On the correlated factors. A nominal item has one for each answer after the first."""
    subject(views).factor(None)
    specific = [name for view in views for name in view.parameterisation.latent.specific]
    series = _series(views, lambda table: table[table["factor"].notna() & ~table["factor"].isin(specific)])
    return _draw(views, series, "Discrimination", target, items)


def severities(views: Sequence[ResultView], target: Target = None, items: Items = None) -> Axes:
    if not has_locations(subject(views), items):
        raise MixirtError(
            "None of these items has a difficulty or thresholds, which need ordered answers and one factor. "
            "Use plot_item() or plot_profiles()."
        )
    ordinal = subject(views).parameterisation.has_step.shape[1] > 1
    label = "Severity (thresholds)" if ordinal else "Severity (difficulty)"
    return _draw(views, _series(views, _locations), label, target, items)


def parameters(views: Sequence[ResultView], pair: Any = None, items: Items = None) -> tuple[Axes, Axes]:
    if pair is None:
        series = sum(view.parameterisation.n_classes for view in views)
        rows = _rows_height(len(items or subject(views).item_names), series)
        height = rows + 1.1 if items or has_rows(views) else canvas.WIDTH
        pair = [canvas.dressed(ax) for ax in canvas.new_figure(None, 2 * canvas.WIDTH, height).subplots(1, 2)]
    elif np.shape(pair) != (2,):
        raise MixirtError("plot_parameters draws two panels, so `ax` must be two Matplotlib Axes.")
    return discriminations(views, pair[0], items), severities(views, pair[1], items)


def profiles(view: ResultView, target: Target = None, items: Items = None) -> Axes:
    """Each class's difficulties or mean thresholds; or, if the items have none, its share of each answer."""
    if not has_locations(view, items):
        return answer_shares(view, target, items)

    def mean_location(table: pd.DataFrame) -> pd.DataFrame:
        return _without_intervals(_locations(table).groupby("item", sort=False)["estimate"].mean())

    label = "Mean threshold" if view.parameterisation.has_step.shape[1] > 1 else "Difficulty"
    return _draw([view], _series([view], mean_location), label, target, items, joined=True)


def mean_answers(view: ResultView, target: Target = None, items: Items = None) -> Axes:
    if not has_means(view, items):
        raise MixirtError("The answers to these items are letters, which have no mean. Use plot_profiles().")
    means = pd.DataFrame(ItemCurves(view).mean_answers(), view.item_names)
    means = means.drop(list(view.parameterisation.schema.recipe.lettered), errors="ignore")
    series = [
        Series(name, look(c), _without_intervals(means[c].dropna()))
        for c, name in enumerate(view.series_names(0))
    ]
    is_binary = all(item.scores == (0, 1) for item in view.parameterisation.items)
    label = "Share giving the higher answer" if is_binary else "Mean answer"
    return _draw([view], series, label + _left_out(view), target, items, joined=True)


def answer_shares(view: ResultView, target: Target = None, items: Items = None) -> Axes:
    """A stacked bar for each item and class."""
    items, shares = items or view.item_names, ItemCurves(view).category_shares
    columns = [*map(view.class_name, view.class_numbers)]
    ax = _table_axes(target, items, columns, f"Share of each answer{_left_out(view)}")
    bars, names = defaultdict[int, list[Any]](list), defaultdict[int, set[str]](set)  # by score
    for row, j in enumerate(map(view.position, items)):
        widths = 0.92 * np.nan_to_num(shares[j])
        lefts = widths.cumsum(axis=1) - widths + np.arange(len(widths))[:, None] - 0.46
        for score, name, width, left in zip(
            view.parameterisation.items[j].scores, view.answer_names(j), widths.T, lefts.T, strict=True
        ):
            bars[score] += zip([row] * len(width), width, left, strict=True)
            names[score].add(name)
    entries, is_coded_alike = [], all(len(own) == 1 for own in names.values())
    for score, own in sorted(bars.items()):
        rows, widths, lefts = np.transpose(own)
        colour = colormaps["viridis_r"](score / max(bars)) if score else FAINT
        label = min(names[score]) if is_coded_alike else f"Lowest + {score}"
        entries.append((ax.barh(rows, widths, 0.78, lefts, color=colour), label))
    legend(ax, entries)
    return ax


def loadings(view: ResultView, number: int, target: Target = None, items: Items = None) -> Axes:
    """A shaded cell for each loading of a class."""
    table = with_specific_merged(view.loadings[view.loadings["class"] == number], view.parameterisation)
    columns = list(dict.fromkeys([*view.factors, *table["factor"]]))
    if items:
        table = table[table["item"].isin(items)]
    if table.empty:
        raise MixirtError("There are no loadings to draw: they need items with ordered answers, and a trait.")
    items = items or table["item"].unique().tolist()
    values = table.pivot(index="item", columns="factor", values="loading").reindex(items, columns=columns)
    ax = _table_axes(target, items, columns, "Standardised loading")
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    ax.pcolormesh(*edges, values, cmap=_DIVERGING, vmin=-1, vmax=1, edgecolor="white", linewidth=1)
    for (row, column), value in np.ndenumerate(values.to_numpy()):
        if np.isfinite(value):
            text = f"{value:z.2f}".replace("-", "−")
            ax.text(column, row, text, ha="center", va="center_baseline", fontsize="small", color=INK)
    return ax


def _locations(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["parameter"].str.startswith(("difficulty", "threshold"))]


def _left_out(view: ResultView) -> str:
    """A line for the axis of a figure whose answers come from the items' curves alone."""
    labels = [special.label(special.value) for special in view.parameterisation.specials]
    return f"\n{fill(f'(without the {listing(labels)})', 40)}" if labels else ""


def _without_intervals(by_item: pd.Series) -> pd.DataFrame:
    table = pd.DataFrame({"item": by_item.index, "estimate": by_item.to_numpy()})
    return table.assign(parameter="", factor=np.nan, lower=np.nan, upper=np.nan)


def _series(views: Sequence[ResultView], pick: Callable[[pd.DataFrame], pd.DataFrame]) -> list[Series]:
    among, series = sum(not view.is_reference for view in views), []
    for view, own in zip(views, looks(views), strict=True):
        tables = [pick(view.items[view.items["class"] == k]) for k in view.class_numbers]
        if are_alike := not items_differ(every := pd.concat(tables)):
            tables = [every.drop_duplicates(["item", "parameter", "factor"])]
        names = view.series_names(among, are_alike)
        series += [Series(name, own[c], tables[c]) for c, name in enumerate(names)]
    return series


def _rows_height(items: int, series: int) -> float:
    return items * max(0.2, 0.085 * series + 0.07)


def _draw(
    views: Sequence[ResultView], series: list[Series], label: str, target: Target, items: Items,
    joined: bool = False,
) -> Axes:  # fmt: skip
    series = [one for one in series if len(one.table)]
    if items or has_rows(views, joined):
        with_values = {item for one in series for item in one.table["item"]}
        items = [item for item in items or subject(views).item_names if item in with_values]
        per_item = 1 if joined else len(series)
        ax = axes(target, max(_rows_height(len(items), per_item) + 1.0, min(0.28 * len(items) + 1, 3.6), 2.4))
        entries = _draw_rows(ax, series, items, joined)
        ax.set_xlabel(label)
    elif len(series) > 1:
        ax = axes(target, 3.9)
        entries = _draw_against_first(ax, series, label)
    else:
        ax, entries = axes(target), []
        _draw_ranked(ax, series[0], label)
    legend(ax, entries if len(entries) > 1 else [])
    return ax


def _limits(tables: Sequence[pd.DataFrame]) -> tuple[float, float]:
    """One runaway estimate or huge interval must not squash the rest."""
    values = np.concatenate([table[_BOUNDS].to_numpy(float) for table in tables])
    low, high = np.nanquantile(values[:, 0], [0.25, 0.75], method="nearest")
    outlier_gap = 3 * max(high - low, 1.0)
    inside = values[(low - outlier_gap <= values[:, 0]) & (values[:, 0] <= high + outlier_gap)]
    spare = max(0.3 * np.ptp(inside[:, 0]), 0.3)
    low = max(np.nanmin(inside), inside[:, 0].min() - spare)
    high = min(np.nanmax(inside), inside[:, 0].max() + spare)
    margin = 0.05 * (high - low) or 0.5
    return low - margin, high + margin


def _dots(ax: Axes, x: Floats, y: Floats, own: Look, size: float) -> Any:
    """A value beyond the axes, whose limits must be set, becomes an arrow at their edge."""
    (left, right), (bottom, top) = ax.get_xlim(), sorted(ax.get_ylim())
    beyond = {"<": x < left, ">": x > right, "v": y < bottom, "^": y > top}
    for arrow, which in beyond.items():
        if which.any():
            place = np.clip(x[which], left, right), np.clip(y[which], bottom, top)
            style: dict[str, Any] = marks(own, 8) | {"marker": {"<": 4, ">": 5, "^": 6, "v": 7}[arrow]}
            ax.plot(*place, linestyle="none", clip_on=False, gid=canvas.BEYOND, **style)
    return ax.plot(x, y, linestyle="none", **marks(own, size))[0]


def _name_rows(ax: Axes, items: list[str]) -> None:
    names = [literal(item, 22) for item in items]
    if len(set(names)) < len(names):  # shortened, they look alike
        names = [f"{row}. {name}" for row, name in enumerate(names, start=1)]
    ax.set_yticks(range(len(items)), names)
    ax.set_ylim(len(items) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def _table_axes(target: Target, items: list[str], columns: list[str], label: str) -> Axes:
    """With a row for each item, and a column of width 1 centred on each whole number."""
    ax = axes(target, 1.3 + 0.19 * max(len(items), 4))
    _name_rows(ax, items)
    names = [literal(name, 18) for name in columns]
    is_crowded = len(names) * max(map(len, names)) > 40
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(range(len(names)), names, **slant)
    ax.set(xlim=(-0.5, len(names) - 0.5), xlabel=label)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _draw_rows(ax: Axes, series: list[Series], items: list[str], joined: bool) -> list[tuple[Any, str]]:
    row_of = {item: row for row, item in enumerate(items)}
    tables = [one.table.assign(row=one.table["item"].map(row_of)).dropna(subset="row") for one in series]
    _name_rows(ax, items)
    ax.set_xlim(_limits(tables))
    step, entries = 0 if joined else min(0.72 / len(series), 0.3), list[tuple[Any, str]]()
    for index, (one, table) in enumerate(zip(series, tables, strict=True)):
        table = table.sort_values("row", kind="stable")
        x, y = table["estimate"].to_numpy(), table["row"].to_numpy() + step * (index - (len(series) - 1) / 2)
        if joined:
            (thread,) = ax.plot(np.clip(x, *ax.get_xlim()), y, **line(one.look))
            thread.set_linewidth(1.1)
        elif table["row"].duplicated().any():
            ends = pd.Series(x).groupby(y).agg(["min", "max"])
            ax.hlines(ends.index, ends["min"], ends["max"], color=one.look.colour, linewidth=0.7, alpha=0.55)
        elif table["lower"].notna().any():
            ax.hlines(y, table["lower"], table["upper"], color=one.look.colour, linewidth=1.1)
        if (one.table.groupby("item")["factor"].nunique() > 1).any():  # then a dot must tell its factor
            for factor in one.table["factor"].unique():
                own, on = look(len(entries)), (table["factor"] == factor).to_numpy()
                own = replace(one.look, marker=own.marker) if len(series) > 1 else own
                label = f"{one.label}: " * (len(series) > 1) + factor
                entries.append((_dots(ax, x[on], y[on], own, 4.5), label))
        else:
            dots = _dots(ax, x, y, one.look, 4.5)
            entries.append(((thread, dots) if joined else dots, one.label))
    if not joined:
        edges = np.arange(len(items) - 1) + 0.5
        ax.hlines(edges, 0, 1, transform=ax.get_yaxis_transform(), color=RULE, linewidth=0.8, zorder=0)
    rules(ax, "both" if joined else "x")
    return entries


def _draw_against_first(ax: Axes, series: list[Series], label: str) -> list[tuple[Any, str]]:
    first, others = series[0], series[1:]
    limits = _limits([one.table.assign(lower=np.nan, upper=np.nan) for one in series])
    label, *note = label.partition("\n")
    ax.set(xlim=limits, ylim=limits, xlabel=f"{label}: {literal(first.label, 24)}{''.join(note)}")
    ax.set_ylabel(label if len(others) > 1 else literal(others[0].label, 36))
    ax.plot(limits, limits, color=MUTED, linewidth=0.8)
    keys = ["item", "parameter", *["factor"] * bool(first.table.duplicated(["item", "parameter"]).any())]
    pairs = [first.table.merge(one.table, on=keys) for one in others]
    entries = [
        (_dots(ax, pair["estimate_x"].to_numpy(), pair["estimate_y"].to_numpy(), one.look, 3.5), one.label)
        for one, pair in zip(others, pairs, strict=True)
    ]
    every = pd.concat(pairs, ignore_index=True)
    order = np.argsort(-np.abs(every["estimate_y"] - every["estimate_x"]).to_numpy(), kind="stable")
    farthest = every.iloc[order].drop_duplicates("item").head(_NAMED)
    _name_points(ax, farthest["item"], farthest["estimate_x"], farthest["estimate_y"])
    rules(ax, "both")
    return entries


def _draw_ranked(ax: Axes, one: Series, label: str) -> None:
    table = one.table
    order = table.groupby("item", sort=False)["estimate"].mean().rank(method="first")
    rank = table["item"].map(order).to_numpy()
    ax.set(xlim=(-0.02 * len(order), 1.02 * len(order) + 1), ylim=_limits([table]))
    ax.set(xlabel="Items, from lowest to highest", ylabel=label)
    ax.vlines(rank, table["lower"], table["upper"], color=FAINT, linewidth=1)
    _dots(ax, rank, table["estimate"].to_numpy(), one.look, 2.5)
    ends = table.assign(rank=rank).sort_values(["rank", "estimate"]).iloc[[0, -1]]
    _name_points(ax, ends["item"], ends["rank"], ends["estimate"])
    rules(ax, "y")


def _name_points(ax: Axes, names: Any, xs: Any, ys: Any) -> None:
    """Names beside their points, but for one that would overprint another."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    placed: list[tuple[float, float]] = []
    for name, x, y in zip(names, xs, ys, strict=True):
        across, up = np.clip([(x - left) / (right - left), (y - bottom) / (top - bottom)], 0, 1)
        if all(abs(across - a) > 0.3 or abs(up - b) > 0.05 for a, b in placed):
            placed.append((across, up))
            side = 1 if across < 0.5 else -1
            ax.annotate(
                literal(name, 22), (across, up), (14 * side, 0), "axes fraction", "offset points",
                va="center", ha="left" if side > 0 else "right", fontsize="small", color=MUTED,
                arrowprops={"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 1},
            )  # fmt: skip
