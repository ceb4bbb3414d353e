"""Choosing a quadrature rule that resolves a model at given parameters.

Nodes a distance h apart miss a posterior of SD s by about exp(-2π²s²/h²), and a logistic curve of slope a by
about exp(-2π²/(a·h)). The posterior SD is taken from the test information where that is greatest.
"""

import math
from functools import lru_cache

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.errors import ModelError
from mixirt.likelihood.integration.prior_weights import FARTHEST_SHIFT
from mixirt.likelihood.item_probabilities import ItemProbabilities
from mixirt.likelihood.parameterisation import Parameterisation, kept
from mixirt.likelihood.patterns import Patterns
from mixirt.likelihood.quadrature import NORMAL_REACH, Axis, Quadrature
from mixirt.model import Parameters
from mixirt.model.densities import Density

FINEST_SPACING = 0.04
MOST_SAMPLED_VARIABLES = 32
_FINEST_OF_TWO, _FINEST_SPECIFIC = 0.1, 0.2
_WIDEST_SPACING = 0.6
_LADDER = 0.9  # spacings come from a ladder, so that nearby fits use the very same nodes
_TAIL = 3e-7  # the mass left beyond each end
_FARTHEST = 20.0
_FIRST_DRAWS = 32
# With two correlated dimensions, importance sampling is quicker beyond these.
_MOST_TESTLET_PATTERNS, _MOST_CELLS = 1500, 64

_PROBE_STEP = 0.2
_PROBE: Floats = _PROBE_STEP * np.arange(-16, 17)
_DENSITY_STEP = 0.1
_DENSITY_NODES: Floats = _DENSITY_STEP * np.arange(-128, 128)


@np.errstate(all="ignore")
def choose_quadrature(
    parameterisation: Parameterisation, patterns: Patterns, x: Floats, answers: int | None = None
) -> Quadrature:
    """For people who give at most `answers` answers; by default, as many as any of the patterns."""
    latent, params = parameterisation.latent, parameterisation.unpack(x)
    if not (size := len(latent.dimensions)):
        return Quadrature(())
    root = latent.root(params)
    loadings = params.slope @ root  # [class, item, z]
    if latent.specific:
        specific = np.sqrt((params.specific_slope**2).sum(axis=1))
        loadings = np.dstack([loadings, np.broadcast_to(specific, loadings.shape[:2])])
    sizes = np.abs(loadings) + 1e-3
    steepest = sizes.max(axis=(0, 1))
    if is_sampled(parameterisation, patterns):
        spacing = _on_ladder(0.6 / np.sqrt((loadings**2).sum(axis=2)).max(), 0.25)
        style = [Axis.spanning(style_spacing(params), -5.5, 5.5)] if parameterisation.model.style else []
        return Quadrature((Axis.spanning(spacing, -7, 7), *style), draws=_FIRST_DRAWS)

    share_answered = (answers or patterns.most_answers) / len(parameterisation.items)
    by_item = _item_information(parameterisation, x, params, sizes.max(axis=2)) * share_answered
    information = (by_item @ loadings**2).max(axis=(0, 1))  # [z]
    if latent.specific:  # each is summed out over its own items alone
        information[-1] = (by_item @ params.specific_slope**2).max()
    if parameterisation.model.style:
        # A rating holds at most about 0.7 units of information on the log of its stretch.
        stretch = np.abs(params.style_slope * root[:, -1]).max(axis=0)
        information[:size] += 0.7 * share_answered * np.count_nonzero(parameterisation.sizes > 2) * stretch**2
        steepest[:size] = np.maximum(steepest[:size], 4 * stretch)

    shapes = set(map(tuple, params.shape.tolist()))
    lows, highs, sharpnesses = zip(
        *(_extent(parameterisation.density, shape) for shape in shapes), strict=True
    )
    least = most = [0.0] * size  # of the covariates' shifts
    if (terms := patterns.profiles.of(parameterisation.model, "trait_on")).size:
        effects = np.linalg.pinv(np.nan_to_num(root)) @ params.trait_slope
        shift = (terms @ effects.swapaxes(1, 2)).clip(-FARTHEST_SHIFT, FARTHEST_SHIFT)
        least, most = shift.min(axis=(0, 1)).tolist(), shift.max(axis=(0, 1)).tolist()
    axes = []
    for d in range(size):
        low, high, sharpness = (
            (-NORMAL_REACH, NORMAL_REACH, 1.0) if d else (min(lows), max(highs), max(sharpnesses))
        )
        spacing = min((1.3 if size == 1 else 1.5) / np.sqrt(information[d] + sharpness**2), 1.6 / steepest[d])
        spacing = _on_ladder(
            spacing if size == 1 else max(spacing, _FINEST_OF_TWO), 1.0 if d else _WIDEST_SPACING
        )
        ends = max(low + least[d], -_FARTHEST), min(high + most[d], _FARTHEST)
        axes.append(Axis.spanning(spacing, *ends))
    if not latent.specific:
        return Quadrature(tuple(axes))
    spacing = _on_ladder(min(1.4 / np.sqrt(information[-1] + 1), 1.6 / steepest[-1]), 1.2)
    return Quadrature(tuple(axes), max(spacing, _FINEST_SPECIFIC))


