"""The survey design: weights, strata, PSUs, replicate weights and the subpopulation."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data.cells import first, meaning, shown
from mixirt.data.missing_codes import refuse_undeclared
from mixirt.data.options import as_texts
from mixirt.data.table import PrivateNotice, Table
from mixirt.errors import DataError, listing, suggestion

LONE_PSU_RULES = ("adjust", "average", "certainty")
REPLICATE_METHODS = ("jk1", "jk2", "jkn", "brr", "fay:RHO", "sdr")


@dataclass(frozen=True)
class Design:
    """Every array has an entry per input row, so subpopulations and dropped rows keep the whole design."""

    weights: Floats  # [row], as given
    inside: Bools  # [row], in the subpopulation
    strata: Ints  # [row], numbered from 0
    psu: Ints  # [row], numbered from 0 across strata; the row's number if there are no clusters
    counts: Floats  # [row], how many sampled people the row stands for
    clustered: bool = False
    lone_psu: str = "adjust"
    replicates: Floats | None = None  # [row, replicate], full weights
    multipliers: Floats | None = None  # [replicate], of its squared deviation from the full-sample estimate
    replicate_method: str | None = None

    def psus_by_stratum(self) -> Floats:
        """`[stratum]`: the number of PSUs. Without clusters each person is one."""
        if not self.clustered:
            return np.bincount(self.strata, self.counts).astype(float)
        return np.bincount(self.strata[np.unique(self.psu, return_index=True)[1]]).astype(float)


def read_design(
    table: Table,
    roles: dict[str, str],
    counts: Floats,
    replicates: list[str],
    replicate_method: str | None,
    replicate_scale: Any,
    lone_psu: str,
) -> Design | None:
    """`roles` maps the keywords `weight`, `strata`, `psu` and `subpopulation` to their columns."""
    if lone_psu not in LONE_PSU_RULES:
        raise DataError(f"There is no lone_psu rule {lone_psu!r}. {suggestion(lone_psu, LONE_PSU_RULES)}")
    if not replicates and (replicate_method is not None or replicate_scale is not None):
        raise DataError("Name the columns of replicate weights in `replicates`.")
    if replicates and "weight" not in roles:
        raise DataError("Replicate weights need the full-sample weight too: give `weight`.")
    if not roles.keys() & {"weight", "strata", "psu", "subpopulation"}:
        return None
    n = len(table.frame)
    for role, is_code in (("strata", _is_unit_code), ("psu", _is_unit_code), ("weight", _is_nines)):
        if role in roles:
            refuse_undeclared(table, roles[role], ~table.empty_rows, is_code)
    for name in replicates:
        refuse_undeclared(table, name, ~table.empty_rows, _is_nines)
    strata = _units(table, roles["strata"], "stratum") if "strata" in roles else np.zeros(n, np.intp)
    psu: Ints = np.arange(n)
    if "psu" in roles:  # surveys number their PSUs afresh in each stratum
        psu = np.unique(strata * n + _units(table, roles["psu"], "PSU"), return_inverse=True)[1]
    weights = _amounts(table, roles["weight"], "weight") if "weight" in roles else np.ones(n)
    inside = _members(table, roles["subpopulation"]) if "subpopulation" in roles else np.ones(n, bool)
    if not weights[inside].any():
        raise DataError(
            f"Every weight in {roles['weight']!r} is 0 for the people to analyse. Check the column."
        )
    design = Design(weights, inside, strata, psu, counts, "psu" in roles, lone_psu)
    if not replicates:
        return design
    matrix = np.column_stack([_amounts(table, name, "replicate weight", signed=True) for name in replicates])
    _check_replicates(matrix, weights, replicates)
    multipliers = _multipliers(design, matrix, replicate_method, replicate_scale)
    return replace(design, replicates=matrix, multipliers=multipliers, replicate_method=replicate_method)


def design_notices(table: Table, roles: dict[str, str], design: Design) -> list[str]:
    lone = np.flatnonzero(design.psus_by_stratum() == 1)
    if design.replicates is not None or not lone.size or "strata" not in roles:
        return []
    names, _ = table.levels(roles["strata"])
    rule = {
        "adjust": "is compared with the mean of all PSUs, which errs towards wide intervals",
        "average": "adds the average variance of the other strata",
        "certainty": "adds no variance",
    }[design.lone_psu]
    count = f"{lone.size} strata have" if lone.size > 1 else "One stratum has"
    where = f"There is only one PSU in stratum {listing(names[s] for s in lone)}."
    return [PrivateNotice.of(f"{count} a lone PSU. Such a PSU {rule}.", where)]


def _is_nines(number: float) -> bool:
    """As are 99, 9998 and -999. Among weights, other numbers that stand apart may well be honest."""
    return bool(re.fullmatch(r"-?9+[7-9](\.9+)?", shown(number)))


def _is_unit_code(number: float) -> bool:
    """Whether it could be a missing code among the numbers of strata or PSUs."""
    return number < 0 or number == 9 or _is_nines(number)


def _amounts(table: Table, name: str, what: str, signed: bool = False) -> Floats:
    """A column of weights or counts. Calibration can make a replicate weight negative, as in the ACS."""
    numbers = np.where(table.empty_rows, 0, table.numbers(name))
    if (bad := ~(np.isfinite(numbers) & (signed | (numbers >= 0)))).any():
        number = float(numbers[row := first(bad)])
        holds = "a missing value" if np.isnan(number) else f"the {what} {shown(number)}"
        rule = "finite" if signed else "finite and not negative"
        remedy = f"A {what} is {rule}: correct it, or write 0 to leave the row out."
        raise table.refusal(name, row, holds, remedy)
    return numbers


def pattern_counts(table: Table, name: str) -> Floats:
    counts = _amounts(table, name, "count")
    if (fractions := counts % 1 != 0).any():
        remedy = "`freq` counts people with the same answers. For sampling weights use `weight`."
        raise table.refusal(name, row := first(fractions), f"the fraction {counts[row]:g}", remedy)
    return counts


def _units(table: Table, name: str, what: str) -> Ints:
    _, units = table.levels(name)
    units[table.empty_rows] = units[first(~table.empty_rows)]  # so that they add no stratum and no PSU
    if (units < 0).any():
        raise table.refusal(name, first(units < 0), f"no {what}", "Fill it in, or remove the row.")
    return units


def _members(table: Table, name: str) -> Bools:
    flags = np.where(table.empty_rows, 0, table.numbers(name))
    if (bad := ~np.isin(flags, (0, 1))).any():
        flag = flags[row := first(bad)]
        remedy = "A subpopulation column is true or false (1 or 0) in every row."
        raise table.refusal(name, row, "an empty cell" if np.isnan(flag) else f"the value {flag:g}", remedy)
    if not flags.any():
        raise DataError(f"Nobody is in the subpopulation: column {name!r} is false in every row.")
    return flags.astype(bool)


def _check_replicates(replicates: Floats, weights: Floats, names: list[str]) -> None:
    if len(names) < 2:
        raise DataError(f"`replicates` selects only {names[0]!r}. Select them all, as in 'repwt*'.")
    if not 0.5 < (ratio := replicates.sum(axis=0).mean() / weights.sum()) < 2:
        raise DataError(
            f"The replicate weights {listing(names, 3)} sum to {ratio:.3g} times the full-sample weight. "
            "If they are factors, multiply them by that weight first."
        )


def _multipliers(design: Design, replicates: Floats, method: str | None, scale: Any) -> Floats:
    count = replicates.shape[1]
    if scale is not None:
        if method is not None:
            raise DataError("Give `replicate_method` or `replicate_scale`, not both.")
        given = [meaning(text) for text in as_texts(scale)]
        are_numbers = all(isinstance(m, float) and 0 <= m < np.inf for m in given)
        if len(given) not in (1, count) or not are_numbers or not any(given):
            raise DataError(
                f"`replicate_scale` takes one positive number, or one for each of the {count} replicates."
            )
        return np.full(count, np.array(given, float))
    name = str(method).lower()
    if name == "jkn":
        return _stratified_jackknife(design, replicates)
    if name == "jk2":
        return _paired_jackknife(design, replicates)
    if fay := re.fullmatch(r"fay:\s*(0?\.\d+)", name):
        return np.full(count, 1 / (count * (1 - float(fay[1])) ** 2))
    constants = {"jk1": (count - 1) / count, "brr": 1 / count, "sdr": 4 / count}
    if name not in constants:
        raise DataError(
            "Say how the replicate weights were made: `replicate_method` is one of "
            f"{listing(REPLICATE_METHODS)} (as in 'fay:0.5'), not {method!r}. See the survey's documentation."
        )
    return np.full(count, constants[name])


def _paired_jackknife(design: Design, replicates: Floats) -> Floats:
    """1 for a zone's only replicate; 1/2 for each of two complements, as in TIMSS and PIRLS since 2015.

    Complements depart from the full weights in opposite directions; other zones change other rows.
    """
    departures = replicates - design.weights[:, None]  # [row, replicate]
    products = departures.T @ departures
    lengths = np.sqrt(products.diagonal())
    return np.where((products < -0.9 * np.outer(lengths, lengths)).any(axis=1), 0.5, 1.0)


def _stratified_jackknife(design: Design, replicates: Floats) -> Floats:
    """(n - 1) / n, for the n PSUs of the stratum from which each replicate drops one."""
    dropped = (replicates == 0) & (design.weights > 0)[:, None]  # [row, replicate]
    sizes = design.psus_by_stratum()
    if len(sizes) == 1 or any(len(np.unique(design.psu[rows])) != 1 for rows in dropped.T):
        raise DataError(
            "For 'jkn', give the `strata` and `psu` of which each replicate drops one PSU, or else give the "
            "survey's own multipliers in `replicate_scale`."
        )
    n: Floats = sizes[design.strata[dropped.argmax(axis=0)]]
    return (n - 1) / n
