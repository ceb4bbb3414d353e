"""`mixirt fit`: one model."""

from functools import partial
from pathlib import Path
from typing import Annotated

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, DataFile, OutFolder, Seed, Starts, Texts, Workers, names, option
from mixirt.cli.questions import CHANGE_FILES, Questions, change_asked, item_tests
from mixirt.cli.results import file_names, finish
from mixirt.errors import ModelError


def fit(
    *,
    file: DataFile,
    data: DataOptions,
    model: ModelOptions,
    questions: Questions,
    dif: Annotated[
        bool, option("After the fit", None, "Test each item between the --groups.", "--dif")
    ] = False,
    anchors: Annotated[Texts, option("After the fit", "ITEMS", "Taken to work alike, for --dif.")] = None,
    change: Annotated[
        Texts, option("After the fit", "BEFORE,AFTER", "Two --occasions; by default the first and last.")
    ] = None,
    out: OutFolder = None,
    as_json: AsJson = False,
    starts: Starts = None,
    start: Annotated[Path | None, option("Options", "FILE", "A saved model, as the first start.")] = None,
    seed: Seed = 1,
    workers: Workers = None,
) -> None:
    """Fit one model by maximum likelihood.

    With --out it writes report.html, tables.xlsx, model.json, scores.csv, items.csv and the other tables.
    """
    answers = data.read(file)
    wanted = model.build(answers)
    files = [*file_names(wanted), *questions.files(answers)]
    if dif:
        files.append("dif.csv")
    if wanted.occasions:
        files += CHANGE_FILES
    outputs = Outputs(out, files)
    if change and not (len(names(change)) == len(wanted.occasions.keys() & names(change)) == 2):
        raise ModelError("--change takes the names of two of the --occasions, as in before,after.")
    if (anchors and not dif) or (dif and not wanted.groups):
        raise ModelError("To test the items between known groups, give both --groups COLUMN and --dif.")
    fitted = mx.fit(wanted, answers, starts=starts, start=start, seed=seed, workers=workers)
    asked = [*change_asked(fitted, names(change)), *questions.asked()]
    if dif:
        asked.append(partial(item_tests, names(anchors)))
    finish(fitted, outputs, as_json, asked)
