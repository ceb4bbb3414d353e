"""Cheap summaries of the answers, from which starts are made."""

from functools import cached_property

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.patterns import Patterns

_ANSWERS_SEEN = 400_000
_POWER_STEPS = 10


class StartStatistics:
    def __init__(self, patterns: Patterns) -> None:
        self.patterns = patterns

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        """Of a subsample: standardised answers[item, pattern], and the root weight of each that was given."""
        patterns = self.patterns
        every = 1 + len(patterns) * max(patterns.most_answers, len(patterns.sizes) // 5) // _ANSWERS_SEEN
        by_item, weight = patterns.codes.T[:, ::every], patterns.weight[::every]
        return _standardised(np.ascontiguousarray(by_item), np.sqrt(weight / weight.mean()))

    @property
    def slopes(self) -> Floats:
        """From the first principal component, found in a way that also suits booklets."""
        scores, given = self._scores
        people, answered = (given * given).sum(axis=1) + 1e-6, np.sign(given)
        loading = np.ones(len(scores), np.float32)
        for _ in range(_POWER_STEPS):
            level = loading @ scores / np.sqrt(loading**2 @ answered + 1e-6)
            loading = scores @ level / np.sqrt(people * (answered @ level**2) + 1e-6)
        # A slope of 0 would be a saddle.
        loading = np.where(np.abs(loading) < 0.1, 0.2, loading * (1 if loading.sum() >= 0 else -1))
        loading = np.clip(loading.astype(float), -0.85, 0.85)
        slopes: Floats = 1.7 * loading / np.sqrt(1 - loading**2)
        return slopes

    @cached_property
    def _components(self) -> Floats:
        """The principal components of the items' correlations, largest first."""
        scores, given = self._scores
        vectors = np.linalg.eigh((scores @ scores.T / (given @ given.T + 1e-3)).astype(float))[1]
        vectors *= np.where((vectors**3).sum(axis=0) < 0, -1, 1)
        return vectors.T[::-1]

    def contrast(self, rank: int) -> Floats:
        """[item], with mean square 1: the directions in which people differ beyond their level."""
        vectors = self._components
        contrast: Floats = vectors[1 + rank % (len(vectors) - 1)] * np.sqrt(len(vectors))
        return contrast

    def extreme_share(self, top: bool) -> float:
        """Of those who give only the lowest answers, or only the highest."""
        return float(np.average(self.patterns.extreme(top), weights=self.patterns.weight))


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
