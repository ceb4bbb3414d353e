"""Running a study: whatever its folder lacks."""

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from mixirt.api.session import checked_workers, refuse_unknown, warn
from mixirt.arguments import whole_number
from mixirt.errors import FitWarning, MixirtWarning, ModelError, listing
from mixirt.study import executors
from mixirt.study.dry_run import dry_run
from mixirt.study.fingerprint import fingerprint
from mixirt.study.generating import generate
from mixirt.study.loading import Source, read_spec
from mixirt.study.plan import Condition, Selection, check_selection, conditions_of, is_selected
from mixirt.study.progress import counting
from mixirt.study.replication import Function, Outcome, Task, fitted
from mixirt.study.results import Results, check_folder
from mixirt.study.spec import MOST_REPLICATIONS, Spec
from mixirt.study.store import Store


def run(
    spec: Source,
    out: str | PathLike[str],
    *,
    replications: int | None = None,
    functions: Mapping[str, Function] | None = None,
    variant: str | None = None,
    only: Selection | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    plots: bool = True,
    force: bool = False,
    **unknown: object,
) -> Results:
    """Run a study, or go on with it, and write `summary.csv` in `out`.

    Args:
        spec: A shipped study's name, a TOML file, or a mapping laid out like one.
        out: The folder for the results. It is made if it does not exist.
        replications: Per condition, in place of the spec's number. It may be raised later.
        functions: By name, functions of a data set. Each returns numbers or texts by name, or a `Fit`,
            `Posterior` or `Analysis`, which is summarised like the spec's own.
        variant: One of the spec's variants.
        only: Run just these levels or fits for now, as in {"n": 600, "fit": ["normal"]}.
        workers: Processes on this machine; by default one per core. The results do not depend on it.
        scheduler: A Dask scheduler's address, a cluster or a client, to use in place of this machine.
        plots: Write them beside the tables.
        force: Let the tables and plots overwrite files that mixirt did not write.

    Returns:
        `Results`, with the `summary` and the other tables.

    Examples:
        >>> import tempfile
        >>> import mixirt as mx
        >>> data = {"model": "rasch", "n": 200, "params": {"difficulty": [-1, 0, 0, 1]}}
        >>> spec = {"data": data, "fits": {"rasch": {}}, "replications": 3}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     results = mx.study.run(spec, folder, workers=1, plots=False)
        ...     len(results.replications)
        3
    """
    refuse_unknown(run, unknown)
    study, functions = read_spec(spec, variant), _checked(functions or {})
    count = study.replications if replications is None else replications
    count = whole_number("replications", count, 1, MOST_REPLICATIONS)
    workers = checked_workers(workers)
    if scheduler is not None and workers:
        raise ModelError(
            "workers counts this machine's cores, and a scheduler has its own. Give one or the other."
        )
    if isinstance(scheduler, str):
        executors.check_address(scheduler)
    wanted = _wanted(study, functions, dict(only or {}))
    folder = Path(out).expanduser()
    check_folder(folder, plots, force)
    store = Store.begin(folder, study, {name: fingerprint(f) for name, f in functions.items()})
    stored = store.stored()
    # By replication, so that a study stopped early has all its conditions equally far along.
    tasks = [
        Task(condition, replication, lacking, functions)
        for replication in range(1, count + 1)
        for condition, names in wanted
        if (lacking := tuple(name for name in names if (condition.name, replication, name) not in stored))
    ]
    if tasks:
        store.check_version()
    with counting(study.name, len(tasks), count * len(wanted)) as advance:

        def keep(outcome: Outcome) -> None:
            store.add(*outcome)
            advance(sum("error" in record for record in outcome.records.values()))

        if scheduler is None:
            executors.locally(tasks, workers, keep)
        else:
            executors.on_cluster(tasks, scheduler, keep)
    results = Results(store, count)
    results.write(plots, force=force)
    if len(failures := results.failures):
        first = failures["error"].iloc[0]
        warn(f"{len(failures):,} fits failed, and are listed in failures.csv. The first: {first}", FitWarning)
    return results


def replay(
    spec: Source,
    condition: Selection | None = None,
    replication: int = 1,
    fit: str | None = None,
    *,
    variant: str | None = None,
) -> Any:
    """One replication's data, with `.truth`; or, given a fit's name, its `Fit`, `Posterior` or `Analysis`.

    Args:
        spec: The study, as for `run`.
        condition: A level of each factor, as in {"n": 600, "trait": "skewed"}.
        replication: Its number, from 1.
        fit: The name of one of the spec's fits.
        variant: The name of one of the spec's variants.

    Returns:
        `Responses` if `fit` is not given, and otherwise that fit's result.

    Examples:
        >>> import mixirt as mx
        >>> spec = {"data": {"model": "rasch", "n": 100, "params": {"difficulty": [-1, 0, 1]}}}
        >>> mx.study.replay(spec, replication=7).truth.shape
        (100, 2)
    """
    conditions, selection = conditions_of(read_spec(spec, variant)), dict(condition or {})
    check_selection(selection, _levels(conditions))
    chosen, *others = (one for one in conditions if is_selected(one.labels, selection))
    if others:
        factors = [f for f, level in chosen.labels.items() if any(o.labels[f] != level for o in others)]
        raise ModelError(f"Name one condition: give a level of {listing(factors)}, such as [{chosen.name}].")
    replication = whole_number("replication", replication, 1, MOST_REPLICATIONS)
    if fit is not None:
        check_selection({"fit": fit}, {"fit": chosen.fits})
    data = generate(chosen, replication).data
    return data if fit is None else fitted(chosen, replication, fit, data)


def _wanted(
    study: Spec, functions: Mapping[str, Function], only: dict[str, Any]
) -> list[tuple[Condition, list[str]]]:
    """The conditions to run, each with its fits. A mistake in any is refused now, not hours into the run."""
    if both := study.fits.keys() & functions.keys():
        raise ModelError(f"{listing(both)} names both a fit and a function. Rename one.")
    if not study.fits and not functions:
        raise ModelError("The spec fits nothing. Add a table such as [fits.normal], or give functions.")
    conditions = conditions_of(study)
    check_selection(only, _levels(conditions) | {"fit": [*study.fits, *functions]})
    with warnings.catch_warnings(action="ignore", category=MixirtWarning):
        for condition in conditions:
            dry_run(condition)
    chosen = [
        (one, [name for name in (*one.fits, *functions) if is_selected(one.labels | {"fit": name}, only)])
        for one in conditions
    ]
    return [(condition, names) for condition, names in chosen if names]


def _levels(conditions: list[Condition]) -> dict[str, list[str]]:
    return {f: list(dict.fromkeys(one.labels[f] for one in conditions)) for f in conditions[0].labels}


def _checked(functions: Any) -> dict[str, Function]:
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise ModelError("functions must map names to functions of a data set, as in {'alpha': alpha}.")
    return {str(name): function for name, function in functions.items()}
