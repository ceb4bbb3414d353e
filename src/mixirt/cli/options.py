"""Options that many commands share, and the means to declare a group of them once."""

import re
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from mixirt.cli.running import current
from mixirt.errors import MixirtError

Texts = list[str] | None


def option(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


DataFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="The answers: text, Excel, SPSS, Stata, SAS or Parquet.")
]
OutFolder = Annotated[Path | None, option("Options", "DIR", "The folder for the results.", "--out", "-o")]
OutTable = Annotated[
    Path | None,
    option("Options", "CSV", "The file to write, or a folder. Else it is printed.", "--out", "-o"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Seed = Annotated[int, typer.Option(metavar="N", help="For everything random.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite files that mixirt did not write.")]
Starts = Annotated[int | None, option("Options", "N", "By default, until further gains are unlikely.")]
Workers = Annotated[int | None, option("Options", "N", "Cores to use; all by default. No result changes.")]


def flattened(function: Callable[..., None]) -> Callable[..., None]:
    """A command as Typer takes it: each parameter that is a dataclass gives way to its fields.

    Every path given, other than `out`, is noted as an input. A command with `out` gains `force`.
    """
    own = signature(function, eval_str=True).parameters
    groups = {
        name: signature(parameter.annotation, eval_str=True).parameters
        for name, parameter in own.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }

    @wraps(function)
    def command(**given: Any) -> None:
        run = current()
        run.keywords += given
        run.force = given.get("force", False)
        for name, value in given.items():
            if isinstance(value, Path):
                given[name] = value.expanduser()
                if name != "out":
                    run.inputs.append(given[name])
        grouped = {
            name: own[name].annotation(**{field: given[field] for field in fields})
            for name, fields in groups.items()
        }
        function(**{name: given[name] for name in own if name not in groups}, **grouped)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in groups.get(name, {name: own[name]}).values()
    ]
    if "out" in own:
        parameters.append(Parameter("force", Parameter.KEYWORD_ONLY, default=False, annotation=Force))
    command.__signature__ = signature(function).replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def names(values: Iterable[str] | None) -> list[str]:
    """A list, comma-separated or given by repeating the option."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def pairs(values: Iterable[str] | None) -> dict[str, str]:
    """From NAME=VALUE, comma-separated or repeated. A value may hold commas; a bare one has the name ''."""
    found = {}
    for value in values or ():
        for part in re.split(r",(?=[^,=]+=)", value):
            name, _, rule = part.partition("=") if "=" in part else ("", "", part)
            found[name.strip()] = rule.strip()
    return found


def numbers_by_name(flag: str, values: Texts) -> dict[str, float]:
    found = pairs(values)
    if "" in found:
        raise MixirtError(f"{flag} takes NAME=NUMBER, not {found['']!r}.")
    return {name: number(flag, text) for name, text in found.items()}


def number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise MixirtError(f"{flag} needs a number where it has {text!r}.") from None
