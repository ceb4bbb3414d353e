"""Person fit: how unlikely a pattern is among the patterns with the same sum, on the same items.

    l = Σ over answers of log prob[cell, point]
    lz = (l − E[l | sum]) / SD[l | sum]        p = P(l as low or lower | sum)

The point is the posterior mean within the person's most likely class. Conditioning on the sum (Molenaar &
Hoijtink, 1990) removes nearly all dependence on the trait, and needs no long test, so it holds beside the
floor. The lowest and the highest sum have one pattern each, and so no test. With several factors the
condition is each subscale's sum, and a skip rule's stems are a subscale too. Their cumulants of l add up.
"""

import numpy as np
from scipy.special import gammainc, gammaincc

from mixirt.arrays import Floats, Ints
from mixirt.checks.points import Points, distinct_rows
from mixirt.compiled import compiled

MOST_ENUMERATED = 10_000  # patterns with one sum, for an exact p
_TIE = 1e-9
_PATTERNS, _LEAST, _GREATEST = 4, 5, 6  # places in the recursion's table, after the moments 0 to 3


def person_fit(points: Points) -> dict[str, Floats]:
    """`lz` and `p`, each [pattern]."""
    prob, point = points.person_points()
    logs = np.log(prob)
    logs -= points.by_item(prob * logs)[points.item]  # centred, to keep the moments' digits
    prob, logs = np.ascontiguousarray(prob.T), np.ascontiguousarray(logs.T)
    edges, items, parts = np.append(points.lowest, len(points.item)), np.arange(len(points.names)), []
    labels = np.column_stack([points.subscale, *(np.isin(items, stems) for _, stems in points.rules)])
    for label in np.unique(labels, axis=0):
        codes = np.where((labels == label).all(axis=1), points.codes, -1).astype(np.int16)
        key = distinct_rows(codes >= 0)[1] * len(prob) + point
        parts.append(_given_sum(np.argsort(key), key, point, codes, edges, prob, logs).T)
    by_subscale = np.array(parts)
    varies = by_subscale[:, 1] > 1e-8  # [subscale, pattern]
    excess, variance, third, p = by_subscale.sum(axis=0, where=varies[:, None])
    sd = np.sqrt(np.where(variance > 0, variance, np.nan))
    is_exact = (varies.sum(axis=0) == 1) & ~np.isnan(p)
    p = np.where(is_exact, np.minimum(p, 1), _lower_tail(excess / sd, third / sd**3))
    return {"lz": excess / sd, "p": p}


def _lower_tail(z: Floats, skewness: Floats) -> Floats:
    """By the gamma distribution of that skewness: the normal's tail is too thin."""
    shape = 4 / np.maximum(skewness**2, 1e-6)
    at = np.maximum(shape + np.where(skewness < 0, -z, z) * np.sqrt(shape), 0)
    return np.where(skewness < 0, gammaincc(shape, at), gammainc(shape, at))


@compiled
def _given_sum(
    order: Ints, key: Ints, point: Ints, codes: Ints, edges: Ints, prob: Floats, logs: Floats
) -> Floats:
    """[pattern, 4]: l less its mean, its variance and third moment, and the exact p or NaN.

    Patterns with one `key` share their items and point. prob and logs are [point, cell].
    """
    n_items, most = codes.shape[1], edges[-1] - codes.shape[1]
    result, table = np.empty((len(codes), 4)), np.empty((n_items + 1, most + 1, 7))
    items, stack, last = np.empty(n_items, np.int64), np.empty((edges[-1] + 1, 4)), -1
    for row in order:
        chance, log = prob[point[row]], logs[point[row]]
        count, total, loglik = 0, 0, 0.0
        for item in range(n_items):
            if codes[row, item] >= 0:
                items[count] = item
                count, total = count + 1, total + codes[row, item]
                loglik += log[edges[item] + codes[row, item]]
        if key[row] != last:
            last = key[row]
            highest = (edges[items[:count] + 1] - edges[items[:count]] - 1).sum()
            _recurse(table[:, : highest + 1], items, count, edges, chance, log)
        whole = table[count, total]
        mean, square, cube = whole[1] / whole[0], whole[2] / whole[0], whole[3] / whole[0]
        result[row, 0], result[row, 1] = loglik - mean, (square - mean**2) * (whole[_PATTERNS] > 1)
        result[row, 2], result[row, 3] = cube - 3 * mean * square + 2 * mean**3, np.nan
        if whole[_PATTERNS] > MOST_ENUMERATED:
            continue
        # Branch and bound. A node holds the items and the sum to come, the room left in l, and a chance.
        tail, size = 0.0, 1
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = count, total, loglik + _TIE, 1.0
        while size:
            size -= 1
            left, rest = int(stack[size, 0]), int(stack[size, 1])
            room, weight = stack[size, 2], stack[size, 3]
            if table[left, rest, _PATTERNS] == 0 or table[left, rest, _LEAST] > room:
                continue
            if table[left, rest, _GREATEST] <= room:
                tail += weight * table[left, rest, 0]
                continue
            first, end = edges[items[left - 1]], edges[items[left - 1] + 1]
            for cell in range(first, min(end, first + rest + 1)):
                stack[size, 0], stack[size, 1] = left - 1, rest - cell + first
                stack[size, 2], stack[size, 3] = room - log[cell], weight * chance[cell]
                size += 1
        result[row, 3] = tail / whole[0]
    return result


@compiled
def _recurse(table: Floats, items: Ints, count: int, edges: Ints, chance: Floats, log: Floats) -> None:
    """Lord and Wingersky's recursion, extended to l. Fills table[items taken, sum, 7].

    The last axis holds E[l^k; sum] for k = 0 to 3, the number of patterns, and the least and the greatest l.
    """
    for taken in range(count + 1):
        for total in range(table.shape[1]):
            m0 = patterns = 1.0 if taken + total == 0 else 0.0
            m1 = m2 = m3 = 0.0
            least, greatest = (0.0, 0.0) if m0 else (1e300, -1e300)
            first, end = (edges[items[taken - 1]], edges[items[taken - 1] + 1]) if taken else (0, 0)
            for cell in range(first, min(end, first + total + 1)):
                at, p, x = (taken - 1, total - cell + first), chance[cell], log[cell]
                if table[at[0], at[1], _PATTERNS]:
                    a, b, c = table[at[0], at[1], 0], table[at[0], at[1], 1], table[at[0], at[1], 2]
                    m0, m1, m2 = m0 + p * a, m1 + p * (b + x * a), m2 + p * (c + x * (2 * b + x * a))
                    m3 += p * (table[at[0], at[1], 3] + x * (3 * c + x * (3 * b + x * a)))
                    patterns += table[at[0], at[1], _PATTERNS]
                    least = min(least, table[at[0], at[1], _LEAST] + x)
                    greatest = max(greatest, table[at[0], at[1], _GREATEST] + x)
            for k, value in enumerate((m0, m1, m2, m3, patterns, least, greatest)):
                table[taken, total, k] = value
