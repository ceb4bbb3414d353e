"""Starting values: from the items' margins, and from a smaller model's fit."""

import itertools
from collections.abc import Iterator

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError, listing
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.start_statistics import StartStatistics
from mixirt.model import Parameters
from mixirt.model.classes import SpecialClass

Start = tuple[str, Parameters]  # how it was made, and its values

_LOGIT_PER_PROBIT = 1.7


def from_margins(
    parameterisation: Parameterisation, statistics: StartStatistics, later: int = 0
) -> Parameters:
    """Every class alike, with items that roughly reproduce the share of each answer.

    Exploratory factors are the first principal components, but the last is one that comes so much `later`.
    """
    params, items, latent = parameterisation.neutral(), parameterisation.items, parameterisation.latent
    for name, block in parameterisation.blocks.items():
        params[name][:] = block.neutral if block.start is None else block.start
    count = parameterisation.n_factors
    loads = np.array([[d in item.factors for d in range(count)] for item in items], bool)  # [item, factor]
    is_ordered, slopes = np.array([item.family.has_thresholds for item in items]), np.zeros(loads.shape)
    if latent.is_exploratory:
        loadings = 0.9 * statistics.principal_loadings(count + later)[:, [*range(count - 1), -1]]
        slopes = (
            _LOGIT_PER_PROBIT
            * loadings
            / np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1, keepdims=True), 0.2))
        )
    for d, own in enumerate(() if latent.is_exploratory else loads.T):
        slopes[own, d] = statistics.slopes(own) / loads[own].sum(axis=1)
        slopes[own & [not item.family.free_slope for item in items], d] = 1
        if not is_ordered[own].all():
            by_item = statistics.category_levels(own, is_ordered)
            for j, levels in zip(np.flatnonzero(own).tolist(), by_item, strict=True):
                if not is_ordered[j]:
                    slopes[j, d], params.scoring[:, j, : len(levels) - 1] = 1, 1.2 * np.diff(levels)
    params.slope[..., :count] = slopes
    for (family, steps), alike in parameterisation.alike.items():
        counts = statistics.patterns.category_counts[alike, : steps + 1].T + 0.5
        params.intercept[:, alike, :steps] = family.start(counts).T
        if family.free_slope and family.has_thresholds:
            params.slope[:, alike] *= family.start_slope(counts)[:, None]
    params.intercept[:] *= attenuation(is_ordered[:, None] * params.slope[0])
    if count > 1 and not latent.is_exploratory:
        covariance = np.eye(len(latent.dimensions))
        covariance[:count, :count] = _factor_correlations(slopes, statistics)
        params = latent.with_covariance(params, np.tile(covariance, (len(params.sd), 1, 1)))
    return params


def _factor_correlations(slopes: Floats, statistics: StartStatistics) -> Floats:
    """Those of weighted sums of each factor's items, less the items' own variances, shrunk a little."""
    loadings = slopes / np.hypot(slopes, _LOGIT_PER_PROBIT)
    between = loadings.T @ (statistics.correlations * (1 - np.eye(len(slopes)))) @ loadings
    between /= (loadings**2).sum(axis=0) * (loadings**2).sum(axis=0)[:, None] - (loadings**2).T @ loadings**2
    sd = np.sqrt(np.maximum(np.diag(between), 0.05))
    values, vectors = np.linalg.eigh(
        np.where(np.eye(len(sd)), 1, np.clip(between / sd / sd[:, None], -0.85, 0.85))
    )
    positive: Floats = vectors * np.maximum(values, 0.1) @ vectors.T
    return positive / np.sqrt(np.outer(np.diag(positive), np.diag(positive)))


