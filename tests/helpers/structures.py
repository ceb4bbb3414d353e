"""Models with further families, special classes and several latent variables, with data that suit them."""

from functools import cache

import numpy as np
import pandas as pd
from kinds import BINARY, ORDINAL, PLACES, SHIFT, SLOPES, TWO_CLASSES

import mixirt as mx

TWO = {"a": "item1:item5", "b": "item6:item9"}
THREE = {"a": "item1:item3", "b": "item4:item6", "c": "item7:item9"}
TESTLETS = {"s": "item1:item4", "t": "item5:item6"}
INTERCEPTS = {"intercepts": -SLOPES[:, None] * ORDINAL["thresholds"]}
CROSSED = {"a": [1.5] * 4 + [0.8] + [0] * 4, "b": [0] * 4 + [0.9] + [1.6] * 4}
STEEP = {**ORDINAL, "discrimination": SLOPES / 2 + 0.8}
LONG = {"discrimination": 1.8, "difficulty": np.resize([-1.5, -0.5, -1, 0], 14)}

STRUCTURES = {
    "rsm": (mx.Model("rsm"), {"thresholds": ORDINAL["thresholds"], "sd": 1.3}),
    "grsm": (mx.Model("grsm"), ORDINAL),
    "sequential": (mx.Model("sequential"), ORDINAL),
    "nominal": (
        mx.Model("nominal"),
        {"category_slopes": SLOPES[:, None] * [0.5, -0.4, 1.2], "intercepts": [[0.4, -0.2, 0.1]] * 9},
    ),
    "4pl": (mx.Model("4pl"), {**LONG, "guessing": 0.2, "upper_asymptote": 0.93}),
    "monotone": (
        mx.Model("monotone"),
        {**ORDINAL, "log_slope_1": -0.5, "log_slope_2": -0.3, "log_slope_3": 0.3, "log_slope_4": 0},
    ),
    "careless": (mx.Model("graded", careless=True), {**STEEP, "careless_share": 0.15}),
    "careless binary and zero": (
        mx.Model("2pl", careless=True, zero_inflated=True),
        {**LONG, "careless_share": 0.2, "chance": 0.3, "zero_share": 0.1},
    ),
    "speeded": (
        mx.Model("2pl", speeded=True),
        {**LONG, "speeded_share": 0.3, "chance": 0.2, "onset_mean": 8, "onset_sd": 1.5},
    ),
    "no trait": (
        mx.Model(trait="none", classes=2),
        {"probabilities": [[[0.7, 0.2, 0.1]] * 9, [[0.2, 0.3, 0.5]] * 9], "shares": [0.65, 0.35]},
    ),
    "groups by classes": (
        mx.Model("rasch", classes=2, groups="woman"),
        {"difficulty": [PLACES, PLACES + 2 * SHIFT], "shares": [[0.8, 0.2], [0.5, 0.5]], "sd": 1.2},
    ),
    "two factors": (mx.Model("graded", factors=TWO), {**ORDINAL, "correlations": 0.5}),
    "cross-loading": (
        mx.Model("gpcm", factors={"a": "item1:item5", "b": "item5:item9"}),
        {**INTERCEPTS, "discrimination": CROSSED, "correlations": 0.3},
    ),
    "exploratory": (
        mx.Model("graded", factors=2),
        {**INTERCEPTS, "discrimination": {"F1": CROSSED["b"], "F2": CROSSED["a"]}, "correlations": 0.4},
    ),
    "factors in groups": (
        mx.Model("pcm", factors=TWO, groups="woman"),
        {"thresholds": ORDINAL["thresholds"], "correlations": 0.5, "mean": {"a": [0, 0.5], "b": [0, -0.3]}},
    ),
    "factors on covariates": (
        mx.Model("graded", factors=TWO, trait_on="woman"),
        {**ORDINAL, "correlations": 0.4, "trait_on": {"woman": {"a": 0.8, "b": -0.4}}},
    ),
    "zero states": (
        mx.Model("graded", factors=TWO, zero_inflated="each"),
        {**STEEP, "correlations": 0.5, "zero_share": {"a": 0.2, "b": 0.35}, "zero_odds_ratio": 4},
    ),
    "style": (mx.Model("graded", style=True), {**ORDINAL, "style_sd": 0.5, "correlations": 0.3}),
    "testlets": (
        mx.Model("graded", specific=TESTLETS),
        {**ORDINAL, "discrimination": {"trait": SLOPES, "s": 1.2, "t": 1.3}},
    ),
    "two-tier": (
        mx.Model("2pl", factors=TWO, specific={"s": ["item1", "item6"]}),
        {**BINARY, "discrimination": {"a": SLOPES[:5], "b": SLOPES[5:], "s": 1.5}, "correlations": 0.5},
    ),
    "three factors": (mx.Model("2pl", factors=THREE), {**BINARY, "discrimination": 1.7, "correlations": 0.5}),
    "factor mixture": (
        mx.Model("rasch", classes=2, factors=TWO),
        {"difficulty": [PLACES, PLACES + 2.5 * SHIFT], "shares": TWO_CLASSES["shares"], "correlations": 0.4},
    ),
}


@cache
def data_for(name, n=None):
    n = n or (5000 if name == "4pl" else 1200)  # with fewer, some slope between two asymptotes runs away
    people = pd.DataFrame({"woman": np.random.default_rng(5).integers(2, size=n)})
    complete = mx.simulate(*STRUCTURES[name], n, seed=3, covariates=people)
    frame, items = complete.frame.copy(), complete.items
    frame[items] = frame[items].mask(np.random.default_rng(6).random((n, len(items))) < 0.02)
    return mx.Responses(frame, items)


@cache
def fit_for(name):
    return mx.fit(STRUCTURES[name][0], data_for(name), starts=2, workers=1)
