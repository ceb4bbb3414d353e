"""The prior weight of every support point for every covariate profile, and its derivatives.

    weight[profile, spec, node] ∝ share[profile, spec] · f(z₁ - s₁) · Π over later d of φ(z_d - s_d)

Covariates shift a person's z by s = root⁻¹ · trait_slope · x, which may be any amount. So that no density f
needs to know of this, it is tabulated on a lattice much finer than the nodes and read off by a cubic
B-spline, which keeps it positive and smooth in the shift, and adds under 0.0002 to its variance.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled, compiled_unlocked
from mixirt.likelihood.latent_values import LatentValues
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates
from mixirt.likelihood.quadrature import Nodes

FARTHEST_SHIFT = 15.0  # SDs; covariates that would move someone farther leave them here
_LARGEST_EFFECT = 5.0  # of a standardised covariate on a later z, beyond which it is penalised
LATTICE_STEP = 0.02
LATTICE_REACH = 12.0
_DIFFERENCE = np.array([[1.0, -1.0], [-1.0, 1.0]])


class DensityTable:
    """The trait's density on a lattice: one shape for all classes, or one for each."""

    def __init__(self, parameterisation: Parameterisation, lattice: Floats) -> None:
        self._density, self._lattice = parameterisation.density, lattice
        self.slots = parameterisation.slots["shape"][: None if parameterisation.model.own_shapes else 1]
        self._constant = None if self._density.size else self._tabulated(np.empty((1, 0)))

    def at(self, slots: Floats) -> tuple[Floats, Floats]:
        """height[shape, lattice point], and its derivative[shape, parameter, lattice point]."""
        return self._constant or self._tabulated(slots[self.slots])

    def _tabulated(self, shapes: Floats) -> tuple[Floats, Floats]:
        heights, derivatives = zip(*(self._density.heights(s, self._lattice) for s in shapes), strict=True)
        return np.array(heights), np.array(derivatives)


class Priors(NamedTuple):
    """One evaluation's intermediate values."""

    share: Floats  # [profile, spec]
    shift: Floats  # [profile, class, dimension]; no profiles without covariates
    height: Floats  # [shape, lattice point]
    height_derivative: Floats
    latent: LatentValues


class Sums(NamedTuple):
    """What the gradient of Σ counts · log weight is made of."""

    by_spec: Floats  # [profile, spec]: the expected counts
    by_shift: Floats  # [profile, class, dimension]
    by_height: Floats  # [profile or 1, shape, lattice point]

    @classmethod
    def blank(cls, priors: Priors, profiles: int, heights: int = 1) -> "Sums":
        by_shift = np.zeros((profiles, *priors.shift.shape[1:])) if len(priors.shift) else priors.shift
        return cls(
            np.zeros((profiles, priors.share.shape[1])), by_shift, np.zeros((heights, *priors.height.shape))
        )

    def of(self, profiles: slice) -> tuple[Floats, Floats, Floats]:
        return self.by_spec[profiles], self.by_shift[profiles], self.by_height


