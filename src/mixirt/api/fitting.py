"""Fitting one model, and opening a saved one."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from mixirt.api.calibrated import CalibratedFit
from mixirt.api.fit import Fit
from mixirt.api.posterior import Posterior
from mixirt.api.session import (
    DEFAULT_SEED,
    as_model,
    as_responses,
    checked_starts,
    checked_workers,
    refuse_unknown,
    searching,
)
from mixirt.bayes import saving as posterior_saving
from mixirt.errors import MixirtError, ModelError
from mixirt.estimation.starting_values import carried_over
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Model
from mixirt.results import serialization
from mixirt.results.fitted import Fitted


def fit(
    model: Model | str,
    data: Any,
    *,
    starts: int | None = None,
    seed: int = DEFAULT_SEED,
    start: Fit | str | PathLike[str] | None = None,
    workers: int | None = None,
    **unknown: object,
) -> Fit:
    """Fit a model by marginal maximum likelihood.

    Args:
        model: A `Model`, or the name of an item family.
        data: `Responses`, as from `read`, or a bare table of answers.
        starts: How many starts to run. By default they go on until further gains are unlikely.
        seed: The seed of the random numbers. The same seed gives the same result.
        start: An earlier fit of the same items, or its saved file, to use as the first start.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        A `Fit`. Each problem with it raises a warning, and is in its `problems`.

    Examples:
        >>> import mixirt as mx
        >>> fit = mx.fit(mx.Model("graded", zero_inflated=True), mx.example())
        >>> fit.converged, fit.classes["class"].tolist()
        (True, [0, 1])
    """
    refuse_unknown(fit, unknown)
    model = as_model(model)
    starts = checked_starts(starts)
    sample = EstimationData.prepare(as_responses(data), model, workers=checked_workers(workers))
    with searching(sample, seed, workers) as search:
        given = []
        if start is not None:
            earlier = load(start) if isinstance(start, str | PathLike) else start
            if not isinstance(earlier, Fit):
                raise ModelError("start must be a Fit, or the path of a saved one.")
            solution = earlier.record.solution
            values = carried_over(
                search.parameterisation(model), solution.parameterisation, solution.params, search.statistics
            )
            given.append(("the given fit", values))
        result = Fit(Fitted(search.fit(model, starts, given), sample, seed, workers))
        problems = result.record.evident_problems
    result._warn_of(problems)
    return result


def load(path: str | PathLike[str]) -> Fit | Posterior:
    """Open a file written by `save`.

    Args:
        path: A file of any version so far.

    Returns:
        A `Fit` or a `Posterior`. It gives tables, scores and simulations, but holds no answers.

    Examples:
        >>> import mixirt as mx
        >>> mx.fit("graded", mx.example()).save("model.json")
        >>> mx.load("model.json").model.name
        'graded'
    """
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise MixirtError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, RecursionError):
        raise MixirtError(
            f"{path} is not a model saved by mixirt, or is cut short: it is not JSON."
        ) from None
    if isinstance(content, dict) and content.get("format") == posterior_saving.FORMAT:
        return Posterior(posterior_saving.loads(content, str(path)))
    record = serialization.loads(content, str(path))
    return Fit(record) if record.n else CalibratedFit(record)
