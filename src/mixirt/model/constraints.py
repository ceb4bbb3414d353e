"""Which values of a model are free, tied or fixed, as one sparse linear map.

    slots = offset + M · natural(x)

`x` is the unconstrained vector that the optimiser and the sampler move, `natural` applies each free
parameter's transform, and the slots are the parameter blocks end to end. A column of M with several entries
ties values across classes or items, and a row with several entries is a sum, such as b + τ.
"""

import math
from collections import Counter
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.model.parameters import ParameterBlock, ParameterKind, Transform

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class FreeParameter(NamedTuple):
    kind: str  # its entry in a model's priors
    name: str
    transform: Transform
    bound: float
    item: str | None = None  # if it affects that item alone
    owner: int | None = None  # its class, or None if the classes share it
    prior_power: float = 0.0  # what its position adds to the exponent of an LKJ prior

    @property
    def label(self) -> str:
        owner = None if self.owner is None else f"class {self.owner + 1}"
        return ": ".join(part for part in (owner, self.item, self.name) if part)


class ConstraintBuilder:
    """Collects what the parts of a model declare. A slot that is not freed or fixed stays neutral."""

    def __init__(self) -> None:
        self.blocks: dict[str, ParameterBlock] = {}
        self.slots: dict[str, Ints] = {}
        self.parameters: list[FreeParameter] = []
        self._size = 0
        self._named: dict[tuple[str, int | None], int] = {}
        self._entries: list[tuple[Ints, Any]] = []  # per free parameter, its slots and their weights
        self._constants: list[tuple[Ints, Any]] = []

    def add(self, block: ParameterBlock) -> Ints:
        """The block's slots, in its shape."""
        start, self._size = self._size, self._size + math.prod(block.shape)
        self.blocks[block.name] = block
        self.slots[block.name] = np.arange(start, self._size).reshape(block.shape)
        return self.slots[block.name]

    def free(self, slots: Any, kind: ParameterKind, name: str, weight: Any = 1.0, **details: Any) -> None:
        """Add `weight` times a new free parameter to each of `slots`."""
        self._entries.append((slots, weight))
        self.parameters.append(FreeParameter(kind.name, name, kind.transform, kind.bound, **details))

    def free_once(
        self, slots: Ints, kind: ParameterKind, name: str, weight: float, owner: int | None
    ) -> None:
        """As `free`, but later calls with the same name and owner add their slots to the same parameter."""
        if (known := self._named.setdefault((name, owner), len(self.parameters))) == len(self.parameters):
            self.free(slots, kind, name, weight, owner=owner)
        else:
            self._entries[known] = np.append(self._entries[known][0], slots), weight

    def fix(self, slots: Any, value: Any) -> None:
        """Hold `slots` at `value`, or add it to those that a free parameter fills."""
        self._constants.append((slots, value))

    def build(self) -> "Constraints":
        offset = np.empty(self._size)
        for name, block in self.blocks.items():
            offset[self.slots[name]] = block.neutral
        slot = np.concatenate([np.empty(0, np.int64), *(slots.ravel() for slots, _ in self._entries)])
        sizes = [slots.size for slots, _ in self._entries]
        weight = np.repeat([values if type(values) is float else 0.0 for _, values in self._entries], sizes)
        for (slots, values), end in zip(self._entries, accumulate(sizes), strict=True):
            if type(values) is not float:
                weight[end - slots.size : end] = np.broadcast_to(values, slots.shape).ravel()
        offset[slot] = 0
        for slots, value in self._constants:
            offset[slots] = value
        source = np.repeat(np.arange(len(sizes)), sizes)
        return Constraints(self.parameters, slot, source, weight, offset)


