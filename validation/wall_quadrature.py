"""How the normal model's bias in Wall et al.'s first scenario depends on the number of quadrature nodes.

    python validation/wall_quadrature.py

The model is fitted, in plain NumPy, to the exact probabilities of all 1,024 patterns: an infinite sample.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, roots_hermitenorm

PATTERNS = np.array(list(product((0, 1), repeat=10)))
SEVERITY = np.linspace(0.5, 3.5, 10)


def joint(slope, cut, nodes):
    """P(pattern, node), with the nodes and the curves[item, node]."""
    theta, weight = roots_hermitenorm(nodes)
    logit = slope[:, None] * theta - cut[:, None]
    return (
        np.exp(PATTERNS @ logit - np.logaddexp(0, logit).sum(axis=0)) * weight / weight.sum(),
        theta,
        expit(logit),
    )


def loss(x, truth, nodes):
    table, theta, curves = joint(x[:10], x[10:], nodes)
    people = table * (truth / table.sum(axis=1))[:, None]
    surplus = PATTERNS.T @ people - curves * people.sum(axis=0)
    return -truth @ np.log(table.sum(axis=1)), np.append(-surplus @ theta, surplus.sum(axis=1))


if __name__ == "__main__":
    truth = 0.25 * joint(np.ones(10), SEVERITY, 201)[0].sum(axis=1)
    truth[0] += 0.75
    for nodes in (15, 201):
        start = np.append(np.full(10, 2.5), 2.5 * np.linspace(1.5, 2.8, 10))
        x = minimize(loss, start, (truth, nodes), jac=True, tol=1e-9).x
        for name, error in (("a", x[:10] - 1), ("b", x[10:] / x[:10] - SEVERITY)):
            print(f"{nodes} nodes, {name}: bias {np.abs(error).mean():.3f}, squared {np.mean(error**2):.3f}")
