"""Sampling a model's posterior."""

from typing import Any

from mixirt.api.posterior import Posterior
from mixirt.api.session import DEFAULT_SEED, as_model, as_responses, refuse_unknown, searching
from mixirt.bayes.running import Length, run_chains, with_every_prior
from mixirt.data import Responses
from mixirt.errors import DataError, ModelError
from mixirt.likelihood.sample import Sample
from mixirt.model import Model
from mixirt.model.spec import whole_number

FIRST_DRAWS, MOST_DRAWS = 1000, 8000
_LONGEST = 1_000_000


def sample(
    model: Model | str,
    data: Any,
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int = 400,
    max_draws: int | None = None,
    starts: int | None = None,
    seed: int = DEFAULT_SEED,
    workers: int | None = None,
    **unknown: object,
) -> Posterior:
    """Sample the posterior by NUTS, with everyone's trait and class summed out.

    Args:
        draws: kept per chain. By default 1,000, doubled until the diagnostics are good or `max_draws` is met.
            If given without `max_draws`, exactly that many, and diagnostics wait until they are asked for.
        warmup: iterations per chain that tune the sampler and are then set aside.
        max_draws: the cap per chain; 8,000 by default.
        starts: climbs in the search for the modes that the chains start around.
        workers: processes; by default one per core. The result does not depend on it.
    """
    refuse_unknown(sample, unknown)
    model, length = with_every_prior(as_model(model)), _length(chains, warmup, draws, max_draws)
    starts = None if starts is None else whole_number("starts", starts, 1, 1000)
    prepared = Sample.prepare(_without_design(as_responses(data)), model)
    with searching(prepared, seed, workers) as search:
        posterior = Posterior(run_chains(search, prepared, model, length, starts))
    if length.most > length.draws:
        posterior.warn_of(posterior.record.problems)
    return posterior


def _length(chains: int, warmup: int, draws: int | None, most: int | None) -> Length:
    if most is not None:
        most = whole_number("max_draws", most, 20, _LONGEST)
    if draws is None:
        draws, most = min(FIRST_DRAWS, most or FIRST_DRAWS), most or MOST_DRAWS
    draws = whole_number("draws", draws, 20, _LONGEST)
    if most and most < draws:
        raise ModelError(f"max_draws ({most:,}) cannot be below draws ({draws:,}).")
    chains, warmup = whole_number("chains", chains, 1, 64), whole_number("warmup", warmup, 20, _LONGEST)
    return Length(chains, warmup, draws, most or draws)


def _without_design(data: Responses) -> Responses:
    if data.design is not None:
        raise DataError(
            "Sampling cannot take a survey design (weight, strata, psu, replicates or subpopulation): a weighted "
            "likelihood is not the probability of the sample, and its posterior intervals would be too narrow. "
            "Use fit, whose errors are design-based, or read the data without the design."
        )
    return data
