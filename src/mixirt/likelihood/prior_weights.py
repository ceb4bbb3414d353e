"""The mass of every support point for every covariate profile, and the way back from expected people.

Covariates move a person's trait density along the grid by any amount. So that no density needs to know of
this, it is tabulated on a lattice much finer than the grid and read off by a cubic B-spline, which keeps
it positive and smooth in the shift, and adds under 0.0002 to its variance.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled, compiled_unlocked
from mixirt.likelihood.integration.quadrature import Quadrature
from mixirt.likelihood.membership import Membership
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates

FARTHEST_SHIFT = 15.0  # SDs; covariates that would move someone farther leave them here
_LATTICE_STEP = 0.02
_LATTICE_REACH = 12.0
_SUMS = ("people", "by_shift", "by_table")


@dataclass
class MassTape:
    """One evaluation's intermediate values, and the sums that its gradient is made of."""

    share: Floats  # [profile, class and special class]
    given: Floats
    shift: Floats  # [profile, class], in lattice steps
    table: Floats  # [shape, lattice point]; one shape for all classes, or one each
    table_derivative: Floats  # [shape, parameter, lattice point]
    people: Floats  # [profile, class and special class]
    by_shift: Floats
    by_table: Floats

    def blank(self) -> "MassTape":
        """With sums of its own, for another thread."""
        return replace(self, **{name: np.zeros(getattr(self, name).shape) for name in _SUMS})

    def absorb(self, others: Iterable["MassTape"]) -> None:
        for other, name in product(others, _SUMS):
            getattr(self, name)[...] += getattr(other, name)


class PriorWeights:
    def __init__(
        self, parameterisation: Parameterisation, quadrature: Quadrature, profiles: Covariates
    ) -> None:
        self._layout, self._grid = parameterisation, quadrature
        self.shares = Membership(parameterisation, profiles)
        self._terms = profiles.trait if parameterisation.model.trait_on else None
        self._shape_slots = parameterisation.slots["shape"][
            : None if parameterisation.model.own_shapes else 1
        ]
        self._no_shift = np.empty((0, parameterisation.n_classes))
        if self._terms is None:
            self._lattice, self._step, self._place = quadrature.axis, quadrature.spacing, quadrature.place
        else:
            per_node = int(np.ceil(quadrature.spacing / _LATTICE_STEP))
            self._step = quadrature.spacing / per_node
            reach = int(_LATTICE_REACH / self._step)
            self._lattice = self._step * np.arange(-reach, reach + 1.0)
            self._place = reach + per_node * (quadrature.low + quadrature.place)
        self._constant = None if parameterisation.density.size else self._tabulate(np.empty((1, 0)))

    def _tabulate(self, shapes: Floats) -> tuple[Floats, Floats]:
        tables, derivatives = zip(
            *(self._layout.density.heights(s, self._lattice) for s in shapes), strict=True
        )
        return np.array(tables), np.array(derivatives)

    def forward(self, slots: Floats) -> MassTape:
        share, given = self.shares.forward(slots)
        table, derivative = self._constant or self._tabulate(slots[self._shape_slots])
        shift = self._no_shift
        if self._terms is not None:
            where = self._layout.slots
            shift = self._terms @ slots[where["trait_slope"]].T / (slots[where["sd"]] * self._step)
            np.clip(shift, -FARTHEST_SHIFT / self._step, FARTHEST_SHIFT / self._step, out=shift)
        sums = np.zeros(share.shape), np.zeros(shift.shape), np.zeros(table.shape)
        return MassTape(share, given, shift, table, derivative, *sums)

    def mass(self, tape: MassTape, profiles: slice, width: int) -> Floats:
        """[profile, point]"""
        weight = self._grid.second_weight
        return _spread(tape.share[profiles], tape.shift[profiles], tape.table, self._place, weight, width)

    def collect(self, tape: MassTape, profiles: slice, mass: Floats, people: Floats) -> None:
        """Take in the expected people[profile, point] that go with a `mass`."""
        _gather(
            tape.share[profiles], tape.shift[profiles], tape.table, self._place, mass, people,
            tape.people[profiles], tape.by_shift[profiles], tape.by_table,
        )  # fmt: skip

    def backward(self, slots: Floats, tape: MassTape, by_slot: Floats) -> None:
        """Add the gradient of Σ people · log mass, over all that was collected, to `by_slot`."""
        self.shares.backward(tape.given, tape.people, by_slot)
        if self._constant is None:
            by_slot[self._shape_slots] += (tape.table_derivative @ tape.by_table[..., None])[..., 0]
        if self._terms is not None:
            where = self._layout.slots
            sd, by_shift = (
                slots[where["sd"]],
                tape.by_shift * (np.abs(tape.shift) < FARTHEST_SHIFT / self._step),
            )
            by_slot[where["trait_slope"]] += (by_shift / (sd * self._step)).T @ self._terms
            by_slot[where["sd"]] -= (by_shift * tape.shift).sum(axis=0) / sd

    def information(self, slots: Floats, tape: MassTape) -> Iterator[tuple[Ints, Floats]]:
        """As `Curves.information`. Means and SDs are taken as if everyone's trait were known."""
        where, n_classes = self._layout.slots, self._layout.n_classes
        yield from self.shares.information(tape.given, tape.people)
        people = tape.people[:, :n_classes]
        precision = people.sum(axis=0) / slots[where["sd"]] ** 2
        yield where["mean"][:, None], precision[:, None, None]
        yield where["sd"][:, None], 2 * precision[:, None, None]
        if self._terms is not None:
            spread = np.array([(self._terms.T * column) @ self._terms for column in people.T])
            yield where["trait_slope"], spread / slots[where["sd"]][:, None, None] ** 2
        if self._constant is None:
            total = tape.table.sum(axis=1)[:, None, None]
            mass, derivative = tape.table[:, None] / total, tape.table_derivative / total
            root = (derivative - derivative.sum(axis=2, keepdims=True) * mass) / np.sqrt(mass + 1e-12)
            yield where["shape"], people.sum(axis=0)[:, None, None] * (root @ root.swapaxes(1, 2))


