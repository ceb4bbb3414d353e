"""What a study's file may hold. It is data: nothing in it is evaluated."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from mixirt.api.simulated import MAX_PEOPLE
from mixirt.errors import ModelError, suggestion

MOST_REPLICATIONS = 1_000_000

Method = Literal["ml", "mcmc", "analyze"]
Label = str | int | float | bool


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_typos(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"there is no setting {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    @classmethod
    def read(cls, given: Any, where: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            # Inside a union, pydantic adds the member's type to the path.
            path = [str(part) for part in fault["loc"] if part != "str" and "[" not in str(part)]
            place = f"{where}, {'.'.join(path)}" if path else where
            if fault["type"] == "value_error":
                raise ModelError(f"In {place}: {fault['ctx']['error']}") from None
            problem = f"{fault['msg'].replace('Input', 'it')}, not {fault['input']!r:.60}"
            raise ModelError(
                f"In {place}: {'it is missing' if fault['type'] == 'missing' else problem}."
            ) from None


class DataSpec(Section):
    """How one condition's data sets come about."""

    model: str | dict[str, Any]
    n: Annotated[int, Field(ge=2, le=MAX_PEOPLE)]
    items: Annotated[int, Field(ge=2, le=5000)] | None = None
    categories: Annotated[int, Field(ge=2, le=50)] | None = None
    params: dict[str, Any]
    redraw_params: bool = False
    trait: str | dict[str, list[float]] | None = None
    standardise: bool = False
    covariates: dict[str, str] = {}
    missing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    screen: bool = False


class FitSpec(Section):
    """One thing done to each data set."""

    method: Method = "ml"
    model: str | dict[str, Any] = {}
    options: dict[str, Any] = {}
    brief: bool = False
    among: str | None = None
    when: dict[str, Label | list[Label]] = {}


class Spec(Section):
    version: Literal[1] = 1
    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    seed: int = 1
    replications: Annotated[int, Field(ge=1, le=MOST_REPLICATIONS)] = 100
    link: Literal["none", "mean-mean"] = "none"
    data: dict[str, Any] = {}
    conditions: dict[str, Any] = {}
    fits: dict[str, FitSpec] = {}

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that bears on a result."""
        return self.model_dump(exclude={"description", "replications"}, exclude_defaults=True)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged, at any depth. Anything else is replaced."""
    result = dict(base)
    for key, value in changes.items():
        old = result.get(key)
        if key == "model":
            old, value = ({"family": model} if isinstance(model, str) else model for model in (old, value))
        result[key] = merged(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return result
