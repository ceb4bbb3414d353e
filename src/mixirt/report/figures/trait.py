"""Figures along the trait or the sum score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mixirt.report.figures.canvas import Target, axes, legend, line, literal, marks, rules
from mixirt.report.item_curves import ItemCurves, Panel
from mixirt.report.looks import FAINT, INK, MUTED, REFERENCE, Look, look
from mixirt.report.result_view import ResultView, subject

_MOSTLY_ANSWERED = 0.9
_MOST_BARS = 45
_GREYS = INK, MUTED, "#8a7350", "#7a5c8e"  # of the special classes


def density(view: ResultView, factor: int, target: Target = None) -> Axes:
    ax = axes(target)
    theta, several = view.theta, view.parameterisation.n_classes > 1
    entries: list[tuple[Any, str]] = []
    total, top = np.zeros(len(theta)), 0.0
    for index, (height, lower, upper) in enumerate(view.shares[:, None, None] * view.densities[factor]):
        ax.fill_between(theta, lower, upper, color=look(index).colour, alpha=0.2, linewidth=0)
        name = view.class_name(index + 1) if several else "Fitted density"
        entries.append((ax.plot(theta, height, **line(look(index)))[0], name))
        total += height
        top = max(top, min(np.nan_to_num(upper).max(), 1.4 * height.max()))
    if view.has_one_scale and (several or view.parameterisation.density.size):
        if several:
            entries.append((ax.plot(theta, total, color=INK, linewidth=1)[0], "Together"))
        normal = _matching_normal(view, factor)
        entries.append((ax.plot(theta, normal, **line(REFERENCE))[0], "Normal"))
        top = max(top, normal.max())
    has_strip = len(view.record.shares) > 1
    top = 1.04 * max(top, total.max())
    ax.set(xlim=theta[[0, -1]], ylim=(0, (top or 1) * (1.17 if has_strip else 1)), ylabel="Density")
    ax.set_xlabel(literal(view.axis_title(factor)))
    if has_strip:
        ax.set_yticks([tick for tick in ax.get_yticks() if tick <= top])
        entries += _share_strip(ax, view, factor)
    legend(ax, entries)
    return ax


def _matching_normal(view: ResultView, factor: int) -> Any:
    """With the mean and SD of all classes together."""
    moments = [draw.moments for draw in view.draws]
    means, variances = np.mean([(m[:, factor], v[:, factor, factor]) for m, v in moments], axis=0)
    mean = view.shares @ means
    variance = view.shares @ (variances + (means - mean) ** 2)
    return np.exp(-0.5 * (view.theta - mean) ** 2 / variance) / np.sqrt(2 * np.pi * variance)


def _share_strip(ax: Axes, view: ResultView, factor: int) -> list[tuple[Any, str]]:
    """The special classes have no curve, so all the shares get a bar of their own."""
    left, entries = 0.0, []
    for number, share in sorted(view.shares_on(factor).items()):
        on_trait = number in view.class_numbers
        colour = (
            look(number - 1).colour if on_trait else _GREYS[max(number - len(view.shares), 0) % len(_GREYS)]
        )
        piece = Rectangle(
            (left, 0.91), share, 0.09, facecolor=colour, edgecolor="white", transform=ax.transAxes
        )
        ax.add_artist(piece)
        name, percent = view.class_name(number), f"{share:.0%}" if share >= 0.01 else f"{share:.1%}"
        if view.parameterisation.n_factors > 1 and name in ("Zero class", "Everyone else"):
            name = "Everyone else" if on_trait else "Zero state"
        # About 46 characters fit across the axes.
        if text := next((text for text in (f"{name}: {percent}", percent) if len(text) < 46 * share), None):
            ax.text(
                left + share / 2, 0.952, literal(text), color="white", fontsize="small", fontweight="bold",
                ha="center", va="center", transform=ax.transAxes,
            )  # fmt: skip
        if not on_trait and text in (None, percent):
            entries.append((piece, f"{name}: {percent}"))
        left += share
    return entries


def sum_scores(shown: Sequence[tuple[ResultView, pd.DataFrame]], target: Target = None) -> Axes:
    """Each table has `score`, `observed`, `expected`, and perhaps `lower` and `upper`."""
    shown = scored_alike(shown)
    ax, total = axes(target), shown[-1][1]["observed"].sum()
    last = max(table.loc[table["observed"] + table["expected"] > 0.5, "score"].max() for _, table in shown)
    width = bar_width(shown[-1][1])
    tables = [_banded(table[table["score"] <= last], width) / total for _, table in shown]
    share = tables[-1]["observed"]
    entries: list[tuple[Any, str]] = [(ax.bar(share.index, share, 0.86 * width, color=FAINT), "Observed")]
    views = [view for view, _ in shown]
    for view, table, (own,) in zip(views, tables, looks(views, by_class=False), strict=True):
        if "lower" in table:
            ax.fill_between(
                table.index, table["lower"], table["upper"], color=own.colour, alpha=0.2, linewidth=0
            )
        (drawn,) = ax.plot(table.index, table["expected"], **line(own) | marks(own, 3.5))
        entries.append((drawn, view.name if len(shown) > 1 else "Expected"))
    ax.margins(x=0.01)
    ax.set(ylim=(0, None), xlabel="Sum score", ylabel="Share of people")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if share.max() > 0.045 else 1))
    rules(ax, "y")
    legend(ax, entries)
    return ax


def scored_alike(shown: Sequence[tuple[ResultView, pd.DataFrame]]) -> list[tuple[ResultView, pd.DataFrame]]:
    """Those whose bars are the last model's. Each model ranks a nominal item's answers by its own slopes."""
    bars = [table.loc[table["observed"] > 0, ["score", "observed"]] for _, table in shown]
    return [
        pair
        for pair, own in zip(shown, bars, strict=True)
        if own.shape == bars[-1].shape and np.allclose(own, bars[-1])
    ]


def bar_width(table: pd.DataFrame) -> int:
    """In scores. On a long test, a bar for each would show little but noise."""
    return int(table.loc[table["observed"] > 0, "score"].max()) // _MOST_BARS + 1


def _banded(table: pd.DataFrame, width: int) -> pd.DataFrame:
    """Indexed by each band's middle. Bounds do not add up, so they go unless a band is one score."""
    columns = ["observed", "expected", *(["lower", "upper"] if width == 1 and "lower" in table else [])]
    return table[columns].groupby(table["score"] // width * width + (width - 1) / 2).sum()


def information(views: Sequence[ResultView], factor: int, target: Target = None) -> Axes:
    """Where many answers are missing, as with booklets, each item counts by the share who answered it."""
    own = subject(views)
    name, is_lone = own.factors[factor], len(own.factors) == 1
    views = [view for view in views if name in view.factors or (is_lone and len(view.factors) == 1)]
    ax, theta, entries = axes(target), views[-1].theta, []
    among = sum(not view.is_reference for view in views)
    for view, by_class in zip(views, looks(views), strict=True):
        position = view.factor(name) if name in view.factors else 0
        curves = usual_information(view, position, theta)
        for index, series in enumerate(view.series_names(among, np.allclose(curves, curves[0]))):
            entries.append((ax.plot(theta, curves[index], **line(by_class[index]))[0], series))
    label = "Information per person" if is_sparse(own) else "Test information"
    ax.set(xlim=theta[[0, -1]], ylim=(0, None), xlabel=literal(own.axis_title(factor)), ylabel=label)
    rules(ax, "y")
    legend(ax, entries if len(entries) > 1 else [])
    return ax


def is_sparse(view: ResultView) -> bool:
    return bool(view.answered.mean() < _MOSTLY_ANSWERED)


def usual_information(view: ResultView, factor: int, theta: Any) -> Any:
    """[class, theta]"""
    weight = view.answered if is_sparse(view) else np.ones(len(view.answered))
    return ItemCurves(view).information(factor, theta, weight)


def item(panel: Panel, target: Target = None) -> Axes:
    ax, entries = axes(target), []
    for curve in panel.curves:
        (drawn,) = ax.plot(panel.theta, curve.height, **line(look(curve.look)))
        (points,) = ax.plot(*curve.points.T, linestyle="none", clip_on=False, **marks(look(curve.look), 4.5))
        entries.append(((drawn, points) if len(curve.points) else drawn, curve.label))
    ylabel = f"{literal(panel.item, 24)}: {literal(panel.quantity)}"
    ax.set(xlim=panel.theta[[0, -1]], ylim=(-0.02 * panel.top, 1.02 * panel.top), ylabel=ylabel)
    ax.set_xlabel(literal(panel.axis))
    rules(ax, "y")
    legend(ax, entries if len(entries) > 1 else [])
    return ax


def looks(views: Sequence[ResultView], by_class: bool = True) -> list[list[Look]]:
    """Per model, a look for each class. The reference is grey, so that each class keeps its colour."""
    taken, found = 0, []
    for view in views:
        count = view.parameterisation.n_classes if by_class else 1
        if view.is_reference and len(views) > 1:
            later = [replace(REFERENCE, marker=look(k).marker, dashes=(1, k)) for k in range(1, count)]
            found.append([REFERENCE, *later])
        else:
            found.append([look(taken + k) for k in range(count)])
            taken += count
    return found
