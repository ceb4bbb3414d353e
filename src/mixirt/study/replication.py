"""One replication: draw its data, do each fit, and keep all that a summary could need."""

import io
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import mixirt
from mixirt.api.analysis import Analysis
from mixirt.api.fit import Fit
from mixirt.api.posterior import Posterior
from mixirt.api.session import one_blas_thread
from mixirt.bayes.diagnostics import mixing
from mixirt.data import Responses
from mixirt.errors import MixirtError, MixirtWarning
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.study import recovery
from mixirt.study.generating import Drawn, generate
from mixirt.study.plan import METHODS, Condition

Function = Callable[[Responses], Any]
Record = dict[str, Any]

_SCORE_DRAWS = 50


@dataclass(frozen=True)
class Task:
    condition: Condition
    replication: int
    fits: tuple[str, ...]  # those not yet stored
    functions: Mapping[str, Function]


class Outcome(NamedTuple):
    condition: str
    replication: int
    records: dict[str, Record]  # by fit; a failure is a record too


def replicate(task: Task) -> Outcome:
    condition, replication, records = task.condition, task.replication, {}
    with one_blas_thread(), _quietly():
        try:
            drawn = generate(condition, replication)
        except MixirtError as error:
            failure = {"error": f"No data: {error}", "mixirt": mixirt.__version__}
            return Outcome(condition.name, replication, dict.fromkeys(task.fits, failure))
        shared = {"checksum": drawn.checksum, "redraws": drawn.redraws, "mixirt": mixirt.__version__}
        for name in task.fits:
            began = time.thread_time()
            try:
                record = _record(task, name, drawn)
            except MemoryError:
                raise
            except Exception as error:
                _stop_if_environmental(name, error)
                record = {"error": f"{type(error).__name__}: {error}"}
            records[name] = record | shared | {"seconds": round(time.thread_time() - began, 3)}
    return Outcome(condition.name, replication, records)


def _stop_if_environmental(name: str, error: Exception) -> None:
    """A missing module or file says nothing about the method, so it must not count among its failures."""
    for cause in (error, error.__cause__):
        if isinstance(cause, ImportError | OSError | MemoryError) and not isinstance(cause, TimeoutError):
            raise MixirtError(
                f"{name!r} cannot run on this machine ({type(cause).__name__}: {cause}). That is not stored "
                "as a failed fit: mend it, and run the same command to go on."
            ) from error


def fitted(condition: Condition, replication: int, name: str, data: Any) -> Any:
    """The `Fit`, `Posterior` or `Analysis` that the spec asks for."""
    planned = condition.fits[name]
    options = planned.options | {"seed": condition.seed_for(replication, "fit", name), "workers": 1}
    if "family" in options:
        options["family"] = condition.family(options["family"])
    model = [] if planned.method == "analyze" else [condition.fitted_model(planned)]
    return METHODS[planned.method](*model, data, **options)


def _record(task: Task, name: str, drawn: Drawn) -> Record:
    condition = task.condition
    if name in task.functions:
        # It gets a copy of its own, so whatever it does to the data touches no other fit.
        result, brief = task.functions[name](generate(condition, task.replication).data), False
    else:
        result, brief = fitted(condition, task.replication, name, drawn.data), condition.fits[name].brief
    for kind, describe in ((Fit, _of_fit), (Posterior, _of_posterior), (Analysis, _of_analysis)):
        if isinstance(result, kind):
            return describe(result, drawn, condition.link, brief)  # type: ignore[arg-type]
    named = result if isinstance(result, Mapping | pd.Series) else {"result": result}
    return {"values": {str(key): _storable(key, value) for key, value in named.items()}}


def _of_fit(fit: Fit, drawn: Drawn, link: str, brief: bool) -> Record:
    record = fit.record
    estimates = record.estimates_alone if brief else record.estimates
    problems = record.evident_problems if brief else record.problems
    described = {
        "criteria": record.criteria,
        "values": {"loglik": fit.loglik, "n_params": fit.n_params, "converged": fit.converged},
        "problems": sorted({problem.kind for problem in problems}),
    }
    return _with_recovery(described, drawn, record.parameterisation, estimates, fit.score, link, brief)