def embedded(outer: Parameterisation, inner: Parameterisation, params: Parameters) -> Parameters:
    """Another model's parameters in this one's blocks, giving the same likelihood if it is nested here."""
    latent_class = np.minimum(
        np.arange(len(outer.classes)) % outer.classes.n_latent, inner.classes.n_latent - 1
    )
    source = np.minimum(outer.classes.group, inner.classes.group[-1]) * inner.classes.n_latent + latent_class
    params = params.of_classes(source.tolist())
    target = outer.neutral()
    dimensions = _dimensions(outer, inner)
    are_aligned = dimensions.tolist() == [*range(len(dimensions))]
    params.class_logit[:, 0] -= np.log(np.bincount(latent_class)[latent_class] / (len(outer.groups) or 1))
    for name in outer.blocks.keys() & inner.blocks.keys() - {"shape", "angle"}:
        if not target[name].size or not params[name].size:
            continue
        axes = [{k: v for k, v in p.blocks[name].axes.items() if k != "class"} for p in (outer, inner)]
        if are_aligned and axes[0] == axes[1]:
            target[name][:] = params[name]
            continue
        sources = []
        for axis, labels in outer.blocks[name].axes.items():
            known = {
                label: k
                for k, label in enumerate(labels if axis == "class" else inner.blocks[name].axes[axis])
            }
            sources.append(
                dimensions if axis == "dimension" else np.array([known.get(k, -1) for k in labels], int)
            )
        target[name][np.ix_(*(own >= 0 for own in sources))] = params[name][
            np.ix_(*(own[own >= 0] for own in sources))
        ]
    shapes = [outer.density.embed(inner.density, shape) for shape in params.shape]
    if all(shape is not None for shape in shapes):
        target.shape[:] = np.array(shapes)
    if not outer.latent.pairs:
        return target
    # Factors that stand for one correlate perfectly, and an item keeps its slope on just one of them.
    for j, item in enumerate(outer.items):
        first = [
            d for d in item.factors if dimensions[d] not in dimensions[[e for e in item.factors if e < d]]
        ]
        target.slope[:, j] *= np.isin(np.arange(len(dimensions)), first)
    root, is_new = np.pad(inner.latent.root(params), ((0, 0), (0, 1), (0, 0)))[:, dimensions], dimensions < 0
    return outer.latent.with_covariance(target, root @ root.swapaxes(1, 2) + np.diag(is_new))


def _dimensions(outer: Parameterisation, inner: Parameterisation) -> Ints:
    """[dimension]: the inner one that stands for it, or -1. That is the one with most of its items."""
    theirs = [{item.name for item in inner.items_on(d)} for d in range(inner.n_factors)]
    found = [d if d < inner.n_factors else -1 for d in range(outer.n_factors)]
    if len(theirs) > 0 and not outer.latent.is_exploratory and not inner.latent.is_exploratory:
        for d, name in enumerate(outer.latent.factors):
            ours = {item.name for item in outer.items_on(d)}
            overlap = [
                len(ours & own) + len(ours) * (name == other)
                for own, other in zip(theirs, inner.latent.factors, strict=True)
            ]
            found[d] = int(np.argmax(overlap))
    return np.array(found + [inner.n_factors if inner.model.style else -1] * outer.model.style, int)


def carried_over(
    outer: Parameterisation, earlier: Parameterisation, params: Parameters, statistics: StartStatistics
) -> Parameters:
    """An earlier fit's parameters as a start, its items matched by name."""
    before = {item.name: len(item.steps) for item in earlier.items}
    if unlike := [item.name for item in outer.items if before.get(item.name) != len(item.steps)]:
        raise ModelError(
            f"The fit in start lacks {listing(unlike)}, or saw other categories. Leave start out."
        )
    return next(grown(outer, earlier, params, statistics, np.random.default_rng(0)))[1]


