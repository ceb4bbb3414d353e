"""Small surveys whose truth is known."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import mixirt as mx

DESIGN = {"weight": "weight", "strata": "stratum", "psu": "psu"}
ZERO = mx.Model("2pl", zero_inflated=True)
SLOPES, PLACES = np.resize([1.4, 1.8, 2.2], 7), np.linspace(-1.4, 1.0, 7)


@cache
def people(n=1500, strata=10, slope=0.0, shift=0.0, skewed=False):
    """Women are less often in the zero class, `slope` higher on the trait, and find q0 `shift` harder."""
    rng = np.random.default_rng(4)
    area, female = rng.integers(2 * strata, size=n), rng.integers(2, size=n)
    income = rng.lognormal(0, 0.5, n)
    zero = rng.random(n) < expit(-0.8 + 0.5 * (income - 1) - 0.7 * female)
    residual = (rng.gamma(4, size=n) - 4) / 2 if skewed else rng.standard_normal(n)
    theta = slope * female + residual
    places = PLACES + np.outer(female, shift * (np.arange(7) == 0))
    answers = (rng.random((n, 7)) < expit(SLOPES * (theta[:, None] - places))) & ~zero[:, None]
    columns = {
        "female": female,
        "income": income,
        "region": rng.choice(["east", "north", "west"], n),
        "cost": 10 - 2 * zero + rng.standard_normal(n),
        "treated": (rng.random(n) < np.where(zero, 0.2, 0.5)).astype(int),
        "weight": rng.lognormal(0, 0.4, n),
        "stratum": area // 2,
        "psu": area % 2,
        "theta": np.where(zero, np.nan, theta),
    }
    return pd.DataFrame(answers.astype(int)).add_prefix("q").assign(**columns)


def read(frame=None, **keywords):
    return mx.Responses(people() if frame is None else frame, "q*", **DESIGN | keywords)


def plain(frame=None, **keywords):
    """Without a design."""
    return mx.Responses(people() if frame is None else frame, "q*", **keywords)


def fit(model=ZERO, data=None, **keywords):
    return mx.fit(model, read() if data is None else data, workers=1, **keywords)


@cache
def base():
    return fit()


@cache
def with_covariates():
    return fit(ZERO.replace(trait_on=["female", "region"], zero_on=["female", "income"]))


@cache
def outputs(found):
    """[number, (estimate, se)]: something of every kind that has a design-based error."""
    ml = found.three_step("income", ["cost", "treated"], method="ml")
    bch = found.three_step("income", "cost", allow_for_trait=True)
    tables = [
        found.items,
        found.prevalence(1, by="female"),
        found.prevalence(5, on="score"),
        *(table for result in (ml, bch) for table in (result.effects, result.means)),
    ]
    return np.vstack([table[["estimate", "se"]] for table in tables])
