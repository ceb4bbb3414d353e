"""Running chains, for a fixed length or until the draws can be trusted."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np

from mixirt.bayes.chain import Chain, Trace
from mixirt.bayes.draws import Draws, Run, Stopped
from mixirt.bayes.modes import ModeSearch, allotted
from mixirt.bayes.problems import unsettled
from mixirt.errors import ModelError
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Model
from mixirt.parallel import cores, parallel_map

_ACCEPTANCES = (0.8, 0.93, 0.98)  # each is tried if the one before it left divergences
_MOST_RETUNINGS = 3
_SHORTEST_LEG, _LEG_SECONDS = 10, 2.0  # between reports of progress
_PROCESSES_PAY = 4.0  # seconds of work; less is over about when other processes have started


@dataclass(frozen=True)
class Length:
    """Per chain. With `until_good`, the draws are doubled until they are good or `most` is met."""

    chains: int
    warmup: int
    draws: int
    most: int
    until_good: bool
    depth: int  # a trajectory has fewer than 2 ** depth steps


def with_every_prior(model: Model) -> Model:
    """Sampling needs a proper prior on every parameter, so its default is the 'weak' preset."""
    by_kind = {} if isinstance(model.priors, str) else dict(model.priors)
    if model.priors == "none" or "none" in by_kind.values():
        raise ModelError(
            "Sampling needs a prior on every parameter: with 'none' the posterior may not exist. "
            "Give a wide one instead, such as {'difficulty': 'normal:0,10'}."
        )
    if "scaled_difficulty" in by_kind and ("difficulty" in by_kind or model.preset == "sen2016"):
        raise ModelError(
            "A prior on difficulty, which 'sen2016' has, takes the place of one on scaled_difficulty. "
            "Give only one of the two."
        )
    if model.preset != "default":
        return model
    return model.replace(priors=by_kind | {"preset": "weak"} if by_kind else "weak")


def run_chains(modes: ModeSearch, sample: EstimationData, model: Model, length: Length) -> Draws:
    """Each chain has its own stream of random numbers, so the number of workers changes nothing."""
    search = modes.search
    starts, masses = zip(*allotted(modes.of(model), length.chains), strict=True)
    streams = np.random.default_rng(search.seed).spawn(length.chains)
    chains = [Chain(mode, rng, length.depth) for mode, rng in zip(starts, streams, strict=True)]
    draws, retunings, caution = length.draws, 0, 0

    def show(text: str) -> None:
        search.on_progress(f"{model.name}: {text}")

    def warm_up(iterations: int) -> int:
        before = len(chains[0].kept)
        for chain in chains:
            chain.begin_warmup(iterations, _ACCEPTANCES[caution])
        return before + iterations

    set_aside = warm_up(length.warmup)
    if length.chains > 1 and (len(modes.of(model)) > 1 or starts[0].has_empty_class):
        chains = _advance(chains, 0, search.workers, show)
        Chain.connect(chains)
        set_aside += warm_up(length.warmup // 4)  # for chains to leave the light modes that they began in
    while True:
        chains = _advance(chains, draws, search.workers, show)
        steps, quadratures = zip(
            *((chain.step, chain.target.likelihood.quadrature) for chain in chains), strict=True
        )
        run = Run(search.seed, set_aside, steps, quadratures, masses)
        sampled = Draws(search.parameterisation(model), Trace.of(chains), run, sample)
        if not length.until_good:
            return sampled
        show(f"checking {draws:,} draws a chain")
        faults = unsettled(sampled.problems)
        smaller_steps = "divergences" in faults and caution + 1 < len(_ACCEPTANCES)
        if (smaller_steps or "coarse grid" in faults) and retunings < _MOST_RETUNINGS:
            retunings, caution = retunings + 1, caution + smaller_steps
            set_aside += warm_up(length.warmup // 2)
        elif stopped := _reason_to_stop(faults, draws, length):
            sampled.run = replace(run, stopped=stopped)
            return sampled
        else:
            draws = min(2 * draws, length.most)


def _reason_to_stop(faults: set[str], draws: int, length: Length) -> Stopped | None:
    if not faults & {"separate modes", "poor mixing", "few effective draws"}:
        return "divergences" if "divergences" in faults else "coarse grid" if faults else "diagnostics good"
    if draws >= length.most:
        return "cap"
    # Chains that merely move slowly have had a second chance to meet.
    return "separate modes" if "separate modes" in faults and draws > length.draws else None


def _advance(
    chains: list[Chain], draws: int, workers: int | None, show: Callable[[str], None]
) -> list[Chain]:
    """In legs. The clock sets their length and whether processes pay, neither of which changes a draw."""
    workers, leg, parallel = min(workers or cores(), len(chains)), _SHORTEST_LEG, False
    while left := chains[0].warmup_left + draws - len(chains[0].kept):
        show("warming up" if chains[0].warmup_left else f"{draws - left:,} of {draws:,} draws a chain")
        leg, start = min(left, leg), time.perf_counter()
        advance = methodcaller("advance", leg)
        chains = parallel_map(advance, chains, workers if parallel else 1, processes=True)
        pace = (time.perf_counter() - start + 1e-6) / leg
        parallel = parallel or (workers > 1 and pace * (left - leg) > _PROCESSES_PAY)
        leg = int(np.clip(_LEG_SECONDS / pace, _SHORTEST_LEG, 1000))
    return chains
