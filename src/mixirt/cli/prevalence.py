"""`mixirt prevalence`: the share of the population above a severity."""

from pathlib import Path
from typing import Annotated

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, DataFile, OutTable, Seed, Workers, names, number, option
from mixirt.cli.results import data_text, data_used, problems_of, show_table


def prevalence(
    *,
    file: DataFile,
    data: DataOptions,
    model: ModelOptions,
    above: Annotated[list[str], option("Options", "NUMBERS", "One severity, or several.")],
    on: Annotated[str, option("Options", "SCALE", "theta (default), or score: the expected sum.")] = "theta",
    by: Annotated[str | None, option("Options", "COLUMN", "Also within its groups.")] = None,
    start: Annotated[Path | None, option("Options", "FILE", "A saved model, as the only start.")] = None,
    out: OutTable = None,
    as_json: AsJson = False,
    seed: Seed = 1,
    workers: Workers = None,
) -> None:
    """Fit a model, and estimate the share of the population above a severity.

    To use a saved fit, give its model.json as --model and as --start, with the same data and design.
    """
    cuts = [number("--above", text) for text in names(above)]
    answers = data.read(file)
    if by is not None:
        answers.table.find(by, "by")  # refuse a wrong name before the long work
    outputs = Outputs.of_table(out, "prevalence.csv")
    starts = 1 if start else None
    fit = mx.fit(model.build(answers), answers, starts=starts, start=start, seed=seed, workers=workers)
    table = fit.prevalence(cuts, by, on=on)
    used = data_used(answers, fit.record.layout.schema.coding, fit.n)
    result = {"data": used, "model": fit.model.to_dict(), "on": on.lower(), "by": by}
    result |= {"problems": problems_of(fit), "notices": fit.notices}
    show_table(table, f"{data_text(used)}\nModel:    {fit.model.description}", result, outputs, as_json)
