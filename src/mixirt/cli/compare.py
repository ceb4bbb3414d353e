"""`mixirt compare`: models of the user's own choosing."""

import mixirt as mx
from mixirt.cli.data_options import DataOptions
from mixirt.cli.files import Outputs
from mixirt.cli.model_options import ModelOptions
from mixirt.cli.options import AsJson, DataFile, OutFolder, Seed, Starts, Workers
from mixirt.cli.questions import Answer, Questions
from mixirt.cli.results import FIT_FILES, finish
from mixirt.cli.several_models import ModelFiles, Vary, several_models


def compare(
    *,
    file: DataFile,
    models: ModelFiles = None,
    data: DataOptions,
    vary: Vary = None,
    model: ModelOptions,
    questions: Questions,
    out: OutFolder = None,
    as_json: AsJson = False,
    starts: Starts = None,
    seed: Seed = 1,
    workers: Workers = None,
) -> None:
    """Fit several models to the same people, and rank them by BIC.

    Without MODELS or --vary, they are those of Wall, Park and Moustaki's Table 4: a normal trait, a zero
    class, and a zero class with a mixture of two normals. With --out it writes comparison.csv and, for the
    best model, the files of 'mixirt fit'.
    """
    from mixirt.analysis.candidate_models import is_sound, named
    from mixirt.api.comparing import fitted_together, ranked
    from mixirt.report import text

    answers = data.read(file)
    if models or vary:
        listed = several_models(model, models, vary, answers)
    else:
        largest = model.build(answers, {"zero_inflated": True, "trait": "mixture:2"})
        normal = largest.replace(trait="none" if largest.trait == "none" else "normal")
        listed = [normal.replace(zero_inflated=False), normal, largest]
    outputs = Outputs(out, [*FIT_FILES, "comparison.csv", *questions.files(answers)])
    fits = named(fitted_together(listed, answers, starts, seed, workers).values())
    table = ranked(fits)
    best = next((name for name in table["model"] if is_sound(fits[name])), table["model"][0])
    words = f"{text.comparison(table, best)}\n\nA * marks the best model that is not degenerate, if any is."
    answer = Answer(words, {"comparison": table}, [table])
    finish(mx.Fit(fits[best]), outputs, as_json, questions.asked(), headline=answer)
