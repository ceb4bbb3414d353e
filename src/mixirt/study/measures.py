"""The performance measures of one condition, with Monte Carlo errors (Morris, White & Crowther, 2019).

Over R replications, a share p has the error √(p(1 − p) / R), and a mean SD / √R. Medians and absolute biases
have the bootstrap's. With e = estimate − truth, `bias` is |mean e| and `mse` is mean e², each averaged over
the parameters of one kind.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixirt.arrays import Floats
from mixirt.study import recovery
from mixirt.study.replication import Record

NEARLY_EMPTY = 0.01  # of the population, as in Wall, Park & Moustaki
_RESAMPLES = 200
_VALUES_AT_ONCE = 2_000_000
_EXACT = 1e-9

Records = Mapping[int, Record]  # one fit's, by replication


class Measure(NamedTuple):
    measure: str
    of: str
    value: float
    mcse: float
    number: int | None  # the count behind a share
    replications: int


def measures(records: Records) -> Iterator[Measure]:
    """A failed fit counts in `failed`, and in nothing else."""
    yield _share("failed", "", ["error" in record for record in records.values()])
    good = [record for record in records.values() if "error" not in record]
    if any(record["redraws"] for record in good):
        yield _mean("mean", "redraws", [record["redraws"] for record in good])
    named = [record.get("criteria", {}) | record["values"] for record in good]
    for name in dict.fromkeys(name for values in named for name in values):
        yield from _of_value(name, [values[name] for values in named if not pd.isna(values.get(name))])
    if any("least_share" in values for values in named):
        yield _share("nearly_empty", "", [values.get("least_share", 1) < NEARLY_EMPTY for values in named])
    for kind in sorted({kind for record in good for kind in record.get("problems", ())}):
        yield _share("problem", kind, [kind in record.get("problems", ()) for record in good])
    for kind, rows in _errors(records).groupby("kind", sort=False):
        yield from _of_recovery(str(kind), rows)


def selections(rivals: Mapping[str, Records]) -> Iterator[tuple[str, Measure]]:
    """How often each criterion is lowest for each fit, where no rival failed. A tie goes to the first."""
    scores: dict[str, dict[str, dict[int, float]]] = {}  # by criterion, fit and replication
    for fit, records in rivals.items():
        for replication, record in records.items():
            for criterion, value in record.get("criteria", {}).items():
                scores.setdefault(criterion, {}).setdefault(fit, {})[replication] = value
    never_fitted = [fit for fit, records in rivals.items() if all("error" in r for r in records.values())]
    for criterion, by_fit in scores.items():
        table = pd.DataFrame(by_fit).reindex(columns=[*by_fit, *never_fitted]).dropna()
        if len(table.columns) > 1:
            winners = table.to_numpy().argmin(axis=1)
            for position, fit in enumerate(by_fit):
                yield fit, _share("chosen", criterion, winners == position)


def estimates(records: Records) -> pd.DataFrame:
    rows = [[number, *row] for number, record in records.items() for row in record.get("estimates", ())]
    return pd.DataFrame(rows, columns=["replication", *recovery.COLUMNS])


def by_parameter(records: Records) -> pd.DataFrame:
    """A row per parameter. `bias` keeps its sign here."""
    table = _errors(records)
    found = table.assign(squared=table["error"] ** 2).groupby(["class", "item", "parameter"], sort=False)
    return found.agg(
        truth=("truth", "mean"),
        mean=("estimate", "mean"),
        median=("estimate", "median"),
        bias=("error", "mean"),
        bias_mcse=("error", "sem"),
        mse=("squared", "mean"),
        mse_mcse=("squared", "sem"),
        coverage=("covered", "mean"),
        coverage_mcse=("covered", "sem"),
        replications=("error", "count"),
    ).reset_index()


def _errors(records: Records) -> pd.DataFrame:
    """Without the estimates that are fixed at the truth, like the reference class's mean.

    Parameters fixed at one value count together, so a Rasch slope against unequal ones counts for every item.
    """
    table = estimates(records)
    error, kind = table["estimate"] - table["truth"], table["parameter"].map(recovery.kind_of)
    alike = (error.abs() > _EXACT).groupby([table["replication"], kind, table["reported"]], dropna=False)
    return table.assign(kind=kind, error=error, covered=_covered(table)).loc[alike.transform("any")]


def _of_value(name: str, values: list[Any]) -> Iterator[Measure]:
    if all(isinstance(value, bool) for value in values):
        yield _share("share", name, values)
    elif any(isinstance(value, str) for value in values):
        for level in sorted(set(map(str, values))):
            yield _share("share", f"{name}={level}", [str(value) == level for value in values])
    else:
        yield _mean("mean", name, values)
        yield _resampled("median", name, np.array(values, float), lambda v: np.median(v, axis=1))


def _of_recovery(kind: str, rows: pd.DataFrame) -> Iterator[Measure]:
    wide: Any = rows.pivot(
        index="replication", columns=["class", "item", "parameter"], values=["error", "covered"]
    )
    error = wide["error"].to_numpy()  # [replication, parameter]
    is_complete = not np.isnan(error).any()
    mean, median = (np.mean, np.median) if is_complete else (np.nanmean, np.nanmedian)
    yield _resampled("bias", kind, error, lambda e: mean(np.abs(mean(e, axis=1)), axis=1))
    # The absolute value of a mean error is above 0 by chance alone.
    floor = math.sqrt(2 / math.pi) * float(wide["error"].sem().mean())
    yield Measure("bias_floor", kind, floor, math.nan, None, len(error))
    yield _resampled("median_bias", kind, error, lambda e: mean(np.abs(median(e, axis=1)), axis=1))
    yield (mse := _mean("mse", kind, (wide["error"] ** 2).mean(axis=1).dropna()))
    yield mse._replace(measure="rmse", value=mse.value**0.5, mcse=mse.mcse / (2 * mse.value**0.5))
    if rows["covered"].notna().any():
        # An item's intervals in one data set are not independent of the others', so data sets are the units.
        yield _mean("coverage", kind, wide["covered"].mean(axis=1).dropna())
        lacking = rows["lower"].isna().groupby(rows["replication"]).mean()
        if lacking.any():
            yield _mean("no_interval", kind, lacking)


def _covered(rows: pd.DataFrame) -> "pd.Series[float]":
    """NaN where there is no interval, or the value is fixed."""
    inside = (rows["lower"] <= rows["truth"]) & (rows["truth"] <= rows["upper"])
    return inside.astype(float).where(rows["upper"] - rows["lower"] > _EXACT)


def _share(measure: str, of: str, hits: Any) -> Measure:
    number, total = int(np.sum(hits)), len(hits)
    share = number / total if total else math.nan
    return Measure(measure, of, share, math.sqrt(share * (1 - share) / max(total, 1)), number, total)


def _mean(measure: str, of: str, values: Any) -> Measure:
    series = pd.Series(values, dtype=float)
    return Measure(
        measure, of, float(series.mean()), float(series.std()) / len(series) ** 0.5, None, len(series)
    )


def _resampled(measure: str, of: str, values: Floats, statistic: Callable[[Floats], Any]) -> Measure:
    """The error is the bootstrap's. `statistic` takes [resample, replication, ...] to [resample]."""
    total, at_once = len(values), max(_VALUES_AT_ONCE // values.size, 1)
    indices = np.random.default_rng(0).integers(total, size=(_RESAMPLES, total), dtype=np.int32)
    resampled = np.concatenate(
        [statistic(values[indices[k : k + at_once]]) for k in range(0, _RESAMPLES, at_once)]
    )
    error = float(resampled.std(ddof=1)) if total > 1 else math.nan
    return Measure(measure, of, float(statistic(values[None])[0]), error, None, total)
