"""Fits as versioned JSON, and what saved posteriors have in common with them.

A file holds the data's form, never a person's answers. Each number is stored once: the tables are computed
from the parameters and their covariance when the file is opened. Only averages over the sample, which cannot
be, are stored as they are reported. Numbers that are missing or infinite are null, as JSON has no word for
them.
"""

import json
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, NonNegativeInt, ValidationError

import mixirt
from mixirt.errors import MixirtError
from mixirt.estimation.covariance import Covariance
from mixirt.estimation.solution import Solution, StartOutcome
from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.integration import Quadrature
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model
from mixirt.results import format_1
from mixirt.results.delta_method import DeltaMethod
from mixirt.results.fitted import Fitted
from mixirt.results.given_fit import GivenFit
from mixirt.results.linking import Linking
from mixirt.results.population import Population
from mixirt.results.problems import WARNINGS, Problem, Target
from mixirt.results.record import Classification, Record

VERSION = 2

Number = float | None
Restored = TypeVar("Restored", bound=Record)


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    FORMAT: ClassVar[str]

    format: str
    version: int
    written_by: str
    model: dict[str, Any]
    data: Schema
    n: NonNegativeInt  # 0 for given parameters
    notices: list[str]
    population: dict[str, list[Any]] | None  # null for people whose covariates are 0

    @classmethod
    def text_of(cls, record: Record, population: Population, **fields: Any) -> str:
        is_needed = population.covariance.any() or len(population.share) > record.parameterisation.n_classes
        summaries = {name: values.tolist() for name, values in vars(population).items()}
        return cls(
            format=cls.FORMAT,
            version=VERSION,
            written_by=f"mixirt {mixirt.__version__}",
            model=record.model.to_dict(),
            data=record.parameterisation.schema,
            n=record.n,
            notices=list(record.notices),
            population=summaries if is_needed else None,
            **fields,
        ).model_dump_json()

    @classmethod
    def open(
        cls,
        content: Any,
        source: str,
        restore: Callable[[Self], Restored],
        from_format_1: Callable[[dict[str, Any]], dict[str, Any]],
    ) -> Restored:
        """From parsed JSON. `source` names the file in messages."""
        if not isinstance(content, dict) or content.get("format") != cls.FORMAT:
            raise MixirtError(f"{source} is not a model saved by mixirt.")
        if content.get("version") not in (1, VERSION):
            found = json.dumps(content.get("version"))
            raise MixirtError(
                f"{source} has format version {found}, but this mixirt reads 1 and {VERSION}. Upgrade mixirt."
            )
        try:
            file = cls.model_validate(from_format_1(content) if content["version"] == 1 else content)
            record = restore(file)
        except ValidationError as error:
            first = error.errors()[0]
            reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except KeyError as error:
            reason = f"it lacks {error}"
        except (ValueError, IndexError, TypeError, AttributeError) as error:
            reason = str(error)
        else:
            record.n, record.notices = file.n, tuple(file.notices)
            return record
        raise MixirtError(f"{source} is damaged ({reason}). Save it again.")

    def parameterisation(
        self, labels: list[str], order: list[int], *quadratures: Quadrature
    ) -> Parameterisation:
        """The model's, once the file's parameters, quadrature and order of classes are seen to suit it."""
        parameterisation = Parameterisation(Model.from_dict(self.model), self.data)
        if labels != parameterisation.constraints.labels:
            raise ValueError("its parameters are not those of its model")
        if not all(quadrature.spacing >= 0.005 for quadrature in quadratures):
            raise ValueError("its grid is impossible")
        if sorted(order) != list(range(parameterisation.n_classes)):
            raise ValueError("its classes are impossible")
        return parameterisation

    def population_of(self, parameterisation: Parameterisation) -> Population:
        plain = Population.at_zero(parameterisation)
        if self.population is None:
            return plain
        shapes = {name: values.shape for name, values in vars(plain).items()}
        shapes["shifts"] = (*plain.shifts.shape[:3], np.shape(self.population["shifts"])[-1] or 1)
        values = {
            name: np.array(self.population[name], float).reshape(shape) for name, shape in shapes.items()
        }
        if not all(np.isfinite(own).all() for own in values.values()):
            raise ValueError("its population is impossible")
        return Population(**values)