def style_spacing(params: Parameters) -> float:
    """Of importance sampling's tables. The stretch may change by a factor of about 1.3 from node to node."""
    return _on_ladder(max(0.27 / (np.abs(params.style_slope[0] * params.sd[:, -1]).max() + 1e-3), 0.1), 0.5)


def is_sampled(parameterisation: Parameterisation, patterns: Patterns) -> bool:
    """Whether the model is past what nodes common to all people can integrate."""
    latent = parameterisation.latent
    if len(latent.names) <= 2:
        return False
    testlets = [[latent.items.index(item) for item in loadings] for loadings in latent.specific.values()]
    if len(latent.dimensions) <= 2 and sum(map(len, testlets)) == len(set().union(*testlets)):
        distinct = sum(
            min(math.prod(parameterisation.sizes[own].tolist()), len(patterns)) for own in testlets
        )
        has_large_tables = parameterisation.sizes.sum() > _MOST_CELLS and len(latent.names) <= 12
        has_large_tables &= not latent.nuisance  # an item's repeats are often too alike to sample well
        if (
            len(latent.dimensions) == 1
            or (distinct <= _MOST_TESTLET_PATTERNS and not has_large_tables)
            or len(latent.names) > MOST_SAMPLED_VARIABLES
        ):
            return False
    if len(latent.names) > MOST_SAMPLED_VARIABLES:
        raise ModelError(
            f"The model has {len(latent.names)} latent variables. With more than two correlated ones, or "
            f"with an item in two specific factors, the limit is {MOST_SAMPLED_VARIABLES}. Use fewer."
        )
    return True


def _on_ladder(spacing: float, widest: float) -> float:
    spacing = spacing if spacing > FINEST_SPACING else FINEST_SPACING
    return widest * _LADDER ** math.ceil(max(math.log(spacing / widest, _LADDER) - 0.3, 0))


@lru_cache(maxsize=64)
def _extent(density: Density, shape: tuple[float, ...]) -> tuple[float, float, float]:
    """The density's two ends, and 1 / SD of the normal whose spectrum dies out where its own does."""
    mass = density.heights(np.array(shape), _DENSITY_NODES)[0]
    mass = mass / mass.sum()
    low, high = _DENSITY_NODES[np.searchsorted(np.cumsum(mass), [_TAIL, 1 - _TAIL])]
    spectrum, faint = np.abs(np.fft.rfft(mass)), 2e-3
    frequency = np.flatnonzero(spectrum > faint)[-1] * 2 * np.pi / (len(mass) * _DENSITY_STEP)
    return min(low, -4.0), max(high, 4.0), frequency / np.sqrt(-2 * np.log(faint))


@kept
def _probing(parameterisation: Parameterisation) -> ItemProbabilities:
    """Each item's predictor is given directly, in a row of θ after the latent variables'."""
    spec, node = np.indices((len(parameterisation.classes), len(_PROBE))).reshape(2, -1)
    first = len(parameterisation.latent.names)
    return ItemProbabilities(
        parameterisation, spec, node, own_rows=range(first, first + len(parameterisation.items))
    )


def _item_information(
    parameterisation: Parameterisation, x: Floats, params: Parameters, size: Floats
) -> Floats:
    """[class, probe, item], per unit of its predictor, which is probed in steps of size[class, item]."""
    first = len(parameterisation.latent.names)
    theta = np.zeros((len(size), first + size.shape[1], len(_PROBE)))
    step = np.copysign(size, params.slope.sum(axis=2) + 1e-12)
    theta[:, first:] = params.slope @ params.mean[..., None] + step[..., None] * _PROBE
    prob = _probing(parameterisation).forward(parameterisation.constraints.slots(x), theta).prob
    return _by_differences(prob, parameterisation.sizes, size)


@compiled
def _by_differences(prob: Floats, sizes: Ints, size: Floats) -> Floats:
    """The information is 4 · Σ over categories of (∂ √prob)², here from prob[cell, class and probe]."""
    information, cell = np.zeros((len(size), len(_PROBE) - 1, len(sizes))), 0
    for item in range(len(sizes)):
        for _ in range(sizes[item]):
            for c in range(len(size)):
                own, per_unit = prob[cell, c * len(_PROBE) :], 2 / (_PROBE_STEP * size[c, item])
                for probe in range(len(_PROBE) - 1):
                    change = per_unit * (np.sqrt(own[probe + 1]) - np.sqrt(own[probe]))
                    information[c, probe, item] += change * change if change == change else 0.0
            cell += 1
    return information
