"""Starting values near a mixture's maximum, from which a run may reach a higher one."""

from dataclasses import replace

import numpy as np

from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.starting_values import Start, attenuation, copy_class, split_class
from mixirt.likelihood.integration import choose_quadrature, integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.start_statistics import StartStatistics
from mixirt.model import Parameters
from mixirt.model.items import SLOPE


def move(
    parameterisation: Parameterisation,
    maximum: Parameters,
    other: Parameters,
    statistics: StartStatistics,
    rng: np.random.Generator,
) -> Start:
    """A random start near one of a mixture's maxima.

    Extreme item parameters hold people in their classes, so every move softens them. Most maxima differ in
    what the trait means within a class, so many moves draw new slopes. Some merge one class and split
    another (Ueda et al., 2000), or take a class from the `other` maximum (Gribel & Vidal, 2019).
    """
    ways = ["items"] * 4 + ["noise"] * 2 + ["split", "tail", "cross"]
    if any(p.kind == SLOPE and p.owner is not None for p in parameterisation.constraints.parameters):
        ways += ["slopes"] * 5 + ["exchange"]
    start, way, count = maximum.copy(), rng.choice(ways), parameterisation.classes.n_latent
    gone, old = rng.choice(count, 2, replace=False).tolist()
    own, kept = slice(gone, None, count), slice(old, None, count)
    if way == "cross":
        for name, block in parameterisation.blocks.items():
            if block.by_class and name != "class_logit":
                start[name][own] = other[name][rng.integers(count) :: count]
    soften(start, rng.uniform(0.7, 4) if way == "noise" else rng.uniform(2, 5))
    if way == "noise":
        sd = rng.uniform(0.3, 1.6)
        start.intercept[:] += rng.normal(0, sd, (*start.slope.shape[:2], 1))
        start.slope[:] += rng.normal(0, sd / 2, start.slope.shape)
    elif way == "items":  # in one class, which also changes in size and level
        size = *start.slope[own].shape[:2], 1
        start.intercept[own] += rng.normal(0, 2, size) * (rng.random(size) < rng.choice([0.1, 0.25, 0.5]))
        start.intercept[own] += rng.normal(0, 0.7) * start.slope[own].sum(axis=2, keepdims=True)
        start.class_logit[own, 0] += rng.normal(0, 1.2)
    elif way == "slopes":
        _redraw_slopes(start, slice(None) if rng.random() < 0.5 else own, rng)
        start.class_logit[own, 0] += rng.normal(0, 2) * (rng.random() < 0.5)
    elif way == "exchange":
        _exchange_trait_and_classes(start, own, kept)
    elif way == "tail":  # a class starts afresh at one end of another's trait
        copy_class(parameterisation, start, old, gone, is_merged=False)
        end = rng.choice([-1, 1]) * rng.uniform(0.5, 2)
        start.intercept[own] += end * start.slope[own].sum(axis=2, keepdims=True)
        start.slope[own] = rng.standard_normal(start.slope[own].shape)
        start.class_logit[own, 0] -= rng.uniform(0, 2)
    elif way == "split":
        start.class_logit[kept, 0] = np.logaddexp(
            start.class_logit[kept, 0], start.class_logit[own, 0] - rng.integers(2) * 5
        )
        copy_class(parameterisation, start, old, gone, is_merged=False)
        way = "merge, " + split_class(
            parameterisation, start, old, gone, 2 + int(rng.integers(64)), statistics, rng
        )
    return f"an earlier maximum + {way}", start


def resampled(
    parameterisation: Parameterisation, maximum: Parameters, patterns: Patterns, rng: np.random.Generator
) -> Start:
    """A few iterations from a maximum, with people weighted at random (Wood, 2001; Elidan et al., 2002).

    Maxima that rest on a few people's answers give way first, and no parameter moves further than the data
    leave open. Each person's weight is gamma distributed, with mean 1 and a variance between 0.25 and 3.
    """
    soften(start := maximum.copy(), rng.uniform(2, 5))
    x, variance = parameterisation.pack(start), np.exp(rng.uniform(np.log(0.25), np.log(3)))
    weighted = replace(patterns, weight=rng.gamma(patterns.weight / variance, variance))
    rule = choose_quadrature(parameterisation, patterns, x).coarser()
    run = Lbfgs(integrator(parameterisation, weighted, x, rule), x)
    run.run(tolerance=0.01, most=int(rng.integers(4, 11)))
    soften(start := parameterisation.unpack(run.x), steepest=4.5)
    return "an earlier maximum + resampling", start


def _redraw_slopes(start: Parameters, classes: slice, rng: np.random.Generator) -> None:
    """Draw some or all of these classes' slopes anew. The share of each answer stays about the same."""
    slopes = start.slope[classes]
    drawn = rng.normal(rng.integers(2), rng.uniform(0.7, 1.8), slopes.shape)
    drawn = np.where(rng.random(slopes.shape) < rng.choice([0.2, 0.5, 1]), drawn, slopes)
    start.intercept[classes] *= 1.2 / attenuation(slopes)
    start.slope[classes] = drawn


def _exchange_trait_and_classes(start: Parameters, first: slice, second: slice) -> None:
    """What two classes differ in becomes their trait, and they differ in what was the first one's trait."""
    one, other = (1.2 * start.intercept[own] / attenuation(start.slope[own]) for own in (first, second))
    shift = 0.6 * start.slope[first].sum(axis=2, keepdims=True)
    start.intercept[first], start.intercept[second] = (one + other) / 2 + shift, (one + other) / 2 - shift
    start.slope[first] = start.slope[second] = (one - other)[..., :1] / 2


def soften(start: Parameters, steepest: float) -> None:
    """Flatten each item about its thresholds to at most this slope, and draw in far or crowded thresholds."""
    excess = np.maximum(np.linalg.norm(start.slope * start.sd[:, None], axis=2, keepdims=True) / steepest, 1)
    start.slope[:] /= excess
    reach, centre = 2 + 1.5 * steepest, start.slope @ start.mean[..., None]
    start.intercept[:] = reach * np.tanh((start.intercept / excess + centre) / reach) - centre
    start.intercept[:] -= 0.1 * np.arange(start.intercept.shape[2])
