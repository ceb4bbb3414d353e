"""The share of the population above a severity t, overall and by group.

It is Σ w_i · P(θ > t | answers_i) / Σ w_i · P(has a severity | answers_i), with errors by linearisation (see
`influence`). With several latent variables, a pass over the data for each parameter would be slow. There the
derivative by the parameters comes from the information equality (Pierce, 1982): it is that of the model's own
share, less the covariance of each person's influence with their score.
"""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from mixirt.arrays import Bools, Floats, Ints
from mixirt.data import group_levels
from mixirt.errors import ModelError, listing
from mixirt.inference.domains import Domain
from mixirt.inference.influence import blanked, covariance_of, degrees_of_freedom, interval, share_interval
from mixirt.inference.severity import Severity
from mixirt.inference.support import Features
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Parameters
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking

EVERYONE = "overall"
_FEW = 30  # people in a group
_TINY = 1e-12


def of_fit(fitted: Fitted, severity: Severity, by: str | None) -> tuple[pd.DataFrame, list[str]]:
    """The table, and notices."""
    sample, x, linking = fitted.sample, fitted.solution.x, fitted.linking
    domains, ungrouped = _domains(sample, severity, x, by)
    shares = [
        domain.share(x, _above(severity, linking, x, not severity.quadrature.draws)) for domain in domains
    ]
    direct = np.zeros((len(ungrouped), len(domains), len(severity.cuts)))
    for k, (domain, share) in enumerate(zip(domains, shares, strict=True)):
        direct[domain.members, k] = share.influence[domain.patterns.of_row] / domain.weight
    direct, count = direct.reshape(len(direct), -1), len(severity.cuts)

    points, is_exact = next(domains[0].support.priors(x)), len(fitted.parameterisation.latent.names) == 1
    bandwidths = severity.bandwidths(severity.levels(linking, x), x, points.spec, points.theta)

    def nearby(at: Floats, reported: Parameters) -> Floats:
        theta = next(domains[0].support.priors(at)).theta
        above = severity.above(severity.levels(linking, at, reported)(points.spec, theta), bandwidths)
        return np.concatenate(
            [
                domain.nearby(at, lambda *_: above, share)
                if is_exact
                else domain.modelled(at, lambda *_: above)
                for domain, share in zip(domains, shares, strict=True)
            ]
        )

    delta = fitted.delta.of(nearby)
    gradient = delta.gradient
    if not is_exact:
        scores = fitted.likelihood.pattern_scores(x)[sample.patterns.of_row]
        gradient = gradient - (direct.T * sample.weights[sample.rows]) @ scores
    covariance: Floats = covariance_of(fitted, direct, gradient) + delta.linking_error @ delta.linking_error.T
    covariance += np.diag(np.concatenate([share.prior_variance for share in shares]))
    freedom = np.array([degrees_of_freedom(sample, domain.members) for domain in domains])
    notices = _notices(sample, domains, ungrouped, by)
    if lone := [repr(domain.name) for domain, df in zip(domains, freedom, strict=True) if not df]:
        notices.append(
            f"The people of {listing(lone)} lie in one PSU each, so there is no interval for them."
        )
    covariance = blanked(covariance, np.repeat(freedom == 0, count))

    estimate = np.clip([share.estimate for share in shares], _TINY, 1 - _TINY)  # [domain, cut]
    between = np.einsum("gchc->ghc", covariance.reshape(estimate.shape * 2))
    variance = np.einsum("ggc->gc", between)
    se = np.sqrt(variance)
    bounds = share_interval(estimate, se, freedom[:, None], np.array([[domain.n] for domain in domains]))
    table = _table(domains, severity, np.array([estimate, se, *bounds]))
    if by is not None:
        gap, se = estimate - estimate[1], np.sqrt(np.maximum(variance + variance[1] - 2 * between[1], 0))
        bounds = interval(gap, se, np.minimum(freedom, freedom[1])[:, None])
        table = _with_differences(table, np.array([gap, se, *bounds]))
    return table, notices


