"""`mixirt dimensionality`: the screen for one dimension."""

import mixirt as mx
from mixirt.cli import terminal
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, DataFile, OutFolder, Seed, Workers
from mixirt.cli.results import data_text, data_used


def dimensionality(
    *,
    file: DataFile,
    data: DataOptions,
    model: ModelOptions,
    out: OutFolder = None,
    as_json: AsJson = False,
    seed: Seed = 1,
    workers: Workers = None,
) -> None:
    """Screen the items for a second dimension.

    With --out it writes loadings.csv and eigenvalues.csv.
    """
    import pandas as pd

    from mixirt.likelihood.estimation_data import EstimationData

    answers = data.read(file)
    outputs = Outputs(out, ["loadings.csv", "eigenvalues.csv"], "dimensionality")
    one_factor = model.build(answers)
    screen = mx.dimensionality(answers, one_factor, seed=seed, workers=workers)
    eigenvalues = pd.DataFrame(enumerate(screen.eigenvalues, start=1), columns=["rank", "eigenvalue"])
    written = outputs.write({"loadings.csv": screen.loadings, "eigenvalues.csv": eigenvalues})
    sample = EstimationData.prepare(answers, one_factor)
    used = data_used(answers, sample.schema.coding, sample.n)
    terminal.show(f"{data_text(used)}\n\n{screen}", {"data": used} | screen.to_dict(), as_json, written)
