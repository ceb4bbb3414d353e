"""Sampling a model's posterior."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import pandas as pd

from mixirt.api.posterior import Posterior
from mixirt.api.session import (
    DEFAULT_SEED,
    as_model,
    as_responses,
    checked_starts,
    refuse_unknown,
    searching,
    warn,
)
from mixirt.arguments import whole_number
from mixirt.bayes.diagnostics import mixing
from mixirt.bayes.draws import Draws
from mixirt.bayes.modes import ModeSearch
from mixirt.bayes.running import Length, run_chains, with_every_prior
from mixirt.errors import ConvergenceWarning, DataError, ModelError, listing
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Model
from mixirt.model.spec import MAX_CLASSES

FIRST_DRAWS, MOST_DRAWS = 1000, 8000
_LONGEST = 1_000_000
_CRITERIA_R_HAT, _CRITERIA_DIVERGENT = 1.05, 0.01  # a mean needs less than an interval does

_MOST_STARTS = 1000  # in the search for modes


def sample(
    model: Model | str,
    data: Any,
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int = 400,
    max_draws: int | None = None,
    max_depth: int = 8,
    starts: int | None = None,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
    **unknown: object,
) -> Posterior:
    """Sample the posterior by NUTS, with everyone's latent variables and class summed out.

    Args:
        model: A `Model`, or the name of a family. Its priors are 'weak' unless it names others.
        data: `Responses`, or a table of answers.
        chains: The number of chains. Each has its own random numbers.
        draws: Kept per chain. By default 1,000, doubled until the diagnostics are good or `max_draws` is met.
            If given without `max_draws`, exactly that many, and diagnostics wait until they are asked for.
        warmup: Iterations per chain that tune the sampler and are then set aside.
        max_draws: The cap per chain; 8,000 by default.
        max_depth: A draw takes fewer than 2 ** max_depth steps. A low value costs efficiency, not accuracy.
        starts: Starting values in the search for the modes that the chains start around.
        seed: The seed of the random numbers. The same seed gives the same result.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        A `Posterior`.

    Examples:
        >>> import mixirt as mx
        >>> mx.sample("2pl", mx.example("classes"), chains=2, warmup=20, draws=20)
        <Posterior 2pl: 2 × 20 draws, fixed length>
    """
    refuse_unknown(sample, unknown)
    model, length = with_every_prior(as_model(model)), _length(chains, warmup, draws, max_draws, max_depth)
    prepared = _prepared(data, model)
    with searching(prepared, seed, workers) as search:
        posterior = Posterior(
            run_chains(ModeSearch(search, checked_starts(starts, _MOST_STARTS)), prepared, model, length)
        )
    if length.until_good:
        posterior._warn_of(posterior.record.problems)
    return posterior


def sample_table(
    data: Any,
    families: str | Iterable[str] = ("rasch", "2pl", "3pl"),
    classes: int = 5,
    *,
    priors: str | Mapping[str, str] = "sen2016",
    chains: int = 4,
    draws: int = 500,
    warmup: int = 300,
    max_draws: int | None = None,
    max_depth: int = 8,
    starts: int | None = None,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
    **unknown: object,
) -> pd.DataFrame:
    """Sample each family with 1 to `classes` classes, and give their criteria.

    The defaults are those of Sen, Cohen and Kim's Table 3.

    Args:
        data: `Responses`, or a table of answers.
        families: The names of the item families.
        classes: The largest number of latent classes.
        priors: The priors, as in `Model`.
        chains: The number of chains for each model.
        draws: The number of draws that each chain keeps.
        warmup: The iterations of each chain that tune the sampler and are then set aside.
        max_draws: If it is given, the draws are doubled up to this number until the diagnostics are good.
        max_depth: A draw takes fewer than 2 ** max_depth steps.
        starts: The number of starting values in the search for each model's modes.
        seed: The seed of the random numbers. The same seed gives the same result.
        workers: The number of cores to use, by default all. The result does not depend on it.

    Returns:
        A table with a row for each `family` and number of `classes`. It has all of `Posterior.criteria`, the
        smallest class's share `least_share`, and what bears on the criteria: the larger `r_hat` of the
        marginal and the conditional deviance, the number of the chains' `modes`, and the `divergences`.

    Examples:
        >>> import mixirt as mx
        >>> table = mx.sample_table(mx.example("classes"), "rasch", 2, chains=1, warmup=40, draws=100)
        >>> int(table.set_index("classes")["loo"].idxmin())
        2
    """
    refuse_unknown(sample_table, unknown)
    counts = range(1, whole_number("classes", classes, 1, MAX_CLASSES) + 1)
    models = [
        with_every_prior(Model(family, classes=count, priors=priors))
        for family in ([families] if isinstance(families, str) else families)
        for count in counts
    ]
    if not models:
        raise ModelError("families must name at least one, such as 'rasch'.")
    length, prepared = _length(chains, warmup, draws, max_draws, max_depth), _prepared(data, models[0])
    with searching(prepared, seed, workers) as search:
        for model in models:
            search.parameterisation(model)  # a refusal should not wait for the models before it
        modes = ModeSearch(search, checked_starts(starts, _MOST_STARTS))
        table = pd.DataFrame([_row(run_chains(modes, prepared, model, length)) for model in models])
    diverged = table["divergences"] > _CRITERIA_DIVERGENT * length.chains * length.draws
    rough = diverged | (table["r_hat"] > _CRITERIA_R_HAT) | (table["modes"] > 1)
    if doubtful := [repr(model.name) for model in compress(models, rough)]:
        warn(
            f"The chains disagree or diverge for {listing(doubtful, most=len(models))}, so those criteria "
            "are rough. That is usual with more classes than the data support. Give `max_draws` to go on.",
            ConvergenceWarning,
        )
    return table


def _row(record: Draws) -> dict[str, Any]:
    return {
        "family": record.model.family,
        "classes": record.model.classes,
        **record.criteria,
        "least_share": min(record.shares.values()),
        "r_hat": mixing(record.watched[..., -2:])["r_hat"].max(),
        "modes": record.chains["mode"].max(),
        "divergences": record.trace.divergent.sum(),
    }


def _length(chains: int, warmup: int, draws: int | None, max_draws: int | None, max_depth: int) -> Length:
    if max_draws is not None:
        max_draws = whole_number("max_draws", max_draws, 20, _LONGEST)
    if draws is None:
        max_draws = max_draws or MOST_DRAWS
        draws = min(FIRST_DRAWS, max_draws)
    draws = whole_number("draws", draws, 20, _LONGEST)
    if max_draws and max_draws < draws:
        raise ModelError(f"max_draws ({max_draws:,}) cannot be below draws ({draws:,}).")
    chains, warmup = whole_number("chains", chains, 1, 64), whole_number("warmup", warmup, 20, _LONGEST)
    max_depth, until_good = whole_number("max_depth", max_depth, 1, 12), max_draws is not None
    return Length(chains, warmup, draws, max_draws or draws, until_good, max_depth)


def _prepared(data: Any, model: Model) -> EstimationData:
    data = as_responses(data)
    if data.design is not None:
        raise DataError(
            "Sampling cannot take a survey design (weight, strata, psu, replicates or subpopulation): a "
            "weighted likelihood is not the probability of the sample, and its posterior intervals would be "
            "too narrow. Use fit, whose errors are design-based, or read the data without the design."
        )
    return EstimationData.prepare(data, model)
