"""The keywords of `read` and `Responses`, as options."""

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import mixirt as mx
from mixirt.cli.options import Texts, names, number, option, pairs
from mixirt.cli.running import current
from mixirt.errors import DataError, DataNotice

if TYPE_CHECKING:
    from mixirt.likelihood.estimation_data import Schema

_answers, _file, _design = (partial(option, panel) for panel in ("Answers", "File", "Survey design"))


@dataclass(frozen=True)
class DataOptions:
    items: Annotated[Texts, _answers("COLUMNS", "A list, a range a:z or a pattern 'q*'.")] = None
    id: Annotated[str | None, _answers("COLUMN", "Identifies people in the scores.")] = None
    missing: Annotated[Texts, _answers("CODES", "No answer: 7,9 in items, or age=-999.")] = None
    codes: Annotated[Texts, _answers("CODES", "All valid: 0:10 in items, or age=18:99.")] = None
    reverse: Annotated[Texts, _answers("ITEMS", "Items worded against the trait.")] = None
    key: Annotated[Texts, _answers("KEY", "Right options: ACBD, ITEM=OPTION, or a file.")] = None
    order: Annotated[Texts, _answers("WORDS", "Answers from low to high, or ITEMS=WORDS.")] = None
    asked_if: Annotated[Texts, _answers("RULE", "Skip rule ITEMS=STEMS, as q3:q9=q1,q2; or none.")] = None
    freq: Annotated[str | None, _answers("COLUMN", "How many people gave each row's answers.")] = None
    long: Annotated[Texts, _answers("COLUMNS", "Long form: person, item and response.")] = None
    categorical: Annotated[Texts, _answers("COLUMNS", "As categories; or COLUMN=REFERENCE.")] = None
    recipe: Annotated[Path | None, _answers("FILE", "Read as this saved model's data were.")] = None

    join: Annotated[Path | None, _file("FILE", "A second file, merged on --id.")] = None
    sheet: Annotated[str | None, _file("NAME", "The workbook's sheet.")] = None
    header: Annotated[int | None, _file("LINE", "The line that names the columns; 0 for none.")] = None
    names: Annotated[Texts, _file("NAMES", "For a file without a header: 'id age u1-u28'.")] = None
    decimal: Annotated[str | None, _file("MARK", "'.' or ','. Detected by default.")] = None
    encoding: Annotated[str | None, _file("NAME", "Such as cp1252. Detected by default.")] = None

    weight: Annotated[str | None, _design("COLUMN", "Sampling weights.")] = None
    strata: Annotated[str | None, _design("COLUMN", "Strata.")] = None
    psu: Annotated[str | None, _design("COLUMN", "Primary sampling units.")] = None
    subpopulation: Annotated[str | None, _design("COLUMN", "True for the people to analyse.")] = None
    lone_psu: Annotated[str | None, _design("RULE", "adjust (default), average or certainty.")] = None
    replicates: Annotated[Texts, _design("COLUMNS", "Replicate weights.")] = None
    replicate_method: Annotated[str | None, _design("NAME", "jk1, jk2, jkn, brr, fay:RHO or sdr.")] = None
    replicate_scale: Annotated[Texts, _design("NUMBERS", "Variance multipliers, for no method.")] = None

    def read(
        self, file: Path, like: "Schema | None" = None, items: Sequence[str] | None = None
    ) -> "mx.Responses":
        """`like` is a saved model's schema, which supplies whatever the options leave unsaid."""
        from mixirt.api.example import labelled

        keywords = self._keywords()
        if self.recipe:
            like = mx.load(self.recipe).record.parameterisation.schema
        if like:
            saved = {} if self.items else {"items": items or list(like.coding.items)}
            keywords = saved | keywords | {"recipe": like.full_recipe}
        data = mx.read(file, **keywords)
        for notice in data.notices:
            if notice not in data.shareable_notices:  # results leave it out, so only the terminal shows it
                warnings.warn(str(notice), DataNotice, stacklevel=1)
        current().inputs += data.paths
        return labelled(data)

    def _keywords(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        # The library splits a list itself, and knows a column whose name holds a comma.
        keywords = {name: ",".join(value) if type(value) is list else value for name, value in given.items()}
        # Path.is_file would raise for a key that is longer than a file's name may be.
        if self.key and "=" in keywords["key"] and not os.path.isfile(keywords["key"]):  # noqa: PTH113
            keywords["key"] = pairs(self.key)
        for name, values in (("missing", self.missing), ("codes", self.codes)):
            if values and "=" in keywords[name]:
                keywords[name] = _by_column(values)
        if self.order:
            keywords["order"] = _order(self.order)
        if self.asked_if:
            keywords["asked_if"] = _skip_rules(self.asked_if)
        if self.categorical and "=" in keywords["categorical"]:
            parts = (name.partition("=") for name in names(self.categorical))
            keywords["categorical"] = {column: reference or None for column, _, reference in parts}
        if scales := [number("--replicate-scale", text) for text in names(self.replicate_scale)]:
            keywords["replicate_scale"] = scales if scales[1:] else scales[0]
        return keywords


def _by_column(values: list[str]) -> dict[str, list[str]]:
    """From '7,9', 'q1,q2=7,9' or '7,9,age=-999'. Codes without a column are the items', under the name ''."""
    found: dict[str, list[str]] = {}
    for value in values:
        columns, parts = "", names([value])
        start = next((position for position, part in enumerate(parts) if "=" in part), 0)
        if not any(re.fullmatch(r"[-\d:. ]+", part) for part in parts[:start]):
            parts[: start + 1] = [",".join(parts[: start + 1])]
        for part in parts:
            if "=" in part:
                columns, _, part = part.partition("=")
            found.setdefault(columns.strip(), []).append(part)
    return found


def _skip_rules(values: list[str]) -> dict[str, str]:
    """From 'q3,q4=q1,q2'. Where one option holds several rules, their items are a name or a range each."""
    rules: dict[str, str] = {}
    for value in values:
        gated, _, stems = value.partition("=")
        if value.casefold() != "none":
            rules |= {gated: stems} if value.count("=") == 1 else pairs([value])
    if "" in rules:
        raise DataError("--asked-if takes ITEMS=STEMS, such as q3:q9=q1,q2. Repeat it for each rule.")
    return rules


def _order(values: list[str]) -> str | list[str] | dict[str, str]:
    """Given one to an option, answers may hold commas."""
    if all(value.count("=") == 1 and "," in value and "," not in value.split("=")[0] for value in values):
        return pairs(values)
    return values if values[1:] else values[0]
