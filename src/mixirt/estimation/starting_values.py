"""Where climbs begin."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from mixirt.errors import ModelError, listing
from mixirt.estimation.start_statistics import StartStatistics
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Parameters

ABSENT = -22.0  # the logit of a class that holds nobody
Start = tuple[str, Parameters]  # how it was made, and its values


def from_margins(parameterisation: Parameterisation, statistics: StartStatistics) -> Parameters:
    """Every class alike, with items that roughly reproduce the share of each answer."""
    params = parameterisation.blank()
    params.slope[:] = np.where(
        [item.family.free_slope for item in parameterisation.items], statistics.slopes, 1
    )
    for position, (item, counts) in enumerate(
        zip(parameterisation.items, statistics.patterns.category_counts, strict=True)
    ):
        logits = item.family.start(counts + 0.5)
        params.cut[:, position, : len(logits)] = -logits
    params.cut[:] *= np.sqrt(1 + 0.35 * params.slope[..., None] ** 2)
    return replace(params, extra=params.extra + 0.2)


def embedded(parameterisation: Parameterisation, inner: Parameterisation, params: Parameters) -> Parameters:
    """Another model's parameters in this one's shapes, giving the same likelihood if it is nested here."""
    have = len(params.sd)
    classes = [min(c, have - 1) for c in range(parameterisation.n_classes)]
    params = params.of_classes(classes)
    params.class_logit[:, 0] -= np.log(np.bincount(classes)[classes])
    shapes = [parameterisation.density.embed(inner.density, shape) for shape in params.shape]
    target = parameterisation.blank()
    target.zero_logit[:1] = target.ceiling_logit[:1] = ABSENT
    if all(shape is not None for shape in shapes):
        target.shape[:] = np.array(shapes)
    ours, theirs = _term_names(parameterisation), _term_names(inner)
    for name, terms in ours.items():
        for position, term in enumerate(terms):
            if term in theirs[name]:
                getattr(target, name)[..., position] = getattr(params, name)[..., theirs[name].index(term)]
    for name in parameterisation.slots.keys() - {"shape", *ours}:
        source, sink = getattr(params, name), getattr(target, name)
        common = tuple(slice(min(sizes)) for sizes in zip(source.shape, sink.shape, strict=True))
        sink[common] = source[common]
    return replace(target, class_logit=target.class_logit - target.class_logit[0])


def _term_names(parameterisation: Parameterisation) -> dict[str, list[str | None]]:
    """What the last axis of each set of coefficients stands for. None is the intercept."""
    model, schema = parameterisation.model, parameterisation.schema
    groups = [f"{model.groups}[{group}]" for group in parameterisation.groups[1:]]
    return {
        "trait_slope": [*schema.trait_terms.names] * bool(model.trait_on),
        "class_logit": [None, *schema.class_terms.names * bool(model.class_on)],
        "zero_logit": [None, *schema.zero_terms.names * bool(model.zero_on), *groups] * model.zero_inflated,
        "ceiling_logit": [None, *groups] * model.ceiling_inflated,
    }


def carried_over(
    parameterisation: Parameterisation, earlier: Parameterisation, params: Parameters
) -> Parameters:
    """An earlier fit's parameters as a start, its items matched by name."""
    before = {item.name: (position, len(item.locations)) for position, item in enumerate(earlier.items)}
    if unlike := [
        item.name
        for item in parameterisation.items
        if before.get(item.name, (0, 0))[1] != len(item.locations)
    ]:
        raise ModelError(
            f"The fit in start lacks {listing(unlike)}, or saw other categories. Leave start out."
        )
    items = [before[item.name][0] for item in parameterisation.items]
    by_item = {name: getattr(params, name)[:, items] for name in ("slope", "cut", "extra")}
    start = embedded(parameterisation, earlier, replace(params, loading=params.loading[items], **by_item))
    if not params.extra.size:
        start.extra[:] = 0.2
    # Exactly on a boundary or a saddle there would be no gradient to follow.
    for logits, known in ((start.zero_logit, params.zero_logit), (start.ceiling_logit, params.ceiling_logit)):
        logits[:1] = logits[:1] if len(known) else -3.0
    rng = np.random.default_rng(0)
    start.cut[earlier.n_classes :] += rng.normal(0, 0.5, start.slope[earlier.n_classes :].shape)[..., None]
    if not start.shape.any():
        start.shape[:] = next(
            itertools.chain(parameterisation.density.typical(), parameterisation.density.starts(rng))
        )
    return start


