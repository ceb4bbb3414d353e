"""Each answer's probability at given values of the latent variables, and the derivatives of its logarithm.

The item's family turns the logits of `item_logits.py` into probabilities. A special class's fixed
probabilities take their place.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from mixirt.arrays import Floats, Ints, slices
from mixirt.compiled import compiled
from mixirt.likelihood.item_logits import LogitSlots, add_gradient, category_scores, logits
from mixirt.likelihood.parameterisation import Parameterisation, kept
from mixirt.model import Parameters
from mixirt.model.families import Family

_NO_STRETCH: Floats = np.empty((0, 0))
_ENTRIES_AT_ONCE = 2**16  # cells times points, so that a family's intermediate arrays stay in the cache


class Batch(NamedTuple):
    """Items with one family, number of categories and number of slopes, and the slots of their parameters."""

    family: Family
    items: Ints
    cells: Ints  # [category, item]
    logit: LogitSlots
    extra: Ints  # [extra, item, class, 1]
    columns: Ints  # [item, class, column], in the order of `item_logits.category_scores`


class ItemTables(NamedTuple):
    """One evaluation, with what its derivatives need."""

    prob: Floats  # [cell, point]; the first points are each regular class's nodes in turn
    theta: Floats  # [class, latent variable, node]
    stretch: Floats  # [class, node], or empty
    # By batch: logit[step, item, class, node], extra[parameter, …] and prob[category, …]
    batches: list[tuple[Floats, Floats, Floats]]


class ItemProbabilities:
    """`spec` and `node` describe each point. The regular classes' come first, and then the special classes'.

    The table is `width` points wide, and padded with zeros. `own_rows[item]` is as in `LogitSlots`.
    """

    def __init__(
        self,
        parameterisation: Parameterisation,
        spec: Ints,
        node: Ints,
        width: int = 0,
        own_rows: Sequence[int] = (),
    ) -> None:
        self._n_regular = int(np.count_nonzero(spec < len(parameterisation.classes)))
        n_cells = int(parameterisation.sizes.sum())
        self._batches = _batches(
            parameterisation, min(_ENTRIES_AT_ONCE >> self._n_regular.bit_length(), n_cells)
        )
        if own_rows:
            rows = np.array(own_rows, np.int64)
            self._batches = [b._replace(logit=b.logit._replace(own_row=rows[b.items])) for b in self._batches]
        self._shape = n_cells, max(width, len(spec))
        self._style_slots, self._style = parameterisation.slots["style_slope"], parameterisation.n_factors
        self._no_slots = np.empty((len(parameterisation.classes), 0), np.int64)
        self._special, self._answer_slots = spec[self._n_regular :], parameterisation.answer_slots
        n_nodes = self._n_regular // len(parameterisation.classes)
        self._source = (
            np.maximum(parameterisation.owners[self._special], 0) * n_nodes + node[self._n_regular :]
        )

    def forward(self, slots: Floats, theta: Floats) -> ItemTables:
        stretch = (
            np.exp(slots[self._style_slots] * theta[:, self._style])
            if len(self._style_slots)
            else _NO_STRETCH
        )
        table, parts = np.zeros(self._shape), []
        for b in self._batches:
            logit = logits(slots, *b.logit, theta, stretch if b.family.has_thresholds else _NO_STRETCH)
            extra = slots[b.extra]
            prob = b.family.probabilities(logit, extra)
            _scatter(prob, b.cells, table)
            parts.append((logit, extra, prob))
        if len(self._special):
            _fill_special(slots, self._answer_slots, self._special, self._source, self._n_regular, table)
        return ItemTables(table, theta, stretch, parts)

    def backward(self, slots: Floats, tables: ItemTables, counts: Floats, by_slot: Floats) -> Floats:
        """Add the gradient of Σ counts[cell, point] · log prob to `by_slot`. Returns its gradient by θ."""
        counts, theta = self._regular_counts(slots, counts, by_slot), tables.theta
        by_theta, by_stretch = np.zeros(theta.shape), np.zeros(tables.stretch.shape)
        for b, (logit, extra, prob) in zip(self._batches, tables.batches, strict=True):
            by_logit, by_extra = b.family.gradient(logit, extra, prob, _gathered(counts, b.cells, prob))
            add_gradient(
                slots, *b.logit, theta, tables.stretch if b.family.has_thresholds else _NO_STRETCH,
                np.ascontiguousarray(by_logit), by_slot, by_theta, by_stretch,
            )  # fmt: skip
            if len(extra):
                by_slot[b.extra] += by_extra.sum(axis=3, keepdims=True)
        if len(by_stretch):
            by_stretch *= tables.stretch
            by_slot[self._style_slots] += np.vdot(by_stretch, theta[:, self._style])
            by_theta[:, self._style] += by_stretch * slots[self._style_slots]
        return by_theta

    def category_scores(
        self, slots: Floats, tables: ItemTables, nodes: slice, latent: tuple[Ints, Floats] | None = None
    ) -> Iterator[tuple[Batch, Ints, Floats]]:
        """Per batch: slots[item, class, column], and ∂ log prob[item, class, column, category, node].

        `latent` adds columns for slots[class, k] that move θ by directions[class, k, latent variable, node].
        """
        moving, directions = latent or (self._no_slots, np.empty((0, 0, 0, 0)))
        theta, stretch, directions = (
            np.ascontiguousarray(values[..., nodes]) for values in (tables.theta, tables.stretch, directions)
        )
        for b, (logit, extra, prob) in zip(self._batches, tables.batches, strict=True):
            by_logit, by_extra = b.family.gradient(
                logit[:, None, ..., nodes], extra[:, None], prob[:, None, ..., nodes], _each_answer(len(prob))
            )
            scores = category_scores(
                slots, *b.logit, theta, stretch if b.family.has_thresholds else _NO_STRETCH,
                np.ascontiguousarray(by_logit), np.ascontiguousarray(by_extra), not b.family.has_thresholds,
                slots[self._style_slots], self._style, directions,
            )  # fmt: skip
            yield b, np.concatenate([b.columns, moving[None].repeat(len(b.items), axis=0)], axis=2), scores

    def node_runs(self, n_nodes: int, more_columns: int = 0) -> list[slice]:
        """Runs of nodes that keep the category scores to a modest size."""
        size = sum(
            b.cells.size * b.columns.shape[1] * (b.columns.shape[2] + more_columns) for b in self._batches
        )
        return slices(n_nodes, 2**21 // size)

    def information(
        self, slots: Floats, tables: ItemTables, counts: Floats, latent: tuple[Ints, Floats]
    ) -> Iterator[tuple[Ints, Floats]]:
        """Given everyone's point: slots[case, column] with their matrices[case, column, column]."""
        counts = self._regular_counts(slots, counts, np.zeros(len(slots)))
        for nodes in self.node_runs(tables.theta.shape[2], latent[0].shape[1]):
            parts = zip(self.category_scores(slots, tables, nodes, latent), tables.batches, strict=True)
            for (b, columns, scores), (_, _, prob) in parts:
                matrices = _expected_squares(scores, prob, _gathered(counts, b.cells, prob), nodes.start)
                yield columns.reshape(matrices.shape[:2]), matrices

    def _regular_counts(self, slots: Floats, counts: Floats, by_slot: Floats) -> Floats:
        """With the special classes' answers added where a family gave them. The rest go to `by_slot`."""
        if len(self._special):
            counts = counts.copy()
            _fold_special(
                slots, self._answer_slots, self._special, self._source, self._n_regular, counts, by_slot
            )
        return counts


