"""Each pattern's score for the item parameters, and the information that is missing because θ is not seen.

With s(m) the gradient of log P(answers | point m), a pattern's score is the posterior mean of s (Fisher's
identity), and its missing information is the posterior covariance of s (Louis, 1982).
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled_unlocked
from mixirt.likelihood.integration.interpolation import Tables, read_scores
from mixirt.likelihood.item_probabilities import ItemProbabilities, ItemTables
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.simd import WIDTH

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NEGLIGIBLE = 1e-10  # a posterior weight
_ENTRIES_AT_ONCE = 2**17

# For a run of the tables' nodes: a spec, the items[item] that are meant, and their weights[pattern, node].
Weights = Callable[[slice], Iterable[tuple[int, Bools | bool, Floats]]]


class ItemScores:
    """`latent` is as in `ItemProbabilities.category_scores`."""

    def __init__(
        self,
        parameterisation: Parameterisation,
        items: ItemProbabilities,
        x: Floats,
        tables: ItemTables,
        latent: tuple[Ints, Floats] | None = None,
    ) -> None:
        self._parameterisation = parameterisation
        self._items = items
        self._tables = tables
        self._latent = latent
        self._slots = parameterisation.constraints.slots(x)
        self.jacobian = parameterisation.constraints.jacobian(x)
        self._runs = items.node_runs(tables.theta.shape[2], latent[0].shape[1] if latent else 0)
        # Each item has `size` columns, from `start` on.
        self._start, self._size = np.zeros((2, len(parameterisation.items)), np.int64)
        self._first_table, columns = self._table(self._runs[0])
        self.to_x = [self.jacobian[own] for own in columns]  # by regular class: [column, parameter]

    def sums(self, codes: Ints, weights: Weights, multiplier: Floats | None = None) -> tuple[Floats, Floats]:
        """Σ weight · s, [pattern, parameter]; and given multiplier[pattern], Σ multiplier · weight · s·s'."""
        parameterisation = self._parameterisation
        codes = np.ascontiguousarray(codes)
        width = int(self._size.sum())
        means = np.zeros((len(self.to_x), len(codes), width))
        squares = np.zeros((len(self.to_x), *[width * (multiplier is not None)] * 2))
        scale = np.empty(0) if multiplier is None else multiplier
        rows = np.zeros((max(_ENTRIES_AT_ONCE // max(width, 1), 1024) if len(scale) else 1, width))
        for nodes in self._runs:
            table = self._table(nodes)[0] if nodes.start else self._first_table
            for spec, items, weight in weights(nodes):
                c, at = parameterisation.owners[spec], 0
                size = self._size * (
                    items & (parameterisation.answer_slots[spec, parameterisation.first_cells] < 0)
                )
                weight = np.ascontiguousarray(weight)
                while at < weight.size:
                    at, filled = _accumulate(
                        codes, parameterisation.first_cells, self._start, self._size, size > 0, table[c],
                        weight, scale, at, means[c], rows,
                    )  # fmt: skip
                    if filled:
                        squares[c] += rows[:filled].T @ rows[:filled]
        scores: Floats = np.sum([own @ to_x for own, to_x in zip(means, self.to_x, strict=True)], axis=0)
        if multiplier is None:
            return scores, np.empty((0, 0))
        return scores, np.sum(
            [to_x.T @ (own @ to_x) for own, to_x in zip(squares, self.to_x, strict=True)], axis=0
        )

    def at_draws(
        self, c: int, codes: Ints, spec: Ints, case: Ints, position: Floats, tables: Tables
    ) -> Floats:
        """s[draw, column] in class c, at position[draw, index and style], for codes[case, item]."""
        first, table = self._parameterisation.first_cells, self._whole_table[c]
        is_scored = (codes >= 0) & (self._parameterisation.answer_slots[spec[:, None], first] < 0)
        scores = np.empty((len(case), self._size.sum() + table.shape[2]))
        order = np.lexsort([self._size, self._start])
        read_scores(
            table, np.where(is_scored, first + codes, -1), case, position, tables, order, self._start, scores
        )
        return scores[:, : self._size.sum()]

    @cached_property
    def _whole_table(self) -> Floats:
        """[class, cell, node, column of its item], padded to whole vectors."""
        table = np.concatenate(
            [self._first_table, *(self._table(nodes)[0] for nodes in self._runs[1:])], axis=1
        )
        return np.ascontiguousarray(
            np.pad(table.swapaxes(1, 2), [(0, 0)] * 3 + [(0, -table.shape[3] % WIDTH)])
        )

    def _table(self, nodes: slice) -> tuple[Floats, Ints]:
        """∂ log prob[class, node, cell, column of its item], and slots[class, column]."""
        is_free, parts, end = self._parameterisation.constraints.is_free, [], 0
        for batch, slots, scores in self._items.category_scores(
            self._slots, self._tables, nodes, self._latent
        ):
            kept = is_free[slots].any(axis=(0, 1))
            parts.append((batch.cells, slots[..., kept], scores[:, :, kept]))
            self._start[batch.items], self._size[batch.items] = (
                end + kept.sum() * np.arange(len(batch.items)),
                kept.sum(),
            )
            end += kept.sum() * len(batch.items)
        table = np.zeros(
            (len(self._tables.theta), nodes.stop - nodes.start, len(self._tables.prob), self._size.max())
        )
        for cells, _, scores in parts:
            table[:, :, cells, : scores.shape[2]] = np.nan_to_num(scores.transpose(1, 4, 3, 0, 2))
        return table, np.hstack([slots.swapaxes(0, 1).reshape(len(table), -1) for _, slots, _ in parts])


def by_parameter(jacobian: "csr_array", parts: Iterable[tuple[Ints, Floats]]) -> Floats:
    """[pattern, parameter], from slots[...] with gradients[pattern, ...]."""
    slots, values = zip(*((s.ravel(), v.reshape(len(v), s.size)) for s, v in parts), strict=True)
    scores: Floats = np.hstack(values) @ jacobian[np.concatenate(slots)]
    return scores


@compiled_unlocked
def _accumulate(
    codes: Ints, first_cell: Ints, start: Ints, size: Ints, counted: Bools, table: Floats,
    weight: Floats, multiplier: Floats, begin: int, means: Floats, rows: Floats,
) -> tuple[int, int]:  # fmt: skip
    """From entry `begin` of `weight` until `rows` is full. Returns where it stopped, and the rows filled."""
    filled, n_nodes, flat = 0, weight.shape[1], table.reshape(len(table), -1)
    place, given = np.zeros(means.shape[1], np.uint32), np.zeros(means.shape[1])  # [column], of one pattern
    for pattern in range(begin // n_nodes, len(weight)):
        for item in range(len(start)):
            cell = first_cell[item] + max(codes[pattern, item], 0)
            for k in range(size[item]):
                place[start[item] + k] = cell * table.shape[2] + k
                given[start[item] + k] = counted[item] and codes[pattern, item] >= 0
        for node in range(max(begin - pattern * n_nodes, 0), n_nodes):
            if abs(weight[pattern, node]) < _NEGLIGIBLE:
                continue
            if filled == len(rows):
                return pattern * n_nodes + node, filled
            row, mean, scores, share = rows[filled], means[pattern], flat[node], weight[pattern, node]
            for column in range(len(row)):
                row[column] = scores[place[column]]
            root = np.sqrt(share * multiplier[pattern]) if len(multiplier) else 0.0
            for column in range(len(row)):
                score = row[column] * given[column]
                mean[column] += share * score
                row[column] = root * score
            filled += len(multiplier) > 0
    return weight.size, filled
