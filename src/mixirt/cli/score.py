"""`mixirt score`: a saved model on any rows."""

from pathlib import Path
from typing import Annotated

import typer

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.options import AsJson, DataFile, OutTable, Seed, Texts, option
from mixirt.cli.results import data_text, data_used, problems_of, show_table
from mixirt.errors import ModelError, listing


def score(
    *,
    saved: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.json.")],
    file: DataFile,
    data: DataOptions,
    method: Annotated[str, typer.Option(metavar="NAME", help="eap, map or wle.")] = "eap",
    plausible_values: Annotated[
        int | None, option("Options", "N", "Add N draws of factors and class.")
    ] = None,
    condition_on: Annotated[
        Texts, option("Options", "COLUMNS", "For those draws, or none. By default every usable column.")
    ] = None,
    out: OutTable = None,
    as_json: AsJson = False,
    seed: Seed = 1,
) -> None:
    """Score people with a saved model: a row for every row of FILE.

    The file is read as the model's own data were, unless options say otherwise.
    """
    from mixirt.model.spec import whole_number

    if plausible_values is not None:
        whole_number("plausible_values", plausible_values, 1, 100_000)
    elif condition_on:
        raise ModelError("--condition-on needs --plausible-values.")
    fit = mx.load(saved)
    schema = fit.record.parameterisation.schema
    answers = data.read(file, like=schema)
    if data.reverse and (others := set(answers.reverse) - set(schema.coding.reversed)):
        raise ModelError(
            f"The model did not reverse {listing(sorted(others))}. Drop --reverse, or fit again."
        )
    outputs = Outputs.of_table(out, "scores.csv")
    scores = fit.score(answers, method=method)
    if plausible_values:
        columns = ",".join(condition_on) if condition_on else None
        drawn = fit.plausible_values(answers, plausible_values, seed, condition_on=columns)
        scores = scores.assign(**{name: drawn[name].array for name in drawn.columns if name not in scores})
    used = data_used(
        answers, schema.coding, int(answers.counts[answers.answered & scores["class"].notna()].sum())
    )
    text = f"{data_text(used)}\nScores:   {method.upper()}, from the model [{fit.model.name}]"
    result = {
        "data": used,
        "model": fit.model.to_dict(),
        "method": method.lower(),
        "notices": answers.notices,
    }
    show_table(scores, text, result | {"problems": problems_of(fit)}, outputs, as_json)
