"""`mixirt information`: what each item measures."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from mixirt.cli import terminal
from mixirt.cli.calibration_options import Calibration, CalibrationOptions, Factor, Items, selected
from mixirt.cli.files import Content, Outputs
from mixirt.cli.options import AsJson, OutFolder, Texts, names, number, option
from mixirt.cli.results import show_table


def information(
    *,
    saved: Calibration,
    theta: Annotated[Texts, option("Options", "NUMBERS", "The values of the trait.")] = None,
    items: Items = None,
    factor: Factor = None,
    given: CalibrationOptions,
    out: OutFolder = None,
    as_json: AsJson = False,
) -> None:
    """Each item's information. With --out, also its figure and a Wright map, of --factor or the first."""
    (fit,) = given.fits(saved)
    outputs = Outputs(out, ["information.csv", "item_information.png", "wright_map.png"], "information")
    chosen: dict[str, Any] = {"items": selected(items), "factor": factor}
    table = fit.information([number("--theta", value) for value in names(theta)] or None, **chosen)
    text, result = f"Item information, from the model [{fit.model.name}]", {"model": fit.model.to_dict()}
    if not out:
        return show_table(table, text, result, outputs, as_json)

    def draw(plot: Any, path: Path) -> None:
        from mixirt.report.figures.canvas import Detached

        plot(Detached(), **chosen).figure.savefig(path, dpi=200)

    chosen["factor"] = table["factor"].iloc[0] if "factor" in table else None
    contents: dict[str, Content] = {"information.csv": table}
    contents["item_information.png"] = partial(draw, fit.plot_item_information)
    if any(
        item.has_location and item.name in set(table["item"]) for item in fit.record.parameterisation.items
    ):
        contents["wright_map.png"] = partial(draw, fit.plot_wright_map)
    return terminal.show(text, result, as_json, outputs.write(contents), fit.notices)