@compiled
def _stencil(shift: Floats, profile: int, c: int) -> tuple[int, int, tuple[float, ...], tuple[float, ...]]:
    """The offset of the first lattice point to read, how many, their weights, and those weights' slopes."""
    if len(shift) == 0:
        return 0, 1, (1.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0)
    position = -shift[profile, c] if abs(shift[profile, c]) < 1e6 else 1e6
    t = position - np.floor(position)
    s = 1 - t
    weights = (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
    return (
        int(np.floor(position)) - 1,
        4,
        weights,
        (s * s / 2, t * (2 - 1.5 * t), s * (1.5 * s - 2), -t * t / 2),
    )


@compiled_unlocked
def _spread(share: Floats, shift: Floats, table: Floats, place: Ints, weight: Floats, width: int) -> Floats:
    mass = np.zeros((len(share), width))
    n_nodes, n_classes = len(place), shift.shape[1]
    for profile in range(len(share)):
        for c in range(n_classes):
            offset, reach, w, _ = _stencil(shift, profile, c)
            heights, own, total = table[c % len(table)], mass[profile, c * n_nodes :], 0.0
            for node in range(n_nodes):
                at, height = place[node] + offset, 1e-300
                if 0 <= at <= len(heights) - reach:
                    height += w[0] * heights[at]
                    if reach > 1:
                        height += w[1] * heights[at + 1] + w[2] * heights[at + 2] + w[3] * heights[at + 3]
                own[node] = height * weight[node]
                total += own[node]
            for node in range(n_nodes):
                own[node] *= share[profile, c] / total
        for special in range(n_classes, share.shape[1]):
            mass[profile, n_classes * (n_nodes - 1) + special] = share[profile, special]
    return mass


@compiled_unlocked
def _gather(
    share: Floats, shift: Floats, table: Floats, place: Ints, mass: Floats, people: Floats,
    by_class: Floats, by_shift: Floats, by_table: Floats,
) -> None:  # fmt: skip
    n_nodes, n_classes = len(place), shift.shape[1]
    for profile in range(len(share)):
        for special in range(n_classes, share.shape[1]):
            by_class[profile, special] += people[profile, n_classes * (n_nodes - 1) + special]
        for c in range(n_classes):
            offset, reach, w, dw = _stencil(shift, profile, c)
            heights, by_height, total, moved = table[c % len(table)], by_table[c % len(table)], 0.0, 0.0
            for node in range(n_nodes):
                total += people[profile, c * n_nodes + node]
            by_class[profile, c] += total
            per_mass = total / (share[profile, c] + 1e-300)
            for node in range(n_nodes):
                at = place[node] + offset
                if not 0 <= at <= len(heights) - reach:
                    continue
                surplus = people[profile, c * n_nodes + node] - per_mass * mass[profile, c * n_nodes + node]
                if reach == 1:
                    by_height[at] += surplus / (heights[at] + 1e-300)
                    continue
                h0, h1, h2, h3 = heights[at], heights[at + 1], heights[at + 2], heights[at + 3]
                surplus /= w[0] * h0 + w[1] * h1 + w[2] * h2 + w[3] * h3 + 1e-300
                moved += surplus * (dw[0] * h0 + dw[1] * h1 + dw[2] * h2 + dw[3] * h3)
                for k in range(4):
                    by_height[at + k] += surplus * w[k]
            if reach > 1:
                by_shift[profile, c] += moved
