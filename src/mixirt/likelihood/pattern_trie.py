"""The pattern trie: items split into blocks, with a prefix tree of the answer combinations in each.

The E-step computes one product of item probabilities for each node, so a pattern needs one for each block
rather than for each item.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mixirt.arrays import Ints
from mixirt.compiled import compiled_unlocked
from mixirt.parallel import in_slices

_FEWEST_COMBINATIONS, _MOST_COMBINATIONS = 16, 256
_BAND = 1024  # patterns


@dataclass(frozen=True)
class PatternTrie:
    parent: Ints  # [node]; node 0 is the root, which stands for no answers
    cell: Ints  # [node]: the answer that it adds to its parent's
    leaves: Ints  # [four, 4]: each pattern's nodes, padded with the root; an unanswered block has none
    bounds: Ints  # [pattern + 1], into leaves

    @classmethod
    def grow(cls, by_item: Ints, sizes: Ints, workers: int | None) -> Self:
        """From by_item[item, pattern], -1 where unanswered, and each item's number of categories."""
        edges, nodes = _blocks(by_item, sizes)
        combinations = np.zeros((len(edges) - 1, by_item.shape[1]), np.uint32)
        visits, size = np.zeros(by_item.shape[1], np.int16), (by_item.shape[1], len(sizes))
        in_slices(
            lambda run: _combine(by_item, sizes, edges, run.start, run.stop, combinations, visits),
            *size,
            workers,
        )
        bounds = np.zeros(len(visits) + 1, np.int64)
        np.cumsum(np.maximum((visits + 3) // 4, 1), out=bounds[1:])
        parent, cell = np.zeros((2, nodes), np.int32)
        leaves = np.zeros(4 * bounds[-1], np.int32)
        used = _branch(combinations, sizes, edges, parent, cell)
        in_slices(lambda run: _list_leaves(combinations, bounds, run.start, run.stop, leaves), *size, workers)
        return cls(parent[:used].copy(), cell[:used].copy(), leaves.reshape(-1, 4), bounds)


@compiled_unlocked
def _blocks(by_item: Ints, sizes: Ints) -> tuple[Ints, int]:
    """The item at which each block begins and the last ends, and the most nodes that there can be."""
    edges, blocks, nodes, usual, possible = np.zeros(len(sizes) + 1, np.int64), 1, 1, 1, 1
    for item in range(len(sizes)):
        own, before, answered, apart = by_item[item], by_item[max(item - 1, 0)], np.int32(0), np.int32(0)
        for pattern in range(len(own)):
            answered = np.int32(answered + (own[pattern] >= 0))
            apart = np.int32(apart + ((own[pattern] ^ before[pattern]) < 0))
        # No answer counts as an outcome unless it is rare or, as in a booklet, goes with the item before.
        outcomes = sizes[item] + (apart > 0.1 * answered)
        # A node costs about as much as a pattern's visit to it, so few patterns call for small blocks.
        if item > 0 and usual * outcomes > min(max(answered / 12, _FEWEST_COMBINATIONS), _MOST_COMBINATIONS):
            edges[blocks] = item
            blocks, nodes, usual, possible = blocks + 1, nodes + possible, 1, 1
        usual, possible = usual * outcomes, possible * (sizes[item] + 1)
    edges[blocks] = len(sizes)
    return edges[: blocks + 1], nodes + possible


@compiled_unlocked
def _combine(
    by_item: Ints, sizes: Ints, edges: Ints, first: int, last: int, combinations: Ints, visits: Ints
) -> None:
    """Number the answers in each [block, pattern], a digit an item and 0 for none. Count those above 0."""
    for block in range(len(combinations)):
        number, count, place = combinations[block, first:last], visits[first:last], 1
        for item in range(edges[block], edges[block + 1]):
            codes = by_item[item, first:last]
            for pattern in range(len(number)):
                number[pattern] += place * (codes[pattern] + 1)
            place *= sizes[item] + 1
        for pattern in range(len(number)):
            count[pattern] += number[pattern] > 0


@compiled_unlocked
def _branch(combinations: Ints, sizes: Ints, edges: Ints, parent: Ints, cell: Ints) -> int:
    """Give a node to each combination that occurs, and to it without its last answer. Returns how many.

    Each of `combinations` is replaced by its node.
    """
    nodes, first_cell = 1, 0
    for block in range(len(combinations)):
        numbers, possible = combinations[block], 1
        for item in range(edges[block], edges[block + 1]):
            possible *= sizes[item] + 1
        needed, node_of = np.zeros(possible, np.bool_), np.zeros(possible, np.int32)
        for pattern in range(len(numbers)):
            needed[numbers[pattern]] = True
        place = possible
        for item in range(edges[block + 1] - 1, edges[block] - 1, -1):
            place //= sizes[item] + 1
            for code in range(sizes[item]):
                for earlier in range(place):
                    needed[earlier] |= needed[earlier + place * (code + 1)]
        for item in range(edges[block], edges[block + 1]):
            for code in range(sizes[item]):
                for earlier in range(place):
                    number = earlier + place * (code + 1)
                    if needed[number]:
                        node_of[number], parent[nodes], cell[nodes] = (
                            nodes,
                            node_of[earlier],
                            first_cell + code,
                        )
                        nodes += 1
            place, first_cell = place * (sizes[item] + 1), first_cell + sizes[item]
        for pattern in range(len(numbers)):
            numbers[pattern] = node_of[numbers[pattern]]
    return nodes


@compiled_unlocked
def _list_leaves(nodes: Ints, bounds: Ints, first: int, last: int, leaves: Ints) -> None:
    """From nodes[block, pattern], in bands that stay in the cache."""
    for start in range(first, last, _BAND):
        free = 4 * bounds[start : min(start + _BAND, last)]
        for block in range(len(nodes)):
            own = nodes[block, start : start + len(free)]
            for pattern in range(len(own)):
                if own[pattern]:
                    leaves[free[pattern]] = own[pattern]
                    free[pattern] += 1