@np.errstate(all="ignore")
def probabilities_of(
    parameterisation: Parameterisation, params: Parameters, item: int, owner: Ints | int, theta: Floats
) -> Floats:
    """prob[category, ...] of one item, in regular class `owner[...]` at theta[..., latent variable]."""
    spec, count = parameterisation.items[item], len(parameterisation.latent.dimensions)
    owner = np.broadcast_to(owner, theta.shape[:-1])
    correlated, specific = theta[..., :count], theta[..., count:]
    predictor = (params.slope[owner, item] * correlated).sum(axis=-1) + specific @ params.specific_slope[item]
    scoring = params.scoring[:, item, : len(spec.steps)].T[:, owner]
    intercept = params.intercept[:, item, : len(spec.steps)].T[:, owner]
    if len(params.style_slope) and spec.family.has_thresholds:
        stretch = np.exp(params.style_slope[0] * correlated[..., -1])
        intercept = intercept[0] + (intercept - intercept[0]) * stretch
    extras = [params[extra.name][owner, item] for extra in spec.family.extras]
    extra = np.reshape(extras, (len(extras), *owner.shape))
    return spec.family.probabilities(np.clip(scoring * predictor + intercept, -300, 300), extra)


@kept
def _batches(parameterisation: Parameterisation, most_cells: int) -> list[Batch]:
    slots, latent = parameterisation.slots, parameterisation.latent
    specific = slots["specific_slope"][None].repeat(len(slots["slope"]), axis=0)
    slope = np.concatenate([slots["slope"], specific], axis=2).T  # [latent variable, item, class]
    members, variables = defaultdict(list), [*map(latent.variables_of, range(len(parameterisation.items)))]
    for (family, steps), alike in parameterisation.alike.items():
        for position in alike:
            members[family, steps, len(variables[position])].append(position)
    batches = []
    runs = (
        (family, steps, np.array(own[first : first + count]))
        for (family, steps, _), own in members.items()
        for count in [max(most_cells // (steps + 1), 1)]
        for first in range(0, len(own), count)
    )
    for family, steps, items in runs:
        variable = np.array([variables[j] for j in items.tolist()], np.int64).T.copy()
        by_slope = np.ascontiguousarray(slope[variable, items])
        scoring, intercept = (slots[name][:, items, :steps].T.copy() for name in ("scoring", "intercept"))
        extra = np.array([slots[extra.name][:, items].T for extra in family.extras], np.int64)
        extra = extra.reshape(-1, *intercept.shape[1:])
        style = [np.full(intercept[:1].shape, slot) for slot in slots["style_slope"]]
        columns = [by_slope, intercept, extra, *[scoring] * (not family.has_thresholds), *style]
        in_unit = (variable < len(latent.factors)) & parameterisation.by_location[items]
        batches.append(
            Batch(
                family,
                items,
                cells=parameterisation.first_cells[items] + np.arange(steps + 1)[:, None],
                logit=LogitSlots(by_slope, variable, in_unit, np.full(len(items), -1), scoring, intercept),
                extra=extra[..., None],
                columns=np.concatenate(columns).transpose(1, 2, 0),
            )
        )
    return batches


@cache
def _each_answer(categories: int) -> Floats:
    """As counts[category, answer, item, class, node]: one person who gives each answer."""
    return np.eye(categories)[..., None, None, None]


@compiled
def _scatter(prob: Floats, cells: Ints, table: Floats) -> None:
    for y, item, c in np.ndindex(prob.shape[:3]):
        row = table[cells[y, item], c * prob.shape[3] :]
        for node in range(prob.shape[3]):
            row[node] = prob[y, item, c, node]


@compiled
def _gathered(counts: Floats, cells: Ints, prob: Floats) -> Floats:
    """From counts[cell, point], in the shape of a batch's prob[category, item, class, node]."""
    own = np.empty(prob.shape)
    for y, item, c in np.ndindex(prob.shape[:3]):
        row = counts[cells[y, item], c * prob.shape[3] :]
        for node in range(prob.shape[3]):
            own[y, item, c, node] = row[node]
    return own


@compiled
def _expected_squares(scores: Floats, prob: Floats, counts: Floats, first_node: int) -> Floats:
    """[item and class, column, column]: Σ over nodes and categories of people · prob · score · score'."""
    n_items, n_classes, n_columns, n_categories, n_nodes = scores.shape
    squares, weight = np.empty((n_items * n_classes, n_columns, n_columns)), np.empty((n_categories, n_nodes))
    flat, weights = scores.reshape(len(squares), n_columns, -1), weight.reshape(-1)
    for case in range(len(squares)):
        item, c = divmod(case, n_classes)
        for node in range(n_nodes):
            people = 0.0
            for y in range(n_categories):
                people += counts[y, item, c, first_node + node]
            for y in range(n_categories):
                weight[y, node] = people * prob[y, item, c, first_node + node]
        for i in range(n_columns):
            for j in range(i + 1):
                total = 0.0
                for at in range(len(weights)):
                    total += weights[at] * flat[case, i, at] * flat[case, j, at]
                squares[case, i, j] = squares[case, j, i] = total
    return squares


@compiled
def _fill_special(slots: Floats, answer: Ints, spec: Ints, source: Ints, first: int, table: Floats) -> None:
    for cell in range(len(table)):
        for point in range(len(spec)):
            slot = answer[spec[point], cell]
            table[cell, first + point] = slots[slot] if slot >= 0 else table[cell, source[point]]


@compiled
def _fold_special(
    slots: Floats, answer: Ints, spec: Ints, source: Ints, first: int, counts: Floats, by_slot: Floats
) -> None:
    for cell in range(len(counts)):
        for point in range(len(spec)):
            slot = answer[spec[point], cell]
            if slot < 0:
                counts[cell, source[point]] += counts[cell, first + point]
            elif slots[slot] > 0:
                by_slot[slot] += counts[cell, first + point] / slots[slot]
