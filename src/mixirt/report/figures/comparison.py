"""The rival explanations side by side, and the spread of people along the difference between two classes."""

from matplotlib.axes import Axes

from mixirt.analysis.continuum import Contest
from mixirt.analysis.verdict import Findings
from mixirt.report.explanations import explanations
from mixirt.report.figures.canvas import Target, axes
from mixirt.report.looks import FAINT, INK, look


def comparison(findings: Findings, target: Target = None) -> Axes:
    table = explanations(findings)
    ax, rows = axes(target, 0.8 + 0.3 * len(table)), range(len(table))
    bars = ax.barh(
        rows, table["delta_bic"], 0.66, color=[look(0).colour if c else FAINT for c in table["chosen"]]
    )
    notes = [
        f"{gap:,.{1 if 0 < gap < 10 else 0}f}" + " †" * (not sound) + " (chosen)" * chosen
        for gap, sound, chosen in zip(table["delta_bic"], table["sound"], table["chosen"], strict=True)
    ]
    labels = ax.bar_label(bars, notes, padding=4, fontsize="small")
    ax.set_yticks(rows, table["explanation"])
    for chosen, *texts in zip(table["chosen"], labels, ax.get_yticklabels(), strict=True):
        for text in texts if chosen else ():
            text.set(fontweight="bold", color=INK)
    name = "Design BIC" if "design_bic" in table else "BIC"
    ax.set(xlim=(0, 1.45 * max(table["delta_bic"].max(), 10)), ylim=(len(table) - 0.5, -0.5))
    ax.set_xlabel(f"{name} above the lowest")
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="y", length=0)
    return ax


def kinds_or_degrees(contest: Contest, target: Target = None) -> Axes:
    ax, table = axes(target, 2.6), contest.distribution
    width = 0.9 * table["position"].diff().max()
    ax.bar(table["position"], 100 * table["share"], width, color=look(0).colour)
    ax.set_xticks([0, 1], [f"Class {contest.classes.linking.numbers[c]}" for c in contest.pair])
    ax.set(xlabel="Position along the difference between the classes", ylabel="Percent of their people")
    return ax
