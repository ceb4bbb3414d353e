"""The compiled loops of importance sampling.

A case is one pattern in one class spec. Each item depends on z through one linear index, and items with the
same index are multiplied in one table[index, style node · index node] of log probabilities. A draw's position
in a table is base[index] + rise[index] · z, and the last row of `base` and `rise` gives its position along
the style's nodes. Tables are read by cubic Lagrange interpolation.
"""

from typing import NamedTuple

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled, compiled_unlocked
from mixirt.likelihood.integration.prior_weights import LATTICE_REACH, LATTICE_STEP, spline_weights

LEVEL_BITS = 12  # each coordinate of a draw is one of 2 ** LEVEL_BITS quantiles of the proposal
_SWEEPS = 4
_SITE_NODES, _SITE_STEP = 25, 0.4


class Cases(NamedTuple):
    codes: Ints  # [pattern, item]
    first: Ints  # [pattern + 1]: its first case
    spec: Ints  # [case]
    base: Floats  # [case, index and style]
    centre: Floats  # [case, z], of the proposal
    lower: Floats  # [case, z, z]: the Cholesky factor of its covariance


class Tables(NamedTuple):
    first_cell: Ints  # [item]
    index_of_item: Ints
    owner: Ints  # [spec]
    log_prob: Floats  # [spec, cell, style node · index node]
    n_index_nodes: int
    rise: Floats  # [class, index and style, z]
    height: Floats  # [shape, lattice point]: the density of the first z, of area 1; empty if it is normal


class Sampler(NamedTuple):
    sobol: Ints  # [z, draw], as levels
    value: Floats  # [level]
    ratio: Floats  # [level]: the normal density over the proposal's
    draws: Ints  # [pattern]
    seed: Ints  # [pattern]


class Sums(NamedTuple):
    """Weighted by each pattern's `weight`. Any but the first two may be empty, if it is not wanted."""

    loglik: Floats  # [pattern], unweighted
    posterior: Floats  # [case], unweighted
    by_position: Floats  # [case, index and style, 1 and z]
    counts: Floats  # [spec, cell, node]
    marginals: Floats  # [case, index, node]
    by_height: Floats  # [case or 1, shape, lattice point]
    z: Floats  # [case, draw, z]
    share: Floats  # [case, draw]: each draw's posterior weight


@compiled
def _taps(position: float, size: int) -> tuple[np.uint64, tuple[float, ...], tuple[float, ...]]:
    """The first of four nodes, their weights, and the weights' slopes. Past the table, curves are flat."""
    inside = 1.0 if 1 <= position <= size - 2.001 else 0.0
    position = min(position, size - 2.001) if position > 1 else 1.0
    t = position - int(position)
    below, above, far = t + 1, t - 1, t - 2
    weights = (-t * above * far / 6, below * above * far / 2, -below * t * far / 2, below * t * above / 6)
    slopes = (
        inside * (t * (1 - t / 2) - 1 / 3),
        inside * (t * (1.5 * t - 2) - 0.5),
        inside * (t * (1 - 1.5 * t) + 1),
        inside * (t * t / 2 - 1 / 6),
    )
    return np.uint64(int(position) - 1), weights, slopes


@compiled
def _dot(table: Floats, at: np.uint64, w: tuple[float, ...]) -> float:
    one = np.uint64(1)
    total: float = (
        w[0] * table[at]
        + w[1] * table[at + one]
        + w[2] * table[at + one + one]
        + w[3] * table[at + one + one + one]
    )
    return total