def grown(
    parameterisation: Parameterisation,
    inner: Parameterisation,
    params: Parameters,
    statistics: StartStatistics,
    rng: np.random.Generator,
    quadrature: Quadrature | None = None,
) -> Iterator[Start]:
    """Starts without end from a smaller model's fit, with whatever this model adds given room to move.

    Given that fit's `grid`, the density's typical shapes come in the order in which they suit the data.
    """
    model, small = parameterisation.model, inner.model
    exact = embedded(parameterisation, inner, params)
    typical = parameterisation.density.typical()
    if quadrature and typical and parameterisation.density != inner.density:
        judge = Likelihood(parameterisation, statistics.patterns, quadrature)
        typical.sort(
            key=lambda shape: (
                -judge.loglik(parameterisation.pack(replace(exact, shape=0 * exact.shape + shape)))
            )
        )
    shapes = itertools.chain(typical, parameterisation.density.starts(rng))
    for turn in itertools.count():
        start, how = exact.copy(), []
        if parameterisation.density != inner.density or model.own_shapes != small.own_shapes:
            how.append("new shape")
            # A flexible parent's shape is worth keeping, but a nested curve is often a stationary point.
            near = inner.density.size and exact.shape.any() and turn % 3 == 0
            start.shape[:] = exact.shape + rng.normal(0, 0.3, exact.shape.shape) if near else next(shapes)
        for top, logits in enumerate((start.zero_logit, start.ceiling_logit)):
            if len(logits) and logits[0] < -8:
                how.append(("zero class", "ceiling class")[top])
                part = (0.4, 0.85)[turn] if turn < 2 else rng.uniform(0.1, 0.9)
                logits[0] = logit(np.clip(part * statistics.extreme_share(bool(top)), 1e-4, 0.99))
        if exact.extra.size and not params.extra.any():
            start.extra[:] = 0.2
        if model.second_factor and not exact.loading.any():
            how.append("second factor")
            pattern = parameterisation.table.weight[parameterisation.slots["loading"]]
            free = isinstance(model.second_factor, tuple)
            start.loading[:] = (
                0.5 * statistics.contrast(turn) if free else 0.3 * pattern / np.abs(pattern).max()
            )
        if model.classes > small.classes:
            how.append(_split(start, params, turn, statistics, rng))
        elif turn and not how:
            how.append("jitter")
            start.cut[:] += rng.normal(0, 0.5, start.slope.shape)[..., None]
            start.slope[:] *= rng.lognormal(0, 0.25, start.slope.shape)
        yield f"{small.name} + {', '.join(how)}" if how else small.name, start


def _split(
    start: Parameters, parent: Parameters, turn: int, statistics: StartStatistics, rng: np.random.Generator
) -> str:
    """Make the last class by splitting one of the others, in a way that changes from turn to turn."""
    n_parents, n_items = parent.slope.shape
    by_size = np.argsort(-parent.class_logit[:, 0], kind="stable")
    old = int(by_size[0] if turn == 0 else rng.integers(n_parents))
    for name in ("slope", "cut", "extra", "mean", "sd", "shape", "trait_slope", "class_logit"):
        getattr(start, name)[-1] = getattr(start, name)[old]
    share = 0.5 if turn < 2 else rng.uniform(0.1, 0.5)
    start.class_logit[:, 0] = np.append(parent.class_logit[:, 0], parent.class_logit[old, 0] + np.log(share))
    start.class_logit[old, 0] += np.log(1 - share)
    start.class_logit[:] -= start.class_logit[0].copy()
    ordinal = start.cut.shape[2] > 1
    ways = ["contrast", "stretch" if ordinal else "contrast", "random", "level", "contrast", "random"]
    way = ways[turn % len(ways)]
    if way == "stretch":  # classes that use the categories differently
        first, factor = start.cut[old, :, :1].copy(), rng.uniform(1.4, 2.2)
        start.cut[-1] = first + (start.cut[-1] - first) / factor
        start.cut[old] = first + (start.cut[old] - first) * factor
        return "stretched thresholds"
    shift = (1.0 if way == "random" else 0.3) * rng.standard_normal(size=int(n_items))
    if way == "contrast":
        shift += rng.choice([-1, 1]) * statistics.contrast(
            turn // 4 + turn % 4 + (n_parents - 1) * (turn == 0)
        )
    if way == "level":
        level = rng.choice([-1.2, 1.2]) * start.sd[old]
        start.mean[-1] += (1 - share) * level
        start.mean[old] -= share * level
        start.sd[[old, -1]] *= 0.8
        if start.sd[0] != parent.sd[0]:
            start.shape[:] *= 0.5
    start.cut[-1] += (1 - share) * shift[:, None]
    start.cut[old] -= share * shift[:, None]
    return f"{way} split"
