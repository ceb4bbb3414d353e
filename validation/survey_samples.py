"""Stratified, clustered samples whose selection depends on the trait, the class and the answers.

Every chance event is a function of a standard normal that has a part common to the PSU. So people in a PSU
are alike, while each person alone follows the item response model exactly.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, gammaincinv, ndtr, ndtri

STRATA, PSUS = 25, 50


@dataclass(frozen=True)
class Population:
    items: int = 8
    steps: int = 2
    equal_slopes: bool = False
    skewed: bool = False
    trait: tuple[float, float] = (0, 0)  # slopes on x and female
    zero: tuple[float, float, float] = (-np.inf, 0, 0)  # log odds: the intercept, x and female
    second: tuple[float, float, float] = (-np.inf, 0, 0)  # the same for a second class
    shift: float = 0.0  # of half the items' thresholds in that class, up and down in turn
    differing: int = 0  # items whose thresholds are 0.5 higher for women
    outcome: tuple[float, float] = (0, 0)  # y's rise in the zero or second class, and its slope on the trait
    people: int = 50  # sampled per PSU, on average

    @property
    def slopes(self):
        return np.resize([1.5] if self.equal_slopes else [1.2, 1.6, 2.0], self.items)

    @property
    def thresholds(self):
        return np.linspace(-1, 1, self.items)[:, None] + np.arange(self.steps)

    def trait_at_score(self, score):
        return brentq(lambda t: expit(self.slopes[:, None] * (t - self.thresholds)).sum() - score, -9, 9)

    @cached_property
    def census(self):
        """Two million people, each in a PSU of their own."""
        return self._people(np.arange(2_000_000), np.random.default_rng(0))

    def sample(self, rng, truth=False):
        psu = np.repeat(np.arange(PSUS), 8 * self.people)
        people = self._people(psu, rng)
        theta = people["theta"].to_numpy()[:, None]
        moved = self.shift * np.resize([1, 0, -1, 0], self.items) * people[["second"]].to_numpy()
        moved = moved + 0.5 * (np.arange(self.items) < self.differing) * people[["female"]].to_numpy()
        above = expit(self.slopes[:, None] * ((theta - moved)[..., None] - self.thresholds))
        chance = ndtr(np.column_stack([_alike(psu, 0.02, rng) for _ in range(self.items)]))  # interviewers
        answers = (chance[..., None] < above).sum(axis=2) * ~people[["zero"]].to_numpy()

        size = np.where(people["zero"], 0.6, np.exp(0.3 * theta[:, 0].clip(-2, 2))) * (
            1 + (answers[:, 3] > 0)
        )
        size *= rng.lognormal(0, 0.25, len(psu)) * np.linspace(0.75, 1.25, STRATA)[psu % STRATA]
        probability = np.minimum(size / size.mean() / 8, 1)
        frame = people[["x", "female", "region", "y"]].join(pd.DataFrame(answers).add_prefix("q"))
        frame = frame.assign(weight=1 / probability, stratum=psu % STRATA, psu=psu // STRATA)
        if truth:
            frame["theta"] = people["theta"].mask(people["zero"])
        return frame[rng.random(len(psu)) < probability].reset_index(drop=True)

    def _people(self, psu, rng):
        x, female = _alike(psu, 0.05, rng), rng.integers(2, size=len(psu))
        strata = ndtri((np.arange(STRATA) + 0.5) / STRATA)
        residual = np.sqrt(0.05) * (strata / strata.std())[psu % STRATA] + np.sqrt(0.95) * _alike(
            psu, 0.05, rng
        )
        if self.skewed:
            residual = (gammaincinv(2, ndtr(residual)) - 2) / np.sqrt(2)
        theta = self.trait[0] * x + self.trait[1] * female + residual
        zero, second = (
            ndtr(_alike(psu, 0.05, rng)) < expit(intercept + by_x * x + by_sex * female)
            for intercept, by_x, by_sex in (self.zero, self.second)
        )
        y = self.outcome[0] * (zero | second) + self.outcome[1] * theta * ~zero + _alike(psu, 0.05, rng)
        region = pd.Categorical.from_codes((4 * ndtr(_alike(psu, 0.3, rng))).astype(int), list("abcd"))
        return pd.DataFrame(
            {
                "x": x,
                "female": female,
                "region": region,
                "y": y,
                "theta": theta,
                "zero": zero,
                "second": second,
            }
        )


def _alike(psu, correlation, rng):
    common = rng.standard_normal(psu.max() + 1)[psu]
    return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * rng.standard_normal(len(psu))
