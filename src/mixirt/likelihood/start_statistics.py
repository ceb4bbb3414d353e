"""Cheap summaries of the answers, from which starting values are made."""

import math
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.patterns import Patterns

_ANSWERS_SEEN = 400_000
_POWER_STEPS = 10


class StartStatistics:
    def __init__(self, patterns: Patterns) -> None:
        self.patterns = patterns

    @cached_property
    def _stride(self) -> int:
        """One in this many patterns is looked at."""
        patterns = self.patterns
        return 1 + len(patterns) * max(patterns.most_answers, len(patterns.sizes) // 5) // _ANSWERS_SEEN

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        """Of a subsample: standardised answers[item, pattern], and the root weight of each that was given."""
        by_item, weight = self.patterns.codes.T[:, :: self._stride], self.patterns.weight[:: self._stride]
        return _standardised(np.ascontiguousarray(by_item), np.sqrt(weight / weight.mean()))

    @cached_property
    def _polyserial_ratios(self) -> Floats:
        """[item]: the correlation of anything with its latent response, over that with its answers.

        It is SD(answers) / Σ φ(threshold) (Olsson, Drasgow & Dorans, 1982).
        """
        counts = self.patterns.category_counts + 1e-3
        shares, codes = counts / counts.sum(axis=1, keepdims=True), np.arange(counts.shape[1])
        heights = np.exp(-0.5 * ndtri(shares[:, :-1].cumsum(axis=1)) ** 2).sum(axis=1)
        ratios: Floats = np.sqrt(2 * np.pi * (shares @ codes**2 - (shares @ codes) ** 2)) / heights
        return ratios

    def slopes(self, items: Bools) -> Floats:
        """Of some items, from their first principal component, found in a way that also suits booklets."""
        scores, given = self._scores if items.all() else (part[items] for part in self._scores)
        people, answered = (given * given).sum(axis=1) + 1e-6, np.sign(given)
        loading = np.ones(len(scores), np.float32)
        for _ in range(_POWER_STEPS):
            level = loading @ scores / np.sqrt(loading**2 @ answered + 1e-6)
            before, loading = loading, scores @ level / np.sqrt(people * (answered @ level**2) + 1e-6)
            if abs(loading - before).max() < 0.005:
                break
        # With k items that load λ on a factor, the component's eigenvalue is 1 + (k - 1) · λ².
        share = people / given.shape[1]
        count, eigenvalue = float(share.sum()), float(loading**2 @ share) + 1e-6
        common = max((1 - 1 / eigenvalue) * count / max(count - 1, 0.5), 0.1)
        latent = loading * self._polyserial_ratios[items] * math.copysign(math.sqrt(common), loading.sum())
        latent = np.where(np.abs(latent) < 0.1, 0.2, latent).clip(-0.85, 0.85)  # 0 would be a saddle
        slopes: Floats = 1.7 * latent / np.sqrt(1 - latent**2)
        return slopes

    def category_levels(self, items: Bools, is_ordered: Bools) -> list[Floats]:
        """For each of `items`, the mean standardised level of those who chose each category.

        It is found by reciprocal averaging (Guttman, 1941). The level rises with the codes if the items are
        known or seen to be ordered; otherwise with the most popular options, which are mostly the right ones.
        A right option that always comes first looks much like "never" on a scale of symptoms, so in longer
        items an order must also show beyond the first code: in the levels, or in ever fewer answers.
        """
        codes, sizes = self.patterns.codes[:: self._stride, items], self.patterns.sizes[items]
        answered, item = codes >= 0, np.repeat(np.arange(len(sizes)), sizes)
        first = sizes.cumsum() - sizes
        chosen = np.zeros((len(codes), sizes.sum()), np.float32)
        chosen[np.nonzero(answered)[0], (first + codes)[answered]] = 1
        weight = self.patterns.weight[:: self._stride]
        counts, answers = weight @ chosen + 1, answered.sum(axis=1) + 1e-9
        rank = (np.arange(len(item)) - first[item]) / (sizes[item] - 1)
        popularity = counts / np.bincount(item, counts)[item]
        value = rank + popularity
        for _ in range(3 * _POWER_STEPS):
            level = chosen @ value / answers
            level = np.clip((level - np.average(level, weights=weight)) / (level.std() + 1e-9), -2.5, 2.5)
            value = (weight * level) @ chosen / counts
        agreement, is_later = _correlations(item, counts, rank, value), rank > 0
        goes_on = np.sign(agreement) * _correlations(item, counts * is_later, rank, value)  # [item]
        thins_out = -_correlations(item, 1.0 * is_later, rank, counts)
        has_order = max(np.where(sizes > 3, own, 1).mean() for own in (goes_on, thins_out)) > 0.55
        known = agreement[is_ordered[items]] if is_ordered[items].any() else agreement
        agrees = np.abs(agreement).mean() > 0.8 or abs(agreement.mean()) > 0.7
        by_codes = is_ordered[items].any() or (agrees and has_order)
        sign = np.sign((known.sum() if by_codes else (counts * popularity) @ value) + 1e-12)
        return np.split(sign * value, first[1:])

    @cached_property
    def correlations(self) -> Floats:
        """[item, item], among those who answered both."""
        scores, given = self._scores
        correlations: Floats = (scores @ scores.T / (given @ given.T + 1e-3)).astype(float)
        return correlations

    @cached_property
    def _components(self) -> tuple[Floats, Floats]:
        """The eigenvalues of the correlations and their vectors[component, item], largest first."""
        values, vectors = np.linalg.eigh(self.correlations)
        vectors *= np.where((vectors**3).sum(axis=0) < 0, -1, 1)
        return values[::-1], vectors.T[::-1]

    def principal_loadings(self, count: int) -> Floats:
        """[item, component]"""
        values, vectors = self._components
        loadings: Floats = vectors[:count].T * np.sqrt(np.maximum(values[:count], 0.01))
        return loadings

    def contrast(self, rank: int) -> Floats:
        """[item], with mean square 1: the directions in which people differ beyond their level."""
        vectors = self._components[1]
        contrast: Floats = vectors[1 + rank % (len(vectors) - 1)] * np.sqrt(len(vectors))
        return contrast

    def compatible_share(self, possible: Bools) -> float:
        """Of those who gave only answers that are possible[cell]."""
        patterns = self.patterns
        if possible.all():
            return 1.0
        weight = _compatible(
            np.ascontiguousarray(patterns.codes.T), patterns.sizes, possible, patterns.weight
        )
        return float(weight.sum() / patterns.weight.sum())


def _correlations(item: Ints, weight: Floats, first: Floats, second: Floats) -> Floats:
    """[item]: of two values[cell] over each item's cells."""
    sums = partial(np.bincount, item)
    a, b = (own - (sums(weight * own) / sums(weight))[item] for own in (first, second))
    return np.asarray(sums(weight * a * b) / np.sqrt(sums(weight * a * a) * sums(weight * b * b) + 1e-12))


@compiled
def _compatible(by_item: Ints, sizes: Ints, possible: Bools, weight: Floats) -> Floats:
    """[pattern]: its weight, or 0 if it holds an answer that is not possible[cell]."""
    kept, cell = weight.copy(), 0
    for item in range(len(sizes)):
        for category in range(sizes[item]):
            for pattern in range(0 if possible[cell] else len(kept)):
                kept[pattern] = 0.0 if by_item[item, pattern] == category else kept[pattern]
            cell += 1
    return kept


@compiled
def _standardised(by_item: Ints, root_weight: Floats) -> tuple[Floats, Floats]:
    scores, given = np.empty(by_item.shape, np.float32), np.empty(by_item.shape, np.float32)
    for item in range(len(by_item)):
        codes, people, total, squares = by_item[item], 1e-12, 0.0, 0.0
        for pattern in range(len(codes)):
            root = root_weight[pattern] if codes[pattern] >= 0 else 0.0
            given[item, pattern], code = root, root * codes[pattern]
            people, total, squares = people + root * root, total + root * code, squares + code * code
        mean = total / people
        per_sd = 1 / np.sqrt(max(squares / people - mean**2, 1e-12))
        for pattern in range(len(codes)):
            scores[item, pattern] = given[item, pattern] * (codes[pattern] - mean) * per_sd
    return scores, given
