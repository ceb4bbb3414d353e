"""`mixirt lrt`: likelihood-ratio tests."""

from itertools import pairwise
from typing import Annotated

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, DataFile, OutFolder, Seed, Starts, Workers, option
from mixirt.cli.questions import Answer
from mixirt.cli.results import FIT_FILES, finish
from mixirt.cli.several_models import ModelFiles, Vary, several_models
from mixirt.errors import ModelError

_METHODS = {"auto": None, "chi-square": False, "bootstrap": True, "lmr": None}  # with their `bootstrap`


def lrt(
    *,
    file: DataFile,
    models: ModelFiles = None,
    data: DataOptions,
    vary: Vary = None,
    model: ModelOptions,
    method: Annotated[str, option("Test", "NAME", "auto (default), chi-square, bootstrap or lmr.")] = "auto",
    bootstrap_draws: Annotated[int | None, option("Test", "N", "A bootstrap of at most N draws.")] = None,
    out: OutFolder = None,
    as_json: AsJson = False,
    starts: Starts = None,
    seed: Seed = 1,
    workers: Workers = None,
) -> None:
    """Test a model against a larger one that contains it. Of several, each is tested against the next.

    Give the models as two files, or as in --vary classes=1,2. With --out it writes lrt.csv and, for the
    largest model, the files of 'mixirt fit'.
    """
    from mixirt.api import session
    from mixirt.api.comparing import fitted_together
    from mixirt.arguments import one_of
    from mixirt.report import paper

    method = one_of("--method", method, _METHODS)
    if bootstrap_draws is not None and method in ("chi-square", "lmr"):
        raise ModelError(f"--method {method} draws no data sets. Leave out either it or --bootstrap-draws.")
    bootstrap = _METHODS[method] if bootstrap_draws is None else session.bootstrap_draws(bootstrap_draws)
    answers = data.read(file)
    if len(listed := several_models(model, models, vary, answers)) < 2:
        raise ModelError(
            "lrt needs two different models. Give two files, or an option as in --vary classes=1,2."
        )
    outputs = Outputs(out, [*FIT_FILES, "lrt.csv"])
    records = fitted_together(listed, answers, starts, seed, workers).values()
    fits = sorted(map(mx.Fit, records), key=lambda fit: fit.n_params)
    kind = "lmr" if method == "lmr" else "auto"
    try:
        tests = [
            mx.lrt(*pair, method=kind, bootstrap=bootstrap, seed=seed, workers=workers)
            for pair in pairwise(fits)
        ]
    except ModelError as error:
        advice = str(error).replace("bootstrap=True", "--method bootstrap")
        raise ModelError(advice.replace("mx.compare", "'mixirt compare'")) from None
    table, words = paper.test_table(tests), [paper.model_words(fit.record.parameterisation) for fit in fits]
    printed = paper.printed("lrt", table.assign(null=words[:-1], alternative=words[1:]))
    answer = Answer("\n\n".join(map(str, tests)), {"lrt": table}, [printed])
    finish(fits[-1], outputs, as_json, headline=answer)