def grown(
    outer: Parameterisation,
    inner: Parameterisation,
    params: Parameters,
    statistics: StartStatistics,
    rng: np.random.Generator,
) -> Iterator[Start]:
    """Starts without end from a smaller model's fit, with whatever this model adds given room to move."""
    model, small, exact = outer.model, inner.model, embedded(outer, inner, params)
    is_new_shape = outer.density != inner.density or model.own_shapes != small.own_shapes
    shapes = _shapes(outer, exact, statistics, rng, by_fit=outer.density != inner.density)
    for turn in itertools.count():
        start, how = exact.copy(), []
        if is_new_shape:
            how.append("new shape")
            # A flexible parent's shape is worth keeping, but a nested curve is often a stationary point.
            near = inner.density.size and exact.shape.any() and turn % 3 == 0
            start.shape[:] = exact.shape + rng.normal(0, 0.3, exact.shape.shape) if near else next(shapes)
            if not inner.density.size:
                start.direction[:] = _common_direction(outer, exact) + turn // 3 * rng.normal(
                    0, 0.5, exact.direction.shape[1]
                )
        for special in outer.specials:
            if exact[special.choices[0].block][1:, 0].min() < -8:
                how.append(f"{special.name} class")
                part = (0.4, 0.85)[turn] if turn < 2 else rng.uniform(0.1, 0.9)
                special.start(start, part * _compatible_shares(outer, special, statistics))
                if turn % 2:
                    special.start_with_low_chance(start)
        for name, block in outer.blocks.items():
            if block.start is not None and not (name in inner.blocks and params[name].size):
                start[name][:] = block.start
            elif block.start is not None:  # where the smaller model holds it, as guessing at 0
                np.copyto(start[name], block.start, where=start[name] == block.neutral)
        if outer.n_factors > inner.n_factors:
            how.append("more factors")
            start = _with_factors_apart(outer, start, statistics)
        if (idle := ~exact.specific_slope.any(axis=0)).any():
            how.append("specific factors")
            start.specific_slope[:, idle] = _specific_slopes(outer, exact, turn, statistics, rng)[:, idle]
        for count in range(small.classes, model.classes):
            old = int(np.argmax(start.class_logit[:count, 0]) if turn == 0 else rng.integers(count))
            copy_class(outer, start, old, count, is_merged=True)
            how.append(split_class(outer, start, old, count, turn, statistics, rng))
        if turn and not how:
            how.append(_jitter(start, rng))
        yield f"{small.name} + {', '.join(how)}" if how else small.name, start


def attenuation(slopes: Floats) -> Floats:
    """[..., item, 1]: an intercept over its marginal logit (Zeger, Liang & Albert, 1988)."""
    ratio: Floats = np.sqrt(1 + 0.35 * (slopes**2).sum(axis=-1, keepdims=True))
    return ratio


def _towards_a_pattern(
    start: Parameters, classes: slice, statistics: StartStatistics, rng: np.random.Generator
) -> None:
    codes = statistics.patterns.codes[rng.choice(len(statistics.patterns)), :, None]
    start.intercept[classes] *= 0.7
    start.intercept[classes] += np.where(codes > np.arange(start.intercept.shape[2]), 1.5, -1.5) * (
        codes >= 0
    )
    start.slope[classes] *= 0.7


def _shapes(
    outer: Parameterisation,
    exact: Parameters,
    statistics: StartStatistics,
    rng: np.random.Generator,
    by_fit: bool,
) -> Iterator[Floats]:
    """The density's typical shapes, in the order in which they suit the data, and then random ones."""
    typical = outer.density.typical()
    if typical and by_fit:
        x = outer.pack(exact.replace(direction=0 * exact.direction + _common_direction(outer, exact)))
        judge = integrator(outer, statistics.patterns, x)
        own = outer.constraints.parameter_of[outer.slots["shape"]]

        def misfit(shape: Floats) -> float:
            x[own] = shape
            return -judge.loglik(x)

        typical.sort(key=misfit)
    yield from itertools.chain(typical, outer.density.starts(rng))


def _common_direction(outer: Parameterisation, params: Parameters) -> Floats:
    """The angles that turn the non-normal variable towards what the items measure together."""
    return outer.latent.direction_towards(params, params.slope[0].sum(axis=0))


def _compatible_shares(outer: Parameterisation, special: SpecialClass, statistics: StartStatistics) -> Floats:
    """[variant]: the share of people whose answers it allows, divided among the variants."""
    fixed = np.concatenate([special.probabilities(item) for item in outer.items]) > 0
    variants = [spec.fixed_items for spec, _ in special.variants() if spec.fixed_items is not None]
    shares = [statistics.compatible_share(fixed | ~own.repeat(outer.sizes)) for own in variants]
    return np.array([share / len(variants) for share in shares])


def _with_factors_apart(
    outer: Parameterisation, start: Parameters, statistics: StartStatistics
) -> Parameters:
    """A factor with no slopes, or one that correlates perfectly with another, would be a saddle."""
    for d in np.flatnonzero(~start.slope[0, :, : outer.n_factors].any(axis=0)).tolist():
        start.slope[..., d] = 0.5 * statistics.contrast(d - 1) if d else 1.0
    return start.replace(angle=np.clip(start.angle, -0.9, 0.9))


