"""What every figure shares: its axes, its legend, and users' text kept literal."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixirt.errors import MixirtError
from mixirt.report.looks import RULE, Look
from mixirt.report.text import printable

WIDTH, HEIGHT = 4.5, 3.3  # inches: half a page, and about the width of a phone
_ACROSS = 59  # characters of a legend
BEYOND = "beyond"  # the id of the arrowheads that stand for values off an axis


class Detached:
    """Given as `ax`, it asks for a new figure that pyplot knows nothing of."""


Target = Axes | Detached | None


def new_figure(target: Detached | None, width: float, height: float) -> Figure:
    if target is not None:
        return Figure((width, height), layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def axes(target: Target, height: float = HEIGHT) -> Axes:
    """The user's own axes keep their style."""
    if isinstance(target, Axes):
        return target
    if not isinstance(target, Detached | None):
        raise MixirtError(f"`ax` must be one Matplotlib Axes, not {type(target).__name__}.")
    return dressed(new_figure(target, WIDTH, height).add_subplot())


def dressed(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def rules(ax: Axes, axis: Any) -> None:
    ax.grid(axis=axis, color=RULE, linewidth=0.8)
    ax.set_axisbelow(True)


def literal(text: str, most: int = 44) -> str:
    """Matplotlib would read the text between two dollar signs as mathematics."""
    text = printable(text)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"  # names tend to differ at one end
    return text.replace("$", r"\$")


def line(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "linestyle": (0, look.dashes), "linewidth": 1.3 if look.hollow else 1.8}


def marks(look: Look, size: float = 5) -> dict[str, Any]:
    face = "white" if look.hollow else look.colour
    return {"color": look.colour, "marker": look.marker, "markersize": size, "markerfacecolor": face}


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """Above the axes, where it covers nothing."""
    if not entries:
        return
    labels = [literal(label) for _, label in entries]
    widths = [len(label) + 6 for label in labels]  # in characters, with the handle
    columns = len(labels) if sum(widths) <= _ACROSS else max(_ACROSS // max(widths), 1)
    ax.legend(
        [handle for handle, _ in entries], labels, ncols=columns, loc="lower right", bbox_to_anchor=(1, 1),
        frameon=False, fontsize="small", borderaxespad=0.2, columnspacing=1, handletextpad=0.5,
    )  # fmt: skip
