"""A fit as versioned JSON."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import FiniteFloat

from mixirt.estimation.covariance import Covariance
from mixirt.estimation.solution import Solution, StartOutcome
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking
from mixirt.results.problems import WARNINGS, Problem, Target
from mixirt.results.record import Classification
from mixirt.results.stored import Stored

_ESTIMATE_COLUMNS = ["table", "class", "item", "parameter", "estimate", "se", "lower", "upper"]


class _File(Stored):
    FORMAT, VERSION = "mixirt-fit", 1

    seed: int
    loglik: FiniteFloat
    converged: bool
    recurred: bool
    grid: Quadrature
    grid_error: float
    starts: list[tuple[str, float | None, int, bool]]
    problems: list[tuple[str, str, list[Target]]]
    estimates: list[tuple[str, int, str, str, float | None, float | None, float | None, float | None]]
    class_order: list[int]
    classification: list[list[float]]
    entropy: float | None
    has_design: bool
    effective_params: float
    degrees_of_freedom: float | None
    parameters: list[tuple[str, FiniteFloat]]  # the unconstrained vector, labelled
    covariance: list[FiniteFloat]  # its lower triangle, row by row
    blind_directions: list[list[FiniteFloat]]


def dumps(fitted: Fitted) -> str:
    solution, uncertainty = fitted.solution, fitted.uncertainty
    labels = fitted.parameterisation.table.labels
    return _File.text_of(
        fitted,
        seed=fitted.seed,
        loglik=solution.loglik,
        converged=solution.converged,
        recurred=solution.recurred,
        grid=replace(solution.quadrature),  # without its cached nodes
        grid_error=solution.quadrature_error,
        starts=[(s.origin, s.loglik, s.iterations, s.converged) for s in solution.starts],
        problems=[(problem.kind, problem.detail, list(problem.targets)) for problem in fitted.problems],
        estimates=list(fitted.estimates[_ESTIMATE_COLUMNS].itertuples(index=False, name=None)),
        class_order=list(fitted.scale.order),
        classification=fitted.classification.people.tolist(),
        entropy=fitted.classification.entropy,
        has_design=fitted.has_design,
        effective_params=uncertainty.effective_params,
        degrees_of_freedom=uncertainty.degrees_of_freedom,
        parameters=list(zip(labels, solution.x.tolist(), strict=True)),
        covariance=uncertainty.covariance[np.tril_indices(len(labels))].tolist(),
        blind_directions=uncertainty.null_space.tolist(),
    )


def loads(content: Any, source: str) -> Fitted:
    return _File.open(content, source, _restore)


def _restore(file: _File) -> Fitted:
    parameterisation = file.parameterisation([label for label, _ in file.parameters], file.grid)
    if sorted(file.class_order) != list(range(parameterisation.n_classes)):
        raise ValueError("its classes are impossible")
    if any(kind not in WARNINGS for kind, _, _ in file.problems):
        raise ValueError("it names an unknown problem")
    x = np.array([value for _, value in file.parameters])
    lower = np.zeros((len(x), len(x)))
    lower[np.tril_indices(len(x))] = file.covariance
    starts = tuple(StartOutcome(origin, _number(loglik), *rest) for origin, loglik, *rest in file.starts)  # type: ignore[arg-type]
    solution = Solution(
        parameterisation, x, file.grid, file.loglik, file.converged, file.grid_error, starts, file.recurred
    )
    estimates = pd.DataFrame(file.estimates, columns=_ESTIMATE_COLUMNS).astype(
        dict.fromkeys(_ESTIMATE_COLUMNS[4:], float)
    )
    shares = estimates[estimates["table"] == "classes"]

    fitted = Fitted(solution, None, file.seed)
    fitted.has_design = file.has_design
    fitted.scale, fitted.estimates = Linking(parameterisation, tuple(file.class_order)), estimates
    fitted.shares = dict(zip(shares["class"].tolist(), shares["estimate"].tolist(), strict=True))
    fitted.problems = fitted.evident_problems = [Problem(*problem) for problem in file.problems]
    people = np.array(file.classification).reshape(len(shares), len(shares))
    fitted.classification = Classification(list(fitted.shares), people, _number(file.entropy))
    fitted.uncertainty = Covariance(
        lower + np.tril(lower, -1).T,
        np.array(file.blind_directions).reshape(-1, len(x)),
        file.effective_params,
        np.inf if file.degrees_of_freedom is None else file.degrees_of_freedom,
    )
    return fitted


def _number(value: float | None) -> float:
    return np.nan if value is None else value
