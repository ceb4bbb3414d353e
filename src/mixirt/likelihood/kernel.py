"""The compiled loop over answer patterns.

    P(pattern) = Σ over points m of mass[group, m] · Π over answers of prob[cell, m]

A cell is one category of one item. Items are cut into blocks, and the answer combinations that occur in a
block form a tree: a node's product is its parent's times one cell. A pattern's likelihood is then the
product of a few nodes, and its posterior is added to as many. The point axis is a multiple of `WIDTH`.
"""

import threading
from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled, compiled_unlocked
from mixirt.likelihood.lanes import WIDTH, load, plus, splat, store, times, total

# Above this, whatever underflowed on the way is negligible. Below it the row is redone in logarithms.
_SAFE = 1e-280


@dataclass(frozen=True)
class Tree:
    parent: Ints  # [node]; node 0 is the root, with product 1
    cell: Ints  # [node]
    leaves: Ints  # [four, 4]: each pattern's nodes, padded with the root; an unanswered block has none
    bounds: Ints  # [pattern + 1], into leaves

    @classmethod
    def grow(cls, codes: Ints, sizes: Ints) -> "Tree":
        """From codes[pattern, item], -1 where unanswered, and each item's number of categories."""
        by_item = np.ascontiguousarray(codes.T, np.int8)
        # A node costs about as much as a pattern's visit to it, so few patterns call for small blocks.
        most = np.clip(len(codes) / 12, 16, 256)
        outcomes = sizes + (np.count_nonzero(by_item < 0, axis=1) > 0.05 * len(codes))
        block, combinations = np.zeros(len(sizes), np.int64), 1
        for item, count in enumerate(outcomes):
            opens = item > 0 and combinations * count > most
            block[item] = block[item - 1] + opens
            combinations = count if opens else combinations * count
        room = 1 + int(np.count_nonzero(by_item >= 0))
        parent, cell = np.zeros(room, np.int32), np.zeros(room, np.int32)
        reached = np.zeros((block[-1] + 1, len(codes)), np.int32)  # [block, pattern]
        n_nodes = _branch(by_item, sizes.astype(np.int64), block, parent, cell, reached)
        counts = np.count_nonzero(reached, axis=0)
        bounds = np.concatenate([[0], np.cumsum(np.maximum(-(-counts // 4), 1))])
        leaves = np.zeros(4 * bounds[-1], np.int32)
        places = np.arange(counts.sum()) + np.repeat(4 * bounds[:-1] - (np.cumsum(counts) - counts), counts)
        leaves[places] = reached.T[reached.T > 0]
        return cls(parent[:n_nodes].copy(), cell[:n_nodes].copy(), leaves.reshape(-1, 4), bounds)


class Sweep:
    """One pass over the patterns at given response probabilities, in as many pieces as the caller likes.

    With `counting`, it borrows the thread's scratch memory: finish one before starting another.
    """

    def __init__(self, tree: Tree, prob: Floats, counting: bool) -> None:
        self._tree, self._prob, self._logs = tree, prob, _NONE
        nodes, width = len(tree.parent), prob.shape[1]
        memory = _scratch((2 * nodes + 1) * width) if counting else np.empty((nodes + 1) * width)
        rows = memory.reshape(-1, width)
        self._joint, self._products, self._sums = rows[0], rows[1 : nodes + 1], rows[nodes + 1 :]
        _multiply_down(tree.parent, tree.cell, prob, self._products, self._sums)

    def run(
        self, rows: slice, group: Ints, mass: Floats, weight: Floats, posterior: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """loglik[pattern] and expected people[group, point], for the patterns in `rows`.

        `group` gives each of those patterns' row of `mass`. A `posterior[pattern, point]` is filled in.
        """
        tree, size, done = self._tree, len(group), 0
        bounds, kept = tree.bounds[rows.start : rows.stop + 1], _NONE if posterior is None else posterior
        likelihood, log_scale, people = np.empty(size), np.zeros(size), np.zeros(mass.shape)
        while True:
            done = _visit(
                tree.leaves, bounds, self._products, self._logs, self._sums, group, mass, weight, done,
                self._joint, likelihood, log_scale, people, kept,
            )  # fmt: skip
            with np.errstate(divide="ignore"):
                if done == size:
                    return np.log(likelihood) + log_scale, people
                self._logs = _add_down(tree.parent, tree.cell, np.log(self._prob))

    def counts(self) -> Floats:
        """The expected number of answers in each [cell, point]. Call it once, last."""
        counts = np.zeros(self._prob.shape)
        _add_up(self._tree.parent, self._tree.cell, self._sums, counts)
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


@compiled
def _branch(by_item: Ints, sizes: Ints, block: Ints, parent: Ints, cell: Ints, reached: Ints) -> int:
    n_nodes, first_cell, before_block = 1, 0, 0
    for item in range(len(sizes)):
        if item > 0 and block[item] != block[item - 1]:
            before_block = n_nodes - 1
        child = np.zeros((n_nodes - before_block, sizes[item]), np.int32)
        for pattern in range(by_item.shape[1]):
            code, node = by_item[item, pattern], reached[block[item], pattern]
            if code >= 0:
                local = max(node - before_block, 0)
                if child[local, code] == 0:
                    child[local, code], parent[n_nodes], cell[n_nodes] = n_nodes, node, first_cell + code
                    n_nodes += 1
                reached[block[item], pattern] = child[local, code]
        first_cell += sizes[item]
    return n_nodes


@compiled_unlocked
def _multiply_down(parent: Ints, cell: Ints, prob: Floats, products: Floats, sums: Floats) -> None:
    width = prob.shape[1]
    for at in range(0, width, WIDTH):
        store(products, at, splat(1.0))
    for node in range(1, len(parent)):
        above, factor = parent[node] * width, cell[node] * width
        for at in range(0, width, WIDTH):
            store(products, node * width + at, times(load(products, above + at), load(prob, factor + at)))
    for at in range(0, sums.size, WIDTH):
        store(sums, at, splat(0.0))


@compiled_unlocked
def _add_up(parent: Ints, cell: Ints, sums: Floats, counts: Floats) -> None:
    width = counts.shape[1]
    for node in range(len(parent) - 1, 0, -1):
        above, own = parent[node] * width, cell[node] * width
        for at in range(0, width, WIDTH):
            people = load(sums, node * width + at)
            store(sums, above + at, plus(load(sums, above + at), people))
            store(counts, own + at, plus(load(counts, own + at), people))


@compiled_unlocked
def _add_down(parent: Ints, cell: Ints, log_prob: Floats) -> Floats:
    logs = np.zeros((len(parent), log_prob.shape[1]))
    for node in range(1, len(parent)):
        for point in range(log_prob.shape[1]):
            logs[node, point] = logs[parent[node], point] + log_prob[cell[node], point]
    return logs


@compiled_unlocked
def _visit(
    leaves: Ints, bounds: Ints, products: Floats, logs: Floats, sums: Floats,
    group: Ints, mass: Floats, weight: Floats, start: int,
    joint: Floats, likelihood: Floats, log_scale: Floats, people: Floats, posterior: Floats,
) -> int:  # fmt: skip
    """Returns the row at which it stopped for want of `logs`, or the number of rows."""
    width = mass.shape[1]
    for row in range(start, len(group)):
        first, last, own = np.uint64(bounds[row]), np.uint64(bounds[row + 1]), group[row] * width
        running = splat(0.0)
        for four in range(first, last):
            a, b, c, d = (
                leaves[four, 0] * width,
                leaves[four, 1] * width,
                leaves[four, 2] * width,
                leaves[four, 3] * width,
            )
            running = splat(0.0)
            for at in range(0, width, WIDTH):
                left = times(load(products, a + at), load(products, b + at))
                right = times(load(products, c + at), load(products, d + at))
                so_far = load(mass, own + at) if four == first else load(joint, at)
                product = times(so_far, times(left, right))
                store(joint, at, product)
                running = plus(running, product)
        likelihood[row] = total(running)
        if likelihood[row] < _SAFE:
            if len(logs) == 0:
                return row
            top = -np.inf
            for point in range(width):
                joint[point] = np.log(mass[group[row], point])
            for four in range(first, last):
                for leaf in range(4):
                    for at in range(0, width, WIDTH):
                        store(joint, at, plus(load(joint, at), load(logs, leaves[four, leaf] * width + at)))
            for point in range(width):
                top = max(top, joint[point])
            likelihood[row], log_scale[row] = 0.0, top
            for point in range(width):
                joint[point] = np.exp(joint[point] - top)
                likelihood[row] += joint[point]
        if len(posterior):
            for at in range(0, width, WIDTH):
                store(posterior, row * width + at, times(load(joint, at), splat(1 / likelihood[row])))
        if len(sums):
            scale = splat(weight[row] / likelihood[row])
            for four in range(first, last):
                a, b, c, d = (
                    leaves[four, 0] * width,
                    leaves[four, 1] * width,
                    leaves[four, 2] * width,
                    leaves[four, 3] * width,
                )
                for at in range(0, width, WIDTH):
                    share = times(load(joint, at), scale)
                    if four == first:
                        store(people, own + at, plus(load(people, own + at), share))
                    store(sums, a + at, plus(load(sums, a + at), share))
                    store(sums, b + at, plus(load(sums, b + at), share))
                    store(sums, c + at, plus(load(sums, c + at), share))
                    store(sums, d + at, plus(load(sums, d + at), share))
    return len(group)
