"""The share of the population above a severity t, overall and by group.

It is Σ w_i · P(θ > t | answers_i) / Σ w_i, with errors by linearisation (see `influence`).
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from mixirt.arrays import Bools, Floats
from mixirt.errors import listing
from mixirt.inference.domains import Domain, domains_by
from mixirt.inference.influence import blanked, covariance_of, degrees_of_freedom, interval, share_interval
from mixirt.inference.severity import Severity
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.model import Parameters
from mixirt.results.fitted import Fitted
from mixirt.results.linking import Linking

_FEW = 30  # people in a group
_TINY = 1e-12


def of_fit(fitted: Fitted, severity: Severity, by: str | None) -> tuple[pd.DataFrame, list[str]]:
    """The table, and notices."""
    sample, x, order = fitted.sample, fitted.solution.x, fitted.linking.order
    domains, ungrouped = domains_by(sample, severity, by)
    shares = [domain.share(x, severity.above(x, fitted.reported, order)) for domain in domains]

    def nearby(at: Floats, reported: Parameters) -> Floats:
        above = severity.above(at, reported, order)
        return np.concatenate([d.nearby(at, above, share) for d, share in zip(domains, shares, strict=True)])

    spread, count = fitted.delta.of(nearby), len(severity.cuts)
    direct = np.zeros((len(ungrouped), len(domains), count))
    for k, (domain, share) in enumerate(zip(domains, shares, strict=True)):
        direct[domain.members, k] = share.influence[domain.patterns.of_row] / domain.weight
    linking = spread.root[:, len(x) :]
    covariance: Floats = (
        covariance_of(fitted, direct.reshape(len(direct), -1), spread.gradient) + linking @ linking.T
    )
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
    domains, ungrouped = domains_by(sample, severity, by)
    groups = domains[1:] + ([Domain(sample, severity, "", ungrouped)] if ungrouped.any() else [])
    sizes, rng, drawn = np.array([group.n for group in groups]), np.random.default_rng(0), []
    for scale, x in draws:
        above = severity.above(x, scale.report(severity.parameterisation.unpack(x)), scale.order)
        overall = np.clip(domains[0].support.prior_expectation(x, above).totals / sample.n, _TINY, 1 - _TINY)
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


def _drawn_logit(group: Domain, x: Floats, above: Floats, rng: np.random.Generator) -> Floats:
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
