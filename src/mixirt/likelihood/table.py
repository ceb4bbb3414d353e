"""The parameter table: which values are free, fixed or tied, and their transforms, priors and fences.

The optimiser and the sampler see an unconstrained vector `x`. Transforms turn it into the free parameters'
natural values, and each slot of the model is then a constant or a multiple of one of those.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.model.priors import FLAT, Prior, log_densities

# Beyond its fence a parameter pays (distance / this)² / 2. Inside it pays nothing, so a regular fit is
# plain maximum likelihood.
FENCE_SOFTNESS = 4.0
_SHARE_PRIORS = {
    "class share": "shares",
    "zero class share": "zero_share",
    "ceiling class share": "ceiling_share",
}


class Transform(IntEnum):
    NONE = 0
    POSITIVE = 1
    UNIT = 2
    ABOVE_PREVIOUS = 3  # exceeds the parameter before it in the table


class Parameter(NamedTuple):
    """One free parameter. `owner` is its class, or None if the classes share it."""

    kind: str
    name: str
    item: str | None = None
    owner: int | None = None
    transform: Transform = Transform.NONE
    fence: float = np.inf  # on |x|

    @property
    def label(self) -> str:
        owner = None if self.owner is None else f"class {self.owner + 1}"
        return ": ".join(part for part in (owner, self.item, self.name) if part)

    @property
    def prior_kind(self) -> str:
        """The entry of a model's priors that governs it."""
        return _SHARE_PRIORS[self.name] if self.kind == "share" else self.kind


class ParameterTable:
    """slot = offset + weight · natural[source], where a fixed slot's weight is 0.

    With `density_of_x`, the prior includes the transforms' Jacobian, as sampling needs.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        source: Ints,
        weight: Floats,
        offset: Floats,
        priors: Mapping[str, Prior],
        quadratics: Sequence[tuple[Ints, Floats]],
        fenced: bool,
        density_of_x: bool = False,
    ) -> None:
        self.parameters = tuple(parameters)
        self.source, self.weight, self.offset = source, weight, offset
        self.transform = np.array([parameter.transform.value for parameter in parameters])
        self.fence = np.array([parameter.fence if fenced else np.inf for parameter in parameters])
        self.density_of_x = density_of_x
        renamed = {} if "difficulty" in priors else {"difficulty": "scaled_difficulty"}  # the slots hold a·b
        kinds = np.array([renamed.get(kind := parameter.prior_kind, kind) for parameter in parameters])
        self.priors = {kind: prior for kind, prior in priors.items() if kind in kinds}
        self._class_logits = np.flatnonzero(kinds == "shares")
        self._coded = np.full(len(kinds), FLAT), np.zeros(len(kinds)), np.zeros(len(kinds))
        for kind in self.priors.keys() - {"shares"}:
            for column, value in zip(self._coded, priors[kind].coded(kind.endswith("_share")), strict=True):
                column[kinds == kind] = value
        self.quadratics = list(quadratics)  # (which parameters, the matrix of a penalty on them)

    def __len__(self) -> int:
        return len(self.parameters)

    @property
    def labels(self) -> list[str]:
        return [parameter.label for parameter in self.parameters]

    def expand(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The slots, the natural values, and each natural value's derivative by its own x."""
        return _expand(x, self.transform, self.source, self.weight, self.offset)

    def slots(self, x: Floats) -> Floats:
        return self.expand(x)[0]

    def contract(self, by_slot: Floats, by_natural: Floats, stretch: Floats) -> Floats:
        """The gradient by x, from gradients by the slots and by the natural values (which it overwrites)."""
        return _contract(by_slot, by_natural, stretch, self.transform, self.source, self.weight)

    def log_prior(self, x: Floats, natural: Floats) -> tuple[float, Floats, Floats]:
        """Priors and penalties together, with their gradients by the natural values and by x."""
        value, by_x = _log_jacobian(x, self.transform) if self.density_of_x else _fences(x, self.fence)
        log_density, by_natural = log_densities(*self._coded, natural)
        value += log_density
        if prior := self.priors.get("shares"):
            log_density, by_x[self._class_logits] = prior.of_class_logits(x[self._class_logits])
            value += log_density
        for which, matrix in self.quadratics:
            pull = matrix @ x[which]
            value -= 0.5 * float(pull @ x[which])
            by_x[which] -= pull
        return value, by_natural, by_x

    def prior_curvature(self, x: Floats) -> Floats:
        """Roughly, the curvature in each x that the fences and priors add."""
        curvature = (np.abs(x) > self.fence) / FENCE_SOFTNESS**2
        if self.priors:
            _, natural, stretch = self.expand(x)
            here, on = (log_densities(*self._coded, natural + step * stretch)[1] for step in (0, 1e-4))
            curvature += np.maximum(1e4 * (here - on) * stretch, self.density_of_x * 0.25)
        return curvature

    @cached_property
    def blocks(self) -> tuple[Ints, Ints]:
        """Each parameter's block and its position there. A block is an item, or a run of one kind."""
        numbers: dict[object, int] = {}
        sizes: Counter[int] = Counter()
        places = []
        for parameter in self.parameters:
            key = parameter.item or (parameter.name.split()[0], parameter.owner)
            number = numbers.setdefault(key, len(numbers))
            places.append((number, sizes[number]))
            sizes[number] += 1
        block, position = np.array(places).T.copy()
        return block, position

    def pack(self, slots: Floats) -> Floats:
        """The x that comes closest to these slots: tied slots are averaged, and ranges are respected."""
        total = np.bincount(self.source, self.weight * (slots - self.offset), len(self))
        natural = total / np.bincount(self.source, self.weight**2, len(self))
        return _untransformed(natural, self.transform)


