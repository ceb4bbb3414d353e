"""`Results`: the tables of a study's folder."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mixirt.data import write_csv
from mixirt.data.outputs import Writer, check_replaceable, write_folder
from mixirt.model.spec import whole_number
from mixirt.study import measures
from mixirt.study.measures import Records
from mixirt.study.plan import Condition, conditions_of
from mixirt.study.spec import MOST_REPLICATIONS
from mixirt.study.store import Store
from mixirt.study.wording import overview

_SUMMARY = ["fit", "measure", "of", "value", "mcse", "count", "replications"]
_TABLES = ("summary", "parameters", "failures")
_DIGITS = 7

Fits = dict[str, Records]


class Results:
    """Print it for an overview. Every table begins with a column for each factor: its level, as text."""

    def __init__(self, store: Store, last: int) -> None:
        self.folder, self.spec = store.folder, store.spec
        self.factors = list(store.spec.conditions)
        self.written: list[Path] = []
        self._store, self._last = store, last

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per condition, fit and measure, with its Monte Carlo standard error."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of infinite estimates
            return self._stacked(_summary, _SUMMARY).astype({"count": "Int64"})

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A row per condition, fit and parameter."""
        return self._by_fit(measures.by_parameter)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Every estimate beside its truth. `reported` is the fit's own, not put on the true scale."""
        return self._by_fit(measures.estimates)

    @cached_property
    def replications(self) -> pd.DataFrame:
        """A row per condition, fit and replication."""
        return self._by_fit(
            lambda records: pd.DataFrame(_flat(*pair, self.factors) for pair in records.items())
        )

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row per replication whose fit failed, with its error."""

        def failed(records: Records) -> pd.DataFrame:
            rows = [(number, record["error"]) for number, record in records.items() if "error" in record]
            return pd.DataFrame(rows, columns=["replication", "error"])

        return self._by_fit(failed)

    def plot(self, measure: str = "chosen", of: str | None = None) -> Any:
        """A Matplotlib figure of one measure in every condition, with two Monte Carlo errors either side."""
        from mixirt.study.plots import measure_figure

        return measure_figure(self.summary, self.factors, measure, of, None)

    def write(self, plots: bool = True, *, force: bool = False) -> list[Path]:
        """Replace the tables and plots in the study's folder; with `force`, even files of the user's."""
        writers: dict[str, Writer] = {f"{name}.csv": partial(self._write_table, name) for name in _TABLES}
        if plots:
            from mixirt.study.plots import plot_writers

            writers |= plot_writers(self.summary, self.factors)
        write_folder(self.folder, "study", writers, force)
        self.written = [self.folder / name for name in writers]
        return self.written

    def _write_table(self, name: str, path: Path) -> None:
        table = getattr(self, name)
        rounded = table.select_dtypes(float).map(lambda value: float(f"{value:.{_DIGITS}g}"))
        write_csv(table.assign(**{column: rounded[column] for column in rounded.columns}), path)

    def __str__(self) -> str:
        return overview(self.spec.name, self.summary, self.factors)

    def __repr__(self) -> str:
        return f"<Results of {self.spec.name} in {self.folder}>"

    def _conditions(self) -> Iterator[tuple[Condition, Fits]]:
        """One at a time, as a large study's records would not fit in memory together."""
        for condition in conditions_of(self.spec):
            found = self._store.records(condition.name, self._last)
            yield condition, {f: found[f] for f in (*condition.fits, *self._store.functions) if f in found}

    def _stacked(self, table_of: Callable[[Condition, Fits], pd.DataFrame], least: list[str]) -> pd.DataFrame:
        tables = [
            table_of(condition, fits).assign(**condition.labels) for condition, fits in self._conditions()
        ]
        table = _joined(tables, [*self.factors, *least])
        return table[list(dict.fromkeys([*self.factors, *least, *table.columns]))]

    def _by_fit(self, table_of: Callable[[Records], pd.DataFrame]) -> pd.DataFrame:
        def of_condition(_: Condition, fits: Fits) -> pd.DataFrame:
            return _joined([table_of(records).assign(fit=fit) for fit, records in fits.items()], [])

        return self._stacked(of_condition, ["fit", *table_of({}).columns])


def load(out: str | PathLike[str], replications: int | None = None) -> Results:
    """What a study's folder holds so far, even while it runs.

    Args:
        out: the folder that `run` was given.
        replications: use only the first so many.

    Returns:
        `Results`, as from `run`, whose example shows them.
    """
    last = MOST_REPLICATIONS if replications is None else replications
    return Results(Store(Path(out).expanduser()), whole_number("replications", last, 1, MOST_REPLICATIONS))


def check_folder(folder: Path, plots: bool, force: bool) -> None:
    """Refuse now what `Results.write` would refuse after the run."""
    names = [f"{name}.csv" for name in _TABLES]
    if plots:
        from mixirt.study.plots import PLOT_FILES

        names += PLOT_FILES
    check_replaceable(folder, names, force)


def _summary(condition: Condition, fits: Fits) -> pd.DataFrame:
    among = {fit: condition.fits[fit].among if fit in condition.fits else None for fit in fits}
    chosen = [
        pair
        for group in dict.fromkeys(among.values())
        for pair in measures.selections(
            {fit: records for fit, records in fits.items() if among[fit] == group}
        )
    ]
    rows = [
        (fit, *measure)
        for fit, records in fits.items()
        for measure in [*(m for name, m in chosen if name == fit), *measures.measures(records)]
    ]
    return pd.DataFrame(rows, columns=_SUMMARY).astype({"count": float})


def _flat(replication: int, record: dict[str, Any], factors: list[str]) -> dict[str, Any]:
    """A value whose name is taken gets an underscore."""
    own = {name: record.get(name) for name in ("error", "redraws", "checksum", "seconds")}
    bics = {f"bic: {model}": bic for model, bic in record.get("bic_by_model", {}).items()}
    values = record.get("criteria", {}) | record.get("values", {}) | bics
    return {"replication": replication, **own, "problems": "; ".join(record.get("problems", ()))} | {
        name + "_" * (name in (*own, "replication", "problems", "fit", *factors)): value
        for name, value in values.items()
    }


def _joined(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True).copy() if filled else pd.DataFrame(columns=columns)
