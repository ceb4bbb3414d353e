"""`mixirt fit`: one model."""

from pathlib import Path
from typing import Annotated

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, DataFile, OutFolder, Seed, Workers, option
from mixirt.cli.results import FIT_FILES, fit_files, fit_result, show_with_data


def fit(
    *,
    file: DataFile,
    data: DataOptions,
    model: ModelOptions,
    out: OutFolder = None,
    as_json: AsJson = False,
    starts: Annotated[int | None, option("Options", "N", "By default, until the best value recurs.")] = None,
    start: Annotated[Path | None, option("Options", "FILE", "A saved model, as the first start.")] = None,
    seed: Seed = 1,
    workers: Workers = None,
) -> None:
    """Fit one model by maximum likelihood.

    With --out it writes report.html, model.json, items.csv and scores.csv.
    """
    answers = data.read(file)
    outputs = Outputs(out, FIT_FILES)
    fitted = mx.fit(model.build(answers), answers, starts=starts, start=start, seed=seed, workers=workers)
    written = outputs.write(fit_files(fitted, print))
    show_with_data(fitted, fit_result(fitted), fitted, as_json, written)
