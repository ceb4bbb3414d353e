"""Figures 1-4 of Wall, Park & Moustaki (2015), from a run of wall2015. reproductions.py calls this."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from PIL import Image

import mixirt as mx
from mixirt.report.figures.canvas import dressed, line, marks
from mixirt.report.looks import FAINT, INK, look

FITS = ["normal", "two-class", "three-class", "four-class"]
KINDS = {"discrimination": "Discrimination", "difficulty": "Severity"}
SCENARIOS = {"zero-75": "75% in the zero class", "zero-25": "25% in the zero class"}


def draw_figures(results, folder):
    figures = [
        mean_estimates(results, SCENARIOS, "three-class"),
        spread_of_discriminations(results),
        scores(),
        mean_estimates(results, {"bimodal": "Bimodal, 50% in the zero class"}, "four-class"),
    ]
    for number, figure in enumerate(figures, start=1):
        figure.savefig(path := folder / f"wall2015-figure-{number}.png", dpi=100)
        Image.open(path).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def mean_estimates(results, scenarios, overfitted):
    figure = Figure((8, 3 * len(scenarios) + 0.4), layout="constrained")
    axes = figure.subplots(len(scenarios), 2, squeeze=False)
    for row, (scenario, title) in zip(axes, scenarios.items(), strict=True):
        for ax, (kind, label) in zip(row, KINDS.items(), strict=True):
            table = results.parameters
            table = table[(table["scenario"] == scenario) & (table["parameter"] == kind)]
            truth = table.loc[table["fit"] == "normal", "truth"]
            items = range(1, len(truth) + 1)
            ax.plot(items, truth, color=FAINT, linewidth=6, label="truth")
            for fit, rows in table.groupby("fit", sort=False):
                style = look(FITS.index(fit))
                ax.plot(items, rows["mean"], label=fit, **line(style) | marks(style, 4))
                if fit == overfitted:
                    ax.plot(items, rows["median"], "x", color=INK, markersize=5, label=f"{fit}, median")
            dressed(ax).set(xlabel="Item", ylabel=label, xticks=items)
            ax.set_title(title, fontsize="medium")
    legend = axes[0, 0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=6, frameon=False, fontsize="small")
    return figure


def spread_of_discriminations(results):
    figure = Figure((8, 3), layout="constrained")
    table = results.estimates.query("scenario == 'zero-75' and parameter == 'discrimination'")
    for ax, (fit, rows) in zip(
        figure.subplots(1, 3, sharey=True), table.groupby("fit", sort=False), strict=True
    ):
        by_item = [values for _, values in rows.groupby("item", sort=False)["estimate"]]
        ax.axhline(1, color=FAINT, linewidth=3)
        ax.boxplot(by_item, flierprops={"markersize": 2}, medianprops={"color": look(FITS.index(fit)).colour})
        dressed(ax).set(xlabel="Item", yscale="log")
        ax.set_yticks([0.5, 1, 2, 4], ["0.5", "1", "2", "4"])
        ax.yaxis.set_minor_formatter(NullFormatter())
        ax.set_title(fit, fontsize="medium")
    figure.axes[0].set_ylabel("Discrimination")
    return figure


def scores():
    """The first replication, without the people who have no symptom."""
    figure = Figure((8, 5.6), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey=True)
    for column, (scenario, title) in zip(axes.T, SCENARIOS.items(), strict=True):
        data = mx.study.replay("wall2015", {"scenario": scenario})
        some = data.frame.sum(axis=1) > 0
        for ax, fit in zip(column, ("two-class", "normal"), strict=True):
            score = mx.study.replay("wall2015", {"scenario": scenario}, fit=fit).score()["theta"][some]
            truth = data.truth["theta"][some]
            ax.axline((0, 0), slope=1, color=FAINT)
            ax.plot(truth, score, ".", markersize=2, color=look(FITS.index(fit)).colour)
            words = f"r = {truth.corr(score):.3f}, RMSE {((score - truth) ** 2).mean() ** 0.5:.2f}"
            dressed(ax).text(0.03, 0.92, words, transform=ax.transAxes)
            ax.set_title(f"{title}: {fit}", fontsize="medium")
    figure.supxlabel("True trait", fontsize="medium")
    figure.supylabel("Score", fontsize="medium")
    return figure
