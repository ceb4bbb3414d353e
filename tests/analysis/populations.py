"""Answers of known origin, drawn in plain NumPy."""

import numpy as np
import pandas as pd


def answers(n, items=12, seed=1, trait="normal", zero=0.0, shift=0.0, factors=1, guessing=0.0, steps=(0,)):
    """With a `shift`, half the people find a third of the items that much harder, and a third easier."""
    rng = np.random.default_rng(seed)
    draw = {
        "normal": lambda: rng.standard_normal(n),
        "skewed": lambda: (rng.gamma(2, size=n) - 2) / np.sqrt(2),
        "bimodal": lambda: rng.normal(rng.choice([-1.5, 1.5], n)),
    }[trait]
    theta = draw()[:, None]
    if factors == 2:
        theta = ((theta + np.column_stack([draw(), draw()])) / np.sqrt(2))[:, np.arange(items) % 2]
    moved = shift * np.resize([1, -1, 0], items) * rng.integers(2, size=(n, 1))
    level = np.resize([0.9, 1.2, 1.5, 1.8], items) * (theta - np.linspace(-1.5, 1.5, items) - moved)
    codes = (rng.logistic(size=level.shape)[..., None] < level[..., None] - steps).sum(axis=2)
    codes = np.where(rng.random(codes.shape) < guessing, 1, codes) * (rng.random((n, 1)) >= zero)
    return pd.DataFrame(codes, columns=[f"q{k + 1}" for k in range(items)])