def _specific_slopes(
    outer: Parameterisation,
    exact: Parameters,
    turn: int,
    statistics: StartStatistics,
    rng: np.random.Generator,
) -> Floats:
    """[item, specific factor]: in turn equal, along a contrast between the items, and random."""
    constraints, slots = outer.constraints, outer.slots["specific_slope"]
    pattern = np.bincount(constraints.slot, constraints.weight, len(constraints.offset))[slots]
    slopes: Floats = pattern / (np.abs(pattern).max(axis=0) + 1e-12)
    is_own = np.isin(
        constraints.parameter_of[slots], [k for k, p in enumerate(constraints.parameters) if p.item]
    )
    free = [
        0.6 * np.sign(exact.slope[0].sum(axis=1)),
        0.5 * statistics.contrast(turn // 3),
        rng.normal(0.3, 0.6, len(slots)),
    ]
    return slopes * np.where(is_own, free[turn % 3][:, None], 0.6)


def _jitter(start: Parameters, rng: np.random.Generator) -> str:
    size = *start.slope.shape[:2], 1
    start.intercept[:] -= rng.normal(0, 0.5, size)
    start.slope[:] *= rng.lognormal(0, 0.25, size)
    return "jitter"


def copy_class(outer: Parameterisation, start: Parameters, old: int, new: int, is_merged: bool) -> None:
    """Make latent class `new` a copy of `old`. With `is_merged`, the last class first gets back its share."""
    count = outer.classes.n_latent
    if is_merged:
        last = slice(new - 1, None, count)
        start.class_logit[last, 0] = np.logaddexp(
            start.class_logit[last, 0], start.class_logit[new::count, 0]
        )
    for name, block in outer.blocks.items():
        if block.by_class:
            start[name][new::count] = start[name][old::count]


def split_class(
    outer: Parameterisation, start: Parameters, first: int, second: int, turn: int,
    statistics: StartStatistics, rng: np.random.Generator,
) -> str:  # fmt: skip
    """Move two copies of a latent class apart, in a way that changes from turn to turn."""
    count, n_items = outer.classes.n_latent, len(outer.items)
    old, new = slice(first, None, count), slice(second, None, count)
    ways = [
        "contrast",
        "stretch" if outer.sizes.max() > 2 else "contrast",
        "random",
        "level",
        "contrast",
        "person",
        "slope",
        "person",
    ]
    way, share = ways[turn % len(ways)], 0.5 if turn < 2 else rng.uniform(0.1, 0.5)
    share *= 0.4 if way == "person" else 1
    start.class_logit[new, 0] += np.log(share)
    start.class_logit[old, 0] += np.log(1 - share)
    if way == "stretch":  # classes that use the categories differently
        lowest, factor = start.intercept[old, :, :1].copy(), rng.uniform(1.4, 2.2)
        start.intercept[new] = lowest + (start.intercept[new] - lowest) / factor
        start.intercept[old] = lowest + (start.intercept[old] - lowest) * factor
        return "stretched thresholds"
    if way == "person":  # a small class around one person's answers
        _towards_a_pattern(start, new, statistics, rng)
        return "split around a pattern"
    shift = (1.0 if way == "random" else 0.3) * rng.standard_normal(n_items)
    if way == "contrast":
        shift += rng.choice([-1, 1]) * statistics.contrast(
            turn % 24 // 4 + turn % 4 + (count - 2) * (turn == 0)
        )
    if way == "slope":
        factors = rng.lognormal(0, 0.6) * rng.lognormal(0, 0.4, (n_items, 1))
        start.slope[new] *= factors
        start.intercept[new] *= np.sqrt(factors)
    if way == "level" and outer.n_factors:
        level = rng.choice([-1.2, 1.2]) * start.sd[old] * (np.arange(start.sd.shape[1]) < outer.n_factors)
        start.mean[new] += (1 - share) * level
        start.mean[old] -= share * level
        start.sd[old] *= 0.8
        start.sd[new] *= 0.8
        start.shape[:] *= 0.5 if first == 0 else 1
    elif not outer.n_factors:  # without a trait, classes differ in level above all
        shift += rng.choice([-1.5, 1.5]) * (way == "level" or turn == 0)
    start.intercept[new] -= (1 - share) * shift[:, None]
    start.intercept[old] += share * shift[:, None]
    return f"{way} split"
