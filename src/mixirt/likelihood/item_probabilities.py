"""Response probabilities at every support point, and the way back from expected counts to item slots."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.simd import WIDTH
from mixirt.model.families import Family


@dataclass(frozen=True)
class _Batch:
    """Items of one family and one number of categories, with the slots of their parameters."""

    family: Family
    cells: Ints  # [category, item]
    slope: Ints  # [item, class]
    cut: Ints  # [step, item, class]
    extra: Ints  # [extra, item, class, 1]
    loading: Ints  # [item]
    by_location: Bools  # [item]

    @cached_property
    def parameters(self) -> Ints:
        """[item and class, parameter]: the slots of the slope, the loading, the cuts and the extras."""
        loading = self.loading[:, None].repeat(self.slope.shape[1], axis=1)
        every = np.concatenate([[self.slope, loading], self.cut, self.extra[..., 0]])
        return every.reshape(len(every), -1).T.copy()


# Per batch: logit[step, item, class, node], extra[extra, item, class, 1], prob[category, item, class, node].
Tape = list[tuple[Floats, Floats, Floats]]


class ItemProbabilities:
    """The points are each class's nodes in turn, then the zero and the ceiling class, then padding."""

    def __init__(self, parameterisation: Parameterisation, first: Floats, second: Floats) -> None:
        self._table, self._first, self._second = parameterisation.table, first, second
        self._mean, self._sd = parameterisation.slots["mean"], parameterisation.slots["sd"]
        sizes, lowest = parameterisation.sizes, parameterisation.first_cells
        self._batches = _batches(parameterisation)
        self.n_ordinary = parameterisation.n_classes * len(first)
        width = -(-(self.n_ordinary + parameterisation.n_special) // WIDTH) * WIDTH
        self._template = np.zeros((sizes.sum(), width))
        if parameterisation.model.zero_inflated:
            self._template[lowest, self.n_ordinary] = 1
        if parameterisation.model.ceiling_inflated:
            self._template[lowest + sizes - 1, self.n_ordinary + parameterisation.n_special - 1] = 1

    @property
    def width(self) -> int:
        return int(self._template.shape[1])

    @np.errstate(all="ignore")
    def at(self, x: Floats) -> Floats:
        """prob[cell, point]"""
        return self.forward(self._table.slots(x))[0]

    def forward(self, slots: Floats) -> tuple[Floats, Tape]:
        """prob[cell, point], and what `backward` needs."""
        table, tape = self._template.copy(), []
        for batch in self._batches:
            logit = _logits(
                slots, batch.slope, batch.cut, batch.loading, batch.by_location,
                self._mean, self._sd, self._first, self._second,
            )  # fmt: skip
            extra = slots[batch.extra]
            prob = batch.family.probabilities(logit, extra)
            table[batch.cells, : self.n_ordinary] = prob.reshape(*batch.cells.shape, -1)
            tape.append((logit, extra, prob))
        return table, tape

    def backward(self, slots: Floats, tape: Tape, counts: Floats, by_slot: Floats) -> None:
        """Add the gradient of Σ counts[cell, point] · log prob to `by_slot`."""
        for batch, (logit, extra, prob) in zip(self._batches, tape, strict=True):
            own = counts[batch.cells, : self.n_ordinary].reshape(prob.shape)
            by_logit, by_extra = batch.family.gradient(logit, extra, prob, own)
            _chain(
                slots, batch.slope, batch.cut, batch.loading, batch.by_location,
                self._mean, self._sd, self._first, self._second, np.ascontiguousarray(by_logit), by_slot,
            )  # fmt: skip
            if len(extra):
                by_slot[batch.extra] += by_extra.sum(axis=3, keepdims=True)

    def information(self, slots: Floats, tape: Tape, counts: Floats) -> Iterator[tuple[Ints, Floats]]:
        """The information that items would carry if everyone's point were known.

        Yields slots[case, parameter] with their matrices[case, parameter, parameter].
        """
        for batch, (logit, extra, prob) in zip(self._batches, tape, strict=True):
            people = counts[batch.cells, : self.n_ordinary].reshape(prob.shape).sum(axis=0)
            size, root_people = batch.parameters.shape[1], np.sqrt(people * prob)
            scores = np.empty((*batch.slope.shape, size, len(prob), len(self._first)))
            for category, chosen in enumerate(np.eye(len(prob))[..., None, None, None]):
                by_logit, by_extra = batch.family.gradient(logit, extra, prob, chosen)
                _scores(
                    slots, batch.slope, batch.cut, batch.by_location, self._mean, self._sd, self._first,
                    self._second, np.concatenate([by_logit, by_extra]), root_people, category, scores,
                )  # fmt: skip
            scores = scores.reshape(len(batch.parameters), size, -1)
            yield batch.parameters, scores @ scores.swapaxes(1, 2)


@lru_cache(maxsize=8)
def _batches(parameterisation: Parameterisation) -> list[_Batch]:
    members = defaultdict(list)
    for position, item in enumerate(parameterisation.items):
        members[item.family, len(item.locations)].append(position)
    slots, lowest = parameterisation.slots, parameterisation.first_cells
    return [
        _Batch(
            family,
            cells=lowest[items] + np.arange(steps + 1)[:, None],
            slope=slots["slope"][:, items].T.copy(),
            cut=slots["cut"][:, items, :steps].T.copy(),
            extra=slots["extra"][:, items, : len(family.extras)].T[..., None].copy(),
            loading=slots["loading"][items],
            by_location=parameterisation.by_location[items],
        )
        for (family, steps), items in members.items()
    ]


@compiled
def _logits(
    slots: Floats, slope: Ints, cut: Ints, loading: Ints, by_location: Bools,
    mean: Ints, sd: Ints, first: Floats, second: Floats,
) -> Floats:  # fmt: skip
    n_steps, n_items, n_classes = cut.shape
    logit = np.empty((n_steps, n_items, n_classes, len(first)))
    for step in range(n_steps):
        for item in range(n_items):
            for c in range(n_classes):
                a, a2 = slots[slope[item, c]], slots[loading[item]]
                level = a * slots[mean[c]] - slots[cut[step, item, c]] * (a if by_location[item] else 1.0)
                rise = a * slots[sd[c]]
                for node in range(len(first)):
                    logit[step, item, c, node] = level + rise * first[node] + a2 * second[node]
    return logit


@compiled
def _chain(
    slots: Floats, slope: Ints, cut: Ints, loading: Ints, by_location: Bools,
    mean: Ints, sd: Ints, first: Floats, second: Floats, by_logit: Floats, by_slot: Floats,
) -> None:  # fmt: skip
    n_steps, n_items, n_classes = cut.shape
    for step in range(n_steps):
        for item in range(n_items):
            for c in range(n_classes):
                level = rise = across = 0.0
                for node in range(len(first)):
                    value = by_logit[step, item, c, node]
                    level, rise, across = (
                        level + value,
                        rise + value * first[node],
                        across + value * second[node],
                    )
                a = slots[slope[item, c]]
                location = slots[cut[step, item, c]] if by_location[item] else 0.0
                by_slot[slope[item, c]] += level * (slots[mean[c]] - location) + rise * slots[sd[c]]
                by_slot[cut[step, item, c]] -= level * (a if by_location[item] else 1.0)
                by_slot[loading[item]] += across
                by_slot[mean[c]] += a * level
                by_slot[sd[c]] += a * rise


@compiled
def _scores(
    slots: Floats, slope: Ints, cut: Ints, by_location: Bools, mean: Ints, sd: Ints, first: Floats,
    second: Floats, by_logit_and_extra: Floats, root_people: Floats, category: int, scores: Floats,
) -> None:  # fmt: skip
    """One category's scores[item, class, parameter, category, node], times the root of its people."""
    n_steps, n_items, n_classes = cut.shape
    for item in range(n_items):
        for c in range(n_classes):
            unit = slots[slope[item, c]] if by_location[item] else 1.0
            for node in range(len(first)):
                theta, by_slope, level = slots[mean[c]] + slots[sd[c]] * first[node], 0.0, 0.0
                for step in range(len(by_logit_and_extra)):
                    value = by_logit_and_extra[step, item, c, node] * root_people[category, item, c, node]
                    if step < n_steps:
                        by_slope += value * (theta - slots[cut[step, item, c]] * by_location[item])
                        level, value = level + value, -unit * value
                    scores[item, c, 2 + step, category, node] = value
                scores[item, c, 0, category, node] = by_slope
                scores[item, c, 1, category, node] = level * second[node]
