"""The share of the population above a severity t, overall and by group.

It is Σ w_i · P(θ > t | answers_i) / Σ w_i · P(has a severity | answers_i), with errors by linearisation (see
`influence`).
"""

from collections.abc import Iterable, Iterator
from itertools import chain, cycle, product

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from mixirt.arrays import Bools, Floats, Ints
from mixirt.errors import ModelError, listing
from mixirt.inference.breakdown import Breakdown
from mixirt.inference.domains import Domain
from mixirt.inference.influence import (
    covariance_of,
    critical_value,
    degrees_of_freedom,
    share_interval,
)
from mixirt.inference.severity import Severity
from mixirt.inference.support import Features
from mixirt.inference.wald import joint_test
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Parameters
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking

_TINY = 1e-12
_FIXED_SHARE = (
    "The model's density alone fixes the overall share above a value of theta, so it has no interval. For a "
    'share that the data decide, use on="score", a density with a shape, or a fit by maximum likelihood.'
)


def of_fit(fitted: Fitted, severity: Severity, breakdown: Breakdown) -> tuple[pd.DataFrame, list[str]]:
    """The table, and notices."""
    sample, count, rows = fitted.sample, len(severity.cuts), breakdown.members.sum(axis=2) > 0
    is_complete: Bools = breakdown.members.sum(axis=3).min(axis=2) > 0  # [within, group]
    if not is_complete.any():
        raise ModelError("No row of the table has people at every standardised level. Merge levels.")
    cells = breakdown.members[is_complete].reshape(-1, rows.shape[2])
    domains = [Domain(sample, severity, fitted.solution.x, members) for members in cells]
    shares, of_cells = _shares(fitted, severity, domains)
    of_cells = of_cells.reshape((is_complete.sum(), len(breakdown.standard), count) * 2)

    estimate, df = np.full((*is_complete.shape, count), np.nan), np.zeros(is_complete.shape)
    estimate[is_complete] = breakdown.standard @ shares.reshape(of_cells.shape[:3]).clip(_TINY, 1 - _TINY)
    df[is_complete] = [degrees_of_freedom(sample, members) for members in rows[is_complete]]
    covariance = np.full((is_complete.size, is_complete.size, count), np.nan)
    covariance[np.outer(is_complete, is_complete)] = np.einsum(
        "k,gkchlc,l->ghc", breakdown.standard, of_cells, breakdown.standard
    ).reshape(-1, count)
    covariance[~np.outer(df > 0, df > 0)] = np.nan
    covariance = np.einsum("wgwhc->wghc", covariance.reshape(*is_complete.shape * 2, count))

    notices, sizes = list(breakdown.notices), rows @ sample.data.counts[sample.rows]
    tables = [
        _with_intervals(breakdown, severity, *own)
        for own in zip(estimate, covariance, df, sizes, strict=True)
    ]
    if (lone := np.argwhere(is_complete & (df == 0))).size:
        names = [repr(", ".join([breakdown.within[w]] * bool(w) + [breakdown.groups[g]])) for w, g in lone]
        notices.append(
            f"The people of {listing(names)} lie in one PSU each, so there is no interval for them."
        )
    table = pd.concat(tables, ignore_index=True)
    if len(tables) > 1:
        table.insert(0, "within", np.repeat(breakdown.within, len(tables[0])))
    return table, notices


def _with_intervals(
    breakdown: Breakdown, severity: Severity, estimate: Floats, covariance: Floats, df: Floats, n: Ints
) -> pd.DataFrame:
    """From estimate[group, cut] and its covariance[group, group, cut].

    A standard error collapses as a share nears 0. So a comparison takes each share's error from its interval,
    on the side that faces the other share (Newcombe, 1998), or in a test the overall one.
    """
    se = np.sqrt(np.einsum("ggc->gc", covariance))
    bounds = share_interval(estimate, se, df[:, None], n.clip(1)[:, None])
    table = _table(breakdown.groups, n, severity, np.array([estimate, se, *bounds]))
    if len(estimate) == 1:
        return table
    difference = estimate - estimate[1]
    correlation = covariance / (se * se[:, None] + 1e-300)
    below, above = np.abs(bounds - estimate)
    margins = [
        np.sqrt(np.maximum(own**2 + first**2 - 2 * correlation[1] * own * first, 0))
        for own, first in ((below, above[1]), (above, below[1]))
    ]
    facing = np.where(estimate < estimate[0], above, below) / critical_value(df[:, None])
    covariance = correlation * facing * facing[:, None]
    p_values, known = np.full((2, *estimate.shape), np.nan), 1 + np.flatnonzero(df[1:] > 0)
    if len(known) > 1:
        places = breakdown.trend[known - 1]
        contrasts = np.diff(np.eye(len(known)), axis=0), (places - places.mean())[None]
        for (test, contrast), cut in product(enumerate(contrasts), range(estimate.shape[1])):
            of_contrast = contrast @ covariance[known][:, known, cut] @ contrast.T
            p_values[test, 0, cut] = joint_test(contrast @ estimate[known, cut], of_contrast, df[0]).p_value
    table = _with_differences(table, np.array([difference, difference - margins[0], difference + margins[1]]))
    return table.assign(p_difference=p_values[0].ravel(), p_trend=p_values[1].ravel())