@compiled
def _read(table: Floats, size: int, position: float, style: float) -> float:
    at, w, _ = _taps(position, size)
    if len(table) == size:
        return _dot(table, at, w)
    row, across, _ = _taps(style, len(table) // size)
    total = 0.0
    for k in range(4):
        total += across[k] * _dot(table, at + (row + np.uint64(k)) * np.uint64(size), w)
    return total


@compiled
def _density(height: Floats, z: float) -> float:
    at, w, _ = spline_weights((z + LATTICE_REACH) / LATTICE_STEP)
    return _dot(height, np.uint64(at), w) + 1e-300 if 0 <= at <= len(height) - 4 else 1e-300


@compiled
def _tabulate(codes: Ints, tables: Tables, spec: int, own: Floats) -> None:
    own[:] = 0.0
    for item in range(len(codes)):
        if codes[item] >= 0:
            row, logs = (
                own[tables.index_of_item[item]],
                tables.log_prob[spec, tables.first_cell[item] + codes[item]],
            )
            for node in range(len(row)):
                row[node] += logs[node]


@compiled_unlocked
def fit_proposals(cases: Cases, tables: Tables) -> None:
    """Fill in each case's posterior mean and Cholesky factor, by expectation propagation (Minka, 2001).

    There is a normal site for each index, one for the style, and one for the density's departure from normal.
    """
    size, n_indexes = cases.centre.shape[1], cases.base.shape[1] - 1
    own = np.empty((n_indexes, tables.log_prob.shape[2]))
    way, pull, log_weight = np.empty(size), np.empty(size), np.empty(_SITE_NODES)
    place, has_style = np.empty(n_indexes + 1), own.shape[1] > tables.n_index_nodes
    for pattern in range(len(cases.codes)):
        for case in range(cases.first[pattern], cases.first[pattern + 1]):
            c, mean, covariance = tables.owner[cases.spec[case]], cases.centre[case], cases.lower[case]
            for d in range(size):
                covariance[d, d] = 1.0
            if c < 0:
                continue
            _tabulate(cases.codes[pattern], tables, cases.spec[case], own)
            precision, natural = np.zeros(n_indexes + 2), np.zeros(n_indexes + 2)
            for turn in range(_SWEEPS * (n_indexes + 2)):
                site = turn % (n_indexes + 2)
                if (site == n_indexes and not has_style) or (site > n_indexes and not len(tables.height)):
                    continue
                for g in range(n_indexes + 1):
                    if g >= n_indexes or site == n_indexes:
                        place[g] = cases.base[case, g] + (tables.rise[c, g] * mean).sum()
                centre = variance = 0.0
                for d in range(size):
                    way[d] = tables.rise[c, site, d] if site <= n_indexes else (1.0 if d == 0 else 0.0)
                for d in range(size):
                    pull[d] = 0.0
                    for e in range(size):
                        pull[d] += covariance[d, e] * way[e]
                    centre, variance = centre + way[d] * mean[d], variance + way[d] * pull[d]
                if not (variance > 1e-12 and 1 / variance > precision[site]):
                    continue
                cavity, cavity_natural = 1 / variance - precision[site], centre / variance - natural[site]
                step, top = _SITE_STEP * np.sqrt(variance), -np.inf
                for k in range(_SITE_NODES):
                    u = centre + step * (k - _SITE_NODES // 2)
                    value = u * (cavity_natural - 0.5 * cavity * u)
                    if site < n_indexes:
                        value += _read(own[site], tables.n_index_nodes, cases.base[case, site] + u, place[-1])
                    elif site > n_indexes:
                        value += np.log(_density(tables.height[c % len(tables.height)], u)) + 0.5 * u * u
                    else:
                        for g in range(n_indexes):
                            value += _read(own[g], tables.n_index_nodes, place[g], cases.base[case, site] + u)
                    log_weight[k], top = value, max(top, value)
                total = first = second = 0.0
                for k in range(_SITE_NODES):
                    weight, u = np.exp(log_weight[k] - top), step * (k - _SITE_NODES // 2)
                    total, first, second = total + weight, first + weight * u, second + weight * u * u
                moved = first / total
                spread = max(second / total - moved**2, step**2 / 4)
                if not abs(moved) < np.inf:
                    continue
                precision[site], natural[site] = (
                    1 / spread - cavity,
                    (centre + moved) / spread - cavity_natural,
                )
                for d in range(size):
                    mean[d] += pull[d] * moved / variance
                    for e in range(size):
                        covariance[d, e] += pull[d] * pull[e] * (spread - variance) / variance**2
            _factorise(covariance)


@compiled
def _factorise(matrix: Floats) -> None:
    """In place, to the lower Cholesky factor."""
    for d in range(len(matrix)):
        for e in range(d + 1):
            for k in range(e):
                matrix[d, e] -= matrix[d, k] * matrix[e, k]
            matrix[d, e] = matrix[d, e] / matrix[e, e] if e < d else np.sqrt(max(matrix[d, d], 1e-8))
        matrix[d, d + 1 :] = 0.0


@compiled_unlocked
def integrate(
    cases: Cases, tables: Tables, sampler: Sampler, log_share: Floats, weight: Floats, sums: Sums
) -> None:
    size, n_indexes = cases.centre.shape[1], cases.base.shape[1] - 1
    most_cases = most_draws = 0
    for pattern in range(len(cases.codes)):
        count = cases.first[pattern + 1] - cases.first[pattern]
        most_cases, most_draws = max(most_cases, count), max(most_draws, sampler.draws[pattern])
    own, marginal = (
        np.empty((most_cases, n_indexes, tables.log_prob.shape[2])),
        np.empty((n_indexes, tables.log_prob.shape[2])),
    )
    noise, z = np.empty((size, most_draws)), np.empty((most_cases, size, most_draws))
    position, slope = np.empty((n_indexes + 1, most_draws)), np.empty((n_indexes + 1, most_draws))
    ratio, share, tops = np.empty(most_draws), np.empty((most_cases, most_draws)), np.empty(most_cases)
    for pattern in range(len(cases.codes)):
        first, count, n = (
            cases.first[pattern],
            cases.first[pattern + 1] - cases.first[pattern],
            sampler.draws[pattern],
        )
        _draw(sampler, pattern, noise, ratio)
        for k in range(count):
            case, c = first + k, tables.owner[cases.spec[first + k]]
            _tabulate(cases.codes[pattern], tables, cases.spec[case], own[k])
            m = n if c >= 0 else 1  # with no latent variables the integrand is constant
            _place(cases, case, noise, m, z[k], share[k])
            _locate(cases.base[case], tables.rise[c], z[k], m, position)
            for g in range(n_indexes):
                table, along, style, logs = own[k, g], position[g], position[-1], share[k]
                for draw in range(m):
                    logs[draw] += _read(table, tables.n_index_nodes, along[draw], style[draw])
            top = -np.inf
            for draw in range(m):
                top = max(top, share[k, draw])
            total = 0.0
            for draw in range(m):
                value = np.exp(share[k, draw] - top) * (ratio[draw] if c >= 0 else 1.0)
                if len(tables.height) and c >= 0:
                    first_z = z[k, 0, draw]
                    value *= _density(tables.height[c % len(tables.height)], first_z) * np.exp(
                        0.5 * min(first_z**2, 400)
                    )
                share[k, draw], total = value, total + value
            sums.posterior[case], tops[k] = total, top + log_share[case]
        top, total = tops[:count].max(), 0.0
        for k in range(count):
            tops[k] = np.exp(tops[k] - top)
            total += tops[k] * sums.posterior[first + k]
        sums.loglik[pattern] = top + np.log(total)
        for k in range(count):
            case, c = first + k, tables.owner[cases.spec[first + k]]
            m = n if c >= 0 else 1
            sums.posterior[case] *= tops[k] / total
            for draw in range(m):
                share[k, draw] *= weight[pattern] * tops[k] / total
            for draw in range(m if len(sums.z) else 0):
                sums.share[case, draw] = share[k, draw]
                for d in range(size):
                    sums.z[case, draw, d] = z[k, d, draw]
            if not len(sums.by_position) or sums.posterior[case] < 1e-14:
                continue
            if count > 1:
                _locate(cases.base[case], tables.rise[c], z[k], m, position)
            target = sums.marginals[case] if len(sums.marginals) else marginal
            _scatter(own[k], tables.n_index_nodes, position, share[k], m, target, slope)
            for g in range(n_indexes + 1):
                for d in range(size + 1):
                    total_slope = 0.0
                    for draw in range(m):
                        total_slope += slope[g, draw] * (z[k, d - 1, draw] if d else 1.0)
                    sums.by_position[case, g, d] = total_slope
            for item in range(cases.codes.shape[1] if len(sums.counts) else 0):
                code = cases.codes[pattern, item]
                if code >= 0:
                    counts, row = (
                        sums.counts[cases.spec[case], tables.first_cell[item] + code],
                        target[tables.index_of_item[item]],
                    )
                    for node in range(len(row)):
                        counts[node] += row[node]
            if len(tables.height) and c >= 0:
                shape = c % len(tables.height)
                _scatter_density(
                    tables.height[shape],
                    z[k, 0],
                    share[k],
                    m,
                    sums.by_height[case % len(sums.by_height), shape],
                )


@compiled
def _draw(sampler: Sampler, pattern: int, noise: Floats, ratio: Floats) -> None:
    """Sobol points with the pattern's own digital shift. The ratios sum to 1, so a normal is exact."""
    n, state, total = sampler.draws[pattern], np.uint64(sampler.seed[pattern]), 0.0
    ratio[:n] = 1.0
    for d in range(len(noise)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        shift = (state ^ state >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(64 - LEVEL_BITS)
        for draw in range(n):
            level = np.uint64(sampler.sobol[d, draw]) ^ shift
            noise[d, draw] = sampler.value[level]
            ratio[draw] *= sampler.ratio[level]
    for draw in range(n):
        total += ratio[draw]
    for draw in range(n):
        ratio[draw] /= total


@compiled
def _place(cases: Cases, case: int, noise: Floats, n: int, z: Floats, log_ratio: Floats) -> None:
    """z = centre + lower · noise, and the log of the standard normal over the fitted one there."""
    log_ratio[:n] = 0.0
    for d in range(len(z)):
        z[d, :n], log_scale = cases.centre[case, d], np.log(cases.lower[case, d, d])
        for e in range(d + 1):
            factor = cases.lower[case, d, e]
            for draw in range(n):
                z[d, draw] += factor * noise[e, draw]
        for draw in range(n):
            log_ratio[draw] += log_scale + 0.5 * (noise[d, draw] ** 2 - z[d, draw] ** 2)


@compiled
def _locate(base: Floats, rise: Floats, z: Floats, n: int, position: Floats) -> None:
    for g in range(len(base)):
        position[g, :n] = base[g]
        for d in range(len(z)):
            factor = rise[g, d]
            if factor != 0:
                for draw in range(n):
                    position[g, draw] += factor * z[d, draw]


@compiled
def _scatter(
    own: Floats, size: int, position: Floats, share: Floats, n: int, marginal: Floats, slope: Floats
) -> None:
    """Each table entry's weight in the interpolations, and each draw's weighted slope by index."""
    marginal[:], slope[-1, :n] = 0.0, 0.0
    for g in range(len(own)):
        table, weights = own[g], marginal[g]
        for draw in range(n):
            at, w, dw = _taps(position[g, draw], size)
            if len(table) == size:
                slope[g, draw] = share[draw] * _dot(table, at, dw)
                for tap in range(4):
                    weights[at + np.uint64(tap)] += share[draw] * w[tap]
                continue
            row, across, d_across = _taps(position[-1, draw], len(table) // size)
            slope[g, draw] = 0.0
            for k in range(4):
                start = at + (row + np.uint64(k)) * np.uint64(size)
                slope[g, draw] += share[draw] * across[k] * _dot(table, start, dw)
                slope[-1, draw] += share[draw] * d_across[k] * _dot(table, start, w)
                for tap in range(4):
                    weights[start + np.uint64(tap)] += share[draw] * across[k] * w[tap]


@compiled
def _scatter_density(height: Floats, z: Floats, share: Floats, n: int, by_height: Floats) -> None:
    for draw in range(n):
        at, w, _ = spline_weights((z[draw] + LATTICE_REACH) / LATTICE_STEP)
        if 0 <= at <= len(height) - 4:
            surplus = share[draw] / (_dot(height, np.uint64(at), w) + 1e-300)
            for tap in range(4):
                by_height[at + tap] += surplus * w[tap]
