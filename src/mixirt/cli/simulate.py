"""`mixirt simulate`: answers from a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import mixirt as mx
from mixirt.cli.files import read_settings, table_path
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, OutTable, option
from mixirt.cli.results import problems_of, show_table, with_truth
from mixirt.cli.running import current
from mixirt.errors import ModelError, listing

_SOURCE = "A saved model.json; or parameters, in JSON or TOML or as a table like items.csv."


def simulate(
    *,
    source: Annotated[Path, typer.Argument(metavar="FILE", help=_SOURCE)],
    n: Annotated[int | None, option("Options", "N", "The number of people.", "--n", "-n")] = None,
    covariates: Annotated[Path | None, option("Options", "FILE", "A row per person.")] = None,
    truth: Annotated[bool, typer.Option("--truth", help="Add each person's true trait and class.")] = False,
    model: ModelOptions,
    out: OutTable = None,
    as_json: AsJson = False,
    seed: Annotated[int | None, option("Options", "N", "For everything random.")] = None,
) -> None:
    """Draw answers from a saved model, or from a model and its parameters."""
    from mixirt.api.calibrated import table_files
    from mixirt.api.session import give_notices

    current().inputs += table_files(source).values()
    path = table_path(out, "simulated.csv")
    people = None if covariates is None else _table(covariates)
    settings = read_settings(source) if source.suffix.lower() != ".csv" else {"items": _table(source)}
    is_saved = "format" in settings
    if is_saved and model != ModelOptions():
        raise ModelError(f"{source} is a saved model, which model options cannot change. Drop them.")
    if not is_saved and n is None and people is None:
        raise ModelError("Say how many people to draw, as in --n 1000.")
    # A fit's own table names its model. Any other leaves the model to the options.
    if is_saved or "model" in getattr(settings.get("items"), "columns", ()):
        asked = None if model == ModelOptions() else model.build()
        fit = mx.load(source) if is_saved else mx.calibrated(source, asked)
        drawn = fit.simulate(n, 1 if seed is None else seed, people)
        used, problems = fit.model, problems_of(fit)
        if not is_saved:
            give_notices(fit.notices)
    else:
        used, problems = model.build(defaults=settings.pop("model", {})), []
        drawn = mx.simulate(used, settings, n, seed, people)
    table = with_truth(drawn) if truth else drawn.frame
    text = f"Simulated {len(table):,} people from the model [{used.name}], on {listing(drawn.items)}."
    result = {"model": used.to_dict(), "n": len(table), "items": drawn.items, "problems": problems}
    show_table(table, text, result, path, as_json)


def _table(path: Path) -> Any:
    from mixirt.data.files import load
    from mixirt.data.files.layout import FileLayout

    return load(path, FileLayout()).frame
