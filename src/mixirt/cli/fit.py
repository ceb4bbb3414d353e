"""`mixirt fit`: one model."""

from functools import partial
from pathlib import Path
from typing import Annotated

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, DataFile, OutFolder, Seed, Texts, Workers, names, option
from mixirt.cli.questions import Questions, item_tests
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
    out: OutFolder = None,
    as_json: AsJson = False,
    starts: Annotated[int | None, option("Options", "N", "By default, until the best value recurs.")] = None,
    start: Annotated[Path | None, option("Options", "FILE", "A saved model, as the first start.")] = None,
    seed: Seed = 1,
    workers: Workers = None,
) -> None:
    """Fit one model by maximum likelihood.

    With --out it writes report.html, model.json, scores.csv, items.csv and the other tables.
    """
    answers = data.read(file)
    wanted = model.build(answers)
    outputs = Outputs(out, [*file_names(wanted), *questions.files(answers), *["dif.csv"] * dif])
    if (anchors and not dif) or (dif and not wanted.groups):
        raise ModelError("To test the items between known groups, give both --groups COLUMN and --dif.")
    fitted = mx.fit(wanted, answers, starts=starts, start=start, seed=seed, workers=workers)
    finish(fitted, {}, outputs, as_json, questions.asked() + [partial(item_tests, names(anchors))] * dif)
