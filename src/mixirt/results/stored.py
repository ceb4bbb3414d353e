"""What the saved files have in common. They hold the data's form, never a person's answers."""

import json
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

import mixirt
from mixirt.errors import MixirtError
from mixirt.likelihood.estimation_data import Schema
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model
from mixirt.results.record import Record

Restored = TypeVar("Restored", bound=Record)


class Stored(BaseModel):
    """Numbers that are missing or infinite are null, as JSON has no word for them."""

    model_config = ConfigDict(extra="forbid")

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]

    format: str
    version: int
    written_by: str
    model: dict[str, Any]
    data: Schema
    n: PositiveInt
    notices: list[str]

    @classmethod
    def text_of(cls, record: Record, **fields: Any) -> str:
        return cls(
            format=cls.FORMAT,
            version=cls.VERSION,
            written_by=f"mixirt {mixirt.__version__}",
            model=record.model.to_dict(),
            data=record.parameterisation.schema,
            n=record.n,
            notices=list(record.notices),
            **fields,
        ).model_dump_json()

    @classmethod
    def open(cls, content: Any, source: str, restore: Callable[[Self], Restored]) -> Restored:
        """From parsed JSON. `source` names the file in messages."""
        if not isinstance(content, dict) or content.get("format") != cls.FORMAT:
            raise MixirtError(f"{source} is not a model saved by mixirt.")
        if content.get("version") != cls.VERSION:
            found = json.dumps(content.get("version"))
            raise MixirtError(
                f"{source} has format version {found}, but this mixirt reads {cls.VERSION}. Upgrade mixirt."
            )
        try:
            record = restore(file := cls.model_validate(content))
        except ValidationError as error:
            first = error.errors()[0]
            reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except KeyError as error:
            reason = f"it lacks {error}"
        except (ValueError, IndexError) as error:
            reason = str(error)
        else:
            record.n, record.notices = file.n, tuple(file.notices)
            return record
        raise MixirtError(f"{source} is damaged ({reason}). Save it again.")

    def parameterisation(self, labels: list[str], *quadratures: Quadrature) -> Parameterisation:
        """The model's, once the file's parameters and grids are seen to suit it."""
        parameterisation = Parameterisation(Model.from_dict(self.model), self.data)
        if labels != parameterisation.table.labels:
            raise ValueError("its parameters are not those of its model")
        if not all(quadrature.spacing >= 0.01 for quadrature in quadratures):
            raise ValueError("its grid is impossible")
        return parameterisation