@compiled
def _expand(
    x: Floats, transform: Ints, source: Ints, weight: Floats, offset: Floats
) -> tuple[Floats, Floats, Floats]:
    slots, natural, stretch = np.empty(len(source)), np.empty(len(x)), np.empty(len(x))
    for k in range(len(x)):
        if transform[k] == Transform.NONE:
            natural[k], stretch[k] = x[k], 1.0
        elif transform[k] == Transform.UNIT:
            natural[k] = 1 / (1 + np.exp(-x[k]))
            stretch[k] = natural[k] * (1 - natural[k])
        else:
            natural[k] = stretch[k] = np.exp(x[k])
            if transform[k] == Transform.ABOVE_PREVIOUS:
                natural[k] += natural[k - 1]
    for slot in range(len(source)):
        slots[slot] = offset[slot] + weight[slot] * natural[source[slot]]
    return slots, natural, stretch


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
    by_slot: Floats, gradient: Floats, stretch: Floats, transform: Ints, source: Ints, weight: Floats
) -> Floats:
    for slot in range(len(source)):
        if weight[slot] != 0:
            gradient[source[slot]] += weight[slot] * by_slot[slot]
    for k in range(len(gradient) - 1, -1, -1):
        if transform[k] == Transform.ABOVE_PREVIOUS:
            gradient[k - 1] += gradient[k]
        gradient[k] *= stretch[k]
    return gradient


@compiled
def _log_jacobian(x: Floats, transform: Ints) -> tuple[float, Floats]:
    value, gradient = 0.0, np.zeros(len(x))
    for k in range(len(x)):
        if transform[k] == Transform.UNIT:
            value += x[k] - 2 * np.logaddexp(0.0, x[k])
            gradient[k] = -np.tanh(x[k] / 2)
        elif transform[k] != Transform.NONE:
            value += x[k]
            gradient[k] = 1.0
    return value, gradient


@compiled
def _fences(x: Floats, fence: Floats) -> tuple[float, Floats]:
    value, gradient = 0.0, np.zeros(len(x))
    for k in range(len(x)):
        if abs(x[k]) > fence[k]:
            beyond = (abs(x[k]) - fence[k]) / FENCE_SOFTNESS
            value -= 0.5 * beyond**2
            gradient[k] = -np.sign(x[k]) * beyond / FENCE_SOFTNESS
    return value, gradient
