"""A posterior as versioned JSON."""

import base64
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from mixirt.bayes import criteria
from mixirt.bayes.chain import Trace
from mixirt.bayes.draws import Draws, Run
from mixirt.results.serialization import Stored

FORMAT = "mixirt-posterior"


class _File(Stored):
    FORMAT = FORMAT

    run: Run
    grid_error: float
    criteria: dict[str, int | float]
    parameters: list[str]  # the labels of x
    reported: list[tuple[str, int, str, str]]  # the labels of values
    shape: tuple[PositiveInt, PositiveInt]  # chains, draws
    arrays: dict[str, str]  # [chain, draw, ...] as little-endian doubles in base 64


def dumps(sampled: Draws) -> str:
    arrays = {field.name: getattr(sampled.trace, field.name) for field in fields(Trace)}
    return _File.text_of(
        sampled,
        run=sampled.run,
        grid_error=sampled.quadrature_error,
        criteria=sampled.criteria,
        parameters=sampled.parameterisation.constraints.labels,
        reported=list(sampled.labels.itertuples(index=False, name=None)),
        shape=sampled.trace.loglik.shape,
        arrays={
            name: base64.b64encode(array.astype("<f8").tobytes()).decode()
            for name, array in (arrays | {"values": sampled.values}).items()
        },
    )


def loads(content: dict[str, Any], source: str) -> Draws:
    return _File.open(content, source, _restore)


def _restore(file: _File) -> Draws:
    run = file.run
    parameterisation = file.parameterisation(file.parameters, *run.grids)
    if {len(run.grids), len(run.step_sizes), len(run.start_masses)} != {file.shape[0]}:
        raise ValueError("its chains are impossible")
    if lacking := set(criteria.NAMES) - file.criteria.keys():
        raise KeyError(min(lacking))

    def array(name: str, *more: int, kind: type = float) -> Any:
        values = np.frombuffer(base64.b64decode(file.arrays[name], validate=True), "<f8")
        if not np.isfinite(values).all():
            raise ValueError(f"its {name} is not finite")
        return values.reshape(*file.shape, *more).astype(kind)

    trace = Trace(
        array("x", len(parameterisation)),
        array("loglik"),
        array("conditional_deviance"),
        array("energy"),
        array("steps", kind=int),
        array("divergent", kind=bool),
    )
    sampled = Draws(parameterisation, trace, run, None)
    sampled.quadrature_error = file.grid_error
    sampled.labels = pd.DataFrame(file.reported, columns=["table", "class", "item", "parameter"])
    sampled.values, sampled.criteria = array("values", len(file.reported)), file.criteria
    return sampled