class PriorWeights:
    """The points are each spec's nodes in turn. A spec with no latent variables has one point."""

    def __init__(self, parameterisation: Parameterisation, nodes: Nodes, profiles: Covariates) -> None:
        self._nodes, self._owners = nodes, parameterisation.owners
        self._terms = profiles.of(parameterisation.model, "trait_on")
        self._slope_slots = parameterisation.slots["trait_slope"]
        self._no_shift = np.empty((0, *self._slope_slots.shape[:2]))
        axis = nodes.axes[0]
        lattice, self._step, self._place = axis.nodes, axis.spacing, np.arange(len(axis))
        if self._terms.size:
            per_node = int(np.ceil(axis.spacing / LATTICE_STEP))
            self._step = axis.spacing / per_node
            reach = int(LATTICE_REACH / self._step)
            lattice = self._step * np.arange(-reach, reach + 1.0)
            self._place = reach + per_node * (axis.low + self._place)
        self._density = DensityTable(parameterisation, lattice)

    def forward(self, slots: Floats, share: Floats, latent: LatentValues) -> Priors:
        shift = self._no_shift
        if self._terms.size:
            effects = _inverse(latent.root) @ slots[self._slope_slots]  # [class, dimension, term]
            shift = (self._terms @ effects.reshape(-1, effects.shape[2]).T).reshape(-1, *effects.shape[:2])
            np.clip(shift, -FARTHEST_SHIFT, FARTHEST_SHIFT, out=shift)
        return Priors(share, shift, *self._density.at(slots), latent)

    def weights(self, priors: Priors, profiles: slice | Ints, width: int) -> Floats:
        """[profile, point]"""
        nodes, shift = self._nodes, priors.shift[profiles] if len(priors.shift) else priors.shift
        return _spread(
            priors.share[profiles], self._owners, shift, priors.height, self._place, self._step,
            nodes.place, nodes.values, nodes.weight, width,
        )  # fmt: skip

    def collect(
        self, priors: Priors, profiles: slice | Ints, weights: Floats, counts: Floats, sums: Sequence[Floats]
    ) -> None:
        """Add to these profiles' `sums` the counts[profile, point] that go with `weights`."""
        nodes, shift = self._nodes, priors.shift[profiles] if len(priors.shift) else priors.shift
        _gather(
            priors.share[profiles], self._owners, shift, priors.height, self._place, self._step,
            nodes.place, nodes.z, weights, counts, *sums,
        )  # fmt: skip

    def backward(self, priors: Priors, sums: Sums, by_slot: Floats) -> None:
        """Add the gradient within the specs, over all that was collected, to `by_slot`."""
        if self._density.slots.size:
            by_slot[self._density.slots] += (priors.height_derivative @ sums.by_height[0, ..., None])[..., 0]
        if self._terms.size:
            by_mean = self._by_mean(priors, sums.by_shift).transpose(1, 2, 0)  # [class, dimension, profile]
            by_slot[self._slope_slots] += by_mean @ self._terms
            by_root = by_mean @ priors.shift.swapaxes(0, 1)
            by_slot[priors.latent.own.root] -= np.einsum(
                "ckde,cde->ck", priors.latent.root_derivative, by_root
            )

    def penalty(self, slots: Floats, latent: LatentValues, by_slot: Floats) -> float:
        """A soft bound on the shifts, whose gradient is added to `by_slot`.

        As a correlation nears 1, a small difference between two factors' effects is a huge shift of z. Once
        most people's shifts are cut short, the effects would no longer touch the likelihood, and could drift.
        """
        if not self._terms.size or latent.root.shape[1] < 2:
            return 0.0
        inverse = _inverse(latent.root)
        effects = inverse @ slots[self._slope_slots]  # [class, z, term]
        excess = effects - effects.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT)
        excess[:, 0] = 0
        by_slope = -inverse.swapaxes(1, 2) @ excess
        by_slot[self._slope_slots] += by_slope
        by_slot[latent.own.root] -= np.einsum("ckde,cdt,cet->ck", latent.root_derivative, by_slope, effects)
        return -0.5 * float(np.vdot(excess, excess))

    def scores(self, priors: Priors, profile: Ints, sums: Sums) -> Iterator[tuple[Ints, Floats]]:
        """The same for each pattern: slots[...], with gradients[pattern, ...]."""
        if self._density.slots.size:
            yield (
                self._density.slots,
                np.einsum("skl,psl->psk", priors.height_derivative, sums.by_height, optimize=True),
            )
        if self._terms.size:
            by_mean, latent = self._by_mean(priors, sums.by_shift), priors.latent
            yield self._slope_slots, by_mean[..., None] * self._terms[profile, None, None]
            yield (
                latent.own.root,
                -np.einsum("ckde,pcd,pce->pck", latent.root_derivative, by_mean, priors.shift[profile]),
            )

    def information(self, priors: Priors, counts: Floats) -> Iterator[tuple[Ints, Floats]]:
        """As if everyone's θ were known, from counts[profile, class]: slots[case, k], and their matrices."""
        latent, total = priors.latent, counts.sum(axis=0)
        precision = 1 / (latent.root**2).sum(axis=2)  # [class, dimension]
        if precision.shape[1] > 1:  # given the other dimensions, but finite at a correlation of 1
            precision = np.minimum((_inverse(latent.root) ** 2).sum(axis=1), 10 * precision)
        each = total[:, None] * np.concatenate([precision, 2 * precision], axis=1)  # of the means and SDs
        # Moving everyone's θ along with the mean or the SD would leave its density as it is.
        yield latent.own.with_expansion, each.reshape(-1, 1, 1) * _DIFFERENCE
        if (angles := latent.own.every[:, each.shape[1] :]).size:  # each carries about one unit a person
            yield angles.reshape(-1, 1), total.repeat(angles.shape[1]).reshape(-1, 1, 1)
        if size := self._terms.shape[1]:
            spread = np.array([(self._terms.T * column) @ self._terms for column in counts.T])
            yield (
                self._slope_slots.reshape(-1, size),
                (precision[..., None, None] * spread[:, None]).reshape(-1, size, size),
            )
        if (slots := self._density.slots).size:
            area = priors.height.sum(axis=1)[:, None, None]
            mass, derivative = priors.height[:, None] / area, priors.height_derivative / area
            root = (derivative - derivative.sum(axis=2, keepdims=True) * mass) / np.sqrt(mass + 1e-12)
            yield (
                slots,
                total.reshape(len(slots), -1).sum(axis=1)[:, None, None] * (root @ root.swapaxes(1, 2)),
            )

    def _by_mean(self, priors: Priors, by_shift: Floats) -> Floats:
        """From the gradient by the shift of z to that by the shift of θ, both [profile, class, dimension]."""
        by_mean: Floats = (by_shift.swapaxes(0, 1) @ _inverse(priors.latent.root)).swapaxes(0, 1)
        return by_mean


