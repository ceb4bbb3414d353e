"""What a model expects of single items and of pairs, beside what was observed."""

from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.likelihood.marginal import Likelihood
from mixirt.likelihood.sample import Patterns


@dataclass(frozen=True)
class Support:
    """The model's support points, with masses averaged over the sample's covariates."""

    prob: Floats  # [cell, point]; a cell is one category of one item
    mass: Floats  # [point]

    @classmethod
    def of(cls, likelihood: Likelihood, x: Floats) -> "Support":
        slots, width = likelihood.layout.table.expand(x)[0], likelihood.curves.width
        weight, tape = likelihood.patterns.profile_weight, likelihood.masses.forward(slots)
        pieces = (slice(start, start + 4096) for start in range(0, len(weight), 4096))
        mass = np.sum(
            [weight[piece] @ likelihood.masses.mass(tape, piece, width) for piece in pieces], axis=0
        )
        with np.errstate(all="ignore"):
            return cls(likelihood.curves.forward(slots)[0], mass / weight.sum())


def residual_correlations(likelihood: Likelihood, x: Floats) -> tuple[Floats, Floats]:
    """[item, item]: the correlation of item scores that the model leaves over, and the people behind it.

    It is the observed covariance less the model's, over the two items' SDs given the trait and class, so it
    estimates how strongly two items depend on each other among people who are otherwise alike.
    """
    patterns, support = likelihood.patterns, Support.of(likelihood, x)
    lowest = np.cumsum(patterns.sizes) - patterns.sizes
    score = (np.arange(len(support.prob)) - np.repeat(lowest, patterns.sizes))[:, None]
    mean, square = (np.add.reduceat(score**power * support.prob, lowest) for power in (1, 2))  # [item, point]
    overall = mean @ support.mass
    expected = (mean * support.mass) @ mean.T - np.outer(overall, overall)
    within = np.sqrt(np.maximum((square - mean**2) @ support.mass, 1e-12))
    observed, people = _pairwise_covariance(patterns)
    residual = np.where(people > 0, observed - expected, 0) / np.outer(within, within)
    np.fill_diagonal(residual, 0)
    return residual, people


def _pairwise_covariance(patterns: Patterns) -> tuple[Floats, Floats]:
    size = len(patterns.sizes)
    people, sums, products = np.zeros((3, size, size))
    for start in range(0, len(patterns), 20_000):
        codes, weight = patterns.codes[start : start + 20_000], patterns.weight[start : start + 20_000]
        answered, score = (codes >= 0).astype(float), np.maximum(codes, 0).astype(float)
        people += answered.T * weight @ answered
        sums += score.T * weight @ answered
        products += score.T * weight @ score
    count = np.maximum(people, 1e-300)
    return products / count - (sums / count) * (sums / count).T, people
