"""Figures of what each item measures: its information, and its thresholds beside the people."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixirt.errors import ModelError
from mixirt.report.figures.canvas import Target, axes, legend, line, literal, marks, rules
from mixirt.report.looks import FAINT, look
from mixirt.report.result_view import ResultView

_MOST_NAMED = 6


def item_information(table: pd.DataFrame, axis: str, target: Target = None) -> Axes:
    """From one class's rows of `fit.information`."""
    ax, curves = axes(target), table.pivot(index="theta", columns="item", values="information")
    order = curves.sum().sort_values(ascending=False).index
    rest = ax.plot(curves[order[_MOST_NAMED:]], color=FAINT, linewidth=1) if len(order) > _MOST_NAMED else []
    entries = [
        (ax.plot(curves[name], **line(look(k)))[0], name) for k, name in enumerate(order[:_MOST_NAMED])
    ]
    ax.set(xlim=curves.index[[0, -1]], ylim=(0, None), xlabel=literal(axis), ylabel="Item information")
    rules(ax, "y")
    legend(ax, entries + [(drawn, "Other items") for drawn in rest[:1]])
    return ax


def wright_map(view: ResultView, factor: int, positions: list[int], target: Target = None) -> Axes:
    specs, draw = view.parameterisation.items, view.draws[0]
    thresholds = {
        specs[j].name: draw.params.location[:, j, : len(specs[j].steps)]  # [class, step]
        for j in positions
        if specs[j].has_location and specs[j].factors == (factor,)
    }
    if not thresholds:
        raise ModelError("A Wright map shows thresholds on one factor, and none of these items has any.")
    names = sorted(thresholds, key=lambda name: thresholds[name][0].mean())
    count = len(view.shares) if view.items_differ else 1
    ax, room, entries = axes(target, 2 + 0.12 * (1 + count / 2) * len(names)), 2 + len(names) / 5, []
    heights = view.shares[:, None] * draw.density(view.theta)[:, factor]
    for c, height in enumerate(len(names) + room * heights / heights.max()):
        ax.fill_between(view.theta, len(names), height, color=look(c).colour, alpha=0.2, linewidth=0)
        entries.append((ax.plot(view.theta, height, **line(look(c)))[0], view.class_name(c + 1)))
    for row, c in np.ndindex(len(names), count):
        own = thresholds[names[row]][c]
        place = np.full(len(own), row + 0.6 * (c - (count - 1) / 2) / count)
        ax.plot(own, place, linewidth=0.8, **marks(look(c), 4))
    every = np.concatenate([view.theta, *(own.ravel() for own in thresholds.values())])
    ax.set_yticks(
        [*range(len(names)), len(names) + room / 2], [*(literal(name, 24) for name in names), "People"]
    )
    span = np.ptp(view.theta)
    ends = np.clip(
        [every.min() - 0.02 * span, every.max() + 0.02 * span], view.theta[0] - span, view.theta[-1] + span
    )
    ax.set(xlim=ends, ylim=(-0.8, len(names) + 1.05 * room), xlabel=literal(view.axis_title(factor)))
    ax.tick_params(axis="y", length=0, labelsize="small")
    rules(ax, "x")
    legend(ax, entries if len(entries) > 1 else [])
    return ax