def _shares(fitted: Fitted, severity: Severity, domains: list[Domain]) -> tuple[Floats, Floats]:
    """[domain and cut], and their covariance."""
    sample, x, linking = fitted.sample, fitted.solution.x, fitted.linking
    shares = [
        domain.share(x, _above(severity, linking, x, not severity.quadrature.draws)) for domain in domains
    ]
    direct = np.zeros((sample.rows.sum(), len(domains), len(severity.cuts)))
    for k, (domain, share) in enumerate(zip(domains, shares, strict=True)):
        direct[domain.members, k] = share.influence[domain.patterns.of_row] / domain.weight
    direct = direct.reshape(len(direct), -1)

    subsamples = [d.subsample(share) for d, share in zip(domains, shares, strict=True)]
    levels = severity.levels(linking, x)
    # The bandwidths are held as the parameters move. They come round again with each pass over the runs.
    bandwidths = [
        cycle([severity.bandwidths(levels, x, run.spec, run.theta) for run in d.points(x)])
        for d in subsamples
    ]

    def nearby(linking: Linking, at: Floats, reported: Parameters) -> Floats:
        levels, parts = severity.levels(linking, at, reported), []
        for domain, share, widths in zip(subsamples, shares, bandwidths, strict=True):

            def above(spec: Ints, theta: Floats, widths: Iterator[Floats] = widths) -> Floats:
                return severity.above(levels(spec, theta), next(widths))

            parts.append(domain.nearby(at, above, share))
        return np.concatenate(parts)

    method = fitted.delta.without_averages()
    delta, (influence, by_x) = method.of(nearby), method.summaries.linearised(sample.patterns)
    direct += (influence @ delta.by_summary.T)[sample.patterns.profile[sample.patterns.of_row]]
    covariance = covariance_of(fitted, direct, delta.gradient + delta.by_summary @ by_x)
    covariance += delta.linking_error @ delta.linking_error.T
    return np.concatenate([share.estimate for share in shares]), covariance


def of_draws(
    sample: EstimationData, draws: Iterable[tuple[Linking, Floats]], severity: Severity, by: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """At each draw the model gives the overall share.

    The groups' shares are drawn from a normal approximation on the logit scale, given that draw, and are
    then moved together until they average to the overall share.
    """
    draws = iter(draws)
    first = next(draws)
    breakdown = Breakdown.of(sample, by)
    if len(breakdown.within) > 1:
        raise ModelError("A posterior's prevalence takes one column in by. Make one column of the two.")
    members = breakdown.members[0, :, 0]
    ungrouped = [] if by is None else [members[1:].sum(axis=0) == 0]
    everyone, *groups = (
        Domain(sample, severity, first[1], own) for own in [*members, *ungrouped] if own.any()
    )
    sizes, rng, drawn = np.array([group.n for group in groups]), np.random.default_rng(0), []
    for linking, x in chain([first], draws):
        above = _above(severity, linking, x, not severity.quadrature.draws)
        overall = everyone.modelled(x, _above(severity, linking, x, smoothed=True)).clip(_TINY, 1 - _TINY)
        logits = np.reshape([_drawn_logit(group, x, above, rng) for group in groups], (-1, len(overall)))
        moved = [_averaging_to(share, own, sizes) for share, own in zip(overall, logits.T, strict=True)]
        drawn.append(np.vstack([overall, np.transpose(moved)])[: len(members)])

    def summary(values: Floats) -> Floats:
        bounds = np.quantile(values, [0.025, 0.975], axis=0)
        return np.array([values.mean(axis=0), values.std(axis=0, ddof=1), *bounds])

    values = np.array(drawn)  # [draw, domain, cut]
    table = _table(breakdown.groups, members @ sample.data.counts[sample.rows], severity, summary(values))
    if by is not None:
        table = _with_differences(table, np.delete(summary(values - values[:, 1:2]), 1, axis=0))
    is_fixed = (table["se"] < 1e-4 * table["estimate"] * (1 - table["estimate"])).to_numpy()
    table.loc[is_fixed, ["se", "lower", "upper"]] = np.nan
    return table, [*breakdown.notices, *[_FIXED_SHARE] * bool(is_fixed.any())]


def _above(severity: Severity, linking: Linking, x: Floats, smoothed: bool) -> Features:
    """People's own quasi-random points lie on no grid, and need no smoothing."""
    levels = severity.levels(linking, x)

    def above(spec: Ints, theta: Floats) -> Floats:
        bandwidths = severity.bandwidths(levels, x, spec, theta) if smoothed else 0.0
        return severity.above(levels(spec, theta), bandwidths)

    return above


def _drawn_logit(group: Domain, x: Floats, above: Features, rng: np.random.Generator) -> Floats:
    share = group.share(x, above)
    se = np.sqrt(group.patterns.weight @ share.influence**2 / group.n**2 + share.prior_variance)
    p = np.clip(share.estimate, _TINY, 1 - _TINY)
    return np.clip(logit(p) + rng.standard_normal() * se / (p * (1 - p)), -30, 30)


def _averaging_to(share: float, logits: Floats, sizes: Floats) -> Floats:
    if not len(logits):
        return logits
    shift = brentq(lambda shift: np.average(expit(logits + shift), weights=sizes) - share, -70, 70)
    moved: Floats = expit(logits + shift)
    return moved


def _table(groups: list[str], sizes: Ints | Floats, severity: Severity, summary: Floats) -> pd.DataFrame:
    """`summary[column, domain, cut]`"""
    labels = [(group, int(n), cut) for group, n in zip(groups, sizes, strict=True) for cut in severity.cuts]
    columns = zip(("estimate", "se", "lower", "upper"), summary.reshape(4, -1), strict=True)
    return pd.DataFrame(labels, columns=["group", "n", "above"]).assign(**dict(columns))


def _with_differences(table: pd.DataFrame, summary: Floats) -> pd.DataFrame:
    """`summary[difference | lower | upper, domain, cut]`"""
    summary[:, :2] = np.nan  # everyone, and the reference group itself
    difference, lower, upper = summary.reshape(3, -1)
    return table.assign(difference=difference, difference_lower=lower, difference_upper=upper)