def of_draws(
    sample: EstimationData, draws: Iterable[tuple[Linking, Floats]], severity: Severity, by: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """At each draw the model gives the overall share.

    The groups' shares are drawn from a normal approximation on the logit scale, given that draw, and are
    then moved together until they average to the overall share.
    """
    first = next(draws := iter(draws))
    domains, ungrouped = _domains(sample, severity, first[1], by)
    groups = domains[1:] + ([Domain(sample, severity, first[1], "", ungrouped)] if ungrouped.any() else [])
    sizes, rng, drawn = np.array([group.n for group in groups]), np.random.default_rng(0), []
    for linking, x in chain([first], draws):
        above = _above(severity, linking, x, not severity.quadrature.draws)
        overall = domains[0].modelled(x, _above(severity, linking, x, True)).clip(_TINY, 1 - _TINY)
        logits = np.reshape([_drawn_logit(group, x, above, rng) for group in groups], (-1, len(overall)))
        moved = [_averaging_to(share, own, sizes) for share, own in zip(overall, logits.T, strict=True)]
        drawn.append(np.vstack([overall, np.transpose(moved)])[: len(domains)])

    def summary(values: Floats) -> Floats:
        bounds = np.quantile(values, [0.025, 0.975], axis=0)
        return np.array([values.mean(axis=0), values.std(axis=0, ddof=1), *bounds])

    values = np.array(drawn)  # [draw, domain, cut]
    table = _table(domains, severity, summary(values))
    if by is not None:
        table = _with_differences(table, summary(values - values[:, 1:2]))
    return table, _notices(sample, domains, ungrouped, by)


def _above(severity: Severity, linking: Linking, x: Floats, smoothed: bool) -> Features:
    """People's own quasi-random points lie on no grid, and need no smoothing."""
    levels = severity.levels(linking, x)

    def above(spec: Ints, theta: Floats) -> Floats:
        return severity.above(levels(spec, theta), smoothed and severity.bandwidths(levels, x, spec, theta))

    return above


def _domains(
    sample: EstimationData, severity: Severity, x: Floats, by: str | None
) -> tuple[list[Domain], Bools]:
    """Everyone and then each group, and the fitted rows that are in no group."""
    domains = [Domain(sample, severity, x, EVERYONE)]
    if by is None:
        return domains, np.zeros(sample.rows.sum(), bool)
    if not isinstance(by, str):
        raise ModelError(f"by is one column's name, not {by!r}. To cross columns, make one of them both.")
    names, index = sample.data.table.levels(column := sample.data.table.find(by, "by"))
    index = index[sample.rows]
    for level in group_levels(sample.data, column, sample.rows):
        domains.append(Domain(sample, severity, x, level, index == names.index(level)))
    return domains, index < 0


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


def _table(domains: list[Domain], severity: Severity, summary: Floats) -> pd.DataFrame:
    """`summary[column, domain, cut]`"""
    labels = [(domain.name, domain.n, cut) for domain in domains for cut in severity.cuts]
    columns = zip(("estimate", "se", "lower", "upper"), summary.reshape(4, -1), strict=True)
    return pd.DataFrame(labels, columns=["group", "n", "above"]).assign(**dict(columns))


def _with_differences(table: pd.DataFrame, summary: Floats) -> pd.DataFrame:
    summary[:, :2] = np.nan  # everyone, and the reference group itself
    difference, _, lower, upper = summary.reshape(4, -1)
    return table.assign(difference=difference, difference_lower=lower, difference_upper=upper)


def _notices(sample: EstimationData, domains: list[Domain], ungrouped: Bools, by: str | None) -> list[str]:
    notices = []
    if lacking := int(sample.data.counts[sample.rows][ungrouped].sum()):
        notices.append(f"{lacking:,} people lack {by!r}. They count overall, but in no group.")
    if small := [repr(domain.name) for domain in domains[1:] if domain.n < _FEW]:
        notices.append(
            f"Under {_FEW} people are in {listing(small)}, so those intervals are rough. Merge groups."
        )
    return notices
