"""`mixirt score`: a saved model, or published parameters, on any rows."""

from typing import Annotated

import typer

from mixirt.cli.calibration_options import Calibration, CalibrationOptions
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import table_path
from mixirt.cli.options import AsJson, DataFile, OutTable, Seed, Texts, option
from mixirt.cli.results import data_text, data_used, problems_of, show_table
from mixirt.errors import ModelError, listing


def score(
    *,
    saved: Calibration,
    file: DataFile,
    data: DataOptions,
    calibration: CalibrationOptions,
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
    """Score people with a saved model or a table of parameters: a row for every row of FILE.

    The file is read as the model's own data were, unless options say otherwise. --items names a subset,
    such as a short form. With a table of parameters, FILE may hold any of its items. --out may
    name an .xlsx file.
    """
    from mixirt.arguments import whole_number
    from mixirt.data.responses import AnyOf
    from mixirt.data.table import match

    if plausible_values is not None:
        whole_number("plausible_values", plausible_values, 1, 100_000)
    elif condition_on:
        raise ModelError("--condition-on needs --plausible-values.")
    is_common = not (data.key or "=" in "".join(data.codes or ()))  # the codes of every item's scores
    (fit,) = calibration.open(saved, codes=data.codes if is_common else None, reverse=data.reverse)
    schema = fit.record.parameterisation.schema
    answers = schema.read(data.read(file, like=schema, items=AnyOf(schema.coding.items)))
    asked = [item for item in schema.coding.items if match(item, answers.items)]
    if others := set(answers.stated_reverse) - set(answers.reverse):
        raise ModelError(
            f"The model did not reverse {listing(sorted(others))}. Drop --reverse, or fit again."
        )
    path = table_path(out, "scores.csv", or_excel=True)
    subset = asked if data.items and asked else None
    scores = fit.score(answers, method=method, items=subset)
    if plausible_values:
        columns = ",".join(condition_on) if condition_on else None
        drawn = fit.plausible_values(answers, plausible_values, seed, condition_on=columns, items=subset)
        scores = scores.assign(**{name: drawn[name].array for name in drawn.columns if name not in scores})
    scored = answers.answered & scores["class"].notna()
    used = data_used(answers, schema.coding, int(answers.counts[scored].sum()))
    used["items"] = asked
    text = f"{data_text(used)}\nScores:   {method.upper()}, from the model [{fit.model.name}]"
    notices = list(answers.notices)
    if not fit.n:  # a table of parameters, whose notices are not about other people's data
        notices += fit.notices
    if blank := int((scores["answered"] == 0).sum()):
        notices.append(
            f"No item is answered in {blank:,} of the rows. There the T-score is blank, and any other score "
            "only describes the population."
        )
    result = {
        "data": used,
        "model": fit.model.to_dict(),
        "method": method.lower(),
        "notices": notices,
        "problems": problems_of(fit),
    }
    show_table(scores, text, result, path, as_json, are_scores=True)