class Constraints:
    """The entries of M are `weight[entry]`, in row `slot[entry]` and column `source[entry]`."""

    def __init__(
        self, parameters: list[FreeParameter], slot: Ints, source: Ints, weight: Floats, offset: Floats
    ) -> None:
        self.parameters, self.offset = tuple(parameters), offset
        self.slot, self.source, self.weight = slot, source, weight
        self.transform = np.array([parameter.transform.value for parameter in parameters], np.int64)
        self.parameter_of = np.full(len(offset), -1)  # [slot]: the first parameter that fills it, or -1
        self.parameter_of[slot[::-1]] = source[::-1]
        self.is_free: Bools = self.parameter_of >= 0  # [slot]

    def __len__(self) -> int:
        return len(self.parameters)

    @property
    def labels(self) -> list[str]:
        return [parameter.label for parameter in self.parameters]

    def of_kind(self, *kinds: str) -> Bools:
        return np.array([parameter.kind in kinds for parameter in self.parameters], bool)

    def filling(self, *slots: Ints) -> Bools:
        """[parameter]: whether it enters any of `slots`."""
        entries = np.isin(self.slot, np.concatenate([some.ravel() for some in slots]))
        return np.bincount(self.source[entries], minlength=len(self)) > 0

    def expand(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The slots, the natural values, and the derivative of each transform."""
        return _expand(x, self.transform, self.slot, self.source, self.weight, self.offset)

    def slots(self, x: Floats) -> Floats:
        return self.expand(x)[0]

    def contract(self, by_slot: Floats, by_natural: Floats, derivative: Floats) -> Floats:
        """The gradient by x, from gradients by the slots and by the natural values (which it overwrites)."""
        return _contract(by_slot, by_natural, derivative, self.transform, self.slot, self.source, self.weight)

    def jacobian(self, x: Floats) -> "csr_array":
        """[slot, parameter]"""
        from scipy.sparse import csr_array

        entries, sources = [np.arange(len(self.slot))], [self.source]
        # An ordered parameter moves with all those before it.
        while (follows := self.transform[sources[-1]] == Transform.ABOVE_PREVIOUS).any():
            entries.append(entries[-1][follows])
            sources.append(sources[-1][follows] - 1)
        entry, source = np.concatenate(entries), np.concatenate(sources)
        values = self.weight[entry] * self.expand(x)[2][source]
        return csr_array((values, (self.slot[entry], source)), shape=(len(self.offset), len(self)))

    def pack(self, slots: Floats) -> Floats:
        """The x whose slots come closest to these, by least squares, with every range respected."""
        total = np.bincount(self.source, self.weight * (slots - self.offset)[self.slot], len(self))
        natural: Floats = total / np.bincount(self.source, self.weight**2, len(self))
        summed, rows, inverse = self._sums
        natural[summed] = inverse @ (slots - self.offset)[rows]
        return _untransformed(natural, self.transform)

    @cached_property
    def by_slot(self) -> tuple[Ints, Ints, Floats]:
        """M by rows: each slot's first entry, and the entries' parameters and weights."""
        order = np.argsort(self.slot, kind="stable")
        return (
            np.searchsorted(self.slot[order], np.arange(len(self.offset) + 1)),
            self.source[order],
            self.weight[order],
        )

    @cached_property
    def _sums(self) -> tuple[Ints, Ints, Floats]:
        """The parameters that enter sums, their slots, and the pseudo-inverse of that part of M."""
        summed = np.unique(self.source[np.bincount(self.slot)[self.slot] > 1])
        if not len(summed):
            return summed, summed, np.empty((0, 0))
        entries = np.isin(self.source, summed)
        rows, row = np.unique(self.slot[entries], return_inverse=True)
        matrix = np.zeros((len(rows), len(summed)))
        matrix[row, np.searchsorted(summed, self.source[entries])] = self.weight[entries]
        return summed, rows, np.linalg.pinv(matrix)

    @cached_property
    def sets(self) -> tuple[Ints, Ints]:
        """Each parameter's set and its position there. A set is an item's own, or a run of one kind."""
        numbers: dict[object, int] = {}
        sizes: Counter[int] = Counter()
        places = []
        for parameter in self.parameters:
            key = parameter.item or (parameter.name.split()[0], parameter.owner)
            number = numbers.setdefault(key, len(numbers))
            places.append((number, sizes[number]))
            sizes[number] += 1
        number, position = np.array(places).T.copy()
        return number, position


@compiled
def _expand(
    x: Floats, transform: Ints, slot: Ints, source: Ints, weight: Floats, offset: Floats
) -> tuple[Floats, Floats, Floats]:
    slots, natural, derivative = offset.copy(), np.empty(len(x)), np.empty(len(x))
    for k in range(len(x)):
        if transform[k] == Transform.NONE:
            natural[k], derivative[k] = x[k], 1.0
        elif transform[k] == Transform.UNIT:
            natural[k] = 1 / (1 + np.exp(-x[k]))
            derivative[k] = natural[k] * (1 - natural[k])
        else:
            natural[k] = derivative[k] = np.exp(x[k])
            if transform[k] == Transform.ABOVE_PREVIOUS:
                natural[k] += natural[k - 1]
    for entry in range(len(slot)):
        slots[slot[entry]] += weight[entry] * natural[source[entry]]
    return slots, natural, derivative


@compiled
def _untransformed(natural: Floats, transform: Ints) -> Floats:
    x = natural.copy()
    for k in range(len(x)):
        if transform[k] == Transform.UNIT:
            share = min(max(natural[k], 1e-13), 1 - 1e-13)
            x[k] = np.log(share / (1 - share))
        elif transform[k] != Transform.NONE:
            above = natural[k] - natural[k - 1] if transform[k] == Transform.ABOVE_PREVIOUS else natural[k]
            x[k] = np.log(above if above > 0 else 0.05)
    return x


@compiled
def _contract(
    by_slot: Floats, gradient: Floats, derivative: Floats, transform: Ints,
    slot: Ints, source: Ints, weight: Floats,
) -> Floats:  # fmt: skip
    for entry in range(len(slot)):
        gradient[source[entry]] += weight[entry] * by_slot[slot[entry]]
    for k in range(len(gradient) - 1, -1, -1):
        if transform[k] == Transform.ABOVE_PREVIOUS:
            gradient[k - 1] += gradient[k]
        gradient[k] *= derivative[k]
    return gradient
