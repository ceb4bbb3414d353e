"""From blocks to HTML."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import mixirt
from mixirt.arrays import Floats
from mixirt.data.outputs import is_among, write_file
from mixirt.errors import MixirtError
from mixirt.report.item_curves import Panel
from mixirt.report.looks import INK, MUTED, look
from mixirt.report.page.blocks import Block, Figure, Page
from mixirt.report.text import printable

# Text stays text, and is set by the browser in a font no wider than the one that it was measured in.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mixirt",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], MUTED),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 9),
}
_FONTS = b"'Helvetica Neue', Arial, 'Liberation Sans'"
_PLOT_AREA = 22, 6, 172, 100  # left, top, width and height of a gallery panel, as in the template


def figure(title: str, caption: str, draw: Callable[..., Any], *arguments: Any) -> Figure:
    """`draw` is a figure function, and `arguments` are those before its target."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    from mixirt.report.figures.canvas import BEYOND, Detached

    with _our_style():
        drawn, file = draw(*arguments, Detached()).figure, io.BytesIO()
        # Not savefig, which would draw everything twice.
        FigureCanvasSVG(drawn).print_svg(file, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))  # type: ignore[no-untyped-call]
    svg = file.getvalue()
    if any(line.get_gid() == BEYOND for line in drawn.axes[0].lines):
        caption += " An arrowhead stands for a value beyond the axis."
    return Figure(title, caption, svg[svg.index(b"<svg") :].replace(b"'DejaVu Sans'", _FONTS))


@contextmanager
def _our_style() -> Iterator[None]:
    """The user's Matplotlib settings change nothing in a report."""
    from matplotlib import style

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def checked_target(path: object, inputs: Iterable[Path]) -> Path:
    if not isinstance(path, str | PathLike):
        raise MixirtError(f"report takes the path of the file to write, such as 'report.html', not {path!r}.")
    target = Path(path).expanduser()
    if is_among(target, inputs):
        raise MixirtError(f"{path} is a file that the data were read from. Give the report another name.")
    return target


def write(page: Page, path: str | PathLike[str], force: bool) -> None:
    write_file(path, _render("report.html", page=page, version=mixirt.__version__), force)


def fragment(headline: str, about: str, blocks: Iterable[Block]) -> str:
    """For a notebook, whose own colours and fonts it takes."""
    return _render("notebook.html", headline=headline, about=about, blocks=blocks)


def _render(template: str, **values: Any) -> str:
    numbers = {"Figure": count(1), "Table": count(1)}
    numbered = lambda kind: f"{kind} {next(numbers[kind])}"  # noqa: E731
    return _environment().get_template(template).render(values, numbered=numbered)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mixirt.report.page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
        finalize=lambda value: (
            printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.globals.update(look=look, placed=_placed, path=_path, ticks=_ticks)
    return environment


# Hundreds of Matplotlib axes would take many seconds, so a gallery's panels are plain SVG from the template.


def _placed(panel: Panel, theta: Floats, height: Floats) -> list[list[float]]:
    left, top, width, tall = _PLOT_AREA
    x = left + width * (theta - panel.theta[0]) / np.ptp(panel.theta)
    places: list[list[float]] = np.column_stack([x, top + tall * (1 - height / panel.top)]).round(1).tolist()
    return places


def _path(panel: Panel, height: Floats) -> str:
    return "M" + " ".join(f"{x:g} {y:g}" for x, y in _placed(panel, panel.theta[::2], height[::2]))


def _ticks(panel: Panel) -> list[tuple[float, str]]:
    step = np.ceil(np.ptp(panel.theta) / 5)
    values = step * np.arange(np.ceil(panel.theta[0] / step), panel.theta[-1] / step) + 0
    places = _placed(panel, values, 0 * values)
    return [(x, f"{value:g}".replace("-", "−")) for (x, _), value in zip(places, values, strict=True)]