def _of_posterior(posterior: Posterior, drawn: Drawn, link: str, brief: bool) -> Record:
    record = posterior.record
    values = dict(record.conditional if brief else record.criteria)
    names = ("loo", "waic", "dic", "conditional_aic", "conditional_bic")
    criteria = {name: values.pop(name) for name in names if name in values}
    values |= {
        "conditional_deviance_r_hat": float(mixing(record.trace.conditional_deviance[..., None])["r_hat"][0]),
        "mean_deviance": -2 * float(record.trace.loglik.mean()),
        "divergences": int(record.trace.divergent.sum()),
    }
    described: Record = {"criteria": criteria, "values": values}
    if not brief:
        values |= record.diagnostics | {"converged": posterior.converged}
        described["problems"] = sorted({problem.kind for problem in record.problems})
    score = partial(posterior.score, draws=_SCORE_DRAWS)
    return _with_recovery(described, drawn, record.parameterisation, record.means, score, link, brief)


def _of_analysis(analysis: Analysis, drawn: Drawn, link: str, brief: bool) -> Record:
    """The verdict, and the model that it chose as if that had been fitted alone."""
    record, verdict, table = _of_fit(analysis.best, drawn, link, brief), analysis.verdict, analysis.table
    del record["criteria"]
    record["values"] |= {
        "finding": verdict.finding,
        "classes": str(verdict.classes),
        "zero_inflated": verdict.zero_inflated,
        "non_normal": verdict.non_normal,
        "usual_classes": str(analysis.usual_classes),
        "best": analysis.record.best,
    }
    return record | {"bic_by_model": dict(zip(table["model"], table["bic"].round(2), strict=True))}


def _with_recovery(
    record: Record,
    drawn: Drawn,
    parameterisation: Parameterisation,
    estimates: pd.DataFrame,
    score: Callable[[], pd.DataFrame],
    link: str,
    brief: bool,
) -> Record:
    estimates = recovery.with_true_meaning(drawn, parameterisation, estimates)
    comparable = recovery.is_comparable(drawn, parameterisation)
    scores = score() if not brief or (comparable and parameterisation.model.classes > 1) else None
    match = recovery.matched(drawn, parameterisation, estimates, scores, link) if comparable else None
    if scores is not None and parameterisation.n_factors and drawn.parameterisation.n_factors:
        record["values"]["score_correlation"] = recovery.score_correlation(drawn, scores, match)
    if (least := _least_share(estimates)) < 1:
        record["values"]["least_share"] = least
    return record | {"estimates": recovery.recovered(drawn, parameterisation, estimates, match)}


def _least_share(estimates: pd.DataFrame) -> float:
    """The part of the whole population in the smallest class or component."""
    shares = estimates[estimates["table"] == "classes"].set_index("class")["estimate"]
    components = estimates[(estimates["table"] == "trait") & estimates["parameter"].str.startswith("share_")]
    least = min([*shares, *(components["estimate"] * components["class"].map(shares))])
    return 1.0 if math.isclose(least, 1) else float(least)


def _storable(name: object, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is not None and not isinstance(value, Real | str):
        raise TypeError(
            f"{name!r} is a {type(value).__name__}. Return numbers, texts or truth values, by name."
        )
    return value if value is None or isinstance(value, int | str) else float(value)


@contextmanager
def _quietly() -> Iterator[None]:
    """Problems are in the records, and the study has its own progress line."""
    on_terminal = sys.stderr and sys.stderr.isatty()
    with warnings.catch_warnings(), redirect_stderr(io.StringIO()) if on_terminal else nullcontext():
        warnings.simplefilter("ignore", MixirtWarning)
        yield
