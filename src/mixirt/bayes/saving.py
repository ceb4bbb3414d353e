"""A posterior as versioned JSON. The file holds draws and the data's form, never a person's answers."""

import base64
import json
from dataclasses import fields
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from mixirt.bayes import criteria
from mixirt.bayes.chain import Trace
from mixirt.bayes.sampled import Run, Sampled
from mixirt.errors import MixirtError
from mixirt.likelihood.layout import Layout
from mixirt.likelihood.sample import Schema
from mixirt.model import Model

FORMAT, VERSION = "mixirt-posterior", 1


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["mixirt-posterior"]
    version: Literal[1]
    written_by: str
    model: dict[str, Any]
    data: Schema
    n: PositiveInt
    notices: list[str]
    run: Run
    grid_error: float
    criteria: dict[str, int | float]
    parameters: list[str]  # the labels of x
    reported: list[tuple[str, int, str, str]]  # the labels of values
    shape: tuple[PositiveInt, PositiveInt]  # chains, draws
    arrays: dict[str, str]  # [chain, draw, ...] as little-endian doubles in base 64


def dumps(sampled: Sampled) -> str:
    arrays = {field.name: getattr(sampled.trace, field.name) for field in fields(Trace)}
    return _File(
        format="mixirt-posterior",
        version=1,
        written_by=f"mixirt {version('mixirt')}",
        model=sampled.model.to_dict(),
        data=sampled.layout.schema,
        n=sampled.n,
        notices=list(sampled.notices),
        run=sampled.run,
        grid_error=sampled.grid_error,
        criteria=sampled.criteria,
        parameters=[parameter.label for parameter in sampled.layout.table.parameters],
        reported=list(sampled.labels.itertuples(index=False, name=None)),
        shape=sampled.trace.loglik.shape,
        arrays={
            name: base64.b64encode(array.astype("<f8").tobytes()).decode()
            for name, array in (arrays | {"values": sampled.values}).items()
        },
    ).model_dump_json()


def loads(content: dict[str, Any], source: str) -> Sampled:
    """From parsed JSON whose `format` is `FORMAT`. `source` names the file in messages."""
    if content.get("version") != VERSION:
        raise MixirtError(
            f"{source} has format version {json.dumps(content.get('version'))}, but this mixirt reads "
            f"version {VERSION}. Upgrade mixirt."
        )
    try:
        return _restore(_File.model_validate(content))
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except KeyError as error:
        reason = f"it lacks {error}"
    except ValueError as error:
        reason = str(error)
    raise MixirtError(f"{source} is damaged ({reason}). Save the posterior again.")


def _restore(file: _File) -> Sampled:
    layout, run = Layout(Model.from_dict(file.model), file.data), file.run
    if file.parameters != [parameter.label for parameter in layout.table.parameters]:
        raise ValueError("its parameters are not those of its model")
    if {len(run.grids), len(run.step_sizes), len(run.start_masses)} != {file.shape[0]} or any(
        not g.spacing >= 0.01 for g in run.grids
    ):
        raise ValueError("its chains or grids are impossible")

    if lacking := set(criteria.NAMES) - file.criteria.keys():
        raise KeyError(min(lacking))

    def array(name: str, *more: int, kind: type = float) -> Any:
        values = np.frombuffer(base64.b64decode(file.arrays[name], validate=True), "<f8")
        if not np.isfinite(values).all():
            raise ValueError(f"its {name} is not finite")
        return values.reshape(*file.shape, *more).astype(kind)

    trace = Trace(
        array("x", len(layout)),
        array("loglik"),
        array("conditional_deviance"),
        array("energy"),
        array("steps", kind=int),
        array("divergent", kind=bool),
    )
    sampled = Sampled(layout, trace, run, None)
    sampled.n, sampled.notices, sampled.grid_error = file.n, tuple(file.notices), file.grid_error
    sampled.labels = pd.DataFrame(file.reported, columns=["table", "class", "item", "parameter"])
    sampled.values, sampled.criteria = array("values", len(file.reported)), file.criteria
    return sampled
