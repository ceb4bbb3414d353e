"""`Results`: the tables of a study's folder."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mixirt.arguments import whole_number
from mixirt.data import write_csv
from mixirt.data.outputs import Writer, check_replaceable, write_folder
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
    """The results of a simulation study, from `run` or `load`. Print it for an overview.

    Every table begins with a column for each of the study's factors, which holds its level as text.

    Attributes:
        folder: The folder in which the results are stored.
        spec: The study's spec.
        factors: The names of its factors.
        written: The files that `write` last wrote.

    Examples:
        >>> import mixirt as mx
        >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
        >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
        >>> results = mx.study.run(spec, "study", workers=1, plots=False)
        >>> results.folder.name, results.factors
        ('study', [])
    """

    def __init__(self, store: Store, last: int) -> None:
        self.folder, self.spec = store.folder, store.spec
        self.factors = list(store.spec.conditions)
        self.written: list[Path] = []
        self._store, self._last = store, last

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A table with a row for each condition, `fit` and `measure`.

        `of` says what the measure is of, such as a criterion or a kind of parameter. Then come its `value`,
        the Monte Carlo standard error `mcse`, the `count` behind a share, and the number of `replications`.

        Examples:
            >>> import mixirt as mx
            >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
            >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
            >>> results = mx.study.run(spec, "study", workers=1, plots=False)
            >>> results.summary.query("measure == 'bias'")["of"].tolist()
            ['difficulty', 'sd']
        """
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of infinite estimates
            return self._stacked(_summary, _SUMMARY).astype({"count": "Int64"})

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A table with a row for each condition, `fit`, `class`, `item` and `parameter`.

        It gives the `truth`, the `mean` and `median` of the estimates, their `bias`, `mse` and `coverage`,
        each with an error that ends in `_mcse`, and the number of `replications`.

        Examples:
            >>> import mixirt as mx
            >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
            >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
            >>> results = mx.study.run(spec, "study", workers=1, plots=False)
            >>> results.parameters.query("parameter == 'difficulty'")["truth"].tolist()
            [-1.0, 0.0, 1.0]
        """
        return self._by_fit(measures.by_parameter)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A table with a row for each condition, `fit`, `replication`, `class`, `item` and `parameter`.

        It gives the `truth` beside the `estimate`, `lower` and `upper`, all on the generating scale.
        `reported` is the estimate on the fit's own scale.

        Examples:
            >>> import mixirt as mx
            >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
            >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
            >>> results = mx.study.run(spec, "study", workers=1, plots=False)
            >>> len(results.estimates.query("parameter == 'difficulty'"))  # three items, twice
            6
        """
        return self._by_fit(measures.estimates)

    @cached_property
    def replications(self) -> pd.DataFrame:
        """A table with a row for each condition, `fit` and `replication`.

        It gives any `error`, the `redraws` and `checksum` of the data, the `seconds` taken and the kinds of
        any `problems`. Each criterion and each other value of the fit has a column too.

        Examples:
            >>> import mixirt as mx
            >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
            >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
            >>> results = mx.study.run(spec, "study", workers=1, plots=False)
            >>> results.replications["converged"].tolist()
            [True, True]
        """
        return self._by_fit(
            lambda records: pd.DataFrame(_flat(*pair, self.factors) for pair in records.items())
        )

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A table with a row for each condition, `fit` and `replication` that failed, with its `error`.

        Examples:
            >>> import mixirt as mx
            >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
            >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
            >>> results = mx.study.run(spec, "study", workers=1, plots=False)
            >>> len(results.failures)
            0
        """

        def failed(records: Records) -> pd.DataFrame:
            rows = [(number, record["error"]) for number, record in records.items() if "error" in record]
            return pd.DataFrame(rows, columns=["replication", "error"])

        return self._by_fit(failed)

    def plot(self, measure: str = "chosen", of: str | None = None) -> Any:
        """Draw one measure in every condition, with two Monte Carlo errors on either side.

        Args:
            measure: A measure in `summary`, such as 'chosen', 'bias' or 'coverage', or the name of a value.
            of: The one criterion or kind of parameter to show. By default each has a panel.

        Returns:
            A Matplotlib figure.

        Examples:
            >>> import mixirt as mx
            >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
            >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
            >>> results = mx.study.run(spec, "study", workers=1, plots=False)
            >>> results.plot("bias", of="difficulty").axes[0].get_title()
            'difficulty'
        """
        from mixirt.study.plots import measure_figure

        return measure_figure(self.summary, self.factors, measure, of, None)

    def write(self, plots: bool = True, *, force: bool = False) -> list[Path]:
        """Write the tables and plots in the study's folder, in place of any earlier ones.

        Args:
            plots: Whether to write the plots too.
            force: Whether to overwrite files that mixirt did not write.

        Returns:
            The paths of the files.

        Examples:
            >>> import mixirt as mx
            >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
            >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
            >>> results = mx.study.run(spec, "study", workers=1, plots=False)
            >>> [path.name for path in results.write(plots=False)]
            ['summary.csv', 'parameters.csv', 'failures.csv']
        """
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

    def _stacked(
        self, table_of: Callable[[Condition, Fits], pd.DataFrame], leading: list[str]
    ) -> pd.DataFrame:
        tables = [
            table_of(condition, fits).assign(**condition.labels) for condition, fits in self._conditions()
        ]
        table = _joined(tables, [*self.factors, *leading])
        return table[list(dict.fromkeys([*self.factors, *leading, *table.columns]))]

    def _by_fit(self, table_of: Callable[[Records], pd.DataFrame]) -> pd.DataFrame:
        def of_condition(_: Condition, fits: Fits) -> pd.DataFrame:
            return _joined([table_of(records).assign(fit=fit) for fit, records in fits.items()], [])

        return self._stacked(of_condition, ["fit", *table_of({}).columns])


def load(out: str | PathLike[str], replications: int | None = None) -> Results:
    """What a study's folder holds so far, even while it runs.

    Args:
        out: The folder that `run` was given.
        replications: Use only the first so many.

    Returns:
        `Results`, as from `run`.

    Examples:
        >>> import mixirt as mx
        >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 1]}}
        >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 2}
        >>> results = mx.study.run(spec, "study", workers=1, plots=False)
        >>> len(mx.study.load("study", replications=1).replications)
        1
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
    row = {"replication": replication, **own, "problems": "; ".join(record.get("problems", ()))}
    taken = {*row, "fit", *factors}
    return row | {f"{name}_" if name in taken else name: value for name, value in values.items()}


def _joined(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True).copy() if filled else pd.DataFrame(columns=columns)
