"""What mixirt's own L-BFGS and SIMD code gain over the libraries that could replace them.

    python benchmarks/own_code.py DATA_FOLDER

Both sides get the same likelihood and start. Times are the least CPU time of several runs, on one thread.
"""

import sys
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import mixirt as mx
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.starting_values import from_margins, grown
from mixirt.likelihood.e_step import EStepKernel
from mixirt.likelihood.start_statistics import StartStatistics

CASES = [  # title, file, items, model
    ("2PL", "sim_twopl.csv", 28, mx.Model("2pl")),
    ("Graded, 29 items", "promis_anxiety.csv", 29, mx.Model("graded")),
    ("Two-class 2PL", "sim_two_classes.csv", 28, mx.Model("2pl", classes=2)),
]


def least_time(work, repeats):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        times.append(time.process_time() - began)
    return min(times), result


def start_of(fitted):
    parameterisation, statistics = fitted.parameterisation, StartStatistics(fitted.sample.patterns)
    one = mx.fit(fitted.model.replace(classes=1), fitted.sample.data).record
    if fitted.model.classes == 1:
        return parameterisation.pack(from_margins(parameterisation, statistics))
    rng = np.random.default_rng(0)
    _, params = next(grown(parameterisation, one.parameterisation, one.solution.params, statistics, rng))
    return parameterisation.pack(params)


def optimisers(fitted):
    """SciPy is stopped as soon as it is within 0.0001 of the maximum, which favours it."""
    likelihood, start = fitted.likelihood, start_of(fitted)

    def ours():
        run = Lbfgs(likelihood, start)
        run.run(1e-4, 2000)
        return run

    our_time, run = least_time(ours, 5)

    def negated(x):
        e_step = likelihood.e_step(x)
        return -e_step.objective, -e_step.gradient

    def stop(intermediate_result):
        if -intermediate_result.fun > run.value - 1e-4:
            raise StopIteration

    options = {"ftol": 0, "gtol": 0, "maxcor": 30}
    their_time, found = least_time(
        lambda: minimize(negated, start, jac=True, method="L-BFGS-B", callback=stop, options=options), 5
    )
    return f"{run.iterations} and {found.nit}", f"{their_time / our_time:.1f}"


@numba.njit(fastmath=True)
def plain_e_step(parent, cell, leaves, bounds, prob, prior, weight):
    """The same trie, in loops that are left to Numba's vectoriser."""
    width = prob.shape[1]
    products, sums = np.ones((len(parent), width)), np.zeros((len(parent), width))
    joint, counts, loglik = np.empty(width), np.zeros(prob.shape), 0.0
    for node in range(1, len(parent)):
        for point in range(width):
            products[node, point] = products[parent[node], point] * prob[cell[node], point]
    for row in range(len(weight)):
        for point in range(width):
            joint[point] = prior[point]
        for four in range(bounds[row], bounds[row + 1]):
            a, b, c, d = leaves[four, 0], leaves[four, 1], leaves[four, 2], leaves[four, 3]
            for point in range(width):
                joint[point] *= (
                    products[a, point] * products[b, point] * products[c, point] * products[d, point]
                )
        total = 0.0
        for point in range(width):
            total += joint[point]
        loglik, scale = loglik + weight[row] * np.log(total), weight[row] / total
        for four in range(bounds[row], bounds[row + 1]):
            for leaf in leaves[four]:
                for point in range(width):
                    sums[leaf, point] += joint[point] * scale
    for node in range(len(parent) - 1, 0, -1):
        for point in range(width):
            sums[parent[node], point] += sums[node, point]
            counts[cell[node], point] += sums[node, point]
    return loglik, counts


def kernels(fitted):
    likelihood, patterns = fitted.likelihood, fitted.sample.patterns
    at, trie = (
        likelihood.evaluate(fitted.parameterisation.constraints.slots(fitted.solution.x)),
        patterns.trie,
    )
    prob, prior = at.tables.prob, likelihood.weights.weights(at.priors, slice(None), likelihood.width)

    def ours():
        kernel = EStepKernel(trie, prob, counting=True)
        kernel.run(slice(0, len(patterns)), patterns.profile, prior, patterns.weight)
        return kernel.counts()

    our_time, counts = least_time(ours, 200)
    arrays = trie.parent, trie.cell, trie.leaves, trie.bounds, prob, prior[0], patterns.weight
    their_time, (_, theirs) = least_time(lambda: plain_e_step(*arrays), 200)
    np.testing.assert_allclose(theirs, counts, atol=1e-8)
    return f"{their_time / our_time:.1f}"


if __name__ == "__main__":
    print("| Model | Iterations, ours and SciPy's | SciPy, times as long | Plain loops, times as long |")
    print("|---|---|---|---|")
    with threadpool_limits(1):
        for title, name, items, model in CASES:
            fitted = mx.fit(model, pd.read_csv(Path(sys.argv[1], name)).iloc[:, :items], starts=1).record
            print(f"| {' | '.join([title, *optimisers(fitted), kernels(fitted)])} |", flush=True)
