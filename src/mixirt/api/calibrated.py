"""A fit from published item parameters."""

import html
import re
from collections.abc import Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from mixirt.api.fit import Fit
from mixirt.api.session import refuse_unknown, warn
from mixirt.arguments import Names
from mixirt.data import NO_ANSWER, Responses
from mixirt.data.answers import span
from mixirt.data.files import load
from mixirt.data.files.layout import FileLayout
from mixirt.data.options import valid_codes
from mixirt.data.table import match
from mixirt.errors import DataError, DataNotice, MixirtError, ModelError
from mixirt.model import Model
from mixirt.report import text
from mixirt.scoring.calibration import COMPANIONS, calibration
from mixirt.scoring.parameter_tables import from_printed

_TELLING_ROWS, _TELLING_ANSWERS = 5, 40  # so many without the code 0 are likelier to be coded from 1


class CalibratedFit(Fit):
    """A `Fit` from `mx.calibrated`. It has no likelihood and no standard errors."""

    def summary(self) -> str:
        record = self.record
        codes = span(record.parameterisation.schema.coding.valid)
        head = text.paragraph(
            f"Model: {record.model.name}, from given parameters. Answers are coded {codes}."
        )
        sections = text.estimate_sections(record.parameterisation, record.estimates, has_errors=False)
        return "\n\n".join([head, *text.bullets("Notices", record.notices), *sections])

    def __repr__(self) -> str:
        return f"<Fit {self.model.name}: {len(self._view.item_names)} items, from given parameters>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    def _page(self, command: str | None) -> NoReturn:
        raise MixirtError("Given parameters have no report, as nothing was estimated. Use the plot_ methods.")

    def _read(self, data: Any, items: list[str] | None) -> tuple[Responses, list[str] | None]:
        """Any of the items will do. Parameters do not say how answers are coded, so that is checked."""
        schema = self.record.parameterisation.schema
        answers, names = schema.read(data, items), schema.coding.items
        asked = items or [item for item in names if match(item, answers.items)] or list(names)
        if len(asked) < len(names) and not items:
            warn(
                f"The data hold {len(asked)} of the {len(names)} items. The scores rest on those.", DataNotice
            )
        columns = {match(item, answers.items) for item in asked}
        given = answers.values[:, [name in columns for name in answers.items]]
        codes, top, stated = given[given != NO_ANSWER], schema.coding.valid[-1], answers.recipe.codes
        remedy = f'If they run from 1, give codes="1:{top + 1}" with the parameters'
        if stated and stated[0] != schema.coding.valid[0]:
            raise DataError(
                f"These answers are coded {span(stated)}, but the parameters {span(schema.coding.valid)}. "
                "Give the same `codes` with the parameters."
            )
        if not (stated or schema.coding.valid[0]) and codes.size and codes.min() > 0:
            is_telling = len(given) >= _TELLING_ROWS and codes.size >= _TELLING_ANSWERS
            if codes.max() == top + 1 or (is_telling and codes.max() <= top):
                raise DataError(f'No answer is 0, the lowest code. {remedy}; otherwise codes="0:{top}".')
            warn(f"No answer is 0, but the codes are taken to run from 0 to {top}. {remedy}.", DataNotice)
        return answers, asked


def calibrated(
    table: Any,
    family: str | Mapping[str, str] | Model | None = None,
    *,
    scaling: float = 1.0,
    codes: Any = None,
    reverse: Names | None = None,
    population: Mapping[str, Any] | None = None,
    **unknown: object,
) -> Fit:
    """A `Fit` from published item parameters, for scores, score tables and short forms. Nothing is estimated.

    Args:
        table: A frame or a file. It is laid out as `fit.items`; or wide, as in `item, a, b1, b2`; or as R
            writes or prints mirt's `coef(model, simplify=TRUE)`, with or without `IRTpars`, except for
            its rating scale items (rsm, grsm). A fit's other tables are read from beside its items.csv, or
            from a mapping, {'items': ..., 'classes': ...}.
        family: As in `Model`. It may be left out for binary items and for mixirt's own items.csv. A `Model`
            may also give the trait's density and each factor's items.
        scaling: The constant D in D·a·(θ − b), which is 1.7 or 1.702 for parameters in the normal metric.
        codes: The answers' codes, such as '1:5'. By default they run from 0.
        reverse: The items whose highest code counts as lowest.
        population: Its 'mean', 'sd', 'correlations', 'shares', 'zero_share' or 'trait', as in `simulate`. By
            default it is standard normal.

    Returns:
        A `Fit` on the scale of the given parameters. It has no likelihood and no standard errors.

    Examples:
        >>> import mixirt as mx
        >>> table = {"item": ["sad", "tired"], "a": [3.1, 1.8], "b1": [0.2, -0.6], "b2": [1.4, 0.9]}
        >>> mx.calibrated(table, "graded").score({"sad": 2, "tired": 0})["t_score"].round().tolist()
        [58.0]
    """
    refuse_unknown(calibrated, unknown)
    if isinstance(scaling, bool) or not isinstance(scaling, Real) or not 0 < float(scaling) < 10:
        raise ModelError(f"`scaling` is the constant D, such as 1.7, not {scaling!r}.")
    model = family if family is None or isinstance(family, Model) else Model(family)
    tables = _read_tables(table)
    return CalibratedFit(
        calibration(tables, model, population or {}, float(scaling), valid_codes(codes), reverse)
    )


def table_files(path: str | PathLike[str]) -> dict[str, Path]:
    """By name, a table of items and any of the fit's other tables that are beside it."""
    path = Path(path).expanduser()
    path = path / "items.csv" if path.is_dir() else path
    beside = {name: path.with_name(f"{name}.csv") for name in COMPANIONS if path.name == "items.csv"}
    return {"items": path} | {name: file for name, file in beside.items() if file.is_file()}


def _read_tables(table: Any) -> dict[str, pd.DataFrame]:
    if isinstance(table, str | PathLike):
        files = table_files(table)
        source = files.pop("items")
        printed = source.read_bytes().decode("utf-8-sig", "replace") if source.is_file() else ""
        if re.search(r"^\$items\s*$", printed, re.MULTILINE):  # as R prints mirt's coefficients
            return {"items": from_printed(printed.replace("\r", ""))}
        items = load(source, FileLayout(id="item")).frame
        beside = files if "parameter" in items else {}  # a wide table is not the fit's own
        return {"items": items} | {name: load(path, FileLayout()).frame for name, path in beside.items()}
    if isinstance(table, Mapping) and isinstance(table.get("items"), pd.DataFrame):
        return dict(table)
    try:
        return {"items": table if hasattr(table, "attrs") else pd.DataFrame(table)}
    except (TypeError, ValueError):
        raise ModelError(f"The parameters must be a table or a file, not {type(table).__name__}.") from None