class _File(Stored):
    FORMAT = "mixirt-fit"

    seed: int
    loglik: FiniteFloat | None  # null for given parameters
    converged: bool
    recurred: bool
    quadrature: Quadrature
    quadrature_error: float
    starts: list[tuple[str, float | None, int, bool]]
    problems: list[tuple[str, str, list[Target]]]
    class_order: list[int]
    scale_change: list[list[list[FiniteFloat]]] | None = None  # these two are as in `Linking`
    norms: list[list[FiniteFloat]] | None = None
    classification: list[list[float]]
    entropy: float | None
    has_design: bool
    effective_params: float
    degrees_of_freedom: float | None
    parameters: list[tuple[str, FiniteFloat]]  # the unconstrained vector, labelled
    covariance: list[FiniteFloat]  # its lower triangle, row by row
    null_space: list[list[FiniteFloat]]
    population_covariance: list[FiniteFloat] = []  # as `DeltaMethod.summary_covariance`, row by row
    averages: list[tuple[Number, Number, Number, Number]]  # estimate, se, lower, upper


def dumps(fitted: Fitted) -> str:
    solution, covariance = fitted.solution, fitted.covariance
    labels = fitted.parameterisation.constraints.labels
    return _File.text_of(
        fitted,
        fitted.linking.population,
        seed=fitted.seed,
        loglik=solution.loglik if fitted.n else None,
        converged=solution.converged,
        recurred=solution.recurred,
        quadrature=solution.quadrature,
        quadrature_error=solution.quadrature_error,
        starts=[(s.origin, s.loglik, s.iterations, s.converged) for s in solution.starts],
        problems=[(problem.kind, problem.detail, list(problem.targets)) for problem in fitted.problems],
        class_order=list(fitted.linking.order),
        scale_change=None if (change := fitted.linking.change) is None else change.tolist(),
        norms=None if (norms := fitted.linking.norms) is None else norms.tolist(),
        classification=fitted.classification.counts.tolist(),
        entropy=fitted.classification.entropy,
        has_design=fitted.has_design,
        effective_params=covariance.effective_params,
        degrees_of_freedom=covariance.degrees_of_freedom,
        parameters=list(zip(labels, solution.x.tolist(), strict=True)),
        covariance=covariance.matrix[np.tril_indices(len(labels))].tolist(),
        null_space=covariance.null_space.tolist(),
        population_covariance=fitted.delta.without_averages().summary_covariance.ravel().tolist(),
        averages=fitted.averages.tolist(),
    )


def loads(content: Any, source: str) -> Fitted:
    return _File.open(content, source, _restore, format_1.migrated_fit)


def _restore(file: _File) -> Fitted:
    labels = [label for label, _ in file.parameters]
    parameterisation = file.parameterisation(labels, file.class_order, file.quadrature)
    if any(kind not in WARNINGS for kind, _, _ in file.problems):
        raise ValueError("it names an unknown problem")
    if not file.n and file.loglik is not None:
        raise ValueError("it has a log-likelihood but no people")
    x = np.array([value for _, value in file.parameters])
    lower = np.zeros((len(x), len(x)))
    lower[np.tril_indices(len(x))] = file.covariance
    starts = tuple(StartOutcome(origin, _number(loglik), k, ok) for origin, loglik, k, ok in file.starts)
    solution = Solution(
        parameterisation,
        x,
        file.quadrature,
        _number(file.loglik),
        file.converged,
        file.quadrature_error,
        starts,
        file.recurred,
    )
    fitted = (Fitted if file.n else GivenFit)(solution, None, file.seed)
    fitted.has_design = file.has_design
    fitted.linking = Linking(
        parameterisation,
        tuple(file.class_order),
        file.population_of(parameterisation),
        change=np.reshape(file.scale_change, (2, *solution.params.sd.shape)) if file.scale_change else None,
        norms=np.reshape(file.norms, (2, parameterisation.n_factors)) if file.norms else None,
    ).rotated_at(x)
    fitted.averages = np.array(file.averages, float).reshape(fitted.labels["is_average"].sum(), 4)
    fitted.problems = fitted.evident_problems = [Problem(*problem) for problem in file.problems]
    numbers = sorted(fitted.linking.numbers.tolist())
    counts = np.array(file.classification).reshape(len(numbers), len(numbers))
    fitted.classification = Classification(numbers, counts, _number(file.entropy))
    fitted.covariance = Covariance(
        lower + np.tril(lower, -1).T,
        np.array(file.null_space).reshape(-1, len(x)),
        file.effective_params,
        np.inf if file.degrees_of_freedom is None else file.degrees_of_freedom,
    )
    fitted.delta = DeltaMethod.of_stored(fitted.linking, x, fitted.covariance, file.population_covariance)
    return fitted


def _number(value: float | None) -> float:
    return np.nan if value is None else value
