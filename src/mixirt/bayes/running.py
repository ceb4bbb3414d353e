"""Running chains, for a fixed length or until the draws can be trusted."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mixirt.bayes.chain import Chain, Trace
from mixirt.bayes.modes import find_modes
from mixirt.bayes.problems import unsettled
from mixirt.bayes.sampled import Run, Sampled, Stopped
from mixirt.errors import ModelError
from mixirt.estimation.search import Search
from mixirt.likelihood.sample import Sample
from mixirt.model import Model

_ACCEPTANCES = (0.8, 0.93, 0.98)  # each is tried if the one before it left divergences
_LEG = 250  # iterations between reports of progress
_PROCESSES_PAY = 3000  # iterations in all; fewer are over before another process has started


@dataclass(frozen=True)
class Length:
    """Per chain. With `most` above `draws`, the draws are doubled until they are good."""

    chains: int
    warmup: int
    draws: int
    most: int
    depth: int  # a trajectory has fewer than 2 ** depth steps


def with_every_prior(model: Model) -> Model:
    """Sampling needs a proper prior on every parameter, so its default is the 'weak' preset."""
    by_kind = {} if isinstance(model.priors, str) else dict(model.priors)
    if model.priors == "none" or "none" in by_kind.values():
        raise ModelError(
            "Sampling needs a prior on every parameter: with 'none' the posterior may not exist. "
            "Give a wide one instead, such as {'difficulty': 'normal:0,10'}."
        )
    if model.preset != "default":
        return model
    return model.replace(priors=by_kind | {"preset": "weak"} if by_kind else "weak")


def run_chains(search: Search, sample: Sample, model: Model, length: Length, starts: int | None) -> Sampled:
    """Each chain has its own stream of random numbers, so the number of workers changes nothing."""
    modes = find_modes(search, model, starts)
    layout = modes[0].likelihood.layout
    streams = np.random.default_rng(search.seed).spawn(length.chains)
    chains = [Chain(modes[k % len(modes)], rng, length.depth) for k, rng in enumerate(streams)]
    workers = min(search.workers or os.cpu_count() or 1, length.chains)
    if length.chains * (length.warmup + length.draws) < _PROCESSES_PAY:
        workers = 1
    acceptances, draws, set_aside, retune = list(_ACCEPTANCES), length.draws, 0, True
    while True:
        if retune:
            warmup, acceptance = length.warmup // (2 if set_aside else 1), acceptances.pop(0)
            set_aside += len(chains[0].kept) + warmup
            for chain in chains:
                chain.begin_warmup(warmup, acceptance)
        chains = _advance(chains, draws, workers, lambda text: search.on_progress(f"{model.name}: {text}"))
        grids = tuple(chain.target.likelihood.grid for chain in chains)
        run = Run(search.seed, set_aside, tuple(chain.step for chain in chains), grids)
        sampled = Sampled(layout, Trace.of(chains), run, sample)
        if length.most == length.draws:
            return sampled
        search.on_progress(f"{model.name}: checking {draws:,} draws a chain")
        faults = unsettled(sampled.problems)
        if retune := bool(faults & {"divergences", "coarse grid"} and acceptances):
            continue
        if stopped := _reason_to_stop(faults, draws, length):
            sampled.run = replace(run, stopped=stopped)
            return sampled
        draws = min(2 * draws, length.most)


def _reason_to_stop(faults: set[str], draws: int, length: Length) -> Stopped | None:
    if not faults & {"separate modes", "poor mixing", "few effective draws"}:
        return "divergences" if "divergences" in faults else "coarse grid" if faults else "diagnostics good"
    if draws >= length.most:
        return "cap"
    # Chains that merely move slowly have had a second chance to meet.
    return "separate modes" if "separate modes" in faults and draws > length.draws else None


def _advance(chains: list[Chain], draws: int, workers: int, show: Callable[[str], None]) -> list[Chain]:
    while left := chains[0].warmup_left + draws - len(chains[0].kept):
        show("warming up" if chains[0].warmup_left else f"{draws - left:,} of {draws:,} draws a chain")
        if workers == 1:
            chains = [chain.advance(min(left, _LEG)) for chain in chains]
            continue
        from joblib import Parallel, delayed, parallel_config

        # Processes, because a third of an evaluation holds the interpreter's lock.
        with parallel_config("loky", n_jobs=workers, inner_max_num_threads=1, max_nbytes=None):
            chains = Parallel()(delayed(Chain.advance)(chain, min(left, _LEG)) for chain in chains)
    return chains
