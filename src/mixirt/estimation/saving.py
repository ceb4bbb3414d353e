"""A fit as versioned JSON. The file holds estimates and the data's form, never a person's answers."""

import json
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError

from mixirt.errors import MixirtError
from mixirt.estimation.fitted import Classification, Fitted
from mixirt.estimation.information import Uncertainty
from mixirt.estimation.problems import WARNINGS, Problem, Target
from mixirt.estimation.scale import Scale
from mixirt.estimation.search import Solution, StartOutcome
from mixirt.likelihood.grid import Grid
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.sample import Schema
from mixirt.model import Model

FORMAT, VERSION = "mixirt-fit", 1
_ESTIMATE_COLUMNS = ["table", "class", "item", "parameter", "estimate", "se", "lower", "upper"]


class _File(BaseModel):
    """Numbers that are missing or infinite are null, as JSON has no word for them."""

    model_config = ConfigDict(extra="forbid")

    format: Literal["mixirt-fit"]
    version: Literal[1]
    written_by: str
    model: dict[str, Any]
    data: Schema
    n: int
    seed: int
    loglik: FiniteFloat
    converged: bool
    recurred: bool
    grid: Grid
    grid_error: float
    starts: list[tuple[str, float | None, int, bool]]
    notices: list[str]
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
    labels = [parameter.label for parameter in fitted.layout.table.parameters]
    return _File(
        format="mixirt-fit",
        version=1,
        written_by=f"mixirt {version('mixirt')}",
        model=fitted.model.to_dict(),
        data=fitted.layout.schema,
        n=fitted.n,
        seed=fitted.seed,
        loglik=solution.loglik,
        converged=solution.converged,
        recurred=solution.recurred,
        grid=Grid(**asdict(solution.grid)),
        grid_error=solution.grid_error,
        starts=[(s.origin, s.loglik, s.iterations, s.converged) for s in solution.starts],
        notices=list(fitted.notices),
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
        blind_directions=uncertainty.blind.tolist(),
    ).model_dump_json()


def loads(content: Any, source: str) -> Fitted:
    """From parsed JSON. `source` names the file in messages."""
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise MixirtError(f"{source} is not a model saved by mixirt.")
    if content.get("version") != VERSION:
        found = json.dumps(content.get("version"))
        raise MixirtError(
            f"{source} has format version {found}, but this mixirt reads {VERSION}. Upgrade mixirt."
        )
    try:
        return _restore(_File.model_validate(content))
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, IndexError) as error:
        reason = str(error)
    raise MixirtError(f"{source} is damaged ({reason}). Save the model again.")


def _restore(file: _File) -> Fitted:
    layout = Layout(Model.from_dict(file.model), file.data)
    if [label for label, _ in file.parameters] != [parameter.label for parameter in layout.table.parameters]:
        raise ValueError("its parameters are not those of its model")
    if (
        sorted(file.class_order) != list(range(layout.n_classes))
        or file.n < 1
        or not file.grid.spacing >= 0.01
    ):
        raise ValueError("its classes, size or grid are impossible")
    if any(kind not in WARNINGS for kind, _, _ in file.problems):
        raise ValueError("it names an unknown problem")
    x = np.array([value for _, value in file.parameters])
    lower = np.zeros((len(x), len(x)))
    lower[np.tril_indices(len(x))] = file.covariance
    starts = tuple(StartOutcome(origin, _number(loglik), *rest) for origin, loglik, *rest in file.starts)  # type: ignore[arg-type]
    solution = Solution(
        layout, x, file.grid, file.loglik, file.converged, file.grid_error, starts, file.recurred
    )
    estimates = pd.DataFrame(file.estimates, columns=_ESTIMATE_COLUMNS).astype(
        dict.fromkeys(_ESTIMATE_COLUMNS[4:], float)
    )
    shares = estimates[estimates["table"] == "classes"]

    fitted = Fitted(solution, None, file.seed)
    fitted.n, fitted.notices, fitted.has_design = file.n, tuple(file.notices), file.has_design
    fitted.scale, fitted.estimates = Scale(layout, tuple(file.class_order)), estimates
    fitted.shares = dict(zip(shares["class"].tolist(), shares["estimate"].tolist(), strict=True))
    fitted.problems = fitted.evident_problems = [Problem(*problem) for problem in file.problems]
    people = np.array(file.classification).reshape(len(shares), len(shares))
    fitted.classification = Classification(list(fitted.shares), people, _number(file.entropy))
    fitted.uncertainty = Uncertainty(
        lower + np.tril(lower, -1).T,
        np.array(file.blind_directions).reshape(-1, len(x)),
        file.effective_params,
        np.inf if file.degrees_of_freedom is None else file.degrees_of_freedom,
    )
    return fitted


def _number(value: float | None) -> float:
    return np.nan if value is None else value
