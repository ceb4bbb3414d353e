"""Undoing label switching: which of a draw's latent classes is which.

Each draw's classes are permuted to minimise Σ over classes and features of (feature - mean)² / variance, and
the means and variances are then revised, until nothing moves (Celeux, 1998; Stephens, 2000).
"""

import numpy as np
from scipy.special import softmax

from mixirt.arrays import Bools, Floats, Ints
from mixirt.likelihood.parameterisation import Parameterisation, kept


def class_orders(parameterisation: Parameterisation, xs: Floats, pivot: int) -> Ints:
    """[draw, k]: the parameterisation's index of aligned class k, with the largest first.

    The draw `pivot` gives the first means. A draw's classes are sorted by share beforehand, so the labels
    that it came with have no say.
    """
    if parameterisation.model.classes == 1:
        return np.tile(np.arange(parameterisation.n_classes), (len(xs), 1))
    from scipy.optimize import linear_sum_assignment

    features, draw = np.array([class_features(parameterisation, x) for x in xs]), np.arange(len(xs))[:, None]
    by_share = np.argsort(-features[..., 0], axis=1, kind="stable")
    features = features[draw, by_share]
    overall = features.var(axis=(0, 1)) + 1e-12
    mean, variance = features[pivot], np.tile(overall, (features.shape[1], 1))  # [class, feature]
    match = np.empty(0, int)
    for _ in range(50):
        # Terms in the aligned class alone are the same for every matching.
        cost = (features**2 @ (1 / variance).T - 2 * features @ (mean / variance).T).swapaxes(1, 2)
        before, match = match, np.array([linear_sum_assignment(one)[1] for one in cost])
        aligned = features[draw, match]
        mean, variance = aligned.mean(axis=0), aligned.var(axis=0) + 1e-4 * overall
        if np.array_equal(before, match):
            break
    orders: Ints = by_share[draw, match][:, np.argsort(-(aligned[..., 0] ** 2).mean(axis=0), kind="stable")]
    return orders


def reordered(parameterisation: Parameterisation, x: Floats, order: list[int]) -> Floats:
    """The same model, with class `order[k]` as class k in every known group."""
    params = parameterisation.unpack(x).of_classes(parameterisation.classes.ordered(order))
    return parameterisation.pack(params)


def class_features(parameterisation: Parameterisation, x: Floats) -> Floats:
    """[class, feature]: the root of a class's share, then its parameters on its own standardised factors."""
    return _every_feature(parameterisation, x)[:, _varying(parameterisation)]


def _every_feature(parameterisation: Parameterisation, x: Floats) -> Floats:
    params, count = parameterisation.unpack(x), parameterisation.n_factors
    unit, origin = 1 / params.sd, -params.mean / params.sd
    unit[:, count:], origin[:, count:] = params.style_slope + 1e-300, 0
    standard = params.rescaled(unit, origin)
    share = softmax(params.class_logit[:, 0].reshape(-1, parameterisation.model.classes), axis=1)
    # Log odds are against the first class, so they depend on the labels.
    names = [name for name, block in params.blocks.items() if block.by_class and name != "class_logit"]
    columns = [standard[name].reshape(share.size, -1) for name in names]
    features = np.column_stack([np.sqrt(share).ravel(), *columns])  # [class in a group, feature]
    return np.hstack([*features.reshape(-1, parameterisation.n_classes, features.shape[1])])


@kept
def _varying(parameterisation: Parameterisation) -> Bools:
    """[feature]: whether it depends on the parameters."""
    points = np.random.default_rng(0).uniform(0.2, 1, (2, len(parameterisation)))
    varies: Bools = np.ptp([_every_feature(parameterisation, x) for x in points], axis=0).max(axis=0) > 1e-9
    return varies
