"""Graded answers at several occasions, drawn and integrated without mixirt."""

import numpy as np
import pandas as pd
from scipy.special import expit

SLOPES = np.array([2.4, 1.8, 2.1, 1.5, 2.7, 1.6, 2.0])
THRESHOLDS = np.array([-0.5, 0.0, -0.3, -0.8, 0.2, -0.1, 0.4])[:, None] + [0, 0.9, 1.7]
OCCASIONS = {"before": "*_t1", "after": "*_t2"}


def answers(theta, rng, items=7, repeat=0.8, shifts=0.0, slopes=SLOPES, stem="q"):
    """From theta[person, occasion], where -inf is a zero state. `shifts` moves the later thresholds."""
    own, columns = repeat * rng.standard_normal((len(theta), items)), {}
    for t, values in enumerate(theta.T):
        thresholds = THRESHOLDS[:items] + np.reshape(shifts, (-1, 1)) * (t > 0)
        logits = slopes[:items, None] * (values[:, None, None] - thresholds) + own[..., None]
        codes = (rng.random((*own.shape, 1)) < expit(logits)).sum(axis=2)
        columns |= {f"{stem}{j + 1}_t{t + 1}": codes[:, j] for j in range(items)}
    return pd.DataFrame(columns)


def traits(n, rng, change=-0.4, unchanged=0.5):
    """theta[person, occasion], and who stayed as they were. The mean change is `change`."""
    before, stays = rng.standard_normal(n), rng.random(n) < unchanged
    step = change / max(1 - unchanged, 1e-9) - 0.3 * before + 0.7 * rng.standard_normal(n)
    return np.column_stack([before, before + step * ~stays]), stays


def with_dropout(frame, rng):
    """About a quarter miss the second visit, more often if their first sum was high."""
    total = frame.filter(like="_t1").sum(axis=1)
    leaves = rng.random(len(frame)) < expit(-1.2 + 0.7 * (total - total.mean()) / total.std())
    return frame.mask(np.outer(leaves, frame.columns.str.endswith("_t2")))


def posterior(fit, frame):
    """Each person's likelihood, and the mean and SD of their change, from the fit's public tables."""
    z, weight = np.polynomial.hermite_e.hermegauss(41)
    weight, (first, second) = weight / weight.sum(), np.meshgrid(z, z, indexing="ij")
    moments, r = fit.factors.set_index(["factor", "parameter"])["estimate"], fit.correlations["estimate"][0]
    standard = {"before": first, "after": r * first + np.sqrt(1 - r**2) * second}
    theta = [moments[name, "mean"] + moments[name, "sd"] * own.ravel() for name, own in standard.items()]
    joint = np.tile(np.outer(weight, weight).ravel(), (len(frame), 1))
    for stem in frame.filter(like="_t1").columns.str.removesuffix("_t1"):
        tables = []
        for t, values in enumerate(theta, start=1):
            slope, repeat, *thresholds = fit.items.query(f"item == '{stem}_t{t}'")["estimate"]
            above = expit(slope * (values[:, None] - np.reshape(thresholds, (-1, 1, 1))) + repeat * z)
            ones = np.ones_like(above[:1])
            tables.append(np.vstack([-np.diff(np.vstack([ones, above, 0 * ones]), axis=0), ones]))
        codes = frame[[f"{stem}_t1", f"{stem}_t2"]].fillna(-1).astype(int).to_numpy().T
        joint *= np.einsum("apq,bpq,q->abp", *tables, weight)[*codes]
    total, change = joint.sum(axis=1), theta[1] - theta[0]
    mean = joint @ change / total
    return total, mean, np.sqrt(joint @ change**2 / total - mean**2)