def _inverse(root: Floats) -> Floats:
    """It stays finite at a correlation of 1, and at a wild trial step."""
    return np.linalg.inv(np.nan_to_num(root) + 1e-12 * np.eye(root.shape[1]))


@compiled
def spline_weights(position: float) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """The first of four lattice points to read at a position, their weights, and the weights' slopes."""
    position = position if abs(position) < 1e6 else 1e6
    t = position - np.floor(position)
    s = 1 - t
    weights = (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
    return int(np.floor(position)) - 1, weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@compiled_unlocked
def _spread(
    share: Floats, owner: Ints, shift: Floats, height: Floats, lattice_place: Ints, step: float,
    place: Ints, values: Floats, base: Floats, width: int,
) -> Floats:  # fmt: skip
    weights, along, n_nodes = np.zeros((len(share), width)), np.empty(values.shape[1]), len(base)
    for profile in range(len(share)):
        point = 0
        for spec in range(len(owner)):
            c, own = owner[spec], weights[profile, point:]
            point += n_nodes if c >= 0 else 1
            if c < 0 or share[profile, spec] == 0:
                own[0] = share[profile, spec]
                continue
            heights = height[c % len(height)]
            offset, w, _ = spline_weights(-shift[profile, c, 0] / step if len(shift) else 0.0)
            for k in range(len(lattice_place)):
                at = lattice_place[k] + offset
                along[k] = 1e-300 if len(shift) else 1e-300 + heights[k]
                if len(shift) and 0 <= at <= len(heights) - 4:
                    along[k] += (
                        w[0] * heights[at]
                        + w[1] * heights[at + 1]
                        + w[2] * heights[at + 2]
                        + w[3] * heights[at + 3]
                    )
            for node in range(n_nodes):
                own[node] = base[node] * along[place[0, node]]
            for d in range(1, shift.shape[2] if len(shift) else 0):
                for k in range(len(along)):  # φ(z - s) / φ(z), as `base` holds φ(z)
                    along[k] = np.exp(shift[profile, c, d] * (values[d, k] - shift[profile, c, d] / 2))
                for node in range(n_nodes):
                    own[node] *= along[place[d, node]]
            total = 0.0
            for node in range(n_nodes):
                total += own[node]
            for node in range(n_nodes):
                own[node] *= share[profile, spec] / total
    return weights


@compiled_unlocked
def _gather(
    share: Floats, owner: Ints, shift: Floats, height: Floats, lattice_place: Ints, step: float,
    place: Ints, z: Floats, weights: Floats, counts: Floats,
    by_spec: Floats, by_shift: Floats, by_height: Floats,
) -> None:  # fmt: skip
    n_nodes, along = place.shape[1], np.zeros(len(lattice_place))
    for profile in range(len(share)):
        point = 0
        for spec in range(len(owner)):
            c, own, prior, total = owner[spec], counts[profile, point:], weights[profile, point:], 0.0
            point += n_nodes if c >= 0 else 1
            for node in range(n_nodes if c >= 0 else 1):
                total += own[node]
            by_spec[profile, spec] += total
            if c < 0 or total == 0:
                continue
            per_weight = total / (share[profile, spec] + 1e-300)
            for node in range(n_nodes):
                along[place[0, node]] += own[node] - per_weight * prior[node]
            for d in range(1, shift.shape[2] if len(shift) else 0):
                for node in range(n_nodes if abs(shift[profile, c, d]) < FARTHEST_SHIFT else 0):
                    by_shift[profile, c, d] += (own[node] - per_weight * prior[node]) * z[d, node]
            heights, by_own = height[c % len(height)], by_height[profile % len(by_height), c % len(height)]
            offset, w, dw = spline_weights(-shift[profile, c, 0] / step if len(shift) else 0.0)
            moved = 0.0
            for k in range(len(along)):
                at, surplus, along[k] = lattice_place[k] + offset, along[k], 0.0
                if not len(shift):
                    by_own[k] += surplus / (heights[k] + 1e-300)
                elif 0 <= at <= len(heights) - 4:
                    h0, h1, h2, h3 = heights[at], heights[at + 1], heights[at + 2], heights[at + 3]
                    surplus /= w[0] * h0 + w[1] * h1 + w[2] * h2 + w[3] * h3 + 1e-300
                    moved -= surplus * (dw[0] * h0 + dw[1] * h1 + dw[2] * h2 + dw[3] * h3)
                    for tap in range(4):
                        by_own[at + tap] += surplus * w[tap]
            if len(shift) and abs(shift[profile, c, 0]) < FARTHEST_SHIFT:
                by_shift[profile, c, 0] += moved / step
