"""Undoing label switching: which of a draw's classes is which."""

import numpy as np
from scipy.special import softmax

from mixirt.arrays import Floats, Ints
from mixirt.likelihood.parameterisation import Parameterisation


def class_orders(parameterisation: Parameterisation, xs: Floats, pivot: int) -> Ints:
    """[draw, k]: the layout's index of reported class k + 1, with classes numbered by their mean share.

    Each draw's classes are matched to the aligned classes' means and variances, which are then revised,
    until nothing moves. The draw `pivot` gives the first means. A draw's classes are sorted by share
    beforehand, so the labels that it came with have no say.
    """
    if parameterisation.model.classes == 1:
        return np.tile(np.arange(parameterisation.n_classes), (len(xs), 1))
    from scipy.optimize import linear_sum_assignment

    features, draw = class_features(parameterisation, xs), np.arange(len(xs))[:, None]
    by_share = np.argsort(-features[..., 0], axis=1, kind="stable")
    features = features[draw, by_share]
    overall = features.var(axis=(0, 1)) + 1e-12
    mean, variance, match = (
        features[pivot],
        np.tile(overall, (parameterisation.n_classes, 1)),
        np.empty(0, int),
    )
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
    """The same model, with class `order[k]` as class k."""
    params = parameterisation.unpack(x).of_classes(order)
    params.class_logit[:] -= params.class_logit[0].copy()
    return parameterisation.pack(params)


def with_loadings_one_way(parameterisation: Parameterisation, xs: Floats, pivot: int) -> Floats:
    """A second factor fits as well turned round, so each draw's is turned to agree with the pivot's."""
    loadings = np.array(
        [parameter.kind == "loading" for parameter in parameterisation.constraints.parameters]
    )
    if not loadings.any():
        return xs
    way = xs[pivot, loadings] * np.sign(xs[pivot, loadings].sum())
    return np.where(loadings & (xs[:, loadings] @ way < 0)[:, None], -xs, xs)


def class_features(parameterisation: Parameterisation, xs: Floats) -> Floats:
    """[draw, class, feature]: the root of a class's share, then its parameters on its standardised trait."""
    values = np.array([parameterisation.constraints.slots(x) for x in xs])
    part = {name: values[:, slots] for name, slots in parameterisation.slots.items()}
    slope, sd = part["slope"], part["sd"][..., None]
    cut = part["cut"] * np.where(parameterisation.by_location, slope, 1)[..., None]
    logits = (cut - (slope * part["mean"][..., None])[..., None])[:, :, parameterisation.has_step]
    share = softmax(part["class_logit"][..., :1], axis=1)
    guessing = part["extra"].reshape(*slope.shape[:2], -1)
    return np.dstack([np.sqrt(share), slope * sd, logits, guessing, part["shape"], part["trait_slope"] / sd])
