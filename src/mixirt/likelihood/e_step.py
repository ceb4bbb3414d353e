"""The compiled E-step (Bock & Aitkin, 1981): each pattern's likelihood, and the expected counts.

    P(pattern) = Σ over points m of weight[profile, m] · Π over answers of prob[cell, m]

A cell is one category of one item. In the pattern trie, a node's product is its parent's times one cell. A
pattern's likelihood is the product of a few nodes, and its posterior is added to as many. The point axis is a
multiple of `WIDTH`.
"""

import threading

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled_inline, compiled_unlocked, compiled_without_allocation
from mixirt.likelihood.pattern_trie import PatternTrie
from mixirt.likelihood.simd import WIDTH, load, splat, store, total

# Above this, whatever underflowed on the way is negligible. Below it the row is redone in logarithms.
_SAFE = 1e-280
_WIDE, _STRETCH, _NEGLIGIBLE = 256, 4 * WIDTH, 1e-13  # points, points, and their posterior probability


class EStepKernel:
    """One pass over the patterns at given response probabilities, in as many pieces as the caller likes.

    With `counting`, it borrows the thread's scratch memory: finish one before starting another.
    """

    def __init__(self, trie: PatternTrie, prob: Floats, counting: bool) -> None:
        self._trie, self._prob, self._logs = trie, prob, _NONE
        nodes, width = len(trie.parent), prob.shape[1]
        memory = _scratch((2 * nodes + 3) * width) if counting else np.empty((nodes + 3) * width)
        rows = memory.reshape(-1, width)
        self._joint, self._products, self._sums = rows[0], rows[3 : nodes + 3], rows[nodes + 3 :]
        # For a lone profile's prior and counts, which every pattern touches.
        self._aligned: tuple[Floats, Floats] = rows[1:2], rows[2:3]
        multiply_down(trie.parent, trie.cell, prob, self._products, self._sums)

    def run(
        self, rows: slice, profile: Ints, prior: Floats, weight: Floats, posterior: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """loglik[pattern] and the expected counts[profile, point], for the patterns in `rows`.

        `profile` gives each of those patterns' row of `prior`. A `posterior[pattern, point]` is filled in.
        """
        trie, size, done = self._trie, len(profile), 0
        bounds, kept = trie.bounds[rows.start : rows.stop + 1], _NONE if posterior is None else posterior
        likelihood, log_scale = np.empty(size), np.zeros(size)
        if len(prior) == 1:
            self._aligned[0][:], self._aligned[1][:] = prior, 0
        prior, expected = self._aligned if len(prior) == 1 else (prior, np.zeros(prior.shape))
        while True:
            done = _visit(
                trie.leaves, bounds, self._products, self._logs, self._sums, profile, prior, weight, done,
                self._joint, likelihood, log_scale, expected, kept,
            )  # fmt: skip
            if done == size:
                return np.log(likelihood) + log_scale, expected.copy()
            with np.errstate(divide="ignore"):
                self._logs = _add_down(trie.parent, trie.cell, np.log(self._prob))

    def counts(self) -> Floats:
        """The expected number of answers in each [cell, point]. Call it once, last."""
        counts = np.zeros(self._prob.shape)
        add_up(self._trie.parent, self._trie.cell, self._sums, counts)
        return counts


_NONE: Floats = np.empty((0, 0))
_thread = threading.local()


def _scratch(size: int) -> Floats:
    """Aligned to a cache line. Fresh memory would cost more in page faults than the pass itself."""
    if len(getattr(_thread, "memory", ())) < size:
        memory = np.empty(size + WIDTH)
        _thread.memory = memory[-memory.ctypes.data // 8 % WIDTH :]
    scratch: Floats = _thread.memory[:size]
    return scratch


@compiled_unlocked
def multiply_down(parent: Ints, cell: Ints, prob: Floats, products: Floats, sums: Floats) -> None:
    width = prob.shape[1]
    for at in range(0, width, WIDTH):
        store(products, at, splat(1.0))
    for node in range(1, len(parent)):
        above, factor = parent[node] * width, cell[node] * width
        for at in range(0, width, WIDTH):
            store(products, node * width + at, load(products, above + at) * load(prob, factor + at))
    for at in range(0, sums.size, WIDTH):
        store(sums, at, splat(0.0))


@compiled_unlocked
def add_up(parent: Ints, cell: Ints, sums: Floats, counts: Floats) -> None:
    width = counts.shape[1]
    for node in range(len(parent) - 1, 0, -1):
        above, own = parent[node] * width, cell[node] * width
        for at in range(0, width, WIDTH):
            expected = load(sums, node * width + at)
            store(sums, above + at, load(sums, above + at) + expected)
            store(counts, own + at, load(counts, own + at) + expected)


@compiled_unlocked
def _add_down(parent: Ints, cell: Ints, log_prob: Floats) -> Floats:
    logs = np.zeros((len(parent), log_prob.shape[1]))
    for node in range(1, len(parent)):
        for point in range(log_prob.shape[1]):
            logs[node, point] = logs[parent[node], point] + log_prob[cell[node], point]
    return logs


@compiled_inline
def _mass(joint: Floats, begin: int) -> float:
    mass = splat(0.0)
    for at in range(begin, min(begin + _STRETCH, len(joint)), WIDTH):
        mass += load(joint, at)
    return total(mass)  # type: ignore[no-any-return]


@compiled_without_allocation
def _visit(
    leaves: Ints, bounds: Ints, products: Floats, logs: Floats, sums: Floats,
    profile: Ints, prior: Floats, weight: Floats, start: int,
    joint: Floats, likelihood: Floats, log_scale: Floats, expected: Floats, posterior: Floats,
) -> int:  # fmt: skip
    """Returns the row at which it stopped for want of `logs`, or the number of rows."""
    width = prior.shape[1]
    for row in range(start, len(profile)):
        first, last, own = np.uint64(bounds[row]), np.uint64(bounds[row + 1]), profile[row] * width
        running = splat(0.0)
        for four in range(first, last):
            a, b = leaves[four, 0] * width, leaves[four, 1] * width
            c, d = leaves[four, 2] * width, leaves[four, 3] * width
            running = splat(0.0)
            for at in range(0, width, WIDTH):
                left = load(products, a + at) * load(products, b + at)
                right = load(products, c + at) * load(products, d + at)
                so_far = load(prior, own + at) if four == first else load(joint, at)
                product = so_far * (left * right)
                store(joint, at, product)
                running += product
        likelihood[row] = total(running)
        if likelihood[row] < _SAFE:
            if len(logs) == 0:
                return row
            top = -np.inf
            for point in range(width):
                joint[point] = np.log(prior[profile[row], point])
            for four in range(first, last):
                for leaf in range(4):
                    for at in range(0, width, WIDTH):
                        store(joint, at, load(joint, at) + load(logs, leaves[four, leaf] * width + at))
            for point in range(width):
                top = max(top, joint[point])
            likelihood[row], log_scale[row] = 0.0, top
            for point in range(width):
                joint[point] = np.exp(joint[point] - top)
                likelihood[row] += joint[point]
        if len(posterior):
            for at in range(0, width, WIDTH):
                store(posterior, row * width + at, load(joint, at) * (1 / likelihood[row]))
        scale, faint, end = weight[row] / likelihood[row], _NEGLIGIBLE * likelihood[row], 0
        while len(sums) and end < width:
            begin, end = end, width
            if width > _WIDE:  # most of the points hold none of this pattern's posterior
                while begin < width and _mass(joint, begin) < faint:
                    begin += _STRETCH
                end = begin
                while end < width and not _mass(joint, end) < faint:
                    end += _STRETCH
            for four in range(first, last):
                a, b = leaves[four, 0] * width, leaves[four, 1] * width
                c, d = leaves[four, 2] * width, leaves[four, 3] * width
                for at in range(begin, min(end, width), WIDTH):
                    share = load(joint, at) * scale
                    if four == first:
                        store(expected, own + at, load(expected, own + at) + share)
                    store(sums, a + at, load(sums, a + at) + share)
                    store(sums, b + at, load(sums, b + at) + share)
                    store(sums, c + at, load(sums, c + at) + share)
                    store(sums, d + at, load(sums, d + at) + share)
    return len(profile)
