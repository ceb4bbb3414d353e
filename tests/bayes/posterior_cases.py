"""Small posteriors that several tests share, and a likelihood that shares no code with the library."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

import mixirt as mx

STORED = Path(__file__).parent / "stored"
SHORT = {"chains": 2, "warmup": 20, "draws": 20, "max_depth": 3, "starts": 1, "workers": 1}
NODES, WEIGHTS = hermegauss(81)


@cache
def two_classes(family):
    """The paper's model, on the answers that JAGS saw."""
    data = mx.read(STORED / f"answers_{family}.csv", items="q*", freq="count")
    model = mx.Model(family, classes=2, priors="sen2016")
    return mx.sample(model, data, chains=2, warmup=200, draws=1000, workers=1)


def at_nodes(answers, slope, difficulty, mean):
    """P(a row's answers and the node)[row, node] under a 2PL with a normal trait of variance 1."""
    chance = expit(slope[:, None] * (mean + NODES - difficulty[:, None])).clip(1e-15, 1 - 1e-15)
    return np.exp(answers @ np.log(chance) + (1 - answers) @ np.log1p(-chance)) * WEIGHTS / WEIGHTS.sum()
